#include "legalize/legalizer.h"
#include "ops/typing.h"

#include <math.h>

// A larger constant is a weight, and gets a Cast rather than a copy.
enum { LARGEST_COPY = 1024 };

om_value *om_obstruct(om_builder *b, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!b->obstacle)
        b->obstacle = om_vformat(b->ctx, format, arguments);
    va_end(arguments);
    return NULL;
}

void om_weaken(om_builder *b, om_grade grade) {
    if (grade > b->grade)
        b->grade = grade;
}

bool om_is_output_used(om_builder *b, size_t index) {
    return om_is_used(b->legalizer->findings, om_node_output(b->node, index));
}

void om_set_result(om_builder *b, size_t index, om_value *value) {
    if (om_node_output(b->node, index))
        b->results[index] = value;
}

int om_known_rank(om_builder *b, size_t input) {
    int rank = om_fact_rank(b->facts, om_node_input(b->node, input));
    if (rank < 0)
        om_obstruct(b, "the rank of its input is unknown");
    return rank;
}

bool om_known_numbers(om_builder *b, size_t input, om_numbers *numbers) {
    if (om_fact_numbers(b->facts, om_node_input(b->node, input), numbers))
        return true;
    om_obstruct(b, "its input %zu is not a constant", input + 1);
    return false;
}

int om_known_axis(om_builder *b, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    om_obstruct(b, "its axis is out of range");
    return -1;
}

bool om_sizes_agree(om_builder *b, om_value *x, int axis, om_value *y, int other) {
    om_dim size = om_fact_size(b->facts, x, axis);
    return size && size == om_fact_size(b->facts, y, other);
}

static void infer_types(om_node *node) {
    om_binding binding;
    om_bind_inputs(node, &binding);
    for (uint32_t i = 0; i < node->output_count; i++)
        node->outputs[i]->type = om_result_type(node, i, &binding);
}

om_value *om_make(om_builder *b, const char *op_type, om_value *const *inputs, size_t count) {
    om_facts_need_types(b->facts);
    while (count && !inputs[count - 1])
        count--;
    om_value *result = om_emit(b->site, op_type, 0, inputs, count);
    om_node *node = result->producer;
    node->schema = om_schema_find(NULL, node->domain, node->op_type, OM_RULE_OPSET);
    if (!node->schema)
        om_fail(b->ctx, OM_ERROR_LIMIT, "a rule uses %s, which opset %d lacks", op_type,
                OM_RULE_OPSET);
    node->op = node->schema->op;
    infer_types(node);
    return result;
}

om_value *om_also(om_value *first) {
    om_node *node = first->producer;
    om_value *result = om_value_fresh(node->graph, node->op_type, 0);
    om_node_set_output(node, node->output_count, result);
    infer_types(node);
    return result;
}

om_value *om_make_like(om_builder *b, const om_node *node, om_value *const *inputs) {
    om_value *first = om_emit(b->site, node->schema->name, 0, inputs, node->input_count);
    om_node *copy = first->producer;
    copy->schema = node->schema;
    copy->op = node->op;
    copy->attr_count = node->attr_count;
    copy->attrs = om_copy(b->ctx, node->attrs, node->attr_count, sizeof *node->attrs);
    while (copy->output_count < node->output_count)
        om_also(first);
    infer_types(copy);
    return first;
}

void om_set_int(om_node *node, const char *name, int64_t number) {
    om_node_set_attr(node, name, OM_ATTR_INT)->i = number;
}

void om_set_string(om_node *node, const char *name, const char *text) {
    om_node_set_attr(node, name, OM_ATTR_STRING)->s = om_str_of(text);
}

bool om_string_is(const om_node *node, const char *name, const char *fallback, const char *text) {
    return om_str_is(om_attr_string(node, name, fallback), text);
}

int64_t om_listed_or(const om_node *node, const char *name, size_t index, int64_t fallback) {
    const om_attr *attr = om_node_own_attr(node, name);
    int64_t number = attr && index < attr->count ? attr->ints[index] : fallback;
    return number < 0 || number > INT32_MAX ? INT32_MAX : number;
}

void om_drop_inputs_from(om_node *node, uint32_t first) {
    if (node->input_count > first) {
        node->input_count = first;
        om_touch_node(node);
    }
}

om_value *om_with_int(om_value *result, const char *name, int64_t number) {
    om_set_int(result->producer, name, number);
    infer_types(result->producer);
    return result;
}

om_value *om_with_ints(om_value *result, const char *name, const int64_t *ints, size_t count) {
    om_node_set_ints(result->producer, name, ints, count);
    return result;
}

om_value *om_with_float(om_value *result, const char *name, double number) {
    om_node_set_attr(result->producer, name, OM_ATTR_FLOAT)->f = (float)number;
    return result;
}

om_value *om_with_text(om_value *result, const char *name, const char *text) {
    om_set_string(result->producer, name, text);
    return result;
}

om_value *om_with_own_attributes(om_builder *b, om_value *result) {
    om_node *node = result->producer;
    node->attr_count = b->node->attr_count;
    node->attrs = om_copy(b->ctx, b->node->attrs, node->attr_count, sizeof *node->attrs);
    infer_types(node);
    return result;
}

om_value *om_scalar(om_builder *b, om_elem elem, double number) {
    return om_emit_scalar(b->site, elem, number);
}

om_value *om_ints(om_builder *b, const int64_t *ints, size_t count) {
    return om_emit_ints(b->site, ints, count);
}

om_value *om_floats(om_builder *b, const float *floats, size_t count) {
    double *reals = OM_ARRAY(b->ctx, double, count);
    for (size_t i = 0; i < count; i++)
        reals[i] = floats[i];
    int64_t length = (int64_t)count;
    return om_emit_tensor(b->site, om_tensor_of_reals(b->ctx, OM_FLOAT, 1, &length, reals));
}

static bool holds_exactly(const om_elem_info *integer, double number) {
    double limit = ldexp(1, integer->digits);
    return number == trunc(number) && number < limit && number >= (integer->is_signed ? -limit : 0);
}

om_value *om_like(om_builder *b, double number, om_value *like) {
    om_type type = om_fact_type(b->facts, like);
    const om_elem_info *info = om_elem_about(om_type_elem(type));
    if (!om_type_is_tensor(type) || (info->kind == OM_KIND_FLOATING && info->bits < 16) ||
        info->kind == OM_KIND_OTHER)
        return om_cast_like(b, om_scalar(b, OM_FLOAT, number), like);
    // Beside integers a fraction stays a float, and the type pass promotes as PyTorch would.
    bool fits = info->kind == OM_KIND_FLOATING || holds_exactly(info, number);
    return om_scalar(b, fits ? om_type_elem(type) : OM_FLOAT, number);
}

om_value *om_by(om_builder *b, const char *op_type, om_value *x, double number) {
    return OM_MAKE(b, op_type, x, om_like(b, number, x));
}

om_value *om_scaled(om_builder *b, om_value *x, double factor) {
    return factor == 1 ? x : om_by(b, "Mul", x, factor);
}

om_value *om_joined(om_builder *b, const char *op_type, om_value *one, om_value *other) {
    return one ? OM_MAKE(b, op_type, one, other) : other;
}

om_value *om_reduced(om_builder *b, const char *op_type, om_value *x, int64_t axis) {
    return om_with_int(OM_MAKE(b, op_type, x, OM_INTS(b, axis)), "keepdims", 0);
}

om_value *om_cast(om_builder *b, om_value *x, om_elem elem) {
    om_type type = om_fact_type(b->facts, x);
    if (type == elem)
        return x;
    const om_node *maker = x->producer;
    if (maker && maker->op == OM_OP_Cast && maker->inputs[0]->type == elem &&
        om_elem_holds(om_type_elem(type), elem) && !om_node_has_refs(maker))
        return maker->inputs[0];
    const om_tensor *tensor = om_value_tensor(x);
    om_tensor *copy = tensor ? om_tensor_cast(b->ctx, tensor, elem, LARGEST_COPY) : NULL;
    return copy ? om_emit_tensor(b->site, copy) : om_emit_cast(b->site, x, elem);
}

om_value *om_cast_like(om_builder *b, om_value *x, om_value *like) {
    om_type type = om_fact_type(b->facts, like);
    return om_type_is_tensor(type) ? om_cast(b, x, om_type_elem(type))
                                   : OM_MAKE(b, "CastLike", x, like);
}

om_value *om_unsqueeze(om_builder *b, om_value *x, int64_t axis) {
    return OM_MAKE(b, "Unsqueeze", x, OM_INTS(b, axis));
}

om_value *om_trailing_ones(om_builder *b, om_value *x, int count) {
    if (count <= 0)
        return x;
    int64_t *axes = OM_ARRAY(b->ctx, int64_t, (size_t)count);
    for (int i = 0; i < count; i++)
        axes[i] = i - count;
    return OM_MAKE(b, "Unsqueeze", x, om_ints(b, axes, (size_t)count));
}

om_value *om_transpose(om_builder *b, om_value *x, const int64_t *order, size_t count) {
    return om_with_ints(OM_MAKE(b, "Transpose", x), "perm", order, count);
}

om_value *om_move_axis(om_builder *b, om_value *x, int rank, int from, int to) {
    if (from == to)
        return x;
    int64_t *order = OM_ARRAY(b->ctx, int64_t, (size_t)rank);
    for (int place = 0, other = 0; place < rank; place++) {
        other += other == from;
        order[place] = place == to ? from : other++;
    }
    return om_transpose(b, x, order, (size_t)rank);
}

om_value *om_concat(om_builder *b, int64_t axis, om_value *const *parts, size_t count) {
    return om_with_int(om_make(b, "Concat", parts, count), "axis", axis);
}

om_value *om_gather(om_builder *b, om_value *x, om_value *indices, int64_t axis) {
    return om_with_int(OM_MAKE(b, "Gather", x, indices), "axis", axis);
}

om_value *om_slice(om_builder *b, om_value *x, int64_t axis, int64_t from, int64_t to) {
    om_value *starts = OM_INTS(b, from), *ends = OM_INTS(b, to);
    return OM_MAKE(b, "Slice", x, starts, ends, OM_INTS(b, axis));
}

static int64_t clamped_axis(int64_t axis, int rank) {
    axis += axis < 0 ? rank : 0;
    return axis < 0 ? 0 : axis > rank ? rank : axis;
}

om_value *om_sizes_of(om_builder *b, om_value *x, int64_t from, int64_t to) {
    int rank = om_fact_rank(b->facts, x);
    bool is_fixed = rank >= 0 && rank <= OM_MAX_SHAPE_RANK;
    int64_t sizes[OM_MAX_SHAPE_RANK];
    size_t count = 0;
    for (int64_t axis = clamped_axis(from, rank); is_fixed && axis < clamped_axis(to, rank); axis++)
        is_fixed = (sizes[count++] = om_fact_dim(b->facts, x, axis)) >= 0;
    if (is_fixed)
        return om_ints(b, sizes, count);
    om_value *all = OM_MAKE(b, "Shape", x);
    return from == 0 && to == INT64_MAX ? all : om_slice(b, all, 0, from, to);
}

om_value *om_size_of(om_builder *b, om_value *x, int64_t axis) {
    int64_t size = om_fact_dim(b->facts, x, axis);
    int rank = om_fact_rank(b->facts, x);
    if (size >= 0)
        return om_scalar(b, OM_INT64, (double)size);
    axis += axis < 0 && rank >= 0 ? rank : 0;
    om_value *sizes = OM_MAKE(b, "Shape", x);
    return om_gather(b, sizes, om_scalar(b, OM_INT64, (double)axis), 0);
}

om_value *om_iota(om_builder *b, om_value *count) {
    om_numbers known;
    if (!om_fact_numbers(b->facts, count, &known) || known.count != 1 || known.ints[0] < 0 ||
        known.ints[0] > LARGEST_COPY)
        return OM_MAKE(b, "Range", om_scalar(b, OM_INT64, 0), count, om_scalar(b, OM_INT64, 1));
    int64_t *places = OM_ARRAY(b->ctx, int64_t, (size_t)known.ints[0]);
    for (int64_t i = 0; i < known.ints[0]; i++)
        places[i] = i;
    return om_ints(b, places, (size_t)known.ints[0]);
}

om_value *om_from_front(om_builder *b, om_value *index, om_value *size) {
    index = om_cast(b, index, OM_INT64);
    return OM_MAKE(b, "Where", om_by(b, "Less", index, 0), OM_MAKE(b, "Add", index, size), index);
}

om_value *om_flattened(om_builder *b, om_value *x) {
    return OM_MAKE(b, "Reshape", x, OM_INTS(b, -1));
}

om_value *om_reshape(om_builder *b, om_value *x, om_value *sizes) {
    return om_with_int(OM_MAKE(b, "Reshape", x, sizes), "allowzero", 1);
}
