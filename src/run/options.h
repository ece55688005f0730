// What the user asked for, as the passes read it.
#ifndef OM_RUN_OPTIONS_H
#define OM_RUN_OPTIONS_H

#include "ops/target.h"

typedef struct om_pinned_dim {
    const char *name;
    int64_t size;
} om_pinned_dim;

// An axis of an input that --dynamic makes vary. A negative one counts from the end.
typedef struct om_dynamic_axis {
    const char *input, *name;
    int64_t axis;
} om_dynamic_axis;

// Reference data. Where `bytes.ptr` is set it is an .npz in memory, and `path` only names it.
typedef struct om_data_source {
    const char *path;
    om_str bytes;
} om_data_source;

typedef struct om_options {
    om_target target;
    OM_VEC(om_pinned_dim) dims;
    OM_VEC(om_dynamic_axis) dynamic;
    int64_t opset, ir;            // to write the model at; 0: as it is
    OM_VEC(const char *) ignored; // codes
    OM_VEC(size_t) chosen;        // numbers of alternatives, as the report shows them
    OM_VEC(om_data_source) data;
    const om_file *reference; // the model that `diff` compares with; else NULL
    double rtol, atol;        // negative: the default for the element type
    double timeout;           // seconds for one load or run; 0: the default
    const char *ort_library;  // NULL: search for it
    bool strict, fold_if, half, verify;
    bool isolate; // run the runtime in a child process
    // Called now and then during long work, with NULL when it ends. May be NULL.
    void (*progress)(void *user, const char *message);
    void *progress_user;
} om_options;

#endif
