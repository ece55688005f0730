#include "report/differences.h"

#include "report/json_writer.h"
#include "wire/onnx.h"
#include "wire/read.h"

#include <math.h>

// More points than this cannot be told apart in a plot.
enum { MOST_POINTS = 400, MOST_RANKED = 10 };

static const char *keep(om_report *report, const char *text) {
    return om_report_keep(report, om_str_of(text));
}

static om_location locate(om_report *report, const om_difference *difference) {
    om_location own = om_report_location(report, difference->node);
    om_location lent = om_report_location(report, difference->located);
    return (own.file && !difference->is_located) || (!lent.file && own.scope) ? own : lent;
}

static om_entry entry_of(om_report *report, const om_difference *difference) {
    const om_node *node = difference->node;
    const om_function *function = node ? node->graph->function : NULL;
    om_entry entry = {
        .code = difference->code,
        .message = keep(report, difference->message),
        .node = node ? keep(report, om_node_label(node)) : NULL,
        .op_type = node ? om_report_keep(report, node->op_type) : NULL,
        .function =
            function ? om_report_keep(report, om_wire_string(function->source, OM_PB_FUNCTION_NAME))
                     : NULL,
        .value = difference->value ? om_report_keep(report, difference->value->name) : NULL,
        .location = locate(report, difference),
        .is_warning = difference->is_warning,
        .is_difference = true,
        .error = difference->error,
        .input_error = difference->input_error,
    };
    for (size_t i = 0; i < difference->remarks.count; i++) {
        om_remark remark = difference->remarks.items[i];
        OM_PUSH(report->ctx, entry.remarks, ((om_remark){remark.label, keep(report, remark.text)}));
    }
    return entry;
}

static om_measured measured(om_report *report, const om_node *node, const char *name,
                            double error) {
    return (om_measured){keep(report, name), om_report_keep(report, node->op_type), .error = error};
}

// Of each stretch of the graph, the culprits or else the worst value.
static void add_points(om_report *report, const om_gauge *gauges, size_t count) {
    size_t stride = (count + MOST_POINTS - 1) / MOST_POINTS;
    for (size_t from = 0; from < count; from += stride) {
        const om_gauge *worst = &gauges[from],
                       *end = gauges + (from + stride < count ? from + stride : count);
        for (const om_gauge *gauge = worst; gauge < end; gauge++)
            if (!worst->is_culprit && (gauge->is_culprit || gauge->error > worst->error))
                worst = gauge;
        for (const om_gauge *gauge = &gauges[from]; gauge < end; gauge++) {
            if (gauge != worst && !gauge->is_culprit)
                continue;
            const om_node *node = gauge->value->producer;
            om_measured point = measured(report, node, om_node_label(node), gauge->error);
            point.is_culprit = gauge->is_culprit;
            OM_PUSH(report->ctx, report->errors, point);
        }
    }
}

void om_report_add_explanation(om_report *report, const om_explanation *explanation) {
    for (size_t i = 0; i < explanation->differences.count; i++)
        OM_PUSH(report->ctx, report->differences,
                entry_of(report, &explanation->differences.items[i]));
    add_points(report, explanation->gauges.items, explanation->gauges.count);
    for (size_t i = 0; i < explanation->damages.count; i++) {
        om_damage damage = explanation->damages.items[i];
        OM_PUSH(report->ctx, report->damages,
                measured(report, damage.node, damage.name, damage.error));
    }
    for (size_t i = 0; i < explanation->nodes_to_exclude.count; i++)
        OM_PUSH(report->ctx, report->nodes_to_exclude,
                keep(report, explanation->nodes_to_exclude.items[i]));
}

void om_add_damage_details(om_ctx *ctx, om_details *details, const om_report *report) {
    size_t count = report->damages.count;
    if (count)
        OM_PUSH(ctx, *details,
                ((om_detail){
                    "damage",
                    om_format(ctx, "the typical error of each quantized node alone, worst first%s",
                              count > MOST_RANKED
                                  ? om_format(ctx, " (--format json has all %zu)", count)
                                  : "")}));
    for (size_t i = 0; i < count && i < MOST_RANKED; i++) {
        const om_measured *damage = &report->damages.items[i];
        OM_PUSH(ctx, *details,
                ((om_detail){NULL, om_format(ctx, "%-7.2g %s (%s)", damage->error, damage->node,
                                             damage->op_type)}));
    }
    if (!report->nodes_to_exclude.count)
        return;
    // JSON's lists of strings are Python's too.
    om_text list = {.ctx = ctx};
    om_json_strings(&list, NULL, report->nodes_to_exclude.items, report->nodes_to_exclude.count);
    OM_PUSH(ctx, *details,
            ((om_detail){"help", om_format(ctx, "quantize again with nodes_to_exclude=%s",
                                           om_text_cstr(&list))}));
}

const char *om_diff_summary(om_ctx *ctx, const om_report *report, const char *claims) {
    const om_verdict *verdict = report->verdict;
    if (verdict->matches == OM_NOT_TRIED)
        return claims;
    if (verdict->matches == OM_FAILS)
        return report->differences.count
                   ? om_format(ctx, "the outputs differ; %s found",
                               om_counted(ctx, report->differences.count, "cause"))
                   : "the outputs differ";
    double largest = 0;
    for (size_t i = 0; i < verdict->outputs.count; i++)
        largest = fmax(largest, verdict->outputs.items[i].largest_error);
    return om_format(ctx, "the outputs match on %s (largest error %.3g)",
                     om_counted(ctx, verdict->data_sets, "data set"), largest);
}

void om_add_difference_json(om_text *out, const om_entry *entry) {
    om_json_real(out, "error", entry->error);
    om_json_real(out, "input_error", entry->input_error);
    om_json_open(out, "details", '[');
    for (size_t i = 0; i < entry->remarks.count; i++) {
        om_json_open(out, NULL, '{');
        om_json_string(out, "label", entry->remarks.items[i].label);
        om_json_string(out, "text", entry->remarks.items[i].text);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
}

static void add_measured(om_text *out, const char *key, om_measures list) {
    om_json_open(out, key, '[');
    for (size_t i = 0; i < list.count; i++) {
        om_json_open(out, NULL, '{');
        om_json_string(out, "node", list.items[i].node);
        om_json_string(out, "op_type", list.items[i].op_type);
        om_json_real(out, "error", list.items[i].error);
        om_json_close(out, '}');
    }
    om_json_close(out, ']');
}

void om_add_explanation_json(om_text *out, const om_report *report) {
    if (!report->damages.count)
        return;
    om_json_open(out, "quantization", '{');
    add_measured(out, "damage", report->damages);
    om_json_strings(out, "nodes_to_exclude", report->nodes_to_exclude.items,
                    report->nodes_to_exclude.count);
    om_json_close(out, '}');
}
