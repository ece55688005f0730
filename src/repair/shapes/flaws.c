// Nodes whose operands do not fit: which of them are faults, and the few that can be repaired.
#include "repair/shapes/pass.h"

#include "check/shapes.h"
#include "legalize/legalizer.h"
#include "ops/build.h"

// All that is wrong with one node.
typedef struct charge {
    OM_VEC(const om_flaw *) flaws;
    const om_flaw *main;
    unsigned refused_at_load;
    bool refused_once_folded;
} charge;

static bool fails_every_run(const om_flaw *flaw) {
    return flaw->reach == OM_REACHED && (flaw->fails & OM_FAILS_RUN);
}

static int severity(const om_flaw *flaw) {
    return 2 * (OM_NEVER_REACHED - (int)flaw->reach) + !!(flaw->fails & OM_FAILS_RUN);
}

static void describe(om_run *run, om_fault *fault, const om_flaw *flaw) {
    fault->value = om_node_output(flaw->node, 0);
    if (flaw->operands)
        om_fault_note(run, fault, "%s", flaw->operands);
    if (flaw->call)
        om_fault_note(run, fault, "in the function that %s calls", om_node_label(flaw->call));
}

static bool can_reshape(const om_flaw *flaw) {
    const om_node *node = flaw->node;
    // In a function, another call may have an input of another rank.
    if (flaw->code == OM_CODE_PRELU_SLOPE)
        return flaw->reshape_rank >= 0 && om_value_rank(node->inputs[1]) == 1 &&
               om_value_rank(node->inputs[0]) == flaw->reshape_rank + 1;
    return flaw->reshape_rank >= 0 && om_graph_opset(node->graph, om_str_of("")) >= 5;
}

static void reshape_operand(om_node *node, size_t index, int rank) {
    int64_t sizes[OM_MAX_SHAPE_RANK] = {-1};
    for (int i = 1; i < rank; i++)
        sizes[i] = 1;
    om_site site = om_before(node);
    om_value *operand = node->inputs[index], *target = om_emit_ints(site, sizes, (size_t)rank);
    om_node_set_input(node, index, om_emit(site, "Reshape", operand->type, OM_IN(operand, target)));
}

// `fault` is NULL for an edit that follows from one that was asked for.
static bool repair_operands(om_run *run, om_fault *fault, const charge *all) {
    om_node *node = (om_node *)all->main->node;
    int rank = all->main->reshape_rank;
    om_map chosen = {0};
    OM_VEC(size_t) operands = {0};
    om_text names = {.ctx = run->ctx};
    for (size_t i = 0; i < all->flaws.count; i++) {
        const om_flaw *flaw = all->flaws.items[i];
        if (flaw->reshape_rank != rank || om_map_get_id(&chosen, flaw->operand))
            continue;
        *om_map_slot_id(run->ctx, &chosen, flaw->operand) = node;
        OM_PUSH(run->ctx, operands, flaw->operand);
        om_text_printf(&names, "%s%.*s", names.len ? " and " : "",
                       OM_S(node->inputs[flaw->operand]->name));
    }
    const char *form = rank == 0 ? "a scalar" : rank == 1 ? "a list" : "one slope for each channel";
    om_grade grade = all->main->fails == OM_FAILS_NOWHERE ? OM_GUESS : OM_INFERRED;
    if (fault && grade == OM_GUESS)
        om_fault_note(run, fault,
                      "as it stands, it runs only if the last axis has one entry for each slope");
    if (fault &&
        !om_fault_repair(run, fault, grade, "reshape %s to %s", om_text_cstr(&names), form))
        return false;
    for (size_t i = 0; i < operands.count; i++)
        reshape_operand(node, operands.items[i], rank);
    return true;
}

// Loaders check even a branch that never runs. Without it, nothing is left to refuse.
static bool drop_branch(om_shape_pass *pass, om_fault *fault, const om_node *guard) {
    om_ruling ruling = pass->truth->rulings[guard->id];
    bool may_fold = ruling.proven || pass->run->options->fold_if;
    if (!ruling.branch || !may_fold || !om_can_inline(guard, (om_branch)ruling.branch))
        return false;
    om_fault_note(pass->run, fault, "no valid run takes this branch, but loaders check it too");
    if (!om_fault_repair(pass->run, fault, OM_EXACT, "replace %s by its other branch",
                         om_node_label(guard)))
        return false;
    om_plan_fold(pass, guard);
    return true;
}

// The exporter's own code for a squeeze has a branch for each case, whichever may occur.
static bool drop_on_request(om_shape_pass *pass, const om_node *guard) {
    om_ruling ruling = pass->truth->rulings[guard->id];
    if (!pass->asked || !ruling.proven || !om_can_inline(guard, (om_branch)ruling.branch))
        return false;
    if (om_first_report(pass, guard))
        OM_PUSH(pass->run->ctx, pass->run->notes,
                om_format(pass->run->ctx, "%s gives way to one branch: the other would not load",
                          om_node_label(guard)));
    om_plan_fold(pass, guard);
    return true;
}

static bool allow_uneven_branches(om_run *run, om_fault *fault) {
    om_findings findings = om_findings_start(run);
    om_legalizer legalizer = om_legalizer_start_typed(&findings);
    om_goal goal = {.opset = 11, .demand = OM_KERNELS};
    om_move move = om_draft_move(&legalizer, NULL, om_str_of(""), goal);
    if (move.blocked.count ||
        !om_fault_repair(run, fault, move.grade, "move the model to opset 11"))
        return false;
    om_commit_move(&move);
    return true;
}

static bool report_charge(om_shape_pass *pass, const charge *all) {
    om_run *run = pass->run;
    const om_flaw *flaw = all->main;
    unsigned by = all->refused_at_load | (fails_every_run(flaw) ? OM_BY_RUN : 0);
    if (all->refused_once_folded && flaw->reach != OM_NEVER_REACHED &&
        (pass->asked || om_target_has(&run->options->target, OM_LOADS_AS_ORT)))
        by |= OM_BY_ORT;
    if (flaw->fails == OM_FAILS_NOWHERE && flaw->reach == OM_REACHED && can_reshape(flaw))
        by = OM_BY_RUN; // for all sizes but one
    if (!by) {
        bool suspect = flaw->reach != OM_NEVER_REACHED &&
                       (flaw->fails == OM_FAILS_NOWHERE || (flaw->fails & OM_FAILS_RUN));
        if (!suspect || !om_first_report(pass, &flaw->node->op))
            return false;
        om_fault *warning = om_warning_add(run, flaw->code, flaw->node, "%s", flaw->message);
        describe(run, warning, flaw);
        if (flaw->reach == OM_PERHAPS_REACHED && flaw->fails)
            om_fault_note(run, warning, "it lies in a branch: only a run that takes it fails");
        return false;
    }
    if (flaw->guard && drop_on_request(pass, flaw->guard))
        return true;
    // A node that ran all along, and that loaders see better only since the request.
    if (pass->asked && !(by & OM_BY_RUN) && can_reshape(flaw) &&
        !om_map_get_id(&pass->reported, (uintptr_t)flaw->node))
        return repair_operands(run, NULL, all);
    if (!om_first_report(pass, flaw->node))
        return false;
    om_fault *fault = om_fault_add(run, flaw->code, flaw->node, by, "%s", flaw->message);
    describe(run, fault, flaw);
    if (flaw->node->op == OM_OP_If && flaw->fails == OM_FAILS_LOAD)
        return allow_uneven_branches(run, fault);
    bool repaired =
        can_reshape(flaw) ? repair_operands(run, fault, all) : om_repair_form(run, fault, flaw);
    // What else is wrong with the node shows in the next round.
    if (repaired)
        *om_map_slot_id(run->ctx, &pass->reported, (uintptr_t)flaw->node) = NULL;
    return repaired || (!fault->repair && flaw->guard && drop_branch(pass, fault, flaw->guard));
}

bool om_report_flaws(om_shape_pass *pass) {
    if (pass->audit.misled && om_repair_misread(pass))
        return true;
    om_ctx *ctx = pass->run->ctx;
    om_flaws found = om_infer_flaws(pass->truth), *at_load = &pass->audit.load_flaws;
    om_map by_node = {0};
    OM_VEC(charge *) charges = {0};
    for (size_t i = 0; i < found.count + at_load->count; i++) {
        bool loading = i >= found.count;
        const om_flaw *flaw = loading ? &at_load->items[i - found.count] : &found.items[i];
        void **slot = om_map_slot_id(ctx, &by_node, flaw->node->id);
        charge *all = *slot;
        if (!all) {
            *slot = all = OM_NEW(ctx, charge);
            OM_PUSH(ctx, charges, all);
        }
        all->refused_at_load |= loading ? flaw->fails & OM_FAILS_LOAD : 0;
        OM_PUSH(ctx, all->flaws, flaw);
        if (!all->main || (!loading && severity(flaw) > severity(all->main)))
            all->main = flaw;
    }
    for (size_t i = 0; i < pass->audit.folded_flaws.count; i++) {
        charge *all = om_map_get_id(&by_node, pass->audit.folded_flaws.items[i].node->id);
        if (all)
            all->refused_once_folded = true;
    }
    bool changed = false;
    int64_t opset = om_graph_opset(pass->run->model->graph, om_str_of(""));
    // Another opset outdates all that was found.
    for (size_t i = 0;
         i < charges.count && opset == om_graph_opset(pass->run->model->graph, om_str_of("")); i++)
        changed |= report_charge(pass, charges.items[i]);
    return changed;
}
