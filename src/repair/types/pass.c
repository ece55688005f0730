#include "repair/passes.h"

#include "check/types.h"

void om_pass_types(om_run *run) {
    om_type_check check = om_types_infer(run);
    if (!check.sound)
        om_fault_add(run, OM_CODE_MIXED_TYPES, check.first, OM_BY_BOTH, "the types do not fit");
}
