// What each system's folder provides to the rest of base/, beside the functions that the other
// headers here declare. Unless they take a context, these return -1 or NULL and set errno.
#ifndef OM_BASE_SYSTEM_H
#define OM_BASE_SYSTEM_H

#include "base/os.h"

// ---- files.c ----

// For reading; "-" is standard input. A pipe without a writer is waited for only if `may_wait`.
int om_sys_open(const char *path, bool may_wait);
void om_sys_close(int descriptor);
bool om_sys_is_terminal(int descriptor);
// These may move less than `size`. Reading gives 0 at the end.
int64_t om_sys_read(int descriptor, void *buffer, size_t size);
int64_t om_sys_read_at(int descriptor, void *buffer, size_t size, uint64_t offset);
int64_t om_sys_write(int descriptor, const void *bytes, size_t size);
void *om_sys_map(int descriptor, size_t size);
void om_sys_unmap(void *mapping, size_t size);

// ---- draft.c ----

// A file that does not show at its path before the commit, and is gone without one; or a stream.
typedef struct om_draft om_draft;

om_draft *om_draft_open(om_ctx *ctx, const char *path);
void om_draft_write(om_draft *draft, om_str bytes);
// Lets the system append bytes of `from` by itself. Returns how many it did, which may be none.
uint64_t om_draft_copy(om_draft *draft, int from, uint64_t offset, uint64_t size);
// If the draft can have holes, and `from` has one at `offset`: returns where data goes on, and
// lowers `end` to where that stops. Else returns `offset`.
uint64_t om_draft_find_data(const om_draft *draft, int from, uint64_t offset, uint64_t *end);
void om_draft_add_hole(om_draft *draft, uint64_t size);
// As om_output_commit.
void om_draft_commit(om_draft *const *drafts, size_t count);

_Noreturn void om_fail_to_write(om_ctx *ctx, const char *path, int error);

// ---- spawn.c ----

typedef struct om_process om_process;
typedef OM_VEC(om_paths) om_commands;

// The ways to start a worker that may work here, best first.
om_commands om_worker_commands(om_ctx *ctx);
// The command that starts the onnxmend program as a worker: the one installed with `library`, or
// the running one if that is NULL. Empty if there is none.
om_paths om_program_command(om_ctx *ctx, const char *library);

// Its standard input leads to and from us, and its output nowhere. It ends with `ctx` at the
// latest. NULL, with errno, if it does not start.
om_process *om_process_start(om_ctx *ctx, om_paths command);
// These return how many bytes moved within `seconds`, or -1 if the process has ended.
int64_t om_process_send(om_process *process, const void *bytes, size_t size, double seconds);
int64_t om_process_receive(om_process *process, void *buffer, size_t size, double seconds);
// Kills it unless it is already dying, and says how it ended.
const char *om_process_end(om_process *process, om_ctx *ctx);

// In the worker: makes it end with its parent and crash quietly, and sets `variable` to 1. Returns
// the descriptor that leads to the parent.
int om_worker_settle(const char *variable);
bool om_worker_enter(om_ctx *ctx, const char *folder);

#endif
