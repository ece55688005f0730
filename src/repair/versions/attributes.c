// Attributes that are badly encoded, of the wrong kind, repeated or unknown.
#include "repair/structure/nearest.h"
#include "repair/versions/versions.h"

#include <float.h>
#include <math.h>

enum { MAX_LIST = 1 << 20 };

static const char *kind_name(om_attr_kind kind) {
    static const char *const NAMES[] = {"nothing",
                                        "a float",
                                        "an int",
                                        "a string",
                                        "a tensor",
                                        "a graph",
                                        "a list of floats",
                                        "a list of ints",
                                        "a list of strings",
                                        "a list of tensors",
                                        "a list of graphs",
                                        "a sparse tensor",
                                        "a list of sparse tensors",
                                        "a type",
                                        "a list of types"};
    return kind < OM_COUNT(NAMES) ? NAMES[kind] : NAMES[0];
}

static bool is_well_encoded(const om_attr *attr) {
    return attr->stated != OM_ATTR_UNSET && attr->stated == attr->kind && attr->name.len &&
           !(attr->present & ~(1U << attr->kind));
}

static const om_attr *later_namesake(const om_node *node, const om_attr *attr) {
    for (const om_attr *other = attr + 1; other < node->attrs + node->attr_count; other++)
        if (om_str_eq(other->name, attr->name))
            return other;
    return NULL;
}

static bool leads_nowhere(const om_node *node, const om_attr *attr) {
    return attr->ref.len && !node->graph->function;
}

bool om_attributes_look_sound(const om_node *node) {
    for (uint32_t k = 0; k < node->attr_count; k++) {
        const om_attr *attr = &node->attrs[k];
        if (!is_well_encoded(attr) || later_namesake(node, attr) || leads_nowhere(node, attr))
            return false;
    }
    return true;
}

static void remove_at(om_node *node, uint32_t index) {
    node->attr_count--;
    memmove(&node->attrs[index], &node->attrs[index + 1],
            (node->attr_count - index) * sizeof *node->attrs);
    node->has_graphs = om_node_graph(node, 0) != NULL;
    om_touch_node(node);
}

static void mark_encoded(om_node *node, om_attr *attr) {
    attr->stated = attr->kind;
    attr->present = (uint16_t)(1U << attr->kind);
    attr->edited = true;
    om_touch_node(node);
}

static bool numbers_of(om_ctx *ctx, const om_attr *attr, om_numbers *numbers) {
    bool is_list = attr->kind == OM_ATTR_FLOATS || attr->kind == OM_ATTR_INTS;
    int64_t count = is_list ? (int64_t)attr->count : 1;
    const om_tensor *tensor = attr->kind == OM_ATTR_TENSOR ? attr->t : NULL;
    if (attr->kind == OM_ATTR_INT || attr->kind == OM_ATTR_INTS) {
        tensor = om_tensor_of_ints(ctx, OM_INT64, 1, &count, is_list ? attr->ints : &attr->i);
    } else if (attr->kind == OM_ATTR_FLOAT || attr->kind == OM_ATTR_FLOATS) {
        double *reals = OM_ARRAY(ctx, double, (size_t)count);
        for (int64_t i = 0; i < count; i++)
            reals[i] = is_list ? attr->floats[i] : attr->f;
        tensor = om_tensor_of_reals(ctx, OM_FLOAT, 1, &count, reals);
    }
    return tensor && om_tensor_read(ctx, tensor, MAX_LIST, numbers);
}

// How many numbers a single one stands for in a convolution's or a pool's list; 0 if unknown.
static size_t list_length(const om_node *node, om_str name) {
    static const char *const PER_AXIS[] = {"kernel_shape", "strides", "dilations",
                                           "output_padding"};
    bool is_per_axis = false;
    size_t axes = 0;
    for (size_t i = 0; i < OM_COUNT(PER_AXIS); i++) {
        const om_attr *other = om_node_own_attr(node, PER_AXIS[i]);
        is_per_axis |= om_str_is(name, PER_AXIS[i]);
        if (other && other->kind == OM_ATTR_INTS)
            axes = other->count;
    }
    if (!is_per_axis && !om_str_is(name, "pads"))
        return 1;
    const om_value *data = om_node_input(node, 0), *weight = om_node_input(node, 1);
    int32_t rank = data && data->decl ? data->decl->rank : -1;
    if (weight && weight->initializer)
        rank = weight->initializer->rank;
    if (!axes && rank > 2)
        axes = (size_t)rank - 2;
    return is_per_axis ? axes : 2 * axes;
}

static bool store_ints(om_ctx *ctx, om_attr *attr, om_numbers numbers, size_t length) {
    int64_t *ints = OM_ARRAY(ctx, int64_t, length);
    for (size_t i = 0; i < length; i++) {
        size_t from = numbers.count == 1 ? 0 : i;
        ints[i] = numbers.ints[from];
        if (numbers.reals[from] != (double)ints[i])
            return false;
    }
    if (attr->kind == OM_ATTR_INT) {
        attr->i = ints[0];
    } else {
        attr->ints = ints;
        attr->count = length;
    }
    return true;
}

static bool store_floats(om_ctx *ctx, om_attr *attr, om_numbers numbers) {
    float *floats = OM_ARRAY(ctx, float, numbers.count);
    for (size_t i = 0; i < numbers.count; i++) {
        if (isfinite(numbers.reals[i]) && fabs(numbers.reals[i]) > FLT_MAX)
            return false;
        floats[i] = (float)numbers.reals[i];
    }
    if (attr->kind == OM_ATTR_FLOAT) {
        attr->f = floats[0];
    } else {
        attr->floats = floats;
        attr->count = numbers.count;
    }
    return true;
}

static bool recast_numbers(om_ctx *ctx, const om_node *node, const om_attr *from, om_attr *to,
                           om_grade *grade) {
    om_numbers numbers;
    if (!numbers_of(ctx, from, &numbers))
        return false;
    bool is_single = from->kind == OM_ATTR_INT || from->kind == OM_ATTR_FLOAT;
    size_t length = is_single ? list_length(node, from->name) : numbers.count;
    int64_t count = (int64_t)numbers.count;
    // Constant takes a single number as a scalar; ConstantOfShape wants a list of one.
    int32_t rank = is_single && om_str_is(node->op_type, "Constant") ? 0 : 1;
    switch (to->kind) {
    case OM_ATTR_INT:
        return count == 1 && store_ints(ctx, to, numbers, 1);
    case OM_ATTR_INTS:
        *grade = length == numbers.count ? OM_EXACT : OM_INFERRED;
        return (length || !count) && store_ints(ctx, to, numbers, length);
    case OM_ATTR_FLOAT:
        return count == 1 && store_floats(ctx, to, numbers);
    case OM_ATTR_FLOATS:
        return store_floats(ctx, to, numbers);
    case OM_ATTR_TENSOR:
        *grade = OM_INFERRED;
        to->t = from->kind == OM_ATTR_INT || from->kind == OM_ATTR_INTS
                    ? om_tensor_of_ints(ctx, OM_INT64, rank, &count, numbers.ints)
                    : om_tensor_of_reals(ctx, OM_FLOAT, rank, &count, numbers.reals);
        return true;
    default:
        return false;
    }
}

// Fills in `to`, which has its kind, with the same value as `from`.
static bool recast(om_ctx *ctx, const om_node *node, const om_attr *from, om_attr *to,
                   om_grade *grade) {
    if (from->ref.len)
        return true;
    // Protobuf writers may leave out a zero or an empty list.
    if (!from->present && (from->kind == OM_ATTR_UNSET || from->kind >= OM_ATTR_FLOATS))
        return om_attr_is_filled(to) && (from->kind == OM_ATTR_UNSET || to->kind >= OM_ATTR_FLOATS);
    if (from->kind == OM_ATTR_STRING && to->kind == OM_ATTR_STRINGS) {
        to->strings = om_copy(ctx, &from->s, 1, sizeof from->s);
        to->count = 1;
        return true;
    }
    if (from->kind == OM_ATTR_STRINGS && to->kind == OM_ATTR_STRING && from->count == 1) {
        to->s = from->strings[0];
        return true;
    }
    return recast_numbers(ctx, node, from, to, grade);
}

bool om_mend_kind(om_versions *v, om_node *node, om_attr *attr, om_attr_kind kind, unsigned by) {
    if (attr->kind == kind && om_attr_is_filled(attr))
        return true;
    om_attr mended = {
        .name = attr->name, .source = attr->source, .ref = attr->ref, .kind = (uint8_t)kind};
    om_finding finding = {
        .code = OM_CODE_ATTRIBUTE_KIND,
        .node = node,
        .rejected_by = by,
        .message =
            om_format(v->ctx, "attribute %.*s of %s holds %s, and must hold %s", OM_S(attr->name),
                      om_node_label(node),
                      kind_name(attr->kind == kind ? OM_ATTR_UNSET : attr->kind), kind_name(kind)),
        .kind = om_format(v->ctx, "%.*s %.*s", OM_S(node->op_type), OM_S(attr->name))};
    if (attr->kind != kind && recast(v->ctx, node, attr, &mended, &finding.grade))
        finding.repair = om_format(v->ctx, "store it as %s", kind_name(kind));
    if (!om_finding_add(v->findings, finding)->fixed)
        return false;
    *attr = mended;
    mark_encoded(node, attr);
    return true;
}

static const om_schema *first_version(const om_schema *schema) {
    while (om_schema_previous(schema))
        schema = om_schema_previous(schema);
    return schema;
}

// Its spec in a version that takes it as it is; else in `schema`; else in any version.
static const om_attr_spec *spec_in_any_version(const om_schema *schema, const om_attr *attr) {
    const om_attr_spec *found = om_schema_attr(schema, attr->name);
    for (const om_schema *other = first_version(schema); other; other = om_schema_next(other)) {
        const om_attr_spec *spec = om_schema_attr(other, attr->name);
        if (spec && (spec->kind == attr->kind || !found))
            found = spec;
    }
    return found;
}

static void mend_encoding(om_versions *v, om_node *node, om_attr *attr) {
    bool is_untyped = attr->stated == OM_ATTR_UNSET;
    const char *label = om_node_label(node);
    om_finding finding = {
        .code = OM_CODE_ATTRIBUTE_ENCODING,
        .node = node,
        .rejected_by = OM_BY_BOTH,
        .message = om_format(v->ctx,
                             is_untyped ? "attribute %.*s of %s does not state its type"
                                        : "attribute %.*s of %s holds a value of another type "
                                          "than it states",
                             OM_S(attr->name), label),
        .kind = "encoding"};
    if (attr->kind != OM_ATTR_UNSET)
        finding.repair = "state the type of the value that it holds";
    if (attr->present & ~(1U << attr->kind)) {
        finding.repair = om_format(v->ctx, "keep only the value that is %s", kind_name(attr->kind));
        finding.grade = is_untyped ? OM_GUESS : OM_INFERRED;
    }
    if (om_finding_add(v->findings, finding)->fixed)
        mark_encoded(node, attr);
}

static bool drops_repeat(om_versions *v, const om_node *node, const om_attr *attr) {
    const om_attr *later = later_namesake(node, attr);
    if (!later && attr->name.len)
        return false;
    bool is_same = !later || om_str_eq(attr->source, later->source);
    om_finding finding = {.code = OM_CODE_DUPLICATE_ATTRIBUTE,
                          .node = node,
                          .rejected_by = OM_BY_BOTH,
                          .message = om_format(v->ctx, "%s has attribute %.*s more than once%s",
                                               om_node_label(node), OM_S(attr->name),
                                               is_same ? "" : ", with different values"),
                          .repair = "keep the last",
                          .grade = is_same ? OM_EXACT : OM_GUESS};
    if (!attr->name.len) {
        finding.code = OM_CODE_MISSING_NAME;
        finding.message = om_format(v->ctx, "an attribute of %s has no name", om_node_label(node));
        finding.repair = "remove the attribute";
        finding.grade = OM_GUESS;
    }
    return om_finding_add(v->findings, finding)->fixed;
}

// A function's body was pasted in without its attributes. A runtime reads each of them as zero.
static bool drops_reference(om_versions *v, const om_node *node, const om_attr *attr) {
    if (!leads_nowhere(node, attr))
        return false;
    om_finding finding = {
        .code = OM_CODE_ATTRIBUTE_ENCODING,
        .node = node,
        .rejected_by = OM_BY_RUN,
        .message = om_format(v->ctx,
                             "attribute %.*s of %s refers to a caller's %.*s, outside any function",
                             OM_S(attr->name), om_node_label(node), OM_S(attr->ref)),
        .repair = "remove the attribute, so that its default applies",
        .grade = OM_GUESS};
    return om_finding_add(v->findings, finding)->fixed;
}

void om_mend_encodings(om_versions *v, om_node *node, const om_schema *schema) {
    for (uint32_t i = 0; i < node->attr_count; i++) {
        om_attr *attr = &node->attrs[i];
        if (drops_reference(v, node, attr) || drops_repeat(v, node, attr)) {
            remove_at(node, i--);
            continue;
        }
        const om_attr_spec *spec = schema ? spec_in_any_version(schema, attr) : NULL;
        if (spec && spec->kind != attr->kind)
            om_mend_kind(v, node, attr, spec->kind, om_form_rejecters(schema));
        else if (node->callee && attr->kind == OM_ATTR_UNSET)
            continue; // the function's nodes will tell its kind
        else if (attr->name.len && !is_well_encoded(attr))
            mend_encoding(v, node, attr);
    }
}

// The attribute of `schema` that the node lacks and may have meant, or NULL.
static const om_attr_spec *likely_meant(const om_node *node, const om_attr *attr,
                                        const om_schema *schema) {
    size_t budget = OM_NEAREST_BUDGET;
    om_nearest nearest = om_nearest_start(attr->name, &budget);
    nearest.distance = attr->name.len < 4 ? 1 : 2 + attr->name.len / 8;
    for (uint8_t i = 0; i < schema->attr_count; i++)
        if (!om_node_own_attr(node, schema->attrs[i].name))
            om_nearest_consider(&nearest, om_str_of(schema->attrs[i].name));
    return nearest.best.len ? om_schema_attr(schema, nearest.best) : NULL;
}

// Returns whether to drop it.
static bool mend_unknown(om_versions *v, om_node *node, om_attr *attr, const om_schema *schema) {
    const om_attr_spec *meant = likely_meant(node, attr, schema);
    om_finding finding = {.code = OM_CODE_UNKNOWN_ATTRIBUTE,
                          .node = node,
                          .rejected_by = om_form_rejecters(schema),
                          .message =
                              om_format(v->ctx, "%s has an attribute %.*s, which %s does not take",
                                        om_node_label(node), OM_S(attr->name), schema->name),
                          .repair = meant ? om_format(v->ctx, "rename it to %s", meant->name)
                                          : "remove the attribute",
                          .grade = OM_GUESS,
                          .kind = om_format(v->ctx, "%s %.*s", schema->name, OM_S(attr->name))};
    if (schema->runtime_only) {
        // These operators gain attributes without a new version, and those do bear on the result.
        finding.repair = NULL;
        finding.advice = "use the release of ONNX Runtime that the model was optimized for";
    } else if (!meant && om_str_is(attr->name, "consumed_inputs")) {
        finding.grade = OM_EXACT;
    }
    if (!om_finding_add(v->findings, finding)->fixed)
        return false;
    if (meant) {
        attr->name = om_str_of(meant->name);
        if (om_mend_kind(v, node, attr, meant->kind, finding.rejected_by))
            mark_encoded(node, attr);
    }
    return !meant;
}

void om_mend_unknown_attributes(om_versions *v, om_node *node, const om_schema *schema,
                                bool strictly) {
    for (uint32_t i = 0; i < node->attr_count; i++) {
        om_attr *attr = &node->attrs[i];
        if (om_schema_attr(schema, attr->name) || om_attr_is_tolerated(schema, attr->name))
            continue;
        bool is_of_other_version = spec_in_any_version(schema, attr) != NULL;
        if ((schema->runtime_only || strictly == is_of_other_version) &&
            mend_unknown(v, node, attr, schema))
            remove_at(node, i--);
    }
}
