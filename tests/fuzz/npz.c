// Any bytes as a .npz file, compressed or not.
#include "data/numpy.h"
#include "fuzz.h"

static void read_archive(om_ctx *ctx, void *bytes) {
    om_named_data arrays = om_npz_read(ctx, *(om_str *)bytes);
    for (size_t i = 0; i < arrays.count; i++) {
        om_cstr(ctx, arrays.items[i].name);
        om_datum_describe(ctx, arrays.items[i].datum);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return try_input(read_archive, data, size);
}
