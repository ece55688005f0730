// Repairs a model and verifies the result; with reference data, searches among the alternatives.
#ifndef OM_SEARCH_SEARCH_H
#define OM_SEARCH_SEARCH_H

#include "run/run.h"

// The best run found, with its `verdict`.
om_run *om_mend_verified(om_ctx *ctx, const om_file *file, const om_options *options);

#endif
