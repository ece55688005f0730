#include "legalize/gaps.h"

#include "check/types.h"
#include "legalize/legalizer.h"

typedef struct mender {
    om_run *run;
    const om_target *target;
    om_gap_scope scope;
    om_demand demand;
    om_legalizer legalizer;
    om_map faults; // by message and repair: one cause, however many nodes
    bool may_change_opset, changed_opset, edited;
} mender;

typedef struct trouble {
    om_node *node;
    om_type type;    // the one at fault
    bool is_invalid; // the opset does not allow that
    om_gap gap;      // of no kind where the specification is against the node
    om_draft *remedy;
} trouble;

om_code om_target_code(const om_run *run, const char *topic) {
    const char *prefix = run->options->target.code_prefix;
    om_code code =
        prefix ? om_code_find(om_format(run->ctx, "%s-%s", prefix, topic)) : OM_CODE_COUNT;
    return code == OM_CODE_COUNT ? OM_CODE_NO_KERNEL : code;
}

unsigned om_target_rejecter(const om_run *run) {
    const om_target *target = &run->options->target;
    if (om_target_has(target, OM_HAS_TRT_PLUGINS))
        return OM_BY_TENSORRT;
    return om_target_has(target, OM_CONVERTS) ? OM_BY_TARGET : OM_BY_ORT;
}

static om_gap gap_of(const mender *m, const om_node *node, om_ctx *ctx, om_type type) {
    om_binding binding;
    om_bind_inputs(node, &binding);
    om_bind_outputs(node, &binding);
    if (m->demand < OM_KERNELS)
        return (om_gap){0};
    return om_target_gap(m->target, (om_gap_query){node->schema, node, binding.vars, ctx, type});
}

// Sequences and optionals have a fault of their own, which covers their operators.
static bool handles_lacking_container(const mender *m, const om_node *node) {
    return (om_target_has(m->target, OM_LACKS_SEQUENCES) &&
            om_node_handles(node, OM_WRAP_SEQUENCE)) ||
           (om_target_has(m->target, OM_LACKS_OPTIONALS) &&
            om_node_handles(node, OM_WRAP_OPTIONAL));
}

// What the specification refuses is found once, before lowering.
static bool is_in_scope(mender *m, const om_node *node) {
    om_binding binding;
    if (!node->schema || node->callee || !om_bind_inputs(node, &binding))
        return false;
    if (!om_meets(&m->legalizer, node, OM_TYPES))
        return m->scope.awaits_lowering;
    om_gap_kind kind = gap_of(m, node, NULL, 0).kind;
    return kind &&
           (m->scope.awaits_lowering || ((kind == OM_GAP_OPERATOR) == m->scope.operators_only &&
                                         !handles_lacking_container(m, node)));
}

static trouble trouble_at(mender *m, om_node *node) {
    om_ctx *ctx = m->run->ctx;
    trouble t = {.node = node, .type = om_refused_operand(node->schema, node)};
    t.is_invalid = t.type != 0;
    t.remedy = om_draft_remedy(&m->legalizer, node, m->demand);
    if (!t.type)
        t.type = t.remedy->from;
    for (uint32_t i = 0; !t.type && i < node->input_count; i++)
        t.type = node->inputs[i] ? node->inputs[i]->type : 0;
    if (t.is_invalid)
        t.gap.message = om_format(ctx, "%.*s does not take %s in opset %lld", OM_S(node->op_type),
                                  om_type_name(ctx, t.type),
                                  (long long)om_graph_opset(node->graph, node->domain));
    else if (om_is_float_modulo(node))
        t.gap.message = om_format(ctx, "Mod takes %s only with fmod=1", om_type_name(ctx, t.type));
    else
        t.gap = gap_of(m, node, ctx, t.type);
    return t;
}

static om_fault *add_fault(const mender *m, const trouble *t) {
    static const char *const TOPICS[] = {
        [OM_GAP_OPERATOR] = "operator", [OM_GAP_TYPE] = "type", [OM_GAP_SETTING] = "restriction"};
    om_run *run = m->run;
    const om_node *node = t->node;
    const om_gap *gap = &t->gap;
    if (gap->is_unsure)
        return om_warning_add(run, om_target_code(run, "unlisted"), node, "%s", gap->message);
    om_code code = gap->kind ? om_target_code(run, TOPICS[gap->kind]) : OM_CODE_UNSUPPORTED_TYPE;
    unsigned by = t->is_invalid              ? OM_BY_BOTH
                  : gap->loads || !gap->kind ? OM_BY_RUN
                                             : om_target_rejecter(run);
    om_fault *fault = om_fault_add(run, code, node, by, "%s", gap->message);
    if (gap->note)
        om_fault_note(run, fault, "%s", gap->note);
    for (const om_schema *later = om_schema_next(node->schema); later && t->is_invalid;
         later = om_schema_next(later))
        if (!om_refused_operand(later, node)) {
            om_fault_note(run, fault, "opset %d is the first to allow it", later->since);
            break;
        }
    if (t->remedy->to && m->scope.advise)
        fault->advice = m->scope.advise(m->scope.user, t->remedy->to);
    else if (t->remedy->builder.obstacle)
        fault->advice = gap->advice;
    return fault;
}

// Whether the node would run as another version of its operator.
static bool runs_as(mender *m, const om_schema *schema, const om_node *node) {
    om_node other = *node;
    other.schema = schema;
    return !schema->deprecated && om_meets(&m->legalizer, &other, m->demand);
}

static bool move_to(mender *m, om_fault *fault, om_str domain, int64_t opset) {
    if (opset > om_target_max_opset(m->target, domain) ||
        !om_import_find(&m->run->model->imports, domain))
        return false;
    om_move move = om_draft_move(&m->legalizer, NULL, domain, (om_goal){opset, m->demand, false});
    if (move.blocked.count || move.grade != OM_EXACT)
        return false;
    om_commit_move(&move);
    om_fault_repair(m->run, fault, OM_EXACT, "convert the model to opset %lld%s%.*s",
                    (long long)opset, domain.len ? " of " : "", OM_S(domain));
    return m->changed_opset = m->edited = true;
}

// Another version of the operator may be the only exact way.
static bool change_opset(mender *m, const trouble *t, om_fault *fault) {
    const om_node *node = t->node;
    if (!m->may_change_opset || fault->ignored)
        return false;
    for (const om_schema *later = om_schema_next(node->schema); later;
         later = om_schema_next(later)) {
        // Before opset 13 not even Cast takes bfloat16, so there is no way to a wider type.
        bool unlocks_casts = t->is_invalid && !t->remedy->to && !om_refused_operand(later, node);
        if ((unlocks_casts || runs_as(m, later, node)) &&
            move_to(m, fault, node->domain, later->since))
            return true;
    }
    const om_schema *earlier = om_schema_previous(node->schema);
    return !t->is_invalid && !t->remedy->to && earlier && runs_as(m, earlier, node) &&
           move_to(m, fault, node->domain, node->schema->since - 1);
}

static void commit(mender *m, om_draft *remedy) {
    if (!remedy->builder.obstacle) {
        om_commit(remedy);
        m->edited = true;
    }
}

static void mend(mender *m, om_node *node) {
    om_run *run = m->run;
    om_history history =
        m->scope.history_of ? m->scope.history_of(m->scope.user, node) : (om_history){0};
    om_fault *cause = history.cause;
    if (cause && !cause->fixed)
        return;
    if (!is_in_scope(m, node)) {
        if (history.is_risky)
            commit(m, om_draft_remedy(&m->legalizer, node, m->demand));
        return;
    }
    trouble t = trouble_at(m, node);
    const char *how =
        t.remedy->builder.obstacle || t.gap.is_unsure ? NULL : om_draft_text(t.remedy);
    bool is_exact = how && t.remedy->builder.grade == OM_EXACT;
    if (cause && is_exact) {
        const char *note = om_format(run->ctx, "%s, so fix will also %s", t.gap.message, how);
        if (!cause->notes.count || strcmp(cause->notes.items[cause->notes.count - 1], note) != 0)
            om_fault_note(run, cause, "%s", note);
        commit(m, t.remedy);
        return;
    }
    om_str key = om_str_of(om_format(run->ctx, "%s: %s %d", t.gap.message, how ? how : "",
                                     (int)t.remedy->builder.grade));
    om_fault *fault = om_map_get(&m->faults, key);
    if (!fault) {
        fault = *om_map_slot(run->ctx, &m->faults, key) = add_fault(m, &t);
        if (!is_exact && change_opset(m, &t, fault))
            return;
        if (how)
            om_fault_repair(run, fault, t.remedy->builder.grade, "%s", how);
    }
    om_fault_symptom(run, fault, node, "%s gets %s", om_node_label(node),
                     om_type_name(run->ctx, t.type));
    if (fault->fixed && how)
        commit(m, t.remedy);
}

bool om_mend_gaps(om_run *run, om_gap_scope scope) {
    enum { MOST_CHANGES = 4 };
    const om_target *target = &run->options->target;
    bool is_early = scope.awaits_lowering;
    mender m = {.run = run,
                .target = target,
                .scope = scope,
                .demand = is_early && om_target_has(target, OM_CONVERTS) ? OM_TYPES : OM_KERNELS,
                .may_change_opset = is_early && om_run_unfixed(run) == 0};
    for (int changes = 1;; changes++) {
        om_findings findings = om_findings_start(run);
        om_nodes nodes = om_model_nodes(run->model);
        m.legalizer = om_legalizer_start_typed(&findings);
        m.changed_opset = false;
        for (size_t i = 0; i < nodes.count && !m.changed_opset; i++)
            mend(&m, nodes.items[i]);
        om_drop_unused(run->model, &m.legalizer.maybe_unused);
        if (!m.changed_opset)
            return m.edited;
        m.may_change_opset = changes < MOST_CHANGES;
        om_types_infer(run);
    }
}
