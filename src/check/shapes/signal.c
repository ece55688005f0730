// Fourier transforms, and the windows and filters that go with them.
#include "check/shapes/rule.h"

// A real signal's spectrum is symmetric, so half of it will do.
static om_dim half_spectrum(om_infer *at, om_dim length) {
    return om_dim_affine(at->dims, om_dim_floor_div(at->dims, length, om_number(at, 2)), 1, 1);
}

static void need_parts(om_infer *at, const om_shape *signal) {
    if (om_dim_less(at->dims, om_number(at, 2), om_size(signal, -1)) == OM_YES)
        om_refuse(at, OM_CODE_SHAPE_MISMATCH, OM_FAILS_RUN,
                  "'s input ends in an axis of %s, but takes 1 for real or 2 for complex numbers",
                  om_text_of(at, om_size(signal, -1)));
}

// ONNX's inference looks at the rank of a constant only.
static void need_scalar_constant(om_infer *at, size_t index) {
    if (om_in(at, index) && om_in(at, index)->data)
        om_need_scalar(at, OM_FAILS_LOAD, index);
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
    if (x->rank > 2)
        need_parts(at, x);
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
    const om_shape *signal = om_need_rank(at, OM_FAILS_RUN, 0, 2, 3);
    if (signal && signal->rank == 3)
        need_parts(at, signal);
    om_need_vector(at, OM_FAILS_RUN, 2);
    need_scalar_constant(at, 3);
    om_dim frame = om_node_input(at->node, 3) ? om_in_number(at, 3) : om_size(om_in(at, 2), 0);
    frame = om_need_equal(at, OM_FAILS_ALL, frame, "as its frame length", om_size(om_in(at, 2), 0),
                          "entries in its window");
    om_dim room = om_dim_sub(at->dims, om_size(signal, 1), frame);
    om_dim frames =
        om_dim_affine(at->dims, om_dim_floor_div(at->dims, room, om_in_number(at, 1)), 1, 1);
    om_dim bins = om_attr_int(at->node, "onesided", 1) ? half_spectrum(at, frame) : frame;
    om_give(at, 0, OM_SIZES(om_size(signal, 0), frames, bins, om_number(at, 2)));
}

void om_rule_window_function(om_infer *at) {
    om_need_single(at, OM_FAILS_RUN, 0);
    om_give(at, 0, OM_SIZES(om_in_number(at, 0)));
}

void om_rule_mel_matrix(om_infer *at) {
    om_give(at, 0, OM_SIZES(half_spectrum(at, om_in_number(at, 1)), om_in_number(at, 0)));
}
