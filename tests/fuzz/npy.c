// Any bytes as a .npy file.
#include "base/map.h"
#include "data/numpy.h"
#include "fuzz.h"

static void read_array(om_ctx *ctx, void *bytes) {
    const om_datum *array = om_npy_read(ctx, *(om_str *)bytes);
    om_datum_describe(ctx, array);
    // Hashing lets the sanitizer see whether all the elements are there.
    for (size_t i = 0; array->elem == OM_STRING && i < array->count; i++)
        om_hash(array->strings[i]);
    if (array->elem != OM_STRING)
        om_hash((om_str){array->bytes, om_datum_size(array)});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return try_input(read_array, data, size);
}
