// Finding the values that must change together, and keeping declarations true afterwards.
#include "legalize/lower/lower.h"
#include "ops/promote.h"

typedef struct member {
    struct member *parent; // NULL in a root
    om_value *value;
    om_type key;
    om_linked *group; // of a root
} member;

typedef struct contact {
    om_node *node;
    member *member;
} contact;

typedef struct finder {
    om_run *run;
    om_type (*key_of)(const om_run *, om_type);
    om_map by_value;
    OM_VEC(member *) members;
    OM_VEC(contact) contacts; // one for each node and key
    size_t node_start;        // the first contact of the node at hand
} finder;

static member *root_of(member *m) {
    for (; m->parent; m = m->parent)
        if (m->parent->parent)
            m->parent = m->parent->parent;
    return m;
}

static void link_value(finder *f, om_node *node, om_value *value) {
    om_type key = value ? f->key_of(f->run, value->type) : 0;
    if (!key)
        return;
    void **slot = om_map_slot_id(f->run->ctx, &f->by_value, value->id);
    if (!*slot) {
        *slot = om_copy(f->run->ctx, &(member){.value = value, .key = key}, 1, sizeof(member));
        OM_PUSH(f->run->ctx, f->members, *slot);
    }
    member *own = root_of(*slot);
    for (size_t i = f->node_start; i < f->contacts.count; i++) {
        member *other = root_of(f->contacts.items[i].member);
        if (other->key == key) {
            if (other != own)
                own->parent = other;
            return;
        }
    }
    OM_PUSH(f->run->ctx, f->contacts, ((contact){node, own}));
}

static void link_interface(finder *f, om_node *node, const om_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        link_value(f, node, graph->inputs.items[i]->value);
    for (size_t i = 0; i < graph->outputs.count; i++)
        link_value(f, node, graph->outputs.items[i]->value);
}

static void link_node(finder *f, om_node *node) {
    f->node_start = f->contacts.count;
    for (uint32_t i = 0; i < node->input_count; i++)
        link_value(f, node, node->inputs[i]);
    for (uint32_t i = 0; i < node->output_count; i++)
        link_value(f, node, node->outputs[i]);
    for (size_t i = 0; node->has_graphs && om_node_graph(node, i); i++)
        link_interface(f, node, om_node_graph(node, i));
    if (node->callee)
        link_interface(f, node, node->callee->body);
}

om_links om_find_linked(om_run *run, om_type (*key_of)(const om_run *, om_type)) {
    finder f = {.run = run, .key_of = key_of};
    om_nodes nodes = om_model_nodes(run->model);
    for (size_t i = 0; i < nodes.count; i++)
        link_node(&f, nodes.items[i]);
    om_links groups = {0};
    for (size_t i = 0; i < f.members.count; i++) {
        member *root = root_of(f.members.items[i]);
        if (!root->group) {
            root->group = OM_NEW(run->ctx, om_linked);
            root->group->key = root->key;
            OM_PUSH(run->ctx, groups, root->group);
        }
        OM_PUSH(run->ctx, root->group->values, f.members.items[i]->value);
    }
    for (size_t i = 0; i < f.contacts.count; i++) {
        om_linked *group = root_of(f.contacts.items[i].member)->group;
        OM_PUSH(run->ctx, group->nodes, f.contacts.items[i].node);
    }
    return groups;
}

static void retype_decls(om_graph *graph, const om_decls *decls, const om_map *retyped) {
    for (size_t i = 0; i < decls->count; i++) {
        om_decl *decl = decls->items[i];
        if (decl->value && decl->type && om_map_get_id(retyped, decl->value->id)) {
            decl->type = decl->value->type;
            om_touch_decl(graph, decl);
        }
    }
}

static void tidy_graph(om_graph *graph, const om_map *retyped) {
    om_decls *infos = &graph->value_infos;
    size_t kept = 0;
    for (size_t i = 0; i < infos->count; i++) {
        const om_value *value = infos->items[i]->value;
        if (!value || value->kind != OM_VALUE_RESULT || value->producer)
            infos->items[kept++] = infos->items[i];
    }
    if (kept < infos->count)
        om_touch_graph(graph);
    infos->count = kept;
    retype_decls(graph, infos, retyped);
    retype_decls(graph, &graph->inputs, retyped);
    retype_decls(graph, &graph->outputs, retyped);
    OM_EACH_NODE (node, graph) {
        for (size_t i = 0; node->has_graphs && om_node_graph(node, i); i++)
            tidy_graph(om_node_graph(node, i), retyped);
    }
}

void om_tidy_declarations(om_run *run, const om_map *retyped) {
    om_graphs bodies = om_model_bodies(run->model);
    for (size_t i = 0; i < bodies.count; i++)
        tidy_graph(bodies.items[i], retyped);
}

bool om_is_model_input(const om_value *value) {
    return value->kind == OM_VALUE_INPUT && value->graph == value->graph->model->graph;
}

bool om_only_selects(const om_node *node) {
    static const bool PICKS[OM_OP_COUNT] = {[OM_OP_Max] = true,       [OM_OP_Min] = true,
                                            [OM_OP_ReduceMax] = true, [OM_OP_ReduceMin] = true,
                                            [OM_OP_MaxPool] = true,   [OM_OP_TopK] = true,
                                            [OM_OP_Shape] = true,     [OM_OP_Size] = true};
    return PICKS[node->op] || om_node_is(node, OM_MOVES);
}

om_map om_model_outputs(om_run *run) {
    om_map outputs = {0};
    const om_decls *decls = &run->model->graph->outputs;
    for (size_t i = 0; i < decls->count; i++)
        if (decls->items[i]->value)
            *om_map_slot_id(run->ctx, &outputs, decls->items[i]->value->id) = decls->items[i];
    return outputs;
}
