// The version, the codes, and help with text that a person reads or types.
#include "api/handles.h"
#include "repair/structure/nearest.h"
#include "report/escape.h"

const char *onnxmend_version(void) {
    return OM_VERSION;
}

const char *onnxmend_code_name(size_t index) {
    return index < OM_CODE_COUNT ? om_code_about((om_code)index)->name : NULL;
}

static om_code_info about(const char *name) {
    om_code code = name ? om_code_find(name) : OM_CODE_COUNT;
    return code == OM_CODE_COUNT ? (om_code_info){0} : *om_code_about(code);
}

const char *onnxmend_code_title(const char *code) {
    return about(code).title;
}

const char *onnxmend_code_explanation(const char *code) {
    return about(code).explanation;
}

om_code om_code_require(om_ctx *ctx, const char *name) {
    om_code code = om_code_find(name);
    if (code != OM_CODE_COUNT)
        return code;
    const char *names[OM_CODE_COUNT + 1];
    for (size_t i = 0; i <= OM_CODE_COUNT; i++)
        names[i] = onnxmend_code_name(i);
    const char *nearest = onnxmend_nearest(name, names, OM_CODE_COUNT);
    if (nearest)
        om_fail(ctx, OM_ERROR_USAGE, "unknown code '%s'; did you mean %s?", name, nearest);
    om_fail(ctx, OM_ERROR_USAGE, "unknown code '%s'; onnxmend explain lists them", name);
}

const char *onnxmend_nearest(const char *misspelt, const char *const *words, size_t count) {
    enum { SHORTEST_STEM = 3 };
    size_t budget = OM_NEAREST_BUDGET;
    om_nearest nearest = om_nearest_start(om_str_of(misspelt), &budget);
    const char *completion = NULL;
    for (size_t i = 0; i < count; i++) {
        om_nearest_consider(&nearest, om_str_of(words[i]));
        if (!completion && strlen(misspelt) >= SHORTEST_STEM && strstr(words[i], misspelt))
            completion = words[i];
    }
    if (nearest.best.len && (nearest.distance <= 1 || !completion))
        return nearest.best.ptr;
    return completion;
}

const char *onnxmend_printable(const char *text, char *buffer, size_t size) {
    size_t used = 0;
    for (om_str rest = om_str_of(text ? text : ""); rest.len;) {
        char scratch[OM_LONGEST_ESCAPE];
        om_str spelling = om_escape_next(&rest, OM_FOR_TERMINAL, scratch);
        if (used + spelling.len >= size)
            break;
        memcpy(buffer + used, spelling.ptr, spelling.len);
        used += spelling.len;
    }
    if (size)
        buffer[used] = '\0';
    return buffer;
}
