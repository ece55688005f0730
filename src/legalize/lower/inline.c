// Puts the bodies of a model's own functions in the place of their calls.
#include "base/limits.h"
#include "legalize/gaps.h"
#include "legalize/lower/lower.h"

static bool imports_agree(const om_model *model, const om_function *function) {
    for (size_t i = 0; i < function->imports.count; i++) {
        const om_import *import = &function->imports.items[i];
        if (om_newest_opset(import->domain) &&
            om_graph_opset(model->graph, import->domain) != import->version)
            return false;
    }
    return true;
}

static bool has_graph_refs(const om_node *node) {
    for (uint32_t i = 0; i < node->attr_count; i++)
        if (node->attrs[i].ref.len && node->attrs[i].stated == OM_ATTR_GRAPH)
            return true;
    return false;
}

const char *om_inline_obstacle(om_run *run) {
    om_graphs bodies = om_model_bodies(run->model);
    om_map sizes = {0}; // of each body once its calls are gone
    for (size_t i = 0; i < bodies.count; i++) {
        const om_function *function = bodies.items[i]->function;
        if (function && !imports_agree(run->model, function))
            return "a function uses another opset than the model";
        size_t *size = OM_NEW(run->ctx, size_t);
        om_nodes nodes = {0};
        om_graph_collect(bodies.items[i], &nodes);
        for (size_t k = 0; k < nodes.count; k++) {
            if (has_graph_refs(nodes.items[k]))
                return "a function takes a graph as an attribute";
            const size_t *callee = om_map_get_id(&sizes, (uintptr_t)nodes.items[k]->callee);
            *size += (callee ? *callee : 0) + (function != NULL);
            if (*size > OM_MAX_EXPANDED_NODES)
                return "the functions expand to too many nodes";
        }
        if (function)
            *om_map_slot_id(run->ctx, &sizes, (uintptr_t)function) = size;
    }
    return NULL;
}

typedef struct expansion {
    om_node *call;
    om_map arguments; // the index of the call's operand, by the id of the function's input
} expansion;

static void resolve_attributes(om_node *node) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < node->attr_count; i++) {
        om_attr attr = node->attrs[i];
        const om_attr *given = attr.ref.len ? om_attr_resolve(node, &node->attrs[i]) : &attr;
        if (!given)
            continue;
        node->attrs[kept] = *given;
        node->attrs[kept].name = attr.name;
        if (attr.ref.len) {
            node->attrs[kept].source = (om_str){0};
            node->attrs[kept].edited = true;
        }
        kept++;
    }
    node->attr_count = kept;
}

static void rename_apart(om_value *value) {
    if (value)
        om_value_rename(value, om_fresh_name(value->graph->model, value->name));
}

// Gives everything in a copy of the body a name of its own, and the call's operands and attributes.
static void bind_graph(const expansion *e, om_graph *graph) {
    for (size_t i = 0; graph->owner && i < graph->inputs.count; i++)
        rename_apart(graph->inputs.items[i]->value);
    for (size_t i = 0; i < graph->initializers.count; i++)
        rename_apart(graph->initializers.items[i]);
    OM_EACH_NODE (node, graph) {
        resolve_attributes(node);
        for (uint32_t i = 0; i < node->input_count; i++) {
            const size_t *index =
                node->inputs[i] ? om_map_get_id(&e->arguments, node->inputs[i]->id) : NULL;
            if (index)
                node->inputs[i] = om_node_input(e->call, *index);
        }
        for (uint32_t i = 0; i < node->output_count; i++)
            rename_apart(node->outputs[i]);
        if (node->name.len)
            node->name = om_fresh_name(graph->model, node->name);
        om_touch_node(node);
        for (size_t i = 0; node->has_graphs && om_node_graph(node, i); i++)
            bind_graph(e, om_node_graph(node, i));
    }
    graph->function = NULL;
}

static void expand_call(om_run *run, om_node *call, om_nodes *pending) {
    om_function *copy = om_function_clone(call->callee);
    om_graph *body = copy->body;
    copy->caller = call;
    expansion e = {.call = call};
    for (size_t i = 0; i < body->inputs.count; i++)
        if (body->inputs.items[i]->value)
            *om_map_slot_id(run->ctx, &e.arguments, body->inputs.items[i]->value->id) =
                om_copy(run->ctx, &i, 1, sizeof i);
    bind_graph(&e, body);
    om_graph_collect(body, pending);
    OM_EACH_NODE (node, body)
        om_node_move(node, call->graph, call);
    for (size_t i = 0; i < call->output_count && i < body->outputs.count; i++) {
        om_value *result = body->outputs.items[i]->value;
        const size_t *index = result ? om_map_get_id(&e.arguments, result->id) : NULL;
        result = index ? om_node_input(call, *index) : result;
        if (call->outputs[i] && result)
            om_adopt(call->outputs[i],
                     om_emit(om_before(call), "Identity", result->type, OM_IN(result)));
    }
    om_node_remove(call);
}

static bool lies_in(const om_value *value, const om_graph *graph) {
    const om_graph *home = value->graph;
    while (home != graph && home->owner)
        home = home->owner->graph;
    return home == graph;
}

om_values om_inline_graph(om_run *run, om_site site, om_graph *graph, om_value *const *arguments) {
    // It is called like a function, which takes what the graph captures as further inputs.
    om_graph body = *graph;
    body.inputs = (om_decls){0};
    om_value *first = om_emit(site, "Identity", 0, arguments, graph->inputs.count);
    om_node *call = first->producer;
    for (size_t i = 0; i < graph->inputs.count; i++)
        OM_PUSH(run->ctx, body.inputs, graph->inputs.items[i]);
    om_nodes nodes = {0};
    om_graph_collect(graph, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        for (uint32_t k = 0; k < nodes.items[i]->input_count; k++) {
            om_value *value = nodes.items[i]->inputs[k];
            if (value && !lies_in(value, graph)) {
                OM_PUSH(run->ctx, body.inputs, om_decl_new(value));
                om_node_set_input(call, call->input_count, value);
            }
        }
    }
    om_values results = {0};
    for (size_t i = 0; i < graph->outputs.count; i++) {
        om_value *result =
            om_value_fresh(site.graph, graph->owner->op_type, graph->outputs.items[i]->value->type);
        om_node_set_output(call, i, result);
        OM_PUSH(run->ctx, results, result);
    }
    call->callee = om_copy(run->ctx, &(om_function){.body = &body}, 1, sizeof(om_function));
    expand_call(run, call, &nodes);
    return results;
}

// A body may use a custom domain that only its function imports.
static void adopt_imports(om_model *model) {
    for (size_t i = 0; i < model->functions.count; i++) {
        const om_imports *imports = &model->functions.items[i]->imports;
        for (size_t k = 0; k < imports->count; k++)
            if (!om_graph_opset(model->graph, imports->items[k].domain))
                OM_PUSH(model->ctx, model->imports, imports->items[k]);
    }
}

void om_inline_calls(om_run *run) {
    om_nodes pending = {0};
    om_graph_collect(run->model->graph, &pending);
    for (size_t i = 0; i < pending.count; i++)
        if (pending.items[i]->callee)
            expand_call(run, pending.items[i], &pending);
    adopt_imports(run->model);
    run->model->edited |= run->model->functions.count > 0;
    run->model->functions.count = 0;
}

bool om_lower_functions(om_run *run) {
    om_nodes nodes = {0};
    if (om_target_has(&run->options->target, OM_LACKS_FUNCTIONS) && run->model->functions.count)
        om_graph_collect(run->model->graph, &nodes);
    const om_node *call = NULL;
    for (size_t i = 0; !call && i < nodes.count; i++)
        call = nodes.items[i]->callee ? nodes.items[i] : NULL;
    if (!call)
        return false;
    om_fault *fault =
        om_fault_add(run, om_target_code(run, "function"), call, om_target_rejecter(run),
                     "%.*s is a function of the model's own, which %s cannot call",
                     OM_S(call->op_type), run->options->target.title);
    fault->advice = "export without export_modules_as_functions";
    const char *obstacle = om_inline_obstacle(run);
    if (obstacle)
        om_fault_note(run, fault, "the calls cannot be expanded: %s", obstacle);
    else if (om_fault_repair(run, fault, OM_EXACT, "put each body in the place of its call"))
        om_inline_calls(run);
    return fault->fixed;
}
