#include "ir/tensor_walk.h"

typedef struct visitor {
    void (*visit)(void *user, om_tensor_site site);
    void *user;
} visitor;

static void walk_graph(const visitor *visitor, om_graph *graph);

static void walk_attr(const visitor *visitor, om_graph *graph, om_node *node, om_attr *attr) {
    om_tensor_site site = {.graph = graph, .attr = attr, .node = node};
    switch (attr->kind) {
    case OM_ATTR_TENSOR:
    case OM_ATTR_SPARSE_TENSOR:
        site.tensor = attr->t;
        if (site.tensor)
            visitor->visit(visitor->user, site);
        break;
    case OM_ATTR_TENSORS:
    case OM_ATTR_SPARSE_TENSORS:
        for (size_t i = 0; i < attr->count; i++) {
            site.tensor = attr->tensors[i];
            visitor->visit(visitor->user, site);
        }
        break;
    case OM_ATTR_GRAPH:
        if (attr->g)
            walk_graph(visitor, attr->g);
        break;
    case OM_ATTR_GRAPHS:
        for (size_t i = 0; i < attr->count; i++)
            walk_graph(visitor, attr->graphs[i]);
        break;
    }
}

static void walk_graph(const visitor *visitor, om_graph *graph) {
    for (size_t i = 0; i < graph->initializers.count; i++) {
        om_value *value = graph->initializers.items[i];
        if (value->initializer)
            visitor->visit(visitor->user,
                           (om_tensor_site){value->initializer, graph, .value = value});
    }
    for (om_node *node = graph->first; node; node = node->next)
        for (uint32_t i = 0; i < node->attr_count; i++)
            walk_attr(visitor, graph, node, &node->attrs[i]);
}

void om_model_each_tensor(const om_model *model, void (*visit)(void *user, om_tensor_site site),
                          void *user) {
    const visitor visitor = {visit, user};
    walk_graph(&visitor, model->graph);
    for (size_t i = 0; i < model->functions.count; i++) {
        om_function *function = model->functions.items[i];
        walk_graph(&visitor, function->body);
        for (size_t k = 0; k < function->attr_defaults.count; k++)
            walk_attr(&visitor, function->body, NULL, &function->attr_defaults.items[k]);
    }
}
