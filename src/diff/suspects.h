// Walks back from the wrong outputs to the places where the error jumps. An early difference that
// has healed on the way is no suspect.
#ifndef OM_DIFF_SUSPECTS_H
#define OM_DIFF_SUSPECTS_H

#include "data/data.h"
#include "diff/pairing.h"

typedef struct om_suspect {
    om_event *end;     // the first value with a counterpart that shows the error
    om_event *culprit; // that, or the likeliest of the values without one that lead up to it
    size_t unpaired;   // how many of those there are
    om_notes contrasts;
    bool is_explained; // by an attribute or a constant
    bool is_same; // the reference computes it in just the same way, so it only magnifies an error
} om_suspect;

typedef struct om_scene {
    om_trace *ours, *theirs; // paired
    om_events wrong;         // outputs
    double rounding;         // the relative error of one operation
    bool is_recorded;        // one side is a recording, whose operators are not ONNX's
} om_scene;

// The `rounding` of two traces, by the narrowest float type in them.
double om_rounding_of(const om_trace *ours, const om_trace *theirs);
// The errors that rounding may add up to.
static inline double om_noise(double rounding) {
    return (rounding < 1e-4 ? 10 : 3) * rounding;
}

// The likeliest place, or one without `end` if the error jumps nowhere. Its texts live in `ctx`.
om_suspect om_prime_suspect(om_ctx *ctx, const om_scene *scene);
// What is to be said about a paired event whose error jumps.
om_suspect om_examine(om_ctx *ctx, const om_scene *scene, om_event *end);
// The event, and those without a counterpart that lead up to it, in the order of time.
om_events om_unpaired_before(om_trace *trace, om_ctx *ctx, om_event *end);

#endif
