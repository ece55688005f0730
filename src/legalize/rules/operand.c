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

// As the rows of an image with one channel.
static om_value *resized_as_rows(om_builder *b, om_value *x, int rank, int axis, double scale) {
    om_value *sizes = om_node_input(b->node, 3), *shape = OM_MAKE(b, "Shape", x);
    om_value *before = om_slice(b, shape, 0, 0, axis),
             *after = om_slice(b, shape, 0, axis + 1, rank);
    om_value *one = OM_INTS(b, 1), *rows = om_slice(b, shape, 0, axis, axis + 1);
    om_value *count = axis ? OM_MAKE(b, "ReduceProd", before) : one;
    om_value *width = axis + 1 < rank ? OM_MAKE(b, "ReduceProd", after) : one;
    om_value *image = OM_MAKE(b, "Reshape", x, om_concat(b, 0, OM_IN(count, one, rows, width)));
    if (sizes) {
        rows = om_slice(b, sizes, 0, axis, axis + 1);
        image = OM_MAKE(b, "Resize", image, NULL, NULL,
                        om_concat(b, 0, OM_IN(count, one, rows, width)));
    } else {
        image =
            OM_MAKE(b, "Resize", image, NULL, om_floats(b, (float[]){1, 1, (float)scale, 1}, 4));
        rows = om_slice(b, OM_MAKE(b, "Shape", image), 0, 2, 3);
    }
    om_node *resize = image->producer;
    resize->attrs = om_copy(b->ctx, b->node->attrs, b->node->attr_count, sizeof *resize->attrs);
    resize->attr_count = b->node->attr_count;
    rows = axis ? om_concat(b, 0, OM_IN(before, rows)) : rows;
    return OM_MAKE(b, "Reshape", image,
                   axis + 1 < rank ? om_concat(b, 0, OM_IN(rows, after)) : rows);
}

// Every mode samples each axis by itself. Integers would be rounded once for each.
static om_value *resize_by_axis(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    int rank = om_fact_rank(b->facts, x);
    om_numbers scales = {0};
    if (rank < 0 || om_node_attr(node, "axes") ||
        om_string_is(node, "coordinate_transformation_mode", "", "tf_crop_and_resize") ||
        !om_string_is(node, "keep_aspect_ratio_policy", "stretch", "stretch") ||
        (om_type_kind(x->type) != OM_KIND_FLOATING &&
         !om_string_is(node, "mode", "nearest", "nearest")))
        return NULL;
    if (!om_node_input(node, 3)) {
        om_value *given = om_node_input(node, 2), *constant = folded(b, given);
        if (!om_fact_numbers(b->facts, constant ? constant : given, &scales) ||
            scales.count != (size_t)rank)
            return NULL;
    }
    om_value *y = x;
    for (int axis = 0; axis < rank; axis++)
        if (scales.count ? scales.reals[axis] != 1
                         : !om_sizes_agree(b, x, axis, node->outputs[0], axis))
            y = resized_as_rows(b, y, rank, axis, scales.count ? scales.reals[axis] : 0);
    return y;
}

// A vector is a matrix with one row, or one column.
static om_value *product_of_matrices(om_builder *b, om_value *x) {
    om_value *y = b->node->inputs[1];
    int left = om_fact_rank(b->facts, x), right = om_fact_rank(b->facts, y);
    if (left < 1 || right < 1 || (left > 1 && right > 1))
        return NULL;
    om_value *product = OM_MAKE(b, "MatMul", left > 1 ? x : om_unsqueeze(b, x, 0),
                                right > 1 ? y : om_unsqueeze(b, y, 1));
    om_value *added = left > 1 ? OM_INTS(b, -1) : right > 1 ? OM_INTS(b, -2) : OM_INTS(b, 0, 1);
    return OM_MAKE(b, "Squeeze", product, added);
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
    if (exponent->type == base)
        return NULL;
    if (!holds && om_type_kind(base) != OM_KIND_FLOATING)
        return om_cast(
            b, OM_MAKE(b, "Pow", om_cast(b, x, OM_DOUBLE), om_cast(b, exponent, OM_DOUBLE)), base);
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
    // Before opset 10 Mod is itself written out, and its range could then no longer be seen.
    bool has_mod = om_graph_opset(b->home, om_str_of("")) >= 10;
    om_node_set_input(b->node, 0, has_mod ? x : om_cast(b, x, OM_FLOAT));
    return b->node->outputs[0];
}

static om_value *nonzero_test(om_builder *b, om_value *x) {
    bool tests = om_attr_int(b->node, "to", 0) == OM_BOOL && x->type != OM_BOOL;
    return tests ? OM_MAKE(b, "Not", om_by(b, "Equal", x, 0)) : NULL;
}

static om_value *pool_after_pad(om_builder *b, om_value *x) {
    om_node *node = b->node;
    const om_attr *pads = om_node_attr(node, "pads"), *kernel = om_node_attr(node, "kernel_shape"),
                  *strides = om_node_attr(node, "strides");
    if (!om_attr_int(node, "count_include_pad", 0) || !pads || !kernel || !strides ||
        pads->count != 2 * kernel->count || strides->count != kernel->count)
        return NULL;
    size_t rank = kernel->count + 2;
    int64_t *amounts = OM_ARRAY(b->ctx, int64_t, 2 * rank);
    for (size_t i = 0; i < kernel->count; i++) {
        amounts[i + 2] = pads->ints[i];
        amounts[rank + i + 2] = pads->ints[kernel->count + i];
        // A window that starts in the padding is dropped, and would now be kept.
        if (om_attr_int(node, "ceil_mode", 0) &&
            (double)amounts[rank + i + 2] + (double)strides->ints[i] > (double)kernel->ints[i])
            return NULL;
    }
    om_node_set_input(node, 0, OM_MAKE(b, "Pad", x, om_ints(b, amounts, 2 * rank)));
    om_node_remove_attr(node, "pads");
    om_node_remove_attr(node, "count_include_pad");
    return node->outputs[0];
}

static om_value *norm_of_one_type(om_builder *b, om_value *x) {
    om_node *node = b->node;
    bool is_mixed = false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (!om_elem_holds(OM_FLOAT, om_type_elem(node->inputs[i]->type)) || node->output_count > 1)
            return NULL;
        is_mixed |= node->inputs[i]->type != x->type;
    }
    if (!is_mixed || node->input_count != 5 || om_attr_int(node, "training_mode", 0))
        return NULL;
    om_value *operands[5];
    for (size_t i = 0; i < OM_COUNT(operands); i++)
        operands[i] = om_cast(b, node->inputs[i], OM_FLOAT);
    om_value *y = om_make(b, "BatchNormalization", operands, OM_COUNT(operands));
    return om_cast_like(b, om_with_float(y, "epsilon", om_attr_float(node, "epsilon", 1e-5F)), x);
}

#define FOLDS(op) OM_RULE(op, constant_operands, "the same with constant operands")
#define EXPANDS(op) OM_RULE(op, expanded_operands, "the same after an Expand")

const om_rewrite om_operand_rules[] = {
    EXPANDS(Add),
    OM_RULE(AveragePool, pool_after_pad, "the same after a Pad"),
    OM_RULE(BatchNormalization, norm_of_one_type, "the same in float"),
    OM_RULE_ON(OM_INTEGERS, Cast, wrapping_cast, "Mod, then Cast"),
    OM_RULE_ON(OM_FLOATS | OM_INTEGERS, Cast, nonzero_test, "Not(x == 0)"),
    FOLDS(CumSum),
    EXPANDS(Div),
    OM_RULE(MatMul, product_of_matrices, "the same on matrices"),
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
    OM_RULE(Resize, resize_by_axis, "a 4-d Resize for each axis"),
    FOLDS(Slice),
    OM_RULE(Slice, slice_axes, "the same with a list of axes"),
    OM_RULE(Slice, slice_of_one, "Gather"),
    FOLDS(Squeeze),
    EXPANDS(Sub),
    FOLDS(Unsqueeze),
    {0},
};
