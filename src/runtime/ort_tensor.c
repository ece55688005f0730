#include "runtime/ort_tensor.h"

// The runtime numbers element types as TensorProto does, except for these.
static const struct {
    om_elem elem;
    int number;
} RENUMBERED[] = {{OM_UINT2, 24}, {OM_INT2, 25}, {OM_FLOAT8E8M0, 26}};

int om_ort_elem(om_elem elem) {
    for (size_t i = 0; i < OM_COUNT(RENUMBERED); i++)
        if (RENUMBERED[i].elem == elem)
            return RENUMBERED[i].number;
    return (int)elem;
}

static om_elem import_elem(int number) {
    for (size_t i = 0; i < OM_COUNT(RENUMBERED); i++)
        if (RENUMBERED[i].number == number)
            return RENUMBERED[i].elem;
    return (om_elem)number;
}

static const om_str *import_strings(const om_ort_api *api, om_ctx *ctx, void *value, size_t count) {
    size_t size = 0, *offsets = OM_ARRAY(ctx, size_t, count + 1);
    om_ort_must(api, ctx, api->strings_size(value, &size));
    char *bytes = om_alloc(ctx, size, 1);
    om_ort_must(api, ctx, api->get_strings(value, bytes, size, offsets, count));
    offsets[count] = size;
    om_str *strings = OM_ARRAY(ctx, om_str, count);
    for (size_t i = 0; i < count; i++)
        strings[i] = (om_str){bytes + offsets[i], offsets[i + 1] - offsets[i]};
    return strings;
}

const om_datum *om_ort_tensor(const om_ort_api *api, om_ctx *ctx, void *value) {
    void *shape = NULL, *data = NULL;
    int elem = 0;
    size_t rank = 0;
    om_ort_must(api, ctx, api->tensor_shape(value, &shape));
    om_defer(ctx, api->free_shape, shape);
    om_ort_must(api, ctx, api->shape_elem(shape, &elem));
    om_ort_must(api, ctx, api->shape_rank(shape, &rank));
    int64_t *dims = OM_ARRAY(ctx, int64_t, rank);
    om_ort_must(api, ctx, api->shape_dims(shape, dims, rank));
    om_datum *tensor = om_datum_tensor(ctx, import_elem(elem), rank, dims);
    if (tensor->count && elem == OM_STRING) {
        tensor->strings = import_strings(api, ctx, value, tensor->count);
    } else if (tensor->count) {
        om_ort_must(api, ctx, api->tensor_data(value, &data));
        tensor->bytes = data;
    }
    return tensor;
}

void om_ort_fill(const om_ort_api *api, om_ctx *ctx, void *value, const om_datum *tensor) {
    for (size_t i = 0; tensor->elem == OM_STRING && i < tensor->count; i++) {
        char *bytes = NULL;
        om_str text = tensor->strings[i];
        om_ort_must(api, ctx, api->string_room(value, i, text.len, &bytes));
        if (text.len)
            memcpy(bytes, text.ptr, text.len);
    }
    if (tensor->elem != OM_STRING && tensor->count) {
        void *data = NULL;
        om_ort_must(api, ctx, api->tensor_data(value, &data));
        memcpy(data, tensor->bytes, om_datum_size(tensor));
    }
}
