// Normalizations, whose parameters must fit the axes that they scale.
#include "check/shapes/rule.h"

static void need_per_channel(om_infer *at, unsigned fails, size_t index, om_dim channels) {
    om_dim entries = om_size(om_need_rank(at, fails, index, 1, 1), 0);
    if (om_sizes_differ(at, entries, channels))
        om_refuse(at, OM_CODE_CHANNEL_MISMATCH, fails,
                  " gets an input with %s channels, but its %s is for %s", om_text_of(at, channels),
                  om_in_name(at, index), om_text_of(at, entries));
}

void om_rule_batch_norm(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_dim channels = x && x->rank < 2 ? om_number(at, 1) : om_size(x, 1);
    om_give_like(at, 0, x);
    for (size_t i = 1; i <= 4; i++) {
        if (om_attr_int(at->node, "spatial", 1))
            need_per_channel(at, om_since(at) < 14 ? OM_FAILS_RUN : OM_FAILS_ALL, i, channels);
        om_give_like(at, i, om_in(at, 3));
    }
}

void om_rule_instance_norm(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_RUN, 0, 3, OM_MAX_SHAPE_RANK);
    for (size_t i = 1; i <= 2; i++)
        need_per_channel(at, OM_FAILS_RUN, i, om_size(x, 1));
    om_give_like(at, 0, x);
}

void om_rule_group_norm(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_NEW_ALL, 0, 2, OM_MAX_SHAPE_RANK);
    om_need_multiple(at, OM_FAILS_NEW_ALL, om_size(x, 1), "channels",
                     om_attr_size(at, "num_groups"), "groups");
    // Until opset 21 there was one scale for each group. A run takes any shape that holds them.
    for (size_t i = 1; i <= 2 && om_since(at) >= 21; i++) {
        const om_shape *given = om_in(at, i);
        bool is_list = given && given->rank == 1 && !om_dim_is(given->dims[0], 1);
        need_per_channel(at, is_list ? OM_FAILS_NEW_ALL : OM_FAILS_NEW_LOAD, i, om_size(x, 1));
    }
    om_give_like(at, 0, x);
}

// ONNX Runtime's kernel passes over an axis that is not there, but loaders write the node out.
void om_rule_mean_variance(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list axes;
    om_in_list(at, "axes", SIZE_MAX, &axes);
    if (axes.absent && om_since(at) >= 9)
        om_need_rank(at, OM_FAILS_LOAD, 0, 4, OM_MAX_SHAPE_RANK);
    for (int i = 0; x && axes.fixed && i < axes.count; i++)
        om_need_axis(at, OM_FAILS_LOAD, axes.items[i]->number, x->rank);
    om_give_like(at, 0, x);
}

void om_rule_layer_norm(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_give_like(at, 0, x);
    int64_t named = om_attr_int(at->node, "axis", -1);
    int axis =
        x ? om_need_axis(at, named < 0 ? OM_FAILS_ALL : OM_FAILS_NEW_ALL, named, x->rank) : -1;
    if (axis < 0)
        return;
    // ONNX Runtime also takes a parameter of any shape that has one entry for each element.
    om_dim normalized = om_dim_product(at->dims, x->dims + axis, x->rank - axis);
    for (size_t i = 1; i <= 2; i++) {
        const om_shape *given = om_in(at, i);
        if (given && om_dim_equal(at->dims, om_dim_product(at->dims, given->dims, given->rank),
                                  normalized) == OM_NO)
            om_need_stretch(at, OM_FAILS_RUN, i, x->rank, x->dims);
    }
    om_sizes sizes;
    for (int i = 0; i < x->rank; i++)
        sizes[i] = i < axis ? x->dims[i] : om_number(at, 1);
    om_give(at, 1, x->rank, sizes);
    om_give(at, 2, x->rank, sizes);
}
