#include "base/windows/win32.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <wchar.h>

wchar_t *om_wide(const char *text) {
    int count = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = calloc((size_t)count + 1, sizeof *wide);
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

char *om_narrow(const wchar_t *text) {
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = calloc((size_t)size + 1, 1);
    if (narrow)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, size, NULL, NULL);
    return narrow;
}

wchar_t *om_wide_path(const char *path) {
    // A folder's path must leave room for a file name.
    enum { LONGEST_PLAIN = MAX_PATH - 16, PREFIX_ROOM = 8 };
    wchar_t *given = om_wide(path);
    DWORD count = given ? GetFullPathNameW(given, 0, NULL, NULL) : 0;
    wchar_t *full = count ? calloc(count + PREFIX_ROOM, sizeof *full) : NULL;
    if (!full)
        return given;
    wchar_t *plain = full + PREFIX_ROOM;
    GetFullPathNameW(given, count, plain, NULL);
    free(given);
    const wchar_t *prefix = L"";
    if (count > LONGEST_PLAIN && plain[0] != L'\\') {
        prefix = L"\\\\?\\";
    } else if (count > LONGEST_PLAIN && plain[2] != L'?' && plain[2] != L'.') {
        prefix = L"\\\\?\\UNC";
        plain++;
    }
    wmemmove(full + wcslen(prefix), plain, wcslen(plain) + 1);
    for (size_t i = 0; prefix[i]; i++)
        full[i] = prefix[i];
    return full;
}

void *om_own(om_ctx *ctx, void *text) {
    if (!text)
        om_fail(ctx, OM_ERROR_MEMORY, "out of memory");
    om_defer(ctx, free, text);
    return text;
}

int om_last_error(void) {
    static const struct {
        DWORD theirs;
        int ours;
    } ERRORS[] = {
        {ERROR_FILE_NOT_FOUND, ENOENT},  {ERROR_PATH_NOT_FOUND, ENOENT},
        {ERROR_INVALID_DRIVE, ENOENT},   {ERROR_INVALID_NAME, ENOENT},
        {ERROR_BAD_NETPATH, ENOENT},     {ERROR_DIRECTORY, ENOTDIR},
        {ERROR_ACCESS_DENIED, EACCES},   {ERROR_SHARING_VIOLATION, EBUSY},
        {ERROR_LOCK_VIOLATION, EBUSY},   {ERROR_USER_MAPPED_FILE, EBUSY},
        {ERROR_FILE_EXISTS, EEXIST},     {ERROR_ALREADY_EXISTS, EEXIST},
        {ERROR_DISK_FULL, ENOSPC},       {ERROR_HANDLE_DISK_FULL, ENOSPC},
        {ERROR_WRITE_PROTECT, EROFS},    {ERROR_NOT_ENOUGH_MEMORY, ENOMEM},
        {ERROR_OUTOFMEMORY, ENOMEM},     {ERROR_BROKEN_PIPE, EPIPE},
        {ERROR_NO_DATA, EPIPE},          {ERROR_FILENAME_EXCED_RANGE, ENAMETOOLONG},
        {ERROR_FILE_TOO_LARGE, EFBIG},   {ERROR_TOO_MANY_OPEN_FILES, EMFILE},
        {ERROR_BAD_EXE_FORMAT, ENOEXEC},
    };
    DWORD error = GetLastError();
    errno = EIO;
    for (size_t i = 0; i < OM_COUNT(ERRORS); i++)
        if (ERRORS[i].theirs == error)
            errno = ERRORS[i].ours;
    return errno;
}

HANDLE om_handle_of(int descriptor) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the C library gives handles as numbers
    return (HANDLE)_get_osfhandle(descriptor);
}

int om_descriptor_of(HANDLE handle) {
    if (handle == INVALID_HANDLE_VALUE)
        return -1;
    int descriptor = _open_osfhandle((intptr_t)handle, _O_BINARY | _O_NOINHERIT);
    if (descriptor < 0)
        CloseHandle(handle);
    return descriptor;
}

HANDLE om_open_shared(const char *path, DWORD access, DWORD disposition, DWORD flags) {
    wchar_t *wide = om_wide_path(path);
    if (!wide)
        return INVALID_HANDLE_VALUE;
    HANDLE handle =
        CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                    disposition, flags, NULL);
    int error = om_last_error();
    free(wide);
    errno = error;
    return handle;
}

HANDLE om_standard_stream(const char *path) {
    static const struct {
        const char *name;
        DWORD which;
    } STREAMS[] = {{"/dev/stdin", STD_INPUT_HANDLE},
                   {"/dev/stdout", STD_OUTPUT_HANDLE},
                   {"/dev/stderr", STD_ERROR_HANDLE}};
    for (size_t i = 0; i < OM_COUNT(STREAMS); i++) {
        if (strcmp(path, STREAMS[i].name) != 0)
            continue;
        HANDLE self = GetCurrentProcess(), copy;
        if (DuplicateHandle(self, GetStdHandle(STREAMS[i].which), self, &copy, 0, FALSE,
                            DUPLICATE_SAME_ACCESS))
            return copy;
        errno = EBADF;
        return INVALID_HANDLE_VALUE;
    }
    return NULL;
}
