// Signs of a frozen size where every node would run at any size, or where no shape shows why not.
// A strong one counts as evidence; a weak one only once data has chosen it.
#include "repair/frozen/thaw.h"

#include <inttypes.h>

enum { LEAST_STEPS = 4, MOST_WEAK = 24 };

typedef struct steps {
    int64_t count, end;
} steps;

typedef struct search {
    om_thaw *t;
    om_map seen;
    bool rows_hidden;
    const om_node *pool; // the latest along one axis
} search;

static const om_shape *shape_of(const om_value *value) {
    const om_shape *shape = value ? value->shape : NULL;
    return shape && !shape->sequence && shape->rank >= 0 ? shape : NULL;
}

static om_dim only_number(const om_value *value) {
    const om_shape *shape = shape_of(value);
    return shape && shape->data && shape->count == 1 && om_dim_fixed(shape->data[0])
               ? shape->data[0]
               : NULL;
}

static bool is_new(search *s, uint64_t key) {
    void **slot = om_map_slot_id(s->t->ctx, &s->seen, key);
    bool was_new = !*slot;
    *slot = s;
    return was_new;
}

// `sign` is NULL for a weak one.
static void suspect(search *s, const om_node *node, om_dim size, int64_t number, const char *sign) {
    om_thaw *t = s->t;
    om_axes axes = om_axes_in(t, size);
    if (!axes || (axes & OM_AXES_OTHER) ||
        (!sign && (!t->run->exploring || t->suspects.count >= MOST_WEAK)))
        return;
    uint64_t place = om_key(om_place("suspect", NULL, NULL), (uint64_t)number);
    place = om_key(om_key(place, om_hash(om_str_of(om_dim_text(t->ctx, size)))), axes);
    if (is_new(s, om_key(place, !sign)))
        OM_PUSH(t->ctx, t->suspects,
                ((om_suspect){{node, size, om_dim_int(t->dims, number), OM_NEED_EQUAL},
                              sign,
                              place,
                              .taken = sign || om_chosen(t->run, place)}));
}

static bool is_batch(const om_thaw *t, om_dim size) {
    return size && size->source && om_is_named_batch(size->source->name) &&
           (om_axes_in(t, size) & om_batch_axes(t));
}

// Whether an output starts with a fixed size, and has the rows only as a part of a later one; or
// none has them at all.
static bool hides_rows(const om_thaw *t) {
    const om_decls *outputs = &t->run->model->graph->outputs;
    bool followed = false;
    for (size_t i = 0; i < outputs->count; i++) {
        const om_shape *shape = shape_of(outputs->items[i]->value);
        bool within = false, apart = !om_dim_fixed(om_size(shape, 0));
        for (int j = 1; !apart && j < shape->rank; j++) {
            within |= (om_axes_in(t, shape->dims[j]) & om_batch_axes(t)) != 0;
            apart |= shape->dims[j]->source && (om_axes_in(t, shape->dims[j]) & om_batch_axes(t));
        }
        if (within && !apart)
            return true;
        followed |= apart;
    }
    return !followed;
}

// x.view(len(x), -1) runs at any batch that its -1 can take up.
static void suspect_reshape(search *s, const om_node *node) {
    om_thaw *t = s->t;
    const om_shape *x = shape_of(node->inputs[0]), *list = om_own_list(t, node, 1);
    for (int i = 0; x && list && i < list->count; i++) {
        if (!om_dim_fixed(list->data[i]) || list->data[i]->number < 1)
            continue;
        int64_t number = list->data[i]->number;
        bool loses_rows = i == 0 && s->rows_hidden && is_batch(t, om_size(x, 0));
        if (loses_rows && number == 1 && is_new(s, 1))
            om_fault_note(t->run,
                          om_warning_add(t->run, OM_CODE_FROZEN_SIZE, node,
                                         "%s joins all rows of the batch into one",
                                         om_node_label(node)),
                          "if its 1 was the example's batch, fix --data with a larger batch "
                          "repairs it");
        suspect(s, node, om_size(x, i), number,
                loses_rows && number > 1 ? "cuts the batch into a fixed number of rows" : NULL);
        if (number > 1)
            suspect(s, node, om_size(x, i - list->count), number, NULL);
    }
}

// Entries 0, 1, 2... of one value are the steps of a loop. Along the last axis they are fields.
static void suspect_step(search *s, const om_node *node, om_dim axis, om_dim index) {
    const om_shape *x = shape_of(node->inputs[0]);
    om_dim size = axis && index ? om_size(x, (int)(axis->number % OM_SIZES_ROOM)) : NULL;
    if (!size || om_dim_fixed(size) || index->number < 0 || index->number > INT32_MAX ||
        (size == om_size(x, -1) && x->rank > 2))
        return;
    uint64_t key = om_key(om_key(node->inputs[0]->id, size->id), 2);
    if (!is_new(s, om_key(key, (uint64_t)index->number)))
        return;
    void **slot = om_map_slot_id(s->t->ctx, &s->seen, key);
    steps *taken = *slot ? *slot : (*slot = OM_NEW(s->t->ctx, steps));
    taken->end = index->number >= taken->end ? index->number + 1 : taken->end;
    taken->count++;
    int least = x->rank > 2 ? LEAST_STEPS : 2 * LEAST_STEPS;
    if (taken->count != taken->end || taken->count < least)
        return;
    // A longer run of steps takes the place of the shorter.
    if (s->t->suspects.count) {
        const om_suspect *last = &s->t->suspects.items[s->t->suspects.count - 1];
        if (last->sign && last->need.a == size && last->need.b->number < taken->end)
            s->t->suspects.count--;
    }
    suspect(s, node, size, taken->end, "is the last step of an unrolled loop");
}

// x[:, i:i + 1] is a step, and x[:, k:k + n] may crop to the length of an input.
static void suspect_slice(search *s, const om_node *node) {
    om_thaw *t = s->t;
    om_dim start = only_number(om_node_input(node, 1)), axis = only_number(om_node_input(node, 3));
    om_dim width = om_dim_sub(t->dims, only_number(om_node_input(node, 2)), start);
    if (om_dim_is(width, 1))
        suspect_step(s, node, axis, start);
    if (!t->run->exploring || !axis || !width || width->number < 2 || width->number > INT32_MAX)
        return;
    om_dim whole = om_size(shape_of(node->inputs[0]), (int)(axis->number % OM_SIZES_ROOM));
    for (size_t i = 0; whole && i < t->axes.count; i++)
        if (om_axes_have(om_axes_in(t, whole), t->axes.items[i]))
            suspect(s, node, t->axes.items[i]->symbol, width->number, NULL);
}

// x[arange(1), i] is exported as a Gather at [0] * length + i.
static void suspect_rows(search *s, const om_node *node) {
    const om_node *sum = node->inputs[1]->producer;
    for (uint32_t i = 0; sum && sum->op == OM_OP_Add && i < sum->input_count; i++) {
        const om_node *product = sum->inputs[i]->producer;
        if (!product || product->op != OM_OP_Mul || !om_value_tensor(product->inputs[0]) ||
            !om_dim_is(only_number(product->inputs[0]), 0) || !product->inputs[0]->shape->rank)
            continue;
        om_axes own = om_axes_in(s->t, om_size(shape_of(node->inputs[0]), 0)) &
                      om_axes_in(s->t, om_size(shape_of(node->inputs[1]), 0));
        for (size_t k = 0; k < s->t->axes.count; k++)
            if (om_axes_have(own & om_batch_axes(s->t), s->t->axes.items[k]))
                suspect(s, node, s->t->axes.items[k]->symbol, 1,
                        "reads the first row for all rows");
    }
}

// max_pool1d(x, int(x.size(2))).squeeze(2)
static void suspect_pool(search *s, const om_node *node) {
    const om_node *pool = s->pool;
    const om_attr *kernel = pool ? om_node_attr(pool, "kernel_shape") : NULL;
    om_dim size = kernel ? om_size(shape_of(pool->outputs[0]), 2) : NULL;
    const om_shape *given = shape_of(node->inputs[0]);
    if (!size || om_dim_fixed(size) || kernel->kind != OM_ATTR_INTS || kernel->count != 1 || !given)
        return;
    om_dim axis = only_number(om_node_input(node, 1));
    om_ruling ruling = s->t->truth->rulings[node->id];
    bool removed =
        node->op == OM_OP_Squeeze
            ? node->inputs[0] == pool->outputs[0] && (om_dim_is(axis, 2) || om_dim_is(axis, -1))
            : ruling.branch == OM_THEN_BRANCH && !ruling.proven && given->data &&
                  given->count == 1 && om_axes_in(s->t, given->data[0]) == om_axes_in(s->t, size) &&
                  om_is_squeezed(pool);
    if (removed)
        suspect(s, pool, om_size(shape_of(pool->inputs[0]), 2), kernel->ints[0],
                "has a window that is taken to span the whole axis");
}

static void visit(search *s, const om_node *node) {
    om_thaw *t = s->t;
    switch (node->op) {
    case OM_OP_Reshape:
        if (s->rows_hidden || t->run->exploring)
            suspect_reshape(s, node);
        break;
    case OM_OP_Gather:
        if (!shape_of(node->inputs[0]) || node->inputs[0]->shape->data)
            break;
        suspect_step(s, node, om_dim_int(t->dims, om_attr_int(node, "axis", 0)),
                     only_number(node->inputs[1]));
        suspect_rows(s, node);
        break;
    case OM_OP_Slice:
        suspect_slice(s, node);
        break;
    case OM_OP_MaxPool:
    case OM_OP_AveragePool:
        s->pool = node;
        break;
    case OM_OP_Squeeze:
    case OM_OP_If:
        suspect_pool(s, node);
        break;
    default:
        break;
    }
}

bool om_find_suspects(om_thaw *t) {
    search s = {t, .rows_hidden = hides_rows(t)};
    const om_node *first = t->run->model->graph->first;
    for (size_t i = 0; first && i < t->axes.count; i++)
        if (t->axes.items[i]->batch && !t->axes.items[i]->asked)
            suspect(&s, first, t->axes.items[i]->symbol, 1, NULL);
    for (const om_node *node = first; node; node = node->next)
        if (node->schema)
            visit(&s, node);
    bool any = false;
    for (size_t i = 0; i < t->suspects.count; i++)
        any |= t->suspects.items[i].taken;
    return any;
}

static bool is_open(const om_thaw *t, const om_suspect *suspect) {
    om_axes axes = om_axes_in(t, suspect->need.a);
    for (size_t i = 0; i < t->axes.count; i++) {
        const om_axis *axis = t->axes.items[i];
        if (om_axes_have(axes, axis) && !axis->traced && !axis->held)
            return true;
    }
    return false;
}

bool om_learn_from_suspects(om_thaw *t) {
    for (size_t i = 0; i < t->suspects.count; i++) {
        om_suspect *suspect = &t->suspects.items[i];
        if (!suspect->taken || !is_open(t, suspect))
            continue;
        t->walk.lesson = suspect->need;
        suspect->used = om_learn(t);
        if (suspect->used)
            return true;
    }
    return false;
}

void om_report_suspects(om_thaw *t, om_fault *fault) {
    for (size_t i = 0; i < t->suspects.count; i++) {
        const om_suspect *suspect = &t->suspects.items[i];
        if (suspect->sign && suspect->used)
            OM_PUSH(t->ctx, t->walk.doubts,
                    om_format(t->ctx, "%s %s", om_node_label(suspect->need.node), suspect->sign));
        if (suspect->sign || (!suspect->taken && !is_open(t, suspect)))
            continue;
        const char *repair =
            om_format(t->ctx, "the example had %s as %" PRId64,
                      om_dim_text(t->ctx, suspect->need.a), suspect->need.b->number);
        om_offer(t->run, (om_alternative){.choice = {suspect->place, 1},
                                          .fault = fault,
                                          .node = suspect->need.node,
                                          .repair = repair,
                                          .unlikeliness = 4});
    }
}
