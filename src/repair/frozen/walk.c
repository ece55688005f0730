// Inference under the planned changes, and the record that lets a trial be taken back.
#include "repair/frozen/table.h"

enum { MOST_MEETINGS = 12, MOST_SIZES = 64, MOST_HINTED = 16 };

struct om_saved {
    void *place;
    const void *pointer;
};

om_mark om_mark_now(const om_thaw *t) {
    return (om_mark){t->saved.count, t->walk.conflicts.count, t->walk.requests, t->walk.cost,
                     t->walk.trouble};
}

void om_take_back(om_thaw *t, om_mark mark) {
    while (t->saved.count > mark.saved) {
        const om_saved *saved = &t->saved.items[--t->saved.count];
        memcpy(saved->place, &saved->pointer, sizeof saved->pointer);
    }
    t->walk.conflicts.count = mark.conflicts;
    t->walk.requests = mark.requests;
    t->walk.cost = mark.cost;
    t->walk.trouble = mark.trouble;
}

void om_set(om_thaw *t, void *place, const void *pointer) {
    om_saved saved = {place, NULL};
    memcpy(&saved.pointer, place, sizeof pointer);
    OM_PUSH(t->ctx, t->saved, saved);
    memcpy(place, &pointer, sizeof pointer);
}

void om_set_changes(om_thaw *t, const om_node *node, const om_change *changes) {
    if (t->changes[node->id] != changes)
        om_set(t, &t->changes[node->id], changes);
}

bool om_first_time(om_thaw *t, uint64_t key) {
    if (t->trials)
        return false;
    void **slot = om_map_slot_id(t->ctx, &t->walk.once, key);
    bool first = !*slot;
    *slot = t;
    return first;
}

void om_add_doubt(om_thaw *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (om_first_time(t, (uintptr_t)format))
        OM_PUSH(t->ctx, t->walk.doubts, om_vformat(t->ctx, format, arguments));
    va_end(arguments);
}

void om_add_note(om_thaw *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (om_first_time(t, (uintptr_t)format))
        OM_PUSH(t->ctx, t->walk.notes, om_vformat(t->ctx, format, arguments));
    va_end(arguments);
}

void om_add_conflict(om_thaw *t, om_conflict conflict) {
    OM_PUSH(t->ctx, t->walk.conflicts, conflict);
    t->walk.trouble += OM_COST_CONFLICT;
}

const om_change *om_change_of(const om_change *changes, size_t operand) {
    while (changes && (changes->operand != operand || changes->kind >= OM_CHANGE_POOL))
        changes = changes->next;
    return changes;
}

const om_change *om_add_change(om_thaw *t, const om_change *changes, om_change change) {
    change.next = changes;
    return om_copy(t->ctx, &change, 1, sizeof change);
}

om_change om_entry_change(om_thaw *t, const om_shape *list, size_t operand, int index,
                          om_dim size) {
    om_dim data[OM_MAX_FOLDED];
    for (int i = 0; i < list->count; i++)
        data[i] = i == index ? size : list->data[i];
    return (om_change){.kind = OM_CHANGE_LIST,
                       .operand = (uint32_t)operand,
                       .shape = om_shape_tensor(t->dims, list->rank, list->dims, data)};
}

om_attr *om_list_attribute(const om_node *node, size_t index) {
    static const struct {
        om_op op;
        size_t index;
        const char *name;
    } LISTS[] = {{OM_OP_Slice, 1, "starts"}, {OM_OP_Slice, 2, "ends"}, {OM_OP_Slice, 3, "axes"},
                 {OM_OP_Split, 1, "split"},  {OM_OP_Pad, 1, "pads"},   {OM_OP_Squeeze, 1, "axes"}};
    for (size_t i = 0; i < OM_COUNT(LISTS); i++)
        if (node->op == LISTS[i].op && index == LISTS[i].index)
            return om_node_own_attr(node, LISTS[i].name);
    return NULL;
}

const om_shape *om_own_list(const om_thaw *t, const om_node *node, size_t index) {
    const om_value *value = om_node_input(node, index);
    if (value)
        return value->shape && value->shape->data ? value->shape : NULL;
    const om_attr *attr = om_list_attribute(node, index);
    if (!attr || attr->kind != OM_ATTR_INTS || attr->ref.len || attr->count > OM_MAX_FOLDED)
        return NULL;
    om_dim data[OM_MAX_FOLDED];
    for (size_t i = 0; i < attr->count; i++)
        data[i] = om_dim_int(t->dims, attr->ints[i]);
    return om_shape_tensor(t->dims, OM_SIZES(om_dim_int(t->dims, (int64_t)attr->count)), data);
}

const om_shape *om_shape_in(const om_thaw *t, const om_node *node, size_t index) {
    const om_change *change = om_change_of(t->changes[node->id], index);
    const om_value *value = om_node_input(node, index);
    const om_shape *shape = change  ? change->shape
                            : value ? value->shape
                                    : om_own_list(t, node, index);
    return shape && !shape->sequence && shape->rank >= 0 ? shape : NULL;
}

// The node as a rule should see it: a copy with stand-ins for the operands that change.
static om_node changed_node(om_thaw *t, const om_node *node, const om_change *changes) {
    om_node copy = *node;
    for (const om_change *change = changes; change; change = change->next)
        if (change->operand >= copy.input_count)
            copy.input_count = change->operand + 1;
    copy.inputs = OM_ARRAY(t->ctx, om_value *, copy.input_count);
    for (uint32_t i = 0; i < copy.input_count; i++) {
        const om_change *change = om_change_of(changes, i);
        copy.inputs[i] = om_node_input(node, i);
        if (!change)
            continue;
        om_value stand_in = {.graph = node->graph, .shape = change->shape, .type = OM_INT64};
        if (copy.inputs[i])
            stand_in.type = copy.inputs[i]->type;
        copy.inputs[i] = om_copy(t->ctx, &stand_in, 1, sizeof stand_in);
        if (om_list_attribute(&copy, i)) {
            copy.attrs = om_copy(t->ctx, copy.attrs, copy.attr_count, sizeof *copy.attrs);
            om_list_attribute(&copy, i)->name.len = 0;
        }
    }
    return copy;
}

// Trials of an If's branches would visit later nodes out of turn, so take their earlier outcome.
static void follow_ruling(om_thaw *t, const om_node *node) {
    om_ruling ruling = t->truth->rulings[node->id];
    if (ruling.branch == OM_EITHER_BRANCH || ruling.proven)
        return;
    for (uint32_t i = 0; i < node->output_count; i++)
        om_infer_assign(t->at, node->outputs[i],
                        om_decl_shape(&om_if_branch(node, ruling.branch)->outputs, i));
}

om_needs om_infer_changed(om_thaw *t, const om_node *node, const om_change *extra) {
    om_infer *at = t->at;
    const om_node *outer = at->node;
    const om_change *changes = extra ? extra : t->changes[node->id];
    om_node copy = changes ? changed_node(t, node, changes) : *node;
    size_t first = at->needs.count, flaws = at->flaws.count;
    at->node = changes ? &copy : node;
    om_infer_rule(at);
    at->node = outer;
    at->flaws.count = flaws;
    if (changes && changes->kind == OM_CHANGE_POOL)
        node->outputs[0]->shape = changes->shape;
    if (node->op == OM_OP_If)
        follow_ruling(t, node);
    om_needs needs = {0};
    for (size_t i = first; i < at->needs.count; i++) {
        om_need need = at->needs.items[i];
        need.node = node;
        OM_PUSH(t->ctx, needs, need);
    }
    at->needs.count = first;
    return needs;
}

// Two sizes that are meant to be equal broadcast to the simpler one.
static void simplify(om_thaw *t, om_value *value) {
    const om_shape *shape = value->shape;
    for (int i = 0; i < shape->rank; i++) {
        om_dim size = shape->dims[i];
        if (size->kind != OM_DIM_BROADCAST)
            continue;
        om_dim a = size->left, b = size->right;
        if (!om_can_agree(t, a, b) &&
            !(om_is_thawed(t, size) && om_traced(t, a) == om_traced(t, b)))
            continue;
        om_sizes sizes;
        om_copy_sizes(sizes, shape);
        sizes[i] = b->weight < a->weight ? b : a;
        shape = value->shape = om_shape_tensor(t->dims, shape->rank, sizes, NULL);
    }
}

static void remember(om_thaw *t, const om_shape *shape) {
    om_walk *walk = &t->walk;
    uint64_t map_key = 0;
    for (int i = 0; i < shape->rank; i++) {
        om_dim size = shape->dims[i];
        if (om_axes_in(t, size) & OM_AXES_OTHER)
            return;
        if (i >= 2 && (map_key || !om_dim_fixed(size)))
            map_key = om_key(map_key + 1, size->id);
        if (!om_dim_fixed(size) && walk->sizes.count < MOST_SIZES &&
            om_first_time(t, (uintptr_t)size))
            OM_PUSH(t->ctx, walk->sizes, size);
    }
    if (map_key && walk->maps.count < MOST_SIZES && om_first_time(t, map_key))
        OM_PUSH(t->ctx, walk->maps, shape);
}

static bool has_rows_at(const om_thaw *t, const om_shape *shape, int64_t axis) {
    om_dim size = om_size(shape, (int)(axis % OM_SIZES_ROOM));
    return size && (om_axes_in(t, size) & om_batch_axes(t));
}

// A batch that was merged into the wrong axis shows when its rows meet each other.
static bool mixes_rows(const om_thaw *t, const om_node *node) {
    const om_shape *x = om_shape_in(t, node, 0), *y = node->outputs[0]->shape;
    int count = 0;
    switch (node->op) {
    case OM_OP_MatMul:
    case OM_OP_Einsum:
        for (int i = 0; i < y->rank; i++)
            count += has_rows_at(t, y, i);
        return count > 1 || (node->op == OM_OP_MatMul && has_rows_at(t, x, -1));
    case OM_OP_Softmax:
    case OM_OP_LogSoftmax:
    case OM_OP_LayerNormalization:
        return has_rows_at(t, x, om_attr_int(node, "axis", -1));
    case OM_OP_Conv:
    case OM_OP_ConvTranspose:
    case OM_OP_MaxPool:
    case OM_OP_AveragePool:
    case OM_OP_InstanceNormalization:
        for (int i = 2; x && i < x->rank; i++)
            count += has_rows_at(t, x, i);
        return count > 0;
    case OM_OP_LSTM:
    case OM_OP_GRU:
    case OM_OP_RNN:
        return has_rows_at(t, x, om_attr_int(node, "layout", 0));
    case OM_OP_Attention:
        return has_rows_at(t, om_shape_in(t, node, 1), -2);
    default:
        return false;
    }
}

static void weigh_mixing(om_thaw *t, const om_node *node) {
    t->walk.trouble += OM_COST_MIXED;
    for (size_t i = 0; i < t->axes.count; i++) {
        const om_axis *axis = t->axes.items[i];
        if (axis->batch && axis->traced == 1 && !axis->held)
            om_add_doubt(t, "%s lets the entries along %s affect each other", om_node_label(node),
                         axis->label);
    }
}

static bool is_tensor(const om_value *value) {
    return value && value->shape && !value->shape->sequence && value->shape->rank >= 0;
}

void om_finish_node(om_thaw *t, const om_node *node) {
    for (int round = 0, changed = 1; changed && round < MOST_MEETINGS; round++) {
        om_needs needs = om_infer_changed(t, node, NULL);
        changed = 0;
        for (size_t i = 0; i < needs.count && !changed; i++)
            changed = om_meet(t, needs.items[i]);
    }
    for (const om_change *change = t->changes[node->id]; change; change = change->next)
        if (change->table && change->table->form == OM_TABLE_CUT && om_is_edit(t, node, change))
            t->walk.trouble += OM_COST_CUT;
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (!is_tensor(node->outputs[i]))
            continue;
        simplify(t, node->outputs[i]);
        if (!t->trials)
            remember(t, node->outputs[i]->shape);
    }
    if (!is_tensor(om_node_output(node, 0)))
        return;
    om_record_orders(t, node);
    if (mixes_rows(t, node))
        weigh_mixing(t, node);
}

static const struct {
    om_op op;
    bool hints; // its numbers suggest traced values
    void (*read)(om_thaw *t, const om_node *node);
} READERS[] = {
    {OM_OP_Reshape, true, om_read_reshape},
    {OM_OP_Slice, false, om_read_slice},
    {OM_OP_Split, true, om_read_split},
    {OM_OP_Pad, false, om_read_pad},
    {OM_OP_Expand, false, om_read_growth},
    {OM_OP_Tile, false, om_read_growth},
    {OM_OP_Range, false, om_read_growth},
    {OM_OP_ConstantOfShape, false, om_read_growth},
    {OM_OP_Resize, false, om_read_resize},
    {OM_OP_AveragePool, true, om_read_pool},
    {OM_OP_MaxPool, true, om_read_pool},
    {OM_OP_Gather, false, om_read_gather},
    {OM_OP_GatherND, false, om_read_gather},
    {OM_OP_ScatterND, false, om_read_gather},
    {OM_OP_Squeeze, false, om_read_gather},
    {OM_OP_Mul, false, om_read_scalar},
    {OM_OP_Div, false, om_read_scalar},
    {OM_OP_Add, false, om_read_scalar},
    {OM_OP_Sub, false, om_read_scalar},
    {OM_OP_Mod, false, om_read_scalar},
    {OM_OP_ScatterND, false, om_read_paired},
    {OM_OP_GatherND, false, om_read_paired},
    {OM_OP_ScatterElements, false, om_read_paired},
    {OM_OP_GatherElements, false, om_read_paired},
    {OM_OP_Trilu, false, om_read_count},
    {OM_OP_TopK, false, om_read_count},
    {OM_OP_Min, false, om_read_scalar},
    {OM_OP_Clip, false, om_read_scalar},
};

static void add_hint(om_thaw *t, const om_node *node) {
    const om_shape *x = om_shape_in(t, node, 0);
    bool unknown = false;
    for (int i = 0; x && i < x->rank; i++)
        unknown |= !om_dim_fixed(x->dims[i]) && !om_is_thawed(t, x->dims[i]);
    if (!unknown || t->trials)
        return;
    // The first ones and the latest are kept.
    if (t->walk.hinted.count == MOST_HINTED)
        t->walk.hinted.count--;
    OM_PUSH(t->ctx, t->walk.hinted, node);
}

static const om_change *requested_changes(om_thaw *t, const om_change *changes) {
    if (!changes)
        return NULL;
    const om_change *rest = requested_changes(t, changes->next);
    if (!changes->requested)
        return rest;
    return rest == changes->next ? changes : om_add_change(t, rest, *changes);
}

static bool has_ended(const om_walk *walk) {
    return walk->lesson.a || (walk->last_visit && walk->visits > walk->last_visit);
}

static void visit(om_tuner *tuner, om_infer *at) {
    om_thaw *t = (om_thaw *)tuner;
    const om_node *node = at->node;
    if (!t->at) {
        t->at = at;
        at->trials_left = 0;
        const om_decls *inputs = &at->model->graph->inputs;
        for (size_t i = 0; i < inputs->count; i++)
            if (is_tensor(inputs->items[i]->value))
                remember(t, inputs->items[i]->value->shape);
    }
    if (has_ended(&t->walk))
        return;
    if (!t->trials && !t->revisits) {
        t->saved.count = 0;
        t->walk.visits++;
    }
    om_set_changes(t, node, requested_changes(t, t->changes[node->id]));
    for (size_t i = 0; node->schema && !at->guards && i < OM_COUNT(READERS); i++) {
        if (node->op != READERS[i].op || !om_node_output(node, 0) || om_node_has_refs(node))
            continue;
        if (READERS[i].hints)
            add_hint(t, node);
        READERS[i].read(t, node);
    }
    om_finish_node(t, node);
}

void om_revisit(om_thaw *t, const om_node *node) {
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            om_set(t, &node->outputs[i]->shape, node->outputs[i]->shape);
    int64_t cost = t->walk.cost;
    t->revisits++;
    om_infer_node(t->at, node);
    t->revisits--;
    t->walk.cost = cost;
}

static om_dim input_size(om_tuner *tuner, const om_value *input, int position) {
    om_thaw *t = (om_thaw *)tuner;
    const om_axis *axis = om_axis_at(t, input, position);
    if (!axis)
        return NULL;
    return axis->held && axis->traced ? om_dim_int(t->dims, axis->traced) : axis->symbol;
}

void om_take_walk(om_thaw *t, int64_t last_visit) {
    t->tuner = (om_tuner){input_size, visit};
    t->walk = (om_walk){.last_visit = last_visit};
    t->at = NULL;
    t->at = om_infer_tuned(t->run->model, t->dims, &t->tuner);
    if (!has_ended(&t->walk))
        om_meet_outputs(t);
}
