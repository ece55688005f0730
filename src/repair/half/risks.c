// Each rule marks a stretch of nodes: from where a number may leave float16's range to where it is
// back in it, or from a whole number to the node that needs all its digits.
#include "repair/half/stretch.h"

#include "ops/promote.h"
#include "ops/schema.h"

#include <math.h>

const char *om_risk_text(om_risk risk) {
    static const char *const TEXTS[OM_RISKS] = {
        [OM_RISK_VARIANCE] = "spelled-out variances, whose squares overflow",
        [OM_RISK_ANGLE] = "angles, which need all their digits",
        [OM_RISK_POSITION] = "positions and sizes, which float16 rounds from 2048 on",
        [OM_RISK_CONSTANT] = "constants that float16 cannot hold",
        [OM_RISK_QUANTIZED] = "quantized operators",
        [OM_RISK_NEAR_CONSTANT] = "numbers that come from very large or very small constants",
        [OM_RISK_MASK] = "masks, up to their Softmax",
        [OM_RISK_GROWTH] = "powers, sums and products that may overflow",
        [OM_RISK_LOUD] = "what very large weights give",
        [OM_RISK_SCALED_DOWN] = "numbers so large that the model scales or shifts them back",
        [OM_RISK_CANCELLATION] = "differences of squares, which cancel",
        [OM_RISK_NEAR_ZERO] = "numbers near 0 on their way to a divisor or a logarithm",
        [OM_RISK_COUNT] = "arithmetic on whole numbers",
        [OM_RISK_RAW_INPUT] = "arithmetic on inputs, whose size the file does not show",
        [OM_RISK_LOOP] = "what loops add up",
    };
    return TEXTS[risk];
}

static bool is_square(const om_node *node) {
    return node && (om_raises_to(node, 2, INFINITY) ||
                    (node->op == OM_OP_Mul &&
                     om_half_origin(node->inputs[0]) == om_half_origin(node->inputs[1])));
}

static void find_variance(om_risk_finder *self, om_node *node) {
    const om_value *operand = om_node_input(node, 0);
    bool is_sum = node->op == OM_OP_ReduceMean || node->op == OM_OP_ReduceSum;
    const om_node *square = is_sum ? om_half_origin(operand)->producer : NULL;
    if (!is_square(square) && node->op != OM_OP_ReduceSumSquare)
        return;
    // A sum of squares that is only added to something, as in a distance, has no such end.
    om_nodes stretch = {0};
    bool ends =
        om_follow(self, node->outputs[0], (om_stray){OM_RISK_GROWTH, 0, false}, 4, &stretch);
    for (size_t i = 0; ends && i < stretch.count; i++)
        om_mark(self, stretch.items[i], OM_RISK_VARIANCE);
    om_mark(self, node, OM_RISK_VARIANCE);
    for (; square && operand->producer != square; operand = operand->producer->inputs[0])
        om_mark(self, operand->producer, OM_RISK_VARIANCE);
    if (square)
        om_mark(self, square, OM_RISK_VARIANCE);
}

static bool is_varying(const om_risk_finder *self, const om_value *value) {
    return om_comes_from(self, value, OM_FROM_INPUT | OM_FROM_COUNT | OM_FROM_LAYER);
}

static bool may_grow(const om_risk_finder *self, const om_node *node) {
    switch (node->op) {
    case OM_OP_Exp:
    case OM_OP_Cosh:
    case OM_OP_Sinh:
    case OM_OP_CumSum:
    case OM_OP_ReduceSum:
    case OM_OP_ReduceL1:
    case OM_OP_ReduceProd:
    case OM_OP_ReduceSumSquare:
        return true;
    case OM_OP_Mul:
        return is_varying(self, node->inputs[0]) && is_varying(self, node->inputs[1]);
    case OM_OP_MatMul: // of a matrix with itself
    case OM_OP_Einsum:
        return node->input_count == 2 &&
               om_half_origin(node->inputs[0]) == om_half_origin(node->inputs[1]);
    default:
        return is_square(node);
    }
}

// A layer that reads the input itself, such as a Fourier transform, hands on its unknown size.
static void mark_first_layer(om_risk_finder *self, const om_value *value) {
    const om_node *layer = om_half_origin(value)->producer;
    if (om_node_is(layer, OM_ONE_TYPE) && om_comes_from(self, layer->inputs[0], OM_FROM_INPUT))
        om_mark_to_layer(self, value, OM_RISK_RAW_INPUT, 1);
}

static void find_growth(om_risk_finder *self, om_node *node) {
    om_nodes stretch = {0};
    if (!may_grow(self, node) || self->risks[node->id] == OM_RISK_VARIANCE ||
        !om_follow(self, node->outputs[0], (om_stray){OM_RISK_GROWTH, 0, is_square(node)},
                   OM_LONGEST_STRETCH, &stretch))
        return;
    // A product that only goes to the output is as likely a gate as an area.
    bool is_absorbed = node->op != OM_OP_Mul;
    for (size_t i = 0; i < stretch.count; i++)
        is_absorbed |= stretch.items[i]->op == OM_OP_Div || stretch.items[i]->op == OM_OP_Sqrt ||
                       stretch.items[i]->op == OM_OP_Log;
    OM_PUSH(self->ctx, stretch, node);
    for (size_t i = 0; is_absorbed && i < stretch.count; i++)
        om_mark(self, stretch.items[i], OM_RISK_GROWTH);
    if (is_absorbed && is_square(node))
        mark_first_layer(self, node->inputs[0]);
}

static bool is_sum_of_squares(const om_value *value) {
    const om_node *node = om_half_origin(value)->producer;
    bool is_sum =
        node && node->schema && (node->op == OM_OP_ReduceMean || node->op == OM_OP_ReduceSum);
    return is_sum && is_square(om_half_origin(node->inputs[0])->producer);
}

// As in E[x^2] - E[x]^2 and |x|^2 - 2 x.y + |y|^2.
static void find_cancellation(om_risk_finder *self, om_node *node) {
    for (uint32_t i = 0; (node->op == OM_OP_Sub || node->op == OM_OP_Add) && i < 2; i++) {
        if (!is_sum_of_squares(node->inputs[i]) || !is_varying(self, node->inputs[1 - i]))
            continue;
        om_mark_to_layer(self, node->outputs[0], OM_RISK_CANCELLATION, 4);
        om_mark_ahead(self, node->outputs[0], (om_stray){.risk = OM_RISK_CANCELLATION});
    }
}

// A model that divides by 30000, or subtracts 3000, says how large the number was.
static void find_scaling_down(om_risk_finder *self, om_node *node) {
    double constant;
    if ((node->op != OM_OP_Div && node->op != OM_OP_Sub) ||
        !om_half_scalar(node->inputs[1], &constant) || fabs(constant) < 1000 ||
        fabs(constant) >= OM_HALF_LEAST_FILL)
        return;
    om_mark_to_layer(self, node->outputs[0], OM_RISK_SCALED_DOWN, 4);
}

// A quotient of two sums, as in linear attention or a projection, does not show their size.
static void find_quotient(om_risk_finder *self, om_node *node) {
    if (node->op != OM_OP_Div)
        return;
    const om_node *below = om_half_origin(node->inputs[1])->producer;
    if (below && below->op == OM_OP_MatMul)
        om_mark_to_layer(self, node->outputs[0], OM_RISK_GROWTH, 3);
}

// Probabilities underflow, and 1 - p has lost its digits.
static void find_near_zero(om_risk_finder *self, om_node *node) {
    double constant;
    bool is_probability = node->op == OM_OP_Softmax || node->op == OM_OP_Sigmoid;
    bool is_complement = node->op == OM_OP_Sub && om_half_scalar(node->inputs[0], &constant);
    if ((!is_probability && !is_complement) || !om_must_not_be_zero(self->uses, node->outputs[0]))
        return;
    om_mark_behind(self, node->outputs[0], OM_RISK_NEAR_ZERO, is_complement ? 2 : 1);
    om_follow(self, node->outputs[0], (om_stray){.risk = OM_RISK_NEAR_ZERO}, 4, &(om_nodes){0});
}

// A runtime fuses such a node with its pairs, unless a Cast stands between.
static void find_quantized(om_risk_finder *self, om_node *node) {
    const om_value *operand = om_node_input(node, 0);
    if (!operand || !operand->producer || operand->producer->op != OM_OP_DequantizeLinear)
        return;
    om_use_list uses = om_uses_of(self->uses, node->outputs[0]);
    for (size_t i = 0; i < uses.count; i++)
        if (uses.items[i].node && uses.items[i].node->op == OM_OP_QuantizeLinear)
            om_mark(self, node, OM_RISK_QUANTIZED);
}

// How many steps back a CumSum lies, as in the phase of an oscillator; 0 if none does.
static int steps_to_sum(const om_value *value, int depth) {
    const om_node *node = om_is_floating(value) ? value->producer : NULL;
    if (!node || !depth || om_node_is(node, OM_ONE_TYPE))
        return 0;
    int steps = 0;
    for (uint32_t i = 0; i < node->input_count && i < 2 && !steps; i++)
        steps = steps_to_sum(node->inputs[i], depth - 1);
    return node->op == OM_OP_CumSum ? 1 : steps ? steps + 1 : 0;
}

// As in a network of sines, which multiplies each layer by 30.
static bool is_magnified(const om_value *angle) {
    const om_node *node = om_half_origin(angle)->producer;
    double factor;
    for (uint32_t i = 0; node && node->schema && node->op == OM_OP_Mul && i < 2; i++)
        if (om_half_scalar(node->inputs[i], &factor) && fabs(factor) >= 10)
            return true;
    return false;
}

static void find_angle(om_risk_finder *self, om_node *node) {
    if (node->op != OM_OP_Sin && node->op != OM_OP_Cos && node->op != OM_OP_Tan)
        return;
    int steps = steps_to_sum(node->inputs[0], OM_LONGEST_STRETCH);
    if (!steps && om_comes_from(self, node->inputs[0], OM_FROM_LAYER)) {
        if (is_magnified(node->inputs[0]))
            om_mark_to_layer(self, node->outputs[0], OM_RISK_ANGLE, 4);
        return;
    }
    om_mark(self, node, OM_RISK_ANGLE);
    om_mark_behind(self, node->inputs[0], OM_RISK_ANGLE, steps);
}

// Whether an error in the last digit of the operand changes the result by a whole step.
static bool needs_digits(const om_node *node, uint32_t index) {
    switch (node->op) {
    case OM_OP_Cast:
        return om_type_kind(node->outputs[0]->type) == OM_KIND_INTEGER;
    case OM_OP_Resize:
    case OM_OP_Upsample:
    case OM_OP_GridSample:
    case OM_OP_RoiAlign:
        return index > 0;
    case OM_OP_Mod:
    case OM_OP_Range:
        return true;
    default:
        return om_node_is(node, OM_ROUNDS);
    }
}

static void find_position(om_risk_finder *self, om_node *node) {
    bool counts = false, has_layer = false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const om_value *operand = node->inputs[i];
        if (!om_is_floating(operand))
            continue;
        has_layer |= om_comes_from(self, operand, OM_FROM_LAYER);
        counts |= om_comes_from(self, operand, OM_FROM_COUNT);
        if (!needs_digits(node, i) || om_comes_from(self, operand, OM_FROM_LAYER))
            continue;
        om_mark_behind(self, operand, OM_RISK_POSITION, 0);
        if (node->op != OM_OP_Resize && node->op != OM_OP_Upsample)
            om_mark(self, node, OM_RISK_POSITION);
    }
    if (!counts || has_layer || om_node_is(node, OM_ONE_TYPE) || om_hands_on(node))
        return;
    om_risk risk = om_node_is(node, OM_COMPARES) ? OM_RISK_POSITION : OM_RISK_COUNT;
    om_mark(self, node, risk);
    for (uint32_t i = 0; i < node->input_count; i++)
        om_mark_behind(self, node->inputs[i], risk, 0);
}

static void find_raw_input(om_risk_finder *self, om_node *node) {
    const om_value *result = node->outputs[0];
    if (node->op == OM_OP_BatchNormalization &&
        om_comes_from(self, node->inputs[0], OM_FROM_INPUT)) {
        om_mark(self, node, OM_RISK_RAW_INPUT);
        om_mark_behind(self, node->inputs[0], OM_RISK_RAW_INPUT, 0);
    }
    bool is_ratio = node->op == OM_OP_Div && om_comes_from(self, node->inputs[1], OM_FROM_INPUT);
    if ((node->op != OM_OP_Sub && !is_ratio) || !om_comes_from(self, result, OM_FROM_INPUT))
        return;
    om_mark_behind(self, result, OM_RISK_RAW_INPUT, 0);
    om_use_list uses = om_uses_of(self->uses, result);
    for (size_t i = 0; i < uses.count; i++)
        if (uses.items[i].node &&
            om_absorbs(uses.items[i].node, uses.items[i].index, (om_stray){0}))
            om_mark(self, uses.items[i].node, OM_RISK_RAW_INPUT);
}

static void find_loop(om_risk_finder *self, om_node *node) {
    if (node->op == OM_OP_Loop || node->op == OM_OP_Scan) {
        om_mark(self, node, OM_RISK_LOOP);
        for (uint32_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                om_follow(self, node->outputs[i], (om_stray){.risk = OM_RISK_LOOP}, 1,
                          &(om_nodes){0});
    }
    if (node->op != OM_OP_Add || !node->graph->owner)
        return;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]->kind == OM_VALUE_INPUT && node->inputs[i]->graph->owner)
            om_mark(self, node, OM_RISK_LOOP);
}

// A kept node reads its inputs and constants unrounded, even where they are rearranged on the way.
static void keep_sources(om_risk_finder *self, const om_node *node) {
    for (uint32_t i = 0; self->risks[node->id] && i < node->input_count; i++) {
        const om_value *operand = node->inputs[i];
        if (om_is_floating(operand) && om_hands_on(operand->producer) &&
            !om_comes_from(self, operand, OM_FROM_LAYER))
            om_mark(self, operand->producer, (om_risk)self->risks[node->id]);
    }
}

// A logarithm brings any number back into range, so the Cast belongs after it.
static void keep_logarithm(om_risk_finder *self, const om_node *node) {
    const om_node *source =
        node->op == OM_OP_Log && node->schema ? node->inputs[0]->producer : NULL;
    if (source && self->risks[source->id] && !self->risks[node->id])
        om_mark(self, node, OM_RISK_NEAR_ZERO);
}

const uint8_t *om_half_risks(om_run *run, bool reads_weights) {
    static void (*const RULES[])(om_risk_finder *, om_node *) = {
        find_variance,     find_angle,        find_position, find_growth,
        find_cancellation, find_scaling_down, find_quotient, find_near_zero,
        find_raw_input,    find_loop,         find_quantized};
    om_model *model = run->model;
    om_nodes nodes = om_model_nodes(model);
    om_risk_finder self = {run->ctx, om_uses_build(model), om_half_lineage(model, nodes),
                           OM_ARRAY(run->ctx, uint8_t, model->node_count),
                           OM_ARRAY(run->ctx, uint32_t, model->node_count)};
    for (size_t rule = 0; rule < OM_COUNT(RULES); rule++)
        for (size_t i = 0; i < nodes.count; i++)
            if (nodes.items[i]->schema && om_node_output(nodes.items[i], 0) &&
                (nodes.items[i]->has_graphs || om_is_floating(om_node_input(nodes.items[i], 0)) ||
                 om_is_floating(nodes.items[i]->outputs[0])))
                RULES[rule](&self, nodes.items[i]);
    if (reads_weights)
        om_find_sizes(&self, model, nodes);
    for (size_t i = nodes.count; i-- > 0;) {
        keep_sources(&self, nodes.items[i]);
        keep_logarithm(&self, nodes.items[i]);
    }
    return self.risks;
}
