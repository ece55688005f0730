// Pools and other operators that slide a window over an image.
#include "legalize/rules.h"

enum { MOST_AXES = 3 };

// A window's places, where the number of them is rounded down.
typedef struct window {
    size_t axes;
    int64_t kernel[MOST_AXES], strides[MOST_AXES], dilations[MOST_AXES], spans[MOST_AXES];
    int64_t pads[2 * MOST_AXES];
} window;

// Has no axes where the node's window is of another kind.
static window window_of(const om_node *node, const int64_t *kernel, size_t axes) {
    window w = {.axes = axes};
    if (axes > MOST_AXES || !om_string_is(node, "auto_pad", "NOTSET", "NOTSET"))
        return (window){0};
    for (size_t i = 0; i < axes; i++) {
        w.kernel[i] = kernel[i];
        w.strides[i] = om_listed_or(node, "strides", i, 1);
        w.dilations[i] = om_listed_or(node, "dilations", i, 1);
        w.pads[i] = om_listed_or(node, "pads", i, 0);
        w.pads[axes + i] = om_listed_or(node, "pads", axes + i, 0);
        if (kernel[i] < 1 || kernel[i] > INT16_MAX || w.strides[i] < 1)
            return (window){0};
        w.spans[i] = (kernel[i] - 1) * w.dilations[i] + 1;
    }
    return w;
}

static om_value *with_window(om_value *result, const window *w) {
    om_with_ints(result, "kernel_shape", w->kernel, w->axes);
    om_with_ints(result, "strides", w->strides, w->axes);
    om_with_ints(result, "dilations", w->dilations, w->axes);
    return om_with_ints(result, "pads", w->pads, 2 * w->axes);
}

// ceil_mode becomes more padding at the end, though never a whole window of it. That padding counts
// in no average, so padding that does count is put on `*x`.
static window pool_window(om_builder *b, om_value **x) {
    const om_attr *kernel = om_node_attr(b->node, "kernel_shape");
    window w = window_of(b->node, kernel->ints, kernel->count);
    int64_t counted[2 * (MOST_AXES + 2)] = {0};
    bool counts = om_attr_int(b->node, "count_include_pad", 0) != 0, is_padded = false;
    for (size_t i = 0; i < w.axes; i++) {
        int64_t *begin = &w.pads[i], *end = &w.pads[w.axes + i], stride = w.strides[i];
        int64_t size = om_fact_dim(b->facts, *x, (int64_t)i + 2), more = stride - 1;
        if (size >= 0 && size <= INT32_MAX && size + *begin + *end >= w.spans[i])
            more -= (size + *begin + *end - w.spans[i] + stride - 1) % stride;
        more = more < w.spans[i] - *end ? more : w.spans[i] - *end - 1;
        if (counts) {
            is_padded |= *begin || *end;
            counted[i + 2] = *begin;
            counted[w.axes + i + 4] = *end;
            *begin = *end = 0;
        }
        *end += om_attr_int(b->node, "ceil_mode", 0) && more > 0 ? more : 0;
    }
    if (is_padded)
        *x = OM_MAKE(b, "Pad", *x, om_ints(b, counted, 2 * (w.axes + 2)));
    return w;
}

static om_value *floor_pool(om_builder *b, om_value *x) {
    window w = om_attr_int(b->node, "ceil_mode", 0) ? pool_window(b, &x) : (window){0};
    // Runtimes refuse a pad as long as the kernel, even where that is dilated.
    for (size_t i = 0; i < w.axes; i++)
        if (w.pads[w.axes + i] >= w.kernel[i])
            return NULL;
    if (!w.axes)
        return NULL;
    om_node_remove_attr(b->node, "ceil_mode");
    om_node_remove_attr(b->node, "count_include_pad");
    om_node_set_input(b->node, 0, x);
    return om_with_ints(b->node->outputs[0], "pads", w.pads, 2 * w.axes);
}

// [batch, channels, image] again, from one image for each channel.
static om_value *in_channels(om_builder *b, om_value *y, om_value *x) {
    om_value *batch = om_sizes_of(b, x, 0, 1), *image = om_sizes_of(b, y, 2, INT64_MAX);
    return OM_MAKE(b, "Reshape", y, om_concat(b, 0, OM_IN(batch, OM_INTS(b, -1), image)));
}

// The sum in each window, over the same for an image of ones.
static om_value *average_by_conv(om_builder *b, om_value *x) {
    window w = pool_window(b, &x);
    if (!w.axes)
        return NULL;
    om_value *image = om_sizes_of(b, x, 2, INT64_MAX), *one = om_like(b, 1, x);
    om_value *images = OM_MAKE(b, "Reshape", x, om_concat(b, 0, OM_IN(OM_INTS(b, -1, 1), image)));
    om_value *ones = OM_MAKE(b, "Expand", one, om_concat(b, 0, OM_IN(OM_INTS(b, 1, 1), image)));
    om_value *kernel = om_concat(b, 0, OM_IN(OM_INTS(b, 1, 1), om_ints(b, w.kernel, w.axes)));
    kernel = OM_MAKE(b, "Expand", one, kernel);
    om_value *sums = with_window(OM_MAKE(b, "Conv", images, kernel), &w);
    om_value *counts = with_window(OM_MAKE(b, "Conv", ones, kernel), &w);
    return in_channels(b, OM_MAKE(b, "Div", sums, counts), x);
}

// Each element of a block has a channel, and a filter with a single 1 that puts it in its place.
static om_value *col_to_image(om_builder *b, om_value *x) {
    enum { LARGEST_BLOCK = 4096 };
    om_numbers block;
    window w =
        om_known_numbers(b, 2, &block) ? window_of(b->node, block.ints, block.count) : (window){0};
    int64_t dims[2 + MOST_AXES] = {1, 1}, starts[MOST_AXES], axes[MOST_AXES];
    int64_t margins[MOST_AXES], spare[MOST_AXES];
    for (size_t i = 0; i < w.axes; i++) {
        dims[0] *= dims[i + 2] = w.kernel[i];
        starts[i] = w.pads[i];
        axes[i] = (int64_t)i + 2;
        margins[i] = w.pads[i] + w.pads[w.axes + i] - w.spans[i] + w.strides[i];
        spare[i] = w.strides[i] - 1;
        w.pads[i] = w.pads[w.axes + i] = 0;
    }
    if (!w.axes || dims[0] > LARGEST_BLOCK)
        return NULL;
    double *ones = OM_ARRAY(b->ctx, double, (size_t)(dims[0] * dims[0]));
    for (int64_t i = 0; i < dims[0]; i++)
        ones[i * dims[0] + i] = 1;
    om_value *filters = om_emit_tensor(
        b->site, om_tensor_of_reals(b->ctx, om_type_elem(x->type), (int)w.axes + 2, dims, ones));
    om_value *image = b->node->inputs[1], *first = om_ints(b, starts, w.axes);
    om_value *places = OM_MAKE(b, "Add", image, om_ints(b, margins, w.axes));
    places = OM_MAKE(b, "Div", places, om_ints(b, w.strides, w.axes));
    om_value *y = OM_MAKE(b, "Reshape", x, om_concat(b, 0, OM_IN(OM_INTS(b, -1, dims[0]), places)));
    y = with_window(OM_MAKE(b, "ConvTranspose", y, filters), &w);
    y = OM_MAKE(b, "Slice", om_with_ints(y, "output_padding", spare, w.axes), first,
                OM_MAKE(b, "Add", first, image), om_ints(b, axes, w.axes));
    return in_channels(b, y, x);
}

// The state is the end of the signal so far.
static om_value *causal_conv(om_builder *b, om_value *x) {
    om_value *weights = b->node->inputs[1], *past = om_node_input(b->node, 3);
    int64_t channels = om_fact_dim(b->facts, weights, 0), taps = om_fact_dim(b->facts, weights, 2);
    int64_t dilation = om_attr_int(b->node, "dilation", 1);
    if (channels < 1 || taps < 1 || taps > INT32_MAX || dilation < 1 || dilation > INT32_MAX)
        return om_obstruct(b, "the size of its kernel is unknown");
    om_value *signal = past
                           ? om_concat(b, 2, OM_IN(past, x))
                           : OM_MAKE(b, "Pad", x, OM_INTS(b, 0, 0, (taps - 1) * dilation, 0, 0, 0));
    om_set_result(
        b, 1,
        OM_MAKE(b, "Slice", signal, om_sizes_of(b, x, 2, 3), OM_INTS(b, INT64_MAX), OM_INTS(b, 2)));
    om_value *y = OM_MAKE(b, "Conv", signal, weights, om_node_input(b->node, 2));
    om_with_ints(om_with_int(y, "group", channels), "dilations", &dilation, 1);
    return om_string_is(b->node, "activation", "none", "none") ? y : OM_MAKE(b, "Swish", y);
}

const om_rewrite om_window_rules[] = {
    OM_RULE(AveragePool, floor_pool, "the same with padding in place of ceil_mode"),
    OM_RULE_ON(OM_FLOATS, AveragePool, average_by_conv, "a Conv with ones"),
    OM_RULE_ON(OM_FLOATS, CausalConvWithState, causal_conv, "Conv"),
    OM_RULE_ON(OM_FLOATS, Col2Im, col_to_image, "ConvTranspose"),
    OM_RULE(MaxPool, floor_pool, "the same with padding in place of ceil_mode"),
    {0},
};
