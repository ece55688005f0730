#include "base/path.h"

const char *om_path_join(om_ctx *ctx, const char *folder, const char *name) {
    bool separated = !*folder || om_str_ends(om_str_of(folder), "/");
    return om_format(ctx, "%s%s%s", folder, separated ? "" : "/", name);
}

const char *om_path_folder(om_ctx *ctx, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : om_cstr(ctx, (om_str){path, (size_t)(slash - path)});
}

const char *om_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *om_path_within(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}
