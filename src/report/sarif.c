// SARIF 2.1.0, for code scanning services and editors.
#include "report/json_writer.h"
#include "report/render.h"
#include "report/wording.h"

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

// The source line if it is known, else the model. Exporters drop the line's indentation, so there
// are no columns.
static void add_locations(om_text *out, const om_report *report, const om_entry *entry) {
    const om_location *source = entry && entry->location.file ? &entry->location : NULL;
    om_json_open(out, "locations", '[');
    om_json_open(out, NULL, '{');
    om_json_open(out, "physicalLocation", '{');
    add_artifact(out, "artifactLocation", om_annotated_path(out->ctx, report, entry));
    om_json_open(out, "region", '{');
    om_json_count(out, "startLine", source ? source->line : 1);
    if (source && source->excerpt)
        add_message(out, "snippet", source->excerpt);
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

static void add_results(om_text *out, const om_report *report, om_entries entries, bool *used) {
    for (size_t i = 0; i < entries.count; i++) {
        const om_entry *entry = &entries.items[i];
        used[entry->code] = true;
        om_json_open(out, NULL, '{');
        om_json_string(out, "ruleId", om_code_about(entry->code)->name);
        om_json_string(out, "level", om_level(report, entry));
        add_full_message(out, om_headline(out->ctx, report, entry),
                         om_entry_details(out->ctx, report, entry));
        add_artifact(out, "analysisTarget", report->model);
        add_locations(out, report, entry);
        om_json_close(out, '}');
    }
}

static void add_tool(om_text *out, const bool *used) {
    om_json_open(out, "tool", '{');
    om_json_open(out, "driver", '{');
    om_json_string(out, "name", "onnxmend");
    om_json_string(out, "version", OM_VERSION);
    om_json_open(out, "rules", '[');
    for (om_code code = 0; code < OM_CODE_COUNT; code++) {
        if (!used[code])
            continue;
        const om_code_info *rule = om_code_about(code);
        om_json_open(out, NULL, '{');
        om_json_string(out, "id", rule->name);
        add_message(out, "shortDescription", rule->title);
        add_message(out, "help", rule->explanation);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
    om_json_close(out, '}');
    om_json_close(out, '}');
}

// What is about a whole model: that it could not be read, or what a job did with it.
static void add_notification(om_text *out, const om_report *report) {
    om_json_open(out, NULL, '{');
    om_json_string(out, "level",
                   report->error || om_verdict_fails(report->verdict) ? "error" : "note");
    if (report->error)
        add_full_message(out, om_report_failure(out->ctx, report), (om_details){0});
    else
        add_full_message(out, om_report_summary(out->ctx, report),
                         om_report_details(out->ctx, report));
    add_locations(out, report, NULL);
    om_json_close(out, '}');
}

static void add_invocation(om_text *out, const om_report *const *reports, size_t count) {
    bool successful = true;
    om_json_open(out, "invocations", '[');
    om_json_open(out, NULL, '{');
    om_json_open(out, "toolExecutionNotifications", '[');
    for (size_t i = 0; i < count; i++) {
        successful &= !reports[i]->error;
        if (reports[i]->error || reports[i]->job != OM_JOB_CHECK)
            add_notification(out, reports[i]);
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
    bool used[OM_CODE_COUNT + 1] = {false};
    om_json_open(out, NULL, '{');
    om_json_string(out, "$schema",
                   "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
                   "sarif-schema-2.1.0.json");
    om_json_string(out, "version", "2.1.0");
    om_json_open(out, "runs", '[');
    om_json_open(out, NULL, '{');
    om_json_open(out, "results", '[');
    for (size_t i = 0; i < count; i++) {
        add_results(out, reports[i], reports[i]->faults, used);
        add_results(out, reports[i], reports[i]->warnings, used);
    }
    om_json_close(out, ']');
    add_tool(out, used);
    add_invocation(out, reports, count);
    om_json_close(out, '}');
    om_json_close(out, ']');
    om_json_close(out, '}');
    om_text_add(out, om_str_of("\n"));
}
