#include "ir/type.h"

const om_elem_info om_elems[OM_ELEM_COUNT] = {
    [OM_UNKNOWN] = {"unknown", OM_KIND_OTHER, 0, 0, 0, false},
    [OM_FLOAT] = {"float", OM_KIND_FLOATING, 32, 24, 8, true},
    [OM_UINT8] = {"uint8", OM_KIND_INTEGER, 8, 8, 0, false},
    [OM_INT8] = {"int8", OM_KIND_INTEGER, 8, 7, 0, true},
    [OM_UINT16] = {"uint16", OM_KIND_INTEGER, 16, 16, 0, false},
    [OM_INT16] = {"int16", OM_KIND_INTEGER, 16, 15, 0, true},
    [OM_INT32] = {"int32", OM_KIND_INTEGER, 32, 31, 0, true},
    [OM_INT64] = {"int64", OM_KIND_INTEGER, 64, 63, 0, true},
    [OM_STRING] = {"string", OM_KIND_OTHER, 0, 0, 0, false},
    [OM_BOOL] = {"bool", OM_KIND_BOOL, 8, 1, 0, false},
    [OM_FLOAT16] = {"float16", OM_KIND_FLOATING, 16, 11, 5, true},
    [OM_DOUBLE] = {"double", OM_KIND_FLOATING, 64, 53, 11, true},
    [OM_UINT32] = {"uint32", OM_KIND_INTEGER, 32, 32, 0, false},
    [OM_UINT64] = {"uint64", OM_KIND_INTEGER, 64, 64, 0, false},
    [OM_COMPLEX64] = {"complex64", OM_KIND_OTHER, 64, 0, 0, true},
    [OM_COMPLEX128] = {"complex128", OM_KIND_OTHER, 128, 0, 0, true},
    [OM_BFLOAT16] = {"bfloat16", OM_KIND_FLOATING, 16, 8, 8, true},
    [OM_FLOAT8E4M3FN] = {"float8e4m3fn", OM_KIND_FLOATING, 8, 4, 4, true},
    [OM_FLOAT8E4M3FNUZ] = {"float8e4m3fnuz", OM_KIND_FLOATING, 8, 4, 4, true},
    [OM_FLOAT8E5M2] = {"float8e5m2", OM_KIND_FLOATING, 8, 3, 5, true},
    [OM_FLOAT8E5M2FNUZ] = {"float8e5m2fnuz", OM_KIND_FLOATING, 8, 3, 5, true},
    [OM_UINT4] = {"uint4", OM_KIND_INTEGER, 4, 4, 0, false},
    [OM_INT4] = {"int4", OM_KIND_INTEGER, 4, 3, 0, true},
    [OM_FLOAT4E2M1] = {"float4e2m1", OM_KIND_FLOATING, 4, 2, 2, true},
    [OM_FLOAT8E8M0] = {"float8e8m0", OM_KIND_FLOATING, 8, 1, 8, false},
    [OM_UINT2] = {"uint2", OM_KIND_INTEGER, 2, 2, 0, false},
    [OM_INT2] = {"int2", OM_KIND_INTEGER, 2, 1, 0, true},
    [OM_FLOAT6E2M3] = {"float6e2m3", OM_KIND_FLOATING, 6, 4, 2, true},
    [OM_FLOAT6E3M2] = {"float6e3m2", OM_KIND_FLOATING, 6, 3, 3, true},
};

bool om_elem_holds(om_elem wide, om_elem narrow) {
    const om_elem_info *w = om_elem_about(wide), *n = om_elem_about(narrow);
    if (wide == narrow)
        return true;
    // Floats under 16 bits differ in infinities, zeros and bias, so none holds another type.
    if (n->kind == OM_KIND_OTHER || w->kind < n->kind ||
        (w->kind == OM_KIND_FLOATING && w->bits < 16))
        return false;
    return w->digits >= n->digits && w->exponent >= n->exponent && (w->is_signed || !n->is_signed);
}

static unsigned outer_shift(om_type type) {
    unsigned shift = 0;
    while (shift < 56 && type >> (shift + 8))
        shift += 8;
    return shift;
}

om_type om_type_wrap(om_type inner, unsigned wrapper) {
    unsigned shift = outer_shift(inner);
    return shift == 56 ? 0 : inner | (om_type)(wrapper & 0xff) << (shift + 8);
}

unsigned om_type_wrapper(om_type type) {
    return type > 0xff ? (unsigned)(type >> outer_shift(type)) : OM_WRAP_NONE;
}

om_type om_type_unwrap(om_type type) {
    return type > 0xff ? type & (((om_type)1 << outer_shift(type)) - 1) : type;
}

const char *om_type_name(om_ctx *ctx, om_type type) {
    unsigned wrapper = om_type_wrapper(type);
    if (wrapper == OM_WRAP_NONE)
        return type < OM_ELEM_COUNT ? om_elems[type].name
                                    : om_format(ctx, "type %u", (unsigned)type);
    const char *inner = om_type_name(ctx, om_type_unwrap(type));
    switch (wrapper) {
    case OM_WRAP_SEQUENCE:
        return om_format(ctx, "sequence of %s", inner);
    case OM_WRAP_OPTIONAL:
        return om_format(ctx, "optional %s", inner);
    case OM_WRAP_SPARSE:
        return om_format(ctx, "sparse %s", inner);
    case OM_WRAP_OPAQUE:
        return "opaque";
    default:
        return om_format(ctx, "map from %s to %s", om_type_name(ctx, wrapper & 0x7f), inner);
    }
}
