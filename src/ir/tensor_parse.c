// Reads what a tensor is and where its data lies, but not the data.
#include "ir/tensor.h"

#include "base/limits.h"
#include "wire/onnx.h"
#include "wire/read.h"

// Longer runs of varints are weights, and stay unread.
enum { LONGEST_COUNTED = 1 << 20 };

static bool read_dims(om_ctx *ctx, const om_field *field, int64_t *dims, int32_t *rank) {
    om_reader run = om_reader_of(field->bytes);
    for (uint64_t dim; om_wire_scalar(&run, OM_WIRE_VARINT, &dim) == OM_WIRE_OK;) {
        if (*rank == OM_MAX_RANK)
            om_fail(ctx, OM_ERROR_LIMIT, "a tensor has too many dimensions: the rank limit is %d",
                    OM_MAX_RANK);
        dims[(*rank)++] = (int64_t)dim;
    }
    return !om_reader_failed(&run);
}

static bool count_entries(om_tensor *tensor, const om_field *field, om_wire_type type) {
    int64_t count = 1;
    if ((field->tag & 7) == OM_WIRE_BYTES && type != OM_WIRE_BYTES) {
        bool skipped = type == OM_WIRE_VARINT && field->bytes.len > LONGEST_COUNTED;
        count = skipped ? (int64_t)field->bytes.len : om_wire_count(field->bytes, type);
        tensor->uncounted |= skipped;
    }
    if (count > 0) {
        tensor->entries += (uint64_t)count;
        tensor->lists |= (uint16_t)(1U << (field->tag >> 3));
    }
    return count >= 0;
}

static int64_t parse_size(om_str digits) {
    int64_t size = 0;
    for (size_t i = 0; i < digits.len; i++) {
        if (digits.ptr[i] < '0' || digits.ptr[i] > '9' || size > (INT64_MAX - 9) / 10)
            return OM_EXTERNAL_UNREADABLE;
        size = size * 10 + (digits.ptr[i] - '0');
    }
    return size;
}

bool om_external_key_is_known(om_str key) {
    return om_str_is(key, "location") || om_str_is(key, "offset") || om_str_is(key, "length") ||
           om_str_is(key, "checksum") || om_str_starts(key, "prepacked");
}

static void read_external_entry(om_external *external, om_str entry) {
    om_str key = om_wire_string(entry, OM_PB_ENTRY_KEY);
    om_str value = om_wire_string(entry, OM_PB_ENTRY_VALUE);
    if (om_str_is(key, "location") && value.len)
        external->location = value;
    else if (om_str_is(key, "offset") && value.len)
        external->offset = parse_size(value);
    else if (om_str_is(key, "length") && value.len)
        external->length = parse_size(value);
    external->foreign_keys |= !om_external_key_is_known(key);
}

static bool parse_into(om_ctx *ctx, om_tensor *tensor, om_str source) {
    int64_t dims[OM_MAX_RANK];
    om_external external = {.length = OM_EXTERNAL_UNSTATED};
    bool is_external = false, valid = true;
    om_reader reader = om_reader_of(source);
    for (om_field field; valid && om_wire_next(&reader, &field);) {
        switch (field.tag) {
        case OM_TAG(OM_PB_TENSOR_DIMS, OM_WIRE_VARINT):
        case OM_TAG(OM_PB_TENSOR_DIMS, OM_WIRE_BYTES):
            valid = read_dims(ctx, &field, dims, &tensor->rank);
            break;
        case OM_TAG(OM_PB_TENSOR_ELEM, OM_WIRE_VARINT):
            tensor->elem = om_elem_of_wire(field.value);
            break;
        case OM_TAG(OM_PB_TENSOR_NAME, OM_WIRE_BYTES):
            tensor->name = field.bytes;
            break;
        case OM_TAG(OM_PB_TENSOR_RAW, OM_WIRE_BYTES):
            tensor->raw = field.bytes;
            break;
        case OM_TAG(OM_PB_TENSOR_FLOATS, OM_WIRE_FIXED32):
        case OM_TAG(OM_PB_TENSOR_FLOATS, OM_WIRE_BYTES):
        case OM_TAG(OM_PB_TENSOR_DOUBLES, OM_WIRE_FIXED64):
        case OM_TAG(OM_PB_TENSOR_DOUBLES, OM_WIRE_BYTES):
        case OM_TAG(OM_PB_TENSOR_INT32S, OM_WIRE_VARINT):
        case OM_TAG(OM_PB_TENSOR_INT32S, OM_WIRE_BYTES):
        case OM_TAG(OM_PB_TENSOR_INT64S, OM_WIRE_VARINT):
        case OM_TAG(OM_PB_TENSOR_INT64S, OM_WIRE_BYTES):
        case OM_TAG(OM_PB_TENSOR_UINT64S, OM_WIRE_VARINT):
        case OM_TAG(OM_PB_TENSOR_UINT64S, OM_WIRE_BYTES):
        case OM_TAG(OM_PB_TENSOR_STRINGS, OM_WIRE_BYTES):
            valid = count_entries(tensor, &field, om_list_wire_type(field.tag >> 3));
            break;
        case OM_TAG(OM_PB_TENSOR_LOCATION, OM_WIRE_VARINT):
            // Protobuf treats a value outside an enum as an unknown field.
            if ((uint32_t)field.value <= OM_PB_LOCATION_EXTERNAL)
                is_external = (uint32_t)field.value == OM_PB_LOCATION_EXTERNAL;
            break;
        case OM_TAG(OM_PB_TENSOR_EXTERNAL, OM_WIRE_BYTES):
            read_external_entry(&external, field.bytes);
            valid = om_wire_valid(field.bytes);
            break;
        case OM_TAG(OM_PB_TENSOR_SEGMENT, OM_WIRE_BYTES):
            tensor->segmented = true;
            valid = om_wire_valid(field.bytes);
            break;
        case OM_TAG(OM_PB_TENSOR_METADATA, OM_WIRE_BYTES):
            valid = om_wire_valid(field.bytes);
            break;
        }
    }
    tensor->source = source;
    tensor->dims = om_copy(ctx, dims, (size_t)tensor->rank, sizeof *dims);
    if (external.length == 0) // as readers take it
        external.length = OM_EXTERNAL_UNSTATED;
    if (is_external)
        tensor->external = om_copy(ctx, &external, 1, sizeof external);
    return valid && !om_reader_failed(&reader);
}

om_tensor *om_tensor_parse(om_ctx *ctx, om_str source) {
    om_tensor *tensor = OM_NEW(ctx, om_tensor);
    return parse_into(ctx, tensor, source) ? tensor : NULL;
}

om_tensor *om_tensor_parse_sparse(om_ctx *ctx, om_str source) {
    om_tensor *tensor = OM_NEW(ctx, om_tensor), *parts = OM_ARRAY(ctx, om_tensor, 2);
    int64_t dims[OM_MAX_RANK];
    om_reader reader = om_reader_of(source);
    for (om_field field; om_wire_next(&reader, &field);)
        if ((field.tag == OM_TAG(OM_PB_SPARSE_DIMS, OM_WIRE_VARINT) ||
             field.tag == OM_TAG(OM_PB_SPARSE_DIMS, OM_WIRE_BYTES)) &&
            !read_dims(ctx, &field, dims, &tensor->rank))
            return NULL;
    if (om_reader_failed(&reader) ||
        !parse_into(ctx, &parts[0], om_wire_message(ctx, source, OM_PB_SPARSE_VALUES)) ||
        !parse_into(ctx, &parts[1], om_wire_message(ctx, source, OM_PB_SPARSE_INDICES)))
        return NULL;
    tensor->name = parts[0].name;
    tensor->source = source;
    tensor->dims = om_copy(ctx, dims, (size_t)tensor->rank, sizeof *dims);
    tensor->parts = parts;
    tensor->elem = parts[0].elem;
    tensor->sparse = true;
    return tensor;
}
