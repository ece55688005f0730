#include "ops/meant.h"

#include "ops/schema.h"

#include <math.h>

// Larger constants are weights.
enum { SMALL = 1024 };

bool om_is_cast(const om_value *value) {
    return value && value->producer && value->producer->op == OM_OP_Cast &&
           om_type_is_tensor(value->producer->inputs[0]->type);
}

om_value *om_cast_source(om_value *value) {
    enum { LONGEST = 4 };
    om_type target = value->meant->was;
    for (int i = 0; i < LONGEST && om_is_cast(value) && value->meant->was == target; i++)
        value = value->producer->inputs[0];
    return value;
}

om_value *om_literal_behind(const om_value *value) {
    const om_node *node = value->producer;
    return node && node->op == OM_OP_CastLike && om_value_tensor(node->inputs[0]) ? node->inputs[0]
                                                                                  : NULL;
}

const om_node *om_only_user(const om_uses *uses, const om_node *node) {
    om_use_list list = om_uses_of(uses, om_node_output(node, 0));
    return list.count == 1 ? list.items[0].node : NULL;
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

bool om_read_fill(om_ctx *ctx, const om_value *value, double *number) {
    const om_tensor *tensor = filling_of(value);
    om_numbers numbers;
    if (!tensor || !om_tensor_read(ctx, tensor, 1, &numbers) || !numbers.count)
        return false;
    *number = numbers.reals[0];
    return true;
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
