#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "base/os.h"

#include "base/inputs.h"
#include "base/limits.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Below this, a read is cheaper than a mapping, whose removal also stalls other threads.
enum { SMALLEST_MAPPING = 64 << 10 };

static om_os_info info_of(const struct stat *status) {
    return (om_os_info){.kind = S_ISREG(status->st_mode)   ? OM_OS_FILE
                                : S_ISDIR(status->st_mode) ? OM_OS_FOLDER
                                                           : OM_OS_STREAM,
                        .size = (uint64_t)status->st_size,
                        .device = (uint64_t)status->st_dev,
                        .inode = (uint64_t)status->st_ino};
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

bool om_os_same(om_os_info a, om_os_info b) {
    return a.kind != OM_OS_MISSING && a.kind == b.kind && a.device == b.device &&
           a.inode == b.inode;
}

bool om_os_can_read(const char *path) {
    return access(path, R_OK) == 0;
}

const char *om_os_reason(om_ctx *ctx, int error) {
    char *reason = om_cstr(ctx, om_str_of(strerror(error)));
    reason[0] = (char)tolower((unsigned char)reason[0]);
    return reason;
}

const char *om_os_real_path(om_ctx *ctx, const char *path) {
    char real[PATH_MAX];
    if (realpath(path, real))
        return om_cstr(ctx, om_str_of(real));
    if (errno == ENOMEM)
        om_fail(ctx, OM_ERROR_MEMORY, "out of memory");
    return NULL;
}

static _Noreturn void fail_to_read(om_ctx *ctx, const char *path, int error) {
    if (error == ENOMEM)
        om_fail(ctx, OM_ERROR_MEMORY, "out of memory while reading %s", path);
    om_fail(ctx, OM_ERROR_IO, "cannot read %s: %s", path, om_os_reason(ctx, error));
}

// What a context must give back, however far the reading came.
typedef struct holdings {
    DIR *folder;
    int descriptor;
    void *mapping;
    size_t mapped;
    char *buffer;
} holdings;

static void give_back(void *resource) {
    holdings *held = resource;
    if (held->folder)
        closedir(held->folder);
    if (held->descriptor >= 0)
        close(held->descriptor);
    if (held->mapping)
        munmap(held->mapping, held->mapped);
    free(held->buffer);
}

static holdings *new_holdings(om_ctx *ctx) {
    holdings *held = OM_NEW(ctx, holdings);
    held->descriptor = -1;
    om_defer(ctx, give_back, held);
    return held;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

om_paths om_os_list(om_ctx *ctx, const char *folder) {
    holdings *held = new_holdings(ctx);
    held->folder = opendir(folder);
    if (!held->folder)
        fail_to_read(ctx, folder, errno);
    om_paths names = {0};
    for (struct dirent *entry; (entry = readdir(held->folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            OM_PUSH(ctx, names, om_cstr(ctx, om_str_of(entry->d_name)));
    closedir(held->folder);
    held->folder = NULL;
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, compare_names);
    return names;
}

static om_str read_to_end(om_ctx *ctx, holdings *held, const char *path, size_t expected) {
    size_t length = 0, capacity = 0;
    for (;;) {
        if (length == capacity) {
            if (length > OM_MAX_MESSAGE)
                om_fail(ctx, OM_ERROR_LIMIT, "%s is too large: a pipe may carry 2 GiB", path);
            capacity = capacity ? capacity * 2 : expected + 1;
            char *larger = realloc(held->buffer, capacity);
            if (!larger)
                fail_to_read(ctx, path, ENOMEM);
            held->buffer = larger;
        }
        ssize_t got = read(held->descriptor, held->buffer + length, capacity - length);
        if (got == 0)
            return (om_str){held->buffer, length};
        if (got > 0)
            length += (size_t)got;
        else if (errno != EINTR)
            fail_to_read(ctx, path, errno);
    }
}

om_os_content om_os_read(om_ctx *ctx, const char *path) {
    holdings *held = new_holdings(ctx);
    bool standard = strcmp(path, "-") == 0;
    held->descriptor =
        standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (held->descriptor < 0 || fstat(held->descriptor, &status) != 0)
        fail_to_read(ctx, path, errno);
    bool regular = S_ISREG(status.st_mode);
    if (S_ISCHR(status.st_mode) && isatty(held->descriptor))
        om_fail(ctx, OM_ERROR_IO, "cannot read %s: it is a terminal, not a file or a pipe", path);
    om_os_content content = {
        .descriptor = -1, .streamed = standard || !regular, .info = info_of(&status)};
    om_input_add(ctx, content.info, NULL);
    size_t size = regular ? (size_t)status.st_size : SMALLEST_MAPPING - 1;
    if (size >= SMALLEST_MAPPING) {
        void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, held->descriptor, 0);
        if (mapping != MAP_FAILED) {
            held->mapping = mapping;
            held->mapped = size;
            content.bytes = (om_str){mapping, size};
            content.descriptor = held->descriptor;
            content.mapped = true;
            return content;
        }
    }
    content.bytes = read_to_end(ctx, held, path, size);
    close(held->descriptor);
    held->descriptor = -1;
    return content;
}

void om_os_release(const om_os_content *content) {
    if (content->mapped)
        madvise((void *)content->bytes.ptr, content->bytes.len, MADV_DONTNEED);
}

bool om_os_read_part(const char *path, uint64_t offset, void *buffer, size_t size) {
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(descriptor, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    close(descriptor);
    return done == size;
}
