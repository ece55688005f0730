// Expressions forget whether a merged axis is batch*length or length*batch. A Reshape that takes it
// apart again depends on that, so the walk remembers the latest merge of each size.
#include "repair/frozen/thaw.h"

#include <math.h>

enum { MOST_FACTORS = 12 };

typedef struct order {
    om_dim factors[MOST_FACTORS];
    int count;
} order;

// Without a record, what varies comes first.
static order order_of(om_thaw *t, om_dim size) {
    const order *const *cell = om_map_get_id(&t->walk.orders, size->id);
    if (cell && *cell)
        return **cell;
    if (size->kind != OM_DIM_SUM || size->term_count != 1 || size->number ||
        size->terms[0].scale < 1)
        return (order){{size}, 1};
    order found = {0};
    for (int i = 0; i < OM_MAX_FACTORS && size->terms[0].factors[i]; i++)
        found.factors[found.count++] = size->terms[0].factors[i];
    if (size->terms[0].scale > 1)
        found.factors[found.count++] = om_dim_int(t->dims, size->terms[0].scale);
    return found;
}

int om_pieces_of(om_thaw *t, int rank, const om_dim *sizes, om_piece *pieces) {
    int count = 0;
    double before = 1;
    for (int i = 0; i < rank; i++) {
        order found = order_of(t, sizes[i]);
        for (int j = 0; j < found.count; j++) {
            double traced = om_traced(t, found.factors[j]);
            if (count == OM_MAX_PIECES || !(traced >= 1))
                return -1;
            pieces[count++] = (om_piece){found.factors[j], traced, before, i};
            before *= traced;
        }
    }
    return count;
}

static void remember(om_thaw *t, om_map *map, om_dim size, const order *found) {
    void **slot = om_map_slot_id(t->ctx, map, size->id);
    if (!*slot)
        *slot = OM_NEW(t->ctx, const order *);
    om_set(t, *slot, om_copy(t->ctx, found, 1, sizeof *found));
}

static void keep(om_thaw *t, om_dim size, const order *found) {
    if (found->count > 1 && om_dim_product(t->dims, found->factors, found->count) == size)
        remember(t, &t->walk.orders, size, found);
}

static void add_gap(om_thaw *t, order *found, double gap) {
    if (gap > 1.5 && gap < 1e15)
        found->factors[found->count++] = om_dim_int(t->dims, (int64_t)round(gap));
}

// `size` takes the elements from the running product `from` on.
static void record_merge(om_thaw *t, om_dim size, double from, const om_piece *pieces, int count) {
    double to = from * om_traced(t, size);
    om_axes axes = om_axes_in(t, size);
    order found = {0};
    for (int i = 0; i < count && found.count + 3 <= MOST_FACTORS; i++) {
        om_piece piece = pieces[i];
        double end = piece.before * piece.traced;
        if (om_dim_fixed(piece.size) || (om_axes_in(t, piece.size) & ~axes) ||
            piece.before < from * (1 - 1e-9) || end > to * (1 + 1e-9))
            continue;
        add_gap(t, &found, piece.before / from);
        found.factors[found.count++] = piece.size;
        from = end;
    }
    add_gap(t, &found, to / from);
    keep(t, size, &found);
}

int om_segments_of(const om_thaw *t, om_dim size, const om_dim **segments) {
    const order *const *cell = om_map_get_id(&t->walk.segments, size->id);
    *segments = cell && *cell ? (*cell)->factors : NULL;
    return *segments ? (*cell)->count : 0;
}

static void record_segments(om_thaw *t, const om_node *node) {
    int axis = (int)(om_attr_int(node, "axis", 0) % OM_SIZES_ROOM);
    om_dim size = om_size(node->outputs[0]->shape, axis);
    order found = {.count = (int)node->input_count};
    if (!size || om_dim_fixed(size) || found.count < 2 || found.count > MOST_FACTORS)
        return;
    for (int i = 0; i < found.count; i++) {
        found.factors[i] = om_size(om_shape_in(t, node, (size_t)i), axis);
        if (!found.factors[i])
            return;
    }
    remember(t, &t->walk.segments, size, &found);
}

void om_record_orders(om_thaw *t, const om_node *node) {
    if (node->op == OM_OP_Concat)
        record_segments(t, node);
    bool repeats = node->op == OM_OP_Concat || node->op == OM_OP_Tile;
    if (!repeats && node->op != OM_OP_Reshape && node->op != OM_OP_Flatten)
        return;
    const om_shape *x = om_shape_in(t, node, 0), *y = node->outputs[0]->shape;
    om_piece pieces[OM_MAX_PIECES];
    int count = x && !repeats ? om_pieces_of(t, x->rank, x->dims, pieces) : -1;
    double before = 1;
    for (int i = 0; x && i < y->rank; before *= om_traced(t, y->dims[i++])) {
        if (om_dim_fixed(y->dims[i]))
            continue;
        if (count > 0)
            record_merge(t, y->dims[i], before, pieces, count);
        om_dim times = repeats ? om_dim_exact_div(t->dims, y->dims[i], om_size(x, i)) : NULL;
        if (times && !om_dim_is(times, 1) && !om_dim_is(x->dims[i], 1))
            keep(t, y->dims[i], &(order){{times, x->dims[i]}, 2});
    }
}
