#include "repro/parts.h"

#include "io/model.h"
#include "repro/anonymous.h"

uint64_t om_scoped_name(const om_graph *graph, om_str name) {
    om_str source = graph->function && !graph->owner ? graph->function->source : graph->source;
    return om_hash_mix(om_hash(name), (uintptr_t)source.ptr);
}

uint64_t om_operator_key(om_str domain, om_str name, om_str overload) {
    return om_hash_mix(om_hash_mix(om_hash(domain), om_hash(name)), om_hash(overload));
}

om_function *om_inventory_callee(const om_inventory *inventory, const om_node *node) {
    if (!inventory->functions.count)
        return NULL;
    return om_map_get_id(&inventory->functions,
                         om_operator_key(node->domain, node->op_type, om_node_overload(node)));
}

typedef void name_visitor(void *state, om_str name);

static void visit_decls(om_decls decls, name_visitor *visit, void *state) {
    for (size_t i = 0; i < decls.count; i++)
        visit(state, decls.items[i]->name);
}

// A function's bytes serve as the name that ties its body to its calls.
static om_str tie_of(const om_function *function) {
    return om_str_slice(function->source, 0, 64);
}

static void visit_names(const om_inventory *inventory, const om_part *part, name_visitor *visit,
                        void *state) {
    if (part->kind == OM_PART_INITIALIZER) {
        visit(state, part->initializer->name);
    } else if (part->kind == OM_PART_NODE) {
        const om_node *node = part->node;
        for (size_t i = 0; i < (size_t)node->input_count + node->output_count; i++)
            visit(state, node->names[i]);
        const om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            visit_decls(inner->outputs, visit, state);
        const om_function *callee = om_inventory_callee(inventory, node);
        if (callee)
            visit(state, tie_of(callee));
        if (node->graph->function)
            visit(state, tie_of(node->graph->function));
        visit(state, node->name);
    } else if (part->kind != OM_PART_IMPORT) {
        visit(state, part->decl->name);
    }
}

typedef struct listing {
    om_inventory *inventory;
    om_part *part;
} listing;

static void list_under(void *state, om_str name) {
    const listing *listing = state;
    om_ctx *ctx = listing->inventory->model->ctx;
    if (!name.len)
        return;
    void **slot = om_map_slot(ctx, &listing->inventory->by_name, name);
    if (!*slot)
        *slot = OM_NEW(ctx, om_parts);
    OM_PUSH(ctx, *(om_parts *)*slot, listing->part);
}

static om_part *add_part(om_inventory *inventory, om_part part) {
    om_ctx *ctx = inventory->model->ctx;
    part.position = inventory->parts.count;
    om_part *added = om_copy(ctx, &part, 1, sizeof part);
    OM_PUSH(ctx, inventory->parts, added);
    visit_names(inventory, added, list_under, &(listing){inventory, added});
    return added;
}

static void add_decls(om_inventory *inventory, om_graph *graph, om_part_kind kind, om_decls decls) {
    for (size_t i = 0; i < decls.count; i++)
        add_part(inventory, (om_part){kind, graph, .decl = decls.items[i]});
}

static void define(om_inventory *inventory, om_graph *graph, om_str name) {
    *om_map_slot_id(graph->model->ctx, &inventory->defined, om_scoped_name(graph, name)) = graph;
}

static void add_graph(om_inventory *inventory, om_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        define(inventory, graph, graph->inputs.items[i]->name);
    for (size_t i = 0; i < graph->initializers.count; i++) {
        om_value *value = graph->initializers.items[i];
        define(inventory, graph, value->name);
        add_part(inventory, (om_part){OM_PART_INITIALIZER, graph, .initializer = value});
    }
    OM_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++)
            define(inventory, graph, node->names[node->input_count + i]);
        om_part *part = add_part(inventory, (om_part){OM_PART_NODE, graph, .node = node});
        *om_map_slot_id(graph->model->ctx, &inventory->by_node, (uintptr_t)node->source.ptr) = part;
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            add_graph(inventory, inner);
    }
    add_decls(inventory, graph, OM_PART_VALUE_INFO, graph->value_infos);
}

om_inventory *om_inventory_take(om_ctx *ctx, const om_file *file) {
    om_inventory *inventory = OM_NEW(ctx, om_inventory);
    om_model *model = inventory->model = om_model_read(ctx, file);
    for (size_t i = 0; i < model->functions.count; i++) {
        om_function *function = model->functions.items[i];
        uint64_t key = om_operator_key(function->domain, function->name, function->overload);
        *om_map_slot_id(ctx, &inventory->functions, key) = function;
    }
    for (size_t i = 0; i < model->imports.count; i++)
        add_part(inventory,
                 (om_part){OM_PART_IMPORT, model->graph, .import = &model->imports.items[i]});
    add_decls(inventory, model->graph, OM_PART_INPUT, model->graph->inputs);
    add_graph(inventory, model->graph);
    add_decls(inventory, model->graph, OM_PART_OUTPUT, model->graph->outputs);
    for (size_t i = 0; i < model->functions.count; i++)
        add_graph(inventory, model->functions.items[i]->body);
    return inventory;
}

om_part *om_inventory_find(const om_inventory *inventory, const om_node *node) {
    if (node && !node->source.ptr)
        node = node->origin;
    return node ? om_map_get_id(&inventory->by_node, (uintptr_t)node->source.ptr) : NULL;
}

const om_graph *om_inventory_definer(const om_inventory *inventory, const om_graph *graph,
                                     om_str name) {
    for (; graph; graph = graph->owner ? graph->owner->graph : NULL) {
        const om_graph *definer = om_map_get_id(&inventory->defined, om_scoped_name(graph, name));
        if (definer)
            return definer;
    }
    return NULL;
}

typedef struct spread {
    om_ctx *ctx;
    const om_inventory *inventory;
    const om_graph *root;
    bool with_large;
    size_t most;
    om_parts found;
    bool *is_found;
    om_map names; // that were followed already
} spread;

static bool is_within(const om_graph *graph, const om_graph *root) {
    while (graph != root && graph->owner)
        graph = graph->owner->graph;
    return graph == root || (graph->function && graph->function != root->function);
}

static bool is_large(const om_part *part) {
    if (part->kind == OM_PART_INITIALIZER)
        return om_is_large_tensor(part->initializer->initializer);
    return part->kind == OM_PART_NODE && om_is_large_constant(part->node);
}

static void reach(spread *spread, om_part *part) {
    if (!part || spread->is_found[part->position] || spread->found.count >= spread->most)
        return;
    if (part->kind != OM_PART_IMPORT &&
        (!is_within(part->graph, spread->root) || (!spread->with_large && is_large(part))))
        return;
    spread->is_found[part->position] = true;
    if (part->graph != spread->root)
        reach(spread, om_inventory_find(spread->inventory, part->graph->owner));
    OM_PUSH(spread->ctx, spread->found, part);
}

static void reach_name(void *state, om_str name) {
    spread *spread = state;
    om_parts *parts = om_map_get(&spread->inventory->by_name, name);
    if (!parts || om_map_get(&spread->names, name))
        return;
    *om_map_slot(spread->ctx, &spread->names, name) = parts;
    for (size_t i = 0; i < parts->count; i++)
        reach(spread, parts->items[i]);
}

static void reach_fault(spread *spread, const om_fault *fault) {
    reach(spread, om_inventory_find(spread->inventory, fault->node));
    if (fault->value)
        reach_name(spread, fault->value->name);
    for (size_t i = 0; i < fault->path.count; i++)
        reach_name(spread, fault->path.items[i].value);
    if (fault->symptoms.count)
        reach(spread, om_inventory_find(spread->inventory, fault->symptoms.items[0].node));
}

om_parts om_parts_around(om_ctx *ctx, const om_inventory *inventory, const om_graph *root,
                         const om_fault *fault, bool with_large, size_t most) {
    om_parts all = inventory->parts;
    spread spread = {ctx,        inventory, root,
                     with_large, most,      .is_found = OM_ARRAY(ctx, bool, all.count)};
    size_t unrelated = 0;
    while (unrelated < all.count && all.items[unrelated]->kind == OM_PART_IMPORT)
        reach(&spread, all.items[unrelated++]);
    reach_fault(&spread, fault);
    for (size_t next = 0; spread.found.count < most;) {
        if (next < spread.found.count)
            visit_names(inventory, spread.found.items[next++], reach_name, &spread);
        else if (unrelated < all.count)
            reach(&spread, all.items[unrelated++]);
        else
            break;
    }
    return spread.found;
}

static void learn_value(om_inferred *inferred, om_graph *graph, om_value *value) {
    if (value)
        *om_map_slot_id(graph->model->ctx, &inferred->values, om_scoped_name(graph, value->name)) =
            value;
}

static void learn_graph(om_inferred *inferred, om_graph *graph) {
    for (size_t i = 0; i < graph->initializers.count; i++)
        learn_value(inferred, graph, graph->initializers.items[i]);
    for (size_t i = 0; i < graph->inputs.count; i++)
        learn_value(inferred, graph, graph->inputs.items[i]->value);
    OM_EACH_NODE (node, graph) {
        if (graph->function)
            *om_map_slot_id(graph->model->ctx, &inferred->nodes, (uintptr_t)node->source.ptr) =
                node;
        for (size_t i = 0; i < node->output_count; i++)
            learn_value(inferred, graph, node->outputs[i]);
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            learn_graph(inferred, inner);
    }
}

om_inferred om_inferred_by(om_run *run, const om_function *preferred) {
    om_inferred inferred = {0};
    om_graphs bodies = om_model_bodies(run->model);
    for (size_t i = 0; i < bodies.count; i++)
        learn_graph(&inferred, bodies.items[i]);
    if (preferred)
        learn_graph(&inferred, preferred->body);
    return inferred;
}
