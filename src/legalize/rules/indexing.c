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

// Among floats, an infinity times 0 would spoil the sums before it, so they are picked by Where.
static om_value *cumulative(om_builder *b, om_value *x) {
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
    bool is_sum = b->node->op == OM_OP_CumSum;
    x = om_move_axis(b, x, rank, axis, rank - 1);
    if (is_sum && om_type_kind(x->type) == OM_KIND_INTEGER) {
        x = OM_MAKE(b, "MatMul", x, om_cast_like(b, counts, x));
    } else {
        x = OM_MAKE(b, "Where", counts, om_unsqueeze(b, x, rank), om_like(b, !is_sum, x));
        x = om_reduced(b, is_sum ? "ReduceSum" : "ReduceProd", x, rank - 1);
    }
    return om_move_axis(b, x, rank, rank - 1, axis);
}

// One of Slice's bounds, as Range takes it.
static om_value *slice_bound(om_builder *b, size_t input, size_t index, om_value *size,
                             int64_t step) {
    om_value *bound =
        om_gather(b, b->node->inputs[input], om_scalar(b, OM_INT64, (double)index), 0);
    bound = om_by(b, "Max", om_from_front(b, bound, size), step < 0 && input == 2 ? -1 : 0);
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

// Without a list of sizes, all parts but the last have ceil(length / count) elements.
static om_value *split(om_builder *b, om_value *x) {
    om_value *sizes = om_node_input(b->node, 1), *start = OM_INTS(b, 0), *first = NULL;
    int64_t axis = om_attr_int(b->node, "axis", 0);
    uint32_t count = b->node->output_count;
    om_value *each = om_by(b, "Div", om_by(b, "Add", om_size_of(b, x, axis), count - 1), count);
    for (uint32_t i = 0; i < count; i++) {
        om_value *end =
            OM_MAKE(b, "Add", start, sizes ? om_slice(b, sizes, 0, i, (int64_t)i + 1) : each);
        om_value *part = OM_MAKE(b, "Slice", x, start, end, OM_INTS(b, axis));
        om_set_result(b, i, part);
        first = first ? first : part;
        start = end;
    }
    return first;
}

static om_value *center_crop_pad(om_builder *b, om_value *x) {
    const om_attr *listed = om_node_attr(b->node, "axes");
    int rank = om_known_rank(b, 0);
    if (rank < 1)
        return NULL;
    size_t count = listed ? listed->count : (size_t)rank;
    int64_t *numbers = OM_ARRAY(b->ctx, int64_t, count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = om_known_axis(b, listed ? listed->ints[i] : (int64_t)i, rank);
    om_value *axes = om_ints(b, numbers, count), *wanted = om_cast(b, b->node->inputs[1], OM_INT64);
    om_value *spare = OM_MAKE(b, "Sub", om_gather(b, om_sizes_of(b, x, 0, rank), axes, 0), wanted);
    om_value *starts = om_by(b, "Div", at_least_zero(b, spare), 2);
    x = OM_MAKE(b, "Slice", x, starts, OM_MAKE(b, "Add", starts, wanted), axes);
    om_value *missing = at_least_zero(b, OM_MAKE(b, "Neg", spare));
    om_value *before = om_by(b, "Div", missing, 2), *after = OM_MAKE(b, "Sub", missing, before);
    return OM_MAKE(b, "Pad", x, om_concat(b, 0, OM_IN(before, after)), NULL, axes);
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

static om_value *space_to_depth(om_builder *b, om_value *x) {
    int64_t block = om_attr_int(b->node, "blocksize", 1);
    if (!om_string_is(b->node, "mode", "", "CRD") || block < 1 || block > INT16_MAX)
        return NULL;
    om_value *image = om_by(b, "Div", om_sizes_of(b, x, 2, 4), (double)block);
    om_value *height = om_slice(b, image, 0, 0, 1), *rest = OM_INTS(b, block, -1, block);
    x = OM_MAKE(b, "Reshape", x, om_concat(b, 0, OM_IN(OM_INTS(b, 0, 0), height, rest)));
    image = om_concat(b, 0, OM_IN(OM_INTS(b, 0, -1), image));
    return OM_MAKE(b, "Reshape", om_transpose(b, x, OM_LIST(0, 1, 3, 5, 2, 4)), image);
}

static om_value *smallest(om_builder *b, om_value *x) {
    if (om_attr_int(b->node, "largest", 1))
        return NULL;
    om_value *y = OM_MAKE(b, "TopK", OM_MAKE(b, "Neg", x), b->node->inputs[1]);
    om_set_result(b, 1, om_also(om_with_int(om_with_own_attributes(b, y), "largest", 1)));
    return OM_MAKE(b, "Neg", y);
}

const om_rewrite om_indexing_rules[] = {
    OM_RULE(ArgMax, last_extreme, "the first of the reversed input"),
    OM_RULE(ArgMin, last_extreme, "the first of the reversed input"),
    OM_RULE(CenterCropPad, center_crop_pad, "Slice and Pad"),
    OM_RULE_ON(OM_NUMBERS, CumProd, cumulative, "products over a triangle"),
    OM_RULE_ON(OM_NUMBERS, CumSum, cumulative, "sums over a triangle"),
    OM_RULE(DepthToSpace, depth_to_space, "Reshape and Transpose"),
    OM_RULE(Pad, wrap_pad, "a Gather along each axis"),
    OM_RULE_ON(OM_FLOATS | OM_INTEGERS, Range, range, "the NonZero of a list of ones"),
    OM_RULE(Slice, slice, "a Gather along each axis"),
    OM_RULE(SpaceToDepth, space_to_depth, "Reshape and Transpose"),
    OM_RULE(Split, split, "a Slice for each part"),
    OM_RULE_ON(OM_FLOATS, TopK, smallest, "the largest of the negated input"),
    OM_RULE_ON(OM_FLOATS | OM_INTEGERS, Trilu, trilu, "Where"),
    {0},
};
