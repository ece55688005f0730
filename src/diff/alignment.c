// If two counterparts come from the same operator, then so far as what they read has no match by
// content, that is counterparts too. This starts at the outputs, and again at each weight that only
// one node of each model reads, since a fused node breaks the chain.
#include "diff/alignment.h"

#include "diff/pairing.h"

enum { MOST_SOURCES = 16 };

typedef struct open_sources {
    om_event *items[MOST_SOURCES];
    size_t count;
} open_sources;

typedef struct reader_pair {
    om_event *events[2];
    bool is_shared;
} reader_pair;

// A float16 copy has Casts that its original lacks, and calls may be inlined in one of the two.
static om_event *unwrapped(om_event *event) {
    while (
        om_event_node(event) && event->sources.count == 1 && !event->given &&
        (om_event_node(event)->callee || (om_event_is(event, "Cast") && om_event_is_float(event) &&
                                          om_event_is_float(event->sources.items[0]))))
        event = event->sources.items[0];
    return event;
}

// The other model may read it directly, and then has no event for it.
static bool is_wrapped_constant(const om_event *event) {
    return om_event_node(event) && !event->sources.count &&
           (om_event_node(event)->callee || om_event_is(event, "Cast") ||
            om_event_is(event, "Identity"));
}

static void hint_at(om_event *event, om_event *other) {
    if (event->hint || event->given || !event->seen.tensor || !other->seen.tensor ||
        om_pair_is_ruled_out(event, other))
        return;
    event->hint = other;
    other->hint = other->hint ? other->hint : event;
}

static bool is_read_by(const om_event *source, const om_event *user, double noise) {
    for (size_t i = 0; i < user->sources.count && i < MOST_SOURCES; i++) {
        const om_event *other = user->sources.items[i];
        if (source->given == other || other->given == source ||
            om_event_distance(source, other) <= noise)
            return true;
    }
    return false;
}

// The sources of `event` that `other` has nothing like.
static open_sources open_in(const om_event *event, const om_event *other, double noise) {
    open_sources open = {0};
    for (size_t i = 0; i < event->sources.count && i < MOST_SOURCES; i++)
        if (!is_wrapped_constant(unwrapped(event->sources.items[i])) &&
            !is_read_by(event->sources.items[i], other, noise))
            open.items[open.count++] = unwrapped(event->sources.items[i]);
    return open;
}

static int agreement(const om_event *a, const om_event *b) {
    return om_same_operator(a, b) + 2 * (a->seen.sketch.count == b->seen.sketch.count);
}

static void pass_back(om_event *event, om_event *other, double noise) {
    if (!om_same_operator(event, other)) {
        if (om_event_is(event, "DequantizeLinear") && event->sources.count == 1)
            hint_at(event->sources.items[0], other);
        return;
    }
    open_sources ours = open_in(event, other, noise), theirs = open_in(other, event, noise);
    om_event **a = ours.items, **b = theirs.items;
    bool crosses = ours.count == 2 && theirs.count == 2 &&
                   agreement(a[0], b[1]) + agreement(a[1], b[0]) >
                       agreement(a[0], b[0]) + agreement(a[1], b[1]);
    bool sizes_differ = event->seen.sketch.count != other->seen.sketch.count;
    for (size_t i = 0; ours.count == theirs.count && i < ours.count; i++)
        if (sizes_differ || agreement(a[i], b[i ^ crosses]))
            hint_at(a[i], b[i ^ crosses]);
}

static reader_pair *readers_of(om_ctx *ctx, om_map *by_weight, const om_event *event) {
    void **slot = om_map_slot_id(ctx, by_weight, om_hash_mix(event->weight, event->seen.round));
    return *slot = *slot ? *slot : OM_NEW(ctx, reader_pair);
}

static void list_readers(om_ctx *ctx, om_map *by_weight, const om_trace *trace, size_t side) {
    for (size_t i = 0; i < trace->events.count; i++) {
        om_event *event = trace->events.items[i];
        event->hint = event->given;
        if (!event->weight)
            continue;
        reader_pair *readers = readers_of(ctx, by_weight, event);
        readers->is_shared |= readers->events[side] != NULL;
        readers->events[side] = event;
    }
}

void om_align_traces(om_trace *ours, om_trace *theirs, double noise) {
    om_ctx *ctx = om_ctx_child(ours->ctx);
    om_map by_weight = {0};
    list_readers(ctx, &by_weight, ours, 0);
    list_readers(ctx, &by_weight, theirs, 1);
    for (size_t i = 0; i < ours->events.count; i++) {
        om_event *event = ours->events.items[i];
        const reader_pair *readers = event->weight ? readers_of(ctx, &by_weight, event) : NULL;
        om_event *other = readers && !readers->is_shared ? readers->events[1] : NULL;
        if (other && om_same_operator(event, other) && event->gap > noise)
            hint_at(event, other);
    }
    for (size_t i = ours->events.count; i-- > 0;) {
        om_event *event = ours->events.items[i];
        if (event->twin && !event->given)
            hint_at(unwrapped(event), unwrapped(event->twin));
        om_event *other = event->hint ? event->hint : event->twin;
        if (other && !event->given && (event->gap > noise || event->is_constant))
            pass_back(event, other, noise);
    }
    om_ctx_free(ctx);
}
