// The operating system's side of running other code: shared libraries and a child process.
#ifndef OM_BASE_OS_PROCESS_H
#define OM_BASE_OS_PROCESS_H

#include "base/os.h"

// NULL if the variable is unset or empty.
const char *om_os_variable(const char *name);
// The running program's file, or NULL.
const char *om_os_program(om_ctx *ctx);
// Appends the paths in `folder` that match the shell pattern, sorted. `folder` is taken literally.
void om_os_glob(om_ctx *ctx, const char *folder, const char *pattern, om_paths *paths);
// Seconds on a clock that never goes back.
double om_os_clock(void);

typedef void (*om_os_function)(void);
// Loads a shared library for good and returns one of its functions, or NULL and the reason.
om_os_function om_os_library_function(om_ctx *ctx, const char *path, const char *name,
                                      const char **reason);

// A copy of this process that answers requests. It prints nothing and leaves no core file.
typedef struct om_child om_child;

typedef struct om_child_job {
    // Runs in the child. `scratch` holds the request and the reply, and is freed after each.
    om_str (*answer)(void *state, om_ctx *scratch, om_str request);
    void *state;
    const char *folder;   // the child's working folder; NULL to keep ours
    const char *variable; // set to "1" in its environment; may be NULL
} om_child_job;

typedef struct om_child_wait {
    double limit;                            // seconds
    void (*tick)(void *user, double waited); // called about once a second
    void *user;
} om_child_wait;

typedef enum om_child_end { OM_CHILD_ANSWERED, OM_CHILD_DIED, OM_CHILD_LATE } om_child_end;

// The child is killed when `ctx` is freed.
om_child *om_child_start(om_ctx *ctx, om_child_job job);
// Sends `head` and `body` as one request. `reply`, in `ctx`, is the answer or the cause of death.
// A child that did not answer is gone.
om_child_end om_child_ask(om_child *child, om_ctx *ctx, om_str head, om_str body,
                          om_child_wait wait, om_str *reply);

#endif
