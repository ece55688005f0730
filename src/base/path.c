#include "base/path.h"

#include "base/os.h"

#include <ctype.h>

static bool is_separator(char c) {
    return c && strchr(om_os.separators, c);
}

// The length of "C:", or 0.
static size_t drive_length(const char *path) {
    return om_os.has_drives && isalpha((unsigned char)path[0]) && path[1] == ':' ? 2 : 0;
}

const char *om_path_join(om_ctx *ctx, const char *folder, const char *name) {
    size_t length = strlen(folder);
    bool separated = length == drive_length(folder) || is_separator(folder[length - 1]);
    return om_format(ctx, "%s%s%s", folder, separated ? "" : "/", name);
}

const char *om_path_folder(om_ctx *ctx, const char *path) {
    size_t length = (size_t)(om_path_name(path) - path);
    if (!length)
        return ".";
    // A root keeps its separator.
    return om_cstr(ctx, (om_str){path, length - (length > drive_length(path) + 1)});
}

const char *om_path_name(const char *path) {
    const char *name = path + drive_length(path);
    for (const char *at = name; *at; at++)
        if (is_separator(*at))
            name = at + 1;
    return name;
}

const char *om_path_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    length -= length && folder[length - 1] == '/';
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

static bool is_same_letter(char a, char b) {
    return a == b || (om_os.ignores_case && tolower((unsigned char)a) == tolower((unsigned char)b));
}

bool om_path_matches(const char *name, const char *pattern) {
    const char *star = NULL, *covered = NULL; // the latest *, and how far it reaches
    while (*name) {
        if (*pattern == '*') {
            star = pattern++;
            covered = name;
        } else if (*pattern == '?') {
            pattern++;
            while ((*++name & 0xc0) == 0x80)
                continue;
        } else if (is_same_letter(*pattern, *name)) {
            pattern++;
            name++;
        } else if (star) {
            pattern = star + 1;
            name = ++covered;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}
