// Workflow commands, which GitHub Actions shows as annotations on the user's source line.
#include "report/annotation.h"
#include "report/page.h"
#include "report/render.h"

static void begin(om_page *page, const char *level, om_annotation place, const char *title) {
    page->escaping = OM_FOR_GITHUB_PROPERTY;
    om_put(page, "::%r file=%s,", level, place.path);
    if (place.line)
        om_put(page, "line=%z,", place.line);
    om_put(page, "title=onnxmend%r%s::", title ? " " : "", title);
    page->escaping = OM_FOR_GITHUB;
}

static void put_details(om_page *page, om_details details) {
    for (size_t i = 0; i < details.count; i++)
        om_put(page, "%r%s%r%s", "%0A", details.items[i].label,
               details.items[i].label ? ": " : "  ", details.items[i].text);
    om_put(page, "\n");
}

static void put_entries(om_page *page, om_annotator *annotator, const om_report *report,
                        om_entries entries) {
    for (size_t i = 0; i < entries.count; i++) {
        const om_entry *entry = &entries.items[i];
        const char *level = om_level(report, entry);
        om_annotation place = om_annotate(annotator, report, &entry->location);
        begin(page, strcmp(level, "note") == 0 ? "notice" : level, place,
              om_code_about(entry->code)->name);
        om_put(page, "%s: %s", report->model, om_headline(page->text.ctx, report, entry));
        put_details(page, om_annotation_details(page->text.ctx, place, &entry->location,
                                                om_entry_details(page->text.ctx, report, entry)));
    }
}

void om_render_github(om_text *out, const om_report *report) {
    om_page page = {.text = *out};
    om_annotator annotator = {.ctx = out->ctx};
    om_annotation model = om_annotate(&annotator, report, NULL);
    if (report->error) {
        begin(&page, "error", model, NULL);
        om_put(&page, "%s\n", om_report_failure(out->ctx, report));
    } else {
        put_entries(&page, &annotator, report, report->faults);
        put_entries(&page, &annotator, report, report->differences);
        put_entries(&page, &annotator, report, report->warnings);
        if (report->job != OM_JOB_CHECK) {
            begin(&page, om_verdict_fails(report->verdict) ? "error" : "notice", model,
                  om_job_name(report->job));
            om_put(&page, "%s", om_report_summary(out->ctx, report));
            put_details(&page, om_report_details(out->ctx, report));
        }
    }
    *out = page.text;
}
