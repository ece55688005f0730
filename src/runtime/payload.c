#include "runtime/payload.h"

#include "base/limits.h"
#include "base/path.h"
#include "io/encode.h"
#include "io/external.h"
#include "ir/tensor_stream.h"

// A probe's model leaves its weights in a file of this size or more.
enum { LARGE_FILE = 8 << 20 };
// Shapes and indices must stay where inference can read them.
enum { SMALLEST_MOVED = 4096 };

// Says where the runtime finds each tensor's data. It follows no link out of the folder of a model
// in memory, and in a Hugging Face cache every file is such a link. So it gets the folder that the
// links lead to, if there is one.
typedef struct placing {
    om_data_files files;
    const char *own; // the model's file, if the weights in it are to be read from there
    const char *folder;
    bool follows_links;
    bool scattered; // no one folder holds all the data
} placing;

static const om_external *place_in(placing *self, const char *path, int64_t offset,
                                   const om_tensor *tensor) {
    om_ctx *ctx = self->files.ctx;
    const char *folder = om_path_folder(ctx, path);
    self->scattered |= self->folder && strcmp(self->folder, folder) != 0;
    self->folder = folder;
    om_external *place = OM_NEW(ctx, om_external);
    *place = (om_external){om_str_of(om_path_name(path)), offset, .length = om_tensor_size(tensor)};
    return place;
}

static const om_external *place_tensor(void *user, const om_tensor *tensor) {
    placing *self = user;
    if (!tensor->external || (tensor->edited && tensor->raw.ptr)) {
        om_str data = om_tensor_plain_data(tensor), whole = self->files.model->bytes;
        uintptr_t offset = (uintptr_t)data.ptr - (uintptr_t)whole.ptr;
        return self->own && data.len >= SMALLEST_MOVED && offset < whole.len
                   ? place_in(self, self->own, (int64_t)offset, tensor)
                   : NULL;
    }
    if (!self->follows_links)
        return NULL;
    const om_data_file *file = om_data_file_of(&self->files, tensor->external->location);
    self->scattered |= !om_data_file_holds(file, tensor);
    return self->scattered ? NULL : place_in(self, file->path, tensor->external->offset, tensor);
}

// `own` is as in `placing`. Moves `folder` to where the data is to be found.
static om_writer encode(om_ctx *ctx, const om_model *model, const char *own, const char **folder) {
    om_data_files files = {.ctx = ctx, .model = model->file};
    placing real = {files, own ? om_os_real_path(ctx, own) : NULL, .follows_links = true};
    om_writer writer = om_encode_model(ctx, model, place_tensor, &real);
    if (real.folder && !real.scattered &&
        (strcmp(real.folder, *folder) == 0 || !om_path_within(real.folder, *folder))) {
        *folder = real.folder;
        return writer;
    }
    placing named = {files, .own = own};
    return real.folder || real.scattered ? om_encode_model(ctx, model, place_tensor, &named)
                                         : writer;
}

// The file keeps its name: the runtime follows a link from it to find linked data.
static const char *own_path(om_ctx *ctx, const om_file *file, const char *folder) {
    if (!file->path)
        return NULL;
    const char *path = om_path_join(ctx, folder, om_path_name(file->path));
    om_os_info info = om_os_stat(path);
    return info.kind == OM_OS_FILE && om_os_same(info, om_os_stat(file->path)) ? path : NULL;
}

static const char *real_folder(om_ctx *ctx, const om_file *file) {
    return file && file->folder ? om_os_real_path(ctx, file->folder) : NULL;
}

// Weights beyond protobuf's limit become external data, and their file is the model's own.
static om_str bytes_of(om_ctx *ctx, om_model *model, size_t most, const char **folder) {
    if (!*folder)
        return om_model_encode(model);
    const char *named = *folder;
    om_writer writer = encode(ctx, model, NULL, folder);
    if (writer.size > most) {
        *folder = named;
        writer = encode(ctx, model, own_path(ctx, model->file, named), folder);
    }
    if (writer.size > OM_MAX_MESSAGE)
        om_fail(ctx, OM_ERROR_LIMIT,
                "the model is too large to reach ONNX Runtime through memory: write it without "
                "verifying, and verify that file");
    return om_writer_join(&writer);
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

om_payload om_payload_of(om_model *model) {
    om_ctx *ctx = model->ctx;
    const char *folder = real_folder(ctx, model->file);
    const char *path = folder && !model->edited ? own_path(ctx, model->file, folder) : NULL;
    om_str bytes = path ? (om_str){0} : bytes_of(ctx, model, OM_MAX_MESSAGE, &folder);
    uint64_t size = bytes.len > model->source.len ? bytes.len : model->source.len;
    return (om_payload){path ? path : "", bytes, folder && !path ? folder : "",
                        size + external_size(model->graph)};
}

om_file *om_payload_file(om_ctx *ctx, om_model *model) {
    const char *folder = real_folder(ctx, model->file);
    om_file *file = om_file_of_bytes(ctx, bytes_of(ctx, model, LARGE_FILE, &folder));
    file->folder = folder;
    return file;
}
