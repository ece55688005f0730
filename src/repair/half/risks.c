// Each rule marks a stretch of nodes: from where a number may leave float16's range to where it is
// back in it, or from a whole number to the node that needs all its digits.
#include "repair/half/risks.h"

#include "io/model.h"
#include "ir/tensor_stream.h"
#include "ops/promote.h"
#include "ops/schema.h"

#include <math.h>

// A stretch that is longer is no idiom, but the model's main line.
enum { LONGEST_STRETCH = 9, MOST_IN_STRETCH = 64 };
// Below this, float16 holds a number to less than four bits.
#define TINY 0x1p-20

typedef struct finder {
    om_ctx *ctx;
    const om_uses *uses;
    const uint8_t *lineage;
    uint8_t *risks;
    uint16_t *seen; // by node id: 1 << each risk that has passed through
    om_tensor_reader reader;
} finder;

// A number on its way through the graph.
typedef struct excess {
    om_risk risk;
    double size;        // if it is too small; else 0
    bool passes_layers; // a power spectrum goes through a matrix on its way to Log
} excess;

const char *om_risk_text(om_risk risk) {
    static const char *const TEXTS[OM_RISKS] = {
        [OM_RISK_VARIANCE] = "spelled-out variances, whose squares overflow",
        [OM_RISK_ANGLE] = "angles, which need all their digits",
        [OM_RISK_POSITION] = "positions and sizes, which float16 rounds from 2048 on",
        [OM_RISK_CONSTANT] = "constants that float16 cannot hold",
        [OM_RISK_NEAR_CONSTANT] = "numbers that come from very large or very small constants",
        [OM_RISK_MASK] = "masks, up to their Softmax",
        [OM_RISK_GROWTH] = "powers, sums and products that may overflow",
        [OM_RISK_COUNT] = "arithmetic on whole numbers",
        [OM_RISK_RAW_INPUT] = "differences of inputs, whose size the file does not show",
        [OM_RISK_LOOP] = "what loops add up",
    };
    return TEXTS[risk];
}

// False if that risk has been here.
static bool mark(finder *self, const om_node *node, om_risk risk) {
    if (self->seen[node->id] >> risk & 1)
        return false;
    self->seen[node->id] |= (uint16_t)(1U << risk);
    if (!self->risks[node->id] || risk < self->risks[node->id])
        self->risks[node->id] = (uint8_t)risk;
    return true;
}

static bool is_floating(const om_value *value) {
    return value && om_type_kind(value->type) == OM_KIND_FLOATING;
}

static bool comes_from(const finder *self, const om_value *value, unsigned lineage) {
    return self->lineage[value->id] & lineage;
}

static bool raises_to(const om_node *node, double least, double most) {
    double exponent;
    return node->op == OM_OP_Pow && om_half_scalar(node->inputs[1], &exponent) &&
           exponent >= least && exponent <= most;
}

// Whether the node's result is in range again, although its operand `index` was not.
static bool absorbs(const om_node *node, uint32_t index, excess number) {
    double other;
    switch (node->op) {
    case OM_OP_Softmax:
    case OM_OP_LogSoftmax:
    case OM_OP_ReduceLogSumExp:
    case OM_OP_ReduceLogSum:
    case OM_OP_Sigmoid:
    case OM_OP_Tanh:
    case OM_OP_Erf:
    case OM_OP_Exp:
    case OM_OP_Log:
    case OM_OP_Sin:
    case OM_OP_Cos:
    case OM_OP_Atan:
    case OM_OP_LayerNormalization:
    case OM_OP_RMSNormalization:
    case OM_OP_InstanceNormalization:
    case OM_OP_GroupNormalization:
    case OM_OP_LpNormalization:
        return true;
    case OM_OP_Div:
        return index == 0 || !om_half_scalar(node->inputs[0], &other);
    case OM_OP_Mul:
        return number.size ||
               (om_half_scalar(node->inputs[1 - index], &other) && fabs(other) < 0.1);
    default:
        if (node->op == OM_OP_Sqrt || raises_to(node, -0.5, 0.5))
            return !number.size || sqrt(number.size) >= OM_HALF_LEAST_NORMAL;
        return !is_floating(om_node_output(node, 0));
    }
}

// Adds the readers of `value` up to those that absorb it. False if some path does not end so.
static bool follow(finder *self, const om_value *value, excess number, int depth,
                   om_nodes *stretch) {
    om_use_list uses = om_uses_of(self->uses, value);
    bool ends = true;
    for (size_t i = 0; i < uses.count && (ends || number.risk != OM_RISK_GROWTH); i++) {
        om_node *node = uses.items[i].node;
        if (!node || node->op == OM_OP_Shape || node->op == OM_OP_Size)
            continue;
        bool absorbed = absorbs(node, uses.items[i].index, number);
        bool is_layer = om_node_is(node, OM_ONE_TYPE) && !absorbed;
        if (!depth || node->has_graphs || (is_layer && !number.passes_layers) ||
            stretch->count > MOST_IN_STRETCH) {
            ends = false;
            continue;
        }
        if (number.risk == OM_RISK_GROWTH)
            OM_PUSH(self->ctx, *stretch, node);
        else if (!mark(self, node, number.risk))
            continue;
        for (uint32_t k = 0; !absorbed && k < node->output_count; k++)
            ends &= follow(self, node->outputs[k], number, depth - !om_is_precision_cast(node), stretch);
    }
    return ends;
}

static void mark_ahead(finder *self, const om_value *value, excess number) {
    follow(self, value, number, LONGEST_STRETCH, &(om_nodes){0});
}

// Marks the producers of `value` back to the last layer, or for at most `depth` steps past one.
static void mark_behind(finder *self, const om_value *value, om_risk risk, int depth) {
    om_values pending = {0};
    OM_PUSH(self->ctx, pending, (om_value *)value);
    while (pending.count) {
        value = pending.items[--pending.count];
        const om_node *node = is_floating(value) ? value->producer : NULL;
        if (!node || (comes_from(self, value, OM_FROM_LAYER) &&
                      (om_node_is(node, OM_ONE_TYPE) || node->has_graphs || depth-- <= 0)))
            continue;
        if (!mark(self, node, risk))
            continue;
        for (uint32_t i = 0; i < node->input_count; i++)
            OM_PUSH(self->ctx, pending, node->inputs[i]);
    }
}

static bool is_square(const om_node *node) {
    return node && (raises_to(node, 2, INFINITY) ||
                    (node->op == OM_OP_Mul &&
                     om_half_origin(node->inputs[0]) == om_half_origin(node->inputs[1])));
}

static void find_variance(finder *self, om_node *node) {
    const om_value *operand = om_node_input(node, 0);
    bool is_sum = node->op == OM_OP_ReduceMean || node->op == OM_OP_ReduceSum;
    const om_node *square = is_sum ? om_half_origin(operand)->producer : NULL;
    if (!is_square(square) && node->op != OM_OP_ReduceSumSquare)
        return;
    // A sum of squares that is only added to something, as in a distance, has no such end.
    om_nodes stretch = {0};
    bool ends = follow(self, node->outputs[0], (excess){OM_RISK_GROWTH, 0, false}, 4, &stretch);
    for (size_t i = 0; ends && i < stretch.count; i++)
        mark(self, stretch.items[i], OM_RISK_VARIANCE);
    mark(self, node, OM_RISK_VARIANCE);
    for (; square && operand->producer != square; operand = operand->producer->inputs[0])
        mark(self, operand->producer, OM_RISK_VARIANCE);
    if (square)
        mark(self, square, OM_RISK_VARIANCE);
}

static bool is_varying(const finder *self, const om_value *value) {
    return comes_from(self, value, OM_FROM_INPUT | OM_FROM_COUNT | OM_FROM_LAYER);
}

static bool may_grow(const finder *self, const om_node *node) {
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
        return om_half_origin(node->inputs[0]) == om_half_origin(node->inputs[1]);
    default:
        return is_square(node);
    }
}

static void find_growth(finder *self, om_node *node) {
    om_nodes stretch = {0};
    if (!may_grow(self, node) || self->risks[node->id] == OM_RISK_VARIANCE ||
        !follow(self, node->outputs[0], (excess){OM_RISK_GROWTH, 0, is_square(node)},
                LONGEST_STRETCH, &stretch))
        return;
    // A product that only goes to the output is as likely a gate as an area.
    bool is_absorbed = node->op != OM_OP_Mul;
    for (size_t i = 0; i < stretch.count; i++)
        is_absorbed |= stretch.items[i]->op == OM_OP_Div || stretch.items[i]->op == OM_OP_Sqrt ||
                       stretch.items[i]->op == OM_OP_Log;
    OM_PUSH(self->ctx, stretch, node);
    for (size_t i = 0; is_absorbed && i < stretch.count; i++)
        mark(self, stretch.items[i], OM_RISK_GROWTH);
}

// How many steps back a CumSum lies, as in the phase of an oscillator; 0 if none does.
static int steps_to_sum(const om_value *value, int depth) {
    const om_node *node = is_floating(value) ? value->producer : NULL;
    if (!node || !depth || om_node_is(node, OM_ONE_TYPE))
        return 0;
    int steps = 0;
    for (uint32_t i = 0; i < node->input_count && i < 2 && !steps; i++)
        steps = steps_to_sum(node->inputs[i], depth - 1);
    return node->op == OM_OP_CumSum ? 1 : steps ? steps + 1 : 0;
}

static void find_angle(finder *self, om_node *node) {
    if (node->op != OM_OP_Sin && node->op != OM_OP_Cos && node->op != OM_OP_Tan)
        return;
    int steps = steps_to_sum(node->inputs[0], LONGEST_STRETCH);
    if (!steps && comes_from(self, node->inputs[0], OM_FROM_LAYER))
        return;
    mark(self, node, OM_RISK_ANGLE);
    mark_behind(self, node->inputs[0], OM_RISK_ANGLE, steps);
}

// Whether an error in the last digit of the operand changes the result by a whole step.
static bool needs_digits(const om_node *node, uint32_t index) {
    switch (node->op) {
    case OM_OP_Cast:
        return om_type_kind(node->outputs[0]->type) == OM_KIND_INTEGER;
    case OM_OP_Resize:
    case OM_OP_Upsample:
        return index > 0;
    case OM_OP_Mod:
    case OM_OP_Range:
        return true;
    default:
        return om_node_is(node, OM_ROUNDS);
    }
}

static void find_position(finder *self, om_node *node) {
    bool counts = false, has_layer = false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const om_value *operand = node->inputs[i];
        if (!is_floating(operand))
            continue;
        has_layer |= comes_from(self, operand, OM_FROM_LAYER);
        counts |= comes_from(self, operand, OM_FROM_COUNT);
        if (!needs_digits(node, i) || comes_from(self, operand, OM_FROM_LAYER))
            continue;
        mark_behind(self, operand, OM_RISK_POSITION, 0);
        if (node->op != OM_OP_Resize && node->op != OM_OP_Upsample)
            mark(self, node, OM_RISK_POSITION);
    }
    if (!counts || has_layer || om_node_is(node, OM_ONE_TYPE) || om_hands_on(node))
        return;
    om_risk risk = om_node_is(node, OM_COMPARES) ? OM_RISK_POSITION : OM_RISK_COUNT;
    mark(self, node, risk);
    for (uint32_t i = 0; i < node->input_count; i++)
        mark_behind(self, node->inputs[i], risk, 0);
}

static void find_raw_input(finder *self, om_node *node) {
    const om_value *result = node->outputs[0];
    if (node->op != OM_OP_Sub || !comes_from(self, result, OM_FROM_INPUT))
        return;
    mark_behind(self, result, OM_RISK_RAW_INPUT, 0);
    om_use_list uses = om_uses_of(self->uses, result);
    for (size_t i = 0; i < uses.count; i++)
        if (uses.items[i].node && absorbs(uses.items[i].node, uses.items[i].index, (excess){0}))
            mark(self, uses.items[i].node, OM_RISK_RAW_INPUT);
}

static void find_loop(finder *self, om_node *node) {
    if (node->op == OM_OP_Loop || node->op == OM_OP_Scan)
        mark(self, node, OM_RISK_LOOP);
    if (node->op != OM_OP_Add || !node->graph->owner)
        return;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]->kind == OM_VALUE_INPUT && node->inputs[i]->graph->owner)
            mark(self, node, OM_RISK_LOOP);
}

static void judge_constant(finder *self, const om_value *value, const om_tensor *tensor) {
    double size = tensor && tensor->elem == OM_FLOAT ? om_tensor_largest(&self->reader, tensor) : 0;
    if (size <= 0 || (size >= OM_HALF_LEAST_NORMAL && size <= OM_HALF_LARGEST))
        return;
    excess number = {OM_RISK_CONSTANT, size < 1 ? size : 0, false};
    if (size >= OM_HALF_LEAST_FILL && om_half_clamped(self->ctx, tensor) != tensor)
        number.risk = OM_RISK_MASK;
    else if (size >= TINY && size < 1)
        number.risk = OM_RISK_NEAR_CONSTANT;
    if (value->producer)
        mark(self, value->producer, number.risk);
    om_use_list uses = om_uses_of(self->uses, value);
    mark_ahead(self, value, number);
    for (size_t i = 0; i < uses.count; i++)
        if (uses.items[i].node)
            mark(self, uses.items[i].node, number.risk);
}

static void find_constants(finder *self, om_graph *graph) {
    for (size_t i = 0; i < graph->initializers.count; i++)
        judge_constant(self, graph->initializers.items[i],
                       graph->initializers.items[i]->initializer);
    OM_EACH_NODE (node, graph) {
        const om_attr *fill =
            node->op == OM_OP_ConstantOfShape ? om_node_attr(node, "value") : NULL;
        const om_value *result = om_node_output(node, 0);
        if (result)
            judge_constant(self, result,
                           fill && fill->kind == OM_ATTR_TENSOR ? fill->t
                                                                : om_half_constant(result));
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            find_constants(self, inner);
    }
}

// A kept node reads its inputs and constants unrounded, even where they are rearranged on the way.
static void keep_sources(finder *self, const om_node *node) {
    for (uint32_t i = 0; self->risks[node->id] && i < node->input_count; i++) {
        const om_value *operand = node->inputs[i];
        if (is_floating(operand) && om_hands_on(operand->producer) &&
            !comes_from(self, operand, OM_FROM_LAYER))
            mark(self, operand->producer, (om_risk)self->risks[node->id]);
    }
}

const uint8_t *om_half_risks(om_run *run, bool reads_weights) {
    static void (*const RULES[])(finder *, om_node *) = {
        find_variance, find_angle, find_position, find_growth, find_raw_input, find_loop};
    om_model *model = run->model;
    om_nodes nodes = om_model_nodes(model);
    finder self = {run->ctx,
                   om_uses_build(model),
                   om_half_lineage(model, nodes),
                   OM_ARRAY(run->ctx, uint8_t, model->node_count),
                   OM_ARRAY(run->ctx, uint16_t, model->node_count),
                   {.ctx = run->ctx, .content = model->file ? &model->file->content : NULL}};
    for (size_t rule = 0; rule < OM_COUNT(RULES); rule++)
        for (size_t i = 0; i < nodes.count; i++)
            if (nodes.items[i]->schema && om_node_output(nodes.items[i], 0) &&
                (nodes.items[i]->has_graphs || is_floating(om_node_input(nodes.items[i], 0)) ||
                 is_floating(nodes.items[i]->outputs[0])))
                RULES[rule](&self, nodes.items[i]);
    if (reads_weights)
        find_constants(&self, model->graph);
    for (size_t i = nodes.count; i-- > 0;)
        keep_sources(&self, nodes.items[i]);
    return self.risks;
}
