// Element types as the file has them: where operands disagree, the first one counts.
#ifndef OM_CHECK_TYPES_H
#define OM_CHECK_TYPES_H

#include "ops/schema.h"
#include "plan/run.h"

// Sets `type` on every value afresh, and points each call at an instance of its function. Reports
// and edits nothing. Returns whether all types agree, are allowed, are as declared, and can be run
// by the target.
bool om_types_infer(om_run *run);
// Points calls at the definitions again and drops the instances, with any edits to them.
void om_types_forget(om_run *run);

#endif
