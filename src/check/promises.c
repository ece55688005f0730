#include "check/promises.h"

typedef struct inspection {
    const om_model *model;
    unsigned promises;
    bool *in_scope; // by value id
    const char *broken;
} inspection;

static void require(inspection *self, bool holds, const om_node *node, const char *failure) {
    if (!holds && !self->broken)
        self->broken =
            om_format(self->model->ctx, "%s %s", node ? om_node_label(node) : "a graph", failure);
}

static bool is_numbered(inspection *self, const om_value *value, const om_node *node) {
    require(self, value->id < self->model->value_count, node, "has a value without a valid id");
    return value->id < self->model->value_count;
}

static void define(inspection *self, const om_value *value, bool in_scope) {
    if (value && is_numbered(self, value, value->producer))
        self->in_scope[value->id] = in_scope;
}

static void use(inspection *self, const om_value *value, const om_node *user) {
    if (value && value->kind != OM_VALUE_UNDEFINED && self->promises & OM_ORDERED &&
        is_numbered(self, value, user))
        require(self, self->in_scope[value->id], user,
                "uses a value that is not defined before it");
}

static void define_results(inspection *self, const om_node *node, bool in_scope) {
    for (size_t i = 0; i < node->output_count; i++)
        define(self, node->outputs[i], in_scope);
}

static void define_sources(inspection *self, const om_graph *graph, bool in_scope) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        require(self, graph->inputs.items[i]->value, graph->owner, "has an input without a value");
        define(self, graph->inputs.items[i]->value, in_scope);
    }
    for (size_t i = 0; i < graph->initializers.count; i++)
        define(self, graph->initializers.items[i], in_scope);
}

static void inspect_node(inspection *self, const om_node *node, const om_graph *graph) {
    require(self, node->graph == graph, node, "does not know its graph");
    require(self, node->next ? node->next->prev == node : graph->last == node, node,
            "is not linked to the next node");
    require(self, node->id < self->model->node_count, node, "has no valid id");
    for (size_t i = 0; i < node->input_count; i++)
        use(self, node->inputs[i], node);
    for (size_t i = 0; i < node->output_count; i++)
        require(self, !node->outputs[i] || node->outputs[i]->producer == node, node,
                "has a result that names another producer");
    if (self->promises & OM_WELL_FORMED && node->schema)
        require(self,
                (int64_t)node->input_count >= node->schema->min_inputs &&
                    (int64_t)node->output_count >= node->schema->min_outputs,
                node, "lacks an operand that its operator requires");
}

static void inspect_graph(inspection *self, om_graph *graph, bool is_instantiated) {
    define_sources(self, graph, true);
    OM_EACH_NODE (node, graph) {
        inspect_node(self, node, graph);
        if (is_instantiated && node->callee)
            require(self, node->callee->definition, node, "calls a definition, not an instance");
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++) {
            require(self, inner->owner == node, node, "has a graph that names another owner");
            inspect_graph(self, inner, is_instantiated);
        }
        define_results(self, node, true);
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        require(self, graph->outputs.items[i]->value, graph->owner,
                "has an output without a value");
        use(self, graph->outputs.items[i]->value, graph->owner);
    }
    define_sources(self, graph, false);
    OM_EACH_NODE (node, graph)
        define_results(self, node, false);
}

const char *om_broken_promise(om_model *model, unsigned promises) {
    om_ctx *scratch = om_ctx_child(model->ctx);
    inspection self = {model, promises, OM_ARRAY(scratch, bool, model->value_count), NULL};
    // A recursive call leaves no order in which to reach the functions.
    om_graphs bodies =
        promises & OM_ORDERED ? om_model_bodies(model) : (om_graphs){&model->graph, 1, 1};
    for (size_t i = 0; promises & OM_RESOLVED && i < bodies.count; i++)
        inspect_graph(&self, bodies.items[i], promises & OM_TYPED);
    om_ctx_free(scratch);
    return self.broken;
}
