// --opset and --ir.
#include "legalize/lower/lower.h"
#include "repair/passes.h"
#include "repair/versions/versions.h"

typedef struct mover {
    om_run *run;
    om_findings findings;
    om_legalizer legalizer;
    om_goal goal;
} mover;

static om_move draft(mover *m) {
    m->findings = om_findings_start(m->run);
    m->legalizer = om_legalizer_start_typed(&m->findings);
    return om_draft_move(&m->legalizer, NULL, om_str_of(""), m->goal);
}

static bool inline_calls(om_run *run) {
    if (!run->model->functions.count || om_inline_obstacle(run))
        return false;
    om_inline_calls(run);
    OM_PUSH(run->ctx, run->notes, "put the body of each function in the place of its calls");
    return true;
}

static bool blocks_in_function(const om_move *move) {
    for (size_t i = 0; i < move->blocked.count; i++)
        if (move->blocked.items[i]->original->graph->function)
            return true;
    return false;
}

static bool blocks_on(const om_move *move, unsigned wrapper) {
    for (size_t i = 0; i < move->blocked.count; i++)
        if (om_node_handles(move->blocked.items[i]->original, wrapper))
            return true;
    return false;
}

// Functions, optionals and sequences stay, unless they stand in the way.
static om_move draft_by_all_means(mover *m) {
    om_move move = draft(m);
    if (blocks_in_function(&move) && inline_calls(m->run))
        move = draft(m);
    if (blocks_on(&move, OM_WRAP_OPTIONAL) && om_remove_containers(m->run, &om_optionals, false))
        move = draft(m);
    if (blocks_on(&move, OM_WRAP_SEQUENCE) && om_remove_containers(m->run, &om_sequences, false))
        move = draft(m);
    return move;
}

// The nearest opset to the goal's in which the node can be written.
static int64_t nearest_possible(mover *m, om_node *node, int64_t own) {
    om_goal goal = m->goal;
    while (goal.opset != own && om_draft_conversion(&m->legalizer, node, goal)->builder.obstacle)
        goal.opset += goal.opset < own ? 1 : -1;
    return goal.opset;
}

static void report_blocked(mover *m, const om_move *move, int64_t own) {
    om_ctx *ctx = m->run->ctx;
    bool is_down = m->goal.opset < own;
    om_map notes = {0};
    for (size_t i = 0; i < move->blocked.count; i++) {
        om_node *node = move->blocked.items[i]->original;
        const char *obstacle = move->blocked.items[i]->builder.obstacle;
        const char *kind = om_format(ctx, "%.*s %s", OM_S(node->op_type), obstacle);
        void **note = om_map_slot(ctx, &notes, om_str_of(kind));
        if (!*note && node->schema)
            *note = om_format(ctx, "the %s opset that can have it is %lld",
                              is_down ? "lowest" : "highest",
                              (long long)nearest_possible(m, node, own));
        om_finding_add(
            &m->findings,
            (om_finding){.code = is_down ? OM_CODE_OPERATOR_TOO_NEW : OM_CODE_REMOVED_OPERATOR,
                         .graph = m->run->model->graph,
                         .node = node,
                         .rejected_by = OM_BY_BOTH,
                         .message =
                             om_format(ctx, "%s cannot be written in opset %lld: %s",
                                       om_node_label(node), (long long)m->goal.opset, obstacle),
                         .kind = kind,
                         .note = *note});
    }
}

// Returns whether to go ahead.
static bool report_inexact(mover *m, const om_move *move) {
    om_ctx *ctx = m->run->ctx;
    bool is_allowed = true;
    for (size_t i = 0; i < move->drafts.count; i++) {
        const om_draft *one = move->drafts.items[i];
        if (one->builder.grade == OM_EXACT)
            continue;
        om_finding finding = {.code = OM_CODE_OPERATOR_TOO_NEW,
                              .node = one->original,
                              .rejected_by = OM_BY_BOTH,
                              .message =
                                  om_format(ctx, "%s has no exact form in opset %lld",
                                            om_node_label(one->original), (long long)m->goal.opset),
                              .repair = om_draft_text(one),
                              .grade = one->builder.grade};
        is_allowed &= om_finding_add(&m->findings, finding)->fixed;
    }
    return is_allowed;
}

// A note for each operator and way of writing it out: the user may want to know what that costs.
static void note_rewrites(om_run *run, const om_move *move) {
    om_map seen = {0};
    for (size_t i = 0; i < move->drafts.count; i++) {
        const om_draft *one = move->drafts.items[i];
        if (!one->rule || !one->rule->as)
            continue;
        void **slot = om_map_slot_id(run->ctx, &seen, (uintptr_t)one->rule);
        if (!*slot)
            OM_PUSH(run->ctx, run->notes,
                    *slot = om_format(run->ctx, "--opset writes %s as %s", one->rule->op_type,
                                      one->rule->as));
    }
}

// Returns whether it moved the model.
static bool move_model(om_run *run, int64_t opset) {
    mover m = {.run = run, .goal = {opset, OM_KERNELS, true}};
    int64_t own = om_graph_opset(run->model->graph, om_str_of(""));
    if (own == opset)
        return false;
    om_require_default_opset(run->model->graph);
    run->model->edited |= !own;
    om_move move = draft_by_all_means(&m);
    size_t faults = run->faults.count;
    report_blocked(&m, &move, own);
    if (move.blocked.count || !report_inexact(&m, &move)) {
        // Whatever is ignored, the user must not take the model for converted.
        if (run->faults.count == faults)
            om_fail(run->ctx, OM_ERROR_USAGE, "--opset %lld cannot be reached: %s",
                    (long long)opset,
                    move.blocked.count ? om_obstacle_text(run->ctx, move.blocked.items[0])
                                       : "a repair that it needs is ignored");
        return false;
    }
    om_commit_move(&move);
    om_drop_unused(run->model, &m.legalizer.maybe_unused);
    OM_PUSH(run->ctx, run->notes,
            om_format(run->ctx, "--opset moves the model to opset %lld%s", (long long)opset,
                      om_rewrites_text(run->ctx, move.rewritten)));
    note_rewrites(run, &move);
    return true;
}

static void set_ir(om_run *run, int64_t version, bool is_asked) {
    om_model *model = run->model;
    om_ir_need need = om_ir_needed(model);
    if (is_asked && need.version > version && inline_calls(run))
        need = om_ir_needed(model);
    if (is_asked && need.version > version && om_remove_containers(run, &om_optionals, false))
        need = om_ir_needed(model);
    if (is_asked && need.version > version) {
        om_fault_add(run, OM_CODE_IR_TOO_NEW, NULL, OM_BY_BOTH,
                     "the model cannot have IR version %lld: it uses %s, which came with %lld",
                     (long long)version, need.feature, (long long)need.version);
        return;
    }
    version = version > need.version ? version : need.version;
    if (version == model->ir_version)
        return;
    om_set_ir(model, version);
    OM_PUSH(run->ctx, run->notes,
            om_format(run->ctx, "%s sets the IR version to %lld", is_asked ? "--ir" : "--opset",
                      (long long)version));
}

static void require_known(om_run *run, const char *option, int64_t asked, int64_t newest) {
    if (asked > newest)
        om_fail(run->ctx, OM_ERROR_USAGE, "%s %lld is too new for %s, which goes up to %lld",
                option, (long long)asked, run->options->target.title, (long long)newest);
}

void om_pass_asked_versions(om_run *run) {
    const om_options *options = run->options;
    int64_t newest_ir = om_target_max_ir(&options->target), own_ir = run->model->ir_version;
    int64_t own = om_graph_opset(run->model->graph, om_str_of(""));
    require_known(run, "--opset", options->opset,
                  om_target_max_opset(&options->target, om_str_of("")));
    require_known(run, "--ir", options->ir, newest_ir);
    bool moved = options->opset && move_model(run, options->opset);
    // A reader that stops at an opset stops at its IR version too.
    int64_t usual = om_ir_of_opset(options->opset);
    if (options->ir)
        set_ir(run, options->ir, true);
    else if (moved && (options->opset < own ? usual < own_ir : usual > own_ir))
        set_ir(run, usual < newest_ir ? usual : newest_ir, false);
}
