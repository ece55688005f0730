// What subgraphs may return, and what a function may be passed.
#include "check/types.h"
#include "repair/constraints/constraint.h"

// onnx.checker fills in the type of one declaration of a value, and may leave the output's empty.
static bool stays_untyped(const om_decls *outputs, size_t index, const om_map *repeated) {
    const om_decl *decl = outputs->items[index];
    const om_value *value = decl->value;
    return !decl->has_type && om_type_elem(value->type) &&
           (value->decl || value->initializer || om_map_get_id(repeated, value->id));
}

static void declare_types(om_probe *probe, om_graph *graph) {
    const om_decls *outputs = &graph->outputs;
    om_map seen = {0}, repeated = {0};
    for (size_t i = 0; i < outputs->count; i++) {
        om_value *value = outputs->items[i]->value;
        if (outputs->items[i]->has_type && outputs->count == 1)
            return;
        om_map *met = om_map_get_id(&seen, value->id) ? &repeated : &seen;
        *om_map_slot_id(probe->ctx, met, value->id) = value;
    }
    for (size_t i = 0; i < outputs->count; i++) {
        om_decl *decl = outputs->items[i];
        om_finding finding = {.code = OM_CODE_DECLARED_TYPE, .repair = "declare its type"};
        if (!stays_untyped(outputs, i, &repeated) ||
            !om_breach(probe, finding, "has a subgraph that returns '%.*s' without a type",
                       OM_S(decl->value->name)))
            continue;
        decl->type = decl->value->type;
        decl->has_type = true;
        om_touch_decl(graph, decl);
    }
}

static void check_stacked(om_probe *probe) {
    const om_node *node = probe->node;
    om_loop_layout layout = om_loop_layout_of(node);
    for (size_t i = layout.states; layout.body && i < node->output_count; i++) {
        om_type type = node->outputs[i] ? node->outputs[i]->type : 0;
        if (type && !om_type_is_tensor(type))
            om_breach(probe,
                      (om_finding){.code = OM_CODE_SUBGRAPH_MISMATCH, .rejected_by = OM_BY_BOTH},
                      "gets a %s from each round, and can stack only tensors",
                      om_type_name(probe->ctx, type));
    }
}

// ONNX Runtime's kernels for these are older than the types that ONNX has added since.
static void check_kernel(om_probe *probe) {
    const om_node *node = probe->node;
    int release = om_ort_minor(probe->target);
    for (size_t i = 0; release && node->op != OM_OP_SequenceMap && i < node->output_count; i++) {
        om_type type = node->outputs[i] ? node->outputs[i]->type : 0;
        if (om_type_elem(type) > OM_FLOAT8E5M2FNUZ)
            om_breach(probe, (om_finding){.code = OM_CODE_NO_KERNEL, .rejected_by = OM_BY_ORT},
                      "gives %s, which ONNX Runtime cannot take from a subgraph",
                      om_type_name(probe->ctx, type));
    }
}

void om_check_returned_types(om_probe *probe) {
    om_graph *graph;
    for (size_t i = 0; (graph = om_node_graph(probe->node, i)); i++)
        declare_types(probe, graph);
    check_stacked(probe);
    check_kernel(probe);
}

static bool meets_an_operator(const om_value *value) {
    om_nodes nodes = {0};
    om_graph_collect(value->graph, &nodes);
    for (size_t i = 0; i < nodes.count; i++)
        for (uint32_t k = 0; nodes.items[i]->schema && k < nodes.items[i]->input_count; k++)
            if (nodes.items[i]->inputs[k] == value)
                return true;
    return false;
}

// ONNX Runtime learns a function's types from its operators, and else allows only the older ones.
void om_check_passed_types(om_findings *findings, om_node *call) {
    const om_decls *formals = &call->callee->body->inputs;
    for (size_t i = 0; om_ort_minor(&findings->run->options->target) && i < formals->count; i++) {
        const om_value *given = om_node_input(call, i);
        if (!given || om_type_elem(given->type) <= OM_BFLOAT16 ||
            meets_an_operator(formals->items[i]->value))
            continue;
        om_finding finding = {
            .code = OM_CODE_NO_KERNEL,
            .node = call,
            .rejected_by = OM_BY_ORT,
            .message = om_format(findings->ctx,
                                 "%s passes %s, which ONNX Runtime allows only where an operator "
                                 "of that very function takes it",
                                 om_node_label(call), om_type_name(findings->ctx, given->type)),
            .kind = "passed type",
            .advice = "inline the function, as onnx.inliner does"};
        om_finding_add(findings, finding);
    }
}
