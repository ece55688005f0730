// A message is its length and its bytes. The first request is the working folder, and its answer
// shows that the worker is of this release.
#include "base/worker.h"

#include "base/os_process.h"
#include "base/path.h"
#include "base/system.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define GREETING "onnxmend " OM_VERSION
// In seconds: for starting, and between two looks at the clock and the interrupt.
#define START_LIMIT 60.0
#define GLANCE 0.1

struct om_worker {
    om_process *process;
};

// One side of one exchange. The worker's side has no `process`, and blocks on its `descriptor`.
typedef struct channel {
    om_ctx *ctx;
    om_process *process;
    int descriptor;
    om_worker_wait wait;
    double start, next_tick;
    bool late;
} channel;

// How many bytes moved; negative once the other side is gone or late.
static int64_t move_some(channel *link, char *bytes, size_t size, bool sending) {
    if (!link->process) {
        int64_t moved = sending ? om_sys_write(link->descriptor, bytes, size)
                                : om_sys_read(link->descriptor, bytes, size);
        return moved ? moved : -1;
    }
    om_heed_interrupt(link->ctx);
    double waited = om_os_clock() - link->start, patience = fmin(link->wait.limit - waited, GLANCE);
    link->late = patience <= 0;
    if (link->late)
        return -1;
    if (link->wait.tick && waited >= link->next_tick) {
        link->wait.tick(link->wait.user, waited);
        link->next_tick = waited + 1;
    }
    return sending ? om_process_send(link->process, bytes, size, patience)
                   : om_process_receive(link->process, bytes, size, patience);
}

static bool move_all(channel *link, void *bytes, size_t size, bool sending) {
    for (size_t done = 0; done < size;) {
        int64_t moved = move_some(link, (char *)bytes + done, size - done, sending);
        if (moved < 0)
            return false;
        done += (size_t)moved;
    }
    return true;
}

static bool send_message(channel *link, om_str head, om_str body) {
    size_t size = head.len + body.len;
    return move_all(link, &size, sizeof size, true) &&
           move_all(link, (void *)head.ptr, head.len, true) &&
           move_all(link, (void *)body.ptr, body.len, true);
}

static bool receive_message(channel *link, om_str *message) {
    size_t size = 0;
    if (!move_all(link, &size, sizeof size, false))
        return false;
    char *bytes = om_alloc(link->ctx, size, 1);
    *message = (om_str){bytes, size};
    return move_all(link, bytes, size, false);
}

om_worker_end om_worker_ask(om_worker *worker, om_ctx *ctx, om_str head, om_str body,
                            om_worker_wait wait, om_str *reply) {
    channel link = {ctx, worker->process, .wait = wait, .start = om_os_clock(), .next_tick = 1};
    if (send_message(&link, head, body) && receive_message(&link, reply))
        return OM_WORKER_ANSWERED;
    *reply = om_str_of(om_process_end(worker->process, ctx));
    return link.late ? OM_WORKER_LATE : OM_WORKER_DIED;
}

om_paths om_program_command(om_ctx *ctx, const char *library) {
    // From the library's folder in a build, a wheel, and an installed tree.
    static const char *const PLACES[] = {".", "bin", "../bin", "../../bin"};
    const char *program = library ? NULL : om_os_program(ctx);
    for (size_t i = 0; library && !program && i < OM_COUNT(PLACES); i++) {
        const char *path = om_format(ctx, "%s/%s/onnxmend%s", om_path_folder(ctx, library),
                                     PLACES[i], om_os.program_ending);
        program = om_os_stat(path).kind == OM_OS_FILE ? path : NULL;
    }
    om_paths command = {0};
    if (program) {
        OM_PUSH(ctx, command, program);
        OM_PUSH(ctx, command, OM_WORKER_FLAG);
    }
    return command;
}

// Why it does not serve, or NULL.
static const char *try_command(om_ctx *ctx, om_worker *worker, om_paths command,
                               const char *folder) {
    worker->process = om_process_start(ctx, command);
    if (!worker->process)
        return om_os_reason(ctx, errno);
    om_str reply;
    if (om_worker_ask(worker, ctx, om_str_of(folder ? folder : ""), (om_str){0},
                      (om_worker_wait){.limit = START_LIMIT}, &reply) != OM_WORKER_ANSWERED)
        return reply.ptr;
    if (om_str_is(reply, GREETING))
        return NULL;
    om_process_end(worker->process, ctx);
    return "it is of another release";
}

om_worker *om_worker_start(om_ctx *ctx, const char *folder) {
    om_worker *worker = OM_NEW(ctx, om_worker);
    om_commands commands = om_worker_commands(ctx);
    const char *cause = "the onnxmend program is not installed with the library";
    for (size_t i = 0; i < commands.count; i++) {
        if (!commands.items[i].count)
            continue;
        const char *failure = try_command(ctx, worker, commands.items[i], folder);
        if (!failure)
            return worker;
        cause = om_format(ctx, "%s: %s", commands.items[i].items[0], failure);
    }
    om_fail(ctx, OM_ERROR_IO, "cannot start a process for ONNX Runtime: %s", cause);
}

typedef struct service {
    om_worker_job job;
    int descriptor;
    void *state; // NULL before the greeting
    om_ctx *lasting;
} service;

static void answer_one(om_ctx *scratch, void *argument) {
    service *self = argument;
    channel link = {scratch, .descriptor = self->descriptor};
    om_str request, reply = om_str_of(GREETING);
    if (!receive_message(&link, &request))
        _Exit(0);
    if (self->state)
        reply = self->job.answer(self->state, scratch, request);
    else if (!request.len || om_worker_enter(scratch, om_cstr(scratch, request)))
        self->state = self->job.start(self->lasting);
    if (!self->state || !send_message(&link, reply, (om_str){0}))
        _Exit(1);
}

static void answer_all(om_ctx *ctx, void *argument) {
    for (;;) {
        om_ctx *scratch = om_ctx_new();
        if (!scratch || om_try(scratch, answer_one, argument) != OM_OK)
            om_fail(ctx, OM_ERROR_MEMORY, "out of memory");
        om_ctx_free(scratch);
    }
}

_Noreturn void om_worker_serve(om_worker_job job) {
    service self = {job, om_worker_settle(job.variable), .lasting = om_ctx_new()};
    if (self.lasting && self.descriptor >= 0)
        om_try(self.lasting, answer_all, &self);
    _Exit(1);
}
