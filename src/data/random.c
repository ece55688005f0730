#include "data/random.h"

#include "ir/number.h"

#include <math.h>

// SplitMix64.
double om_random_unit(om_random *random) {
    uint64_t word = *random += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return (double)((word ^ word >> 31) >> 11) * 0x1p-53;
}

// Complex numbers and the smallest floats keep the zeros that they start with.
static void store(char *bytes, om_elem elem, size_t index, double number) {
    if (om_elem_is_number(elem))
        om_bits_put(bytes, om_elem_about(elem)->bits, index, om_bits_of_real(elem, number));
}

static double draw(om_random *random, om_elem elem, om_range range) {
    const om_elem_info *about = om_elem_about(elem);
    if (about->kind == OM_KIND_FLOATING)
        return range.low + om_random_unit(random) * (range.high - range.low);
    double most = ldexp(1, about->digits && about->digits < 53 ? about->digits : 53) - 1;
    double low = fmin(fmax(ceil(range.low), about->is_signed ? -most - 1 : 0), most);
    double high = fmax(fmin(floor(range.high), most), low);
    return fmin(low + floor(om_random_unit(random) * (high - low + 1)), high);
}

void om_random_fill(om_ctx *ctx, om_random *random, om_datum *tensor, om_range range) {
    if (tensor->elem == OM_STRING) {
        om_str *strings = OM_ARRAY(ctx, om_str, tensor->count);
        for (size_t i = 0; i < tensor->count; i++)
            strings[i] = om_str_of(om_format(ctx, "%.0f", draw(random, OM_STRING, range)));
        tensor->strings = strings;
        return;
    }
    char *bytes = om_alloc(ctx, om_datum_size(tensor), 1);
    for (size_t i = 0; i < tensor->count; i++)
        store(bytes, tensor->elem, i, draw(random, tensor->elem, range));
    tensor->bytes = bytes;
}

void om_fill_positions(om_ctx *ctx, om_datum *tensor) {
    char *bytes = om_alloc(ctx, om_datum_size(tensor), 1);
    size_t length = tensor->rank ? (size_t)tensor->dims[tensor->rank - 1] : 1;
    for (size_t i = 0; i < tensor->count; i++)
        store(bytes, tensor->elem, i, (double)(i % length));
    tensor->bytes = bytes;
}
