// Each job: open the model, run the passes that it needs, and fill in a report.
#include "api/handles.h"
#include "base/inputs.h"
#include "check/shapes.h"
#include "half/half.h"
#include "io/model.h"
#include "repair/passes.h"
#include "report/command.h"
#include "report/why.h"
#include "search/search.h"

typedef struct job {
    const onnxmend_model *model, *reference; // the second is for `diff`
    const onnxmend_options *asked;           // may be NULL
    const char *argument;                    // the value for `why`, the fault for `repro`
    om_options options;
    onnxmend_report *report;
    const om_file *file;
} job;

static void check(om_ctx *ctx, const job *job) {
    om_report *content = &job->report->content;
    const om_run *run = om_mend(ctx, job->file, &job->options);
    om_report_add_run(content, run);
    content->inputs = om_interface_of(content->ctx, run->model).inputs;
    if (job->file->folder)
        content->command = om_fix_command(content->ctx, content->model,
                                          job->asked ? job->asked->target : NULL, &job->options);
}

static void fix(om_ctx *ctx, const job *job) {
    bool verified = job->options.verify || job->options.data.count;
    om_run *run = (verified ? om_mend_verified : om_mend)(ctx, job->file, &job->options);
    om_report_add_run(&job->report->content, run);
    job->report->result = run->model;
}

static void verify(om_ctx *ctx, const job *job) {
    om_model *model = om_model_read(ctx, job->file);
    om_verifier *verifier = om_verifier_open(ctx, &job->options, model);
    om_run *run = om_half_verify(verifier, model);
    run->verdict = om_explain(verifier, model, run->verdict);
    om_report_add_run(&job->report->content, run);
}

static void infer(om_ctx *ctx, const job *job) {
    om_run *run = om_inspect(ctx, job->file, &job->options);
    if (!run->unordered)
        om_declare_inferred(run);
    om_report_add_run(&job->report->content, run);
    om_report_add_inferred(&job->report->content, run->model);
    job->report->result = run->model;
}

static void why(om_ctx *ctx, const job *job) {
    om_report_add_why(&job->report->content, om_inspect(ctx, job->file, &job->options),
                      job->argument);
}

static void repro(om_ctx *ctx, const job *job) {
    om_repro repro = om_repro_make(ctx, job->file, &job->options, job->argument);
    om_report_add_repro(&job->report->content, &repro);
    job->report->result = repro.model;
}

static const om_file *open_model(om_ctx *ctx, const onnxmend_model *model, const char *path) {
    return model->in_memory ? om_file_of_bytes(ctx, model->bytes) : om_file_open(ctx, path);
}

static void work(om_ctx *ctx, void *argument) {
    static void (*const STEPS[])(om_ctx *, const job *) = {
        [OM_JOB_CHECK] = check, [OM_JOB_FIX] = fix, [OM_JOB_VERIFY] = verify,
        [OM_JOB_INFER] = infer, [OM_JOB_WHY] = why, [OM_JOB_REPRO] = repro,
        [OM_JOB_DIFF] = verify,
    };
    job *job = argument;
    om_report *content = &job->report->content;
    if (job->asked)
        om_interrupt_watch(ctx, job->asked->interrupt);
    job->options.target = om_options_target(ctx, job->asked);
    content->target = om_report_keep(content, om_str_of(job->options.target.name));
    // The path is the report's copy, since the result may be written after the model is freed.
    job->file = open_model(ctx, job->model, content->model);
    job->report->input = job->file;
    om_input_add(ctx, job->file->content.info, "the model, which is still being read");
    if (job->reference) {
        content->reference = om_report_keep(content, om_str_of(job->reference->name));
        job->options.reference = open_model(ctx, job->reference, job->reference->name);
    }
    STEPS[content->job](ctx, job);
    // A step may have taken the interrupt for a failed trial, and gone on.
    om_heed_interrupt(ctx);
}

static onnxmend_report *perform(om_job kind, job job) {
    onnxmend_report *report = job.model ? om_report_new(kind, job.model->name) : NULL;
    if (!report)
        return NULL;
    job.options = job.asked ? job.asked->values : om_default_options;
    job.report = report;
    if (om_report_try(report, work, &job) != ONNXMEND_OK || !report->result) {
        om_ctx_free(report->work);
        report->work = NULL;
        report->result = NULL;
    }
    return report;
}

static onnxmend_report *run(om_job kind, const onnxmend_model *model,
                            const onnxmend_options *options, const char *argument) {
    return perform(kind, (job){model, .asked = options, .argument = argument});
}

onnxmend_report *onnxmend_check(const onnxmend_model *model, const onnxmend_options *options) {
    return run(OM_JOB_CHECK, model, options, NULL);
}

onnxmend_report *onnxmend_fix(const onnxmend_model *model, const onnxmend_options *options) {
    return run(OM_JOB_FIX, model, options, NULL);
}

onnxmend_report *onnxmend_verify(const onnxmend_model *model, const onnxmend_options *options) {
    return run(OM_JOB_VERIFY, model, options, NULL);
}

onnxmend_report *onnxmend_diff(const onnxmend_model *model, const onnxmend_model *reference,
                               const onnxmend_options *options) {
    return reference ? perform(OM_JOB_DIFF, (job){model, reference, .asked = options}) : NULL;
}

onnxmend_report *onnxmend_infer(const onnxmend_model *model, const onnxmend_options *options) {
    return run(OM_JOB_INFER, model, options, NULL);
}

onnxmend_report *onnxmend_why(const onnxmend_model *model, const onnxmend_options *options,
                              const char *value) {
    return run(OM_JOB_WHY, model, options, value ? value : "");
}

onnxmend_report *onnxmend_repro(const onnxmend_model *model, const onnxmend_options *options,
                                const char *fault) {
    return run(OM_JOB_REPRO, model, options, fault);
}
