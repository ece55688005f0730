// Turning the edited instances of local functions back into functions of the model.
#ifndef OM_REPAIR_FUNCTIONS_H
#define OM_REPAIR_FUNCTIONS_H

#include "run/run.h"

typedef struct om_function_names {
    om_map taken; // filled at the first need
    size_t next;  // the number to try next
} om_function_names;

// The function's name with a number, such that no function of its model has it.
om_str om_unused_function_name(om_function_names *names, const om_function *function);

// An edited instance takes its definition's place if no call needs the old body; otherwise it is
// added under a name of its own, and its calls follow.
void om_settle_functions(om_run *run);

#endif
