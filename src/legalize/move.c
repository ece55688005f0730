// Moving a model or a function to another opset.
#include "legalize/draft.h"

bool om_same_domain(om_str a, om_str b) {
    return om_str_eq(a, b) || (om_domain_is_default(a) && om_domain_is_default(b));
}

om_import *om_import_find(const om_imports *imports, om_str domain) {
    for (size_t i = imports->count; i-- > 0;)
        if (om_same_domain(imports->items[i].domain, domain))
            return &imports->items[i];
    return NULL;
}

bool om_node_handles(const om_node *node, unsigned wrapper) {
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const om_value *value =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        if (value && om_type_wrapper(value->type) == wrapper)
            return true;
    }
    return false;
}

// Those that will be written: where a function has instances, they take its place.
static om_graphs all_bodies(om_model *model) {
    om_graphs bodies = om_model_bodies(model);
    om_map reached = {0};
    for (size_t i = 0; i < bodies.count; i++) {
        om_function *function = bodies.items[i]->function;
        if (function && function->definition)
            function = function->definition;
        *om_map_slot_id(model->ctx, &reached, (uintptr_t)function) = model;
    }
    for (size_t i = 0; i < model->functions.count; i++)
        if (!om_map_get_id(&reached, (uintptr_t)model->functions.items[i]))
            OM_PUSH(model->ctx, bodies, model->functions.items[i]->body);
    return bodies;
}

// A node with a fault of its own would change its meaning unseen, once the user has repaired it.
static om_draft *draft_unbound(om_legalizer *legalizer, om_node *node, int64_t opset) {
    const om_schema *schema = om_schema_find(NULL, node->domain, node->op_type, INT64_MAX);
    int64_t stamp = om_graph_opset(node->graph, node->domain);
    if (!schema || !om_meaning_may_change(legalizer, schema->op, stamp, opset))
        return NULL;
    om_draft *draft = om_draft_new(legalizer, node, NULL);
    om_obstruct(&draft->builder, "it has a fault of its own");
    return draft;
}

om_move om_draft_move(om_legalizer *legalizer, om_graph *body, om_str domain, om_goal goal) {
    om_model *model = legalizer->findings->run->model;
    om_move move = {.to = {domain, goal.opset}};
    if (body)
        OM_PUSH(model->ctx, move.bodies, body);
    else
        move.bodies = all_bodies(model);
    om_nodes nodes = {0};
    for (size_t i = 0; i < move.bodies.count; i++)
        om_graph_collect(move.bodies.items[i], &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        if (node->callee || !om_same_domain(node->domain, domain) ||
            om_map_get_id(&legalizer->exempt, (uintptr_t)node))
            continue;
        om_draft *draft = node->schema ? om_draft_conversion(legalizer, node, goal)
                                       : draft_unbound(legalizer, node, goal.opset);
        if (draft && draft->builder.obstacle) {
            OM_PUSH(model->ctx, move.blocked, draft);
        } else if (draft) {
            OM_PUSH(model->ctx, move.drafts, draft);
            move.rewritten += om_draft_edits(draft);
            move.grade = draft->builder.grade > move.grade ? draft->builder.grade : move.grade;
        }
    }
    return move;
}

static void stamp(om_graph *body, om_import to) {
    om_import *import = om_import_find(
        body->function ? &body->function->imports : &body->model->imports, to.domain);
    if (!import || import->version == to.version)
        return;
    import->version = to.version;
    body->model->edited = true;
    if (body->function)
        body->function->edited = true;
}

void om_commit_move(const om_move *move) {
    for (size_t i = 0; i < move->bodies.count; i++)
        stamp(move->bodies.items[i], move->to);
    for (size_t i = 0; i < move->drafts.count; i++)
        om_commit(move->drafts.items[i]);
}
