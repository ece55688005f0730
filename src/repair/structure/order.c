// Puts each node after the producers of what it uses, and otherwise keeps the file's order.
#include "repair/structure/structure.h"

#include <stdlib.h>

enum { UNSEEN, OPEN, PLACED };
enum { MAX_CYCLE_STEPS = 12 };

// A node that waits for `needs.items[next..end)`.
typedef struct frame {
    om_node *node;
    size_t start, next, end;
} frame;

typedef struct sorter {
    om_run *run;
    om_findings *findings;
    om_graph *graph;
    uint8_t *state;  // by node id
    uint32_t *depth; // of an open node on the stack, by node id
    om_values needs;
    OM_VEC(frame) stack;
    om_nodes sorted;
    size_t cycle_floor; // frames below this depth hold a cycle that has been reported
    bool cyclic;
    bool latest_first; // follows needs as ONNX Runtime does
} sorter;

static void add_need(sorter *s, om_value *value) {
    if (value && value->graph == s->graph && value->producer)
        OM_PUSH(s->run->ctx, s->needs, value);
}

static void add_needs(sorter *s, const om_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++)
        add_need(s, node->inputs[i]);
    const om_graph *subgraph;
    for (size_t i = 0; (subgraph = om_node_graph(node, i)); i++) {
        for (const om_node *inner = subgraph->first; inner; inner = inner->next)
            add_needs(s, inner);
        for (size_t k = 0; k < subgraph->outputs.count; k++)
            add_need(s, subgraph->outputs.items[k]->value);
    }
}

static int by_latest_producer(const void *a, const void *b) {
    const om_value *x = *(om_value *const *)a, *y = *(om_value *const *)b;
    return (x->id < y->id) - (x->id > y->id);
}

static void open_node(sorter *s, om_node *node) {
    size_t start = s->needs.count;
    add_needs(s, node);
    if (s->latest_first && s->needs.count > start)
        qsort(s->needs.items + start, s->needs.count - start, sizeof *s->needs.items,
              by_latest_producer);
    s->state[node->id] = OPEN;
    s->depth[node->id] = (uint32_t)s->stack.count;
    OM_PUSH(s->run->ctx, s->stack, ((frame){node, start, start, s->needs.count}));
}

// The node on top of the stack needs `value`, whose producer is further down.
static void report_cycle(sorter *s, const om_value *value) {
    size_t bottom = s->depth[value->producer->id], top = s->stack.count - 1;
    s->cyclic = true;
    // Cycles that share a node are one tangle, and one fault.
    bool known = bottom < s->cycle_floor;
    s->cycle_floor = top + 1;
    if (known)
        return;
    om_fault *fault = om_fault_add(
        s->run, OM_CODE_CYCLE, value->producer, om_rejecters(s->findings, s->graph, OM_BY_BOTH),
        "'%.*s' is needed to compute itself, in a cycle of %zu node%s", OM_S(value->name),
        top - bottom + 1, om_plural(top - bottom + 1));
    fault->value = value;
    om_fault_step(s->run, fault, value->producer, value, 0);
    for (size_t at = top; at > bottom && top - at < MAX_CYCLE_STEPS; at--) {
        const frame *user = &s->stack.items[at - 1];
        om_fault_step(s->run, fault, s->stack.items[at].node, s->needs.items[user->next - 1], 0);
    }
    fault->advice = "one of these nodes reads the wrong name; to feed a result back, use a Loop";
}

static void place(sorter *s, om_node *root) {
    open_node(s, root);
    while (s->stack.count) {
        frame *top = &s->stack.items[s->stack.count - 1];
        if (top->next < top->end) {
            const om_value *need = s->needs.items[top->next++];
            if (s->state[need->producer->id] == UNSEEN)
                open_node(s, need->producer);
            else if (s->state[need->producer->id] == OPEN)
                report_cycle(s, need);
            continue;
        }
        s->state[top->node->id] = PLACED;
        OM_PUSH(s->run->ctx, s->sorted, top->node);
        s->needs.count = top->start;
        s->stack.count--;
        if (s->cycle_floor > s->stack.count)
            s->cycle_floor = s->stack.count;
    }
}

static void relink(om_graph *graph, const om_nodes *nodes) {
    graph->first = graph->last = NULL;
    for (size_t i = 0; i < nodes->count; i++)
        om_node_link(nodes->items[i], graph, NULL);
}

// Returns false if the graph has a cycle, or has been sorted before. Later passes need the order,
// so this is done even if the fault is ignored.
static bool sort_graph(sorter *s, om_graph *graph) {
    if (!graph->first || s->state[graph->first->id] != UNSEEN)
        return false;
    s->graph = graph;
    s->sorted.count = 0;
    s->cyclic = false;
    for (om_node *node = graph->first; node; node = node->next)
        if (s->state[node->id] == UNSEEN)
            place(s, node);
    s->run->unordered |= s->cyclic;
    if (!s->cyclic)
        relink(graph, &s->sorted);
    return !s->cyclic;
}

static void repair_misplaced(sorter *s, const om_early_use *early) {
    const om_value *value = *early->slot;
    // A producer that has moved into a subgraph since is another fault's.
    if (value->graph != early->home || !sort_graph(s, early->home))
        return;
    // ONNX Runtime sorts the main graph itself, but hands the rest to the checker as it stands.
    bool is_main = s->graph == s->run->model->graph;
    unsigned by = om_rejecters(s->findings, s->graph, is_main ? OM_BY_CHECKER : OM_BY_BOTH);
    om_fault *fault =
        om_fault_add(s->run, OM_CODE_UNSORTED_NODES, early->node, by,
                     "the nodes of %s are out of order: %s uses '%.*s' before %s computes it",
                     om_graph_title(s->graph),
                     early->node ? om_node_label(early->node) : om_graph_title(early->graph),
                     OM_S(early->name), om_node_label(value->producer));
    fault->value = value;
    if (om_fault_repair(s->run, fault, OM_EXACT, "sort the nodes"))
        om_touch_graph(s->graph);
}

static bool is_constant(const om_node *node) {
    return om_str_is(node->op_type, "Constant");
}

static bool needs_only_constants(sorter *s, const om_node *node) {
    add_needs(s, node);
    while (s->needs.count && is_constant(s->needs.items[s->needs.count - 1]->producer))
        s->needs.count--;
    bool only_constants = s->needs.count == 0;
    s->needs.count = 0;
    return only_constants;
}

// ONNX Runtime checks names in an order of its own: constants, the nodes that need nothing else,
// then the rest depth first, from the end of the graph. Position 0 is for the constants.
static void number_as_runtime(sorter *s, uint32_t *position) {
    s->latest_first = true;
    s->sorted.count = 0;
    for (om_node *node = s->graph->first; node; node = node->next) {
        s->state[node->id] = needs_only_constants(s, node) ? PLACED : UNSEEN;
        if (s->state[node->id] == PLACED)
            OM_PUSH(s->run->ctx, s->sorted, node);
    }
    for (om_node *node = s->graph->last; node; node = node->prev)
        if (s->state[node->id] == UNSEEN)
            place(s, node);
    for (uint32_t i = 0; i < s->sorted.count; i++)
        position[s->sorted.items[i]->id] = is_constant(s->sorted.items[i]) ? 0 : i + 1;
}

static void settle_twins(sorter *s, om_name_trouble *trouble) {
    om_ctx *ctx = s->run->ctx;
    uint32_t *in_file = OM_ARRAY(ctx, uint32_t, s->run->model->node_count);
    uint32_t *in_runtime = OM_ARRAY(ctx, uint32_t, s->run->model->node_count);
    s->graph = NULL;
    for (size_t i = 0; i < trouble->twins.count; i++) {
        om_clash twin = trouble->twins.items[i];
        const om_node *producer = twin.earlier->producer, *holder = twin.later->producer;
        while (holder && holder->graph != producer->graph)
            holder = holder->graph->owner;
        if (!holder || holder == producer)
            continue;
        if (s->graph != producer->graph) {
            s->graph = producer->graph;
            uint32_t position = 0;
            for (const om_node *node = s->graph->first; node; node = node->next)
                in_file[node->id] = position++;
            number_as_runtime(s, in_runtime);
        }
        if (in_file[producer->id] > in_file[holder->id])
            twin.rejected_by = in_runtime[producer->id] < in_runtime[holder->id] ? OM_BY_ORT : 0;
        if (twin.rejected_by)
            OM_PUSH(ctx, trouble->shadowed, twin);
    }
}

void om_repair_order(om_findings *findings, om_name_trouble *trouble) {
    if (!trouble->misplaced.count && !trouble->disturbed.count && !trouble->twins.count)
        return;
    om_run *run = findings->run;
    sorter s = {.run = run,
                .findings = findings,
                .state = OM_ARRAY(run->ctx, uint8_t, run->model->node_count),
                .depth = OM_ARRAY(run->ctx, uint32_t, run->model->node_count)};
    for (size_t i = 0; i < trouble->misplaced.count; i++)
        repair_misplaced(&s, &trouble->misplaced.items[i]);
    for (size_t i = 0; i < trouble->disturbed.count; i++)
        if (sort_graph(&s, trouble->disturbed.items[i]))
            om_touch_graph(s.graph);
    if (trouble->twins.count && !run->unordered)
        settle_twins(&s, trouble);
}
