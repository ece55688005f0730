// Paths as text. Nothing here looks at the disk.
#ifndef OM_BASE_PATH_H
#define OM_BASE_PATH_H

#include "base/str.h"

const char *om_path_join(om_ctx *ctx, const char *folder, const char *name);
// "." for a bare name.
const char *om_path_folder(om_ctx *ctx, const char *path);
const char *om_path_name(const char *path);
// What follows `folder` in `path`, or NULL if `path` does not lie under it. Both are real paths.
const char *om_path_within(const char *path, const char *folder);
// With * for any characters, and ? for one.
bool om_path_matches(const char *name, const char *pattern);

#endif
