#include "wire/write.h"

enum { LONGEST_HEADER = 15, SHORT_PIECE = 64, CHUNK = 4096 };

static size_t encode_varint(char *to, uint64_t value) {
    size_t length = 0;
    for (; value >= 0x80; value >>= 7)
        to[length++] = (char)(value | 0x80);
    to[length++] = (char)value;
    return length;
}

static om_str encode_header(char *to, uint32_t tag, uint64_t value) {
    size_t length = encode_varint(to, tag);
    return (om_str){to, length + encode_varint(to + length, value)};
}

static om_str keep(om_writer *writer, om_str bytes) {
    if (!writer->next || bytes.len > writer->room) {
        // One spare byte keeps a chunk's end from touching another object, and joining with it.
        writer->next = om_alloc(writer->ctx, CHUNK + 1, 1);
        writer->room = CHUNK;
    }
    om_str kept = {memcpy(writer->next, bytes.ptr, bytes.len), bytes.len};
    writer->next += bytes.len;
    writer->room -= bytes.len;
    return kept;
}

static void add_piece(om_writer *writer, om_str bytes, bool may_join) {
    writer->size += bytes.len;
    if (may_join && writer->pieces.count > writer->sealed) {
        om_str *last = &writer->pieces.items[writer->pieces.count - 1];
        if (last->ptr + last->len == bytes.ptr) {
            last->len += bytes.len;
            return;
        }
    }
    OM_PUSH(writer->ctx, writer->pieces, bytes);
}

static void put_short(om_writer *writer, om_str bytes) {
    bool same_chunk = bytes.len <= writer->room && writer->room < CHUNK;
    add_piece(writer, keep(writer, bytes), same_chunk);
}

// Whether the origin holds `bytes` with at least `margin` bytes before them.
static bool in_origin(const om_writer *writer, om_str bytes, size_t margin) {
    uintptr_t offset = (uintptr_t)bytes.ptr - (uintptr_t)writer->origin.ptr;
    return offset < writer->origin.len && offset >= margin;
}

void om_put_raw(om_writer *writer, om_str bytes) {
    if (!bytes.len)
        return;
    bool original = in_origin(writer, bytes, 1);
    if (!original && bytes.len <= SHORT_PIECE)
        put_short(writer, bytes);
    else
        add_piece(writer, bytes, original);
}

void om_put_bytes(om_writer *writer, uint32_t number, om_str bytes) {
    char buffer[LONGEST_HEADER];
    om_str header = encode_header(buffer, OM_TAG(number, OM_WIRE_BYTES), bytes.len);
    if (in_origin(writer, bytes, header.len) &&
        memcmp(bytes.ptr - header.len, header.ptr, header.len) == 0) {
        om_put_raw(writer, (om_str){bytes.ptr - header.len, header.len + bytes.len});
        return;
    }
    put_short(writer, header);
    om_put_raw(writer, bytes);
}

void om_put_late(om_writer *writer, uint32_t number, size_t size, const void *source) {
    char buffer[LONGEST_HEADER];
    put_short(writer, encode_header(buffer, OM_TAG(number, OM_WIRE_BYTES), size));
    add_piece(writer, (om_str){NULL, size}, false);
    writer->sealed = writer->pieces.count;
    OM_PUSH(writer->ctx, writer->late, source);
}

void om_put_int(om_writer *writer, uint32_t number, int64_t value) {
    char buffer[LONGEST_HEADER];
    put_short(writer, encode_header(buffer, OM_TAG(number, OM_WIRE_VARINT), (uint64_t)value));
}

void om_put_float(om_writer *writer, uint32_t number, float value) {
    char buffer[LONGEST_HEADER];
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    size_t length = encode_varint(buffer, OM_TAG(number, OM_WIRE_FIXED32));
    for (int shift = 0; shift < 32; shift += 8)
        buffer[length++] = (char)(bits >> shift);
    put_short(writer, (om_str){buffer, length});
}

om_mark om_put_begin(om_writer *writer, uint32_t number) {
    om_mark mark = {writer->pieces.count, writer->size, number};
    OM_PUSH(writer->ctx, writer->pieces, (om_str){0});
    writer->sealed = writer->pieces.count;
    return mark;
}

void om_put_end(om_writer *writer, om_mark mark) {
    char buffer[LONGEST_HEADER];
    uint32_t tag = OM_TAG(mark.number, OM_WIRE_BYTES);
    om_str header = keep(writer, encode_header(buffer, tag, writer->size - mark.size));
    writer->pieces.items[mark.piece] = header;
    writer->size += header.len;
    writer->sealed = writer->pieces.count;
}

bool om_tags_have(om_tags tags, uint32_t tag) {
    const uint32_t by_type[8] = {[OM_WIRE_VARINT] = tags.varint,
                                 [OM_WIRE_FIXED64] = tags.fixed64,
                                 [OM_WIRE_BYTES] = tags.bytes,
                                 [OM_WIRE_FIXED32] = tags.fixed32};
    return tag >> 3 < 32 && by_type[tag & 7] & OM_BIT(tag >> 3);
}

void om_put_others(om_writer *writer, om_str message, om_tags except) {
    om_reader reader = om_reader_of(message);
    const char *kept = reader.at, *start = reader.at;
    for (om_field field; om_wire_next(&reader, &field); start = reader.at) {
        if (!om_tags_have(except, field.tag))
            continue;
        om_put_raw(writer, (om_str){kept, (size_t)(start - kept)});
        kept = reader.at;
    }
    if (kept != start)
        om_put_raw(writer, (om_str){kept, (size_t)(start - kept)});
}

om_str om_writer_join(const om_writer *writer) {
    char *joined = om_alloc(writer->ctx, writer->size, 1);
    size_t length = 0, late = 0;
    for (size_t i = 0; i < writer->pieces.count; i++) {
        om_str piece = writer->pieces.items[i];
        if (piece.ptr)
            memcpy(joined + length, piece.ptr, piece.len);
        else
            writer->fill(writer->ctx, writer->late.items[late++], joined + length);
        length += piece.len;
    }
    return (om_str){joined, length};
}
