// Files that appear whole or not at all.
#ifndef OM_BASE_OS_OUTPUT_H
#define OM_BASE_OS_OUTPUT_H

#include "base/os.h"

typedef struct om_output om_output;

// Runs `job` in a context of its own, which is freed before any failure is passed on. Open outputs
// in such a job, so that a failure removes them at once.
void om_os_writing(om_ctx *ctx, void (*job)(om_ctx *, void *), void *argument);

// Nothing shows at `path` before the commit, and freeing the context without one leaves no trace.
// A pipe or a device is written directly; "-" is standard output.
om_output *om_output_open(om_ctx *ctx, const char *path);
void om_output_write(om_output *output, om_str bytes);
// The same, but bytes that lie in the mapping `from` go from file to file, past our memory.
void om_output_write_from(om_output *output, const om_os_content *from, om_str bytes);
// Appends the first `size` bytes of the file at `path`. Its holes stay holes.
void om_output_copy(om_output *output, const char *path, uint64_t size);
uint64_t om_output_size(const om_output *output);
// Puts all of them in place, in order, or none. The last replaces any file at its path; the others
// must be new.
void om_output_commit(om_output *const *outputs, size_t count);

// Whether om_output_open would write to `path` directly.
bool om_os_is_stream(const char *path);

#endif
