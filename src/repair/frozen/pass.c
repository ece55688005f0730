// From the evidence that a size is frozen, to a plan, a fault and its repair.
#include "repair/frozen/frozen.h"

#include "check/shapes/claims.h"
#include "legalize/legalizer.h"
#include "repair/frozen/kin.h"
#include "repair/frozen/table.h"

// A walk is repeated after each lesson, conflict and round of requests.
enum { MOST_WALKS = 48, TRIAL_VISITS_PER_NODE = 60, SPARE_TRIAL_VISITS = 1000000 };
// The first opset in which Slice, Pad and Range take their numbers as inputs.
enum { FLEXIBLE_OPSET = 11 };

// Weights that meet an input's axis directly fix it on purpose.
static bool is_weights_own(om_thaw *t, om_need need) {
    static const om_op WEIGHTED[] = {OM_OP_Conv, OM_OP_ConvTranspose, OM_OP_Gemm, OM_OP_MatMul};
    om_dim symbol = om_dim_fixed(need.a) ? need.b : need.a,
           number = symbol == need.a ? need.b : need.a;
    om_axis *axis =
        symbol->source ? om_axis_at(t, symbol->source->input, symbol->source->axis) : NULL;
    bool weighted = false;
    for (size_t i = 0; i < OM_COUNT(WEIGHTED); i++)
        weighted |= need.node->op == WEIGHTED[i] && om_value_tensor(om_node_input(need.node, 1));
    if (!axis || axis->asked || axis->batch || !weighted || need.kind != OM_NEED_EQUAL ||
        !om_dim_fixed(number))
        return axis && axis->held && om_dim_fixed(number);
    axis->held = true;
    axis->traced = axis->least = axis->most = number->number;
    return true;
}

// The first need that lets only some example through, or one without a node for an output that
// does not follow its declaration. Its sizes are NULL if there is none.
static om_need find_evidence(om_thaw *t, const om_infer *truth, bool from_outputs) {
    om_need found = {0};
    for (size_t i = 0; i < truth->needs.count; i++) {
        om_need need = truth->needs.items[i];
        if (need.kind != OM_NEED_MULTIPLE && !om_is_relation(t, need) && !is_weights_own(t, need) &&
            !found.a && !om_can_agree(t, need.a, need.b))
            found = need;
    }
    const om_decls *outputs = &t->run->model->graph->outputs;
    for (size_t i = 0; from_outputs && !found.a && i < outputs->count; i++)
        for (int j = 0; j < outputs->items[i]->rank; j++)
            if (om_unfollowed_axis(t, outputs->items[i], j))
                found.a = outputs->items[i]->value->shape->dims[j];
    return found;
}

static void forget_plan(om_thaw *t) {
    t->changes = OM_ARRAY(t->ctx, const om_change *, t->run->model->node_count);
}

// What was learnt along with an axis that turns out to be fixed must stand on its own.
static void forget_lessons(om_thaw *t) {
    for (size_t i = 0; i < t->axes.count; i++) {
        om_axis *axis = t->axes.items[i];
        if (!axis->asked && !axis->held) {
            axis->traced = 0;
            axis->evidence = (om_need){0};
        }
    }
    t->traced_alternatives.count = 0;
    forget_plan(t);
}

// Gives up on the axes of a conflict; on the batch, only if there is no other.
static void hold(om_thaw *t, om_conflict conflict) {
    om_axes a = om_axes_in(t, conflict.need.a), b = om_axes_in(t, conflict.need.b);
    om_axes axes = a != b ? a ^ b : a;
    if (axes & ~om_batch_axes(t))
        axes &= ~om_batch_axes(t);
    for (size_t i = 0; i < t->axes.count; i++) {
        om_axis *axis = t->axes.items[i];
        if (!om_axes_have(axes, axis) || axis->held)
            continue;
        bool is_soft = !axis->asked && axis->traced && !axis->evidence.node;
        if (axis->asked || (axis->traced && !is_soft && !conflict.trained))
            om_report_conflict(t, axis, conflict);
        if (!axis->traced && !conflict.trained)
            axis->unexplained = conflict.need.node;
        axis->cleared = true;
        axis->held = !is_soft;
    }
    forget_lessons(t);
}

// A table that is better taken for weights, in the form of a conflict.
static bool find_trained_table(om_thaw *t, om_conflict *conflict) {
    om_nodes nodes = om_model_nodes(t->run->model);
    for (size_t i = 0; i < nodes.count; i++) {
        const om_node *node = nodes.items[i];
        for (const om_change *change = t->changes[node->id]; change; change = change->next) {
            const om_table *table = change->table;
            if (!table || !om_is_edit(t, node, change) || table->counts_rows ||
                !om_table_is_trained(t, node->inputs[change->operand], table))
                continue;
            for (int j = table->rank; j-- > 0;) {
                om_dim size = table->axes[j].size;
                bool asked = false;
                for (size_t k = 0; k < t->axes.count; k++)
                    asked |= t->axes.items[k]->asked &&
                             om_axes_have(om_axes_in(t, size), t->axes.items[k]);
                bool matters = table->axes[j].count > 1 || !table->shaped_count;
                *conflict = (om_conflict){{node, size, om_dim_int(t->dims, 0), OM_NEED_EQUAL},
                                          .trained = true};
                if (!om_dim_fixed(size) && !asked && matters)
                    return true;
            }
        }
    }
    return false;
}

// An output's declaration counts as evidence only if the changes make it true.
static bool clear_unproven(om_thaw *t) {
    const om_decls *outputs = &t->run->model->graph->outputs;
    bool cleared = false;
    for (size_t i = 0; i < outputs->count; i++) {
        for (int j = 0; j < outputs->items[i]->rank; j++) {
            om_axis *axis = om_unfollowed_axis(t, outputs->items[i], j);
            if (axis && !axis->asked && !axis->evidence.node)
                cleared = axis->cleared = true;
        }
    }
    if (cleared)
        forget_lessons(t);
    return cleared;
}

// False if the walks do not come to rest.
static bool make_plan(om_thaw *t) {
    forget_plan(t);
    for (int walks = 0; walks < MOST_WALKS; walks++) {
        t->budget = TRIAL_VISITS_PER_NODE * (int64_t)t->run->model->node_count + SPARE_TRIAL_VISITS;
        om_take_walk(t, 0);
        om_conflict conflict = {.need = t->walk.lesson};
        if (t->walk.lesson.a && om_learn(t))
            continue;
        if (!conflict.need.a && t->walk.requests)
            continue;
        if (!conflict.need.a && t->walk.conflicts.count)
            conflict = t->walk.conflicts.items[0];
        if (conflict.need.a || find_trained_table(t, &conflict))
            hold(t, conflict);
        else if (!clear_unproven(t) && !om_learn_from_suspects(t))
            return true;
    }
    return false;
}

static bool needs_newer_opset(const om_thaw *t) {
    om_nodes nodes = om_model_nodes(t->run->model);
    for (size_t i = 0;
         om_graph_opset(t->run->model->graph, om_str_of("")) < FLEXIBLE_OPSET && i < nodes.count;
         i++)
        for (const om_change *change = t->changes[nodes.items[i]->id]; change;
             change = change->next)
            if (om_is_edit(t, nodes.items[i], change) && nodes.items[i]->op != OM_OP_Reshape &&
                change->kind != OM_CHANGE_POOL)
                return true;
    return false;
}

static bool raise_opset(om_run *run) {
    om_findings findings = om_findings_start(run);
    om_legalizer legalizer = om_legalizer_start_typed(&findings);
    om_move move = om_draft_move(&legalizer, NULL, om_str_of(""),
                                 (om_goal){FLEXIBLE_OPSET, OM_KERNELS, false});
    if (move.blocked.count || move.grade != OM_EXACT)
        return false;
    om_commit_move(&move);
    om_drop_unused(run->model, &legalizer.maybe_unused);
    return true;
}

// True if it changed any.
static bool declare_inputs(om_thaw *t) {
    bool changed = false;
    om_graph *graph = t->run->model->graph;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        om_decl *decl = graph->inputs.items[i];
        for (int j = 0; decl->value && j < decl->rank; j++) {
            const om_axis *axis = om_axis_at(t, decl->value, j);
            if (!axis || axis->held ||
                (!decl->dims[j].has_size && om_str_eq(decl->dims[j].name, axis->source.name)) ||
                !axis->source.name.len)
                continue;
            if (!decl->dims[j].has_size)
                om_forget_name(t->run->model, decl->dims[j].name);
            decl->dims[j] = (om_decl_dim){.name = axis->source.name};
            om_touch_decl(graph, decl);
            changed = true;
        }
    }
    return changed;
}

// After the repair, inference must find nothing that is still frozen.
static void confirm(om_thaw *t, om_fault *fault, const om_node *failed) {
    const om_infer *truth = om_infer_model(t->run->model, t->dims, NULL);
    om_redeclare_shapes(truth);
    om_axes thawed = 0;
    for (size_t i = 0; i < t->axes.count; i++)
        thawed |= (om_axes)(t->axes.items[i]->traced && !t->axes.items[i]->held) << i;
    for (size_t i = 0; !failed && i < truth->needs.count; i++) {
        om_need need = truth->needs.items[i];
        om_axes axes = om_axes_in(t, need.a) | om_axes_in(t, need.b);
        if (need.kind != OM_NEED_MULTIPLE && !(axes & ~thawed) && !om_is_relation(t, need) &&
            !om_can_agree(t, need.a, need.b))
            failed = need.node;
    }
    if (!failed)
        return;
    om_fault_note(t->run, fault, "onnxmend could not make %s follow the inputs",
                  om_node_label(failed));
    fault->repair = NULL;
    fault->fixed = false;
}

static void repair(om_thaw *t, om_fault *fault) {
    if (needs_newer_opset(t)) {
        if (!raise_opset(t->run)) {
            om_fault_note(t->run, fault,
                          "the repair needs opset %d, to which the model cannot be moved",
                          FLEXIBLE_OPSET);
            fault->repair = NULL;
            fault->fixed = false;
            return;
        }
        om_fault_note(t->run, fault, "the model moves to opset %d, where sizes can be inputs",
                      FLEXIBLE_OPSET);
        t->truth = om_infer_model(t->run->model, t->dims, NULL);
        make_plan(t);
    }
    const om_node *failed = om_apply_changes(t);
    declare_inputs(t);
    confirm(t, fault, failed);
}

static bool thaw(om_run *run, const om_infer *truth) {
    om_thaw *t = OM_NEW(run->ctx, om_thaw);
    *t = (om_thaw){.run = run, .ctx = run->ctx, .dims = truth->dims, .truth = truth};
    om_find_axes(t);
    bool asked = run->options->dynamic.count > 0;
    if (!t->axes.count)
        return false;
    bool suspected = om_find_suspects(t);
    if (!find_evidence(t, truth, true).a && !suspected && !asked && !run->exploring)
        return false;
    if (om_infer_failed(truth, 0)) {
        if (asked)
            om_fault_add(run, OM_CODE_FROZEN_SIZE, NULL, 0,
                         "--dynamic needs a model that runs at the sizes that it has");
        return false;
    }
    if (!make_plan(t)) {
        if (asked)
            om_fault_add(run, OM_CODE_FROZEN_SIZE, NULL, 0,
                         "onnxmend found no way to let the axes of --dynamic vary");
        else
            om_warning_add(run, OM_CODE_FROZEN_SIZE, NULL,
                           "a constant seems to fix a dynamic axis, but onnxmend could not work "
                           "out which; verify tries other sizes");
        return true;
    }
    om_fault *fault = om_report_thaw(t);
    if (fault && fault->fixed)
        repair(t, fault);
    else if (!fault && declare_inputs(t))
        om_redeclare_shapes(om_infer_model(run->model, t->dims, NULL));
    return true;
}

bool om_thaw_sizes(om_run *run, const om_infer *truth) {
    bool stale = thaw(run, truth);
    if (stale)
        truth = om_infer_model(run->model, truth->dims, NULL);
    stale |= om_mend_sized_nodes(run, truth);
    return om_part_shared_names(run, truth) || stale;
}
