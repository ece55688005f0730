#include "runtime/locate.h"

#include "base/os_process.h"
#include "base/path.h"

#define STEM "libonnxruntime."
#define IN_PACKAGES "onnxruntime/capi/" STEM "*"

// Where the library lies below a prefix such as /usr or a Python environment.
static const char *const BELOW_PREFIX[] = {
    "lib/python3*/site-packages/" IN_PACKAGES,
    "lib64/python3*/site-packages/" IN_PACKAGES,
    "lib/python3*/dist-packages/" IN_PACKAGES,
    "lib/" STEM "*",
    "lib64/" STEM "*",
    "lib/*-linux-gnu/" STEM "*",
};

static const char *const SYSTEM_PREFIXES[] = {"/usr/local", "/usr", "/opt/homebrew"};

// The release in a name such as libonnxruntime.so.1.24.4 or libonnxruntime.1.24.4.dylib, or NULL.
static const char *version_in_name(om_ctx *ctx, const char *path) {
    const char *name = om_path_name(path);
    const char *first = name + strcspn(name, "0123456789");
    size_t length = strspn(first, "0123456789.");
    if (length && first[length - 1] == '.')
        length--;
    return memchr(first, '.', length) ? om_cstr(ctx, (om_str){first, length}) : NULL;
}

static const char *first_library(om_ctx *ctx, const char *folder, const char *pattern) {
    om_paths found = {0};
    om_os_glob(ctx, folder, pattern, &found);
    for (size_t i = 0; i < found.count; i++) {
        const char *name = om_path_name(found.items[i]);
        if (strstr(name, ".so") || strstr(name, ".dylib"))
            return found.items[i];
    }
    return NULL;
}

static const char *in_prefix(om_ctx *ctx, const char *prefix) {
    const char *path = NULL;
    for (size_t i = 0; prefix && !path && i < OM_COUNT(BELOW_PREFIX); i++)
        path = first_library(ctx, prefix, BELOW_PREFIX[i]);
    return path;
}

static const char *in_folder(om_ctx *ctx, const char *folder) {
    return first_library(ctx, folder, STEM "*");
}

static const char *in_packages(om_ctx *ctx, const char *folder) {
    return first_library(ctx, folder, IN_PACKAGES);
}

// An environment that is on PATH without having been activated.
static const char *beside_python(om_ctx *ctx, const char *folder) {
    om_paths pythons = {0};
    om_os_glob(ctx, folder, "python3", &pythons);
    return pythons.count ? in_prefix(ctx, om_format(ctx, "%s/..", folder)) : NULL;
}

static const char *in_program_prefix(om_ctx *ctx) {
    const char *program = om_os_program(ctx);
    if (!program)
        return NULL;
    const char *prefix = om_path_folder(ctx, om_path_folder(ctx, program));
    const char *path = in_prefix(ctx, prefix);
    // `pip install --target` puts the packages beside bin/.
    return path ? path : in_packages(ctx, prefix);
}

// Variables that list folders, most specific first.
static const struct {
    const char *variable;
    const char *(*look)(om_ctx *ctx, const char *folder);
} LISTS[] = {
    {"VIRTUAL_ENV", in_prefix},     {"CONDA_PREFIX", in_prefix},      {"PYTHONPATH", in_packages},
    {"LD_LIBRARY_PATH", in_folder}, {"DYLD_LIBRARY_PATH", in_folder}, {"PATH", beside_python},
};

static const char *in_lists(om_ctx *ctx) {
    for (size_t i = 0; i < OM_COUNT(LISTS); i++) {
        const char *rest = om_os_variable(LISTS[i].variable);
        while (rest && *rest) {
            size_t length = strcspn(rest, ":");
            const char *path =
                length ? LISTS[i].look(ctx, om_cstr(ctx, (om_str){rest, length})) : NULL;
            if (path)
                return path;
            rest += length + (rest[length] == ':');
        }
    }
    return NULL;
}

static const char *search(om_ctx *ctx) {
    const char *path = in_program_prefix(ctx), *home = om_os_variable("HOME");
    if (!path)
        path = in_lists(ctx);
    if (!path && home)
        path = in_prefix(ctx, om_format(ctx, "%s/.local", home));
    for (size_t i = 0; !path && i < OM_COUNT(SYSTEM_PREFIXES); i++)
        path = in_prefix(ctx, SYSTEM_PREFIXES[i]);
    return path;
}

static const char *named_by_user(const om_options *options) {
    return options->ort_library ? options->ort_library : om_os_variable("ONNXMEND_ORT_LIBRARY");
}

// A library that the user names is never swapped for another.
static const char *locate(om_ctx *ctx, const om_options *options) {
    const char *named = named_by_user(options), *path = named ? named : search(ctx);
    if (path && om_os_stat(path).kind == OM_OS_FOLDER)
        path = in_folder(ctx, path);
    return path ? om_os_real_path(ctx, path) : NULL;
}

const char *om_ort_library(om_ctx *ctx, const om_options *options) {
    const char *path = locate(ctx, options), *named = named_by_user(options);
    if (!path)
        om_fail(ctx, OM_ERROR_RUNTIME,
                "verifying needs ONNX Runtime, which was not found%s%s; " OM_ORT_ADVICE,
                named ? " at " : "", named ? named : "");
    return path;
}

const char *om_ort_installed_version(om_ctx *ctx, const om_options *options) {
    const char *path = locate(ctx, options);
    return path ? version_in_name(ctx, path) : NULL;
}
