#include "ir/edit.h"

typedef struct cloner {
    om_ctx *ctx;
    om_function *function;
    om_map values; // by the original's id
} cloner;

static om_value *clone_value(cloner *c, const om_value *value, om_graph *graph) {
    if (!value)
        return NULL;
    void **slot = om_map_slot_id(c->ctx, &c->values, value->id);
    if (!*slot) {
        om_value *copy = om_value_new(graph, value->name, value->kind);
        copy->type = value->type;
        copy->shape = value->shape;
        copy->meant = value->meant;
        copy->renamed = value->renamed;
        if (value->initializer)
            copy->initializer = om_copy(c->ctx, value->initializer, 1, sizeof(om_tensor));
        *slot = copy;
    }
    return *slot;
}

static om_value **clone_values(cloner *c, om_value *const *values, size_t count, om_graph *graph) {
    // One spare entry, as the reader leaves: outputs[0] is NULL in a node without outputs.
    om_value **copies = OM_ARRAY(c->ctx, om_value *, count + 1);
    for (size_t i = 0; i < count; i++)
        copies[i] = clone_value(c, values[i], graph);
    return copies;
}

static om_decls clone_decls(cloner *c, om_decls decls, om_graph *graph) {
    om_decls copies = {0};
    for (size_t i = 0; i < decls.count; i++) {
        const om_decl *decl = decls.items[i];
        om_decl *copy = om_copy(c->ctx, decl, 1, sizeof *decl);
        if (decl->rank > 0)
            copy->dims = om_copy(c->ctx, decl->dims, (size_t)decl->rank, sizeof *decl->dims);
        copy->value = clone_value(c, decl->value, graph);
        if (decl->value && decl->value->decl == decl)
            copy->value->decl = copy;
        OM_PUSH(c->ctx, copies, copy);
    }
    return copies;
}

static om_graph *clone_graph(cloner *c, const om_graph *graph, om_node *owner);

static void clone_attr(cloner *c, om_attr *attr, om_node *owner) {
    if (attr->kind == OM_ATTR_GRAPH && attr->g) {
        attr->g = clone_graph(c, attr->g, owner);
    } else if (attr->kind == OM_ATTR_GRAPHS) {
        attr->graphs = om_copy(c->ctx, attr->graphs, attr->count, sizeof *attr->graphs);
        for (size_t i = 0; i < attr->count; i++)
            attr->graphs[i] = clone_graph(c, attr->graphs[i], owner);
    }
}

static void clone_node(cloner *c, const om_node *node, om_graph *graph) {
    om_node *copy = om_node_new(graph);
    uint32_t id = copy->id;
    *copy = *node;
    copy->id = id;
    om_node_link(copy, graph, NULL);
    copy->inputs = clone_values(c, node->inputs, node->input_count, graph);
    copy->outputs = clone_values(c, node->outputs, node->output_count, graph);
    for (uint32_t i = 0; i < copy->output_count; i++)
        if (copy->outputs[i])
            copy->outputs[i]->producer = copy;
    copy->attrs = om_copy(c->ctx, node->attrs, node->attr_count, sizeof *node->attrs);
    for (uint32_t i = 0; i < copy->attr_count; i++)
        clone_attr(c, &copy->attrs[i], copy);
}

static om_graph *clone_graph(cloner *c, const om_graph *graph, om_node *owner) {
    om_graph *copy = om_copy(c->ctx, graph, 1, sizeof *graph);
    copy->owner = owner;
    copy->function = c->function;
    copy->first = copy->last = NULL;
    copy->inputs = clone_decls(c, graph->inputs, copy);
    size_t count = graph->initializers.count;
    copy->initializers =
        (om_values){clone_values(c, graph->initializers.items, count, copy), count, count};
    OM_EACH_NODE (node, graph)
        clone_node(c, node, copy);
    copy->outputs = clone_decls(c, graph->outputs, copy);
    copy->value_infos = clone_decls(c, graph->value_infos, copy);
    return copy;
}

om_function *om_function_clone(om_function *function) {
    om_ctx *ctx = function->body->model->ctx;
    om_function *copy = om_copy(ctx, function, 1, sizeof *function);
    copy->definition = function->definition ? function->definition : function;
    copy->instances = (om_map){0};
    copy->edited = function->definition && function->edited;
    copy->imports.items =
        om_copy(ctx, function->imports.items, function->imports.count, sizeof(om_import));
    copy->imports.capacity = copy->imports.count;
    cloner c = {.ctx = ctx, .function = copy};
    copy->body = clone_graph(&c, function->body, NULL);
    return copy;
}
