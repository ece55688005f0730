// The command that `check` suggests.
#ifndef OM_REPORT_COMMAND_H
#define OM_REPORT_COMMAND_H

#include "run/options.h"

// "onnxmend fix PATH ...", ready for a shell. `target` is NULL for the default.
const char *om_fix_command(om_ctx *ctx, const char *path, const char *target,
                           const om_options *options);

#endif
