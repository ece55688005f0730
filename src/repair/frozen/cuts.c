// Reading the bounds of Slice, Split and Pad on an axis that varies.
#include "repair/frozen/thaw.h"

#include <inttypes.h>

enum { MOST_BOUNDS = 4, LIKELY = 0, RIVAL = 2, UNLIKELY = 6 };

// What a number that counts entries along an axis may have been.
typedef struct bounds {
    om_dim sizes[MOST_BOUNDS];
    int costs[MOST_BOUNDS];
    int count;
} bounds;

static void add_bound(bounds *found, om_dim size, int cost) {
    for (int i = 0; i < found->count; i++)
        if (found->sizes[i] == size)
            return;
    if (size && cost >= 0 && found->count < MOST_BOUNDS) {
        found->sizes[found->count] = size;
        found->costs[found->count++] = cost;
    }
}

// An earlier size that `whole` was put together from, as the batch of a in cat([a, b]).
static om_dim part_of(om_thaw *t, om_dim whole, int64_t number) {
    om_dim part = om_dim_exact_div(t->dims, om_dim_affine(t->dims, whole, number, 0),
                                   om_dim_int(t->dims, (int64_t)om_traced(t, whole)));
    for (size_t i = 0; !part && i < t->walk.sizes.count; i++) {
        om_dim size = t->walk.sizes.items[i], rest = om_dim_sub(t->dims, whole, size);
        if (size != whole && om_traced(t, size) == (double)number && rest && rest->least >= 0 &&
            !(om_axes_in(t, size) & ~om_axes_in(t, whole)))
            part = size;
    }
    return part;
}

// A bound near the end is taken to count from there. `alone`: the cut starts at the front.
static bounds read_bound(om_thaw *t, om_dim whole, om_dim bound, bool alone) {
    bounds found = {0};
    int64_t traced = (int64_t)om_traced(t, whole), number = om_dim_fixed(bound) ? bound->number : 0;
    if (number > 0 && !om_is_thawed(t, whole)) {
        add_bound(&found, bound, LIKELY);
        for (size_t i = 0; number > 1 && i < t->walk.sizes.count; i++)
            if (om_axes_in(t, t->walk.sizes.items[i]) == om_axes_in(t, whole))
                add_bound(&found, t->walk.sizes.items[i],
                          om_cost_as(t, t->walk.sizes.items[i], (double)number, -1));
    } else if (number == traced) {
        add_bound(&found, whole, LIKELY);
        add_bound(&found, bound, alone ? RIVAL : UNLIKELY);
    } else if (number > 0 && number < traced) {
        om_dim part = part_of(t, whole, number);
        bool late = 2 * number > traced, early = number == 1 || 3 * number <= traced;
        add_bound(&found, part, LIKELY);
        add_bound(&found, bound, part ? UNLIKELY : late ? RIVAL : LIKELY);
        if (2 * number == traced && number > 1)
            add_bound(&found, om_dim_floor_div(t->dims, whole, om_dim_int(t->dims, 2)), RIVAL - 1);
        add_bound(&found, om_dim_affine(t->dims, whole, 1, number - traced),
                  part || early ? UNLIKELY
                  : late        ? LIKELY
                                : RIVAL);
    } else {
        add_bound(&found, bound, LIKELY);
    }
    return found;
}

// As Slice would write it: the end of the axis, or a count from there, needs no arithmetic.
static om_dim as_written(om_thaw *t, om_dim whole, om_dim bound) {
    om_dim rest = om_dim_fixed(whole) ? NULL : om_dim_sub(t->dims, bound, whole);
    if (om_dim_is(rest, 0))
        return om_dim_int(t->dims, INT64_MAX);
    return om_dim_fixed(rest) && rest->number < 0 ? rest : bound;
}

static const char *bound_text(om_thaw *t, om_dim bound) {
    return om_dim_fixed(bound) && bound->number >= INT32_MAX ? "" : om_dim_text(t->ctx, bound);
}

static const om_change *with_entry(om_thaw *t, const om_node *node, const om_change *changes,
                                   om_change like, int index, om_dim size) {
    const om_change *earlier = om_change_of(changes, like.operand);
    const om_shape *list = earlier ? earlier->shape : om_own_list(t, node, like.operand);
    if (list->data[index] == size)
        return changes;
    like.shape = om_entry_change(t, list, like.operand, index, size).shape;
    return om_add_change(t, changes, like);
}

// The axis that entry `index` of a Slice cuts forwards, or -1.
static int cut_axis(om_thaw *t, const om_node *node, int index, int64_t *step) {
    const om_shape *x = om_shape_in(t, node, 0), *axes = om_own_list(t, node, 3);
    const om_shape *steps = om_own_list(t, node, 4), *ends = om_own_list(t, node, 2);
    if (!x || !ends || index >= ends->count || (!axes && om_node_input(node, 3)) ||
        (!steps && om_node_input(node, 4)) ||
        (axes && (index >= axes->count || !om_dim_fixed(axes->data[index]))) ||
        (steps && (index >= steps->count || !om_dim_fixed(steps->data[index]))))
        return -1;
    int64_t axis = axes ? axes->data[index]->number : index;
    *step = steps ? steps->data[index]->number : 1;
    return *step < 1 || axis >= x->rank || axis < -x->rank
               ? -1
               : (int)(axis < 0 ? axis + x->rank : axis);
}

// Where a program has frozen one size, a bound on an axis whose traced size is unknown may be too.
static void doubt_bound(om_thaw *t, const om_node *node, om_axes axes, om_dim end) {
    if (!om_dim_fixed(end) || end->number <= 4 || end->number > 4096)
        return;
    for (size_t i = 0; i < t->axes.count; i++)
        if (om_axes_have(axes, t->axes.items[i]) && om_is_vague(t->axes.items[i]))
            om_add_doubt(t, "%s ends at %" PRId64 ", which may be a size of the example too",
                         om_node_label(node), end->number);
}

void om_read_slice(om_thaw *t, const om_node *node) {
    const om_shape *own = om_own_list(t, node, 1);
    for (int i = 0; own && i < own->count; i++) {
        int64_t step;
        int axis = cut_axis(t, node, i, &step);
        om_dim whole = axis < 0 ? NULL : om_shape_in(t, node, 0)->dims[axis];
        om_axes axes = om_axes_in(t, whole);
        if (!axes || (axes & OM_AXES_OTHER))
            continue;
        om_dim start = om_shape_in(t, node, 1)->data[i], end = om_shape_in(t, node, 2)->data[i];
        if (!start || !end)
            continue;
        if (om_dim_fixed(start) && om_dim_fixed(end) && start->number >= 0 &&
            end->number > start->number)
            om_count_step(t, node, whole, start->number, end->number - start->number);
        doubt_bound(t, node, axes, end);
        bounds starts = read_bound(t, whole, start, false);
        bounds ends = read_bound(t, whole, end, om_dim_is(start, 0) && step == 1);
        om_readings readings = {0};
        for (int j = 0; j < starts.count * ends.count && starts.count * ends.count > 1; j++) {
            om_dim from = starts.sizes[j / ends.count], to = ends.sizes[j % ends.count];
            // A start that moves needs an end that does.
            if (from != start && om_dim_fixed(to) && to->number > 0 && to->number < INT32_MAX)
                continue;
            from = from == start ? from : as_written(t, whole, from);
            to = to == end ? to : as_written(t, whole, to);
            const om_change *changes =
                with_entry(t, node, t->changes[node->id], (om_change){.operand = 1}, i, from);
            changes = with_entry(t, node, changes, (om_change){.operand = 2}, i, to);
            om_add_reading(
                &readings,
                (om_reading){changes,
                             om_format(t->ctx, "%s:%s of %s", bound_text(t, from),
                                       bound_text(t, to), om_dim_text(t->ctx, whole)),
                             .cost = starts.costs[j / ends.count] + ends.costs[j % ends.count]});
        }
        om_choose(t, node, &readings);
    }
}

bool om_request_slice(om_thaw *t, const om_node *node, int axis, om_request request) {
    const om_shape *own = om_own_list(t, node, 1);
    for (int i = 0; own && i < own->count; i++) {
        int64_t step = 1;
        if (cut_axis(t, node, i, &step) != axis)
            continue;
        om_dim whole = om_shape_in(t, node, 0)->dims[axis];
        om_dim start = own->data[i], end = om_own_list(t, node, 2)->data[i];
        om_dim span = om_dim_affine(t->dims, request.size, step, 0);
        bool to_end = om_traced(t, end) >= om_traced(t, whole), from_front = om_dim_is(start, 0);
        bool table = om_dim_fixed(whole);
        if (!start || !end || request.weights || (table && !to_end && om_traced(t, end) < 0))
            return false;
        // Of a table, x[-n:] and x[past:past + n] may look the same as x[k:k + n].
        bool last = !from_front && (to_end || om_traced(t, start) < 0);
        om_dim bound = last ? om_dim_sub(t->dims, to_end ? whole : end, span)
                            : om_dim_add(t->dims, start, span);
        if (!bound)
            return false;
        om_change like = {.operand = last ? 1 : 2, .requested = true};
        if (table) {
            like.size = last ? span : bound;
            like.limit = whole->number;
            if (!from_front && om_dim_fixed(start))
                like.doubt = "may start at another entry for other sizes";
            if (om_axes_in(t, request.size) & om_batch_axes(t))
                like.doubt = "is taken to cut as many entries as there are rows";
        }
        om_set_changes(
            t, node,
            with_entry(t, node, t->changes[node->id], like, i, as_written(t, whole, bound)));
        return true;
    }
    return false;
}

static void add_parts(om_thaw *t, const om_node *node, om_readings *readings, const om_dim *parts,
                      int cost) {
    const om_shape *own = om_own_list(t, node, 1);
    for (int i = 0; i < own->count; i++)
        if (!parts[i])
            return;
    om_change change = {.operand = 1, .shape = om_shape_tensor(t->dims, 1, own->dims, parts)};
    for (int i = 0; i < readings->count; i++)
        if (readings->items[i].changes->shape == change.shape)
            return;
    om_add_reading(readings,
                   (om_reading){om_add_change(t, t->changes[node->id], change), .cost = cost});
}

void om_read_split(om_thaw *t, const om_node *node) {
    const om_shape *own = om_own_list(t, node, 1);
    om_dim whole =
        om_size(om_shape_in(t, node, 0), (int)(om_attr_int(node, "axis", 0) % OM_SIZES_ROOM));
    if (!om_is_thawed(t, whole))
        return;
    int64_t traced = (int64_t)om_traced(t, whole), total = 0, largest = 0,
            count = node->output_count;
    bool equal = true;
    for (int i = 0; own && i < own->count; i++) {
        if (!om_dim_fixed(own->data[i]) || own->data[i]->number < 0 ||
            own->data[i]->number > traced)
            return;
        total += own->data[i]->number;
        largest = own->data[i]->number > largest ? own->data[i]->number : largest;
        equal &= own->data[i] == own->data[0] ||
                 (i + 1 == own->count && i > 1 && own->data[i]->number < largest);
    }
    bool composed =
        part_of(t, whole, own && own->count ? own->data[0]->number : traced / count) != NULL;
    if (equal && !composed && (count > 2 || count == traced))
        for (int64_t i = 0; i < count; i++)
            om_count_step(t, node, whole, i, (traced + count - 1) / count);
    if (!own || own->rank != 1 || total != traced)
        return;
    om_readings readings = {0};
    om_dim parts[OM_MAX_FOLDED] = {0};
    // One part takes what the others leave, while those keep their size or follow their origin.
    for (int k = 0; k < 2 * own->count && k < 2 * OM_MAX_READINGS; k++) {
        int rest = own->count - 1 - k / 2;
        bool follow = k % 2 == 0;
        parts[rest] = whole;
        for (int i = 0; i < own->count; i++) {
            if (i == rest)
                continue;
            parts[i] = follow ? part_of(t, whole, own->data[i]->number) : own->data[i];
            parts[rest] = om_dim_sub(t->dims, parts[rest], parts[i]);
        }
        int64_t number = own->data[rest]->number;
        add_parts(t, node, &readings, parts,
                  follow                              ? LIKELY
                  : composed || 2 * number <= largest ? UNLIKELY
                                                      : RIVAL);
    }
    for (int i = 0; equal && i < own->count; i++)
        parts[i] = om_dim_floor_div(t->dims, whole, om_dim_int(t->dims, count));
    if (equal && count && traced % count == 0)
        add_parts(t, node, &readings, parts, RIVAL - 1);
    om_choose(t, node, &readings);
}

// The padding after an axis may be a margin, or fill it up to a multiple or to a fixed size.
static void read_padding(om_thaw *t, const om_node *node, int entry, om_dim size) {
    static const int64_t MULTIPLES[] = {2, 3, 4, 5, 7, 8, 16, 32, 64, 128};
    const om_shape *pads = om_shape_in(t, node, 1);
    const om_change *changes = t->changes[node->id];
    int64_t after = pads->data[entry]->number, padded = (int64_t)om_traced(t, size) + after;
    bool known = om_is_thawed(t, size);
    om_readings readings = {0};
    om_add_reading(&readings, (om_reading){changes,
                                           om_format(t->ctx, "pad %s by %" PRId64,
                                                     om_dim_text(t->ctx, size), after),
                                           .cost = 1});
    for (size_t i = 0; i < OM_COUNT(MULTIPLES); i++) {
        int64_t multiple = MULTIPLES[i];
        if (multiple <= after || (known ? padded % multiple != 0 : !t->run->exploring))
            continue;
        om_dim blocks = om_dim_ceil_div(t->dims, size, om_dim_int(t->dims, multiple));
        om_dim pad = om_dim_sub(t->dims, om_dim_affine(t->dims, blocks, multiple, 0), size);
        if (pad)
            om_add_reading(
                &readings,
                (om_reading){om_add_change(t, changes, om_entry_change(t, pads, 1, entry, pad)),
                             om_format(t->ctx, "pad %s to a multiple of %" PRId64,
                                       om_dim_text(t->ctx, size), multiple),
                             .cost = known ? RIVAL : OM_COST_UNFOUNDED});
    }
    om_dim fill = om_dim_affine(t->dims, size, -1, padded);
    if (known && fill)
        om_add_reading(
            &readings,
            (om_reading){om_add_change(t, changes, om_entry_change(t, pads, 1, entry, fill)),
                         om_format(t->ctx, "pad %s to %" PRId64, om_dim_text(t->ctx, size), padded),
                         .cost = UNLIKELY});
    om_choose(t, node, &readings);
}

void om_read_pad(om_thaw *t, const om_node *node) {
    const om_shape *x = om_shape_in(t, node, 0), *pads = om_own_list(t, node, 1);
    if (!x || !pads || pads->count != 2 * x->rank || om_node_input(node, 3))
        return;
    for (int i = 0; i < x->rank; i++) {
        om_axes axes = om_axes_in(t, x->dims[i]);
        om_dim after = pads->data[x->rank + i];
        if (axes && !(axes & OM_AXES_OTHER) && om_dim_is(pads->data[i], 0) && om_dim_fixed(after) &&
            after->number > 0 && after->number < INT32_MAX)
            read_padding(t, node, x->rank + i, x->dims[i]);
    }
}
