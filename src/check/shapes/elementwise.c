// Operators that work element by element.
#include "check/shapes/rule.h"

enum { MAX_FOLDED_OPERANDS = 3 };

void om_rule_same(om_infer *at) {
    om_give_like(at, 0, om_in(at, 0));
}

void om_rule_identity(om_infer *at) {
    const om_value *input = om_node_input(at->node, 0);
    om_give_shape(at, 0, input ? input->shape : NULL);
}

void om_rule_unary(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    if (!x || !x->data) {
        om_give_shape(at, 0, x);
        return;
    }
    om_dim data[OM_MAX_FOLDED];
    for (int i = 0; i < x->count; i++)
        data[i] = om_fold(at, (om_dim[MAX_FOLDED_OPERANDS]){x->data[i]});
    om_give_data(at, 0, x->rank, x->dims, data);
}

// The element of `x` that lands at `position` once it is broadcast to `sizes`.
static om_dim element_at(const om_shape *x, int rank, const om_dim *sizes, int64_t position) {
    if (!x || !x->data)
        return NULL;
    int64_t from = 0, stride = 1;
    for (int i = 1; i <= x->rank; i++) {
        int64_t size = sizes[rank - i]->number, own = om_size(x, -i)->number;
        from += own == 1 ? 0 : position % size * stride;
        stride *= own;
        position /= size;
    }
    return from < x->count ? x->data[from] : NULL;
}

static void give_folded(om_infer *at, int rank, const om_dim *sizes) {
    uint32_t inputs = at->node->input_count;
    bool any = false;
    for (uint32_t i = 0; i < inputs; i++)
        any |= om_in(at, i)->data != NULL;
    uint32_t most = at->node->op == OM_OP_Where ? MAX_FOLDED_OPERANDS : 2;
    int count = any && inputs <= most && !at->refused ? om_small_count(rank, sizes) : -1;
    om_dim data[OM_MAX_FOLDED];
    for (int i = 0; i < count; i++) {
        om_dim operands[MAX_FOLDED_OPERANDS] = {0};
        for (uint32_t j = 0; j < inputs; j++)
            operands[j] = element_at(om_in(at, j), rank, sizes, i);
        data[i] = om_fold(at, operands);
    }
    om_give_data(at, 0, rank, sizes, count >= 0 ? data : NULL);
}

void om_rule_broadcast(om_infer *at) {
    // Before opset 7 the second operand was fitted to the first, at any axis.
    if (om_since(at) < 7) {
        om_rule_same(at);
        return;
    }
    om_sizes sizes;
    int rank = 0;
    bool all_known = true;
    for (uint32_t i = 0; i < at->node->input_count; i++) {
        const om_shape *x = om_in(at, i);
        all_known &= x != NULL;
        if (x)
            rank = rank ? om_need_broadcast(at, OM_FAILS_ALL, sizes, rank, x->dims, x->rank)
                        : om_copy_sizes(sizes, x);
    }
    if (all_known)
        give_folded(at, rank, sizes);
}

// Two operands of one shape.
void om_rule_twins(om_infer *at) {
    const om_shape *a = om_in(at, 0);
    if (a)
        om_need_shape(at, OM_FAILS_ALL, 1, a->rank, a->dims);
    om_give_like(at, 0, a ? a : om_in(at, 1));
}

void om_rule_clip(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    for (size_t i = 1; i <= 2; i++) {
        om_need_single(at, OM_FAILS_RUN, i);
        if (om_in(at, i) && om_in(at, i)->rank > 1)
            om_need_scalar(at, OM_FAILS_RUN, i);
    }
    if (!x || !x->data || om_since(at) < 11) {
        om_give_like(at, 0, x);
        return;
    }
    om_dim data[OM_MAX_FOLDED];
    for (int i = 0; i < x->count; i++) {
        data[i] = x->data[i];
        if (om_node_input(at->node, 1))
            data[i] = om_dim_max(at->dims, data[i], om_in_number(at, 1));
        if (om_node_input(at->node, 2))
            data[i] = om_dim_min(at->dims, data[i], om_in_number(at, 2));
    }
    om_give_data(at, 0, x->rank, x->dims, data);
}

// Frameworks keep one slope for each channel, but ONNX lines a list up with the last axis.
static bool refuse_channel_slope(om_infer *at, const om_shape *x, om_dim slopes) {
    if (x->rank < 3 || !om_dim_fixed(slopes) || slopes->number < 2)
        return false;
    om_truth last = om_dim_equal(at->dims, om_size(x, -1), slopes);
    om_truth channels = om_dim_equal(at->dims, x->dims[1], slopes);
    if (last == OM_YES || channels == OM_NO || (last == OM_MAYBE && channels == OM_MAYBE))
        return false;
    // An image whose width follows the input would run at one width only.
    bool mistaken = last == OM_NO || (x->rank > 3 && om_dim_find_sources(at->ctx, om_size(x, -1),
                                                                         &(om_dim_sources){0}));
    om_flaw *flaw = om_refuse(
        at, OM_CODE_PRELU_SLOPE, last == OM_NO ? OM_FAILS_RUN : OM_FAILS_NOWHERE,
        "'s %s slopes match the channels of %s, but ONNX applies them along the last axis",
        om_text_of(at, slopes), om_sizes_text(at->ctx, x->rank, x->dims));
    if (flaw && mistaken) {
        flaw->operand = 1;
        flaw->reshape_rank = x->rank - 1;
    }
    return true;
}

void om_rule_prelu(om_infer *at) {
    const om_shape *x = om_in(at, 0), *slope = om_in(at, 1);
    om_give_like(at, 0, x);
    if (!x || !slope || om_since(at) < 7 ||
        (slope->rank == 1 && refuse_channel_slope(at, x, slope->dims[0])))
        return;
    // ONNX Runtime also lets the slope widen the input.
    om_sizes sizes;
    int rank = om_need_broadcast(at, OM_FAILS_RUN, sizes, om_copy_sizes(sizes, x), slope->dims,
                                 slope->rank);
    if (!at->observer && !at->refused &&
        om_shapes_clash(x, om_shape_tensor(at->dims, rank, sizes, NULL)))
        om_give_shape(at, 0, NULL);
}

void om_rule_dropout(om_infer *at) {
    for (size_t i = 1; i <= 2; i++) {
        om_need_scalar(at, OM_FAILS_LOAD, i);
        om_need_single(at, OM_FAILS_RUN, i);
    }
    om_give_like(at, 0, om_in(at, 0));
    om_give_like(at, 1, om_in(at, 0));
}

// There is one scale for the tensor, for each entry along an axis, or for each block along it.
void om_rule_quantize(om_infer *at) {
    const om_shape *x = om_in(at, 0), *scale = om_in(at, 1);
    om_give_like(at, 0, x);
    if (scale && om_small_count(scale->rank, scale->dims) == 1)
        om_need_single(at, OM_FAILS_RUN, 2);
    if (!x || !scale ||
        om_dim_equal(at->dims, om_dim_product(at->dims, scale->dims, scale->rank),
                     om_number(at, 1)) != OM_NO)
        return;
    int axis = om_need_axis(at, OM_FAILS_RUN, om_attr_int(at->node, "axis", 1), x->rank);
    if (axis < 0)
        return;
    om_dim block = om_number(at, om_attr_int(at->node, "block_size", 0));
    om_sizes sizes;
    om_copy_sizes(sizes, x);
    sizes[axis] = om_dim_ceil_div(at->dims, sizes[axis], block);
    if (om_dim_is(block, 0))
        om_need_shape(at, OM_FAILS_RUN, 1, 1, x->dims + axis);
    else
        om_need_shape(at, OM_FAILS_RUN, 1, x->rank, sizes);
    om_need_shape(at, OM_FAILS_RUN, 2, scale->rank, scale->dims);
}

void om_rule_dynamic_quantize(om_infer *at) {
    om_rule_same(at);
    om_give_rank(at, 1, 0);
    om_give_rank(at, 2, 0);
}

// After the rate and the step come the tensors, their gradients, and then their states.
void om_rule_optimizer(om_infer *at) {
    size_t tensors = at->node->output_count / (at->node->op == OM_OP_Adam ? 3 : 2);
    for (size_t i = 0; i < at->node->output_count; i++)
        om_give_like(at, i, om_in(at, 2 + i + (i < tensors ? 0 : tensors)));
}
