// TensorFlow's arithmetic, as tf2onnx leaves it when it has no conversion.
#include "legalize/rules/tensorflow.h"

static om_value *complementary_erf(om_builder *b, om_value *x) {
    om_value *wide = om_tf_wide(b, x);
    return om_tf_rounded(b, OM_MAKE(b, "Sub", om_like(b, 1, wide), OM_MAKE(b, "Erf", wide)), x);
}

// Exp(x) - 1 would lose a small x.
static om_value *exp_minus_one(om_builder *b, om_value *x) {
    om_value *wide = om_tf_wide(b, x), *half = OM_MAKE(b, "Tanh", om_scaled(b, wide, 0.5));
    return om_tf_rounded(b, OM_MAKE(b, "Mul", half, om_by(b, "Add", OM_MAKE(b, "Exp", wide), 1)),
                         x);
}

// Log(1 + x), scaled by what rounding the sum did to x.
static om_value *log_one_plus(om_builder *b, om_value *x) {
    om_value *wide = om_tf_wide(b, x), *sum = om_by(b, "Add", wide, 1);
    om_value *kept = om_by(b, "Sub", sum, 1), *log = OM_MAKE(b, "Log", sum);
    om_value *scaled = OM_MAKE(b, "Mul", log, OM_MAKE(b, "Div", wide, kept));
    om_value *y = OM_MAKE(b, "Where", OM_MAKE(b, "Equal", kept, wide), log, scaled);
    return om_tf_rounded(b, OM_MAKE(b, "Where", om_by(b, "Equal", sum, 1), wide, y), x);
}

static om_value *zero_where_zero(om_builder *b, om_value *tested, om_value *otherwise) {
    return OM_MAKE(b, "Where", om_by(b, "Equal", tested, 0), om_like(b, 0, tested), otherwise);
}

static om_value *x_log_y(om_builder *b, om_value *x) {
    return zero_where_zero(b, x, OM_MAKE(b, "Mul", x, OM_MAKE(b, "Log", b->node->inputs[1])));
}

static om_value *x_log_one_plus_y(om_builder *b, om_value *x) {
    return zero_where_zero(b, x, OM_MAKE(b, "Mul", x, log_one_plus(b, b->node->inputs[1])));
}

static om_value *x_over_y(om_builder *b, om_value *x) {
    return zero_where_zero(b, x, OM_MAKE(b, "Div", x, b->node->inputs[1]));
}

static om_value *product_without_nan(om_builder *b, om_value *x) {
    return zero_where_zero(b, b->node->inputs[1], OM_MAKE(b, "Mul", x, b->node->inputs[1]));
}

static om_value *truncated_remainder(om_builder *b, om_value *x) {
    return om_with_int(OM_MAKE(b, "Mod", x, b->node->inputs[1]), "fmod", 1);
}

static om_value *nearly_equal(om_builder *b, om_value *x) {
    om_value *distance = OM_MAKE(b, "Abs", OM_MAKE(b, "Sub", x, b->node->inputs[1]));
    return om_by(b, "Less", distance, om_attr_float(b->node, "tolerance", 1e-5F));
}

static om_value *is_finite(om_builder *b, om_value *x) {
    return om_by(b, "Equal", OM_MAKE(b, "Sub", x, x), 0);
}

static om_value *clip_by_value(om_builder *b, om_value *x) {
    return OM_MAKE(b, "Max", OM_MAKE(b, "Min", x, b->node->inputs[2]), b->node->inputs[1]);
}

static om_value *half_sum_of_squares(om_builder *b, om_value *x) {
    om_value *sum = OM_MAKE(b, "ReduceSum", OM_MAKE(b, "Mul", x, x));
    return om_scaled(b, om_with_int(sum, "keepdims", 0), 0.5);
}

static om_value *euclidean_norm(om_builder *b, om_value *x) {
    om_numbers axes;
    if (!om_known_numbers(b, 1, &axes))
        return NULL;
    if (!axes.count)
        return OM_MAKE(b, "Abs", x);
    om_value *norm = OM_MAKE(b, "ReduceL2", x, om_ints(b, axes.ints, axes.count));
    return om_with_int(norm, "keepdims", om_attr_int(b->node, "keep_dims", 0));
}

// -1 - x flips every bit, and so does the largest unsigned number less x.
static om_value *invert(om_builder *b, om_value *x) {
    const om_elem_info *info = om_elem_about(om_type_elem(om_fact_type(b->facts, x)));
    if (!info->is_signed && info->bits > 32)
        return OM_MAKE(b, "BitwiseNot", x);
    double ones = info->is_signed ? -1 : (double)(((int64_t)1 << info->bits) - 1);
    return OM_MAKE(b, "Sub", om_like(b, ones, x), x);
}

// Between integers of one width, a Cast keeps the bits.
static om_value *same_bits(om_builder *b, om_value *x) {
    om_elem from = om_type_elem(om_fact_type(b->facts, x));
    int64_t to = om_attr_int(b->node, "type", 0);
    if (to <= 0 || to >= OM_ELEM_COUNT || om_type_kind(from) != OM_KIND_INTEGER ||
        om_type_kind((om_elem)to) != OM_KIND_INTEGER ||
        om_elem_about(from)->bits != om_elem_about((om_elem)to)->bits)
        return om_obstruct(b, "only integers of one width are covered");
    return om_cast(b, x, (om_elem)to);
}

// These differ from ONNX's only by name.
static om_value *renamed(om_builder *b, om_value *x) {
    static const char *const NAMES[][2] = {{"AccumulateNV2", "Sum"},
                                           {"Inv", "Reciprocal"},
                                           {"MatrixDeterminant", "Det"},
                                           {"Rint", "Round"}};
    (void)x;
    for (size_t i = 0; i < OM_COUNT(NAMES); i++)
        if (om_str_is(b->node->op_type, NAMES[i][0]) && (i == 0 || b->node->input_count == 1))
            return om_make(b, NAMES[i][1], b->node->inputs, b->node->input_count);
    return NULL;
}

const om_rewrite om_tensorflow_math_rules[] = {
    OM_LEFTOVER(AccumulateNV2, 1, renamed, "Sum"),
    OM_LEFTOVER(ApproximateEqual, 2, nearly_equal, "Abs(x - y) < tolerance"),
    OM_LEFTOVER(Bitcast, 1, same_bits, "Cast"),
    OM_LEFTOVER(ClipByValue, 3, clip_by_value, "Min and Max"),
    OM_LEFTOVER(Erfc, 1, complementary_erf, "1 - Erf"),
    OM_LEFTOVER(EuclideanNorm, 2, euclidean_norm, "ReduceL2"),
    OM_LEFTOVER(Expm1, 1, exp_minus_one, "Tanh(x / 2) * (Exp(x) + 1)"),
    OM_RULE_ON(OM_FLOATS, Expm1, exp_minus_one, "Tanh(x / 2) * (Exp(x) + 1)"),
    OM_LEFTOVER(Inv, 1, renamed, "Reciprocal"),
    OM_LEFTOVER(Invert, 1, invert, "a subtraction from all ones"),
    OM_LEFTOVER(IsFinite, 1, is_finite, "x - x == 0"),
    OM_LEFTOVER(L2Loss, 1, half_sum_of_squares, "ReduceSum(x * x) / 2"),
    OM_LEFTOVER(Log1p, 1, log_one_plus, "Log(1 + x), corrected for rounding"),
    OM_RULE_ON(OM_FLOATS, Log1p, log_one_plus, "Log(1 + x), corrected for rounding"),
    OM_LEFTOVER(MatrixDeterminant, 1, renamed, "Det"),
    OM_LEFTOVER(MulNoNan, 2, product_without_nan, "Mul and Where"),
    OM_LEFTOVER(Rint, 1, renamed, "Round"),
    OM_LEFTOVER(TruncateMod, 2, truncated_remainder, "Mod with fmod=1"),
    OM_LEFTOVER(Xdivy, 2, x_over_y, "Div and Where"),
    OM_LEFTOVER(Xlog1py, 2, x_log_one_plus_y, "Log, Mul and Where"),
    OM_LEFTOVER(Xlogy, 2, x_log_y, "Log, Mul and Where"),
    {0},
};
