#include "runtime/session.h"

#include "base/os_process.h"
#include "base/worker.h"
#include "io/model.h"
#include "runtime/locate.h"
#include "runtime/message.h"
#include "runtime/ort.h"
#include "runtime/payload.h"

#include <math.h>

// The default time limit for one load or run, in seconds.
#define BASE_LIMIT 20.0
#define LIMIT_PER_NODE 0.01
#define LIMIT_PER_BYTE 1e-6
#define CALIBRATED_LIMIT(slowest) (3.0 + 50 * (slowest))

// Starting threads costs more than they save on a smaller model.
enum { THREADED_BYTES = 4 << 20 };

struct om_runtime {
    om_ctx *ctx;
    const om_options *options;
    const char *library, *folder, *version;
    om_ort *ort;
    om_worker *worker;
    unsigned starts;
    double slowest, ceiling; // the longest step so far; the most that a default limit may be
    const char *activity;
    bool started, shows_progress;
};

struct om_session {
    om_runtime *runtime;
    om_payload payload;
    double limit;
    unsigned slot, loaded_at; // the start of the runtime that it was loaded in
    bool optimize;
};

// ONNX Runtime quotes its own source: "/onnxruntime_src/a/b.cc:12 void f(int) const ".
static const char *skip_source_location(const char *at) {
    const char *path_end = at + strcspn(at, " "), *end = strchr(path_end, '(');
    if (!end)
        return path_end;
    for (int depth = 0; *end && (depth += (*end == '(') - (*end == ')')) > 0;)
        end++;
    end += strcspn(end, " ");
    if (om_str_starts(om_str_of(end), " const "))
        end += strlen(" const");
    const char *bracket = om_str_starts(om_str_of(end), " [with ") ? strstr(end, "] ") : NULL;
    return bracket ? bracket + 1 : end;
}

// One line, without the parts that only the runtime's developers can use.
static const char *tidy(om_ctx *ctx, om_str words) {
    size_t cause = om_str_find(words, " failed:");
    if (om_str_starts(words, "Load model from ") && cause != SIZE_MAX)
        words = om_str_slice(words, cause + strlen(" failed:"), SIZE_MAX);
    om_text text = {.ctx = ctx};
    bool gap = false;
    for (const char *at = om_cstr(ctx, words); *at;) {
        if (strncmp(at, "/onnxruntime_src/", strlen("/onnxruntime_src/")) == 0) {
            at = skip_source_location(at);
        } else if (*at == ' ' || *at == '\n') {
            gap = text.len > 0;
            at++;
        } else {
            om_text_add(&text, om_str_of(gap ? " " : ""));
            om_text_add(&text, (om_str){at++, 1});
            gap = false;
        }
    }
    return om_text_cstr(&text);
}

static void show_progress(void *user, double waited) {
    om_runtime *runtime = user;
    const om_options *options = runtime->options;
    if (!options->progress)
        return;
    runtime->shows_progress = true;
    options->progress(options->progress_user, om_format(runtime->ctx, "ONNX Runtime is %s (%.0f s)",
                                                        runtime->activity, waited));
}

void om_runtime_rest(om_runtime *runtime) {
    if (runtime->shows_progress)
        runtime->options->progress(runtime->options->progress_user, NULL);
    runtime->shows_progress = false;
}

static om_attempt read_status(om_inbox *reply) {
    if (om_take_number(reply) == OM_OK)
        return (om_attempt){.ending = OM_DONE};
    return (om_attempt){.ending = OM_REFUSED, .message = tidy(reply->ctx, om_take_bytes(reply))};
}

// `request` may be followed by a `body` that is too large to copy.
static om_attempt ask(om_runtime *runtime, om_text *request, om_str body, double limit,
                      om_inbox *reply) {
    om_ctx *ctx = request->ctx;
    *reply = (om_inbox){.ctx = ctx};
    if (!runtime->worker) {
        om_text_add(request, body);
        reply->rest = om_ort_answer(runtime->ort, ctx, (om_str){request->bytes, request->len});
        return read_status(reply);
    }
    double start = om_os_clock();
    om_worker_end end =
        om_worker_ask(runtime->worker, ctx, (om_str){request->bytes, request->len}, body,
                      (om_worker_wait){limit, show_progress, runtime}, &reply->rest);
    if (end == OM_WORKER_ANSWERED) {
        runtime->slowest = fmax(runtime->slowest, om_os_clock() - start);
        return read_status(reply);
    }
    runtime->started = false;
    if (end == OM_WORKER_LATE)
        return (om_attempt){
            .ending = OM_TIMED_OUT,
            .message = om_format(ctx,
                                 "ONNX Runtime timed out: it was still %s after %.3g s, the time "
                                 "limit (--timeout raises it)",
                                 runtime->activity, limit)};
    return (om_attempt){.ending = OM_CRASHED,
                        .message = om_format(ctx, "ONNX Runtime crashed while %s (%.*s)",
                                             runtime->activity, OM_S(reply->rest))};
}

static om_text new_request(om_ctx *ctx, om_request kind) {
    om_text request = {.ctx = ctx};
    om_send_number(&request, kind);
    return request;
}

static void start(om_runtime *runtime) {
    om_ctx *ctx = runtime->ctx;
    // Before 1.21, the runtime looks for the data of a model in memory in the working folder.
    if (runtime->options->isolate)
        runtime->worker = om_worker_start(ctx, runtime->folder);
    om_text request = new_request(ctx, OM_REQUEST_START);
    om_send_bytes(&request, om_str_of(runtime->library));
    om_inbox reply;
    runtime->activity = "starting";
    double slowest = runtime->slowest;
    om_attempt attempt = ask(runtime, &request, (om_str){0}, BASE_LIMIT, &reply);
    if (attempt.ending != OM_DONE) {
        om_runtime_rest(runtime);
        om_fail(ctx, OM_ERROR_RUNTIME, "cannot use %s as ONNX Runtime: %s; " OM_ORT_ADVICE,
                runtime->library, attempt.message);
    }
    runtime->version = om_cstr(ctx, om_take_bytes(&reply));
    runtime->slowest = slowest;
    runtime->started = true;
    runtime->starts++;
}

om_runtime *om_runtime_open(om_ctx *ctx, const om_options *options, const om_model *model) {
    om_runtime *runtime = OM_NEW(ctx, om_runtime);
    const char *folder = model->file ? model->file->folder : NULL;
    *runtime = (om_runtime){.ctx = ctx,
                            .options = options,
                            .library = om_ort_library(ctx, options),
                            .folder = folder ? om_os_real_path(ctx, folder) : NULL,
                            .ort = om_ort_new(ctx),
                            .ceiling = INFINITY};
    start(runtime);
    return runtime;
}

const char *om_runtime_version(const om_runtime *runtime) {
    return runtime->version;
}

void om_runtime_calibrate(om_runtime *runtime) {
    runtime->ceiling = CALIBRATED_LIMIT(runtime->slowest);
}

om_session *om_session_new(om_runtime *runtime, om_model *model, unsigned slot) {
    om_session *session = OM_NEW(model->ctx, om_session);
    *session = (om_session){runtime, om_payload_of(model), .slot = slot};
    session->limit = runtime->options->timeout;
    if (session->limit <= 0)
        session->limit = round(fmin(BASE_LIMIT + LIMIT_PER_NODE * model->node_count +
                                        LIMIT_PER_BYTE * (double)session->payload.size,
                                    runtime->ceiling));
    return session;
}

om_attempt om_session_load(om_session *session, om_ctx *ctx, bool optimize) {
    om_runtime *runtime = session->runtime;
    if (!runtime->started)
        start(runtime);
    session->optimize = optimize;
    session->loaded_at = runtime->starts;
    om_text request = new_request(ctx, OM_REQUEST_LOAD);
    om_send_number(&request, session->slot);
    om_send_number(&request, optimize);
    om_send_number(&request, session->payload.size >= THREADED_BYTES);
    om_send_bytes(&request, om_str_of(session->payload.path));
    om_send_bytes(&request, om_str_of(session->payload.folder));
    om_inbox reply;
    runtime->activity = "loading the model";
    return ask(runtime, &request, session->payload.bytes, session->limit, &reply);
}

om_attempt om_session_run(om_session *session, om_ctx *ctx, om_named_data inputs,
                          om_ports outputs) {
    om_runtime *runtime = session->runtime;
    if (!runtime->started || session->loaded_at != runtime->starts) {
        om_attempt reloaded = om_session_load(session, ctx, session->optimize);
        if (reloaded.ending != OM_DONE) {
            session->loaded_at = 0;
            return reloaded;
        }
    }
    om_text request = new_request(ctx, OM_REQUEST_RUN);
    om_send_number(&request, session->slot);
    om_send_number(&request, inputs.count);
    for (size_t i = 0; i < inputs.count; i++) {
        om_send_bytes(&request, inputs.items[i].name);
        om_send_datum(&request, inputs.items[i].datum);
    }
    om_send_number(&request, outputs.count);
    for (size_t i = 0; i < outputs.count; i++)
        om_send_bytes(&request, outputs.items[i].name);
    om_inbox reply;
    runtime->activity = "running the model";
    om_attempt attempt = ask(runtime, &request, (om_str){0}, session->limit, &reply);
    attempt.outputs = OM_ARRAY(ctx, const om_datum *, outputs.count);
    for (size_t i = 0; attempt.ending == OM_DONE && i < outputs.count; i++)
        attempt.outputs[i] = om_take_datum(&reply);
    return attempt;
}
