// Cuts a model down to a few anonymous nodes that show one of its faults.
#ifndef OM_REPRO_REPRO_H
#define OM_REPRO_REPRO_H

#include "run/run.h"

typedef struct om_repro {
    om_model *model; // fresh from om_model_read
    om_code code;
    size_t other_faults; // that could not be cut away
    bool has_moved;      // no cut has the fault at the same node
    bool has_numbers;    // the fault depends on small floating-point constants, so they were kept
} om_repro;

// `which` is a code, a position among the faults from "1", or NULL for the first. Fails if there is
// no such fault, or if no cut has it.
om_repro om_repro_make(om_ctx *ctx, const om_file *file, const om_options *options,
                       const char *which);

#endif
