// Fourier transforms, and the windows and filters that go with them.
#include "check/shapes/claims.h"
#include "check/shapes/rule.h"

// A real signal's spectrum is symmetric, so half of it will do.
static om_dim half_spectrum(om_infer *at, om_dim length) {
    return om_dim_affine(at->dims, om_dim_floor_div(at->dims, length, om_number(at, 2)), 1, 1);
}

static void need_parts(om_infer *at, const om_shape *signal) {
    if (om_dim_less(at->dims, om_number(at, 2), om_size(signal, -1)) == OM_YES)
        om_refuse(at, OM_CODE_SHAPE_MISMATCH,
                  at->node->op == OM_OP_STFT ? OM_FAILS_NEW_ALL : OM_FAILS_RUN,
                  "'s input ends in an axis of %s, but takes 1 for real or 2 for complex numbers",
                  om_text_of(at, om_size(signal, -1)));
}

// ONNX's inference looks at the rank of a constant only.
static void need_scalar_constant(om_infer *at, size_t index) {
    if (om_in(at, index) && om_in(at, index)->data)
        om_need_scalar(at, OM_FAILS_LOAD, index);
}

static void need_positive(om_infer *at, unsigned fails, size_t index) {
    om_dim number = om_in_number(at, index);
    if (om_dim_whole(number) && number->most < 1)
        om_refuse(at, OM_CODE_BAD_SIZE, fails, "'s %s is %s, but must be at least 1",
                  om_in_name(at, index), om_text_of(at, number));
}

void om_rule_dft(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 2, OM_MAX_SHAPE_RANK);
    if (!x || x->rank < 2)
        return;
    bool one_sided = om_attr_int(at->node, "onesided", 0);
    bool to_real = one_sided && om_attr_int(at->node, "inverse", 0);
    bool has_length = om_node_input(at->node, 1) != NULL;
    om_dim given = om_since(at) < 20            ? om_number(at, om_attr_int(at->node, "axis", 1))
                   : om_node_input(at->node, 2) ? om_in_number(at, 2)
                                                : om_number(at, -2);
    int axis = om_dim_fixed(given) ? om_need_axis(at, OM_FAILS_ALL, given->number, x->rank) : -1;
    if (axis == x->rank - 1)
        om_refuse(at, OM_CODE_BAD_AXIS, OM_FAILS_LOAD,
                  " works along its last axis, which holds the real and imaginary parts");
    if (x->rank > 2)
        need_parts(at, x);
    if (one_sided)
        om_need_equal(at, OM_FAILS_NEW_LOAD, om_size(x, -1), "parts in each number",
                      om_number(at, to_real ? 2 : 1), "are needed for a one-sided transform");
    need_scalar_constant(at, 1);
    need_scalar_constant(at, 2);
    om_sizes sizes = {0};
    if (axis >= 0 || (!one_sided && !has_length))
        om_copy_sizes(sizes, x);
    if (axis >= 0) {
        om_dim length = has_length ? om_in_number(at, 1)
                        : to_real  ? om_dim_affine(at->dims, sizes[axis], 2, -2)
                                   : sizes[axis];
        sizes[axis] = one_sided && !to_real ? half_spectrum(at, length) : length;
    }
    sizes[x->rank - 1] = axis == x->rank - 1 ? NULL : om_number(at, to_real ? 1 : 2);
    om_give(at, 0, x->rank, sizes);
}

void om_rule_stft(om_infer *at) {
    const om_shape *signal = om_need_rank(at, OM_FAILS_NEW_ALL, 0, 2, 3);
    bool one_sided = om_attr_int(at->node, "onesided", 1);
    if (signal && signal->rank == 3)
        need_parts(at, signal);
    if (signal && signal->rank == 3 && one_sided)
        om_need_equal(at, OM_FAILS_NEW_LOAD, om_size(signal, -1), "parts in each number",
                      om_number(at, 1), "is needed for a one-sided transform");
    om_need_single(at, OM_FAILS_NEW_ALL, 1);
    if (om_in(at, 1) && om_in(at, 1)->rank > 1)
        om_need_scalar(at, OM_FAILS_NEW_LOAD, 1);
    om_need_vector(at, OM_FAILS_NEW_ALL, 2);
    need_scalar_constant(at, 3);
    om_need_scalar(at, OM_FAILS_NEW_LOAD, 3);
    need_positive(at, OM_FAILS_NEW_ALL, 1);
    need_positive(at, OM_FAILS_NEW_ALL, 3);
    om_dim frame = om_node_input(at->node, 3) ? om_in_number(at, 3) : om_size(om_in(at, 2), 0);
    if (!om_node_input(at->node, 2) && !om_node_input(at->node, 3))
        frame = om_size(signal, 1);
    frame = om_need_equal(at, OM_FAILS_ALL, frame, "as its frame length", om_size(om_in(at, 2), 0),
                          "entries in its window");
    om_dim room = om_dim_sub(at->dims, om_size(signal, 1), frame);
    om_dim frames =
        om_dim_affine(at->dims, om_dim_floor_div(at->dims, room, om_in_number(at, 1)), 1, 1);
    // ONNX's inference used to have the wrong default.
    at->disputed |= !om_node_attr(at->node, "onesided");
    if (at->observer && !om_loaders_are_new(at->observer))
        one_sided = om_attr_int(at->node, "onesided", 0);
    om_dim bins = one_sided ? half_spectrum(at, frame) : frame;
    om_give(at, 0, OM_SIZES(om_size(signal, 0), frames, bins, om_number(at, 2)));
}

void om_rule_window_function(om_infer *at) {
    need_scalar_constant(at, 0);
    om_need_single(at, OM_FAILS_RUN, 0);
    need_positive(at, OM_FAILS_LOAD, 0);
    om_give(at, 0, OM_SIZES(om_in_number(at, 0)));
}

void om_rule_mel_matrix(om_infer *at) {
    for (size_t i = 0; i < 2 && om_in(at, 1 - i) && om_in(at, 1 - i)->data; i++)
        need_scalar_constant(at, i);
    om_give(at, 0, OM_SIZES(half_spectrum(at, om_in_number(at, 1)), om_in_number(at, 0)));
}
