// Which Ifs give way to one branch, and what to say of those that stay.
#include "repair/shapes/pass.h"

#include "check/shapes.h"
#include "ops/schema.h"

static bool for_tensorrt(const om_run *run) {
    return om_target_has(&run->options->target, OM_NEEDS_IF_RANKS);
}

static bool folds_wanted(const om_run *run) {
    return run->options->fold_if || for_tensorrt(run);
}

// The If that has `graph` as its then branch, so that each comes up once.
static const om_node *if_of(const om_graph *graph) {
    const om_node *node = graph->owner;
    return node && node->op == OM_OP_If && om_if_branch(node, OM_THEN_BRANCH) == graph ? node
                                                                                       : NULL;
}

// Whether some enclosing If never takes the branch that `node` lies in.
static bool is_ruled_out(const om_shape_pass *pass, const om_node *node) {
    for (const om_graph *graph = node->graph; graph->owner; graph = graph->owner->graph) {
        om_branch taken = (om_branch)pass->truth->rulings[graph->owner->id].branch;
        if (taken && om_if_branch(graph->owner, taken) != graph)
            return true;
    }
    return false;
}

static const char *describe_uneven(om_ctx *ctx, const om_node *node, size_t output) {
    return om_format(ctx, "the branches of this If give different shapes, %s and %s",
                     om_value_shape_text(
                         ctx, om_decl_value(&om_if_branch(node, OM_THEN_BRANCH)->outputs, output)),
                     om_value_shape_text(
                         ctx, om_decl_value(&om_if_branch(node, OM_ELSE_BRANCH)->outputs, output)));
}

static const char *describe_ruling(om_ctx *ctx, om_ruling ruling) {
    bool then = ruling.branch == OM_THEN_BRANCH;
    if (!ruling.proven)
        return om_format(ctx, "%s branch: no run could finish after the other",
                         then ? "then" : "else");
    return then ? "then branch: its condition is always true"
                : "else branch: its condition is always false";
}

void om_plan_fold(om_shape_pass *pass, const om_node *node) {
    if (!pass->to_fold)
        pass->to_fold = OM_ARRAY(pass->run->ctx, bool, pass->run->model->node_count);
    pass->to_fold[node->id] = true;
}

static void choose_fold(om_shape_pass *pass, const om_node *node) {
    om_run *run = pass->run;
    om_ruling ruling = pass->truth->rulings[node->id];
    if (!ruling.branch || is_ruled_out(pass, node) ||
        !om_can_inline(node, (om_branch)ruling.branch))
        return;
    const char *why = describe_ruling(run->ctx, ruling);
    size_t uneven = om_if_uneven_output(node);
    if (for_tensorrt(run) && uneven != SIZE_MAX) {
        if (!om_first_report(pass, node))
            return;
        om_fault *fault = om_fault_add(run, OM_CODE_SQUEEZE_IF, node, OM_BY_TENSORRT, "%s",
                                       describe_uneven(run->ctx, node, uneven));
        fault->value = om_node_output(node, uneven);
        if (!om_fault_repair(run, fault, OM_EXACT, "replace %s by its %s", om_node_label(node),
                             why))
            return;
    } else {
        OM_PUSH(run->ctx, run->notes,
                om_format(run->ctx, "%s gives way to its %s", om_node_label(node), why));
    }
    om_plan_fold(pass, node);
}

bool om_choose_folds(om_shape_pass *pass) {
    for (size_t i = 0; folds_wanted(pass->run) && i < pass->graphs.count; i++)
        if (if_of(pass->graphs.items[i]))
            choose_fold(pass, pass->graphs.items[i]->owner);
    return pass->to_fold != NULL;
}

static bool squeezes(const om_node *node, size_t output) {
    const om_node *last =
        om_decl_value(&om_if_branch(node, OM_THEN_BRANCH)->outputs, output)->producer;
    return last && last->op == OM_OP_Squeeze;
}

static void report_kept(om_shape_pass *pass, const om_node *node) {
    om_run *run = pass->run;
    size_t uneven = om_if_uneven_output(node);
    om_ruling ruling = pass->truth->rulings[node->id];
    const char *dims = ruling.branch ? NULL : om_if_settling_dims(run->ctx, node);
    om_fault *warning;
    if (folds_wanted(run)) {
        // TensorRT's own pass reports those that it refuses.
        if (for_tensorrt(run))
            return;
        warning = om_warning_add(run, OM_CODE_KEPT_IF, node, "%s stays, as %s", om_node_label(node),
                                 dims ? "its branch depends on the sizes of the inputs"
                                      : "the model alone does not settle its branch");
    } else if (uneven != SIZE_MAX && squeezes(node, uneven) && (dims || ruling.branch)) {
        warning = om_warning_add(run, OM_CODE_SQUEEZE_IF, node, "%s",
                                 describe_uneven(run->ctx, node, uneven));
        if (ruling.branch)
            om_fault_note(run, warning, "--fold-if would replace it by its %s",
                          describe_ruling(run->ctx, ruling));
    } else {
        return;
    }
    if (dims)
        om_fault_note(run, warning, "--fold-if %s would settle it", dims);
}

void om_report_kept_ifs(om_shape_pass *pass) {
    for (size_t i = 0; i < pass->graphs.count; i++) {
        const om_node *node = if_of(pass->graphs.items[i]);
        if (node && !is_ruled_out(pass, node))
            report_kept(pass, node);
    }
}
