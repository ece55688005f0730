// What a model shows by itself: the node that fails, the node that makes a NaN, and the place that
// the runtime's optimizer gets wrong.
#include "diff/inquiry.h"

void om_report_failure_node(om_inquiry *inquiry, const om_watch *watch) {
    if (watch->failed)
        om_difference_add(inquiry, OM_CODE_RUN_FAILURE, watch->failed,
                          om_node_output(watch->failed, 0), "the run fails at %s",
                          om_node_label(watch->failed));
}

static bool is_finite(const om_sketch *sketch) {
    return !sketch->nans && !sketch->infinities;
}

// The earliest source with NaN; else, if `or_infinite`, with an infinity.
static om_event *tainted_source(const om_event *event, bool or_infinite) {
    om_event *found = NULL;
    for (size_t i = 0; i < event->sources.count; i++) {
        om_event *source = event->sources.items[i];
        if ((source->seen.sketch.nans || (or_infinite && source->seen.sketch.infinities)) &&
            (!found || source->time < found->time))
            found = source;
    }
    return found;
}

static void report_origin(om_inquiry *inquiry, const om_event *output, const om_event *origin,
                          const om_event *first_nan) {
    const om_sketch *sketch = &origin->seen.sketch;
    om_difference *difference = om_difference_add(
        inquiry, OM_CODE_NOT_FINITE, om_event_node(origin), origin->value,
        "%s makes %s in %zu of %zu elements, which reaches output '%.*s'",
        om_node_label(om_event_node(origin)), sketch->nans ? "NaN" : "an infinity",
        sketch->nans ? sketch->nans : sketch->infinities, sketch->count, OM_S(output->value->name));
    difference->is_warning = inquiry->verdict->matches != OM_FAILS;
    for (size_t i = 0; i < origin->sources.count && i < 3; i++) {
        const om_event *source = origin->sources.items[i];
        if (source->seen.tensor)
            om_difference_remark(inquiry, difference, "input", "'%.*s' has magnitudes up to %.3g",
                                 OM_S(source->value->name), source->seen.sketch.largest);
    }
    if (first_nan && first_nan != origin && om_event_node(first_nan))
        om_difference_remark(inquiry, difference, "then", "%s turns it into NaN",
                             om_node_label(om_event_node(first_nan)));
}

static bool expects_finite(const om_data_set *set, size_t port) {
    const om_datum *expected = set ? set->expected[port] : NULL;
    om_sketch sketch = expected && om_is_numeric(expected)
                           ? om_sketch_of(expected, OM_AS_IT_IS, NULL)
                           : (om_sketch){0};
    return is_finite(&sketch);
}

void om_trace_not_finite(om_inquiry *inquiry, om_trace *trace, const om_data_set *set) {
    size_t walk = om_trace_walk(trace);
    for (size_t port = 0; port < trace->outputs.count; port++) {
        om_event *output = trace->outputs.items[port], *origin = output, *source;
        if (!output || is_finite(&output->seen.sketch) || !expects_finite(set, port))
            continue;
        while ((source = origin->seen.sketch.nans ? tainted_source(origin, false) : NULL))
            origin = source;
        const om_event *first_nan = origin->seen.sketch.nans ? origin : NULL;
        while ((source = tainted_source(origin, true)))
            origin = source;
        if (om_event_node(origin) && om_first_visit(origin, walk))
            report_origin(inquiry, output, origin, first_nan);
    }
}

// With the optimizations on, and kept from every value from `first` on.
static bool is_right_from(om_inquiry *inquiry, om_named_data inputs, const om_data_set *set,
                          size_t first) {
    om_probe *probe = inquiry->ours->probe;
    om_ctx *scratch = om_ctx_child(inquiry->ctx);
    om_inquiry_progress(inquiry, "looking for the optimization at fault");
    for (size_t tap = 0; tap < probe->values.count; tap++)
        probe->left_out[tap] = tap < first;
    om_attempt attempt = om_probe_load(probe, scratch, true);
    if (attempt.ending == OM_DONE && inquiry->verdict->loads == OM_HOLDS)
        attempt = om_probe_run(probe, scratch, inputs).attempt;
    bool is_right = attempt.ending == OM_DONE &&
                    !(set && om_outputs_differ(inquiry, scratch, attempt.outputs, set));
    om_ctx_free(scratch);
    return is_right;
}

// A tap keeps the optimizer from fusing the nodes around it. So the last value from which on taps
// make the model right lies within the first place that goes wrong.
void om_find_fusion(om_inquiry *inquiry, om_named_data inputs, const om_data_set *set) {
    const om_probe *probe = inquiry->ours->probe;
    size_t right = 0, wrong = probe->values.count;
    om_tracer_reset(inquiry->ours, true);
    if (!is_right_from(inquiry, inputs, set, right) || is_right_from(inquiry, inputs, set, wrong))
        return;
    while (wrong - right > 1) {
        size_t middle = right + (wrong - right) / 2;
        *(is_right_from(inquiry, inputs, set, middle) ? &right : &wrong) = middle;
    }
    const om_value *value = probe->values.items[right];
    if (!value->producer)
        return;
    om_text users = {.ctx = inquiry->ctx};
    for (size_t i = 0; i < probe->nodes.count && !users.len; i++)
        for (uint32_t k = 0; k < probe->nodes.items[i]->input_count && !users.len; k++)
            if (probe->nodes.items[i]->inputs[k] == value)
                om_text_printf(&users, " together with %s", om_node_label(probe->nodes.items[i]));
    om_difference_add(inquiry, OM_CODE_WRONG_OPTIMIZATION, value->producer, value,
                      "it goes wrong where ONNX Runtime optimizes %s%s",
                      om_node_label(value->producer), om_text_cstr(&users));
}
