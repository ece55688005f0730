// Holds the model's values against those in a data set: given by name, or recorded from a program.
#include "diff/inquiry.h"

#include "io/model.h"
#include "ir/edit.h"
#include "run/source.h"
#include "verify/compare.h"

#include <math.h>

static om_trace *trace_of_model(om_inquiry *inquiry, om_ctx *ctx, const om_data_set *set) {
    return om_trace_run(inquiry->ours, ctx,
                        om_data_set_feed(ctx, set, &inquiry->verifier->interface), NULL);
}

static const om_datum **order_keeping(om_inquiry *inquiry, om_ctx *ctx, om_named_data inner) {
    om_probe *probe = inquiry->ours->probe;
    const om_datum **expected = OM_ARRAY(ctx, const om_datum *, probe->values.count);
    om_map by_name = {0};
    for (size_t i = 0; i < inner.count; i++)
        *om_map_slot(ctx, &by_name, inner.items[i].name) = &inner.items[i];
    om_tracer_reset(inquiry->ours, false);
    for (size_t tap = 0; tap < probe->values.count; tap++) {
        const om_named_datum *given = om_map_get(&by_name, probe->values.items[tap]->name);
        expected[tap] = given ? given->datum : NULL;
        probe->orders[tap].keep = given != NULL;
    }
    return expected;
}

static bool is_reported(const om_inquiry *inquiry, const om_value *value) {
    for (size_t i = 0; i < inquiry->explanation->differences.count; i++)
        if (inquiry->explanation->differences.items[i].value == value)
            return true;
    return false;
}

static void report_inner(om_inquiry *inquiry, const om_event *event, const om_comparison *result) {
    const om_node *node = om_event_node(event);
    if (is_reported(inquiry, event->value))
        return;
    om_difference *difference = om_difference_add(
        inquiry, OM_CODE_DIFFERENCE, node, event->value,
        "'%.*s' is the first value in the data that differs; those before it agree",
        OM_S(event->value->name));
    difference->error = result->mismatch == OM_DIFFERENT_SHAPE ? INFINITY : result->relative_error;
    difference->input_error = event->inherited;
    om_difference_remark(inquiry, difference, "result", "%s", result->message);
}

// A value in a loop is compared as the last round leaves it.
void om_check_inner_values(om_inquiry *inquiry, const om_data_set *set) {
    om_ctx *ctx = om_ctx_child(inquiry->ctx);
    const om_datum **expected = order_keeping(inquiry, ctx, set->inner);
    om_trace *trace = trace_of_model(inquiry, ctx, set);
    bool *tainted = OM_ARRAY(ctx, bool, trace ? trace->events.count : 0);
    size_t compared = 0;
    for (size_t i = 0; trace && i < trace->events.count; i++) {
        om_event *event = trace->events.items[i];
        for (size_t k = 0; k < event->sources.count; k++) {
            tainted[i] |= tainted[event->sources.items[k]->time];
            event->inherited = fmax(event->inherited, event->sources.items[k]->error);
        }
        event->error = event->inherited;
        size_t tap = event->seen.tap;
        if (tap == SIZE_MAX || !event->seen.kept || om_trace_at(trace, tap, event->seen.round + 1))
            continue;
        om_comparer comparer = {ctx, inquiry->verifier->options, set->name,
                                .precision = inquiry->verifier->precision,
                                .declared = event->seen.tensor->elem};
        om_comparison result = {0};
        om_compare(&comparer, event->seen.tensor, expected[tap], &result);
        compared++;
        bool differs = result.mismatch > OM_DIFFERENT_TYPE;
        if (differs && !tainted[i])
            report_inner(inquiry, event, &result);
        if (differs)
            inquiry->verdict->matches = OM_FAILS;
        tainted[i] = differs;
        event->error = result.relative_error;
    }
    om_inquiry_note(inquiry, "compared %zu of the %zu inner values in %s", compared,
                    set->inner.count, set->name);
    om_ctx_free(ctx);
}

void om_report_stated(om_inquiry *inquiry, const om_model *recording) {
    OM_EACH_NODE (node, recording->graph) {
        om_str statement = om_node_doc(node);
        if (!statement.len)
            continue;
        om_difference *difference =
            om_difference_add(inquiry, OM_CODE_DIFFERENCE, NULL, NULL, "%.*s", OM_S(statement));
        difference->located = node;
        difference->is_warning = !inquiry->verdict->failed_data_set;
    }
}

typedef struct replay {
    om_trace *trace;
    om_graph *graph;
    om_map tensors, events; // by name
} replay;

static om_event *replay_value(replay *self, om_str name, om_node *node) {
    om_ctx *ctx = self->trace->ctx;
    const om_tensor *tensor = om_map_get(&self->tensors, name);
    om_value *value = om_value_new(self->graph, name, node ? OM_VALUE_RESULT : OM_VALUE_INPUT);
    value->producer = node;
    om_event *event = om_trace_add(self->trace, value,
                                   tensor ? om_data_decode(ctx, tensor->source, 0).datum : NULL);
    *om_map_slot(ctx, &self->events, name) = event;
    return event;
}

static om_trace *trace_of_recording(om_inquiry *inquiry, om_ctx *ctx, om_graph *graph) {
    replay self = {OM_NEW(ctx, om_trace), .graph = graph};
    self.trace->ctx = ctx;
    for (size_t i = 0; i < graph->initializers.count; i++)
        *om_map_slot(ctx, &self.tensors, graph->initializers.items[i]->name) =
            graph->initializers.items[i]->initializer;
    om_ports inputs = inquiry->verifier->interface.inputs;
    for (size_t port = 0; port < inputs.count; port++)
        if (om_map_get(&self.tensors, inputs.items[port].name))
            replay_value(&self, inputs.items[port].name, NULL);
    OM_EACH_NODE (node, graph) {
        om_events sources = {0};
        for (uint32_t i = 0; i < node->input_count; i++)
            if (om_map_get(&self.events, node->names[i]))
                OM_PUSH(ctx, sources, (om_event *)om_map_get(&self.events, node->names[i]));
        for (uint32_t i = 0; i < node->output_count; i++) {
            om_event *event = replay_value(&self, node->names[node->input_count + i], node);
            for (size_t k = 0; k < sources.count; k++)
                om_event_link(self.trace, sources.items[k], event);
        }
    }
    om_ports outputs = inquiry->verifier->interface.outputs;
    for (size_t port = 0; port < outputs.count; port++)
        OM_PUSH(ctx, self.trace->outputs,
                (om_event *)om_map_get(&self.events, outputs.items[port].name));
    return self.trace;
}

// `wrong` says which ports differ.
static om_suspect suspect_in(om_inquiry *inquiry, om_trace *trace, om_trace *other,
                             const bool *wrong) {
    om_scene scene = {trace, other, .rounding = om_rounding_of(trace, other), .is_recorded = true};
    for (size_t port = 0; port < trace->outputs.count; port++) {
        om_event *output = trace->outputs.items[port];
        if (!wrong[port] || !output || !other->outputs.items[port])
            continue;
        output->twin = other->outputs.items[port];
        output->error = INFINITY;
        OM_PUSH(trace->ctx, scene.wrong, output);
    }
    om_pair_traces(trace, other, om_noise(scene.rounding));
    return om_prime_suspect(inquiry->ctx, &scene);
}

// A program has no values for the shapes and indices that an exporter spells out.
static void pass_over_plumbing(om_trace *trace, om_suspect *suspect) {
    const om_datum *end = suspect->end->seen.tensor;
    om_events part = om_unpaired_before(trace, trace->ctx, suspect->end);
    suspect->culprit = suspect->end;
    for (size_t i = part.count; end && i-- > 0;) {
        om_event *event = part.items[i];
        if (event->seen.tensor && event->seen.tensor->elem == end->elem && !event->is_constant)
            suspect->culprit = event;
    }
}

static bool on_same_line(const om_event *a, const om_event *b) {
    om_source first = om_node_source(om_event_node(a)), second = om_node_source(om_event_node(b));
    return first.line && first.line == second.line && om_str_eq(first.path, second.path);
}

// An earlier operation may only seem to agree: log1p near 0 resembles its input, and a translation
// may pass through the right value. It is at fault if the model's first wrong node came from it.
static om_event *first_operation(om_trace *program, om_event *operation, const om_event *node) {
    enum { MOST_VISITED = 32 };
    om_events found = {0};
    size_t walk = om_trace_walk(program);
    OM_PUSH(program->ctx, found, operation);
    for (size_t i = 0; i < found.count && i < MOST_VISITED; i++) {
        om_event *event = found.items[i];
        if (on_same_line(event, node))
            return event;
        bool agrees =
            i && event->twin && on_same_line(event, event->twin) && event->error <= om_noise(1e-6);
        for (size_t k = 0; !agrees && k < event->sources.count; k++)
            if (om_first_visit(event->sources.items[k], walk))
                OM_PUSH(program->ctx, found, event->sources.items[k]);
    }
    return operation;
}

static void locate_in_program(om_inquiry *inquiry, om_difference *difference,
                              const om_event *operation) {
    const om_node *node = om_event_node(operation);
    if (!om_node_source(node).path.len)
        return;
    difference->located = node;
    difference->is_located = true;
    difference->remarks.count = 0;
    om_difference_remark(inquiry, difference, "in the program",
                         "%.*s gives a result that the file does not compute", OM_S(node->op_type));
}

// The line comes from a walk in the program, since an operation that the export lost has no node.
void om_check_recording(om_inquiry *inquiry, const om_data_set *set) {
    om_ctx *ctx = om_ctx_child(inquiry->ctx);
    om_tracer_reset(inquiry->ours, false);
    om_trace *ours = trace_of_model(inquiry, ctx, set);
    if (!ours)
        return;
    om_trace *theirs = trace_of_recording(inquiry, ctx, set->recording->graph);
    bool *wrong = OM_ARRAY(ctx, bool, ours->outputs.count);
    for (size_t port = 0; port < ours->outputs.count; port++)
        wrong[port] =
            om_output_differs(inquiry, ctx, port, ours->results[port], set->expected[port]);
    om_suspect in_program = suspect_in(inquiry, theirs, ours, wrong);
    om_suspect in_model = suspect_in(inquiry, ours, theirs, wrong);
    om_take_gauges(inquiry, ours);
    if (in_model.end) {
        pass_over_plumbing(ours, &in_model);
        om_difference *difference = om_difference_of(inquiry, &in_model, in_model.end->error);
        if (in_program.end)
            locate_in_program(inquiry, difference,
                              first_operation(theirs, in_program.culprit, in_model.culprit));
    } else if (in_program.end) {
        om_difference *difference =
            om_difference_add(inquiry, OM_CODE_DIFFERENCE, NULL, NULL,
                              "the file first departs from the program here");
        locate_in_program(inquiry, difference, in_program.culprit);
    }
    om_ctx_free(ctx);
}
