// Reading the operators that set a size: Expand, Tile, ConstantOfShape, Range, Resize and pooling.
#include "repair/frozen/thaw.h"

#include <math.h>

enum { MOST_FOLLOWED = 3, RIVAL = 2, UNLIKELY = 6 };

static size_t list_operand(const om_node *node) {
    return node->op == OM_OP_ConstantOfShape ? 0 : node->op == OM_OP_Resize ? 3 : 1;
}

static const om_shape *list_of(const om_thaw *t, const om_node *node) {
    const om_shape *list = om_shape_in(t, node, list_operand(node));
    bool plain = node->op != OM_OP_Resize || !om_node_attr(node, "axes");
    return plain && list && list->data && list->count <= OM_MAX_SHAPE_RANK ? list : NULL;
}

static const om_change *with_size(om_thaw *t, const om_node *node, int entry, om_dim size,
                                  bool requested) {
    om_change change = om_entry_change(t, list_of(t, node), list_operand(node), entry, size);
    change.requested = requested;
    return om_add_change(t, t->changes[node->id], change);
}

// The input's size under that entry of the list; NULL if there is no such axis.
static om_dim size_under(const om_thaw *t, const om_node *node, int entry) {
    if (node->op == OM_OP_ConstantOfShape || node->op == OM_OP_Range)
        return NULL;
    return om_size(om_shape_in(t, node, 0), entry - list_of(t, node)->count);
}

// A list of ones or zeros that only serves to work out a shape.
static bool is_bookkeeping(const om_thaw *t, const om_node *node) {
    return node->op == OM_OP_ConstantOfShape && list_of(t, node)->count == 1 &&
           node->outputs[0]->type == OM_INT64;
}

static bool is_in_list(const om_shape *list, om_dim size) {
    for (int i = 0; i < list->count; i++)
        if (list->data[i] == size)
            return true;
    return false;
}

// Whether it is an input's own size, or stands there, counted from the end, in a feature map.
static bool is_in_place(const om_thaw *t, om_dim size, int position) {
    bool mapped = false;
    for (size_t i = 0; i < t->walk.maps.count; i++) {
        const om_shape *map = t->walk.maps.items[i];
        if (om_size(map, position) == size)
            return true;
        mapped |= map->rank == 4 && (map->dims[2] == size || map->dims[3] == size);
    }
    return size->source && !mapped;
}

static void read_entry(om_thaw *t, const om_node *node, int entry) {
    om_dim number = list_of(t, node)->data[entry], under = size_under(t, node, entry);
    if (!om_dim_fixed(number) || number->number < 2)
        return;
    if (node->op == OM_OP_Expand && under && !om_dim_is(under, 1)) {
        if (om_is_thawed(t, under) && om_traced(t, under) == (double)number->number)
            om_set_changes(t, node, with_size(t, node, entry, under, false));
        return;
    }
    // Two copies, or copies of a whole axis, are more often meant as they stand.
    bool likely = number->number > (!under || om_dim_is(under, 1) ? 2 : 4);
    om_readings readings = {0};
    const om_shape *list = list_of(t, node);
    om_add_reading(&readings, (om_reading){t->changes[node->id],
                                           om_sizes_text(t->ctx, list->count, list->data),
                                           .cost = likely ? RIVAL : 0});
    for (size_t i = 0; i < t->walk.sizes.count && readings.count <= MOST_FOLLOWED; i++) {
        om_dim size = t->walk.sizes.items[i];
        int cost = om_cost_as(t, size, (double)number->number,
                              (likely ? 0 : RIVAL) + is_in_list(list, size) +
                                  !is_in_place(t, size, entry - list->count));
        if (cost >= 0)
            om_add_reading(&readings,
                           (om_reading){with_size(t, node, entry, size, false), .cost = cost});
    }
    if (readings.count > 1)
        om_choose(t, node, &readings);
}

void om_read_growth(om_thaw *t, const om_node *node) {
    const om_shape *list = list_of(t, node);
    for (int i = 0; list && !is_bookkeeping(t, node) && i < list->count; i++)
        read_entry(t, node, i);
}

// A reading gives way to a request, and one request not to another.
static bool is_requested(const om_thaw *t, const om_node *node, int entry) {
    const om_shape *after = NULL;
    bool by_request = false;
    for (const om_change *change = t->changes[node->id]; change; change = change->next) {
        if (change->kind != OM_CHANGE_LIST || change->operand != list_operand(node))
            continue;
        if (after && change->shape->data[entry] != after->data[entry])
            break;
        after = change->shape;
        by_request = change->requested;
    }
    return by_request && !om_dim_fixed(after->data[entry]);
}

bool om_request_growth(om_thaw *t, const om_node *node, int axis, om_request request) {
    const om_shape *list = list_of(t, node);
    int entry = list ? axis - (node->outputs[0]->shape->rank - list->count) : -1;
    const om_shape *own = om_own_list(t, node, list_operand(node));
    if (entry < 0 || !own || !om_dim_fixed(own->data[entry]) || is_requested(t, node, entry))
        return false;
    om_dim size = request.size, under = size_under(t, node, entry);
    if (node->op == OM_OP_Range) {
        const om_shape *start = om_own_list(t, node, 0), *step = om_own_list(t, node, 2);
        size = start && step
                   ? om_dim_add(t->dims, start->data[0], om_dim_mul(t->dims, size, step->data[0]))
                   : NULL;
    } else if (node->op == OM_OP_Tile) {
        size = om_dim_exact_div(t->dims, size, under);
    } else if (node->op == OM_OP_Resize && axis < 2 && list->count > 2 &&
               !om_can_agree(t, under, size)) {
        // Resizing the batch would blend its rows.
        if (!om_request_operand(t, node, 0, axis, request))
            return false;
    } else if (node->op == OM_OP_Expand && om_dim_is(list->data[entry], 1) && under &&
               !om_dim_is(under, 1)) {
        return false;
    }
    if (size)
        om_set_changes(t, node, with_size(t, node, entry, size, true));
    return size != NULL;
}

// Offers the spatial sizes of `map`, if the list could have come from them.
static void add_map(om_thaw *t, const om_node *node, om_readings *readings, const om_dim *map,
                    int cost) {
    const om_shape *list = list_of(t, node);
    om_dim sizes[OM_MAX_SHAPE_RANK];
    for (int i = 0; i < list->count; i++) {
        sizes[i] = i < 2 || !om_dim_fixed(list->data[i]) ? list->data[i] : map[i];
        int own = sizes[i] == list->data[i]
                      ? 0
                      : om_cost_as(t, sizes[i], (double)list->data[i]->number, cost);
        if (own < 0)
            return;
        cost = own > cost ? own : cost;
    }
    om_change change = {.operand = 3, .shape = om_shape_tensor(t->dims, 1, list->dims, sizes)};
    for (int i = 0; i < readings->count; i++)
        if (change.shape == list ||
            (!readings->items[i].text && readings->items[i].changes->shape == change.shape))
            return;
    om_add_reading(readings,
                   (om_reading){om_add_change(t, t->changes[node->id], change), .cost = cost});
}

void om_read_resize(om_thaw *t, const om_node *node) {
    const om_shape *x = om_shape_in(t, node, 0), *list = list_of(t, node);
    if (!x || !list || list->count != x->rank || x->rank < 3)
        return;
    for (int i = 0; i < 2; i++) {
        if (!om_dim_fixed(list->data[i]) || om_dim_fixed(x->dims[i]))
            continue;
        if (om_is_thawed(t, x->dims[i]) &&
            om_traced(t, x->dims[i]) == (double)list->data[i]->number)
            om_set_changes(t, node, with_size(t, node, i, x->dims[i], false));
        else if (om_axes_in(t, x->dims[i]) & om_batch_axes(t))
            om_meet(t, (om_need){node, x->dims[i], list->data[i], OM_NEED_EQUAL});
    }
    list = list_of(t, node);
    om_readings readings = {0};
    om_add_reading(&readings,
                   (om_reading){t->changes[node->id],
                                om_sizes_text(t->ctx, list->count, list->data), .cost = RIVAL});
    for (size_t i = 0; i < t->walk.maps.count; i++) {
        const om_shape *map = t->walk.maps.items[i];
        // Nobody resizes a map to its own size on purpose.
        if (map->rank == x->rank)
            add_map(t, node, &readings, map->dims,
                    memcmp(map->dims + 2, x->dims + 2, (size_t)(x->rank - 2) * sizeof(om_dim))
                        ? 0
                        : RIVAL + 1);
    }
    om_dim scaled[OM_MAX_SHAPE_RANK] = {0};
    for (int i = 2; i < x->rank; i++)
        if (om_is_thawed(t, x->dims[i]) && om_dim_fixed(list->data[i]))
            scaled[i] = om_dim_affine(
                t->dims, x->dims[i],
                list->data[i]->number / (int64_t)fmax(om_traced(t, x->dims[i]), 1), 0);
    add_map(t, node, &readings, scaled, RIVAL + 1);
    if (readings.count > 1)
        om_choose(t, node, &readings);
}

static bool is_flattened(const om_node *node) {
    const om_node *next = node->next;
    for (int i = 0; next && i < 16; next = next->next, i++)
        if (om_node_input(next, 0) == node->outputs[0] && next->op != OM_OP_Shape)
            return next->op == OM_OP_Flatten || next->op == OM_OP_Reshape;
    return false;
}

// Tracing guards the Squeeze of a dynamic size with an If.
bool om_is_squeezed(const om_node *pool) {
    const om_node *next = pool->next;
    for (int i = 0; next && i < 8; next = next->next, i++)
        if (next->op == OM_OP_If ||
            (next->op == OM_OP_Squeeze && om_node_input(next, 0) == pool->outputs[0]))
            return true;
    return false;
}

static bool all_are(const om_node *node, const char *name, int64_t number) {
    const om_attr *attr = om_node_attr(node, name);
    for (size_t i = 0; attr && attr->kind == OM_ATTR_INTS && i < attr->count; i++)
        if (attr->ints[i] != number)
            return false;
    return true;
}

// Adaptive pooling exports as windows that tile the input, and a global one as a single window.
void om_read_pool(om_thaw *t, const om_node *node) {
    const om_shape *x = om_shape_in(t, node, 0);
    const om_attr *kernel = om_node_attr(node, "kernel_shape"),
                  *strides = om_node_attr(node, "strides");
    if (!x || !kernel || kernel->kind != OM_ATTR_INTS || (int)kernel->count + 2 != x->rank ||
        om_node_output(node, 1) || !all_are(node, "pads", 0) || !all_are(node, "dilations", 1) ||
        om_str_starts(om_attr_string(node, "auto_pad", ""), "SAME"))
        return;
    om_sizes sizes = {x->dims[0], x->dims[1]};
    bool global = true, thawed = false, asked = false, usual = true;
    for (int i = 2; i < x->rank; i++) {
        int64_t window = kernel->ints[i - 2], traced = (int64_t)om_traced(t, x->dims[i]);
        bool tiles = strides && strides->count == kernel->count && strides->ints[i - 2] == window;
        if ((!om_dim_fixed(x->dims[i]) && !om_is_thawed(t, x->dims[i])) || window < 1 ||
            traced < window || traced % window || (traced > window && !tiles))
            return;
        sizes[i] = om_dim_int(t->dims, traced / window);
        global &= traced == window;
        usual &= window == kernel->ints[0] && window <= 3;
        thawed |= !om_dim_fixed(x->dims[i]);
        for (size_t k = 0; k < t->axes.count; k++)
            asked |= t->axes.items[k]->asked &&
                     om_axes_have(om_axes_in(t, x->dims[i]), t->axes.items[k]);
    }
    bool average = node->op == OM_OP_AveragePool;
    usual &= !(global && x->rank == 3 && om_is_squeezed(node));
    if (!thawed || (usual && (!average || !asked)) || (!global && !asked))
        return;
    om_change change = {.kind = OM_CHANGE_POOL,
                        .shape = om_shape_tensor(t->dims, x->rank, sizes, NULL)};
    om_readings readings = {0};
    om_add_reading(&readings,
                   (om_reading){t->changes[node->id], "windows of a fixed size",
                                .cost = global || (!usual && is_flattened(node)) ? RIVAL : 0});
    om_add_reading(&readings, (om_reading){om_add_change(t, t->changes[node->id], change),
                                           om_format(t->ctx, "pool any size to %s",
                                                     om_sizes_text(t->ctx, x->rank - 2, sizes + 2)),
                                           .cost = global || !usual ? 1 : UNLIKELY});
    om_choose(t, node, &readings);
    if (!global && t->changes[node->id] && t->changes[node->id]->kind == OM_CHANGE_POOL)
        om_add_doubt(t, "%s is taken for adaptive pooling, which then runs only on multiples of %s",
                     om_node_label(node), om_sizes_text(t->ctx, x->rank - 2, sizes + 2));
}
