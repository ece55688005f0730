// The type that the user's program computed a node in.
#include "repair/types/engine.h"

#include <math.h>

// Larger constants are weights.
enum { SMALL = 1024 };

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

// The constant that the value is, or is filled with.
static const om_tensor *filling_of(const om_value *value) {
    const om_node *node = value->producer;
    if (node && node->op == OM_OP_Expand)
        return om_value_tensor(node->inputs[0]);
    if (!node || node->op != OM_OP_ConstantOfShape)
        return om_value_tensor(value);
    const om_attr *attr = om_node_own_attr(node, "value");
    return attr && attr->kind == OM_ATTR_TENSOR && !attr->ref.len ? attr->t : NULL;
}

bool om_is_whole_constant(om_ctx *ctx, const om_value *value) {
    const om_tensor *tensor = filling_of(value);
    om_numbers numbers;
    if (!tensor || !om_tensor_read(ctx, tensor, SMALL, &numbers))
        return false;
    for (size_t i = 0; i < numbers.count; i++)
        if (!isfinite(numbers.reals[i]) || numbers.reals[i] != trunc(numbers.reals[i]))
            return false;
    return true;
}

bool om_constant_fits(om_ctx *ctx, const om_value *value, om_elem elem) {
    const om_tensor *tensor = om_value_tensor(value);
    const om_tensor *cast = tensor ? om_tensor_cast(ctx, tensor, elem, SMALL) : NULL;
    om_numbers before, after;
    if (!cast || !om_tensor_read(ctx, tensor, SMALL, &before) ||
        !om_tensor_read(ctx, cast, SMALL, &after))
        return false;
    for (size_t i = 0; i < before.count; i++)
        if (before.reals[i] != after.reals[i] || before.ints[i] != after.ints[i])
            return false;
    return true;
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
    if (engine->stale_casts && group->count == 2 && follows_changed_operand(group, value))
        return OM_NUMBER;
    if (!engine->from_torch || engine->converted) {
        // Without PyTorch's rules, a constant gives way where nothing is lost by it.
        if (!variable || !om_value_tensor(value))
            return OM_TENSOR;
        if (om_constant_fits(ctx, value, variable))
            return OM_NUMBER;
        if (om_type_kind(variable) != OM_KIND_FLOATING || leaves_range(ctx, value, variable))
            return OM_TENSOR;
    }
    return om_node_is(group->node, OM_BROADCASTS) ? value->meant->strength : OM_TENSOR;
}

bool om_is_masked_fill(const om_engine *engine, const om_node *node) {
    if (node->op != OM_OP_Where || !engine->stale_casts)
        return false;
    // masked_fill always casts its mask to bool, and `where` only one that is not.
    const om_node *cast = node->inputs[0]->producer;
    return cast && cast->op == OM_OP_Cast && cast->inputs[0]->type == OM_BOOL &&
           node->inputs[1]->meant->strength != OM_TENSOR &&
           node->inputs[2]->meant->strength == OM_TENSOR;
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
    return all_same ? first : om_promotion_result(&promotion, engine->from_torch);
}

bool om_group_runs(const om_engine *engine, const om_group *group, om_elem elem) {
    om_binding binding = {0};
    binding.vars[group->var] = elem;
    return om_binding_runs(engine->target, group->node, &binding);
}

const om_node *om_only_user(const om_engine *engine, const om_node *node) {
    om_use_list uses = om_uses_of(engine->uses, om_node_output(node, 0));
    return uses.count == 1 ? uses.items[0].node : NULL;
}

// The exporter writes atan2 as Atan(a / b) without making the division a true one.
bool om_is_true_division(const om_engine *engine, const om_node *node) {
    const om_node *user = om_only_user(engine, node);
    if (user && user->op == OM_OP_Cast && user->outputs[0] &&
        om_type_kind(user->outputs[0]->meant->was) != OM_KIND_FLOATING)
        user = om_only_user(engine, user);
    return (node->outputs[0] && om_type_kind(node->outputs[0]->meant->was) == OM_KIND_FLOATING) ||
           (engine->stale_casts && user && user->op == OM_OP_Atan);
}

// Before opset 11 the exporter writes gather as the sum of a product with a one-hot tensor.
static bool sums_one_hot(const om_value *value) {
    enum { DEPTH = 5 };
    for (int depth = 0; depth < DEPTH && value && value->producer; depth++) {
        const om_node *node = value->producer;
        if (node->op == OM_OP_OneHot)
            return true;
        if (node->op != OM_OP_Cast && node->op != OM_OP_Mul && node->op != OM_OP_And)
            return false;
        value = node->inputs[node->input_count - 1];
    }
    return false;
}

static om_elem float_for(const om_node *node) {
    om_type was = node->outputs[0] ? node->outputs[0]->meant->was : 0;
    return node->op == OM_OP_Div && was == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT;
}

om_elem om_computed_type(const om_engine *engine, const om_group *group, om_elem elem) {
    const om_node *node = group->node;
    om_kind kind = om_type_kind(elem);
    if (kind != OM_KIND_BOOL && kind != OM_KIND_INTEGER)
        return elem;
    if (node->op == OM_OP_Div && om_is_true_division(engine, node))
        return float_for(node);
    bool is_open = group->is_tainted || !om_group_runs(engine, group, elem);
    if (is_open && om_node_is(node, OM_FLOAT_MATH))
        return OM_FLOAT;
    if (is_open && om_node_is(node, OM_ACCUMULATES) && (engine->from_torch || elem == OM_BOOL) &&
        !(engine->stale_casts && sums_one_hot(node->inputs[0])))
        return OM_INT64;
    return elem;
}
