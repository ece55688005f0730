#include "io/pack.h"

enum {
    PAGE = 4096, // data that starts on a page can be mapped
    COMPARED_AT_ONCE = 2 * OM_TENSOR_PART,
};

static uint64_t size_of(om_pack pack) {
    return pack.count ? pack.items[pack.count - 1].offset + pack.items[pack.count - 1].size : 0;
}

int64_t om_pack_add(om_ctx *ctx, om_pack *pack, om_pack_piece piece) {
    piece.offset = (size_of(*pack) + PAGE - 1) / PAGE * PAGE;
    OM_PUSH(ctx, *pack, piece);
    return (int64_t)piece.offset;
}

typedef struct comparison {
    const char *path;
    char *buffer;
    uint64_t offset;
    bool differs;
} comparison;

static void compare_part(void *user, om_str part) {
    comparison *self = user;
    self->differs = self->differs ||
                    !om_os_read_part(self->path, self->offset, self->buffer, part.len) ||
                    memcmp(self->buffer, part.ptr, part.len) != 0;
    self->offset += part.len;
}

static bool piece_is_at(om_tensor_reader *reader, om_pack_piece piece, const char *path,
                        char *buffers) {
    if (piece.tensor) {
        comparison compared = {path, buffers, piece.offset, false};
        return om_tensor_stream(reader, piece.tensor, compare_part, &compared) && !compared.differs;
    }
    for (uint64_t done = 0; done < piece.size; done += COMPARED_AT_ONCE) {
        om_heed_interrupt(reader->ctx);
        size_t step =
            piece.size - done < COMPARED_AT_ONCE ? (size_t)(piece.size - done) : COMPARED_AT_ONCE;
        char *ours = buffers + COMPARED_AT_ONCE;
        if ((piece.path && !om_os_read_part(piece.path, done, ours, step)) ||
            !om_os_read_part(path, piece.offset + done, buffers, step) ||
            memcmp(buffers, piece.path ? ours : piece.bytes + done, step) != 0)
            return false;
        if (!piece.path)
            om_os_release(reader->content);
    }
    return true;
}

bool om_pack_is_at(om_ctx *ctx, om_pack pack, const om_os_content *model, const char *path) {
    om_os_info info = om_os_stat(path);
    if (info.kind != OM_OS_FILE || info.is_link || info.size != size_of(pack))
        return false;
    om_ctx *scratch = om_ctx_child(ctx);
    char *buffers = om_alloc(scratch, 2, COMPARED_AT_ONCE);
    om_tensor_reader reader = {.ctx = scratch, .content = model};
    size_t same = 0;
    while (same < pack.count && piece_is_at(&reader, pack.items[same], path, buffers))
        same++;
    om_ctx_free(scratch);
    return same == pack.count;
}

static void write_part(void *output, om_str part) {
    om_output_write(output, part);
}

void om_output_write_tensor(om_output *output, om_tensor_reader *reader, const om_tensor *tensor) {
    om_tensor_stream(reader, tensor, write_part, output);
}

void om_pack_write(om_ctx *ctx, om_pack pack, const om_os_content *model, om_output *output) {
    static const char ZEROS[PAGE];
    om_tensor_reader reader = {.ctx = ctx, .content = model};
    for (size_t i = 0; i < pack.count; i++) {
        om_pack_piece piece = pack.items[i];
        om_output_write(output, (om_str){ZEROS, (size_t)(piece.offset - om_output_size(output))});
        if (piece.path)
            om_output_copy(output, piece.path, piece.size);
        else if (piece.tensor)
            om_output_write_tensor(output, &reader, piece.tensor);
        else
            om_output_write_from(output, model, (om_str){piece.bytes, (size_t)piece.size});
    }
}
