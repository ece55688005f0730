// The DNN module of OpenCV 5.
#include "ir/shape.h"
#include "ops/origin.h"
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

// It fuses the two, and then wants one shape.
static bool stretches_beside_conv(const om_node *node, const om_restriction *row) {
    const om_node *maker = node->inputs[row->number]->producer;
    while (maker && maker->op == OM_OP_BatchNormalization)
        maker = maker->inputs[0]->producer;
    return maker && maker->op == OM_OP_Conv && om_depends_on_inputs(node->inputs[1 - row->number]) &&
           (om_stretch_of(node, 0) || om_stretch_of(node, 1));
}

static bool is_odd_power(const om_node *node, const om_restriction *row) {
    const om_value *base = node->inputs[0];
    return row->number ? base->type == OM_INT64 && base->shape && base->shape->rank == 0
                       : base->type != node->inputs[1]->type;
}

static bool has_odd_scales(const om_node *node, const om_restriction *row) {
    const om_value *scales = om_node_input(node, 2);
    if (!scales || om_node_input(node, 3))
        return false;
    return row->number == 2 ? om_is_computed(node, row) && !om_depends_on_inputs(scales)
                            : om_rank_is(node, row);
}

#define ON_DOUBLES(op) OM_REFUSES(op, stretches_double, "a double that is broadcast along an axis")

static const om_restriction QUIRKS[] = {
    OM_REFUSES(Add, stretches_beside_conv, "broadcasting, right after a Conv", .number = 0),
    OM_REFUSES(Add, stretches_beside_conv, "broadcasting, right after a Conv", .number = 1),
    ON_DOUBLES(Add), ON_DOUBLES(Div), ON_DOUBLES(Max), ON_DOUBLES(Min), ON_DOUBLES(Mul), ON_DOUBLES(Sub),
    OM_REFUSES(BatchNormalization, om_is_set, "training_mode=1", .name = "training_mode"),
    OM_REFUSES(Cast, wraps, "a result that wraps around"),
    OM_REFUSES(Dropout, om_is_training_dropout, "training mode", .number = 2),
    OM_REFUSES(Pow, is_odd_power, "operands of two types"),
    OM_REFUSES(Pow, is_odd_power, "an int64 scalar as its base", .number = 1),
    OM_REFUSES(Resize, om_rank_is, "a 5-d input", .number = 5),
    OM_REFUSES(Resize, has_odd_scales, "scales for a 3-d input", .number = 3),
    OM_REFUSES(Resize, has_odd_scales, "scales that are computed from constants", .number = 2),
    {0},
};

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
                                 OM_LACKS_OPTIONALS | OM_SHARES_LOOP_BUFFERS | OM_COUNTS_IN_1D,
                       .oldest_opset = 1,
                       .newest_opset = 24,
                       .lacking_types = 1U << OM_STRING | OM_COMPLEX_TYPES,
                       .find_gap = find_gap};
}

const om_family om_opencv_family = {"opencv", "5", describe};
