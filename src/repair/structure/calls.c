// Binds calls to the model's own functions, and checks the graph of calls.
#include "base/limits.h"
#include "io/model.h"
#include "ops/schema.h"
#include "repair/functions.h"
#include "repair/structure/structure.h"

enum { UNSEEN, OPEN, DONE };

// A function, or the main graph, with the calls that it makes.
typedef struct unit {
    om_function *function;
    om_nodes calls;
    size_t next; // the first call that the walk has not followed
    int state;
    int depth; // of the calls below it
    bool is_recursive;
} unit;

typedef struct linker {
    om_run *run;
    om_map names;      // the set of function names, to pass over other nodes quickly
    om_map by_key;     // to functions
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

// Returns whether to drop `function`, which has the name of `later`.
static bool drops_duplicate(om_run *run, const om_function *function, const om_function *later) {
    bool same = om_str_eq(function->source, later->source);
    om_fault *fault = om_fault_add(run, OM_CODE_DUPLICATE_FUNCTION, NULL, OM_BY_CHECKER,
                                   "function %.*s is defined more than once%s",
                                   OM_S(function->name), same ? "" : ", in different ways");
    return om_fault_repair(run, fault, same ? OM_EXACT : OM_GUESS, "%s",
                           same ? "keep one of the equal copies"
                                : "keep the last definition, as ONNX Runtime does");
}

static bool drops_nameless(om_run *run) {
    om_fault *fault =
        om_fault_add(run, OM_CODE_MISSING_NAME, NULL, OM_BY_CHECKER, "a function has no name");
    return om_fault_repair(run, fault, OM_EXACT, "remove the function, which no node can call");
}

// Returns whether the function stays. Later ones must come first.
static bool index_function(linker *l, om_function *function) {
    om_ctx *ctx = l->run->ctx;
    if (!function->name.len)
        return !drops_nameless(l->run);
    om_str key = key_of(l, function->domain, function->name, function->overload);
    const om_function *later = om_map_get(&l->by_key, key);
    if (later)
        return !drops_duplicate(l->run, function, later);
    key.ptr = om_copy(ctx, key.ptr, key.len, 1);
    *om_map_slot(ctx, &l->by_key, key) = function;
    *om_map_slot(ctx, &l->names, function->name) = function;
    return true;
}

static void index_functions(linker *l, om_model *model) {
    size_t first = model->functions.count;
    for (size_t i = model->functions.count; i-- > 0;)
        if (index_function(l, model->functions.items[i]))
            model->functions.items[--first] = model->functions.items[i];
    model->functions.count -= first;
    memmove(model->functions.items, model->functions.items + first,
            model->functions.count * sizeof *model->functions.items);
    model->edited |= first > 0;
}

static void bind_call(linker *l, unit *caller, om_node *node) {
    om_function *callee =
        om_map_get(&l->by_key, key_of(l, node->domain, node->op_type, om_node_overload(node)));
    if (!callee)
        return;
    // A runtime takes its own operator over a function of that name.
    const om_schema *schema = om_schema_find(&l->run->options->target, node->domain, node->op_type,
                                             om_graph_opset(node->graph, node->domain));
    if (schema && !schema->deprecated)
        return;
    node->callee = callee;
    OM_PUSH(l->run->ctx, caller->calls, node);
}

static void bind_calls(linker *l, unit *caller, const om_graph *graph) {
    for (om_node *node = graph->first; node; node = node->next) {
        const om_graph *subgraph;
        for (size_t i = 0; (subgraph = om_node_graph(node, i)); i++)
            bind_calls(l, caller, subgraph);
        if (om_map_get(&l->names, node->op_type))
            bind_call(l, caller, node);
    }
}

static void report_recursion(om_run *run, const om_node *call, bool is_reached) {
    const om_function *caller = call->graph->function;
    om_fault *fault =
        om_fault_add(run, OM_CODE_RECURSIVE_FUNCTION, call, is_reached ? OM_BY_BOTH : OM_BY_CHECKER,
                     "function %.*s calls itself", OM_S(call->callee->name));
    if (caller != call->callee)
        om_fault_note(run, fault, "the call comes back through %.*s", OM_S(caller->name));
    fault->advice = "a runtime replaces each call by the function's body: use a Loop instead";
    run->unordered = true;
}

static unit *unit_of(const linker *l, const om_node *call) {
    return om_map_get_id(&l->by_address, (uintptr_t)call->callee);
}

static void finish_unit(const linker *l, unit *caller) {
    for (size_t i = 0; i < caller->calls.count; i++) {
        const unit *callee = unit_of(l, caller->calls.items[i]);
        if (callee->state == DONE && callee->depth >= caller->depth)
            caller->depth = callee->depth + 1;
    }
    if (caller->depth > OM_MAX_CALL_DEPTH)
        om_fail(l->run->ctx, OM_ERROR_LIMIT,
                "function calls are nested too deeply: the limit is %d levels", OM_MAX_CALL_DEPTH);
    caller->state = DONE;
}

static void walk_calls(linker *l, unit *root) {
    om_ctx *ctx = l->run->ctx;
    OM_VEC(unit *) stack = {0};
    root->state = OPEN;
    OM_PUSH(ctx, stack, root);
    while (stack.count) {
        unit *top = stack.items[stack.count - 1];
        if (top->next == top->calls.count) {
            finish_unit(l, top);
            stack.count--;
            continue;
        }
        om_node *call = top->calls.items[top->next++];
        unit *callee = unit_of(l, call);
        if (callee->state == OPEN && !callee->is_recursive) {
            callee->is_recursive = true;
            report_recursion(l->run, call, !root->function);
        } else if (callee->state == UNSEEN) {
            callee->state = OPEN;
            OM_PUSH(ctx, stack, callee);
        }
    }
}

// Checkers and runtimes look for nothing but standard operators in the standard domains.
static void leave_standard_domains(om_run *run, unit *units, size_t count) {
    static const om_import OWN = {{OM_ADDED_PREFIX, sizeof OM_ADDED_PREFIX - 1}, 1};
    om_fault *fault = NULL;
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < units[i].calls.count; k++) {
            om_node *call = units[i].calls.items[k];
            if (!om_newest_opset(call->domain))
                continue;
            if (!fault) {
                fault = om_fault_add(run, OM_CODE_FUNCTION_IN_STANDARD_DOMAIN, call, OM_BY_BOTH,
                                     "function %.*s lies in a domain that is reserved for "
                                     "standard operators",
                                     OM_S(call->op_type));
                if (!om_fault_repair(run, fault, OM_EXACT, "move it to a domain of its own"))
                    return;
                OM_PUSH(run->ctx, run->model->imports, OWN);
            }
            call->domain = call->callee->domain = OWN.domain;
            call->callee->edited = true;
            om_touch_node(call);
            om_imports *imports = units[i].function ? &units[i].function->imports : NULL;
            if (imports && !(imports->count &&
                             om_str_eq(imports->items[imports->count - 1].domain, OWN.domain)))
                OM_PUSH(run->ctx, *imports, OWN);
        }
    }
}

// By function: those that have an overload, and share their domain and name with another.
static om_map find_overloads(linker *l, const om_model *model) {
    om_ctx *ctx = l->run->ctx;
    om_map by_name = {0}, overloads = {0};
    for (size_t i = 0; i < model->functions.count; i++) {
        om_function *function = model->functions.items[i];
        om_str key = key_of(l, function->domain, function->name, om_str_of(""));
        key.ptr = om_copy(ctx, key.ptr, key.len, 1);
        om_function *namesakes[] = {om_map_get(&by_name, key), function};
        *om_map_slot(ctx, &by_name, key) = function;
        for (size_t k = 0; namesakes[0] && k < 2; k++)
            if (namesakes[k]->overload.len)
                *om_map_slot_id(ctx, &overloads, (uintptr_t)namesakes[k]) = function;
    }
    return overloads;
}

static void name_overloads(linker *l, unit *units, size_t count) {
    om_run *run = l->run;
    om_map overloads = find_overloads(l, run->model);
    om_function_names names = {.next = 1};
    om_fault *fault = NULL;
    for (size_t i = 1; i < count; i++) {
        om_function *function = units[i].function;
        if (!om_map_get_id(&overloads, (uintptr_t)function))
            continue;
        if (!fault) {
            fault = om_fault_add(run, OM_CODE_IGNORED_OVERLOAD, NULL, OM_BY_RUN,
                                 "function %.*s has overloads, and %s runs one body for them all",
                                 OM_S(function->name), run->options->target.title);
            if (!om_fault_repair(run, fault, OM_EXACT, "give each overload a name of its own"))
                return;
        }
        function->name = om_unused_function_name(&names, function);
        function->overload = om_str_of("");
        function->edited = run->model->edited = true;
    }
    for (size_t i = 0; fault && i < count; i++) {
        for (size_t k = 0; k < units[i].calls.count; k++) {
            om_node *call = units[i].calls.items[k];
            if (om_map_get_id(&overloads, (uintptr_t)call->callee)) {
                call->op_type = call->callee->name;
                om_touch_node(call);
            }
        }
    }
}

static void check_depth(om_run *run, int depth) {
    enum { DEEPEST = 100 };
    if (depth > DEEPEST)
        om_fault_add(run, OM_CODE_NESTED_TOO_DEEPLY, NULL, OM_BY_ORT,
                     "calls are nested %d functions deep, and %s takes at most %d", depth,
                     run->options->target.title, DEEPEST);
}

void om_resolve_calls(om_run *run) {
    om_model *model = run->model;
    if (!model->functions.count)
        return;
    linker l = {.run = run, .key = {.ctx = run->ctx}};
    index_functions(&l, model);
    size_t count = model->functions.count + 1;
    unit *units = OM_ARRAY(run->ctx, unit, count);
    for (size_t i = 0; i < count; i++) {
        om_graph *body = om_written_body(model, i);
        units[i].function = body->function;
        *om_map_slot_id(run->ctx, &l.by_address, (uintptr_t)body->function) = &units[i];
        bind_calls(&l, &units[i], body);
    }
    for (size_t i = 0; i < count; i++)
        if (units[i].state == UNSEEN)
            walk_calls(&l, &units[i]);
    if (!om_is_as_new_as(&run->options->target, 27))
        name_overloads(&l, units, count);
    if (om_ort_minor(&run->options->target) >= 32)
        check_depth(run, units[0].depth);
    leave_standard_domains(run, units, count);
}
