// The DNN module of OpenCV 5.
#include "ir/shape.h"
#include "ops/origin.h"
#include "ops/promote.h"
#include "targets/probed.h"

static bool wraps(const om_node *node, const om_restriction *row) {
    (void)row;
    return om_cast_may_wrap(node);
}

// On any axis that it has; to a double, that gives wrong values.
static bool stretches_double(const om_node *node, const om_restriction *row) {
    (void)row;
    for (uint32_t i = 0; i < node->input_count && node->inputs[0]->type == OM_DOUBLE; i++)
        if (om_stretch_of(node, i) == OM_STRETCHES_AXIS)
            return true;
    return false;
}

static bool is_odd_power(const om_node *node, const om_restriction *row) {
    const om_value *base = node->inputs[0];
    return row->number ? base->type == OM_INT64 && base->shape && base->shape->rank == 0
                       : base->type != node->inputs[1]->type;
}

static bool takes_double_vector(const om_node *node, const om_restriction *row) {
    const om_value *operand = node->inputs[row->number];
    return operand->type == OM_DOUBLE && operand->shape && operand->shape->rank == 1;
}

static bool has_folded_scales(const om_node *node, const om_restriction *row) {
    return !om_node_input(node, 3) && om_is_computed(node, row) &&
           !om_depends_on_inputs(node->inputs[row->number]);
}

// It resizes the height and width of an image, or one axis to a constant length.
static bool resizes_no_image(const om_node *node, const om_restriction *row) {
    const om_shape *shape = node->inputs[0]->shape;
    bool is_line = shape && shape->rank == 3 && om_value_tensor(om_node_input(node, 3));
    return om_resizes_outer_axis(node, row) || (shape && shape->rank != 4 && !is_line);
}

#define ON_DOUBLES(op) OM_REFUSES(op, stretches_double, "a double that is broadcast along an axis")

static const om_restriction QUIRKS[] = {
    ON_DOUBLES(Add),
    ON_DOUBLES(Div),
    ON_DOUBLES(Max),
    ON_DOUBLES(Min),
    ON_DOUBLES(Mul),
    ON_DOUBLES(Sub),
    OM_REFUSES(BatchNormalization, om_is_set, "training_mode=1", .name = "training_mode"),
    OM_REFUSES(Cast, wraps, "a result that wraps around"),
    OM_REFUSES(Dropout, om_is_training_dropout, "training mode", .number = 2),
    OM_REFUSES(MatMul, takes_double_vector, "a vector of doubles", .number = 0),
    OM_REFUSES(MatMul, takes_double_vector, "a vector of doubles", .number = 1),
    OM_REFUSES(Pow, is_odd_power, "operands of two types"),
    OM_REFUSES(Pow, is_odd_power, "an int64 scalar as its base", .number = 1),
    OM_REFUSES(Resize, om_has_attribute, "a list of axes", .name = "axes"),
    OM_REFUSES(Resize, om_text_is_not, "a kept aspect ratio", .name = "keep_aspect_ratio_policy",
               .text = "stretch"),
    OM_REFUSES(Resize, resizes_no_image, "axes other than an image's last two", .number = 2),
    OM_REFUSES(Resize, has_folded_scales, "scales that are computed from constants", .number = 2),
    OM_REFUSES(RotaryEmbedding, om_shares_angles, "one cache for all rows of a batch"),
    {0},
};

static bool is_made_by(const om_value *value, om_op op) {
    return value->producer && value->producer->op == op;
}

// Elementwise nodes and pools keep the blocked layout in which a Conv leaves its result.
static bool may_be_blocked(const om_value *value) {
    if (!is_made_by(value, OM_OP_Reshape))
        return !is_made_by(value, OM_OP_Identity) && !is_made_by(value, OM_OP_Transpose);
    // So does a Reshape that changes nothing.
    const om_shape *from = value->producer->inputs[0]->shape, *to = value->shape;
    return from && from->rank == to->rank && to->rank > 1 && from->dims[1] == to->dims[1];
}

static const char *misfuses(const om_node *node, size_t index) {
    const om_value *operand = node->inputs[index], *source = operand;
    while (is_made_by(source, OM_OP_BatchNormalization))
        source = source->producer->inputs[0];
    if (node->op == OM_OP_Add && is_made_by(source, OM_OP_Conv) &&
        om_depends_on_inputs(node->inputs[1 - index]) &&
        (om_stretch_of(node, 0) || om_stretch_of(node, 1)))
        return "fuses a Conv with the Add after it, which then cannot broadcast";
    if (operand->type == OM_DOUBLE &&
        om_node_is(node, OM_BROADCASTS | OM_FLOAT_MATH | OM_SELECTS) &&
        (is_made_by(operand, OM_OP_MatMul) || is_made_by(operand, OM_OP_Gemm)))
        return "drops the elementwise node after a product of doubles";
    if ((node->op == OM_OP_InstanceNormalization || node->op == OM_OP_GroupNormalization) &&
        !index && operand->shape && operand->shape->rank != 4 && may_be_blocked(operand))
        return "cannot normalize the result of a 1-d or 3-d Conv";
    if (node->op == OM_OP_Div && index && operand->type == OM_FLOAT16 &&
        is_made_by(operand, OM_OP_Sqrt) && is_made_by(node->inputs[0], OM_OP_Sub))
        return "fuses these nodes into a LayerNormalization, which it lacks for float16";
    return NULL;
}

static om_gap find_gap(const om_target *target, const om_gap_query *query) {
    return om_probed_gap(target, query, &om_opencv_probed, QUIRKS);
}

static om_target describe(om_ctx *ctx, int release) {
    (void)ctx, (void)release;
    return (om_target){.name = "opencv",
                       .title = "OpenCV 5",
                       .code_prefix = "target",
                       .release = 500,
                       .traits = OM_CONVERTS | OM_LACKS_FUNCTIONS | OM_LACKS_SEQUENCES |
                                 OM_LACKS_OPTIONALS | OM_SHARES_LOOP_BUFFERS | OM_COUNTS_IN_1D |
                                 OM_NEEDS_OWN_RESULTS,
                       .oldest_opset = 1,
                       .newest_opset = 26,
                       .lacking_types = 1U << OM_STRING | OM_COMPLEX_TYPES,
                       .find_gap = find_gap,
                       .misfuses = misfuses};
}

const om_family om_opencv_family = {"opencv", "5", describe};
