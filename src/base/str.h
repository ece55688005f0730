// Views of bytes, and text that grows in an arena.
#ifndef OM_BASE_STR_H
#define OM_BASE_STR_H

#include "base/ctx.h"

#include <stdarg.h>
#include <string.h>

// Not terminated, and not always UTF-8: most point into the mapped file.
typedef struct om_str {
    const char *ptr;
    size_t len;
} om_str;

// For printf: om_format(ctx, "%.*s", OM_S(name)). Cuts names that no reader would want whole.
#define OM_S(str) (int)((str).len < 2048 ? (str).len : 2048), ((str).ptr ? (str).ptr : "")

static inline om_str om_str_of(const char *text) {
    return (om_str){text, strlen(text)};
}

static inline bool om_str_eq(om_str a, om_str b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool om_str_is(om_str a, const char *text) {
    return om_str_eq(a, om_str_of(text));
}

bool om_str_starts(om_str str, const char *prefix);
bool om_str_ends(om_str str, const char *suffix);
// The offset of `needle`, or SIZE_MAX.
size_t om_str_find(om_str str, const char *needle);
// Bytes `from` up to `to`, both clamped to the length.
om_str om_str_slice(om_str str, size_t from, size_t to);
// A terminated copy.
char *om_cstr(om_ctx *ctx, om_str str);
char *om_format(om_ctx *ctx, const char *format, ...) OM_PRINTF(2, 3);
char *om_vformat(om_ctx *ctx, const char *format, va_list arguments) OM_PRINTF(2, 0);

// Start one with `om_text text = {.ctx = ctx}`.
typedef struct om_text {
    om_ctx *ctx;
    char *bytes;
    size_t len, capacity;
} om_text;

void om_text_add(om_text *text, om_str more);
void om_text_printf(om_text *text, const char *format, ...) OM_PRINTF(2, 3);
// Terminated, and "" when empty.
const char *om_text_cstr(const om_text *text);

#endif
