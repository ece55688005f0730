// Loads and runs models in ONNX Runtime, which lives in a worker if the options ask for it.
#ifndef OM_RUNTIME_SESSION_H
#define OM_RUNTIME_SESSION_H

#include "data/interface.h"
#include "run/options.h"

typedef struct om_runtime om_runtime;

// Fails with advice if the runtime is missing or unusable. `model` tells where external data lies.
om_runtime *om_runtime_open(om_ctx *ctx, const om_options *options, const om_model *model);
const char *om_runtime_version(const om_runtime *runtime);
// A model has run, so its variants get a default time limit in proportion to the time that it took.
void om_runtime_calibrate(om_runtime *runtime);
// Tells the progress callback that the work has ended, if it heard of any.
void om_runtime_rest(om_runtime *runtime);

typedef enum om_ending { OM_DONE, OM_REFUSED, OM_CRASHED, OM_TIMED_OUT } om_ending;

typedef struct om_attempt {
    om_ending ending;
    const char *message;      // unless it is done
    const om_datum **outputs; // of a run that is done
} om_attempt;

typedef struct om_session om_session;

// Lives in the model's context. Takes the place of any earlier session in that slot, which is below
// OM_SESSION_SLOTS.
om_session *om_session_new(om_runtime *runtime, om_model *model, unsigned slot);
// Attempts live in `ctx`.
om_attempt om_session_load(om_session *session, om_ctx *ctx, bool optimize);
// Loads the model again if the runtime has crashed since.
om_attempt om_session_run(om_session *session, om_ctx *ctx, om_named_data inputs, om_ports outputs);

#endif
