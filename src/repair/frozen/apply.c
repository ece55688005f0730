// Making the planned changes.
#include "repair/frozen/table.h"

#include "legalize/legalizer.h"

#include <math.h>

typedef struct editor {
    om_size_maker maker;
    om_thaw *t;
    const om_node *failed; // where a size was out of reach
} editor;

static void replace(editor *e, om_node *node, size_t operand, om_value *value) {
    if (!value) {
        e->failed = node;
        return;
    }
    if (om_node_input(node, operand))
        OM_PUSH(e->t->ctx, e->maker.spare, node->inputs[operand]);
    om_node_set_input(node, operand, value);
}

// An entry that the model works out itself is taken from its list, unless that is plainly a size.
static void keep_computed(editor *e, const om_node *node, size_t operand, om_dim *sizes) {
    const om_shape *own = om_own_list(e->t, node, operand);
    const om_value *old = om_node_input(node, operand);
    bool any_held = false;
    for (size_t i = 0; i < e->t->axes.count; i++)
        any_held |= e->t->axes.items[i]->held && !e->t->axes.items[i]->asked;
    for (int i = 0; old && !om_value_tensor(old) && own->rank == 1 && i < own->count; i++)
        if (sizes[i] == own->data[i] && (any_held || (om_axes_in(e->t, sizes[i]) & OM_AXES_OTHER)))
            sizes[i] = NULL;
}

// A 0 copies the input's size, and one -1 takes the rest.
static void shorten_target(editor *e, om_node *node, om_dim *sizes, int count) {
    const om_shape *x = om_shape_in(e->t, node, 0), *own = om_own_list(e->t, node, 1);
    int open = -1;
    for (int i = 0; i < count; i++) {
        if (om_dim_fixed(sizes[i]))
            continue;
        if (i < x->rank && sizes[i] == x->dims[i])
            sizes[i] = om_dim_int(e->t->dims, 0);
        else if (open < 0 || sizes[i]->weight >= sizes[open]->weight)
            open = i;
    }
    for (int i = 0; open < 0 && i < count; i++)
        if (om_dim_is(own->data[i], -1) && !om_dim_is(sizes[i], 0))
            open = i;
    if (open >= 0)
        sizes[open] = om_dim_int(e->t->dims, -1);
    om_node_remove_attr(node, "allowzero");
}

// Before opset 13, the parts of a Split are an attribute.
static void split_into_slices(editor *e, om_node *node, const om_shape *parts) {
    om_size_maker *maker = &e->maker;
    om_dim start = om_dim_int(e->t->dims, 0);
    om_value *axis = om_make_ints(maker, &(int64_t){om_attr_int(node, "axis", 0)}, 1);
    om_value *bounds[OM_MAX_FOLDED + 1] = {om_make_size(maker, start)};
    for (int i = 0; i < parts->count; i++) {
        start = om_dim_add(e->t->dims, start, parts->data[i]);
        bounds[i + 1] = om_make_size(maker, start);
        if (!bounds[i + 1]) {
            e->failed = node;
            return;
        }
    }
    for (int i = 0; i < parts->count; i++)
        if (om_node_output(node, (size_t)i))
            om_adopt(node->outputs[i],
                     om_emit(maker->site, "Slice", node->inputs[0]->type,
                             OM_IN(node->inputs[0], bounds[i], bounds[i + 1], axis)));
    om_node_remove(node);
}

static om_value *make_list(editor *e, om_node *node, const om_change *change) {
    const om_shape *list = change->shape;
    om_value *old = om_node_input(node, change->operand);
    om_dim sizes[OM_MAX_FOLDED];
    memcpy(sizes, list->data, (size_t)list->count * sizeof *sizes);
    if (list->rank == 0 && om_dim_fixed(sizes[0]))
        return om_emit_scalar(e->maker.site, om_type_elem(old->type), (double)sizes[0]->number);
    if (list->rank != 1)
        return om_make_number(&e->maker, sizes[0], om_type_elem(old->type), list->rank);
    if (node->op == OM_OP_Reshape)
        shorten_target(e, node, sizes, list->count);
    const om_shape *x = node->op == OM_OP_Expand ? om_shape_in(e->t, node, 0) : NULL;
    for (int i = 0; x && i < list->count; i++)
        if (!om_dim_fixed(sizes[i]) && sizes[i] == om_size(x, i - list->count) &&
            !om_change_of(e->t->changes[node->id], 0))
            sizes[i] = om_dim_int(e->t->dims, 1);
    if (old->type == OM_INT64)
        keep_computed(e, node, change->operand, sizes);
    om_value *made = om_make_list(&e->maker, sizes, list->count, old);
    // An int32 cannot hold "to the end".
    for (int i = 0; old->type == OM_INT32 && i < list->count; i++)
        if (om_dim_is(sizes[i], INT64_MAX))
            made = om_make_extreme(&e->maker, made,
                                   om_make_ints(&e->maker, &(int64_t){INT32_MAX}, 1), false);
    return made ? om_emit_cast(e->maker.site, made, om_type_elem(old->type)) : NULL;
}

static om_value *make_scalar(editor *e, const om_value *old, const om_change *change) {
    om_site site = e->maker.site;
    om_elem elem = om_type_elem(old->type);
    om_elem working = change->power == 1 || elem == OM_DOUBLE ? elem : OM_FLOAT;
    om_value *made = om_make_number(&e->maker, change->size, working, change->shape->rank);
    if (made && fabs(change->power) == 0.5)
        made = om_emit(site, "Sqrt", working, OM_IN(made));
    if (made && change->power < 0)
        made = om_emit(site, "Reciprocal", working, OM_IN(made));
    return made ? om_emit_cast(site, made, elem) : NULL;
}

static om_value *make_stretched(editor *e, om_value *old, const om_shape *shape) {
    om_dim sizes[OM_MAX_SHAPE_RANK];
    for (int i = 0; i < shape->rank; i++)
        sizes[i] =
            om_dim_is(om_size(old->shape, i), 1) ? shape->dims[i] : om_dim_int(e->t->dims, 1);
    om_value *list = om_make_list(&e->maker, sizes, shape->rank, NULL);
    return list ? om_emit(e->maker.site, "Expand", old->type, OM_IN(old, list)) : NULL;
}

// Each spatial axis is taken apart into its windows, and each window reduced.
static void pool_adaptively(editor *e, om_node *node, const om_shape *result) {
    om_dims *dims = e->t->dims;
    const om_shape *x = om_shape_in(e->t, node, 0);
    bool average = node->op == OM_OP_AveragePool, global = true;
    om_dim sizes[2 * OM_MAX_SHAPE_RANK] = {om_dim_int(dims, 0), om_dim_int(dims, 0)};
    int64_t axes[OM_MAX_SHAPE_RANK];
    for (int i = 2; i < x->rank; i++) {
        global &= om_dim_is(result->dims[i], 1);
        sizes[2 * i - 2] = result->dims[i];
        sizes[2 * i - 1] = om_dim_floor_div(dims, x->dims[i], result->dims[i]);
        axes[i - 2] = 2 * i - 1;
    }
    om_value *input = global ? node->inputs[0]
                             : om_make_reshape(&e->maker, node->inputs[0], sizes, 2 * x->rank - 2);
    if (!input) {
        e->failed = node;
        return;
    }
    const char *op_type = global    ? (average ? "GlobalAveragePool" : "GlobalMaxPool")
                          : average ? "ReduceMean"
                                    : "ReduceMax";
    bool as_input = om_graph_opset(node->graph, om_str_of("")) >= 18;
    om_value *list = !global && as_input ? om_make_ints(&e->maker, axes, x->rank - 2) : NULL;
    om_value *pooled =
        om_emit(e->maker.site, op_type, input->type, (om_value *[]){input, list}, list ? 2 : 1);
    if (!global && !as_input)
        om_node_set_ints(pooled->producer, "axes", axes, (size_t)x->rank - 2);
    if (!global)
        om_node_set_attr(pooled->producer, "keepdims", OM_ATTR_INT)->i = 0;
    om_node_replace(node, pooled);
}

bool om_is_edit(const om_thaw *t, const om_node *node, const om_change *change) {
    if (change->kind == OM_CHANGE_POOL)
        return true;
    if (om_change_of(t->changes[node->id], change->operand) != change)
        return false;
    return change->kind != OM_CHANGE_LIST ||
           (!change->loose && change->shape != om_own_list(t, node, change->operand));
}

static void edit_node(editor *e, om_node *node) {
    om_value *made[OM_MAX_FOLDED];
    const om_change *edits[OM_MAX_FOLDED];
    size_t count = 0;
    e->maker.site = om_before(node);
    for (const om_change *change = e->t->changes[node->id]; change && count < OM_MAX_FOLDED;
         change = change->next) {
        om_value *old = om_node_input(node, change->operand);
        if (!om_is_edit(e->t, node, change))
            continue;
        if (change->kind == OM_CHANGE_POOL || !old) {
            (old ? pool_adaptively : split_into_slices)(e, node, change->shape);
            return;
        }
        edits[count] = change;
        made[count++] = change->kind == OM_CHANGE_LIST     ? make_list(e, node, change)
                        : change->kind == OM_CHANGE_TABLE  ? om_build_table(&e->maker, old, change)
                        : change->kind == OM_CHANGE_SCALAR ? make_scalar(e, old, change)
                                                           : make_stretched(e, old, change->shape);
    }
    // Only now, since each edit reads the shapes of the other operands.
    for (size_t i = 0; i < count; i++)
        replace(e, node, edits[i]->operand, made[i]);
}

static void edit_graph(editor *e, om_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        om_add_source(&e->maker, graph->inputs.items[i]->value);
    OM_EACH_NODE (node, graph) {
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            edit_graph(e, inner);
        if (e->t->changes[node->id])
            edit_node(e, node);
        for (uint32_t i = 0; i < node->output_count; i++)
            om_add_source(&e->maker, node->outputs[i]);
    }
}

const om_node *om_apply_changes(om_thaw *t) {
    editor e = {.maker = {.t = t}, .t = t};
    om_model *model = t->run->model;
    om_nodes nodes = om_model_nodes(model);
    for (size_t i = 0; i < nodes.count; i++)
        for (const om_change *change = t->changes[nodes.items[i]->id]; change;
             change = change->next)
            if (change->table && om_first_time(t, (uintptr_t)change->table))
                om_collect_frequencies(&e.maker, change->table);
    om_graphs bodies = om_model_bodies(model);
    for (size_t i = 0; i < bodies.count; i++)
        edit_graph(&e, bodies.items[i]);
    om_drop_unused(model, &e.maker.spare);
    return e.failed;
}
