// This process: its environment, its clock, and the shared libraries that it loads.
#ifndef OM_BASE_OS_PROCESS_H
#define OM_BASE_OS_PROCESS_H

#include "base/os.h"

// NULL if the variable is unset or empty.
const char *om_os_variable(om_ctx *ctx, const char *name);
// The running program's file, or NULL.
const char *om_os_program(om_ctx *ctx);
// The shared library that holds this code; NULL if the program itself does.
const char *om_os_own_library(om_ctx *ctx);
// Seconds on a clock that never goes back.
double om_os_clock(void);

typedef void (*om_os_function)(void);
// Loads a shared library for good and returns one of its functions, or NULL and the reason.
om_os_function om_os_library_function(om_ctx *ctx, const char *path, const char *name,
                                      const char **reason);

#endif
