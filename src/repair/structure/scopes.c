// Nodes that stand outside the subgraph that they belong to. Converters that add a Cast for a node
// in a branch often append it to the main graph, from where its input cannot be seen.
#include "ir/uses.h"
#include "repair/structure/structure.h"

enum { MAX_MOVED = 16 };

typedef struct mover {
    om_findings *findings;
    om_name_trouble *trouble;
    om_map inner; // results and inputs of subgraphs by name; the mover itself where several have it
    om_uses *uses;
} mover;

static void enter(mover *m, om_value *value) {
    if (!value)
        return;
    void **slot = om_map_slot(m->findings->ctx, &m->inner, value->name);
    *slot = *slot && *slot != value ? (void *)m : value;
}

static void enter_graph(mover *m, const om_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        enter(m, graph->inputs.items[i]->value);
    for (size_t i = 0; i < graph->initializers.count; i++)
        enter(m, graph->initializers.items[i]);
    for (const om_node *node = graph->first; node; node = node->next)
        for (uint32_t i = 0; i < node->output_count; i++)
            enter(m, node->outputs[i]);
}

static bool lies_in(const om_graph *graph, const om_graph *outer) {
    while (graph != outer && graph->owner)
        graph = graph->owner->graph;
    return graph == outer;
}

static bool add_once(om_node **nodes, size_t *count, om_node *node) {
    for (size_t i = 0; i < *count; i++)
        if (nodes[i] == node)
            return true;
    if (*count == MAX_MOVED || node->has_graphs)
        return false;
    nodes[(*count)++] = node;
    return true;
}

// The node and all that depends on it outside `home`. Returns 0 if their results are needed there.
static size_t gather(const mover *m, om_node *first, const om_graph *home, om_node **nodes) {
    size_t count = 0;
    if (!add_once(nodes, &count, first))
        return 0;
    for (size_t next = 0; next < count; next++) {
        for (uint32_t i = 0; i < nodes[next]->output_count; i++) {
            const om_value *result = nodes[next]->outputs[i];
            om_use_list uses = result ? om_uses_of(m->uses, result) : (om_use_list){0};
            for (size_t k = 0; k < uses.count; k++) {
                om_node *user = uses.items[k].node;
                if (!lies_in(user ? user->graph : uses.items[k].graph, home) &&
                    (!user || user->graph != first->graph || !add_once(nodes, &count, user)))
                    return 0;
            }
        }
    }
    return count;
}

// The subgraph may have declared the results all along, and they are checked like any other now.
static void bind_declarations(om_node *node) {
    const om_decls *decls = &node->graph->value_infos;
    for (uint32_t i = 0; i < node->output_count; i++)
        for (size_t k = 0; node->outputs[i] && k < decls->count; k++)
            if (!decls->items[k]->value &&
                om_str_eq(decls->items[k]->name, node->outputs[i]->name)) {
                decls->items[k]->value = node->outputs[i];
                node->outputs[i]->decl = decls->items[k];
            }
}

static bool move_inside(const mover *m, om_node *node, const om_value *wanted) {
    om_ctx *ctx = m->findings->ctx;
    om_graph *home = wanted->graph, *outer = node->graph;
    om_node *nodes[MAX_MOVED];
    bool is_called = om_rejecters(m->findings, outer, OM_BY_ORT) != 0;
    size_t count = is_called && lies_in(home, outer) ? gather(m, node, home, nodes) : 0;
    if (!count)
        return false;
    om_finding finding = {
        .code = OM_CODE_NODE_OUTSIDE_SUBGRAPH,
        .node = node,
        .rejected_by = OM_BY_BOTH,
        .message = om_format(ctx, "%s uses '%.*s', which exists only inside %s",
                             om_node_label(node), OM_S(wanted->name), om_graph_title(home)),
        .repair = "move the node into the subgraph, the only place that uses its result",
        .grade = OM_INFERRED};
    if (!om_finding_add(m->findings, finding)->fixed)
        return false;
    for (size_t i = 0; i < count; i++) {
        om_node_move(nodes[i], home, NULL);
        bind_declarations(nodes[i]);
    }
    for (om_graph *graph = home; graph != outer; graph = graph->owner->graph)
        OM_PUSH(ctx, m->trouble->disturbed, graph);
    OM_PUSH(ctx, m->trouble->disturbed, outer);
    return true;
}

void om_repair_scopes(om_findings *findings, om_name_trouble *trouble) {
    if (!trouble->dangling.count || !trouble->subgraphs.count)
        return;
    mover m = {findings, trouble, .uses = om_uses_build(findings->run->model)};
    for (size_t i = 0; i < trouble->subgraphs.count; i++)
        enter_graph(&m, trouble->subgraphs.items[i]);
    size_t left = 0;
    for (size_t i = 0; i < trouble->dangling.count; i++) {
        om_early_use use = trouble->dangling.items[i];
        void *found = om_map_get(&m.inner, use.name);
        om_value *wanted = found == &m ? NULL : found;
        if (wanted && use.node &&
            (lies_in(use.node->graph, wanted->graph) || move_inside(&m, use.node, wanted))) {
            *use.slot = wanted;
            continue;
        }
        use.home = wanted && wanted->graph->function == use.graph->function ? wanted->graph : NULL;
        trouble->dangling.items[left++] = use;
    }
    trouble->dangling.count = left;
}
