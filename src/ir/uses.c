#include "ir/uses.h"

struct om_uses {
    size_t value_count;
    size_t *starts; // of each value's uses, by id
    om_use *items;  // NULL while counting
};

static void record(om_uses *uses, const om_value *value, om_use use) {
    if (value && uses->items)
        uses->items[uses->starts[value->id + 1]++] = use;
    else if (value)
        uses->starts[value->id + 2]++;
}

static void record_graph(om_uses *uses, om_graph *graph) {
    OM_EACH_NODE (node, graph) {
        for (uint32_t i = 0; i < node->input_count; i++)
            record(uses, node->inputs[i], (om_use){node, graph, i});
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            record_graph(uses, inner);
    }
    for (uint32_t i = 0; i < graph->outputs.count; i++)
        record(uses, graph->outputs.items[i]->value, (om_use){NULL, graph, i});
}

om_uses *om_uses_build(om_model *model) {
    om_graphs bodies = om_model_bodies(model);
    om_uses *uses = OM_NEW(model->ctx, om_uses);
    uses->value_count = model->value_count;
    uses->starts = OM_ARRAY(model->ctx, size_t, uses->value_count + 2);
    for (size_t i = 0; i < bodies.count; i++)
        record_graph(uses, bodies.items[i]);
    for (size_t id = 0; id < uses->value_count; id++)
        uses->starts[id + 2] += uses->starts[id + 1];
    uses->items = OM_ARRAY(model->ctx, om_use, uses->starts[uses->value_count + 1]);
    for (size_t i = 0; i < bodies.count; i++)
        record_graph(uses, bodies.items[i]);
    return uses;
}

om_use_list om_uses_of(const om_uses *uses, const om_value *value) {
    if (!value || value->id >= uses->value_count)
        return (om_use_list){uses->items, 0};
    const size_t *start = &uses->starts[value->id];
    return (om_use_list){uses->items + start[0], start[1] - start[0]};
}
