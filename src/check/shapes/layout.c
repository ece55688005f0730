// Operators that move, join, cut, repeat or pad elements.
#include "check/shapes/rule.h"

void om_rule_transpose(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list perm;
    om_in_list(at, "perm", SIZE_MAX, &perm);
    if (!x) {
        if (perm.count > 0 && !at->observer)
            om_give_rank(at, 0, perm.count);
        return;
    }
    int axes[OM_MAX_FOLDED];
    for (int i = 0; i < x->rank; i++)
        axes[i] = x->rank - 1 - i;
    if (!perm.absent) {
        if (!om_need_axes(at, OM_FAILS_ALL, &perm, x->rank, axes))
            return;
        for (int i = 0; i < perm.count; i++)
            if (perm.items[i]->number < 0)
                om_refuse(at, OM_CODE_BAD_AXIS, OM_FAILS_ALL, "'s perm %s has a negative axis",
                          om_sizes_text(at->ctx, perm.count, perm.items));
        if (perm.count != x->rank) {
            om_refuse(at, OM_CODE_BAD_AXIS, OM_FAILS_RUN,
                      "'s perm %s does not list all %d axes of its input",
                      om_sizes_text(at->ctx, perm.count, perm.items), x->rank);
            return;
        }
    }
    om_sizes sizes;
    int64_t own[OM_MAX_SHAPE_RANK], strides[OM_MAX_SHAPE_RANK];
    if (x->data)
        om_strides(x, own);
    for (int i = 0; i < x->rank; i++) {
        sizes[i] = x->dims[axes[i]];
        strides[i] = x->data ? own[axes[i]] : 0;
    }
    om_give_view(at, 0, x->rank, sizes, x, 0, strides);
}

// ONNX Runtime skips an empty operand whatever its other sizes.
static bool is_empty(const om_shape *x) {
    for (int i = 0; i < x->rank; i++)
        if (om_dim_is(x->dims[i], 0))
            return true;
    return false;
}

// The rank that Concat's operands have, or -1. Scalars among lists count as lists of one.
static int concat_rank(om_infer *at) {
    const om_shape *first = NULL;
    int highest = -1;
    for (uint32_t i = 0; i < at->node->input_count; i++)
        if (om_in(at, i) && om_in(at, i)->rank > highest)
            highest = (first = om_in(at, i))->rank;
    int64_t axis = om_attr_int(at->node, "axis", 1);
    bool lists = highest <= 1 && (axis == 0 || axis == -1);
    for (uint32_t i = 0; i < at->node->input_count; i++) {
        const om_shape *x = om_in(at, i);
        if (lists) {
            om_need_vector(at, OM_FAILS_ALL, i);
        } else if (x && first && x->rank != highest) {
            om_refuse(at, OM_CODE_WRONG_RANK, OM_FAILS_ALL,
                      " joins tensors with different numbers of dimensions: %s and %s",
                      om_sizes_text(at->ctx, first->rank, first->dims),
                      om_sizes_text(at->ctx, x->rank, x->dims));
            return -1;
        }
    }
    return lists && highest == 0 ? 1 : highest;
}

static void give_joined(om_infer *at, int rank, const om_dim *sizes, int axis) {
    int count = at->refused ? -1 : om_small_count(rank, sizes), filled = 0;
    int rows = count > 0 ? om_small_count(axis, sizes) : 0;
    om_dim data[OM_MAX_FOLDED];
    for (int row = 0; row < rows; row++) {
        for (uint32_t i = 0; i < at->node->input_count; i++) {
            const om_shape *x = om_in(at, i);
            int width = om_small_count(x->rank, x->dims) / rows;
            for (int j = 0; j < width && filled < count; j++)
                data[filled++] = x->data ? x->data[row * width + j] : NULL;
        }
    }
    om_give_data(at, 0, rank, sizes, filled == count ? data : NULL);
}

void om_rule_concat(om_infer *at) {
    int rank = concat_rank(at);
    int axis =
        rank < 0 ? -1 : om_need_axis(at, OM_FAILS_ALL, om_attr_int(at->node, "axis", 1), rank);
    if (axis < 0)
        return;
    om_dim sizes[OM_MAX_SHAPE_RANK] = {0}, total = om_number(at, 0);
    for (uint32_t i = 0; at->observer && i < at->node->input_count; i++)
        om_need_true_size(at, OM_FAILS_NEW_LOAD, om_size(om_in(at, i), axis));
    bool any_empty = false;
    for (uint32_t i = 0; i < at->node->input_count; i++) {
        const om_shape *x = om_in(at, i);
        total = om_dim_add(at->dims, total, x && !x->rank ? om_number(at, 1) : om_size(x, axis));
        any_empty |= x && is_empty(x);
        for (int j = 0; x && j < x->rank; j++) {
            if (j != axis && om_sizes_differ(at, sizes[j], x->dims[j])) {
                om_refuse(at, OM_CODE_SHAPE_MISMATCH, any_empty ? OM_FAILS_LOAD : OM_FAILS_ALL,
                          " joins along axis %d, but its inputs also differ on axis %d: %s and %s",
                          axis, j, om_text_of(at, sizes[j]), om_text_of(at, x->dims[j]));
                om_give_rank(at, 0, rank);
                return;
            }
            if (!sizes[j] || om_dim_fixed(x->dims[j]))
                sizes[j] = x->dims[j];
        }
    }
    sizes[axis] = total;
    give_joined(at, rank, sizes, axis);
}

// Checks the list of parts, and says whether to believe it.
static bool parts_fit(om_infer *at, const om_list *parts, om_dim whole) {
    om_dim total = om_number(at, 0);
    for (int i = 0; i < parts->count; i++)
        total = om_dim_add(at->dims, total, parts->items[i]);
    om_need_equal(at, om_fails_if_fixed(parts), om_number(at, parts->count), "sizes in its split",
                  om_number(at, at->node->output_count), "outputs");
    om_need_equal(at, OM_FAILS_ALL, total, "entries in all its parts", whole, "along its axis");
    return !at->refused;
}

void om_rule_split(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list parts;
    om_need_vector(at, OM_FAILS_RUN, 1);
    om_in_list(at, "split", 1, &parts);
    int axis = x ? om_need_axis(at, OM_FAILS_ALL, om_attr_int(at->node, "axis", 0), x->rank) : -1;
    if (axis < 0)
        return;
    uint32_t outputs = at->node->output_count;
    om_dim whole = x->dims[axis], count = om_number(at, outputs), even = NULL, last = NULL;
    bool listed = parts.count > 0 && parts_fit(at, &parts, whole);
    if (parts.count == 0 && om_since(at) < 18) {
        even = last =
            om_need_multiple(at, OM_FAILS_ALL, whole, "entries along its axis", count, "outputs");
    } else if (parts.count == 0 && om_need_equal(at, OM_FAILS_RUN, om_attr_size(at, "num_outputs"),
                                                 "as num_outputs", count, "outputs")) {
        even = om_dim_ceil_div(at->dims, whole, count);
        last = om_dim_sub(at->dims, whole, om_dim_affine(at->dims, even, (int64_t)outputs - 1, 0));
    }
    om_sizes sizes;
    om_copy_sizes(sizes, x);
    int64_t strides[OM_MAX_SHAPE_RANK] = {0}, start = 0;
    if (x->data)
        om_strides(x, strides);
    for (uint32_t i = 0; i < outputs; i++) {
        sizes[axis] = listed ? parts.items[i] : i + 1 < outputs ? even : last;
        if (om_small_count(1, &sizes[axis]) < 0)
            start = -1;
        if (start < 0) {
            om_give(at, i, x->rank, sizes);
        } else {
            om_give_view(at, i, x->rank, sizes, x, start, strides);
            start += sizes[axis]->number * strides[axis];
        }
    }
}

void om_rule_expand(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list target;
    om_in_list(at, NULL, 1, &target);
    if (om_in(at, 1))
        om_need_vector(at, om_in(at, 1)->data ? OM_FAILS_NEW_LOAD : OM_FAILS_LOAD, 1);
    if (!x || target.count < 0)
        return;
    for (int i = 0; i < target.count; i++) {
        if (om_dim_fixed(target.items[i]) && target.items[i]->number < 0)
            om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_RUN,
                      "'s shape %s has a negative size; ONNX keeps a size with 1, not with -1",
                      om_sizes_text(at->ctx, target.count, target.items));
        target.items[i] = om_as_size(target.items[i]);
    }
    om_sizes sizes;
    int rank = om_need_broadcast(at, OM_FAILS_ALL, sizes, om_copy_sizes(sizes, x), target.items,
                                 target.count);
    int64_t strides[OM_SIZES_ROOM] = {0};
    if (x->data) {
        om_strides(x, strides + rank - x->rank);
        for (int i = 1; i <= x->rank; i++)
            strides[rank - i] *= !om_dim_is(om_size(x, -i), 1);
    }
    om_give_view(at, 0, rank, sizes, x, 0, strides);
}

void om_rule_tile(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    if (om_since(at) < 6)
        return;
    om_list repeats;
    om_need_vector(at, om_fails_if_constant(at, 1), 1);
    om_in_list(at, NULL, 1, &repeats);
    if (!x || repeats.count < 0) {
        om_give_rank(at, 0, x ? x->rank : at->observer ? -1 : repeats.count);
        return;
    }
    if (!om_need_equal(at, om_fails_if_fixed(&repeats), om_number(at, repeats.count), "repeats",
                       om_number(at, x->rank), "dimensions in its input"))
        return;
    om_sizes sizes;
    for (int i = 0; i < x->rank; i++) {
        if (repeats.items[i] && !om_as_size(repeats.items[i]))
            om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_NEW_ALL, " is to repeat axis %d %s times", i,
                      om_text_of(at, repeats.items[i]));
        sizes[i] = om_dim_mul(at->dims, x->dims[i], repeats.items[i]);
    }
    int count = x->rank == 1 && x->data ? om_small_count(1, sizes) : -1;
    om_dim data[OM_MAX_FOLDED];
    for (int i = 0; i < count; i++)
        data[i] = x->data[i % x->count];
    om_give_data(at, 0, x->rank, sizes, count >= 0 ? data : NULL);
}

// A padded list is how exporters lengthen a list of sizes.
static void give_padded(om_infer *at, const om_shape *x, const om_dim *sizes, om_dim before) {
    bool plain = om_since(at) >= 11 && x->rank == 1 && x->data && om_small_count(1, &before) >= 0 &&
                 om_str_is(om_attr_string(at->node, "mode", "constant"), "constant");
    int count = plain ? om_small_count(1, sizes) : -1;
    om_dim data[OM_MAX_FOLDED];
    om_dim fill = om_node_input(at->node, 2) ? om_in_number(at, 2) : om_number(at, 0);
    for (int i = 0; i < count; i++) {
        int64_t from = i - before->number;
        data[i] = from >= 0 && from < x->count ? x->data[from] : fill;
    }
    om_give_data(at, 0, x->rank, sizes, count >= 0 ? data : NULL);
}

void om_rule_pad(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list pads, list;
    if (om_in(at, 1) && om_in(at, 1)->data)
        om_need_vector(at, OM_FAILS_LOAD, 1);
    om_need_single(at, OM_FAILS_RUN, 2);
    om_in_list(at, om_since(at) < 2 ? "paddings" : "pads", 1, &pads);
    om_in_list(at, NULL, 3, &list);
    if (!x)
        return;
    om_give_rank(at, 0, x->rank);
    int axes[OM_MAX_FOLDED], count = list.absent ? x->rank : list.count;
    for (int i = 0; i < x->rank; i++)
        axes[i] = i;
    if (!om_need_axes(at, OM_FAILS_ALL, &list, x->rank, axes))
        return;
    bool known =
        pads.count >= 0 && om_need_equal(at, om_fails_if_fixed(&pads), om_number(at, pads.count),
                                         "pads", om_number(at, 2 * (int64_t)count), "ends to pad");
    om_sizes sizes;
    om_copy_sizes(sizes, x);
    for (int i = 0; i < count; i++) {
        om_dim more = known ? om_dim_add(at->dims, pads.items[i], pads.items[count + i]) : NULL;
        om_dim size = sizes[axes[i]] = om_dim_add(at->dims, sizes[axes[i]], more);
        if (size && size->most < 0)
            om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_RUN, " removes more than axis %d holds",
                      axes[i]);
    }
    give_padded(at, x, sizes, known && count ? pads.items[0] : NULL);
}

// The bits that a group of codes takes, or 0.
static int64_t group_bits(const om_node *node, int64_t group) {
    int64_t radix = om_attr_int(node, "radix", 0), states = 1, bits = 0;
    if (radix < 2)
        return om_attr_int(node, "bits", 0);
    for (int64_t i = 0; i < group; i++)
        if (om_mul_overflows(states, radix, &states))
            return 0;
    while ((states - 1) >> bits)
        bits++;
    return bits;
}

void om_rule_pack(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    int axis = x ? om_need_axis(at, OM_FAILS_ALL, om_attr_int(at->node, "axis", -1), x->rank) : -1;
    if (axis < 0)
        return;
    om_sizes sizes;
    om_copy_sizes(sizes, x);
    if (at->node->op == OM_OP_Unpack) {
        sizes[axis] = om_in_number(at, 1);
    } else {
        int64_t group = om_attr_int(at->node, "group_size", 1), bits = group_bits(at->node, group);
        int64_t word = om_attr_int(at->node, "output_type", OM_UINT8) == OM_UINT32 ? 32 : 8;
        om_dim groups = om_dim_ceil_div(at->dims, sizes[axis], om_number(at, group));
        om_dim total = bits > 0 ? om_dim_affine(at->dims, groups, bits, 0) : NULL;
        sizes[axis] = om_dim_ceil_div(at->dims, total, om_number(at, word));
    }
    om_give(at, 0, x->rank, sizes);
}
