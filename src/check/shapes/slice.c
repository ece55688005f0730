// Slice, whose bounds may count from the end and are clamped to the axis.
#include "check/shapes/rule.h"

typedef struct cut {
    om_dim first, length;
} cut;

// Where `bound` falls on an axis of `size`, between `shift` and `size + shift`.
static om_dim place(om_infer *at, om_dim bound, om_dim size, int64_t shift) {
    om_dim low = om_number(at, shift), high = om_dim_affine(at->dims, size, 1, shift);
    if (!om_dim_whole(bound) || !high)
        return NULL;
    // Exporters write "to the end" as the largest int32 or int64, or as a round 10^9.
    const int64_t far = 999999999;
    if (!om_dim_fixed(size) && (bound->least >= far || bound->most <= -far))
        return bound->least > 0 ? high : low;
    if (bound->least >= 0)
        return om_dim_min(at->dims, bound, high);
    return bound->most < 0 ? om_dim_max(at->dims, om_dim_add(at->dims, bound, size), low) : NULL;
}

static cut cut_axis(om_infer *at, om_dim size, om_dim start, om_dim end, om_dim step) {
    if (!om_dim_fixed(step) || step->number == 0 || step->number == INT64_MIN)
        return (cut){0};
    om_dim zero = om_number(at, 0);
    bool back = step->number < 0;
    // Backwards, ONNX Runtime reads the largest numbers as "to the front" and ONNX as "nothing".
    if (back && om_dim_whole(end) && end->most >= INT32_MAX && om_dim_fixed(end))
        return (cut){0};
    om_dim first = place(at, start, size, back ? -1 : 0),
           last = place(at, end, size, back ? -1 : 0);
    // A backward start before the front means the first element, if there is one.
    if (back && first && first != om_dim_affine(at->dims, size, 1, -1))
        first = om_dim_min(at->dims, om_dim_max(at->dims, first, zero),
                           om_dim_affine(at->dims, size, 1, -1));
    om_dim span = back ? om_dim_sub(at->dims, first, last) : om_dim_sub(at->dims, last, first);
    if (!back && om_dim_whole(start) && start->most < 0 && last == size)
        span = om_dim_min(at->dims, om_dim_affine(at->dims, start, -1, 0), size);
    om_dim stride = om_number(at, back ? -step->number : step->number);
    span = om_dim_max(at->dims, span, zero);
    if (om_dim_fixed(span) && stride->number >= span->number)
        return (cut){first, om_number(at, span->number > 0)};
    return (cut){first, om_dim_ceil_div(at->dims, span, stride)};
}

static bool same_length(om_infer *at, const om_list *starts, const om_list *other,
                        const char *other_is) {
    if (other->absent || other->count < 0)
        return other->absent;
    return om_need_equal(at, starts->fixed && other->fixed ? OM_FAILS_ALL : OM_FAILS_RUN,
                         om_number(at, starts->count), "starts", om_number(at, other->count),
                         other_is) != NULL;
}

void om_rule_slice(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_RUN, 0, 1, OM_MAX_SHAPE_RANK);
    om_list starts, ends, list, steps;
    om_need_vector(at, OM_FAILS_RUN, 1);
    om_need_vector(at, OM_FAILS_RUN, 2);
    for (size_t i = 3; i <= 4; i++)
        om_need_vector(at, OM_FAILS_RUN, i);
    om_in_list(at, "starts", 1, &starts);
    om_in_list(at, "ends", 2, &ends);
    om_in_list(at, "axes", 3, &list);
    om_in_list(at, NULL, 4, &steps);
    if (!x)
        return;
    om_give_rank(at, 0, x->rank);
    bool known = starts.count >= 0 && !ends.absent && same_length(at, &starts, &ends, "ends") &&
                 same_length(at, &starts, &list, "axes") &&
                 same_length(at, &starts, &steps, "steps");
    if (list.absent) {
        list.count = starts.count;
        list.fixed = starts.count >= 0;
        for (int i = 0; i < list.count; i++)
            list.items[i] = om_number(at, i);
    }
    int axes[OM_MAX_FOLDED];
    if (!om_need_axes(at, starts.fixed && ends.fixed ? OM_FAILS_ALL : OM_FAILS_RUN, &list, x->rank,
                      axes) ||
        (at->observer && !(starts.fixed && ends.fixed && steps.fixed)))
        return;

    om_sizes sizes;
    om_copy_sizes(sizes, x);
    int64_t strides[OM_MAX_SHAPE_RANK] = {0}, start = 0;
    bool folds = x->data != NULL;
    if (folds)
        om_strides(x, strides);
    for (int i = 0; i < list.count; i++) {
        om_dim step = !known ? NULL : steps.absent ? om_number(at, 1) : steps.items[i];
        if (om_dim_is(step, 0))
            om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_ALL, " has a step of 0");
        om_need_true_size(at, OM_FAILS_LOAD, sizes[axes[i]]);
        cut part =
            known ? cut_axis(at, sizes[axes[i]], starts.items[i], ends.items[i], step) : (cut){0};
        sizes[axes[i]] = part.length;
        folds &= om_dim_fixed(part.first) && om_dim_fixed(part.length);
        if (folds) {
            start += part.first->number * strides[axes[i]];
            strides[axes[i]] *= part.length->number > 1 ? step->number : 0;
        }
    }
    if (folds)
        om_give_view(at, 0, x->rank, sizes, x, start, strides);
    else
        om_give(at, 0, x->rank, sizes);
}
