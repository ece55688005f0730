// Operators of TensorFlow's that a converter left in the model, and that rules can write in ONNX.
#include "repair/versions/versions.h"

// Each round learns the types and shapes behind the nodes of the round before.
enum { MOST_ROUNDS = 100 };

static bool knows_operands(om_facts *facts, const om_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !om_fact_type(facts, node->inputs[i]))
            return false;
    return true;
}

// Returns false, and reports nothing, for a node that a later round may do better with.
static bool settle(om_versions *v, om_node *node, bool is_last_round) {
    if (!is_last_round && !knows_operands(&v->converter->facts, node))
        return false;
    om_draft *draft = om_draft_remedy(v->converter, node, OM_TYPES);
    const char *obstacle = draft->builder.obstacle;
    if (obstacle && !is_last_round)
        return false;
    om_finding finding = {
        .code = node->domain.len ? OM_CODE_CUSTOM_OPERATOR : OM_CODE_UNKNOWN_OPERATOR,
        .node = node,
        .rejected_by = node->domain.len ? OM_BY_ORT : OM_BY_BOTH,
        .message = om_format(v->ctx, "%s uses %.*s, a TensorFlow operator that was not converted",
                             om_node_label(node), OM_S(node->op_type)),
        .repair = obstacle ? NULL : om_draft_text(draft),
        .grade = draft->builder.grade,
        .kind = om_cstr(v->ctx, node->op_type),
        .note = obstacle ? om_format(v->ctx, "it cannot be written in ONNX: %s", obstacle) : NULL};
    if (om_finding_add(v->findings, finding)->fixed)
        om_commit(draft);
    return true;
}

void om_settle_leftovers(om_versions *v) {
    om_nodes *left = &v->leftovers;
    bool is_last_round = false;
    for (int round = 1; left->count; round++) {
        v->converter->facts = (om_facts){.run = v->run};
        size_t kept = 0;
        for (size_t i = 0; i < left->count; i++)
            if (!settle(v, left->items[i], is_last_round))
                left->items[kept++] = left->items[i];
        is_last_round = kept == left->count || round == MOST_ROUNDS;
        left->count = kept;
    }
}
