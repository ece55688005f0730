// Steps out of the first opsets, whose forms no current runtime has.
#include "legalize/steps/steps.h"

#include <ctype.h>
#include <math.h>

// With `axis`, the second operand lined up with that axis of the first, and not with its end.
void om_up_broadcast(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    if (om_attr_int(node, "broadcast", 0) && om_node_own_attr(node, "axis")) {
        int rank = om_known_rank(b, 0), other = om_known_rank(b, 1);
        int64_t axis = om_attr_int(node, "axis", 0);
        if (axis < -rank || axis > rank)
            om_obstruct(b, "its axis is out of range");
        if (b->obstacle)
            return;
        int missing = rank - other - (int)(axis < 0 ? axis + rank : axis);
        if (missing > 0)
            om_node_set_input(node, 1, om_trailing_ones(b, node->inputs[1], missing));
    }
    om_node_remove_attr(node, "broadcast");
    om_node_remove_attr(node, "axis");
}

static bool names_type(om_str text, const char *name) {
    for (size_t i = 0; i < text.len; i++)
        if (!name[i] || tolower((unsigned char)text.ptr[i]) != name[i])
            return false;
    return name[text.len] == '\0';
}

void om_up_cast(om_builder *b, const om_version_step *step) {
    (void)step;
    om_str name = om_attr_string(b->node, "to", "");
    for (int elem = OM_FLOAT; elem < OM_ELEM_COUNT; elem++) {
        if (names_type(name, om_elem_about((om_elem)elem)->name)) {
            om_set_int(b->node, "to", elem);
            return;
        }
    }
    om_obstruct(b, "'%.*s' is not an element type", OM_S(name));
}

void om_up_concat(om_builder *b, const om_version_step *step) {
    (void)step;
    if (!om_node_own_attr(b->node, "axis"))
        om_set_int(b->node, "axis", 1);
}

void om_up_lp_power(om_builder *b, const om_version_step *step) {
    (void)step;
    float power = om_attr_float(b->node, "p", 2);
    if (power == truncf(power) && fabsf(power) < (float)INT32_MAX)
        om_set_int(b->node, "p", (int64_t)power);
    else
        om_obstruct(b, "its p is not a whole number");
}

void om_up_pad_name(om_builder *b, const om_version_step *step) {
    (void)step;
    om_attr paddings = *om_node_own_attr(b->node, "paddings");
    om_node_remove_attr(b->node, "paddings");
    om_node_set_ints(b->node, "pads", paddings.ints, paddings.count);
}

// A slope of one dimension was per channel.
void om_up_prelu(om_builder *b, const om_version_step *step) {
    (void)step;
    om_value *slope = b->node->inputs[1];
    if (om_known_rank(b, 1) != 1 || om_fact_dim(b->facts, slope, 0) == 1)
        return;
    int rank = om_known_rank(b, 0);
    if (rank > 2)
        om_node_set_input(b->node, 1, om_trailing_ones(b, slope, rank - 2));
}

// The defaults gained digits.
void om_up_selu(om_builder *b, const om_version_step *step) {
    (void)step;
    float alpha = om_attr_float(b->node, "alpha", 1.6732F);
    float gamma = om_attr_float(b->node, "gamma", 1.0507F);
    om_node_set_attr(b->node, "alpha", OM_ATTR_FLOAT)->f = alpha;
    om_node_set_attr(b->node, "gamma", OM_ATTR_FLOAT)->f = gamma;
}

void om_up_split_input(om_builder *b, const om_version_step *step) {
    (void)step;
    om_numbers sizes;
    if (om_node_input(b->node, 1) && om_known_numbers(b, 1, &sizes))
        om_node_set_ints(b->node, "split", sizes.ints, sizes.count);
    om_drop_inputs_from(b->node, 1);
}

// It took a count and an axis, and now takes a count for each axis.
void om_up_tile(om_builder *b, const om_version_step *step) {
    (void)step;
    om_numbers tiles, axis;
    int rank = om_known_rank(b, 0);
    if (rank < 0 || !om_known_numbers(b, 1, &tiles) || !om_known_numbers(b, 2, &axis))
        return;
    if (tiles.count != 1 || axis.count != 1 || axis.ints[0] < 0 || axis.ints[0] >= rank) {
        om_obstruct(b, "it does not name one count and one axis");
        return;
    }
    int64_t *repeats = OM_ARRAY(b->ctx, int64_t, (size_t)rank);
    for (int i = 0; i < rank; i++)
        repeats[i] = i == axis.ints[0] ? tiles.ints[0] : 1;
    om_node_set_input(b->node, 1, om_ints(b, repeats, (size_t)rank));
    b->node->input_count = 2;
}

// Without is_test it dropped at random, which runtimes for inference never did.
void om_up_dropout_test(om_builder *b, const om_version_step *step) {
    (void)step;
    if (!om_attr_int(b->node, "is_test", 0))
        om_weaken(b, OM_INFERRED);
    om_node_remove_attr(b->node, "is_test");
}

// MXNet writes spatial=0 even where the statistics are per channel.
void om_up_spatial(om_builder *b, const om_version_step *step) {
    if (!om_attr_int(b->node, "spatial", 1) && om_known_rank(b, 1) != 1)
        om_obstruct(b, "opset %d has no statistics per element", step->since);
    om_node_remove_attr(b->node, "spatial");
}

void om_up_upsample_scales(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    const float scales[] = {1, 1, om_attr_float(node, "height_scale", 1),
                            om_attr_float(node, "width_scale", 1)};
    om_node_remove_attr(node, "height_scale");
    om_node_remove_attr(node, "width_scale");
    om_attr *attr = om_node_set_attr(node, "scales", OM_ATTR_FLOATS);
    attr->floats = om_copy(b->ctx, scales, OM_COUNT(scales), sizeof *scales);
    attr->count = OM_COUNT(scales);
    if (om_string_is(node, "mode", "", "bilinear"))
        om_set_string(node, "mode", "linear");
}
