// A draft grows as a file without a name, which even SIGKILL cannot leave behind. Where the file
// system has no such files, it has a hidden name, and interrupts wait until that is gone.
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "base/os_output.h"
#include "base/path.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COPY_STEP = 16 << 20, NAME_TRIES = 1000 };

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

struct om_draft {
    om_ctx *ctx;
    const char *path, *folder;
    const char *hidden; // its name until the commit, if it has one
    int descriptor;
    uint64_t written, most;
    sigset_t held; // the interrupts that we blocked
    bool direct;
};

static void hold_interrupts(om_draft *draft) {
    for (size_t i = 0; i < OM_COUNT(interrupts); i++) {
        struct sigaction action;
        if (sigaction(interrupts[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN)
            continue;
        sigset_t one, before;
        sigemptyset(&one);
        sigaddset(&one, interrupts[i]);
        pthread_sigmask(SIG_BLOCK, &one, &before);
        if (!sigismember(&before, interrupts[i]))
            sigaddset(&draft->held, interrupts[i]);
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

static void remove_hidden(om_draft *draft) {
    if (draft->hidden)
        unlink(draft->hidden);
    draft->hidden = NULL;
}

static void close_draft(void *resource) {
    om_draft *draft = resource;
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    draft->descriptor = -1;
    remove_hidden(draft);
    pthread_sigmask(SIG_UNBLOCK, &draft->held, NULL);
    sigemptyset(&draft->held);
}

static _Noreturn void fail_to_write(om_draft *draft, int error) {
    om_fail_to_write(draft->ctx, draft->path, error);
}

static int link_unnamed(const om_draft *draft, const char *path) {
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", draft->descriptor);
    return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

// Gives the open file a hidden name, or creates one with such a name.
static void name_hidden(om_draft *draft) {
    hold_interrupts(draft);
    for (int attempt = 0; attempt < NAME_TRIES; attempt++) {
        const char *name =
            om_format(draft->ctx, "%s/.onnxmend-%ld-%d", draft->folder, (long)getpid(), attempt);
        int result;
        if (draft->descriptor >= 0)
            result = link_unnamed(draft, name);
        else
            result = draft->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (result >= 0) {
            draft->hidden = name;
            return;
        }
        if (errno != EEXIST)
            break;
    }
    fail_to_write(draft, errno);
}

// Only root may give a file away; others can still keep a group that they belong to.
static void inherit_rights(int descriptor, const struct stat *earlier) {
    bool keeps_group = fchown(descriptor, earlier->st_uid, earlier->st_gid) == 0 ||
                       fchown(descriptor, (uid_t)-1, earlier->st_gid) == 0;
    // Another group gets no more than everybody had.
    mode_t mode = earlier->st_mode & 0777, others = mode & S_IRWXO;
    fchmod(descriptor, keeps_group ? mode : mode & (S_IRWXU | others << 3 | S_IRWXO));
}

static void open_temporary(om_draft *draft) {
    struct stat earlier;
    bool replaces = stat(draft->path, &earlier) == 0;
    if (replaces && S_ISDIR(earlier.st_mode))
        fail_to_write(draft, EISDIR);
#ifdef O_TMPFILE
    if (access("/proc/self/fd", X_OK) == 0)
        draft->descriptor = open(draft->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
#endif
    if (draft->descriptor < 0)
        name_hidden(draft);
    if (replaces)
        inherit_rights(draft->descriptor, &earlier);
    // Writing past this limit would kill the process, not fail.
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        draft->most = limit.rlim_cur;
}

om_draft *om_draft_open(om_ctx *ctx, const char *path) {
    om_draft *draft = OM_NEW(ctx, om_draft);
    *draft = (om_draft){.ctx = ctx, .descriptor = -1, .most = UINT64_MAX};
    sigemptyset(&draft->held);
    om_defer(ctx, close_draft, draft);
    draft->path = path;
    draft->folder = om_path_folder(ctx, path);
    draft->direct = om_os_is_stream(path);
    if (!draft->direct)
        open_temporary(draft);
    else if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        draft->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else
        draft->descriptor = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (draft->descriptor < 0)
        fail_to_write(draft, errno);
    return draft;
}

static void prepare_to_write(om_draft *draft, uint64_t size) {
    om_heed_interrupt(draft->ctx);
    if (size > draft->most - draft->written)
        fail_to_write(draft, EFBIG);
    if (draft->hidden && interrupted())
        fail_to_write(draft, EINTR);
}

// Sends what was written on to the disk, so that the final sync has little left to wait for.
static void count_written(om_draft *draft, size_t size) {
    uint64_t before = draft->written / COPY_STEP;
    draft->written += size;
#ifdef __linux__
    if (draft->written / COPY_STEP != before)
        sync_file_range(draft->descriptor, (off_t)(before * COPY_STEP), COPY_STEP,
                        SYNC_FILE_RANGE_WRITE);
#else
    (void)before;
#endif
}

void om_draft_write(om_draft *draft, om_str bytes) {
    prepare_to_write(draft, bytes.len);
    for (size_t done = 0; done < bytes.len;) {
        int64_t wrote = om_sys_write(draft->descriptor, bytes.ptr + done, bytes.len - done);
        if (wrote < 0)
            fail_to_write(draft, errno);
        done += (size_t)wrote;
    }
    count_written(draft, bytes.len);
}

uint64_t om_draft_copy(om_draft *draft, int from, uint64_t offset, uint64_t size) {
    uint64_t done = 0;
#ifdef __linux__
    while (done < size) {
        size_t step = size - done < COPY_STEP ? (size_t)(size - done) : COPY_STEP;
        prepare_to_write(draft, step);
        off_t position = (off_t)(offset + done);
        ssize_t copied = copy_file_range(from, &position, draft->descriptor, NULL, step, 0);
        if (copied <= 0)
            break;
        count_written(draft, (size_t)copied);
        done += (uint64_t)copied;
    }
#else
    (void)draft, (void)from, (void)offset, (void)size;
#endif
    return done;
}

uint64_t om_draft_find_data(const om_draft *draft, int from, uint64_t offset, uint64_t *end) {
#ifdef SEEK_DATA
    off_t data = lseek(from, (off_t)offset, SEEK_DATA);
    if (draft->direct || (data < 0 && errno != ENXIO))
        return offset;
    uint64_t start = data < 0 || (uint64_t)data > *end ? *end : (uint64_t)data;
    off_t hole = data < 0 ? -1 : lseek(from, data, SEEK_HOLE);
    if (hole > data && (uint64_t)hole < *end)
        *end = (uint64_t)hole;
    return start;
#else
    (void)draft, (void)from, (void)end;
    return offset;
#endif
}

void om_draft_add_hole(om_draft *draft, uint64_t size) {
    prepare_to_write(draft, size);
    draft->written += size;
    if (ftruncate(draft->descriptor, (off_t)draft->written) != 0 ||
        lseek(draft->descriptor, 0, SEEK_END) < 0)
        fail_to_write(draft, errno);
}

// Each of these returns 0 or an errno.
static int place_by_rename(om_draft *draft) {
    if (rename(draft->hidden, draft->path) != 0)
        return errno;
    draft->hidden = NULL;
    return 0;
}

static int place_new(om_draft *draft) {
    if (!draft->hidden)
        return link_unnamed(draft, draft->path) == 0 ? 0 : errno;
    if (link(draft->hidden, draft->path) == 0)
        return 0;
    // Some file systems have no links.
    return errno == EEXIST || access(draft->path, F_OK) == 0 ? EEXIST : place_by_rename(draft);
}

void om_draft_commit(om_draft *const *drafts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!drafts[i]->direct && fsync(drafts[i]->descriptor) != 0 && errno != EINVAL)
            fail_to_write(drafts[i], errno);
    }
    om_draft *last = drafts[count - 1];
    hold_interrupts(last);
    struct stat earlier;
    if (!last->direct && !last->hidden && lstat(last->path, &earlier) == 0)
        name_hidden(last);
    for (size_t i = 0; i < count && !last->direct; i++) {
        om_draft *draft = drafts[i];
        int error = draft == last && draft->hidden ? place_by_rename(draft) : place_new(draft);
        if (!error)
            continue;
        while (i > 0)
            unlink(drafts[--i]->path);
        fail_to_write(draft, error);
    }
    // No hidden name may be left when the first of them lets interrupts through.
    for (size_t i = 0; i < count; i++)
        remove_hidden(drafts[i]);
    for (size_t i = 0; i < count; i++)
        close_draft(drafts[i]);
}
