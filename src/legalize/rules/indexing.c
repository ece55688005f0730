// Operators that count, cut and look up, for the opsets before they came or took their present
// form.
#include "legalize/rules.h"

static om_value *at_least_zero(om_builder *b, om_value *x) {
    return OM_MAKE(b, "Where", om_by(b, "Less", x, 0), om_like(b, 0, x), x);
}

// The places of the ones in a list of ones are 0, 1, 2 and so on.
static om_value *range(om_builder *b, om_value *start) {
    om_value *step = b->node->inputs[2], *span = OM_MAKE(b, "Sub", b->node->inputs[1], start);
    om_value *count;
    if (om_type_kind(start->type) == OM_KIND_FLOATING) {
        count = OM_MAKE(b, "Ceil", OM_MAKE(b, "Div", span, step));
    } else {
        om_value *slack = OM_MAKE(b, "Sub", step, OM_MAKE(b, "Sign", step));
        count = OM_MAKE(b, "Div", OM_MAKE(b, "Add", span, slack), step);
    }
    count = om_flattened(b, at_least_zero(b, om_cast(b, count, OM_INT64)));
    om_value *ones = OM_MAKE(b, "Expand", om_floats(b, &(float){1}, 1), count);
    om_value *places = OM_MAKE(b, "Squeeze", OM_MAKE(b, "NonZero", ones), OM_INTS(b, 0));
    return OM_MAKE(b, "Add", OM_MAKE(b, "Mul", om_cast_like(b, places, start), step), start);
}

// [rows, columns]: how far each place lies above the diagonal.
static om_value *diagonals(om_builder *b, om_value *rows, om_value *columns) {
    return OM_MAKE(b, "Sub", om_iota(b, columns), om_unsqueeze(b, om_iota(b, rows), 1));
}

static om_value *trilu(om_builder *b, om_value *x) {
    om_value *k = om_node_input(b->node, 1);
    om_value *height = diagonals(b, om_size_of(b, x, -2), om_size_of(b, x, -1));
    om_value *is_cut = OM_MAKE(b, om_attr_int(b->node, "upper", 1) ? "Less" : "Greater", height,
                               k ? k : om_scalar(b, OM_INT64, 0));
    return OM_MAKE(b, "Where", is_cut, om_like(b, 0, x), x);
}

// Only for integers: an infinity times 0 would spoil the sums before it.
static om_value *cumulative_sum(om_builder *b, om_value *x) {
    om_numbers given;
    int rank = om_known_rank(b, 0);
    int axis =
        om_known_numbers(b, 1, &given) && given.count ? om_known_axis(b, given.ints[0], rank) : -1;
    if (axis < 0)
        return NULL;
    om_value *size = om_size_of(b, x, axis), *height = diagonals(b, size, size);
    if (om_attr_int(b->node, "reverse", 0))
        height = OM_MAKE(b, "Neg", height);
    om_value *counts = om_by(b, "Greater", height, om_attr_int(b->node, "exclusive", 0) ? 0 : -1);
    x = om_move_axis(b, x, rank, axis, rank - 1);
    return om_move_axis(b, OM_MAKE(b, "MatMul", x, om_cast_like(b, counts, x)), rank, rank - 1,
                        axis);
}

static om_value *from_front(om_builder *b, om_value *index, om_value *size) {
    index = om_cast(b, index, OM_INT64);
    return OM_MAKE(b, "Where", om_by(b, "Less", index, 0), OM_MAKE(b, "Add", index, size), index);
}

// Goes on from a place among the axes before `axis` to one that takes in `axis` too.
static om_value *flat_place(om_builder *b, om_value *outer, om_value *x, int axis,
                            om_value *index) {
    return outer ? OM_MAKE(b, "Add", OM_MAKE(b, "Mul", outer, om_size_of(b, x, axis)), index)
                 : index;
}

// 0, 1, 2 and so on along one of the first `rank` axes of `x`.
static om_value *own_places(om_builder *b, om_value *x, int axis, int rank) {
    return om_trailing_ones(b, om_iota(b, om_size_of(b, x, axis)), rank - 1 - axis);
}

static om_value *gather_elements(om_builder *b, om_value *x) {
    om_value *indices = b->node->inputs[1], *place = NULL;
    int rank = om_known_rank(b, 0), along = om_known_axis(b, om_attr_int(b->node, "axis", 0), rank);
    for (int axis = 0; along >= 0 && axis < rank; axis++)
        place = flat_place(b, place, x, axis,
                           axis == along ? from_front(b, indices, om_size_of(b, x, axis))
                                         : own_places(b, indices, axis, rank));
    return place ? om_gather(b, om_flattened(b, x), place, 0) : NULL;
}

static om_value *gather_nd(om_builder *b, om_value *x) {
    om_value *indices = b->node->inputs[1], *place = NULL;
    int last = om_known_rank(b, 1) - 1;
    int64_t batch = om_attr_int(b->node, "batch_dims", 0),
            depth = om_fact_dim(b->facts, indices, -1);
    if (last < 0 || batch < 0 || batch > last || depth < 1 || depth > OM_MAX_SHAPE_RANK)
        return om_obstruct(b, "the length of its indices is unknown");
    for (int axis = 0; axis < batch; axis++)
        place = flat_place(b, place, x, axis, own_places(b, indices, axis, last));
    for (int axis = (int)batch; axis < batch + depth; axis++) {
        om_value *index =
            om_gather(b, indices, om_scalar(b, OM_INT64, (double)(axis - batch)), last);
        place = flat_place(b, place, x, axis, from_front(b, index, om_size_of(b, x, axis)));
    }
    om_value *rest = om_sizes_of(b, x, batch + depth, INT64_MAX);
    x = OM_MAKE(b, "Reshape", x, om_concat(b, 0, OM_IN(OM_INTS(b, -1), rest)));
    return om_gather(b, x, place, 0);
}

// One of Slice's bounds, as Range takes it.
static om_value *slice_bound(om_builder *b, size_t input, size_t index, om_value *size,
                             int64_t step) {
    om_value *bound =
        om_gather(b, b->node->inputs[input], om_scalar(b, OM_INT64, (double)index), 0);
    bound = om_by(b, "Max", from_front(b, bound, size), step < 0 && input == 2 ? -1 : 0);
    return OM_MAKE(b, "Min", bound, step < 0 ? om_by(b, "Sub", size, 1) : size);
}

static om_value *slice(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    om_numbers axes = {0}, steps = {0};
    int64_t count = om_fact_dim(b->facts, node->inputs[1], 0);
    if ((om_node_input(node, 3) && !om_known_numbers(b, 3, &axes)) ||
        (om_node_input(node, 4) && !om_known_numbers(b, 4, &steps)) || count < 0 ||
        count > OM_MAX_SHAPE_RANK)
        return NULL;
    for (size_t i = 0; i < (size_t)count; i++) {
        int64_t axis = i < axes.count ? axes.ints[i] : (int64_t)i;
        int64_t step = i < steps.count ? steps.ints[i] : 1;
        om_value *size = om_size_of(b, node->inputs[0], axis);
        if (step > INT32_MAX || step < -INT32_MAX)
            return NULL;
        om_value *places =
            OM_MAKE(b, "Range", slice_bound(b, 1, i, size, step), slice_bound(b, 2, i, size, step),
                    om_scalar(b, OM_INT64, (double)step));
        x = om_gather(b, x, places, axis);
    }
    return x;
}

static om_value *split(om_builder *b, om_value *x) {
    om_value *sizes = om_node_input(b->node, 1), *start = OM_INTS(b, 0), *first = NULL;
    om_value *axis = OM_INTS(b, om_attr_int(b->node, "axis", 0));
    for (uint32_t i = 0; sizes && i < b->node->output_count; i++) {
        om_value *end = OM_MAKE(b, "Add", start, om_slice(b, sizes, 0, i, (int64_t)i + 1));
        om_value *part = OM_MAKE(b, "Slice", x, start, end, axis);
        om_set_result(b, i, part);
        first = first ? first : part;
        start = end;
    }
    return first;
}

// The pads may be longer than the axis, so the places are counted round.
static om_value *wrap_pad(om_builder *b, om_value *x) {
    om_numbers pads, axes = {0};
    if (!om_string_is(b->node, "mode", "", "wrap") || !om_known_numbers(b, 1, &pads) ||
        (om_node_input(b->node, 3) && !om_known_numbers(b, 3, &axes)))
        return NULL;
    for (size_t i = 0, count = pads.count / 2; i < count; i++) {
        int64_t axis = i < axes.count ? axes.ints[i] : (int64_t)i;
        if (pads.ints[i] < 0 || pads.ints[count + i] < 0)
            return NULL;
        if (!pads.ints[i] && !pads.ints[count + i])
            continue;
        om_value *size = om_size_of(b, b->node->inputs[0], axis);
        om_value *places =
            OM_MAKE(b, "Range", om_like(b, -pads.reals[i], size),
                    om_by(b, "Add", size, pads.reals[count + i]), om_like(b, 1, size));
        x = om_gather(b, x, OM_MAKE(b, "Mod", places, size), axis);
    }
    return x;
}

static om_value *last_extreme(om_builder *b, om_value *x) {
    int64_t axis = om_attr_int(b->node, "axis", 0);
    if (!om_attr_int(b->node, "select_last_index", 0))
        return NULL;
    om_value *backwards = OM_MAKE(b, "Slice", x, OM_INTS(b, -1), OM_INTS(b, -INT64_MAX),
                                  OM_INTS(b, axis), OM_INTS(b, -1));
    om_value *place = om_with_int(OM_MAKE(b, b->node->schema->name, backwards), "axis", axis);
    om_with_int(place, "keepdims", om_attr_int(b->node, "keepdims", 1));
    return OM_MAKE(b, "Sub", om_by(b, "Sub", om_size_of(b, x, axis), 1), place);
}

static om_value *depth_to_space(om_builder *b, om_value *x) {
    int64_t block = om_attr_int(b->node, "blocksize", 1);
    if (!om_string_is(b->node, "mode", "", "CRD") || block < 1 || block > INT16_MAX)
        return NULL;
    om_value *image = om_sizes_of(b, x, 2, 4);
    x = OM_MAKE(b, "Reshape", x, om_concat(b, 0, OM_IN(OM_INTS(b, 0, -1, block, block), image)));
    image = om_concat(b, 0, OM_IN(OM_INTS(b, 0, 0), om_by(b, "Mul", image, (double)block)));
    return OM_MAKE(b, "Reshape", om_transpose(b, x, OM_LIST(0, 1, 4, 2, 5, 3)), image);
}

const om_rewrite om_indexing_rules[] = {
    OM_RULE(ArgMax, last_extreme, "the first of the reversed input"),
    OM_RULE(ArgMin, last_extreme, "the first of the reversed input"),
    OM_RULE_ON(OM_INTEGERS, CumSum, cumulative_sum, "a MatMul with a triangle"),
    OM_RULE(DepthToSpace, depth_to_space, "Reshape and Transpose"),
    OM_RULE(GatherElements, gather_elements, "a Gather from the flattened input"),
    OM_RULE(GatherND, gather_nd, "a Gather from the flattened input"),
    OM_RULE(Pad, wrap_pad, "a Gather along each axis"),
    OM_RULE_ON(OM_FLOATS | OM_INTEGERS, Range, range, "the NonZero of a list of ones"),
    OM_RULE(Slice, slice, "a Gather along each axis"),
    OM_RULE(Split, split, "a Slice for each part"),
    OM_RULE_ON(OM_FLOATS | OM_INTEGERS, Trilu, trilu, "Where"),
    {0},
};
