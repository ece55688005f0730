// ONNX Runtime's CPU provider, by the tables that were probed from each release.
#include "ops/tables.h"
#include "targets/family.h"

enum { OPSET_BITS = 64 };

static const om_kernel_list *kernels_of(const om_schema *schema) {
    if (schema->runtime_only)
        return &((const om_ort_schema *)schema)->kernels;
    return &om_ort_kernels[schema - om_schemas];
}

// A caller may ask about a later version of the node's operator than its opset has.
static int64_t opset_of(const om_schema *schema, const om_node *node) {
    int64_t opset = node ? om_graph_opset(node->graph, om_str_of(schema->domain)) : 0;
    return opset > schema->since ? opset : schema->since;
}

static bool types_fit(const om_kernel *row, const om_schema *schema, const om_type *vars) {
    for (size_t i = 0; i < schema->var_count; i++)
        if (vars[i] && !om_type_set_has(row->sets[i], vars[i]))
            return false;
    return true;
}

// An exception must be certain: a type that is unknown fits it only where any type would.
static bool types_certain(const om_kernel *row, const om_schema *schema, const om_type *vars) {
    for (size_t i = 0; i < schema->var_count; i++)
        if (!vars[i] && row->sets[i]->tensors != schema->vars[i].allowed->tensors)
            return false;
    return true;
}

static bool has_setting(const om_node *node, const om_setting *setting) {
    if (!setting->name[0])
        return om_node_input(node, (size_t)setting->number) != NULL;
    if (setting->text)
        return om_str_is(om_attr_string(node, setting->name, ""), setting->text);
    return om_attr_int(node, setting->name, 0) == setting->number;
}

static bool has_settings(const om_node *node, const om_setting *setting) {
    while (node && setting->name && has_setting(node, setting))
        setting++;
    return !setting->name;
}

static bool in_gap(const om_kernel *row, const om_schema *schema, const om_node *node) {
    if (!row->opset_gaps)
        return false;
    int64_t opset = opset_of(schema, node);
    return opset < OPSET_BITS && (row->opset_gaps >> opset & 1);
}

static const om_kernel *deciding_row(size_t release, const om_schema *schema, const om_node *node,
                                     const om_type *vars) {
    const om_kernel_list *list = kernels_of(schema);
    for (size_t i = 0; i < list->count; i++) {
        const om_kernel *row = &list->rows[i];
        if (!(row->releases >> release & 1) || !types_fit(row, schema, vars))
            continue;
        if (row->settings ? has_settings(node, row->settings) && types_certain(row, schema, vars)
                          : !in_gap(row, schema, node))
            return row;
    }
    return NULL;
}

static bool release_runs(size_t release, const om_schema *schema, const om_node *node,
                         const om_type *vars) {
    const om_kernel *row = deciding_row(release, schema, node, vars);
    return row && row->fate == OM_RUNS;
}

static bool opset_too_new(size_t release, const om_schema *schema, const om_node *node) {
    om_str domain = om_str_of(schema->domain);
    int64_t newest = om_domain_newest(om_ort_releases[release].domains, domain);
    return node && newest && om_graph_opset(node->graph, domain) > newest;
}

// The runtime's own operator as a later release has it, if its variables are still the same.
static const om_schema *schema_in(size_t release, const om_schema *schema) {
    if (!schema->runtime_only)
        return schema;
    om_target target = {.ort_column = release + 1};
    const om_schema *later =
        om_schema_find(&target, om_str_of(schema->domain), om_str_of(schema->name), schema->since);
    if (!later || later->var_count != schema->var_count)
        return NULL;
    for (size_t i = 0; i < schema->var_count; i++)
        if (strcmp(later->vars[i].name, schema->vars[i].name) != 0)
            return NULL;
    return later;
}

static const char *later_releases_text(size_t release, const om_gap_query *query) {
    while (++release < om_ort_release_count) {
        const om_schema *later = schema_in(release, query->schema);
        if (later && release_runs(release, later, query->node, query->vars))
            return om_format(query->ctx, "the model is valid ONNX, and %s is the first to run it",
                             om_ort_releases[release].title);
    }
    return "the model is valid ONNX, but no later release runs it either";
}

// " with layout=1", where the types would do but the node's attributes do not.
static const char *settings_text(om_ctx *ctx, const om_setting *settings) {
    om_text text = {.ctx = ctx};
    for (const om_setting *setting = settings; setting && setting->name && settings->name[0];
         setting++) {
        om_text_printf(&text, " %s %s=", text.len ? "and" : "with", setting->name);
        if (setting->text)
            om_text_printf(&text, "%s", setting->text);
        else
            om_text_printf(&text, "%lld", (long long)setting->number);
    }
    return om_text_cstr(&text);
}

// An opset that is too new for the release is a fault of its own.
static om_gap find_gap(const om_target *target, const om_gap_query *query) {
    static const om_type ANY_TYPES[OM_MAX_VARS];
    size_t release = target->ort_column - 1;
    const om_schema *schema = query->schema;
    const om_kernel *row = deciding_row(release, schema, query->node, query->vars);
    if ((row && row->fate == OM_RUNS) || opset_too_new(release, schema, query->node))
        return (om_gap){0};
    om_gap gap = {.kind = OM_GAP_TYPE, .loads = row && row->fate == OM_ONLY_LOADS};
    om_ctx *ctx = query->ctx;
    if (!ctx)
        return gap;
    gap.message = release_runs(release, schema, NULL, ANY_TYPES)
                      ? om_format(ctx, "%s has no %s kernel for %s%s", target->title, schema->name,
                                  om_type_name(ctx, query->type),
                                  settings_text(ctx, row ? row->settings : NULL))
                      : om_format(ctx, "%s has no kernel for version %d of %s", target->title,
                                  schema->since, schema->name);
    gap.note = later_releases_text(release, query);
    return gap;
}

static int release_of(const om_ort_release *row) {
    return 100 * row->major + row->minor;
}

static om_target describe(om_ctx *ctx, int release) {
    (void)ctx;
    size_t index = om_ort_release_count - 1;
    while (index > 0 && release_of(&om_ort_releases[index]) > release)
        index--;
    const om_ort_release *row = &om_ort_releases[index];
    return (om_target){.kind = OM_TARGET_ORT,
                       .minor = row->minor,
                       .name = row->name,
                       .title = row->title,
                       .release = release_of(row),
                       .traits = OM_LOADS_AS_ORT | OM_LACKS_CUSTOM_OPERATORS,
                       .newest_ir = row->newest_ir,
                       .domains = row->domains,
                       .ort_column = index + 1,
                       .find_gap = find_gap};
}

const om_family om_ort_family = {"ort", "1.24", describe};
