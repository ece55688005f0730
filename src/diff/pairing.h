// Finds each value's counterpart in another model, where names differ and nodes were fused.
#ifndef OM_DIFF_PAIRING_H
#define OM_DIFF_PAIRING_H

#include "diff/trace.h"

// Sets `twin`, `error` and `inherited` in `ours`, and `claim` in `theirs`. A `twin` that is set
// already stays. Errors below `noise` are rounding.
void om_pair_traces(om_trace *ours, om_trace *theirs, double noise);

// As om_sketch_distance. Infinite if either has no tensor.
double om_event_distance(const om_event *a, const om_event *b);
// The relative error, or the typical one if that is larger.
double om_event_error(const om_event *event, const om_event *other);
// Whether two events of one trace hold the same numbers, as a Reshape's input and result do.
bool om_events_equal(const om_event *a, const om_event *b);
// The error that the event's users get from it.
double om_error_passed_on(const om_event *event);

// By a test, or because the event is a step within what is one node in the other model.
bool om_pair_is_ruled_out(const om_event *event, const om_event *other);
// Both have tensors.
bool om_same_dims(const om_event *a, const om_event *b);
// Whether both come from the same operator, or a fused one that ends in it.
bool om_same_operator(const om_event *a, const om_event *b);
// Whether `other`'s node reads the counterparts of what the event's node reads.
bool om_same_sources(const om_event *event, const om_event *other);
// The events of the other trace that come soon after the counterparts of the event's sources.
om_events om_events_nearby(om_trace *ours, om_trace *theirs, om_ctx *ctx, om_event *event);

#endif
