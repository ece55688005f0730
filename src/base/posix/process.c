#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "base/os_process.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

const char *om_os_variable(om_ctx *ctx, const char *name) {
    const char *value = getenv(name);
    return value && *value ? om_cstr(ctx, om_str_of(value)) : NULL;
}

const char *om_os_program(om_ctx *ctx) {
    char path[PATH_MAX];
#ifdef __APPLE__
    uint32_t size = sizeof path;
    return _NSGetExecutablePath(path, &size) == 0 ? om_os_real_path(ctx, path) : NULL;
#else
    ssize_t length = readlink("/proc/self/exe", path, sizeof path);
    return length > 0 ? om_cstr(ctx, (om_str){path, (size_t)length}) : NULL;
#endif
}

const char *om_os_own_library(om_ctx *ctx) {
    Dl_info own;
    if (!dladdr(&om_os, &own))
        return NULL;
#ifdef __linux__
    // The program goes by whatever name it was started under, so only its address tells it.
    Dl_info main;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes addresses as numbers
    if (dladdr((const void *)getauxval(AT_PHDR), &main) && main.dli_fbase == own.dli_fbase)
        return NULL;
#endif
    const char *path = om_os_real_path(ctx, own.dli_fname), *program = om_os_program(ctx);
    if (!path)
        return om_cstr(ctx, om_str_of(own.dli_fname));
    return program && strcmp(path, program) == 0 ? NULL : path;
}

double om_os_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

om_os_function om_os_library_function(om_ctx *ctx, const char *path, const char *name,
                                      const char **reason) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *address = library ? dlsym(library, name) : NULL;
    if (!address) {
        const char *error = dlerror();
        *reason = om_format(ctx, "%s", error ? error : "unknown error");
        return NULL;
    }
    om_os_function function;
    memcpy(&function, &address, sizeof function);
    return function;
}
