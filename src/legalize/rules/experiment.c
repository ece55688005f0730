// Experiments of the first opsets, which ONNX Runtime keeps up to opset 9.
#include "legalize/rules.h"

static om_value *affine(om_builder *b, om_value *x) {
    om_value *scaled = om_scaled(b, x, om_attr_float(b->node, "alpha", 1));
    return om_by(b, "Add", scaled, om_attr_float(b->node, "beta", 0));
}

static om_value *scale(om_builder *b, om_value *x) {
    return om_scaled(b, x, om_attr_float(b->node, "scale", 1));
}

static om_value *image_scaler(om_builder *b, om_value *x) {
    const om_attr *bias = om_node_own_attr(b->node, "bias");
    om_value *scaled = scale(b, x);
    if (!bias || !bias->count)
        return scaled;
    om_value *offsets = om_cast_like(b, om_floats(b, bias->floats, bias->count), x);
    return OM_MAKE(b, "Add", scaled, om_trailing_ones(b, offsets, 2));
}

// alpha * f(beta * x)
static om_value *scaled_activation(om_builder *b, om_value *x) {
    if (!om_node_own_attr(b->node, "alpha") || !om_node_own_attr(b->node, "beta"))
        return NULL;
    const char *activation = om_str_is(b->node->op_type, "ScaledTanh") ? "Tanh" : "Softplus";
    om_value *y = OM_MAKE(b, activation, om_scaled(b, x, om_attr_float(b->node, "beta", 1)));
    return om_scaled(b, y, om_attr_float(b->node, "alpha", 1));
}

// border is left, top, right, bottom; scale, if given, is the height and width to keep.
static om_value *crop(om_builder *b, om_value *x) {
    const om_attr *border = om_node_own_attr(b->node, "border");
    const om_attr *kept = om_node_own_attr(b->node, "scale");
    if (!border || border->count != 4 || (kept && kept->count && kept->count != 2))
        return NULL;
    for (size_t i = 0; i < 2; i++) {
        int64_t margin = border->ints[3 - i], start = border->ints[1 - i];
        int64_t length = kept && kept->count ? kept->ints[i] : 0;
        if (margin < 0 || start < 0 || length > INT64_MAX - start)
            return NULL;
        int64_t end = kept && kept->count ? start + length : margin ? -margin : INT64_MAX;
        x = om_slice(b, x, (int64_t)i + 2, start, end);
    }
    return x;
}

static om_value *dynamic_slice(om_builder *b, om_value *x) {
    (void)x;
    return om_make(b, "Slice", b->node->inputs, b->node->input_count);
}

const om_rewrite om_experiment_rules[] = {
    OM_RULE(Affine, affine, "Mul and Add"),
    OM_RULE(Crop, crop, "Slice"),
    OM_RULE(DynamicSlice, dynamic_slice, "Slice"),
    OM_RULE(ImageScaler, image_scaler, "Mul and Add"),
    OM_RULE(ParametricSoftplus, scaled_activation, "Softplus, scaled"),
    OM_RULE(Scale, scale, "Mul"),
    OM_RULE(ScaledTanh, scaled_activation, "Tanh, scaled"),
    {0},
};
