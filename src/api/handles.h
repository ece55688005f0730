// What the public opaque types hold.
#ifndef OM_API_HANDLES_H
#define OM_API_HANDLES_H

#include "report/report.h"

#include <onnxmend.h>

struct onnxmend_model {
    om_str bytes;
    bool in_memory;
    char name[]; // the path, unless it is in memory
};

// Options share it with their jobs' reports, which may outlive them.
typedef struct om_interrupt om_interrupt;

struct onnxmend_options {
    om_ctx *ctx;
    om_interrupt *interrupt;
    om_options values;  // all but the target, which each job resolves
    const char *target; // NULL for the default
    // The default's name, once a job has searched for the runtime: that takes longer than checking
    // a small model. Jobs on any thread may fill it in, and all find the same.
    _Atomic(const char *) found_target;
};

struct onnxmend_report {
    om_report content;
    om_ctx *work;         // holds the model; freed as soon as there can be no use for it
    om_model *result;     // what fix, infer or repro made
    const om_file *input; // the model that it was made from
};

extern const om_options om_default_options;
// `options` may be NULL.
om_target om_options_target(om_ctx *ctx, const onnxmend_options *options);

// NULL when memory is out.
om_interrupt *om_interrupt_new(void);
// Accepts NULL.
void om_interrupt_release(void *interrupt);
// Makes the job in `ctx` stop once the options are interrupted.
void om_interrupt_watch(om_ctx *ctx, om_interrupt *interrupt);

// NULL when memory is out.
onnxmend_report *om_report_new(om_job job, const char *name);
// Runs `step` in the report's working context. A failure becomes the report's status.
onnxmend_status om_report_try(onnxmend_report *report, void (*step)(om_ctx *, void *),
                              void *argument);

// Fails as bad usage, with the nearest known code.
om_code om_code_require(om_ctx *ctx, const char *name);

#endif
