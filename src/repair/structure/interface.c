#include "repair/structure/structure.h"

void om_define_inputs(om_run *run, om_graph *graph, om_ctx *scratch, om_map *names) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        om_decl *decl = graph->inputs.items[i];
        om_reserve_name(run->model, decl->name);
        decl->value = om_value_new(graph, decl->name, OM_VALUE_INPUT);
        decl->value->decl = decl;
        *om_map_slot(scratch, names, decl->name) = decl->value;
    }
}

void om_define_initializers(om_run *run, om_graph *graph, om_ctx *scratch, om_map *names) {
    for (size_t i = 0; i < graph->initializers.count; i++) {
        om_value *value = graph->initializers.items[i];
        om_reserve_name(run->model, value->name);
        void **slot = om_map_slot(scratch, names, value->name);
        om_value *input = *slot;
        if (input && input->kind == OM_VALUE_INPUT && !input->initializer) {
            input->initializer = value->initializer;
            graph->initializers.items[i] = input;
        } else {
            *slot = value;
        }
    }
}

void om_check_node_names(om_run *run, om_graph *graph, size_t node_count) {
    (void)run, (void)graph, (void)node_count;
}
