// TensorFlow's operators on matrices, as tf2onnx leaves them. The matrices are on the last two
// axes.
#include "legalize/rules/tensorflow.h"

static om_value *cross(om_builder *b, om_value *x) {
    om_value *y = b->node->inputs[1], *next = OM_INTS(b, 1, 2, 0), *last = OM_INTS(b, 2, 0, 1);
    om_value *plus = OM_MAKE(b, "Mul", om_gather(b, x, next, -1), om_gather(b, y, last, -1));
    om_value *minus = OM_MAKE(b, "Mul", om_gather(b, x, last, -1), om_gather(b, y, next, -1));
    return OM_MAKE(b, "Sub", plus, minus);
}

// column - row, for the matrices on the last two axes.
static om_value *diagonal_numbers(om_builder *b, om_value *rows, om_value *columns) {
    return OM_MAKE(b, "Sub", om_iota(b, columns), om_unsqueeze(b, om_iota(b, rows), 1));
}

// Whether the inputs from `first` up to `end`, where there are any, hold only `number`.
static bool inputs_are(om_builder *b, size_t first, size_t end, int64_t number) {
    om_numbers numbers;
    for (size_t i = first; i < end && om_node_input(b->node, i); i++)
        if (!om_known_numbers(b, i, &numbers) || numbers.count != 1 || numbers.ints[0] != number)
            return false;
    return true;
}

static om_value *matrix_from_diagonal(om_builder *b, om_value *x) {
    if (!inputs_are(b, 1, 2, 0) || !inputs_are(b, 2, 4, -1))
        return om_obstruct(b, "only the main diagonal of a square matrix is covered");
    om_value *size = om_size_of(b, x, -1), *padding = om_node_input(b->node, 4);
    return OM_MAKE(b, "Where", om_by(b, "Equal", diagonal_numbers(b, size, size), 0),
                   om_unsqueeze(b, x, -1), padding ? padding : om_like(b, 0, x));
}

static om_value *set_diagonal(om_builder *b, om_value *x) {
    if (!inputs_are(b, 2, 3, 0))
        return om_obstruct(b, "only the main diagonal is covered");
    om_value *diagonal = b->node->inputs[1], *rows = om_size_of(b, x, -2);
    om_value *numbers = diagonal_numbers(b, rows, om_size_of(b, x, -1));
    om_value *entries = OM_MAKE(b, "Mod", om_iota(b, rows), om_size_of(b, diagonal, -1));
    return OM_MAKE(b, "Where", om_by(b, "Equal", numbers, 0),
                   om_unsqueeze(b, om_gather(b, diagonal, entries, -1), -1), x);
}

// A negative width keeps the whole triangle.
static om_value *band(om_builder *b, om_value *x) {
    om_value *numbers = diagonal_numbers(b, om_size_of(b, x, -2), om_size_of(b, x, -1));
    for (size_t i = 1; i <= 2; i++) {
        om_value *width = om_tf_integers(b, i), *distance = om_scaled(b, numbers, i == 1 ? -1 : 1);
        om_value *is_outside = OM_MAKE(b, "And", om_by(b, "Greater", width, -1),
                                       OM_MAKE(b, "Greater", distance, width));
        x = OM_MAKE(b, "Where", is_outside, om_like(b, 0, x), x);
    }
    return x;
}

static om_value *matrix_from_vector(om_builder *b, om_value *x) {
    return om_known_rank(b, 0) == 1 ? matrix_from_diagonal(b, x)
                                    : om_obstruct(b, "only the diagonal of a matrix is covered");
}

static om_value *diagonal_of(om_builder *b, om_value *x) {
    if (om_known_rank(b, 0) != 2)
        return om_obstruct(b, "only the diagonal of a matrix is covered");
    om_value *size = om_size_of(b, x, 0);
    om_value *places = OM_MAKE(b, "Mul", om_iota(b, size), om_by(b, "Add", size, 1));
    return om_gather(b, om_flattened(b, x), places, 0);
}

// The steps are written out, some twenty nodes for each row.
static int fixed_size(om_builder *b, om_value *x) {
    enum { LARGEST = 16 };
    int64_t size = om_fact_rank(b->facts, x) < 2 ? 0 : om_fact_dim(b->facts, x, -1);
    if (size >= 1 && size <= LARGEST)
        return (int)size;
    om_obstruct(b, "its matrices must have a fixed size, of at most %d", LARGEST);
    return 0;
}

static om_value *transposed(om_builder *b, om_value *x, int rank) {
    return om_move_axis(b, x, rank, rank - 1, rank - 2);
}

// Gauss-Jordan elimination with partial pivoting, of n rows. `pivots` gets a row of numbers whose
// product is the determinant.
static om_value *eliminate(om_builder *b, om_value *x, int n, int rank, om_value **pivots) {
    om_value *rows = om_unsqueeze(b, om_iota(b, om_scalar(b, OM_INT64, n)), 1);
    om_value **signed_pivots = OM_ARRAY(b->ctx, om_value *, (size_t)n);
    int down = rank - 2, across = rank - 1;
    for (int k = 0; k < n; k++) {
        om_value *candidates = om_slice(b, om_slice(b, x, across, k, k + 1), down, k, n);
        om_value *below =
            om_with_int(OM_MAKE(b, "ArgMax", OM_MAKE(b, "Abs", candidates)), "axis", down);
        om_value *is_pivot = OM_MAKE(b, "Equal", rows, om_by(b, "Add", below, k));
        om_value *row = OM_MAKE(b, "Where", is_pivot, x, om_like(b, 0, x));
        row = OM_MAKE(b, "ReduceSum", row, OM_INTS(b, down));
        om_value *pivot = om_slice(b, row, across, k, k + 1);
        if (pivots) {
            om_value *is_swapped = om_by(b, "Greater", below, 0);
            signed_pivots[k] = OM_MAKE(b, "Where", is_swapped, OM_MAKE(b, "Neg", pivot), pivot);
        }
        // A singular matrix has no inverse, but it has a determinant.
        om_value *is_zero = om_by(b, "Equal", pivot, 0);
        om_value *divisor = pivots ? OM_MAKE(b, "Where", is_zero, om_like(b, 1, x), pivot) : pivot;
        row = OM_MAKE(b, "Div", row, divisor);
        x = OM_MAKE(b, "Where", is_pivot, om_slice(b, x, down, k, k + 1), x);
        x = OM_MAKE(b, "Sub", x, OM_MAKE(b, "Mul", om_slice(b, x, across, k, k + 1), row));
        x = OM_MAKE(b, "Where", om_by(b, "Equal", rows, k), row, x);
    }
    if (pivots)
        *pivots = om_concat(b, across, signed_pivots, (size_t)n);
    return x;
}

// `x` is the node's first operand, or a part of it.
static om_value *wide_inverse(om_builder *b, om_value *x) {
    int n = fixed_size(b, b->node->inputs[0]), rank = om_known_rank(b, 0);
    if (!n)
        return NULL;
    x = om_tf_wide(b, x);
    om_value *size = om_scalar(b, OM_INT64, n);
    om_value *unit = om_cast_like(b, om_by(b, "Equal", diagonal_numbers(b, size, size), 0), x);
    unit = OM_MAKE(b, "Expand", unit, OM_MAKE(b, "Shape", x));
    om_value *y = eliminate(b, om_concat(b, rank - 1, OM_IN(x, unit)), n, rank, NULL);
    y = om_slice(b, y, rank - 1, n, n + n);
    return om_attr_int(b->node, "adjoint", 0) ? transposed(b, y, rank) : y;
}

static om_value *inverse(om_builder *b, om_value *x) {
    om_value *y = wide_inverse(b, x);
    return y ? om_tf_rounded(b, y, x) : NULL;
}

static om_value *solve(om_builder *b, om_value *x) {
    om_value *y = wide_inverse(b, x), *right = om_tf_wide(b, b->node->inputs[1]);
    return y ? om_tf_rounded(b, OM_MAKE(b, "MatMul", y, right), x) : NULL;
}

static om_value *solve_triangle(om_builder *b, om_value *x) {
    om_value *size = om_size_of(b, x, -1);
    const char *outside = om_attr_int(b->node, "lower", 1) ? "Greater" : "Less";
    om_value *is_outside = om_by(b, outside, diagonal_numbers(b, size, size), 0);
    return solve(b, OM_MAKE(b, "Where", is_outside, om_like(b, 0, x), x));
}

static om_value *reduced_row(om_builder *b, const char *op_type, om_value *row, int rank) {
    return om_with_int(OM_MAKE(b, op_type, row, OM_INTS(b, rank - 2, rank - 1)), "keepdims", 0);
}

// The results are the sign, and the logarithm of the magnitude.
static om_value *log_determinant(om_builder *b, om_value *x) {
    int n = fixed_size(b, x), rank = om_known_rank(b, 0);
    if (!n)
        return NULL;
    om_value *pivots;
    eliminate(b, om_tf_wide(b, x), n, rank, &pivots);
    om_value *logs = OM_MAKE(b, "Log", OM_MAKE(b, "Abs", pivots));
    om_set_result(b, 1, om_tf_rounded(b, reduced_row(b, "ReduceSum", logs, rank), x));
    return om_tf_rounded(b, reduced_row(b, "ReduceProd", OM_MAKE(b, "Sign", pivots), rank), x);
}

// It reads only the lower triangle.
static om_value *cholesky(om_builder *b, om_value *x) {
    int n = fixed_size(b, x), rank = om_known_rank(b, 0);
    if (!n)
        return NULL;
    om_value *rows = om_unsqueeze(b, om_iota(b, om_scalar(b, OM_INT64, n)), 1);
    om_value **columns = OM_ARRAY(b->ctx, om_value *, (size_t)n), *rest = om_tf_wide(b, x);
    for (int k = 0; k < n; k++) {
        om_value *column = om_slice(b, rest, rank - 1, k, k + 1);
        om_value *root = OM_MAKE(b, "Sqrt", om_slice(b, column, rank - 2, k, k + 1));
        om_value *is_above = om_by(b, "Less", rows, k);
        column = OM_MAKE(b, "Div", column, root);
        columns[k] = column = OM_MAKE(b, "Where", is_above, om_like(b, 0, rest), column);
        if (k + 1 < n)
            rest = OM_MAKE(b, "Sub", rest, OM_MAKE(b, "Mul", column, transposed(b, column, rank)));
    }
    return om_tf_rounded(b, om_concat(b, rank - 1, columns, (size_t)n), x);
}

const om_rewrite om_tensorflow_matrix_rules[] = {
    OM_LEFTOVER(Cholesky, 1, cholesky, "an elimination, column by column"),
    OM_LEFTOVER(Cross, 2, cross, "Gather, Mul and Sub"),
    OM_LEFTOVER(Diag, 1, matrix_from_vector, "Range and Where"),
    OM_LEFTOVER(DiagPart, 1, diagonal_of, "Gather"),
    OM_LEFTOVER(LogMatrixDeterminant, 1, log_determinant, "Gauss-Jordan elimination"),
    OM_LEFTOVER(MatrixBandPart, 3, band, "Range and Where"),
    OM_LEFTOVER(MatrixDiag, 1, matrix_from_diagonal, "Range and Where"),
    OM_LEFTOVER(MatrixDiagV2, 5, matrix_from_diagonal, "Range and Where"),
    OM_LEFTOVER(MatrixDiagV3, 5, matrix_from_diagonal, "Range and Where"),
    OM_LEFTOVER(MatrixInverse, 1, inverse, "Gauss-Jordan elimination"),
    OM_LEFTOVER(MatrixSetDiag, 2, set_diagonal, "Range and Where"),
    OM_LEFTOVER(MatrixSetDiagV2, 3, set_diagonal, "Range and Where"),
    OM_LEFTOVER(MatrixSetDiagV3, 3, set_diagonal, "Range and Where"),
    OM_LEFTOVER(MatrixSolve, 2, solve, "a MatMul with the inverse"),
    OM_LEFTOVER(MatrixTriangularSolve, 2, solve_triangle, "a MatMul with the inverse"),
    {0},
};
