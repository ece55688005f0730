#include "repair/functions.h"

#include "ir/edit.h"

typedef struct settlement {
    om_run *run;
    om_map heirs;   // by definition: the instance that keeps its name
    om_map renamed; // by instance
} settlement;

static void follow_renames(settlement *s, om_graph *body) {
    om_nodes nodes = {0};
    om_graph_collect(body, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        if (node->callee && om_map_get_id(&s->renamed, (uintptr_t)node->callee)) {
            node->op_type = node->callee->name;
            om_touch_node(node);
        }
    }
}

// Operator names must be identifiers, so these cannot look like our other names.
om_str om_unused_function_name(om_function_names *names, const om_function *function) {
    const om_model *model = function->body->model;
    for (size_t i = names->taken.count ? model->functions.count : 0; i < model->functions.count;
         i++)
        *om_map_slot(model->ctx, &names->taken, model->functions.items[i]->name) = names;
    om_str name;
    do
        name = om_str_of(om_format(model->ctx, "%.*s_" OM_ADDED_PREFIX "%zu", OM_S(function->name),
                                   names->next++));
    while (om_map_get(&names->taken, name));
    return name;
}

void om_settle_functions(om_run *run) {
    om_model *model = run->model;
    if (!model->functions.count)
        return;
    settlement s = {.run = run};
    om_graphs bodies = om_model_bodies(model);
    for (size_t i = 0; i < bodies.count; i++) {
        om_function *instance = bodies.items[i]->function;
        if (!instance || !instance->definition)
            continue;
        void **heir = om_map_slot_id(run->ctx, &s.heirs, (uintptr_t)instance->definition);
        if (!*heir || (((om_function *)*heir)->edited && !instance->edited))
            *heir = instance;
    }
    // Callees come first, so a caller's own edit, a renamed call, is known before its turn.
    om_function_names names = {.next = model->functions.count};
    for (size_t i = 0; i < bodies.count; i++) {
        follow_renames(&s, bodies.items[i]);
        om_function *instance = bodies.items[i]->function;
        if (!instance || !instance->definition)
            continue;
        const om_function *heir = om_map_get_id(&s.heirs, (uintptr_t)instance->definition);
        if (heir == instance || !(instance->edited || heir->edited))
            continue;
        instance->name = om_unused_function_name(&names, instance);
        instance->edited = model->edited = true;
        *om_map_slot_id(run->ctx, &s.renamed, (uintptr_t)instance) = instance;
        OM_PUSH(run->ctx, model->functions, instance);
    }
    for (size_t i = 0; i < model->functions.count; i++) {
        om_function *heir = om_map_get_id(&s.heirs, (uintptr_t)model->functions.items[i]);
        if (heir && heir->edited) {
            model->functions.items[i] = heir;
            model->edited = true;
        }
    }
}
