#include "check/instances.h"

#include "base/limits.h"
#include "ir/edit.h"
#include "ops/typing.h"

// Whether the number that a caller passes as `name` can become an element type.
static bool can_set_type(const om_graph *graph, om_str name) {
    OM_EACH_NODE (node, graph) {
        const char *type_attr = om_type_attr(node);
        for (uint32_t i = 0; i < node->attr_count; i++)
            if (om_str_eq(node->attrs[i].ref, name) &&
                (node->callee || (type_attr && om_str_is(node->attrs[i].name, type_attr))))
                return true;
        const om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            if (can_set_type(inner, name))
                return true;
    }
    return false;
}

// The answers are kept beside the instances, under keys that no signature has.
static bool is_type_parameter(om_ctx *ctx, om_function *definition, om_str name) {
    static const bool ANSWERS[] = {false, true};
    void **slot = om_map_slot_id(ctx, &definition->instances, om_hash(name));
    if (!*slot)
        *slot = (void *)&ANSWERS[can_set_type(definition->body, name)];
    return *(const bool *)*slot;
}

static uint64_t signature_of(om_ctx *ctx, const om_node *call) {
    uint64_t signature = call->input_count;
    for (uint32_t i = 0; i < call->input_count; i++)
        signature = om_hash_mix(signature + 1, call->inputs[i] ? call->inputs[i]->type + 1 : 0);
    for (uint32_t i = 0; i < call->attr_count; i++) {
        om_str name = call->attrs[i].name;
        const om_attr *attr = om_attr_resolve(call, &call->attrs[i]);
        uint64_t type = 0;
        if (attr && attr->kind == OM_ATTR_INT && is_type_parameter(ctx, call->callee, name))
            type = (uint64_t)attr->i;
        else if (attr && attr->kind == OM_ATTR_TENSOR && attr->t)
            type = attr->t->elem;
        else if (attr && attr->kind == OM_ATTR_TYPE && attr->type)
            type = attr->type->type;
        if (attr)
            signature += om_hash_mix(om_hash(name), type + 1);
    }
    return signature;
}

om_function *om_copy_instance(om_run *run, om_function *function) {
    uint32_t before = run->model->node_count;
    om_function *copy = om_function_clone(function);
    run->copied_nodes += run->model->node_count - before + 1;
    if (run->copied_nodes > OM_MAX_EXPANDED_NODES)
        om_fail(run->ctx, OM_ERROR_LIMIT,
                "functions expand to too many nodes: their calls with different types add over %d",
                OM_MAX_EXPANDED_NODES);
    return copy;
}

om_function *om_instantiate(om_run *run, om_node *call) {
    om_function *definition = call->callee;
    if (definition->definition)
        return definition;
    uint64_t signature = signature_of(run->ctx, call);
    void **slot = om_map_slot_id(run->ctx, &definition->instances, signature);
    if (!*slot)
        *slot = om_copy_instance(run, definition);
    call->callee = *slot;
    return call->callee;
}
