#include "data/numpy.h"

#define MAGIC "\x93NUMPY"

typedef struct header {
    om_elem elem;
    char letter;  // NumPy's kind of type
    size_t width; // of an item, in bytes
    bool big_endian, fortran_order;
    OM_VEC(int64_t) dims;
    om_str data;
} header;

static const struct {
    char letter;
    uint8_t width;
    om_elem elem;
} TYPES[] = {
    {'b', 1, OM_BOOL},       {'i', 1, OM_INT8},         {'i', 2, OM_INT16},
    {'i', 4, OM_INT32},      {'i', 8, OM_INT64},        {'u', 1, OM_UINT8},
    {'u', 2, OM_UINT16},     {'u', 4, OM_UINT32},       {'u', 8, OM_UINT64},
    {'f', 1, OM_FLOAT8E5M2}, {'f', 2, OM_FLOAT16},      {'f', 4, OM_FLOAT},
    {'f', 8, OM_DOUBLE},     {'c', 8, OM_COMPLEX64},    {'c', 16, OM_COMPLEX128},
    {'V', 2, OM_BFLOAT16},   {'V', 1, OM_FLOAT8E4M3FN},
};

bool om_is_npy(om_str bytes) {
    return om_str_starts(bytes, MAGIC);
}

static _Noreturn void damaged(om_ctx *ctx) {
    om_fail(ctx, OM_ERROR_FORMAT, "the header of the array is damaged");
}

// Skips spaces, then takes one of `letters` if it is next.
static bool accept(om_str *text, const char *letters) {
    while (om_str_starts(*text, " "))
        *text = om_str_slice(*text, 1, SIZE_MAX);
    if (!text->len || !text->ptr[0] || !strchr(letters, text->ptr[0]))
        return false;
    *text = om_str_slice(*text, 1, SIZE_MAX);
    return true;
}

static int64_t take_integer(om_ctx *ctx, om_str *text) {
    int64_t number = -1;
    while (accept(text, "0123456789")) {
        if (number > INT64_MAX / 100)
            damaged(ctx);
        number = (number < 0 ? 0 : number * 10) + (text->ptr[-1] - '0');
    }
    return number;
}

// The header is a Python dictionary with three known keys. Returns what follows the key's colon.
static om_str entry(om_ctx *ctx, om_str dictionary, const char *key) {
    size_t at = om_str_find(dictionary, key);
    if (at == SIZE_MAX)
        damaged(ctx);
    om_str rest = om_str_slice(dictionary, at + strlen(key), SIZE_MAX);
    if (!accept(&rest, "'\"") || !accept(&rest, ":"))
        damaged(ctx);
    return rest;
}

static void read_type(om_ctx *ctx, om_str text, header *array) {
    if (accept(&text, "["))
        om_fail(ctx, OM_ERROR_FORMAT, "it is a structured array, which ONNX has no type for");
    if (!accept(&text, "'\""))
        damaged(ctx);
    array->big_endian = accept(&text, ">");
    accept(&text, "<|=");
    if (accept(&text, "O"))
        om_fail(ctx, OM_ERROR_FORMAT,
                "it holds pickled Python objects, which are never read; save plain arrays, and "
                "the items of a list under NAME.0, NAME.1 and so on");
    if (!accept(&text, "biufcVSUmM"))
        damaged(ctx);
    array->letter = text.ptr[-1];
    int64_t width = take_integer(ctx, &text);
    if (width <= 0)
        damaged(ctx);
    array->width = (size_t)width * (array->letter == 'U' ? 4 : 1);
    if (array->letter == 'U' || array->letter == 'S')
        array->elem = OM_STRING;
    for (size_t i = 0; i < OM_COUNT(TYPES); i++)
        if (TYPES[i].letter == array->letter && TYPES[i].width == array->width)
            array->elem = TYPES[i].elem;
    if (!array->elem)
        om_fail(ctx, OM_ERROR_FORMAT, "ONNX has no type for NumPy's '%c%zu'", array->letter,
                array->width);
}

static void read_shape(om_ctx *ctx, om_str text, header *array) {
    if (!accept(&text, "("))
        damaged(ctx);
    while (!accept(&text, ")")) {
        int64_t size = take_integer(ctx, &text);
        if (size < 0)
            damaged(ctx);
        OM_PUSH(ctx, array->dims, size);
        accept(&text, "L"); // from Python 2
        accept(&text, ",");
    }
}

static header read_header(om_ctx *ctx, om_str bytes) {
    if (!om_is_npy(bytes))
        om_fail(ctx, OM_ERROR_FORMAT, "it is not a NumPy array");
    if (bytes.len < 12 || bytes.ptr[6] < 1 || bytes.ptr[6] > 3)
        damaged(ctx);
    size_t length = 0, length_width = bytes.ptr[6] == 1 ? 2 : 4, start = 8 + length_width;
    memcpy(&length, bytes.ptr + 8, length_width);
    if (length > bytes.len - start)
        damaged(ctx);
    om_str dictionary = om_str_slice(bytes, start, start + length);
    header array = {.data = om_str_slice(bytes, start + length, SIZE_MAX)};
    read_type(ctx, entry(ctx, dictionary, "descr"), &array);
    read_shape(ctx, entry(ctx, dictionary, "shape"), &array);
    om_str order = entry(ctx, dictionary, "fortran_order");
    array.fortran_order = accept(&order, "T");
    return array;
}

static const char *to_little_endian(om_ctx *ctx, const header *array, const char *items,
                                    size_t count) {
    size_t unit = array->letter == 'U' ? 4 : array->width / (array->letter == 'c' ? 2 : 1);
    char *swapped = om_alloc(ctx, count, array->width);
    for (size_t i = 0; i < count * array->width; i++)
        swapped[i] = items[i ^ (unit - 1)];
    return swapped;
}

static const char *to_row_major(om_ctx *ctx, size_t width, const om_datum *shape,
                                const char *items) {
    size_t strides[OM_DATUM_MAX_RANK], index[OM_DATUM_MAX_RANK] = {0};
    for (size_t axis = 0, stride = 1; axis < shape->rank; stride *= (size_t)shape->dims[axis++])
        strides[axis] = stride;
    char *ordered = om_alloc(ctx, shape->count, width);
    for (size_t to = 0, from = 0; to < shape->count; to++) {
        memcpy(ordered + to * width, items + from * width, width);
        for (size_t axis = shape->rank; axis-- > 0;) {
            from += strides[axis];
            if (++index[axis] < (size_t)shape->dims[axis])
                break;
            from -= strides[axis] * index[axis];
            index[axis] = 0;
        }
    }
    return ordered;
}

static om_str utf8_of(om_ctx *ctx, om_str utf32) {
    char *bytes = om_alloc(ctx, utf32.len, 1);
    size_t length = 0;
    for (size_t at = 0; at < utf32.len; at += 4) {
        uint32_t point;
        memcpy(&point, utf32.ptr + at, sizeof point);
        length += om_utf8_put(bytes + length, point);
    }
    return (om_str){bytes, length};
}

static const om_str *to_strings(om_ctx *ctx, const header *array, const char *items, size_t count) {
    om_str *strings = OM_ARRAY(ctx, om_str, count);
    for (size_t i = 0; i < count; i++) {
        om_str item = {items + i * array->width, array->width};
        if (array->letter == 'U')
            item = utf8_of(ctx, item);
        while (item.len && item.ptr[item.len - 1] == 0)
            item.len--;
        strings[i] = item;
    }
    return strings;
}

const om_datum *om_npy_read(om_ctx *ctx, om_str bytes) {
    header array = read_header(ctx, bytes);
    om_datum *tensor = om_datum_tensor(ctx, array.elem, array.dims.count, array.dims.items);
    if (tensor->count > array.data.len / array.width)
        om_fail(ctx, OM_ERROR_FORMAT, "it is truncated: %zu bytes of data are too few for %s",
                array.data.len, om_datum_describe(ctx, tensor));
    const char *items = array.data.ptr;
    if (array.big_endian && array.letter != 'S')
        items = to_little_endian(ctx, &array, items, tensor->count);
    if (array.fortran_order)
        items = to_row_major(ctx, array.width, tensor, items);
    if (array.elem == OM_STRING)
        tensor->strings = to_strings(ctx, &array, items, tensor->count);
    else
        tensor->bytes = items;
    return tensor;
}
