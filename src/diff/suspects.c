#include "diff/suspects.h"

#include "diff/contrast.h"
#include "ops/schema.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_UNPAIRED = 256, MOST_EXAMINED = 24, MOST_FUSED = 32 };
// An error that grows by less than this is no jump: ordinary nodes do as much.
static const double LEAST_JUMP = 4;

double om_rounding_of(const om_trace *ours, const om_trace *theirs) {
    const om_trace *both[] = {ours, theirs};
    double rounding = 1e-6;
    for (size_t side = 0; side < OM_COUNT(both); side++) {
        for (size_t i = 0; i < both[side]->events.count; i++) {
            const om_datum *tensor = both[side]->events.items[i]->seen.tensor;
            if (tensor && (tensor->elem == OM_FLOAT16 || tensor->elem == OM_BFLOAT16))
                rounding = fmax(rounding, ldexp(2, -om_elem_about(tensor->elem)->digits));
        }
    }
    return rounding;
}

static int by_time(const void *first, const void *second) {
    const om_event *a = *(om_event *const *)first, *b = *(om_event *const *)second;
    return (a->time > b->time) - (a->time < b->time);
}

om_events om_unpaired_before(om_trace *trace, om_ctx *ctx, om_event *end) {
    om_events found = {0};
    size_t walk = om_trace_walk(trace);
    OM_PUSH(ctx, found, end);
    for (size_t i = 0; i < found.count; i++) {
        for (size_t k = 0; k < found.items[i]->sources.count && found.count < MOST_UNPAIRED; k++) {
            om_event *source = found.items[i]->sources.items[k];
            if (!source->twin && !source->given && om_event_node(source) &&
                om_first_visit(source, walk))
                OM_PUSH(ctx, found, source);
        }
    }
    qsort(found.items, found.count, sizeof(om_event *), by_time);
    return found;
}

// The reference's nodes that do the work of ours: the twin's, and those before it that we lack.
static om_nodes their_part(om_ctx *ctx, const om_scene *scene, om_event *twin, om_events our_part) {
    om_events found = {0};
    om_nodes nodes = {0};
    size_t walk = om_trace_walk(scene->theirs);
    for (size_t i = 0; i < our_part.count; i++)
        for (size_t k = 0; k < our_part.items[i]->sources.count; k++)
            if (our_part.items[i]->sources.items[k]->twin)
                om_first_visit(our_part.items[i]->sources.items[k]->twin, walk);
    OM_PUSH(ctx, found, twin);
    for (size_t i = 0; i < found.count; i++) {
        if (om_event_node(found.items[i]))
            OM_PUSH(ctx, nodes, found.items[i]->value->producer);
        for (size_t k = 0; k < found.items[i]->sources.count && found.count < MOST_FUSED; k++) {
            om_event *source = found.items[i]->sources.items[k];
            if (source->claim > om_noise(scene->rounding) && om_first_visit(source, walk))
                OM_PUSH(ctx, found, source);
        }
    }
    return nodes;
}

static bool same_op_type(const om_event *a, const om_event *b) {
    return om_event_node(a) && om_event_node(b) &&
           om_str_eq(om_event_node(a)->op_type, om_event_node(b)->op_type);
}

// A node that has no counterpart for its result may still have one for itself: the same operator on
// the same inputs, whose result we lack.
static om_notes contrast_with_kin(om_ctx *ctx, const om_scene *scene, om_event *event) {
    om_events nearby = om_events_nearby(scene->ours, scene->theirs, ctx, event);
    for (size_t i = 0; i < nearby.count; i++) {
        const om_event *other = nearby.items[i];
        if (other->claim > om_noise(scene->rounding) && same_op_type(event, other) &&
            om_same_sources(event, other))
            return om_contrast_nodes(ctx, om_event_node(event), om_event_node(other));
    }
    return (om_notes){0};
}

// `nodes` are the last first.
static const char *operators_text(om_ctx *ctx, om_nodes nodes) {
    enum { MOST = 5 };
    om_text text = {.ctx = ctx};
    for (size_t i = nodes.count < MOST ? nodes.count : MOST; i-- > 0;)
        om_text_printf(&text, "%.*s%s", OM_S(nodes.items[i]->op_type), i ? ", " : "");
    return !nodes.count
               ? "no node"
               : om_format(ctx, "%s%s", nodes.count > MOST ? "..., " : "", om_text_cstr(&text));
}

static const char *contrast_operators(om_ctx *ctx, om_events part, om_nodes theirs) {
    om_nodes ours = {0};
    for (size_t i = part.count; i-- > 0;)
        OM_PUSH(ctx, ours, part.items[i]->value->producer);
    const char *here = operators_text(ctx, ours);
    const char *there = operators_text(ctx, theirs);
    return strcmp(here, there) == 0
               ? NULL
               : om_format(ctx, "this is %s, and the reference has %s", here, there);
}

// Two nodes of one operator and with the same settings differ in what they read, if at all.
static const char *contrast_sources(om_ctx *ctx, const om_event *end) {
    const om_event *twin = end->twin;
    if (!om_same_sources(end, twin))
        return "it reads another value than its counterpart in the reference";
    if (end->sources.count == 2 && twin->sources.count == 2 && end->sources.items[0]->twin &&
        !om_events_equal(end->sources.items[0]->twin, twin->sources.items[0]) &&
        om_events_equal(end->sources.items[0]->twin, twin->sources.items[1]))
        return "its operands are in the other order than in the reference";
    if (!end->seen.tensor || !twin->seen.tensor ||
        end->seen.tensor->elem == twin->seen.tensor->elem)
        return NULL;
    return om_format(ctx, "it gives %s here, and %s in the reference",
                     om_type_name(ctx, end->seen.tensor->elem),
                     om_type_name(ctx, twin->seen.tensor->elem));
}

// Content does not show a wrong Reshape, whose elements are right: the node that reads it does.
// Sets `culprit` and `other` to the first pair of sources that are equal but for their shapes.
static bool find_reshaped(om_event **culprit, om_event **other) {
    om_events ours = (*culprit)->sources, theirs = (*other)->sources;
    for (size_t i = 0; same_op_type(*culprit, *other) && i < ours.count && i < MOST_FUSED; i++) {
        size_t k = theirs.count - (ours.count - i); // data comes last, and shapes may be constants
        om_event *a = ours.items[i], *b = k < theirs.count ? theirs.items[k] : NULL;
        if (b && a->seen.tensor && b->seen.tensor && om_event_node(a) &&
            om_events_equal(a->twin, b) && !om_same_dims(a, b)) {
            *culprit = a;
            *other = b;
            return true;
        }
    }
    return false;
}

static void blame_reshape(om_ctx *ctx, om_suspect *suspect) {
    om_event *other = suspect->end->twin;
    for (size_t steps = 0; steps < MOST_UNPAIRED && find_reshaped(&suspect->culprit, &other);
         steps++)
        if (om_event_node(suspect->culprit)->op == OM_OP_Reshape)
            break;
    if (suspect->culprit == suspect->end)
        return;
    const om_datum *ours = suspect->culprit->seen.tensor, *theirs = other->seen.tensor;
    OM_PUSH(ctx, suspect->contrasts,
            om_format(ctx, "its result has shape %s here, and %s in the reference",
                      om_dims_text(ctx, ours->rank, ours->dims),
                      om_dims_text(ctx, theirs->rank, theirs->dims)));
}

// Strongest first: the end's own settings, a constant that the reference lacks, the settings of an
// unpaired node.
static void find_evidence(om_ctx *ctx, const om_scene *scene, om_suspect *suspect, om_events part,
                          om_nodes theirs) {
    om_event *end = suspect->end;
    if (same_op_type(end, end->twin) &&
        (om_same_sources(end, end->twin) || om_str_eq(end->value->name, end->twin->value->name) ||
         om_event_node(end)->attr_count))
        suspect->contrasts = om_contrast_nodes(ctx, om_event_node(end), om_event_node(end->twin));
    for (size_t i = 0; !suspect->contrasts.count && i < part.count && i < MOST_FUSED; i++) {
        const char *contrast = om_contrast_constants(ctx, om_event_node(part.items[i]), theirs);
        if (contrast) {
            suspect->culprit = part.items[i];
            OM_PUSH(ctx, suspect->contrasts, contrast);
        }
    }
    for (size_t i = 0; !suspect->contrasts.count && i < suspect->unpaired; i++) {
        suspect->contrasts = contrast_with_kin(ctx, scene, part.items[i]);
        suspect->culprit = suspect->contrasts.count ? part.items[i] : end;
    }
    suspect->is_explained = suspect->contrasts.count > 0;
}

// Without evidence: the first operator that has no part in the reference's, or else the first node.
static om_event *likeliest_in(om_events part, om_nodes theirs) {
    om_event *first = NULL;
    for (size_t i = 0; i < part.count; i++) {
        om_event *event = part.items[i];
        if (!om_event_is_float(event) || event->is_constant)
            continue;
        if (om_is_foreign_to(om_event_node(event), theirs))
            return event;
        first = first || om_only_moves(om_event_node(event)) ? first : event;
    }
    return first ? first : part.items[part.count - 1];
}

om_suspect om_examine(om_ctx *ctx, const om_scene *scene, om_event *end) {
    om_events part = om_unpaired_before(scene->ours, ctx, end);
    om_suspect suspect = {end, end, .unpaired = part.count - 1};
    if (scene->is_recorded) {
        for (size_t i = suspect.unpaired; i-- > 0;)
            suspect.culprit = part.items[i]->seen.tensor ? part.items[i] : suspect.culprit;
        return suspect;
    }
    om_nodes theirs = their_part(ctx, scene, end->twin, part);
    find_evidence(ctx, scene, &suspect, part, theirs);
    if (!suspect.is_explained)
        blame_reshape(ctx, &suspect);
    if (suspect.contrasts.count)
        return suspect;
    suspect.culprit = likeliest_in(part, theirs);
    const char *contrast = contrast_operators(ctx, part, theirs);
    if (!contrast && !suspect.unpaired)
        contrast = contrast_sources(ctx, end);
    if (contrast)
        OM_PUSH(ctx, suspect.contrasts, contrast);
    suspect.is_same = !contrast && !suspect.unpaired;
    return suspect;
}

typedef struct jump {
    om_event *event;
    double factor;
} jump;
typedef OM_VEC(jump) jumps;

static int largest_first(const void *first, const void *second) {
    const jump *a = first, *b = second;
    return a->factor != b->factor ? (a->factor < b->factor) - (a->factor > b->factor)
                                  : by_time(&a->event, &b->event);
}

static jumps find_jumps(om_ctx *ctx, const om_scene *scene) {
    om_events reached = {0};
    jumps found = {0};
    size_t walk = om_trace_walk(scene->ours);
    for (size_t i = 0; i < scene->wrong.count; i++)
        if (om_first_visit(scene->wrong.items[i], walk))
            OM_PUSH(ctx, reached, scene->wrong.items[i]);
    for (size_t i = 0; i < reached.count; i++) {
        om_event *event = reached.items[i];
        // Beyond 1, a value is simply wrong.
        double factor = fmin(event->error, 1) / (event->inherited + scene->rounding);
        if (event->twin && !event->given && om_event_node(event) && factor >= LEAST_JUMP)
            OM_PUSH(ctx, found, ((jump){event, factor}));
        for (size_t k = 0; !event->given && k < event->sources.count; k++) {
            om_event *source = event->sources.items[k];
            if (om_error_passed_on(source) > om_noise(scene->rounding) &&
                om_first_visit(source, walk))
                OM_PUSH(ctx, reached, source);
        }
    }
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, largest_first);
    return found;
}

om_suspect om_prime_suspect(om_ctx *ctx, const om_scene *scene) {
    jumps found = find_jumps(scene->ours->ctx, scene);
    om_suspect fallback = {0};
    for (size_t i = 0; i < found.count && i < MOST_EXAMINED; i++) {
        om_suspect suspect = om_examine(ctx, scene, found.items[i].event);
        if (!suspect.is_same)
            return suspect;
        fallback = fallback.end ? fallback : suspect;
    }
    return fallback;
}
