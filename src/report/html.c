// One page without scripts or links to other files, so it can be mailed or kept as a CI artifact.
#include "report/diagram.h"
#include "report/differences.h"
#include "report/render.h"
#include "report/wording.h"

// Later entries are folded, which keeps a page of thousands quick to open.
enum { MOST_OPEN = 25 };

// Every rule is under .onnxmend, so that a notebook around a fragment keeps its own look.
static const char STYLE[] =
    ".onnxmend { --ink: #1d2330; --soft: #5b6475; --paper: #fff; --panel: #f4f6f9;"
    "  --rule: #d5dae3; --bad: #c4262e; --good: #17753a; --warn: #8f5b00; color: var(--ink);"
    "  background: var(--paper); font: 15px/1.5 system-ui,sans-serif; max-width: 70rem;"
    "  margin: 0 auto; padding: 1rem 1.5rem; overflow-wrap: anywhere; text-align: left }\n"
    ".onnxmend h2 { font-size: 1.3rem; margin: 1rem 0 0 }\n"
    ".onnxmend h3 { font-size: 1rem; margin: 1rem 0 0 }\n"
    ".onnxmend p { margin: .3rem 0 }\n"
    ".onnxmend .soft, .onnxmend dt { color: var(--soft) }\n"
    ".onnxmend details { border: 1px solid var(--rule); border-left: 4px solid var(--tone);"
    "  border-radius: 6px; margin: .8rem 0; padding: .6rem 1rem }\n"
    ".onnxmend .error { --tone: var(--bad) }\n"
    ".onnxmend .warning { --tone: var(--warn) }\n"
    ".onnxmend .note { --tone: var(--good) }\n"
    ".onnxmend summary { cursor: pointer; font-weight: 600 }\n"
    ".onnxmend .tone { color: var(--tone); font-weight: 600 }\n"
    ".onnxmend code, .onnxmend pre, .onnxmend svg { font-family: "
    "ui-monospace,Menlo,Consolas,monospace }\n"
    ".onnxmend pre { background: var(--panel); color: inherit; border-radius: 6px;"
    "  font-size: 13px; margin: .3rem 0; padding: .6rem .8rem; white-space: pre-wrap }\n"
    ".onnxmend mark { background: none; color: var(--tone); font-weight: 600;"
    "  text-decoration: underline; text-underline-offset: 4px }\n"
    ".onnxmend dl { display: grid; grid-template-columns: fit-content(30%) 1fr;"
    "  gap: .15rem 1rem; margin: .5rem 0 }\n"
    ".onnxmend dt { float: none; width: auto; overflow-wrap: normal }\n"
    ".onnxmend dd { grid-column: 2; float: none; width: auto; margin: 0;"
    "  white-space: pre-wrap }\n"
    ".onnxmend .path { margin: .6rem 0; overflow-x: auto }\n"
    ".onnxmend svg { display: block; font-size: 12px; max-width: none; text-anchor: middle }\n"
    ".onnxmend svg g { --tone: var(--soft) }\n"
    ".onnxmend svg .bad { --tone: var(--bad) }\n"
    ".onnxmend svg .good { --tone: var(--good) }\n"
    ".onnxmend rect { fill: var(--panel); stroke: var(--tone) }\n"
    ".onnxmend path { fill: none; stroke: var(--tone); stroke-width: 1.5 }\n"
    ".onnxmend text { fill: var(--soft) }\n"
    ".onnxmend .op { fill: var(--ink); font-weight: 700 }\n"
    ".onnxmend .role, .onnxmend .edge text { fill: var(--tone); font-weight: 700 }\n"
    ".onnxmend .row { text-anchor: start }\n";

static const char DARK[] =
    "@media(prefers-color-scheme:dark) { body { background: #14171e }.onnxmend { --ink: #e4e8f0;"
    "  --soft: #9ba5b7; --paper: #14171e; --panel: #1f2430; --rule: #363d4d; --bad: #ff7d80;"
    "  --good: #5fd38a; --warn: #e8b64c } }\n";

static void put_details(om_page *page, om_details details) {
    if (!details.count)
        return;
    om_put(page, "<dl>");
    for (size_t i = 0; i < details.count; i++) {
        if (details.items[i].label)
            om_put(page, "<dt>%s</dt>", details.items[i].label);
        om_put(page, "<dd>%s</dd>", details.items[i].text);
    }
    om_put(page, "</dl>\n");
}

static void put_location(om_page *page, const om_location *location, const char *node) {
    const char *place = om_location_text(page->text.ctx, location);
    if (!place && !location->scope && !node)
        return;
    om_put(page, "<p class=\"soft\">");
    if (place || location->scope)
        om_put(page, "%r<code>%s</code>%r", place ? "" : "module ", place ? place : location->scope,
               node ? ", " : "");
    om_put(page, "%s</p>\n", node);
    if (!location->excerpt)
        return;
    om_str line = om_str_of(location->excerpt);
    size_t start = location->column, end = start + location->width;
    om_put(page, "<pre>%t", om_str_slice(line, 0, start));
    if (location->width)
        om_put(page, "<mark>%t</mark>", om_str_slice(line, start, end));
    om_put(page, "%t</pre>\n", om_str_slice(line, end, line.len));
}

static void put_entries(om_page *page, const om_report *report, om_entries entries) {
    om_ctx *ctx = page->text.ctx;
    for (size_t i = 0; i < entries.count; i++) {
        const om_entry *entry = &entries.items[i];
        const om_code_info *code = om_code_about(entry->code);
        om_put(page, "<details class=\"%r\"%r><summary>", om_level(report, entry),
               i < MOST_OPEN ? " open" : "");
        om_put(page, "<code class=\"tone\" title=\"%s\">%r[%r]</code> %s</summary>\n", code->title,
               om_severity(report, entry), code->name, om_headline(ctx, report, entry));
        put_location(page, &entry->location, om_node_text(ctx, entry));
        om_put_diagram(page, entry);
        put_details(page, om_entry_details(ctx, report, entry));
        om_put(page, "</details>\n");
    }
}

static void put_reasons(om_page *page, const char *topic, om_reasons reasons, bool of_type) {
    om_put(page, "<h3>%r</h3><ol>\n", topic);
    for (size_t i = 0; i < reasons.count; i++) {
        const om_reason *reason = &reasons.items[i];
        const char *fact = of_type ? reason->type : reason->shape;
        om_put(page, "<li><code>%s</code> is <b>%s</b>: %s", reason->value, fact ? fact : "unknown",
               reason->because);
        if (reason->location.file)
            put_location(page, &reason->location, NULL);
        om_put(page, "</li>\n");
    }
    om_put(page, "</ol>\n");
}

static void put_lines(om_page *page, om_str text) {
    om_put(page, "<pre>");
    for (size_t end; (end = om_str_find(text, "\n")) != SIZE_MAX;) {
        om_put(page, "%t\n", om_str_slice(text, 0, end));
        text = om_str_slice(text, end + 1, text.len);
    }
    om_put(page, "%t</pre>\n", text);
}

static void put_report(om_page *page, const om_report *report) {
    om_ctx *ctx = page->text.ctx;
    om_put(page, "<section class=\"%r\"><h2>%s</h2>\n",
           om_report_exit_code(report) ? "error" : "note", report->model);
    om_put(page, "<p class=\"soft\">onnxmend %r%r%s%r%s</p>\n", om_job_name(report->job),
           report->reference ? " against " : "", report->reference,
           report->target ? ", target " : "", report->target);
    if (report->error) {
        om_put(page, "<p class=\"tone\">could not be done</p>\n");
        put_lines(page, om_str_of(report->error_message));
    } else {
        om_put(page, "<p class=\"tone\">%s</p>\n", om_report_summary(ctx, report));
        om_put_error_plot(page, report);
        put_entries(page, report, report->differences);
        put_details(page, om_report_details(ctx, report));
        put_entries(page, report, report->faults);
        put_entries(page, report, report->warnings);
    }
    if (report->why.shape.count) {
        put_reasons(page, "Its type", report->why.type, true);
        put_reasons(page, "Its shape", report->why.shape, false);
    }
    if (report->repro.text)
        put_lines(page, om_str_of(report->repro.text));
    om_put(page, "</section>\n");
}

static void put_head(om_page *page, const om_report *const *reports, size_t count) {
    om_put(page,
           "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
           "<meta name=\"viewport\" content=\"width=device-width\">\n"
           "<meta http-equiv=\"Content-Security-Policy\" "
           "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
           "<title>onnxmend: %s</title>\n",
           count == 1 ? reports[0]->model : om_counted(page->text.ctx, count, "model"));
}

void om_render_html(om_text *out, const om_report *const *reports, size_t count, bool fragment) {
    om_page page = {.text = *out, .escaping = OM_FOR_HTML};
    if (!fragment)
        put_head(&page, reports, count);
    om_put(&page, "<style>\n%r%r", STYLE,
           om_has_error_plot(reports, count) ? om_error_plot_style : "");
    om_put(&page, fragment ? "</style>\n" : "%r</style></head><body>\n", DARK);
    om_put(&page, "<div class=\"onnxmend\">\n");
    for (size_t i = 0; i < count; i++)
        put_report(&page, reports[i]);
    om_put(&page, fragment ? "</div>\n" : "</div></body></html>\n");
    *out = page.text;
}
