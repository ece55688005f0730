// Lowers what a converting target lacks, once types and shapes are settled.
#include "legalize/gaps.h"
#include "legalize/lower/lower.h"
#include "repair/passes.h"

static bool mend_operators(om_run *run) {
    return om_mend_gaps(run, (om_gap_scope){.operators_only = true});
}

static bool mend_operands(om_run *run) {
    return om_mend_gaps(run, (om_gap_scope){0});
}

// Such a target reads any stamp, and goes by each node's form; so what cannot be lowered may work.
static bool lower_opset(om_run *run) {
    const om_target *target = &run->options->target;
    om_str domain = om_str_of("");
    int64_t opset = om_graph_opset(run->model->graph, domain);
    if (!target->newest_opset || !opset || run->options->opset ||
        (opset >= target->oldest_opset && opset <= target->newest_opset))
        return false;
    const char *message = om_format(
        run->ctx, "%s is made for opsets %lld to %lld, and the model uses %lld", target->title,
        (long long)target->oldest_opset, (long long)target->newest_opset, (long long)opset);
    om_findings findings = om_findings_start(run);
    om_legalizer legalizer = om_legalizer_start_typed(&findings);
    om_goal goal = {target->newest_opset, OM_KERNELS, true};
    om_move move =
        opset > goal.opset ? om_draft_move(&legalizer, NULL, domain, goal) : (om_move){0};
    if (opset < goal.opset || move.blocked.count || move.grade != OM_EXACT) {
        om_warning_add(run, om_target_code(run, "unlisted"), NULL, "%s", message);
        return false;
    }
    om_fault *fault =
        om_fault_add(run, OM_CODE_OPSET_TOO_NEW, NULL, om_target_rejecter(run), "%s", message);
    if (!om_fault_repair(run, fault, OM_EXACT, "move the model to opset %lld",
                         (long long)goal.opset))
        return false;
    om_commit_move(&move);
    om_drop_unused(run->model, &legalizer.maybe_unused);
    return true;
}

void om_pass_tensorrt(om_run *run) {
    // Each step may leave work for a later one, but none for an earlier one.
    static bool (*const STEPS[])(om_run *) = {
        om_lower_functions, om_lower_optionals,      om_lower_sequences, mend_operators,
        om_lower_types,     om_lower_large_integers, mend_operands,      lower_opset,
    };
    if (!om_target_has(&run->options->target, OM_CONVERTS))
        return;
    for (size_t i = 0; i < OM_COUNT(STEPS); i++)
        if (STEPS[i](run))
            om_fold_ifs(run);
    om_separate_fusions(run);
    om_check_int64(run);
    om_check_limits(run);
}
