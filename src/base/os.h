// Reading files and folders. Failures name the path and the cause.
#ifndef OM_BASE_OS_H
#define OM_BASE_OS_H

#include "base/str.h"

typedef enum om_os_kind {
    OM_OS_MISSING, // or out of reach
    OM_OS_FILE,
    OM_OS_FOLDER,
    OM_OS_STREAM, // a pipe, socket or device
} om_os_kind;

typedef struct om_os_info {
    om_os_kind kind; // of what a link leads to
    uint64_t size;
    uint64_t device, inode;
    int error; // why it is missing, for om_os_reason
    bool is_link, is_device;
} om_os_info;

// How this system spells things. Paths are UTF-8 everywhere.
typedef struct om_os_customs {
    const char *separators;                      // between the parts of a path; '/' is always one
    const char *list_separator;                  // between the folders in a variable such as PATH
    const char *library_prefix, *library_ending; // the ending is a pattern
    const char *program_ending;
    bool has_drives, ignores_case;
    bool quotes_double; // its shell knows no single quotes
} om_os_customs;
extern const om_os_customs om_os;

om_os_info om_os_stat(const char *path);
om_os_info om_os_describe(int descriptor);
// Whether both exist and are one file or folder.
bool om_os_same(om_os_info a, om_os_info b);
bool om_os_can_read(const char *path);
// An errno as a phrase: "permission denied".
const char *om_os_reason(om_ctx *ctx, int error);
// Absolute, and without links; NULL if `path` leads nowhere.
const char *om_os_real_path(om_ctx *ctx, const char *path);

// The path as the system's own calls take it: wide characters on Windows.
const void *om_os_native_path(om_ctx *ctx, const char *path);

// A folder being read, without a context. Opening sets errno if it gives NULL.
typedef struct om_folder om_folder;
om_folder *om_folder_open(const char *path);
// Valid until the next call; NULL at the end. It leaves out "." and "..".
const char *om_folder_next(om_folder *folder);
void om_folder_close(om_folder *folder);

typedef OM_VEC(const char *) om_paths;
// The names in a folder, sorted by bytes, without "." and "..".
om_paths om_os_list(om_ctx *ctx, const char *folder);
// Appends the paths in `folder` that match `pattern`, with its * and ?, sorted. `folder` is taken
// literally, and may be "".
void om_os_glob(om_ctx *ctx, const char *folder, const char *pattern, om_paths *paths);

// A file's bytes, valid as long as the context.
typedef struct om_os_content {
    om_str bytes;
    om_os_info info;
    int descriptor; // open while `mapped`
    bool mapped;
    bool streamed; // it came from a pipe, so no folder holds it
} om_os_content;

// Maps a large file; reads a small one or a pipe. "-" is standard input. The file becomes one of
// the job's inputs.
om_os_content om_os_read(om_ctx *ctx, const char *path);
// Takes a mapping's pages out of resident memory. Its bytes stay valid.
void om_os_release(const om_os_content *content);
// False unless `path` is a regular file that has all of these bytes.
bool om_os_read_part(const char *path, uint64_t offset, void *buffer, size_t size);

#endif
