#include "diff/trace.h"

#include "check/types.h"
#include "diff/numbers.h"
#include "diff/quantized.h"

enum { LARGE_WEIGHT = 4096, TELLING_WEIGHT = 8, HASHED_BYTES = 256 };

typedef struct gathering {
    om_tracer *tracer;
    size_t *seen, walk; // by a value's id, the last walk that met it
    om_values pending;
} gathering;

static void push(gathering *self, om_value *value) {
    if (value && self->seen[value->id] != self->walk) {
        self->seen[value->id] = self->walk;
        OM_PUSH(self->tracer->probe->model->ctx, self->pending, value);
    }
}

static size_t index_among(om_value *const *values, size_t count, const om_value *value) {
    size_t index = 0;
    while (index < count && values[index] != value)
        index++;
    return index;
}

static void push_for_input(gathering *self, const om_value *value) {
    const om_graph *graph = value->graph;
    size_t index = 0;
    while (index < graph->inputs.count && graph->inputs.items[index]->value != value)
        index++;
    if (!graph->owner) {
        if (graph->function && graph->function->caller)
            push(self, om_node_input(graph->function->caller, index));
        return;
    }
    om_loop_layout loop = om_loop_layout_of(graph->owner);
    if (!loop.body) {
        push(self, om_node_input(graph->owner, index));
    } else if (index >= loop.first_body_input) {
        size_t state = index - loop.first_body_input;
        push(self, om_node_input(graph->owner, loop.first_input + state));
        if (state < loop.states)
            push(self, om_decls_value(&graph->outputs, loop.first_body_output + state));
    }
}

// What the value is made from at first hand.
static void push_origins(gathering *self, const om_value *value) {
    const om_node *node = value->producer;
    if (!node) {
        if (value->kind == OM_VALUE_INPUT)
            push_for_input(self, value);
        return;
    }
    size_t index = index_among(node->outputs, node->output_count, value);
    if (node->callee) {
        push(self, om_decls_value(&node->callee->body->outputs, index));
        return;
    }
    om_loop_layout loop = om_loop_layout_of(node);
    const om_graph *inner;
    for (size_t i = 0; (inner = om_node_graph(node, i)); i++) {
        push(self, om_decls_value(&inner->outputs, loop.first_body_output + index));
        if (loop.first_body_output)
            push(self, om_decls_value(&inner->outputs, 0)); // a Loop's condition
    }
    for (size_t i = 0; i < node->input_count; i++)
        if (!loop.body || i < loop.first_input || i == loop.first_input + index)
            push(self, node->inputs[i]);
}

static bool is_watched(const om_probe *probe, const om_value *value) {
    size_t tap = om_probe_tap(probe, value);
    return tap != SIZE_MAX ? !probe->left_out[tap]
                           : value->kind == OM_VALUE_INPUT && value->graph == probe->model->graph;
}

// Follows what is pending through the values that have no events.
static void gather(gathering *self, size_t index) {
    om_tracer *tracer = self->tracer;
    while (self->pending.count) {
        om_value *value = self->pending.items[--self->pending.count];
        if (is_watched(tracer->probe, value)) {
            OM_PUSH(value->graph->model->ctx, tracer->sources[index], value);
            continue;
        }
        push_origins(self, value);
    }
    self->walk++;
}

typedef enum weight_kind { VARIES, SMALL, LARGE, QUANTIZED } weight_kind;

static weight_kind kind_of(const weight_kind *kinds, const om_value *value) {
    const om_tensor *tensor = value->initializer ? value->initializer : om_value_tensor(value);
    if (tensor)
        return om_tensor_count(tensor) >= LARGE_WEIGHT ? LARGE : SMALL;
    return kinds[value->id];
}

static uint64_t weight_hash(om_ctx *ctx, const om_node *node) {
    const om_value *largest = NULL;
    int64_t most = TELLING_WEIGHT - 1;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const om_value *input = node->inputs[i];
        if (input && input->initializer && om_type_kind(input->type) == OM_KIND_FLOATING &&
            om_tensor_count(input->initializer) > most) {
            largest = input;
            most = om_tensor_count(input->initializer);
        }
    }
    if (!largest)
        return 0;
    om_ctx *scratch = om_ctx_child(ctx);
    const om_datum *weight = om_constant_numbers(scratch, largest);
    uint64_t hash =
        weight
            ? om_hash(om_str_slice((om_str){weight->bytes, om_datum_size(weight)}, 0, HASHED_BYTES))
            : 0;
    om_ctx_free(scratch);
    return hash;
}

// Such values count as weights: they are blamed on the node that reads them.
static void leave_out_weights(om_tracer *tracer) {
    om_probe *probe = tracer->probe;
    weight_kind *kinds = OM_ARRAY(probe->model->ctx, weight_kind, probe->model->value_count);
    for (size_t n = 0; n < probe->nodes.count; n++) {
        const om_node *node = probe->nodes.items[n];
        weight_kind largest = SMALL;
        bool varies = node->has_graphs || node->callee || !node->input_count;
        for (uint32_t i = 0; i < node->input_count; i++) {
            weight_kind kind = node->inputs[i] ? kind_of(kinds, node->inputs[i]) : SMALL;
            varies |= kind == VARIES;
            largest = kind > largest ? kind : largest;
        }
        largest = om_node_is_quantized(node) ? QUANTIZED : largest;
        for (uint32_t i = 0; i < node->output_count; i++) {
            size_t tap = node->outputs[i] ? om_probe_tap(probe, node->outputs[i]) : SIZE_MAX;
            if (tap == SIZE_MAX)
                continue;
            kinds[node->outputs[i]->id] = varies ? VARIES : largest;
            probe->left_out[tap] = !varies && largest >= LARGE;
            tracer->reads_quantized[tap] = largest == QUANTIZED;
        }
    }
}

om_tracer *om_tracer_new(om_ctx *ctx, om_runtime *runtime, om_model *model,
                         const om_options *options) {
    om_model *copy = om_probe_copy(ctx, model, options);
    if (!copy)
        return NULL;
    om_probe *probe = om_probe_new(runtime, copy, 0);
    size_t count = probe->values.count;
    om_tracer *tracer = OM_NEW(ctx, om_tracer);
    *tracer = (om_tracer){probe, OM_ARRAY(ctx, om_values, count + probe->outputs.count),
                          OM_ARRAY(ctx, bool, count), OM_ARRAY(ctx, uint64_t, count)};
    leave_out_weights(tracer);
    om_order_dequantizing(probe);
    gathering self = {tracer, OM_ARRAY(ctx, size_t, copy->value_count), .walk = 1};
    for (size_t tap = 0; tap < count; tap++) {
        const om_value *value = probe->values.items[tap];
        push_origins(&self, value);
        gather(&self, tap);
        if (value->producer && value->producer->outputs[0] == value)
            tracer->weights[tap] = weight_hash(ctx, value->producer);
        // The rows of a quantized table.
        tracer->reads_quantized[tap] |= probe->orders[tap].affine.scale != 0 && value->producer &&
                                        value->producer->op == OM_OP_Gather &&
                                        value->producer->inputs[0] &&
                                        value->producer->inputs[0]->initializer;
    }
    for (size_t i = 0; i < copy->graph->outputs.count; i++) {
        om_value *output = copy->graph->outputs.items[i]->value;
        size_t port = output ? om_port_find(probe->outputs, output->name) : SIZE_MAX;
        if (port != SIZE_MAX && !tracer->sources[count + port].count) {
            push(&self, output);
            gather(&self, count + port);
        }
    }
    return tracer;
}

void om_tracer_reset(om_tracer *tracer, bool unseen) {
    for (size_t tap = 0; tap < tracer->probe->values.count; tap++) {
        om_order *order = &tracer->probe->orders[tap];
        *order = (om_order){order->affine, .unseen = unseen};
    }
}

om_event *om_trace_add(om_trace *trace, const om_value *value, const om_datum *tensor) {
    om_event *event = OM_NEW(trace->ctx, om_event);
    *event = (om_event){value, {.tap = SIZE_MAX}, .time = trace->events.count};
    if (tensor && om_is_numeric(tensor)) {
        float *samples = OM_ARRAY(trace->ctx, float, OM_SKETCH_SAMPLES);
        event->seen =
            (om_sighting){SIZE_MAX, 0, tensor, om_sketch_of(tensor, OM_AS_IT_IS, samples), true};
    }
    OM_PUSH(trace->ctx, trace->events, event);
    return event;
}

void om_event_link(om_trace *trace, om_event *source, om_event *user) {
    OM_PUSH(trace->ctx, user->sources, source);
    OM_PUSH(trace->ctx, source->users, user);
}

om_event *om_trace_at(const om_trace *trace, size_t tap, size_t round) {
    om_events rounds = trace->by_tap[tap];
    return round < rounds.count ? rounds.items[round] : NULL;
}

// An event comes from all that its sources have been since its own last round, or else their last.
static void link_sources(om_trace *trace, const om_probe *probe, om_values sources, om_event *event,
                         size_t since) {
    for (size_t i = 0; i < sources.count; i++) {
        size_t tap = om_probe_tap(probe, sources.items[i]);
        om_events past = tap == SIZE_MAX ? trace->inputs : trace->by_tap[tap];
        for (size_t k = past.count; k-- > 0;) {
            if (tap != SIZE_MAX && k + 1 < past.count && past.items[k]->time < since)
                break;
            if (past.items[k]->value == sources.items[i])
                om_event_link(trace, past.items[k], event);
        }
    }
}

static const om_value *port_value(om_decls decls, om_str name) {
    for (size_t i = 0; i < decls.count; i++)
        if (decls.items[i]->value && om_str_eq(decls.items[i]->value->name, name))
            return decls.items[i]->value;
    return NULL;
}

static void add_sighting(om_trace *trace, const om_tracer *tracer, om_sighting seen) {
    om_events *rounds = &trace->by_tap[seen.tap];
    om_event *event = om_trace_add(trace, tracer->probe->values.items[seen.tap], NULL);
    event->seen = seen;
    event->quantized = tracer->reads_quantized[seen.tap];
    event->weight = tracer->weights[seen.tap];
    link_sources(trace, tracer->probe, tracer->sources[seen.tap], event,
                 rounds->count ? rounds->items[rounds->count - 1]->time : 0);
    OM_PUSH(trace->ctx, *rounds, event);
    // A subgraph's inputs count the rounds, and a node without inputs may draw random numbers.
    event->is_constant = om_event_node(event) && om_event_node(event)->input_count;
    for (size_t i = 0; i < event->sources.count; i++)
        event->is_constant &= event->sources.items[i]->is_constant;
}

// An output without a tap, such as a sequence, still needs an event for walks to start from.
static om_event *output_event(om_trace *trace, const om_tracer *tracer, size_t port) {
    const om_probe *probe = tracer->probe;
    const om_value *value =
        port_value(probe->model->graph->outputs, probe->outputs.items[port].name);
    if (!value)
        return NULL;
    size_t tap = om_probe_tap(probe, value);
    if (tap != SIZE_MAX && trace->by_tap[tap].count)
        return trace->by_tap[tap].items[0];
    om_event *event = om_trace_add(trace, value, trace->results[port]);
    link_sources(trace, probe, tracer->sources[probe->values.count + port], event, 0);
    return event;
}

om_trace *om_trace_run(om_tracer *tracer, om_ctx *ctx, om_named_data inputs, om_watch *outcome) {
    om_probe *probe = tracer->probe;
    om_watch watch = om_probe_run(probe, ctx, inputs);
    if (outcome)
        *outcome = watch;
    if (watch.attempt.ending != OM_DONE)
        return NULL;
    om_trace *trace = OM_NEW(ctx, om_trace);
    *trace = (om_trace){ctx, .by_tap = OM_ARRAY(ctx, om_events, probe->values.count),
                        .results = watch.attempt.outputs};
    for (size_t i = 0; i < inputs.count; i++) {
        const om_value *value = port_value(probe->model->graph->inputs, inputs.items[i].name);
        if (value)
            OM_PUSH(ctx, trace->inputs, om_trace_add(trace, value, inputs.items[i].datum));
    }
    for (size_t i = 0; i < watch.sightings.count; i++)
        add_sighting(trace, tracer, watch.sightings.items[i]);
    for (size_t port = 0; port + 1 < probe->outputs.count; port++)
        OM_PUSH(ctx, trace->outputs, output_event(trace, tracer, port));
    return trace;
}
