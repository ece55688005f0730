#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "base/os_process.h"
#include "base/system.h"
#include "base/threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#elif defined(__linux__)
#include <sys/auxv.h>
#else
extern char **environ;
#endif

// macOS has other means for these, and Linux for the last.
#ifndef SOCK_CLOEXEC
#define SOCK_CLOEXEC 0
#endif
#ifndef MSG_NOSIGNAL
#define MSG_NOSIGNAL 0
#endif
#ifndef POSIX_SPAWN_CLOEXEC_DEFAULT
#define POSIX_SPAWN_CLOEXEC_DEFAULT 0
#endif

struct om_process {
    pid_t pid; // 0 once it is gone
    int socket;
};

// The library has an entry point, so the system's loader can run it as a program.
static om_paths loader_command(om_ctx *ctx, const char *library) {
    om_paths command = {0};
#ifdef __linux__
    Dl_info loader;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes addresses as numbers
    if (library && dladdr((const void *)getauxval(AT_BASE), &loader)) {
        OM_PUSH(ctx, command, loader.dli_fname);
        OM_PUSH(ctx, command, library);
    }
#else
    (void)ctx, (void)library;
#endif
    return command;
}

om_commands om_worker_commands(om_ctx *ctx) {
    const char *library = om_os_own_library(ctx);
    om_commands commands = {0};
    OM_PUSH(ctx, commands, loader_command(ctx, library));
    OM_PUSH(ctx, commands, om_program_command(ctx, library));
    return commands;
}

// Returns the status that waitpid gives.
static int reap(om_process *process) {
    int status = 0;
    if (!process->pid)
        return status;
    kill(process->pid, SIGKILL);
    while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(process->socket);
    process->pid = 0;
    return status;
}

static void release(void *process) {
    reap(process);
}

// Returns 0 or an errno.
static int spawn(pid_t *pid, char *const *words, int socket) {
    posix_spawn_file_actions_t streams;
    posix_spawnattr_t attributes;
    int error = posix_spawn_file_actions_init(&streams);
    if (error)
        return error;
    error = posix_spawnattr_init(&attributes);
    if (!error) {
        sigset_t none;
        sigemptyset(&none);
        posix_spawnattr_setsigmask(&attributes, &none);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_CLOEXEC_DEFAULT);
        error = posix_spawn_file_actions_adddup2(&streams, socket, STDIN_FILENO);
        for (int stream = STDOUT_FILENO; !error && stream <= STDERR_FILENO; stream++)
            error = posix_spawn_file_actions_addopen(&streams, stream, "/dev/null", O_WRONLY, 0);
        if (!error)
            error = posix_spawn(pid, words[0], &streams, &attributes, words, environ);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&streams);
    return error;
}

om_process *om_process_start(om_ctx *ctx, om_paths command) {
    char **words = OM_ARRAY(ctx, char *, command.count + 1);
    memcpy(words, command.items, command.count * sizeof *words);
    om_process *process = OM_NEW(ctx, om_process);
    om_defer(ctx, release, process);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
#ifdef SO_NOSIGPIPE
    setsockopt(ends[0], SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int));
#endif
    pid_t pid = 0;
    int error = spawn(&pid, words, ends[1]);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        errno = error;
        return NULL;
    }
    *process = (om_process){pid, ends[0]};
    return process;
}

static bool is_ready(const om_process *process, short event, double seconds) {
    struct pollfd watched = {.fd = process->socket, .events = event};
    return poll(&watched, 1, (int)(seconds * 1000) + 1) > 0;
}

static int64_t count_of(ssize_t moved) {
    return moved > 0 ? moved : moved < 0 && (errno == EINTR || errno == EAGAIN) ? 0 : -1;
}

// macOS refuses to move 2 GiB or more in one call.
enum { LARGEST_STEP = 1 << 30 };

int64_t om_process_send(om_process *process, const void *bytes, size_t size, double seconds) {
    if (!is_ready(process, POLLOUT, seconds))
        return 0;
    return count_of(
        send(process->socket, bytes, size < LARGEST_STEP ? size : LARGEST_STEP, MSG_NOSIGNAL));
}

int64_t om_process_receive(om_process *process, void *buffer, size_t size, double seconds) {
    return is_ready(process, POLLIN, seconds)
               ? count_of((ssize_t)om_sys_read(process->socket, buffer, size))
               : 0;
}

const char *om_process_end(om_process *process, om_ctx *ctx) {
    int status = reap(process);
    if (!WIFSIGNALED(status))
        return om_format(ctx, "exit status %d", WEXITSTATUS(status));
    int number = WTERMSIG(status);
    return om_format(ctx, "signal %d, %s", number,
                     number == SIGKILL ? "killed, perhaps for lack of memory" : strsignal(number));
}

// A model may run for ever, and then nothing reads from the parent's socket.
static void end_with_parent(void *unused) {
    (void)unused;
    for (pid_t parent = getppid(); getppid() == parent;)
        poll(NULL, 0, 100);
    _exit(1);
}

int om_worker_settle(const char *variable) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    // A sanitizer's handler would turn the runtime's crash into an exit status.
    signal(SIGSEGV, SIG_DFL);
    signal(SIGBUS, SIG_DFL);
    signal(SIGFPE, SIG_DFL);
    setenv(variable, "1", 1);
    om_thread_start(end_with_parent, NULL);
    return STDIN_FILENO;
}

bool om_worker_enter(om_ctx *ctx, const char *folder) {
    (void)ctx;
    return chdir(folder) == 0;
}
