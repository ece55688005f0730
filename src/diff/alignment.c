// If two counterparts come from the same operator, then so far as what they read has no match by
// content, that is counterparts too. This starts at the outputs, and again at each weight that only
// one node of each model reads, since a fused node breaks the chain.
#include "diff/alignment.h"

#include "diff/pairing.h"

enum { MOST_OPEN = 8 };

typedef struct open_sources {
    om_event *items[MOST_OPEN];
    size_t count;
} open_sources;

typedef struct reader_pair {
    om_event *events[2];
    bool is_shared;
} reader_pair;

static bool is_op(const om_event *event, const char *op_type) {
    return om_event_node(event) && om_str_is(om_event_node(event)->op_type, op_type);
}

// A float16 copy has Casts that its original lacks.
static om_event *before_casts(om_event *event) {
    while (is_op(event, "Cast") && event->sources.count == 1 && om_event_is_float(event) &&
           om_event_is_float(event->sources.items[0]))
        event = event->sources.items[0];
    return event;
}

static void hint_at(om_event *event, om_event *other) {
    if (event->hint || event->given || !event->seen.tensor || !other->seen.tensor ||
        om_pair_is_refuted(event, other))
        return;
    event->hint = other;
    other->hint = other->hint ? other->hint : event;
}

static void add_open(open_sources *open, om_event *source) {
    if (open->count < MOST_OPEN)
        open->items[open->count++] = source;
}

// A node that changes nothing matches by content, even where it should have changed something.
static open_sources ours_open(const om_event *event, double noise, bool with_idle) {
    open_sources open = {0};
    for (size_t i = 0; i < event->sources.count; i++) {
        om_event *source = before_casts(event->sources.items[i]);
        if (!source->given && (source->gap > noise || (with_idle && om_event_is_idle(source))))
            add_open(&open, source);
    }
    return open;
}

static open_sources theirs_open(const om_event *event, double noise) {
    open_sources open = {0};
    for (size_t i = 0; i < event->sources.count; i++)
        if (before_casts(event->sources.items[i])->claim > noise)
            add_open(&open, before_casts(event->sources.items[i]));
    return open;
}

static int agreement(const om_event *a, const om_event *b) {
    return om_same_operator(a, b) + 2 * (a->seen.sketch.count == b->seen.sketch.count);
}

static void pass_back(om_event *event, om_event *other, double noise) {
    if (!om_same_operator(event, other)) {
        if (is_op(event, "DequantizeLinear") && event->sources.count == 1)
            hint_at(event->sources.items[0], other);
        return;
    }
    open_sources theirs = theirs_open(other, noise), ours = ours_open(event, noise, false);
    if (ours.count < theirs.count)
        ours = ours_open(event, noise, true);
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
        event->hint = NULL;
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
        if (event->twin && event->gap > noise)
            hint_at(before_casts(event), before_casts(event->twin));
        om_event *other = event->hint ? event->hint : event->twin;
        if (other && !event->given && event->gap > noise)
            pass_back(event, other, noise);
    }
    om_ctx_free(ctx);
}
