// Operators that give the same elements a new shape.
#include "check/shapes/claims.h"
#include "check/shapes/rule.h"

// The element counts of two shapes, without the sizes that both have.
typedef struct counts {
    om_dim have, want;
    bool may_be_empty; // by a size that was left out
} counts;

static counts cancel(om_infer *at, const om_shape *x, const om_list *target, const om_dim *sizes,
                     int skipped) {
    om_sizes have, want;
    int have_count = om_copy_sizes(have, x), want_count = 0;
    counts result = {0};
    for (int i = 0; i < target->count; i++) {
        int twin = 0;
        bool comparable = sizes[i] || om_dim_is(target->items[i], 0); // a copy, even of an unknown
        while (twin < have_count && (!comparable || have[twin] != sizes[i]))
            twin++;
        if (i == skipped)
            continue;
        if (twin < have_count) {
            result.may_be_empty |= om_dim_is(sizes[i], 0);
            have[twin] = have[--have_count];
        } else {
            want[want_count++] = sizes[i];
        }
    }
    result.have = om_dim_product(at->dims, have, have_count);
    result.want = om_dim_product(at->dims, want, want_count);
    return result;
}

// 6*n elements never make 4*n, short of an empty input.
static bool never_equal(om_infer *at, om_dim a, om_dim b) {
    if (a == b || !a || !b)
        return false;
    int64_t a_scale = om_dim_divisor(a), b_scale = om_dim_divisor(b);
    return om_dim_equal(at->dims, a, b) == OM_NO ||
           (a_scale != b_scale && a_scale && b_scale && om_dim_affine(at->dims, a, b_scale, 0) &&
            om_dim_affine(at->dims, a, b_scale, 0) == om_dim_affine(at->dims, b, a_scale, 0));
}

static void refuse_count(om_infer *at, unsigned fails, const om_shape *x, const om_list *target) {
    om_refuse(at, OM_CODE_RESHAPE_COUNT, fails, " cannot arrange the %s elements of %s as %s",
              om_text_of(at, om_dim_product(at->dims, x->dims, x->rank)),
              om_sizes_text(at->ctx, x->rank, x->dims),
              om_sizes_text(at->ctx, target->count, target->items));
}

// Checks the element count, and works out the size at `open`, if that is not -1.
static void balance(om_infer *at, const om_shape *x, const om_list *target, om_sizes sizes,
                    int open) {
    counts count = cancel(at, x, target, sizes, open);
    if (open >= 0 && (count.may_be_empty || om_dim_is(count.want, 0)))
        om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_LOAD,
                  " cannot work out the -1 in %s, beside a size of 0",
                  om_sizes_text(at->ctx, target->count, target->items));
    if (count.may_be_empty)
        return;
    if (!om_dim_is(count.want, 1) || open < 0)
        om_note_need(at, open < 0 ? OM_NEED_EQUAL : OM_NEED_MULTIPLE, count.have, count.want);
    if (open < 0) {
        if (never_equal(at, count.have, count.want))
            refuse_count(at, OM_FAILS_RUN, x, target);
        return;
    }
    int64_t step = om_dim_divisor(count.want);
    if (om_dim_fixed(count.have) && step > 0 && count.have->number % step != 0)
        refuse_count(at, OM_FAILS_ALL, x, target);
    sizes[open] = om_dim_floor_div(at->dims, count.have, count.want);
}

// Turns each entry into a size. Returns the place of the -1, or -1.
static int read_target(om_infer *at, const om_shape *x, const om_list *target, om_sizes sizes) {
    int open = -1;
    for (int i = 0; i < target->count; i++) {
        om_dim entry = target->items[i];
        sizes[i] = om_as_size(entry);
        if (om_dim_is(entry, -1) && open < 0) {
            open = i;
        } else if (om_dim_fixed(entry) && entry->number < 0) {
            om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_ALL,
                      "'s shape %s may have one -1 and no other negative size",
                      om_sizes_text(at->ctx, target->count, target->items));
        } else if (om_dim_is(entry, 0) && !om_attr_int(at->node, "allowzero", 0)) {
            sizes[i] = om_size(x, i);
            if (x && i >= x->rank)
                om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_ALL,
                          "'s shape %s has a 0, which copies the size of axis %d, but the input "
                          "has no such axis",
                          om_sizes_text(at->ctx, target->count, target->items), i);
        } else if (sizes[i] && sizes[i]->least < 0 && sizes[i]->most <= 0) {
            sizes[i] = NULL; // may stand for -1 or 0
        }
    }
    return open;
}

void om_rule_reshape(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list target;
    om_need_vector(at, om_fails_unless_constant(at, 1), 1);
    om_in_list(at, om_since(at) < 5 ? "shape" : NULL, 1, &target);
    if (target.count < 0 || target.absent)
        return;
    size_t before = at->flaws.count;
    om_sizes sizes;
    int open = read_target(at, x, &target, sizes);
    if (x && at->flaws.count == before)
        balance(at, x, &target, sizes, open);
    // Either the input or the target is wrong, so later nodes cannot be held to these sizes.
    // Loaders do go on with an input's default, which is no fault in itself.
    bool is_default = om_since(at) >= 5 && at->node->inputs[1]->kind == OM_VALUE_INPUT;
    if (at->flaws.count != before && !(at->observer && is_default))
        om_give_rank(at, 0, target.count);
    else if (x && x->data && om_small_count(target.count, sizes) == x->count)
        om_give_data(at, 0, target.count, sizes, x->data);
    else
        om_give(at, 0, target.count, sizes);
}

void om_rule_flatten(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    int64_t given = om_attr_int(at->node, "axis", 1);
    int axis = !x                 ? -1
               : given == x->rank ? x->rank
                                  : om_need_axis(at, OM_FAILS_ALL, given, x->rank);
    if (axis < 0) {
        om_give_rank(at, 0, 2);
        return;
    }
    om_give_data(at, 0,
                 OM_SIZES(om_dim_product(at->dims, x->dims, axis),
                          om_dim_product(at->dims, x->dims + axis, x->rank - axis)),
                 x->data);
}

bool om_has_early_negative_axis(const om_node *node) {
    bool is_early =
        (node->op == OM_OP_Squeeze || node->op == OM_OP_Unsqueeze) && node->schema->since < 11;
    const om_attr *axes = is_early ? om_node_attr(node, "axes") : NULL;
    for (size_t i = 0; axes && axes->kind == OM_ATTR_INTS && i < axes->count; i++)
        if (axes->ints[i] < 0)
            return true;
    return false;
}

static void read_axes(om_infer *at, om_list *axes) {
    om_in_list(at, "axes", 1, axes);
    if (!om_has_early_negative_axis(at->node))
        return;
    at->disputed = true;
    if (at->observer && axes->count > 0)
        axes->count = 0; // in its sorted list, ONNX's inference never gets past that axis
}

void om_rule_squeeze(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list axes;
    om_need_vector(at, OM_FAILS_RUN, 1);
    read_axes(at, &axes);
    // ONNX Runtime takes an empty list for "all axes", and the checker for "none".
    bool is_empty = axes.count == 0 && !axes.absent;
    at->disputed |= is_empty;
    if (!x || axes.count < 0 || (is_empty && !at->observer))
        return;
    if (!axes.fixed) {
        if (axes.count == 1 && !at->observer)
            om_give_rank(at, 0, x->rank - 1);
        return;
    }
    bool dropped[OM_MAX_SHAPE_RANK] = {0};
    for (int i = 0; i < axes.count; i++) {
        int axis = om_need_axis(at, OM_FAILS_ALL, axes.items[i]->number, x->rank);
        if (axis < 0)
            return;
        dropped[axis] = true;
    }
    om_sizes sizes;
    int rank = 0;
    for (int i = 0; i < x->rank; i++) {
        om_truth is_one = om_dim_equal(at->dims, x->dims[i], om_number(at, 1));
        if (dropped[i] && is_one == OM_NO) {
            om_refuse(at, OM_CODE_SHAPE_MISMATCH, OM_FAILS_ALL,
                      " removes axis %d of %s, whose size is not 1", i,
                      om_sizes_text(at->ctx, x->rank, x->dims));
            return;
        }
        if (axes.absent && is_one == OM_MAYBE)
            return;
        if (!dropped[i] && !(axes.absent && is_one == OM_YES))
            sizes[rank++] = x->dims[i];
    }
    om_give_data(at, 0, rank, sizes, x->data);
}

void om_rule_unsqueeze(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list list;
    if (om_in(at, 1) && om_in(at, 1)->rank > 1)
        om_need_vector(at, OM_FAILS_RUN, 1);
    read_axes(at, &list);
    if (!x || list.count < 0 || x->rank + list.count > OM_MAX_SHAPE_RANK)
        return;
    int rank = x->rank + list.count, axes[OM_MAX_FOLDED];
    if (!om_need_axes(at, OM_FAILS_ALL, &list, rank, axes)) {
        if (!list.fixed && !at->observer)
            om_give_rank(at, 0, rank);
        return;
    }
    om_dim sizes[OM_MAX_SHAPE_RANK] = {0};
    for (int i = 0; i < list.count; i++)
        sizes[axes[i]] = om_number(at, 1);
    for (int i = 0, next = 0; i < rank; i++)
        if (!sizes[i])
            sizes[i] = x->dims[next++];
    om_give_data(at, 0, rank, sizes, x->data);
}
