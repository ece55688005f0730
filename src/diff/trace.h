// The values of one run, and how they flowed. A value in a loop occurs once for each round, so the
// flow has no cycles.
#ifndef OM_DIFF_TRACE_H
#define OM_DIFF_TRACE_H

#include "verify/probe.h"

typedef struct om_event om_event;
typedef OM_VEC(om_event *) om_events;

struct om_event {
    const om_value *value;
    om_sighting
        seen; // `tensor` is NULL if only its place in the flow is known; `tap` may be SIZE_MAX
    om_events sources, users;
    size_t time;      // its index in the trace
    bool is_constant; // it does not depend on the inputs
    bool quantized;   // its node is, or reads a weight that was

    uint64_t weight; // a hash of the largest weight that its node reads, or 0

    // Set by om_pair_traces.
    om_event *twin;   // its counterpart in the other trace, or NULL
    om_event *hint;   // its counterpart by where it leads, or NULL
    double gap;       // the distance of the nearest event in the other trace
    double error;     // against its twin
    double inherited; // the largest error among the nearest paired events before it
    double claim;     // on the other trace: the distance of the nearest event that resembles it
    bool is_firm;     // its twin is in the same place both by what it reads and by what it is

    // Set before pairing.
    om_event *given;   // what was handed on in its place, or NULL
    om_events refuted; // known to be no counterparts of it, whatever they look like
    size_t visit;      // scratch of walks; see om_trace_walk
};

typedef struct om_trace {
    om_ctx *ctx;
    om_events events;
    om_events inputs, outputs; // in the order of the feed, and of the ports; an output may be NULL
    om_events *by_tap;         // each tap's rounds
    const om_datum **results;  // of the outputs
    size_t walks;
    bool takes_guesses; // pairs will be tested, so those of unlike operators may be proposed
} om_trace;

// A probe, with what is the same in every trace of it.
typedef struct om_tracer {
    om_probe *probe;
    om_values *sources; // by tap, then by output: the tapped values and inputs that it is made from
    bool *reads_quantized;
    uint64_t *weights; // by tap, as in om_event
} om_tracer;

// Makes a copy of `model` and a probe for it, in `ctx`; nothing is loaded yet. NULL if the model is
// too broken. What is computed from large weights alone gets no tap.
om_tracer *om_tracer_new(om_ctx *ctx, om_runtime *runtime, om_model *model,
                         const om_options *options);
// NULL unless the run is done. `watch` may be NULL.
om_trace *om_trace_run(om_tracer *tracer, om_ctx *ctx, om_named_data inputs, om_watch *watch);
// Makes the runs to come record everything or nothing, and keep and replace nothing.
void om_tracer_reset(om_tracer *tracer, bool unseen);

// An event at the end of the trace, with a sketch of `tensor` if that is numeric.
om_event *om_trace_add(om_trace *trace, const om_value *value, const om_datum *tensor);
void om_event_link(om_trace *trace, om_event *source, om_event *user);
// The tap's event in that round, or NULL.
om_event *om_trace_at(const om_trace *trace, size_t tap, size_t round);

// Starts a walk, in which om_first_visit is true once for each event.
static inline size_t om_trace_walk(om_trace *trace) {
    return ++trace->walks;
}

static inline bool om_first_visit(om_event *event, size_t walk) {
    bool first = event->visit != walk;
    event->visit = walk;
    return first;
}

static inline const om_node *om_event_node(const om_event *event) {
    return event->value->producer;
}

// By name, which covers ONNX Runtime's own domain too.
static inline bool om_event_is(const om_event *event, const char *op_type) {
    return om_event_node(event) && om_str_is(om_event_node(event)->op_type, op_type);
}

static inline bool om_event_is_float(const om_event *event) {
    return event->seen.tensor && om_type_kind(event->seen.tensor->elem) == OM_KIND_FLOATING;
}

#endif
