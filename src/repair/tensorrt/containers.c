// Reporting sequences and optionals: one fault for each group, which goes whole or not at all.
#include "repair/tensorrt/tensorrt.h"

static const om_value *find_at_interface(const om_trt_group *group, const om_map *outputs) {
    for (size_t i = 0; i < group->values.count; i++) {
        const om_value *value = group->values.items[i];
        if (om_trt_is_model_input(value) || om_map_get_id(outputs, value->id))
            return value;
    }
    return NULL;
}

static bool remove_group(om_run *run, const om_trt_container *kind, const om_trt_group *group,
                         const om_map *outputs) {
    const om_value *shown = find_at_interface(group, outputs);
    const om_value *value = shown ? shown : group->values.items[0];
    om_fault *fault =
        om_fault_add(run, kind->code, value->producer ? value->producer : group->nodes.items[0],
                     OM_BY_TENSORRT, "'%.*s' is %s, which %s cannot hold", OM_S(value->name),
                     kind->noun, run->options->target.title);
    fault->value = value;
    const om_node *obstacle = shown ? NULL : kind->first_obstacle(run, group);
    if (shown)
        om_fault_note(run, fault, "it is an input or output of the model, and fix keeps those");
    if (obstacle)
        om_fault_note(run, fault, "what %s does with it cannot be written with plain tensors",
                      om_node_label(obstacle));
    if (shown || obstacle) {
        fault->advice = kind->advice;
        return false;
    }
    if (!om_fault_repair(run, fault, OM_EXACT, "%s", kind->repair))
        return false;
    kind->rewrite(run, group);
    return true;
}

bool om_trt_remove_containers(om_run *run, const om_trt_container *kind) {
    om_trt_groups groups = om_trt_find_groups(run, kind->key_of);
    om_map outputs = om_trt_model_outputs(run);
    bool edited = false;
    for (size_t i = 0; i < groups.count; i++)
        edited |= remove_group(run, kind, groups.items[i], &outputs);
    if (edited)
        om_trt_tidy_declarations(run, &(om_map){0});
    return edited;
}
