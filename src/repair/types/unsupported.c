// Nodes whose types agree, but which the opset does not allow or the runtime cannot run.
#include "check/fusions.h"
#include "legalize/legalizer.h"
#include "repair/types/engine.h"

typedef struct mender {
    om_engine *engine;
    om_legalizer legalizer;
    om_map faults; // by operator, types and repair: one cause, however many nodes
    bool may_change_opset, changed_opset;
} mender;

typedef struct trouble {
    om_node *node;
    om_binding binding;
    om_type type;    // the one at fault
    bool is_invalid; // not only missing from the runtime
    om_draft *remedy;
} trouble;

// Whether the node would run as another version of its operator.
static bool runs_as(const om_target *target, const om_schema *schema, const om_node *node) {
    om_node other = *node;
    om_binding binding;
    other.schema = schema;
    om_bind_inputs(&other, &binding);
    om_bind_outputs(&other, &binding);
    return !schema->deprecated && !om_refused_operand(schema, node) &&
           schema->since <= om_target_max_opset(target, om_str_of("")) &&
           om_target_runs(target, schema, &other, binding.vars);
}

static bool find_trouble(mender *m, om_node *node, trouble *t) {
    *t = (trouble){.node = node};
    if (!node->schema || node->callee || !om_bind_inputs(node, &t->binding) ||
        om_meets(&m->legalizer, node, OM_KERNELS))
        return false;
    om_bind_outputs(node, &t->binding);
    t->type = om_refused_operand(node->schema, node);
    t->is_invalid = t->type != 0;
    t->remedy = om_draft_remedy(&m->legalizer, node, OM_KERNELS);
    if (!t->type)
        t->type = t->remedy->from;
    for (uint32_t i = 0; !t->type && i < node->input_count; i++)
        t->type = node->inputs[i] ? node->inputs[i]->type : 0;
    return true;
}

static void remedy_quietly(mender *m, om_node *node) {
    om_draft *remedy = om_draft_remedy(&m->legalizer, node, OM_KERNELS);
    if (!remedy->builder.obstacle)
        om_commit(remedy);
}

static const char *symptom_of(const om_engine *engine, const trouble *t) {
    om_ctx *ctx = engine->ctx;
    const om_node *node = t->node;
    const char *setting =
        om_target_refused_setting(ctx, engine->target, node->schema, node, t->binding.vars);
    om_binding any = {0};
    if (t->is_invalid)
        return om_format(ctx, "%.*s does not take %s in opset %lld", OM_S(node->op_type),
                         om_type_name(ctx, t->type),
                         (long long)om_graph_opset(node->graph, node->domain));
    if (om_is_float_modulo(node))
        return om_format(ctx, "Mod takes %s only with fmod=1", om_type_name(ctx, t->type));
    if (!om_target_runs(engine->target, node->schema, NULL, any.vars))
        return om_format(ctx, "%s has no kernel for version %d of %.*s", engine->target->title,
                         node->schema->since, OM_S(node->op_type));
    return om_format(ctx, "%s has no %.*s kernel for %s%s%s", engine->target->title,
                     OM_S(node->op_type), om_type_name(ctx, t->type), setting ? " with " : "",
                     setting ? setting : "");
}

static om_fault *add_fault(om_engine *engine, const trouble *t, const char *message) {
    om_run *run = engine->run;
    const om_node *node = t->node;
    bool is_spec = t->is_invalid || om_is_float_modulo(node);
    om_code code = is_spec ? OM_CODE_UNSUPPORTED_TYPE : OM_CODE_NO_KERNEL;
    bool loads = is_spec || om_target_loads(engine->target, node->schema, node, t->binding.vars);
    unsigned by = t->is_invalid ? OM_BY_BOTH : loads ? OM_BY_RUN : OM_BY_ORT;
    om_fault *fault = om_fault_add(run, code, node, by, "%s", message);
    const char *release =
        is_spec ? NULL
                : om_target_first_to_run(engine->target, node->schema, node, t->binding.vars);
    if (release)
        om_fault_note(run, fault, "the model is valid ONNX, and %s is the first to run it",
                      release);
    else if (!is_spec)
        om_fault_note(run, fault, "the model is valid ONNX, but no later release runs it either");
    for (const om_schema *later = om_schema_next(node->schema); later;
         later = om_schema_next(later))
        if (t->is_invalid && !om_refused_operand(later, node)) {
            om_fault_note(run, fault, "opset %d is the first to allow it", later->since);
            break;
        }
    if (t->remedy->to)
        fault->advice = om_advise_cast(engine, "the operands", t->remedy->to);
    return fault;
}

// Before opset 13 not even Cast takes bfloat16, so there is no way to a wider type.
static bool unlocks_casts(const trouble *t, const om_schema *later) {
    return t->is_invalid && !t->remedy->to && !om_refused_operand(later, t->node);
}

static bool move_to(mender *m, int64_t opset) {
    om_str domain = om_str_of("");
    if (opset > om_target_max_opset(m->engine->target, domain) ||
        !om_import_find(&m->engine->run->model->imports, domain))
        return false;
    om_move move = om_draft_move(&m->legalizer, NULL, domain, (om_goal){opset, OM_KERNELS, false});
    if (move.blocked.count || move.grade != OM_EXACT)
        return false;
    om_commit_move(&move);
    return true;
}

// Another version of the operator may be the only exact way.
static bool change_opset(mender *m, const trouble *t, om_fault *fault) {
    om_run *run = m->engine->run;
    const om_node *node = t->node;
    if (!m->may_change_opset || fault->ignored || !om_domain_is_default(node->domain))
        return false;
    int64_t opset = 0;
    for (const om_schema *later = om_schema_next(node->schema); later && !opset;
         later = om_schema_next(later))
        if ((runs_as(m->engine->target, later, node) || unlocks_casts(t, later)) &&
            move_to(m, later->since))
            opset = later->since;
    const om_schema *earlier = om_schema_previous(node->schema);
    int64_t below = node->schema->since - 1;
    if (!opset && !t->is_invalid && !t->remedy->to && earlier &&
        runs_as(m->engine->target, earlier, node) && move_to(m, below))
        opset = below;
    if (opset)
        om_fault_repair(run, fault, OM_EXACT, "convert the model to opset %lld", (long long)opset);
    m->changed_opset = opset != 0;
    return m->changed_opset;
}

// The fault that gave the node the type that it cannot run in, if one did.
static om_fault *cause_of_type(const om_node *node) {
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const om_value *value =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        if (value && value->meant && value->meant->cause && value->meant->cause->fault)
            return value->meant->cause->fault;
    }
    return NULL;
}

// Some builds of ONNX Runtime give 3 for the int64 Max(3321320533, 3). A repair must not lead
// there.
static bool is_risky_extreme(const om_engine *engine, const om_node *node) {
    const om_value *result = om_node_output(node, 0);
    return engine->target->kind == OM_TARGET_ORT && result && result->type == OM_INT64 &&
           (node->op == OM_OP_Max || node->op == OM_OP_Min || node->op == OM_OP_Clip) &&
           !(result->meant && result->meant->is_plain);
}

static void mend(mender *m, om_node *node, om_fault *edited_for) {
    om_engine *engine = m->engine;
    om_run *run = engine->run;
    trouble t;
    if (edited_for && !edited_for->fixed)
        return;
    if (!find_trouble(m, node, &t)) {
        if (edited_for && is_risky_extreme(engine, node))
            remedy_quietly(m, node);
        return;
    }
    om_fault *cause = edited_for ? edited_for : cause_of_type(node);
    if (cause && !cause->fixed)
        return;
    const char *message = symptom_of(engine, &t),
               *how = t.remedy->builder.obstacle ? NULL : om_draft_text(t.remedy);
    bool is_exact = how && t.remedy->builder.grade == OM_EXACT;
    if (cause && is_exact) {
        const char *note = om_format(run->ctx, "%s, so fix will also %s", message, how);
        if (!cause->notes.count || strcmp(cause->notes.items[cause->notes.count - 1], note) != 0)
            om_fault_note(run, cause, "%s", note);
        om_commit(t.remedy);
        return;
    }
    const char *key = om_format(run->ctx, "%s: %s", message, how ? how : "");
    om_fault *fault = om_map_get(&m->faults, om_str_of(key));
    if (!fault) {
        fault = add_fault(engine, &t, message);
        *om_map_slot(run->ctx, &m->faults, om_str_of(key)) = fault;
        if (!is_exact && change_opset(m, &t, fault))
            return;
        if (how)
            om_fault_repair(run, fault, t.remedy->builder.grade, "%s", how);
    }
    om_fault_symptom(run, fault, node, "%s gets %s", om_node_label(node),
                     om_type_name(run->ctx, t.type));
    if (fault->fixed && how)
        om_commit(t.remedy);
}

static bool can_fuse(const om_engine *engine, const om_value *between, om_fusion fusion) {
    om_use_list uses = om_uses_of(engine->uses, between);
    for (size_t i = 0; i < uses.count; i++)
        if (!uses.items[i].node)
            return false;
    return uses.count <= 1 || !fusion.needs_sole_use;
}

// An unsure failure is a warning, unless the model is being repaired anyway: then it must load.
static om_fault *blame_fusion(mender *m, const om_node *node, om_fusion fusion) {
    om_engine *engine = m->engine;
    om_run *run = engine->run;
    const char *message = om_format(run->ctx, "%s %s %s into a node that it cannot run on %s",
                                    engine->target->title, fusion.is_unsure ? "may fuse" : "fuses",
                                    fusion.pair, om_type_name(run->ctx, node->inputs[0]->type));
    void **slot = om_map_slot(run->ctx, &m->faults, om_str_of(message));
    if (*slot)
        return *slot;
    bool is_fault = !fusion.is_unsure || engine->causes.count;
    om_fault *fault = *slot =
        is_fault ? om_fault_add(run, OM_CODE_NO_KERNEL, node, OM_BY_ORT, "%s", message)
                 : om_warning_add(run, OM_CODE_NO_KERNEL, node, "%s", message);
    om_fault_note(
        run, fault, "that is valid ONNX, and loads with optimizations off%s",
        fusion.mended_in ? om_format(run->ctx, " or in ONNX Runtime 1.%d", fusion.mended_in) : "");
    if (is_fault)
        om_fault_repair(run, fault, OM_EXACT, "keep them apart by negating twice in between");
    return fault;
}

// The optimizer removes an Identity, but does not see through -(-x).
static void prevent_fusion(mender *m, om_node *node) {
    om_fusion fusion = om_failing_fusion(m->engine->target, node);
    for (; fusion.pair; fusion = om_failing_fusion(m->engine->target, node)) {
        om_value *value = node->inputs[fusion.operand];
        if (!can_fuse(m->engine, value, fusion) || !blame_fusion(m, node, fusion)->fixed)
            return;
        for (int i = 0; i < 2; i++) {
            value = om_emit(om_before(node), "Neg", value->type, OM_IN(value));
            if (!om_meets(&m->legalizer, value->producer, OM_KERNELS))
                remedy_quietly(m, value->producer);
        }
        om_node_set_input(node, fusion.operand, value);
    }
}

static bool mend_all(mender *m) {
    om_engine *engine = m->engine;
    om_nodes nodes = om_model_nodes(engine->run->model);
    om_map edited = {0};
    for (size_t i = 0; i < engine->edits.count; i++)
        if (engine->edits.items[i].node)
            *om_map_slot_id(engine->ctx, &edited, engine->edits.items[i].node->id) =
                engine->edits.items[i].cause->fault;
    engine->uses = om_uses_build(engine->run->model);
    m->changed_opset = false;
    om_findings findings = om_findings_start(engine->run);
    m->legalizer = om_legalizer_start_typed(&findings);
    for (size_t i = 0; i < nodes.count && !m->changed_opset; i++) {
        om_node *node = nodes.items[i];
        mend(m, node, om_map_get_id(&edited, node->id));
        const om_value *result = om_node_output(node, 0);
        if (!m->changed_opset && result && result->producer == node)
            prevent_fusion(m, node);
    }
    om_drop_unused(engine->run->model, &m->legalizer.maybe_unused);
    return !m->changed_opset;
}

void om_mend_unsupported(om_engine *engine) {
    enum { MOST_CHANGES = 4 };
    mender m = {.engine = engine, .may_change_opset = om_run_unfixed(engine->run) == 0};
    for (int changes = 1; !mend_all(&m); changes++) {
        m.may_change_opset = changes < MOST_CHANGES;
        om_types_infer(engine->run);
    }
}
