// What a model needs of its inputs' sizes, as inference finds it: total = past + length, a height
// that is a multiple of 32. A size that tracing froze is no law.
#ifndef OM_DATA_SIZE_LAWS_H
#define OM_DATA_SIZE_LAWS_H

#include "data/made_up.h"

// For a model that was read from a file. NULL if nothing can be inferred.
om_size_laws *om_size_laws_of(om_ctx *ctx, const om_model *model, const om_options *options);
// Moves the sizes that are not pinned to near ones that obey the laws. False if it finds none.
bool om_obey_laws(om_input_maker *maker);
// Whether the runtime's `failure` on the inputs that were made last is the model's fault.
bool om_failure_is_fault(const om_input_maker *maker, const char *failure);
// Whether check finds a frozen size.
bool om_laws_are_frozen(const om_size_laws *laws);

#endif
