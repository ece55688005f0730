#include "report/report.h"

#include "check/shapes.h"
#include "report/differences.h"
#include "report/onnx_text.h"
#include "run/rank.h"
#include "run/source.h"
#include "wire/onnx.h"
#include "wire/read.h"

const char *om_job_name(om_job job) {
    static const char *const NAMES[] = {"check", "fix", "verify", "infer", "why", "repro", "diff"};
    return NAMES[job];
}

const char *om_report_keep(om_report *report, om_str text) {
    return text.len ? om_cstr(report->ctx, text) : NULL;
}

static const char *keep(om_report *report, const char *text) {
    return text ? om_report_keep(report, om_str_of(text)) : NULL;
}

static const char *type_name(om_report *report, om_type type) {
    return type ? om_type_name(report->ctx, type) : NULL;
}

// Repairs rename and rewrite nodes, but the user looks for them in the file.
static om_str first_in_file(const om_node *node, uint32_t number) {
    om_reader reader = om_reader_of(node->source);
    for (om_field field; om_wire_next(&reader, &field);)
        if (field.tag == OM_TAG(number, OM_WIRE_BYTES))
            return field.bytes;
    return (om_str){0};
}

static const om_node *as_written(om_ctx *ctx, const om_node *node) {
    if (node && !node->source.len && node->origin)
        node = node->origin;
    if (!node || !node->source.len)
        return node;
    om_value *result = OM_NEW(ctx, om_value);
    result->name = first_in_file(node, OM_PB_NODE_OUTPUT);
    om_node *copy = om_copy(ctx, node, 1, sizeof *node);
    copy->name = first_in_file(node, OM_PB_NODE_NAME);
    copy->op_type = first_in_file(node, OM_PB_NODE_OP_TYPE);
    copy->outputs = om_copy(ctx, &result, 1, sizeof result);
    copy->output_count = result->name.len > 0;
    return copy;
}

static const char *label(om_report *report, const om_node *node) {
    return node ? keep(report, om_node_label(as_written(node->graph->model->ctx, node))) : NULL;
}

static const char *op_type(om_report *report, const om_node *node) {
    return node ? om_report_keep(report, as_written(node->graph->model->ctx, node)->op_type) : NULL;
}

// TorchScript ends an underline before the expression's closing brackets.
static size_t balanced_width(const char *code, size_t width) {
    ptrdiff_t open = 0;
    for (size_t i = 0; i < width; i++)
        open += (code[i] == '(') - (code[i] == ')');
    while (open-- > 0 && code[width] == ')')
        width++;
    return width;
}

static const char *function_around(om_report *report, const om_node *node) {
    const om_function *function = node ? node->graph->function : NULL;
    // A copy that a repair has renamed still has the original's bytes.
    return function ? om_report_keep(report, om_wire_string(function->source, OM_PB_FUNCTION_NAME))
                    : NULL;
}

om_location om_report_location(om_report *report, const om_node *node) {
    om_source source = om_node_source(node);
    om_location location = {
        .file = om_report_keep(report, source.path),
        .function = om_report_keep(report, source.function),
        .excerpt = om_report_keep(report, source.excerpt),
        .scope = om_report_keep(report, source.scope),
        .line = source.line,
    };
    // A zero byte in the excerpt ends our copy of it.
    if (location.excerpt && source.column + source.width <= strlen(location.excerpt)) {
        location.column = source.column;
        location.width = balanced_width(location.excerpt + source.column, source.width);
    }
    return location;
}

// An exporter may leave the cause without a location, as it does with constants.
static om_location locate(om_report *report, const om_fault *fault) {
    om_location best = om_report_location(report, fault->node);
    if (best.file || !fault->symptoms.count)
        return best;
    om_location symptom = om_report_location(report, fault->symptoms.items[0].node);
    return symptom.file || !best.scope ? symptom : best;
}

static void add_details(om_report *report, om_entry *entry, const om_fault *fault) {
    om_ctx *ctx = report->ctx;
    for (size_t i = 0; i < fault->path.count; i++) {
        const om_step *step = &fault->path.items[i];
        om_hop hop = {keep(report, step->node), om_report_keep(report, step->op_type),
                      om_report_keep(report, step->value), type_name(report, step->before),
                      type_name(report, step->after)};
        OM_PUSH(ctx, entry->path, hop);
    }
    for (size_t i = 0; i < fault->symptoms.count; i++) {
        const om_symptom *symptom = &fault->symptoms.items[i];
        om_consequence consequence = {label(report, symptom->node), keep(report, symptom->message)};
        OM_PUSH(ctx, entry->consequences, consequence);
    }
    for (size_t i = 0, question = 0; i < fault->alternatives.count; i++) {
        const om_alternative *other = fault->alternatives.items[i];
        question += i == 0 || other->choice.place != fault->alternatives.items[i - 1]->choice.place;
        om_meaning meaning = {other->number, question, keep(report, other->repair),
                              keep(report, other->source), other->applied && fault->fixed};
        OM_PUSH(ctx, entry->meanings, meaning);
    }
    for (size_t i = 0; i < fault->notes.count; i++)
        OM_PUSH(ctx, entry->notes, keep(report, fault->notes.items[i]));
}

static om_entries entries_of(om_report *report, om_fault *const *faults, size_t count,
                             bool are_warnings) {
    om_entries entries = {OM_ARRAY(report->ctx, om_entry, count), count, count};
    for (size_t i = 0; i < count; i++) {
        const om_fault *fault = faults[i];
        entries.items[i] = (om_entry){
            .code = fault->code,
            .message = keep(report, fault->message),
            .node = label(report, fault->node),
            .op_type = op_type(report, fault->node),
            .function = function_around(report, fault->node),
            .value = fault->value ? om_report_keep(report, fault->value->name) : NULL,
            .repair = keep(report, fault->repair),
            .advice = keep(report, fault->advice),
            .location = locate(report, fault),
            .more_uses = fault->more_uses,
            .rejected_by = fault->rejected_by,
            .grade = fault->grade,
            .fixed = fault->fixed,
            .is_warning = are_warnings,
        };
        add_details(report, &entries.items[i], fault);
    }
    return entries;
}

static const om_half_outcome *keep_half(om_report *report, const om_half_outcome *half) {
    om_half_outcome *copy = om_copy(report->ctx, half, 1, sizeof *half);
    copy->kept.items = OM_ARRAY(report->ctx, om_kept_nodes, half->kept.count);
    for (size_t i = 0; i < half->kept.count; i++) {
        const om_kept_nodes *kept = &half->kept.items[i];
        copy->kept.items[i].reason = keep(report, kept->reason);
        for (size_t k = 0; k < kept->nodes.count; k++)
            OM_PUSH(report->ctx, copy->kept.items[i].nodes, keep(report, kept->nodes.items[k]));
    }
    return copy;
}

void om_report_add_run(om_report *report, const om_run *run) {
    report->exporter = run->exporter;
    report->grade = om_run_grade(run);
    report->edited = run->model->edited;
    report->half = run->half ? keep_half(report, run->half) : NULL;
    report->faults = entries_of(report, om_faults_ranked(run), run->faults.count, false);
    report->warnings = entries_of(report, run->warnings.items, run->warnings.count, true);
    for (size_t i = 0; i < run->changed_outputs.count; i++) {
        const om_type_change *change = &run->changed_outputs.items[i];
        om_retyped_output output = {om_cstr(report->ctx, change->output),
                                    om_type_name(report->ctx, change->from),
                                    om_type_name(report->ctx, change->to)};
        OM_PUSH(report->ctx, report->retyped, output);
    }
    for (size_t i = 0; i < run->notes.count; i++)
        OM_PUSH(report->ctx, report->notes, keep(report, run->notes.items[i]));
    if (run->verdict)
        om_report_add_verdict(report, run->verdict);
}

void om_report_add_verdict(om_report *report, const om_verdict *verdict) {
    om_verdict *copy = OM_NEW(report->ctx, om_verdict);
    *copy = (om_verdict){
        .loads = verdict->loads,
        .runs = verdict->runs,
        .matches = verdict->matches,
        .failure = keep(report, verdict->failure),
        .runtime = keep(report, verdict->runtime),
        .data_sets = verdict->data_sets,
        .failed_data_set = verdict->failed_data_set,
        .trials = verdict->trials,
    };
    for (size_t i = 0; i < verdict->outputs.count; i++) {
        om_comparison output = verdict->outputs.items[i];
        output.output = om_str_of(om_cstr(report->ctx, output.output));
        output.where = keep(report, output.where);
        output.message = keep(report, output.message);
        OM_PUSH(report->ctx, copy->outputs, output);
    }
    for (size_t i = 0; i < verdict->notes.count; i++)
        OM_PUSH(report->ctx, copy->notes, keep(report, verdict->notes.items[i]));
    report->verdict = copy;
    if (verdict->explanation)
        om_report_add_explanation(report, verdict->explanation);
}

void om_report_add_inferred(om_report *report, om_model *model) {
    om_nodes nodes = {0};
    om_graph_collect(model->graph, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        for (size_t k = 0; k < nodes.items[i]->output_count; k++) {
            const om_value *value = nodes.items[i]->outputs[k];
            if (!value)
                continue;
            int rank = om_value_rank(value), known = 0;
            while (known < rank && om_value_dim(value, known) >= 0)
                known++;
            report->inferred.values++;
            report->inferred.typed += value->type != 0;
            report->inferred.ranked += rank >= 0;
            report->inferred.shaped += known == rank;
        }
    }
}

void om_report_add_repro(om_report *report, const om_repro *repro) {
    bool exact;
    om_nodes nodes = {0};
    om_graph_collect(repro->model->graph, &nodes);
    for (size_t i = 0; i < repro->model->functions.count; i++)
        om_graph_collect(repro->model->functions.items[i]->body, &nodes);
    report->repro.code = om_code_about(repro->code)->name;
    report->repro.text = keep(report, om_model_text(repro->model, &exact));
    report->repro.nodes = nodes.count;
    report->repro.bytes = repro->model->source.len;
    if (!exact)
        OM_PUSH(report->ctx, report->notes,
                "the text form cannot spell what is malformed here, so share the file");
    if (repro->has_moved)
        OM_PUSH(report->ctx, report->notes,
                "it has this kind of fault at another node than the model");
    if (repro->has_numbers)
        OM_PUSH(
            report->ctx, report->notes,
            "the fault depends on the numbers in small constants, so those are the model's own");
    if (repro->other_faults)
        OM_PUSH(report->ctx, report->notes,
                om_format(report->ctx, "other faults that could not be cut away: %zu",
                          repro->other_faults));
}

size_t om_report_fixed(const om_report *report) {
    size_t count = 0;
    for (size_t i = 0; i < report->faults.count; i++)
        count += report->faults.items[i].fixed;
    return count;
}

bool om_verdict_fails(const om_verdict *verdict) {
    return verdict && (verdict->loads == OM_FAILS || verdict->runs == OM_FAILS ||
                       verdict->matches == OM_FAILS);
}

int om_report_exit_code(const om_report *report) {
    if (report->error)
        return 2;
    switch (report->job) {
    case OM_JOB_CHECK:
        return report->faults.count > 0;
    case OM_JOB_WHY:
    case OM_JOB_REPRO:
        return 0;
    default:
        return om_report_fixed(report) < report->faults.count || om_verdict_fails(report->verdict);
    }
}
