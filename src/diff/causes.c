// Finds the independent causes one by one. Each suspect is tested by giving the model the
// reference's value in its place: a true cause then heals what follows, and uncovers the next.
#include "diff/inquiry.h"

#include "diff/numbers.h"

#include <math.h>

enum { MOST_CAUSES = 12, MOST_GUESSES = 16, MOST_ACQUITTED = 32 };

typedef struct hunt {
    om_inquiry *inquiry;
    om_experiment experiment;
    size_t first;  // the index of our first difference
    bool is_stuck; // something is left that no swap can undo
} hunt;

static double *claims_in(om_ctx *ctx, const om_trace *theirs) {
    double *claims = OM_ARRAY(ctx, double, theirs->events.count);
    for (size_t i = 0; i < theirs->events.count; i++)
        claims[i] = theirs->events.items[i]->claim;
    return claims;
}

// Whether the model now has a value of the reference's that it lacked, other than the one `given`.
static bool has_healed(const om_scene *after, const double *claims, const om_event *given) {
    double noise = om_noise(after->rounding);
    for (size_t i = given->time + 1; i < after->theirs->events.count; i++) {
        const om_event *event = after->theirs->events.items[i];
        if (event->claim <= 3 * noise && claims[i] > fmax(4 * event->claim, noise) &&
            om_sketch_distance(&event->seen.sketch, &given->seen.sketch) > noise)
            return true;
    }
    return false;
}

static double output_error(const om_scene *scene) {
    double sum = 0;
    for (size_t i = 0; i < scene->wrong.count; i++)
        sum += fmin(scene->wrong.items[i]->error, 1e3);
    return sum;
}

// Whether the outputs have changed, and not much for the worse.
static bool has_effect(const om_scene *before, const om_scene *after) {
    bool has_changed = false;
    for (size_t i = 0; i < before->wrong.count && i < after->wrong.count; i++)
        has_changed |=
            om_event_distance(before->wrong.items[i], after->wrong.items[i]) > before->rounding;
    return has_changed && output_error(after) < 1.5 * output_error(before);
}

static om_difference *known_difference(const hunt *self, const om_suspect *suspect) {
    const om_explanation *explanation = self->inquiry->explanation;
    for (size_t i = self->first; i < explanation->differences.count; i++)
        if (explanation->differences.items[i].node == om_event_node(suspect->culprit))
            return &explanation->differences.items[i];
    return NULL;
}

// `ours` and `theirs` are the suspect's end and its twin as whole tensors, or NULL.
static void convict(hunt *self, const om_suspect *suspect, const om_event *ours,
                    const om_event *theirs) {
    om_inquiry *inquiry = self->inquiry;
    if (known_difference(self, suspect))
        return;
    const om_event *end = suspect->end;
    bool is_whole = ours && theirs && ours->seen.kept && theirs->seen.kept && !end->quantized;
    const om_datum *got = is_whole ? ours->seen.tensor : NULL,
                   *expected = is_whole ? theirs->seen.tensor : NULL;
    is_whole = is_whole && got->count == expected->count;
    om_difference *difference = om_difference_of(
        inquiry, suspect,
        is_whole && isfinite(end->error) ? om_numbers_error(got, expected) : end->error);
    const char *relation = is_whole ? om_numbers_relation(inquiry->ctx, got, expected) : NULL;
    if (!is_whole && end->seen.tensor && end->twin && end->twin->seen.tensor &&
        end->seen.sketch.count != end->twin->seen.sketch.count)
        relation = om_format(inquiry->ctx, "is %s here, and %s in the reference",
                             om_datum_describe(inquiry->ctx, end->seen.tensor),
                             om_datum_describe(inquiry->ctx, end->twin->seen.tensor));
    if (relation)
        om_difference_remark(inquiry, difference, "result", "it %s", relation);
    if (suspect->is_same)
        om_difference_remark(inquiry, difference, "note",
                             "the reference has the same node here, so it magnifies rounding "
                             "errors or draws random numbers");
}

// Returns the scene to go on with, and frees the other.
static om_scene put_to_test(hunt *self, om_scene before, const om_suspect *suspect, om_swap swap) {
    om_experiment *experiment = &self->experiment;
    om_ctx *ctx = om_ctx_child(before.theirs->ctx);
    const double *claims = claims_in(ctx, before.theirs);
    const om_event *end = suspect->end;
    om_trace *kept;
    OM_PUSH(self->inquiry->ctx, experiment->swaps, swap);
    om_scene after = om_experiment_run(experiment, ctx, &kept);
    // If the next cause follows at once, nothing heals, and the pair must speak for itself.
    bool is_evident = end->is_firm || (suspect->is_explained && suspect->culprit == end &&
                                       om_same_sources(end, end->twin));
    bool is_guilty = after.ours ? after.wrong.count < before.wrong.count ||
                                      has_healed(&after, claims, end->twin) ||
                                      (is_evident && has_effect(&before, &after))
                                : is_evident && !om_same_dims(end, end->twin);
    if (is_guilty && after.ours) {
        convict(self, suspect, om_trace_at(after.ours, swap.ours, end->seen.round),
                om_trace_at(kept, swap.theirs, end->twin->seen.round));
    } else if (is_guilty) {
        convict(self, suspect, NULL, NULL);
    } else {
        experiment->swaps.count--;
        OM_PUSH(self->inquiry->ctx, experiment->refuted, swap);
        experiment->takes_guesses = experiment->refuted.count < MOST_GUESSES;
        om_ctx_free(ctx);
        om_experiment_pair(experiment, &before);
        return before;
    }
    om_ctx_free(before.ours->ctx);
    return after;
}

// Returns whether anything was wrong on this data set.
static bool search_set(hunt *self, om_ctx *ctx) {
    om_inquiry *inquiry = self->inquiry;
    om_experiment *experiment = &self->experiment;
    om_trace *kept;
    experiment->theirs = om_trace_reference(inquiry, ctx, experiment->set);
    om_scene scene = {0};
    if (experiment->theirs)
        scene = om_experiment_run(experiment, om_ctx_child(ctx), &kept);
    bool was_wrong = scene.wrong.count > 0;
    if (was_wrong)
        om_take_gauges(inquiry, scene.ours);
    while (scene.wrong.count && experiment->swaps.count < MOST_CAUSES &&
           experiment->refuted.count < MOST_ACQUITTED) {
        om_inquiry_progress(inquiry, "testing suspect %zu",
                            experiment->swaps.count + experiment->refuted.count + 1);
        om_suspect suspect = om_prime_suspect(inquiry->ctx, &scene);
        om_swap swap;
        if (!suspect.end)
            break;
        if (!om_swap_of(suspect.end, &swap)) {
            convict(self, &suspect, suspect.end, suspect.end->twin);
            break;
        }
        scene = put_to_test(self, scene, &suspect, swap);
    }
    self->is_stuck = !scene.ours || scene.wrong.count;
    return was_wrong || !scene.ours;
}

static bool is_right_by_now(hunt *self, om_ctx *ctx) {
    om_trace *kept;
    self->experiment.theirs = NULL;
    om_scene scene = om_experiment_run(&self->experiment, ctx, &kept);
    return scene.ours && !scene.wrong.count;
}

// There are few, and equal ones keep their order.
static void sort_worst_first(om_difference *differences, size_t count) {
    for (size_t i = 1; i < count; i++) {
        om_difference next = differences[i];
        size_t at = i;
        for (; at > 0 && differences[at - 1].error < next.error; at--)
            differences[at] = differences[at - 1];
        differences[at] = next;
    }
}

static void conclude(hunt *self) {
    om_inquiry *inquiry = self->inquiry;
    size_t count = inquiry->explanation->differences.count - self->first;
    if (count)
        sort_worst_first(inquiry->explanation->differences.items + self->first, count);
    if (!count)
        om_inquiry_note(
            inquiry,
            self->experiment.refuted.count
                ? "no node could be shown to be the cause"
                : "no node stands out: the error builds up little by little, as rounding does");
    else if (!self->is_stuck)
        om_inquiry_note(inquiry, "with the reference's %s, the outputs match",
                        count == 1 ? "value in that place" : "values in those places");
    else if (self->experiment.swaps.count)
        om_inquiry_note(inquiry, "there may be more causes: with the reference's values in those "
                                 "places, the outputs still differ");
}

bool om_find_causes(om_inquiry *inquiry) {
    om_data_sets sets = inquiry->verifier->sets;
    hunt self = {inquiry,

                 .first = inquiry->explanation->differences.count};
    self.experiment = (om_experiment){inquiry, .takes_guesses = true, .is_sure = true};
    bool was_wrong = false;
    // The sets before the first that failed are right. A later one may show another cause.
    for (size_t i = inquiry->verdict->failed_data_set - 1; i < sets.count && !self.is_stuck; i++) {
        om_ctx *ctx = om_ctx_child(inquiry->ctx);
        self.experiment.set = &sets.items[i];
        if (!was_wrong || !is_right_by_now(&self, ctx))
            was_wrong |= search_set(&self, ctx);
        om_ctx_free(ctx);
    }
    if (was_wrong)
        conclude(&self);
    return was_wrong;
}
