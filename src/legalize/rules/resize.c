// Resize in the forms of older opsets, and without the operator.
#include "legalize/rules.h"

#include <math.h>

enum { SCALES = 2, SIZES = 3, LONGEST_AXIS = 1 << 16 };

static bool has_mode(const om_builder *b, const char *mode) {
    return om_string_is(b->node, "coordinate_transformation_mode", "half_pixel", mode);
}

static bool is_plain(const om_builder *b) {
    return !om_node_attr(b->node, "axes") &&
           om_string_is(b->node, "keep_aspect_ratio_policy", "stretch", "stretch");
}

// Lists the other axes too, as keeping their size.
static om_value *on_all_axes(om_builder *b, om_value *x) {
    om_node *node = b->node;
    const om_attr *axes = om_node_attr(node, "axes");
    int rank = axes ? om_known_rank(b, 0) : -1;
    if (rank < 0 || !om_string_is(node, "keep_aspect_ratio_policy", "stretch", "stretch") ||
        has_mode(b, "tf_crop_and_resize"))
        return NULL;
    size_t input = om_node_input(node, SIZES) ? SIZES : SCALES;
    om_value **parts = OM_ARRAY(b->ctx, om_value *, (size_t)rank);
    for (int axis = 0; axis < rank; axis++)
        parts[axis] =
            input == SIZES ? om_sizes_of(b, x, axis, axis + 1) : om_floats(b, &(float){1}, 1);
    for (size_t i = 0; i < axes->count; i++) {
        int axis = om_known_axis(b, axes->ints[i], rank);
        if (axis >= 0)
            parts[axis] = om_slice(b, node->inputs[input], 0, (int64_t)i, (int64_t)i + 1);
    }
    om_node_set_input(node, input, om_concat(b, 0, parts, (size_t)rank));
    om_node_set_input(node, 1, NULL);
    om_node_remove_attr(node, "axes");
    return node->outputs[0];
}

static om_value *upsample(om_builder *b, om_value *x) {
    om_node *node = b->node;
    bool is_linear = om_string_is(node, "mode", "", "linear");
    om_numbers scales;
    if (om_graph_opset(node->graph, node->domain) >= 10 || !is_plain(b) ||
        !has_mode(b, "asymmetric") || om_string_is(node, "mode", "", "cubic") ||
        !(is_linear || om_string_is(node, "nearest_mode", "", "floor")) ||
        om_node_input(node, SIZES) || !om_fact_numbers(b->facts, node->inputs[SCALES], &scales))
        return NULL;
    for (size_t i = 0; i < scales.count; i++)
        if (!(scales.reals[i] >= 1))
            return NULL;
    return om_with_text(OM_MAKE(b, "Upsample", x, node->inputs[SCALES]), "mode",
                        is_linear ? "linear" : "nearest");
}

// In float, as runtimes compute it: which pixel is nearest can hang on the last bit.
static float source_of(const om_builder *b, float place, float scale, float from, float to) {
    if (has_mode(b, "asymmetric"))
        return place / scale;
    if (has_mode(b, "tf_half_pixel_for_nn"))
        return (place + 0.5F) / scale;
    if (has_mode(b, "align_corners"))
        return to > 1 ? place * (from - 1) / (to - 1) : 0;
    if (has_mode(b, "pytorch_half_pixel") && to <= 1)
        return 0;
    float shift = has_mode(b, "half_pixel_symmetric") ? from / 2 * (1 - to / (scale * from)) : 0;
    return shift + (place + 0.5F) / scale - 0.5F;
}

static float nearest_to(const om_builder *b, float source) {
    om_str mode = om_attr_string(b->node, "nearest_mode", "round_prefer_floor");
    if (om_str_is(mode, "floor") || om_str_is(mode, "round_prefer_ceil"))
        return floorf(om_str_is(mode, "floor") ? source : source + 0.5F);
    return ceilf(om_str_is(mode, "ceil") ? source : source - 0.5F);
}

static om_value *nearest_along(om_builder *b, om_value *x, int axis, int64_t to, float scale) {
    float from = (float)om_fact_dim(b->facts, x, axis);
    int64_t *places = OM_ARRAY(b->ctx, int64_t, (size_t)to);
    for (int64_t i = 0; i < to; i++) {
        float place = nearest_to(b, source_of(b, (float)i, scale, from, (float)to));
        places[i] = (int64_t)fminf(fmaxf(place, 0), from - 1);
    }
    return om_gather(b, x, om_ints(b, places, (size_t)to), axis);
}

// A triangle, or Keys' cubic.
static double weight_at(const om_builder *b, double distance) {
    double a = om_attr_float(b->node, "cubic_coeff_a", -0.75F), d = fabs(distance);
    if (!om_string_is(b->node, "mode", "", "cubic"))
        return fmax(1 - d, 0);
    return d < 1   ? ((a + 2) * d - (a + 3)) * d * d + 1
           : d < 2 ? a * (((d - 5) * d + 8) * d - 4)
                   : 0;
}

// Antialiasing stretches the filter by as much as the axis shrinks.
static om_value *filtered_along(om_builder *b, om_value *x, int axis, int64_t to, float scale) {
    int64_t from = om_fact_dim(b->facts, x, axis);
    double squeeze = om_attr_int(b->node, "antialias", 0) ? fminf(scale, 1) : 1;
    double reach = (om_string_is(b->node, "mode", "", "cubic") ? 2 : 1) / squeeze;
    int64_t taps = (int64_t)ceil(2 * reach), dims[] = {to, taps};
    int64_t *places = OM_ARRAY(b->ctx, int64_t, (size_t)(to * taps));
    double *weights = OM_ARRAY(b->ctx, double, (size_t)(to * taps));
    for (int64_t i = 0; i < to; i++) {
        double source = source_of(b, (float)i, scale, (float)from, (float)to), sum = 0;
        int64_t place = (int64_t)floor(source - reach) + 1;
        for (int64_t k = i * taps; k < (i + 1) * taps; k++, place++) {
            places[k] = place < 0 ? 0 : place < from ? place : from - 1;
            if (places[k] == place || !om_attr_int(b->node, "exclude_outside", 0))
                sum += weights[k] = weight_at(b, ((double)place - source) * squeeze);
        }
        for (int64_t k = i * taps; sum != 0 && k < (i + 1) * taps; k++)
            weights[k] /= sum;
    }
    om_tensor *filter = om_tensor_of_reals(b->ctx, om_type_elem(x->type), 2, dims, weights);
    om_tensor *pixels = om_tensor_of_ints(b->ctx, OM_INT64, 2, dims, places);
    om_value *shares =
        om_trailing_ones(b, om_emit_tensor(b->site, filter), om_known_rank(b, 0) - 1 - axis);
    x = OM_MAKE(b, "Mul", om_gather(b, x, om_emit_tensor(b->site, pixels), axis), shares);
    return om_reduced(b, "ReduceSum", x, axis + 1);
}

// One axis after another, where the sizes that change are fixed.
static om_value *by_gathers(om_builder *b, om_value *x) {
    om_node *node = b->node;
    bool has_sizes = om_node_input(node, SIZES) != NULL;
    int rank = om_fact_rank(b->facts, x);
    om_numbers scales = {0};
    bool is_nearest = om_string_is(node, "mode", "nearest", "nearest");
    bool is_sampled = is_nearest || om_type_kind(x->type) == OM_KIND_FLOATING;
    if (!is_plain(b) || !is_sampled || has_mode(b, "tf_crop_and_resize") || rank < 0 ||
        !(has_sizes || (om_fact_numbers(b->facts, node->inputs[SCALES], &scales) &&
                        scales.count == (size_t)rank)))
        return NULL;
    om_value *y = x;
    for (int axis = 0; axis < rank; axis++) {
        int64_t from = om_fact_dim(b->facts, x, axis);
        int64_t to = om_fact_dim(b->facts, node->outputs[0], axis);
        if (has_sizes ? om_sizes_agree(b, x, axis, node->outputs[0], axis)
                      : scales.reals[axis] == 1)
            continue;
        if (from <= 0 || to <= 0 || from > LONGEST_AXIS || to > LONGEST_AXIS)
            return om_obstruct(b, "its way of sampling can be written out only for fixed sizes");
        // The specification then aligns with a fraction of a pixel, and runtimes with a whole one.
        if (!has_sizes && has_mode(b, "align_corners") &&
            (float)scales.reals[axis] * (float)from != (float)to)
            return NULL;
        float scale = has_sizes ? (float)to / (float)from : (float)scales.reals[axis];
        y = (is_nearest ? nearest_along : filtered_along)(b, y, axis, to, scale);
    }
    return y;
}

const om_rewrite om_resize_rules[] = {
    OM_RULE(Resize, on_all_axes, "a Resize of all axes"),
    OM_RULE(Resize, upsample, "Upsample"),
    OM_RULE(Resize, by_gathers, "a Gather along each axis"),
    {0},
};
