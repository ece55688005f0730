#include "api/handles.h"
#include "runtime/locate.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

const om_options om_default_options = {.rtol = -1, .atol = -1};

// A setter's arguments, on their way through om_try.
typedef struct setting {
    onnxmend_options *options;
    const char *text, *name;
    om_str bytes;
    int64_t whole;
    double number;
    int which;
} setting;

static onnxmend_status apply(void (*step)(om_ctx *, void *), setting setting) {
    if (!setting.options)
        return ONNXMEND_ERROR_MEMORY;
    return (onnxmend_status)om_try(setting.options->ctx, step, &setting);
}

static const char *text_of(om_ctx *ctx, const setting *setting) {
    if (!setting->text || !*setting->text)
        om_fail(ctx, OM_ERROR_USAGE, "the value is empty");
    return om_cstr(ctx, om_str_of(setting->text));
}

om_target om_options_target(om_ctx *ctx, const onnxmend_options *options) {
    const char *known = !options ? NULL : options->target ? options->target : options->found_target;
    if (known)
        return om_target_parse(ctx, known, NULL);
    const om_options *values = options ? &options->values : &om_default_options;
    om_target target = om_target_parse(ctx, "ort", om_ort_installed_version(ctx, values));
    if (options)
        ((onnxmend_options *)options)->found_target = target.name; // which lies in a static table
    return target;
}

onnxmend_options *onnxmend_options_new(void) {
    onnxmend_options *options = malloc(sizeof *options);
    if (!options)
        return NULL;
    *options = (onnxmend_options){om_ctx_new(), om_interrupt_new(), .values = om_default_options};
    if (options->ctx && options->interrupt)
        return options;
    onnxmend_options_free(options);
    return NULL;
}

void onnxmend_options_free(onnxmend_options *options) {
    if (!options)
        return;
    om_interrupt_release(options->interrupt);
    om_ctx_free(options->ctx);
    free(options);
}

const char *onnxmend_options_error(const onnxmend_options *options) {
    return options ? om_ctx_message(options->ctx) : "out of memory";
}

static void set_target(om_ctx *ctx, void *argument) {
    const setting *setting = argument;
    const char *target = text_of(ctx, setting);
    om_target_parse(ctx, target, NULL);
    setting->options->target = strcmp(target, "ort") == 0 ? NULL : target;
}

onnxmend_status onnxmend_options_set_target(onnxmend_options *options, const char *target) {
    return apply(set_target, (setting){options, .text = target});
}

static void set_ort_library(om_ctx *ctx, void *argument) {
    const setting *setting = argument;
    setting->options->values.ort_library = text_of(ctx, setting);
    setting->options->found_target = NULL;
}

onnxmend_status onnxmend_options_set_ort_library(onnxmend_options *options, const char *path) {
    return apply(set_ort_library, (setting){options, .text = path});
}

static void set_switch(om_ctx *ctx, void *argument) {
    const setting *setting = argument;
    om_options *values = &setting->options->values;
    bool *switches[] = {&values->strict, &values->fold_if, &values->verify, &values->isolate,
                        &values->half};
    if ((size_t)setting->which >= OM_COUNT(switches))
        om_fail(ctx, OM_ERROR_USAGE, "this version of onnxmend has no switch %d", setting->which);
    *switches[setting->which] = setting->whole;
}

onnxmend_status onnxmend_options_set_switch(onnxmend_options *options, onnxmend_switch which,
                                            bool on) {
    return apply(set_switch, (setting){options, .which = (int)which, .whole = on});
}

static void set_number(om_ctx *ctx, void *argument) {
    const setting *setting = argument;
    om_options *values = &setting->options->values;
    double *numbers[] = {&values->rtol, &values->atol, &values->timeout};
    if ((size_t)setting->which >= OM_COUNT(numbers))
        om_fail(ctx, OM_ERROR_USAGE, "this version of onnxmend has no number %d", setting->which);
    bool is_limit = setting->which == ONNXMEND_TIMEOUT;
    if (!isfinite(setting->number) || setting->number < 0 || (is_limit && setting->number == 0))
        om_fail(ctx, OM_ERROR_USAGE, "a %s, not %g",
                is_limit ? "time limit must be finite and above 0"
                         : "tolerance must be finite and at least 0",
                setting->number);
    *numbers[setting->which] = setting->number;
}

onnxmend_status onnxmend_options_set_number(onnxmend_options *options, onnxmend_number which,
                                            double number) {
    return apply(set_number, (setting){options, .which = (int)which, .number = number});
}

void onnxmend_options_set_progress(onnxmend_options *options, onnxmend_progress progress,
                                   void *user) {
    if (!options)
        return;
    options->values.progress = progress;
    options->values.progress_user = user;
}

static void pin_dim(om_ctx *ctx, void *argument) {
    const setting *setting = argument;
    om_options *values = &setting->options->values;
    om_pinned_dim pin = {text_of(ctx, setting), setting->whole};
    if (pin.size < 0)
        om_fail(ctx, OM_ERROR_USAGE, "the size of %s cannot be negative", pin.name);
    for (size_t i = 0; i < values->dims.count; i++)
        if (strcmp(values->dims.items[i].name, pin.name) == 0 &&
            values->dims.items[i].size != pin.size)
            om_fail(ctx, OM_ERROR_USAGE, "%s is pinned to two different sizes", pin.name);
    OM_PUSH(ctx, values->dims, pin);
}

onnxmend_status onnxmend_options_pin_dim(onnxmend_options *options, const char *name,
                                         int64_t size) {
    return apply(pin_dim, (setting){options, .text = name, .whole = size});
}

static void make_dynamic(om_ctx *ctx, void *argument) {
    const setting *setting = argument;
    om_options *values = &setting->options->values;
    if (!setting->name || !*setting->name)
        om_fail(ctx, OM_ERROR_USAGE, "the axis needs a name, such as batch");
    om_dynamic_axis wanted = {text_of(ctx, setting), om_cstr(ctx, om_str_of(setting->name)),
                              setting->whole};
    for (size_t i = 0; i < values->dynamic.count; i++) {
        om_dynamic_axis earlier = values->dynamic.items[i];
        if (earlier.axis != wanted.axis || strcmp(earlier.input, wanted.input) != 0)
            continue;
        if (strcmp(earlier.name, wanted.name) == 0)
            return;
        om_fail(ctx, OM_ERROR_USAGE, "axis %" PRId64 " of %s is named both %s and %s", wanted.axis,
                wanted.input, earlier.name, wanted.name);
    }
    OM_PUSH(ctx, values->dynamic, wanted);
}

onnxmend_status onnxmend_options_make_dynamic(onnxmend_options *options, const char *input,
                                              int64_t axis, const char *name) {
    return apply(make_dynamic, (setting){options, .text = input, .name = name, .whole = axis});
}

static int64_t version_of(om_ctx *ctx, const setting *setting, int64_t oldest, int64_t newest) {
    if (setting->whole < oldest || setting->whole > newest)
        om_fail(ctx, OM_ERROR_USAGE, "the %s must be from %" PRId64 " to %" PRId64 ", not %" PRId64,
                setting->name, oldest, newest, setting->whole);
    return setting->whole;
}

static void set_opset(om_ctx *ctx, void *argument) {
    enum { OLDEST = 9 };
    const setting *setting = argument;
    om_target standard = om_target_parse(ctx, "onnx", NULL);
    setting->options->values.opset =
        version_of(ctx, setting, OLDEST, om_target_max_opset(&standard, om_str_of("")));
}

onnxmend_status onnxmend_options_set_opset(onnxmend_options *options, int64_t opset) {
    return apply(set_opset, (setting){options, .name = "opset", .whole = opset});
}

static void set_ir(om_ctx *ctx, void *argument) {
    enum { OLDEST = 3 }; // the first with opsets
    const setting *setting = argument;
    om_target standard = om_target_parse(ctx, "onnx", NULL);
    setting->options->values.ir = version_of(ctx, setting, OLDEST, om_target_max_ir(&standard));
}

onnxmend_status onnxmend_options_set_ir(onnxmend_options *options, int64_t version) {
    return apply(set_ir, (setting){options, .name = "IR version", .whole = version});
}

static void ignore(om_ctx *ctx, void *argument) {
    const setting *setting = argument;
    om_code code = om_code_require(ctx, text_of(ctx, setting));
    OM_PUSH(ctx, setting->options->values.ignored, om_code_about(code)->name);
}

onnxmend_status onnxmend_options_ignore(onnxmend_options *options, const char *code) {
    return apply(ignore, (setting){options, .text = code});
}

static void choose(om_ctx *ctx, void *argument) {
    const setting *setting = argument;
    if (setting->whole < 1)
        om_fail(ctx, OM_ERROR_USAGE, "alternatives are numbered from 1");
    OM_PUSH(ctx, setting->options->values.chosen, (size_t)setting->whole);
}

onnxmend_status onnxmend_options_choose(onnxmend_options *options, size_t number) {
    return apply(choose, (setting){options, .whole = (int64_t)number});
}

static void add_data(om_ctx *ctx, void *argument) {
    const setting *setting = argument;
    om_data_source source = {text_of(ctx, setting), setting->bytes};
    OM_PUSH(ctx, setting->options->values.data, source);
}

onnxmend_status onnxmend_options_add_data(onnxmend_options *options, const char *path) {
    return apply(add_data, (setting){options, .text = path});
}

onnxmend_status onnxmend_options_add_data_bytes(onnxmend_options *options, const void *bytes,
                                                size_t size, const char *name) {
    om_str view = bytes ? (om_str){bytes, size} : om_str_of("");
    return apply(add_data, (setting){options, .text = name ? name : "<data>", .bytes = view});
}
