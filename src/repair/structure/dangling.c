// Names that are used and never defined. No value is invented for them.
#include "repair/structure/nearest.h"
#include "repair/structure/structure.h"

enum { MAX_SYMPTOMS = 8 };

static void consider_graph(om_nearest *nearest, const om_graph *graph, const om_node *user) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (!om_nearest_consider(nearest, graph->inputs.items[i]->name))
            return;
    for (size_t i = 0; i < graph->initializers.count; i++)
        if (!om_nearest_consider(nearest, graph->initializers.items[i]->name))
            return;
    // Backwards from the user, so that the closest producer wins a tie.
    for (const om_node *node = user ? user->prev : graph->last; node; node = node->prev) {
        if (!om_nearest_spend(nearest, 1))
            return;
        for (uint32_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                om_nearest_consider(nearest, node->outputs[i]->name);
    }
}

static om_fault *report(om_findings *findings, const om_early_use *use, size_t *budget) {
    om_run *run = findings->run;
    // The checker does not look at what a function returns.
    bool is_function_output = !use->node && !use->graph->owner && use->graph->function;
    unsigned by = is_function_output ? OM_BY_ORT : om_rejecters(findings, use->graph, OM_BY_BOTH);
    om_fault *fault = use->node ? om_fault_add(run, OM_CODE_DANGLING_INPUT, use->node, by,
                                               "%s uses '%.*s', which nothing defines",
                                               om_node_label(use->node), OM_S(use->name))
                                : om_fault_add(run, OM_CODE_DANGLING_OUTPUT, use->graph->owner, by,
                                               "%s returns '%.*s', which nothing defines",
                                               om_graph_title(use->graph), OM_S(use->name));
    om_nearest nearest = om_nearest_start(use->name, budget);
    const om_node *user = use->node;
    for (const om_graph *graph = use->graph; graph; graph = user ? user->graph : NULL) {
        consider_graph(&nearest, graph, user);
        user = graph->owner;
    }
    if (use->home)
        om_fault_note(run, fault, "it exists inside %s, and cannot be seen from elsewhere",
                      om_graph_title(use->home));
    else if (nearest.best.len)
        om_fault_note(run, fault, "the nearest existing name is '%.*s'", OM_S(nearest.best));
    fault->advice = "restore the node, input or initializer that defined it, or correct the name";
    return fault;
}

void om_report_dangling(om_findings *findings, const om_early_uses *uses) {
    om_run *run = findings->run;
    om_map faults = {0};
    const om_function *function = NULL;
    size_t budget = OM_NEAREST_BUDGET;
    for (size_t i = 0; i < uses->count; i++) {
        const om_early_use *use = &uses->items[i];
        if (use->graph->function != function)
            faults = (om_map){0};
        function = use->graph->function;
        void **slot = om_map_slot(run->ctx, &faults, use->name);
        om_fault *fault = *slot;
        if (!fault) {
            om_reserve_name(run->model, use->name);
            *slot = fault = report(findings, use, &budget);
            om_graph *body = function ? function->body : run->model->graph;
            fault->value = om_value_new(body, use->name, OM_VALUE_UNDEFINED);
        } else if (use->node && fault->symptoms.count < MAX_SYMPTOMS) {
            om_fault_symptom(run, fault, use->node, "%s uses it too", om_node_label(use->node));
        }
        *use->slot = (om_value *)fault->value;
    }
}
