// Convolution and pooling: a window that slides over the axes after batch and channels.
#include "check/shapes/rule.h"

// The window along one axis.
typedef struct window {
    om_dim extent; // of the kernel, with its dilation
    int64_t stride, pad_before, pad_after;
    bool same; // padded so that only the stride changes the size
} window;

static bool is_modest(int64_t number) {
    return number > INT32_MIN && number < INT32_MAX;
}

// `extent` is NULL if the attributes make no sense.
static window window_along(om_infer *at, int axis, int axes, om_dim kernel) {
    size_t i = (size_t)axis;
    om_str auto_pad = om_attr_string(at->node, "auto_pad", "NOTSET");
    window along = {.stride = om_attr_at(at, "strides", i, 1),
                    .same = om_str_starts(auto_pad, "SAME")};
    // Where there are both, ONNX Runtime goes by auto_pad and ONNX's inference by pads.
    bool is_automatic = along.same || om_str_is(auto_pad, "VALID");
    if (is_automatic && om_attr_count(at, "pads")) {
        at->disputed = true;
        if (at->observer)
            along.same = is_automatic = false;
    }
    if (!is_automatic) {
        along.pad_before = om_attr_at(at, "pads", i, 0);
        along.pad_after = om_attr_at(at, "pads", i + (size_t)axes, 0);
    }
    int64_t dilation = om_attr_at(at, "dilations", i, 1);
    if (along.stride < 1 || dilation < 1 || !is_modest(along.stride) ||
        !is_modest(along.pad_before) || !is_modest(along.pad_after))
        return (window){.stride = 1};
    along.extent = om_dim_affine(at->dims, kernel, dilation, 1 - dilation);
    return along;
}

static bool steps_are_positive(om_infer *at) {
    static const char *const LISTS[] = {"kernel_shape", "strides", "dilations"};
    for (size_t i = 0; i < OM_COUNT(LISTS); i++) {
        const om_attr *list = om_node_attr(at->node, LISTS[i]);
        for (size_t k = 0; list && list->kind == OM_ATTR_INTS && k < list->count; k++) {
            if (list->ints[k] < 1) {
                om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_NEW_ALL, "'s %s must be at least 1",
                          LISTS[i]);
                return false;
            }
        }
    }
    return true;
}

// Each list among the attributes has an entry, or two, for each spatial axis.
static bool lists_fit(om_infer *at, int axes) {
    static const char *const LISTS[] = {"kernel_shape", "strides", "dilations", "output_padding",
                                        "pads"};
    for (size_t i = 0; i < OM_COUNT(LISTS); i++) {
        size_t count = om_attr_count(at, LISTS[i]);
        size_t wanted = (size_t)axes * (i + 1 == OM_COUNT(LISTS) ? 2 : 1);
        // ConvTranspose's entries to spare do no harm in a run.
        bool transposed = at->node->op == OM_OP_ConvTranspose;
        if (count && (count < wanted || !transposed) && count != wanted) {
            om_refuse(at, OM_CODE_WRONG_RANK, transposed ? OM_FAILS_NEW_ALL : OM_FAILS_ALL,
                      "'s %s has %zu entries, but an input of %d dimensions calls for %zu",
                      LISTS[i], count, axes + 2, wanted);
            return false;
        }
    }
    return true;
}

static om_dim kernel_size(om_infer *at, const om_shape *weights, int axis) {
    om_dim stated = om_as_size(om_number(at, om_attr_at(at, "kernel_shape", (size_t)axis, -1)));
    return om_need_equal(at, OM_FAILS_RUN, stated, "in its kernel_shape",
                         om_size(weights, axis + 2), "in its weights");
}

// ONNX's inference divides as C does, and gives whatever comes of too large a window.
static om_dim miscount(om_infer *at, om_dim room, window along, bool rounds_up) {
    if (!om_dim_fixed(room) || !is_modest(room->number))
        return NULL;
    return om_number(at, (room->number + (rounds_up ? along.stride - 1 : 0)) / along.stride + 1);
}

static om_dim slide(om_infer *at, om_dim size, window along, bool pooling) {
    bool rounds_up = pooling && om_attr_int(at->node, "ceil_mode", 0);
    om_dim stride = om_number(at, along.stride);
    if (along.same)
        return om_dim_ceil_div(at->dims, size, stride);
    om_dim padded = om_dim_affine(at->dims, size, 1, along.pad_before + along.pad_after);
    om_dim room = om_dim_sub(at->dims, padded, along.extent);
    if (room && room->most < 0) {
        // Runtimes disagree on pooling with too large a window.
        if (!pooling)
            om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_RUN,
                      "'s kernel spans %s entries, but its padded input has only %s",
                      om_text_of(at, along.extent), om_text_of(at, padded));
        at->disputed = true;
        return at->observer ? miscount(at, room, along, rounds_up) : NULL;
    }
    if (!rounds_up)
        return om_dim_affine(at->dims, om_dim_floor_div(at->dims, room, stride), 1, 1);
    // A last window that would start in the padding is dropped, though not by ONNX's inference
    // before opset 22.
    om_dim count = om_dim_affine(at->dims, om_dim_ceil_div(at->dims, room, stride), 1, 1);
    om_dim starts =
        om_dim_ceil_div(at->dims, om_dim_affine(at->dims, size, 1, along.pad_before), stride);
    if (om_dim_fixed(along.extent) && along.extent->number >= along.pad_after + along.stride)
        return count;
    at->disputed |= om_since(at) < 22;
    return at->observer && om_since(at) < 22 ? count : om_dim_min(at->dims, count, starts);
}

typedef struct convolution {
    const om_shape *x, *weights;
    om_dim groups;
    int rank; // -1 if there is no telling
} convolution;

static convolution read_convolution(om_infer *at, size_t weights) {
    // Loaders look at the weights only for a kernel that is not stated.
    unsigned fails = om_attr_count(at, "kernel_shape") && at->node->op != OM_OP_ConvTranspose
                         ? OM_FAILS_RUN
                         : OM_FAILS_NEW_ALL;
    convolution conv = {.x = om_need_rank(at, OM_FAILS_ALL, 0, 3, OM_MAX_SHAPE_RANK),
                        .weights = om_need_rank(at, fails, weights, 3, OM_MAX_SHAPE_RANK),
                        .groups = om_number(at, om_attr_int(at->node, "group", 1))};
    om_need_rank(at, OM_FAILS_ALL, weights, 1, OM_MAX_SHAPE_RANK);
    conv.rank = conv.x ? conv.x->rank : conv.weights && !at->observer ? conv.weights->rank : -1;
    bool fit = steps_are_positive(at) && conv.rank >= 0 && lists_fit(at, conv.rank - 2);
    if (conv.x && conv.weights)
        om_need_equal(at, fails, om_number(at, conv.x->rank), "dimensions in its input",
                      om_number(at, conv.weights->rank), "in its weights");
    if (at->refused || !fit)
        conv.rank = -1;
    return conv;
}

static void need_channels(om_infer *at, om_dim channels, om_dim expected) {
    if (om_sizes_differ(at, channels, expected))
        om_refuse(at, OM_CODE_CHANNEL_MISMATCH, OM_FAILS_RUN,
                  " gets an input with %s channels, but its weights are for %s",
                  om_text_of(at, channels), om_text_of(at, expected));
}

void om_rule_conv(om_infer *at) {
    om_op op = (om_op)at->node->op;
    convolution conv = read_convolution(at, op == OM_OP_QLinearConv ? 3 : 1);
    if (conv.rank < 0)
        return;
    om_sizes sizes = {om_size(conv.x, 0), om_size(conv.weights, 0)};
    need_channels(at, om_size(conv.x, 1),
                  om_dim_mul(at->dims, om_size(conv.weights, 1), conv.groups));
    om_need_multiple(at, OM_FAILS_RUN, sizes[1], "output channels", conv.groups, "groups");
    for (size_t i = 1; op == OM_OP_QLinearConv && i < 8; i++)
        if (i < 3 || i > 5) // only the weights may have a scale for each channel
            om_need_single(at, OM_FAILS_RUN, i);
    if (op != OM_OP_ConvInteger)
        om_need_shape(at, OM_FAILS_RUN,
                      op == OM_OP_Conv         ? 2
                      : op == OM_OP_DeformConv ? 3
                                               : 8,
                      1, &sizes[1]);
    for (int i = 0; i < conv.rank - 2; i++) {
        window along = window_along(at, i, conv.rank - 2, kernel_size(at, conv.weights, i));
        sizes[i + 2] = slide(at, om_size(conv.x, i + 2), along, false);
    }
    om_give(at, 0, conv.rank, sizes);
}

static om_dim spread(om_infer *at, om_dim size, window along, int64_t extra) {
    if (!is_modest(extra))
        return NULL;
    om_dim full = om_dim_add(at->dims, om_dim_affine(at->dims, size, along.stride, -along.stride),
                             along.extent);
    if (!along.same)
        return om_dim_affine(at->dims, full, 1, extra - along.pad_before - along.pad_after);
    // Elsewhere the specification, its inference and ONNX Runtime all differ.
    bool covers = along.extent && along.extent->least >= along.stride;
    at->disputed |= extra != 0;
    return covers && (extra == 0 || at->observer)
               ? om_dim_affine(at->dims, size, along.stride, extra)
               : NULL;
}

void om_rule_conv_transpose(om_infer *at) {
    convolution conv = read_convolution(at, 1);
    if (conv.rank < 0)
        return;
    om_sizes sizes = {om_size(conv.x, 0),
                      om_dim_mul(at->dims, om_size(conv.weights, 1), conv.groups)};
    need_channels(at, om_size(conv.x, 1), om_size(conv.weights, 0));
    if (conv.groups->number > 0)
        om_need_multiple(at, OM_FAILS_NEW_ALL, om_size(conv.x, 1), "input channels", conv.groups,
                         "groups");
    om_need_shape(at, OM_FAILS_RUN, 2, 1, &sizes[1]);
    size_t axes = (size_t)conv.rank - 2, stated = om_attr_count(at, "output_shape");
    for (size_t i = 0; i < axes; i++) {
        window along = window_along(at, (int)i, (int)axes, kernel_size(at, conv.weights, (int)i));
        sizes[i + 2] = stated >= axes
                           ? om_number(at, om_attr_at(at, "output_shape", stated - axes + i, -1))
                           : spread(at, om_size(conv.x, (int)i + 2), along,
                                    om_attr_at(at, "output_padding", i, 0));
        // ONNX's inference stops short at a stated size below the input's.
        if (stated >= axes &&
            om_dim_less(at->dims, sizes[i + 2], om_size(conv.x, (int)i + 2)) == OM_YES) {
            at->disputed = true;
            conv.rank = at->observer && conv.rank > (int)i + 2 ? (int)i + 2 : conv.rank;
        }
    }
    om_give(at, 0, conv.rank, sizes);
}

// The rank of a pooling's input and output, or -1.
static int pooling_rank(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    size_t axes = om_attr_count(at, "kernel_shape");
    if (!steps_are_positive(at))
        return -1;
    if (x)
        return om_need_rank(at, OM_FAILS_ALL, 0, 3, OM_MAX_SHAPE_RANK) && lists_fit(at, x->rank - 2)
                   ? x->rank
                   : -1;
    return axes && axes <= OM_MAX_SHAPE_RANK && !at->observer ? (int)axes + 2 : -1;
}

void om_rule_pool(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    int rank = pooling_rank(at);
    om_sizes sizes = {om_size(x, 0), om_size(x, 1)};
    for (int i = 0; i < rank - 2; i++) {
        window along = window_along(at, i, rank - 2, kernel_size(at, NULL, i));
        // ONNX Runtime leaves the dilation out when it pads a pooling by itself.
        bool disputed = along.same && om_attr_at(at, "dilations", (size_t)i, 1) != 1;
        at->disputed |= disputed;
        sizes[i + 2] = disputed && !at->observer ? NULL : slide(at, om_size(x, i + 2), along, true);
    }
    om_give(at, 0, rank, sizes);
    om_give(at, 1, rank, sizes);
}

void om_rule_global_pool(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_NEW_ALL, 0, 2, OM_MAX_SHAPE_RANK);
    om_sizes sizes;
    for (int i = 0; x && i < x->rank; i++)
        sizes[i] = i < 2 ? x->dims[i] : om_number(at, 1);
    if (x)
        om_give(at, 0, x->rank, sizes);
}

void om_rule_max_unpool(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list stated;
    om_in_list(at, NULL, 2, &stated);
    int rank = pooling_rank(at);
    if (x)
        om_need_shape(at, OM_FAILS_RUN, 1, x->rank, x->dims);
    if (x)
        om_need_shape(at, OM_FAILS_ALL, 2, OM_SIZES(om_number(at, x->rank)));
    om_sizes sizes = {om_size(x, 0), om_size(x, 1)};
    for (int i = 2; i < rank; i++) {
        window along = window_along(at, i - 2, rank - 2, kernel_size(at, NULL, i - 2));
        sizes[i] = stated.absent ? spread(at, om_size(x, i), along, 0) : NULL;
    }
    if (stated.absent || !at->observer)
        om_give(at, 0, rank, stated.count == rank ? stated.items : sizes);
}

void om_rule_causal_conv(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 3, 3);
    const om_shape *weights = om_need_rank(at, OM_FAILS_ALL, 1, 3, 3);
    need_channels(at, om_size(x, 1), om_size(weights, 0));
    om_dim history = om_dim_mul(at->dims, om_dim_affine(at->dims, om_size(weights, 2), 1, -1),
                                om_number(at, om_attr_int(at->node, "dilation", 1)));
    om_give_like(at, 0, x);
    om_give(at, 1, OM_SIZES(om_size(x, 0), om_size(x, 1), history));
}
