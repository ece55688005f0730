#include "targets/restriction.h"

#include "ir/shape.h"
#include "ops/origin.h"

bool om_has_attribute(const om_node *node, const om_restriction *row) {
    return om_node_attr(node, row->name) != NULL;
}

bool om_lacks_attribute(const om_node *node, const om_restriction *row) {
    return !om_has_attribute(node, row);
}

bool om_is_set(const om_node *node, const om_restriction *row) {
    return om_attr_float(node, row->name, 0) != 0 || om_attr_int(node, row->name, 0) != 0;
}

bool om_int_is(const om_node *node, const om_restriction *row) {
    return om_has_attribute(node, row) && om_attr_int(node, row->name, 0) == row->number;
}

bool om_is_dilated(const om_node *node, const om_restriction *row) {
    const om_attr *attr = om_node_attr(node, row->name);
    for (size_t i = 0; attr && attr->kind == OM_ATTR_INTS && i < attr->count; i++)
        if (attr->ints[i] != 1)
            return true;
    return false;
}

bool om_text_is(const om_node *node, const om_restriction *row) {
    return om_str_is(om_attr_string(node, row->name, ""), row->text);
}

bool om_text_is_not(const om_node *node, const om_restriction *row) {
    return !om_str_is(om_attr_string(node, row->name, row->text), row->text);
}

bool om_text_has(const om_node *node, const om_restriction *row) {
    return om_str_find(om_attr_string(node, row->name, ""), row->text) != SIZE_MAX;
}

static const om_value *operand(const om_node *node, const om_restriction *row) {
    return om_node_input(node, (size_t)row->number);
}

bool om_has_input(const om_node *node, const om_restriction *row) {
    return operand(node, row) != NULL;
}

bool om_has_output(const om_node *node, const om_restriction *row) {
    return om_node_output(node, (size_t)row->number) != NULL;
}

bool om_is_constant(const om_node *node, const om_restriction *row) {
    return om_value_tensor(operand(node, row)) != NULL;
}

// In a function, a caller may yet pass a constant.
bool om_is_computed(const om_node *node, const om_restriction *row) {
    const om_value *value = operand(node, row);
    if (!value || value->initializer || (value->producer && value->producer->op == OM_OP_Constant))
        return false;
    return value->producer || !node->graph->function;
}

bool om_is_data(const om_node *node, const om_restriction *row) {
    return om_depends_on_data(operand(node, row));
}

bool om_rank_is(const om_node *node, const om_restriction *row) {
    const om_shape *shape = node->inputs[0]->shape;
    return shape && shape->rank == row->number;
}

bool om_rank_is_not(const om_node *node, const om_restriction *row) {
    const om_shape *shape = node->inputs[0]->shape;
    return shape && shape->rank >= 0 && shape->rank != row->number;
}

bool om_resizes_outer_axis(const om_node *node, const om_restriction *row) {
    const om_value *sizes = om_node_input(node, 3),
                   *scales = om_node_input(node, node->schema->since < 11 ? 1 : 2);
    const om_shape *shape = node->inputs[0]->shape, *list = sizes    ? sizes->shape
                                                            : scales ? scales->shape
                                                                     : NULL;
    if (!shape || !list || !list->data || list->count != shape->rank)
        return false;
    for (int axis = 0; axis < row->number && axis < shape->rank; axis++) {
        om_dim given = list->data[axis];
        double scale;
        if (sizes ? om_dim_fixed(given) && om_dim_fixed(shape->dims[axis]) &&
                        given->number != shape->dims[axis]->number
                  : om_dim_as_real(given, &scale) && scale != 1)
            return true;
    }
    return false;
}

bool om_shares_angles(const om_node *node, const om_restriction *row) {
    (void)row;
    const om_shape *x = node->inputs[0]->shape, *cache = node->inputs[1]->shape;
    return !om_node_input(node, 3) && x && cache && x->rank > 0 && cache->rank > 0 &&
           om_dim_is(cache->dims[0], 1) && !om_dim_is(x->dims[0], 1);
}

bool om_is_training_dropout(const om_node *node, const om_restriction *row) {
    int64_t mode;
    return om_known_int(operand(node, row), &mode) ? mode != 0 : om_is_computed(node, row);
}

om_gap om_restriction_gap(const om_target *target, const om_gap_query *query,
                          const om_restriction *rows, int release) {
    const om_node *node = query->node;
    for (const om_restriction *row = rows; node && row->applies; row++) {
        if (row->op != node->op || (row->lifted_in && row->lifted_in <= release) ||
            !row->applies(node, row))
            continue;
        om_gap gap = {.kind = OM_GAP_SETTING};
        if (query->ctx)
            gap.message = om_format(query->ctx, "%s has no %s with %s", target->title,
                                    query->schema->name, row->what);
        if (query->ctx && row->lifted_in)
            gap.note = om_release_note(query->ctx, row->lifted_in);
        return gap;
    }
    return (om_gap){0};
}

const char *om_release_note(om_ctx *ctx, int release) {
    return om_format(ctx, "release %d.%d is the first to have it", release / 100, release % 100);
}

om_gap om_operator_gap(const om_target *target, const om_gap_query *query) {
    om_gap gap = {.kind = OM_GAP_OPERATOR,
                  .advice =
                      om_target_has(target, OM_HAS_TRT_PLUGINS)
                          ? "compute this outside the exported model, or supply a TensorRT plugin"
                          : "compute this outside the exported model"};
    if (query->ctx)
        gap.message =
            om_format(query->ctx, "%s has no %s operator", target->title, query->schema->name);
    return gap;
}
