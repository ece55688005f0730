// Operators that sample an image between its pixels.
#include "legalize/rules.h"

enum { MOST_AXES = 3, MOST_TAPS = 4 };

// A pixel that a sample draws on, along one axis or several.
typedef struct tap {
    om_value *index;
    om_value *weight;    // NULL for 1
    om_value *is_inside; // NULL if it always counts
} tap;

typedef struct sampler {
    om_value *pixels, *spread; // [batch, channels, all pixels], and the shape of a result
    om_value *sizes[MOST_AXES];
    tap taps[MOST_AXES][MOST_TAPS];
    int axes, count;
} sampler;

static bool aligns_corners(const om_builder *b) {
    return om_attr_int(b->node, "align_corners", 0) != 0;
}

// Mirrors at the centres of the outer pixels, or at their edges.
static om_value *reflected(om_builder *b, om_value *place, om_value *size) {
    double low = aligns_corners(b) ? 0 : -0.5;
    om_value *span = aligns_corners(b) ? om_by(b, "Max", om_by(b, "Sub", size, 1), 1) : size;
    om_value *period = om_by(b, "Mul", span, 2), *from_low = om_by(b, "Sub", place, low);
    om_value *whole = OM_MAKE(b, "Floor", OM_MAKE(b, "Div", from_low, period));
    om_value *phase = OM_MAKE(b, "Sub", from_low, OM_MAKE(b, "Mul", whole, period));
    om_value *to_far_end = OM_MAKE(b, "Abs", OM_MAKE(b, "Sub", phase, span));
    return om_by(b, "Add", OM_MAKE(b, "Sub", span, to_far_end), low);
}

// Even a NaN must give an index within the image.
static tap tap_at(om_builder *b, om_value *place, om_value *size, om_value *weight) {
    if (om_string_is(b->node, "padding_mode", "", "reflection"))
        place = reflected(b, place, size);
    om_value *is_past_start = om_by(b, "Greater", place, -0.5);
    om_value *within = OM_MAKE(b, "Where", is_past_start, place, om_like(b, 0, place));
    within = OM_MAKE(b, "Min", within, om_by(b, "Sub", size, 1));
    tap found = {om_cast(b, within, OM_INT64), weight, NULL};
    if (om_string_is(b->node, "padding_mode", "zeros", "zeros"))
        found.is_inside = OM_MAKE(b, "And", is_past_start, OM_MAKE(b, "Less", place, size));
    return found;
}

// Keys' kernel with a = -0.75, at a distance up to 1, or from 1 to 2.
static om_value *cubic_weight(om_builder *b, om_value *distance, bool is_near) {
    static const double TERMS[2][4] = {{-0.75, 3.75, -6, 3}, {1.25, -2.25, 0, 1}};
    om_value *sum = om_like(b, TERMS[is_near][0], distance);
    for (size_t i = 1; i < 4; i++)
        sum = om_by(b, "Add", OM_MAKE(b, "Mul", sum, distance), TERMS[is_near][i]);
    return sum;
}

static void find_taps(om_builder *b, sampler *s, int axis, om_value *coordinate) {
    om_value *size = om_cast_like(b, s->sizes[axis], coordinate);
    om_value *place = om_by(b, "Add", coordinate, 1);
    place = aligns_corners(b)
                ? OM_MAKE(b, "Mul", om_by(b, "Div", place, 2), om_by(b, "Sub", size, 1))
                : om_by(b, "Div", om_by(b, "Sub", OM_MAKE(b, "Mul", place, size), 1), 2);
    om_value *below = OM_MAKE(b, s->count == 1 ? "Round" : "Floor", place);
    for (int i = 0; i < s->count; i++) {
        int offset = i - (s->count == 4);
        om_value *pixel = offset ? om_by(b, "Add", below, offset) : below, *weight = NULL;
        om_value *distance = OM_MAKE(b, "Abs", OM_MAKE(b, "Sub", place, pixel));
        if (s->count == 2)
            weight = OM_MAKE(b, "Sub", om_like(b, 1, distance), distance);
        else if (s->count == 4)
            weight = cubic_weight(b, distance, offset == 0 || offset == 1);
        s->taps[axis][i] = tap_at(b, pixel, size, weight);
    }
}

// The weighted sum over the taps of the axes from `axis` on.
static om_value *sum_taps(om_builder *b, const sampler *s, int axis, tap outer) {
    if (axis == s->axes || axis == MOST_AXES) {
        om_value *places = OM_MAKE(b, "Expand", outer.index, s->spread);
        om_value *y = om_with_int(OM_MAKE(b, "GatherElements", s->pixels, places), "axis", 2);
        return outer.is_inside ? OM_MAKE(b, "Where", outer.is_inside, y, om_like(b, 0, y)) : y;
    }
    om_value *row = axis ? OM_MAKE(b, "Mul", outer.index, s->sizes[axis]) : NULL, *sum = NULL;
    for (int i = 0; i < s->count; i++) {
        tap own = s->taps[axis][i];
        own.index = om_joined(b, "Add", row, own.index);
        own.is_inside = om_joined(b, "And", outer.is_inside, own.is_inside);
        om_value *term = sum_taps(b, s, axis + 1, own);
        if (own.weight)
            term = OM_MAKE(b, "Mul", term, om_cast_like(b, own.weight, term));
        sum = om_joined(b, "Add", sum, term);
    }
    return sum;
}

static om_value *grid_sample(om_builder *b, om_value *x) {
    om_value *grid = b->node->inputs[1];
    int rank = om_fact_rank(b->facts, x);
    sampler s = {.axes = (rank < 0 ? om_known_rank(b, 1) : rank) - 2};
    s.count = om_string_is(b->node, "mode", "", "nearest") ? 1
              : om_string_is(b->node, "mode", "", "cubic") ? 4
                                                           : 2;
    if (s.axes < 1 || s.axes > MOST_AXES)
        return NULL;
    // A half holds whole numbers only up to 2048.
    om_value *points = om_cast(b, grid, grid->type == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT);
    points = OM_MAKE(b, "Reshape", points, OM_INTS(b, 0, -1, s.axes));
    points = om_transpose(b, points, OM_LIST(0, 2, 1));
    for (int axis = 0; axis < s.axes; axis++) {
        s.sizes[axis] = om_size_of(b, x, axis + 2);
        find_taps(b, &s, axis, om_slice(b, points, 1, s.axes - 1 - axis, s.axes - axis));
    }
    s.pixels = OM_MAKE(b, "Reshape", x, OM_INTS(b, 0, 0, -1));
    s.spread = om_concat(b, 0, OM_IN(om_sizes_of(b, x, 0, 2), OM_INTS(b, 1)));
    om_value *sizes = om_concat(b, 0, OM_IN(OM_INTS(b, 0, 0), om_sizes_of(b, grid, 1, -1)));
    return OM_MAKE(b, "Reshape", sum_taps(b, &s, 0, (tap){0}), sizes);
}

// The sum of each axis's coordinate times its column of theta, and the last column.
static om_value *affine_grid(om_builder *b, om_value *theta) {
    int64_t axes = om_fact_dim(b->facts, theta, 1);
    if (axes < 0)
        axes = om_fact_dim(b->facts, b->node->inputs[1], 0) - 2;
    if (axes != 2 && axes != 3)
        return om_obstruct(b, "the number of its axes is unknown");
    om_value *spread = axes == 2 ? OM_INTS(b, 1, 2) : OM_INTS(b, 1, 2, 3), *sum = NULL;
    for (int64_t column = 0; column <= axes; column++) {
        om_value *term = om_gather(b, theta, om_scalar(b, OM_INT64, (double)column), 2);
        term = OM_MAKE(b, "Unsqueeze", term, spread);
        if (column < axes) {
            om_value *count = om_scalar(b, OM_INT64, (double)(axes + 1 - column));
            count = om_gather(b, b->node->inputs[1], count, 0);
            om_value *steps = om_by(b, "Mul", om_cast_like(b, om_iota(b, count), theta), 2);
            om_value *size = om_cast_like(b, count, theta);
            steps = aligns_corners(b)
                        ? OM_MAKE(b, "Div", steps, om_by(b, "Max", om_by(b, "Sub", size, 1), 1))
                        : OM_MAKE(b, "Div", om_by(b, "Add", steps, 1), size);
            steps = om_trailing_ones(b, om_by(b, "Sub", steps, 1), (int)column + 1);
            term = OM_MAKE(b, "Mul", term, steps);
        }
        sum = om_joined(b, "Add", sum, term);
    }
    return sum;
}

// The older form also widens a box that is smaller than a pixel.
static om_value *shifted_boxes(om_builder *b, om_value *x) {
    static const char MODE[] = "coordinate_transformation_mode";
    (void)x;
    om_node *node = b->node;
    if (!om_string_is(node, MODE, "half_pixel", "half_pixel"))
        return NULL;
    om_weaken(b, OM_LOSSY);
    double shift = 0.5 / om_attr_float(node, "spatial_scale", 1);
    om_node_set_input(node, 1, om_by(b, "Sub", node->inputs[1], shift));
    return om_with_text(node->outputs[0], MODE, "output_half_pixel");
}

// Where a DeformConv samples along one axis, as GridSample takes it. `offsets` is
// [images, kernel rows, kernel columns, 2, rows, columns].
static om_value *deformed(om_builder *b, om_value *x, om_value *offsets, size_t axis) {
    int later = 1 - (int)axis;
    om_value *taps = om_iota(b, om_size_of(b, b->node->inputs[1], 2 + (int64_t)axis));
    om_value *steps = om_iota(b, om_size_of(b, b->node->inputs[2], 2 + (int64_t)axis));
    taps = om_scaled(b, taps, (double)om_listed_or(b->node, "dilations", axis, 1));
    steps = om_scaled(b, steps, (double)om_listed_or(b->node, "strides", axis, 1));
    om_value *place = OM_MAKE(b, "Add", om_trailing_ones(b, taps, 3 + later),
                              om_trailing_ones(b, steps, 1 + later));
    om_value *own = om_gather(b, offsets, om_scalar(b, OM_INT64, (double)axis), 3);
    place = OM_MAKE(b, "Add", om_cast_like(b, place, own), om_unsqueeze(b, own, 5));
    place = om_by(b, "Add", place, 0.5 - (double)om_listed_or(b->node, "pads", axis, 0));
    om_value *size = om_cast_like(b, om_size_of(b, x, 2 + (int64_t)axis), own);
    return om_by(b, "Sub", OM_MAKE(b, "Div", om_scaled(b, place, 2), size), 1);
}

// Samples each tap of the kernel into a channel of its own, and mixes those by a 1 x 1 Conv.
static om_value *deform_conv(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    om_value *weights = node->inputs[1], *mask = om_node_input(node, 4);
    int64_t groups = om_attr_int(node, "offset_group", 1);
    int64_t rows = om_fact_dim(b->facts, weights, 2), columns = om_fact_dim(b->facts, weights, 3);
    if (om_known_rank(b, 0) != 4 || groups < 1 || rows < 1 || columns < 1 || rows > INT16_MAX ||
        columns > INT16_MAX)
        return NULL;
    om_value *result = om_sizes_of(b, node->inputs[2], 2, 4);
    om_value *offsets = om_cast(b, node->inputs[2], x->type == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT);
    offsets = OM_MAKE(b, "Reshape", offsets,
                      om_concat(b, 0, OM_IN(OM_INTS(b, -1, rows, columns, 2), result)));
    om_value *grid = om_concat(b, 5, OM_IN(deformed(b, x, offsets, 1), deformed(b, x, offsets, 0)));
    grid = OM_MAKE(b, "Reshape", grid, OM_INTS(b, 0, rows * columns, -1, 2));
    om_value *channels = om_by(b, "Div", om_sizes_of(b, x, 1, 2), (double)groups);
    om_value *y = om_concat(b, 0, OM_IN(OM_INTS(b, -1), channels, om_sizes_of(b, x, 2, 4)));
    y = OM_MAKE(b, "GridSample", om_cast_like(b, OM_MAKE(b, "Reshape", x, y), grid), grid);
    y = om_cast_like(b, y, x);
    if (mask) {
        om_value *sizes = om_concat(b, 0, OM_IN(OM_INTS(b, -1, 1), om_sizes_of(b, grid, 1, 3)));
        y = OM_MAKE(b, "Mul", y, OM_MAKE(b, "Reshape", mask, sizes));
    }
    y = OM_MAKE(b, "Reshape", y,
                om_concat(b, 0, OM_IN(om_sizes_of(b, x, 0, 1), OM_INTS(b, -1), result)));
    weights = OM_MAKE(b, "Reshape", weights, OM_INTS(b, 0, -1, 1, 1));
    y = OM_MAKE(b, "Conv", y, weights, om_node_input(node, 3));
    return om_with_int(y, "group", om_attr_int(node, "group", 1));
}

const om_rewrite om_sampling_rules[] = {
    OM_RULE(AffineGrid, affine_grid, "products of theta and the pixels' coordinates"),
    OM_RULE_ON(OM_FLOATS, DeformConv, deform_conv, "GridSample and Conv"),
    OM_RULE_ON(OM_FLOATS, GridSample, grid_sample, "a weighted sum of GatherElements"),
    OM_RULE(RoiAlign, shifted_boxes, "the same on shifted boxes, of at least a pixel"),
    {0},
};
