// Sizes that should vary and do not, and their kin.
#ifndef OM_REPAIR_FROZEN_FROZEN_H
#define OM_REPAIR_FROZEN_FROZEN_H

#include "check/shapes/infer.h"

// Finds frozen sizes, and acts on --dynamic. `truth` is the latest inference. Returns true if the
// values' shapes must be inferred again.
bool om_thaw_sizes(om_run *run, const om_infer *truth);

#endif
