// Whether a release of ONNX Runtime runs an operator on given types.
#include "ops/tables.h"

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

bool om_target_runs(const om_target *target, const om_schema *schema, const om_node *node,
                    const om_type *vars) {
    return target->kind != OM_TARGET_ORT || release_runs(target->release, schema, node, vars) ||
           opset_too_new(target->release, schema, node);
}

bool om_target_loads(const om_target *target, const om_schema *schema, const om_node *node,
                     const om_type *vars) {
    if (om_target_runs(target, schema, node, vars))
        return true;
    const om_kernel *row = deciding_row(target->release, schema, node, vars);
    return row && row->fate == OM_ONLY_LOADS;
}

// The runtime's own operator as a later release has it, if its variables are still the same.
static const om_schema *schema_in(size_t release, const om_schema *schema) {
    if (!schema->runtime_only)
        return schema;
    om_target target = {.kind = OM_TARGET_ORT, .release = release};
    const om_schema *later =
        om_schema_find(&target, om_str_of(schema->domain), om_str_of(schema->name), schema->since);
    if (!later || later->var_count != schema->var_count)
        return NULL;
    for (size_t i = 0; i < schema->var_count; i++)
        if (strcmp(later->vars[i].name, schema->vars[i].name) != 0)
            return NULL;
    return later;
}

const char *om_target_first_to_run(const om_target *target, const om_schema *schema,
                                   const om_node *node, const om_type *vars) {
    if (target->kind != OM_TARGET_ORT)
        return NULL;
    for (size_t release = target->release + 1; release < om_ort_release_count; release++) {
        const om_schema *later = schema_in(release, schema);
        if (later && release_runs(release, later, node, vars))
            return om_ort_releases[release].title;
    }
    return NULL;
}

const char *om_target_refused_setting(om_ctx *ctx, const om_target *target, const om_schema *schema,
                                      const om_node *node, const om_type *vars) {
    const om_kernel *row =
        target->kind == OM_TARGET_ORT ? deciding_row(target->release, schema, node, vars) : NULL;
    if (!row || !row->settings || !row->settings->name[0])
        return NULL;
    om_text text = {.ctx = ctx};
    for (const om_setting *setting = row->settings; setting->name; setting++) {
        om_text_printf(&text, "%s%s=", text.len ? " and " : "", setting->name);
        if (setting->text)
            om_text_printf(&text, "%s", setting->text);
        else
            om_text_printf(&text, "%lld", (long long)setting->number);
    }
    return om_text_cstr(&text);
}
