// Replacing an If by the nodes of one branch.
#include "repair/shapes/pass.h"

#include "ir/uses.h"
#include "ops/build.h"

// Names that are apart in two branches may clash once one branch joins the graph around it.
typedef struct census {
    om_ctx *ctx;
    om_map values, nodes; // a name leads to its bearer, or to the census if it has several
} census;

typedef struct inliner {
    om_shape_pass *pass;
    census names;
    om_values conditions;
    uint32_t known_nodes; // later ids are of nodes that this added
} inliner;

static bool takes_initializers(const om_graph *graph) {
    return (graph->owner || !graph->function) && graph->model->ir_version >= 4;
}

bool om_can_inline(const om_node *node, om_branch branch) {
    const om_graph *graph = om_if_branch(node, branch);
    if (!graph || graph->inputs.count || graph->outputs.count != node->output_count)
        return false;
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const om_value *result = om_decl_value(&graph->outputs, i);
        if (!result || result->kind == OM_VALUE_UNDEFINED)
            return false;
    }
    for (size_t i = 0; i < graph->initializers.count; i++)
        if (graph->initializers.items[i]->initializer->sparse && !takes_initializers(node->graph))
            return false;
    return true;
}

static void count_name(census *names, om_map *map, om_str name, void *bearer) {
    void **slot = om_map_slot(names->ctx, map, name);
    *slot = *slot && *slot != bearer ? names : bearer;
}

static void count_value(void *user, om_value *value) {
    census *names = user;
    count_name(names, &names->values, value->name, value);
    if (value->producer)
        count_name(names, &names->nodes, value->producer->name, value->producer);
}

static void move_value(inliner *in, om_value *value, om_graph *graph) {
    if (om_map_get(&in->names.values, value->name) == &in->names) {
        om_value_rename(value, om_fresh_name(graph->model, value->name));
        count_name(&in->names, &in->names.values, value->name, value);
    }
    value->graph = graph;
    value->decl = NULL;
}

static void move_initializers(inliner *in, om_graph *branch, om_node *node) {
    for (size_t i = 0; i < branch->initializers.count; i++) {
        om_value *value = branch->initializers.items[i];
        move_value(in, value, node->graph);
        if (takes_initializers(node->graph)) {
            OM_PUSH(in->names.ctx, node->graph->initializers, value);
        } else {
            om_adopt(value, om_emit_tensor(om_before(node), value->initializer));
            value->initializer = NULL;
        }
    }
}

static void substitute(om_graph *graph, const om_map *heirs) {
    OM_EACH_NODE (node, graph) {
        for (uint32_t i = 0; i < node->input_count; i++) {
            om_value *heir = node->inputs[i] ? om_map_get_id(heirs, node->inputs[i]->id) : NULL;
            if (heir)
                om_node_set_input(node, i, heir);
        }
        for (uint32_t i = 0; i < node->output_count; i++) {
            om_value *heir = node->outputs[i] ? om_map_get_id(heirs, node->outputs[i]->id) : NULL;
            if (heir)
                om_node_set_output(node, i, heir);
        }
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            substitute(inner, heirs);
    }
}

// The If's outputs take the place of the branch's results, so their names and users stay.
static void hand_over_outputs(om_ctx *ctx, om_graph *branch, om_node *node) {
    om_map heirs = {0};
    for (uint32_t i = 0; i < node->output_count; i++) {
        om_value *result = om_decl_value(&branch->outputs, i);
        if (!node->outputs[i])
            continue;
        if (!result->producer || result->graph != branch || om_map_get_id(&heirs, result->id))
            result =
                om_emit((om_site){branch, NULL, node}, "Identity", result->type, OM_IN(result));
        *om_map_slot_id(ctx, &heirs, result->id) = node->outputs[i];
    }
    substitute(branch, &heirs);
}

static void inline_branch(inliner *in, om_node *node, om_graph *branch) {
    om_graph *graph = node->graph;
    om_map kept = {0};
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            *om_map_slot_id(in->names.ctx, &kept, node->outputs[i]->id) = node;
    hand_over_outputs(in->names.ctx, branch, node);
    move_initializers(in, branch, node);
    OM_EACH_NODE (inner, branch) {
        om_node_move(inner, graph, node);
        if (inner->name.len && om_map_get(&in->names.nodes, inner->name) == &in->names) {
            inner->name = om_fresh_name(graph->model, inner->name);
            om_touch_node(inner);
        }
        for (uint32_t i = 0; i < inner->output_count; i++)
            if (inner->outputs[i] && !om_map_get_id(&kept, inner->outputs[i]->id))
                move_value(in, inner->outputs[i], graph);
    }
    OM_PUSH(in->names.ctx, in->conditions, node->inputs[0]);
    om_node_remove(node);
}

static void inline_within(inliner *in, om_graph *graph) {
    for (om_node *node = graph->first; node;) {
        if (node->id < in->known_nodes && in->pass->to_fold[node->id]) {
            om_node *before = node->prev;
            om_branch taken = (om_branch)in->pass->truth->rulings[node->id].branch;
            inline_branch(in, node, om_if_branch(node, taken));
            node = before ? before->next : graph->first;
            continue;
        }
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            inline_within(in, inner);
        node = node->next;
    }
}

static void drop_orphan_declarations(om_graph *graph) {
    size_t kept = 0;
    for (size_t i = 0; i < graph->value_infos.count; i++) {
        const om_value *value = graph->value_infos.items[i]->value;
        if (!value || value->kind != OM_VALUE_RESULT || value->producer)
            graph->value_infos.items[kept++] = graph->value_infos.items[i];
    }
    if (kept != graph->value_infos.count)
        om_touch_graph(graph);
    graph->value_infos.count = kept;
}

// Removes the nodes that served only to compute the conditions.
static void remove_conditions(om_model *model, om_values unused) {
    const om_uses *uses = om_uses_build(model);
    size_t *lost_uses = OM_ARRAY(model->ctx, size_t, model->value_count);
    while (unused.count) {
        om_value *value = unused.items[--unused.count];
        om_node *node = value ? value->producer : NULL;
        if (!node || !node->schema || node->has_graphs || node->output_count != 1 ||
            om_uses_of(uses, value).count > lost_uses[value->id])
            continue;
        om_node_remove(node);
        for (uint32_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i])
                lost_uses[node->inputs[i]->id]++;
            OM_PUSH(model->ctx, unused, node->inputs[i]);
        }
    }
    om_graphs graphs = om_all_graphs(model);
    for (size_t i = 0; i < graphs.count; i++)
        drop_orphan_declarations(graphs.items[i]);
}

void om_inline_branches(om_shape_pass *pass) {
    om_run *run = pass->run;
    inliner in = {.pass = pass, .known_nodes = pass->truth->node_count};
    for (size_t i = 0; i < pass->graphs.count; i++) {
        om_graph *body = pass->graphs.items[i];
        if (body->owner)
            continue;
        in.names = (census){.ctx = run->ctx};
        om_each_value(body, count_value, &in.names);
        inline_within(&in, body);
    }
    remove_conditions(run->model, in.conditions);
}
