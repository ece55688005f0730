#include "repair/passes.h"
#include "repair/structure/nearest.h"
#include "repair/versions/versions.h"

void om_pass_versions(om_run *run) {
    om_findings findings = om_findings_start(run);
    om_converter converter = om_converter_start(&findings);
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
}

static bool move_opset(om_run *run, int64_t opset) {
    om_str domain = om_str_of("");
    if (opset > om_target_max_opset(&run->options->target, domain) ||
        !om_import_find(&run->model->imports, domain))
        return false;
    om_findings findings = om_findings_start(run);
    om_converter converter = om_converter_start(&findings);
    converter.facts.has_types = true;
    om_prospect prospect = om_try_restamp(&converter, NULL, domain, opset, OM_KEEP_KERNELS);
    if (prospect.blocker || prospect.grade != OM_EXACT)
        return false;
    om_restamp(&converter, NULL, domain, opset, OM_KEEP_KERNELS);
    return true;
}

bool om_move_opset(om_run *run, int64_t opset) {
    return move_opset(run, opset);
}
