// The files that a job has read, so that it never writes over one.
#ifndef OM_BASE_INPUTS_H
#define OM_BASE_INPUTS_H

#include "base/os.h"

// `role` is a phrase that lives as long as the job, such as "the model's external data", or NULL.
// Anything but a regular file is passed over.
void om_input_add(om_ctx *ctx, om_os_info file, const char *role);
// What the job knows `file` as, by whatever path it came to it; NULL if it is no input.
const char *om_input_role(om_ctx *ctx, om_os_info file);

#endif
