// A report's life, and the questions that callers ask of it.
#include "api/handles.h"
#include "io/destination.h"
#include "report/render.h"

#include <stdlib.h>

_Static_assert((int)ONNXMEND_ERROR_INTERRUPTED == (int)OM_ERROR_INTERRUPTED,
               "statuses mirror om_error");
_Static_assert((int)ONNXMEND_FAILS == (int)OM_FAILS, "om_outcome is mirrored");

static const om_report OUT_OF_MEMORY = {
    .model = "onnxmend", .error = OM_ERROR_MEMORY, .error_message = "out of memory"};

static const om_report *content_of(const onnxmend_report *report) {
    return report ? &report->content : &OUT_OF_MEMORY;
}

static void copy_text(om_ctx *ctx, void *argument) {
    const char **text = argument;
    *text = om_cstr(ctx, om_str_of(*text));
}

// NULL when memory is out.
static const char *try_copy(om_ctx *ctx, const char *text) {
    return om_try(ctx, copy_text, &text) == OM_OK ? text : NULL;
}

onnxmend_report *om_report_new(om_job job, const char *name) {
    onnxmend_report *report = calloc(1, sizeof *report);
    if (!report)
        return NULL;
    om_ctx *ctx = om_ctx_new();
    report->content =
        (om_report){.ctx = ctx, .job = job, .model = ctx ? try_copy(ctx, name) : NULL};
    report->work = om_ctx_new();
    if (report->content.model && report->work)
        return report;
    onnxmend_report_free(report);
    return NULL;
}

void onnxmend_report_free(onnxmend_report *report) {
    if (!report)
        return;
    om_ctx_free(report->work);
    om_ctx_free(report->content.ctx);
    free(report);
}

static void record_failure(onnxmend_report *report, om_error error, const char *message) {
    const char *copy = try_copy(report->content.ctx, message);
    report->content.error = error;
    report->content.error_message = copy ? copy : OUT_OF_MEMORY.error_message;
}

typedef struct attempt {
    onnxmend_report *report;
    void (*step)(om_ctx *, void *);
    void *argument;
} attempt;

// A step allocates in both of the report's contexts, so each needs a place to fail to.
static void attempt_step(om_ctx *content_ctx, void *argument) {
    (void)content_ctx;
    const attempt *attempt = argument;
    om_ctx *work = attempt->report->work;
    om_error error = om_try(work, attempt->step, attempt->argument);
    if (error)
        record_failure(attempt->report, error, om_ctx_message(work));
}

onnxmend_status om_report_try(onnxmend_report *report, void (*step)(om_ctx *, void *),
                              void *argument) {
    om_error error = om_try(report->content.ctx, attempt_step, &(attempt){report, step, argument});
    if (error)
        record_failure(report, error, OUT_OF_MEMORY.error_message);
    return (onnxmend_status)report->content.error;
}

onnxmend_report *onnxmend_report_from_error(const char *name, onnxmend_status status,
                                            const char *message) {
    onnxmend_report *report = om_report_new(OM_JOB_CHECK, name ? name : "");
    bool is_error = status != ONNXMEND_OK && status <= ONNXMEND_ERROR_INTERRUPTED;
    if (report)
        record_failure(report, is_error ? (om_error)status : OM_ERROR_USAGE,
                       message ? message : "");
    return report;
}

onnxmend_status onnxmend_report_status(const onnxmend_report *report) {
    return (onnxmend_status)content_of(report)->error;
}

const char *onnxmend_report_error(const onnxmend_report *report) {
    return content_of(report)->error_message;
}

int onnxmend_report_exit_code(const onnxmend_report *report) {
    return om_report_exit_code(content_of(report));
}

const char *onnxmend_report_target(const onnxmend_report *report) {
    return content_of(report)->target;
}

const char *onnxmend_report_grade(const onnxmend_report *report) {
    return om_grade_name(content_of(report)->grade);
}

onnxmend_outcome onnxmend_report_claim(const onnxmend_report *report, onnxmend_claim claim) {
    const om_verdict *verdict = content_of(report)->verdict;
    if (!verdict || claim > ONNXMEND_MATCHES)
        return ONNXMEND_NOT_TRIED;
    const om_outcome claims[] = {verdict->loads, verdict->runs, verdict->matches};
    return (onnxmend_outcome)claims[claim];
}

typedef struct delivery {
    onnxmend_report *report;
    const char *path; // NULL: to `bytes`
    om_str bytes;
} delivery;

static void deliver_result(om_ctx *ctx, void *argument) {
    delivery *delivery = argument;
    onnxmend_report *report = delivery->report;
    if (!delivery->path) {
        delivery->bytes = om_model_encode(report->result);
        return;
    }
    const char *path = om_cstr(report->content.ctx, om_str_of(delivery->path));
    om_destination_require(ctx, report->input, path);
    om_paths written = om_model_write(report->result, path);
    om_report *content = &report->content;
    content->output = path;
    content->data_files.count = 0;
    for (size_t i = 0; i < written.count; i++)
        OM_PUSH(content->ctx, content->data_files,
                om_report_keep(content, om_str_of(written.items[i])));
}

static onnxmend_status deliver(delivery *delivery) {
    onnxmend_report *report = delivery->report;
    if (!report)
        return ONNXMEND_ERROR_MEMORY;
    if (!report->result && !report->content.error)
        record_failure(report, OM_ERROR_USAGE,
                       "this report holds no model: only fix, infer and repro make one");
    if (!report->result)
        return onnxmend_report_status(report);
    // With a result at hand, any failure so far was an earlier delivery's.
    report->content.error = OM_OK;
    report->content.error_message = NULL;
    return om_report_try(report, deliver_result, delivery);
}

onnxmend_status onnxmend_report_write(onnxmend_report *report, const char *path) {
    return deliver(&(delivery){report, .path = path ? path : ""});
}

onnxmend_status onnxmend_report_bytes(onnxmend_report *report, const void **bytes, size_t *size) {
    delivery delivery = {.report = report};
    onnxmend_status status = deliver(&delivery);
    *bytes = delivery.bytes.ptr;
    *size = delivery.bytes.len;
    return status;
}

typedef struct rendering {
    onnxmend_report *const *reports;
    size_t count;
    onnxmend_format format;
    const char *text;
} rendering;

static void render(om_ctx *ctx, void *argument) {
    rendering *job = argument;
    const om_report **reports = OM_ARRAY(ctx, const om_report *, job->count);
    for (size_t i = 0; i < job->count; i++)
        reports[i] = content_of(job->reports[i]);
    om_text out = {.ctx = ctx};
    switch (job->format) {
    case ONNXMEND_FORMAT_TEXT:
    case ONNXMEND_FORMAT_COLOR_TEXT:
        for (size_t i = 0; i < job->count; i++)
            om_render_text(&out, reports[i], job->format == ONNXMEND_FORMAT_COLOR_TEXT);
        break;
    case ONNXMEND_FORMAT_JSON:
        for (size_t i = 0; i < job->count; i++)
            om_render_json(&out, reports[i]);
        break;
    case ONNXMEND_FORMAT_GITHUB:
        for (size_t i = 0; i < job->count; i++)
            om_render_github(&out, reports[i]);
        break;
    case ONNXMEND_FORMAT_SARIF:
        om_render_sarif(&out, reports, job->count);
        break;
    case ONNXMEND_FORMAT_HTML:
    case ONNXMEND_FORMAT_HTML_FRAGMENT:
        om_render_html(&out, reports, job->count, job->format == ONNXMEND_FORMAT_HTML_FRAGMENT);
        break;
    default:
        return;
    }
    job->text = om_text_cstr(&out);
}

const char *onnxmend_reports_render(onnxmend_report *const *reports, size_t count,
                                    onnxmend_format format) {
    rendering job = {reports, count, format, NULL};
    if (count && reports[0])
        om_try(reports[0]->content.ctx, render, &job);
    return job.text;
}

const char *onnxmend_report_render(onnxmend_report *report, onnxmend_format format) {
    return onnxmend_reports_render(&report, 1, format);
}
