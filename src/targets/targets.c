// The spellings of targets.
#include "targets/family.h"

static const om_family *const FAMILIES[] = {&om_ort_family, &om_tensorrt_family,
                                            &om_tensorrt_rtx_family, &om_openvino_family,
                                            &om_opencv_family};

// Returns the text after the number, or NULL if there is none. A large number saturates.
static const char *read_part(const char *text, int *part) {
    const char *start = text;
    for (*part = 0; *text >= '0' && *text <= '9'; text++)
        *part = *part < 10 ? *part * 10 + (*text - '0') : OM_NEWEST_PART;
    return text > start ? text : NULL;
}

// Returns the text after numbers joined by dots, or NULL.
static const char *read_release(const char *text, int *release) {
    int major, minor = OM_NEWEST_PART;
    text = read_part(text, &major);
    if (text && *text == '.')
        text = read_part(text + 1, &minor);
    for (int patch; text && text[0] == '.' && read_part(text + 1, &patch);)
        text = read_part(text + 1, &patch);
    *release = 100 * major + minor;
    return text;
}

static om_target versioned(om_ctx *ctx, const om_family *family, const char *text) {
    int release;
    const char *end = read_release(text, &release);
    if (!end || *end)
        om_fail(ctx, OM_ERROR_USAGE, "target '%s:%s' has no version number; write it like %s:%s",
                family->prefix, text, family->prefix, family->example);
    om_target target = family->describe(ctx, release);
    if (target.release > release)
        om_fail(ctx, OM_ERROR_USAGE, "target '%s:%s' is too old; the oldest known is %s",
                family->prefix, text, target.name);
    return target;
}

// What happens to be installed is no usage error: it may be older than all tables, or "1.25.0rc1".
static om_target installed(om_ctx *ctx, const om_family *family, const char *text) {
    int release;
    if (!text || !read_release(text, &release))
        release = 100 * OM_NEWEST_PART + OM_NEWEST_PART;
    return family->describe(ctx, release);
}

om_target om_target_parse(om_ctx *ctx, const char *spelling, const char *installed_ort) {
    if (strcmp(spelling, "onnx") == 0)
        return (om_target){.name = "onnx", .title = "ONNX"};
    om_text known = {.ctx = ctx};
    for (size_t i = 0; i < OM_COUNT(FAMILIES); i++) {
        const om_family *family = FAMILIES[i];
        om_text_printf(&known, "%s%s%s", i + 1 < OM_COUNT(FAMILIES) ? ", " : " and ",
                       family->prefix, family->example ? "[:VERSION]" : "");
        if (!om_str_starts(om_str_of(spelling), family->prefix))
            continue;
        const char *rest = spelling + strlen(family->prefix);
        if (*rest == ':' && family->example)
            return versioned(ctx, family, rest + 1);
        if (*rest == '\0')
            return installed(ctx, family, family == &om_ort_family ? installed_ort : NULL);
    }
    om_fail(ctx, OM_ERROR_USAGE, "unknown target '%s'; the targets are onnx%s", spelling,
            om_text_cstr(&known));
}
