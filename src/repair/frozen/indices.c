// Constant indices into an axis that varies: its last entry, the steps of an unrolled loop, and the
// row numbers that a batch of 1 has folded to zeros.
#include "repair/frozen/table.h"

#include <inttypes.h>

enum { MOST_DEPTH = 8, RIVAL = 2 };

void om_count_step(om_thaw *t, const om_node *node, om_dim size, int64_t start, int64_t width) {
    uint64_t key = om_key(om_key(size->id, (uint64_t)width), 1);
    if (!om_is_thawed(t, size) || !om_first_time(t, om_key(key, (uint64_t)start)))
        return;
    void **slot = om_map_slot_id(t->ctx, &t->walk.once, key);
    if (!*slot)
        *slot = OM_NEW(t->ctx, int64_t);
    int64_t steps = ++*(int64_t *)*slot, traced = (int64_t)om_traced(t, size);
    if (width > traced || steps != (traced + width - 1) / width ||
        steps < (width == 1 && node->op != OM_OP_Slice ? 2 : 3))
        return;
    om_add_conflict(
        t, (om_conflict){{node, size, om_dim_int(t->dims, traced), OM_NEED_EQUAL},
                         .reason = om_format(
                             t->ctx, "a loop over it was unrolled into %" PRId64 " steps", steps)});
}

static bool holds_single_row(const om_thaw *t, om_dim size, om_dim *rows) {
    om_axes axes = om_axes_in(t, size);
    for (size_t i = 0; i < t->axes.count; i++) {
        const om_axis *axis = t->axes.items[i];
        if (om_axes_have(axes, axis) && axis->traced == 1 && axis->batch) {
            *rows = axis->symbol;
            return true;
        }
    }
    return false;
}

static bool is_zero(const om_value *value) {
    const om_shape *shape = value->shape;
    return shape && shape->rank > 0 && shape->data && shape->count == 1 &&
           om_dim_is(shape->data[0], 0);
}

// Makes a constant operand count the rows along its first axis, in that place of its last one.
static bool count_rows(om_thaw *t, const om_node *node, size_t operand, om_dim rows, om_dim step,
                       int column) {
    const om_shape *shape = om_shape_in(t, node, operand);
    const om_change *earlier = om_change_of(t->changes[node->id], operand);
    if (earlier && earlier->table && earlier->table->counts_rows)
        return true;
    if (!shape || shape->rank < 1 || om_traced(t, shape->dims[0]) != 1)
        return false;
    om_sizes sizes;
    om_copy_sizes(sizes, shape);
    sizes[0] = rows;
    om_change change = {.kind = OM_CHANGE_TABLE,
                        .operand = (uint32_t)operand,
                        .requested = true,
                        .shape = om_shape_tensor(t->dims, shape->rank, sizes, NULL)};
    change.table =
        om_fit_table(t, node->inputs[operand], change.shape,
                     &(om_table){.counts_rows = true, .row_column = column, .row_step = step});
    if (!change.table)
        return false;
    om_set_changes(t, node, om_add_change(t, t->changes[node->id], change));
    t->walk.requests++;
    return true;
}

// Looks for arange(1) among what the operand is worked out from. Unless it is multiplied on the
// way, the distance between rows, `step`, was folded into it.
static bool find_rows(om_thaw *t, const om_node *node, size_t operand, om_dim rows, om_dim step,
                      int depth) {
    const om_value *value = om_node_input(node, operand);
    const om_node *from = value ? value->producer : NULL;
    if (value && om_value_tensor(value))
        return is_zero(value) && count_rows(t, node, operand, rows, step, 0);
    if (!from || depth == MOST_DEPTH)
        return false;
    uint32_t operands = 1;
    switch (from->op) {
    case OM_OP_Range:
        return value->shape && om_traced(t, om_size(value->shape, 0)) == 1 &&
               (om_size(value->shape, 0) == rows ||
                om_request_operand(t, node, operand, 0,
                                   (om_request){rows, .conflict = &(om_conflict){.input = NULL}}));
    case OM_OP_Add:
    case OM_OP_Mul:
        operands = from->input_count;
        break;
    case OM_OP_Concat:
    case OM_OP_Cast:
    case OM_OP_Identity:
    case OM_OP_Unsqueeze:
    case OM_OP_Reshape:
    case OM_OP_Expand:
        break;
    default:
        return false;
    }
    for (uint32_t i = 0; i < operands; i++) {
        size_t requests = t->walk.requests;
        if (!find_rows(t, from, i, rows, from->op == OM_OP_Mul ? NULL : step, depth + 1))
            continue;
        if (t->walk.requests > requests)
            om_revisit(t, from);
        return true;
    }
    return false;
}

static void read_rows(om_thaw *t, const om_node *node, om_dim size, om_dim rows, int column) {
    const om_value *indices = node->inputs[1];
    om_dim step = size == rows ? NULL : om_dim_exact_div(t->dims, size, rows);
    bool found = om_value_tensor(indices) && node->op != OM_OP_Gather
                     ? count_rows(t, node, 1, rows, step, column)
                     : find_rows(t, node, 1, rows, step, 0);
    if (!found)
        t->walk.cost += OM_COST_ODD;
    if (!found)
        om_add_doubt(t, "%s picks along %s by numbers that were fixed for a single row",
                     om_node_label(node), om_dim_text(t->ctx, rows));
}

// x[len(x) - 1] and x[5] are the same to a tracer.
static void read_position(om_thaw *t, const om_node *node, om_dim size) {
    const om_shape *list = om_own_list(t, node, 1);
    if (!list || list->count != 1 || !om_dim_fixed(list->data[0]) || list->data[0]->number < 0 ||
        list->data[0]->number > INT32_MAX)
        return;
    int64_t index = list->data[0]->number, traced = (int64_t)om_traced(t, size);
    om_count_step(t, node, size, index, 1);
    if (index == 0)
        return;
    om_readings readings = {0};
    const om_change *changes = t->changes[node->id];
    om_add_reading(&readings, (om_reading){changes, om_format(t->ctx, "entry %" PRId64, index),
                                           .cost = index > 1 ? RIVAL : 0});
    int cost = om_cost_as(t, size, (double)index + 1, 1);
    if (cost >= 0)
        om_add_reading(
            &readings,
            (om_reading){
                om_add_change(t, changes, om_entry_change(t, list, 1, 0, om_dim_int(t->dims, -1))),
                "the last entry", .cost = cost});
    om_dim middle = om_dim_floor_div(t->dims, size, om_dim_int(t->dims, 2));
    if (om_is_thawed(t, size) && index > 1 && index == traced / 2 && middle)
        om_add_reading(
            &readings,
            (om_reading){om_add_change(t, changes, om_entry_change(t, list, 1, 0, middle)),
                         "the middle entry", .cost = RIVAL + 1});
    if (readings.count > 1)
        om_choose(t, node, &readings);
}

static void read_squeeze(om_thaw *t, const om_node *node, const om_shape *x) {
    const om_shape *axes = om_own_list(t, node, 1);
    for (int i = 0; axes && i < axes->count; i++) {
        om_dim size = om_dim_fixed(axes->data[i])
                          ? om_size(x, (int)(axes->data[i]->number % OM_SIZES_ROOM))
                          : NULL;
        if (om_is_thawed(t, size))
            om_add_conflict(t, (om_conflict){{node, size, om_dim_int(t->dims, 1), OM_NEED_EQUAL},
                                             .reason = "a Squeeze removes that axis"});
    }
}

void om_read_gather(om_thaw *t, const om_node *node) {
    const om_shape *x = om_shape_in(t, node, 0);
    om_dim rows;
    if (x && node->op == OM_OP_Squeeze) {
        read_squeeze(t, node, x);
    } else if (x && node->op == OM_OP_Gather) {
        om_dim size = om_size(x, (int)(om_attr_int(node, "axis", 0) % OM_SIZES_ROOM));
        om_axes axes = om_axes_in(t, size);
        if (holds_single_row(t, size, &rows))
            read_rows(t, node, size, rows, 0);
        else if (axes && !(axes & OM_AXES_OTHER))
            read_position(t, node, size);
    } else if (x && !om_attr_int(node, "batch_dims", 0)) {
        om_dim width = om_size(om_shape_in(t, node, 1), -1);
        for (int i = 0; om_dim_fixed(width) && i < width->number && i < x->rank; i++) {
            if (holds_single_row(t, x->dims[i], &rows))
                read_rows(t, node, x->dims[i], rows, i);
        }
    }
}

static void pair_axis(om_thaw *t, const om_node *node, size_t operand, int axis, om_dim size) {
    om_dim own = om_size(om_shape_in(t, node, operand), axis);
    om_request request = {size, .conflict = &(om_conflict){.input = NULL}};
    if (om_dim_fixed(own) && om_is_thawed(t, size) && om_traced(t, size) == (double)own->number &&
        om_request_operand(t, node, operand, axis, request))
        t->walk.requests++;
}

// Indices may cover less than the data, so no operator needs the two to grow together.
void om_read_paired(om_thaw *t, const om_node *node) {
    const om_shape *x = om_shape_in(t, node, 0), *indices = om_shape_in(t, node, 1);
    if (!x || !indices)
        return;
    bool tuples = node->op == OM_OP_GatherND || node->op == OM_OP_ScatterND;
    bool writes = node->op == OM_OP_ScatterND || node->op == OM_OP_ScatterElements;
    om_dim width = om_size(indices, -1);
    int64_t count = !tuples ? x->rank : om_dim_fixed(width) ? width->number : 0;
    int64_t along = om_attr_int(node, "axis", 0);
    for (int i = 0; i < count && i < x->rank; i++) {
        bool indexed = !tuples && (i == along || i - x->rank == along);
        bool paired = i < indices->rank - tuples && !indexed;
        if (paired && writes)
            pair_axis(t, node, 0, i, om_shape_in(t, node, 1)->dims[i]);
        // A single tuple is no run over the axis.
        if (paired && !(tuples && om_dim_is(indices->dims[i], 1)))
            pair_axis(t, node, 1, i, om_shape_in(t, node, 0)->dims[i]);
        bool follows = false;
        for (int j = 0; j < indices->rank; j++)
            follows |= om_shape_in(t, node, 1)->dims[j] == x->dims[i];
        if (!follows && om_is_thawed(t, x->dims[i]) && om_value_tensor(node->inputs[1]))
            om_add_doubt(t, "%s has fixed indices into an axis of size %s", om_node_label(node),
                         om_dim_text(t->ctx, x->dims[i]));
    }
}

// The k of a TopK that sorts a whole axis, and the diagonal of a mask beside a cache of keys.
void om_read_count(om_thaw *t, const om_node *node) {
    const om_shape *x = om_shape_in(t, node, 0), *list = om_own_list(t, node, 1);
    if (!x || !list || list->count != 1 || !om_dim_fixed(list->data[0]) ||
        list->data[0]->number < 2)
        return;
    om_dim size = node->op == OM_OP_TopK
                      ? om_size(x, (int)(om_attr_int(node, "axis", -1) % OM_SIZES_ROOM))
                      : om_dim_affine(t->dims, om_dim_sub(t->dims, om_size(x, -1), om_size(x, -2)),
                                      1, om_attr_int(node, "upper", 1) != 0);
    const om_change *changes = t->changes[node->id];
    int cost = om_cost_as(t, size, (double)list->data[0]->number, 0);
    if (cost < 0)
        return;
    om_readings readings = {0};
    om_add_reading(&readings,
                   (om_reading){changes, om_dim_text(t->ctx, list->data[0]), .cost = RIVAL});
    om_add_reading(&readings,
                   (om_reading){om_add_change(t, changes, om_entry_change(t, list, 1, 0, size)),
                                .cost = cost});
    om_choose(t, node, &readings);
}
