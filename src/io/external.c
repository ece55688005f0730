#include "io/external.h"

#include "base/inputs.h"
#include "base/path.h"

static bool climbs_out(om_str location) {
    if (om_str_starts(location, "/"))
        return true;
    ptrdiff_t depth = 0;
    for (size_t start = 0, end = 0; end <= location.len; end++) {
        if (end < location.len && location.ptr[end] != '/')
            continue;
        om_str step = om_str_slice(location, start, end);
        depth += om_str_is(step, "..") ? -1 : step.len && !om_str_is(step, ".");
        if (depth < 0)
            return true;
        start = end + 1;
    }
    return false;
}

// In the Hugging Face cache, the model and its data are both links into one folder of blobs.
static const char *folder_behind_link(om_ctx *ctx, const char *model) {
    const char *real = model && om_os_stat(model).is_link ? om_os_real_path(ctx, model) : NULL;
    return real ? om_path_folder(ctx, real) : NULL;
}

static bool is_allowed(const om_data_files *files, const char *real) {
    if (files->real_folder &&
        (om_path_within(real, files->real_folder) || strcmp(real, files->real_folder) == 0))
        return true;
    const char *blob = files->blobs ? om_path_within(real, files->blobs) : NULL;
    return blob && !strchr(blob, '/');
}

static om_data_status locate(om_data_files *files, om_data_file *file) {
    om_ctx *ctx = files->ctx;
    if (!file->location.len || memchr(file->location.ptr, 0, file->location.len))
        return OM_DATA_NAMELESS;
    if (climbs_out(file->location))
        return OM_DATA_OUTSIDE;
    if (!files->model || !files->model->folder)
        return OM_DATA_NO_FOLDER;
    if (!files->real_folder) {
        files->real_folder = om_os_real_path(ctx, files->model->folder);
        files->blobs = folder_behind_link(ctx, files->model->path);
    }
    file->path = om_path_join(ctx, files->model->folder, om_cstr(ctx, file->location));
    file->info = om_os_stat(file->path);
    const char *real = om_os_real_path(ctx, file->path);
    if (file->info.kind == OM_OS_MISSING || !real)
        return OM_DATA_MISSING;
    file->path = real;
    om_input_add(ctx, file->info, "the model's external data");
    if (!is_allowed(files, real))
        return OM_DATA_OUTSIDE;
    if (file->info.kind != OM_OS_FILE)
        return OM_DATA_NOT_A_FILE;
    return om_os_can_read(real) ? OM_DATA_FOUND : OM_DATA_UNREADABLE;
}

om_data_file *om_data_file_of(om_data_files *files, om_str location) {
    if (!location.ptr)
        location = om_str_of("");
    void **slot = om_map_slot(files->ctx, &files->by_location, location);
    if (!*slot) {
        om_data_file *file = *slot = OM_NEW(files->ctx, om_data_file);
        file->location = location;
        file->status = locate(files, file);
        OM_PUSH(files->ctx, files->all, file);
    }
    return *slot;
}

bool om_data_file_holds(const om_data_file *file, const om_tensor *tensor) {
    int64_t offset = tensor->external->offset, size = om_tensor_size(tensor);
    return file->status == OM_DATA_FOUND && offset >= 0 && size >= 0 &&
           (uint64_t)offset + (uint64_t)size <= file->info.size;
}
