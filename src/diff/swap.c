// Runs the model with some of its values replaced by the reference's, which undoes what went wrong
// before them and shows what goes wrong after.
#include "diff/inquiry.h"

#include "verify/reference.h"

#include <math.h>

static om_trace *run_reference(om_inquiry *inquiry, om_ctx *ctx, const om_data_set *set) {
    const om_verifier *verifier = inquiry->verifier;
    om_named_data feed = om_reference_feed(ctx, verifier->reference, &verifier->interface, set);
    return om_trace_run(inquiry->theirs, ctx, feed, NULL);
}

om_trace *om_trace_reference(om_inquiry *inquiry, om_ctx *ctx, const om_data_set *set) {
    om_tracer_reset(inquiry->theirs, false);
    return run_reference(inquiry, ctx, set);
}

bool om_swap_of(const om_event *event, om_swap *swap) {
    const om_sighting *ours = &event->seen, *theirs = &event->twin->seen;
    *swap = (om_swap){ours->tap, theirs->tap, theirs->round - ours->round};
    return ours->tap != SIZE_MAX && theirs->tap != SIZE_MAX;
}

static om_trace *fetch_replacements(const om_experiment *self, om_ctx *ctx) {
    om_tracer *theirs = self->inquiry->theirs;
    om_tracer_reset(theirs, true);
    for (size_t i = 0; i < self->swaps.count; i++) {
        om_order *order = &theirs->probe->orders[self->swaps.items[i].theirs];
        order->unseen = false;
        order->keep = true;
    }
    return run_reference(self->inquiry, ctx, self->set);
}

static void order_swap(const om_experiment *self, om_ctx *ctx, om_swap swap, const om_trace *kept) {
    om_order *order = &self->inquiry->ours->probe->orders[swap.ours];
    size_t rounds = kept->by_tap[swap.theirs].count - swap.shift;
    if (rounds > SIZE_MAX / 2) // on this data set, their loop ends before
        return;
    if (rounds > order->replacement_count) {
        const om_datum **longer = OM_ARRAY(ctx, const om_datum *, rounds);
        for (size_t round = 0; round < order->replacement_count; round++)
            longer[round] = order->replacements[round];
        order->replacements = longer;
        order->replacement_count = rounds;
    }
    for (size_t round = 0; round < rounds; round++) {
        const om_event *event = om_trace_at(kept, swap.theirs, round + swap.shift);
        if (event && event->seen.kept)
            order->replacements[round] = event->seen.tensor;
    }
    order->keep = self->is_sure;
}

static void mark_swapped(const om_experiment *self, om_trace *ours, om_swap swap) {
    for (size_t round = 0; round < ours->by_tap[swap.ours].count; round++) {
        om_event *event = ours->by_tap[swap.ours].items[round];
        om_event *given = om_trace_at(self->theirs, swap.theirs, round + swap.shift);
        if (!given)
            continue;
        event->given = given;
        event->twin = self->is_sure ? given : NULL;
    }
}

static void mark_refuted(const om_experiment *self, om_trace *ours, om_swap pair) {
    for (size_t round = 0; round < ours->by_tap[pair.ours].count; round++) {
        om_event *other = om_trace_at(self->theirs, pair.theirs, round + pair.shift);
        if (other)
            OM_PUSH(ours->ctx, ours->by_tap[pair.ours].items[round]->refuted, other);
    }
}

void om_experiment_pair(const om_experiment *self, om_scene *scene) {
    om_trace *ours = scene->ours, *theirs = scene->theirs;
    for (size_t i = 0; i < ours->events.count; i++) {
        om_event *event = ours->events.items[i];
        event->twin = NULL;
        event->refuted.count = 0;
        event->is_firm = false;
        event->error = event->seen.tensor ? 0 : event->error;
    }
    for (size_t i = 0; i < ours->inputs.count && ours->inputs.count == theirs->inputs.count; i++)
        ours->inputs.items[i]->twin = theirs->inputs.items[i];
    for (size_t port = 0; port < ours->outputs.count; port++) {
        size_t other = self->inquiry->verifier->reference->outputs[port];
        if (other != SIZE_MAX && ours->outputs.items[port])
            ours->outputs.items[port]->twin = theirs->outputs.items[other];
    }
    for (size_t i = 0; i < self->swaps.count; i++)
        mark_swapped(self, ours, self->swaps.items[i]);
    for (size_t i = 0; i < self->refuted.count; i++)
        mark_refuted(self, ours, self->refuted.items[i]);
    ours->takes_guesses = self->takes_guesses;
    scene->rounding = om_rounding_of(ours, theirs);
    om_pair_traces(ours, theirs, om_noise(scene->rounding));
}

om_scene om_experiment_run(const om_experiment *self, om_ctx *ctx, om_trace **kept) {
    om_inquiry *inquiry = self->inquiry;
    const om_verifier *verifier = inquiry->verifier;
    om_scene scene = {.theirs = self->theirs};
    *kept = self->swaps.count ? fetch_replacements(self, ctx) : NULL;
    if (self->swaps.count && !*kept)
        return scene;
    om_tracer_reset(inquiry->ours, !self->theirs);
    for (size_t i = 0; i < self->swaps.count; i++)
        order_swap(self, ctx, self->swaps.items[i], *kept);
    scene.ours = om_trace_run(inquiry->ours, ctx,
                              om_data_set_feed(ctx, self->set, &verifier->interface), NULL);
    om_tracer_reset(inquiry->ours, false);
    for (size_t port = 0; scene.ours && port < verifier->interface.outputs.count; port++) {
        size_t other = verifier->reference->outputs[port];
        om_event *event = scene.ours->outputs.items[port];
        if (other == SIZE_MAX || !event)
            continue;
        const om_datum *expected =
            self->theirs ? self->theirs->results[other] : self->set->expected[port];
        bool differs = om_output_differs(inquiry, ctx, port, scene.ours->results[port], expected);
        if (differs)
            OM_PUSH(ctx, scene.wrong, event);

        event->error = differs ? INFINITY : 0; // stays for what has no sketch
    }
    if (scene.ours && self->theirs)
        om_experiment_pair(self, &scene);
    return scene;
}
