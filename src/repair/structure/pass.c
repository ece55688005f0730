#include "repair/passes.h"
#include "repair/structure/structure.h"

static void require_outputs(om_findings *findings, const om_graph *graph) {
    if (!graph->outputs.count)
        om_finding_add(
            findings,
            (om_finding){.code = OM_CODE_DANGLING_OUTPUT,
                         .rejected_by = OM_BY_RUN,
                         .runtime_quirk = true,
                         .message = "the graph has no outputs",
                         .advice = "list the values that the model is to give as its outputs"});
}

void om_pass_structure(om_run *run) {
    om_model *model = run->model;
    om_resolve_calls(run);
    om_findings findings = om_findings_start(run);
    om_name_trouble trouble = {0};
    om_graph *body;
    for (size_t i = 0; (body = om_written_body(model, i)); i++)
        om_resolve_body(&findings, body, &trouble);
    om_check_nesting(&findings, &trouble.subgraphs);
    om_repair_scopes(&findings, &trouble);
    om_report_dangling(&findings, &trouble.dangling);
    require_outputs(&findings, model->graph);
    om_repair_order(&findings, &trouble);
    om_repair_clashes(&findings, &trouble);
    for (size_t i = 0; i < trouble.subgraphs.count; i++)
        om_check_returned_values(&findings, trouble.subgraphs.items[i]);
    for (size_t i = 0; i < model->functions.count; i++)
        om_check_returned_values(&findings, model->functions.items[i]->body);
}
