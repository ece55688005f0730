// One copy of a local function for each set of types that it is called with.
#ifndef OM_CHECK_INSTANCES_H
#define OM_CHECK_INSTANCES_H

#include "run/run.h"

// Points `call`, whose inputs have their types, at its instance. A call that has one keeps it.
om_function *om_instantiate(om_run *run, om_node *call);
// A copy that counts against the limit on function expansion.
om_function *om_copy_instance(om_run *run, om_function *function);

#endif
