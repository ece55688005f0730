// What the user asked for, as the passes read it.
#ifndef OM_PLAN_OPTIONS_H
#define OM_PLAN_OPTIONS_H

#include "ops/target.h"

typedef struct om_pinned_dim {
    const char *name;
    int64_t size;
} om_pinned_dim;

typedef struct om_options {
    om_target target;
    OM_VEC(om_pinned_dim) dims;
    OM_VEC(const char *) ignored; // codes
    OM_VEC(size_t) chosen;        // numbers of alternatives, as the report shows them
    OM_VEC(const char *) data;    // paths of reference data
    double rtol, atol;            // negative: the default for the element type
    double timeout;               // seconds for one model in the runtime; 0: the default
    const char *ort_library;      // NULL: search for it
    bool strict, fold_if, verify;
    bool isolate; // run the runtime in a child process
    // Called now and then during long work, with NULL when it ends. May be NULL.
    void (*progress)(void *user, const char *message);
    void *progress_user;
} om_options;

#endif
