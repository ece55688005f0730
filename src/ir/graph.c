#include "ir/graph.h"

static om_attr *find_attr(om_attr *attrs, size_t count, om_str name) {
    for (size_t i = 0; i < count; i++)
        if (om_str_eq(attrs[i].name, name))
            return &attrs[i];
    return NULL;
}

om_attr *om_node_own_attr(const om_node *node, const char *name) {
    return node->attr_count ? find_attr(node->attrs, node->attr_count, om_str_of(name)) : NULL;
}

const om_attr *om_attr_resolve(const om_node *node, const om_attr *attr) {
    if (!attr || !attr->ref.len)
        return attr;
    const om_function *function = node->graph->function;
    if (!function)
        return NULL;
    const om_node *caller = function->caller;
    const om_attr *passed =
        caller ? om_attr_resolve(caller, find_attr(caller->attrs, caller->attr_count, attr->ref))
               : NULL;
    if (passed)
        return passed;
    return find_attr(function->attr_defaults.items, function->attr_defaults.count, attr->ref);
}

const om_attr *om_node_attr(const om_node *node, const char *name) {
    return om_attr_resolve(node, om_node_own_attr(node, name));
}

static const om_attr *attr_of_kind(const om_node *node, const char *name, om_attr_kind kind) {
    const om_attr *attr = om_node_attr(node, name);
    return attr && attr->kind == kind ? attr : NULL;
}

int64_t om_attr_int(const om_node *node, const char *name, int64_t fallback) {
    const om_attr *attr = attr_of_kind(node, name, OM_ATTR_INT);
    return attr ? attr->i : fallback;
}

float om_attr_float(const om_node *node, const char *name, float fallback) {
    const om_attr *attr = attr_of_kind(node, name, OM_ATTR_FLOAT);
    return attr ? attr->f : fallback;
}

om_str om_attr_string(const om_node *node, const char *name, const char *fallback) {
    const om_attr *attr = attr_of_kind(node, name, OM_ATTR_STRING);
    return attr ? attr->s : om_str_of(fallback);
}

// A graph that a caller passes belongs to the caller's scope, so references are not followed.
om_graph *om_attr_graph(const om_node *node, const char *name) {
    const om_attr *attr = om_node_own_attr(node, name);
    return attr && attr->kind == OM_ATTR_GRAPH && !attr->ref.len ? attr->g : NULL;
}

bool om_node_has_refs(const om_node *node) {
    for (uint32_t i = 0; i < node->attr_count; i++)
        if (node->attrs[i].ref.len)
            return true;
    return false;
}

om_graph *om_node_graph(const om_node *node, size_t index) {
    for (uint32_t i = 0; node->has_graphs && i < node->attr_count; i++) {
        const om_attr *attr = &node->attrs[i];
        if (attr->kind == OM_ATTR_GRAPH && attr->g && index-- == 0)
            return attr->g;
        if (attr->kind == OM_ATTR_GRAPHS) {
            if (index < attr->count)
                return attr->graphs[index];
            index -= attr->count;
        }
    }
    return NULL;
}

const char *om_node_label(const om_node *node) {
    om_ctx *ctx = node->graph->model->ctx;
    const om_value *output = om_node_output(node, 0);
    if (node->name.len)
        return om_format(ctx, "%.*s", OM_S(node->name));
    if (output)
        return om_format(ctx, "%.*s(%.*s)", OM_S(node->op_type), OM_S(output->name));
    return om_format(ctx, "%.*s", OM_S(node->op_type));
}

static const om_tensor *constant_of(om_ctx *ctx, const om_attr *attr) {
    switch (attr->kind) {
    case OM_ATTR_TENSOR:
        return attr->t;
    case OM_ATTR_INT:
        return om_tensor_of_ints(ctx, OM_INT64, 0, NULL, &attr->i);
    case OM_ATTR_INTS:
        return om_tensor_of_ints(ctx, OM_INT64, 1, &(int64_t){(int64_t)attr->count}, attr->ints);
    case OM_ATTR_FLOAT:
        return om_tensor_of_reals(ctx, OM_FLOAT, 0, NULL, &(double){attr->f});
    case OM_ATTR_FLOATS: {
        double *reals = OM_ARRAY(ctx, double, attr->count);
        for (size_t i = 0; i < attr->count; i++)
            reals[i] = attr->floats[i];
        return om_tensor_of_reals(ctx, OM_FLOAT, 1, &(int64_t){(int64_t)attr->count}, reals);
    }
    default:
        return NULL;
    }
}

const om_tensor *om_value_tensor(const om_value *value) {
    if (!value)
        return NULL;
    if (value->kind == OM_VALUE_INITIALIZER)
        return value->initializer;
    const om_node *node = value->producer;
    if (!node || node->attr_count != 1 || node->attrs[0].ref.len ||
        !om_str_is(node->op_type, "Constant") || !om_domain_is_default(node->domain))
        return NULL;
    return constant_of(value->graph->model->ctx, &node->attrs[0]);
}

bool om_domain_is_default(om_str domain) {
    return domain.len == 0 || om_str_is(domain, "ai.onnx");
}

static int64_t imported(const om_imports *imports, om_str domain) {
    bool is_default = om_domain_is_default(domain);
    for (size_t i = imports->count; i-- > 0;) {
        om_str other = imports->items[i].domain;
        if (is_default ? om_domain_is_default(other) : om_str_eq(other, domain))
            return imports->items[i].version;
    }
    return 0;
}

int64_t om_graph_opset(const om_graph *graph, om_str domain) {
    int64_t own = graph->function ? imported(&graph->function->imports, domain) : 0;
    return own ? own : imported(&graph->model->imports, domain);
}

void om_graph_collect(om_graph *graph, om_nodes *nodes) {
    OM_EACH_NODE (node, graph) {
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            om_graph_collect(inner, nodes);
        OM_PUSH(graph->model->ctx, *nodes, node);
    }
}

typedef struct visit {
    om_graph *body;
    om_nodes nodes;
    size_t next;
} visit;

om_graphs om_model_bodies(om_model *model) {
    om_ctx *ctx = model->ctx;
    om_graphs bodies = {0};
    om_map seen = {0};
    OM_VEC(visit) stack = {0};
    OM_PUSH(ctx, stack, (visit){.body = model->graph});
    if (model->functions.count)
        om_graph_collect(model->graph, &stack.items[0].nodes);
    while (stack.count) {
        visit *top = &stack.items[stack.count - 1];
        if (top->next == top->nodes.count) {
            OM_PUSH(ctx, bodies, top->body);
            stack.count--;
            continue;
        }
        om_function *callee = top->nodes.items[top->next++]->callee;
        if (!callee || om_map_get_id(&seen, (uintptr_t)callee))
            continue;
        *om_map_slot_id(ctx, &seen, (uintptr_t)callee) = callee;
        visit inner = {.body = callee->body};
        om_graph_collect(callee->body, &inner.nodes);
        OM_PUSH(ctx, stack, inner);
    }
    return bodies;
}

om_nodes om_model_nodes(om_model *model) {
    om_graphs bodies = om_model_bodies(model);
    om_nodes nodes = {OM_ARRAY(model->ctx, om_node *, model->node_count), 0, model->node_count};
    for (size_t i = 0; i < bodies.count; i++)
        om_graph_collect(bodies.items[i], &nodes);
    return nodes;
}
