// The only code that calls ONNX Runtime. It answers the requests in message.h, usually in a worker
// process.
#ifndef OM_RUNTIME_ORT_H
#define OM_RUNTIME_ORT_H

#include "base/str.h"

typedef struct om_ort om_ort;

// Loads nothing yet. What it comes to hold is released with `ctx`.
om_ort *om_ort_new(om_ctx *ctx);
// `state` is an om_ort. The reply, and the values of a run, live in `scratch`.
om_str om_ort_answer(void *state, om_ctx *scratch, om_str request);

#endif
