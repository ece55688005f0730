#include "repair/half/stretch.h"

#include "ops/promote.h"
#include "ops/schema.h"

#include <math.h>

enum { MOST_IN_STRETCH = 64 };

bool om_mark(om_risk_finder *self, const om_node *node, om_risk risk) {
    if (self->seen[node->id] >> risk & 1)
        return false;
    self->seen[node->id] |= 1U << risk;
    if (!self->risks[node->id] || risk < self->risks[node->id])
        self->risks[node->id] = (uint8_t)risk;
    return true;
}

bool om_raises_to(const om_node *node, double least, double most) {
    double exponent;
    return node->op == OM_OP_Pow && om_half_scalar(node->inputs[1], &exponent) &&
           exponent >= least && exponent <= most;
}

bool om_absorbs(const om_node *node, uint32_t index, om_stray number) {
    double other;
    switch (node->op) {
    case OM_OP_LogSoftmax:
        return number.risk != OM_RISK_MASK;
    case OM_OP_Softmax:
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
        if (node->op == OM_OP_Sqrt || om_raises_to(node, -0.5, 0.5))
            return !number.size || sqrt(number.size) >= OM_HALF_LEAST_NORMAL;
        return !om_is_floating(om_node_output(node, 0));
    }
}

bool om_follow(om_risk_finder *self, const om_value *value, om_stray number, int depth,
               om_nodes *stretch) {
    om_use_list uses = om_uses_of(self->uses, value);
    bool ends = true;
    for (size_t i = 0; i < uses.count && (ends || number.risk != OM_RISK_GROWTH); i++) {
        om_node *node = uses.items[i].node;
        if (!node || node->op == OM_OP_Shape || node->op == OM_OP_Size)
            continue;
        bool absorbed = om_absorbs(node, uses.items[i].index, number);
        bool is_layer = om_node_is(node, OM_ONE_TYPE) && !absorbed;
        if (!depth || node->has_graphs || (is_layer && !number.passes_layers) ||
            stretch->count > MOST_IN_STRETCH) {
            ends = false;
            continue;
        }
        if (number.risk == OM_RISK_GROWTH)
            OM_PUSH(self->ctx, *stretch, node);
        else if (!om_mark(self, node, number.risk))
            continue;
        for (uint32_t k = 0; !absorbed && k < node->output_count; k++)
            ends &= om_follow(self, node->outputs[k], number, depth - !om_is_precision_cast(node),
                              stretch);
    }
    return ends;
}

void om_mark_ahead(om_risk_finder *self, const om_value *value, om_stray number) {
    om_follow(self, value, number, OM_LONGEST_STRETCH, &(om_nodes){0});
}

void om_mark_behind(om_risk_finder *self, const om_value *value, om_risk risk, int depth) {
    om_values pending = {0};
    OM_PUSH(self->ctx, pending, (om_value *)value);
    while (pending.count) {
        value = pending.items[--pending.count];
        const om_node *node = om_is_floating(value) ? value->producer : NULL;
        if (!node || (om_comes_from(self, value, OM_FROM_LAYER) &&
                      (om_node_is(node, OM_ONE_TYPE) || node->has_graphs || depth-- <= 0)))
            continue;
        if (!om_mark(self, node, risk))
            continue;
        for (uint32_t i = 0; i < node->input_count; i++)
            OM_PUSH(self->ctx, pending, node->inputs[i]);
    }
}

void om_mark_to_layer(om_risk_finder *self, const om_value *value, om_risk risk, int depth) {
    const om_node *node = om_is_floating(value) ? value->producer : NULL;
    if (!node || !depth || node->has_graphs || !om_mark(self, node, risk) ||
        om_node_is(node, OM_ONE_TYPE))
        return;
    for (uint32_t i = 0; i < node->input_count; i++)
        om_mark_to_layer(self, node->inputs[i], risk, depth - !om_hands_on(node));
}
