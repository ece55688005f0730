#include "io/destination.h"

#include "base/inputs.h"
#include "base/os_output.h"

#include <ctype.h>

// Loaders choose their parser by the ending, and would fail on binary protobuf.
static const struct {
    const char *endings[4], *format, *advice;
} OTHER_FORMATS[] = {
    {{".json", ".onnxjson"},
     "JSON",
     "onnx.save converts a model, and --format json prints a report"},
    {{".onnxtxt", ".onnxtext"}, "ONNX's text form", "onnx.save converts a model"},
    {{".txtpb", ".textproto", ".prototxt", ".pbtxt"},
     "protobuf's text form",
     "onnx.save converts a model"},
    {{".ort"},
     "ONNX Runtime's own format",
     "python -m onnxruntime.tools.convert_onnx_models_to_ort converts a model"},
    {{".html", ".sarif"}, "a report", "--format prints a report on standard output"},
};

static void require_onnx_name(om_ctx *ctx, const char *path) {
    const char *dot = strrchr(path, '.');
    char *ending = om_cstr(ctx, om_str_of(dot ? dot : ""));
    for (char *at = ending; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    for (size_t i = 0; i < OM_COUNT(OTHER_FORMATS); i++)
        for (size_t k = 0; k < OM_COUNT(OTHER_FORMATS[i].endings); k++)
            if (OTHER_FORMATS[i].endings[k] && strcmp(ending, OTHER_FORMATS[i].endings[k]) == 0)
                om_fail(ctx, OM_ERROR_USAGE,
                        "cannot write %s: %s stands for %s, and the result is a binary model; "
                        "name it *.onnx (%s)",
                        path, ending, OTHER_FORMATS[i].format, OTHER_FORMATS[i].advice);
}

void om_destination_require(om_ctx *ctx, const om_file *input, const char *path) {
    if (!*path)
        om_fail(ctx, OM_ERROR_USAGE, "the output's path is empty");
    om_os_info there = om_os_stat(strcmp(path, "-") == 0 ? "/dev/stdout" : path);
    // A stream is written in place, which would change the model while it is being copied.
    if (om_os_same(there, input->content.info) && !om_os_is_stream(path))
        return;
    const char *role = om_input_role(ctx, there);
    if (role)
        om_fail(ctx, OM_ERROR_USAGE, "cannot write %s: that file holds %s", path, role);
    require_onnx_name(ctx, path);
}
