// Declarations and their types.
#include "base/limits.h"
#include "io/reader.h"
#include "io/type_case.h"
#include "ir/edit.h"

uint32_t om_type_case(om_ctx *ctx, om_str type, om_str *message) {
    uint32_t found = 0;
    om_reader reader = om_reader_of(type);
    const char *start = reader.at, *since = reader.at;
    for (om_field field; om_wire_next(&reader, &field); start = reader.at) {
        uint32_t number = field.tag >> 3;
        if ((field.tag & 7) == OM_WIRE_BYTES && number < 16 && OM_TYPE_CASES >> number & 1 &&
            number != found) {
            found = number;
            since = start;
        }
    }
    *message = (om_str){0};
    if (found)
        *message = om_wire_message(ctx, (om_str){since, (size_t)(reader.end - since)}, found);
    return found;
}

static om_decl_dim read_dim(om_reading *reading, om_str source) {
    om_decl_dim dim = {0};
    om_reader reader = om_reader_of(source);
    for (om_field field; om_wire_next(&reader, &field);) {
        if (field.tag == OM_TAG(OM_PB_DIM_SIZE, OM_WIRE_VARINT))
            dim = (om_decl_dim){.size = (int64_t)field.value, .has_size = true};
        else if (field.tag == OM_TAG(OM_PB_DIM_NAME, OM_WIRE_BYTES))
            dim = (om_decl_dim){.name = field.bytes};
    }
    om_read_end(reading, "a dimension", reader);
    return dim;
}

static void read_shape(om_reading *reading, om_decl *decl, om_str source) {
    decl->rank = 0;
    om_reader reader = om_reader_of(source);
    for (om_field field; om_wire_next(&reader, &field);)
        if (field.tag == OM_TAG(OM_PB_SHAPE_DIM, OM_WIRE_BYTES) && ++decl->rank > OM_MAX_RANK)
            om_read_past_limit(reading, "a shape has too high a rank", OM_MAX_RANK);
    om_read_end(reading, "a shape", reader);
    om_decl_dim *dim = decl->dims = OM_ARRAY(reading->ctx, om_decl_dim, (size_t)decl->rank);
    reader = om_reader_of(source);
    for (om_field field; om_wire_next(&reader, &field);)
        if (field.tag == OM_TAG(OM_PB_SHAPE_DIM, OM_WIRE_BYTES))
            *dim++ = read_dim(reading, field.bytes);
}

// A tensor's element type and a map's key type have the same field number.
static om_elem read_elem(om_reading *reading, om_str source) {
    om_elem elem = OM_UNKNOWN;
    om_reader reader = om_reader_of(source);
    for (om_field field; om_wire_next(&reader, &field);)
        if (field.tag == OM_TAG(OM_PB_SHAPED_ELEM, OM_WIRE_VARINT))
            elem = om_elem_of_wire(field.value);
    om_read_end(reading, "a type", reader);
    return elem;
}

void om_read_type(om_reading *reading, om_decl *decl, om_str source) {
    uint8_t wrappers[OM_MAX_NESTING + 1];
    size_t depth = 0;
    decl->rank = -1;
    for (;;) {
        om_str message;
        om_read_opaque(reading, "a type", source);
        uint32_t which = om_type_case(reading->ctx, source, &message);
        if (!which)
            break;
        decl->has_type = true;
        om_elem elem = read_elem(reading, message);
        if (which == OM_PB_TYPE_TENSOR || which == OM_PB_TYPE_SPARSE) {
            om_str shape = om_wire_message(reading->ctx, message, OM_PB_SHAPED_SHAPE);
            if (shape.ptr)
                read_shape(reading, decl, shape);
            decl->type = elem;
            if (which == OM_PB_TYPE_SPARSE)
                wrappers[depth++] = OM_WRAP_SPARSE;
            break;
        }
        if (which == OM_PB_TYPE_OPAQUE) {
            wrappers[depth++] = OM_WRAP_OPAQUE;
            break;
        }
        if (depth == OM_MAX_NESTING)
            om_read_past_limit(reading, "a type is nested too deeply", OM_MAX_NESTING);
        wrappers[depth++] = which == OM_PB_TYPE_MAP        ? (uint8_t)(OM_WRAP_MAP | elem)
                            : which == OM_PB_TYPE_SEQUENCE ? OM_WRAP_SEQUENCE
                                                           : OM_WRAP_OPTIONAL;
        source = om_wire_message(reading->ctx, message,
                                 which == OM_PB_TYPE_MAP ? OM_PB_MAP_VALUE : OM_PB_WRAPPER_INNER);
    }
    if (depth >= sizeof(om_type))
        decl->type = 0;
    else
        while (depth > 0)
            decl->type = om_type_wrap(decl->type, wrappers[--depth]);
}

om_decl *om_read_decl(om_reading *reading, om_str source) {
    om_decl *decl = OM_NEW(reading->ctx, om_decl);
    decl->source = source;
    om_str type = {0};
    bool repeated = false;
    om_reader reader = om_reader_of(source);
    for (om_field field; om_wire_next(&reader, &field);) {
        if (field.tag == OM_TAG(OM_PB_DECL_NAME, OM_WIRE_BYTES)) {
            decl->name = field.bytes;
        } else if (field.tag == OM_TAG(OM_PB_DECL_TYPE, OM_WIRE_BYTES)) {
            repeated = type.ptr != NULL;
            type = field.bytes;
        } else if (field.tag == OM_TAG(OM_PB_DECL_METADATA, OM_WIRE_BYTES)) {
            om_read_opaque(reading, "a value's metadata", field.bytes);
        }
    }
    om_read_end(reading, "the declaration of a value", reader);
    om_read_type(reading, decl,
                 repeated ? om_wire_message(reading->ctx, source, OM_PB_DECL_TYPE) : type);
    om_reserve_name(reading->model, decl->name);
    return decl;
}
