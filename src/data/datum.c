#include "data/datum.h"

#include "ir/number.h"

#include <inttypes.h>
#include <math.h>

om_datum *om_datum_tensor(om_ctx *ctx, om_elem elem, size_t rank, const int64_t *dims) {
    if (rank > OM_DATUM_MAX_RANK)
        om_fail(ctx, OM_ERROR_LIMIT, "a tensor has more than %d dimensions", OM_DATUM_MAX_RANK);
    // The bound keeps sizes in bits, and the strides of an empty tensor, from overflowing.
    int64_t nonzero = 1;
    bool empty = false;
    for (size_t i = 0; i < rank; i++) {
        empty |= dims[i] == 0;
        if (dims[i] < 0 || om_mul_overflows(nonzero, dims[i] ? dims[i] : 1, &nonzero) ||
            (uint64_t)nonzero > SIZE_MAX / 256)
            om_fail(ctx, OM_ERROR_FORMAT, "no tensor can have the shape %s",
                    om_dims_text(ctx, rank, dims));
    }
    om_datum *tensor = OM_NEW(ctx, om_datum);
    tensor->elem = elem;
    tensor->rank = rank;
    tensor->dims = om_copy(ctx, dims, rank, sizeof *dims);
    tensor->count = empty ? 0 : (size_t)nonzero;
    return tensor;
}

om_datum *om_datum_container(om_ctx *ctx, om_datum_kind kind, size_t count) {
    om_datum *container = OM_NEW(ctx, om_datum);
    container->kind = kind;
    container->count = count;
    container->items = OM_ARRAY(ctx, const om_datum *, count);
    return container;
}

size_t om_datum_size(const om_datum *tensor) {
    return (tensor->count * om_elem_about(tensor->elem)->bits + 7) / 8;
}

size_t om_datum_width(const om_datum *tensor) {
    return tensor->elem == OM_STRING ? sizeof(om_str) : om_elem_about(tensor->elem)->bits / 8;
}

om_type om_datum_type(const om_datum *datum) {
    switch (datum->kind) {
    case OM_DATUM_SEQUENCE:
        return om_type_wrap(datum->count ? om_datum_type(datum->items[0]) : datum->elem,
                            OM_WRAP_SEQUENCE);
    case OM_DATUM_MAP:
        return om_type_wrap(datum->items[1]->elem, OM_WRAP_MAP + datum->items[0]->elem);
    case OM_DATUM_NONE:
        return om_type_wrap(OM_UNKNOWN, OM_WRAP_OPTIONAL);
    default:
        return datum->elem;
    }
}

static uint64_t element_bits(const om_datum *tensor, size_t index) {
    return om_bits_get(tensor->bytes, om_elem_about(tensor->elem)->bits, index);
}

int64_t om_datum_int(const om_datum *tensor, size_t index) {
    return om_int_of_bits(tensor->elem, element_bits(tensor, index));
}

// The float types of 8 bits or less differ in bias, and in what they keep for NaN.
static double narrow_float(om_elem elem, uint64_t word) {
    const om_elem_info *about = om_elem_about(elem);
    int fraction_bits = about->digits - 1, top = (1 << about->exponent) - 1, bias = top / 2;
    int fraction = (int)word & ((1 << fraction_bits) - 1);
    int exponent = (int)(word >> fraction_bits) & top;
    double sign = about->is_signed && word >> (about->bits - 1) ? -1 : 1;
    switch (elem) {
    case OM_FLOAT8E8M0:
        return exponent == top ? NAN : ldexp(1, exponent - bias);
    case OM_FLOAT8E4M3FNUZ:
    case OM_FLOAT8E5M2FNUZ:
        if (word == 0x80)
            return NAN;
        bias++;
        break;
    case OM_FLOAT8E4M3FN:
        if ((word & 0x7f) == 0x7f)
            return NAN;
        break;
    default:
        if (about->bits >= 8 && exponent == top)
            return fraction ? NAN : sign * INFINITY;
    }
    if (exponent == 0)
        return sign * ldexp(fraction, 1 - bias - fraction_bits);
    return sign * ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
}

double om_datum_real(const om_datum *tensor, size_t index) {
    uint64_t bits = element_bits(tensor, index);
    return om_elem_is_number(tensor->elem) ? om_real_of_bits(tensor->elem, bits)
                                           : narrow_float(tensor->elem, bits);
}

size_t om_utf8_put(char *bytes, uint32_t point) {
    static const uint8_t LEADS[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    size_t length = 0;
    bytes[length++] = (char)(LEADS[more] | point >> 6 * more);
    while (more--)
        bytes[length++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    return length;
}

const char *om_datum_element_text(om_ctx *ctx, const om_datum *tensor, size_t index) {
    if (tensor->elem == OM_STRING)
        return om_format(ctx, "\"%.*s\"", OM_S(om_str_slice(tensor->strings[index], 0, 80)));
    if (om_type_kind(tensor->elem) == OM_KIND_FLOATING)
        return om_format(ctx, "%.*g", tensor->elem == OM_DOUBLE ? 15 : 7,
                         om_datum_real(tensor, index));
    int64_t number = om_datum_int(tensor, index);
    if (tensor->elem == OM_BOOL)
        return number ? "true" : "false";
    return tensor->elem == OM_UINT64 ? om_format(ctx, "%" PRIu64, (uint64_t)number)
                                     : om_format(ctx, "%" PRId64, number);
}

const char *om_dims_text(om_ctx *ctx, size_t rank, const int64_t *dims) {
    om_text text = {.ctx = ctx};
    for (size_t i = 0; i < rank; i++)
        om_text_printf(&text, "%s%" PRId64, i ? ", " : "", dims[i]);
    return om_format(ctx, "[%s]", om_text_cstr(&text));
}

const char *om_datum_place_text(om_ctx *ctx, const om_datum *tensor, size_t index) {
    int64_t coordinates[OM_DATUM_MAX_RANK];
    for (size_t axis = tensor->rank; axis-- > 0; index /= (size_t)tensor->dims[axis])
        coordinates[axis] = (int64_t)(index % (size_t)tensor->dims[axis]);
    return om_dims_text(ctx, tensor->rank, coordinates);
}

const char *om_datum_describe(om_ctx *ctx, const om_datum *datum) {
    switch (datum->kind) {
    case OM_DATUM_SEQUENCE:
        return om_format(ctx, "a sequence of %zu item%s", datum->count,
                         datum->count == 1 ? "" : "s");
    case OM_DATUM_MAP:
        return om_format(ctx, "a map of size %zu", datum->items[0]->count);
    case OM_DATUM_NONE:
        return "an empty optional";
    default:
        return om_format(ctx, "%s%s", om_type_name(ctx, datum->elem),
                         om_dims_text(ctx, datum->rank, datum->dims));
    }
}
