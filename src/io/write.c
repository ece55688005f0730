#include "base/os_output.h"
#include "io/encode.h"

static om_writer pieces_of(om_ctx *ctx, const om_model *model) {
    if (model->edited || !model->source.ptr)
        return om_encode_model(ctx, model, NULL, NULL);
    om_writer writer = {.ctx = ctx};
    om_put_raw(&writer, model->source);
    return writer;
}

om_str om_model_encode(om_model *model) {
    if (!model->edited && model->source.ptr)
        return model->source;
    om_writer writer = pieces_of(model->ctx, model);
    return om_writer_join(&writer);
}

typedef struct writing {
    const om_model *model;
    const char *path;
} writing;

static void write_model(om_ctx *ctx, void *argument) {
    const writing *job = argument;
    om_writer writer = pieces_of(ctx, job->model);
    om_output *output = om_output_open(ctx, job->path);
    om_os_content content = job->model->file ? job->model->file->content : (om_os_content){0};
    for (size_t i = 0; i < writer.pieces.count; i++)
        om_output_write_from(output, &content, writer.pieces.items[i]);
    om_output_commit(&output, 1);
}

void om_model_write(om_model *model, const char *path) {
    om_os_writing(model->ctx, write_model, &(writing){model, path});
}
