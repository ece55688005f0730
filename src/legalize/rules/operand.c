// The same operator, with its operands and attributes in a form that more runtimes take.
#include "check/shapes/infer.h"
#include "legalize/rules.h"
#include "ops/origin.h"

#include <math.h>

// NULL unless it is computed, and yet the same on every run.
static om_value *folded(om_builder *b, const om_value *value) {
    const om_shape *shape = om_value_tensor(value) ? NULL : om_fact_shape(b->facts, value);
    if (!shape || shape->rank > 1 || om_small_count(shape->rank, shape->dims) < 0)
        return NULL;
    int64_t count = om_small_count(shape->rank, shape->dims), ints[OM_MAX_FOLDED];
    double reals[OM_MAX_FOLDED];
    for (int i = 0; i < count; i++) {
        if (!shape->data || !om_dim_as_real(shape->data[i], &reals[i]))
            return NULL;
        ints[i] = shape->data[i]->number;
    }
    om_elem elem = om_type_elem(value->type);
    om_tensor *tensor = om_type_kind(elem) == OM_KIND_FLOATING
                            ? om_tensor_of_reals(b->ctx, elem, shape->rank, &count, reals)
                            : om_tensor_of_ints(b->ctx, elem, shape->rank, &count, ints);
    return tensor ? om_emit_tensor(b->site, tensor) : NULL;
}

static om_value *constant_operands(om_builder *b, om_value *x) {
    (void)x;
    om_value *result = NULL;
    for (uint32_t i = 1; i < b->node->input_count; i++) {
        om_value *constant = folded(b, b->node->inputs[i]);
        if (constant) {
            om_node_set_input(b->node, i, constant);
            result = b->node->outputs[0];
        }
    }
    return result;
}

static om_value *slice_axes(om_builder *b, om_value *x) {
    int64_t count = om_fact_dim(b->facts, b->node->inputs[1], 0), axes[OM_MAX_SHAPE_RANK];
    if (om_node_input(b->node, 3) || count < 0 || count >= om_fact_rank(b->facts, x))
        return NULL;
    for (int i = 0; i < count; i++)
        axes[i] = i;
    om_node_set_input(b->node, 3, om_ints(b, axes, (size_t)count));
    return b->node->outputs[0];
}

// NULL unless the operand has just one element.
static om_dim only_element(om_builder *b, size_t input) {
    const om_shape *shape = om_fact_shape(b->facts, om_node_input(b->node, input));
    return shape && shape->data && shape->count == 1 ? shape->data[0] : NULL;
}

// x[i:i + 1] has one row whatever i is, which a builder sees only in a Gather.
static om_value *slice_of_one(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    om_dim start = only_element(b, 1), end = only_element(b, 2), axis = only_element(b, 3);
    const om_shape *shape = om_fact_shape(b->facts, x);
    if (!om_dim_whole(start) || start->least < 0 || !shape || shape->rank < 1 ||
        (om_node_input(node, 3) && !om_dim_fixed(axis)) ||
        (om_node_input(node, 4) && !om_dim_is(only_element(b, 4), 1)))
        return NULL;
    om_dims *dims = b->facts->inference->dims;
    int64_t along = !axis ? 0 : axis->number + (axis->number < 0 ? shape->rank : 0);
    if (!om_dim_is(om_dim_sub(dims, end, start), 1) || along < 0 || along >= shape->rank)
        return NULL;
    // Past the end a Slice is empty, and a Gather fails.
    om_truth is_inside = om_dim_less(dims, start, shape->dims[along]);
    if (is_inside != OM_YES && !om_depends_on_control(node->inputs[1]))
        return NULL;
    om_weaken(b, is_inside == OM_YES ? OM_EXACT : OM_INFERRED);
    return om_gather(b, x, node->inputs[1], along);
}

static om_value *resize_mode(om_builder *b, om_value *x) {
    (void)x;
    if (om_node_attr(b->node, "mode"))
        return NULL;
    om_set_string(b->node, "mode", "nearest");
    return b->node->outputs[0];
}

// With whole scales, the sizes imply the very same ones.
static om_value *resize_by_sizes(om_builder *b, om_value *x) {
    om_value *scales = om_node_input(b->node, 2), *constant = folded(b, scales);
    om_numbers numbers;
    if (om_node_input(b->node, 3) || om_node_attr(b->node, "axes") ||
        !om_fact_numbers(b->facts, constant ? constant : scales, &numbers))
        return NULL;
    for (size_t i = 0; i < numbers.count; i++)
        if (numbers.reals[i] != (double)numbers.ints[i])
            return NULL;
    om_value *sizes = om_sizes_of(b, x, 0, INT64_MAX);
    om_node_set_input(b->node, 2, NULL);
    om_node_set_input(b->node, 3, OM_MAKE(b, "Mul", sizes, om_ints(b, numbers.ints, numbers.count)));
    return b->node->outputs[0];
}

// A runtime's own broadcasting is then left nothing to do.
static om_value *expanded_operands(om_builder *b, om_value *x) {
    om_value *y = om_node_input(b->node, 1);
    if (b->node->input_count != 2 || !om_fact_shape(b->facts, x) || !om_fact_shape(b->facts, y))
        return NULL;
    om_stretch first = om_stretch_of(b->node, 0), second = om_stretch_of(b->node, 1);
    if (first)
        om_node_set_input(b->node, 0, OM_MAKE(b, "Expand", x, OM_MAKE(b, "Shape", y)));
    if (second)
        om_node_set_input(b->node, 1, OM_MAKE(b, "Expand", y, OM_MAKE(b, "Shape", x)));
    return first || second ? b->node->outputs[0] : NULL;
}

static om_value *power_of_one_axis(om_builder *b, om_value *x) {
    om_value *exponent = b->node->inputs[1];
    if (om_fact_rank(b->facts, x) != 0 || om_fact_rank(b->facts, exponent) < 0)
        return NULL;
    om_value *power = OM_MAKE(b, "Pow", om_unsqueeze(b, x, 0), exponent);
    return om_fact_rank(b->facts, exponent) ? power : OM_MAKE(b, "Squeeze", power, OM_INTS(b, 0));
}

static om_value *power_of_one_type(om_builder *b, om_value *x) {
    om_value *exponent = b->node->inputs[1];
    om_elem base = om_type_elem(x->type);
    om_numbers numbers;
    bool holds = om_elem_holds(base, om_type_elem(exponent->type));
    if (!holds && om_fact_numbers(b->facts, exponent, &numbers) && numbers.count == 1)
        holds = om_like(b, numbers.reals[0], x)->type == base &&
                numbers.reals[0] * 2 == round(numbers.reals[0] * 2) && fabs(numbers.reals[0]) < 64;
    if (exponent->type == base || (!holds && om_type_kind(base) != OM_KIND_FLOATING))
        return NULL;
    om_weaken(b, holds ? OM_EXACT : OM_LOSSY);
    om_node_set_input(b->node, 1, om_cast(b, exponent, base));
    return b->node->outputs[0];
}

// Some runtimes saturate.
static om_value *wrapping_cast(om_builder *b, om_value *x) {
    if (!om_cast_may_wrap(b->node))
        return NULL;
    const om_elem_info *to = om_elem_about((om_elem)om_attr_int(b->node, "to", 0));
    double span = ldexp(1, to->bits);
    x = om_elem_holds(OM_INT32, om_type_elem(x->type)) ? om_cast(b, x, OM_INT32)
                                                       : om_cast(b, x, OM_INT64);
    x = om_by(b, "Mod", x, span);
    if (to->is_signed)
        x = om_by(b, "Sub", om_by(b, "Mod", om_by(b, "Add", x, span / 2), span), span / 2);
    om_node_set_input(b->node, 0, x);
    return b->node->outputs[0];
}

#define FOLDS(op) OM_RULE(op, constant_operands, "the same with constant operands")
#define EXPANDS(op) OM_RULE(op, expanded_operands, "the same after an Expand")

const om_rewrite om_operand_rules[] = {
    EXPANDS(Add),
    OM_RULE_ON(OM_INTEGERS, Cast, wrapping_cast, "Mod, then Cast"),
    FOLDS(CumSum),
    EXPANDS(Div),
    EXPANDS(Max),
    EXPANDS(Min),
    EXPANDS(Mul),
    FOLDS(OneHot),
    FOLDS(Pad),
    OM_RULE(Pow, power_of_one_type, "the same with an exponent of the base's type"),
    OM_RULE(Pow, power_of_one_axis, "the same on a 1-d base"),
    FOLDS(ReduceL1),
    FOLDS(ReduceL2),
    FOLDS(ReduceLogSum),
    FOLDS(ReduceLogSumExp),
    FOLDS(ReduceMax),
    FOLDS(ReduceMean),
    FOLDS(ReduceMin),
    FOLDS(ReduceProd),
    FOLDS(ReduceSum),
    FOLDS(ReduceSumSquare),
    OM_RULE(Resize, resize_mode, "the same with mode=nearest"),
    FOLDS(Resize),
    OM_RULE(Resize, resize_by_sizes, "the same with sizes in place of scales"),
    FOLDS(Slice),
    OM_RULE(Slice, slice_axes, "the same with a list of axes"),
    OM_RULE(Slice, slice_of_one, "Gather"),
    FOLDS(Squeeze),
    EXPANDS(Sub),
    FOLDS(Unsqueeze),
    {0},
};
