// Outputs of subgraphs and functions that no node of their own computes. An Identity repairs each.
#include "ops/build.h"
#include "repair/structure/structure.h"

static bool is_held_by(const om_graph *graph, const char *op_type) {
    return graph->owner && om_str_is(graph->owner->op_type, op_type) &&
           om_domain_is_default(graph->owner->domain);
}

static om_finding outer_value(const om_graph *graph, const om_value *value) {
    return (om_finding){.code = OM_CODE_RETURNS_OUTER_VALUE,
                        .rejected_by = OM_BY_BOTH,
                        .message = om_format(graph->model->ctx,
                                             "%s returns '%.*s', a value of the graph around it",
                                             om_graph_title(graph), OM_S(value->name))};
}

// ONNX Runtime cannot load such a function. In a branch or a Scan, it leaves the result unwritten.
static om_finding aliased_value(const om_graph *graph, const om_value *value, bool is_repeated) {
    unsigned in_function = is_repeated ? OM_BY_BOTH : OM_BY_ORT;
    return (om_finding){
        .code = OM_CODE_ALIASED_OUTPUT,
        .rejected_by = graph->owner ? OM_BY_RUN : in_function,
        .runtime_quirk = graph->owner || !is_repeated,
        .message = om_format(graph->model->ctx,
                             is_repeated ? "%s returns '%.*s' more than once"
                                         : "%s returns its input '%.*s' as it is",
                             om_graph_title(graph), OM_S(value->name)),
        .note = graph->owner ? "ONNX Runtime loads this, but leaves a result unwritten" : NULL};
}

static void copy_output(om_findings *findings, om_graph *graph, om_decl *decl, om_finding finding) {
    finding.node = graph->owner;
    finding.graph = graph;
    finding.repair = "return it through an Identity node";
    if (!om_finding_add(findings, finding)->fixed)
        return;
    decl->value = om_emit((om_site){graph, NULL, graph->owner}, "Identity", 0, OM_IN(decl->value));
    om_touch_decl(graph, decl);
}

void om_check_returned_values(om_findings *findings, om_graph *graph) {
    bool needs_own_values = !graph->owner || is_held_by(graph, "Scan");
    bool is_branch = is_held_by(graph, "If"), is_mapped = is_held_by(graph, "SequenceMap");
    om_map later = {0};
    // Backwards, because the last of several outputs is the one that ONNX Runtime does write.
    for (size_t i = graph->outputs.count; i-- > 0;) {
        om_decl *decl = graph->outputs.items[i];
        om_value *value = decl->value;
        if (value->kind == OM_VALUE_UNDEFINED)
            continue;
        bool is_repeated = om_map_get(&later, value->name) != NULL;
        if (i > 0)
            *om_map_slot(findings->ctx, &later, value->name) = value;
        if (value->graph != graph)
            copy_output(findings, graph, decl, outer_value(graph, value));
        else if ((needs_own_values && value->kind == OM_VALUE_INPUT) ||
                 (is_repeated &&
                  (needs_own_values || is_mapped ||
                   (is_branch && om_is_used(findings, om_node_output(graph->owner, i))))))
            copy_output(findings, graph, decl, aliased_value(graph, value, is_repeated));
    }
}
