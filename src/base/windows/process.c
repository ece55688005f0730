#include "base/os_process.h"
#include "base/windows/win32.h"

enum { LONGEST_PATH = 32768 };

const char *om_os_variable(om_ctx *ctx, const char *name) {
    const wchar_t *wide_name = om_own(ctx, om_wide(name));
    DWORD count = GetEnvironmentVariableW(wide_name, NULL, 0);
    wchar_t *value = OM_ARRAY(ctx, wchar_t, count + 1);
    GetEnvironmentVariableW(wide_name, value, count);
    return *value ? om_own(ctx, om_narrow(value)) : NULL;
}

static const char *module_path(om_ctx *ctx, HMODULE module) {
    wchar_t *path = OM_ARRAY(ctx, wchar_t, LONGEST_PATH);
    return GetModuleFileNameW(module, path, LONGEST_PATH) ? om_own(ctx, om_narrow(path)) : NULL;
}

const char *om_os_program(om_ctx *ctx) {
    return module_path(ctx, NULL);
}

const char *om_os_own_library(om_ctx *ctx) {
    HMODULE own = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                           GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       (const void *)&om_os, &own);
    return own == GetModuleHandleW(NULL) ? NULL : module_path(ctx, own);
}

double om_os_clock(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

om_os_function om_os_library_function(om_ctx *ctx, const char *path, const char *name,
                                      const char **reason) {
    // The flag makes it find its own dependencies beside itself.
    HMODULE library =
        LoadLibraryExW(om_os_native_path(ctx, path), NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
    FARPROC function = library ? GetProcAddress(library, name) : NULL;
    DWORD error = GetLastError();
    if (!function && error == ERROR_MOD_NOT_FOUND)
        *reason = "a library that it needs is missing, usually the Visual C++ runtime";
    else if (!function)
        *reason = om_format(ctx, "Windows error %lu", error);
    return (om_os_function)function;
}
