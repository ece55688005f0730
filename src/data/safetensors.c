// The size of a header in 8 bytes, the header, and the data. The header is a JSON object of
// "name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}.
#include "data/safetensors.h"

#include "ir/number.h"

#include <ctype.h>
#include <stdlib.h>

static const struct {
    const char *name;
    om_elem elem;
} TYPES[] = {
    {"BOOL", OM_BOOL},          {"U8", OM_UINT8},           {"I8", OM_INT8},
    {"U16", OM_UINT16},         {"I16", OM_INT16},          {"U32", OM_UINT32},
    {"I32", OM_INT32},          {"U64", OM_UINT64},         {"I64", OM_INT64},
    {"F16", OM_FLOAT16},        {"BF16", OM_BFLOAT16},      {"F32", OM_FLOAT},
    {"F64", OM_DOUBLE},         {"C64", OM_COMPLEX64},      {"F8_E4M3", OM_FLOAT8E4M3FN},
    {"F8_E5M2", OM_FLOAT8E5M2}, {"F8_E8M0", OM_FLOAT8E8M0},
};

typedef struct parser {
    om_ctx *ctx;
    om_str rest;
} parser;

typedef OM_VEC(int64_t) integers;

bool om_is_safetensors(om_str bytes) {
    // No header has 4 GiB, and no model has four zero bytes there.
    return bytes.len > 8 && bytes.ptr[8] == '{' && om_bits_get(bytes.ptr, 32, 1) == 0;
}

static _Noreturn void damaged(const parser *self) {
    om_fail(self->ctx, OM_ERROR_FORMAT, "the safetensors file is truncated or damaged");
}

static char take(parser *self) {
    if (!self->rest.len)
        damaged(self);
    self->rest.len--;
    return *self->rest.ptr++;
}

static char peek(parser *self) {
    while (self->rest.len && isspace((unsigned char)*self->rest.ptr))
        take(self);
    return self->rest.len ? *self->rest.ptr : '\0';
}

static bool accept(parser *self, char wanted) {
    return peek(self) == wanted && take(self);
}

static void expect(parser *self, char wanted) {
    if (!accept(self, wanted))
        damaged(self);
}

// Whether a list or an object goes on.
static bool has_more(parser *self, char closer) {
    accept(self, ',');
    return !accept(self, closer);
}

static uint32_t take_code_unit(parser *self) {
    char digits[5] = {0};
    for (size_t i = 0; i < 4; i++)
        digits[i] = take(self);
    return (uint32_t)strtoul(digits, NULL, 16);
}

static uint32_t take_escape(parser *self) {
    static const char LETTERS[] = "bfnrt", MEANINGS[] = "\b\f\n\r\t";
    char letter = take(self);
    const char *known = strchr(LETTERS, letter);
    if (letter != 'u')
        return (unsigned char)(known ? MEANINGS[known - LETTERS] : letter);
    uint32_t unit = take_code_unit(self);
    if (unit >> 10 != 0xd800 >> 10 || !accept(self, '\\') || !accept(self, 'u'))
        return unit;
    return 0x10000 + ((unit & 0x3ff) << 10) + (take_code_unit(self) & 0x3ff);
}

static om_str take_string(parser *self) {
    om_text text = {.ctx = self->ctx};
    expect(self, '"');
    for (char next; (next = take(self)) != '"';) {
        char bytes[4] = {next};
        om_text_add(&text,
                    (om_str){bytes, next == '\\' ? om_utf8_put(bytes, take_escape(self)) : 1});
    }
    return (om_str){om_text_cstr(&text), text.len};
}

static integers take_integers(parser *self) {
    integers list = {0};
    for (expect(self, '['); has_more(self, ']');) {
        int64_t number = 0;
        do {
            if (!isdigit((unsigned char)peek(self)) || number > INT64_MAX / 100)
                damaged(self);
            number = number * 10 + (take(self) - '0');
        } while (isdigit((unsigned char)peek(self)));
        OM_PUSH(self->ctx, list, number);
    }
    return list;
}

static om_elem elem_named(const parser *self, om_str name) {
    for (size_t i = 0; i < OM_COUNT(TYPES); i++)
        if (om_str_is(name, TYPES[i].name))
            return TYPES[i].elem;
    om_fail(self->ctx, OM_ERROR_FORMAT, "safetensors of type '%.*s' are not read", OM_S(name));
}

// The metadata has the same form, with strings alone.
static const om_datum *take_entry(parser *self, om_str data, bool is_metadata) {
    om_str type = {0};
    integers shape = {0}, range = {0};
    for (expect(self, '{'); has_more(self, '}');) {
        om_str key = take_string(self);
        expect(self, ':');
        if (peek(self) == '"')
            *(om_str_is(key, "dtype") ? &type : &key) = take_string(self);
        else
            *(om_str_is(key, "shape") ? &shape : &range) = take_integers(self);
    }
    if (is_metadata)
        return NULL;
    om_datum *tensor = om_datum_tensor(self->ctx, elem_named(self, type), shape.count, shape.items);
    if (range.count != 2 || (uint64_t)range.items[1] > data.len ||
        range.items[1] - range.items[0] != (int64_t)om_datum_size(tensor))
        damaged(self);
    tensor->bytes = data.ptr + range.items[0];
    return tensor;
}

om_named_data om_safetensors_read(om_ctx *ctx, om_str bytes) {
    om_str body = om_str_slice(bytes, 8, SIZE_MAX);
    size_t size = (size_t)om_bits_get(bytes.ptr, 32, 0);
    parser self = {ctx, om_str_slice(body, 0, size)};
    om_named_data arrays = {0};
    for (expect(&self, '{'); has_more(&self, '}');) {
        om_str name = take_string(&self);
        expect(&self, ':');
        const om_datum *tensor =
            take_entry(&self, om_str_slice(body, size, SIZE_MAX), om_str_is(name, "__metadata__"));
        if (tensor)
            OM_PUSH(ctx, arrays, ((om_named_datum){name, tensor}));
    }
    return arrays;
}
