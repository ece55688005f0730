// Where a model may be written.
#ifndef OM_IO_DESTINATION_H
#define OM_IO_DESTINATION_H

#include "io/model.h"

// Fails if writing at `path` would destroy a file that the job has read, other than `input`, or if
// the name promises another format.
void om_destination_require(om_ctx *ctx, const om_file *input, const char *path);

#endif
