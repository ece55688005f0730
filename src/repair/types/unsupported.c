// Hands the legalizer the nodes whose types agree, but which the opset or the runtime does not
// take.
#include "check/fusions.h"
#include "legalize/gaps.h"
#include "legalize/legalizer.h"
#include "repair/types/engine.h"

typedef struct mender {
    om_engine *engine;
    om_map edited; // by node id: the fault that it was edited for
    om_legalizer legalizer;
    om_map faults;
} mender;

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
    return om_target_has(engine->target, OM_LOADS_AS_ORT) && result && result->type == OM_INT64 &&
           (node->op == OM_OP_Max || node->op == OM_OP_Min || node->op == OM_OP_Clip) &&
           !(result->meant && result->meant->is_plain);
}

static om_history history_of(void *user, const om_node *node) {
    const mender *m = user;
    om_fault *edited_for = om_map_get_id(&m->edited, node->id);
    om_fault *cause = edited_for ? edited_for : cause_of_type(node);
    return (om_history){cause, cause && is_risky_extreme(m->engine, node)};
}

static const char *advise(void *user, om_elem elem) {
    return om_advise_cast(((mender *)user)->engine, "the operands", elem);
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
            om_draft *remedy = om_draft_remedy(&m->legalizer, value->producer, OM_KERNELS);
            if (!remedy->builder.obstacle)
                om_commit(remedy);
        }
        om_node_set_input(node, fusion.operand, value);
    }
}

void om_mend_unsupported(om_engine *engine) {
    mender m = {.engine = engine};
    for (size_t i = 0; i < engine->edits.count; i++)
        if (engine->edits.items[i].node)
            *om_map_slot_id(engine->ctx, &m.edited, engine->edits.items[i].node->id) =
                engine->edits.items[i].cause->fault;
    om_mend_gaps(engine->run, (om_gap_scope){.awaits_lowering = true,
                                             .history_of = history_of,
                                             .advise = advise,
                                             .user = &m});
    om_findings findings = om_findings_start(engine->run);
    m.legalizer = om_legalizer_start_typed(&findings);
    engine->uses = om_uses_build(engine->run->model);
    om_nodes nodes = om_model_nodes(engine->run->model);
    for (size_t i = 0; i < nodes.count; i++)
        prevent_fusion(&m, nodes.items[i]);
}
