#include "base/windows/win32.h"

#include <errno.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>

const om_os_customs om_os = {"/\\",
                             ";",
                             "",
                             ".dll",
                             ".exe",
                             .has_drives = true,
                             .ignores_case = true,
                             .quotes_double = true};

static om_os_info info_of(HANDLE handle) {
    DWORD type = GetFileType(handle);
    BY_HANDLE_FILE_INFORMATION facts;
    if (type != FILE_TYPE_DISK || !GetFileInformationByHandle(handle, &facts))
        // A pipe has no identity to ask for, so only one handle counts as the same.
        return (om_os_info){OM_OS_STREAM, .inode = (uintptr_t)handle,
                            .is_device = type == FILE_TYPE_CHAR};
    return (om_os_info){
        .kind = facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? OM_OS_FOLDER : OM_OS_FILE,
        .size = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow,
        .device = facts.dwVolumeSerialNumber,
        .inode = (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow,
    };
}

// Files in OneDrive are reparse points too, but do not stand for another name.
static bool is_link(const char *path) {
    HANDLE handle = om_open_shared(path, 0, OPEN_EXISTING,
                                   FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT);
    if (handle == INVALID_HANDLE_VALUE)
        return false;
    FILE_ATTRIBUTE_TAG_INFO tag;
    bool found = GetFileInformationByHandleEx(handle, FileAttributeTagInfo, &tag, sizeof tag);
    CloseHandle(handle);
    return found && tag.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT &&
           IsReparseTagNameSurrogate(tag.ReparseTag);
}

om_os_info om_os_stat(const char *path) {
    if (strcmp(path, "/dev/stdout") == 0)
        return info_of(GetStdHandle(STD_OUTPUT_HANDLE));
    // Opening a named pipe would use up its one connection.
    if (strcmp(path, "/dev/stdin") == 0 || om_str_starts(om_str_of(path), "\\\\.\\pipe\\"))
        return (om_os_info){.kind = OM_OS_STREAM};
    HANDLE handle = om_open_shared(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    om_os_info info = {.error = errno};
    if (handle != INVALID_HANDLE_VALUE) {
        info = info_of(handle);
        CloseHandle(handle);
    }
    info.is_link = info.kind != OM_OS_STREAM && is_link(path);
    return info;
}

om_os_info om_os_describe(int descriptor) {
    return info_of(om_handle_of(descriptor));
}

bool om_os_can_read(const char *path) {
    HANDLE handle = om_open_shared(path, GENERIC_READ, OPEN_EXISTING, 0);
    return handle != INVALID_HANDLE_VALUE && CloseHandle(handle);
}

// With forward slashes, so that real paths compare as on other systems.
const char *om_os_real_path(om_ctx *ctx, const char *path) {
    enum { LONGEST = 32768 };
    wchar_t *wide = malloc(LONGEST * sizeof *wide);
    HANDLE handle = wide ? om_open_shared(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS)
                         : INVALID_HANDLE_VALUE;
    if (wide && handle == INVALID_HANDLE_VALUE) {
        free(wide);
        return NULL;
    }
    char *real = NULL;
    if (wide) {
        // Some RAM disks and network drives cannot say.
        DWORD count = GetFinalPathNameByHandleW(handle, wide, LONGEST, 0);
        CloseHandle(handle);
        if (!count || count >= LONGEST) {
            free(wide);
            wide = om_wide_path(path);
        }
        real = wide ? om_narrow(wide) : NULL;
        free(wide);
    }
    real = om_own(ctx, real);
    for (char *at = real; (at = strchr(at, '\\'));)
        *at = '/';
    if (om_str_starts(om_str_of(real), "//?/UNC/"))
        return om_format(ctx, "//%s", real + strlen("//?/UNC/"));
    return real + (om_str_starts(om_str_of(real), "//?/") ? strlen("//?/") : 0);
}

const void *om_os_native_path(om_ctx *ctx, const char *path) {
    return om_own(ctx, om_wide_path(path));
}

struct om_folder {
    HANDLE search;
    WIN32_FIND_DATAW entry;
    bool is_taken; // `entry` has been handed out
    char name[3 * MAX_PATH];
};

om_folder *om_folder_open(const char *path) {
    size_t size = strlen(path) + sizeof "/*";
    char *pattern = malloc(size);
    if (pattern)
        snprintf(pattern, size, "%s%s*", path, om_str_ends(om_str_of(path), ":") ? "" : "/");
    wchar_t *wide = pattern ? om_wide_path(pattern) : NULL;
    om_folder *folder = wide ? calloc(1, sizeof *folder) : NULL;
    if (folder)
        folder->search = FindFirstFileW(wide, &folder->entry);
    int error = !folder ? ENOMEM : folder->search == INVALID_HANDLE_VALUE ? om_last_error() : 0;
    free(pattern);
    free(wide);
    if (!error)
        return folder;
    free(folder);
    errno = error;
    return NULL;
}

const char *om_folder_next(om_folder *folder) {
    while (!folder->is_taken || FindNextFileW(folder->search, &folder->entry)) {
        folder->is_taken = true;
        WideCharToMultiByte(CP_UTF8, 0, folder->entry.cFileName, -1, folder->name,
                            sizeof folder->name, NULL, NULL);
        if (strcmp(folder->name, ".") != 0 && strcmp(folder->name, "..") != 0)
            return folder->name;
    }
    return NULL;
}

void om_folder_close(om_folder *folder) {
    FindClose(folder->search);
    free(folder);
}

int om_sys_open(const char *path, bool may_wait) {
    (void)may_wait;
    HANDLE handle = om_standard_stream(strcmp(path, "-") == 0 ? "/dev/stdin" : path);
    if (!handle)
        handle = om_open_shared(path, GENERIC_READ, OPEN_EXISTING, 0);
    if (handle == INVALID_HANDLE_VALUE && errno == EACCES)
        errno = om_os_stat(path).kind == OM_OS_FOLDER ? EISDIR : EACCES;
    return om_descriptor_of(handle);
}

void om_sys_close(int descriptor) {
    _close(descriptor);
}

bool om_sys_is_terminal(int descriptor) {
    DWORD mode;
    return GetConsoleMode(om_handle_of(descriptor), &mode);
}

static DWORD one_step(size_t size) {
    return size < 16U << 20 ? (DWORD)size : 16U << 20;
}

static int64_t read_from(int descriptor, void *buffer, size_t size, OVERLAPPED *place) {
    DWORD got;
    if (ReadFile(om_handle_of(descriptor), buffer, one_step(size), &got, place))
        return got;
    return GetLastError() == ERROR_HANDLE_EOF || om_last_error() == EPIPE ? 0 : -1;
}

int64_t om_sys_read(int descriptor, void *buffer, size_t size) {
    return read_from(descriptor, buffer, size, NULL);
}

int64_t om_sys_read_at(int descriptor, void *buffer, size_t size, uint64_t offset) {
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    return read_from(descriptor, buffer, size, &place);
}

int64_t om_sys_write(int descriptor, const void *bytes, size_t size) {
    DWORD wrote;
    if (WriteFile(om_handle_of(descriptor), bytes, one_step(size), &wrote, NULL))
        return wrote;
    om_last_error();
    return -1;
}

void *om_sys_map(int descriptor, size_t size) {
    HANDLE section = CreateFileMappingW(om_handle_of(descriptor), NULL, PAGE_READONLY, 0, 0, NULL);
    if (!section)
        return NULL;
    void *mapping = MapViewOfFile(section, FILE_MAP_READ, 0, 0, size);
    CloseHandle(section);
    return mapping;
}

void om_sys_unmap(void *mapping, size_t size) {
    (void)size;
    UnmapViewOfFile(mapping);
}

// Unlocking pages that are not locked takes them out of the working set.
void om_os_release(const om_os_content *content) {
    if (content->mapped)
        VirtualUnlock((void *)content->bytes.ptr, content->bytes.len);
}
