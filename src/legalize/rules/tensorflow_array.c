// TensorFlow's operators that index, search, resize and join, as tf2onnx leaves them.
#include "legalize/rules.h"

static om_value *integer_input(om_builder *b, size_t index) {
    return om_cast(b, b->node->inputs[index], OM_INT64);
}

// 0, 1, ... below the scalar `count`.
static om_value *ramp(om_builder *b, om_value *count) {
    return OM_MAKE(b, "Range", om_scalar(b, OM_INT64, 0), count, om_scalar(b, OM_INT64, 1));
}

static om_value *unchanged(om_builder *b, om_value *x) {
    (void)b;
    return x;
}

static om_value *rank_of(om_builder *b, om_value *x) {
    return om_cast(b, OM_MAKE(b, "Size", OM_MAKE(b, "Shape", x)), OM_INT32);
}

// Unlike ONNX's, it has no true entry for a negative index.
static om_value *one_hot(om_builder *b, om_value *x) {
    int64_t axis = om_attr_int(b->node, "axis", -1);
    int rank = axis == -1 ? 0 : om_known_rank(b, 0);
    if (axis < -1 || axis > rank)
        return NULL;
    om_value *classes = ramp(b, integer_input(b, 1));
    om_value *is_on = OM_MAKE(b, "Equal", om_unsqueeze(b, om_cast(b, x, OM_INT64), axis),
                              om_trailing_ones(b, classes, axis == -1 ? 0 : rank - (int)axis));
    return OM_MAKE(b, "Where", is_on, b->node->inputs[2], b->node->inputs[3]);
}

// ONNX Runtime reduces no 16-bit floats in a scatter.
static om_value *scatter(om_builder *b, om_value *x, om_value *indices, om_value *updates,
                         const char *reduction) {
    om_type type = om_fact_type(b->facts, x);
    om_value *wide = type == OM_FLOAT16 || type == OM_BFLOAT16 ? om_cast(b, x, OM_FLOAT) : x;
    om_value *y = OM_MAKE(b, "ScatterND", wide, indices, om_cast_like(b, updates, wide));
    return om_cast_like(b, om_with_text(y, "reduction", reduction), x);
}

static om_value *tensor_scatter(om_builder *b, om_value *x) {
    om_str name = b->node->op_type;
    om_value *updates = b->node->inputs[2];
    if (om_string_is(b->node, "bad_indices_policy", "", "IGNORE"))
        return om_obstruct(b, "ONNX cannot ignore indices that are out of range");
    if (om_str_ends(name, "Update"))
        return OM_MAKE(b, "ScatterND", x, integer_input(b, 1), updates);
    if (om_str_ends(name, "Sub"))
        updates = OM_MAKE(b, "Sub", om_like(b, 0, updates), updates);
    return scatter(b, x, integer_input(b, 1), updates,
                   om_str_ends(name, "Max")   ? "max"
                   : om_str_ends(name, "Min") ? "min"
                                              : "add");
}

static om_value *scatter_into_zeros(om_builder *b, om_value *x) {
    om_value *updates = b->node->inputs[1];
    om_value *zeros = OM_MAKE(b, "Expand", om_like(b, 0, updates), integer_input(b, 2));
    return scatter(b, zeros, om_cast(b, x, OM_INT64), updates, "add");
}

// tf2onnx drops "Unsorted" from the name before it gives up. Rows with a negative id go to an extra
// segment, which is then cut off.
static om_value *segments(om_builder *b, om_value *x) {
    int id_rank = om_known_rank(b, 1);
    bool is_sum = om_str_ends(b->node->op_type, "Sum");
    om_value *ids = integer_input(b, 1);
    om_value *count =
        om_node_input(b->node, 2)
            ? integer_input(b, 2)
            : om_by(b, "Add", om_with_int(OM_MAKE(b, "ReduceMax", ids), "keepdims", 0), 1);
    om_value *rows = om_unsqueeze(b, om_by(b, "Add", count, 1), 0);
    om_value *sizes = om_concat(b, 0, OM_IN(rows, om_sizes_of(b, x, id_rank, INT64_MAX)));
    ids = om_unsqueeze(b, OM_MAKE(b, "Where", om_by(b, "Less", ids, 0), count, ids), -1);
    om_value *start = OM_MAKE(b, "Expand", om_like(b, !is_sum, x), sizes);
    return om_slice(b, scatter(b, start, ids, x, is_sum ? "add" : "mul"), 0, 0, -1);
}

// How many entries along the last axis are true.
static om_value *count_true(om_builder *b, om_value *mask, om_elem elem) {
    om_value *sum = OM_MAKE(b, "ReduceSum", om_cast(b, mask, OM_INT32), OM_INTS(b, -1));
    return om_cast(b, om_with_int(sum, "keepdims", 0), elem);
}

static om_value *count_at_most(om_builder *b, om_value *sorted, om_value *values, om_elem elem) {
    om_value *is_above = OM_MAKE(b, "Less", om_unsqueeze(b, values, -1), sorted);
    return count_true(b, OM_MAKE(b, "Not", is_above), elem);
}

static om_value *search_sorted(om_builder *b, om_value *x) {
    om_value *sorted = om_unsqueeze(b, x, 1), *values = b->node->inputs[1];
    om_elem elem = om_attr_int(b->node, "out_type", OM_INT32) == OM_INT64 ? OM_INT64 : OM_INT32;
    if (om_str_is(b->node->op_type, "UpperBound"))
        return count_at_most(b, sorted, values, elem);
    return count_true(b, OM_MAKE(b, "Less", sorted, om_unsqueeze(b, values, -1)), elem);
}

// The boundaries are floats, and C++ compares integers with them as floats.
static om_value *bucketize(om_builder *b, om_value *x) {
    const om_attr *list = om_node_own_attr(b->node, "boundaries");
    if (!list || list->kind != OM_ATTR_FLOATS)
        return NULL;
    om_elem elem = om_fact_type(b->facts, x) == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT;
    om_value *boundaries = om_cast(b, om_floats(b, list->floats, list->count), elem);
    return count_at_most(b, boundaries, om_cast(b, x, elem), OM_INT32);
}

// A class that ties with the k-th is among them, and one whose score is not finite is not.
static om_value *in_top_k(om_builder *b, om_value *x) {
    om_value *target = om_unsqueeze(b, integer_input(b, 1), 1);
    om_value *score = om_with_int(OM_MAKE(b, "GatherElements", x, target), "axis", 1);
    om_value *k = om_node_input(b->node, 2)
                      ? integer_input(b, 2)
                      : om_scalar(b, OM_INT64, (double)om_attr_int(b->node, "k", 1));
    om_value *better = count_true(b, OM_MAKE(b, "Greater", x, score), OM_INT64);
    om_value *infinite = OM_MAKE(b, "Not", om_by(b, "Equal", OM_MAKE(b, "Sub", x, x), 0));
    return OM_MAKE(b, "And", OM_MAKE(b, "Less", better, k),
                   om_by(b, "Equal", count_true(b, infinite, OM_INT32), 0));
}

// column - row, for the matrices on the last two axes.
static om_value *diagonal_numbers(om_builder *b, om_value *rows, om_value *columns) {
    return OM_MAKE(b, "Sub", ramp(b, columns), om_unsqueeze(b, ramp(b, rows), 1));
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
    om_value *entries = OM_MAKE(b, "Mod", ramp(b, rows), om_size_of(b, diagonal, -1));
    return OM_MAKE(b, "Where", om_by(b, "Equal", numbers, 0),
                   om_unsqueeze(b, om_gather(b, diagonal, entries, -1), -1), x);
}

// A negative width keeps the whole triangle.
static om_value *band(om_builder *b, om_value *x) {
    om_value *numbers = diagonal_numbers(b, om_size_of(b, x, -2), om_size_of(b, x, -1));
    for (size_t i = 1; i <= 2; i++) {
        om_value *width = integer_input(b, i), *distance = om_scaled(b, numbers, i == 1 ? -1 : 1);
        om_value *is_outside = OM_MAKE(b, "And", om_by(b, "Greater", width, -1),
                                       OM_MAKE(b, "Greater", distance, width));
        x = OM_MAKE(b, "Where", is_outside, om_like(b, 0, x), x);
    }
    return x;
}

static om_value *reverse(om_builder *b, om_value *x) {
    om_numbers axes;
    if (!om_known_numbers(b, 1, &axes))
        return NULL;
    for (size_t i = 0; i < axes.count; i++)
        x = OM_MAKE(b, "Slice", x, OM_INTS(b, -1), OM_INTS(b, INT64_MIN + 1),
                    OM_INTS(b, axes.ints[i]), OM_INTS(b, -1));
    return x;
}

// Gather takes every type, and the float arithmetic is TensorFlow's own.
static om_value *resize_nearest(om_builder *b, om_value *x) {
    bool aligns = om_attr_int(b->node, "align_corners", 0);
    bool centers = om_attr_int(b->node, "half_pixel_centers", 0);
    for (int axis = 1; axis <= 2; axis++) {
        om_value *count = om_gather(b, integer_input(b, 1), om_scalar(b, OM_INT64, axis - 1), 0);
        om_value *from = om_cast(b, om_size_of(b, b->node->inputs[0], axis), OM_FLOAT);
        om_value *to = om_cast(b, count, OM_FLOAT), *last = om_by(b, "Sub", from, 1);
        om_value *scale = aligns
                              ? OM_MAKE(b, "Div", last, om_by(b, "Max", om_by(b, "Sub", to, 1), 1))
                              : OM_MAKE(b, "Div", from, to);
        om_value *at = om_cast(b, ramp(b, count), OM_FLOAT);
        at = OM_MAKE(b, "Mul", centers ? om_by(b, "Add", at, 0.5) : at, scale);
        at = OM_MAKE(b, "Min", aligns ? om_by(b, "Add", at, 0.5) : at, last);
        x = om_gather(b, x, om_cast(b, at, OM_INT64), axis);
    }
    return x;
}

// The result is float, whatever the image is.
static om_value *resize_bilinear(om_builder *b, om_value *x) {
    x = om_transpose(b, om_cast(b, x, OM_FLOAT), OM_LIST(0, 3, 1, 2));
    om_value *sizes = om_concat(b, 0, OM_IN(om_sizes_of(b, x, 0, 2), integer_input(b, 1)));
    om_value *y = om_with_text(OM_MAKE(b, "Resize", x, NULL, NULL, sizes), "mode", "linear");
    om_with_text(y, "coordinate_transformation_mode",
                 om_attr_int(b->node, "align_corners", 0)        ? "align_corners"
                 : om_attr_int(b->node, "half_pixel_centers", 0) ? "half_pixel"
                                                                 : "asymmetric");
    return om_transpose(b, y, OM_LIST(0, 2, 3, 1));
}

static om_value *join_strings(om_builder *b, om_value *x) {
    om_str separator = om_attr_string(b->node, "separator", "");
    for (uint32_t i = 1; i < b->node->input_count && b->node->inputs[i]; i++) {
        if (separator.len) {
            om_value *text = om_make(b, "Constant", NULL, 0);
            om_node_set_attr(text->producer, "value_string", OM_ATTR_STRING)->s = separator;
            text->type = OM_STRING;
            x = OM_MAKE(b, "StringConcat", x, text);
        }
        x = OM_MAKE(b, "StringConcat", x, b->node->inputs[i]);
    }
    return x;
}

// Both use RE2's syntax.
static om_value *match_strings(om_builder *b, om_value *x) {
    om_value *y = OM_MAKE(b, "RegexFullMatch", x);
    om_node_set_attr(y->producer, "pattern", OM_ATTR_STRING)->s =
        om_attr_string(b->node, "pattern", "");
    return y;
}

const om_rewrite om_tensorflow_array_rules[] = {
    OM_LEFTOVER(Bucketize, 1, bucketize, "a count of the boundaries below"),
    OM_LEFTOVER(CheckNumericsV2, 1, unchanged, "Identity"),
    OM_LEFTOVER(DeepCopy, 1, unchanged, "Identity"),
    OM_LEFTOVER(EnsureShape, 1, unchanged, "Identity"),
    OM_LEFTOVER(GuaranteeConst, 1, unchanged, "Identity"),
    OM_LEFTOVER(InTopK, 2, in_top_k, "a count of the higher scores"),
    OM_LEFTOVER(InTopKV2, 3, in_top_k, "a count of the higher scores"),
    OM_LEFTOVER(LowerBound, 2, search_sorted, "a count of the values below"),
    OM_LEFTOVER(MatrixBandPart, 3, band, "Range and Where"),
    OM_LEFTOVER(MatrixDiag, 1, matrix_from_diagonal, "Range and Where"),
    OM_LEFTOVER(MatrixDiagV2, 5, matrix_from_diagonal, "Range and Where"),
    OM_LEFTOVER(MatrixDiagV3, 5, matrix_from_diagonal, "Range and Where"),
    OM_LEFTOVER(MatrixSetDiag, 2, set_diagonal, "Range and Where"),
    OM_LEFTOVER(MatrixSetDiagV2, 3, set_diagonal, "Range and Where"),
    OM_LEFTOVER(MatrixSetDiagV3, 3, set_diagonal, "Range and Where"),
    OM_LEFTOVER(OneHot, 4, one_hot, "Range, Equal and Where"),
    OM_LEFTOVER(Rank, 1, rank_of, "the Size of its Shape"),
    OM_LEFTOVER(ResizeBilinear, 2, resize_bilinear, "Resize, in float"),
    OM_LEFTOVER(ResizeNearestNeighbor, 2, resize_nearest, "a Gather of rows and of columns"),
    OM_LEFTOVER(ReverseV2, 2, reverse, "Slice"),
    OM_LEFTOVER(ScatterNd, 3, scatter_into_zeros, "ScatterND into zeros"),
    OM_LEFTOVER(SegmentProd, 2, segments, "ScatterND with a reduction"),
    OM_LEFTOVER(SegmentSum, 2, segments, "ScatterND with a reduction"),
    OM_LEFTOVER(Snapshot, 1, unchanged, "Identity"),
    OM_LEFTOVER(StaticRegexFullMatch, 1, match_strings, "RegexFullMatch"),
    OM_LEFTOVER(StringJoin, 1, join_strings, "StringConcat"),
    OM_LEFTOVER(TensorScatterAdd, 3, tensor_scatter, "ScatterND with a reduction"),
    OM_LEFTOVER(TensorScatterMax, 3, tensor_scatter, "ScatterND with a reduction"),
    OM_LEFTOVER(TensorScatterMin, 3, tensor_scatter, "ScatterND with a reduction"),
    OM_LEFTOVER(TensorScatterSub, 3, tensor_scatter, "ScatterND with a reduction"),
    OM_LEFTOVER(TensorScatterUpdate, 3, tensor_scatter, "ScatterND"),
    OM_LEFTOVER(UnsortedSegmentProd, 3, segments, "ScatterND with a reduction"),
    OM_LEFTOVER(UnsortedSegmentSum, 3, segments, "ScatterND with a reduction"),
    OM_LEFTOVER(UpperBound, 2, search_sorted, "a count of the values below"),
    {0},
};
