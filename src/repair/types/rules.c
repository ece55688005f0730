// The type that the user's program computed a node in.
#include "repair/types/engine.h"

#include <math.h>

om_group om_group_of(om_engine *engine, om_node *node, int var) {
    om_group group = {node, var, OM_ARRAY(engine->ctx, om_operand, node->input_count), 0, false};
    for (uint32_t i = 0; i < node->input_count; i++) {
        om_value *value = node->inputs[i];
        if (om_input_var(node, i) != var || !value->type)
            continue;
        group.operands[group.count++] = (om_operand){i, value, value};
        group.is_tainted |= value->meant->cause || value->meant->behind;
    }
    return group;
}

// Whether a float constant would become 0 or infinite as `elem`.
static bool leaves_range(om_ctx *ctx, const om_value *value, om_elem elem) {
    const om_tensor *tensor = om_value_tensor(value);
    const om_tensor *cast = tensor ? om_tensor_cast(ctx, tensor, elem, 1) : NULL;
    om_numbers before, after;
    if (!cast || !om_tensor_read(ctx, tensor, 1, &before) ||
        !om_tensor_read(ctx, cast, 1, &after) || !before.count)
        return false;
    return (after.reals[0] == 0) != (before.reals[0] == 0) ||
           !isinf(after.reals[0]) != !isinf(before.reals[0]);
}

static om_elem first_variable_elem(const om_group *group) {
    for (size_t i = 0; i < group->count; i++)
        if (!om_value_tensor(group->operands[i].source))
            return om_type_elem(group->operands[i].source->type);
    return OM_UNKNOWN;
}

// zeros_like(x) was given the type that the exporter believed x to have.
static bool follows_changed_operand(const om_group *group, const om_value *value) {
    if (!value->producer || value->producer->op != OM_OP_ConstantOfShape)
        return false;
    for (size_t i = 0; i < group->count; i++) {
        const om_meant *other = group->operands[i].source->meant;
        if (other->cause && other->was == value->type)
            return true;
    }
    return false;
}

static om_strength strength_in(const om_engine *engine, const om_group *group,
                               const om_value *value, om_elem variable) {
    om_ctx *ctx = engine->ctx;
    const om_node *node = group->node;
    if (om_exporter_would(engine, node, OM_TRUST_BELIEFS) && group->count == 2 &&
        follows_changed_operand(group, value))
        return OM_NUMBER;
    if (!om_exporter_would(engine, node, OM_PROMOTE) || om_is_converted(node)) {
        // Without such rules, a constant gives way where nothing is lost by it.
        if (!variable || !om_value_tensor(value))
            return OM_TENSOR;
        if (om_constant_fits(ctx, value, variable))
            return OM_NUMBER;
        if (om_type_kind(variable) != OM_KIND_FLOATING || leaves_range(ctx, value, variable))
            return OM_TENSOR;
    }
    return om_node_is(node, OM_BROADCASTS) ? value->meant->strength : OM_TENSOR;
}

om_elem om_group_promotion(const om_engine *engine, const om_group *group) {
    om_promotion promotion = {0};
    om_elem first = om_type_elem(group->operands[0].source->type);
    om_elem variable = first_variable_elem(group);
    bool all_same = true;
    for (size_t i = 0; i < group->count; i++) {
        const om_value *value = group->operands[i].source;
        all_same &= value->type == first;
        om_promotion_add(&promotion, om_type_elem(value->type),
                         strength_in(engine, group, value, variable));
    }
    return all_same ? first
                    : om_promotion_result(&promotion, om_exporter_would(engine, NULL, OM_PROMOTE));
}

bool om_group_runs(const om_engine *engine, const om_group *group, om_elem elem) {
    om_binding binding = {0};
    binding.vars[group->var] = elem;
    return om_binding_runs(engine->target, group->node, &binding);
}

bool om_is_true_division(const om_node *node) {
    return node->op == OM_OP_Div && node->outputs[0] &&
           om_type_kind(node->outputs[0]->meant->was) == OM_KIND_FLOATING;
}

static om_elem computed_type(const om_engine *engine, const om_group *group, om_elem elem) {
    const om_node *node = group->node;
    om_kind kind = om_type_kind(elem);
    if (kind != OM_KIND_BOOL && kind != OM_KIND_INTEGER)
        return elem;
    if (om_is_true_division(node))
        return node->outputs[0]->meant->was == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT;
    bool is_open = group->is_tainted || !om_group_runs(engine, group, elem);
    if (is_open && om_node_is(node, OM_FLOAT_MATH))
        return OM_FLOAT;
    if (is_open && om_node_is(node, OM_ACCUMULATES) &&
        (om_exporter_would(engine, node, OM_PROMOTE) || elem == OM_BOOL))
        return OM_INT64;
    return elem;
}

om_reading om_reading_of(const om_engine *engine, const om_group *group, om_elem promoted,
                         const om_cause *cause) {
    om_elem plain = computed_type(engine, group, promoted);
    om_scene scene = {.node = group->node,
                      .group = group,
                      .elem = promoted,
                      .lost_int = cause && cause->code == OM_CODE_LOST_INT};
    const om_habit *habit = promoted ? om_habit_at(engine, OM_ASK_TYPE, &scene) : NULL;
    if (!habit)
        return (om_reading){.elem = plain};
    om_elem rival = scene.is_less_likely ? scene.elem : plain;
    return (om_reading){scene.is_less_likely ? plain : scene.elem,
                        habit->rival && scene.elem != plain ? rival : OM_UNKNOWN, habit,
                        scene.number};
}
