// Small pieces of graph that several of the TensorRT rewrites need.
#include "ir/shape.h"
#include "repair/tensorrt/tensorrt.h"

bool om_trt_known_int(const om_value *value, int64_t *number) {
    const om_shape *shape = value ? value->shape : NULL;
    if (!shape || !shape->data || shape->count != 1 || !om_dim_fixed(shape->data[0]))
        return false;
    *number = shape->data[0]->number;
    return true;
}

om_value *om_trt_ints1(om_site site, int64_t number) {
    return om_emit_ints(site, &number, 1);
}

om_value *om_trt_unsqueeze(om_site site, om_value *value, int64_t axis) {
    om_value *result = om_emit(site, "Unsqueeze", value->type, OM_IN(value));
    om_node *node = result->producer;
    if (node->schema && node->schema->input_count > 1)
        om_node_set_input(node, 1, om_trt_ints1(om_before(node), axis));
    else
        om_node_set_ints(node, "axes", &axis, 1);
    return result;
}

om_value *om_trt_with_axis(om_value *result, int64_t axis) {
    om_node_set_attr(result->producer, "axis", OM_ATTR_INT)->i = axis;
    return result;
}

om_value *om_trt_gather(om_site site, om_value *data, om_value *indices, int64_t axis) {
    return om_trt_with_axis(om_emit(site, "Gather", data->type, OM_IN(data, indices)), axis);
}

om_value *om_trt_slice(om_site site, om_value *data, om_value *start, om_value *end, int64_t axis) {
    return om_emit(site, "Slice", data->type, OM_IN(data, start, end, om_trt_ints1(site, axis)));
}

om_value *om_trt_add_result(om_node *node, om_type type) {
    om_value *result = om_value_fresh(node->graph, node->op_type, type);
    om_node_set_output(node, node->output_count, result);
    return result;
}

// A graph may return only what its own nodes compute, hence the Identity.
void om_trt_add_output(om_graph *graph, om_value *value, const om_node *origin) {
    om_value *own = om_emit((om_site){graph, NULL, origin}, "Identity", value->type, OM_IN(value));
    OM_PUSH(graph->model->ctx, graph->outputs, om_decl_new(own));
    om_touch_graph(graph);
}

void om_trt_drop_result(om_node *node, size_t index) {
    if (node->outputs[index])
        node->outputs[index]->producer = NULL;
    node->output_count--;
    memmove(node->outputs + index, node->outputs + index + 1,
            (node->output_count - index) * sizeof *node->outputs);
    om_touch_node(node);
}

void om_trt_drop_decl(om_graph *graph, om_decls *decls, size_t index) {
    decls->count--;
    memmove(decls->items + index, decls->items + index + 1,
            (decls->count - index) * sizeof *decls->items);
    om_touch_graph(graph);
}
