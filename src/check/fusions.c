#include "check/fusions.h"

#include "check/shapes.h"
#include "ops/schema.h"

static const om_node *made_by(const om_node *node, uint32_t operand, om_op op) {
    const om_value *value = om_node_input(node, operand);
    const om_node *producer = value ? value->producer : NULL;
    return producer && producer->op == op && producer->graph == node->graph ? producer : NULL;
}

static bool clips_relu(const om_node *clip, uint32_t operand) {
    return operand == 0 && made_by(clip, 0, OM_OP_Relu) && om_value_tensor(om_node_input(clip, 1));
}

// x * sigmoid(x), or x * sigmoid(x * constant).
static bool gates_itself(const om_node *mul, uint32_t operand) {
    const om_node *sigmoid = made_by(mul, operand, OM_OP_Sigmoid);
    const om_node *scale = sigmoid ? made_by(sigmoid, 0, OM_OP_Mul) : NULL;
    const om_value *x = mul->inputs[1 - operand];
    for (size_t i = 0; scale && i < 2; i++) {
        const om_tensor *factor = om_value_tensor(scale->inputs[1 - i]);
        if (scale->inputs[i] == x && factor && om_tensor_count(factor) == 1)
            return true;
    }
    return sigmoid && sigmoid->inputs[0] == x;
}

// The variance of a LayerNorm or RMSNorm that is written out.
static bool averages_squares(const om_node *mean, uint32_t operand) {
    const om_node *power = operand == 0 ? made_by(mean, 0, OM_OP_Pow) : NULL;
    return power && om_value_tensor(power->inputs[1]);
}

// Whether `perm` moves axis `from` to `to` and keeps the order of the rest.
static bool moves_axis(const om_attr *perm, size_t from, size_t to) {
    for (size_t i = 0; i < perm->count; i++)
        if (perm->ints[i] != (int64_t)(i == to ? from : i + (i >= from && i < to)))
            return false;
    return true;
}

// The fused product can swap the last two axes, and move the first axis behind the batch axes.
static bool takes_transposed(const om_node *matmul, uint32_t operand) {
    const om_node *transpose = made_by(matmul, operand, OM_OP_Transpose);
    if (!transpose || om_value_tensor(transpose->inputs[0]) ||
        matmul->inputs[0] == matmul->inputs[1])
        return false;
    const om_attr *perm = om_node_attr(transpose, "perm");
    if (!perm || perm->kind != OM_ATTR_INTS)
        return !transpose->inputs[0]->shape || om_value_rank(transpose->inputs[0]) == 2;
    size_t rank = perm->count;
    if (rank < 2)
        return false;
    const om_value *other = matmul->inputs[1 - operand];
    bool is_batched = rank > 2 && (!other->shape || om_value_rank(other) == (int)rank);
    return moves_axis(perm, rank - 2, rank - 1) ||
           (is_batched && (moves_axis(perm, 0, rank - 2) || moves_axis(perm, 0, rank - 1)));
}

enum {
    DOUBLES = 1U << OM_DOUBLE,
    SIGNED = DOUBLES | 1U << OM_INT8 | 1U << OM_INT16 | 1U << OM_INT32 | 1U << OM_INT64,
};

// Found by loading each pair in every release.
static const struct {
    om_op op;
    uint32_t elems;
    bool (*matches)(const om_node *node, uint32_t operand);
    om_fusion fusion;
} FUSIONS[] = {
    {OM_OP_Clip, SIGNED, clips_relu, {"Relu and Clip", .needs_sole_use = true}},
    {OM_OP_Mul,
     DOUBLES,
     gates_itself,
     {"Sigmoid and Mul", .mended_in = 31, .needs_sole_use = true}},
    {OM_OP_MatMul, DOUBLES, takes_transposed, {"Transpose and MatMul", .mended_in = 26}},
    {OM_OP_ReduceMean,
     1U << OM_FLOAT16,
     averages_squares,
     {"the parts of a normalization", .broken_in = 23, .mended_in = 28, .needs_sole_use = true,
      .is_unsure = true}},
};

om_fusion om_failing_fusion(const om_target *target, const om_node *node) {
    for (size_t i = 0; i < OM_COUNT(FUSIONS) && om_target_has(target, OM_LOADS_AS_ORT); i++) {
        om_fusion fusion = FUSIONS[i].fusion;
        if (node->op != FUSIONS[i].op || node->inputs[0]->type >= OM_ELEM_COUNT ||
            !(FUSIONS[i].elems >> node->inputs[0]->type & 1) ||
            target->release % 100 < fusion.broken_in ||
            (fusion.mended_in && target->release % 100 >= fusion.mended_in))
            continue;
        for (; fusion.operand < 2; fusion.operand++)
            if (FUSIONS[i].matches(node, fusion.operand))
                return fusion;
    }
    return (om_fusion){0};
}
