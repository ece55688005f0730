// Operators that read or write elements by index.
#include "check/shapes/rule.h"

// A constant list of indices is checked up to this length.
enum { MAX_CHECKED_INDICES = 1 << 16 };

static void need_in_range(om_infer *at, om_dim index, om_dim size, int axis) {
    if (om_dim_less(at->dims, index, size) != OM_NO &&
        (!index || index->least >= 0 ||
         om_dim_less(at->dims, index, om_dim_affine(at->dims, size, -1, 0)) != OM_YES))
        return;
    om_refuse(at, OM_CODE_INDEX_OUT_OF_RANGE, OM_FAILS_RUN,
              "'s index %s is out of range for axis %d, whose size is %s", om_text_of(at, index),
              axis, om_text_of(at, size));
}

// The indices of input 1 take turns among the `axes` axes of `x` from `first_axis` on.
static void need_indices(om_infer *at, const om_shape *x, int first_axis, int axes) {
    const om_shape *indices = om_in(at, 1);
    if (!indices || axes == 0 || at->observer)
        return;
    for (int i = 0; indices->data && i < indices->count; i++)
        need_in_range(at, indices->data[i], x->dims[first_axis + i % axes], first_axis + i % axes);
    const om_tensor *tensor = indices->data ? NULL : om_value_tensor(at->node->inputs[1]);
    om_numbers numbers;
    if (!tensor || om_type_kind(tensor->elem) != OM_KIND_INTEGER || at->visits_left < 0 ||
        !om_tensor_read(at->ctx, tensor, MAX_CHECKED_INDICES, &numbers))
        return;
    at->visits_left -= (int64_t)numbers.count / 16;
    for (size_t i = 0; i < numbers.count && !at->refused; i++) {
        int axis = first_axis + (int)(i % (size_t)axes);
        om_dim size = x->dims[axis];
        if (om_dim_fixed(size) &&
            (numbers.ints[i] >= size->number || numbers.ints[i] < -size->number))
            need_in_range(at, om_number(at, numbers.ints[i]), size, axis);
    }
}

static int data_axis(om_infer *at, unsigned fails, const om_shape *x) {
    return x ? om_need_axis(at, fails, om_attr_int(at->node, "axis", 0), x->rank) : -1;
}

// The element of a folded `x` at `index` along an axis of `size`, in runs of `inner` elements.
static om_dim pick(const om_shape *x, int64_t row, om_dim index, int64_t size, int64_t inner,
                   int64_t within) {
    if (!om_dim_fixed(index) || index->number < -size || index->number >= size)
        return NULL;
    int64_t position = index->number < 0 ? index->number + size : index->number;
    return x->data[(row * size + position) * inner + within];
}

void om_rule_gather(om_infer *at) {
    const om_shape *x = om_in(at, 0), *indices = om_in(at, 1);
    int axis = data_axis(at, indices ? OM_FAILS_ALL : OM_FAILS_RUN, x);
    if (axis < 0 || !indices)
        return;
    need_indices(at, x, axis, 1);
    om_sizes sizes;
    int rank = 0;
    for (int i = 0; i < axis; i++)
        sizes[rank++] = x->dims[i];
    rank += om_copy_sizes(sizes + rank, indices);
    for (int i = axis + 1; i < x->rank; i++)
        sizes[rank++] = x->dims[i];

    int count = x->data && x->count && indices->data ? om_small_count(rank, sizes) : -1;
    int inner = om_small_count(x->rank - axis - 1, x->dims + axis + 1);
    om_dim data[OM_MAX_FOLDED];
    for (int i = 0; i < count; i++)
        data[i] = pick(x, i / inner / indices->count, indices->data[i / inner % indices->count],
                       x->dims[axis]->number, inner, i % inner);
    om_give_data(at, 0, rank, sizes, count >= 0 ? data : NULL);
}

// The indices of GatherElements and ScatterElements lie within the data on every other axis.
static void need_element_indices(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    int axis = data_axis(at, OM_FAILS_RUN, x);
    const om_shape *indices = axis < 0 ? NULL : om_need_rank(at, OM_FAILS_RUN, 1, x->rank, x->rank);
    if (!indices)
        return;
    for (int i = 0; i < x->rank; i++)
        if (i != axis && om_dim_less(at->dims, x->dims[i], indices->dims[i]) == OM_YES)
            om_refuse(at, OM_CODE_SHAPE_MISMATCH, OM_FAILS_RUN,
                      "'s indices have size %s on axis %d, where its data has only %s",
                      om_text_of(at, indices->dims[i]), i, om_text_of(at, x->dims[i]));
    need_indices(at, x, axis, 1);
}

void om_rule_gather_elements(om_infer *at) {
    need_element_indices(at);
    om_give_like(at, 0, om_in(at, 1));
}

void om_rule_scatter_elements(om_infer *at) {
    const om_shape *x = om_in(at, 0), *indices = om_in(at, 1), *updates = om_in(at, 2);
    need_element_indices(at);
    if (indices)
        om_need_shape(at, OM_FAILS_RUN, 2, indices->rank, indices->dims);
    om_give_like(at, 0, x);
    // Exporters replace one size of a shape this way.
    if (at->refused || !x || x->rank != 1 || !x->data || !indices || !indices->data || !updates ||
        !om_str_is(om_attr_string(at->node, "reduction", "none"), "none"))
        return;
    om_dim data[OM_MAX_FOLDED];
    memcpy(data, x->data, (size_t)x->count * sizeof *data);
    for (int i = 0; i < indices->count; i++) {
        om_dim index = indices->data[i];
        if (!om_dim_fixed(index) || index->number < -x->count || index->number >= x->count)
            return;
        data[index->number + (index->number < 0 ? x->count : 0)] =
            updates->data ? updates->data[i] : NULL;
    }
    om_give_data(at, 0, 1, x->dims, data);
}

// The shape of the slices that the index tuples of input 1 name. Returns its rank, or -1.
static int slices_shape(om_infer *at, unsigned fails, int64_t batch, om_sizes sizes) {
    const om_shape *x = om_need_rank(at, fails, 0, 1, OM_MAX_SHAPE_RANK);
    const om_shape *indices = om_need_rank(at, fails, 1, 1, OM_MAX_SHAPE_RANK);
    om_dim width = om_size(indices, -1);
    if (!x || !om_dim_fixed(width) || batch < 0)
        return -1;
    batch = batch < x->rank ? batch : x->rank;
    if (width->number < 1 && at->node->op == OM_OP_GatherND) {
        om_refuse(at, OM_CODE_SHAPE_MISMATCH, OM_FAILS_NEW_LOAD, "'s indices have no coordinates");
        return -1;
    }
    if (width->number < 0)
        return -1;
    if (width->number > x->rank - batch) {
        om_refuse(at, OM_CODE_SHAPE_MISMATCH, fails,
                  "'s indices have %s coordinates each, but its data has only %d axes to index",
                  om_text_of(at, width), x->rank - (int)batch);
        return -1;
    }
    need_indices(at, x, (int)batch, (int)width->number);
    int rank = om_copy_sizes(sizes, indices) - 1;
    for (int64_t i = batch + width->number; i < x->rank; i++)
        sizes[rank++] = x->dims[i];
    return rank;
}

void om_rule_gather_nd(om_infer *at) {
    om_sizes sizes;
    om_give(at, 0, slices_shape(at, OM_FAILS_ALL, om_attr_int(at->node, "batch_dims", 0), sizes),
            sizes);
}

void om_rule_scatter_nd(om_infer *at) {
    om_sizes sizes;
    int rank = slices_shape(at, OM_FAILS_RUN, 0, sizes);
    if (rank >= 0)
        om_need_shape(at, OM_FAILS_RUN, 2, rank, sizes);
    om_rule_same(at);
}

void om_rule_tensor_scatter(om_infer *at) {
    const om_shape *cache = om_in(at, 0);
    om_give_like(at, 0, cache);
    int axis =
        cache ? om_need_axis(at, OM_FAILS_NEW_ALL, om_attr_int(at->node, "axis", -2), cache->rank)
              : -1;
    if (axis == 0)
        om_refuse(at, OM_CODE_BAD_AXIS, OM_FAILS_NEW_ALL, " cannot write along its batch axis");
    if (axis <= 0)
        return;
    om_sizes sizes;
    om_copy_sizes(sizes, cache);
    sizes[axis] = NULL;
    om_need_shape(at, OM_FAILS_ALL, 1, cache->rank, sizes);
    om_need_shape(at, OM_FAILS_ALL, 2, 1, cache->dims);
}

void om_rule_reverse_sequence(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 2, OM_MAX_SHAPE_RANK);
    om_need_vector(at, OM_FAILS_ALL, 1);
    om_need_equal(at, OM_FAILS_RUN, om_size(om_in(at, 1), 0), "lengths",
                  om_size(x, om_attr_int(at->node, "batch_axis", 1) != 0), "sequences");
    om_give_like(at, 0, x);
}
