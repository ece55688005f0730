// Types without shapes, small enough to compare with ==.
#ifndef OM_IR_TYPE_H
#define OM_IR_TYPE_H

#include "base/str.h"

// TensorProto.DataType. Later ones have no name here, and still pass through as numbers.
typedef enum om_elem {
    OM_UNKNOWN,
    OM_FLOAT,
    OM_UINT8,
    OM_INT8,
    OM_UINT16,
    OM_INT16,
    OM_INT32,
    OM_INT64,
    OM_STRING,
    OM_BOOL,
    OM_FLOAT16,
    OM_DOUBLE,
    OM_UINT32,
    OM_UINT64,
    OM_COMPLEX64,
    OM_COMPLEX128,
    OM_BFLOAT16,
    OM_FLOAT8E4M3FN,
    OM_FLOAT8E4M3FNUZ,
    OM_FLOAT8E5M2,
    OM_FLOAT8E5M2FNUZ,
    OM_UINT4,
    OM_INT4,
    OM_FLOAT4E2M1,
    OM_FLOAT8E8M0,
    OM_UINT2,
    OM_INT2,
    OM_FLOAT6E2M3,
    OM_FLOAT6E3M2,
    OM_ELEM_COUNT
} om_elem;

// The lowest byte is the element type, so a tensor's type is just its om_elem and 0 is "unknown".
// Each higher byte wraps what is below it. seq(tensor(float)) is OM_WRAP_SEQUENCE << 8 | OM_FLOAT.
typedef uint64_t om_type;

enum {
    OM_WRAP_NONE,
    OM_WRAP_SEQUENCE,
    OM_WRAP_OPTIONAL,
    OM_WRAP_SPARSE,
    OM_WRAP_OPAQUE,     // has no element type
    OM_WRAP_MAP = 0x80, // plus the key's om_elem
};

static inline om_elem om_type_elem(om_type type) {
    return (om_elem)(type & 0xff);
}

static inline om_type om_type_with_elem(om_type type, om_elem elem) {
    return (type & ~(om_type)0xff) | elem;
}

static inline bool om_type_is_tensor(om_type type) {
    return type != 0 && type <= 0xff;
}

// Unknown (0) past seven layers.
om_type om_type_wrap(om_type inner, unsigned wrapper);
unsigned om_type_wrapper(om_type type);
om_type om_type_unwrap(om_type type);
// "float", "sequence of int64", "optional float", "map from string to float".
const char *om_type_name(om_ctx *ctx, om_type type);

// In the order of PyTorch's promotion; the rest do not promote.
typedef enum om_kind { OM_KIND_OTHER, OM_KIND_BOOL, OM_KIND_INTEGER, OM_KIND_FLOATING } om_kind;

typedef struct om_elem_info {
    const char *name; // as in ONNX's text form
    om_kind kind;
    uint8_t bits;     // in storage; 0 for strings and unknown types
    uint8_t digits;   // binary digits held exactly
    uint8_t exponent; // bits
    bool is_signed;
} om_elem_info;

enum { OM_HALF_TYPES = 1 << OM_FLOAT16 | 1 << OM_BFLOAT16 };

extern const om_elem_info om_elems[OM_ELEM_COUNT];

static inline const om_elem_info *om_elem_about(om_elem elem) {
    return &om_elems[(unsigned)elem < OM_ELEM_COUNT ? elem : OM_UNKNOWN];
}

// Whether every value of `narrow` is a value of `wide`.
bool om_elem_holds(om_elem wide, om_elem narrow);

static inline om_kind om_type_kind(om_type type) {
    return om_elem_about(om_type_elem(type))->kind;
}

#endif
