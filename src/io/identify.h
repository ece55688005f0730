// Tells the user what a file is, when it is not a model.
#ifndef OM_IO_IDENTIFY_H
#define OM_IO_IDENTIFY_H

#include "io/model.h"

// Its path, or words for a file without one.
const char *om_file_label(const om_file *file);
// Fails unless the outermost message is whole and has a graph.
void om_file_expect_model(om_ctx *ctx, const om_file *file);
// For a file that stops making sense at `at`, in `part`.
_Noreturn void om_file_refuse(om_ctx *ctx, const om_file *file, const char *part, const char *at);

#endif
