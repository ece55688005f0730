#include "ir/shape.h"

// Longer float tensors are weights, not scales or regions.
enum { MAX_FOLDED_FLOATS = 10 };

// A shape's identity, which also stores its arrays: the sizes, then the elements or the items.
typedef struct packed {
    om_dim length;
    int16_t rank, count;
    int16_t sequence, has_contents;
    const void *slots[OM_MAX_SHAPE_RANK + OM_MAX_FOLDED];
} packed;

static const om_shape *intern(om_dims *dims, om_shape draft) {
    const void *contents = draft.sequence ? (const void *)draft.items : (const void *)draft.data;
    size_t rank = draft.rank > 0 ? (size_t)draft.rank : 0;
    size_t count = contents ? (size_t)draft.count : 0;
    packed key;
    key.length = draft.length;
    key.rank = draft.rank;
    key.count = (int16_t)count;
    key.sequence = draft.sequence;
    key.has_contents = (int16_t)(contents != NULL);
    if (rank)
        memcpy(key.slots, draft.dims, rank * sizeof(void *));
    if (count)
        memcpy(key.slots + rank, contents, count * sizeof(void *));
    size_t size = offsetof(packed, slots) + (rank + count) * sizeof(void *);
    om_shape *shape = om_map_get(&dims->shapes, (om_str){(const char *)&key, size});
    if (shape)
        return shape;

    const char *stored = om_copy(dims->ctx, &key, 1, size);
    const void *slots = stored + offsetof(packed, slots);
    shape = om_copy(dims->ctx, &draft, 1, sizeof draft);
    shape->count = key.count;
    shape->dims = slots;
    shape->data = contents && !draft.sequence ? shape->dims + rank : NULL;
    shape->items = contents && draft.sequence ? (const om_shape *const *)slots + rank : NULL;
    *om_map_slot(dims->ctx, &dims->shapes, (om_str){stored, size}) = shape;
    return shape;
}

int om_small_count(int rank, const om_dim *sizes) {
    int64_t count = 1;
    for (int i = 0; i < rank; i++) {
        if (!om_dim_fixed(sizes[i]) || sizes[i]->number < 0 || sizes[i]->number > OM_MAX_FOLDED)
            return -1;
        count *= sizes[i]->number;
        if (count > OM_MAX_FOLDED)
            return -1;
    }
    return (int)count;
}

const om_shape *om_shape_tensor(om_dims *dims, int rank, const om_dim *sizes, const om_dim *data) {
    if (rank < 0 || rank > OM_MAX_SHAPE_RANK)
        return NULL;
    int count = data ? om_small_count(rank, sizes) : -1;
    bool informative = count == 0;
    for (int i = 0; i < count && !informative; i++)
        informative = data[i] != NULL;
    return intern(dims, (om_shape){.dims = sizes,
                                   .data = informative ? data : NULL,
                                   .rank = (int16_t)rank,
                                   .count = (int16_t)count});
}

const om_shape *om_shape_nothing(om_dims *dims) {
    return intern(dims, (om_shape){.rank = OM_RANK_NOTHING});
}

static om_shape sequence_of(const om_shape *element, om_dim length) {
    om_shape draft = {.length = length, .rank = OM_RANK_UNKNOWN, .sequence = true};
    if (element && !element->sequence) {
        draft.rank = element->rank;
        draft.dims = element->dims;
    }
    return draft;
}

const om_shape *om_shape_sequence(om_dims *dims, const om_shape *element, om_dim length) {
    return intern(dims, sequence_of(element, length));
}

const om_shape *om_shape_of_items(om_dims *dims, const om_shape *const *items, int count) {
    const om_shape *common = om_shape_nothing(dims);
    for (int i = 0; i < count; i++)
        common = om_shape_join(dims, common, items[i]);
    om_shape draft = sequence_of(common, om_dim_int(dims, count));
    if (count <= OM_MAX_FOLDED) {
        draft.items = items;
        draft.count = (int16_t)count;
    }
    return intern(dims, draft);
}

const om_shape *om_shape_element(om_dims *dims, const om_shape *shape) {
    if (!shape || (!shape->sequence && !shape->data))
        return shape;
    if (shape->rank == OM_RANK_NOTHING)
        return om_shape_nothing(dims);
    return om_shape_tensor(dims, shape->rank, shape->dims, NULL);
}

const om_shape *om_shape_of_tensor(om_dims *dims, const om_tensor *tensor) {
    if (!tensor || tensor->rank < 0 || tensor->rank > OM_MAX_SHAPE_RANK)
        return NULL;
    om_dim sizes[OM_MAX_SHAPE_RANK] = {0}, data[OM_MAX_FOLDED] = {0};
    for (int i = 0; i < tensor->rank; i++)
        sizes[i] = tensor->dims[i] < 0 ? NULL : om_dim_int(dims, tensor->dims[i]);
    bool floating = om_type_kind(tensor->elem) == OM_KIND_FLOATING;
    int count = om_small_count(tensor->rank, sizes);
    om_numbers numbers;
    if (count < 0 || (floating && (tensor->rank > 1 || count > MAX_FOLDED_FLOATS)) ||
        !om_tensor_read(dims->ctx, tensor, OM_MAX_FOLDED, &numbers))
        return om_shape_tensor(dims, tensor->rank, sizes, NULL);
    for (int i = 0; i < count; i++) {
        if (tensor->elem == OM_UINT64 && numbers.reals[i] >= 0x1p63)
            data[i] = NULL;
        else if (floating)
            data[i] = om_dim_real(dims, numbers.reals[i]);
        else
            data[i] = om_dim_int(dims, numbers.ints[i]);
    }
    return om_shape_tensor(dims, tensor->rank, sizes, data);
}

bool om_shapes_clash(const om_shape *a, const om_shape *b) {
    if (!a || !b || a->rank < 0 || b->rank < 0)
        return false;
    bool clash = a->rank != b->rank;
    for (int i = 0; !clash && i < a->rank; i++)
        clash = om_dim_fixed(a->dims[i]) && om_dim_fixed(b->dims[i]) && a->dims[i] != b->dims[i];
    return clash;
}

static void keep_common(om_dim *common, const om_dim *a, const om_dim *b, int count) {
    for (int i = 0; i < count; i++)
        common[i] = a[i] == b[i] ? a[i] : NULL;
}

static const om_shape *join_sequences(om_dims *dims, const om_shape *a, const om_shape *b) {
    if (a->items && b->items && a->count == b->count) {
        const om_shape *items[OM_MAX_FOLDED] = {0};
        for (int i = 0; i < a->count; i++)
            items[i] = om_shape_join(dims, a->items[i], b->items[i]);
        return om_shape_of_items(dims, items, a->count);
    }
    const om_shape *element =
        om_shape_join(dims, om_shape_element(dims, a), om_shape_element(dims, b));
    return om_shape_sequence(dims, element, a->length == b->length ? a->length : NULL);
}

const om_shape *om_shape_join(om_dims *dims, const om_shape *a, const om_shape *b) {
    if (a == b || !a || !b)
        return a == b ? a : NULL;
    if (a->sequence && b->sequence)
        return join_sequences(dims, a, b);
    if (!a->sequence && a->rank == OM_RANK_NOTHING)
        return b;
    if (!b->sequence && b->rank == OM_RANK_NOTHING)
        return a;
    if (a->sequence || b->sequence || a->rank != b->rank)
        return NULL;
    om_dim sizes[OM_MAX_SHAPE_RANK] = {0}, data[OM_MAX_FOLDED] = {0};
    keep_common(sizes, a->dims, b->dims, a->rank);
    bool both = a->data && b->data && a->count == b->count;
    if (both)
        keep_common(data, a->data, b->data, a->count);
    return om_shape_tensor(dims, a->rank, sizes, both ? data : NULL);
}

static om_dim if_older(om_dim dim, uint32_t last_id) {
    return dim && dim->newest_symbol <= last_id ? dim : NULL;
}

const om_shape *om_shape_forget(om_dims *dims, const om_shape *shape, uint32_t last_id) {
    if (!shape || shape->rank == OM_RANK_NOTHING)
        return shape;
    if (shape->items) {
        const om_shape *items[OM_MAX_FOLDED] = {0};
        for (int i = 0; i < shape->count; i++)
            items[i] = om_shape_forget(dims, shape->items[i], last_id);
        return om_shape_of_items(dims, items, shape->count);
    }
    om_dim sizes[OM_MAX_SHAPE_RANK] = {0}, data[OM_MAX_FOLDED] = {0};
    for (int i = 0; i < shape->rank; i++)
        sizes[i] = if_older(shape->dims[i], last_id);
    for (int i = 0; shape->data && i < shape->count; i++)
        data[i] = if_older(shape->data[i], last_id);
    const om_shape *tensor = om_shape_tensor(dims, shape->rank, sizes, shape->data ? data : NULL);
    return shape->sequence ? om_shape_sequence(dims, tensor, if_older(shape->length, last_id))
                           : tensor;
}

const om_shape *om_shape_name_unknowns(om_dims *dims, const om_shape *shape) {
    if (!shape || shape->sequence)
        return shape;
    om_dim sizes[OM_MAX_SHAPE_RANK] = {0};
    bool named = false;
    for (int i = 0; i < shape->rank; i++) {
        named |= !shape->dims[i];
        sizes[i] = shape->dims[i] ? shape->dims[i] : om_dim_symbol(dims, NULL, NULL);
    }
    return named ? om_shape_tensor(dims, shape->rank, sizes, NULL) : shape;
}
