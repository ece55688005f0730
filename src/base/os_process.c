// NOLINTNEXTLINE(bugprone-reserved-identifier): the C library's own switch
#define _DEFAULT_SOURCE
#include "base/os_process.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

const char *om_os_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *om_os_program(om_ctx *ctx) {
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path);
    return length > 0 ? om_cstr(ctx, (om_str){path, (size_t)length}) : NULL;
}

static void release_matches(void *matches) {
    globfree(matches);
}

void om_os_glob(om_ctx *ctx, const char *folder, const char *pattern, om_paths *paths) {
    om_text text = {.ctx = ctx};
    for (const char *at = folder; *at; at++) {
        if (strchr("*?[\\", *at))
            om_text_add(&text, om_str_of("\\"));
        om_text_add(&text, (om_str){at, 1});
    }
    om_text_printf(&text, "/%s", pattern);
    glob_t *matches = OM_NEW(ctx, glob_t);
    if (glob(om_text_cstr(&text), 0, NULL, matches) != 0)
        return;
    om_defer(ctx, release_matches, matches);
    for (size_t i = 0; i < matches->gl_pathc; i++)
        OM_PUSH(ctx, *paths, matches->gl_pathv[i]);
}

double om_os_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

om_os_function om_os_library_function(om_ctx *ctx, const char *path, const char *name,
                                      const char **reason) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *address = library ? dlsym(library, name) : NULL;
    if (!address) {
        const char *error = dlerror();
        *reason = om_format(ctx, "%s", error ? error : "unknown error");
        return NULL;
    }
    om_os_function function;
    memcpy(&function, &address, sizeof function);
    return function;
}

struct om_child {
    pid_t pid; // 0 once it is gone
    int socket;
};

// One end of the socket during one exchange. The child's end has no `wait`, and blocks.
typedef struct channel {
    int socket;
    const om_child_wait *wait;
    double start, next_tick;
    om_ctx *ctx; // for interrupts; only with `wait`
    bool late;
} channel;

static bool await_ready(channel *link, short event) {
    while (link->wait) {
        om_heed_interrupt(link->ctx);
        double waited = om_os_clock() - link->start, left = link->wait->limit - waited;
        if (left <= 0) {
            link->late = true;
            return false;
        }
        if (waited >= link->next_tick) {
            link->wait->tick(link->wait->user, waited);
            link->next_tick = waited + 1;
        }
        struct pollfd watched = {.fd = link->socket, .events = event};
        if (poll(&watched, 1, left < 0.25 ? (int)(left * 1000) + 1 : 250) > 0)
            break;
    }
    return true;
}

static bool may_retry(ssize_t moved) {
    return moved < 0 && (errno == EINTR || errno == EAGAIN);
}

static bool send_all(channel *link, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        if (!await_ready(link, POLLOUT))
            return false;
        int flags = MSG_NOSIGNAL | (link->wait ? MSG_DONTWAIT : 0);
        ssize_t moved = send(link->socket, (const char *)bytes + done, size - done, flags);
        if (moved > 0)
            done += (size_t)moved;
        else if (!may_retry(moved))
            return false;
    }
    return true;
}

static bool receive_all(channel *link, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        if (!await_ready(link, POLLIN))
            return false;
        ssize_t moved = recv(link->socket, (char *)bytes + done, size - done, 0);
        if (moved > 0)
            done += (size_t)moved;
        else if (!may_retry(moved))
            return false;
    }
    return true;
}

static bool send_message(channel *link, om_str head, om_str body) {
    size_t size = head.len + body.len;
    return send_all(link, &size, sizeof size) && send_all(link, head.ptr, head.len) &&
           send_all(link, body.ptr, body.len);
}

static bool receive_message(channel *link, om_ctx *ctx, om_str *message) {
    size_t size = 0;
    if (!receive_all(link, &size, sizeof size))
        return false;
    char *bytes = om_alloc(ctx, size, 1);
    *message = (om_str){bytes, size};
    return receive_all(link, bytes, size);
}

typedef struct service {
    om_child_job job;
    channel link;
} service;

static void answer_one(om_ctx *scratch, void *argument) {
    service *self = argument;
    om_str request;
    if (!receive_message(&self->link, scratch, &request) ||
        !send_message(&self->link, self->job.answer(self->job.state, scratch, request),
                      (om_str){0}))
        _exit(0);
}

// The host's handlers, terminal and exit hooks are not the child's to use.
static void detach_from_host(const om_child_job *job) {
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP,  SIGQUIT, SIGSEGV,
                                  SIGBUS, SIGFPE,  SIGABRT, SIGILL};
    for (size_t i = 0; i < OM_COUNT(SIGNALS); i++)
        if (signal(SIGNALS[i], SIG_DFL) == SIG_IGN)
            signal(SIGNALS[i], SIG_IGN);
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int nowhere = open("/dev/null", O_RDWR);
    for (int stream = 0; nowhere >= 0 && stream <= 2; stream++)
        dup2(nowhere, stream);
    if (job->variable)
        setenv(job->variable, "1", 1);
    if (job->folder && chdir(job->folder) != 0)
        _exit(1);
}

static _Noreturn void serve(om_child_job job, int socket) {
    // A host without standard streams may have been given one of their numbers for the socket.
    service self = {job, {.socket = socket > 2 ? socket : fcntl(socket, F_DUPFD, 3)}};
    detach_from_host(&job);
    for (;;) {
        om_ctx *scratch = om_ctx_new();
        if (!scratch || om_try(scratch, answer_one, &self) != OM_OK)
            _exit(1);
        om_ctx_free(scratch);
    }
}

// Returns the status that waitpid gives. A child that is already dying keeps its own cause.
static int reap(om_child *child) {
    int status = 0;
    if (!child->pid)
        return status;
    kill(child->pid, SIGKILL);
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(child->socket);
    child->pid = 0;
    return status;
}

static void release_child(void *child) {
    reap(child);
}

om_child *om_child_start(om_ctx *ctx, om_child_job job) {
    om_child *child = OM_NEW(ctx, om_child);
    om_defer(ctx, release_child, child);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        om_fail(ctx, OM_ERROR_IO, "cannot start a child process: %s", strerror(errno));
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    pid_t pid = fork();
    int error = errno;
    if (pid == 0) {
        close(ends[0]);
        serve(job, ends[1]);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        om_fail(ctx, OM_ERROR_IO, "cannot start a child process: %s", strerror(error));
    }
    *child = (om_child){pid, ends[0]};
    return child;
}

static const char *describe_death(om_ctx *ctx, int status) {
    if (!WIFSIGNALED(status))
        return om_format(ctx, "exit status %d", WEXITSTATUS(status));
    int number = WTERMSIG(status);
    return om_format(ctx, "signal %d, %s", number,
                     number == SIGKILL ? "killed, perhaps for lack of memory" : strsignal(number));
}

om_child_end om_child_ask(om_child *child, om_ctx *ctx, om_str head, om_str body,
                          om_child_wait wait, om_str *reply) {
    channel link = {child->socket, &wait, om_os_clock(), .next_tick = 1, .ctx = ctx};
    if (send_message(&link, head, body) && receive_message(&link, ctx, reply))
        return OM_CHILD_ANSWERED;
    *reply = om_str_of(describe_death(ctx, reap(child)));
    return link.late ? OM_CHILD_LATE : OM_CHILD_DIED;
}
