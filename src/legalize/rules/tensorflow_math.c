// TensorFlow's arithmetic, as tf2onnx leaves it when it has no conversion.
#include "legalize/rules.h"

// A formula of several steps needs more digits than its result. TensorFlow gives these operators
// no integers, so such an operand was a float that the exporter lost, as after a resize.
static om_value *at_least_float(om_builder *b, om_value *x) {
    om_type type = om_fact_type(b->facts, x);
    return !type || type == OM_DOUBLE ? x : om_cast(b, x, OM_FLOAT);
}

static om_value *rounded_like(om_builder *b, om_value *y, om_value *x) {
    return om_type_kind(om_fact_type(b->facts, x)) == OM_KIND_FLOATING ? om_cast_like(b, y, x) : y;
}

static om_value *complementary_erf(om_builder *b, om_value *x) {
    om_value *wide = at_least_float(b, x);
    return rounded_like(b, OM_MAKE(b, "Sub", om_like(b, 1, wide), OM_MAKE(b, "Erf", wide)), x);
}

// Exp(x) - 1 would lose a small x.
static om_value *exp_minus_one(om_builder *b, om_value *x) {
    om_value *wide = at_least_float(b, x), *half = OM_MAKE(b, "Tanh", om_scaled(b, wide, 0.5));
    return rounded_like(b, OM_MAKE(b, "Mul", half, om_by(b, "Add", OM_MAKE(b, "Exp", wide), 1)), x);
}

// Log(1 + x), scaled by what rounding the sum did to x.
static om_value *log_one_plus(om_builder *b, om_value *x) {
    om_value *wide = at_least_float(b, x), *sum = om_by(b, "Add", wide, 1);
    om_value *kept = om_by(b, "Sub", sum, 1), *log = OM_MAKE(b, "Log", sum);
    om_value *scaled = OM_MAKE(b, "Mul", log, OM_MAKE(b, "Div", wide, kept));
    om_value *y = OM_MAKE(b, "Where", OM_MAKE(b, "Equal", kept, wide), log, scaled);
    return rounded_like(b, OM_MAKE(b, "Where", om_by(b, "Equal", sum, 1), wide, y), x);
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

static om_value *cross(om_builder *b, om_value *x) {
    om_value *y = b->node->inputs[1], *next = OM_INTS(b, 1, 2, 0), *last = OM_INTS(b, 2, 0, 1);
    om_value *plus = OM_MAKE(b, "Mul", om_gather(b, x, next, -1), om_gather(b, y, last, -1));
    om_value *minus = OM_MAKE(b, "Mul", om_gather(b, x, last, -1), om_gather(b, y, next, -1));
    return OM_MAKE(b, "Sub", plus, minus);
}

// Expanding by minors takes n! steps, and has no pivots to keep large matrices accurate.
enum { LARGEST_MATRIX = 4 };

// Puts, before `axis`, one copy for each of its `n` entries, without that entry.
static om_value *leave_each_out(om_builder *b, om_value *x, int n, int axis) {
    int64_t others[LARGEST_MATRIX * LARGEST_MATRIX], dims[] = {n, n - 1};
    for (int i = 0; i < n * (n - 1); i++)
        others[i] = i % (n - 1) + (i % (n - 1) >= i / (n - 1));
    om_tensor *table = om_tensor_of_ints(b->ctx, OM_INT64, 2, dims, others);
    return om_gather(b, x, om_emit_tensor(b->site, table), axis);
}

// 1, -1, 1, ...
static om_value *signs(om_builder *b, int n, om_value *like) {
    static const float SIGNS[LARGEST_MATRIX] = {1, -1, 1, -1};
    return om_cast_like(b, om_floats(b, SIGNS, (size_t)n), like);
}

// Of the n-by-n matrices on the axes `rows` and `rows + 1`, which are the last.
static om_value *determinant(om_builder *b, om_value *x, int n, int rows) {
    om_value *terms = om_gather(b, x, om_scalar(b, OM_INT64, 0), rows + 1);
    if (n > 1) {
        om_value *minors = leave_each_out(b, om_slice(b, x, rows + 1, 1, n), n, rows);
        terms = OM_MAKE(b, "Mul", OM_MAKE(b, "Mul", terms, signs(b, n, x)),
                        determinant(b, minors, n - 1, rows + 1));
    }
    return om_with_int(OM_MAKE(b, "ReduceSum", terms, OM_INTS(b, rows)), "keepdims", 0);
}

static om_value *wide_inverse(om_builder *b, om_value *x) {
    int rank = om_known_rank(b, 0), rows = rank - 2;
    int64_t size = rank < 2 ? -1 : om_fact_dim(b->facts, x, -1);
    if (size < 1 || size > LARGEST_MATRIX)
        return om_obstruct(b, "its matrices must have a fixed size, of at most %d", LARGEST_MATRIX);
    int n = (int)size;
    x = at_least_float(b, x);
    if (n == 1)
        return OM_MAKE(b, "Reciprocal", x);
    // Axes: the row left out, the other rows, the column left out, the other columns.
    om_value *minors = leave_each_out(b, leave_each_out(b, x, n, rows), n, rows + 2);
    minors = om_move_axis(b, minors, rank + 2, rows + 2,
                          om_attr_int(b->node, "adjoint", 0) ? rows + 1 : rows);
    om_value *sign = OM_MAKE(b, "Mul", om_unsqueeze(b, signs(b, n, x), 1), signs(b, n, x));
    om_value *adjugate = OM_MAKE(b, "Mul", determinant(b, minors, n - 1, rank), sign);
    return OM_MAKE(b, "Div", adjugate,
                   OM_MAKE(b, "Unsqueeze", determinant(b, x, n, rows), OM_INTS(b, rows, rows + 1)));
}

static om_value *inverse(om_builder *b, om_value *x) {
    om_value *y = wide_inverse(b, x);
    return y ? rounded_like(b, y, x) : NULL;
}

static om_value *solve(om_builder *b, om_value *x) {
    om_value *y = wide_inverse(b, x), *right = at_least_float(b, b->node->inputs[1]);
    return y ? rounded_like(b, OM_MAKE(b, "MatMul", y, right), x) : NULL;
}

const om_rewrite om_tensorflow_math_rules[] = {
    OM_LEFTOVER(AccumulateNV2, 1, renamed, "Sum"),
    OM_LEFTOVER(ApproximateEqual, 2, nearly_equal, "Abs(x - y) < tolerance"),
    OM_LEFTOVER(ClipByValue, 3, clip_by_value, "Min and Max"),
    OM_LEFTOVER(Cross, 2, cross, "Gather, Mul and Sub"),
    OM_LEFTOVER(Erfc, 1, complementary_erf, "1 - Erf"),
    OM_LEFTOVER(EuclideanNorm, 2, euclidean_norm, "ReduceL2"),
    OM_LEFTOVER(Expm1, 1, exp_minus_one, "Tanh(x / 2) * (Exp(x) + 1)"),
    OM_LEFTOVER(Inv, 1, renamed, "Reciprocal"),
    OM_LEFTOVER(Invert, 1, invert, "a subtraction from all ones"),
    OM_LEFTOVER(IsFinite, 1, is_finite, "x - x == 0"),
    OM_LEFTOVER(L2Loss, 1, half_sum_of_squares, "ReduceSum(x * x) / 2"),
    OM_LEFTOVER(Log1p, 1, log_one_plus, "Log(1 + x), corrected for rounding"),
    OM_LEFTOVER(MatrixDeterminant, 1, renamed, "Det"),
    OM_LEFTOVER(MatrixInverse, 1, inverse, "cofactors over the determinant"),
    OM_LEFTOVER(MatrixSolve, 2, solve, "a MatMul with the inverse"),
    OM_LEFTOVER(MulNoNan, 2, product_without_nan, "Mul and Where"),
    OM_LEFTOVER(Rint, 1, renamed, "Round"),
    OM_LEFTOVER(TruncateMod, 2, truncated_remainder, "Mod with fmod=1"),
    OM_LEFTOVER(Xdivy, 2, x_over_y, "Div and Where"),
    OM_LEFTOVER(Xlog1py, 2, x_log_one_plus_y, "Log, Mul and Where"),
    OM_LEFTOVER(Xlogy, 2, x_log_y, "Log, Mul and Where"),
    {0},
};
