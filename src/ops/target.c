// Spellings of targets, and their version limits.
#include "ops/tables.h"

#include <limits.h>

typedef struct version {
    int major, minor;
} version;

// Oldest first.
static const om_target tensorrt_targets[] = {
    {OM_TARGET_TENSORRT, 8, 6, "tensorrt:8.6", "TensorRT 8.6", 0},
    {OM_TARGET_TENSORRT, 10, 0, "tensorrt:10", "TensorRT 10", 0},
};

static om_target ort_target(size_t index) {
    const om_ort_release *row = &om_ort_releases[index];
    return (om_target){OM_TARGET_ORT, row->major, row->minor, row->name, row->title, index};
}

static om_target tensorrt_target(size_t index) {
    return tensorrt_targets[index];
}

typedef struct runtime {
    const char *prefix, *example;
    om_target (*target_at)(size_t index);
    size_t count;
} runtime;

// Returns the text after the number, or NULL if there is none. A huge number saturates.
static const char *read_number(const char *text, int *number) {
    const char *start = text;
    for (*number = 0; *text >= '0' && *text <= '9'; text++)
        *number = *number < INT_MAX / 10 ? *number * 10 + (*text - '0') : INT_MAX;
    return text > start ? text : NULL;
}

// Returns the text after numbers joined by dots, or NULL. A bare major means its newest minor.
static const char *read_version(const char *text, version *read) {
    read->minor = INT_MAX;
    text = read_number(text, &read->major);
    if (text && *text == '.')
        text = read_number(text + 1, &read->minor);
    for (int patch; text && text[0] == '.' && read_number(text + 1, &patch);)
        text = read_number(text + 1, &patch);
    return text;
}

// How many of the runtime's tables are at or below `wanted`.
static size_t tables_up_to(const runtime *family, version wanted) {
    size_t count = family->count;
    for (; count > 0; count--) {
        om_target table = family->target_at(count - 1);
        if (table.major == wanted.major ? table.minor <= wanted.minor : table.major < wanted.major)
            break;
    }
    return count;
}

static om_target versioned(om_ctx *ctx, const runtime *family, const char *text) {
    version wanted;
    const char *end = read_version(text, &wanted);
    if (!end || *end)
        om_fail(ctx, OM_ERROR_USAGE, "target '%s:%s' has no version number; write it like %s:%s",
                family->prefix, text, family->prefix, family->example);
    size_t count = tables_up_to(family, wanted);
    if (count == 0)
        om_fail(ctx, OM_ERROR_USAGE, "target '%s:%s' is too old; the oldest known is %s",
                family->prefix, text, family->target_at(0).name);
    return family->target_at(count - 1);
}

// What happens to be installed is no usage error: it may be older than all tables, or "1.25.0rc1".
static om_target installed(const runtime *family, const char *text) {
    version found;
    if (!text || !read_version(text, &found))
        return family->target_at(family->count - 1);
    size_t count = tables_up_to(family, found);
    return family->target_at(count ? count - 1 : 0);
}

om_target om_target_parse(om_ctx *ctx, const char *spelling, const char *installed_ort) {
    if (strcmp(spelling, "onnx") == 0)
        return (om_target){.kind = OM_TARGET_ONNX, .name = "onnx", .title = "ONNX"};
    const runtime families[] = {
        {"ort", "1.24", ort_target, om_ort_release_count},
        {"tensorrt", "8.6", tensorrt_target, OM_COUNT(tensorrt_targets)},
    };
    for (const runtime *family = families; family < families + OM_COUNT(families); family++) {
        if (!om_str_starts(om_str_of(spelling), family->prefix))
            continue;
        const char *rest = spelling + strlen(family->prefix);
        if (*rest == ':')
            return versioned(ctx, family, rest + 1);
        if (*rest == '\0')
            return installed(family, family->target_at == ort_target ? installed_ort : NULL);
    }
    om_fail(ctx, OM_ERROR_USAGE,
            "unknown target '%s'; the targets are onnx, ort[:VERSION] and tensorrt[:VERSION]",
            spelling);
}

// TensorRT's parser refuses no stamp: it goes by each node's form.
int64_t om_target_max_ir(const om_target *target) {
    return target->kind == OM_TARGET_ORT ? om_ort_releases[target->release].newest_ir
                                         : om_newest_ir;
}

int64_t om_target_max_opset(const om_target *target, om_str domain) {
    if (target->kind == OM_TARGET_ORT)
        return om_domain_newest(om_ort_releases[target->release].domains, domain);
    return om_newest_opset(domain);
}
