// What the command line needs of the system. The library itself never calls these.
#ifndef OM_BASE_CONSOLE_H
#define OM_BASE_CONSOLE_H

#include "base/os.h"

#include <stdio.h>

// Prepares the standard streams. Returns the arguments as a Unix shell would pass them: in UTF-8,
// and with wildcards expanded.
om_paths om_console_start(om_ctx *ctx, int count, char **words);
om_os_info om_console_describe(FILE *stream);
// Whether it leads to a terminal, and whether that takes escape sequences.
bool om_console_is_terminal(FILE *stream);
bool om_console_takes_escapes(FILE *stream);
// The width of the terminal on standard error, or 0.
size_t om_console_columns(void);
// `text` is UTF-8.
void om_console_print(FILE *stream, const char *text);

#endif
