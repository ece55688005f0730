#include "repair/passes.h"

#include "check/shapes.h"
#include "repair/types/engine.h"

static bool follows_ignored(const om_value *value) {
    const om_meant *meant = value ? value->meant : NULL;
    const om_cause *cause = !meant ? NULL : meant->cause ? meant->cause : meant->upstream;
    return cause && cause->fault && cause->fault->ignored;
}

// The nodes, by id, at which a fault that the user has ignored shows.
static om_map ignored_nodes(const om_run *run) {
    om_map nodes = {0};
    for (size_t i = 0; i < run->ignored.count; i++) {
        om_fault *fault = run->ignored.items[i];
        for (size_t k = 0; k <= fault->symptoms.count; k++) {
            const om_node *node = k ? fault->symptoms.items[k - 1].node : fault->node;
            if (node)
                *om_map_slot_id(run->ctx, &nodes, node->id) = fault;
        }
    }
    return nodes;
}

// `node` is NULL for a declaration.
static bool is_excused(const om_engine *engine, const om_map *ignored, const om_node *node) {
    for (size_t i = 0; !node && i < engine->causes.count; i++)
        if (engine->causes.items[i]->fault->ignored)
            return true;
    for (uint32_t i = 0; node && i < node->input_count; i++)
        if (follows_ignored(node->inputs[i]))
            return true;
    return node && (follows_ignored(om_node_output(node, 0)) || om_map_get_id(ignored, node->id));
}

// The repairs are not trusted: what they leave must pass the same check as any model.
static void check_again(const om_engine *engine) {
    om_run *run = engine->run;
    om_nodes unsound = om_types_infer(run).unsound;
    om_map ignored = ignored_nodes(run);
    bool has_fault = om_run_unfixed(run) > 0;
    for (size_t i = 0; i < unsound.count && !has_fault; i++) {
        const om_node *node = unsound.items[i];
        has_fault = !is_excused(engine, &ignored, node);
        if (has_fault && node)
            om_fault_add(run, OM_CODE_MIXED_TYPES, node, OM_BY_BOTH,
                         "the types at %s do not fit together, and no repair is known for it",
                         om_node_label(node));
        else if (has_fault)
            om_fault_add(run, OM_CODE_DECLARED_TYPE, NULL, OM_BY_BOTH,
                         "a declared type does not fit its value, and no repair is known for it");
    }
}

// What the source meant is the same for every target. A node that ONNX Runtime lacks is often the
// only sign of an exporter's Cast, so it is the witness for a target that converts, too.
static om_target witness_for(om_run *run) {
    const om_target *target = &run->options->target;
    return om_target_has(target, OM_CONVERTS) ? om_target_parse(run->ctx, "ort", NULL) : *target;
}

static bool lacks_a_kernel(om_run *run, const om_target *witness) {
    om_nodes nodes = om_target_has(&run->options->target, OM_CONVERTS) ? om_model_nodes(run->model)
                                                                       : (om_nodes){0};
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        om_binding binding;
        if (node->schema && !node->has_graphs && !om_types_infer_node(witness, node, &binding))
            return true;
    }
    return false;
}

void om_pass_types(om_run *run) {
    om_question_settings(run);
    om_type_check check = om_types_infer(run);
    om_target witness = witness_for(run);
    if (check.sound && !run->exploring && !om_truncates_late(run) && !om_errs_silently(run) &&
        !om_overflows_index(run) && !lacks_a_kernel(run, &witness))
        return;
    om_engine engine = {.run = run, .ctx = run->ctx, .target = &witness};
    om_shapes_infer(run); // for ranks: a 0-d tensor promotes differently
    om_engine_start(&engine);
    bool has_converted = om_mark_converted(&engine);
    om_suspect_narrowing(&engine);
    om_engine_infer(&engine);
    if (has_converted)
        om_keep_sizes_float(&engine);
    if (om_analyse_sizes(&engine) || has_converted)
        om_engine_infer(&engine);
    if (om_mark_expected(&engine))
        om_engine_infer(&engine);
    om_engine_record(&engine);
    om_question_kept_casts(&engine);
    om_plan_declarations(&engine);
    om_causes_report(&engine);
    om_apply_edits(&engine);
    om_mend_unsupported(&engine);
    check_again(&engine);
}
