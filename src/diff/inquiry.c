#include "diff/inquiry.h"

#include "verify/compare.h"

#include <math.h>

#define FORMATTED(ctx, format, text)                                                               \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    const char *text = om_vformat(ctx, format, arguments);                                         \
    va_end(arguments)

void om_inquiry_progress(const om_inquiry *inquiry, const char *format, ...) {
    const om_options *options = inquiry->verifier->options;
    FORMATTED(inquiry->ctx, format, message);
    om_heed_interrupt(inquiry->ctx);
    if (options->progress)
        options->progress(options->progress_user, message);
}

void om_inquiry_note(om_inquiry *inquiry, const char *format, ...) {
    FORMATTED(inquiry->ctx, format, note);
    OM_PUSH(inquiry->ctx, inquiry->verdict->notes, note);
}

om_difference *om_difference_add(om_inquiry *inquiry, om_code code, const om_node *node,
                                 const om_value *value, const char *format, ...) {
    om_explanation *explanation = inquiry->explanation;
    FORMATTED(inquiry->ctx, format, message);
    om_difference difference = {code, message, node, value, .error = NAN, .input_error = NAN};
    OM_PUSH(inquiry->ctx, explanation->differences, difference);
    return &explanation->differences.items[explanation->differences.count - 1];
}

void om_difference_remark(om_inquiry *inquiry, om_difference *difference, const char *label,
                          const char *format, ...) {
    FORMATTED(inquiry->ctx, format, text);
    OM_PUSH(inquiry->ctx, difference->remarks, ((om_remark){label, text}));
}

static const char *error_text(om_ctx *ctx, const om_event *event, double error) {
    const om_datum *ours = event->seen.tensor, *theirs = event->twin->seen.tensor;
    if (isfinite(error))
        return om_format(ctx, "relative error %.2g", error);
    if (!ours || !theirs || ours->count != theirs->count)
        return "it has another shape";
    if (event->seen.sketch.nans > event->twin->seen.sketch.nans)
        return "it holds NaN";
    return event->seen.sketch.infinities > event->twin->seen.sketch.infinities
               ? "it holds infinities"
               : "it has NaN or infinities in other places";
}

om_difference *om_difference_of(om_inquiry *inquiry, const om_suspect *suspect, double error) {
    om_ctx *ctx = inquiry->ctx;
    const om_event *culprit = suspect->culprit, *end = suspect->end;
    const om_node *node = om_event_node(culprit);
    bool several = culprit->sources.count > 1;
    om_difference *difference = om_difference_add(
        inquiry, OM_CODE_DIFFERENCE, node, culprit->value, "first differs at %s (%s); its %s %s",
        om_node_label(node), error_text(ctx, end, error), several ? "inputs agree" : "input agrees",
        culprit->inherited > 0 ? om_format(ctx, "to %.1g", culprit->inherited) : "exactly");
    difference->error = error;
    difference->input_error = culprit->inherited;
    difference->located = om_event_node(end->twin);
    for (size_t i = 0; i < suspect->contrasts.count; i++)
        om_difference_remark(inquiry, difference, "differs in", "%s", suspect->contrasts.items[i]);
    if (culprit != end)
        om_difference_remark(inquiry, difference, "measured at",
                             "%s, the next value that the reference has too%s",
                             om_node_label(om_event_node(end)),
                             suspect->contrasts.count || culprit->quantized
                                 ? ""
                                 : "; the cause may be any node up to there");
    if (culprit->seen.round)
        om_difference_remark(inquiry, difference, "when", "first on its run number %zu in the loop",
                             culprit->seen.round + 1);
    for (size_t i = 0; i < inquiry->explanation->gauges.count; i++)
        inquiry->explanation->gauges.items[i].is_culprit |=
            inquiry->explanation->gauges.items[i].value == end->value;
    return difference;
}

bool om_output_differs(const om_inquiry *inquiry, om_ctx *ctx, size_t port, const om_datum *got,
                       const om_datum *expected) {
    const om_verifier *verifier = inquiry->verifier;
    om_comparer comparer = {ctx, verifier->options, "", .precision = verifier->precision,
                            .declared = om_type_elem(verifier->interface.outputs.items[port].type)};
    om_comparison result = {0};
    if (expected)
        om_compare(&comparer, got, expected, &result);
    return result.mismatch > OM_DIFFERENT_TYPE;
}

bool om_outputs_differ(const om_inquiry *inquiry, om_ctx *ctx, const om_datum **got,
                       const om_data_set *set) {
    for (size_t port = 0; port < inquiry->verifier->interface.outputs.count; port++)
        if (om_output_differs(inquiry, ctx, port, got[port], set->expected[port]))
            return true;
    return false;
}

// By time: whether an error goes on from each event to the next that has a counterpart.
static const bool *spreading_in(const om_trace *trace) {
    bool *spreads = OM_ARRAY(trace->ctx, bool, trace->events.count);
    for (size_t i = trace->events.count; i-- > 0;) {
        const om_event *event = trace->events.items[i];
        spreads[i] |= !event->users.count;
        for (size_t k = 0; k < event->sources.count; k++)
            spreads[event->sources.items[k]->time] |=
                event->twin ? event->error > 1e-4 : spreads[i];
    }
    return spreads;
}

void om_take_gauges(om_inquiry *inquiry, const om_trace *trace) {
    const om_probe *probe = inquiry->ours->probe;
    if (inquiry->explanation->gauges.count)
        return;
    const bool *spreads = spreading_in(trace);
    for (size_t tap = 0; tap < probe->values.count; tap++) {
        om_gauge gauge = {probe->values.items[tap], .error = -1};
        for (size_t round = 0; gauge.value->producer && round < trace->by_tap[tap].count; round++) {
            const om_event *event = trace->by_tap[tap].items[round];
            // Shapes and indices that agree would only draw a line along the bottom.
            bool is_telling = event->error > 0 || event->quantized ||
                              om_type_kind(event->seen.tensor->elem) == OM_KIND_FLOATING;
            // A large error that goes nowhere is most likely a wrong pair.
            if (event->twin && is_telling && (event->error < 0.1 || spreads[event->time]))
                gauge.error = fmax(gauge.error, event->error);
        }
        if (gauge.error >= 0)
            OM_PUSH(inquiry->ctx, inquiry->explanation->gauges, gauge);
    }
}
