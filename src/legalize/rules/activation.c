// Activations, by their formulas.
#include "legalize/rules.h"

static double alpha_of(const om_builder *b, float fallback) {
    return om_attr_float(b->node, "alpha", fallback);
}

static om_value *if_negative(om_builder *b, om_value *x, om_value *replacement) {
    return OM_MAKE(b, "Where", om_by(b, "Less", x, 0), replacement, x);
}

static om_value *relu(om_builder *b, om_value *x) {
    return if_negative(b, x, om_like(b, 0, x));
}

static om_value *leaky_relu(om_builder *b, om_value *x) {
    return if_negative(b, x, om_by(b, "Mul", x, alpha_of(b, 0.01F)));
}

static om_value *prelu(om_builder *b, om_value *x) {
    return if_negative(b, x, OM_MAKE(b, "Mul", x, b->node->inputs[1]));
}

static om_value *thresholded_relu(om_builder *b, om_value *x) {
    return OM_MAKE(b, "Where", om_by(b, "Greater", x, alpha_of(b, 1)), x, om_like(b, 0, x));
}

static om_value *exponential(om_builder *b, om_value *x, double alpha) {
    return if_negative(b, x, om_scaled(b, om_by(b, "Sub", OM_MAKE(b, "Exp", x), 1), alpha));
}

static om_value *elu(om_builder *b, om_value *x) {
    return exponential(b, x, alpha_of(b, 1));
}

static om_value *selu(om_builder *b, om_value *x) {
    return om_scaled(b, exponential(b, x, alpha_of(b, 1.67326319F)),
                     om_attr_float(b->node, "gamma", 1.05070102F));
}

static om_value *celu(om_builder *b, om_value *x) {
    double alpha = alpha_of(b, 1);
    if (alpha <= 0 || om_type_kind(x->type) == OM_KIND_INTEGER)
        return NULL;
    return om_scaled(b, OM_MAKE(b, "Elu", om_by(b, "Div", x, alpha)), alpha);
}

static om_value *clipped_line(om_builder *b, om_value *x, double slope, double offset) {
    om_value *line = om_by(b, "Add", om_scaled(b, x, slope), offset);
    return OM_MAKE(b, "Clip", line, om_like(b, 0, x), om_like(b, 1, x));
}

static om_value *hard_sigmoid(om_builder *b, om_value *x) {
    return clipped_line(b, x, alpha_of(b, 0.2F), om_attr_float(b->node, "beta", 0.5F));
}

// An attribute holds a sixth only as a float.
static om_value *hard_swish(om_builder *b, om_value *x) {
    return OM_MAKE(b, "Mul", x,
                   x->type == OM_DOUBLE
                       ? clipped_line(b, x, 1.0 / 6, 0.5)
                       : om_with_float(OM_MAKE(b, "HardSigmoid", x), "alpha", 1.0 / 6));
}

// max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
static om_value *softplus(om_builder *b, om_value *x) {
    om_value *tail = OM_MAKE(b, "Exp", OM_MAKE(b, "Neg", OM_MAKE(b, "Abs", x)));
    om_value *bend = OM_MAKE(b, "Log", om_by(b, "Add", tail, 1));
    return OM_MAKE(b, "Add", relu(b, x), bend);
}

static om_value *softsign(om_builder *b, om_value *x) {
    return OM_MAKE(b, "Div", x, om_by(b, "Add", OM_MAKE(b, "Abs", x), 1));
}

static om_value *mish(om_builder *b, om_value *x) {
    return OM_MAKE(b, "Mul", x, OM_MAKE(b, "Tanh", OM_MAKE(b, "Softplus", x)));
}

static om_value *gelu(om_builder *b, om_value *x) {
    static const double SQRT_2 = 1.4142135623730951, SQRT_2_OVER_PI = 0.7978845608028654;
    om_value *gate;
    if (om_string_is(b->node, "approximate", "", "tanh")) {
        om_value *cube = OM_MAKE(b, "Mul", OM_MAKE(b, "Mul", x, x), x);
        om_value *inner = OM_MAKE(b, "Add", x, om_by(b, "Mul", cube, 0.044715));
        gate = OM_MAKE(b, "Tanh", om_by(b, "Mul", inner, SQRT_2_OVER_PI));
    } else {
        gate = OM_MAKE(b, "Erf", om_by(b, "Div", x, SQRT_2));
    }
    om_value *half = om_by(b, "Mul", x, 0.5);
    return OM_MAKE(b, "Mul", half, om_by(b, "Add", gate, 1));
}

static om_value *swish(om_builder *b, om_value *x) {
    return OM_MAKE(b, "Mul", x, OM_MAKE(b, "Sigmoid", om_scaled(b, x, alpha_of(b, 1))));
}

static om_value *geglu(om_builder *b, om_value *x) {
    return OM_MAKE(b, "Mul", gelu(b, x), b->node->inputs[1]);
}

static om_value *swiglu(om_builder *b, om_value *x) {
    return OM_MAKE(b, "Mul", swish(b, x), b->node->inputs[1]);
}

const om_rewrite om_activation_rules[] = {
    OM_RULE(Celu, celu, "Elu, scaled"),
    OM_RULE_ON(OM_FLOATS, Elu, elu, "its formula"),
    OM_RULE(GeGLU, geglu, "its formula"),
    OM_RULE(Gelu, gelu, "its formula"),
    OM_RULE_ON(OM_FLOATS, HardSigmoid, hard_sigmoid, "its formula"),
    OM_RULE(HardSwish, hard_swish, "its formula"),
    OM_RULE_ON(OM_FLOATS, LeakyRelu, leaky_relu, "Where(x < 0, alpha * x, x)"),
    OM_RULE(Mish, mish, "x * Tanh(Softplus(x))"),
    OM_RULE(PRelu, prelu, "Where(x < 0, slope * x, x)"),
    OM_RULE(Relu, relu, "Where(x < 0, 0, x)"),
    OM_RULE_ON(OM_FLOATS, Selu, selu, "its formula"),
    OM_RULE_ON(OM_FLOATS, Softplus, softplus, "its formula"),
    OM_RULE_ON(OM_FLOATS, Softsign, softsign, "its formula"),
    OM_RULE(SwiGLU, swiglu, "its formula"),
    OM_RULE(Swish, swish, "x * Sigmoid(alpha * x)"),
    OM_RULE(ThresholdedRelu, thresholded_relu, "Where(x > alpha, x, 0)"),
    {0},
};
