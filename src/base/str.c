#include "base/str.h"

#include <stdio.h>

bool om_str_starts(om_str str, const char *prefix) {
    return om_str_is(om_str_slice(str, 0, strlen(prefix)), prefix);
}

bool om_str_ends(om_str str, const char *suffix) {
    size_t len = strlen(suffix);
    return len <= str.len && om_str_is(om_str_slice(str, str.len - len, str.len), suffix);
}

size_t om_str_find(om_str str, const char *needle) {
    size_t len = strlen(needle);
    if (len == 0)
        return 0;
    for (size_t at = 0; at + len <= str.len; at++)
        if (str.ptr[at] == needle[0] && memcmp(str.ptr + at, needle, len) == 0)
            return at;
    return SIZE_MAX;
}

om_str om_str_slice(om_str str, size_t from, size_t to) {
    if (to > str.len)
        to = str.len;
    return from < to ? (om_str){str.ptr + from, to - from} : (om_str){"", 0};
}

char *om_cstr(om_ctx *ctx, om_str str) {
    char *copy = om_alloc(ctx, str.len + 1, 1);
    if (str.len)
        memcpy(copy, str.ptr, str.len);
    return copy;
}

static void reserve(om_text *text, size_t more) {
    if (text->bytes && text->len + more < text->capacity)
        return;
    text->capacity = 2 * text->len + more + 1;
    char *grown = om_alloc(text->ctx, text->capacity, 1);
    if (text->bytes)
        memcpy(grown, text->bytes, text->len);
    text->bytes = grown;
}

OM_PRINTF(2, 0) static void add_formatted(om_text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    char scratch[256];
    int length = vsnprintf(scratch, sizeof scratch, format, arguments);
    if (length >= (int)sizeof scratch) {
        reserve(text, (size_t)length);
        text->len += (size_t)vsnprintf(text->bytes + text->len, (size_t)length + 1, format, again);
    } else {
        om_text_add(text, (om_str){scratch, length > 0 ? (size_t)length : 0});
    }
    va_end(again);
}

char *om_vformat(om_ctx *ctx, const char *format, va_list arguments) {
    om_text text = {.ctx = ctx};
    add_formatted(&text, format, arguments);
    return text.bytes;
}

char *om_format(om_ctx *ctx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = om_vformat(ctx, format, arguments);
    va_end(arguments);
    return text;
}

void om_text_add(om_text *text, om_str more) {
    reserve(text, more.len);
    if (more.len)
        memcpy(text->bytes + text->len, more.ptr, more.len);
    text->len += more.len;
    text->bytes[text->len] = '\0';
}

void om_text_printf(om_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_formatted(text, format, arguments);
    va_end(arguments);
}

const char *om_text_cstr(const om_text *text) {
    return text->bytes ? text->bytes : "";
}
