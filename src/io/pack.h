// A new data file, planned before it is written, so that an earlier run's equal file can serve.
#ifndef OM_IO_PACK_H
#define OM_IO_PACK_H

#include "base/os_output.h"
#include "ir/tensor_stream.h"

// The start of the file at `path`, or else `bytes`, or else the data of `tensor`.
typedef struct om_pack_piece {
    const char *path;
    const char *bytes;
    const om_tensor *tensor;
    uint64_t size, offset;
} om_pack_piece;

typedef OM_VEC(om_pack_piece) om_pack;

// Returns the offset that the piece gets.
int64_t om_pack_add(om_ctx *ctx, om_pack *pack, om_pack_piece piece);
// Whether the file at `path` is what om_pack_write would write. Pieces may lie in `model`.
bool om_pack_is_at(om_ctx *ctx, om_pack pack, const om_os_content *model, const char *path);
void om_pack_write(om_ctx *ctx, om_pack pack, const om_os_content *model, om_output *output);
void om_output_write_tensor(om_output *output, om_tensor_reader *reader, const om_tensor *tensor);

#endif
