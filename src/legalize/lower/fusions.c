// Keeps apart the nodes that a target would fuse wrongly.
#include "legalize/gaps.h"
#include "legalize/lower/lower.h"

// One fault for each way of going wrong, however many nodes.
static bool may_separate(om_run *run, om_map *faults, const om_node *node, const char *how) {
    void **slot = om_map_slot(run->ctx, faults, om_str_of(how));
    if (!*slot) {
        *slot = om_fault_add(run, om_target_code(run, "fusion"), node, om_target_rejecter(run),
                             "%s %s", run->options->target.title, how);
        om_fault_repair(run, *slot, OM_EXACT, "put an Identity between them");
    }
    om_fault *fault = *slot;
    om_fault_symptom(run, fault, node, "%s would be fused", om_node_label(node));
    return fault->fixed;
}

void om_separate_fusions(om_run *run) {
    const om_target *target = &run->options->target;
    om_nodes nodes = target->misfuses ? om_model_nodes(run->model) : (om_nodes){0};
    om_map faults = {0};
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        for (uint32_t k = 0; node->schema && k < node->input_count; k++) {
            om_value *operand = node->inputs[k];
            const char *how = operand && operand->producer ? target->misfuses(node, k) : NULL;
            if (!how || !may_separate(run, &faults, node, how))
                continue;
            om_value *copy = om_emit(om_before(node), "Identity", operand->type, OM_IN(operand));
            copy->shape = operand->shape;
            om_node_set_input(node, k, copy);
        }
    }
}
