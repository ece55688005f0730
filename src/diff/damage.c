// In a quantized model the error builds up everywhere, so no walk ends anywhere. Instead each
// quantized node gets the reference's own inputs, and shows what it does to them alone. Many nodes
// share a run, as far as their inputs fit into a budget of memory.
#include "diff/inquiry.h"

#include "verify/reference.h"

#include <math.h>
#include <stdlib.h>

enum { LEAST_BUDGET = 8 << 20, MOST_RUNS = 200, MOST_TRIES = 3, MOST_CULPRITS = 8 };
// Rounding to 8 bits does up to this much harm where nothing is amiss.
static const double ORDINARY = 0.1;
// Beyond this, a node that is not quantized computes something else.
static const double EDITED = 5e-3;

// What is known of one of our taps.
typedef struct measure {
    om_suspect suspect; // with copies of its events
    double error;
    unsigned tries;
    bool is_done, is_harmless;
} measure;

typedef struct ranking {
    om_inquiry *inquiry;
    om_experiment experiment;
    measure *measures;
    size_t budget;
} ranking;

// The node that does the work, if any node up to the event is quantized. DequantizeLinear loses
// nothing, and DynamicQuantizeLinear serves the product after it.
static om_event *quantized_among(om_events part) {
    om_event *found = NULL;
    for (size_t i = 0; i < part.count; i++) {
        const om_event *event = part.items[i];
        if (part.items[i]->quantized && !om_event_is(event, "DequantizeLinear") &&
            !(found && om_event_is(event, "DynamicQuantizeLinear")))
            found = part.items[i];
    }
    return found;
}

// After a Slice or the like, the values have been rounded to the same levels already.
static bool rounds_again(const om_probe *probe, const om_event *event) {
    if (!om_event_is(event, "QuantizeLinear") || !event->sources.count)
        return false;
    const om_event *earlier = event->sources.items[0];
    if (!earlier->seen.tensor || om_event_error(event, earlier) > 1e-6)
        return false;
    while (earlier->sources.count && !om_event_is(earlier, "QuantizeLinear"))
        earlier = earlier->sources.items[0];
    return earlier->sources.count && earlier->seen.tap != SIZE_MAX &&
           probe->orders[earlier->seen.tap].affine.scale ==
               probe->orders[event->seen.tap].affine.scale;
}

// Whether all that leads up to the event was the reference's own, and rightly paired.
static bool is_clean(om_events part, double noise) {
    for (size_t i = 0; i < part.count; i++) {
        for (size_t k = 0; k < part.items[i]->sources.count; k++) {
            const om_event *source = part.items[i]->sources.items[k];
            if (source->given ? !om_events_equal(source->given, source->twin)
                              : source->twin && source->error > noise)
                return false;
        }
    }
    return true;
}

// A copy that outlives its trace, as far as a report needs it.
static om_event *lasting(om_ctx *ctx, const om_event *event) {
    om_event *copy = om_copy(ctx, event, 1, sizeof *event);
    if (event->seen.tensor)
        copy->seen.tensor = om_datum_tensor(ctx, event->seen.tensor->elem, event->seen.tensor->rank,
                                            event->seen.tensor->dims);
    return copy;
}

static void take_measure(ranking *self, om_suspect suspect) {
    om_ctx *ctx = self->inquiry->ctx;
    measure *own = &self->measures[suspect.end->seen.tap];
    own->is_done = true;
    if (own->suspect.end && own->error >= suspect.end->error)
        return;
    own->error = suspect.end->error;
    own->suspect = suspect;
    own->suspect.end = lasting(ctx, suspect.end);
    own->suspect.culprit =
        suspect.culprit != suspect.end ? lasting(ctx, suspect.culprit) : own->suspect.end;
}

// A node in float that is not the reference's.
static void look_for_edit(ranking *self, const om_scene *scene, om_event *event) {
    if (!om_event_is_float(event) || event->error < fmax(EDITED, 4 * event->inherited) ||
        self->measures[event->seen.tap].is_done)
        return;
    om_suspect suspect = om_examine(self->inquiry->ctx, scene, event);
    bool is_direct = om_same_sources(event, event->twin);
    if (!suspect.is_same && !event->quantized && is_direct &&
        (event->is_firm || (suspect.is_explained && om_same_operator(event, event->twin))))
        take_measure(self, suspect);
}

typedef struct plan {
    om_swaps swaps;
    bool *swapped; // by tap
    size_t bytes;
} plan;

static void plan_swap(om_ctx *ctx, plan *next, const om_event *event) {
    om_swap swap;
    if (!event->twin || !om_swap_of(event, &swap) || next->swapped[swap.ours] ||
        (om_type_kind(event->twin->seen.tensor->elem) != OM_KIND_FLOATING && event->error == 0))
        return;
    next->swapped[swap.ours] = true;
    next->bytes += om_datum_size(event->twin->seen.tensor);
    OM_PUSH(ctx, next->swaps, swap);
}

static void plan_measure(ranking *self, plan *next, om_events part) {
    om_event *end = part.items[part.count - 1];
    measure *own = &self->measures[end->seen.tap];
    if (own->is_done || next->bytes > self->budget || end->seen.round || own->tries++ >= MOST_TRIES)
        return;
    for (size_t i = 0; i < part.count; i++)
        for (size_t k = 0; k < part.items[i]->sources.count; k++)
            plan_swap(self->inquiry->ctx, next, part.items[i]->sources.items[k]);
    plan_swap(self->inquiry->ctx, next, end);
}

// Takes the measures that this run allows, and returns the swaps for the next.
static om_swaps survey(ranking *self, const om_scene *scene) {
    om_trace *trace = scene->ours;
    plan next = {.swapped = OM_ARRAY(trace->ctx, bool, self->inquiry->ours->probe->values.count)};
    for (size_t i = 0; i < trace->events.count; i++) {
        om_event *event = trace->events.items[i];
        if (event->seen.tap == SIZE_MAX || !om_event_node(event))
            continue;
        measure *own = &self->measures[event->seen.tap];
        own->is_harmless |=
            !self->experiment.swaps.count && rounds_again(self->inquiry->ours->probe, event);
        if (own->is_harmless || !event->twin)
            continue;
        om_events part = om_unpaired_before(trace, trace->ctx, event);
        om_event *quantized = quantized_among(part);
        bool was_done = own->is_done;
        if (quantized && is_clean(part, om_noise(scene->rounding)))
            take_measure(self, (om_suspect){event, .culprit = quantized});
        else if (quantized)
            plan_measure(self, &next, part);
        else
            look_for_edit(self, scene, event);
        // This lets the float nodes after it show faults of their own.
        if (quantized && !was_done && own->is_done && !event->given && next.bytes <= self->budget)
            plan_swap(self->inquiry->ctx, &next, event);
    }
    return next.swaps;
}

static int worst_first(const void *first, const void *second) {
    const measure *a = first, *b = second;
    if (!a->suspect.end || !b->suspect.end)
        return !a->suspect.end - !b->suspect.end;
    if (a->suspect.culprit->quantized != b->suspect.culprit->quantized) // an edit is no rounding
        return a->suspect.culprit->quantized - b->suspect.culprit->quantized;
    return a->error != b->error ? (a->error < b->error) - (a->error > b->error)
                                : (a->suspect.end->time > b->suspect.end->time) -
                                      (a->suspect.end->time < b->suspect.end->time);
}

// The quantizer names a node after the one that it replaces.
static const char *float_name(om_ctx *ctx, const om_suspect *suspect) {
    om_str name = om_event_node(suspect->culprit)->name;
    const om_node *original = om_event_node(suspect->end->twin);
    if (om_str_ends(name, "_quant"))
        return om_cstr(ctx, om_str_slice(name, 0, name.len - strlen("_quant")));
    return original ? om_node_label(original) : om_cstr(ctx, suspect->end->twin->value->name);
}

static void exclude(om_inquiry *inquiry, om_str name) {
    om_notes *names = &inquiry->explanation->nodes_to_exclude;
    for (size_t i = 0; i < names->count; i++)
        if (om_str_is(name, names->items[i]))
            return;
    if (name.len)
        OM_PUSH(inquiry->ctx, *names, om_cstr(inquiry->ctx, name));
}

static void exclude_node(om_inquiry *inquiry, const om_event *event) {
    if (om_event_node(event))
        exclude(inquiry, om_event_node(event)->name);
}

// A value stays in float only if no node that writes or reads it is quantized. The quantizer gives
// a Relu's or Clip's input the range of its result, and a reshaped value that of its source.
static void exclude_around(om_inquiry *inquiry, const om_event *value) {

    if ((om_event_is(value, "Relu") || om_event_is(value, "Clip")) && value->sources.count)
        exclude_node(inquiry, value->sources.items[0]);
    exclude_node(inquiry, value);
    for (size_t i = 0; i < value->users.count; i++)
        exclude_node(inquiry, value->users.items[i]);
}

static void blame(om_inquiry *inquiry, const measure *own) {
    const om_suspect *suspect = &own->suspect;
    const om_node *node = om_event_node(suspect->culprit);
    bool is_quantized = suspect->culprit->quantized;
    if (is_quantized && om_event_is(suspect->culprit, "QuantizeLinear"))
        exclude_around(inquiry, suspect->end->twin);
    else if (is_quantized && om_str_ends(node->name, "_quant"))
        exclude(inquiry, om_str_of(float_name(inquiry->ctx, suspect)));
    else if (is_quantized)
        exclude_node(inquiry, suspect->end->twin);
    if (inquiry->verdict->matches != OM_FAILS)
        return;
    om_difference *difference = om_difference_of(inquiry, suspect, own->error);
    if (!is_quantized)
        return;
    difference->code = OM_CODE_QUANTIZATION_DAMAGE;
    difference->message =
        om_format(inquiry->ctx,
                  "quantizing %s does damage (typical error %.2g, on the reference's own inputs)",
                  float_name(inquiry->ctx, suspect), own->error);
    const om_sketch *range = &suspect->end->twin->seen.sketch;
    if (om_event_is(suspect->culprit, "QuantizeLinear") && range->quartile > 0 &&
        range->largest > 256 * range->quartile)
        om_difference_remark(
            inquiry, difference, "cause",
            "one range must hold values up to %.3g, and a quarter of them are below %.2g",
            range->largest, range->quartile);
}

// A culprit stands out from the middle of the field, and is not far behind the worst.
static void report(ranking *self) {
    om_inquiry *inquiry = self->inquiry;
    measure *all = self->measures;
    size_t count = inquiry->ours->probe->values.count;
    qsort(all, count, sizeof *all, worst_first);
    while (count && !all[count - 1].suspect.end)
        count--;
    double worst = 0;
    for (size_t i = 0; i < count; i++) {
        const om_event *culprit = all[i].suspect.culprit;
        if (culprit->quantized)
            OM_PUSH(inquiry->ctx, inquiry->explanation->damages,
                    ((om_damage){om_event_node(culprit), float_name(inquiry->ctx, &all[i].suspect),
                                 all[i].error}));
        worst = culprit->quantized ? fmax(worst, all[i].error) : 0;
        bool stands_out = all[i].error > fmax(ORDINARY, 2 * all[count / 2].error) &&
                          all[i].error >= fmin(worst, 1) / 3;
        bool is_needed = inquiry->verdict->matches == OM_FAILS && (i == 0 || !culprit->quantized);
        if ((stands_out && i < MOST_CULPRITS) || is_needed)
            blame(inquiry, &all[i]);
    }
}

void om_rank_damage(om_inquiry *inquiry, const om_data_set *set) {
    om_ctx *ctx = om_ctx_child(inquiry->ctx);
    size_t share = inquiry->verifier->reference->model->source.len / 4;
    ranking self = {inquiry,
                    {inquiry, set, .theirs = om_trace_reference(inquiry, ctx, set)},
                    OM_ARRAY(ctx, measure, inquiry->ours->probe->values.count),
                    share > LEAST_BUDGET ? share : LEAST_BUDGET};
    for (size_t run = 0;
         self.experiment.theirs && run < MOST_RUNS && (!run || self.experiment.swaps.count);
         run++) {
        om_inquiry_progress(inquiry, "measuring each quantized node alone (run %zu)", run + 1);
        om_ctx *scratch = om_ctx_child(ctx);
        om_trace *kept;
        om_scene scene = om_experiment_run(&self.experiment, scratch, &kept);
        if (scene.ours)
            om_take_gauges(inquiry, scene.ours);
        self.experiment.swaps = scene.ours ? survey(&self, &scene) : (om_swaps){0};
        om_ctx_free(scratch);
    }
    report(&self);
    om_ctx_free(ctx);
}
