// The safetensors format, read from memory. Bad bytes fail the job with a message that says why.
#ifndef OM_DATA_SAFETENSORS_H
#define OM_DATA_SAFETENSORS_H

#include "data/datum.h"

bool om_is_safetensors(om_str bytes);
// The tensors point into `bytes`.
om_named_data om_safetensors_read(om_ctx *ctx, om_str bytes);

#endif
