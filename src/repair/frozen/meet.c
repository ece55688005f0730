// Where two sizes must be equal, and are so only for the example.
#include "repair/frozen/thaw.h"

#include <math.h>

// Whether other traced values could make the sizes equal.
static bool can_teach(const om_thaw *t, om_need need) {
    om_axes axes = om_axes_in(t, need.a) | om_axes_in(t, need.b);
    bool open = false;
    for (size_t i = 0; i < t->axes.count; i++) {
        const om_axis *axis = t->axes.items[i];
        if (!om_axes_have(axes, axis))
            continue;
        if (axis->held && !axis->traced)
            return false;
        open |= !axis->held && (!axis->traced || axis->least < axis->most);
    }
    return open;
}

static bool is_known(const om_thaw *t, om_dim size) {
    return om_dim_fixed(size) || om_is_thawed(t, size);
}

static void meet_relation(om_thaw *t, om_need need) {
    t->walk.trouble += OM_COST_ODD;
    const char *a = om_dim_text(t->ctx, need.a), *b = om_dim_text(t->ctx, need.b);
    const om_dim_source *left = need.a->source, *right = need.b->source;
    bool namesakes = left && right && left->input != right->input && left->axis == right->axis;
    bool is_sum = (left && need.b->kind == OM_DIM_SUM) || (right && need.a->kind == OM_DIM_SUM);
    if (namesakes || is_sum)
        om_add_note(t, "%s needs %s to equal %s", om_node_label(need.node), a, b);
    else
        om_add_doubt(t, "%s then needs %s to equal %s", om_node_label(need.node), a, b);
}

bool om_meet(om_thaw *t, om_need need) {
    if (need.kind == OM_NEED_MULTIPLE && is_known(t, need.a) && is_known(t, need.b) &&
        fmod(om_traced(t, need.a), om_traced(t, need.b)) != 0)
        t->walk.trouble += OM_COST_CONFLICT;
    if (need.kind == OM_NEED_MULTIPLE || om_can_agree(t, need.a, need.b))
        return false;
    bool known = is_known(t, need.a) && is_known(t, need.b), relation = om_is_relation(t, need);
    if (!known && relation)
        return false;
    bool equal = known && om_same_size(om_traced(t, need.a), om_traced(t, need.b));
    if (!equal && can_teach(t, need)) {
        if (t->trials)
            t->walk.trouble += known ? OM_COST_CONFLICT : OM_COST_ODD;
        else if (!t->walk.lesson.a)
            t->walk.lesson = need;
        return false;
    }
    if (!known)
        return false;
    if (equal && relation) {
        meet_relation(t, need);
        return false;
    }
    om_conflict conflict = {.need = need};
    bool first_lags =
        (om_axes_in(t, need.b) & ~om_axes_in(t, need.a)) ||
        (om_axes_in(t, need.a) == om_axes_in(t, need.b) && need.a->weight > need.b->weight);
    om_request request = {.size = first_lags ? need.b : need.a,
                          .conflict = &conflict,
                          .loose = need.kind == OM_NEED_BROADCAST};
    if (equal && om_request_need(t, need, first_lags ? need.a : need.b, request)) {
        t->walk.cost += OM_COST_REQUEST;
        t->walk.requests++;
        return true;
    }
    om_add_conflict(t, conflict);
    return false;
}

static om_axis *declared_axis(const om_thaw *t, const om_decl *output, int position) {
    const om_decl_dim *dim = &output->dims[position];
    for (size_t i = 0; !dim->has_size && dim->name.len && i < t->axes.count; i++)
        if (om_str_eq(t->axes.items[i]->source.name, dim->name))
            return t->axes.items[i];
    return NULL;
}

static bool has_declared_rank(const om_decl *output) {
    const om_shape *shape = output->value ? output->value->shape : NULL;
    return shape && !shape->sequence && shape->rank == output->rank;
}

om_axis *om_unfollowed_axis(const om_thaw *t, const om_decl *output, int position) {
    om_axis *axis = has_declared_rank(output) ? declared_axis(t, output, position) : NULL;
    om_dim size = axis ? output->value->shape->dims[position] : NULL;
    return om_dim_fixed(size) && size->number > 0 && !axis->held && !axis->cleared ? axis : NULL;
}

static void meet_declared(om_thaw *t, const om_decl *output, int position) {
    om_value *value = output->value;
    om_dim size = value->shape->dims[position];
    om_axis *axis = om_unfollowed_axis(t, output, position);
    const om_axis *named = declared_axis(t, output, position);
    const om_decl_dim *dim = &output->dims[position];
    if (dim->has_size && om_is_thawed(t, size) && om_traced(t, size) != (double)dim->size)
        t->walk.trouble += OM_COST_ODD;
    if (axis && !axis->traced && !t->trials && !t->walk.last_visit && !t->walk.lesson.a)
        t->walk.lesson = (om_need){NULL, axis->symbol, size, OM_NEED_EQUAL};
    om_request request = {.size = axis ? axis->symbol : NULL,
                          .conflict = &(om_conflict){.input = NULL}};
    if (axis && axis->traced == size->number && om_request_result(t, value, position, request)) {
        t->walk.cost += OM_COST_REQUEST;
        t->walk.requests++;
    } else if (named && named->traced && !named->held &&
               !om_axes_have(om_axes_in(t, size), named)) {
        t->walk.trouble += OM_COST_ODD;
    }
}

void om_meet_outputs(om_thaw *t) {
    const om_decls *outputs = &t->run->model->graph->outputs;
    om_axes followed = 0;
    for (size_t i = 0; i < outputs->count; i++) {
        const om_decl *output = outputs->items[i];
        om_axes own = has_declared_rank(output) ? 0 : OM_AXES_OTHER;
        for (int j = 0; has_declared_rank(output) && j < output->rank; j++) {
            meet_declared(t, output, j);
            own |= om_axes_in(t, output->value->shape->dims[j]);
        }
        followed |= own;
        // At size 1, nothing else shows that the rows were taken for one.
        for (size_t k = 0; k < t->axes.count && !(own & OM_AXES_OTHER); k++) {
            const om_axis *axis = t->axes.items[k];
            if (axis->batch && axis->traced == 1 && !axis->held && !om_axes_have(own, axis) &&
                output->rank > 0)
                om_add_doubt(t, "output %.*s does not follow %s", OM_S(output->value->name),
                             axis->label);
        }
    }
    for (size_t k = 0; k < t->axes.count && !(followed & OM_AXES_OTHER); k++) {
        const om_axis *axis = t->axes.items[k];
        if (axis->batch && axis->traced && !axis->held && !om_axes_have(followed, axis))
            t->walk.trouble += OM_COST_MIXED;
    }
}
