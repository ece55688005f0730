// Operators that read and write by index.
#include "legalize/rules.h"

// Past this many pairs of a place and an update, a runtime would run out of memory.
enum { MOST_PAIRS = 1 << 28 };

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
                           axis == along ? om_from_front(b, indices, om_size_of(b, x, axis))
                                         : own_places(b, indices, axis, rank));
    return place ? om_gather(b, om_flattened(b, x), place, 0) : NULL;
}

// Each index of a GatherND or ScatterND as a place among the first `*axes` axes of `x`, flattened.
static om_value *nd_places(om_builder *b, om_value *x, int64_t *axes) {
    om_value *indices = b->node->inputs[1], *place = NULL;
    int last = om_known_rank(b, 1) - 1;
    int64_t batch = om_attr_int(b->node, "batch_dims", 0),
            depth = om_fact_dim(b->facts, indices, -1);
    if (last < 0 || batch < 0 || batch > last || depth < 1 || depth > OM_MAX_SHAPE_RANK)
        return om_obstruct(b, "the length of its indices is unknown");
    *axes = batch + depth;
    for (int axis = 0; axis < batch; axis++)
        place = flat_place(b, place, x, axis, own_places(b, indices, axis, last));
    for (int axis = (int)batch; axis < *axes; axis++) {
        om_value *index =
            om_gather(b, indices, om_scalar(b, OM_INT64, (double)(axis - batch)), last);
        place = flat_place(b, place, x, axis, om_from_front(b, index, om_size_of(b, x, axis)));
    }
    return place;
}

static om_value *gather_nd(om_builder *b, om_value *x) {
    int64_t axes = 0;
    om_value *places = nd_places(b, x, &axes);
    if (!places)
        return NULL;
    om_value *rest = om_sizes_of(b, x, axes, INT64_MAX);
    x = OM_MAKE(b, "Reshape", x, om_concat(b, 0, OM_IN(OM_INTS(b, -1), rest)));
    return om_gather(b, x, places, 0);
}

static bool reduces_by(const om_builder *b, const char *reduction) {
    return om_string_is(b->node, "reduction", "none", reduction);
}

static om_value *old_scatter(om_builder *b, om_value *x) {
    int axis = om_known_axis(b, om_attr_int(b->node, "axis", 0), om_known_rank(b, 0));
    if (axis < 0 || !reduces_by(b, "none") || om_graph_opset(b->node->graph, b->node->domain) > 10)
        return NULL;
    om_value *indices = om_from_front(b, b->node->inputs[1], om_size_of(b, x, axis));
    return om_with_int(OM_MAKE(b, "Scatter", x, indices, b->node->inputs[2]), "axis", axis);
}

// Whether each index is each place along `axis`, which gets the indices as an axis behind it.
static om_value *hits_of(om_builder *b, om_value *x, om_value *indices, int axis, int rank) {
    om_value *hits =
        OM_MAKE(b, "Equal", own_places(b, x, axis, rank + 1), om_unsqueeze(b, indices, axis));
    double pairs = 1;
    for (int i = 0; i <= rank; i++)
        pairs *= om_fact_dim(b->facts, hits, i) > 0 ? (double)om_fact_dim(b->facts, hits, i) : 1;
    if (pairs > MOST_PAIRS)
        om_obstruct(b, "it has too many updates to compare each with each place");
    return hits;
}

// `list` may be shorter than `x` on the other axes.
static om_value *filled_out(om_builder *b, om_value *list, om_value *x, int along, double fill) {
    for (int axis = 0; axis < om_fact_rank(b->facts, x); axis++) {
        if (axis == along || om_sizes_agree(b, list, axis, x, axis))
            continue;
        om_value *missing = OM_MAKE(b, "Sub", om_sizes_of(b, x, axis, axis + 1),
                                    om_sizes_of(b, list, axis, axis + 1));
        om_value *sizes = om_concat(b, 0,
                                    OM_IN(om_sizes_of(b, list, 0, axis), missing,
                                          om_sizes_of(b, list, axis + 1, INT64_MAX)));
        list = om_concat(b, axis, OM_IN(list, OM_MAKE(b, "Expand", om_like(b, fill, list), sizes)));
    }
    return list;
}

static om_value *reducing_scatter(om_builder *b, om_value *x) {
    const char *reduction = reduces_by(b, "add")   ? "ReduceSum"
                            : reduces_by(b, "mul") ? "ReduceProd"
                            : reduces_by(b, "max") ? "ReduceMax"
                            : reduces_by(b, "min") ? "ReduceMin"
                                                   : NULL;
    if (!reduction)
        return NULL;
    int rank = om_known_rank(b, 0), axis = om_known_axis(b, om_attr_int(b->node, "axis", 0), rank);
    if (axis < 0)
        return NULL;
    om_value *indices = om_from_front(b, b->node->inputs[1], om_size_of(b, x, axis));
    om_value *hits = hits_of(b, x, filled_out(b, indices, x, axis, -1), axis, rank);
    om_value *updates = om_unsqueeze(b, filled_out(b, b->node->inputs[2], x, axis, 0), axis);
    om_value *own = om_unsqueeze(b, x, axis + 1);
    om_value *neutral =
        reduces_by(b, "add") || reduces_by(b, "mul") ? om_like(b, reduces_by(b, "mul"), x) : own;
    updates = OM_MAKE(b, "Where", hits, updates, neutral);
    return om_reduced(b, reduction, om_concat(b, axis + 1, OM_IN(own, updates)), axis + 1);
}

static om_value *scatter_rows(om_builder *b, om_value *x, bool by_product) {
    int64_t axes = 0;
    om_value *places = nd_places(b, x, &axes), *y;
    if (!places)
        return NULL;
    om_value *rows = om_with_int(OM_MAKE(b, "Flatten", x), "axis", axes);
    om_value *updates =
        om_with_int(OM_MAKE(b, "Flatten", b->node->inputs[2]), "axis", om_known_rank(b, 1) - 1);
    places = om_flattened(b, places);
    if (by_product) {
        om_value *hits = om_cast_like(b, hits_of(b, rows, places, 0, 1), x);
        y = OM_MAKE(b, "Add", rows, OM_MAKE(b, "MatMul", hits, updates));
    } else {
        places = OM_MAKE(b, "Expand", om_unsqueeze(b, places, 1), om_sizes_of(b, updates, 0, 2));
        y = om_with_own_attributes(b, OM_MAKE(b, "ScatterElements", rows, places, updates));
    }
    return OM_MAKE(b, "Reshape", y, om_sizes_of(b, x, 0, INT64_MAX));
}

static om_value *nd_as_product(om_builder *b, om_value *x) {
    return reduces_by(b, "add") ? scatter_rows(b, x, true) : NULL;
}

static om_value *nd_as_elements(om_builder *b, om_value *x) {
    return reduces_by(b, "mean") ? NULL : scatter_rows(b, x, false);
}

const om_rewrite om_scatter_rules[] = {
    OM_RULE(GatherElements, gather_elements, "a Gather from the flattened input"),
    OM_RULE(GatherND, gather_nd, "a Gather from the flattened input"),
    OM_RULE(ScatterElements, old_scatter, "Scatter"),
    OM_RULE_ON(OM_NUMBERS, ScatterElements, reducing_scatter,
               "a reduction over every pair of a place and an update"),
    OM_RULE_ON(OM_NUMBERS, ScatterND, nd_as_product,
               "a MatMul over every pair of a place and an update"),
    OM_RULE(ScatterND, nd_as_elements, "a scatter into the flattened input"),
    {0},
};
