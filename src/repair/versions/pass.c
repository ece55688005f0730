#include "repair/passes.h"
#include "repair/structure/nearest.h"
#include "repair/versions/versions.h"

void om_pass_versions(om_run *run) {
    om_findings findings = om_findings_start(run);
    om_legalizer converter = om_legalizer_start(&findings);
    om_versions v = {.run = run,
                     .ctx = run->ctx,
                     .model = run->model,
                     .target = &run->options->target,
                     .findings = &findings,
                     .converter = &converter,
                     .suggestion_budget = OM_NEAREST_BUDGET};
    om_tidy_imports(&v);
    om_graph *body;
    for (size_t i = 0; (body = om_written_body(run->model, i)); i++)
        om_bind_body(&v, body);
    om_complete_imports(&v);
    bool had_ir_3 = run->model->ir_version <= 3;
    om_settle_ir(&v);
    om_check_subgraphs(&v, had_ir_3);
    om_check_calls(&v);
    // From here on, inference can run.
    om_supply_attributes(&v);
    om_settle_opsets(&v);
    om_settle_strays(&v);
    om_settle_leftovers(&v);
}
