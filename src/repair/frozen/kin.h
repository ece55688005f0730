// Dynamic sizes that fail for other reasons than a number of the example. Each function says
// whether it changed the model.
#ifndef OM_REPAIR_FROZEN_KIN_H
#define OM_REPAIR_FROZEN_KIN_H

#include "check/shapes/infer.h"

// kin.c: Reshapes of an empty selection or of uncropped padding, and rotary caches of one row.
bool om_mend_sized_nodes(om_run *run, const om_infer *truth);
// names.c
bool om_part_shared_names(om_run *run, const om_infer *truth);
// Takes the name off every declaration but the inputs', as it no longer means one size.
void om_forget_name(om_model *model, om_str name);

#endif
