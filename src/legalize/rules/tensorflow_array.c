// TensorFlow's operators that index, search and join, as tf2onnx leaves them.
#include "legalize/rules/tensorflow.h"

#include <float.h>
#include <math.h>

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
    om_value *classes = om_iota(b, om_tf_integers(b, 1));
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
        return OM_MAKE(b, "ScatterND", x, om_tf_integers(b, 1), updates);
    if (om_str_ends(name, "Sub"))
        updates = OM_MAKE(b, "Sub", om_like(b, 0, updates), updates);
    return scatter(b, x, om_tf_integers(b, 1), updates,
                   om_str_ends(name, "Max")   ? "max"
                   : om_str_ends(name, "Min") ? "min"
                                              : "add");
}

static om_value *scatter_into_zeros(om_builder *b, om_value *x) {
    om_value *updates = b->node->inputs[1];
    om_value *zeros = OM_MAKE(b, "Expand", om_like(b, 0, updates), om_tf_integers(b, 2));
    return scatter(b, zeros, om_cast(b, x, OM_INT64), updates, "add");
}

// What a maximum starts from, or with `sign` 1 a minimum: the end of the type's finite range.
static om_value *far_end(om_builder *b, om_value *x, int sign) {
    om_elem elem = om_type_elem(om_fact_type(b->facts, x));
    const om_elem_info *info = om_elem_about(elem);
    if (info->kind == OM_KIND_FLOATING)
        return om_like(b,
                       sign * (elem == OM_DOUBLE    ? DBL_MAX
                               : elem == OM_FLOAT   ? FLT_MAX
                               : elem == OM_FLOAT16 ? 65504
                                                    : ldexp(255, 120)),
                       x);
    if (info->kind != OM_KIND_INTEGER)
        return om_obstruct(b, "its type is not known to be a number's");
    uint64_t most = UINT64_MAX >> (64 - info->digits);
    int64_t end = (int64_t)(sign > 0 ? most : info->is_signed ? ~most : 0);
    return om_emit_tensor(b->site, om_tensor_of_ints(b->ctx, elem, 0, NULL, &end));
}

// tf2onnx drops "Unsorted", "Sparse" and "WithNumSegments" from the name before it gives up, so the
// operands must tell: [rows to take,] ids [, number of segments]. Rows with a negative id go to an
// extra segment, which is then cut off.
static om_value *segments(om_builder *b, om_value *x) {
    om_str name = b->node->op_type;
    bool is_sparse = om_node_input(b->node, 2) && om_known_rank(b, 2) == 1;
    bool is_max = om_str_ends(name, "Max"), is_extreme = is_max || om_str_ends(name, "Min");
    bool is_product = om_str_ends(name, "Prod"), is_counted = om_node_input(b->node, 2 + is_sparse);
    int id_rank = om_known_rank(b, 1 + is_sparse);
    x = is_sparse ? om_gather(b, x, om_tf_integers(b, 1), 0) : x;
    om_value *ids = om_tf_integers(b, 1 + is_sparse);
    om_value *count =
        is_counted ? om_tf_integers(b, 2 + is_sparse)
                   : om_by(b, "Add", om_with_int(OM_MAKE(b, "ReduceMax", ids), "keepdims", 0), 1);
    om_value *rows = om_unsqueeze(b, om_by(b, "Add", count, 1), 0);
    om_value *sizes = om_concat(b, 0, OM_IN(rows, om_sizes_of(b, x, id_rank, INT64_MAX)));
    ids = om_unsqueeze(b, OM_MAKE(b, "Where", om_by(b, "Less", ids, 0), count, ids), -1);
    om_value *start = is_extreme ? far_end(b, x, is_max ? -1 : 1) : om_like(b, is_product, x);
    if (!start)
        return NULL;
    om_value *y = scatter(b, OM_MAKE(b, "Expand", start, sizes), ids, x,
                          is_extreme   ? is_max ? "max" : "min"
                          : is_product ? "mul"
                                       : "add");
    // Of sorted segments, an empty one gives 0.
    if (om_str_ends(name, "Mean") || (is_extreme && !is_counted)) {
        om_value *ones = OM_MAKE(b, "Expand", om_scalar(b, OM_INT32, 1), OM_MAKE(b, "Shape", x));
        om_value *zeros = OM_MAKE(b, "Expand", om_scalar(b, OM_INT32, 0), sizes);
        om_value *members = scatter(b, zeros, ids, ones, "add");
        y = is_extreme ? OM_MAKE(b, "Where", om_by(b, "Equal", members, 0), om_like(b, 0, x), y)
                       : OM_MAKE(b, "Div", y, om_cast_like(b, om_by(b, "Max", members, 1), x));
    }
    return om_slice(b, y, 0, 0, -1);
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
    om_value *target = om_unsqueeze(b, om_tf_integers(b, 1), 1);
    om_value *score = om_with_int(OM_MAKE(b, "GatherElements", x, target), "axis", 1);
    om_value *k = om_node_input(b->node, 2)
                      ? om_tf_integers(b, 2)
                      : om_scalar(b, OM_INT64, (double)om_attr_int(b->node, "k", 1));
    om_value *better = count_true(b, OM_MAKE(b, "Greater", x, score), OM_INT64);
    om_value *infinite = OM_MAKE(b, "Not", om_by(b, "Equal", OM_MAKE(b, "Sub", x, x), 0));
    return OM_MAKE(b, "And", OM_MAKE(b, "Less", better, k),
                   om_by(b, "Equal", count_true(b, infinite, OM_INT32), 0));
}

static om_value *nth_element(om_builder *b, om_value *x) {
    om_value *n = om_tf_integers(b, 1);
    om_value *first = OM_MAKE(b, "TopK", x, om_unsqueeze(b, om_by(b, "Add", n, 1), 0));
    om_also(om_with_int(first, "largest", om_attr_int(b->node, "reverse", 0)));
    return om_gather(b, first, n, -1);
}

// Values outside the range count for the first or the last bin.
static om_value *histogram(om_builder *b, om_value *x) {
    om_value *count = om_tf_integers(b, 2), *range = b->node->inputs[1];
    om_value *low = om_gather(b, range, OM_INTS(b, 0), 0);
    om_value *span = OM_MAKE(b, "Sub", om_gather(b, range, OM_INTS(b, 1), 0), low);
    om_value *bins = om_cast(b, count, OM_DOUBLE);
    om_value *width = OM_MAKE(b, "Div", om_cast(b, span, OM_DOUBLE), bins);
    om_value *at = OM_MAKE(b, "Sub", OM_MAKE(b, "Max", om_flattened(b, x), low), low);
    at = OM_MAKE(b, "Div", om_cast(b, at, OM_DOUBLE), width);
    at = om_cast(b, OM_MAKE(b, "Min", at, om_by(b, "Sub", bins, 1)), OM_INT64);
    om_value *is_in = OM_MAKE(b, "Equal", om_unsqueeze(b, om_iota(b, count), 1), at);
    return count_true(b, is_in,
                      om_attr_int(b->node, "dtype", OM_INT32) == OM_INT64 ? OM_INT64 : OM_INT32);
}

static om_value *broadcast_sizes(om_builder *b, om_value *x) {
    om_value *y = OM_MAKE(b, "Expand", om_scalar(b, OM_BOOL, 0), om_tf_integers(b, 0));
    return om_cast_like(b, OM_MAKE(b, "Shape", OM_MAKE(b, "Expand", y, om_tf_integers(b, 1))), x);
}

static om_value *running_sum(om_builder *b, om_value *x) {
    om_value *y = OM_MAKE(b, "CumSum", x, b->node->inputs[1]);
    om_with_int(y, "exclusive", om_attr_int(b->node, "exclusive", 0));
    return om_with_int(y, "reverse", om_attr_int(b->node, "reverse", 0));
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

static om_value *joined(om_builder *b, om_value *x, om_value *y) {
    om_str separator = om_attr_string(b->node, "separator", "");
    if (separator.len) {
        om_value *text = om_make(b, "Constant", NULL, 0);
        om_node_set_attr(text->producer, "value_string", OM_ATTR_STRING)->s = separator;
        text->type = OM_STRING;
        x = OM_MAKE(b, "StringConcat", x, text);
    }
    return OM_MAKE(b, "StringConcat", x, y);
}

static om_value *join_strings(om_builder *b, om_value *x) {
    for (uint32_t i = 1; i < b->node->input_count && b->node->inputs[i]; i++)
        x = joined(b, x, b->node->inputs[i]);
    return x;
}

static om_value *join_along_axis(om_builder *b, om_value *x) {
    enum { LONGEST = 64 };
    om_numbers axes;
    int rank = om_known_rank(b, 0);
    int axis = om_known_numbers(b, 1, &axes) && axes.count == 1
                   ? om_known_axis(b, axes.ints[0], rank)
                   : -1;
    int64_t size = axis < 0 ? 0 : om_fact_dim(b->facts, x, axis);
    if (size < 1 || size > LONGEST)
        return om_obstruct(b, "it must join along one axis of a fixed size, of at most %d",
                           LONGEST);
    om_value *y = om_gather(b, x, om_scalar(b, OM_INT64, 0), axis);
    for (int i = 1; i < size; i++)
        y = joined(b, y, om_gather(b, x, om_scalar(b, OM_INT64, i), axis));
    return om_attr_int(b->node, "keep_dims", 0) ? om_unsqueeze(b, y, axis) : y;
}

// Both use RE2's syntax.
static om_value *match_strings(om_builder *b, om_value *x) {
    om_value *y = OM_MAKE(b, "RegexFullMatch", x);
    om_node_set_attr(y->producer, "pattern", OM_ATTR_STRING)->s =
        om_attr_string(b->node, "pattern", "");
    return y;
}

const om_rewrite om_tensorflow_array_rules[] = {
    OM_LEFTOVER(BroadcastArgs, 2, broadcast_sizes, "the Shape of an Expand"),
    OM_LEFTOVER(Bucketize, 1, bucketize, "a count of the boundaries below"),
    OM_LEFTOVER(CheckNumericsV2, 1, unchanged, "Identity"),
    OM_LEFTOVER(Cumsum, 2, running_sum, "CumSum"),
    OM_LEFTOVER(DeepCopy, 1, unchanged, "Identity"),
    OM_LEFTOVER(EnsureShape, 1, unchanged, "Identity"),
    OM_LEFTOVER(GuaranteeConst, 1, unchanged, "Identity"),
    OM_LEFTOVER(HistogramFixedWidth, 3, histogram, "a count for each bin"),
    OM_LEFTOVER(InTopK, 2, in_top_k, "a count of the higher scores"),
    OM_LEFTOVER(InTopKV2, 3, in_top_k, "a count of the higher scores"),
    OM_LEFTOVER(LowerBound, 2, search_sorted, "a count of the values below"),
    OM_LEFTOVER(NthElement, 2, nth_element, "TopK and Gather"),
    OM_LEFTOVER(OneHot, 4, one_hot, "Range, Equal and Where"),
    OM_LEFTOVER(PreventGradient, 1, unchanged, "Identity"),
    OM_LEFTOVER(Rank, 1, rank_of, "the Size of its Shape"),
    OM_LEFTOVER(ReduceJoin, 2, join_along_axis, "StringConcat"),
    OM_LEFTOVER(ReverseV2, 2, reverse, "Slice"),
    OM_LEFTOVER(ScatterNd, 3, scatter_into_zeros, "ScatterND into zeros"),
    OM_LEFTOVER(SegmentMax, 2, segments, "ScatterND with a reduction"),
    OM_LEFTOVER(SegmentMean, 2, segments, "ScatterND with a reduction"),
    OM_LEFTOVER(SegmentMin, 2, segments, "ScatterND with a reduction"),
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
    OM_LEFTOVER(UnsortedSegmentMax, 3, segments, "ScatterND with a reduction"),
    OM_LEFTOVER(UnsortedSegmentMin, 3, segments, "ScatterND with a reduction"),
    OM_LEFTOVER(UnsortedSegmentProd, 3, segments, "ScatterND with a reduction"),
    OM_LEFTOVER(UnsortedSegmentSum, 3, segments, "ScatterND with a reduction"),
    OM_LEFTOVER(UpperBound, 2, search_sorted, "a count of the values below"),
    {0},
};
