// Between our UTF-8 and errno, and Windows' own text and errors.
#ifndef OM_BASE_WINDOWS_WIN32_H
#define OM_BASE_WINDOWS_WIN32_H

#include "base/system.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

// These three give memory to free, or NULL and errno.
wchar_t *om_wide(const char *text);
// Absolute, and in the form that may be longer than 260 characters if it has to be.
wchar_t *om_wide_path(const char *path);
char *om_narrow(const wchar_t *text);
// Hands one of their results to the context. Fails on NULL.
void *om_own(om_ctx *ctx, void *text);

// GetLastError as an errno, which it also sets.
int om_last_error(void);
HANDLE om_handle_of(int descriptor);
// Takes over the handle. -1 for INVALID_HANDLE_VALUE.
int om_descriptor_of(HANDLE handle);
// CreateFileW on a UTF-8 path. Others may meanwhile read, write, rename and delete the file.
HANDLE om_open_shared(const char *path, DWORD access, DWORD disposition, DWORD flags);
// A copy of the standard stream that a name such as /dev/stdout stands for, or NULL.
HANDLE om_standard_stream(const char *path);

#endif
