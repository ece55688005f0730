// A draft has a hidden name and is marked for deletion, so that it goes when its process does,
// however that ends. The commit takes the mark off and renames it.
#include "base/os_output.h"
#include "base/path.h"
#include "base/windows/win32.h"

#include <errno.h>

enum { NAME_TRIES = 1000 };

struct om_draft {
    om_ctx *ctx;
    const char *path;
    const wchar_t *place, *hidden; // `hidden` is NULL for a stream, and after the commit
    int descriptor;
};

static _Noreturn void fail_to_write(const om_draft *draft, int error) {
    om_fail_to_write(draft->ctx, draft->path, error);
}

static void close_draft(om_draft *draft) {
    if (draft->descriptor >= 0)
        om_sys_close(draft->descriptor);
    draft->descriptor = -1;
}

static void release(void *resource) {
    om_draft *draft = resource;
    close_draft(draft);
    if (draft->hidden)
        DeleteFileW(draft->hidden);
}

static const char *hidden_name(const om_draft *draft, const char *purpose, int attempt) {
    return om_path_join(
        draft->ctx, om_path_folder(draft->ctx, draft->path),
        om_format(draft->ctx, ".onnxmend-%s%lu-%d", purpose, GetCurrentProcessId(), attempt));
}

static bool mark_for_deletion(HANDLE handle, bool marked) {
    FILE_DISPOSITION_INFO disposition = {marked};
    return SetFileInformationByHandle(handle, FileDispositionInfo, &disposition,
                                      sizeof disposition);
}

// The access list of the file that the draft is to replace, or NULL.
static void *earlier_rights(const om_draft *draft) {
    DWORD size = 0;
    GetFileSecurityW(draft->place, DACL_SECURITY_INFORMATION, NULL, 0, &size);
    void *rights = om_alloc(draft->ctx, size, 1);
    return size && GetFileSecurityW(draft->place, DACL_SECURITY_INFORMATION, rights, size, &size)
               ? rights
               : NULL;
}

static HANDLE create_hidden(om_draft *draft) {
    if (om_os_stat(draft->path).kind == OM_OS_FOLDER)
        fail_to_write(draft, EISDIR);
    SECURITY_ATTRIBUTES rights = {sizeof rights, earlier_rights(draft), FALSE};
    for (int attempt = 0; attempt < NAME_TRIES; attempt++) {
        const wchar_t *name = om_os_native_path(draft->ctx, hidden_name(draft, "", attempt));
        HANDLE handle = CreateFileW(name, GENERIC_WRITE | DELETE, 0, &rights, CREATE_NEW,
                                    FILE_ATTRIBUTE_NORMAL, NULL);
        if (handle != INVALID_HANDLE_VALUE) {
            draft->hidden = name;
            mark_for_deletion(handle, true);
            return handle;
        }
        // A name that is marked for deletion is refused as if for lack of rights.
        if (om_last_error() != EEXIST && errno != EACCES && errno != EBUSY)
            break;
    }
    fail_to_write(draft, errno);
}

om_draft *om_draft_open(om_ctx *ctx, const char *path) {
    om_draft *draft = OM_NEW(ctx, om_draft);
    *draft = (om_draft){ctx, path, om_os_native_path(ctx, path), .descriptor = -1};
    HANDLE handle = om_standard_stream(strcmp(path, "-") == 0 ? "/dev/stdout" : path);
    if (!handle)
        handle = om_os_is_stream(path) ? om_open_shared(path, GENERIC_WRITE, OPEN_EXISTING, 0)
                                       : create_hidden(draft);
    draft->descriptor = om_descriptor_of(handle);
    int error = errno;
    // Deferred last, so that it runs while the names still live.
    om_defer(ctx, release, draft);
    if (draft->descriptor < 0)
        fail_to_write(draft, error);
    return draft;
}

void om_draft_write(om_draft *draft, om_str bytes) {
    for (size_t done = 0; done < bytes.len;) {
        int64_t wrote = om_sys_write(draft->descriptor, bytes.ptr + done, bytes.len - done);
        if (wrote < 0)
            fail_to_write(draft, errno);
        done += (size_t)wrote;
    }
}

// Here everything is copied through memory, holes too.
uint64_t om_draft_copy(om_draft *draft, int from, uint64_t offset, uint64_t size) {
    (void)draft, (void)from, (void)offset, (void)size;
    return 0;
}

uint64_t om_draft_find_data(const om_draft *draft, int from, uint64_t offset, uint64_t *end) {
    (void)draft, (void)from, (void)end;
    return offset;
}

void om_draft_add_hole(om_draft *draft, uint64_t size) {
    HANDLE handle = om_handle_of(draft->descriptor);
    if (!SetFilePointerEx(handle, (LARGE_INTEGER){.QuadPart = (LONGLONG)size}, NULL, FILE_END) ||
        !SetEndOfFile(handle))
        fail_to_write(draft, om_last_error());
}

// A file that is open or mapped, as the model is in a repair in place, cannot be replaced. But it
// can step aside, and then goes once it is closed. Returns 0 or an errno.
static int displace(const om_draft *draft, const wchar_t *aside) {
    if (!MoveFileExW(draft->place, aside, 0))
        return om_last_error();
    if (!MoveFileExW(draft->hidden, draft->place, MOVEFILE_WRITE_THROUGH)) {
        int error = om_last_error();
        MoveFileExW(aside, draft->place, 0);
        return error;
    }
    SetFileAttributesW(aside, FILE_ATTRIBUTE_HIDDEN);
    HANDLE old =
        CreateFileW(aside, DELETE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                    OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    if (old != INVALID_HANDLE_VALUE)
        CloseHandle(old);
    return 0;
}

// `aside` is NULL if the place must be new.
static int place(om_draft *draft, const wchar_t *aside) {
    DWORD earlier = GetFileAttributesW(draft->place);
    mark_for_deletion(om_handle_of(draft->descriptor), false);
    close_draft(draft);
    DWORD flags = MOVEFILE_WRITE_THROUGH | (aside ? MOVEFILE_REPLACE_EXISTING : 0);
    int error = MoveFileExW(draft->hidden, draft->place, flags) ? 0 : om_last_error();
    if (aside && (error == EACCES || error == EBUSY))
        error = displace(draft, aside);
    if (error)
        return error;
    draft->hidden = NULL;
    if (earlier != INVALID_FILE_ATTRIBUTES && earlier & FILE_ATTRIBUTE_READONLY)
        SetFileAttributesW(draft->place, FILE_ATTRIBUTE_READONLY);
    return 0;
}

void om_draft_commit(om_draft *const *drafts, size_t count) {
    om_draft *last = drafts[count - 1];
    if (!last->hidden) {
        close_draft(last);
        return;
    }
    const char *aside = hidden_name(last, "old-", 0);
    for (int attempt = 1; attempt < NAME_TRIES && om_os_stat(aside).error != ENOENT; attempt++)
        aside = hidden_name(last, "old-", attempt);
    const wchar_t *wide_aside = om_os_native_path(last->ctx, aside);
    for (size_t i = 0; i < count; i++)
        if (!FlushFileBuffers(om_handle_of(drafts[i]->descriptor)))
            fail_to_write(drafts[i], om_last_error());
    for (size_t i = 0; i < count; i++) {
        om_draft *draft = drafts[i];
        int error = place(draft, draft == last ? wide_aside : NULL);
        if (!error)
            continue;
        while (i > 0)
            DeleteFileW(drafts[--i]->place);
        fail_to_write(draft, error);
    }
}
