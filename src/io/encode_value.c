// Tensors, declarations and types.
#include "io/encode.h"
#include "io/type_case.h"

#include <inttypes.h>

static void put_entry(om_writer *writer, const char *key, om_str value) {
    om_mark entry = om_put_begin(writer, OM_PB_TENSOR_EXTERNAL);
    om_put_bytes(writer, OM_PB_ENTRY_KEY, om_str_of(key));
    om_put_bytes(writer, OM_PB_ENTRY_VALUE, value);
    om_put_end(writer, entry);
}

static void put_external(om_writer *writer, const om_tensor *tensor, const om_external *place) {
    put_entry(writer, "location", place->location);
    put_entry(writer, "offset", om_str_of(om_format(writer->ctx, "%" PRId64, place->offset)));
    if (place->length >= 0)
        put_entry(writer, "length", om_str_of(om_format(writer->ctx, "%" PRId64, place->length)));
    om_reader reader = om_reader_of(tensor->source);
    for (om_field field; tensor->external && om_wire_next(&reader, &field);) {
        if (field.tag != OM_TAG(OM_PB_TENSOR_EXTERNAL, OM_WIRE_BYTES))
            continue;
        om_str key = om_wire_string(field.bytes, OM_PB_ENTRY_KEY);
        // A checksum and prepacked weights are about the file, so they do not follow a move.
        bool kept = om_external_key_is_known(key)
                        ? place == tensor->external &&
                              (om_str_is(key, "checksum") || om_str_starts(key, "prepacked"))
                        : tensor->external->foreign_keys;
        if (kept)
            om_put_bytes(writer, OM_PB_TENSOR_EXTERNAL, field.bytes);
    }
    om_put_int(writer, OM_PB_TENSOR_LOCATION, OM_PB_LOCATION_EXTERNAL);
}

static void add_data_tags(om_tags *tags) {
    uint32_t integers =
        OM_BIT(OM_PB_TENSOR_INT32S) | OM_BIT(OM_PB_TENSOR_INT64S) | OM_BIT(OM_PB_TENSOR_UINT64S);
    tags->fixed32 |= OM_BIT(OM_PB_TENSOR_FLOATS);
    tags->fixed64 |= OM_BIT(OM_PB_TENSOR_DOUBLES);
    tags->varint |= integers | OM_BIT(OM_PB_TENSOR_LOCATION);
    tags->bytes |= integers | tags->fixed32 | tags->fixed64 | OM_BIT(OM_PB_TENSOR_STRINGS) |
                   OM_BIT(OM_PB_TENSOR_RAW) | OM_BIT(OM_PB_TENSOR_EXTERNAL);
}

static void encode_dense(om_encoder *encoder, uint32_t number, const om_tensor *tensor,
                         om_str name) {
    om_writer *writer = &encoder->writer;
    const om_external *place = encoder->place ? encoder->place(encoder->user, tensor) : NULL;
    bool edited = tensor->edited || !tensor->source.ptr;
    if (encoder->model->file)
        om_file_pass_weights(encoder->model->file, &encoder->weights, tensor->source.len);
    if (!edited && !place && om_str_eq(name, tensor->name)) {
        om_put_bytes(writer, number, tensor->source);
        return;
    }
    om_mark mark = om_put_begin(writer, number);
    om_tags replaced = {.bytes = OM_BIT(OM_PB_TENSOR_NAME)};
    if (edited) {
        for (int32_t i = 0; i < tensor->rank; i++)
            om_put_int(writer, OM_PB_TENSOR_DIMS, tensor->dims[i]);
        om_put_int(writer, OM_PB_TENSOR_ELEM, tensor->elem);
        replaced.varint |= OM_BIT(OM_PB_TENSOR_DIMS) | OM_BIT(OM_PB_TENSOR_ELEM);
        replaced.bytes |= OM_BIT(OM_PB_TENSOR_DIMS);
    }
    if (name.len)
        om_put_bytes(writer, OM_PB_TENSOR_NAME, name);
    if (!place && edited && !tensor->raw.ptr)
        place = tensor->external;
    if (place)
        put_external(writer, tensor, place);
    else if (tensor->floats)
        om_put_late(writer, OM_PB_TENSOR_RAW, (size_t)om_tensor_size(tensor), tensor);
    else if (edited && tensor->raw.ptr)
        om_put_bytes(writer, OM_PB_TENSOR_RAW, tensor->raw);
    else if (edited)
        replaced.bytes |= OM_BIT(OM_PB_TENSOR_RAW);
    if (place || tensor->floats || (edited && tensor->raw.ptr))
        add_data_tags(&replaced);
    om_put_others(writer, tensor->source, replaced);
    om_put_end(writer, mark);
}

void om_encode_tensor(om_encoder *encoder, uint32_t number, const om_tensor *tensor, om_str name) {
    if (!tensor->sparse) {
        encode_dense(encoder, number, tensor, name);
        return;
    }
    om_writer *writer = &encoder->writer;
    om_mark mark = om_put_begin(writer, number);
    const om_tensor *values = &tensor->parts[0], *indices = &tensor->parts[1];
    if (values->source.ptr || values->edited)
        encode_dense(encoder, OM_PB_SPARSE_VALUES, values, name);
    if (indices->source.ptr || indices->edited)
        encode_dense(encoder, OM_PB_SPARSE_INDICES, indices, indices->name);
    for (int32_t i = 0; i < tensor->rank; i++)
        om_put_int(writer, OM_PB_SPARSE_DIMS, tensor->dims[i]);
    om_put_others(writer, tensor->source,
                  (om_tags){.varint = OM_BIT(OM_PB_SPARSE_DIMS),
                            .bytes = OM_BIT(OM_PB_SPARSE_VALUES) | OM_BIT(OM_PB_SPARSE_INDICES) |
                                     OM_BIT(OM_PB_SPARSE_DIMS)});
    om_put_end(writer, mark);
}

static void encode_shape(om_writer *writer, const om_decl *decl, om_str source) {
    // A dimension's denotation stays with it only if the rank is the same.
    int32_t rank = 0;
    om_reader reader = om_reader_of(source);
    for (om_field field; om_wire_next(&reader, &field);)
        rank += field.tag == OM_TAG(OM_PB_SHAPE_DIM, OM_WIRE_BYTES);
    reader = om_reader_of(rank == decl->rank ? source : (om_str){0});
    om_mark shape = om_put_begin(writer, OM_PB_SHAPED_SHAPE);
    for (int32_t i = 0; i < decl->rank; i++) {
        om_field earlier = {0};
        while (om_wire_next(&reader, &earlier) &&
               earlier.tag != OM_TAG(OM_PB_SHAPE_DIM, OM_WIRE_BYTES)) {
        }
        om_mark dim = om_put_begin(writer, OM_PB_SHAPE_DIM);
        if (decl->dims[i].has_size)
            om_put_int(writer, OM_PB_DIM_SIZE, decl->dims[i].size);
        else if (decl->dims[i].name.len)
            om_put_bytes(writer, OM_PB_DIM_NAME, decl->dims[i].name);
        om_put_others(writer, earlier.bytes,
                      (om_tags){.varint = OM_BIT(OM_PB_DIM_SIZE), .bytes = OM_BIT(OM_PB_DIM_NAME)});
        om_put_end(writer, dim);
    }
    om_put_others(writer, source, (om_tags){.bytes = OM_BIT(OM_PB_SHAPE_DIM)});
    om_put_end(writer, shape);
}

static uint32_t case_of_wrapper(unsigned wrapper) {
    static const uint8_t cases[] = {[OM_WRAP_NONE] = OM_PB_TYPE_TENSOR,
                                    [OM_WRAP_SEQUENCE] = OM_PB_TYPE_SEQUENCE,
                                    [OM_WRAP_OPTIONAL] = OM_PB_TYPE_OPTIONAL,
                                    [OM_WRAP_SPARSE] = OM_PB_TYPE_SPARSE,
                                    [OM_WRAP_OPAQUE] = OM_PB_TYPE_OPAQUE};
    return wrapper < OM_COUNT(cases) ? cases[wrapper] : OM_PB_TYPE_MAP;
}

static void encode_layer(om_writer *writer, uint32_t number, const om_decl *decl, om_type type,
                         om_str source) {
    unsigned wrapper = om_type_wrapper(type);
    uint32_t which = case_of_wrapper(wrapper);
    om_str earlier;
    if (om_type_case(writer->ctx, source, &earlier) != which)
        earlier = (om_str){0};
    om_mark outer = om_put_begin(writer, number), inner = om_put_begin(writer, which);
    om_tags replaced = {0};
    if (which == OM_PB_TYPE_TENSOR || which == OM_PB_TYPE_SPARSE) {
        om_put_int(writer, OM_PB_SHAPED_ELEM, om_type_elem(type));
        if (decl->rank >= 0)
            encode_shape(writer, decl, om_wire_message(writer->ctx, earlier, OM_PB_SHAPED_SHAPE));
        replaced =
            (om_tags){.varint = OM_BIT(OM_PB_SHAPED_ELEM), .bytes = OM_BIT(OM_PB_SHAPED_SHAPE)};
    } else if (which != OM_PB_TYPE_OPAQUE) {
        uint32_t held = which == OM_PB_TYPE_MAP ? OM_PB_MAP_VALUE : OM_PB_WRAPPER_INNER;
        if (which == OM_PB_TYPE_MAP) {
            om_put_int(writer, OM_PB_MAP_KEY, wrapper - OM_WRAP_MAP);
            replaced.varint = OM_BIT(OM_PB_MAP_KEY);
        }
        encode_layer(writer, held, decl, om_type_unwrap(type),
                     om_wire_message(writer->ctx, earlier, held));
        replaced.bytes = OM_BIT(held);
    }
    om_put_others(writer, earlier, replaced);
    om_put_end(writer, inner);
    om_put_others(writer, source, (om_tags){.bytes = OM_TYPE_CASES});
    om_put_end(writer, outer);
}

void om_encode_type(om_encoder *encoder, uint32_t number, const om_decl *decl, om_str source) {
    if (decl->has_type || decl->type || decl->rank >= 0)
        encode_layer(&encoder->writer, number, decl, decl->type, source);
}

void om_encode_decl(om_encoder *encoder, uint32_t number, const om_decl *decl) {
    om_writer *writer = &encoder->writer;
    om_str name = decl->value ? decl->value->name : decl->name;
    bool edited = decl->edited || !decl->source.ptr;
    if (!edited && om_str_eq(name, om_wire_string(decl->source, OM_PB_DECL_NAME))) {
        om_put_bytes(writer, number, decl->source);
        return;
    }
    om_mark mark = om_put_begin(writer, number);
    om_tags replaced = {.bytes = OM_BIT(OM_PB_DECL_NAME)};
    om_put_bytes(writer, OM_PB_DECL_NAME, name);
    if (edited) {
        om_encode_type(encoder, OM_PB_DECL_TYPE, decl,
                       om_wire_message(writer->ctx, decl->source, OM_PB_DECL_TYPE));
        replaced.bytes |= OM_BIT(OM_PB_DECL_TYPE);
    }
    om_put_others(writer, decl->source, replaced);
    om_put_end(writer, mark);
}
