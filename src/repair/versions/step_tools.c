#include "repair/versions/steps.h"

#include <math.h>

void om_obstruct(om_conversion *c, const char *format, ...) {
    if (c->obstacle)
        return;
    va_list arguments;
    va_start(arguments, format);
    c->obstacle = om_vformat(c->facts->run->ctx, format, arguments);
    va_end(arguments);
}

void om_weaken(om_conversion *c, om_grade grade) {
    if (grade > c->grade)
        c->grade = grade;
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

int om_known_rank(om_conversion *c, size_t input) {
    int rank = om_fact_rank(c->facts, om_node_input(c->node, input));
    if (rank < 0)
        om_obstruct(c, "the rank of its input is unknown");
    return rank < 0 ? -1 : rank;
}

bool om_known_numbers(om_conversion *c, size_t input, om_numbers *numbers) {
    const om_value *value = om_node_input(c->node, input);
    if (om_fact_numbers(c->facts, value, numbers))
        return true;
    om_obstruct(c, "its input %zu is not a constant", input + 1);
    return false;
}

om_value *om_emit_floats(om_conversion *c, const float *floats, size_t count) {
    double *reals = OM_ARRAY(c->ctx, double, count);
    for (size_t i = 0; i < count; i++)
        reals[i] = floats[i];
    int64_t length = (int64_t)count;
    return om_emit_tensor(om_before(c->node),
                          om_tensor_of_reals(c->ctx, OM_FLOAT, 1, &length, reals));
}

om_value *om_emit_cast_like(om_conversion *c, om_site site, om_value *value, om_value *like) {
    om_type type = om_fact_type(c->facts, like);
    if (om_type_is_tensor(type))
        return om_emit_cast(site, value, om_type_elem(type));
    if (c->opset >= 15)
        return om_emit(site, "CastLike", 0, OM_IN(value, like));
    // Float is by far the likeliest, and the type pass sees to a function's calls of other types.
    om_weaken(c, OM_INFERRED);
    return om_emit_cast(site, value, OM_FLOAT);
}

static bool holds_exactly(const om_elem_info *integer, double number) {
    double limit = ldexp(1, integer->digits);
    return number == trunc(number) && number < limit && number >= (integer->is_signed ? -limit : 0);
}

om_value *om_emit_like(om_conversion *c, double number, om_value *like) {
    om_site site = om_before(c->node);
    om_type type = om_fact_type(c->facts, like);
    const om_elem_info *info = om_elem_about(om_type_elem(type));
    if (!om_type_is_tensor(type) || (info->kind == OM_KIND_FLOATING && info->bits < 16) ||
        info->kind == OM_KIND_OTHER)
        return om_emit_cast_like(c, site, om_emit_scalar(site, OM_FLOAT, number), like);
    // Beside integers a fraction stays a float, and the type pass promotes as PyTorch would.
    bool fits = info->kind == OM_KIND_FLOATING || holds_exactly(info, number);
    return om_emit_scalar(site, fits ? om_type_elem(type) : OM_FLOAT, number);
}

om_value *om_emit_along(om_conversion *c, const char *op_type, om_value *value, const int64_t *axes,
                        size_t count) {
    om_value *result = om_emit(om_before(c->node), op_type, value->type, OM_IN(value));
    om_node_set_ints(result->producer, "axes", axes, count);
    // Every runtime takes a reduction's negative axes, and the callers give Unsqueeze none.
    om_convert_helper(c, result, c->opset < 11 ? c->opset : 11);
    return result;
}

om_value *om_emit_sizes(om_conversion *c, om_value *value, int64_t from, int64_t to) {
    om_site site = om_before(c->node);
    om_value *shape = om_emit(site, "Shape", OM_INT64, OM_IN(value));
    om_value *sizes = om_emit(site, "Slice", OM_INT64, OM_IN(shape));
    om_node_set_ints(sizes->producer, "starts", &from, 1);
    om_node_set_ints(sizes->producer, "ends", &to, 1);
    om_convert_helper(c, sizes, 1);
    return sizes;
}

om_value *om_emit_trailing_ones(om_conversion *c, om_value *value, int count) {
    int rank = om_fact_rank(c->facts, value);
    if (rank < 0)
        om_obstruct(c, "the rank of its input is unknown");
    if (count <= 0 || rank < 0)
        return value;
    int64_t *axes = OM_ARRAY(c->ctx, int64_t, (size_t)count);
    for (int i = 0; i < count; i++)
        axes[i] = rank + i;
    return om_emit_along(c, "Unsqueeze", value, axes, (size_t)count);
}

om_value *om_emit_reshape(om_conversion *c, om_site site, om_value *value, om_value *sizes) {
    om_value *result = om_emit(site, "Reshape", value->type, OM_IN(value, sizes));
    if (c->opset >= 14)
        om_set_int(result->producer, "allowzero", 1);
    return result;
}
