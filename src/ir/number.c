#include "ir/number.h"

#include <math.h>

bool om_elem_is_number(om_elem elem) {
    const om_elem_info *about = om_elem_about(elem);
    return about->kind != OM_KIND_OTHER && (about->kind != OM_KIND_FLOATING || about->bits >= 16);
}

static uint64_t low_bits(uint64_t bits, unsigned width) {
    return width >= 64 ? bits : bits & (((uint64_t)1 << width) - 1);
}

uint64_t om_bits_get(const char *raw, unsigned width, size_t index) {
    const unsigned char *first = (const unsigned char *)raw + index * width / 8;
    unsigned shift = index * width % 8;
    uint64_t bits = 0;
    for (unsigned done = 0; done < shift + width; done += 8)
        bits |= (uint64_t)first[done / 8] << done;
    return low_bits(bits >> shift, width);
}

void om_bits_put(char *raw, unsigned width, size_t index, uint64_t bits) {
    unsigned char *first = (unsigned char *)raw + index * width / 8;
    unsigned shift = index * width % 8;
    bits = low_bits(bits, width) << shift;
    for (unsigned done = 0; done < shift + width; done += 8)
        first[done / 8] |= (unsigned char)(bits >> done);
}

// The layout of float16 and bfloat16.
typedef struct half_format {
    int fraction_bits, bias;
    unsigned infinity;
} half_format;

static half_format half_format_of(om_elem elem) {
    return elem == OM_FLOAT16 ? (half_format){10, 15, 0x7c00} : (half_format){7, 127, 0x7f80};
}

static double real_of_half(half_format format, uint64_t bits) {
    unsigned magnitude = bits & 0x7fff, one = 1U << format.fraction_bits;
    int exponent = (int)(magnitude / one);
    double real = magnitude == format.infinity ? INFINITY : NAN;
    if (magnitude < format.infinity)
        real = ldexp(magnitude % one + (exponent ? one : 0),
                     (exponent ? exponent : 1) - format.bias - format.fraction_bits);
    return bits & 0x8000 ? -real : real;
}

static uint64_t half_of_real(half_format format, double real) {
    unsigned sign = signbit(real) ? 0x8000 : 0, one = 1U << format.fraction_bits;
    if (isnan(real))
        return sign | format.infinity | one / 2;
    if (real == 0 || isinf(real))
        return sign | (real == 0 ? 0 : format.infinity);
    int exponent = ilogb(real) > 1 - format.bias ? ilogb(real) : 1 - format.bias;
    // Rounding up to the next power of two carries into the exponent by itself.
    double steps = nearbyint(ldexp(fabs(real), format.fraction_bits - exponent));
    unsigned magnitude = (unsigned)(exponent + format.bias - 1) * one + (unsigned)steps;
    return sign | (magnitude < format.infinity ? magnitude : format.infinity);
}

static int64_t saturate(double real) {
    if (isnan(real))
        return 0;
    return real >= 0x1p63 ? INT64_MAX : real <= -0x1p63 ? INT64_MIN : (int64_t)real;
}

static int64_t integer_of_bits(const om_elem_info *about, uint64_t bits) {
    if (about->kind == OM_KIND_BOOL)
        return bits != 0;
    uint64_t sign = about->is_signed ? (uint64_t)1 << (about->bits - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

double om_real_of_bits(om_elem elem, uint64_t bits) {
    union {
        uint32_t bits;
        float real;
    } narrow = {(uint32_t)bits};
    union {
        uint64_t bits;
        double real;
    } wide = {bits};
    switch (elem) {
    case OM_FLOAT:
        return narrow.real;
    case OM_DOUBLE:
        return wide.real;
    case OM_FLOAT16:
    case OM_BFLOAT16:
        return real_of_half(half_format_of(elem), bits);
    case OM_UINT64:
        return (double)bits;
    default:
        return (double)integer_of_bits(om_elem_about(elem), bits);
    }
}

int64_t om_int_of_bits(om_elem elem, uint64_t bits) {
    const om_elem_info *about = om_elem_about(elem);
    return about->kind == OM_KIND_FLOATING ? saturate(om_real_of_bits(elem, bits))
                                           : integer_of_bits(about, bits);
}

uint64_t om_bits_of_real(om_elem elem, double real) {
    union {
        float real;
        uint32_t bits;
    } narrow = {(float)real};
    union {
        double real;
        uint64_t bits;
    } wide = {real};
    switch (elem) {
    case OM_FLOAT:
        return narrow.bits;
    case OM_DOUBLE:
        return wide.bits;
    case OM_FLOAT16:
    case OM_BFLOAT16:
        // Runtimes and PyTorch round to float first.
        return half_of_real(half_format_of(elem), narrow.real);
    case OM_BOOL:
        return real != 0;
    default:
        if (elem == OM_UINT64 && real >= 0x1p63)
            return real >= 0x1p64 ? UINT64_MAX : (uint64_t)real;
        return low_bits((uint64_t)saturate(real), om_elem_about(elem)->bits);
    }
}

uint64_t om_bits_of_int(om_elem elem, int64_t integer) {
    const om_elem_info *about = om_elem_about(elem);
    if (about->kind == OM_KIND_INTEGER)
        return low_bits((uint64_t)integer, about->bits);
    // Going through double would round twice.
    return om_bits_of_real(elem, elem == OM_DOUBLE ? (double)integer : (double)(float)integer);
}
