// Each option: its spelling, its help, and what it does to a request.
#include "arguments.h"
#include "terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { OUTPUT, FAULT, DRY_RUN, HELP, VERSION, OPSET, IR };

static bool accepted(const request *request, const flag *flag, onnxmend_status status) {
    if (status == ONNXMEND_OK)
        return true;
    return complain("--%s: %s", flag->name, onnxmend_options_error(request->options));
}

static bool set_field(request *request, const flag *flag, const char *value) {
    request->dry_run |= flag->which == DRY_RUN;
    request->help |= flag->which == HELP;
    request->version |= flag->which == VERSION;
    if (flag->which == OUTPUT)
        request->output = value;
    if (flag->which == FAULT)
        request->fault = value;
    return true;
}

static bool set_switch(request *request, const flag *flag, const char *value) {
    (void)value;
    return accepted(request, flag,
                    onnxmend_options_set_switch(request->options, flag->which, true));
}

static bool set_target(request *request, const flag *flag, const char *value) {
    return accepted(request, flag, onnxmend_options_set_target(request->options, value));
}

static bool add_data(request *request, const flag *flag, const char *value) {
    return accepted(request, flag, onnxmend_options_add_data(request->options, value));
}

static bool set_number(request *request, const flag *flag, const char *value) {
    char *end;
    double number = strtod(value, &end);
    if (end == value || *end)
        return complain("--%s takes a number, not '%s'", flag->name, value);
    return accepted(request, flag,
                    onnxmend_options_set_number(request->options, flag->which, number));
}

// Negative unless `text` is all digits and fits.
static long long whole_number(const char *text) {
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    return *text < '0' || *text > '9' || *end || errno ? -1 : number;
}

static bool pin_dim(request *request, const flag *flag, char *item) {
    char *equals = strrchr(item, '=');
    long long size = equals ? whole_number(equals + 1) : -1;
    if (!equals || equals == item || size < 0)
        return complain("--dim takes NAME=N, such as batch=1, not '%s'", item);
    *equals = '\0';
    return accepted(request, flag, onnxmend_options_pin_dim(request->options, item, size));
}

// The input's name may hold colons and equals signs, so this reads from the right.
static bool make_dynamic(request *request, const flag *flag, char *item) {
    char *equals = strrchr(item, '='), *colon = equals;
    while (colon && colon > item && *colon != ':')
        colon--;
    char *end = NULL;
    long long axis = colon && colon > item ? strtoll(colon + 1, &end, 10) : 0;
    if (!end || end != equals || end == colon + 1 || !equals[1])
        return complain("--dynamic takes INPUT:AXIS=NAME, such as x:0=batch, not '%s'", item);
    *colon = '\0';
    return accepted(request, flag,
                    onnxmend_options_make_dynamic(request->options, item, axis, equals + 1));
}

static bool set_version(request *request, const flag *flag, const char *value) {
    long long version = whole_number(value);
    if (version < 0)
        return complain("--%s takes a whole number, not '%s'", flag->name, value);
    return accepted(request, flag,
                    flag->which == OPSET ? onnxmend_options_set_opset(request->options, version)
                                         : onnxmend_options_set_ir(request->options, version));
}

static bool choose(request *request, const flag *flag, char *item) {
    long long number = whole_number(item);
    if (number < 1)
        return complain("--choose takes the number of an alternative in the report, not '%s'",
                        item);
    return accepted(request, flag, onnxmend_options_choose(request->options, (size_t)number));
}

static bool ignore(request *request, const flag *flag, char *item) {
    return accepted(request, flag, onnxmend_options_ignore(request->options, item));
}

static bool each_item(request *request, const flag *flag, const char *list, const char *separators,
                      bool (*apply)(struct request *, const struct flag *, char *)) {
    char *copy = copy_of(list);
    if (!copy)
        return complain("out of memory");
    bool good = true;
    for (char *item = copy, *end; good && item; item = end ? end + 1 : NULL) {
        end = strpbrk(item, separators);
        if (end)
            *end = '\0';
        good = apply(request, flag, item);
    }
    free(copy);
    return good;
}

// Not a list: a dimension's name may be an expression with commas in it.
static bool add_dim(request *request, const flag *flag, const char *value) {
    return each_item(request, flag, value, "", pin_dim);
}

static bool add_dynamic(request *request, const flag *flag, const char *value) {
    return each_item(request, flag, value, "", make_dynamic);
}

static bool add_choices(request *request, const flag *flag, const char *value) {
    return each_item(request, flag, value, ",", choose);
}

static bool add_ignored(request *request, const flag *flag, const char *value) {
    return each_item(request, flag, value, ",", ignore);
}

// The index of `value`, or -1 after a complaint.
static int one_of(const flag *flag, const char *value, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(value, words[i]) == 0)
            return (int)i;
    complain("unknown %s '%s'", flag->name, value);
    if (!suggest("", value, words, count))
        hint("--%s takes %s", flag->name, flag->help);
    return -1;
}

static bool set_format(request *request, const flag *flag, const char *value) {
    static const char *const names[] = {"text", "json", "sarif", "github", "html"};
    int index = one_of(flag, value, names, COUNT(names));
    if (index >= 0)
        request->format = index;
    return index >= 0;
}

static bool set_color(request *request, const flag *flag, const char *value) {
    static const char *const names[] = {"auto", "always", "never"};
    int index = one_of(flag, value, names, COUNT(names));
    if (index >= 0)
        request->color = index;
    return index >= 0;
}

enum {
    ANY = (1 << NO_COMMAND) - 1,
    READERS = ANY & ~(1 << EXPLAIN),
    WRITERS = 1 << FIX | 1 << INFER | 1 << REPRO,
    PLANNERS = 1 << CHECK | 1 << FIX,
    RUNNERS = 1 << FIX | 1 << VERIFY | 1 << DIFF,
};

const flag flags[] = {
    {"output", 'o', "OUT", WRITERS, "where to write the model", set_field, OUTPUT},
    {"target", 0, "TARGET", READERS,
     "what must run it: ort[:VERSION] (the default), onnx,\n"
     "tensorrt[:VERSION], tensorrt-rtx, openvino or opencv",
     set_target, 0},
    {"dim", 0, "NAME=N", READERS, "pin a symbolic input dimension; may repeat", add_dim, 0},
    {"dry-run", 0, NULL, 1 << FIX, "report, but write nothing", set_field, DRY_RUN},
    {"strict", 0, NULL, PLANNERS, "make no lossy or guessed edit", set_switch, ONNXMEND_STRICT},
    {"fold-if", 0, NULL, PLANNERS, "inline each If whose branch is settled", set_switch,
     ONNXMEND_FOLD_IF},
    {"dynamic", 0, "INPUT:AXIS=NAME", PLANNERS, "make that axis vary; may repeat", add_dynamic, 0},
    {"half", 0, NULL, PLANNERS, "convert to float16, but for what must stay float32", set_switch,
     ONNXMEND_HALF},
    {"opset", 0, "N", PLANNERS, "convert to this opset, higher or lower", set_version, OPSET},
    {"ir", 0, "N", PLANNERS, "write this IR version", set_version, IR},
    {"choose", 0, "N,...", PLANNERS, "apply these numbered alternatives; may repeat", add_choices,
     0},
    {"ignore", 0, "CODE,...", PLANNERS | 1 << REPRO, "neither list nor repair these; may repeat",
     add_ignored, 0},
    {"fault", 0, "CODE|N", 1 << REPRO, "which fault, by code or position; the first by default",
     set_field, FAULT},
    {"verify", 0, NULL, 1 << FIX, "load and run the result in ONNX Runtime", set_switch,
     ONNXMEND_VERIFY},
    {"data", 0, "PATH", RUNNERS,
     "inputs and expected outputs, such as an .npz or a folder,\nor a reference model; may repeat",
     add_data, 0},
    {"rtol", 0, "X", RUNNERS, "relative tolerance; the default suits the element type", set_number,
     ONNXMEND_RTOL},
    {"atol", 0, "X", RUNNERS, "absolute tolerance; likewise", set_number, ONNXMEND_ATOL},
    {"timeout", 0, "SECONDS", RUNNERS, "the time limit for each load and each run", set_number,
     ONNXMEND_TIMEOUT},
    {"format", 0, "FORMAT", ANY, "text, json, sarif, github or html", set_format, 0},
    {"color", 0, "WHEN", ANY, "auto, always or never", set_color, 0},
    {"help", 'h', NULL, ANY, "show help", set_field, HELP},
    {"version", 'V', NULL, ANY, "show the version", set_field, VERSION},
};
const size_t flag_count = COUNT(flags);
