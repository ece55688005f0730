// Removing sequences and optionals: one fault for each group, which goes whole or not at all.
#include "legalize/gaps.h"
#include "legalize/lower/lower.h"

// The number of values, if none is an input or output of the model.
static size_t find_at_interface(const om_linked *group, const om_map *outputs) {
    size_t i = 0;
    while (i < group->values.count && !om_is_model_input(group->values.items[i]) &&
           !om_map_get_id(outputs, group->values.items[i]->id))
        i++;
    return i;
}

static size_t count_among(om_run *run, const om_container *kind, const om_decls *decls) {
    size_t count = 0;
    for (size_t i = 0; i < decls->count; i++)
        count += decls->items[i]->value && kind->key_of(run, decls->items[i]->value->type);
    return count;
}

// The rewrites go by a node's results, and would miss what its graphs pass for no result.
static bool hides_container(om_run *run, const om_container *kind, const om_node *node) {
    size_t inputs = 0;
    size_t results = 0;
    for (uint32_t i = 0; i < node->input_count; i++)
        inputs += node->inputs[i] && kind->key_of(run, node->inputs[i]->type);
    for (uint32_t i = 0; i < node->output_count; i++)
        results += node->outputs[i] && kind->key_of(run, node->outputs[i]->type);
    for (size_t i = 0; om_node_graph(node, i); i++) {
        const om_graph *inner = om_node_graph(node, i);
        if (inputs > results || count_among(run, kind, &inner->inputs) > results ||
            count_among(run, kind, &inner->outputs) != results)
            return true;
    }
    return false;
}

static const om_node *find_obstacle(om_builder *b, const om_container *kind,
                                    const om_linked *group) {
    for (size_t i = 0; i < group->nodes.count; i++) {
        const om_node *node = group->nodes.items[i];
        if (node->has_graphs && node->op != OM_OP_SequenceMap &&
            hides_container(b->facts->run, kind, node))
            return node;
    }
    return kind->follow(b, group, false);
}

static bool may_remove(om_builder *b, const om_container *kind, const om_linked *group,
                       const om_map *outputs, bool reports) {
    om_run *run = b->facts->run;
    size_t index = find_at_interface(group, outputs);
    bool shown = index < group->values.count;
    const om_node *obstacle = shown ? NULL : find_obstacle(b, kind, group);
    if (!reports)
        return !shown && !obstacle;
    const om_value *value = group->values.items[shown ? index : 0];
    om_fault *fault = om_fault_add(run, om_target_code(run, kind->topic),
                                   value->producer ? value->producer : group->nodes.items[0],
                                   om_target_rejecter(run), "'%.*s' is %s, which %s cannot hold",
                                   OM_S(value->name), kind->noun, run->options->target.title);
    fault->value = value;
    if (shown)
        om_fault_note(run, fault, "it is an input or output of the model, and fix keeps those");
    if (obstacle)
        om_fault_note(run, fault, "what %s does with it cannot be written with plain tensors",
                      om_node_label(obstacle));
    if (shown || obstacle)
        fault->advice = kind->advice;
    return !shown && !obstacle && om_fault_repair(run, fault, OM_EXACT, "%s", kind->repair);
}

bool om_remove_containers(om_run *run, const om_container *kind, bool reports) {
    om_links groups = om_find_linked(run, kind->key_of);
    if (!groups.count)
        return false;
    om_map outputs = om_model_outputs(run);
    om_findings findings = om_findings_start(run);
    om_legalizer legalizer = om_legalizer_start_typed(&findings);
    om_builder b = {.legalizer = &legalizer, .facts = &legalizer.facts, .ctx = run->ctx};
    om_fact_shape(b.facts, NULL); // while the model is whole
    bool edited = false;
    for (size_t i = 0; i < groups.count; i++) {
        if (may_remove(&b, kind, groups.items[i], &outputs, reports)) {
            kind->follow(&b, groups.items[i], true);
            edited = true;
        }
    }
    if (!edited)
        return false;
    om_tidy_declarations(run, &(om_map){0});
    // The builder has written its own forms, which every opset with containers can express.
    om_str domain = om_str_of("");
    om_goal goal = {om_graph_opset(run->model->graph, domain), OM_FORM, true};
    legalizer = om_legalizer_start_typed(&findings);
    om_move move = om_draft_move(&legalizer, NULL, domain, goal);
    om_commit_move(&move);
    om_drop_unused(run->model, &legalizer.maybe_unused);
    return true;
}

bool om_lower_optionals(om_run *run) {
    return om_target_has(&run->options->target, OM_LACKS_OPTIONALS) &&
           om_remove_containers(run, &om_optionals, true);
}

bool om_lower_sequences(om_run *run) {
    return om_target_has(&run->options->target, OM_LACKS_SEQUENCES) &&
           om_remove_containers(run, &om_sequences, true);
}

om_value *om_add_result(om_node *node, om_type type) {
    om_value *result = om_value_fresh(node->graph, node->op_type, type);
    om_node_set_output(node, node->output_count, result);
    return result;
}

// A graph may return only what its own nodes compute, hence the Identity.
void om_add_output(om_graph *graph, om_value *value, const om_node *origin) {
    om_value *own = om_emit((om_site){graph, NULL, origin}, "Identity", value->type, OM_IN(value));
    OM_PUSH(graph->model->ctx, graph->outputs, om_decl_new(own));
    om_touch_graph(graph);
}

void om_drop_result(om_node *node, size_t index) {
    if (node->outputs[index])
        node->outputs[index]->producer = NULL;
    node->output_count--;
    memmove(node->outputs + index, node->outputs + index + 1,
            (node->output_count - index) * sizeof *node->outputs);
    om_touch_node(node);
}

void om_drop_decl(om_graph *graph, om_decls *decls, size_t index) {
    decls->count--;
    memmove(decls->items + index, decls->items + index + 1,
            (decls->count - index) * sizeof *decls->items);
    om_touch_graph(graph);
}
