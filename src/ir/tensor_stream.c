#include "ir/tensor_stream.h"

#include "base/simd.h"
#include "wire/onnx.h"

#include <math.h>

enum {
    PART = OM_TENSOR_PART,
    RELEASE_STEP = 32 << 20, // of a mapped file in resident memory
};

om_str om_tensor_plain_data(const om_tensor *tensor) {
    om_str data = tensor->raw;
    uint32_t list = om_elem_list(tensor->elem);
    if (!data.ptr && (list == OM_PB_TENSOR_FLOATS || list == OM_PB_TENSOR_DOUBLES))
        data = om_wire_string(tensor->source, list);
    return (int64_t)data.len == om_tensor_size(tensor) && !tensor->segmented ? data : (om_str){0};
}

static bool is_in_reach(om_ctx *ctx, const om_tensor *tensor, om_str *data) {
    if (om_tensor_size(tensor) < 0 || tensor->sparse || tensor->segmented)
        return false;
    if (om_tensor_is_external(tensor))
        return tensor->external->path != NULL;
    *data = om_tensor_plain_data(tensor);
    return data->len || om_tensor_bytes(ctx, tensor, data);
}

static om_str read_part(om_tensor_reader *reader, const om_external *external, uint64_t offset,
                        size_t size) {
    if (!om_os_read_part(external->path, (uint64_t)external->offset + offset, reader->buffer, size))
        om_fail(reader->ctx, OM_ERROR_IO, "cannot read %s: it changed while it was being read",
                external->path);
    return (om_str){reader->buffer, size};
}

bool om_tensor_stream(om_tensor_reader *reader, const om_tensor *tensor, om_tensor_sink *sink,
                      void *user) {
    const om_tensor *stored = tensor->floats ? tensor->floats : tensor;
    om_str data = {0};
    if (!is_in_reach(reader->ctx, stored, &data))
        return false;
    if (!reader->buffer && (tensor->floats || om_tensor_is_external(stored)))
        reader->buffer = om_alloc(reader->ctx, PART + PART / 2, 1);
    for (uint64_t done = 0, size = (uint64_t)om_tensor_size(stored); done < size; done += PART) {
        om_heed_interrupt(reader->ctx);
        size_t step = size - done < PART ? (size_t)(size - done) : PART;
        om_str part = om_tensor_is_external(stored)
                          ? read_part(reader, stored->external, done, step)
                          : om_str_slice(data, (size_t)done, (size_t)done + step);
        if (tensor->floats) {
            om_floats_to_halves(reader->buffer + PART, part.ptr, step / 4);
            part = (om_str){reader->buffer + PART, step / 2};
        }
        sink(user, part);
        reader->passed += data.ptr ? step : 0;
        if (reader->content && reader->passed >= RELEASE_STEP) {
            om_os_release(reader->content);
            reader->passed = 0;
        }
    }
    return true;
}

static void find_largest(void *user, om_str part) {
    double *largest = user;
    *largest = fmax(*largest, om_floats_largest(part.ptr, part.len / 4));
}

double om_tensor_largest(om_tensor_reader *reader, const om_tensor *tensor) {
    double largest = 0;
    return om_tensor_stream(reader, tensor, find_largest, &largest) ? largest : -1;
}

om_tensor *om_tensor_narrowed(om_ctx *ctx, const om_tensor *tensor) {
    om_str data;
    if (!is_in_reach(ctx, tensor, &data))
        return NULL;
    om_tensor *narrowed = OM_NEW(ctx, om_tensor);
    *narrowed = (om_tensor){.name = tensor->name,
                            .source = tensor->source,
                            .dims = tensor->dims,
                            .floats = tensor,
                            .rank = tensor->rank,
                            .elem = OM_FLOAT16,
                            .edited = true};
    return narrowed;
}
