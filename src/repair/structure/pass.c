#include "repair/passes.h"
#include "repair/structure/structure.h"

const char *om_graph_title(const om_graph *graph) {
    om_ctx *ctx = graph->model->ctx;
    const om_node *owner = graph->owner;
    if (!owner)
        return graph->function ? om_format(ctx, "function %.*s", OM_S(graph->function->name))
                               : "the graph";
    for (uint32_t i = 0; i < owner->attr_count; i++) {
        const om_attr *attr = &owner->attrs[i];
        if (attr->kind == OM_ATTR_GRAPH && attr->g == graph)
            return om_format(ctx, "the %.*s of %s", OM_S(attr->name), om_node_label(owner));
    }
    return om_format(ctx, "a subgraph of %s", om_node_label(owner));
}

void om_pass_structure(om_run *run) {
    om_model *model = run->model;
    om_name_trouble trouble = {0};
    om_resolve_body(run, model->graph, &trouble);
    for (size_t i = 0; i < model->functions.count; i++)
        om_resolve_body(run, model->functions.items[i]->body, &trouble);
    om_report_dangling(run, &trouble.dangling);
    om_repair_order(run, &trouble.misplaced);
    om_resolve_calls(run);
}
