// A value that a model takes or gives when it runs.
#ifndef OM_DATA_DATUM_H
#define OM_DATA_DATUM_H

#include "ir/type.h"

typedef enum om_datum_kind {
    OM_DATUM_TENSOR,
    OM_DATUM_SEQUENCE,
    OM_DATUM_MAP,  // two items: a tensor of keys and a tensor of values
    OM_DATUM_NONE, // an optional without a value; one with a value is just that value
} om_datum_kind;

enum { OM_DATUM_MAX_RANK = 64, OM_DATUM_MAX_DEPTH = 8 };

typedef struct om_datum {
    om_datum_kind kind;
    om_elem elem; // of a tensor, or of an empty sequence if that is known
    size_t rank;
    const int64_t *dims;
    size_t count; // elements or items
    union {
        const char *bytes; // as in raw_data; not always aligned
        const om_str *strings;
        const struct om_datum **items;
    };
} om_datum;

typedef struct om_named_datum {
    om_str name;
    const om_datum *datum;
} om_named_datum;
typedef OM_VEC(om_named_datum) om_named_data;

// A tensor without its elements yet. `dims` is copied. Fails on an impossible shape.
om_datum *om_datum_tensor(om_ctx *ctx, om_elem elem, size_t rank, const int64_t *dims);
// A sequence, map or empty optional with room for `count` items.
om_datum *om_datum_container(om_ctx *ctx, om_datum_kind kind, size_t count);
// The size of a tensor's `bytes`.
size_t om_datum_size(const om_datum *tensor);
// The size of one element in `bytes` or `strings`; 0 where several share a byte.
size_t om_datum_width(const om_datum *tensor);
om_type om_datum_type(const om_datum *datum);

// An element of a tensor of bools, integers or floats.
double om_datum_real(const om_datum *tensor, size_t index);
// The same for integers and bools, exactly: uint64 wraps around.
int64_t om_datum_int(const om_datum *tensor, size_t index);

// Writes a code point as UTF-8, and returns how many of the four bytes it took.
size_t om_utf8_put(char *bytes, uint32_t point);

const char *om_datum_element_text(om_ctx *ctx, const om_datum *tensor, size_t index);
// The coordinates of that element.
const char *om_datum_place_text(om_ctx *ctx, const om_datum *tensor, size_t index);
// "[2, 3]".
const char *om_dims_text(om_ctx *ctx, size_t rank, const int64_t *dims);
// "float[2, 3]", "a sequence of 2 items".
const char *om_datum_describe(om_ctx *ctx, const om_datum *datum);

#endif
