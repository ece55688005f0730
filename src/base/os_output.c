// An output grows as a file without a name, which even SIGKILL cannot leave behind. Where the file
// system has no such files, it has a hidden name, and interrupts wait until that is gone.
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "base/os_output.h"

#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096, BUFFER = 256 << 10, COPY_STEP = 16 << 20, NAME_TRIES = 1000 };

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

struct om_output {
    om_ctx *ctx;
    const char *path, *folder;
    const char *hidden; // its name until the commit, if it has one
    int descriptor;
    int source; // a file that is being copied
    char *buffer;
    size_t buffered;
    uint64_t written, most;
    sigset_t held; // the interrupts that we blocked
    bool direct;
};

static void hold_interrupts(om_output *output) {
    for (size_t i = 0; i < OM_COUNT(interrupts); i++) {
        struct sigaction action;
        if (sigaction(interrupts[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN)
            continue;
        sigset_t one, before;
        sigemptyset(&one);
        sigaddset(&one, interrupts[i]);
        pthread_sigmask(SIG_BLOCK, &one, &before);
        if (!sigismember(&before, interrupts[i]))
            sigaddset(&output->held, interrupts[i]);
    }
}

static bool interrupted(void) {
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < OM_COUNT(interrupts); i++)
        if (sigismember(&pending, interrupts[i]))
            return true;
    return false;
}

static void remove_hidden(om_output *output) {
    if (output->hidden)
        unlink(output->hidden);
    output->hidden = NULL;
}

static void close_output(void *resource) {
    om_output *output = resource;
    if (output->source >= 0)
        close(output->source);
    if (output->descriptor >= 0)
        close(output->descriptor);
    output->source = output->descriptor = -1;
    remove_hidden(output);
    pthread_sigmask(SIG_UNBLOCK, &output->held, NULL);
    sigemptyset(&output->held);
}

static _Noreturn void fail_to_write(om_output *output, int error) {
    om_fail(output->ctx, OM_ERROR_IO, "cannot write %s: %s", output->path,
            error == ENOENT ? "its folder does not exist" : om_os_reason(output->ctx, error));
}

bool om_os_is_stream(const char *path) {
    // These lead to a regular file when the shell redirects to one, and must not be replaced.
    static const char *const descriptors[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/"};
    for (size_t i = 0; i < OM_COUNT(descriptors); i++)
        if (om_str_starts(om_str_of(path), descriptors[i]))
            return true;
    return strcmp(path, "-") == 0 || om_os_stat(path).kind == OM_OS_STREAM;
}

static int link_unnamed(const om_output *output, const char *path) {
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", output->descriptor);
    return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

// Gives the open file a hidden name, or creates one with such a name.
static void name_hidden(om_output *output) {
    hold_interrupts(output);
    for (int attempt = 0; attempt < NAME_TRIES; attempt++) {
        const char *name =
            om_format(output->ctx, "%s/.onnxmend-%ld-%d", output->folder, (long)getpid(), attempt);
        int result;
        if (output->descriptor >= 0)
            result = link_unnamed(output, name);
        else
            result = output->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (result >= 0) {
            output->hidden = name;
            return;
        }
        if (errno != EEXIST)
            break;
    }
    fail_to_write(output, errno);
}

// Only root may give a file away; others can still keep a group that they belong to.
static void inherit_rights(int descriptor, const struct stat *earlier) {
    bool keeps_group = fchown(descriptor, earlier->st_uid, earlier->st_gid) == 0 ||
                       fchown(descriptor, (uid_t)-1, earlier->st_gid) == 0;
    // Another group gets no more than everybody had.
    mode_t mode = earlier->st_mode & 0777, others = mode & S_IRWXO;
    fchmod(descriptor, keeps_group ? mode : mode & (S_IRWXU | others << 3 | S_IRWXO));
}

static void open_temporary(om_output *output) {
    struct stat earlier;
    bool replaces = stat(output->path, &earlier) == 0;
    if (replaces && S_ISDIR(earlier.st_mode))
        fail_to_write(output, EISDIR);
#ifdef O_TMPFILE
    if (access("/proc/self/fd", X_OK) == 0)
        output->descriptor = open(output->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
#endif
    if (output->descriptor < 0)
        name_hidden(output);
    if (replaces)
        inherit_rights(output->descriptor, &earlier);
    // Writing past this limit would kill the process, not fail.
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        output->most = limit.rlim_cur;
}

om_output *om_output_open(om_ctx *ctx, const char *path) {
    om_output *output = OM_NEW(ctx, om_output);
    *output = (om_output){.ctx = ctx, .descriptor = -1, .source = -1, .most = UINT64_MAX};
    sigemptyset(&output->held);
    om_defer(ctx, close_output, output);
    output->path = om_cstr(ctx, om_str_of(path));
    output->folder = om_path_folder(ctx, path);
    output->buffer = om_alloc(ctx, BUFFER, 1);
    output->direct = om_os_is_stream(path);
    if (!output->direct)
        open_temporary(output);
    else if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        output->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else
        output->descriptor = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (output->descriptor < 0)
        fail_to_write(output, errno);
    return output;
}

static void prepare_to_write(om_output *output, uint64_t size) {
    om_heed_interrupt(output->ctx);
    if (size > output->most - output->written)
        fail_to_write(output, EFBIG);
    if (output->hidden && interrupted())
        fail_to_write(output, EINTR);
}

// Sends what was written on to the disk, so that the final sync has little left to wait for.
static void count_written(om_output *output, size_t size) {
    uint64_t before = output->written / COPY_STEP;
    output->written += size;
#ifdef SYNC_FILE_RANGE_WRITE
    if (output->written / COPY_STEP != before)
        sync_file_range(output->descriptor, (off_t)(before * COPY_STEP), COPY_STEP,
                        SYNC_FILE_RANGE_WRITE);
#else
    (void)before;
#endif
}

static void flush(om_output *output) {
    prepare_to_write(output, output->buffered);
    for (size_t done = 0; done < output->buffered;) {
        ssize_t wrote = write(output->descriptor, output->buffer + done, output->buffered - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno != EINTR)
            fail_to_write(output, errno);
    }
    count_written(output, output->buffered);
    output->buffered = 0;
}

static size_t least(uint64_t wanted, size_t most) {
    return wanted < most ? (size_t)wanted : most;
}

void om_output_write(om_output *output, om_str bytes) {
    for (size_t done = 0; done < bytes.len;) {
        if (output->buffered == BUFFER)
            flush(output);
        size_t step = least(bytes.len - done, BUFFER - output->buffered);
        memcpy(output->buffer + output->buffered, bytes.ptr + done, step);
        output->buffered += step;
        done += step;
    }
}

// How much the kernel copied by itself; it cannot between some kinds of file.
static uint64_t copy_in_kernel(om_output *output, int from, uint64_t offset, uint64_t size) {
    uint64_t done = 0;
#ifdef __linux__
    flush(output);
    while (done < size) {
        size_t step = least(size - done, COPY_STEP);
        prepare_to_write(output, step);
        off_t position = (off_t)(offset + done);
        ssize_t copied = copy_file_range(from, &position, output->descriptor, NULL, step, 0);
        if (copied <= 0)
            break;
        count_written(output, (size_t)copied);
        done += (uint64_t)copied;
    }
#else
    (void)output, (void)from, (void)offset, (void)size;
#endif
    return done;
}

static void copy_data(om_output *output, int from, uint64_t offset, uint64_t size) {
    // The kernel can share or move whole pages. Shifted ones take it longer than they take us.
    bool in_step = (offset - om_output_size(output)) % PAGE == 0;
    uint64_t done = size >= BUFFER && in_step ? copy_in_kernel(output, from, offset, size) : 0;
    while (done < size) {
        if (output->buffered == BUFFER)
            flush(output);
        ssize_t got = pread(from, output->buffer + output->buffered,
                            least(size - done, BUFFER - output->buffered), (off_t)(offset + done));
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            om_fail(output->ctx, OM_ERROR_IO, "cannot write %s: reading the input failed: %s",
                    output->path, got ? om_os_reason(output->ctx, errno) : "it has become shorter");
        output->buffered += (size_t)got;
        done += (uint64_t)got;
    }
}

// Skips the hole at `offset` in both files, if there is one. Returns where data goes on, and sets
// `end` to where it stops.
static uint64_t skip_hole(om_output *output, int from, uint64_t offset, uint64_t *end) {
#ifdef SEEK_DATA
    off_t data = lseek(from, (off_t)offset, SEEK_DATA);
    if (output->direct || (data < 0 && errno != ENXIO))
        return offset;
    uint64_t start = data < 0 || (uint64_t)data > *end ? *end : (uint64_t)data;
    off_t hole = data < 0 ? -1 : lseek(from, data, SEEK_HOLE);
    if (hole > data && (uint64_t)hole < *end)
        *end = (uint64_t)hole;
    if (start > offset) {
        flush(output);
        prepare_to_write(output, start - offset);
        output->written += start - offset;
        if (ftruncate(output->descriptor, (off_t)output->written) != 0 ||
            lseek(output->descriptor, 0, SEEK_END) < 0)
            fail_to_write(output, errno);
    }
    return start;
#else
    (void)output, (void)from, (void)end;
    return offset;
#endif
}

static void copy(om_output *output, int from, uint64_t offset, uint64_t size) {
    for (uint64_t done = offset; done < offset + size;) {
        uint64_t end = offset + size;
        uint64_t start = size >= BUFFER ? skip_hole(output, from, done, &end) : done;
        copy_data(output, from, start, end - start);
        done = end;
    }
}

void om_output_write_from(om_output *output, const om_os_content *from, om_str bytes) {
    uintptr_t offset = (uintptr_t)bytes.ptr - (uintptr_t)from->bytes.ptr;
    if (from->mapped && offset < from->bytes.len && bytes.len >= 1024)
        copy(output, from->descriptor, offset, bytes.len);
    else
        om_output_write(output, bytes);
}

void om_output_copy(om_output *output, const char *path, uint64_t size) {
    output->source = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (output->source < 0)
        om_fail(output->ctx, OM_ERROR_IO, "cannot read %s: %s", path,
                om_os_reason(output->ctx, errno));
    copy(output, output->source, 0, size);
    close(output->source);
    output->source = -1;
}

uint64_t om_output_size(const om_output *output) {
    return output->written + output->buffered;
}

// Each of these returns 0 or an errno.
static int place_by_rename(om_output *output) {
    if (rename(output->hidden, output->path) != 0)
        return errno;
    output->hidden = NULL;
    return 0;
}

static int place_new(om_output *output) {
    if (!output->hidden)
        return link_unnamed(output, output->path) == 0 ? 0 : errno;
    if (link(output->hidden, output->path) == 0)
        return 0;
    // Some file systems have no links.
    return errno == EEXIST || access(output->path, F_OK) == 0 ? EEXIST : place_by_rename(output);
}

void om_output_commit(om_output *const *outputs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        flush(outputs[i]);
        if (!outputs[i]->direct && fsync(outputs[i]->descriptor) != 0 && errno != EINVAL)
            fail_to_write(outputs[i], errno);
    }
    om_output *last = outputs[count - 1];
    hold_interrupts(last);
    struct stat earlier;
    if (!last->direct && !last->hidden && lstat(last->path, &earlier) == 0)
        name_hidden(last);
    for (size_t i = 0; i < count && !last->direct; i++) {
        om_output *output = outputs[i];
        int error = output == last && output->hidden ? place_by_rename(output) : place_new(output);
        if (!error)
            continue;
        while (i > 0)
            unlink(outputs[--i]->path);
        fail_to_write(output, error);
    }
    // No hidden name may be left when the first of them lets interrupts through.
    for (size_t i = 0; i < count; i++)
        remove_hidden(outputs[i]);
    for (size_t i = 0; i < count; i++)
        close_output(outputs[i]);
}

void om_os_writing(om_ctx *ctx, void (*job)(om_ctx *, void *), void *argument) {
    om_ctx *scope = om_ctx_child(ctx);
    om_error error = om_try(scope, job, argument);
    char message[4096];
    snprintf(message, sizeof message, "%s", om_ctx_message(scope));
    om_ctx_free(scope);
    if (error != OM_OK)
        om_fail(ctx, error, "%s", message);
}
