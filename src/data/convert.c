#include "data/convert.h"

#include "ir/number.h"

#include <math.h>

// False if the element does not fit.
static bool convert_element(const om_datum *tensor, size_t index, om_elem elem, uint64_t *bits) {
    double real = om_datum_real(tensor, index);
    bool from_float = om_type_kind(tensor->elem) == OM_KIND_FLOATING;
    int64_t integer = from_float ? 0 : om_datum_int(tensor, index);
    *bits = from_float ? om_bits_of_real(elem, real) : om_bits_of_int(elem, integer);
    double result = om_real_of_bits(elem, *bits);
    if (from_float && om_type_kind(elem) == OM_KIND_FLOATING)
        return isfinite(result) || !isfinite(real);
    return result == real && (from_float || om_int_of_bits(elem, *bits) == integer);
}

static const om_datum *convert_sequence(om_ctx *ctx, const om_datum *sequence, om_elem elem,
                                        const char **misfit) {
    om_datum *result = om_datum_container(ctx, OM_DATUM_SEQUENCE, sequence->count);
    for (size_t i = 0; i < sequence->count; i++) {
        result->items[i] = om_datum_convert(ctx, sequence->items[i], elem, misfit);
        if (!result->items[i])
            return NULL;
    }
    return result;
}

const om_datum *om_datum_convert(om_ctx *ctx, const om_datum *datum, om_elem elem,
                                 const char **misfit) {
    *misfit = NULL;
    if (datum->kind == OM_DATUM_SEQUENCE)
        return convert_sequence(ctx, datum, elem, misfit);
    if (datum->kind != OM_DATUM_TENSOR || datum->elem == elem)
        return datum;
    if (!om_elem_is_number(datum->elem) || !om_elem_is_number(elem))
        return NULL;
    om_datum *result = om_datum_tensor(ctx, elem, datum->rank, datum->dims);
    char *bytes = om_alloc(ctx, om_datum_size(result), 1);
    for (size_t i = 0; i < datum->count; i++) {
        uint64_t bits;
        if (!convert_element(datum, i, elem, &bits)) {
            *misfit = om_datum_element_text(ctx, datum, i);
            return NULL;
        }
        om_bits_put(bytes, om_elem_about(elem)->bits, i, bits);
    }
    result->bytes = bytes;
    return result;
}

const om_datum *om_datum_of_opaque(om_ctx *ctx, const om_datum *array, om_elem elem) {
    const om_elem_info *wanted = om_elem_about(elem);
    bool is_narrow = wanted->bits == 8 ? wanted->kind == OM_KIND_FLOATING : wanted->bits < 8;
    if (array->elem != OM_FLOAT8E4M3FN || !wanted->bits || !is_narrow)
        return array;
    om_datum *result = om_datum_tensor(ctx, elem, array->rank, array->dims);
    char *bytes = om_alloc(ctx, om_datum_size(result), 1);
    for (size_t i = 0; i < array->count; i++)
        om_bits_put(bytes, wanted->bits, i, (unsigned char)array->bytes[i]);
    result->bytes = bytes;
    return result;
}
