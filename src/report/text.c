// The report for a terminal, laid out like a compiler's.
#include "report/page.h"
#include "report/render.h"
#include "report/wording.h"

// Past so many entries with one code, each gets a single line.
enum { MOST_IN_FULL = 25 };
// Bytes of a source line on each side of its underline.
enum { MOST_CONTEXT = 120 };

static const char BOLD[] = "1", RED[] = "1;31", GREEN[] = "1;32", YELLOW[] = "1;33",
                  BLUE[] = "1;34", PLAIN[] = "0";

static const char *style_of(const char *level) {
    return strcmp(level, "error") == 0 ? RED : strcmp(level, "note") == 0 ? GREEN : YELLOW;
}

static void put_repeated(om_page *page, const char *character, size_t count) {
    while (count--)
        om_put(page, "%r", character);
}

static size_t character_start(om_str text, size_t at) {
    while (at && at < text.len && (text.ptr[at] & 0xc0) == 0x80)
        at--;
    return at;
}

static void put_excerpt(om_page *page, const om_location *location, const char *style,
                        const char *caption) {
    om_str line = om_str_of(location->excerpt);
    size_t start = location->column, end = start + location->width;
    size_t from = character_start(line, start > MOST_CONTEXT ? start - MOST_CONTEXT : 0);
    size_t to = character_start(line, (end - start > MOST_CONTEXT ? start + MOST_CONTEXT : end) +
                                          MOST_CONTEXT);
    om_put(page, "   %c|%c  %r%t%r\n", BLUE, PLAIN, from ? "..." : "", om_str_slice(line, from, to),
           to < line.len ? "..." : "");
    if (!location->width)
        return;
    om_put(page, "   %c|%c  %r", BLUE, PLAIN, from ? "   " : "");
    put_repeated(page, " ", om_escaped_width(om_str_slice(line, from, start)));
    om_put(page, "%c", style);
    put_repeated(page, "^", om_escaped_width(om_str_slice(line, start, end < to ? end : to)));
    om_put(page, "%r%s%c\n", caption ? " " : "", caption, PLAIN);
}

static const char *caption_of(om_ctx *ctx, const om_entry *entry) {
    const om_hop *cause = entry->path.count ? entry->path.items : NULL;
    if (cause && cause->node && cause->before && entry->node &&
        strcmp(cause->node, entry->node) == 0)
        return om_format(ctx, "%s gives %s", cause->node, cause->before);
    return entry->node;
}

static void put_location(om_page *page, const om_entry *entry, const char *style) {
    om_ctx *ctx = page->text.ctx;
    const om_location *location = &entry->location;
    const char *place = om_location_text(ctx, location), *node = om_node_text(ctx, entry);
    if (!place && location->scope)
        place = om_format(ctx, "module %s", location->scope);
    if (!place && !node)
        return;
    om_put(page, "  %c-->%c %s", BLUE, PLAIN, place ? place : node);
    // An underline has the node as its caption.
    om_put(page, place && node && !location->width ? " (%s)\n" : "\n", node);
    if (location->excerpt)
        put_excerpt(page, location, style, caption_of(ctx, entry));
}

static void put_details(om_page *page, om_details details, const char *indent) {
    for (size_t i = 0; i < details.count; i++) {
        const om_detail *detail = &details.items[i];
        if (detail->label)
            om_put(page, "%r%c%s:%c %s\n", indent, BOLD, detail->label, PLAIN, detail->text);
        else
            om_put(page, "%r  %s\n", indent, detail->text);
    }
}

static void put_entry(om_page *page, const om_report *report, const om_entry *entry, bool in_full) {
    om_ctx *ctx = page->text.ctx;
    const char *style = style_of(om_level(report, entry));
    om_put(page, "%c%r[%r]%c%c: %s%c", style, om_severity(report, entry),
           om_code_about(entry->code)->name, PLAIN, BOLD, om_headline(ctx, report, entry), PLAIN);
    if (!in_full) {
        const char *place = om_location_text(ctx, &entry->location);
        om_put(page, place || entry->node ? " at %s\n" : "\n", place ? place : entry->node);
        return;
    }
    om_put(page, "\n");
    put_location(page, entry, style);
    put_details(page, om_entry_details(ctx, report, entry), "   ");
    om_put(page, "\n");
}

static void put_entries(om_page *page, const om_report *report, om_entries entries) {
    size_t seen[OM_CODE_COUNT + 1] = {0};
    OM_VEC(const om_entry *) brief = {0};
    for (size_t i = 0; i < entries.count; i++) {
        if (++seen[entries.items[i].code] <= MOST_IN_FULL)
            put_entry(page, report, &entries.items[i], true);
        else
            OM_PUSH(page->text.ctx, brief, &entries.items[i]);
    }
    if (!brief.count)
        return;
    om_put(page, "%z more of the same kinds, which --format json gives in full:\n", brief.count);
    for (size_t i = 0; i < brief.count; i++)
        put_entry(page, report, brief.items[i], false);
    om_put(page, "\n");
    for (om_code code = 0; code < OM_CODE_COUNT; code++)
        if (seen[code])
            om_put(page, "%r: %z\n", om_code_about(code)->name, seen[code]);
}

static bool is_same_line(const om_location *a, const om_location *b) {
    return a->file && b->file && a->line == b->line && strcmp(a->file, b->file) == 0;
}

static void put_reasons(om_page *page, const char *topic, om_reasons reasons, bool of_type) {
    om_put(page, "\n%c%r%c\n", BOLD, topic, PLAIN);
    for (size_t i = 0; i < reasons.count; i++) {
        const om_reason *reason = &reasons.items[i];
        const char *fact = of_type ? reason->type : reason->shape;
        om_put(page, "  %c%r%c %s is %c%s%c: %s\n", BLUE, i ? "<-" : " =", PLAIN, reason->value,
               BOLD, fact ? fact : "unknown", PLAIN, reason->because);
        // One source line often gives many nodes.
        if (reason->location.file && !(i && is_same_line(&reason[-1].location, &reason->location)))
            om_put(page, "       at %s:%z%r%s\n", reason->location.file, reason->location.line,
                   reason->location.excerpt ? ": " : "", reason->location.excerpt);
    }
}

static void put_why(om_page *page, const om_report *report) {
    om_put(page, "%c%s%c\n", BOLD, om_report_summary(page->text.ctx, report), PLAIN);
    put_reasons(page, "its type", report->why.type, true);
    put_reasons(page, "its shape", report->why.shape, false);
}

// The lines after the first may be the model's words, so a margin keeps them from passing as ours.
static void put_failure(om_page *page, const om_report *report) {
    om_str rest = om_str_of(om_report_failure(page->text.ctx, report));
    om_put(page, "%cerror%c: ", RED, PLAIN);
    for (size_t end; (end = om_str_find(rest, "\n")) != SIZE_MAX;) {
        om_put(page, "%t\n   %c|%c ", om_str_slice(rest, 0, end), BLUE, PLAIN);
        rest = om_str_slice(rest, end + 1, rest.len);
    }
    om_put(page, "%t\n", rest);
}

static void put_subject(om_page *page, const om_report *report) {
    om_put(page, "%c%s%c", BOLD, report->model, PLAIN);
    if (report->reference)
        om_put(page, " against %c%s%c", BOLD, report->reference, PLAIN);
    if (report->job != OM_JOB_VERIFY && report->job != OM_JOB_DIFF)
        om_put(page, " (target %s)", report->target);
    else if (report->verdict->runtime)
        om_put(page, " (ONNX Runtime %s)", report->verdict->runtime);
}

static void put_report(om_page *page, const om_report *report) {
    om_ctx *ctx = page->text.ctx;
    om_details remarks = om_report_details(ctx, report);
    bool is_long = report->faults.count || report->warnings.count || report->differences.count ||
                   remarks.count;
    put_subject(page, report);
    om_put(page, is_long ? "\n" : ": ");
    put_entries(page, report, report->faults);
    put_entries(page, report, report->differences);
    put_entries(page, report, report->warnings);
    put_details(page, remarks, "");
    om_put(page, "%c%s%c\n", om_report_exit_code(report) ? BOLD : GREEN,
           om_report_summary(ctx, report), PLAIN);
}

// All of it is ONNX text, in which # starts a comment.
static void put_repro(om_page *page, const om_report *report) {
    om_put(page, "%r# %s (target %s)\n", report->repro.text,
           om_report_summary(page->text.ctx, report), report->target);
    for (size_t i = 0; i < report->notes.count; i++)
        om_put(page, "# note: %s\n", report->notes.items[i]);
}

void om_render_text(om_text *out, const om_report *report, bool color) {
    om_page page = {*out, OM_FOR_TERMINAL, color};
    if (report->error)
        put_failure(&page, report);
    else if (report->job == OM_JOB_WHY)
        put_why(&page, report);
    else if (report->job == OM_JOB_REPRO)
        put_repro(&page, report);
    else
        put_report(&page, report);
    *out = page.text;
}
