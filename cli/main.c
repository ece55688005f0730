// The onnxmend program. It knows the library only by its public header, and the system by base/.
#include "base/worker.h"
#include "batch.h"
#include "help.h"
#include "search.h"
#include "terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static onnxmend_report *diff(const onnxmend_model *model, const char *path,
                             const onnxmend_options *options) {
    onnxmend_model *reference = onnxmend_model_from_path(path);
    onnxmend_report *report = onnxmend_diff(model, reference, options);
    onnxmend_model_free(reference);
    return report;
}

static onnxmend_report *run_job(const request *request, const onnxmend_model *model) {
    const char *second = request->operands[1];
    switch (request->command) {
    case VERIFY:
        return onnxmend_verify(model, request->options);
    case DIFF:
        return diff(model, second, request->options);
    case INFER:
        return onnxmend_infer(model, request->options);
    case WHY:
        return onnxmend_why(model, request->options, second);
    case REPRO:
        return onnxmend_repro(model, request->options, second ? second : request->fault);
    default:
        return onnxmend_fix(model, request->options);
    }
}

// Runs a command on its one model, and writes the result to `output` unless that is NULL.
static int run_once(const request *request, const char *output) {
    progress line = progress_start();
    onnxmend_options_set_progress(request->options, progress_show, &line);
    onnxmend_options_set_switch(request->options, ONNXMEND_ISOLATE, true);
    onnxmend_model *model = onnxmend_model_from_path(request->operands[0]);
    onnxmend_report *report = model ? run_job(request, model) : NULL;
    if (output)
        onnxmend_report_write(report, output);
    progress_show(&line, NULL);
    onnxmend_options_set_progress(request->options, NULL, NULL);
    int code = print_reports(request, &report, 1);
    onnxmend_report_free(report);
    onnxmend_model_free(model);
    return code;
}

static bool is_stream(const char *path) {
    om_os_info info = om_os_stat(path);
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0 ||
           (info.kind == OM_OS_STREAM && !info.is_device);
}

static int fix(const request *request) {
    if (request->dry_run || request->output)
        return run_once(request, request->dry_run ? NULL : request->output);
    const char *input = request->operands[0];
    if (is_stream(input)) {
        complain("a model from a pipe has no name to write under: add -o OUT");
        return EXIT_UNUSABLE;
    }
    size_t stem = stem_length(input), size = stem + sizeof ".fixed.onnx";
    char *output = malloc(size);
    if (!output) {
        complain("out of memory");
        return EXIT_UNUSABLE;
    }
    snprintf(output, size, "%.*s.fixed.onnx", (int)stem, input);
    int code = run_once(request, output);
    free(output);
    return code;
}

static int serve(const request *request) {
    if (request->help) {
        print_help(request->command, stdout);
        return EXIT_SOUND;
    }
    if (request->version) {
        printf("onnxmend %s\n", onnxmend_version());
        return EXIT_SOUND;
    }
    switch (request->command) {
    case NO_COMMAND:
        print_help(NO_COMMAND, stderr);
        return EXIT_UNUSABLE;
    case CHECK:
        return check_all(request);
    case FIX:
        return fix(request);
    case EXPLAIN:
        return explain(request);
    default:
        return run_once(request, request->output);
    }
}

typedef struct invocation {
    int count;
    char **words;
    int code;
} invocation;

static void run_program(om_ctx *ctx, void *argument) {
    invocation *call = argument;
    om_paths words = om_console_start(ctx, call->count, call->words);
    if (words.count == 2 && strcmp(words.items[1], OM_WORKER_FLAG) == 0)
        onnxmend_worker();
    request request;
    if (request_parse(&request, words) && keep_report_apart(&request))
        call->code = serve(&request);
    request_free(&request);
}

int main(int count, char **words) {
    invocation call = {count, words, EXIT_UNUSABLE};
    om_ctx *ctx = om_ctx_new();
    if (!ctx || om_try(ctx, run_program, &call) != OM_OK)
        complain("out of memory");
    om_ctx_free(ctx);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write the report: %s", strerror(errno));
        return EXIT_UNUSABLE;
    }
    return call.code;
}
