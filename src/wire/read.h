// Walks the fields of a protobuf message in place:
//
//     om_reader reader = om_reader_of(bytes);
//     for (om_field field; om_wire_next(&reader, &field);)
//         if (field.tag == OM_TAG(1, OM_WIRE_BYTES)) ...
//     if (om_reader_failed(&reader)) ...
#ifndef OM_WIRE_READ_H
#define OM_WIRE_READ_H

#include "base/str.h"

typedef enum om_wire_type {
    OM_WIRE_VARINT,
    OM_WIRE_FIXED64,
    OM_WIRE_BYTES,
    OM_WIRE_GROUP,
    OM_WIRE_GROUP_END,
    OM_WIRE_FIXED32,
} om_wire_type;

// A known number with another wire type is an unknown field, so compare whole tags.
#define OM_TAG(number, wire_type) ((uint32_t)(number) << 3 | (wire_type))

typedef struct om_field {
    uint32_t tag;
    uint64_t value; // a varint, the bits of a fixed field, or the length of `bytes`
    om_str bytes;   // the value as it is encoded, without tag and length
} om_field;

typedef struct om_reader {
    const char *at, *end;
} om_reader;

typedef enum om_wire_status {
    OM_WIRE_OK,
    OM_WIRE_SHORT, // the bytes end inside the field; `value` has its length, if that was read
    OM_WIRE_BAD,
    OM_WIRE_DEEP, // groups nested past the limit
} om_wire_status;

static inline om_reader om_reader_of(om_str bytes) {
    return (om_reader){bytes.ptr, bytes.ptr ? bytes.ptr + bytes.len : NULL};
}

// Once om_wire_next has returned false: whether it stopped at a malformed field.
static inline bool om_reader_failed(const om_reader *reader) {
    return reader->at != reader->end;
}

// These advance only when they succeed.
om_wire_status om_wire_field(om_reader *reader, om_field *field);
om_wire_status om_wire_scalar(om_reader *reader, om_wire_type type, uint64_t *value);

static inline bool om_wire_next(om_reader *reader, om_field *field) {
    // Nearly every field of a graph is a short string or message with a one-byte tag.
    const unsigned char *at = (const unsigned char *)reader->at;
    if (reader->at == reader->end)
        return false;
    size_t left = (size_t)(reader->end - reader->at);
    if (left >= 2 && (at[0] & 0x87) == OM_WIRE_BYTES && at[0] >= 8 && at[1] < 0x80 &&
        at[1] <= left - 2) {
        *field = (om_field){at[0], at[1], {reader->at + 2, at[1]}};
        reader->at += 2 + at[1];
        return true;
    }
    // Copies, so that the caller's reader and field can stay in registers.
    om_reader slow = *reader;
    om_field found;
    bool read = om_wire_field(&slow, &found) == OM_WIRE_OK;
    *field = found;
    reader->at = slow.at;
    return read;
}

// Whether `message` is a series of well-formed fields. It does not look inside them.
bool om_wire_valid(om_str message);
// The last string of that number; `ptr` is NULL if there is none.
om_str om_wire_string(om_str message, uint32_t number);
// The singular message of that number: protobuf merges repeats, which is to join their bytes.
om_str om_wire_message(om_ctx *ctx, om_str message, uint32_t number);

// How many scalars of `type` the bytes of a field hold, packed or not; -1 if they end inside one.
int64_t om_wire_count(om_str bytes, om_wire_type type);

// The entries of a repeated scalar field, however they are packed and split.
typedef struct om_scalars {
    om_reader message, run;
    uint32_t number;
    om_wire_type type;
} om_scalars;

om_scalars om_scalars_of(om_str message, uint32_t number, om_wire_type type);
bool om_scalars_next(om_scalars *scalars, uint64_t *value);

static inline float om_wire_float(uint64_t bits) {
    uint32_t low = (uint32_t)bits;
    float value;
    memcpy(&value, &low, sizeof value);
    return value;
}

#endif
