// Writes a model so that it finds its external data from its new place.
//
// A data file that the output can already reach is left alone. Any other is copied under its own
// name, which keeps the model's bytes the same. If that name is taken, the data goes into one new
// file, the pack, as do the weights of a model too large for protobuf. An earlier run's copy or
// pack is used again. External weights that were converted go into the pack one by one.
#include "base/limits.h"
#include "base/path.h"
#include "io/encode.h"
#include "io/external.h"
#include "io/pack.h"
#include "ir/tensor_walk.h"

enum {
    MOST_COPIES = 100,       // each is an open file until the commit
    SMALLEST_SPILLED = 4096, // shapes and indices must stay where inference can read them
};

typedef struct writing {
    om_ctx *ctx;
    const om_model *model;
    const char *path, *folder;
    om_os_content content;
    om_data_files sources; // the `note` of one in the pack is its offset there
    OM_VEC(om_output *) outputs;
    om_paths data_files; // that this writes
    om_pack pack;
    size_t packed_files; // its first pieces; the rest are spilled weights
    om_str pack_name;
    bool spilling;
    bool repacking; // external weights are converted, so their old files are of no more use
} writing;

static bool is_taken(const writing *job, const char *name) {
    om_os_info info = om_os_stat(om_path_join(job->ctx, job->folder, name));
    return info.kind != OM_OS_MISSING || info.is_link || strcmp(name, om_path_name(job->path)) == 0;
}

static om_output *open_beside(writing *job, const char *name) {
    om_ctx *kept = job->model->ctx;
    const char *path =
        om_format(kept, "%.*s%s", (int)(om_path_name(job->path) - job->path), job->path, name);
    OM_PUSH(kept, job->data_files, path);
    om_output *output = om_output_open(job->ctx, path);
    OM_PUSH(job->ctx, job->outputs, output);
    return output;
}

// Names the pack, and writes it unless it is there already.
static void place_pack(writing *job) {
    // The checker refuses a location with ".." anywhere in it.
    const char *stem = om_path_name(job->path);
    if (strstr(stem, "..") || om_str_ends(om_str_of(stem), "."))
        stem = "weights";
    for (size_t number = 0;; number++) {
        const char *name = number ? om_format(job->ctx, "%s.%zu.data", stem, number)
                                  : om_format(job->ctx, "%s.data", stem);
        job->pack_name = om_str_of(name);
        if (!is_taken(job, name) && !om_map_get(&job->sources.by_location, job->pack_name)) {
            om_pack_write(job->ctx, job->pack, &job->content, open_beside(job, name));
            return;
        }
        const char *there = om_path_join(job->ctx, job->folder, name);
        if (!om_os_same(om_os_stat(there), om_os_stat(job->path)) &&
            om_pack_is_at(job->ctx, job->pack, &job->content, there))
            return;
    }
}

static om_pack_piece whole(const om_data_file *file) {
    return (om_pack_piece){.path = file->path, .size = file->info.size};
}

static bool is_in_reach(const writing *job, const om_data_file *file, const char *real_folder) {
    om_ctx *ctx = job->ctx;
    const char *there = om_path_join(ctx, job->folder, om_cstr(ctx, file->location));
    const char *real = om_os_real_path(ctx, there);
    if (!real || !om_path_within(real, real_folder))
        return false;
    // An earlier run's copy will do, unless the model is about to take its place.
    om_pack_piece piece = whole(file);
    return strcmp(real, file->path) == 0 ||
           (!om_os_same(om_os_stat(there), om_os_stat(job->path)) &&
            om_pack_is_at(ctx, (om_pack){&piece, 1, 1}, &job->content, there));
}

static void note_source(void *user, om_tensor_site site) {
    writing *job = user;
    const om_tensor *tensors = site.tensor->sparse ? site.tensor->parts : site.tensor;
    if (tensors->floats) {
        tensors = tensors->floats;
        job->repacking |= om_tensor_is_external(tensors);
    }
    for (int i = 0; i < (site.tensor->sparse ? 2 : 1); i++)
        if (tensors[i].external)
            om_data_file_of(&job->sources, tensors[i].external->location);
}

static void bring_data(writing *job) {
    om_model_each_tensor(job->model, note_source, job);
    const char *real_folder = om_os_real_path(job->ctx, job->folder);
    for (size_t i = 0; real_folder && !job->repacking && i < job->sources.all.count; i++) {
        om_data_file *file = job->sources.all.items[i];
        if (file->status != OM_DATA_FOUND || is_in_reach(job, file, real_folder))
            continue;
        const char *name = om_cstr(job->ctx, file->location);
        if (!strchr(name, '/') && !is_taken(job, name) && job->outputs.count < MOST_COPIES) {
            om_output_copy(open_beside(job, name), file->path, file->info.size);
            continue;
        }
        int64_t *offset = file->note = OM_NEW(job->ctx, int64_t);
        *offset = om_pack_add(job->ctx, &job->pack, whole(file));
    }
    job->packed_files = job->pack.count;
}

// Where a tensor lies whose whole file is in the pack; else NULL.
static const om_external *follow_file(writing *job, const om_tensor *tensor) {
    const om_data_file *file = om_data_file_of(&job->sources, tensor->external->location);
    const int64_t *start = file->note;
    // A range that is wrong must not come to cover another file's bytes.
    if (!start || !om_data_file_holds(file, tensor))
        return NULL;
    om_external place = {job->pack_name, *start + tensor->external->offset,
                         .length = om_tensor_size(tensor)};
    return om_copy(job->ctx, &place, 1, sizeof place);
}

static const om_external *place_tensor(void *user, const om_tensor *tensor) {
    writing *job = user;
    om_pack_piece piece = {.size = (uint64_t)om_tensor_size(tensor)};
    if (om_tensor_is_external(tensor)) {
        if (!job->repacking || !tensor->external->path)
            return follow_file(job, tensor);
        piece.tensor = tensor;
    } else if (piece.size < SMALLEST_SPILLED) {
        return NULL;
    } else if (tensor->floats) {
        piece.tensor = job->spilling || om_tensor_is_external(tensor->floats) ? tensor : NULL;
    } else if (job->spilling) {
        piece.bytes = om_tensor_plain_data(tensor).ptr;
    }
    if (!piece.tensor && !piece.bytes)
        return NULL;
    om_external place = {job->pack_name, om_pack_add(job->ctx, &job->pack, piece),
                         .length = (int64_t)piece.size};
    return om_copy(job->ctx, &place, 1, sizeof place);
}

static om_writer encode(writing *job) {
    job->pack.count = job->packed_files;
    if (job->pack.count || job->spilling || job->repacking)
        return om_encode_model(job->ctx, job->model, place_tensor, job);
    if (job->model->edited || !job->model->source.ptr)
        return om_encode_model(job->ctx, job->model, NULL, NULL);
    om_writer writer = {.ctx = job->ctx};
    om_put_raw(&writer, job->model->source);
    return writer;
}

static bool is_too_large(const om_model *model, const om_writer *writer) {
    // Without an edit, even a file that is too large stays as it is.
    return writer->size > OM_MAX_MESSAGE && (model->edited || model->source.len <= OM_MAX_MESSAGE);
}

static _Noreturn void fail_too_large(om_ctx *ctx, const char *why) {
    om_fail(ctx, OM_ERROR_LIMIT, "the model is too large for protobuf's limit of 2 GiB, %s", why);
}

#define NEEDS_FILE "so its weights must go to external data: write it to a file"

om_str om_model_encode(om_model *model) {
    if (!model->edited && model->source.ptr)
        return model->source;
    om_writer writer = om_encode_model(model->ctx, model, NULL, NULL);
    if (is_too_large(model, &writer))
        fail_too_large(model->ctx, NEEDS_FILE);
    return om_writer_join(&writer);
}

static void write_model(om_ctx *ctx, void *argument) {
    writing *job = argument;
    job->ctx = ctx;
    job->folder = om_path_folder(ctx, job->path);
    job->sources = (om_data_files){.ctx = ctx, .model = job->model->file};
    om_output *output = om_output_open(ctx, job->path);
    bool streamed = om_os_is_stream(job->path);
    if (!streamed)
        bring_data(job);
    om_writer writer = encode(job);
    if (is_too_large(job->model, &writer)) {
        if (streamed)
            fail_too_large(ctx, NEEDS_FILE);
        job->spilling = true;
        writer = encode(job);
    }
    if (job->pack.count) {
        place_pack(job);
        writer = encode(job);
    }
    if (is_too_large(job->model, &writer))
        fail_too_large(ctx, "even with its weights in external data");
    om_tensor_reader reader = {.ctx = ctx, .content = &job->content};
    for (size_t i = 0, late = 0; i < writer.pieces.count; i++)
        if (writer.pieces.items[i].ptr)
            om_output_write_from(output, &job->content, writer.pieces.items[i]);
        else
            om_output_write_tensor(output, &reader, writer.late.items[late++]);
    OM_PUSH(ctx, job->outputs, output);
    om_output_commit(job->outputs.items, job->outputs.count);
}

om_paths om_model_write(om_model *model, const char *path) {
    writing job = {.model = model, .path = path, .pack_name = om_str_of("")};
    if (model->file)
        job.content = model->file->content;
    om_os_writing(model->ctx, write_model, &job);
    return job.data_files;
}
