// Sizes that should vary and do not, and their kin.
#ifndef OM_REPAIR_FROZEN_FROZEN_H
#define OM_REPAIR_FROZEN_FROZEN_H

#include "check/shapes/infer.h"

// An axis that was frozen at the example's size.
typedef struct om_thawed_axis {
    om_dim_source source;
    const char *label;
    int64_t traced;
    int64_t least, most; // what the example's size may have been
    bool batch;
} om_thawed_axis;

// What verification needs to know of the repair.
struct om_thawed {
    om_fault *fault;
    bool doubted; // it rests on a guess that has no alternative
    bool partial; // a table has lost rows, so that larger sizes fail
    OM_VEC(om_thawed_axis) axes;
};

// The place where option 1 gives that axis of an input a name of its own.
uint64_t om_name_place(om_str input, int axis);
bool om_is_named_batch(om_str name);

// Finds frozen sizes, and acts on --dynamic. `truth` is the latest inference. Returns true if the
// values' shapes must be inferred again.
bool om_thaw_sizes(om_run *run, const om_infer *truth);

#endif
