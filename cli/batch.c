#include "batch.h"
#include "base/threads.h"
#include "search.h"
#include "terminal.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_WORKERS = 64 };

typedef struct batch {
    const request *request;
    entries models;
    onnxmend_report **reports;
    bool *done;
    size_t next;         // the first model that nobody has taken
    om_monitor *monitor; // signalled when a model is done
} batch;

static onnxmend_report *check_entry(const request *request, const entry *entry) {
    if (entry->problem) {
        char message[256];
        snprintf(message, sizeof message, "%s%s%s", entry->problem, entry->cause ? ": " : "",
                 entry->cause ? strerror(entry->cause) : "");
        return onnxmend_report_from_error(entry->path, ONNXMEND_ERROR_IO, message);
    }
    onnxmend_model *model = onnxmend_model_from_path(entry->path);
    onnxmend_report *report = model ? onnxmend_check(model, request->options) : NULL;
    onnxmend_model_free(model);
    return report;
}

// Called with the lock held, which it gives up while it works.
static void check_next(batch *batch) {
    size_t index = batch->next++;
    om_monitor_unlock(batch->monitor);
    onnxmend_report *report = check_entry(batch->request, &batch->models.items[index]);
    om_monitor_lock(batch->monitor);
    batch->reports[index] = report;
    batch->done[index] = true;
    om_monitor_signal(batch->monitor);
}

static void work(void *shared) {
    batch *batch = shared;
    om_monitor_lock(batch->monitor);
    while (batch->next < batch->models.count)
        check_next(batch);
    om_monitor_unlock(batch->monitor);
}

// The main thread works too, so the batch gets done even where no thread can start.
static size_t start_workers(batch *batch, om_thread **workers) {
    size_t cores = om_core_count(), count = 0;
    for (; count + 1 < cores && count + 1 < batch->models.count && count < MOST_WORKERS; count++) {
        workers[count] = om_thread_start(work, batch);
        if (!workers[count])
            break;
    }
    return count;
}

static void await(batch *batch, size_t index) {
    om_monitor_lock(batch->monitor);
    while (!batch->done[index]) {
        if (batch->next < batch->models.count)
            check_next(batch);
        else
            om_monitor_wait(batch->monitor);
    }
    om_monitor_unlock(batch->monitor);
}

static void print_totals(const size_t *totals, size_t count) {
    printf("checked %zu models: %zu sound, %zu with faults", count, totals[EXIT_SOUND],
           totals[EXIT_FAULTS]);
    if (totals[EXIT_UNUSABLE])
        printf(", %zu unusable", totals[EXIT_UNUSABLE]);
    putchar('\n');
}

static int print_in_order(batch *batch) {
    const request *request = batch->request;
    bool one_document =
        request->format == ONNXMEND_FORMAT_SARIF || request->format == ONNXMEND_FORMAT_HTML;
    size_t count = batch->models.count, totals[EXIT_UNUSABLE + 1] = {0};
    progress line = progress_start();
    for (size_t i = 0; i < count; i++) {
        char message[64];
        snprintf(message, sizeof message, "checking model %zu of %zu", i + 1, count);
        progress_show(&line, message);
        await(batch, i);
        if (one_document)
            continue;
        progress_show(&line, NULL);
        totals[print_reports(request, &batch->reports[i], 1)]++;
        onnxmend_report_free(batch->reports[i]);
        batch->reports[i] = NULL;
    }
    progress_show(&line, NULL);
    if (one_document)
        return print_reports(request, batch->reports, count);
    if (count > 1 && request->format == ONNXMEND_FORMAT_TEXT)
        print_totals(totals, count);
    return totals[EXIT_UNUSABLE] ? EXIT_UNUSABLE : totals[EXIT_FAULTS] ? EXIT_FAULTS : EXIT_SOUND;
}

static int run_batch(batch *batch) {
    om_thread *workers[MOST_WORKERS];
    size_t worker_count = start_workers(batch, workers);
    int code = print_in_order(batch);
    for (size_t i = 0; i < worker_count; i++)
        om_thread_join(workers[i]);
    for (size_t i = 0; i < batch->models.count; i++)
        onnxmend_report_free(batch->reports[i]);
    return code;
}

int check_all(const request *request) {
    batch batch = {
        .request = request,
        .monitor = om_monitor_new(),
    };
    bool listed = true;
    for (size_t i = 0; listed && i < request->operand_count; i++)
        listed = entries_add(&batch.models, request->operands[i]);
    batch.reports = calloc(batch.models.count + 1, sizeof *batch.reports);
    batch.done = calloc(batch.models.count + 1, sizeof *batch.done);
    int code = EXIT_UNUSABLE;
    if (listed && batch.monitor && batch.reports && batch.done)
        code = run_batch(&batch);
    else
        complain("out of memory");
    free(batch.reports);
    free(batch.done);
    om_monitor_free(batch.monitor);
    entries_free(&batch.models);
    return code;
}
