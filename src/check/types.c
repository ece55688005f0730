#include "check/types.h"

#include "check/instances.h"

typedef struct checker {
    om_run *run;
    om_type_check result;
    om_map inferred; // instances that are done
} checker;

static void require(checker *c, bool holds, om_node *node) {
    if (!holds) {
        c->result.sound = false;
        OM_PUSH(c->run->ctx, c->result.unsound, node);
    }
}

static om_type type_of(const om_value *value) {
    return value ? value->type : 0;
}

static om_type declared_type(const om_decl *decl) {
    return decl && (om_type_elem(decl->type) || decl->type > 0xff) ? decl->type : 0;
}

// What cannot be inferred is taken as declared.
static void set_type(om_value *value, om_type type) {
    if (!value)
        return;
    value->type = type ? type : declared_type(value->decl);
    value->graph->model->elems_seen |= (uint64_t)1 << om_type_elem(value->type) % 64;
}

// A Loop may take an optional and give its content, so only the elements must agree.
static bool agree(om_type a, om_type b) {
    return !om_type_elem(a) || !om_type_elem(b) || om_type_elem(a) == om_type_elem(b);
}

bool om_decl_is_wrong(const om_decl *decl) {
    if (!decl->has_type || !decl->value || om_type_wrapper(decl->type) == OM_WRAP_OPAQUE)
        return false;
    if (decl->type == 0)
        return true;
    om_type actual = decl->value->type;
    if (om_type_wrapper(decl->type) == OM_WRAP_SPARSE)
        return !agree(decl->type, actual);
    return om_type_elem(actual) && om_type_elem(decl->type) && actual != decl->type;
}

bool om_is_float_modulo(const om_node *node) {
    return node->op == OM_OP_Mod && node->schema->since <= 13 &&
           om_type_kind(node->inputs[0]->type) == OM_KIND_FLOATING && !om_attr_int(node, "fmod", 0);
}

bool om_types_infer_node(const om_target *target, om_node *node, om_binding *binding) {
    bool operands_agree = om_bind_inputs(node, binding);
    for (uint32_t i = 0; i < node->output_count; i++)
        set_type(node->outputs[i], om_result_type(node, i, binding));
    // Exporters take a list's type from the element that was added last.
    if (!operands_agree && node->op == OM_OP_SequenceInsert && om_node_output(node, 0))
        node->outputs[0]->type =
            om_type_with_elem(node->outputs[0]->type, om_type_elem(node->inputs[1]->type));
    om_bind_outputs(node, binding);
    return operands_agree && om_binding_runs(target, node, binding) && !om_is_float_modulo(node);
}

om_loop_layout om_loop_layout_of(const om_node *node) {
    om_graph *body = node->has_graphs ? om_attr_graph(node, "body") : NULL;
    if (body && node->op == OM_OP_Loop)
        return (om_loop_layout){body, node->input_count > 2 ? node->input_count - 2 : 0, 2, 2, 1};
    if (!body || node->op != OM_OP_Scan)
        return (om_loop_layout){0};
    size_t first = node->schema->since < 9;
    uint64_t scanned = (uint64_t)om_attr_int(node, "num_scan_inputs", 0);
    size_t operands = node->input_count > first ? node->input_count - first : 0;
    return (om_loop_layout){body, scanned < operands ? operands - scanned : 0, first, 0, 0};
}

static void infer_graph(checker *c, om_graph *graph);

// The exporter typed the body by its declarations, so those count where they are there.
static void pass_input(checker *c, om_node *owner, om_graph *body, size_t index, om_type type) {
    om_value *input = om_decls_value(&body->inputs, index);
    if (!input)
        return;
    om_type declared = declared_type(body->inputs.items[index]);
    input->type = om_type_elem(declared) ? declared : type;
    require(c, agree(input->type, type), owner);
}

static void infer_if(checker *c, om_node *node, om_graph *first, om_graph *second) {
    infer_graph(c, first);
    infer_graph(c, second);
    for (uint32_t i = 0; i < node->output_count; i++) {
        om_type a = type_of(om_decls_value(&first->outputs, i));
        om_type b = type_of(om_decls_value(&second->outputs, i));
        require(c, !om_type_elem(a) || !om_type_elem(b) || a == b, node);
        set_type(node->outputs[i], a ? a : b);
    }
}

static void infer_loop(checker *c, om_node *node, om_loop_layout layout) {
    om_graph *body = layout.body;
    if (node->op == OM_OP_Loop) {
        pass_input(c, node, body, 0, OM_INT64);
        pass_input(c, node, body, 1, OM_BOOL);
    }
    for (size_t k = 0; layout.first_input + k < node->input_count; k++)
        pass_input(c, node, body, layout.first_body_input + k,
                   type_of(node->inputs[layout.first_input + k]));
    infer_graph(c, body);
    if (node->op == OM_OP_Loop)
        require(c, agree(type_of(om_decls_value(&body->outputs, 0)), OM_BOOL), node);
    for (size_t k = 0; k < node->output_count || k < layout.states; k++) {
        om_type result = type_of(om_decls_value(&body->outputs, layout.first_body_output + k));
        if (k < layout.states)
            require(c, agree(result, type_of(node->inputs[layout.first_input + k])), node);
        set_type(om_node_output(node, k), result);
    }
}

static void infer_sequence_map(checker *c, om_node *node, om_graph *body) {
    for (uint32_t i = 0; i < node->input_count; i++)
        pass_input(c, node, body, i, om_type_elem(type_of(node->inputs[i])));
    infer_graph(c, body);
    for (uint32_t i = 0; i < node->output_count; i++) {
        om_type result = type_of(om_decls_value(&body->outputs, i));
        set_type(node->outputs[i], result ? om_type_wrap(result, OM_WRAP_SEQUENCE) : 0);
    }
}

static void infer_call(checker *c, om_node *node) {
    om_function *instance = om_instantiate(c->run, node);
    om_graph *body = instance->body;
    if (!om_map_get_id(&c->inferred, (uintptr_t)instance)) {
        *om_map_slot_id(c->run->ctx, &c->inferred, (uintptr_t)instance) = instance;
        instance->caller = node;
        for (size_t i = 0; i < body->inputs.count; i++)
            set_type(om_decls_value(&body->inputs, i), type_of(om_node_input(node, i)));
        infer_graph(c, body);
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        set_type(node->outputs[i], type_of(om_decls_value(&body->outputs, i)));
}

static void infer_unknown(checker *c, om_node *node) {
    om_graph *inner;
    for (size_t i = 0; (inner = om_node_graph(node, i)); i++) {
        for (size_t k = 0; k < inner->inputs.count; k++)
            pass_input(c, node, inner, k, 0);
        infer_graph(c, inner);
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        set_type(node->outputs[i], 0);
}

static void infer_control_flow(checker *c, om_node *node) {
    om_binding binding;
    om_graph *first = om_attr_graph(node, "then_branch"), *body = om_attr_graph(node, "body");
    om_graph *second = om_attr_graph(node, "else_branch");
    om_loop_layout layout = om_loop_layout_of(node);
    require(c, om_bind_inputs(node, &binding), node);
    if (node->op == OM_OP_If && first && second)
        infer_if(c, node, first, second);
    else if (layout.body)
        infer_loop(c, node, layout);
    else if (node->op == OM_OP_SequenceMap && body)
        infer_sequence_map(c, node, body);
    else
        infer_unknown(c, node);
    // Its graphs have no bearing on its result's type.
    if (node->op == OM_OP_FlexAttention)
        require(c, om_types_infer_node(&c->run->options->target, node, &binding), node);
    require(c, !om_refused_operand(node->schema, node), node);
}

static void check_decls(checker *c, const om_decls *decls, bool must_be_typed) {
    for (size_t i = 0; i < decls->count; i++)
        require(c,
                !om_decl_is_wrong(decls->items[i]) && (decls->items[i]->has_type || !must_be_typed),
                NULL);
}

static void infer_graph(checker *c, om_graph *graph) {
    const om_target *target = &c->run->options->target;
    for (size_t i = 0; i < graph->initializers.count; i++) {
        om_value *value = graph->initializers.items[i];
        if (value->initializer)
            set_type(value, om_type_elem(value->initializer->elem));
    }
    OM_EACH_NODE (node, graph) {
        om_binding binding;
        if (node->callee)
            infer_call(c, node);
        else if (!node->schema)
            infer_unknown(c, node);
        else if (node->has_graphs)
            infer_control_flow(c, node);
        else
            require(c, om_types_infer_node(target, node, &binding), node);
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        om_value *output = graph->outputs.items[i]->value;
        if (output && !output->type)
            output->type = declared_type(graph->outputs.items[i]);
    }
    bool is_main = graph == graph->model->graph;
    check_decls(c, &graph->inputs, is_main);
    check_decls(c, &graph->outputs, is_main);
    check_decls(c, &graph->value_infos, false);
}

om_type_check om_types_infer(om_run *run) {
    checker c = {.run = run, .result = {.sound = true}};
    om_graph *graph = run->model->graph;
    for (size_t i = 0; i < graph->inputs.count; i++)
        set_type(graph->inputs.items[i]->value, declared_type(graph->inputs.items[i]));
    infer_graph(&c, graph);
    return c.result;
}

void om_types_forget(om_run *run) {
    om_model *model = run->model;
    om_nodes nodes = {0};
    om_graph_collect(model->graph, &nodes);
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->callee && nodes.items[i]->callee->definition)
            nodes.items[i]->callee = nodes.items[i]->callee->definition;
    for (size_t i = 0; i < model->functions.count; i++)
        model->functions.items[i]->instances = (om_map){0};
}
