// Turning the edited instances of local functions back into functions of the model.
#ifndef OM_REPAIR_FUNCTIONS_H
#define OM_REPAIR_FUNCTIONS_H

#include "run/run.h"

// An edited instance takes its definition's place if no call needs the old body; otherwise it is
// added under a name of its own, and its calls follow.
void om_settle_functions(om_run *run);

#endif
