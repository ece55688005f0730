// Watches the values inside a running model, at any depth, in memory that does not grow with their
// sizes. Every result gets a tap (runtime/ort_tap.h), so float16 ones are really stored as float16.
#ifndef OM_VERIFY_PROBE_H
#define OM_VERIFY_PROBE_H

#include "runtime/ort_tap.h"
#include "runtime/session.h"

typedef struct om_probe {
    om_runtime *runtime;
    om_model *model; // each call has a copy of its function to itself
    // By tap, each before the node around it: the tensors that nodes compute, Constants aside, and
    // the inputs of subgraphs.
    om_values values;
    om_order *orders; // by tap, for the runs to come
    bool *left_out;   // by tap, for the loads to come
    size_t *taps;     // by a value's id, its tap plus one
    om_nodes nodes;
    om_ports outputs;
    om_session *session;
    unsigned slot;
} om_probe;

// A model of its own for a probe, read afresh from `model`, which may be edited or unresolved.
// Large weights stay in their files. NULL if its nodes cannot be put in order.
om_model *om_probe_copy(om_ctx *ctx, om_model *model, const om_options *options);
// `model` has its names resolved and its types inferred. The probe lives in its context, and adds
// copies of functions to it; the taps are in it only during a load.
om_probe *om_probe_new(om_runtime *runtime, om_model *model, unsigned slot);
// SIZE_MAX if the value has no tap.
size_t om_probe_tap(const om_probe *probe, const om_value *value);

// Taps keep the runtime from fusing nodes, whatever `optimize` says. Without it, a model that the
// runtime refuses is tried with it too.
om_attempt om_probe_load(om_probe *probe, om_ctx *ctx, bool optimize);

typedef struct om_watch {
    om_attempt attempt;
    OM_VEC(om_sighting) sightings; // in the order of time; none unless the run is done
    const om_node *failed;         // the node that the runtime blames, if any
} om_watch;

om_watch om_probe_run(om_probe *probe, om_ctx *ctx, om_named_data inputs);

#endif
