// A declared output, or a float beside an integer, can show which type the program had further up.
// This marks the values on the way there, so that habits can read them otherwise.
#include "repair/types/engine.h"

static bool expect(om_value *value, om_type type, bool is_contradicted) {
    if (!value || !om_type_is_tensor(value->type) || !om_type_is_tensor(type) ||
        value->type == type || value->meant->expected)
        return false;
    value->meant->expected = om_type_elem(type);
    value->meant->is_contradicted = is_contradicted;
    return true;
}

// The float type that the node's operands of variable `var` have or are converted to; or 0.
static om_type float_among(const om_node *node, int var) {
    const om_value *result = om_node_output(node, 0);
    if (result && om_output_var(node, 0) == var && om_type_kind(result->type) == OM_KIND_FLOATING)
        return result->type;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (om_input_var(node, i) == var && om_type_kind(node->inputs[i]->type) == OM_KIND_FLOATING)
            return node->inputs[i]->type;
    return 0;
}

static bool expect_floats(const om_node *node) {
    const om_value *result = om_node_output(node, 0);
    bool found = result && om_type_kind(result->meant->declared) == OM_KIND_FLOATING &&
                 om_type_kind(result->type) != OM_KIND_FLOATING &&
                 expect(node->outputs[0], result->meant->declared, false);
    int var = om_input_var(node, node->op == OM_OP_Where);
    om_type type = var < 0 ? 0 : float_among(node, var);
    for (uint32_t i = 0; type && i < node->input_count; i++)
        if (om_input_var(node, i) == var && om_type_kind(node->inputs[i]->type) != OM_KIND_FLOATING)
            found |= expect(node->inputs[i], type, false);
    return found;
}

// Operands that differ explain a declaration by themselves: the exporter may have copied either.
static void pass_to_operands(const om_node *node, const om_meant *result) {
    int var = om_output_var(node, 0);
    bool is_contradicted = result->is_contradicted;
    for (uint32_t i = 0; var >= 0 && i < node->input_count; i++)
        if (om_input_var(node, i) == var && !om_value_tensor(node->inputs[i]))
            is_contradicted &= node->inputs[i]->meant->was == result->was;
    for (uint32_t i = 0; var >= 0 && i < node->input_count; i++)
        if (om_input_var(node, i) == var)
            expect(node->inputs[i], result->expected, is_contradicted);
}

static void pass_to_body(const om_node *node, const om_graph *body) {
    for (uint32_t i = 0; body && i < node->output_count; i++)
        if (node->outputs[i])
            expect(om_decls_value(&body->outputs, i), node->outputs[i]->meant->expected, false);
}

bool om_mark_expected(om_engine *engine) {
    const om_decls *outputs = &engine->run->model->graph->outputs;
    bool found = false;
    for (size_t i = 0; i < outputs->count; i++) {
        const om_decl *decl = outputs->items[i];
        found |=
            decl->value && expect(decl->value, decl->type, decl->type != decl->value->meant->was);
    }
    om_nodes nodes = om_model_nodes(engine->run->model);
    for (size_t i = nodes.count; i-- > 0;) {
        const om_node *node = nodes.items[i];
        const om_value *result = om_node_output(node, 0);
        if (node->callee)
            pass_to_body(node, node->callee->body);
        for (size_t k = 0; node->op == OM_OP_If && k < 2; k++)
            pass_to_body(node, om_node_graph(node, k));
        if (!node->schema || node->has_graphs)
            continue;
        if (!om_exporter_would(engine, NULL, OM_TRUST_BELIEFS))
            found |= expect_floats(node);
        if (result && result->meant->expected)
            pass_to_operands(node, result->meant);
    }
    return found;
}
