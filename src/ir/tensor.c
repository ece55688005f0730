#include "ir/tensor.h"

#include "base/os.h"
#include "base/simd.h"
#include "ir/number.h"
#include "wire/onnx.h"

// Enough for any shape or index list, and too little to count as reading weights.
enum { LARGEST_EXTERNAL_READ = 1024 };

int64_t om_tensor_count(const om_tensor *tensor) {
    int64_t count = 1;
    bool empty = false, overflow = false;
    for (int32_t i = 0; i < tensor->rank; i++) {
        if (tensor->dims[i] < 0)
            return -1;
        empty |= tensor->dims[i] == 0;
        overflow |= om_mul_overflows(count, tensor->dims[i], &count);
    }
    return empty ? 0 : overflow ? -1 : count;
}

// How many units of `width` bits the elements fill.
static int64_t units_filled(const om_tensor *tensor, unsigned width) {
    int64_t count = om_tensor_count(tensor), bits;
    unsigned each = om_elem_about(tensor->elem)->bits;
    if (count < 0 || !each || om_mul_overflows(count, (int64_t)each, &bits))
        return -1;
    return bits / width + (bits % width != 0);
}

int64_t om_tensor_size(const om_tensor *tensor) {
    return units_filled(tensor, 8);
}

uint32_t om_elem_list(om_elem elem) {
    switch (elem) {
    case OM_FLOAT:
    case OM_COMPLEX64:
        return OM_PB_TENSOR_FLOATS;
    case OM_DOUBLE:
    case OM_COMPLEX128:
        return OM_PB_TENSOR_DOUBLES;
    case OM_INT64:
        return OM_PB_TENSOR_INT64S;
    case OM_UINT32:
    case OM_UINT64:
        return OM_PB_TENSOR_UINT64S;
    case OM_STRING:
        return OM_PB_TENSOR_STRINGS;
    default:
        return om_elem_about(elem)->bits ? OM_PB_TENSOR_INT32S : 0;
    }
}

// The bits of data in one entry of the typed field: half a complex number, or a byte of 2-bit or
// 4-bit elements.
static unsigned entry_width(om_elem elem) {
    unsigned bits = om_elem_about(elem)->bits;
    if (elem == OM_COMPLEX64 || elem == OM_COMPLEX128)
        return bits / 2;
    return bits <= 4 ? 8 : bits;
}

int64_t om_tensor_entries(const om_tensor *tensor) {
    return tensor->elem == OM_STRING ? om_tensor_count(tensor)
                                     : units_filled(tensor, entry_width(tensor->elem));
}

static bool read_external(om_ctx *ctx, const om_external *external, size_t size, om_str *bytes) {
    if (!external->path || size > LARGEST_EXTERNAL_READ)
        return false;
    char *buffer = om_alloc(ctx, size, 1);
    *bytes = (om_str){buffer, size};
    return om_os_read_part(external->path, (uint64_t)external->offset, buffer, size);
}

static bool read_list(om_ctx *ctx, const om_tensor *tensor, size_t size, om_str *bytes) {
    uint32_t list = om_elem_list(tensor->elem);
    uint64_t wanted = (uint64_t)om_tensor_entries(tensor), count = 0, entry;
    if (tensor->lists & ~(1U << list) || tensor->entries < wanted)
        return false;
    char *raw = om_alloc(ctx, size, 1);
    unsigned width = entry_width(tensor->elem);
    om_scalars entries = om_scalars_of(tensor->source, list, om_list_wire_type(list));
    for (; om_scalars_next(&entries, &entry); count++) {
        if (count == wanted)
            return false;
        om_bits_put(raw, width, count, tensor->elem == OM_BOOL ? (uint32_t)entry != 0 : entry);
    }
    *bytes = (om_str){raw, size};
    return count == wanted;
}

static bool read_narrowed(om_ctx *ctx, const om_tensor *tensor, size_t size, om_str *bytes) {
    om_str floats;
    if (!om_tensor_bytes(ctx, tensor->floats, &floats))
        return false;
    char *halves = om_alloc(ctx, size, 1);
    om_floats_to_halves(halves, floats.ptr, size / 2);
    *bytes = (om_str){halves, size};
    return true;
}

bool om_tensor_bytes(om_ctx *ctx, const om_tensor *tensor, om_str *bytes) {
    int64_t size = om_tensor_size(tensor);
    if (size < 0 || tensor->sparse)
        return false;
    if (tensor->floats)
        return read_narrowed(ctx, tensor, (size_t)size, bytes);
    if (om_tensor_is_external(tensor))
        return read_external(ctx, tensor->external, (size_t)size, bytes);
    if (!tensor->raw.ptr)
        return read_list(ctx, tensor, (size_t)size, bytes);
    *bytes = tensor->raw;
    return tensor->raw.len == (uint64_t)size;
}

bool om_tensor_strings(om_ctx *ctx, const om_tensor *tensor, const om_str **strings) {
    if (tensor->elem != OM_STRING || tensor->sparse || tensor->external ||
        tensor->lists & ~(1U << OM_PB_TENSOR_STRINGS) ||
        om_tensor_count(tensor) != (int64_t)tensor->entries)
        return false;
    om_str *next = OM_ARRAY(ctx, om_str, tensor->entries);
    *strings = next;
    om_reader reader = om_reader_of(tensor->source);
    for (om_field field; om_wire_next(&reader, &field);)
        if (field.tag == OM_TAG(OM_PB_TENSOR_STRINGS, OM_WIRE_BYTES))
            *next++ = field.bytes;
    return true;
}

bool om_tensor_read(om_ctx *ctx, const om_tensor *tensor, size_t most, om_numbers *numbers) {
    int64_t count = om_tensor_count(tensor);
    om_str raw;
    if (count < 0 || (uint64_t)count > most || !om_elem_is_number(tensor->elem) ||
        !om_tensor_bytes(ctx, tensor, &raw))
        return false;
    int64_t *ints = OM_ARRAY(ctx, int64_t, (size_t)count);
    double *reals = OM_ARRAY(ctx, double, (size_t)count);
    unsigned width = om_elem_about(tensor->elem)->bits;
    for (size_t i = 0; i < (size_t)count; i++) {
        uint64_t bits = om_bits_get(raw.ptr, width, i);
        ints[i] = om_int_of_bits(tensor->elem, bits);
        reals[i] = om_real_of_bits(tensor->elem, bits);
    }
    *numbers = (om_numbers){(size_t)count, ints, reals};
    return true;
}

// From `ints` unless that is NULL.
static om_tensor *tensor_of(om_ctx *ctx, om_elem elem, int32_t rank, const int64_t *dims,
                            const int64_t *ints, const double *reals) {
    om_tensor *tensor = OM_NEW(ctx, om_tensor);
    *tensor = (om_tensor){.dims = om_copy(ctx, dims, (size_t)rank, sizeof *dims),
                          .rank = rank,
                          .elem = elem,
                          .edited = true};
    int64_t size = om_tensor_size(tensor), count = om_tensor_count(tensor);
    if (size < 0 || !om_elem_is_number(elem))
        return NULL;
    char *raw = om_alloc(ctx, (size_t)size, 1);
    unsigned width = om_elem_about(elem)->bits;
    for (size_t i = 0; i < (size_t)count && (ints || reals); i++)
        om_bits_put(raw, width, i,
                    ints ? om_bits_of_int(elem, ints[i]) : om_bits_of_real(elem, reals[i]));
    tensor->raw = (om_str){raw, (size_t)size};
    return tensor;
}

om_tensor *om_tensor_of_ints(om_ctx *ctx, om_elem elem, int32_t rank, const int64_t *dims,
                             const int64_t *ints) {
    return tensor_of(ctx, elem, rank, dims, ints, NULL);
}

om_tensor *om_tensor_of_reals(om_ctx *ctx, om_elem elem, int32_t rank, const int64_t *dims,
                              const double *reals) {
    return tensor_of(ctx, elem, rank, dims, NULL, reals);
}

om_tensor *om_tensor_cast(om_ctx *ctx, const om_tensor *tensor, om_elem elem, size_t most) {
    om_numbers numbers;
    if (!om_elem_is_number(elem) || !om_tensor_read(ctx, tensor, most, &numbers))
        return NULL;
    // A large uint64 is negative in `ints`, which suits only other integers.
    bool by_reals = om_elem_about(tensor->elem)->kind == OM_KIND_FLOATING ||
                    (tensor->elem == OM_UINT64 && om_elem_about(elem)->kind == OM_KIND_FLOATING);
    om_tensor *cast = tensor_of(ctx, elem, tensor->rank, tensor->dims,
                                by_reals ? NULL : numbers.ints, numbers.reals);
    if (cast) {
        cast->name = tensor->name;
        cast->source = tensor->source;
    }
    return cast;
}
