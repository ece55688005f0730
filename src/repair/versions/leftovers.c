// Operators of its framework that an exporter left in the model. Rules can write some in ONNX.
#include "exporters/exporter.h"
#include "repair/versions/versions.h"

// Each round learns the types and shapes behind the nodes of the round before.
enum { MOST_ROUNDS = 100 };

static bool knows_operands(om_facts *facts, const om_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !om_fact_type(facts, node->inputs[i]))
            return false;
    return true;
}

// The conversion of the model to the lowest opset in which a rule can write the node. It has no
// bodies if there is none.
static om_move find_opset(om_versions *v, const om_node *node) {
    om_node standard = *node;
    standard.domain = om_str_of("");
    const om_rewrite *rule = om_rule_for(node, 0);
    om_goal goal = {om_graph_opset(node->graph, standard.domain), OM_TYPES, true};
    int64_t most = om_target_max_opset(v->target, standard.domain);
    while (rule && goal.opset > 0 && goal.opset < most && goal.opset < OM_RULE_OPSET) {
        goal.opset++;
        if (om_draft_rule(v->converter, &standard, rule, goal)->builder.obstacle)
            continue;
        om_move move = om_draft_move(v->converter, NULL, standard.domain, goal);
        return move.blocked.count || move.grade != OM_EXACT ? (om_move){0} : move;
    }
    return (om_move){0};
}

// Returns false, and reports nothing, for a node that a later round may do better with.
static bool settle(om_versions *v, om_node *node, bool is_last_round) {
    if (!is_last_round && !knows_operands(&v->converter->facts, node))
        return false;
    om_draft *draft = om_draft_remedy(v->converter, node, OM_TYPES);
    const char *obstacle = draft->builder.obstacle;
    om_move move = obstacle ? find_opset(v, node) : (om_move){0};
    const om_rewrite *rule = om_rule_for(node, 0);
    if (obstacle && rule && !move.bodies.count && !is_last_round)
        return false;
    const char *framework = rule ? "TensorFlow" : v->run->exporter->framework;
    om_finding finding = {
        .code = node->domain.len ? OM_CODE_CUSTOM_OPERATOR : OM_CODE_UNKNOWN_OPERATOR,
        .node = node,
        .rejected_by = node->domain.len ? OM_BY_ORT : OM_BY_BOTH,
        .message = om_format(v->ctx, "%s uses %.*s, a %s operator that was not converted",
                             om_node_label(node), OM_S(node->op_type), framework),
        .grade = draft->builder.grade,
        .kind = om_cstr(v->ctx, node->op_type),
        .advice = v->run->exporter->unconverted};
    if (!obstacle)
        finding.repair = om_draft_text(draft);
    else if (rule && move.bodies.count)
        finding.repair = om_format(v->ctx, "write it as %s, in opset %lld", rule->as,
                                   (long long)move.to.version);
    else if (rule)
        finding.note = om_format(v->ctx, "it cannot be written in ONNX: %s", obstacle);
    if (!om_finding_add(v->findings, finding)->fixed || !finding.repair)
        return true;
    if (obstacle) {
        om_commit_move(&move);
        draft = om_draft_remedy(v->converter, node, OM_TYPES);
    }
    if (!draft->builder.obstacle)
        om_commit(draft);
    return true;
}

void om_settle_leftovers(om_versions *v) {
    om_nodes *left = &v->leftovers;
    bool is_last_round = false;
    // One that shares its name with an operator of ONNX's must not keep the opset from rising.
    for (size_t i = 0; i < left->count; i++)
        *om_map_slot_id(v->ctx, &v->converter->exempt, (uintptr_t)left->items[i]) = v;
    for (int round = 1; left->count; round++) {
        v->converter->facts = (om_facts){.run = v->run};
        size_t kept = 0;
        for (size_t i = 0; i < left->count; i++)
            if (!settle(v, left->items[i], is_last_round))
                left->items[kept++] = left->items[i];
        is_last_round = kept == left->count || round == MOST_ROUNDS;
        left->count = kept;
    }
    v->converter->exempt = (om_map){0};
}
