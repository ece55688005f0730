// One line of JSON for each model. docs/reports.md describes the fields, which scripts rely on.
#include "exporters/exporter.h"
#include "report/differences.h"
#include "report/json_writer.h"
#include "report/render.h"
#include "report/wording.h"

static void add_location(om_text *out, const om_location *location) {
    if (!location->file && !location->scope) {
        om_json_string(out, "location", NULL);
        return;
    }
    om_json_open(out, "location", '{');
    om_json_string(out, "text", om_location_text(out->ctx, location));
    om_json_string(out, "file", location->file);
    if (location->file)
        om_json_count(out, "line", location->line);
    else
        om_json_string(out, "line", NULL);
    om_json_string(out, "function", location->function);
    om_json_string(out, "excerpt", location->excerpt);
    om_json_string(
        out, "underlined",
        location->width
            ? om_cstr(out->ctx, (om_str){location->excerpt + location->column, location->width})
            : NULL);
    om_json_string(out, "scope", location->scope);
    om_json_close(out, '}');
}

static void add_path(om_text *out, const om_entry *entry) {
    om_json_open(out, "path", '[');
    for (size_t i = 0; i < entry->path.count; i++) {
        const om_hop *hop = &entry->path.items[i];
        om_json_open(out, NULL, '{');
        om_json_string(out, "node", hop->node);
        om_json_string(out, "op_type", hop->op_type);
        om_json_string(out, "value", hop->value);
        om_json_string(out, "before", hop->before);
        om_json_string(out, "after", hop->after);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
    om_json_count(out, "more_uses", entry->more_uses);
}

static void add_consequences(om_text *out, const om_entry *entry) {
    om_json_open(out, "consequences", '[');
    for (size_t i = 0; i < entry->consequences.count; i++) {
        om_json_open(out, NULL, '{');
        om_json_string(out, "node", entry->consequences.items[i].node);
        om_json_string(out, "message", entry->consequences.items[i].message);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
}

static void add_alternatives(om_text *out, const om_entry *entry) {
    om_json_open(out, "alternatives", '[');
    for (size_t i = 0; i < entry->meanings.count; i++) {
        const om_meaning *meaning = &entry->meanings.items[i];
        om_json_open(out, NULL, '{');
        om_json_count(out, "number", meaning->number);
        om_json_count(out, "question", meaning->question);
        om_json_string(out, "repair", meaning->repair);
        om_json_string(out, "source", meaning->source);
        om_json_bool(out, "applied", meaning->applied);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
}

static void add_entry(om_text *out, const om_report *report, const om_entry *entry) {
    static const char *const REJECTERS[] = {"onnx.checker", "onnxruntime", "run", "tensorrt",
                                            "target"};
    om_json_open(out, NULL, '{');
    om_json_string(out, "code", om_code_about(entry->code)->name);
    om_json_string(out, "message", entry->message);
    om_json_string(out, "node", entry->node);
    om_json_string(out, "op_type", entry->op_type);
    om_json_string(out, "value", entry->value);
    om_json_string(out, "function", entry->function);
    add_location(out, &entry->location);
    if (entry->is_difference) {
        om_add_difference_json(out, entry);
        om_json_close(out, '}');
        return;
    }
    om_json_open(out, "rejected_by", '[');
    for (size_t bit = 0; bit < OM_COUNT(REJECTERS); bit++)
        if (entry->rejected_by & 1u << bit)
            om_json_string(out, NULL, REJECTERS[bit]);
    om_json_close(out, ']');
    add_path(out, entry);
    add_consequences(out, entry);
    om_json_strings(out, "notes", entry->notes.items, entry->notes.count);
    om_json_string(out, "repair", entry->repair);
    om_json_string(out, "grade", entry->repair ? om_grade_name(entry->grade) : NULL);
    om_json_bool(out, report->job == OM_JOB_CHECK ? "fixable" : "fixed", entry->fixed);
    add_alternatives(out, entry);
    om_json_string(out, "advice", entry->advice);
    om_json_close(out, '}');
}

static void add_entries(om_text *out, const om_report *report, const char *key,
                        om_entries entries) {
    om_json_open(out, key, '[');
    for (size_t i = 0; i < entries.count; i++)
        add_entry(out, report, &entries.items[i]);
    om_json_close(out, ']');
}

static void add_claim(om_text *out, const char *key, om_outcome claim) {
    if (claim == OM_NOT_TRIED)
        om_json_string(out, key, NULL);
    else
        om_json_bool(out, key, claim == OM_HOLDS);
}

static void add_verdict(om_text *out, const om_verdict *verdict) {
    static const char *const MISMATCHES[] = {NULL, "type", "values", "shape"};
    om_json_open(out, "verification", '{');
    om_json_string(out, "runtime", verdict->runtime);
    add_claim(out, "loads", verdict->loads);
    add_claim(out, "runs", verdict->runs);
    add_claim(out, "matches", verdict->matches);
    om_json_string(out, "failure", verdict->failure);
    om_json_count(out, "data_sets", verdict->data_sets);
    if (verdict->failed_data_set)
        om_json_count(out, "failed_data_set", verdict->failed_data_set);
    else
        om_json_string(out, "failed_data_set", NULL);
    om_json_count(out, "trials", verdict->trials);
    om_json_open(out, "outputs", '[');
    for (size_t i = 0; i < verdict->outputs.count; i++) {
        const om_comparison *output = &verdict->outputs.items[i];
        om_json_open(out, NULL, '{');
        om_json_string(out, "name", output->output.ptr);
        om_json_string(out, "mismatch", MISMATCHES[output->mismatch]);
        om_json_real(out, "largest_error", output->largest_error);
        om_json_real(out, "relative_error", output->relative_error);
        om_json_real(out, "cosine", output->cosine);
        om_json_string(out, "where", output->where);
        om_json_string(out, "message", output->message);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
    om_json_strings(out, "notes", verdict->notes.items, verdict->notes.count);
    om_json_close(out, '}');
}

static void add_half(om_text *out, const om_half_outcome *half) {
    om_json_open(out, "half", '{');
    om_json_string(out, "grade", om_grade_name(half->grade));
    om_json_count(out, "bytes_before", (size_t)half->bytes_before);
    om_json_count(out, "bytes_after", (size_t)half->bytes_after);
    om_json_count(out, "nodes", half->nodes);
    om_json_count(out, "float32_nodes", half->float_nodes);
    om_json_real(out, "float32_share",
                 half->nodes ? (double)half->float_nodes / (double)half->nodes : 0);
    if (half->error >= 0)
        om_json_real(out, "relative_error", half->error);
    else
        om_json_string(out, "relative_error", NULL);
    om_json_open(out, "kept", '[');
    for (size_t i = 0; i < half->kept.count; i++) {
        const om_kept_nodes *kept = &half->kept.items[i];
        om_json_open(out, NULL, '{');
        om_json_string(out, "reason", kept->reason);
        om_json_strings(out, "nodes", kept->nodes.items, kept->nodes.count);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
    om_json_close(out, '}');
}

static void add_reasons(om_text *out, const char *key, om_reasons reasons) {
    om_json_open(out, key, '[');
    for (size_t i = 0; i < reasons.count; i++) {
        const om_reason *reason = &reasons.items[i];
        om_json_open(out, NULL, '{');
        om_json_string(out, "value", reason->value);
        om_json_string(out, "type", reason->type);
        om_json_string(out, "shape", reason->shape);
        om_json_string(out, "node", reason->node);
        om_json_string(out, "op_type", reason->op_type);
        om_json_string(out, "because", reason->because);
        add_location(out, &reason->location);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
}

static void add_retyped(om_text *out, const om_report *report) {
    om_json_open(out, "changed_outputs", '[');
    for (size_t i = 0; i < report->retyped.count; i++) {
        om_json_open(out, NULL, '{');
        om_json_string(out, "name", report->retyped.items[i].name);
        om_json_string(out, "from", report->retyped.items[i].from);
        om_json_string(out, "to", report->retyped.items[i].to);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
}

static void add_shape(om_text *out, const om_port *port) {
    if (port->rank < 0) {
        om_json_string(out, "shape", NULL);
        return;
    }
    om_json_open(out, "shape", '[');
    for (int32_t axis = 0; axis < port->rank; axis++) {
        const om_decl_dim *dim = &port->dims[axis];
        if (dim->has_size)
            om_json_count(out, NULL, (uint64_t)dim->size);
        else
            om_json_string(out, NULL, dim->name.len ? om_cstr(out->ctx, dim->name) : NULL);
    }
    om_json_close(out, ']');
}

static void add_inputs(om_text *out, om_ports inputs) {
    om_json_open(out, "inputs", '[');
    for (size_t i = 0; i < inputs.count; i++) {
        const om_port *port = &inputs.items[i];
        if (port->has_default)
            continue;
        om_json_open(out, NULL, '{');
        om_json_string(out, "name", om_cstr(out->ctx, port->name));
        om_json_string(out, "type", port->type ? om_type_name(out->ctx, port->type) : NULL);
        add_shape(out, port);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
}

static void add_result(om_text *out, const om_report *report) {
    switch (report->job) {
    case OM_JOB_CHECK:
        add_inputs(out, report->inputs);
        add_retyped(out, report);
        return;
    case OM_JOB_VERIFY:
        return;
    case OM_JOB_DIFF:
        om_json_string(out, "reference", report->reference);
        return;
    case OM_JOB_WHY:
        om_json_string(out, "value", report->why.type.items[0].value);
        om_json_string(out, "type", report->why.type.items[0].type);
        om_json_string(out, "shape", report->why.type.items[0].shape);
        add_reasons(out, "type_from", report->why.type);
        add_reasons(out, "shape_from", report->why.shape);
        return;
    case OM_JOB_FIX:
        add_retyped(out, report);
        om_json_string(out, "grade", om_grade_name(report->grade));
        om_json_bool(out, "changed", report->edited);
        break;
    case OM_JOB_INFER:
        om_json_open(out, "inferred", '{');
        om_json_count(out, "values", report->inferred.values);
        om_json_count(out, "types", report->inferred.typed);
        om_json_count(out, "ranks", report->inferred.ranked);
        om_json_count(out, "shapes", report->inferred.shaped);
        om_json_close(out, '}');
        break;
    case OM_JOB_REPRO:
        om_json_open(out, "repro", '{');
        om_json_string(out, "code", report->repro.code);
        om_json_count(out, "nodes", report->repro.nodes);
        om_json_count(out, "bytes", report->repro.bytes);
        om_json_string(out, "text", report->repro.text);
        om_json_close(out, '}');
        break;
    }
    om_json_string(out, "output", report->output);
    om_json_strings(out, "data_files", report->data_files.items, report->data_files.count);
}

void om_render_json(om_text *out, const om_report *report) {
    static const char *const ERRORS[] = {NULL,    "usage",  "io",      "format",
                                         "limit", "memory", "runtime", "interrupted"};
    om_json_open(out, NULL, '{');
    om_json_string(out, "model", report->model);
    om_json_string(out, "command", om_job_name(report->job));
    om_json_string(out, "target", report->target);
    om_json_string(out, "exporter", report->exporter ? report->exporter->name : NULL);
    om_json_bool(out, "ok", om_report_exit_code(report) == 0);
    if (report->error) {
        om_json_string(out, "error", report->error_message);
        om_json_string(out, "error_kind", ERRORS[report->error]);
    }
    add_entries(out, report, "faults", report->faults);
    add_entries(out, report, "warnings", report->warnings);
    om_json_strings(out, "notes", report->notes.items, report->notes.count);
    if (!report->error)
        add_result(out, report);
    if (report->half)
        add_half(out, report->half);
    if (report->verdict) {
        add_verdict(out, report->verdict);
        add_entries(out, report, "differences", report->differences);
        om_add_explanation_json(out, report);
    }
    om_json_close(out, '}');
    om_text_add(out, om_str_of("\n"));
}
