// TensorFlow's operators on images, as tf2onnx leaves them. The channels come last.
#include "legalize/rules/tensorflow.h"

#include <math.h>

// Gather takes every type, and the float arithmetic is TensorFlow's own.
static om_value *resize_nearest(om_builder *b, om_value *x) {
    bool aligns = om_attr_int(b->node, "align_corners", 0);
    bool centers = om_attr_int(b->node, "half_pixel_centers", 0);
    for (int axis = 1; axis <= 2; axis++) {
        om_value *count = om_gather(b, om_tf_integers(b, 1), om_scalar(b, OM_INT64, axis - 1), 0);
        om_value *from = om_cast(b, om_size_of(b, b->node->inputs[0], axis), OM_FLOAT);
        om_value *to = om_cast(b, count, OM_FLOAT), *last = om_by(b, "Sub", from, 1);
        om_value *scale = aligns
                              ? OM_MAKE(b, "Div", last, om_by(b, "Max", om_by(b, "Sub", to, 1), 1))
                              : OM_MAKE(b, "Div", from, to);
        om_value *at = om_cast(b, om_iota(b, count), OM_FLOAT);
        at = OM_MAKE(b, "Mul", centers ? om_by(b, "Add", at, 0.5) : at, scale);
        at = OM_MAKE(b, "Min", aligns ? om_by(b, "Add", at, 0.5) : at, last);
        x = om_gather(b, x, om_cast(b, at, OM_INT64), axis);
    }
    return x;
}

// The result is float, whatever the image is.
static om_value *resize_bilinear(om_builder *b, om_value *x) {
    x = om_transpose(b, om_cast(b, x, OM_FLOAT), OM_LIST(0, 3, 1, 2));
    om_value *sizes = om_concat(b, 0, OM_IN(om_sizes_of(b, x, 0, 2), om_tf_integers(b, 1)));
    om_value *y = om_with_text(OM_MAKE(b, "Resize", x, NULL, NULL, sizes), "mode", "linear");
    om_with_text(y, "coordinate_transformation_mode",
                 om_attr_int(b->node, "align_corners", 0)        ? "align_corners"
                 : om_attr_int(b->node, "half_pixel_centers", 0) ? "half_pixel"
                                                                 : "asymmetric");
    return om_transpose(b, y, OM_LIST(0, 2, 3, 1));
}

static om_value *channel(om_builder *b, om_value *x, int index) {
    return om_gather(b, x, OM_INTS(b, index), -1);
}

static om_value *zero_unless(om_builder *b, om_value *positive, om_value *y) {
    om_value *is_positive = om_by(b, "Greater", positive, 0);
    return OM_MAKE(b, "Where", is_positive, y, om_like(b, 0, y));
}

// Where channels tie for the largest, the first counts.
static om_value *rgb_to_hsv(om_builder *b, om_value *x) {
    om_value *wide = om_tf_wide(b, x), *rgb[3], *hue = NULL;
    for (int i = 0; i < 3; i++)
        rgb[i] = channel(b, wide, i);
    om_value *value = om_make(b, "Max", rgb, 3);
    om_value *range = OM_MAKE(b, "Sub", value, om_make(b, "Min", rgb, 3));
    for (int i = 3; i-- > 0;) {
        om_value *lean = OM_MAKE(b, "Sub", rgb[(i + 1) % 3], rgb[(i + 2) % 3]);
        om_value *sixths = om_by(b, "Add", OM_MAKE(b, "Div", lean, range), 2 * i);
        hue = hue ? OM_MAKE(b, "Where", OM_MAKE(b, "Equal", rgb[i], value), sixths, hue) : sixths;
    }
    hue = zero_unless(b, range, om_by(b, "Div", hue, 6));
    hue = OM_MAKE(b, "Add", hue, om_cast_like(b, om_by(b, "Less", hue, 0), hue));
    om_value *saturation = zero_unless(b, value, OM_MAKE(b, "Div", range, value));
    return om_tf_rounded(b, om_concat(b, -1, OM_IN(hue, saturation, value)), x);
}

// Each channel is a trapezoid over the hue: a clipped distance from its middle.
static om_value *hsv_to_rgb(om_builder *b, om_value *x) {
    static const float MIDDLE[] = {3, 2, 4}, SLOPE[] = {1, -1, -1}, START[] = {-1, 2, 2};
    om_value *wide = om_tf_wide(b, x), *y = om_scaled(b, channel(b, wide, 0), 6);
    y = OM_MAKE(b, "Abs", OM_MAKE(b, "Sub", y, om_cast_like(b, om_floats(b, MIDDLE, 3), wide)));
    y = OM_MAKE(b, "Mul", y, om_cast_like(b, om_floats(b, SLOPE, 3), wide));
    y = OM_MAKE(b, "Add", y, om_cast_like(b, om_floats(b, START, 3), wide));
    y = om_by(b, "Sub", om_by(b, "Min", om_by(b, "Max", y, 0), 1), 1);
    y = om_by(b, "Add", OM_MAKE(b, "Mul", y, channel(b, wide, 1)), 1);
    return om_tf_rounded(b, OM_MAKE(b, "Mul", y, channel(b, wide, 2)), x);
}

// The windows along one of an image's axes.
typedef struct sweep {
    int64_t taps, stride, rate, count;
    int64_t before, after; // padding
} sweep;

static int64_t listed(const om_builder *b, const char *name, int axis) {
    const om_attr *list = om_node_own_attr(b->node, name);
    return list && list->kind == OM_ATTR_INTS && list->count == 4 ? list->ints[axis] : 0;
}

// Obstructs unless all is fixed and small.
static sweep sweep_along(om_builder *b, int axis, int64_t taps) {
    enum { MOST_TAPS = 16, LONGEST = 1 << 20 };
    int64_t size = om_fact_dim(b->facts, b->node->inputs[0], axis);
    sweep s = {
        .taps = taps, .stride = listed(b, "strides", axis), .rate = listed(b, "rates", axis)};
    if (size < 1 || size > LONGEST || taps < 1 || taps > MOST_TAPS || s.stride < 1 ||
        s.stride > LONGEST || s.rate < 1 || s.rate > LONGEST) {
        om_obstruct(b, "it needs an image of a fixed size, and a window of at most %d", MOST_TAPS);
        return (sweep){0};
    }
    int64_t extent = (taps - 1) * s.rate + 1;
    bool pads = om_string_is(b->node, "padding", "", "SAME");
    s.count = (size - (pads ? 1 : extent) + s.stride) / s.stride;
    int64_t missing = (s.count - 1) * s.stride + extent - size;
    s.before = pads && missing > 0 ? missing / 2 : 0;
    s.after = pads && missing > 0 ? missing - s.before : 0;
    if (s.count < 1)
        om_obstruct(b, "its window is larger than the image");
    return s;
}

// For each place in the window, row by row, the pixel there of every window. NULL if obstructed.
static om_value **window_pixels(om_builder *b, om_value *x, sweep down, sweep across, double fill) {
    if (b->obstacle)
        return NULL;
    if (down.after || across.after)
        x = OM_MAKE(b, "Pad", x,
                    OM_INTS(b, 0, down.before, across.before, 0, 0, down.after, across.after, 0),
                    om_like(b, fill, x));
    om_value **pixels = OM_ARRAY(b->ctx, om_value *, (size_t)(down.taps * across.taps));
    for (int64_t i = 0; i < down.taps * across.taps; i++) {
        int64_t top = i / across.taps * down.rate, left = i % across.taps * across.rate;
        om_value *ends = OM_INTS(b, top + (down.count - 1) * down.stride + 1,
                                 left + (across.count - 1) * across.stride + 1);
        pixels[i] = OM_MAKE(b, "Slice", x, OM_INTS(b, top, left), ends, OM_INTS(b, 1, 2),
                            OM_INTS(b, down.stride, across.stride));
    }
    return pixels;
}

static om_value *patches(om_builder *b, om_value *x) {
    sweep down = sweep_along(b, 1, listed(b, "ksizes", 1));
    sweep across = sweep_along(b, 2, listed(b, "ksizes", 2));
    om_value **pixels = window_pixels(b, x, down, across, 0);
    return pixels ? om_concat(b, 3, pixels, (size_t)(down.taps * across.taps)) : NULL;
}

static om_value *dilate(om_builder *b, om_value *x) {
    om_value *filter = b->node->inputs[1], *y = NULL;
    sweep down = sweep_along(b, 1, om_fact_dim(b->facts, filter, 0));
    sweep across = sweep_along(b, 2, om_fact_dim(b->facts, filter, 1));
    if ((down.after || across.after) && om_type_kind(om_fact_type(b->facts, x)) != OM_KIND_FLOATING)
        return om_obstruct(b, "with padding, only floats are covered");
    om_value **pixels = window_pixels(b, x, down, across, -INFINITY);
    if (!pixels)
        return NULL;
    filter = OM_MAKE(b, "Reshape", filter, OM_INTS(b, down.taps * across.taps, -1));
    for (int64_t i = 0; i < down.taps * across.taps; i++) {
        om_value *sum = OM_MAKE(b, "Add", pixels[i], om_gather(b, filter, OM_INTS(b, i), 0));
        y = y ? OM_MAKE(b, "Max", y, sum) : sum;
    }
    return y;
}

const om_rewrite om_tensorflow_image_rules[] = {
    OM_LEFTOVER(Dilation2D, 2, dilate, "the Max of shifted images"),
    OM_LEFTOVER(ExtractImagePatches, 1, patches, "a Concat of shifted images"),
    OM_LEFTOVER(HSVToRGB, 1, hsv_to_rgb, "arithmetic on the channels"),
    OM_LEFTOVER(RGBToHSV, 1, rgb_to_hsv, "arithmetic on the channels"),
    OM_LEFTOVER(ResizeBilinear, 2, resize_bilinear, "Resize, in float"),
    OM_LEFTOVER(ResizeNearestNeighbor, 2, resize_nearest, "a Gather of rows and of columns"),
    {0},
};
