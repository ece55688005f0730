// Builds a protobuf message as a list of pieces, so that long runs of existing bytes are never
// copied. Start one with `om_writer writer = {.ctx = ctx}`.
#ifndef OM_WIRE_WRITE_H
#define OM_WIRE_WRITE_H

#include "wire/read.h"

typedef struct om_writer {
    om_ctx *ctx;
    OM_VEC(om_str) pieces;
    uint64_t size;
    om_str origin; // optional: fields taken from these bytes keep their headers, and so stay joined
    char *next;    // room for short pieces
    size_t room;
    size_t sealed; // pieces before this one cannot grow
    // A piece without bytes is late: they are made only when needed, from the next of these.
    OM_VEC(const void *) late;
    void (*fill)(om_ctx *ctx, const void *source, char *to);
} om_writer;

// An open message.
typedef struct om_mark {
    size_t piece;
    uint64_t size;
    uint32_t number;
} om_mark;

// `bytes` are borrowed: they must outlive the writer.
void om_put_raw(om_writer *writer, om_str bytes);
void om_put_bytes(om_writer *writer, uint32_t number, om_str bytes);
void om_put_late(om_writer *writer, uint32_t number, size_t size, const void *source);
void om_put_int(om_writer *writer, uint32_t number, int64_t value);
void om_put_float(om_writer *writer, uint32_t number, float value);
om_mark om_put_begin(om_writer *writer, uint32_t number);
void om_put_end(om_writer *writer, om_mark mark);

// A set of tags with numbers below 32.
typedef struct om_tags {
    uint32_t varint, fixed32, fixed64, bytes; // each has OM_BIT(number)
} om_tags;
#define OM_BIT(number) ((uint32_t)1 << (number))

bool om_tags_have(om_tags tags, uint32_t tag);
// Every field of `message` but those.
void om_put_others(om_writer *writer, om_str message, om_tags except);

// The message in one piece.
om_str om_writer_join(const om_writer *writer);

#endif
