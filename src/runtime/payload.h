// How a model reaches the runtime without a temporary file, and without a copy of external data.
#ifndef OM_RUNTIME_PAYLOAD_H
#define OM_RUNTIME_PAYLOAD_H

#include "ir/graph.h"

// Paths are absolute, and "" where they do not apply.
typedef struct om_payload {
    const char *path;   // the model's own file, if it is unedited
    om_str bytes;       // otherwise
    const char *folder; // where the external data of `bytes` lies
    uint64_t size;      // with external data
} om_payload;

// Lives in the model's context.
om_payload om_payload_of(om_model *model);
// The model as it now stands, as a file in memory whose large weights are external data. It may
// borrow from the model's context.
om_file *om_payload_file(om_ctx *ctx, om_model *model);

#endif
