#include "ops/schema.h"
#include "repair/passes.h"

static bool fits(const om_node *node, const om_schema *schema) {
    if ((int64_t)node->input_count < schema->min_inputs ||
        (int64_t)node->input_count > schema->max_inputs ||
        (int64_t)node->output_count < schema->min_outputs ||
        (int64_t)node->output_count > schema->max_outputs)
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (!node->inputs[i] && om_schema_input(schema, i)->arity != OM_OPTIONAL)
            return false;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (!node->outputs[i] && om_schema_output(schema, i)->arity == OM_SINGLE)
            return false;
    for (uint8_t i = 0; i < schema->attr_count; i++) {
        const om_attr *attr = om_node_own_attr(node, schema->attrs[i].name);
        if (attr ? !attr->ref.len && attr->kind != schema->attrs[i].kind
                 : schema->attrs[i].required)
            return false;
    }
    return true;
}

static void bind_graph(om_run *run, om_graph *graph) {
    OM_EACH_NODE(node, graph) {
        om_graph *subgraph;
        for (size_t i = 0; node->has_graphs && (subgraph = om_node_graph(node, i)); i++)
            bind_graph(run, subgraph);
        const om_schema *schema = om_schema_find(&run->options->target, node->domain, node->op_type,
                                                 om_graph_opset(graph, node->domain));
        if (!node->callee && schema && !schema->deprecated && fits(node, schema)) {
            node->schema = schema;
            node->op = schema->op;
        }
    }
}

void om_pass_versions(om_run *run) {
    bind_graph(run, run->model->graph);
    for (size_t i = 0; i < run->model->functions.count; i++)
        bind_graph(run, run->model->functions.items[i]->body);
}

bool om_raise_opset(om_run *run, int64_t opset) {
    (void)run, (void)opset;
    return false;
}
