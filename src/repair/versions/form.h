// Who refuses a node that is not written as its operator asks.
#ifndef OM_REPAIR_VERSIONS_FORM_H
#define OM_REPAIR_VERSIONS_FORM_H

#include "ops/form.h"
#include "run/run.h"

// The checker knows nothing of a runtime's own operators.
static inline unsigned om_form_rejecters(const om_schema *schema) {
    return schema && schema->runtime_only ? OM_BY_ORT : OM_BY_BOTH;
}

#endif
