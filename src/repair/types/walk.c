// Rounds of inference over the whole model.
#include "repair/types/engine.h"

#include "check/shapes.h"

typedef void value_visitor(om_engine *engine, om_value *value);

static void visit_values(om_engine *engine, om_graph *graph, value_visitor *visit) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i]->value)
            visit(engine, graph->inputs.items[i]->value);
    for (size_t i = 0; i < graph->initializers.count; i++)
        visit(engine, graph->initializers.items[i]);
    OM_EACH_NODE (node, graph) {
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            visit_values(engine, inner, visit);
        for (uint32_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] && !node->inputs[i]->meant)
                visit(engine, node->inputs[i]);
        for (uint32_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                visit(engine, node->outputs[i]);
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const om_decl *decl = graph->outputs.items[i];
        if (decl->value && om_type_elem(decl->type))
            om_meant_of(engine, decl->value)->declared = decl->type;
        else if (decl->value)
            om_meant_of(engine, decl->value);
    }
}

static void weigh_results(om_node *node) {
    bool is_plain = node->schema && !node->has_graphs;
    if (node->op != OM_OP_Shape && node->op != OM_OP_Size)
        for (uint32_t i = 0; i < node->input_count; i++)
            is_plain &= !node->inputs[i] || node->inputs[i]->meant->is_plain;
    is_plain &= node->input_count > 0 || node->op == OM_OP_Constant;
    for (uint32_t i = 0; i < node->output_count; i++) {
        om_value *value = node->outputs[i];
        if (!value)
            continue;
        value->meant->is_plain = is_plain;
        if (om_value_rank(value) == 0)
            value->meant->strength = is_plain ? OM_NUMBER : OM_SCALAR;
    }
}

static void start_meant(om_engine *engine, om_value *value) {
    om_meant *meant = om_meant_of(engine, value);
    const om_tensor *tensor = value->kind == OM_VALUE_INITIALIZER ? value->initializer : NULL;
    if (value->decl)
        meant->declared = value->decl->type;
    meant->is_plain = tensor != NULL;
    if (tensor)
        meant->strength = tensor->rank == 0 ? OM_NUMBER : OM_TENSOR;
    else if (om_value_rank(value) == 0)
        meant->strength = OM_SCALAR;
    if (value->producer && value == value->producer->outputs[0] &&
        value->producer->output_count == 1)
        weigh_results(value->producer);
}

static void forget_state(om_engine *engine, om_value *value) {
    om_meant *meant = om_meant_of(engine, value);
    meant->list = NULL;
    meant->carried = (om_promotion){0};
}

static void own_meant(om_engine *engine, om_value *value) {
    if (value->meant)
        value->meant = om_copy(engine->ctx, value->meant, 1, sizeof(om_meant));
    forget_state(engine, value);
}

void om_copy_meant(om_engine *engine, om_graph *graph) {
    visit_values(engine, graph, own_meant);
}

static void visit_model(om_engine *engine, value_visitor *visit) {
    om_graphs bodies = om_model_bodies(engine->run->model);
    for (size_t i = 0; i < bodies.count; i++)
        visit_values(engine, bodies.items[i], visit);
}

void om_engine_start(om_engine *engine) {
    om_run *run = engine->run;
    visit_model(engine, start_meant);
    engine->uses = om_uses_build(run->model);
}

bool om_exporter_would(const om_engine *engine, const om_node *node, om_manner manner) {
    return engine->run->exporter->manners & manner &&
           (manner == OM_PROMOTE || !node || !om_is_converted(node));
}

const om_habit *om_habit_at(const om_engine *engine, om_question question, om_scene *scene) {
    scene->ctx = engine->ctx;
    scene->exporter = engine->run->exporter;
    scene->uses = engine->uses;
    return om_is_converted(scene->node) ? NULL : om_find_habit(question, scene);
}

// Most nodes are sound and see no changed type.
static bool walk_untouched(om_engine *engine, om_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && (node->inputs[i]->meant->cause || node->inputs[i]->meant->behind))
            return false;
    const om_value *first = om_node_output(node, 0);
    if (first && (first->meant->is_cut || first->meant->forced || first->meant->expected))
        return false;
    if (first && node->op == OM_OP_Pow && first->meant->declared != first->meant->was &&
        first->meant->declared)
        return false;
    if (first && om_type_kind(first->meant->was) == OM_KIND_INTEGER &&
        om_has_habit(engine->run->exporter, OM_ASK_TYPE, node))
        return false;
    om_binding binding;
    if (!om_types_infer_node(engine->target, node, &binding))
        return false;
    for (uint32_t i = 0; i < node->output_count; i++)
        om_settle_value(engine, node->outputs[i], 0, NULL, NULL);
    return true;
}

static void inherit_upstream(const om_node *node) {
    om_cause *upstream = NULL;
    for (uint32_t i = 0; i < node->input_count && !upstream; i++)
        upstream = node->inputs[i] ? node->inputs[i]->meant->upstream : NULL;
    const om_graph *inner;
    for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
        for (size_t k = 0; k < inner->outputs.count && !upstream; k++)
            upstream = inner->outputs.items[k]->value
                           ? inner->outputs.items[k]->value->meant->upstream
                           : NULL;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !node->outputs[i]->meant->upstream)
            node->outputs[i]->meant->upstream = upstream;
}

void om_walk_graph(om_engine *engine, om_graph *graph) {
    OM_EACH_NODE (node, graph) {
        weigh_results(node);
        if (node->callee)
            om_walk_call(engine, node);
        else if (node->has_graphs)
            om_walk_control_flow(engine, node);
        else if (node->op == OM_OP_Cast)
            om_walk_cast(engine, node);
        else if (node->schema && !om_walk_list_node(engine, node) && !walk_untouched(engine, node))
            om_walk_operator(engine, node);
        if (engine->is_final)
            inherit_upstream(node);
    }
}

static void walk_model(om_engine *engine) {
    om_graph *graph = engine->run->model->graph;
    engine->round++;
    engine->unstable = false;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        om_value *input = graph->inputs.items[i]->value;
        if (input && om_is_container(input->type))
            om_list_pin(engine, input, input->type, NULL);
    }
    om_walk_graph(engine, graph);
}

void om_engine_infer(om_engine *engine) {
    // A list's type can only widen, and there are few types; the bound is for lists fed by lists.
    enum { MOST_ROUNDS = 16 };
    visit_model(engine, forget_state);
    engine->instances = (om_map){0};
    int rounds = 0;
    do
        walk_model(engine);
    while (engine->unstable && ++rounds < MOST_ROUNDS);
    if (engine->run->model->functions.count)
        engine->uses = om_uses_build(engine->run->model);
}

void om_engine_record(om_engine *engine) {
    engine->is_final = true;
    walk_model(engine);
}
