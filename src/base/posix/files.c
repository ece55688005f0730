#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "base/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define LIBRARY_ENDING ".*dylib"
#else
#define LIBRARY_ENDING ".so*"
#endif

const om_os_customs om_os = {"/", ":", "lib", LIBRARY_ENDING, .program_ending = ""};

// macOS refuses to move 2 GiB or more in one call.
static size_t one_step(size_t size) {
    return size < 1U << 30 ? size : 1U << 30;
}

static om_os_info info_of(const struct stat *status) {
    return (om_os_info){.kind = S_ISREG(status->st_mode)   ? OM_OS_FILE
                                : S_ISDIR(status->st_mode) ? OM_OS_FOLDER
                                                           : OM_OS_STREAM,
                        .size = (uint64_t)status->st_size,
                        .device = (uint64_t)status->st_dev,
                        .inode = (uint64_t)status->st_ino,
                        .is_device = S_ISCHR(status->st_mode)};
}

om_os_info om_os_stat(const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return (om_os_info){.error = errno};
    bool is_link = S_ISLNK(status.st_mode);
    om_os_info info =
        is_link && stat(path, &status) != 0 ? (om_os_info){.error = errno} : info_of(&status);
    info.is_link = is_link;
    return info;
}

om_os_info om_os_describe(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 ? info_of(&status) : (om_os_info){.error = errno};
}

bool om_os_can_read(const char *path) {
    return access(path, R_OK) == 0;
}

const char *om_os_real_path(om_ctx *ctx, const char *path) {
    char real[PATH_MAX];
    if (realpath(path, real))
        return om_cstr(ctx, om_str_of(real));
    if (errno == ENOMEM)
        om_fail(ctx, OM_ERROR_MEMORY, "out of memory");
    return NULL;
}

const void *om_os_native_path(om_ctx *ctx, const char *path) {
    (void)ctx;
    return path;
}

om_folder *om_folder_open(const char *path) {
    return (om_folder *)opendir(path);
}

const char *om_folder_next(om_folder *folder) {
    for (const struct dirent *entry; (entry = readdir((DIR *)folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

void om_folder_close(om_folder *folder) {
    closedir((DIR *)folder);
}

int om_sys_open(const char *path, bool may_wait) {
    if (strcmp(path, "-") == 0)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return open(path, O_RDONLY | O_CLOEXEC | (may_wait ? 0 : O_NONBLOCK));
}

void om_sys_close(int descriptor) {
    close(descriptor);
}

bool om_sys_is_terminal(int descriptor) {
    return isatty(descriptor);
}

int64_t om_sys_read(int descriptor, void *buffer, size_t size) {
    ssize_t moved;
    do
        moved = read(descriptor, buffer, one_step(size));
    while (moved < 0 && errno == EINTR);
    return moved;
}

int64_t om_sys_read_at(int descriptor, void *buffer, size_t size, uint64_t offset) {
    ssize_t moved;
    do
        moved = pread(descriptor, buffer, one_step(size), (off_t)offset);
    while (moved < 0 && errno == EINTR);
    return moved;
}

int64_t om_sys_write(int descriptor, const void *bytes, size_t size) {
    ssize_t moved;
    do
        moved = write(descriptor, bytes, one_step(size));
    while (moved < 0 && errno == EINTR);
    return moved;
}

void *om_sys_map(int descriptor, size_t size) {
    void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return mapping == MAP_FAILED ? NULL : mapping;
}

void om_sys_unmap(void *mapping, size_t size) {
    munmap(mapping, size);
}

void om_os_release(const om_os_content *content) {
    if (content->mapped)
        madvise((void *)content->bytes.ptr, content->bytes.len, MADV_DONTNEED);
}
