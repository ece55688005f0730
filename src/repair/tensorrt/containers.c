// Reporting sequences and optionals: one fault for each group, which goes whole or not at all.
#include "repair/tensorrt/tensorrt.h"

// The number of values, if none is an input or output of the model.
static size_t find_at_interface(const om_trt_group *group, const om_map *outputs) {
    size_t i = 0;
    while (i < group->values.count && !om_trt_is_model_input(group->values.items[i]) &&
           !om_map_get_id(outputs, group->values.items[i]->id))
        i++;
    return i;
}

static size_t count_among(om_run *run, const om_trt_container *kind, const om_decls *decls) {
    size_t count = 0;
    for (size_t i = 0; i < decls->count; i++)
        count += decls->items[i]->value && kind->key_of(run, decls->items[i]->value->type);
    return count;
}

// The rewrites go by a node's results, and would miss what its graphs pass for no result.
static bool hides_container(om_run *run, const om_trt_container *kind, const om_node *node) {
    size_t inputs = 0;
    size_t results = 0;
    for (uint32_t i = 0; i < node->input_count; i++)
        inputs += node->inputs[i] && kind->key_of(run, node->inputs[i]->type);
    for (uint32_t i = 0; i < node->output_count; i++)
        results += node->outputs[i] && kind->key_of(run, node->outputs[i]->type);
    for (size_t i = 0; om_node_graph(node, i); i++) {
        const om_graph *inner = om_node_graph(node, i);
        if (inputs > results || count_among(run, kind, &inner->inputs) > results ||
            count_among(run, kind, &inner->outputs) != results)
            return true;
    }
    return false;
}

static const om_node *find_obstacle(om_run *run, const om_trt_container *kind,
                                    const om_trt_group *group) {
    for (size_t i = 0; i < group->nodes.count; i++) {
        const om_node *node = group->nodes.items[i];
        if (node->has_graphs && hides_container(run, kind, node))
            return node;
    }
    return kind->first_obstacle(run, group);
}

static bool remove_group(om_run *run, const om_trt_container *kind, const om_trt_group *group,
                         const om_map *outputs) {
    size_t index = find_at_interface(group, outputs);
    bool shown = index < group->values.count;
    const om_value *value = group->values.items[shown ? index : 0];
    om_fault *fault =
        om_fault_add(run, kind->code, value->producer ? value->producer : group->nodes.items[0],
                     OM_BY_TENSORRT, "'%.*s' is %s, which %s cannot hold", OM_S(value->name),
                     kind->noun, run->options->target.title);
    fault->value = value;
    const om_node *obstacle = shown ? NULL : find_obstacle(run, kind, group);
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
