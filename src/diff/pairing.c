// Content decides wherever it can. A value that is too wrong to resemble its counterpart is paired
// by its name, or by its place: it follows from the same values, or leads to the same.
#include "diff/pairing.h"

#include "diff/alignment.h"
#include "diff/quantized.h"
#include "ops/schema.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_COMPARED = 128, // on each side, in the search for the nearest
    MOST_NEARBY = 96,
    MOST_REFUTED = 3,    // counterparts of one event; it is then taken to have none
    FEWEST_TELLING = 16, // elements; fewer may resemble each other by chance
};
// Distances: unrelated values lie about 1.4 apart.
static const double ALIKE = 0.5, CLAIMED = 0.3, CLOSE = 0.1;

typedef struct pairing {
    om_trace *ours, *theirs;
    om_ctx *scratch;
    om_events sorted; // theirs, by size and first fold
    om_map by_name;
    om_event **nearest; // by our events' time
    double noise;
} pairing;

double om_event_distance(const om_event *a, const om_event *b) {
    return a->seen.tensor && b->seen.tensor ? om_sketch_distance(&a->seen.sketch, &b->seen.sketch)
                                            : INFINITY;
}

double om_event_error(const om_event *event, const om_event *other) {
    return fmax(om_event_distance(event, other),
                om_sketch_typical_error(&event->seen.sketch, &other->seen.sketch));
}

bool om_events_equal(const om_event *a, const om_event *b) {
    return a == b || (a && b && om_event_distance(a, b) == 0);
}

double om_error_passed_on(const om_event *event) {
    return event->given ? 0 : event->twin ? event->error : event->inherited;
}

static om_str last_operator(const om_event *event) {
    const om_node *node = om_event_node(event);
    if (!node)
        return (om_str){0};
    om_str op_type = node->op_type;
    if (om_str_starts(op_type, "Fused"))
        return om_attr_string(node, "activation", "MatMul");
    return om_str_starts(op_type, "QLinear") ? om_str_slice(op_type, strlen("QLinear"), SIZE_MAX)
                                             : op_type;
}

bool om_same_operator(const om_event *a, const om_event *b) {
    return om_str_eq(last_operator(a), last_operator(b)) || om_ends_product(a, b);
}

static om_event *counterpart(const om_event *event) {
    return event->given ? event->given : event->twin;
}

bool om_same_sources(const om_event *event, const om_event *other) {
    for (size_t i = 0; i < event->sources.count; i++) {
        bool found = event->sources.items[i]->is_constant;
        for (size_t k = 0; !found && k < other->sources.count && k < MOST_NEARBY; k++)
            found = om_events_equal(counterpart(event->sources.items[i]), other->sources.items[k]);
        if (!found)
            return false;
    }
    return true;
}

bool om_same_dims(const om_event *a, const om_event *b) {
    const om_datum *x = a->seen.tensor, *y = b->seen.tensor;
    return x->rank == y->rank &&
           (!x->rank || memcmp(x->dims, y->dims, x->rank * sizeof *x->dims) == 0);
}

// Whether its node hands on what it reads, in the same shape and type.
static bool is_idle(const om_event *event) {
    for (size_t i = 0; i < event->sources.count; i++) {
        const om_event *source = event->sources.items[i];
        if (om_event_node(event) && event->seen.tensor &&
            om_events_equal(event, source->given ? source->given : source) &&
            om_same_dims(event, source) && event->seen.tensor->elem == source->seen.tensor->elem)
            return true;
    }
    return false;
}

bool om_pair_is_ruled_out(const om_event *event, const om_event *other) {
    for (size_t i = 0; i < event->refuted.count; i++)
        if (om_events_equal(event->refuted.items[i], other))
            return true;
    return event->refuted.count >= MOST_REFUTED ||
           om_is_integer_step(event) != om_is_integer_step(other) || om_lacks_bias(event, other);
}

static int by_size_and_fold(const void *first, const void *second) {
    const om_event *a = *(om_event *const *)first, *b = *(om_event *const *)second;
    const om_sketch *x = &a->seen.sketch, *y = &b->seen.sketch;
    if (x->count != y->count)
        return x->count < y->count ? -1 : 1;
    if (x->folds[0] != y->folds[0])
        return x->folds[0] < y->folds[0] ? -1 : 1;
    return (a->time > b->time) - (a->time < b->time);
}

static void index_theirs(pairing *self) {
    for (size_t i = 0; i < self->theirs->events.count; i++) {
        om_event *event = self->theirs->events.items[i];
        event->claim = INFINITY;
        if (!event->seen.tensor)
            continue;
        OM_PUSH(self->scratch, self->sorted, event);
        *om_map_slot_id(self->scratch, &self->by_name,
                        om_hash_mix(om_hash(event->value->name), event->seen.round)) = event;
    }
    if (self->sorted.count)
        qsort(self->sorted.items, self->sorted.count, sizeof(om_event *), by_size_and_fold);
}

static om_event *namesake(const pairing *self, const om_event *event) {
    return om_map_get_id(&self->by_name,
                         om_hash_mix(om_hash(event->value->name), event->seen.round));
}

// Looks outwards from the event's own place in the order, and claims all that are as near as any.
static om_event *claim_nearest(const pairing *self, om_event *event) {
    event->gap = INFINITY;
    if (!event->seen.tensor)
        return NULL;
    size_t low = 0, high = self->sorted.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (by_size_and_fold(&self->sorted.items[middle], &event) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    om_event *best = namesake(self, event);
    double least = best ? om_event_distance(event, best) : INFINITY;
    for (int step = -1; step <= 1; step += 2) {
        size_t at = step < 0 ? low - 1 : low;
        for (size_t n = 0; n < MOST_COMPARED && at < self->sorted.count; n++, at += (size_t)step) {
            om_event *other = self->sorted.items[at];
            const om_sketch *a = &event->seen.sketch, *b = &other->seen.sketch;
            if (a->count != b->count ||
                fabs(a->folds[0] - b->folds[0]) > 2 * fmax(least, self->noise) * a->norm)
                break;
            double gap = om_event_distance(event, other);
            if (gap <= self->noise)
                other->claim = fmin(other->claim, gap);
            if (gap < least) {
                least = gap;
                best = other;
            }
        }
    }
    if (best)
        best->claim = fmin(best->claim, least);
    event->gap = least;
    return isfinite(least) ? best : NULL;
}

static void add_once(om_ctx *ctx, om_events *list, om_event *event, size_t walk) {
    if (list->count < MOST_NEARBY && om_first_visit(event, walk))
        OM_PUSH(ctx, *list, event);
}

om_events om_events_nearby(om_trace *ours, om_trace *theirs, om_ctx *ctx, om_event *event) {
    om_events before = {0}, after = {0};
    size_t back = om_trace_walk(ours), forth = om_trace_walk(theirs);
    add_once(ctx, &before, event, back);
    for (size_t i = 0; i < before.count; i++) {
        if (i && counterpart(before.items[i]))
            add_once(ctx, &after, counterpart(before.items[i]), forth);
        else
            for (size_t k = 0; k < before.items[i]->sources.count; k++)
                add_once(ctx, &before, before.items[i]->sources.items[k], back);
    }
    // The same numbers may stand in several values, and any of them may be read.
    for (size_t i = 0; i < after.count; i++) {
        om_event *start = after.items[i];
        const om_events around[] = {start->sources, start->users};
        for (size_t side = 0; side < OM_COUNT(around); side++)
            for (size_t k = 0; k < around[side].count && k < MOST_NEARBY; k++)
                if (om_events_equal(start, around[side].items[k]))
                    add_once(ctx, &after, around[side].items[k], forth);
    }
    size_t starts = after.count;
    for (size_t i = 0; i < after.count; i++)
        for (size_t k = 0; (i < starts || after.items[i]->claim > CLAIMED) &&
                           k < after.items[i]->users.count && k < MOST_NEARBY;
             k++)
            add_once(ctx, &after, after.items[i]->users.items[k], forth);
    return after;
}

// Rounding changes the numbers, and not what they stand for.
static bool only_rounds(const om_event *event, const om_event *other) {
    const om_node *node = om_event_node(event);
    const om_event *source = event->sources.count ? event->sources.items[0] : NULL;
    if (!node || !source || !source->seen.tensor || !om_events_equal(counterpart(source), other))
        return false;
    if (node->op == OM_OP_Cast)
        return om_type_kind(source->seen.tensor->elem) == OM_KIND_FLOATING &&
               om_type_kind(event->seen.tensor->elem) == OM_KIND_FLOATING;
    return om_str_is(node->op_type, "QuantizeLinear") ||
           om_str_is(node->op_type, "DequantizeLinear");
}

// What speaks for a pair, beside its content.
typedef struct likeness {
    bool is_nearby, is_hinted, same_dims, same_operator, same_name;
    bool is_direct; // it reads the counterparts of what the event's node reads
    bool is_free;   // no other event resembles it more
    bool is_taken;  // it leads where another event does
} likeness;

static likeness likeness_of(const om_event *event, const om_event *other, bool is_nearby) {
    likeness like = {is_nearby, event->hint == other, om_same_dims(event, other),
                     om_same_operator(event, other),
                     .same_name = om_str_eq(event->value->name, other->value->name)};
    like.is_direct = is_nearby && (like.same_dims || like.is_hinted || like.same_name) &&
                     om_same_sources(event, other);
    like.is_free = other->claim > CLAIMED * fmin(om_event_distance(event, other), 1);
    like.is_taken = other->hint && !like.is_hinted;
    return like;
}

static bool fits_by_place(const pairing *self, const om_event *event, likeness like) {
    if (like.is_hinted ||
        (like.is_direct && like.same_operator && (like.is_free || like.same_name)))
        return true;
    if (!like.same_dims || !like.is_free || like.is_taken)
        return false;
    return like.same_operator ? like.same_name || (like.is_nearby && !event->hint)
                              : like.is_direct && self->ours->takes_guesses && !event->hint;
}

// Lower is likelier; infinite if `other` is no counterpart at all.
static double unlikeliness(const pairing *self, const om_event *event, const om_event *other,
                           likeness like) {
    double gap = om_event_distance(event, other);

    // It matches what it was given, while the reference's node in its place does something.
    if (gap > self->noise && is_idle(event) &&
        (like.is_hinted || (like.is_direct && like.same_operator && like.same_name)) &&
        event->gap <= self->noise)
        return 0;
    bool is_telling =
        like.is_nearby || like.same_name || event->seen.sketch.count >= FEWEST_TELLING;
    bool resembles = gap < ALIKE && is_telling &&
                     (!like.is_taken || (gap < CLOSE && gap <= event->gap)) &&
                     (like.is_free || gap < 4 * event->inherited);
    if (gap > self->noise && !resembles && !fits_by_place(self, event, like) &&
        !only_rounds(event, other))
        return INFINITY;
    double cost = gap < ALIKE ? gap + fmin(om_event_error(event, other), 2) + self->noise
                              : 2 + fmin(gap, 2) / 10;
    return cost * (like.is_hinted ? 0.3 : 1) * (like.is_direct && like.same_operator ? 0.5 : 1) *
           (like.same_name ? 0.6 : 1) * (like.same_operator ? 0.9 : 1) *
           (like.same_dims ? 0.95 : 1) * (like.is_nearby ? 0.8 : 1);
}

static om_event *find_twin(const pairing *self, om_event *event) {
    om_ctx *scratch = om_ctx_child(self->scratch);
    om_events others = om_events_nearby(self->ours, self->theirs, scratch, event);
    size_t nearby = others.count;
    OM_PUSH(scratch, others, namesake(self, event));
    OM_PUSH(scratch, others, self->nearest[event->time]);
    OM_PUSH(scratch, others, event->hint);
    om_event *best = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < others.count; i++) {
        om_event *other = others.items[i];
        if (!other || !other->seen.tensor ||
            (other->seen.sketch.count != event->seen.sketch.count && other != event->hint) ||
            om_pair_is_ruled_out(event, other))
            continue;
        likeness like = likeness_of(event, other, i < nearby);
        double cost = unlikeliness(self, event, other, like);
        if (cost < least) {
            least = cost;
            best = other;
            event->is_firm =
                like.is_direct && (like.is_hinted || (like.same_operator && like.same_name));
        }
    }
    om_ctx_free(scratch);
    return best;
}

void om_pair_traces(om_trace *ours, om_trace *theirs, double noise) {
    pairing self = {ours, theirs, om_ctx_child(ours->ctx), .noise = noise};
    self.nearest = OM_ARRAY(self.scratch, om_event *, ours->events.count);
    index_theirs(&self);
    for (size_t i = 0; i < ours->events.count; i++)
        self.nearest[i] = claim_nearest(&self, ours->events.items[i]);
    om_align_traces(ours, theirs, noise);
    for (size_t i = 0; i < ours->events.count; i++) {
        om_event *event = ours->events.items[i];
        om_heed_interrupt(ours->ctx);
        event->inherited = 0;
        for (size_t k = 0; k < event->sources.count; k++)
            event->inherited = fmax(event->inherited, om_error_passed_on(event->sources.items[k]));
        if (event->twin)
            event->is_firm = om_same_sources(event, event->twin);
        else if (event->seen.tensor)
            event->twin = find_twin(&self, event);
        if (event->twin && event->seen.tensor)
            event->error = om_event_error(event, event->twin);
    }
    om_ctx_free(self.scratch);
}
