// Steps of the layers of neural networks.
#include "legalize/steps/steps.h"

static bool is_last_axis(om_builder *b, int64_t axis) {
    return axis == -1 || (axis >= 0 && axis == om_fact_rank(b->facts, b->node->inputs[0]) - 1);
}

// Softmax and its kin took all axes from `axis` on as one, and now take that axis alone.
void om_up_softmax(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    int64_t axis = om_attr_int(node, "axis", 1);
    if (is_last_axis(b, axis))
        return;
    om_value *input = node->inputs[0];
    om_value *sizes = OM_MAKE(b, "Shape", input);
    om_node_set_input(node, 0, om_with_int(OM_MAKE(b, "Flatten", input), "axis", axis));
    om_set_int(node, "axis", 1);
    om_value *result = om_step_behind(b, 0);
    om_adopt(result, om_reshape(b, node->outputs[0], sizes));
}

void om_down_softmax(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    int64_t axis = om_attr_int(node, "axis", -1);
    if (is_last_axis(b, axis)) {
        if (!om_node_own_attr(node, "axis"))
            om_set_int(node, "axis", -1);
        return;
    }
    int rank = om_known_rank(b, 0);
    if (axis < -rank || axis >= rank)
        om_obstruct(b, "its axis is out of range");
    if (b->obstacle)
        return;
    axis += axis < 0 ? rank : 0;
    om_node_set_input(node, 0, om_move_axis(b, node->inputs[0], rank, (int)axis, rank - 1));
    om_set_int(node, "axis", rank - 1);
    om_value *result = om_step_behind(b, 0);
    om_adopt(result, om_move_axis(b, node->outputs[0], rank, rank - 1, (int)axis));
}

static void drop_outputs_from(om_node *node, uint32_t first) {
    node->output_count = first;
    om_touch_node(node);
}

// Further outputs meant training. An attribute says that now, and the last two outputs are gone.
void om_up_batch_norm(om_builder *b, const om_version_step *step) {
    om_node *node = b->node;
    if (node->output_count == 1)
        return;
    if (om_is_output_used(b, 3) || om_is_output_used(b, 4))
        om_obstruct(b, "opset %d has no saved_mean or saved_var", step->since);
    bool trains = om_attr_int(node, "training_mode", node->outputs[1] || node->outputs[2]) != 0;
    if (!trains && (om_is_output_used(b, 1) || om_is_output_used(b, 2)))
        om_obstruct(b, "it gives running statistics only in training");
    drop_outputs_from(node, trains ? 3 : 1);
    om_set_int(node, "training_mode", trains);
}

void om_down_batch_norm(om_builder *b, const om_version_step *step) {
    if (om_attr_int(b->node, "training_mode", 0))
        om_obstruct(b, "its training_mode needs opset %d", step->since);
    om_node_remove_attr(b->node, "training_mode");
}

// Scale and bias were per group, and are per channel now.
void om_up_group_norm(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    int64_t count = om_attr_int(node, "num_groups", 1);
    if (om_fact_dim(b->facts, node->inputs[0], 1) == count)
        return;
    om_value *groups = om_ints(b, &count, 1);
    om_value *channels = om_sizes_of(b, node->inputs[0], 1, 2);
    om_value *each = OM_MAKE(b, "Div", channels, groups);
    for (size_t input = 1; input <= 2; input++) {
        om_value *column = om_unsqueeze(b, node->inputs[input], 1);
        om_value *spread = OM_MAKE(b, "Expand", column, each);
        om_node_set_input(node, input, om_reshape(b, spread, channels));
    }
}

// The mask had the type of the data, and is bool now.
void om_up_dropout_mask(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    if (!om_node_output(node, 1))
        return;
    if (!om_is_output_used(b, 1)) {
        drop_outputs_from(node, 1);
        return;
    }
    om_value *mask = om_step_behind(b, 1);
    node->outputs[1]->type = OM_BOOL;
    om_value *cast = om_cast_like(b, node->outputs[1], node->inputs[0]);
    if (cast == node->outputs[1])
        om_obstruct(b, "its data is bool");
    else
        om_adopt(mask, cast);
}

void om_down_dropout_mask(om_builder *b, const om_version_step *step) {
    if (om_is_output_used(b, 1))
        om_obstruct(b, "a bool mask needs opset %d", step->since);
    else if (b->node->output_count > 1)
        drop_outputs_from(b->node, 1);
}

// Outside training, neither the seed nor the ratio bears on the result.
void om_down_dropout_mode(om_builder *b, const om_version_step *step) {
    om_node *node = b->node;
    om_numbers training;
    if (om_node_input(node, 2) && om_known_numbers(b, 2, &training) &&
        (training.count != 1 || training.ints[0]))
        om_obstruct(b, "training needs opset %d", step->since);
    // Before, runtimes gave a mask of zeros.
    if (om_is_output_used(b, 1))
        om_obstruct(b, "its mask needs opset %d", step->since);
    om_node_remove_attr(node, "seed");
    om_drop_inputs_from(node, 1);
}

// With ceil_mode, a last window that starts past the input is now left out.
void om_down_pool_window(om_builder *b, const om_version_step *step) {
    const om_node *node = b->node;
    size_t axes = om_node_own_attr(node, "kernel_shape")->count;
    for (size_t i = 0; om_attr_int(node, "ceil_mode", 0) && i < axes; i++) {
        int64_t stride = om_listed_or(node, "strides", i, 1),
                end = om_listed_or(node, "pads", axes + i, 0);
        int64_t span =
            (om_listed_or(node, "kernel_shape", i, 1) - 1) * om_listed_or(node, "dilations", i, 1) +
            1;
        if (stride + end <= span)
            continue;
        int64_t size = om_fact_dim(b->facts, node->inputs[0], (int64_t)i + 2);
        if (stride > 0 && size >= 0 && size <= INT32_MAX) {
            int64_t reach = size + om_listed_or(node, "pads", i, 0);
            if ((reach + end - span + stride - 1) / stride * stride < reach)
                continue;
        }
        om_obstruct(b, "its last window is dropped only from opset %d on", step->since);
    }
}

void om_down_per_axis(om_builder *b, const om_version_step *step) {
    const om_value *scale = b->node->inputs[1];
    int rank = om_known_rank(b, 1);
    if (rank > 1 || (rank == 1 && om_fact_dim(b->facts, scale, 0) != 1))
        om_obstruct(b, "a scale per axis needs opset %d", step->since);
    om_node_remove_attr(b->node, "axis");
}

// Only a zero point gave the result another type than uint8.
void om_down_quantized_type(om_builder *b, const om_version_step *step) {
    om_node *node = b->node;
    om_elem elem = (om_elem)om_attr_int(node, "output_dtype", 0);
    om_node_remove_attr(node, "output_dtype");
    if (!elem || elem == OM_UINT8 || om_node_input(node, 2))
        return;
    int rank = om_known_rank(b, 1);
    int64_t count = rank == 1 ? om_fact_dim(b->facts, node->inputs[1], 0) : 1;
    if (elem != OM_INT8 || rank < 0 || rank > 1 || count < 0 || count > INT32_MAX) {
        om_obstruct(b, "its output_dtype needs opset %d", step->since);
        return;
    }
    om_tensor *zeros =
        om_tensor_of_ints(b->ctx, elem, rank, &count, OM_ARRAY(b->ctx, int64_t, (size_t)count));
    om_node_set_input(node, 2, om_emit_tensor(b->site, zeros));
}

// The result had the type of the scale.
void om_down_dequantized_type(om_builder *b, const om_version_step *step) {
    om_type elem = (om_type)om_attr_int(b->node, "output_dtype", 0);
    if (elem && elem != om_fact_type(b->facts, b->node->inputs[1]))
        om_obstruct(b, "its output_dtype needs opset %d", step->since);
    om_node_remove_attr(b->node, "output_dtype");
}
