// Operators that pick elements by their values, so that a size may depend on the data.
#include "check/shapes/rule.h"

void om_rule_top_k(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_need_vector(at, om_fails_if_constant(at, 1), 1);
    om_need_single(at, om_fails_if_constant(at, 1), 1);
    int axis = x ? om_need_axis(at, OM_FAILS_ALL, om_attr_int(at->node, "axis", -1), x->rank) : -1;
    if (axis < 0)
        return;
    om_sizes sizes;
    om_copy_sizes(sizes, x);
    om_dim k = om_since(at) < 10 ? om_attr_size(at, "k") : om_in_number(at, 1);
    if (om_dim_less(at->dims, sizes[axis], k) == OM_YES || (k && k->most < 0)) {
        om_refuse(at, OM_CODE_BAD_SIZE, k->most < 0 ? OM_FAILS_NEW_ALL : OM_FAILS_ALL,
                  " asks for %s entries of an axis that has %s", om_text_of(at, k),
                  om_text_of(at, sizes[axis]));
        k = NULL;
    }
    if (om_dim_is(k, 0) && om_since(at) >= 11)
        om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_NEW_LOAD, " asks for no entries");
    sizes[axis] = k;
    if (at->observer && !k)
        memset(sizes, 0, sizeof sizes);
    om_give(at, 0, x->rank, sizes);
    om_give(at, 1, x->rank, sizes);
}

// How many elements of a folded tensor are not zero. Lists their places if `places` is given.
static om_dim count_set(om_infer *at, const om_shape *x, om_dim *places) {
    if (!x || !x->data || at->observer)
        return NULL;
    int count = 0;
    for (int i = 0; i < x->count; i++) {
        om_truth zero = om_dim_equal(at->dims, x->data[i], om_number(at, 0));
        if (zero == OM_MAYBE)
            return NULL;
        if (zero == OM_NO && places)
            places[count] = om_number(at, i);
        count += zero == OM_NO;
    }
    return om_number(at, count);
}

void om_rule_non_zero(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_dim places[OM_MAX_FOLDED], count = count_set(at, x, places);
    // For a scalar ONNX says 0 rows, and ONNX Runtime gives 1.
    om_dim rows = x && x->rank > 0 ? om_number(at, x->rank) : NULL;
    om_give_data(at, 0, OM_SIZES(rows, count), count && x->rank == 1 ? places : NULL);
}

// The input's sizes with `length` along the attribute's axis, or just `length` without one.
static void give_selection(om_infer *at, om_dim length) {
    const om_shape *x = om_in(at, 0);
    if (!om_node_attr(at->node, "axis")) {
        om_give(at, 0, 1, &length);
        return;
    }
    int axis = x ? om_need_axis(at, OM_FAILS_ALL, om_attr_int(at->node, "axis", 0), x->rank) : -1;
    if (axis < 0)
        return;
    om_sizes sizes;
    om_copy_sizes(sizes, x);
    sizes[axis] = length;
    om_give(at, 0, x->rank, sizes);
}

// The number of entries that the node selects among.
static om_dim candidates(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    int64_t axis = om_attr_int(at->node, "axis", INT64_MAX);
    if (!x || axis == INT64_MAX)
        return x ? om_dim_product(at->dims, x->dims, x->rank) : NULL;
    return axis >= -x->rank && axis < x->rank ? om_size(x, (int)axis) : NULL;
}

void om_rule_compress(om_infer *at) {
    const om_shape *mask = om_in(at, 1);
    bool whole_mask =
        mask && om_dim_less(at->dims, candidates(at), om_number(at, mask->count)) == OM_NO;
    give_selection(at, whole_mask ? count_set(at, mask, NULL) : NULL);
}

static om_dim count_distinct(om_infer *at, const om_shape *x) {
    if (!x || !x->data || at->observer || (x->rank != 1 && om_node_attr(at->node, "axis")))
        return NULL;
    int count = 0;
    for (int i = 0; i < x->count; i++) {
        double real;
        if (!om_dim_as_real(x->data[i], &real))
            return NULL;
        int first = 0;
        while (x->data[first] != x->data[i])
            first++;
        count += first == i;
    }
    return om_number(at, count);
}

void om_rule_unique(om_infer *at) {
    om_dim distinct = count_distinct(at, om_in(at, 0));
    if (!distinct && !at->observer)
        distinct = om_dim_symbol(at->dims, NULL, NULL);
    give_selection(at, distinct);
    om_give(at, 1, 1, &distinct);
    om_give(at, 2, OM_SIZES(at->observer ? NULL : candidates(at)));
    om_give(at, 3, 1, &distinct);
}

void om_rule_non_max_suppression(om_infer *at) {
    om_need_shape(at, OM_FAILS_RUN, 0, OM_SIZES(NULL, NULL, om_number(at, 4)));
    const om_shape *boxes = at->refused ? NULL : om_in(at, 0);
    om_need_shape(at, OM_FAILS_RUN, 1, OM_SIZES(om_size(boxes, 0), NULL, om_size(boxes, 1)));
    om_give(at, 0, OM_SIZES(NULL, om_number(at, 3)));
}
