#include "io/pack.h"

enum {
    PAGE = 4096, // data that starts on a page can be mapped
    COMPARED_AT_ONCE = 1 << 20,
};

static uint64_t size_of(om_pack pack) {
    return pack.count ? pack.items[pack.count - 1].offset + pack.items[pack.count - 1].size : 0;
}

int64_t om_pack_add(om_ctx *ctx, om_pack *pack, om_pack_piece piece) {
    piece.offset = (size_of(*pack) + PAGE - 1) / PAGE * PAGE;
    OM_PUSH(ctx, *pack, piece);
    return (int64_t)piece.offset;
}

static bool piece_is_at(om_ctx *ctx, om_pack_piece piece, const om_os_content *model,
                        const char *path, char *buffers) {
    for (uint64_t done = 0; done < piece.size; done += COMPARED_AT_ONCE) {
        om_heed_interrupt(ctx);
        size_t step =
            piece.size - done < COMPARED_AT_ONCE ? (size_t)(piece.size - done) : COMPARED_AT_ONCE;
        char *ours = buffers + COMPARED_AT_ONCE;
        if ((piece.path && !om_os_read_part(piece.path, done, ours, step)) ||
            !om_os_read_part(path, piece.offset + done, buffers, step) ||
            memcmp(buffers, piece.path ? ours : piece.bytes + done, step) != 0)
            return false;
        if (!piece.path)
            om_os_release(model);
    }
    return true;
}

bool om_pack_is_at(om_ctx *ctx, om_pack pack, const om_os_content *model, const char *path) {
    om_os_info info = om_os_stat(path);
    if (info.kind != OM_OS_FILE || info.is_link || info.size != size_of(pack))
        return false;
    om_ctx *scratch = om_ctx_child(ctx);
    char *buffers = om_alloc(scratch, 2, COMPARED_AT_ONCE);
    size_t same = 0;
    while (same < pack.count && piece_is_at(ctx, pack.items[same], model, path, buffers))
        same++;
    om_ctx_free(scratch);
    return same == pack.count;
}

void om_pack_write(om_pack pack, const om_os_content *model, om_output *output) {
    static const char ZEROS[PAGE];
    for (size_t i = 0; i < pack.count; i++) {
        om_pack_piece piece = pack.items[i];
        om_output_write(output, (om_str){ZEROS, (size_t)(piece.offset - om_output_size(output))});
        if (piece.path)
            om_output_copy(output, piece.path, piece.size);
        else
            om_output_write_from(output, model, (om_str){piece.bytes, (size_t)piece.size});
    }
}
