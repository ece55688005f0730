#include "wire/read.h"

#include "base/limits.h"

enum { LONGEST_VARINT = 10, LONGEST_TAG = 5 };

static om_wire_status read_varint(om_reader *reader, int longest, uint64_t *value) {
    const char *at = reader->at;
    uint64_t sum = 0;
    for (int i = 0; i < longest; i++) {
        if (at == reader->end)
            return OM_WIRE_SHORT;
        unsigned char byte = (unsigned char)*at++;
        sum |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            reader->at = at;
            *value = sum;
            return OM_WIRE_OK;
        }
    }
    return OM_WIRE_BAD;
}

om_wire_status om_wire_scalar(om_reader *reader, om_wire_type type, uint64_t *value) {
    if (type == OM_WIRE_VARINT)
        return read_varint(reader, LONGEST_VARINT, value);
    int size = type == OM_WIRE_FIXED32 ? 4 : 8;
    if (reader->at == reader->end || reader->end - reader->at < size)
        return OM_WIRE_SHORT;
    *value = 0;
    for (int i = 0; i < size; i++)
        *value |= (uint64_t)(unsigned char)*reader->at++ << (8 * i);
    return OM_WIRE_OK;
}

// One tag and its value; the marks around a group count as fields without a value.
static om_wire_status read_token(om_reader *reader, om_field *field) {
    uint64_t tag;
    *field = (om_field){0};
    om_wire_status status = read_varint(reader, LONGEST_TAG, &tag);
    if (status != OM_WIRE_OK)
        return status;
    if (tag < 8 || tag > UINT32_MAX)
        return OM_WIRE_BAD;
    field->tag = (uint32_t)tag;
    const char *start = reader->at;
    switch (tag & 7) {
    case OM_WIRE_VARINT:
    case OM_WIRE_FIXED32:
    case OM_WIRE_FIXED64:
        status = om_wire_scalar(reader, (om_wire_type)(tag & 7), &field->value);
        break;
    case OM_WIRE_BYTES:
        status = read_varint(reader, LONGEST_VARINT, &field->value);
        if (status != OM_WIRE_OK)
            return status;
        start = reader->at;
        if (field->value > (uint64_t)(reader->end - start))
            status = OM_WIRE_SHORT;
        reader->at = status == OM_WIRE_OK ? start + field->value : reader->end;
        break;
    case OM_WIRE_GROUP:
    case OM_WIRE_GROUP_END:
        break;
    default:
        return OM_WIRE_BAD;
    }
    field->bytes = (om_str){start, (size_t)(reader->at - start)};
    return status;
}

static om_wire_status skip_group(om_reader *reader, uint32_t tag) {
    uint32_t open[OM_MAX_NESTING];
    open[0] = tag;
    for (size_t depth = 1; depth > 0;) {
        om_field field;
        om_wire_status status = read_token(reader, &field);
        if (status != OM_WIRE_OK)
            return status;
        if ((field.tag & 7) == OM_WIRE_GROUP) {
            if (depth == OM_MAX_NESTING)
                return OM_WIRE_DEEP;
            open[depth++] = field.tag;
        } else if ((field.tag & 7) == OM_WIRE_GROUP_END && open[--depth] >> 3 != field.tag >> 3) {
            return OM_WIRE_BAD;
        }
    }
    return OM_WIRE_OK;
}

om_wire_status om_wire_field(om_reader *reader, om_field *field) {
    om_reader ahead = *reader;
    om_wire_status status = read_token(&ahead, field);
    if (status == OM_WIRE_OK && (field->tag & 7) == OM_WIRE_GROUP)
        status = skip_group(&ahead, field->tag);
    else if (status == OM_WIRE_OK && (field->tag & 7) == OM_WIRE_GROUP_END)
        status = OM_WIRE_BAD;
    if (status == OM_WIRE_OK)
        *reader = ahead;
    return status;
}

bool om_wire_valid(om_str message) {
    om_reader reader = om_reader_of(message);
    for (om_field field; om_wire_next(&reader, &field);) {
    }
    return !om_reader_failed(&reader);
}

om_str om_wire_string(om_str message, uint32_t number) {
    om_str last = {0};
    om_reader reader = om_reader_of(message);
    for (om_field field; om_wire_next(&reader, &field);)
        if (field.tag == OM_TAG(number, OM_WIRE_BYTES))
            last = field.bytes;
    return last;
}

om_str om_wire_message(om_ctx *ctx, om_str message, uint32_t number) {
    om_str last = {0};
    size_t total = 0;
    om_reader reader = om_reader_of(message);
    for (om_field field; om_wire_next(&reader, &field);) {
        if (field.tag != OM_TAG(number, OM_WIRE_BYTES))
            continue;
        total += field.bytes.len;
        if (field.bytes.len || !last.ptr)
            last = field.bytes;
    }
    if (total == last.len)
        return last;
    char *joined = om_alloc(ctx, total, 1);
    size_t length = 0;
    reader = om_reader_of(message);
    for (om_field field; om_wire_next(&reader, &field);) {
        if (field.tag != OM_TAG(number, OM_WIRE_BYTES))
            continue;
        // Two broken halves must not pass for a whole.
        if (!om_wire_valid(field.bytes))
            return field.bytes;
        memcpy(joined + length, field.bytes.ptr, field.bytes.len);
        length += field.bytes.len;
    }
    return (om_str){joined, length};
}

int64_t om_wire_count(om_str bytes, om_wire_type type) {
    if (type != OM_WIRE_VARINT) {
        size_t size = type == OM_WIRE_FIXED32 ? 4 : 8;
        return bytes.len % size ? -1 : (int64_t)(bytes.len / size);
    }
    int64_t count = 0;
    int unfinished = 0;
    for (size_t i = 0; i < bytes.len; i++) {
        bool last = (unsigned char)bytes.ptr[i] < 0x80;
        count += last;
        unfinished = last ? 0 : unfinished + 1;
        if (unfinished == LONGEST_VARINT)
            return -1;
    }
    return unfinished ? -1 : count;
}

om_scalars om_scalars_of(om_str message, uint32_t number, om_wire_type type) {
    return (om_scalars){.message = om_reader_of(message), .number = number, .type = type};
}

bool om_scalars_next(om_scalars *scalars, uint64_t *value) {
    while (scalars->run.at == scalars->run.end) {
        om_field field;
        if (!om_wire_next(&scalars->message, &field))
            return false;
        if (field.tag == OM_TAG(scalars->number, scalars->type) ||
            field.tag == OM_TAG(scalars->number, OM_WIRE_BYTES))
            scalars->run = om_reader_of(field.bytes);
    }
    return om_wire_scalar(&scalars->run, scalars->type, value) == OM_WIRE_OK;
}
