// A separate process that answers requests, so that a crash or a hang there is only an answer. It
// is started afresh, never forked: a copy of a host that has threads or a GPU is not safe to use.
#ifndef OM_BASE_WORKER_H
#define OM_BASE_WORKER_H

#include "base/str.h"

// The program's only argument when it is to be a worker.
#define OM_WORKER_FLAG "--worker"

typedef struct om_worker om_worker;

typedef struct om_worker_wait {
    double limit;                            // seconds
    void (*tick)(void *user, double waited); // called about once a second; may be NULL
    void *user;
} om_worker_wait;

typedef enum om_worker_end { OM_WORKER_ANSWERED, OM_WORKER_DIED, OM_WORKER_LATE } om_worker_end;

// It works in `folder` unless that is NULL, prints nothing, and is killed when `ctx` is freed.
om_worker *om_worker_start(om_ctx *ctx, const char *folder);
// Sends `head` and `body` as one request. `reply`, in `ctx`, is the answer or the cause of death.
// A worker that did not answer is gone.
om_worker_end om_worker_ask(om_worker *worker, om_ctx *ctx, om_str head, om_str body,
                            om_worker_wait wait, om_str *reply);

typedef struct om_worker_job {
    void *(*start)(om_ctx *ctx); // makes the state
    // `scratch` holds the request and the reply, and is freed after each.
    om_str (*answer)(void *state, om_ctx *scratch, om_str request);
    const char *variable; // set to 1 in the environment
} om_worker_job;

// The whole life of a worker.
_Noreturn void om_worker_serve(om_worker_job job);

#endif
