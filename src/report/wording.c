#include "report/wording.h"

#include "report/differences.h"

#include "exporters/exporter.h"

enum { MOST_HOPS = 8, MOST_LISTED = 4, MOST_REMARKS = 20 };

const char *om_counted(om_ctx *ctx, size_t count, const char *noun) {
    return om_format(ctx, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

static om_lines rejecters(om_ctx *ctx, unsigned rejected_by) {
    static const char *const NAMES[] = {"onnx.checker", "ONNX Runtime", "any runtime, once it runs",
                                        "TensorRT", "the target"};
    om_lines names = {0};
    for (size_t bit = 0; bit < OM_COUNT(NAMES); bit++)
        if (rejected_by & 1u << bit)
            OM_PUSH(ctx, names, NAMES[bit]);
    return names;
}

static bool is_repaired(const om_report *report, const om_entry *entry) {
    return entry->fixed && (report->job == OM_JOB_FIX || report->job == OM_JOB_INFER);
}

const char *om_severity(const om_report *report, const om_entry *entry) {
    return is_repaired(report, entry) ? "fixed" : entry->is_warning ? "warning" : "error";
}

const char *om_level(const om_report *report, const om_entry *entry) {
    if (is_repaired(report, entry))
        return entry->grade < OM_LOSSY ? "note" : "warning";
    return om_severity(report, entry);
}

const char *om_headline(om_ctx *ctx, const om_report *report, const om_entry *entry) {
    if (!is_repaired(report, entry) || !entry->repair)
        return entry->message;
    return om_format(ctx, "%s (%s)", entry->repair, om_grade_name(entry->grade));
}

const char *om_node_text(om_ctx *ctx, const om_entry *entry) {
    if (entry->node && entry->function)
        return om_format(ctx, "node %s in function %s", entry->node, entry->function);
    return entry->node ? om_format(ctx, "node %s", entry->node) : NULL;
}

const char *om_location_text(om_ctx *ctx, const om_location *location) {
    return location->file ? om_format(ctx, "%s:%zu", location->file, location->line) : NULL;
}

static void add(om_ctx *ctx, om_details *details, const char *label, const char *text) {
    if (text)
        OM_PUSH(ctx, *details, ((om_detail){label, text}));
}

static const char *joined(om_ctx *ctx, om_lines words) {
    om_text text = {.ctx = ctx};
    for (size_t i = 0; i < words.count; i++)
        om_text_printf(&text, "%s%s", i ? ", " : "", words.items[i]);
    return text.bytes;
}

static const char *or_blank(const char *text) {
    return text ? text : "";
}

static const char *path_text(om_ctx *ctx, const om_entry *entry) {
    size_t count = entry->path.count;
    if (count < 2)
        return NULL;
    om_text text = {.ctx = ctx};
    for (size_t i = 0; i < count; i++) {
        if (count > MOST_HOPS + 1 && i == MOST_HOPS / 2) {
            om_text_printf(&text, " -> (%zu more)", count - MOST_HOPS);
            i = count - MOST_HOPS / 2;
        }
        om_text_printf(&text, "%s%s", i ? " -> " : "", or_blank(entry->path.items[i].node));
    }
    if (entry->more_uses)
        om_text_printf(&text, " (and %s)", om_counted(ctx, entry->more_uses, "more use"));
    return text.bytes;
}

static void add_consequences(om_ctx *ctx, om_details *details, const om_entry *entry) {
    const char *who = joined(ctx, rejecters(ctx, entry->rejected_by));
    size_t count = entry->consequences.count;
    if (count == 1 && who) {
        const char *message = or_blank(entry->consequences.items[0].message);
        add(ctx, details, "seen as", om_format(ctx, "%s (%s)", message, who));
        return;
    }
    size_t shown = count > MOST_LISTED ? MOST_LISTED - 1 : count;
    for (size_t i = 0; i < shown; i++)
        add(ctx, details, "seen as", entry->consequences.items[i].message);
    if (shown < count)
        add(ctx, details, NULL, om_format(ctx, "and in %zu more places", count - shown));
    add(ctx, details, "rejected by", who);
}

static void add_meanings(om_ctx *ctx, om_details *details, const om_entry *entry) {
    if (entry->meanings.count < 2)
        return;
    if (entry->grade == OM_GUESS)
        add(ctx, details, "this is a guess",
            "the file fits each of these; settle it with --data, or with --choose N");
    else
        add(ctx, details, "alternatives", "pick another with --choose N");
    for (size_t i = 0; i < entry->meanings.count; i++) {
        const om_meaning *meaning = &entry->meanings.items[i];
        if (i && meaning->question != meaning[-1].question)
            add(ctx, details, "and", "one of these");
        const char *mark = meaning->applied ? " (taken)" : "";
        add(ctx, details, NULL,
            om_format(ctx, "%zu. %s%s", meaning->number, or_blank(meaning->repair), mark));
        if (meaning->source)
            add(ctx, details, NULL, om_format(ctx, "   source: %s", meaning->source));
    }
}

static void add_repair(om_ctx *ctx, om_details *details, const om_report *report,
                       const om_entry *entry) {
    if (is_repaired(report, entry) || report->job == OM_JOB_VERIFY ||
        (entry->is_warning && !entry->repair))
        return;
    if (!entry->repair) {
        add(ctx, details, "fix", "none that onnxmend can make");
        return;
    }
    const char *held = entry->fixed ? "" : ", held back by --strict";
    add(ctx, details, om_format(ctx, "fix (%s%s)", om_grade_name(entry->grade), held),
        entry->repair);
}

om_details om_entry_details(om_ctx *ctx, const om_report *report, const om_entry *entry) {
    om_details details = {0};
    for (size_t i = 0; i < entry->remarks.count; i++)
        add(ctx, &details, entry->remarks.items[i].label, entry->remarks.items[i].text);
    if (entry->is_difference)
        return details;
    if (is_repaired(report, entry)) {
        add(ctx, &details, "fault", entry->message);
    } else {
        add(ctx, &details, "path", path_text(ctx, entry));
        add_consequences(ctx, &details, entry);
    }
    for (size_t i = 0; i < entry->notes.count; i++)
        add(ctx, &details, "note", entry->notes.items[i]);
    add_repair(ctx, &details, report, entry);
    add_meanings(ctx, &details, entry);
    if (entry->repair && entry->grade == OM_GUESS && entry->meanings.count < 2)
        add(ctx, &details, "this is a guess", "the file does not settle it; test it with --data");
    const char *framework = report->exporter ? report->exporter->framework : NULL;
    add(ctx, &details, framework ? om_format(ctx, "in %s", framework) : "help", entry->advice);
    return details;
}

static bool lacks_source_lines(const om_report *report) {
    bool about_nodes = false;
    for (size_t i = 0; i < report->faults.count; i++) {
        if (report->faults.items[i].location.file)
            return false;
        about_nodes |= report->faults.items[i].node != NULL;
    }
    return about_nodes;
}

static const char *export_advice(om_ctx *ctx, const om_report *report) {
    if (report->job != OM_JOB_CHECK || !lacks_source_lines(report) || !report->exporter ||
        !report->exporter->source_lines)
        return NULL;
    return om_format(ctx, "to see source lines, %s", report->exporter->source_lines);
}

static void add_verdict(om_ctx *ctx, om_details *details, const om_verdict *verdict) {
    add(ctx, details, "failure", verdict->failure);
    for (size_t i = 0; i < verdict->outputs.count; i++) {
        const om_comparison *output = &verdict->outputs.items[i];
        if (output->mismatch != OM_SAME)
            add(ctx, details, "mismatch",
                om_format(ctx, "output %s: %s", output->output.ptr, or_blank(output->message)));
    }
    for (size_t i = 0; i < verdict->notes.count; i++)
        add(ctx, details, "note", verdict->notes.items[i]);
}

om_details om_report_details(om_ctx *ctx, const om_report *report) {
    om_details details = {0};
    for (size_t i = 0; i < report->notes.count && i < MOST_REMARKS; i++)
        add(ctx, &details, "note", report->notes.items[i]);
    if (report->notes.count > MOST_REMARKS)
        add(ctx, &details, "note",
            om_format(ctx, "--format json has %zu more", report->notes.count - MOST_REMARKS));
    for (size_t i = 0; i < report->retyped.count; i++) {
        const om_retyped_output *output = &report->retyped.items[i];
        add(ctx, &details, "changed",
            om_format(ctx, "output %s %s %s, not %s", output->name,
                      report->job == OM_JOB_CHECK ? "will be" : "is now", output->to,
                      output->from));
    }
    if (report->data_files.count)
        add(ctx, &details, "weights",
            om_format(ctx, "wrote %s; keep %s beside the model", joined(ctx, report->data_files),
                      report->data_files.count == 1 ? "it" : "them"));
    if (report->faults.count && report->exporter)
        add(ctx, &details, "exported by", report->exporter->name);
    add(ctx, &details, "help", export_advice(ctx, report));
    if (report->verdict)
        add_verdict(ctx, &details, report->verdict);
    om_add_damage_details(ctx, &details, report);
    return details;
}

static const char *largest_error(om_ctx *ctx, const om_verdict *verdict) {
    const om_comparison *worst = NULL;
    for (size_t i = 0; i < verdict->outputs.count; i++)
        if (!worst || verdict->outputs.items[i].largest_error > worst->largest_error)
            worst = &verdict->outputs.items[i];
    if (!worst || worst->largest_error == 0)
        return "0";
    if (!worst->where)
        return om_format(ctx, "%.3g in %s", worst->largest_error, worst->output.ptr);
    return om_format(ctx, "%.3g in %s at %s", worst->largest_error, worst->output.ptr,
                     worst->where);
}

static const char *claims(om_ctx *ctx, const om_verdict *verdict) {
    if (verdict->loads != OM_HOLDS)
        return verdict->loads == OM_FAILS ? "does not load" : "not verified";
    if (verdict->runs != OM_HOLDS)
        return verdict->runs == OM_FAILS ? "loads, but does not run" : "loads; it was not run";
    if (verdict->matches == OM_FAILS)
        return "loads, runs, but does not match the data";
    if (verdict->matches == OM_HOLDS)
        return om_format(ctx, "loads, runs, matches %s (largest error %s)",
                         om_counted(ctx, verdict->data_sets, "data set"),
                         largest_error(ctx, verdict));
    if (!verdict->trials)
        return "loads, runs; nothing was compared, since the data has no outputs";
    return om_format(ctx, "loads, runs on %s; nothing was compared (give --data)",
                     om_counted(ctx, verdict->trials, "made-up input"));
}

static size_t fixed_with_grade(const om_report *report, om_grade grade) {
    size_t count = 0;
    for (size_t i = 0; i < report->faults.count; i++)
        count += report->faults.items[i].fixed && report->faults.items[i].grade == grade;
    return count;
}

// The grades that a user should not miss.
static const char *caveats(om_ctx *ctx, const om_report *report) {
    size_t guesses = fixed_with_grade(report, OM_GUESS), lossy = fixed_with_grade(report, OM_LOSSY);
    om_lines parts = {0};
    if (guesses)
        OM_PUSH(ctx, parts, om_format(ctx, "%zu by a guess", guesses));
    if (lossy)
        OM_PUSH(ctx, parts, om_format(ctx, "%zu lossy", lossy));
    return parts.count ? om_format(ctx, " (%s)", joined(ctx, parts)) : "";
}

static const char *check_summary(om_ctx *ctx, const om_report *report) {
    size_t fixable = om_report_fixed(report);
    om_text text = {.ctx = ctx};
    if (!report->faults.count)
        om_text_printf(&text, "no faults");
    else
        om_text_printf(&text, "%s, %zu fixable%s", om_counted(ctx, report->faults.count, "fault"),
                       fixable, caveats(ctx, report));
    if (report->warnings.count)
        om_text_printf(&text, ", %s", om_counted(ctx, report->warnings.count, "warning"));
    if (fixable && report->command)
        om_text_printf(&text, ": %s", report->command);
    return text.bytes;
}

static const char *fix_summary(om_ctx *ctx, const om_report *report) {
    size_t fixed = om_report_fixed(report), left = report->faults.count - fixed;
    om_lines parts = {0};
    if (report->verdict)
        OM_PUSH(ctx, parts, claims(ctx, report->verdict));
    if (fixed && (!report->verdict || left || report->grade >= OM_LOSSY))
        OM_PUSH(
            ctx, parts,
            om_format(ctx, "%s fixed%s", om_counted(ctx, fixed, "fault"), caveats(ctx, report)));
    if (left)
        OM_PUSH(ctx, parts, om_format(ctx, "%s left", om_counted(ctx, left, "fault")));
    // Only what was asked for, such as --half or --opset, edits a model that has no faults.
    if (!report->faults.count)
        OM_PUSH(ctx, parts,
                report->edited ? om_format(ctx, "no faults; changed as asked (%s)",
                                           om_grade_name(report->grade))
                               : "nothing to repair");
    return joined(ctx, parts);
}

static const char *outcome(om_ctx *ctx, const om_report *report) {
    switch (report->job) {
    case OM_JOB_FIX:
        return fix_summary(ctx, report);
    case OM_JOB_INFER:
        return om_format(ctx, "%s, %zu with a type, %zu with a rank, %zu with every size known",
                         om_counted(ctx, report->inferred.values, "value"), report->inferred.typed,
                         report->inferred.ranked, report->inferred.shaped);
    default:
        return om_format(ctx, "%s in %s, %zu bytes", report->repro.code,
                         om_counted(ctx, report->repro.nodes, "node"), report->repro.bytes);
    }
}

const char *om_report_summary(om_ctx *ctx, const om_report *report) {
    switch (report->job) {
    case OM_JOB_CHECK:
        return check_summary(ctx, report);
    case OM_JOB_DIFF:
        return om_diff_summary(ctx, report, claims(ctx, report->verdict));
    case OM_JOB_VERIFY:
        return claims(ctx, report->verdict);
    case OM_JOB_WHY: {
        const om_reason *asked = report->why.type.items;
        return om_format(ctx, "value %s: %s %s", or_blank(asked->value),
                         asked->type ? asked->type : "unknown type",
                         asked->shape ? asked->shape : "of unknown shape");
    }
    default:
        if (!report->output)
            return om_format(ctx, "%s; no file was written", outcome(ctx, report));
        return om_format(ctx, "wrote %s: %s", report->output, outcome(ctx, report));
    }
}

const char *om_report_failure(om_ctx *ctx, const om_report *report) {
    if (strstr(report->error_message, report->model))
        return report->error_message;
    return om_format(ctx, "%s: %s", report->model, report->error_message);
}
