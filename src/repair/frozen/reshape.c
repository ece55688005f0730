// Reading a Reshape's target: to which entry each varying factor of the input goes. The likeliest
// reading keeps the most of the input's axes as they are.
#include "repair/frozen/thaw.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_VARYING = 7, MOST_PLACES = 6, MOST_DIVISOR = 1 << 14, MOST_TRIED = 400 };
enum { MERGED = 4, SPLIT_OUTSIDE = 4, SPLIT_INSIDE = 7, DISPLACED = 6, UNWISHED = 20 };

typedef struct place {
    int entry, cost;
    bool merges;
} place;

typedef struct varying {
    om_piece piece;
    place places[MOST_PLACES];
    int count, taken;
} varying;

typedef struct target {
    om_thaw *t;
    const om_node *node;
    const om_shape *list, *wish;
    om_sizes sizes; // with a 0 resolved; NULL at `open`
    double traced[OM_MAX_SHAPE_RANK], before[OM_MAX_SHAPE_RANK + 1];
    int open; // the place of the -1, or -1
    varying factors[MOST_VARYING];
    int count, tried;
    om_readings readings;
} target;

static bool below(double a, double b) {
    return a < b * (1 - 1e-9);
}

static bool same(double a, double b) {
    return !below(a, b) && !below(b, a);
}

// False unless the target fits the input at the traced sizes.
static bool read_target(target *to, const om_shape *x) {
    om_thaw *t = to->t;
    double have = 1, given = 1;
    for (int i = 0; i < x->rank; i++)
        have *= om_traced(t, x->dims[i]);
    to->open = -1;
    for (int i = 0; i < to->list->count; i++) {
        om_dim entry = to->list->data[i];
        if (om_dim_is(entry, -1) && to->open < 0) {
            to->open = i;
            continue;
        }
        bool copies = om_dim_is(entry, 0) && !om_attr_int(to->node, "allowzero", 0);
        to->sizes[i] = copies ? om_size(x, i) : entry;
        to->traced[i] = om_traced(t, to->sizes[i]);
        if (!(to->traced[i] >= 1))
            return false;
        given *= to->traced[i];
    }
    if (to->open >= 0)
        given *= to->traced[to->open] = round(have / given);
    to->before[0] = 1;
    for (int i = 0; i < to->list->count; i++)
        to->before[i + 1] = to->before[i] * to->traced[i];
    return have >= 1 && same(have, given);
}

static bool overlaps(const target *to, int entry, double from, double end) {
    double first = to->before[entry], last = to->before[entry + 1];
    if (same(from, end) || same(first, last))
        return !below(end, first) && !below(last, from);
    return below(first, end) && below(from, last);
}

// -1 if the factor cannot go there. `from` and `end` bound its whole axis.
static int cost_of_place(const target *to, om_piece piece, int entry, double from, double end,
                         bool *merges) {
    double first = to->before[entry], last = to->before[entry + 1];
    double own_end = piece.before * piece.traced;
    om_dim given = to->sizes[entry];
    if (given && !om_dim_fixed(given))
        return om_axes_in(to->t, given) & om_axes_in(to->t, piece.size) ? 0 : -1;
    if (!om_is_thawed(to->t, piece.size))
        return given ? -1 : 0;
    if (!overlaps(to, entry, from, end) && !overlaps(to, entry, piece.before, own_end))
        return -1;
    int cost = overlaps(to, entry, piece.before, own_end) ? 0 : DISPLACED;
    if (to->traced[entry] == piece.traced) {
        if (piece.traced > 1 && !same(piece.before, first))
            return DISPLACED;
        // Of several entries of 1, the first.
        return cost + (piece.traced == 1 && entry > 0 && to->traced[entry - 1] == 1);
    }
    if (fmod(to->traced[entry], piece.traced) == 0 &&
        (cost || (!below(piece.before, first) && !below(last, own_end)))) {
        *merges = true;
        // A size of 1 between two entries joins the later, unless that holds the features.
        bool is_last = entry > 0 && entry + 1 == to->list->count;
        return cost + MERGED + (piece.traced > 1 ? 0 : is_last ? 2 : same(last, own_end));
    }
    if (entry == to->open)
        return cost;
    cost += to->traced[entry] == 1 ? MERGED : 0;
    return cost + (below(piece.before, first) ? SPLIT_INSIDE : SPLIT_OUTSIDE);
}

static bool find_places(target *to, const om_piece *pieces, int count) {
    for (int i = 0; i < count; i++) {
        if (om_dim_fixed(pieces[i].size))
            continue;
        if (to->count == MOST_VARYING)
            return false;
        double from = INFINITY, end = 0;
        for (int j = 0; j < count; j++) {
            bool shifted = abs(i - j) == 1 && pieces[j].size != pieces[i].size &&
                           om_axes_in(to->t, pieces[j].size) == om_axes_in(to->t, pieces[i].size);
            if (pieces[j].axis == pieces[i].axis || shifted) {
                from = fmin(from, pieces[j].before);
                end = pieces[j].before * pieces[j].traced;
            }
        }
        varying *factor = &to->factors[to->count++];
        factor->piece = pieces[i];
        for (int entry = 0; entry < to->list->count && factor->count < MOST_PLACES; entry++) {
            bool merges = false;
            int cost = cost_of_place(to, pieces[i], entry, from, end, &merges), at = factor->count;
            if (cost < 0)
                continue;
            for (factor->count++; at > 0 && factor->places[at - 1].cost > cost; at--)
                factor->places[at] = factor->places[at - 1];
            factor->places[at] = (place){entry, cost, merges};
        }
    }
    return true;
}

// The entry with the factors that it has taken; NULL if no expression has its traced value.
static om_dim size_of_entry(const target *to, int entry) {
    om_dims *dims = to->t->dims;
    om_dim whole = om_dim_int(dims, 1), divided = NULL;
    double ratio = to->traced[entry];
    for (int i = 0; i < to->count; i++) {
        const varying *factor = &to->factors[i];
        if (factor->taken != entry)
            continue;
        ratio /= factor->piece.traced;
        if (!divided && !same(ratio, round(ratio)))
            divided = factor->piece.size;
        else
            whole = om_dim_mul(dims, whole, factor->piece.size);
    }
    int64_t divisor = 1;
    while (divisor < MOST_DIVISOR && !same(ratio * (double)divisor, round(ratio * (double)divisor)))
        divisor++;
    if (divisor == MOST_DIVISOR || ratio > 1e12)
        return NULL;
    int64_t scale = (int64_t)round(ratio * (double)divisor);
    if (!divided)
        return om_dim_affine(dims, whole, scale, 0);
    om_dim by = om_dim_int(dims, divisor);
    om_dim size =
        om_dim_mul(dims, om_dim_affine(dims, whole, scale, 0), om_dim_floor_div(dims, divided, by));
    if (size && same(om_traced(to->t, size), to->traced[entry]))
        return size;
    return om_dim_floor_div(dims, om_dim_affine(dims, om_dim_mul(dims, whole, divided), scale, 0),
                            by);
}

static void add_reading(target *to, int cost, int usual) {
    om_thaw *t = to->t;
    om_dim sizes[OM_MAX_SHAPE_RANK];
    bool changed = false;
    for (int i = 0; i < to->list->count; i++) {
        om_dim given = to->sizes[i];
        sizes[i] = size_of_entry(to, i);
        if (given && !om_dim_fixed(given)) {
            if (!sizes[i] || !om_can_agree(t, sizes[i], given))
                return;
            sizes[i] = given;
        }
        if (!sizes[i])
            return;
        changed |= given && sizes[i] != given;
        if (to->wish && to->wish->dims[i] && !om_can_agree(t, to->wish->dims[i], sizes[i]))
            cost += UNWISHED;
    }
    const om_shape *list = om_shape_tensor(t->dims, 1, to->list->dims, sizes);
    for (int i = 0; i < to->readings.count; i++)
        if (to->readings.items[i].changes->shape == list)
            return;
    // A reading that changes nothing is still stated, as its sizes are simpler than a -1's.
    om_change change = {.kind = OM_CHANGE_LIST, .operand = 1, .shape = list, .loose = !changed};
    om_add_reading(&to->readings, (om_reading){om_add_change(t, t->changes[to->node->id], change),
                                               .cost = cost, .usual = usual});
}

static void assign(target *to, int index, int cost, int usual) {
    if (index == to->count) {
        to->tried++;
        add_reading(to, cost, usual);
        return;
    }
    varying *factor = &to->factors[index];
    const varying *earlier = index ? factor - 1 : NULL;
    for (int i = 0; i < factor->count && to->tried < MOST_TRIED; i++) {
        place option = factor->places[i];
        int extra = 0;
        if (earlier && earlier->taken > option.entry) {
            // The shift of relative positions reads [t, t + 1] as [t + 1, t].
            if (earlier->piece.axis != factor->piece.axis &&
                om_axes_in(to->t, earlier->piece.size) != om_axes_in(to->t, factor->piece.size))
                continue;
            extra = earlier->piece.axis == factor->piece.axis ? DISPLACED : 0;
        }
        // Two factors in one entry are a merge, even if one of them is 1.
        if (earlier && earlier->taken == option.entry && option.cost < MERGED &&
            to->sizes[option.entry] && om_dim_fixed(to->sizes[option.entry]))
            extra = 1;
        factor->taken = option.entry;
        assign(to, index + 1, cost + option.cost + extra, usual + (MERGED - 1) * option.merges);
    }
}

static const om_shape *wish_of(const om_thaw *t, const om_node *node) {
    const om_change *change = t->changes[node->id];
    while (change && change->kind != OM_CHANGE_WISH)
        change = change->next;
    return change ? change->shape : NULL;
}

static bool has_literal(const om_shape *list) {
    for (int i = 0; i < list->count; i++)
        if (om_dim_fixed(list->data[i]) && list->data[i]->number > 0)
            return true;
    return false;
}

static void note_division(om_thaw *t, const om_node *node, const om_shape *x) {
    const om_change *change = om_change_of(t->changes[node->id], 1);
    om_axes all = 0;
    for (int i = 0; change && !change->loose && i < change->shape->count; i++)
        if (om_dim_period(change->shape->data[i], MOST_DIVISOR) > 1)
            all |= om_axes_in(t, change->shape->data[i]);
    if (!all || om_dim_product(t->dims, x->dims, x->rank) ==
                    om_dim_product(t->dims, change->shape->data, change->shape->count))
        return;
    t->walk.cost += OM_COST_UNEVEN;
    if (all & om_batch_axes(t))
        t->walk.trouble += OM_COST_ODD;
    if (!t->trials)
        om_add_note(t, "%s arranges %s as %s, so only sizes that divide evenly run",
                    om_node_label(node), om_sizes_text(t->ctx, x->rank, x->dims),
                    om_sizes_text(t->ctx, change->shape->count, change->shape->data));
}

void om_read_reshape(om_thaw *t, const om_node *node) {
    const om_shape *x = om_shape_in(t, node, 0), *list = om_own_list(t, node, 1);
    if (!list || list->rank != 1 || list->count > OM_MAX_SHAPE_RANK || !has_literal(list))
        return;
    bool thawed = false, hidden = !x;
    for (int i = 0; x && i < x->rank; i++) {
        thawed |= om_is_thawed(t, x->dims[i]);
        hidden |= (om_axes_in(t, x->dims[i]) & OM_AXES_OTHER) != 0;
    }
    target to = {.t = t, .node = node, .list = list, .wish = wish_of(t, node)};
    om_piece pieces[OM_MAX_PIECES];
    int count = thawed && read_target(&to, x) ? om_pieces_of(t, x->rank, x->dims, pieces) : -1;
    if (count > 0 && find_places(&to, pieces, count))
        assign(&to, 0, 0, 0);
    if (hidden && !to.readings.count && (!x || om_dim_fixed(list->data[0])))
        om_add_doubt(t,
                     "the shape that reaches %s does not follow from the inputs' shapes, so its "
                     "target may be frozen too",
                     om_node_label(node));
    om_choose(t, node, &to.readings);
    if (to.readings.count)
        note_division(t, node, x);
}

// The input's axis that can take the factor, which lies at `piece.before` among the elements.
static int axis_for(om_thaw *t, const om_shape *x, om_piece piece) {
    int best = -1, best_cost = 0;
    double before = 1, end = piece.before * piece.traced;
    for (int i = 0; i < x->rank; before *= om_traced(t, x->dims[i++])) {
        double traced = om_traced(t, x->dims[i]);
        if (om_axes_in(t, x->dims[i]) & om_axes_in(t, piece.size))
            return -1;
        bool inside = !below(piece.before, before) && !below(before * traced, end);
        bool starts = !below(piece.before, before) && below(piece.before, before * traced);
        int cost = inside && om_dim_is(x->dims[i], (int64_t)piece.traced) ? 1
                   : inside && starts                                     ? 2
                   : inside                                               ? 3
                   : starts                                               ? 4
                                                                          : 0;
        if (cost && (best < 0 || cost < best_cost)) {
            best = i;
            best_cost = cost;
        }
    }
    return best;
}

bool om_request_reshape(om_thaw *t, const om_node *node, int axis, om_request request) {
    const om_shape *y = node->outputs[0]->shape, *list = om_own_list(t, node, 1);
    if (!list || !om_shape_in(t, node, 0))
        return false;
    const om_shape *earlier = wish_of(t, node);
    om_dim sizes[OM_MAX_SHAPE_RANK] = {0};
    double before = 1;
    for (int i = 0; i < y->rank; i++) {
        sizes[i] = i == axis ? request.size : om_size(earlier, i);
        before *= i < axis ? om_traced(t, y->dims[i]) : 1;
    }
    om_piece pieces[OM_MAX_PIECES];
    int count = om_pieces_of(t, 1, &request.size, pieces);
    for (int i = 0; i < count; i++) {
        const om_shape *x = om_shape_in(t, node, 0);
        om_piece piece = pieces[i];
        piece.before *= before;
        if (om_dim_fixed(piece.size) || (om_axes_in(t, piece.size) & om_axes_in(t, y->dims[axis])))
            continue;
        // What the input has already was only put in the wrong place.
        int from = axis_for(t, x, piece);
        if (from < 0)
            continue;
        om_request further = request;
        further.size = om_dim_floor_div(t->dims, om_dim_mul(t->dims, x->dims[from], piece.size),
                                        om_dim_int(t->dims, (int64_t)piece.traced));
        if (!further.size || !om_request_operand(t, node, 0, from, further))
            return false;
    }
    om_change wish = {.kind = OM_CHANGE_WISH,
                      .shape = om_shape_tensor(t->dims, y->rank, sizes, NULL),
                      .requested = true};
    om_set_changes(t, node, om_add_change(t, t->changes[node->id], wish));
    return true;
}
