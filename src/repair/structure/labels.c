// The names of graphs and nodes, which no computation depends on.
#include "repair/structure/structure.h"

void om_check_graph_name(om_findings *findings, om_graph *graph) {
    if (graph->name.len || (graph->function && !graph->owner))
        return;
    om_finding finding = {.code = OM_CODE_MISSING_NAME,
                          .node = graph->owner,
                          .rejected_by = graph->owner ? OM_BY_BOTH : OM_BY_CHECKER,
                          .message =
                              om_format(findings->ctx, "%s has no name", om_graph_title(graph)),
                          .repair = "give it a name"};
    if (om_finding_add(findings, finding)->fixed) {
        graph->name = om_str_of(graph->owner ? OM_ADDED_PREFIX "_body" : OM_ADDED_PREFIX "_graph");
        om_touch_graph(graph);
    }
}

// Compares hashes alone, in a table small enough for the cache.
static bool may_repeat_a_name(om_graph *graph, size_t node_count, om_ctx *scratch) {
    size_t capacity = 4;
    while (capacity < node_count * 2)
        capacity *= 2;
    uint32_t *marks = NULL;
    bool repeats = false;
    for (const om_node *node = graph->first; node; node = node->next) {
        if (!node->name.len)
            continue;
        if (!marks)
            marks = OM_ARRAY(scratch, uint32_t, capacity);
        uint64_t hash = om_hash(node->name);
        uint32_t mark = (uint32_t)(hash >> 32) | 1;
        size_t at = hash & (capacity - 1);
        while (marks[at] && marks[at] != mark)
            at = (at + 1) & (capacity - 1);
        repeats |= marks[at] == mark;
        marks[at] = mark;
    }
    return repeats;
}

void om_check_node_names(om_findings *findings, om_graph *graph, size_t node_count,
                         om_ctx *scratch) {
    if (!may_repeat_a_name(graph, node_count, scratch))
        return;
    om_map seen = {0};
    om_nodes repeats = {0};
    for (om_node *node = graph->first; node; node = node->next) {
        void **first = node->name.len ? om_map_slot(scratch, &seen, node->name) : NULL;
        if (first && *first)
            OM_PUSH(scratch, repeats, node);
        else if (first)
            *first = node;
    }
    if (!repeats.count)
        return;
    om_finding finding = {
        .code = OM_CODE_DUPLICATE_NODE_NAME,
        .node = repeats.items[0],
        .rejected_by = OM_BY_ORT,
        .message = om_format(findings->ctx,
                             "%zu node%s of %s repeat%s the name of an earlier one, such as '%.*s'",
                             repeats.count, om_plural(repeats.count), om_graph_title(graph),
                             repeats.count == 1 ? "s" : "", OM_S(repeats.items[0]->name)),
        .repair = "give each later node a name of its own"};
    if (!om_finding_add(findings, finding)->fixed)
        return;
    for (size_t i = 0; i < repeats.count; i++) {
        repeats.items[i]->name = om_fresh_name(graph->model, repeats.items[i]->name);
        om_touch_node(repeats.items[i]);
    }
}
