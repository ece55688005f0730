// Steps of the layers of neural networks.
#include "repair/versions/steps.h"

static bool is_last_axis(om_conversion *c, int64_t axis) {
    return axis == -1 || (axis >= 0 && axis == om_fact_rank(c->facts, c->node->inputs[0]) - 1);
}

// Softmax and its kin took all axes from `axis` on as one, and now take that axis alone.
void om_up_softmax(om_conversion *c, const om_version_step *step) {
    (void)step;
    om_node *node = c->node;
    int64_t axis = om_attr_int(node, "axis", 1);
    if (is_last_axis(c, axis))
        return;
    om_value *input = node->inputs[0];
    om_value *sizes = om_emit(om_before(node), "Shape", OM_INT64, OM_IN(input));
    om_value *rows = om_emit(om_before(node), "Flatten", input->type, OM_IN(input));
    om_set_int(rows->producer, "axis", axis);
    om_node_set_input(node, 0, rows);
    om_set_int(node, "axis", 1);
    om_value *result = om_node_divert_output(node, 0);
    node->outputs[0]->shape = NULL;
    om_adopt(result, om_emit_reshape(c, om_after(node), node->outputs[0], sizes));
}

static om_value *emit_swap(om_conversion *c, om_site site, om_value *value, int rank,
                           int64_t axis) {
    int64_t *order = OM_ARRAY(c->ctx, int64_t, (size_t)rank);
    for (int i = 0; i < rank; i++)
        order[i] = i == axis ? rank - 1 : i;
    order[rank - 1] = axis;
    om_value *swapped = om_emit(site, "Transpose", value->type, OM_IN(value));
    om_node_set_ints(swapped->producer, "perm", order, (size_t)rank);
    return swapped;
}

void om_down_softmax(om_conversion *c, const om_version_step *step) {
    (void)step;
    om_node *node = c->node;
    int64_t axis = om_attr_int(node, "axis", -1);
    if (is_last_axis(c, axis)) {
        if (!om_node_own_attr(node, "axis"))
            om_set_int(node, "axis", -1);
        return;
    }
    int rank = om_known_rank(c, 0);
    if (axis < -rank || axis >= rank)
        om_obstruct(c, "its axis is out of range");
    if (c->obstacle)
        return;
    axis += axis < 0 ? rank : 0;
    om_node_set_input(node, 0, emit_swap(c, om_before(node), node->inputs[0], rank, axis));
    om_set_int(node, "axis", rank - 1);
    om_value *result = om_node_divert_output(node, 0);
    node->outputs[0]->shape = NULL;
    om_adopt(result, emit_swap(c, om_after(node), node->outputs[0], rank, axis));
}

static bool is_output_used(om_conversion *c, size_t index) {
    return om_is_used(c->converter->findings, om_node_output(c->original, index));
}

static void drop_outputs_from(om_node *node, uint32_t first) {
    node->output_count = first;
    om_touch_node(node);
}

// Further outputs meant training. An attribute says that now, and the last two outputs are gone.
void om_up_batch_norm(om_conversion *c, const om_version_step *step) {
    om_node *node = c->node;
    if (node->output_count == 1)
        return;
    if (is_output_used(c, 3) || is_output_used(c, 4))
        om_obstruct(c, "opset %d has no saved_mean or saved_var", step->since);
    bool trains = om_attr_int(node, "training_mode", node->outputs[1] || node->outputs[2]) != 0;
    if (!trains && (is_output_used(c, 1) || is_output_used(c, 2)))
        om_obstruct(c, "it gives running statistics only in training");
    drop_outputs_from(node, trains ? 3 : 1);
    om_set_int(node, "training_mode", trains);
}

void om_down_batch_norm(om_conversion *c, const om_version_step *step) {
    if (om_attr_int(c->node, "training_mode", 0))
        om_obstruct(c, "its training_mode needs opset %d", step->since);
    om_node_remove_attr(c->node, "training_mode");
}

// Scale and bias were per group, and are per channel now.
void om_up_group_norm(om_conversion *c, const om_version_step *step) {
    (void)step;
    om_node *node = c->node;
    om_site site = om_before(node);
    int64_t count = om_attr_int(node, "num_groups", 1);
    if (om_fact_dim(c->facts, node->inputs[0], 1) == count)
        return;
    om_value *groups = om_emit_ints(site, &count, 1);
    om_value *channels = om_emit_sizes(c, node->inputs[0], 1, 2);
    om_value *each = om_emit(site, "Div", OM_INT64, OM_IN(channels, groups));
    for (size_t input = 1; input <= 2; input++) {
        om_value *column =
            om_emit_along(c, "Unsqueeze", node->inputs[input], (const int64_t[]){1}, 1);
        om_value *spread = om_emit(site, "Expand", column->type, OM_IN(column, each));
        om_node_set_input(node, input, om_emit_reshape(c, site, spread, channels));
    }
}

// The mask had the type of the data, and is bool now.
void om_up_dropout_mask(om_conversion *c, const om_version_step *step) {
    (void)step;
    om_node *node = c->node;
    if (!om_node_output(node, 1))
        return;
    if (!is_output_used(c, 1)) {
        drop_outputs_from(node, 1);
        return;
    }
    om_value *mask = om_node_divert_output(node, 1);
    node->outputs[1]->type = OM_BOOL;
    om_value *cast = om_emit_cast_like(c, om_after(node), node->outputs[1], node->inputs[0]);
    if (cast == node->outputs[1])
        om_obstruct(c, "its data is bool");
    else
        om_adopt(mask, cast);
}

void om_down_dropout_mask(om_conversion *c, const om_version_step *step) {
    if (is_output_used(c, 1))
        om_obstruct(c, "a bool mask needs opset %d", step->since);
    else if (c->node->output_count > 1)
        drop_outputs_from(c->node, 1);
}

// Outside training, neither the seed nor the ratio bears on the result.
void om_down_dropout_mode(om_conversion *c, const om_version_step *step) {
    om_node *node = c->node;
    om_numbers training;
    if (om_node_input(node, 2) && om_known_numbers(c, 2, &training) &&
        (training.count != 1 || training.ints[0]))
        om_obstruct(c, "training needs opset %d", step->since);
    om_node_remove_attr(node, "seed");
    if (node->input_count > 1) {
        node->input_count = 1;
        om_touch_node(node);
    }
}

static int64_t listed_or(const om_node *node, const char *name, size_t index, int64_t fallback) {
    const om_attr *attr = om_node_own_attr(node, name);
    int64_t number = attr && index < attr->count ? attr->ints[index] : fallback;
    return number < 0 || number > INT32_MAX ? INT32_MAX : number;
}

// With ceil_mode, a last window that starts past the input is now left out.
void om_down_pool_window(om_conversion *c, const om_version_step *step) {
    const om_node *node = c->node;
    size_t axes = om_node_own_attr(node, "kernel_shape")->count;
    for (size_t i = 0; om_attr_int(node, "ceil_mode", 0) && i < axes; i++) {
        int64_t stride = listed_or(node, "strides", i, 1),
                end = listed_or(node, "pads", axes + i, 0);
        int64_t span =
            (listed_or(node, "kernel_shape", i, 1) - 1) * listed_or(node, "dilations", i, 1) + 1;
        if (stride + end <= span)
            continue;
        int64_t size = om_fact_dim(c->facts, node->inputs[0], (int64_t)i + 2);
        if (stride > 0 && size >= 0 && size <= INT32_MAX) {
            int64_t reach = size + listed_or(node, "pads", i, 0);
            if ((reach + end - span + stride - 1) / stride * stride < reach)
                continue;
        }
        om_obstruct(c, "its last window is dropped only from opset %d on", step->since);
    }
}

void om_down_per_axis(om_conversion *c, const om_version_step *step) {
    const om_value *scale = c->node->inputs[1];
    int rank = om_known_rank(c, 1);
    if (rank > 1 || (rank == 1 && om_fact_dim(c->facts, scale, 0) != 1))
        om_obstruct(c, "a scale per axis needs opset %d", step->since);
    om_node_remove_attr(c->node, "axis");
}
