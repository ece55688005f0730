// Hands the legalizer the nodes whose types agree, but which the opset or the runtime does not
// take.
#include "legalize/gaps.h"
#include "repair/types/engine.h"

typedef struct mender {
    om_engine *engine;
    om_map edited; // by node id: the fault that it was edited for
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
}
