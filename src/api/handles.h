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

struct onnxmend_options {
    om_ctx *ctx;
    om_options values;  // all but the target, which each job resolves
    const char *target; // NULL for the default
};

struct onnxmend_report {
    om_report content;
    om_ctx *work;     // holds the model; freed as soon as there can be no use for it
    om_model *result; // what fix, infer or repro made
};

extern const om_options om_default_options;

// NULL when memory is out.
onnxmend_report *om_report_new(om_job job, const char *name);
// Runs `step` in the report's working context. A failure becomes the report's status.
onnxmend_status om_report_try(onnxmend_report *report, void (*step)(om_ctx *, void *),
                              void *argument);

// Fails as bad usage, with the nearest known code.
om_code om_code_require(om_ctx *ctx, const char *name);

#endif
