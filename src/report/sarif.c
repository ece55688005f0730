// SARIF 2.1.0, for code scanning services and editors.
#include "report/annotation.h"
#include "report/json_writer.h"
#include "report/render.h"

// What ONNX Runtime can refute. These are results too, though no pass finds them.
static const om_code_info CLAIMS[] = {
    {"does-not-load", "ONNX Runtime does not load the model",
     "The message has the runtime's own words. onnxmend check looks for the cause."},
    {"does-not-run", "the model loads, but fails when it runs",
     "The message has the runtime's own words, and the inputs that it failed on."},
    {"does-not-match", "the model's outputs differ from the reference data",
     "The message names each output that differs, with its largest error."},
};

typedef struct sarif {
    om_text *out;
    om_annotator annotator;
    OM_VEC(const om_code_info *) rules;
} sarif;

static void add_message(om_text *out, const char *key, const char *text) {
    om_json_open(out, key, '{');
    om_json_string(out, "text", text ? text : "");
    om_json_close(out, '}');
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static const char *uri_of(om_ctx *ctx, const char *path) {
    om_text uri = {.ctx = ctx};
    if (is_letter(path[0]) && path[1] == ':' && (path[2] == '\\' || path[2] == '/')) {
        om_text_printf(&uri, "file:///%c:", path[0]);
        path += 2;
    } else if (path[0] == '/' || path[0] == '\\') {
        om_text_printf(&uri, "file://");
    }
    for (; *path; path++) {
        if (*path == '\\')
            om_text_printf(&uri, "/");
        else if (is_letter(*path) || strchr("0123456789-._~/", *path))
            om_text_add(&uri, (om_str){path, 1});
        else
            om_text_printf(&uri, "%%%02X", (uint8_t)*path);
    }
    return om_text_cstr(&uri);
}

static void add_artifact(om_text *out, const char *key, const char *path) {
    om_json_open(out, key, '{');
    om_json_string(out, "uri", uri_of(out->ctx, path));
    om_json_close(out, '}');
}

// Exporters drop the line's indentation, so there are no columns. `entry` may be NULL.
static void add_locations(om_text *out, om_annotation place, const om_entry *entry) {
    om_json_open(out, "locations", '[');
    om_json_open(out, NULL, '{');
    om_json_open(out, "physicalLocation", '{');
    add_artifact(out, "artifactLocation", place.path);
    om_json_open(out, "region", '{');
    om_json_count(out, "startLine", place.line ? place.line : 1);
    if (entry && place.line && entry->location.excerpt)
        add_message(out, "snippet", entry->location.excerpt);
    om_json_close(out, '}');
    om_json_close(out, '}');
    if (entry && entry->node) {
        om_json_open(out, "logicalLocations", '[');
        om_json_open(out, NULL, '{');
        om_json_string(out, "name", entry->node);
        om_json_close(out, '}');
        om_json_close(out, ']');
    }
    om_json_close(out, '}');
    om_json_close(out, ']');
}

// In a message, "[text](target)" is a link and "{0}" a placeholder.
static void add_inert(om_text *message, const char *text) {
    for (const char *at = text ? text : ""; *at; at++) {
        if (at[0] == ']' && at[1] == '(')
            om_text_printf(message, "] ");
        else if (*at == '{' || *at == '}')
            om_text_printf(message, "%c%c", *at, *at);
        else
            om_text_add(message, (om_str){at, 1});
    }
}

static void add_full_message(om_text *out, const char *headline, om_details details) {
    om_text message = {.ctx = out->ctx};
    add_inert(&message, headline);
    for (size_t i = 0; i < details.count; i++) {
        const char *label = details.items[i].label;
        om_text_printf(&message, "\n%s%s", label ? label : "", label ? ": " : "  ");
        add_inert(&message, details.items[i].text);
    }
    add_message(out, "message", message.bytes);
}

// Leaves the result open, for its message and locations.
static void open_result(sarif *log, const om_report *report, const om_code_info *rule,
                        const char *level) {
    size_t known = 0;
    while (known < log->rules.count && log->rules.items[known] != rule)
        known++;
    if (known == log->rules.count)
        OM_PUSH(log->out->ctx, log->rules, rule);
    om_json_open(log->out, NULL, '{');
    om_json_string(log->out, "ruleId", rule->name);
    om_json_string(log->out, "level", level);
    add_artifact(log->out, "analysisTarget", report->model);
}

static void add_results(sarif *log, const om_report *report, om_entries entries) {
    om_text *out = log->out;
    for (size_t i = 0; i < entries.count; i++) {
        const om_entry *entry = &entries.items[i];
        om_annotation place = om_annotate(&log->annotator, report, &entry->location);
        open_result(log, report, om_code_about(entry->code), om_level(report, entry));
        add_full_message(out, om_headline(out->ctx, report, entry),
                         om_annotation_details(out->ctx, place, &entry->location,
                                               om_entry_details(out->ctx, report, entry)));
        add_locations(out, place, entry);
        om_json_close(out, '}');
    }
}

static void add_summary(sarif *log, const om_report *report) {
    om_text *out = log->out;
    if (report->error)
        add_full_message(out, om_report_failure(out->ctx, report), (om_details){0});
    else
        add_full_message(out, om_report_summary(out->ctx, report),
                         om_report_details(out->ctx, report));
    add_locations(out, om_annotate(&log->annotator, report, NULL), NULL);
}

static void add_refuted_claim(sarif *log, const om_report *report) {
    const om_verdict *verdict = report->verdict;
    if (report->error || !om_verdict_fails(verdict))
        return;
    open_result(log, report,
                &CLAIMS[verdict->loads == OM_FAILS  ? 0
                        : verdict->runs == OM_FAILS ? 1
                                                    : 2],
                "error");
    add_summary(log, report);
    om_json_close(log->out, '}');
}

static const char *first_paragraph(om_ctx *ctx, const char *text) {
    return om_cstr(ctx, (om_str){text, strcspn(text, "\n")});
}

static void add_tool(const sarif *log) {
    om_text *out = log->out;
    om_json_open(out, "tool", '{');
    om_json_open(out, "driver", '{');
    om_json_string(out, "name", "onnxmend");
    om_json_string(out, "version", OM_VERSION);
    om_json_open(out, "rules", '[');
    for (size_t i = 0; i < log->rules.count; i++) {
        const om_code_info *rule = log->rules.items[i];
        om_json_open(out, NULL, '{');
        om_json_string(out, "id", rule->name);
        add_message(out, "shortDescription", rule->title);
        add_message(out, "fullDescription", first_paragraph(out->ctx, rule->explanation));
        add_message(out, "help", rule->explanation);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
    om_json_close(out, '}');
    om_json_close(out, '}');
}

// What is about a whole model: that it could not be read, or what a job did with it.
static void add_notification(sarif *log, const om_report *report) {
    om_json_open(log->out, NULL, '{');
    om_json_string(log->out, "level",
                   report->error || om_verdict_fails(report->verdict) ? "error" : "note");
    add_summary(log, report);
    om_json_close(log->out, '}');
}

static void add_invocation(sarif *log, const om_report *const *reports, size_t count) {
    om_text *out = log->out;
    bool successful = true;
    om_json_open(out, "invocations", '[');
    om_json_open(out, NULL, '{');
    om_json_open(out, "toolExecutionNotifications", '[');
    for (size_t i = 0; i < count; i++) {
        successful &= !reports[i]->error;
        if (reports[i]->error || reports[i]->job != OM_JOB_CHECK)
            add_notification(log, reports[i]);
    }
    om_json_close(out, ']');
    om_json_bool(out, "executionSuccessful", successful);
    om_json_open(out, "properties", '{');
    om_json_string(out, "target", reports[0]->target);
    om_json_close(out, '}');
    om_json_close(out, '}');
    om_json_close(out, ']');
}

void om_render_sarif(om_text *out, const om_report *const *reports, size_t count) {
    sarif log = {out, .annotator = {.ctx = out->ctx}};
    om_json_open(out, NULL, '{');
    om_json_string(out, "$schema",
                   "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
                   "sarif-schema-2.1.0.json");
    om_json_string(out, "version", "2.1.0");
    om_json_open(out, "runs", '[');
    om_json_open(out, NULL, '{');
    om_json_open(out, "results", '[');
    for (size_t i = 0; i < count; i++) {
        add_results(&log, reports[i], reports[i]->faults);
        add_results(&log, reports[i], reports[i]->differences);
        add_results(&log, reports[i], reports[i]->warnings);
        add_refuted_claim(&log, reports[i]);
    }
    om_json_close(out, ']');
    add_tool(&log);
    add_invocation(&log, reports, count);
    om_json_close(out, '}');
    om_json_close(out, ']');
    om_json_close(out, '}');
    om_text_add(out, om_str_of("\n"));
}
