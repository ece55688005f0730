#include "runtime/locate.h"

#include "base/inputs.h"
#include "base/os_process.h"
#include "base/path.h"

// Where Python's packages, and where libraries, lie below a prefix such as /usr or an environment.
static const char *const PACKAGE_FOLDERS[] = {"lib/python3*/site-packages",
                                              "lib64/python3*/site-packages",
                                              "lib/python3*/dist-packages", "Lib/site-packages"};
static const char *const LIBRARY_FOLDERS[] = {"lib", "lib64", "lib/*-linux-gnu"};
static const char *const SYSTEM_PREFIXES[] = {"/usr/local", "/usr", "/opt/homebrew"};

// The wheels that hold the runtime itself, unlike add-ons such as onnxruntime_extensions.
static const char *const WHEELS[] = {"",      "_gpu",      "_directml", "_openvino", "_qnn",
                                     "_rocm", "_migraphx", "_silicon",  "_training"};

// The search ends at the first library. Wheels before 1.19 hold none, but their release is still
// the one that the user runs.
typedef struct seeker {
    om_ctx *ctx;
    const char *version; // of the first installation met
} seeker;

// The release in a name such as libonnxruntime.so.1.24.4 or libonnxruntime.1.24.4.dylib, or NULL.
static const char *version_in_name(om_ctx *ctx, const char *path) {
    const char *name = om_path_name(path);
    const char *first = name + strcspn(name, "0123456789");
    size_t length = strspn(first, "0123456789.");
    if (length && first[length - 1] == '.')
        length--;
    return memchr(first, '.', length) ? om_cstr(ctx, (om_str){first, length}) : NULL;
}

// The release in a name such as onnxruntime_gpu-1.17.1.dist-info, or NULL.
static const char *version_of_wheel(om_ctx *ctx, const char *packages) {
    om_paths found = {0};
    om_os_glob(ctx, packages, "onnxruntime*-*.dist-info", &found);
    for (size_t i = 0; i < found.count; i++)
        for (size_t k = 0; k < OM_COUNT(WHEELS); k++)
            if (om_str_starts(om_str_of(om_path_name(found.items[i])),
                              om_format(ctx, "onnxruntime%s-", WHEELS[k])))
                return version_in_name(ctx, found.items[i]);
    return NULL;
}

static const char *in_folder(seeker *seeker, const char *folder) {
    om_paths found = {0};
    const char *pattern =
        om_format(seeker->ctx, "%sonnxruntime%s", om_os.library_prefix, om_os.library_ending);
    om_os_glob(seeker->ctx, folder, pattern, &found);
    return found.count ? found.items[0] : NULL;
}

static const char *in_packages(seeker *seeker, const char *folder) {
    const char *native = om_path_join(seeker->ctx, folder, "onnxruntime/capi");
    const char *path = in_folder(seeker, native);
    if (!seeker->version && !(path && version_in_name(seeker->ctx, path)))
        seeker->version = version_of_wheel(seeker->ctx, folder);
    return path;
}

typedef const char *looker(seeker *seeker, const char *folder);

static const char *below(seeker *seeker, const char *prefix, const char *const *patterns,
                         size_t count, looker *look) {
    om_paths folders = {0};
    for (size_t i = 0; i < count; i++)
        om_os_glob(seeker->ctx, prefix, patterns[i], &folders);
    const char *path = NULL;
    for (size_t i = 0; !path && i < folders.count; i++)
        path = look(seeker, folders.items[i]);
    return path;
}

static const char *in_prefix(seeker *seeker, const char *prefix) {
    const char *path =
        below(seeker, prefix, PACKAGE_FOLDERS, OM_COUNT(PACKAGE_FOLDERS), in_packages);
    return path ? path
                : below(seeker, prefix, LIBRARY_FOLDERS, OM_COUNT(LIBRARY_FOLDERS), in_folder);
}

// An environment that is on PATH without having been activated.
static const char *beside_python(seeker *seeker, const char *folder) {
    om_ctx *ctx = seeker->ctx;
    bool has_python = om_os_stat(om_path_join(ctx, folder, "python3")).kind != OM_OS_MISSING;
    if (!has_python && om_os_stat(om_path_join(ctx, folder, "python.exe")).kind == OM_OS_MISSING)
        return NULL;
    // On Windows, only a virtual environment has its Python in a subfolder.
    const char *path = has_python ? NULL : in_prefix(seeker, folder);
    return path ? path : in_prefix(seeker, om_path_join(ctx, folder, ".."));
}

// Where `pip install --user` puts packages on Windows and macOS.
static const char *in_user_packages(seeker *seeker, const char *folder) {
    static const char *const PATTERNS[] = {"Python/Python3*/site-packages",
                                           "Library/Python/3*/lib/python/site-packages"};
    return below(seeker, folder, PATTERNS, OM_COUNT(PATTERNS), in_packages);
}

static const char *in_program_prefix(seeker *seeker) {
    const char *program = om_os_program(seeker->ctx);
    if (!program)
        return NULL;
    const char *folder = om_path_folder(seeker->ctx, program),
               *prefix = om_path_folder(seeker->ctx, folder);
    // On Windows a program's libraries lie beside it.
    const char *path = in_folder(seeker, folder);
    if (!path)
        path = in_prefix(seeker, prefix);
    // `pip install --target` puts the packages beside bin/.
    return path ? path : in_packages(seeker, prefix);
}

// Variables that list folders, most specific first.
static const struct {
    const char *variable;
    looker *look;
} LISTS[] = {
    {"VIRTUAL_ENV", in_prefix},     {"CONDA_PREFIX", in_prefix},      {"PYTHONPATH", in_packages},
    {"LD_LIBRARY_PATH", in_folder}, {"DYLD_LIBRARY_PATH", in_folder}, {"PATH", beside_python},
    {"APPDATA", in_user_packages},  {"HOME", in_user_packages},
};

static const char *in_lists(seeker *seeker) {
    for (size_t i = 0; i < OM_COUNT(LISTS); i++) {
        const char *rest = om_os_variable(seeker->ctx, LISTS[i].variable);
        while (rest && *rest) {
            size_t length = strcspn(rest, om_os.list_separator);
            const char *path =
                length ? LISTS[i].look(seeker, om_cstr(seeker->ctx, (om_str){rest, length})) : NULL;
            if (path)
                return path;
            rest += length + (rest[length] != '\0');
        }
    }
    return NULL;
}

static const char *search(seeker *seeker) {
    const char *path = in_program_prefix(seeker), *home = om_os_variable(seeker->ctx, "HOME");
    if (!path)
        path = in_lists(seeker);
    if (!path && home)
        path = in_prefix(seeker, om_format(seeker->ctx, "%s/.local", home));
    for (size_t i = 0; !path && i < OM_COUNT(SYSTEM_PREFIXES); i++)
        path = in_prefix(seeker, SYSTEM_PREFIXES[i]);
    return path;
}

static const char *named_by_user(om_ctx *ctx, const om_options *options) {
    return options->ort_library ? options->ort_library
                                : om_os_variable(ctx, "ONNXMEND_ORT_LIBRARY");
}

// A library that the user names is never swapped for another. A folder of packages is only the
// first place to look, since its wheel may hold none.
static const char *in_named(seeker *seeker, const char *named) {
    if (om_os_stat(named).kind != OM_OS_FOLDER)
        return named;
    const char *path = in_folder(seeker, named);
    if (!path)
        path = in_packages(seeker, named);
    return path || !seeker->version ? path : search(seeker);
}

static const char *locate(seeker *seeker, const om_options *options) {
    const char *named = named_by_user(seeker->ctx, options);
    const char *path = named ? in_named(seeker, named) : search(seeker);
    return path ? om_os_real_path(seeker->ctx, path) : NULL;
}

const char *om_ort_library(om_ctx *ctx, const om_options *options) {
    seeker seeker = {.ctx = ctx};
    const char *path = locate(&seeker, options), *named = named_by_user(ctx, options);
    if (!path && seeker.version)
        om_fail(ctx, OM_ERROR_RUNTIME,
                "verifying needs ONNX Runtime's shared library, and the installed wheel of %s "
                "holds none; "
                "wheels from 1.19 on do, or set ONNXMEND_ORT_LIBRARY to the library's path",
                seeker.version);
    if (!path)
        om_fail(ctx, OM_ERROR_RUNTIME,
                "verifying needs ONNX Runtime, which was not found%s%s; " OM_ORT_ADVICE,
                named ? " at " : "", named ? named : "");
    om_input_add(ctx, om_os_stat(path), "ONNX Runtime");
    return path;
}

const char *om_ort_installed_version(om_ctx *ctx, const om_options *options) {
    seeker seeker = {.ctx = ctx};
    const char *path = locate(&seeker, options);
    return seeker.version || !path ? seeker.version : version_in_name(ctx, path);
}
