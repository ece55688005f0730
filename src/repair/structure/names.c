// From names to values. A name means its latest definition before the use, in the innermost graph
// that has one; failing that, a later definition. Trouble is only collected here.
#include "repair/structure/structure.h"

typedef struct scope {
    struct scope *outer;
    om_graph *graph;
    om_map names;
    om_early_uses waiting; // by this graph and those in it
    om_values nested;      // the results of the graphs in it
} scope;

typedef struct resolver {
    om_run *run;
    om_findings *findings;
    om_ctx *scratch;
    om_name_trouble *trouble;
} resolver;

static void resolve_graph(const resolver *r, om_graph *graph, scope *outer);

uint64_t om_redefinition_place(const om_value *later) {
    return om_place("redefined", later->producer, later);
}

static void use(const resolver *r, scope *here, om_node *node, om_str name, om_value **slot) {
    for (const scope *at = here; at; at = at->outer) {
        *slot = om_map_get(&at->names, name);
        if (*slot)
            return;
    }
    OM_PUSH(r->scratch, here->waiting, ((om_early_use){slot, name, node, here->graph, NULL}));
}

static om_value *define(const resolver *r, scope *here, om_node *node, om_str name) {
    om_value *value = om_value_new(here->graph, name, OM_VALUE_RESULT);
    value->producer = node;
    if (here->outer)
        OM_PUSH(r->scratch, here->outer->nested, value);
    void **slot = om_map_slot(r->scratch, &here->names, name);
    if (*slot) {
        om_clash clash = {.earlier = *slot, .later = value, .rejected_by = OM_BY_BOTH};
        OM_PUSH(r->run->ctx, r->trouble->redefined, clash);
        if (om_chosen(r->run, om_redefinition_place(value)))
            return value;
    }
    *slot = value;
    return value;
}

// `previous` is the last result before the node: most nodes use it, and it needs no look-up.
static om_value *resolve_node(const resolver *r, scope *here, om_node *node, om_value *previous) {
    const om_str *name = node->names;
    for (uint32_t i = 0; i < node->input_count; i++, name++) {
        if (previous && om_str_eq(*name, previous->name))
            node->inputs[i] = previous;
        else if (name->len)
            use(r, here, node, *name, &node->inputs[i]);
    }
    om_graph *subgraph;
    for (size_t i = 0; (subgraph = om_node_graph(node, i)); i++) {
        OM_PUSH(r->run->ctx, r->trouble->subgraphs, subgraph);
        resolve_graph(r, subgraph, here);
    }
    size_t clashes = r->trouble->redefined.count;
    for (uint32_t i = 0; i < node->output_count; i++, name++)
        if (name->len)
            previous = node->outputs[i] = define(r, here, node, *name);
    return clashes == r->trouble->redefined.count ? previous : NULL;
}

// Returns the next node.
static const om_node *prefetch_names(const scope *here, const om_node *node) {
    // The first input is mostly a recent result, whose place is still in the cache.
    for (uint32_t i = node->input_count > 0; i < node->input_count + node->output_count; i++)
        om_map_prefetch(&here->names, node->names[i]);
    return node->next;
}

static void resolve_declarations(const resolver *r, scope *here) {
    om_graph *graph = here->graph;
    for (size_t i = 0; i < graph->outputs.count; i++)
        use(r, here, NULL, graph->outputs.items[i]->name, &graph->outputs.items[i]->value);
    for (size_t i = 0; i < graph->value_infos.count; i++) {
        om_decl *decl = graph->value_infos.items[i];
        decl->value = om_map_get(&here->names, decl->name);
        // Of several entries for one name, checkers and runtimes keep the last.
        if (decl->value && decl->value->kind != OM_VALUE_INPUT)
            decl->value->decl = decl;
    }
}

// Returns whether the graph defines some name after its use.
static bool settle_waiting(const resolver *r, scope *here) {
    bool misplaced = false;
    for (size_t i = 0; i < here->waiting.count; i++) {
        om_early_use early = here->waiting.items[i];
        *early.slot = om_map_get(&here->names, early.name);
        if (*early.slot) {
            early.home = here->graph;
            OM_PUSH(r->run->ctx, r->trouble->misplaced, early);
            misplaced = true;
        } else if (here->outer) {
            OM_PUSH(r->scratch, here->outer->waiting, early);
        } else {
            OM_PUSH(r->run->ctx, r->trouble->dangling, early);
        }
    }
    return misplaced;
}

// Values are made in the file's order, so their ids tell which is visible to which.
static void find_shadows(const resolver *r, scope *here) {
    for (size_t i = 0; i < here->nested.count; i++) {
        om_value *inner = here->nested.items[i], *outer = om_map_get(&here->names, inner->name);
        om_clash clash = {.earlier = outer, .later = inner, .rejected_by = OM_BY_BOTH};
        if (outer && (outer->id < inner->id || !outer->producer)) {
            OM_PUSH(r->run->ctx, r->trouble->shadowed, clash);
            continue;
        }
        if (outer)
            OM_PUSH(r->run->ctx, r->trouble->twins, clash);
        if (here->outer)
            OM_PUSH(r->scratch, here->outer->nested, inner);
    }
}

static void resolve_graph(const resolver *r, om_graph *graph, scope *outer) {
    scope here = {.outer = outer, .graph = graph};
    size_t node_count = 0, name_count = graph->inputs.count + graph->initializers.count;
    for (const om_node *node = graph->first; node; node = node->next) {
        node_count++;
        name_count += node->output_count;
    }
    om_check_graph_name(r->findings, graph);
    om_check_node_names(r->findings, graph, node_count, r->scratch);
    om_map_reserve(r->scratch, &here.names, name_count + 1);
    om_define_inputs(r->findings, graph, r->scratch, &here.names);

    om_clashes *redefined = &r->trouble->redefined;
    size_t first_clash = redefined->count;
    om_value *previous = NULL;
    enum { LEAD = 8 };
    const om_node *ahead = graph->first;
    for (int i = 0; ahead && i < LEAD; i++)
        ahead = ahead->next;
    for (om_node *node = graph->first; node; node = node->next) {
        ahead = ahead ? prefetch_names(&here, ahead) : NULL;
        previous = resolve_node(r, &here, node, previous);
    }
    resolve_declarations(r, &here);
    if (settle_waiting(r, &here))
        for (size_t i = first_clash; i < redefined->count; i++)
            redefined->items[i].unsorted |= redefined->items[i].later->graph == graph;
    find_shadows(r, &here);
}

void om_resolve_body(om_findings *findings, om_graph *body, om_name_trouble *trouble) {
    resolver r = {findings->run, findings, om_ctx_child(findings->ctx), trouble};
    resolve_graph(&r, body, NULL);
    om_ctx_free(r.scratch);
}
