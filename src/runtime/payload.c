#include "runtime/payload.h"

#include "base/path.h"
#include "io/encode.h"
#include "io/external.h"

// The runtime follows no link out of the folder of a model in memory, and in a Hugging Face cache
// every data file is such a link. So the runtime gets the folder that the links lead to.
typedef struct relinking {
    om_data_files files;
    const char *folder;
    bool scattered; // no one folder holds all the data
} relinking;

static const om_external *follow_link(void *user, const om_tensor *tensor) {
    relinking *self = user;
    om_ctx *ctx = self->files.ctx;
    if (!tensor->external || (tensor->edited && tensor->raw.ptr))
        return NULL;
    const om_data_file *file = om_data_file_of(&self->files, tensor->external->location);
    self->scattered |= !om_data_file_holds(file, tensor);
    if (self->scattered)
        return NULL;
    const char *folder = om_path_folder(ctx, file->path);
    self->scattered = self->folder && strcmp(self->folder, folder) != 0;
    self->folder = folder;
    om_external *place = OM_NEW(ctx, om_external);
    *place = (om_external){om_str_of(om_path_name(file->path)), tensor->external->offset,
                           .length = om_tensor_size(tensor)};
    return place;
}

static void encode(om_model *model, om_payload *payload) {
    relinking links = {.files = {.ctx = model->ctx, .model = model->file}};
    om_writer writer = om_encode_model(model->ctx, model, follow_link, &links);
    if (links.folder && !links.scattered && !om_path_within(links.folder, payload->folder) &&
        strcmp(links.folder, payload->folder) != 0) {
        payload->folder = links.folder;
        payload->bytes = om_writer_join(&writer);
    } else {
        payload->bytes = om_model_encode(model);
    }
}

static uint64_t external_size(const om_graph *graph) {
    uint64_t size = 0;
    for (size_t i = 0; i < graph->initializers.count; i++) {
        const om_tensor *tensor = graph->initializers.items[i]->initializer;
        int64_t bytes = tensor && tensor->external ? om_tensor_size(tensor) : 0;
        size += bytes > 0 ? (uint64_t)bytes : 0;
    }
    return size;
}

// The file keeps its name: the runtime follows a link from it to find linked data.
static const char *own_path(om_ctx *ctx, const om_file *file, const char *folder) {
    const char *path = om_path_join(ctx, folder, om_path_name(file->path));
    om_os_info info = om_os_stat(path);
    return info.kind == OM_OS_FILE && om_os_same(info, om_os_stat(file->path)) ? path : NULL;
}

om_payload om_payload_of(om_model *model) {
    om_ctx *ctx = model->ctx;
    const om_file *file = model->file;
    const char *folder = file && file->folder ? om_os_real_path(ctx, file->folder) : NULL;
    const char *path = folder && file->path && !model->edited ? own_path(ctx, file, folder) : NULL;
    uint64_t external = external_size(model->graph);
    if (path)
        return (om_payload){.path = path, .folder = "", .size = file->bytes.len + external};
    om_payload payload = {.path = "", .folder = folder ? folder : ""};
    if (folder)
        encode(model, &payload);
    else
        payload.bytes = om_model_encode(model);
    payload.size = payload.bytes.len + external;
    return payload;
}
