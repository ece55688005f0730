// The whole way through the public API: check, repair, report, write, and read the result again.
// The input's hash picks the target, the switches, the report format and one more command.
#include "base/map.h"
#include "fuzz.h"
#include "onnxmend.h"

static const char *const TARGETS[] = {"onnx",     "ort:1.17",     "ort:1.24",
                                      "ort:1.24", "tensorrt:8.6", "tensorrt:10"};

static size_t pick(uint64_t *dice, size_t count) {
    size_t picked = *dice % count;
    *dice /= count;
    return picked;
}

static onnxmend_options *pick_options(uint64_t *dice) {
    onnxmend_options *options = onnxmend_options_new();
    const char *target = TARGETS[pick(dice, OM_COUNT(TARGETS))];
    require(onnxmend_options_set_target(options, target) == ONNXMEND_OK, "the target is known");
    onnxmend_options_set_switch(options, ONNXMEND_FOLD_IF, pick(dice, 2));
    onnxmend_options_set_switch(options, ONNXMEND_STRICT, pick(dice, 8) == 0);
    if (pick(dice, 8) == 0)
        onnxmend_options_choose(options, 1 + pick(dice, 3));
    if (pick(dice, 16) == 0)
        onnxmend_options_pin_dim(options, "x_d0", (int64_t)pick(dice, 3));
    return options;
}

static void read_result(onnxmend_report *report, const onnxmend_options *options) {
    const void *bytes;
    size_t size;
    if (onnxmend_report_bytes(report, &bytes, &size) != ONNXMEND_OK)
        return;
    onnxmend_model *result = onnxmend_model_from_bytes(bytes, size, "result");
    onnxmend_report *again = onnxmend_check(result, options);
    require(onnxmend_report_status(again) != ONNXMEND_ERROR_FORMAT, "the result can be read");
    onnxmend_report_free(again);
    onnxmend_model_free(result);
}

static void finish(onnxmend_report *report, const onnxmend_options *options, uint64_t *dice) {
    require(onnxmend_report_status(report) != ONNXMEND_ERROR_MEMORY,
            "a small input needs little memory");
    onnxmend_format format = (onnxmend_format)pick(dice, ONNXMEND_FORMAT_HTML_FRAGMENT + 1);
    require(onnxmend_report_render(report, format) != NULL, "every report can be rendered");
    read_result(report, options);
    onnxmend_report_free(report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint64_t dice = om_hash((om_str){(const char *)data, size});
    onnxmend_options *options = pick_options(&dice);
    onnxmend_model *model = onnxmend_model_from_bytes(data, size, "input");
    onnxmend_report *report = onnxmend_fix(model, options);
    const onnxmend_fault *first = onnxmend_report_fault(report, 0);
    const char *value = first ? onnxmend_fault_text(first, ONNXMEND_FIELD_VALUE) : NULL;
    switch (pick(&dice, 8)) {
    case 0:
        finish(onnxmend_infer(model, options), options, &dice);
        break;
    case 1:
        finish(onnxmend_repro(model, options, NULL), options, &dice);
        break;
    case 2:
        finish(onnxmend_why(model, options, value ? value : "y"), options, &dice);
        break;
    }
    finish(report, options, &dice);
    onnxmend_model_free(model);
    onnxmend_options_free(options);
    return 0;
}
