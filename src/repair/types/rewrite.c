#include "repair/types/rewrite.h"

#include "check/shapes.h"
#include "ops/build.h"

#include <math.h>

static om_value *unary(om_node *node, const char *op, om_value *x) {
    return om_emit(om_before(node), op, x->type, OM_IN(x));
}

static om_value *binary(om_node *node, const char *op, om_value *a, om_value *b) {
    return om_emit(om_before(node), op, a->type, OM_IN(a, b));
}

static om_value *less(om_node *node, om_value *a, om_value *b) {
    return om_emit(om_before(node), "Less", OM_BOOL, OM_IN(a, b));
}

static om_value *where(om_node *node, om_value *condition, om_value *a, om_value *b) {
    return om_emit(om_before(node), "Where", a->type, OM_IN(condition, a, b));
}

static om_value *number(om_node *node, om_elem elem, double value) {
    return om_emit_scalar(om_before(node), elem, value);
}

// Both leave a NaN in `x` as it is.
static om_value *at_least(om_node *node, om_value *x, om_value *low) {
    return where(node, less(node, x, low), low, x);
}

static om_value *at_most(om_node *node, om_value *x, om_value *high) {
    return where(node, less(node, high, x), high, x);
}

static bool always(const om_node *node, om_elem elem) {
    (void)node;
    return om_type_kind(elem) != OM_KIND_OTHER;
}

static bool on_floats(const om_node *node, om_elem elem) {
    (void)node;
    return om_type_kind(elem) == OM_KIND_FLOATING;
}

static bool on_integers(const om_node *node, om_elem elem) {
    return always(node, elem) && !on_floats(node, elem);
}

static bool on_unsigned(const om_node *node, om_elem elem) {
    return on_integers(node, elem) && !om_elem_about(elem)->is_signed;
}

static om_value *identity(om_node *node, om_elem elem) {
    (void)elem;
    return unary(node, "Identity", node->inputs[0]);
}

static om_value *relu(om_node *node, om_elem elem) {
    return at_least(node, node->inputs[0], number(node, elem, 0));
}

static om_value *extreme(om_node *node, om_elem elem) {
    om_value *result = node->input_count > 1 ? node->inputs[0] : identity(node, elem);
    for (uint32_t i = 1; i < node->input_count; i++)
        result = (node->op == OM_OP_Max ? at_least : at_most)(node, result, node->inputs[i]);
    return result;
}

// With a fractional bound in an attribute, the integers would have to become floats.
static bool has_fitting_bounds(const om_node *node, om_elem elem) {
    float low = om_attr_float(node, "min", 0), high = om_attr_float(node, "max", 0);
    return on_floats(node, elem) ||
           (always(node, elem) && low == truncf(low) && high == truncf(high));
}

static om_value *bound(om_node *node, om_elem elem, size_t index, const char *name) {
    if (!om_node_attr(node, name))
        return om_node_input(node, index);
    double limit = om_attr_float(node, name, 0);
    const om_elem_info *info = om_elem_about(elem);
    double span = ldexp(1, info->digits);
    bool is_moot = index == 1 ? limit <= (info->is_signed ? -span : 0) : limit >= span;
    return on_integers(node, elem) && is_moot ? NULL : number(node, elem, limit);
}

static om_value *clip(om_node *node, om_elem elem) {
    om_value *x = node->inputs[0], *low = bound(node, elem, 1, "min");
    om_value *high = bound(node, elem, 2, "max");
    if (!low && !high)
        return identity(node, elem);
    x = low ? at_least(node, x, low) : x;
    return high ? at_most(node, x, high) : x;
}

static bool has_whole_factors(const om_node *node, om_elem elem) {
    float alpha = om_attr_float(node, "alpha", 1), beta = om_attr_float(node, "beta", 1);
    return on_floats(node, elem) ||
           (always(node, elem) && alpha == truncf(alpha) && beta == truncf(beta));
}

static om_value *scaled(om_node *node, om_elem elem, om_value *x, double factor) {
    return factor == 1 ? x : binary(node, "Mul", x, number(node, elem, factor));
}

static om_value *gemm(om_node *node, om_elem elem) {
    om_value *a = node->inputs[0], *b = node->inputs[1], *c = om_node_input(node, 2);
    a = om_attr_int(node, "transA", 0) ? unary(node, "Transpose", a) : a;
    b = om_attr_int(node, "transB", 0) ? unary(node, "Transpose", b) : b;
    om_value *product =
        scaled(node, elem, binary(node, "MatMul", a, b), om_attr_float(node, "alpha", 1));
    float beta = om_attr_float(node, "beta", 1);
    return c && beta != 0 ? binary(node, "Add", product, scaled(node, elem, c, beta)) : product;
}

// A NaN is the one value that is neither below infinity nor above its negative.
static om_value *is_a_number(om_node *node, om_elem elem, om_value *x) {
    return binary(node, "Or", less(node, x, number(node, elem, INFINITY)),
                  less(node, number(node, elem, -INFINITY), x));
}

static om_value *equal(om_node *node, om_elem elem) {
    om_value *a = node->inputs[0], *b = node->inputs[1];
    om_value *same = unary(node, "Not", binary(node, "Or", less(node, a, b), less(node, b, a)));
    return binary(node, "And", same,
                  binary(node, "And", is_a_number(node, elem, a), is_a_number(node, elem, b)));
}

static om_value *if_negative(om_node *node, om_elem elem, om_value *replacement) {
    om_value *x = node->inputs[0];
    return where(node, less(node, x, number(node, elem, 0)), replacement, x);
}

static om_value *leaky_relu(om_node *node, om_elem elem) {
    om_value *slope = node->op == OM_OP_PRelu
                          ? node->inputs[1]
                          : number(node, elem, om_attr_float(node, "alpha", 0.01F));
    return if_negative(node, elem, binary(node, "Mul", node->inputs[0], slope));
}

static om_value *elu(om_node *node, om_elem elem) {
    om_value *below =
        binary(node, "Sub", unary(node, "Exp", node->inputs[0]), number(node, elem, 1));
    return if_negative(node, elem, scaled(node, elem, below, om_attr_float(node, "alpha", 1)));
}

static om_value *hard_sigmoid(om_node *node, om_elem elem) {
    bool is_swish = node->op == OM_OP_HardSwish;
    om_value *x = node->inputs[0];
    om_value *line = binary(
        node, "Add", scaled(node, elem, x, is_swish ? 1.0 / 6 : om_attr_float(node, "alpha", 0.2F)),
        number(node, elem, om_attr_float(node, "beta", 0.5F)));
    om_value *gate =
        at_most(node, at_least(node, line, number(node, elem, 0)), number(node, elem, 1));
    return is_swish ? binary(node, "Mul", x, gate) : gate;
}

// max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
static om_value *softplus(om_node *node, om_elem elem) {
    om_value *tail = unary(node, "Exp", unary(node, "Neg", unary(node, "Abs", node->inputs[0])));
    return binary(node, "Add", relu(node, elem),
                  unary(node, "Log", binary(node, "Add", tail, number(node, elem, 1))));
}

static om_value *softsign(om_node *node, om_elem elem) {
    om_value *x = node->inputs[0];
    return binary(node, "Div", x,
                  binary(node, "Add", unary(node, "Abs", x), number(node, elem, 1)));
}

static om_value *tangent(om_node *node, om_elem elem) {
    (void)elem;
    om_value *sine = unary(node, "Sin", node->inputs[0]);
    return binary(node, "Div", sine, unary(node, "Cos", node->inputs[0]));
}

static bool has_spatial_axes(const om_node *node, om_elem elem) {
    return always(node, elem) && om_value_rank(node->inputs[0]) > 2;
}

static om_value *global_pool(om_node *node, om_elem elem) {
    (void)elem;
    size_t count = (size_t)om_value_rank(node->inputs[0]) - 2;
    int64_t *axes = OM_ARRAY(node->graph->model->ctx, int64_t, count);
    for (size_t i = 0; i < count; i++)
        axes[i] = (int64_t)i + 2;
    om_value *result =
        unary(node, node->op == OM_OP_GlobalMaxPool ? "ReduceMax" : "ReduceMean", node->inputs[0]);
    om_node *reduce = result->producer;
    if (om_schema_attr(reduce->schema, om_str_of("axes")))
        om_node_set_ints(reduce, "axes", axes, count);
    else
        om_node_set_input(reduce, 1, om_emit_ints(om_before(reduce), axes, count));
    return result;
}

static bool is_float_remainder(const om_node *node, om_elem elem) {
    return on_floats(node, elem) && !om_attr_int(node, "fmod", 0);
}

// Python's % has the sign of the divisor, and fmod that of the dividend.
static om_value *float_remainder(om_node *node, om_elem elem) {
    om_value *divisor = node->inputs[1], *rest = binary(node, "Mod", node->inputs[0], divisor);
    om_node_set_attr(rest->producer, "fmod", OM_ATTR_INT)->i = 1;
    om_value *zero = number(node, elem, 0);
    om_value *below = binary(node, "And", less(node, rest, zero), less(node, zero, divisor));
    om_value *above = binary(node, "And", less(node, zero, rest), less(node, divisor, zero));
    return where(node, binary(node, "Or", below, above), binary(node, "Add", rest, divisor), rest);
}

static bool has_signed_operand(const om_node *node, om_elem elem) {
    om_type other = node->inputs[1]->type;
    return (elem == OM_INT8 || other == OM_INT8) && om_elem_about(elem)->bits == 8 &&
           om_elem_about(om_type_elem(other))->bits == 8 && om_type_kind(other) == OM_KIND_INTEGER;
}

static om_value *shifted(om_node *node, om_value *x) {
    if (!x)
        return number(node, OM_UINT8, 128);
    om_value *wide = om_emit_cast(om_before(node), x, OM_INT32);
    return om_emit_cast(om_before(node), binary(node, "Add", wide, number(node, OM_INT32, 128)),
                        OM_UINT8);
}

// Adding 128 to an operand and to its zero point leaves their difference alone.
static om_value *unsigned_product(om_node *node, om_elem elem) {
    om_value *operands[4];
    bool is_conv = node->op == OM_OP_Conv;
    for (size_t i = 0; i < 4; i++) {
        operands[i] = is_conv && i >= 2 ? NULL : om_node_input(node, i);
        if (node->inputs[i % 2]->type == OM_INT8)
            operands[i] = shifted(node, operands[i]);
    }
    om_value *result =
        om_emit(om_before(node), node->op == OM_OP_MatMulInteger ? "MatMulInteger" : "ConvInteger",
                OM_INT32, operands, operands[3] ? 4 : 2 + (operands[2] != NULL));
    result->producer->attrs = node->attrs;
    result->producer->attr_count = node->attr_count;
    return is_conv ? om_emit_cast(om_before(node), result, elem) : result;
}

static bool is_byte_conv(const om_node *node, om_elem elem) {
    return (elem == OM_INT8 || elem == OM_UINT8) && !om_node_input(node, 2) &&
           om_graph_opset(node->graph, om_str_of("")) >= 10;
}

static const om_rewrite REWRITES[] = {
    {OM_OP_Floor, on_integers, identity, {0}, NULL},
    {OM_OP_Ceil, on_integers, identity, {0}, NULL},
    {OM_OP_Round, on_integers, identity, {0}, NULL},
    {OM_OP_Abs, on_unsigned, identity, {0}, NULL},
    {OM_OP_Relu, on_unsigned, identity, {0}, NULL},
    {OM_OP_Relu, always, relu, {"Where", "Less"}, "Where(x < 0, 0, x)"},
    {OM_OP_Max, on_integers, extreme, {"Where", "Less"}, "Where(a < b, b, a)"},
    {OM_OP_Min, on_integers, extreme, {"Where", "Less"}, "Where(b < a, b, a)"},
    {OM_OP_Clip, has_fitting_bounds, clip, {"Where", "Less"}, "a Where for each bound"},
    {OM_OP_Gemm, has_whole_factors, gemm, {"MatMul", "Add", "Mul"}, "MatMul and Add"},
    {OM_OP_Equal, on_floats, equal, {"Less"}, "neither less nor greater, and no NaN"},
    {OM_OP_LeakyRelu,
     on_floats,
     leaky_relu,
     {"Where", "Less", "Mul"},
     "Where(x < 0, alpha * x, x)"},
    {OM_OP_PRelu, always, leaky_relu, {"Where", "Less", "Mul"}, "Where(x < 0, slope * x, x)"},
    {OM_OP_Elu, on_floats, elu, {"Where", "Less", "Exp", "Sub"}, "its formula"},
    {OM_OP_HardSigmoid, on_floats, hard_sigmoid, {"Where", "Less", "Mul", "Add"}, "its formula"},
    {OM_OP_HardSwish, on_floats, hard_sigmoid, {"Where", "Less", "Mul", "Add"}, "its formula"},
    {OM_OP_Softplus, on_floats, softplus, {"Where", "Exp", "Log", "Abs"}, "its formula"},
    {OM_OP_Softsign, on_floats, softsign, {"Div", "Abs", "Add"}, "its formula"},
    {OM_OP_Tan, on_floats, tangent, {"Sin", "Cos", "Div"}, "Sin / Cos"},
    {OM_OP_GlobalAveragePool, has_spatial_axes, global_pool, {"ReduceMean"}, "ReduceMean"},
    {OM_OP_GlobalMaxPool, has_spatial_axes, global_pool, {"ReduceMax"}, "ReduceMax"},
    {OM_OP_Mod,
     is_float_remainder,
     float_remainder,
     {"Where", "Less", "Add"},
     "fmod and a correction"},
    {OM_OP_ConvInteger,
     has_signed_operand,
     unsigned_product,
     {0},
     "the same on uint8, shifted by 128"},
    {OM_OP_MatMulInteger,
     has_signed_operand,
     unsigned_product,
     {0},
     "the same on uint8, shifted by 128"},
    {OM_OP_Conv, is_byte_conv, unsigned_product, {0}, "ConvInteger"},
};

const om_rewrite *om_rewrite_for(const om_node *node) {
    const om_value *x = om_node_input(node, 0);
    if (!x || !om_type_is_tensor(x->type) || !om_node_output(node, 0) || om_node_has_refs(node))
        return NULL;
    for (uint32_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] && !om_type_is_tensor(node->inputs[i]->type))
            return NULL;
    for (size_t i = 0; i < OM_COUNT(REWRITES); i++)
        if (REWRITES[i].op == node->op && REWRITES[i].applies(node, om_type_elem(x->type)))
            return &REWRITES[i];
    return NULL;
}
