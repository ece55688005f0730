// Operators that make a tensor out of attributes or sizes.
#include "check/shapes/rule.h"

static void give_list(om_infer *at, const om_attr *attr) {
    bool numbers = attr->kind != OM_ATTR_STRINGS && attr->count <= OM_MAX_FOLDED;
    om_dim data[OM_MAX_FOLDED];
    for (size_t i = 0; numbers && i < attr->count; i++)
        data[i] = attr->kind == OM_ATTR_INTS ? om_number(at, attr->ints[i])
                                             : om_dim_real(at->dims, attr->floats[i]);
    om_give_data(at, 0, OM_SIZES(om_number(at, (int64_t)attr->count)), numbers ? data : NULL);
}

void om_rule_constant(om_infer *at) {
    for (uint32_t i = 0; i < at->node->attr_count; i++) {
        const om_attr *attr = om_attr_resolve(at->node, &at->node->attrs[i]);
        switch (attr ? attr->kind : OM_ATTR_UNSET) {
        case OM_ATTR_TENSOR:
        case OM_ATTR_SPARSE_TENSOR:
            om_give_shape(at, 0, om_shape_of_tensor(at->dims, attr->t));
            break;
        case OM_ATTR_INT:
            om_give_data(at, 0, 0, NULL, (om_dim[]){om_number(at, attr->i)});
            break;
        case OM_ATTR_FLOAT:
            om_give_data(at, 0, 0, NULL, (om_dim[]){om_dim_real(at->dims, attr->f)});
            break;
        case OM_ATTR_STRING:
            om_give_rank(at, 0, 0);
            break;
        case OM_ATTR_INTS:
        case OM_ATTR_FLOATS:
        case OM_ATTR_STRINGS:
            give_list(at, attr);
            break;
        }
    }
}

void om_rule_constant_of_shape(om_infer *at) {
    om_list shape;
    om_need_vector(at, OM_FAILS_ALL, 0);
    om_in_list(at, NULL, 0, &shape);
    for (int i = 0; i < shape.count; i++)
        if (om_dim_whole(shape.items[i]) && shape.items[i]->most < 0)
            om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_ALL, " is asked for a size of %s",
                      om_text_of(at, shape.items[i]));
    int count = om_small_count(shape.count, shape.items);
    om_dim data[OM_MAX_FOLDED], fill = om_number(at, 0);
    const om_attr *value = count > 0 ? om_node_attr(at->node, "value") : NULL;
    if (value) {
        const om_shape *one =
            value->kind == OM_ATTR_TENSOR ? om_shape_of_tensor(at->dims, value->t) : NULL;
        fill = one && one->data && one->count == 1 ? one->data[0] : NULL;
    }
    for (int i = 0; i < count; i++)
        data[i] = fill;
    om_give_data(at, 0, shape.count, shape.items, count >= 0 ? data : NULL);
}

static int clamp_axis(int64_t axis, int rank) {
    axis = axis < 0 ? axis + rank : axis;
    return (int)(axis < 0 ? 0 : axis > rank ? rank : axis);
}

void om_rule_shape(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    if (!x) {
        om_give_rank(at, 0, 1);
        return;
    }
    int start = clamp_axis(om_attr_int(at->node, "start", 0), x->rank);
    int end = clamp_axis(om_attr_int(at->node, "end", x->rank), x->rank);
    om_give_data(at, 0, OM_SIZES(om_number(at, end > start ? end - start : 0)), x->dims + start);
}

void om_rule_size(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_give_data(at, 0, 0, NULL, (om_dim[]){x ? om_dim_product(at->dims, x->dims, x->rank) : NULL});
}

static om_dim range_length(om_infer *at, om_dim start, om_dim limit, om_dim delta) {
    double from, to, step;
    if (om_dim_whole(start) && om_dim_whole(limit) && om_dim_fixed(delta)) {
        int64_t sign = delta->number < 0 ? -1 : 1;
        om_dim span = om_dim_affine(at->dims, om_dim_sub(at->dims, limit, start), sign, 0);
        return om_dim_ceil_div(at->dims, span, om_dim_affine(at->dims, delta, sign, 0));
    }
    if (!om_dim_as_real(start, &from) || !om_dim_as_real(limit, &to) ||
        !om_dim_as_real(delta, &step) || step == 0)
        return NULL;
    // Runtimes round differently, so a length that rounding could change stays unknown.
    double steps = (to - from) / step;
    if (!(steps > -1e6 && steps < 1e6))
        return NULL;
    int64_t whole = (int64_t)steps;
    double rest = steps < 0 ? 0 : steps - (double)whole, margin = 1e-6 * (steps + 1);
    return rest == 0 || (rest > margin && rest < 1 - margin) ? om_number(at, whole + (rest > 0))
                                                             : NULL;
}

void om_rule_range(om_infer *at) {
    // ONNX's inference looks at the ranks only when all three operands are constants.
    bool constant = true;
    for (size_t i = 0; i < 3; i++)
        constant &= om_in(at, i) && om_in(at, i)->data;
    for (size_t i = 0; i < 3; i++) {
        if (constant)
            om_need_scalar(at, OM_FAILS_LOAD, i);
        om_need_single(at, OM_FAILS_RUN, i);
    }
    om_dim start = om_in_number(at, 0), delta = om_in_number(at, 2);
    if (om_dim_is(delta, 0))
        om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_RUN, " has a step of 0");
    om_dim length = range_length(at, start, om_in_number(at, 1), delta);
    length = om_dim_max(at->dims, length, om_number(at, 0));
    int count = om_small_count(1, &length);
    om_dim data[OM_MAX_FOLDED];
    for (int i = 0; i < count; i++)
        data[i] = om_dim_add(at->dims, start, om_dim_affine(at->dims, delta, i, 0));
    om_give_data(at, 0, 1, &length, count >= 0 ? data : NULL);
}

void om_rule_shape_attribute(om_infer *at) {
    om_list shape;
    om_in_list(at, "shape", SIZE_MAX, &shape);
    if (!shape.absent)
        om_give(at, 0, shape.count, shape.items);
}

void om_rule_eye_like(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 2, 2);
    om_give(at, 0, OM_SIZES(om_size(x, 0), om_size(x, 1)));
}

void om_rule_multinomial(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 2, 2);
    om_give(at, 0, OM_SIZES(om_size(x, 0), om_number(at, om_attr_int(at->node, "sample_size", 1))));
}

void om_rule_one_hot(om_infer *at) {
    om_need_rank(at, OM_FAILS_ALL, 1, 0, 1);
    om_need_single(at, OM_FAILS_ALL, 1);
    om_need_shape(at, OM_FAILS_ALL, 2, OM_SIZES(om_number(at, 2)));
    om_dim depth = om_fold_cast(at, om_in_number(at, 1), OM_INT64);
    if (depth && depth->most < 0)
        om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_NEW_ALL, " has a depth of %s",
                  om_text_of(at, depth));
    const om_shape *indices = om_in(at, 0);
    if (!indices)
        return;
    om_need_rank(at, OM_FAILS_LOAD, 0, 1, OM_MAX_SHAPE_RANK);
    int axis = om_need_axis(at, OM_FAILS_ALL, om_attr_int(at->node, "axis", -1), indices->rank + 1);
    if (axis < 0)
        return;
    om_sizes sizes;
    for (int i = 0; i < indices->rank; i++)
        sizes[i < axis ? i : i + 1] = indices->dims[i];
    sizes[axis] = depth;
    om_give(at, 0, indices->rank + 1, sizes);
}
