#include "repair/half/risks.h"

#include "ops/promote.h"
#include "ops/schema.h"

#include <math.h>

bool om_hands_on(const om_node *node) {
    return om_is_precision_cast(node) || (om_node_is(node, OM_MOVES) && node->op != OM_OP_Where &&
                                          node->op != OM_OP_Concat && node->op != OM_OP_Pad);
}

const om_value *om_half_origin(const om_value *value) {
    enum { LONGEST_CHAIN = 16 };
    for (int step = 0; step < LONGEST_CHAIN && value && om_hands_on(value->producer); step++)
        value = om_node_input(value->producer, 0);
    return value;
}

bool om_half_scalar(const om_value *value, double *number) {
    const om_tensor *tensor = om_half_constant(om_half_origin(value));
    om_numbers numbers;
    if (!tensor || !om_tensor_read(value->graph->model->ctx, tensor, 1, &numbers) || !numbers.count)
        return false;
    *number = numbers.reals[0];
    return true;
}

// Whether the result is near 0 where operand `index` is.
static bool keeps_zero(const om_node *node, uint32_t index) {
    double constant;
    if (node->op == OM_OP_Mul || node->op == OM_OP_Add)
        return om_half_scalar(node->inputs[1 - index], &constant) &&
               (node->op == OM_OP_Mul || fabs(constant) < 1e-3);
    return node->op == OM_OP_Sqrt || (node->op == OM_OP_Clip && !index) || om_hands_on(node);
}

static bool reaches_divisor(const om_uses *uses, const om_value *value, int depth) {
    om_use_list readers = om_uses_of(uses, value);
    for (size_t i = 0; i < readers.count && i < 4; i++) {
        const om_node *node = readers.items[i].node;
        if (!node || !node->schema || !om_node_output(node, 0))
            continue;
        if ((node->op == OM_OP_Div && readers.items[i].index == 1) || node->op == OM_OP_Log ||
            node->op == OM_OP_Reciprocal)
            return true;
        if (depth && keeps_zero(node, readers.items[i].index) &&
            reaches_divisor(uses, node->outputs[0], depth - 1))
            return true;
    }
    return false;
}

bool om_must_not_be_zero(const om_uses *uses, const om_value *value) {
    return value && reaches_divisor(uses, value, 3);
}

static bool is_matrix(const om_tensor *tensor) {
    int long_axes = 0;
    for (int32_t i = 0; i < tensor->rank; i++)
        long_axes += tensor->dims[i] > 1;
    return long_axes > 1;
}

static unsigned lineage_of(const uint8_t *lineage, const om_value *value) {
    if (!value || om_type_kind(value->type) != OM_KIND_FLOATING)
        return 0;
    const om_tensor *tensor = value->initializer ? value->initializer : om_half_constant(value);
    if (tensor)
        return is_matrix(tensor) ? OM_FROM_WEIGHTS : 0;
    if (value->kind == OM_VALUE_INPUT)
        return value->graph->owner || value->graph->function ? OM_FROM_LAYER : OM_FROM_INPUT;
    return lineage[value->id];
}

static unsigned lineage_after(const uint8_t *lineage, const om_node *node) {
    unsigned from = 0;
    for (uint32_t i = 0; i < node->input_count; i++)
        from |= lineage_of(lineage, node->inputs[i]);
    if (!node->schema || node->schema->runtime_only || node->has_graphs)
        return OM_FROM_LAYER;
    if ((node->op == OM_OP_Cast || node->op == OM_OP_CastLike) && node->inputs[0])
        return om_type_kind(node->inputs[0]->type) == OM_KIND_INTEGER
                   ? OM_FROM_COUNT
                   : lineage_of(lineage, node->inputs[0]);
    if (node->op == OM_OP_Range || om_node_is(node, OM_ROUNDS))
        return OM_FROM_COUNT;
    bool is_product = node->op == OM_OP_MatMul || node->op == OM_OP_Einsum;
    if (is_product || node->op == OM_OP_Gather)
        return from & OM_FROM_WEIGHTS ? OM_FROM_LAYER : from;
    return om_node_is(node, OM_ONE_TYPE) || node->op == OM_OP_DequantizeLinear ||
                   from & OM_FROM_LAYER
               ? OM_FROM_LAYER
               : from;
}

const uint8_t *om_half_lineage(om_model *model, om_nodes nodes) {
    uint8_t *lineage = OM_ARRAY(model->ctx, uint8_t, model->value_count);
    for (size_t i = 0; i < nodes.count; i++) {
        const om_node *node = nodes.items[i];
        for (uint32_t k = 0; k < node->input_count; k++)
            if (node->inputs[k])
                lineage[node->inputs[k]->id] = (uint8_t)lineage_of(lineage, node->inputs[k]);
        unsigned from = lineage_after(lineage, node);
        for (uint32_t k = 0; k < node->output_count; k++)
            if (node->outputs[k])
                lineage[node->outputs[k]->id] = (uint8_t)from;
    }
    return lineage;
}
