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
    bool is_link;
} om_os_info;

om_os_info om_os_stat(const char *path);
// Whether both exist and are one file or folder.
bool om_os_same(om_os_info a, om_os_info b);
bool om_os_can_read(const char *path);
// An errno as a phrase: "permission denied".
const char *om_os_reason(om_ctx *ctx, int error);
// Absolute, and without links; NULL if `path` leads nowhere.
const char *om_os_real_path(om_ctx *ctx, const char *path);

typedef OM_VEC(const char *) om_paths;
// The names in a folder, sorted by bytes, without "." and "..".
om_paths om_os_list(om_ctx *ctx, const char *folder);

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
