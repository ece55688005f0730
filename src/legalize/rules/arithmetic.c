// Comparisons, products and other arithmetic.
#include "legalize/rules.h"

#include <math.h>

static om_value *itself(om_builder *b, om_value *x) {
    (void)b;
    return x;
}

static om_value *itself_if_unsigned(om_builder *b, om_value *x) {
    return om_elem_about(om_type_elem(x->type))->is_signed ? NULL : itself(b, x);
}

// Both leave a NaN in `x` as it is.
static om_value *at_least(om_builder *b, om_value *x, om_value *low) {
    return low ? OM_MAKE(b, "Where", OM_MAKE(b, "Less", x, low), low, x) : x;
}

static om_value *at_most(om_builder *b, om_value *x, om_value *high) {
    return high ? OM_MAKE(b, "Where", OM_MAKE(b, "Less", high, x), high, x) : x;
}

static om_value *extreme(om_builder *b, om_value *x) {
    for (uint32_t i = 1; i < b->node->input_count; i++)
        x = (b->node->op == OM_OP_Max ? at_least : at_most)(b, x, b->node->inputs[i]);
    return x;
}

// The upper bound comes last, so that it wins over a larger lower one.
static om_value *clip(om_builder *b, om_value *x) {
    return at_most(b, at_least(b, x, om_node_input(b->node, 1)), om_node_input(b->node, 2));
}

// A NaN is the one value that is neither below infinity nor above its negative.
static om_value *is_a_number(om_builder *b, om_value *x) {
    om_value *below = om_by(b, "Less", x, INFINITY);
    return OM_MAKE(b, "Or", below, OM_MAKE(b, "Less", om_like(b, -INFINITY, x), x));
}

static om_value *equal(om_builder *b, om_value *x) {
    om_value *y = b->node->inputs[1], *below = OM_MAKE(b, "Less", x, y);
    om_value *same = OM_MAKE(b, "Not", OM_MAKE(b, "Or", below, OM_MAKE(b, "Less", y, x)));
    same = OM_MAKE(b, "And", same, is_a_number(b, x));
    return OM_MAKE(b, "And", same, is_a_number(b, y));
}

// The negation of the opposite would be wrong for NaN.
static om_value *compare_or_equal(om_builder *b, om_value *x) {
    om_value *y = b->node->inputs[1];
    bool is_less = b->node->op == OM_OP_LessOrEqual;
    if (om_type_kind(x->type) == OM_KIND_INTEGER)
        return OM_MAKE(b, "Not", OM_MAKE(b, is_less ? "Greater" : "Less", x, y));
    om_value *unequal = OM_MAKE(b, is_less ? "Less" : "Greater", x, y);
    return OM_MAKE(b, "Or", unequal, OM_MAKE(b, "Equal", x, y));
}

static om_value *is_nan(om_builder *b, om_value *x) {
    return OM_MAKE(b, "Not", is_a_number(b, x));
}

static om_value *is_infinite(om_builder *b, om_value *x) {
    double high = om_attr_int(b->node, "detect_positive", 1) ? INFINITY : NAN;
    double low = om_attr_int(b->node, "detect_negative", 1) ? -INFINITY : NAN;
    return OM_MAKE(b, "Or", om_by(b, "Equal", x, high), om_by(b, "Equal", x, low));
}

// A half goes to the even neighbour.
static om_value *round_to_even(om_builder *b, om_value *x) {
    om_value *below = OM_MAKE(b, "Floor", x), *rest = OM_MAKE(b, "Sub", x, below);
    om_value *half = om_by(b, "Mul", below, 0.5);
    om_value *is_odd = OM_MAKE(b, "Less", OM_MAKE(b, "Floor", half), half);
    om_value *is_tipped = OM_MAKE(b, "And", is_odd, OM_MAKE(b, "Not", om_by(b, "Less", rest, 0.5)));
    om_value *goes_up = OM_MAKE(b, "Or", om_by(b, "Greater", rest, 0.5), is_tipped);
    return OM_MAKE(b, "Where", goes_up, om_by(b, "Add", below, 1), below);
}

static om_value *small_power(om_builder *b, om_value *x) {
    enum { HIGHEST = 8 };
    om_numbers power;
    if (!om_fact_numbers(b->facts, b->node->inputs[1], &power) || power.count != 1 ||
        power.reals[0] != (double)power.ints[0] || power.ints[0] < 1 || power.ints[0] > HIGHEST ||
        om_fact_rank(b->facts, b->node->inputs[1]) > om_fact_rank(b->facts, x))
        return NULL;
    om_value *y = x;
    for (int64_t i = 1; i < power.ints[0]; i++)
        y = OM_MAKE(b, "Mul", y, x);
    return y;
}

static om_value *tangent(om_builder *b, om_value *x) {
    om_value *sine = OM_MAKE(b, "Sin", x);
    return OM_MAKE(b, "Div", sine, OM_MAKE(b, "Cos", x));
}

// Python's % has the sign of the divisor, and fmod that of the dividend.
static om_value *float_remainder(om_builder *b, om_value *x) {
    if (om_attr_int(b->node, "fmod", 0))
        return NULL;
    om_value *divisor = b->node->inputs[1];
    om_value *rest = om_with_int(OM_MAKE(b, "Mod", x, divisor), "fmod", 1);
    om_value *signs = OM_MAKE(b, "Mul", rest, OM_MAKE(b, "Sign", divisor));
    om_value *is_opposed = om_by(b, "Less", signs, 0);
    return OM_MAKE(b, "Where", is_opposed, OM_MAKE(b, "Add", rest, divisor), rest);
}

// ~x is -1 - x, which cannot overflow.
static om_value *bitwise_not(om_builder *b, om_value *x) {
    om_tensor *ones = om_tensor_of_ints(b->ctx, om_type_elem(x->type), 0, NULL, &(int64_t){-1});
    return ones ? OM_MAKE(b, "Sub", om_emit_tensor(b->site, ones), x) : NULL;
}

// The bits of an int64, along a new last axis. Those of a negative x are the opposites of ~x's.
static om_value *bits_of(om_builder *b, om_value *x, om_value *weights) {
    x = om_unsqueeze(b, om_cast(b, x, OM_INT64), -1);
    om_value *is_negative = om_by(b, "Less", x, 0);
    x = OM_MAKE(b, "Where", is_negative, OM_MAKE(b, "Sub", om_like(b, -1, x), x), x);
    x = om_by(b, "Mod", OM_MAKE(b, "Div", x, weights), 2);
    return OM_MAKE(b, "Xor", om_cast(b, x, OM_BOOL), is_negative);
}

// Some runtimes round a ReduceSum of int64, so a MatMul adds the bits up.
static om_value *bitwise(om_builder *b, om_value *x) {
    enum { MOST_BITS = 64 };
    const om_elem_info *info = om_elem_about(om_type_elem(x->type));
    int64_t powers[MOST_BITS];
    for (int i = 0; i < info->bits; i++)
        powers[i] =
            i == MOST_BITS - 1 ? INT64_MIN : (i < info->digits ? 1 : -1) * ((int64_t)1 << i);
    om_value *weights = om_ints(b, powers, (size_t)info->bits);
    om_value *bits = OM_MAKE(b, b->node->schema->name + strlen("Bitwise"), bits_of(b, x, weights),
                             bits_of(b, b->node->inputs[1], weights));
    return om_cast_like(b, OM_MAKE(b, "MatMul", om_cast(b, bits, OM_INT64), weights), x);
}

static om_value *gemm(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    om_value *w = node->inputs[1], *bias = om_node_input(node, 2);
    // From opset 29 on, the first operand may have any rank.
    int rank = node->schema->since > OM_RULE_OPSET ? om_known_rank(b, 0) : 2;
    if (om_attr_int(node, "transA", 0) && rank > 1)
        x = om_move_axis(b, x, rank, rank - 1, rank - 2);
    w = om_attr_int(node, "transB", 0) ? OM_MAKE(b, "Transpose", w) : w;
    om_value *y = om_scaled(b, OM_MAKE(b, "MatMul", x, w), om_attr_float(node, "alpha", 1));
    float beta = om_attr_float(node, "beta", 1);
    return bias && beta != 0 ? OM_MAKE(b, "Add", y, om_scaled(b, bias, beta)) : y;
}

const om_rewrite om_arithmetic_rules[] = {
    OM_RULE_ON(OM_INTEGERS, Abs, itself_if_unsigned, NULL),
    OM_RULE_ON(OM_INTEGERS, BitwiseAnd, bitwise, "And on each bit"),
    OM_RULE_ON(OM_INTEGERS, BitwiseNot, bitwise_not, "-1 - x"),
    OM_RULE_ON(OM_INTEGERS, BitwiseOr, bitwise, "Or on each bit"),
    OM_RULE_ON(OM_INTEGERS, BitwiseXor, bitwise, "Xor on each bit"),
    OM_RULE_ON(OM_INTEGERS, Ceil, itself, NULL),
    OM_RULE(Clip, clip, "a Where for each bound"),
    OM_RULE_ON(OM_FLOATS, Equal, equal, "neither less nor greater, and no NaN"),
    OM_RULE_ON(OM_INTEGERS, Floor, itself, NULL),
    OM_RULE(Gemm, gemm, "MatMul and Add"),
    OM_RULE(GreaterOrEqual, compare_or_equal, "strict comparisons"),
    OM_RULE_ON(OM_FLOATS, IsInf, is_infinite, "Equal"),
    OM_RULE_ON(OM_FLOATS, IsNaN, is_nan, "comparisons with infinity"),
    OM_RULE(LessOrEqual, compare_or_equal, "strict comparisons"),
    OM_RULE_ON(OM_INTEGERS, Max, extreme, "Where(a < b, b, a)"),
    OM_RULE_ON(OM_INTEGERS, Min, extreme, "Where(b < a, b, a)"),
    OM_RULE_ON(OM_FLOATS, Mod, float_remainder, "fmod and a correction"),
    OM_RULE_ON(OM_INTEGERS, Pow, small_power, "a product"),
    OM_RULE_ON(OM_INTEGERS, Relu, itself_if_unsigned, NULL),
    OM_RULE_ON(OM_INTEGERS, Round, itself, NULL),
    OM_RULE_ON(OM_FLOATS, Round, round_to_even, "Floor and a correction"),
    OM_RULE_ON(OM_FLOATS, Tan, tangent, "Sin / Cos"),
    {0},
};
