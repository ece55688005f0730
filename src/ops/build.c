#include "ops/build.h"

static const om_node *origin_of(const om_node *node) {
    return node->source.len ? node : node->origin;
}

om_site om_before(om_node *node) {
    return (om_site){node->graph, node, origin_of(node)};
}

om_site om_after(om_node *node) {
    return (om_site){node->graph, node->next, origin_of(node)};
}

static bool imports_default(const om_imports *imports) {
    for (size_t i = 0; i < imports->count; i++)
        if (om_domain_is_default(imports->items[i].domain))
            return true;
    return false;
}

int64_t om_require_default_opset(om_graph *graph) {
    enum { WIDELY_SUPPORTED = 13 };
    om_import import = {om_str_of(""), om_graph_opset(graph, om_str_of(""))};
    if (!import.version)
        import.version = WIDELY_SUPPORTED;
    if (!imports_default(&graph->model->imports))
        OM_PUSH(graph->model->ctx, graph->model->imports, import);
    if (graph->function && !imports_default(&graph->function->imports))
        OM_PUSH(graph->model->ctx, graph->function->imports, import);
    return import.version;
}

void om_node_set_op(om_node *node, const char *op_type) {
    node->op_type = om_str_of(op_type);
    node->domain = om_str_of("");
    node->schema =
        om_schema_find(NULL, node->domain, node->op_type, om_require_default_opset(node->graph));
    node->op = node->schema ? node->schema->op : OM_OP_OTHER;
    om_touch_node(node);
}

om_value *om_emit(om_site site, const char *op_type, om_type type, om_value *const *inputs,
                  size_t count) {
    om_node *node = om_node_new(site.graph);
    om_node_move(node, site.graph, site.before);
    om_node_set_op(node, op_type);
    node->origin = site.origin;
    node->inputs = om_copy(site.graph->model->ctx, inputs, count, sizeof *inputs);
    node->input_count = (uint32_t)count;
    om_value *result = om_value_fresh(site.graph, node->op_type, type);
    node->name = result->name;
    om_node_set_output(node, 0, result);
    return result;
}

om_value *om_emit_cast(om_site site, om_value *value, om_elem elem) {
    if (value->type == elem)
        return value;
    om_value *result = om_emit(site, "Cast", elem, OM_IN(value));
    om_node_set_attr(result->producer, "to", OM_ATTR_INT)->i = elem;
    return result;
}

om_value *om_emit_tensor(om_site site, om_tensor *tensor) {
    om_value *result = om_emit(site, "Constant", tensor->elem, NULL, 0);
    om_node_set_attr(result->producer, "value", OM_ATTR_TENSOR)->t = tensor;
    const om_schema *schema = result->producer->schema;
    if (!schema || om_type_set_has(schema->vars[0].allowed, tensor->elem))
        return result;
    // Before opset 9 a Constant holds only floating types.
    om_tensor *as_double = om_tensor_cast(site.graph->model->ctx, tensor, OM_DOUBLE, SIZE_MAX);
    if (!as_double)
        return result;
    om_node_own_attr(result->producer, "value")->t = as_double;
    result->type = OM_DOUBLE;
    return om_emit_cast(site, result, tensor->elem);
}

om_value *om_emit_scalar(om_site site, om_elem elem, double number) {
    return om_emit_tensor(site, om_tensor_of_reals(site.graph->model->ctx, elem, 0, NULL, &number));
}

om_value *om_emit_ints(om_site site, const int64_t *ints, size_t count) {
    int64_t length = (int64_t)count;
    return om_emit_tensor(site,
                          om_tensor_of_ints(site.graph->model->ctx, OM_INT64, 1, &length, ints));
}

void om_adopt(om_value *old, om_value *fresh) {
    om_node *node = fresh->producer;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] == fresh)
            om_node_set_output(node, i, old);
    if (fresh->type)
        old->type = fresh->type;
}

void om_node_replace(om_node *node, om_value *fresh) {
    om_node_remove(node);
    om_adopt(node->outputs[0], fresh);
}
