// Finds the files that hold external data, and decides whether they may be read.
#ifndef OM_IO_EXTERNAL_H
#define OM_IO_EXTERNAL_H

#include "io/model.h"

typedef enum om_data_status {
    OM_DATA_FOUND,
    OM_DATA_NO_FOLDER,  // the model came from memory or a pipe
    OM_DATA_NAMELESS,   // the location is empty, or no path
    OM_DATA_OUTSIDE,    // it is absolute, climbs out, or follows a link that does
    OM_DATA_MISSING,    // `info.error` says why
    OM_DATA_NOT_A_FILE, // a folder, pipe or device
    OM_DATA_UNREADABLE,
} om_data_status;

typedef struct om_data_file {
    om_str location;
    const char *path; // the real one if it exists
    om_os_info info;
    om_data_status status;
    void *note; // the caller's
} om_data_file;

// Start one with `om_data_files files = {.ctx = ctx, .model = file}`.
typedef struct om_data_files {
    om_ctx *ctx;
    const om_file *model; // may be NULL
    OM_VEC(om_data_file *) all;
    om_map by_location;
    const char *real_folder, *blobs;
} om_data_files;

// The same answer for the same location, from one look at the disk.
om_data_file *om_data_file_of(om_data_files *files, om_str location);
// Whether the file was found, and has all the bytes that the external tensor needs.
bool om_data_file_holds(const om_data_file *file, const om_tensor *tensor);

#endif
