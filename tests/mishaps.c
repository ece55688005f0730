// Preloaded into the program by test_nothing_lost.py, to make one system call go wrong.
//
//   MISHAP_CALLS    "disk" or "memory": which calls to count
//   MISHAP_AT       the number of the call that goes wrong
//   MISHAP_SIGNAL   raise this signal there, instead of failing
//   MISHAP_NAMED    act as a file system without O_TMPFILE
//
// It prints "mishap" when it strikes, so that the test knows when it has tried every call.
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool fails(const char *kind, int error) {
    static long calls;
    const char *counted = getenv("MISHAP_CALLS"), *at = getenv("MISHAP_AT");
    if (!counted || !at || strcmp(counted, kind) != 0 || ++calls != strtol(at, NULL, 10))
        return false;
    syscall(SYS_write, STDERR_FILENO, "mishap\n", 7);
    const char *signal = getenv("MISHAP_SIGNAL");
    if (signal)
        kill(getpid(), (int)strtol(signal, NULL, 10));
    errno = error;
    return !signal;
}

#define DISK_CALL(type, name, parameters, ...)                                                     \
    type name parameters {                                                                         \
        type(*real) parameters = (type(*) parameters)dlsym(RTLD_NEXT, #name);                      \
        return fails("disk", ENOSPC) ? -1 : real(__VA_ARGS__);                                     \
    }

DISK_CALL(ssize_t, write, (int file, const void *bytes, size_t size), file, bytes, size)
DISK_CALL(int, fsync, (int file), file)
DISK_CALL(int, rename, (const char *from, const char *to), from, to)
DISK_CALL(int, linkat, (int at, const char *from, int to_at, const char *to, int flags), at, from,
          to_at, to, flags)
DISK_CALL(ssize_t, copy_file_range,
          (int from, off_t *offset, int to, off_t *to_offset, size_t size, unsigned flags), from,
          offset, to, to_offset, size, flags)

int open(const char *path, int flags, ...) {
    bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    va_list rest;
    va_start(rest, flags);
    int mode = unnamed || flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    if (unnamed && getenv("MISHAP_NAMED")) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return openat(AT_FDCWD, path, flags, mode);
}

#ifdef MISHAP_MEMORY
// NOLINTBEGIN(bugprone-reserved-identifier)
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

void *malloc(size_t size) {
    return fails("memory", ENOMEM) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return fails("memory", ENOMEM) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size) {
    return fails("memory", ENOMEM) ? NULL : __libc_realloc(memory, size);
}
#endif
