// The part of reading files that is the same on every system.
#include "base/inputs.h"
#include "base/limits.h"
#include "base/path.h"
#include "base/system.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

// Below this, a read is cheaper than a mapping, whose removal also stalls other threads.
enum { SMALLEST_MAPPING = 64 << 10 };

bool om_os_same(om_os_info a, om_os_info b) {
    return a.kind != OM_OS_MISSING && a.kind == b.kind && a.device == b.device &&
           a.inode == b.inode;
}

const char *om_os_reason(om_ctx *ctx, int error) {
    char *reason = om_cstr(ctx, om_str_of(strerror(error)));
    reason[0] = (char)tolower((unsigned char)reason[0]);
    return reason;
}

static _Noreturn void fail_to_read(om_ctx *ctx, const char *path, int error) {
    if (error == ENOMEM)
        om_fail(ctx, OM_ERROR_MEMORY, "out of memory while reading %s", path);
    om_fail(ctx, OM_ERROR_IO, "cannot read %s: %s", path, om_os_reason(ctx, error));
}

// What a context must give back, however far the reading came.
typedef struct holdings {
    om_folder *folder;
    int descriptor;
    void *mapping;
    size_t mapped;
    char *buffer;
} holdings;

static void give_back(void *resource) {
    holdings *held = resource;
    if (held->folder)
        om_folder_close(held->folder);
    if (held->descriptor >= 0)
        om_sys_close(held->descriptor);
    if (held->mapping)
        om_sys_unmap(held->mapping, held->mapped);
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

// Those that match `pattern`. False, with errno, if the folder cannot be read.
static bool list_names(om_ctx *ctx, const char *folder, const char *pattern, om_paths *names) {
    holdings *held = new_holdings(ctx);
    held->folder = om_folder_open(folder);
    if (!held->folder)
        return false;
    for (const char *name; (name = om_folder_next(held->folder));)
        if (om_path_matches(name, pattern))
            OM_PUSH(ctx, *names, om_cstr(ctx, om_str_of(name)));
    om_folder_close(held->folder);
    held->folder = NULL;
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, compare_names);
    return true;
}

om_paths om_os_list(om_ctx *ctx, const char *folder) {
    om_paths names = {0};
    if (!list_names(ctx, folder, "*", &names))
        fail_to_read(ctx, folder, errno);
    return names;
}

void om_os_glob(om_ctx *ctx, const char *folder, const char *pattern, om_paths *paths) {
    size_t length = strcspn(pattern, om_os.separators);
    const char *step = om_cstr(ctx, (om_str){pattern, length});
    om_paths names = {0};
    if (strpbrk(step, "*?"))
        list_names(ctx, *folder ? folder : ".", step, &names);
    else if (om_os_stat(om_path_join(ctx, folder, step)).kind != OM_OS_MISSING)
        OM_PUSH(ctx, names, step);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = om_path_join(ctx, folder, names.items[i]);
        if (pattern[length])
            om_os_glob(ctx, path, pattern + length + 1, paths);
        else
            OM_PUSH(ctx, *paths, path);
    }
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
        int64_t got = om_sys_read(held->descriptor, held->buffer + length, capacity - length);
        if (got == 0)
            return (om_str){held->buffer, length};
        if (got < 0)
            fail_to_read(ctx, path, errno);
        length += (size_t)got;
    }
}

om_os_content om_os_read(om_ctx *ctx, const char *path) {
    holdings *held = new_holdings(ctx);
    held->descriptor = om_sys_open(path, true);
    if (held->descriptor < 0)
        fail_to_read(ctx, path, errno);
    om_os_info info = om_os_describe(held->descriptor);
    if (info.is_device && om_sys_is_terminal(held->descriptor))
        om_fail(ctx, OM_ERROR_IO, "cannot read %s: it is a terminal, not a file or a pipe", path);
    if (info.size >= SIZE_MAX / 2)
        om_fail(ctx, OM_ERROR_LIMIT, "%s is too large for a 32-bit program", path);
    bool regular = info.kind == OM_OS_FILE;
    om_os_content content = {
        .descriptor = -1, .streamed = strcmp(path, "-") == 0 || !regular, .info = info};
    om_input_add(ctx, info, NULL);
    size_t size = regular ? (size_t)info.size : SMALLEST_MAPPING - 1;
    held->mapping = size >= SMALLEST_MAPPING ? om_sys_map(held->descriptor, size) : NULL;
    if (held->mapping) {
        held->mapped = size;
        content.bytes = (om_str){held->mapping, size};
        content.descriptor = held->descriptor;
        content.mapped = true;
        return content;
    }
    content.bytes = read_to_end(ctx, held, path, size);
    om_sys_close(held->descriptor);
    held->descriptor = -1;
    return content;
}

bool om_os_read_part(const char *path, uint64_t offset, void *buffer, size_t size) {
    int descriptor = om_sys_open(path, false);
    if (descriptor < 0)
        return false;
    size_t done = 0;
    while (done < size) {
        int64_t got = om_sys_read_at(descriptor, (char *)buffer + done, size - done, offset + done);
        if (got <= 0)
            break;
        done += (size_t)got;
    }
    om_sys_close(descriptor);
    return done == size;
}
