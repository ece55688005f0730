// ONNX Runtime's CPU provider, by the tables that were probed from each release.
#include "ir/shape.h"
#include "ops/tables.h"
#include "targets/restriction.h"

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

static bool has_bits(const om_gap_query *query, int64_t bits) {
    return om_attr_int(query->node, "bits", 4) == bits;
}

static bool has_two_bits(const om_gap_query *query) {
    return has_bits(query, 2);
}

static bool has_eight_bits(const om_gap_query *query) {
    return has_bits(query, 8);
}

static bool has_eight_bits_unquantized(const om_gap_query *query) {
    return has_bits(query, 8) && om_attr_int(query->node, "accuracy_level", 0) != 4;
}

static bool has_odd_bits(const om_gap_query *query) {
    return !has_bits(query, 2) && !has_bits(query, 4) && !has_bits(query, 8);
}

enum { MASK = 3, PAST_KEY, VALID_LENGTHS = 6 };

// 0 if there is none, or it is unknown.
static om_type operand_type(const om_gap_query *query, size_t input) {
    return om_node_input(query->node, input) ? query->vars[query->schema->inputs[input].var] : 0;
}

static bool has_mask_of_other_type(const om_gap_query *query) {
    om_type own = operand_type(query, 0), mask = operand_type(query, MASK);
    return own && mask && mask != OM_BOOL && mask != own;
}

// The body that stands in for the kernel adds the masks up in the type of the given one.
static bool adds_to_bfloat_mask(const om_gap_query *query) {
    return operand_type(query, MASK) == OM_BFLOAT16 &&
           (om_attr_int(query->node, "is_causal", 0) || om_node_input(query->node, VALID_LENGTHS));
}

enum { UNKNOWN_SIZE = -1, VARYING_SIZE = -2 };

// A model whose types are sound is asked about before its shapes are inferred.
static int64_t size_from_end(const om_value *value, int place) {
    const om_tensor *tensor = om_value_tensor(value);
    if (tensor)
        return tensor->rank >= place ? tensor->dims[tensor->rank - place] : UNKNOWN_SIZE;
    if (value && value->shape && value->shape->rank >= place) {
        om_dim size = value->shape->dims[value->shape->rank - place];
        return om_dim_fixed(size) ? size->number : size ? VARYING_SIZE : UNKNOWN_SIZE;
    }
    if (!value || !value->decl || value->decl->rank < place)
        return UNKNOWN_SIZE;
    const om_decl_dim *dim = &value->decl->dims[value->decl->rank - place];
    return dim->has_size && dim->size >= 0 ? dim->size
           : dim->name.len                 ? VARYING_SIZE
                                           : UNKNOWN_SIZE;
}

// As a padding mask has it. The body, which serves other types than the kernel's, broadcasts it.
static bool has_one_row_for_all(const om_gap_query *query) {
    int64_t length = size_from_end(query->node->inputs[0], 2);
    return size_from_end(om_node_input(query->node, MASK), 2) == 1 &&
           (length > 1 || length == VARYING_SIZE) && operand_type(query, 0) != OM_DOUBLE &&
           !has_mask_of_other_type(query);
}

static bool has_short_mask(const om_gap_query *query) {
    int64_t masked = size_from_end(om_node_input(query->node, MASK), 1);
    return masked > 0 && masked < size_from_end(query->node->inputs[1], 2) &&
           (masked > 1 || operand_type(query, 0) != OM_DOUBLE);
}

// The body that stands in for the kernel compares, which no kernel does for bfloat16.
static bool bounds_bfloat(const om_gap_query *query) {
    return query->vars[0] == OM_BFLOAT16 &&
           (om_node_input(query->node, 1) || om_node_input(query->node, 2));
}

// What the probes do not reach, since it hangs on more than types and single attributes.
static const struct quirk {
    const char *domain, *name;
    bool (*applies)(const om_gap_query *query);
    const char *what; // follows "has no Attention with"
    om_gap_kind kind;
    int lifted_in; // 0 if no release has it
    bool loads;
} QUIRKS[] = {
    {"", "Attention", has_mask_of_other_type, "a mask of another type than its query", OM_GAP_TYPE,
     .lifted_in = 124},
    {"", "Attention", adds_to_bfloat_mask, "a bfloat16 mask beside another", .kind = OM_GAP_TYPE},
    {"", "Attention", has_one_row_for_all, "one row of the mask for all queries", OM_GAP_SETTING,
     .loads = true},
    {"", "Attention", has_short_mask, "a mask that is shorter than its keys", OM_GAP_SETTING,
     .loads = true},
    {"", "Clip", bounds_bfloat, "bounds of bfloat16", .kind = OM_GAP_TYPE},
    {"com.microsoft", "MatMulNBits", has_eight_bits, "8 bits", OM_GAP_SETTING, .lifted_in = 122},
    {"com.microsoft", "MatMulNBits", has_eight_bits_unquantized,
     "8 bits and an accuracy_level other than 4", OM_GAP_SETTING, .lifted_in = 123, .loads = true},
    {"com.microsoft", "MatMulNBits", has_two_bits, "2 bits", OM_GAP_SETTING, .lifted_in = 124},
    {"com.microsoft", "MatMulNBits", has_odd_bits, "other than 2, 4 or 8 bits",
     .kind = OM_GAP_SETTING},
};

static bool may_have_quirks(const om_gap_query *query) {
    om_op op = query->schema->op;
    return query->node &&
           (op == OM_OP_Attention || op == OM_OP_Clip || query->schema->runtime_only);
}

static om_gap quirk_gap(const om_target *target, const om_gap_query *query) {
    const om_schema *schema = query->schema;
    for (const struct quirk *row = QUIRKS; row < QUIRKS + OM_COUNT(QUIRKS); row++) {
        if (strcmp(schema->name, row->name) != 0 || strcmp(schema->domain, row->domain) != 0 ||
            (row->lifted_in && row->lifted_in <= target->release) || !row->applies(query))
            continue;
        om_gap gap = {.kind = row->kind, .loads = row->loads};
        if (query->ctx)
            gap.message =
                om_format(query->ctx, "%s has no %s with %s", target->title, row->name, row->what);
        if (query->ctx && row->lifted_in)
            gap.note = om_release_note(query->ctx, row->lifted_in);
        return gap;
    }
    return (om_gap){0};
}

// The table goes by the usual body, which needs Erf. This one runs on double too.
static bool is_tanh_gelu_on_double(const om_gap_query *query) {
    return query->schema->op == OM_OP_Gelu && query->node && query->vars[0] == OM_DOUBLE &&
           om_str_is(om_attr_string(query->node, "approximate", ""), "tanh");
}

// An opset that is too new for the release is a fault of its own.
static om_gap find_gap(const om_target *target, const om_gap_query *query) {
    static const om_type ANY_TYPES[OM_MAX_VARS];
    size_t release = target->ort_column - 1;
    const om_schema *schema = query->schema;
    const om_kernel *row = deciding_row(release, schema, query->node, query->vars);
    bool runs = row && row->fate == OM_RUNS;
    if ((runs && !may_have_quirks(query)) || opset_too_new(release, schema, query->node) ||
        is_tanh_gelu_on_double(query))
        return (om_gap){0};
    if (runs)
        return quirk_gap(target, query);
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
    return (om_target){.name = row->name,
                       .title = row->title,
                       .release = release_of(row),
                       .traits = OM_LOADS_AS_ORT | OM_LACKS_CUSTOM_OPERATORS,
                       .newest_ir = row->newest_ir,
                       .domains = row->domains,
                       .ort_column = index + 1,
                       .find_gap = find_gap};
}

const om_family om_ort_family = {"ort", "1.24", describe};
