// Operators that work along axes: reductions, running totals and losses.
#include "check/shapes/rule.h"

static om_op reducer_of(om_op op) {
    switch (op) {
    case OM_OP_ReduceSum:
        return OM_OP_Add;
    case OM_OP_ReduceProd:
        return OM_OP_Mul;
    case OM_OP_ReduceMin:
        return OM_OP_Min;
    case OM_OP_ReduceMax:
        return OM_OP_Max;
    default:
        return OM_OP_OTHER;
    }
}

// All elements reduced to one. Floats are left alone, as their order matters.
static om_dim reduce_all(om_infer *at, const om_shape *x) {
    om_op op = reducer_of((om_op)at->node->op);
    om_type type = at->node->inputs[0]->type;
    if (!x->data || op == OM_OP_OTHER || om_type_kind(type) == OM_KIND_FLOATING)
        return NULL;
    if (x->count == 0)
        return op == OM_OP_Mul || op == OM_OP_Add ? om_number(at, op == OM_OP_Mul) : NULL;
    om_dim result = x->data[0];
    for (int i = 1; i < x->count; i++)
        result = om_fold_pair(at, op, type, result, x->data[i]);
    return result;
}

static void give_reduced(om_infer *at, const om_shape *x, const bool *reduced) {
    bool keep = om_attr_int(at->node, "keepdims", 1) != 0;
    om_sizes sizes;
    int rank = 0;
    for (int i = 0; i < x->rank; i++)
        if (keep || !reduced[i])
            sizes[rank++] = reduced[i] ? om_number(at, 1) : x->dims[i];
    om_dim total = om_small_count(rank, sizes) == 1 ? reduce_all(at, x) : NULL;
    om_give_data(at, 0, rank, sizes, total ? &total : NULL);
}

void om_rule_reduce(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list axes;
    om_need_vector(at, OM_FAILS_RUN, 1);
    om_in_list(at, "axes", 1, &axes);
    bool keep = om_attr_int(at->node, "keepdims", 1) != 0;
    bool all = axes.count == 0 && !om_attr_int(at->node, "noop_with_empty_axes", 0);
    if (!x || !axes.fixed) {
        if (at->observer)
            return;
        if (all && !keep)
            om_give_rank(at, 0, 0);
        else if (x && (keep || axes.count == 1))
            om_give_rank(at, 0, x->rank - !keep);
        return;
    }
    bool reduced[OM_MAX_SHAPE_RANK];
    memset(reduced, all, sizeof reduced);
    for (int i = 0; i < axes.count; i++) {
        int axis = om_need_axis(at, OM_FAILS_ALL, axes.items[i]->number, x->rank);
        if (axis < 0)
            return;
        reduced[axis] = true;
    }
    give_reduced(at, x, reduced);
}

void om_rule_arg_reduce(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    int axis = x ? om_need_axis(at, OM_FAILS_ALL, om_attr_int(at->node, "axis", 0), x->rank) : -1;
    if (axis < 0)
        return;
    bool reduced[OM_MAX_SHAPE_RANK] = {0};
    reduced[axis] = true;
    give_reduced(at, x, reduced);
}

void om_rule_along_axis(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    bool normalizes = at->node->op == OM_OP_LpNormalization;
    int64_t axis = om_attr_int(at->node, "axis", om_since(at) < 13 && !normalizes ? 1 : -1);
    if (x)
        om_need_axis(at, om_since(at) < 11 || normalizes ? OM_FAILS_RUN : OM_FAILS_ALL, axis,
                     x->rank);
    om_give_like(at, 0, x);
}

void om_rule_cumulative(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_dim axis = om_in_number(at, 1);
    if (x && om_dim_fixed(axis))
        om_need_axis(at, OM_FAILS_RUN, axis->number, x->rank);
    om_give_like(at, 0, x);
}

void om_rule_loss(om_infer *at) {
    unsigned fails = at->node->op == OM_OP_SoftmaxCrossEntropyLoss ? OM_FAILS_RUN : OM_FAILS_ALL;
    const om_shape *scores = om_need_rank(at, fails, 0, 2, OM_MAX_SHAPE_RANK);
    const om_shape *labels = om_in(at, 1);
    if (scores) {
        om_sizes sizes; // all but the classes
        for (int i = 0; i + 1 < scores->rank; i++)
            sizes[i] = scores->dims[i + (i > 0)];
        om_need_shape(at, fails, 1, scores->rank - 1, sizes);
        om_need_rank(at, fails, 2, 1, 1);
        if (at->node->op == OM_OP_SoftmaxCrossEntropyLoss &&
            (om_dim_is(scores->dims[0], 0) || om_dim_is(om_size(labels, 0), 0)))
            om_refuse(at, OM_CODE_BAD_SIZE, OM_BY_ORT, " gets an empty batch");
        if (at->node->op == OM_OP_NegativeLogLikelihoodLoss)
            om_need_shape(at, OM_FAILS_NEW_LOAD, 2, 1, &scores->dims[1]);
    }
    if (om_str_is(om_attr_string(at->node, "reduction", "mean"), "none"))
        om_give_like(at, 0, at->refused && !at->observer ? NULL : labels);
    else
        om_give_rank(at, 0, 0);
    om_give_like(at, 1, scores);
}
