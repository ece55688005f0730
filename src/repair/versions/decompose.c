// Operators written out in simpler ones, for an opset that does not have them yet, or no longer.
#include "ir/shape.h"
#include "repair/versions/steps.h"

static om_value *apply(om_conversion *c, const char *op_type, om_value *x) {
    return om_emit(om_before(c->node), op_type, x->type, OM_IN(x));
}

static om_value *combine(om_conversion *c, const char *op_type, om_value *x, om_value *y) {
    return om_emit(om_before(c->node), op_type, x->type, OM_IN(x, y));
}

// `x` has the type of the node's first input.
static om_value *with_number(om_conversion *c, const char *op_type, om_value *x, double number) {
    return combine(c, op_type, x, om_emit_like(c, number, c->node->inputs[0]));
}

static double number_of(const om_conversion *c, const char *name, float fallback) {
    return om_attr_float(c->node, name, fallback);
}

static om_value *gelu(om_conversion *c, om_value *x) {
    om_value *gate;
    if (om_string_is(c->node, "approximate", "", "tanh")) {
        om_value *cube = combine(c, "Mul", combine(c, "Mul", x, x), x);
        om_value *inner = combine(c, "Add", x, with_number(c, "Mul", cube, 0.044715));
        gate = apply(c, "Tanh", with_number(c, "Mul", inner, 0.7978845608028654));
    } else {
        gate = apply(c, "Erf", with_number(c, "Div", x, 1.4142135623730951));
    }
    om_value *half = with_number(c, "Mul", x, 0.5);
    return combine(c, "Mul", half, with_number(c, "Add", gate, 1));
}

static om_value *swish(om_conversion *c, om_value *x) {
    double alpha = number_of(c, "alpha", 1);
    return combine(c, "Mul", x,
                   apply(c, "Sigmoid", alpha == 1 ? x : with_number(c, "Mul", x, alpha)));
}

static om_value *geglu(om_conversion *c, om_value *x) {
    return combine(c, "Mul", gelu(c, x), c->node->inputs[1]);
}

static om_value *swiglu(om_conversion *c, om_value *x) {
    return combine(c, "Mul", swish(c, x), c->node->inputs[1]);
}

static om_value *hard_swish(om_conversion *c, om_value *x) {
    om_value *gate = apply(c, "HardSigmoid", x);
    om_node_set_attr(gate->producer, "alpha", OM_ATTR_FLOAT)->f = 1.0F / 6;
    return combine(c, "Mul", x, gate);
}

static om_value *mish(om_conversion *c, om_value *x) {
    return combine(c, "Mul", x, apply(c, "Tanh", apply(c, "Softplus", x)));
}

static om_value *celu(om_conversion *c, om_value *x) {
    double alpha = number_of(c, "alpha", 1);
    if (alpha <= 0)
        return NULL;
    return with_number(c, "Mul", apply(c, "Elu", with_number(c, "Div", x, alpha)), alpha);
}

// Not the negation of the opposite, which is wrong for NaN.
static om_value *compare_or_equal(om_conversion *c, om_value *x) {
    om_site site = om_before(c->node);
    om_value *y = c->node->inputs[1];
    const char *strict = c->node->op == OM_OP_LessOrEqual ? "Less" : "Greater";
    om_value *unequal = om_emit(site, strict, OM_BOOL, OM_IN(x, y));
    return combine(c, "Or", unequal, om_emit(site, "Equal", OM_BOOL, OM_IN(x, y)));
}

static om_value *stashed(om_conversion *c, om_value *x) {
    int64_t stash = om_attr_int(c->node, "stash_type", OM_FLOAT);
    if (stash != OM_FLOAT && stash != OM_DOUBLE)
        om_obstruct(c, "its stash_type is neither float nor double");
    om_elem elem = stash == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT;
    om_value *wide = om_emit(om_before(c->node), "Cast", elem, OM_IN(x));
    om_set_int(wide->producer, "to", elem);
    return wide;
}

// Divides by the root of the mean square along `axes`, after taking the mean away if `centres`.
static om_value *standardize(om_conversion *c, om_value *x, const int64_t *axes, size_t count,
                             bool centres) {
    if (centres)
        x = combine(c, "Sub", x, om_emit_along(c, "ReduceMean", x, axes, count));
    om_value *square = om_emit_along(c, "ReduceMean", combine(c, "Mul", x, x), axes, count);
    om_value *epsilon =
        om_emit_scalar(om_before(c->node), om_type_elem(x->type), number_of(c, "epsilon", 1e-5F));
    return combine(c, "Div", x, apply(c, "Sqrt", combine(c, "Add", square, epsilon)));
}

static om_value *layer_norm(om_conversion *c, om_value *x) {
    om_node *node = c->node;
    int64_t axis = om_attr_int(node, "axis", -1), axes[OM_MAX_SHAPE_RANK];
    if (axis >= 0 && om_known_rank(c, 0) >= 0)
        axis -= om_known_rank(c, 0);
    if (axis >= 0 || axis < -OM_MAX_SHAPE_RANK)
        return NULL;
    for (int64_t i = axis; i < 0; i++)
        axes[i - axis] = i;
    bool centres = node->op == OM_OP_LayerNormalization;
    om_value *y = standardize(c, stashed(c, x), axes, (size_t)-axis, centres);
    y = combine(c, "Mul", om_emit_cast_like(c, om_before(node), y, node->inputs[1]),
                node->inputs[1]);
    return om_node_input(node, 2) ? combine(c, "Add", y, node->inputs[2]) : y;
}

static om_value *in_rows(om_conversion *c, om_value *x, int64_t rows) {
    return combine(c, "Reshape", x,
                   om_emit_ints(om_before(c->node), (const int64_t[]){0, rows, -1}, 3));
}

static om_value *group_norm(om_conversion *c, om_value *x) {
    om_node *node = c->node;
    om_site site = om_before(node);
    om_value *sizes = om_emit(site, "Shape", OM_INT64, OM_IN(x));
    om_value *y = in_rows(c, stashed(c, x), om_attr_int(node, "num_groups", 1));
    y = om_emit_cast_like(c, site, standardize(c, y, (const int64_t[]){2}, 1, true), x);
    if (node->schema->since >= 21)
        y = in_rows(c, combine(c, "Reshape", y, sizes), 0);
    for (size_t input = 1; input <= 2; input++)
        y = combine(c, input == 1 ? "Mul" : "Add", y,
                    om_emit_along(c, "Unsqueeze", node->inputs[input], (const int64_t[]){1}, 1));
    return combine(c, "Reshape", y, sizes);
}

static om_value *affine(om_conversion *c, om_value *x) {
    om_value *scaled = with_number(c, "Mul", x, number_of(c, "alpha", 1));
    return with_number(c, "Add", scaled, number_of(c, "beta", 0));
}

static om_value *scale(om_conversion *c, om_value *x) {
    return with_number(c, "Mul", x, number_of(c, "scale", 1));
}

static om_value *image_scaler(om_conversion *c, om_value *x) {
    const om_attr *bias = om_node_own_attr(c->node, "bias");
    om_value *scaled = scale(c, x);
    if (!bias || !bias->count)
        return scaled;
    om_value *offsets = om_emit_trailing_ones(c, om_emit_floats(c, bias->floats, bias->count), 2);
    return combine(c, "Add", scaled, om_emit_cast_like(c, om_before(c->node), offsets, x));
}

// alpha * f(beta * x)
static om_value *scaled_activation(om_conversion *c, om_value *x) {
    if (!om_node_own_attr(c->node, "alpha") || !om_node_own_attr(c->node, "beta"))
        return NULL;
    const char *activation = om_str_is(c->node->op_type, "ScaledTanh") ? "Tanh" : "Softplus";
    om_value *y = apply(c, activation, with_number(c, "Mul", x, number_of(c, "beta", 1)));
    return with_number(c, "Mul", y, number_of(c, "alpha", 1));
}

// border is left, top, right, bottom; scale, if given, is the height and width to keep.
static om_value *crop(om_conversion *c, om_value *x) {
    const om_attr *border = om_node_own_attr(c->node, "border");
    const om_attr *kept = om_node_own_attr(c->node, "scale");
    if (!border || border->count != 4 || (kept && kept->count && kept->count != 2))
        return NULL;
    int64_t starts[2], ends[2];
    for (size_t i = 0; i < 2; i++) {
        int64_t margin = border->ints[3 - i];
        starts[i] = border->ints[1 - i];
        ends[i] = margin > 0 ? -margin : INT64_MAX;
        if (margin < 0 || starts[i] < 0 ||
            (kept && kept->count && __builtin_add_overflow(starts[i], kept->ints[i], &ends[i])))
            return NULL;
    }
    om_value *y = apply(c, "Slice", x);
    om_node_set_ints(y->producer, "starts", starts, 2);
    om_node_set_ints(y->producer, "ends", ends, 2);
    om_node_set_ints(y->producer, "axes", (const int64_t[]){2, 3}, 2);
    om_convert_helper(c, y, 1);
    return y;
}

static om_value *dynamic_slice(om_conversion *c, om_value *x) {
    return om_emit(om_before(c->node), "Slice", x->type, c->node->inputs, c->node->input_count);
}

static const struct recipe {
    const char *op_type;
    om_value *(*build)(om_conversion *c, om_value *x);
} RECIPES[] = {
    {"Celu", celu},
    {"GeGLU", geglu},
    {"Gelu", gelu},
    {"GreaterOrEqual", compare_or_equal},
    {"GroupNormalization", group_norm},
    {"HardSwish", hard_swish},
    {"LayerNormalization", layer_norm},
    {"LessOrEqual", compare_or_equal},
    {"Mish", mish},
    {"RMSNormalization", layer_norm},
    {"SwiGLU", swiglu},
    {"Swish", swish},
    // Experiments of the first opsets, which ONNX Runtime keeps up to opset 9.
    {"Affine", affine},
    {"Crop", crop},
    {"DynamicSlice", dynamic_slice},
    {"ImageScaler", image_scaler},
    {"ParametricSoftplus", scaled_activation},
    {"Scale", scale},
    {"ScaledTanh", scaled_activation},
};

om_value *om_decompose(om_conversion *c) {
    enum { FIRST_TO_BROADCAST = 7 };
    om_value *x = om_node_input(c->node, 0);
    if (!x || !om_node_output(c->node, 0) || c->opset < FIRST_TO_BROADCAST)
        return NULL;
    for (size_t i = 0; i < OM_COUNT(RECIPES); i++)
        if (om_str_is(c->node->op_type, RECIPES[i].op_type))
            return RECIPES[i].build(c, x);
    return NULL;
}
