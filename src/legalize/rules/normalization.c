// Normalizations and global pools, as reductions.
#include "legalize/rules.h"

// The axes from `first` up to `end`.
static om_value *axes_between(om_builder *b, int64_t first, int64_t end) {
    int64_t *axes = OM_ARRAY(b->ctx, int64_t, (size_t)(end - first));
    for (int64_t i = first; i < end; i++)
        axes[i - first] = i;
    return om_ints(b, axes, (size_t)(end - first));
}

// Runtimes keep a double whole, whatever stash_type says.
static om_value *stashed(om_builder *b, om_value *x) {
    int64_t stash = om_attr_int(b->node, "stash_type", OM_FLOAT);
    if (stash != OM_FLOAT && stash != OM_DOUBLE)
        om_obstruct(b, "its stash_type is neither float nor double");
    return om_cast(b, x, stash == OM_DOUBLE || x->type == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT);
}

// The root of the mean square along `axes`.
static om_value *spread(om_builder *b, om_value *x, om_value *axes) {
    om_value *square = OM_MAKE(b, "ReduceMean", OM_MAKE(b, "Mul", x, x), axes);
    return OM_MAKE(b, "Sqrt", om_by(b, "Add", square, om_attr_float(b->node, "epsilon", 1e-5F)));
}

static om_value *layer_norm(om_builder *b, om_value *x) {
    om_node *node = b->node;
    int64_t axis = om_attr_int(node, "axis", -1);
    if (axis >= 0)
        axis -= om_known_rank(b, 0);
    if (axis >= 0 || axis < -OM_MAX_SHAPE_RANK)
        return NULL;
    om_value *axes = axes_between(b, axis, 0), *y = stashed(b, x);
    om_elem stash = om_attr_int(node, "stash_type", OM_FLOAT) == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT;
    if (node->op == OM_OP_LayerNormalization) {
        om_value *mean = OM_MAKE(b, "ReduceMean", y, axes);
        if (om_is_output_used(b, 1))
            om_set_result(b, 1, om_cast(b, mean, stash));
        y = OM_MAKE(b, "Sub", y, mean);
    }
    om_value *deviation = spread(b, y, axes);
    if (om_is_output_used(b, 2))
        om_set_result(b, 2, om_cast(b, OM_MAKE(b, "Reciprocal", deviation), stash));
    y = om_cast_like(b, OM_MAKE(b, "Div", y, deviation), node->inputs[1]);
    y = OM_MAKE(b, "Mul", y, node->inputs[1]);
    return om_node_input(node, 2) ? OM_MAKE(b, "Add", y, node->inputs[2]) : y;
}

// A size of 0 keeps the input's.
static om_value *in_rows(om_builder *b, om_value *x, int64_t rows) {
    return OM_MAKE(b, "Reshape", x, OM_INTS(b, 0, rows, -1));
}

// InstanceNormalization has a group for each channel.
static om_value *group_norm(om_builder *b, om_value *x) {
    om_value *sizes = om_sizes_of(b, x, 0, INT64_MAX), *axes = OM_INTS(b, 2);
    om_value *y = in_rows(b, stashed(b, x), om_attr_int(b->node, "num_groups", 0));
    y = OM_MAKE(b, "Sub", y, OM_MAKE(b, "ReduceMean", y, axes));
    y = om_cast_like(b, OM_MAKE(b, "Div", y, spread(b, y, axes)), x);
    y = in_rows(b, OM_MAKE(b, "Reshape", y, sizes), 0);
    y = OM_MAKE(b, "Mul", y, om_unsqueeze(b, b->node->inputs[1], 1));
    y = OM_MAKE(b, "Add", y, om_unsqueeze(b, b->node->inputs[2], 1));
    return OM_MAKE(b, "Reshape", y, sizes);
}

static om_value *mean_variance_norm(om_builder *b, om_value *x) {
    const om_attr *listed = om_node_attr(b->node, "axes");
    om_value *axes = listed ? om_ints(b, listed->ints, listed->count) : OM_INTS(b, 0, 2, 3);
    om_value *y = stashed(b, x);
    y = OM_MAKE(b, "Sub", y, OM_MAKE(b, "ReduceMean", y, axes));
    om_value *root = OM_MAKE(b, "Sqrt", OM_MAKE(b, "ReduceMean", OM_MAKE(b, "Mul", y, y), axes));
    root = om_by(b, "Add", root, om_attr_float(b->node, "epsilon", 1e-9F));
    return om_cast_like(b, OM_MAKE(b, "Div", y, root), x);
}

static om_value *global_lp_pool(om_builder *b, om_value *x) {
    int rank = om_known_rank(b, 0);
    double p = (double)om_attr_int(b->node, "p", 2);
    if (rank < 3 || p < 1)
        return NULL;
    om_value *powers = om_by(b, "Pow", OM_MAKE(b, "Abs", stashed(b, x)), p);
    om_value *sum = OM_MAKE(b, "ReduceSum", powers, axes_between(b, 2, rank));
    return om_cast_like(b, om_by(b, "Pow", sum, 1 / p), x);
}

static om_value *global_pool(om_builder *b, om_value *x) {
    int rank = om_known_rank(b, 0);
    const char *reduction = b->node->op == OM_OP_GlobalMaxPool ? "ReduceMax" : "ReduceMean";
    return rank > 2 ? OM_MAKE(b, reduction, x, axes_between(b, 2, rank)) : NULL;
}

const om_rewrite om_normalization_rules[] = {
    OM_RULE(GlobalAveragePool, global_pool, "ReduceMean"),
    OM_RULE_ON(OM_FLOATS, GlobalLpPool, global_lp_pool, "its formula"),
    OM_RULE(GlobalMaxPool, global_pool, "ReduceMax"),
    OM_RULE(GroupNormalization, group_norm, "its formula"),
    OM_RULE_ON(OM_FLOATS, InstanceNormalization, group_norm, "its formula"),
    OM_RULE(LayerNormalization, layer_norm, "its formula"),
    OM_RULE_ON(OM_FLOATS, MeanVarianceNormalization, mean_variance_norm, "its formula"),
    OM_RULE(RMSNormalization, layer_norm, "its formula"),
    {0},
};
