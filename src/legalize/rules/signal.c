// Fourier transforms, as products with a table of waves.
#include "legalize/rules.h"

#include "base/circle.h"

#include <math.h>

// The table grows with the square of this.
enum { LONGEST_TRANSFORM = 4096 };

static const double TURN = 6.283185307179586;

typedef struct transform {
    int64_t length;  // of the transform
    int64_t samples; // that it is given: those past `length` do not count
    int64_t parts;   // of a sample: 1 for real ones, 2 for complex ones
    int64_t bins;
} transform;

static transform transform_of(om_builder *b, int64_t length, int64_t samples, int64_t parts) {
    if (parts != 1 && parts != 2)
        om_obstruct(b, "its last axis does not tell whether it is real or complex");
    else if (length < 1 || samples < 1)
        om_obstruct(b, "the length of its transform is not fixed");
    else if (length > LONGEST_TRANSFORM || samples > LONGEST_TRANSFORM)
        om_obstruct(b, "its transform is longer than %d", LONGEST_TRANSFORM);
    bool is_halved = om_attr_int(b->node, "onesided", b->node->op == OM_OP_STFT) != 0;
    return (transform){length, samples, parts, is_halved ? length / 2 + 1 : length};
}

// [bins * 2, parts, samples]: what each part of a sample adds to each part of a bin.
static om_value *waves(om_builder *b, transform t, om_type type) {
    bool is_inverse = om_attr_int(b->node, "inverse", 0) != 0;
    double scale = is_inverse ? 1 / (double)t.length : 1;
    int64_t dims[] = {2 * t.bins, t.parts, t.samples};
    double *table = OM_ARRAY(b->ctx, double, (size_t)(dims[0] * dims[1] * dims[2])), *next = table;
    for (int64_t row = 0; row < dims[0] * dims[1]; row++) {
        int64_t bin = row / t.parts / 2, out = row / t.parts % 2, in = row % t.parts;
        for (int64_t i = 0; i < t.samples; i++, next++) {
            om_point wave = om_circle_point(bin * i % t.length, t.length);
            double sine = is_inverse ? wave.sin : -wave.sin;
            if (i < t.length)
                *next = scale * (in == out ? wave.cos : out ? sine : -sine);
        }
    }
    return om_emit_tensor(b->site, om_tensor_of_reals(b->ctx, om_type_elem(type), 3, dims, table));
}

// -1, having obstructed, unless the input is one constant.
static int64_t known_number(om_builder *b, size_t input) {
    om_numbers numbers;
    return om_known_numbers(b, input, &numbers) && numbers.count == 1 ? numbers.ints[0] : -1;
}

// Runtimes also take a real signal without its last axis.
static om_value *stft(om_builder *b, om_value *x) {
    om_value *window = om_node_input(b->node, 2);
    int64_t step = known_number(b, 1), rank = om_known_rank(b, 0);
    int64_t length = om_node_input(b->node, 3) ? known_number(b, 3)
                     : window                  ? om_fact_dim(b->facts, window, 0)
                                               : om_fact_dim(b->facts, x, 1);
    transform t = transform_of(b, length, length, rank == 2 ? 1 : om_fact_dim(b->facts, x, 2));
    if (b->obstacle || step < 1)
        return NULL;
    om_value *filters = waves(b, t, x->type);
    x = rank == 2 ? om_unsqueeze(b, x, 1) : om_transpose(b, x, OM_LIST(0, 2, 1));
    om_value *y = OM_MAKE(b, "Conv", x, window ? OM_MAKE(b, "Mul", filters, window) : filters);
    om_with_ints(om_with_ints(y, "strides", &step, 1), "kernel_shape", &length, 1);
    return OM_MAKE(b, "Reshape", om_transpose(b, y, OM_LIST(0, 2, 1)), OM_INTS(b, 0, 0, t.bins, 2));
}

static om_value *dft(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    int rank = om_known_rank(b, 0);
    int axis = om_known_axis(b, om_node_input(node, 2) ? known_number(b, 2) : -2, rank);
    int64_t samples = om_fact_dim(b->facts, x, axis);
    transform t = transform_of(b, om_node_input(node, 1) ? known_number(b, 1) : samples, samples,
                               om_fact_dim(b->facts, x, -1));
    if (b->obstacle || axis > rank - 2 ||
        (om_attr_int(node, "inverse", 0) && om_attr_int(node, "onesided", 0)))
        return NULL;
    om_value *matrix = om_transpose(b, waves(b, t, x->type), OM_LIST(2, 1, 0));
    matrix = OM_MAKE(b, "Reshape", matrix, OM_INTS(b, -1, 2 * t.bins));
    int64_t *sizes = OM_ARRAY(b->ctx, int64_t, (size_t)rank);
    sizes[rank - 2] = samples * t.parts;
    x = om_move_axis(b, x, rank, axis, rank - 2);
    x = OM_MAKE(b, "MatMul", OM_MAKE(b, "Reshape", x, om_ints(b, sizes, (size_t)rank - 1)), matrix);
    sizes[rank - 2] = t.bins;
    sizes[rank - 1] = 2;
    x = OM_MAKE(b, "Reshape", x, om_ints(b, sizes, (size_t)rank));
    return om_move_axis(b, x, rank, rank - 2, axis);
}

// What each sample counts for. A one-sided spectrum stands for its mirror image too.
static om_value *sample_weights(om_builder *b, om_value *places, om_value *length, bool is_half) {
    if (!is_half)
        return om_cast(b, OM_MAKE(b, "Less", places, length), OM_FLOAT);
    om_value *twice = om_by(b, "Mul", places, 2);
    om_value *is_mirrored =
        OM_MAKE(b, "And", om_by(b, "Greater", places, 0), OM_MAKE(b, "Less", twice, length));
    return OM_MAKE(b, "Add", om_cast(b, OM_MAKE(b, "LessOrEqual", twice, length), OM_FLOAT),
                   om_cast(b, is_mirrored, OM_FLOAT));
}

// For any length, and for the inverse of a one-sided transform, which is real.
static om_value *computed_dft(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    int rank = om_known_rank(b, 0);
    int axis = om_known_axis(b, om_node_input(node, 2) ? known_number(b, 2) : -2, rank);
    int64_t parts = om_fact_dim(b->facts, x, -1);
    if (b->obstacle || axis > rank - 2 || (parts != 1 && parts != 2) ||
        om_fact_dim(b->facts, node->outputs[0], axis) > LONGEST_TRANSFORM ||
        om_fact_dim(b->facts, x, axis) > LONGEST_TRANSFORM)
        return NULL;
    bool is_inverse = om_attr_int(node, "inverse", 0), is_half = om_attr_int(node, "onesided", 0);
    om_value *samples = om_size_of(b, x, axis), *length = samples;
    if (om_node_input(node, 1))
        length = OM_MAKE(b, "Reshape", om_cast(b, node->inputs[1], OM_INT64), om_ints(b, NULL, 0));
    else if (is_inverse && is_half)
        length = om_by(b, "Mul", om_by(b, "Sub", samples, 1), 2);
    om_value *bins =
        is_half && !is_inverse ? om_by(b, "Add", om_by(b, "Div", length, 2), 1) : length;
    om_value *places = om_unsqueeze(b, om_iota(b, samples), 1);
    om_elem wide = x->type == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT;
    om_value *angles = OM_MAKE(b, "Mod", OM_MAKE(b, "Mul", places, om_iota(b, bins)), length);
    angles = om_scaled(b, om_cast(b, angles, wide), is_inverse ? TURN : -TURN);
    angles = OM_MAKE(b, "Div", angles, om_cast(b, length, wide));
    om_value *weights = om_cast(b, sample_weights(b, places, length, is_half && is_inverse), wide);
    weights = is_inverse ? OM_MAKE(b, "Div", weights, om_cast(b, length, wide)) : weights;
    om_value *cosines = OM_MAKE(b, "Mul", OM_MAKE(b, "Cos", angles), weights);
    om_value *sines = OM_MAKE(b, "Mul", OM_MAKE(b, "Sin", angles), weights);
    om_value *signal = om_move_axis(b, om_cast(b, x, wide), rank, axis, rank - 1);
    om_value *part = om_slice(b, signal, rank - 2, 0, 1);
    om_value *real = OM_MAKE(b, "MatMul", part, cosines),
             *other = OM_MAKE(b, "MatMul", part, sines);
    if (parts == 2) {
        part = om_slice(b, signal, rank - 2, 1, 2);
        real = OM_MAKE(b, "Sub", real, OM_MAKE(b, "MatMul", part, sines));
        other = OM_MAKE(b, "Add", other, OM_MAKE(b, "MatMul", part, cosines));
    }
    signal = is_inverse && is_half ? real : om_concat(b, rank - 2, OM_IN(real, other));
    return om_cast_like(b, om_move_axis(b, signal, rank, rank - 1, axis), x);
}

// a0 - a1 cos(angle) + a2 cos(2 angle)
static om_value *window(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    bool is_blackman = node->op == OM_OP_BlackmanWindow;
    double a0 = is_blackman ? 0.42 : node->op == OM_OP_HannWindow ? 0.5 : 25.0 / 46;
    double a1 = is_blackman ? 0.5 : 1 - a0;
    if (node->op == OM_OP_HammingWindow && node->schema->since > OM_RULE_OPSET) {
        a0 = om_attr_float(node, "alpha", 0.54F);
        a1 = om_attr_float(node, "beta", 0.46F);
    }
    om_value *count = om_cast(b, x, OM_INT64), *period = om_cast(b, count, OM_FLOAT);
    period = om_attr_int(node, "periodic", 1) ? period : om_by(b, "Sub", period, 1);
    om_value *angle = om_by(b, "Mul", om_cast(b, om_iota(b, count), OM_FLOAT), TURN);
    angle = OM_MAKE(b, "Div", angle, period);
    om_value *y = om_scaled(b, OM_MAKE(b, "Cos", angle), -a1);
    if (is_blackman)
        y = OM_MAKE(b, "Add", y, om_scaled(b, OM_MAKE(b, "Cos", om_scaled(b, angle, 2)), 0.08));
    return om_cast_like(b, om_by(b, "Add", y, a0), node->outputs[0]);
}

const om_rewrite om_signal_rules[] = {
    OM_RULE(BlackmanWindow, window, "its formula"),
    OM_RULE_ON(OM_FLOATS, DFT, dft, "a MatMul with a table of waves"),
    OM_RULE_ON(OM_FLOATS, DFT, computed_dft, "a MatMul with waves that the model computes"),
    OM_RULE(HammingWindow, window, "its formula"),
    OM_RULE(HannWindow, window, "its formula"),
    OM_RULE_ON(OM_FLOATS, STFT, stft, "a Conv with a table of waves"),
    {0},
};
