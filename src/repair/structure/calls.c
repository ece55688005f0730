// Binds calls to the model's own functions, and checks the graph of calls.
#include "io/model.h"
#include "ops/schema.h"
#include "repair/structure/structure.h"

enum { UNSEEN, OPEN, DONE };

// A function, or the main graph, with the calls that it makes.
typedef struct unit {
    om_function *function;
    om_nodes calls;
    size_t next; // the first call that the walk has not followed
    int state;
} unit;

typedef struct linker {
    om_run *run;
    om_map names;      // the set of function names, to pass over other nodes quickly
    om_map by_key;     // to units
    om_map by_address; // of a function, to its unit
    om_text key;
} linker;

// Valid until the next call.
static om_str key_of(linker *l, om_str domain, om_str name, om_str overload) {
    if (om_domain_is_default(domain))
        domain = (om_str){"", 0};
    size_t lengths[] = {domain.len, name.len};
    l->key.len = 0;
    om_text_add(&l->key, (om_str){(const char *)lengths, sizeof lengths});
    om_text_add(&l->key, domain);
    om_text_add(&l->key, name);
    om_text_add(&l->key, overload);
    return (om_str){l->key.bytes, l->key.len};
}

static void add_function(linker *l, unit *added) {
    om_ctx *ctx = l->run->ctx;
    om_function *function = added->function;
    om_str key = key_of(l, function->domain, function->name, function->overload);
    key.ptr = om_copy(ctx, key.ptr, key.len, 1);
    *om_map_slot(ctx, &l->by_key, key) = added;
    *om_map_slot(ctx, &l->names, function->name) = added;
    *om_map_slot_id(ctx, &l->by_address, (uintptr_t)function) = added;
}

static void bind_call(linker *l, unit *caller, om_node *node) {
    const unit *callee =
        om_map_get(&l->by_key, key_of(l, node->domain, node->op_type, om_node_overload(node)));
    if (!callee)
        return;
    // A runtime takes its own operator over a function of that name.
    const om_schema *schema = om_schema_find(&l->run->options->target, node->domain, node->op_type,
                                             om_graph_opset(node->graph, node->domain));
    if (schema && !schema->deprecated)
        return;
    node->callee = callee->function;
    OM_PUSH(l->run->ctx, caller->calls, node);
}

static void bind_calls(linker *l, unit *caller, const om_graph *graph) {
    for (om_node *node = graph->first; node; node = node->next) {
        const om_graph *subgraph;
        for (size_t i = 0; node->has_graphs && (subgraph = om_node_graph(node, i)); i++)
            bind_calls(l, caller, subgraph);
        if (om_map_get(&l->names, node->op_type))
            bind_call(l, caller, node);
    }
}

static void report_recursion(om_run *run, const om_node *call) {
    const om_function *caller = call->graph->function;
    om_fault *fault = om_fault_add(run, OM_CODE_RECURSIVE_FUNCTION, call, OM_BY_BOTH,
                                   "function %.*s calls itself", OM_S(call->callee->name));
    if (caller != call->callee)
        om_fault_note(run, fault, "the call comes back through %.*s", OM_S(caller->name));
    fault->advice = "a runtime replaces each call by the function's body: use a Loop instead";
    run->unordered = true;
}

static void walk_calls(linker *l, unit *root) {
    om_ctx *ctx = l->run->ctx;
    OM_VEC(unit *) stack = {0};
    root->state = OPEN;
    OM_PUSH(ctx, stack, root);
    while (stack.count) {
        unit *top = stack.items[stack.count - 1];
        if (top->next == top->calls.count) {
            top->state = DONE;
            stack.count--;
            continue;
        }
        om_node *call = top->calls.items[top->next++];
        unit *callee = om_map_get_id(&l->by_address, (uintptr_t)call->callee);
        if (callee->state == OPEN) {
            report_recursion(l->run, call);
        } else if (callee->state == UNSEEN) {
            callee->state = OPEN;
            OM_PUSH(ctx, stack, callee);
        }
    }
}

void om_resolve_calls(om_run *run) {
    om_model *model = run->model;
    size_t count = model->functions.count;
    if (!count)
        return;
    linker l = {.run = run, .key = {.ctx = run->ctx}};
    unit *units = OM_ARRAY(run->ctx, unit, count + 1);
    for (size_t i = 0; i < count; i++) {
        units[i + 1].function = model->functions.items[i];
        add_function(&l, &units[i + 1]);
    }
    for (size_t i = 0; i <= count; i++)
        bind_calls(&l, &units[i], i ? units[i].function->body : model->graph);
    for (size_t i = 0; i <= count; i++)
        if (units[i].state == UNSEEN)
            walk_calls(&l, &units[i]);
}
