#include "report/why.h"

#include "check/shapes.h"
#include "check/types.h"
#include "repair/structure/nearest.h"

// Of a longer chain, the report keeps the two ends.
enum { CHAIN_HEAD = 16, CHAIN_TAIL = 6, MOST_OPERANDS = 4, MOST_DETOUR = 256 };

typedef struct tracer {
    om_ctx *ctx;
    OM_VEC(const om_node *) calls; // that the trace has entered, and leaves by
    bool quiet;                    // this link is left out, so it needs no words
    om_text because;
} tracer;

// Says what decides the matter for `value`, and returns the value to go on with, if any.
typedef const om_value *link_rule(tracer *t, const om_value *value);

OM_PRINTF(2, 3) static void say(tracer *t, const char *format, ...) {
    if (t->quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    om_text_add(&t->because, om_str_of(om_vformat(t->ctx, format, arguments)));
    va_end(arguments);
}

static const char *label(const tracer *t, const om_node *node) {
    if (t->quiet)
        return "";
    if (!node->name.len)
        return om_format(t->ctx, "%.*s", OM_S(node->op_type));
    if (om_str_find(node->name, om_cstr(t->ctx, node->op_type)) != SIZE_MAX)
        return om_node_label(node);
    return om_format(t->ctx, "%.*s (%.*s)", OM_S(node->name), OM_S(node->op_type));
}

static size_t position_among(const om_decls *decls, const om_value *value) {
    size_t index = 0;
    while (index < decls->count && decls->items[index]->value != value)
        index++;
    return index;
}

static size_t output_position(const om_value *value) {
    size_t index = 0;
    while (index < value->producer->output_count && value->producer->outputs[index] != value)
        index++;
    return index;
}

static const om_value *from_input(tracer *t, const om_value *value) {
    const om_graph *graph = value->graph;
    size_t index = position_among(&graph->inputs, value);
    if (graph->owner) {
        om_loop_layout loop = om_loop_layout_of(graph->owner);
        if (index < loop.first_body_input) {
            say(t, "the %s of %s", index ? "condition" : "counter", label(t, graph->owner));
            return NULL;
        }
        say(t, "%s hands it to its body", label(t, graph->owner));
        return om_node_input(graph->owner, index - loop.first_body_input + loop.first_input);
    }
    if (!graph->function) {
        say(t, "the model declares this input so");
        return NULL;
    }
    const om_node *call =
        t->calls.count ? t->calls.items[--t->calls.count] : graph->function->caller;
    say(t, "a parameter of function %.*s", OM_S(graph->function->name));
    if (call)
        say(t, ", given by %s", label(t, call));
    return call ? om_node_input(call, index) : NULL;
}

static const om_value *from_inner_graph(tracer *t, const om_value *value) {
    const om_node *node = value->producer;
    size_t index = output_position(value);
    if (node->callee) {
        OM_PUSH(t->ctx, t->calls, node);
        say(t, "function %.*s returns it to %s", OM_S(node->callee->name), label(t, node));
        return om_decls_value(&node->callee->body->outputs, index);
    }
    const om_graph *then = om_attr_graph(node, "then_branch");
    const om_graph *otherwise = om_attr_graph(node, "else_branch");
    if (!then || !otherwise) {
        const om_graph *body = om_node_graph(node, 0);
        say(t, "%s takes it from its body", label(t, node));
        index += om_loop_layout_of(node).first_body_output;
        return body ? om_decls_value(&body->outputs, index) : NULL;
    }
    const om_value *other = om_decls_value(&otherwise->outputs, index);
    say(t, "%s takes it from a branch", label(t, node));
    if (other && other->type && !t->quiet) {
        const char *shape = om_value_shape_text(t->ctx, other);
        say(t, ": the else branch gives %s %s, and the then branch this",
            om_type_name(t->ctx, other->type), shape ? shape : "of unknown shape");
    }
    return om_decls_value(&then->outputs, index);
}

static const om_value *follow(tracer *t, const om_value *value, link_rule *by_operator) {
    const om_node *node = value->producer;
    if (value->kind == OM_VALUE_INPUT)
        return from_input(t, value);
    if (value->kind == OM_VALUE_INITIALIZER)
        say(t, "a constant that is stored in the model (an initializer)");
    else if (!node)
        say(t, "nothing defines this name");
    else if (node->callee || (node->schema && node->has_graphs))
        return from_inner_graph(t, value);
    else if (node->schema)
        return by_operator(t, value);
    else
        say(t, "%s is no known operator, %s", label(t, node),
            value->type ? "so the model's declaration counts" : "and the model declares nothing");
    return NULL;
}

// The operands that must have the result's type: the first decides, and the rest may disagree.
static const om_value *from_shared_type(tracer *t, const om_node *node, unsigned var) {
    const om_value *first = NULL;
    for (size_t i = 0, clashes = 0; i < node->input_count && clashes < MOST_OPERANDS; i++) {
        const om_formal *formal = om_schema_input(node->schema, i);
        const om_value *input = node->inputs[i];
        if (!input || !formal || formal->var != var || (!input->type && i + 1 < node->input_count))
            continue;
        if (!first) {
            first = input;
            say(t, "%s keeps the type of %.*s", label(t, node), OM_S(input->name));
        } else if (input->type && input->type != first->type) {
            say(t, "%s %.*s is %s", clashes++ ? ", and" : ", although", OM_S(input->name),
                om_type_name(t->ctx, input->type));
        }
    }
    return first;
}

static const om_value *type_by_operator(tracer *t, const om_value *value) {
    static const char *const DECIDING[] = {"to",   "dtype", "output_dtype", "output_datatype",
                                           "type", "value"};
    const om_node *node = value->producer;
    const om_formal *formal = om_schema_output(node->schema, output_position(value));
    om_type only = formal ? om_type_set_only(node->schema->vars[formal->var].allowed) : 0;
    if (only) {
        say(t, "%s always gives %s", label(t, node), om_type_name(t->ctx, only));
        return NULL;
    }
    const om_value *next = formal ? from_shared_type(t, node, formal->var) : NULL;
    if (next)
        return next;
    if (node->op == OM_OP_Constant) {
        say(t, "the constant that %s holds", label(t, node));
        return NULL;
    }
    for (size_t i = 0; i < OM_COUNT(DECIDING); i++) {
        if (om_node_attr(node, DECIDING[i])) {
            say(t, "%s sets it by its attribute '%s'", label(t, node), DECIDING[i]);
            return NULL;
        }
    }
    for (size_t i = 0; i < node->input_count; i++) {
        next = node->inputs[i];
        if (next && om_type_elem(next->type) == om_type_elem(value->type)) {
            say(t, "%s takes the element type from %.*s", label(t, node), OM_S(next->name));
            return next;
        }
    }
    say(t, "the default of %s", label(t, node));
    return NULL;
}

static bool has_same_shape(tracer *t, const om_value *a, const om_value *b) {
    if (a->shape == b->shape)
        return true;
    int rank = om_value_rank(a);
    return rank == om_value_rank(b) && (rank < 0 || strcmp(om_value_shape_text(t->ctx, a),
                                                           om_value_shape_text(t->ctx, b)) == 0);
}

// The operand whose numbers, not whose shape, give the result's shape.
static const om_value *sizes_operand(const om_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        const om_formal *formal = om_schema_input(node->schema, i);
        if (formal && (strcmp(formal->name, "shape") == 0 || strcmp(formal->name, "sizes") == 0))
            return node->inputs[i];
    }
    return node->op == OM_OP_ConstantOfShape ? om_node_input(node, 0) : NULL;
}

// The nearest Shape node behind a computed list of sizes.
static const om_node *shape_reader(const om_value *sizes) {
    const om_value *queue[MOST_DETOUR] = {sizes};
    for (size_t next = 0, count = 1; next < count; next++) {
        const om_node *node = queue[next]->producer;
        if (node && node->op == OM_OP_Shape && om_node_input(node, 0))
            return node;
        for (size_t i = 0; node && i < node->input_count && count < MOST_DETOUR; i++)
            if (node->inputs[i])
                queue[count++] = node->inputs[i];
    }
    return NULL;
}

static void say_numbers(tracer *t, const om_value *constant) {
    om_numbers numbers;
    const om_tensor *tensor = t->quiet ? NULL : om_value_tensor(constant);
    if (!tensor || om_type_kind(tensor->elem) != OM_KIND_INTEGER ||
        !om_tensor_read(t->ctx, tensor, 8, &numbers))
        return;
    for (size_t i = 0; i < numbers.count; i++)
        say(t, "%s%lld%s", i ? ", " : " = {", (long long)numbers.ints[i],
            i + 1 < numbers.count ? "" : "}");
}

static const om_value *from_sizes(tracer *t, const om_node *node, const om_value *sizes) {
    say(t, "%s takes it from the numbers in %.*s", label(t, node), OM_S(sizes->name));
    say_numbers(t, sizes);
    const om_node *reader = shape_reader(sizes);
    if (!reader)
        return om_node_input(node, 0) == sizes ? NULL : om_node_input(node, 0);
    say(t, ", which go back to %s", label(t, reader));
    return reader->inputs[0];
}

static const om_value *shape_by_operator(tracer *t, const om_value *value) {
    const om_node *node = value->producer;
    const om_value *sizes = sizes_operand(node), *next = NULL;
    if (sizes)
        return from_sizes(t, node, sizes);
    for (size_t i = 0; i < node->input_count; i++) {
        const om_value *input = node->inputs[i];
        if (input && !om_value_tensor(input) && has_same_shape(t, input, value)) {
            say(t, "%s keeps the shape of %.*s", label(t, node), OM_S(input->name));
            return input;
        }
    }
    for (size_t i = 0, said = 0; i < node->input_count; i++) {
        const om_value *input = node->inputs[i];
        if (!input)
            continue;
        if (!next || (om_value_tensor(next) && !om_value_tensor(input)))
            next = input;
        if (said == MOST_OPERANDS)
            say(t, ", ...");
        if (said++ >= MOST_OPERANDS || t->quiet)
            continue;
        const char *shape = om_value_shape_text(t->ctx, input);
        if (said == 1)
            say(t, "%s %s", label(t, node),
                om_value_rank(value) < 0 ? "cannot tell it from" : "computes it from");
        say(t, "%s %.*s %s", said > 1 ? "," : "", OM_S(input->name),
            shape ? shape : "of unknown shape");
        say_numbers(t, input);
    }
    if (!next)
        say(t, "set by %s itself", label(t, node));
    return next;
}

static om_reason reason_for(om_report *report, const om_value *value, const char *because) {
    const om_node *node = value->producer;
    return (om_reason){
        .value = om_cstr(report->ctx, value->name),
        .node = node ? om_report_keep(report, om_str_of(om_node_label(node))) : NULL,
        .op_type = node ? om_report_keep(report, node->op_type) : NULL,
        .type = value->type ? om_type_name(report->ctx, value->type) : NULL,
        .shape = om_value_shape_text(report->ctx, value),
        .because = om_cstr(report->ctx, om_str_of(because)),
        .location = om_report_location(report, node),
    };
}

// A chain through calls may pass an instance many times, and one through a cycle has no end.
static size_t chain_length(om_run *run, const om_value *value, link_rule *rule) {
    tracer t = {run->ctx, .quiet = true};
    size_t length = 0;
    for (; value && length < 2 * (size_t)run->model->value_count; length++)
        value = follow(&t, value, rule);
    return length;
}

static om_reasons trace(om_report *report, om_run *run, const om_value *value, link_rule *rule) {
    size_t length = chain_length(run, value, rule), ends = CHAIN_HEAD + CHAIN_TAIL;
    om_reasons reasons = {0};
    tracer t = {.ctx = run->ctx};
    for (size_t i = 0; value && i < length; i++) {
        t.quiet = length > ends && i >= CHAIN_HEAD && i < length - CHAIN_TAIL;
        t.because = (om_text){.ctx = run->ctx};
        const om_value *next = follow(&t, value, rule);
        if (length > ends && i + 1 == CHAIN_HEAD)
            say(&t, "; then, %zu steps further back", length - ends);
        if (!t.quiet)
            OM_PUSH(report->ctx, reasons, reason_for(report, value, om_text_cstr(&t.because)));
        value = next;
    }
    return reasons;
}

typedef struct finder {
    om_nearest nearest;
    const om_value *value, *node_result;
} finder;

static void consider(finder *finder, const om_value *value) {
    if (!value || finder->value)
        return;
    if (om_str_eq(value->name, finder->nearest.wanted))
        finder->value = value;
    om_nearest_consider(&finder->nearest, value->name);
}

static void search_graph(finder *finder, const om_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        consider(finder, graph->inputs.items[i]->value);
    for (size_t i = 0; i < graph->initializers.count; i++)
        consider(finder, graph->initializers.items[i]);
    OM_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++)
            consider(finder, node->outputs[i]);
        if (!finder->node_result && node->name.len && om_str_eq(node->name, finder->nearest.wanted))
            finder->node_result = om_node_output(node, 0);
    }
    OM_EACH_NODE (node, graph) {
        const om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            search_graph(finder, inner);
    }
}

static const om_value *find_value(om_run *run, const char *name) {
    size_t budget = OM_NEAREST_BUDGET;
    finder finder = {.nearest = om_nearest_start(om_str_of(name), &budget)};
    om_graphs bodies = om_model_bodies(run->model);
    for (size_t i = bodies.count; i-- > 0 && !finder.value;)
        search_graph(&finder, bodies.items[i]);
    if (finder.value || finder.node_result)
        return finder.value ? finder.value : finder.node_result;
    if (finder.nearest.best.len)
        om_fail(run->ctx, OM_ERROR_USAGE, "no value is named '%s'; did you mean '%.*s'?", name,
                OM_S(finder.nearest.best));
    om_fail(run->ctx, OM_ERROR_USAGE, "no value or node is named '%s'", name);
}

void om_report_add_why(om_report *report, om_run *run, const char *name) {
    const om_value *value = find_value(run, name);
    if (run->unordered)
        om_fail(run->ctx, OM_ERROR_FORMAT,
                "nothing can be inferred while the model has a cycle or a recursive function; "
                "onnxmend check shows it");
    report->why.type = trace(report, run, value, type_by_operator);
    report->why.shape = trace(report, run, value, shape_by_operator);
}
