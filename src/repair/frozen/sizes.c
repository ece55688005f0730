// Nodes that work out sizes at run time. A size is read from a tensor that has it where there is
// one, and nothing is made twice in a scope.
#include "repair/frozen/table.h"

enum { KEY_SHAPE = 1, KEY_INTS, KEY_SIZE, KEY_LIST, KEY_NUMBER };

static void *find_in_scope(const om_size_maker *maker, const om_map *map, uint64_t key) {
    void *found = NULL;
    for (const om_graph *graph = maker->site.graph; graph && !found;
         graph = graph->owner ? graph->owner->graph : NULL)
        found = om_map_get_id(map, om_key(key, (uintptr_t)graph));
    return found;
}

om_value *om_made(const om_size_maker *maker, uint64_t key) {
    return find_in_scope(maker, &maker->made, key);
}

om_value *om_keep_made(om_size_maker *maker, uint64_t key, om_value *value) {
    *om_map_slot_id(maker->t->ctx, &maker->made, om_key(key, (uintptr_t)maker->site.graph)) = value;
    return value;
}

void om_add_source(om_size_maker *maker, om_value *value) {
    const om_shape *shape = value ? value->shape : NULL;
    for (int i = 0; shape && !shape->sequence && om_type_is_tensor(value->type) && i < shape->rank;
         i++) {
        if (om_dim_fixed(shape->dims[i]))
            continue;
        void **slot = om_map_slot_id(maker->t->ctx, &maker->sources,
                                     om_key(shape->dims[i]->id, (uintptr_t)value->graph));
        if (!*slot)
            *slot = value;
    }
}

om_value *om_make_ints(om_size_maker *maker, const int64_t *ints, int count) {
    uint64_t key =
        om_key(KEY_INTS, om_hash((om_str){(const char *)ints, (size_t)count * sizeof *ints}));
    om_value *made = om_made(maker, key);
    return made ? made : om_keep_made(maker, key, om_emit_ints(maker->site, ints, (size_t)count));
}

static om_value *make_int(om_size_maker *maker, int64_t number) {
    return om_make_ints(maker, &number, 1);
}

static om_value *combine(om_size_maker *maker, const char *op_type, om_value *a, om_value *b) {
    return a && b ? om_emit(maker->site, op_type, OM_INT64, OM_IN(a, b)) : NULL;
}

// Min and Max take integers only from opset 12 on.
om_value *om_make_extreme(om_size_maker *maker, om_value *a, om_value *b, bool greater) {
    if (!a || !b)
        return NULL;
    om_value *less = om_emit(maker->site, "Less", OM_BOOL, OM_IN(a, b));
    return om_emit(maker->site, "Where", OM_INT64, OM_IN(less, greater ? b : a, greater ? a : b));
}

static om_value *read_size(om_size_maker *maker, om_value *source, om_dim size) {
    uint64_t key = om_key(KEY_SHAPE, source->id);
    om_value *shape = om_made(maker, key);
    if (!shape)
        shape = om_keep_made(maker, key, om_emit(maker->site, "Shape", OM_INT64, OM_IN(source)));
    int axis = 0;
    while (source->shape->dims[axis] != size)
        axis++;
    return combine(maker, "Gather", shape, make_int(maker, axis));
}

static om_value *make_sum(om_size_maker *maker, om_dim sum) {
    om_value *total = sum->number ? make_int(maker, sum->number) : NULL;
    for (int i = 0; i < sum->term_count; i++) {
        const om_term *term = &sum->terms[i];
        om_value *product = om_make_size(maker, term->factors[0]);
        for (int j = 1; j < OM_MAX_FACTORS && term->factors[j]; j++)
            product = combine(maker, "Mul", product, om_make_size(maker, term->factors[j]));
        if (term->scale != 1)
            product = combine(maker, "Mul", product, make_int(maker, term->scale));
        if (!product)
            return NULL;
        total = total ? combine(maker, "Add", product, total) : product;
    }
    return total;
}

static om_value *work_out(om_size_maker *maker, om_dim size) {
    om_value *source = find_in_scope(maker, &maker->sources, size->id);
    if (source)
        return read_size(maker, source, size);
    if (size->kind == OM_DIM_SUM)
        return make_sum(maker, size);
    if (size->kind < OM_DIM_QUOTIENT || size->kind > OM_DIM_BROADCAST)
        return NULL;
    om_value *left = om_make_size(maker, size->left), *right = om_make_size(maker, size->right);
    return size->kind == OM_DIM_QUOTIENT
               ? combine(maker, "Div", left, right)
               : om_make_extreme(maker, left, right, size->kind != OM_DIM_MIN);
}

om_value *om_make_size(om_size_maker *maker, om_dim size) {
    if (!om_dim_whole(size))
        return NULL;
    if (om_dim_fixed(size))
        return make_int(maker, size->number);
    uint64_t key = om_key(KEY_SIZE, size->id);
    om_value *made = om_made(maker, key);
    return made ? made : om_keep_made(maker, key, work_out(maker, size));
}

om_value *om_make_list(om_size_maker *maker, const om_dim *sizes, int count, om_value *old) {
    uint64_t key = KEY_LIST;
    for (int i = 0; i < count; i++)
        key = om_key(key, sizes[i] ? sizes[i]->id : (uintptr_t)old);
    om_value *made = om_made(maker, key), *parts[OM_MAX_FOLDED];
    if (made)
        return made;
    size_t part_count = 0;
    for (int i = 0; i < count || !part_count;) {
        int64_t ints[OM_MAX_FOLDED];
        int run = 0;
        for (; i < count && om_dim_fixed(sizes[i]); i++)
            ints[run++] = sizes[i]->number;
        if (run || i >= count)
            made = om_make_ints(maker, ints, run);
        else if (sizes[i++])
            made = om_make_size(maker, sizes[i - 1]);
        else
            made = combine(maker, "Gather", old, make_int(maker, i - 1));
        if (!made)
            return NULL;
        parts[part_count++] = made;
    }
    if (part_count > 1) {
        made = om_emit(maker->site, "Concat", OM_INT64, parts, part_count);
        om_node_set_attr(made->producer, "axis", OM_ATTR_INT)->i = 0;
    }
    return om_keep_made(maker, key, made);
}

om_value *om_make_reshape(om_size_maker *maker, om_value *value, const om_dim *sizes, int count) {
    om_value *list = value ? om_make_list(maker, sizes, count, NULL) : NULL;
    return list ? om_emit(maker->site, "Reshape", value->type, OM_IN(value, list)) : NULL;
}

om_value *om_make_number(om_size_maker *maker, om_dim size, om_elem elem, int rank) {
    uint64_t key =
        om_key(om_key(KEY_NUMBER, size ? size->id : 0), (uint64_t)elem << 8 | (uint64_t)rank);
    om_value *made = om_made(maker, key);
    if (made)
        return made;
    om_dim ones[OM_MAX_SHAPE_RANK];
    for (int i = 0; i < rank; i++)
        ones[i] = om_dim_int(maker->t->dims, 1);
    made = om_make_size(maker, size);
    if (rank != 1)
        made = om_make_reshape(maker, made, ones, rank);
    return made ? om_keep_made(maker, key, om_emit_cast(maker->site, made, elem)) : NULL;
}
