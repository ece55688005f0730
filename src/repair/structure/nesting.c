// Subgraphs that lie so deep that protobuf does not read the file.
#include "repair/structure/structure.h"

// A subgraph lies three messages below its graph: a node, an attribute, and itself.
enum { DEEPEST_MESSAGE = 100, PER_GRAPH = 3, DEEPEST_PART = 20 };

static int larger(int a, int b) {
    return a > b ? a : b;
}

// The declaration, its type, that type's case, the shape and a dimension.
static int depth_of_decl(const om_decl *decl) {
    int depth = decl->has_type ? 3 + (decl->rank >= 0) + (decl->rank > 0) : 1;
    for (om_type type = decl->type; type > 0xff; type >>= 8)
        depth += 2;
    return depth;
}

static int depth_of_parts(const om_graph *graph) {
    const om_decls *lists[] = {&graph->inputs, &graph->outputs, &graph->value_infos};
    int depth = 1;
    for (size_t list = 0; list < OM_COUNT(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            depth = larger(depth, depth_of_decl(lists[list]->items[i]));
    for (const om_node *node = graph->first; node; node = node->next)
        for (uint32_t i = 0; i < node->attr_count; i++)
            depth = larger(depth, node->attrs[i].kind == OM_ATTR_TENSOR ? 3 : 2);
    return depth;
}

void om_check_nesting(om_findings *findings, const om_graphs *subgraphs) {
    for (size_t i = 0; i < subgraphs->count; i++) {
        const om_graph *graph = subgraphs->items[i];
        int level = 0;
        for (const om_node *owner = graph->owner; owner; owner = owner->graph->owner)
            level++;
        int depth = 1 + PER_GRAPH * level;
        if (depth + DEEPEST_PART <= DEEPEST_MESSAGE ||
            depth + depth_of_parts(graph) <= DEEPEST_MESSAGE)
            continue;
        om_fault_add(findings->run, OM_CODE_NESTED_TOO_DEEPLY, graph->owner, OM_BY_BOTH,
                     "%s lies %d subgraphs deep, which protobuf does not read",
                     om_graph_title(graph), level);
        return;
    }
}
