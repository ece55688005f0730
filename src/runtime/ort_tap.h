// A tap is an operator of our own that hands its input on, and records a sketch of it. This is the
// side that runs inside ONNX Runtime; verify/probe.h puts taps into a model.
#ifndef OM_RUNTIME_ORT_TAP_H
#define OM_RUNTIME_ORT_TAP_H

#include "data/sketch.h"
#include "runtime/message.h"
#include "runtime/ort_api.h"

#define OM_TAP_DOMAIN "onnxmend.probe"
#define OM_TAP_OP "Tap"
#define OM_TAP_NUMBER "number"
// To a run, the taps are one more input and one more output of this name, both bytes. The input is
// the orders; the output is a sighting after another.
#define OM_TAP_PORT "onnxmend/taps"

// What a tap does in one run, beside sketching what it is given. All zeros is nothing more.
typedef struct om_order {
    om_affine affine; // for integers; a scale of 0 takes them as they are
    bool keep;        // record the whole tensor too
    bool unseen;      // record nothing
    om_elem round;    // hand on a float as float16 or bfloat16 would hold it; 0: as it is
    float headroom;   // of that float16, as in om_floats_round_half
    // What to hand on instead, in each round. Entries may be NULL, and of any numeric type. One of
    // another size brings its own shape.
    const om_datum **replacements;
    size_t replacement_count;
} om_order;

// One value, in one round of the loops around it.
typedef struct om_sighting {
    size_t tap, round;
    const om_datum *tensor; // its type and shape; its elements only if `kept`
    om_sketch sketch;
    bool kept;
} om_sighting;

const om_datum *om_orders_pack(om_ctx *ctx, const om_order *orders, size_t count);
// It points into the inbox.
om_sighting om_take_sighting(om_inbox *inbox);

typedef struct om_taps om_taps;
om_taps *om_taps_new(om_ctx *ctx, const om_ort_api *api);
// The operator, as the runtime wants it described.
const om_ort_operator *om_taps_operator(om_taps *taps);
// Around one run, whose orders and sightings live in `ctx`. The orders may be empty.
void om_taps_begin(om_taps *taps, om_ctx *ctx, om_str orders);
const om_datum *om_taps_end(om_taps *taps);

#endif
