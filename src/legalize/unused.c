// Removing what our own edits left without a user.
#include "legalize/legalizer.h"

static void drop_removed(om_graph *graph, const uint8_t *removed) {
    size_t kept = 0;
    for (size_t i = 0; i < graph->initializers.count; i++)
        if (!removed[graph->initializers.items[i]->id])
            graph->initializers.items[kept++] = graph->initializers.items[i];
    graph->initializers.count = kept;
    kept = 0;
    for (size_t i = 0; i < graph->value_infos.count; i++) {
        const om_value *value = graph->value_infos.items[i]->value;
        if (!value || !removed[value->id])
            graph->value_infos.items[kept++] = graph->value_infos.items[i];
    }
    graph->value_infos.count = kept;
    om_touch_graph(graph);
}

void om_drop_unused(om_model *model, om_values *candidates) {
    if (!candidates->count)
        return;
    const om_uses *uses = om_uses_build(model);
    uint32_t *lost = OM_ARRAY(model->ctx, uint32_t, model->value_count);
    uint8_t *removed = OM_ARRAY(model->ctx, uint8_t, model->value_count);
    om_map graphs = {0};
    while (candidates->count) {
        om_value *value = candidates->items[--candidates->count];
        om_node *node = value->producer;
        bool is_cast = node && node->op == OM_OP_Cast;
        // The uses in a function that nothing calls were not counted.
        bool is_uncalled = value->graph->function && !value->graph->function->definition;
        if (is_uncalled || removed[value->id] || om_uses_of(uses, value).count > lost[value->id] ||
            !(is_cast || value->kind == OM_VALUE_INITIALIZER ||
              (node && node->op == OM_OP_Constant)))
            continue;
        removed[value->id] = true;
        *om_map_slot_id(model->ctx, &graphs, (uintptr_t)value->graph) = value->graph;
        if (node)
            om_node_remove(node);
        if (is_cast) {
            lost[node->inputs[0]->id]++;
            OM_PUSH(model->ctx, *candidates, node->inputs[0]);
        }
    }
    for (size_t i = 0; i < graphs.capacity; i++)
        if (graphs.entries[i].value)
            drop_removed(graphs.entries[i].value, removed);
}
