// Steps of the operators that make, cut, reduce and rearrange tensors.
#include "repair/versions/steps.h"

static void drop_inputs_from(om_node *node, uint32_t first) {
    if (node->input_count > first) {
        node->input_count = first;
        om_touch_node(node);
    }
}

void om_down_constant(om_conversion *c, const om_version_step *step) {
    om_node *node = c->node;
    if (om_node_own_attr(node, "value") || om_node_own_attr(node, "sparse_value"))
        return;
    const om_tensor *tensor = om_value_tensor(node->outputs[0]);
    if (!tensor) {
        om_obstruct(c, "its way of giving the value needs opset %d", step->since);
        return;
    }
    node->attr_count = 0;
    om_node_set_attr(node, "value", OM_ATTR_TENSOR)->t = om_copy(c->ctx, tensor, 1, sizeof *tensor);
}

// allowzero bears only on a size of 0.
void om_down_allow_zero(om_conversion *c, const om_version_step *step) {
    om_numbers sizes;
    if (om_attr_int(c->node, "allowzero", 0) && om_known_numbers(c, 1, &sizes))
        for (size_t i = 0; i < sizes.count; i++)
            if (sizes.ints[i] == 0)
                om_obstruct(c, "a size of 0 needs opset %d", step->since);
    om_node_remove_attr(c->node, "allowzero");
}

void om_up_split_count(om_conversion *c, const om_version_step *step) {
    (void)step;
    if (om_node_input(c->node, 1)) {
        om_node_remove_attr(c->node, "num_outputs");
        return;
    }
    drop_inputs_from(c->node, 1);
    om_set_int(c->node, "num_outputs", c->node->output_count);
}

// With num_outputs the last part may be shorter: all others have ceil(length / count) elements.
static om_value *emit_part_sizes(om_conversion *c, int64_t axis, int64_t length) {
    om_site site = om_before(c->node);
    size_t count = c->node->output_count, last = count - 1;
    int64_t *each = OM_ARRAY(c->ctx, int64_t, count), *rest = OM_ARRAY(c->ctx, int64_t, count);
    int64_t parts = (int64_t)count, others = parts - 1;
    int64_t part = length < 0 ? 1 : length / parts + (length % parts != 0);
    for (size_t i = 0; i < last; i++)
        each[i] = part;
    each[last] = (length < 0 ? 0 : length) - others * part;
    if (length >= 0)
        return om_emit_ints(site, each, count);
    rest[last] = 1;
    om_value *shape = om_emit(site, "Shape", OM_INT64, OM_IN(c->node->inputs[0]));
    om_value *index = om_emit_ints(site, &axis, 1);
    om_value *total = om_emit(site, "Gather", OM_INT64, OM_IN(shape, index));
    om_value *size = om_emit(site, "Add", OM_INT64, OM_IN(total, om_emit_ints(site, &others, 1)));
    size = om_emit(site, "Div", OM_INT64, OM_IN(size, om_emit_ints(site, &parts, 1)));
    size = om_emit(site, "Mul", OM_INT64, OM_IN(size, om_emit_ints(site, each, count)));
    total = om_emit(site, "Mul", OM_INT64, OM_IN(total, om_emit_ints(site, rest, count)));
    return om_emit(site, "Add", OM_INT64, OM_IN(size, total));
}

void om_down_split_count(om_conversion *c, const om_version_step *step) {
    (void)step;
    om_node *node = c->node;
    om_node_remove_attr(node, "num_outputs");
    if (om_node_input(node, 1) || om_node_own_attr(node, "split"))
        return;
    int64_t axis = om_attr_int(node, "axis", 0);
    int64_t length = om_fact_dim(c->facts, node->inputs[0], axis);
    if (length < 0 || length % node->output_count != 0)
        om_node_set_input(node, 1, emit_part_sizes(c, axis, length));
}

void om_down_slice_steps(om_conversion *c, const om_version_step *step) {
    om_numbers steps;
    if (om_node_input(c->node, 4) && om_known_numbers(c, 4, &steps))
        for (size_t i = 0; i < steps.count; i++)
            if (steps.ints[i] != 1)
                om_obstruct(c, "its steps need opset %d", step->since);
    drop_inputs_from(c->node, 4);
}

void om_down_reduce_noop(om_conversion *c, const om_version_step *step) {
    om_node *node = c->node;
    const om_attr *listed = om_node_own_attr(node, "axes");
    om_numbers axes = {.count = listed ? listed->count : 0};
    if (om_attr_int(node, "noop_with_empty_axes", 0) &&
        (!om_node_input(node, 1) || om_known_numbers(c, 1, &axes)) && !axes.count)
        om_obstruct(c, "reducing along no axis needs opset %d", step->since);
    om_node_remove_attr(node, "noop_with_empty_axes");
}

void om_down_pad_axes(om_conversion *c, const om_version_step *step) {
    (void)step;
    om_numbers pads, axes;
    if (om_node_input(c->node, 3)) {
        int64_t rank = om_known_rank(c, 0);
        if (rank < 0 || !om_known_numbers(c, 1, &pads) || !om_known_numbers(c, 3, &axes))
            return;
        int64_t *all = OM_ARRAY(c->ctx, int64_t, 2 * (size_t)rank);
        for (size_t i = 0; i < axes.count; i++) {
            int64_t axis = axes.ints[i] < 0 ? axes.ints[i] + rank : axes.ints[i];
            if (axis < 0 || axis >= rank || pads.count != 2 * axes.count) {
                om_obstruct(c, "its pads and axes do not fit its input");
                return;
            }
            all[axis] = pads.ints[i];
            all[axis + rank] = pads.ints[i + axes.count];
        }
        om_node_set_input(c->node, 1, om_emit_ints(om_before(c->node), all, 2 * (size_t)rank));
    }
    drop_inputs_from(c->node, 3);
}

void om_down_pad_wrap(om_conversion *c, const om_version_step *step) {
    if (om_string_is(c->node, "mode", "", "wrap"))
        om_obstruct(c, "mode wrap needs opset %d", step->since);
}

void om_up_scatter(om_conversion *c, const om_version_step *step) {
    om_node_set_op(c->node, "ScatterElements");
    c->node->schema = om_schema_find(NULL, c->node->domain, c->node->op_type, step->since);
}

void om_down_scatter_reduction(om_conversion *c, const om_version_step *step) {
    static const struct {
        const char *name;
        int since;
    } REDUCTIONS[] = {{"none", 16}, {"add", 16}, {"mul", 16}, {"max", 18}, {"min", 18}};
    om_str reduction = om_attr_string(c->node, "reduction", "none");
    for (size_t i = 0; i < OM_COUNT(REDUCTIONS); i++)
        if (REDUCTIONS[i].since < step->since && om_str_is(reduction, REDUCTIONS[i].name))
            return;
    om_obstruct(c, "reduction %.*s needs opset %d", OM_S(reduction), step->since);
}

// The axis became an input, and its default went from 1 to the last but one.
void om_up_dft(om_conversion *c, const om_version_step *step) {
    (void)step;
    om_node *node = c->node;
    int64_t axis = om_attr_int(node, "axis", 1);
    om_node_remove_attr(node, "axis");
    if (axis != 1 || om_fact_rank(c->facts, node->inputs[0]) != 3)
        om_node_set_input(
            node, 2,
            om_emit_tensor(om_before(node), om_tensor_of_ints(c->ctx, OM_INT64, 0, NULL, &axis)));
}

void om_down_dft(om_conversion *c, const om_version_step *step) {
    (void)step;
    om_numbers axis = {.count = 1, .ints = (const int64_t[]){-2}};
    if (om_node_input(c->node, 2) && om_known_numbers(c, 2, &axis) && axis.count != 1)
        om_obstruct(c, "its axis is not a single number");
    if (!c->obstacle)
        om_set_int(c->node, "axis", axis.ints[0]);
    drop_inputs_from(c->node, 2);
}

void om_down_mod(om_conversion *c, const om_version_step *step) {
    if (!om_attr_int(c->node, "fmod", 0) &&
        om_type_kind(om_fact_type(c->facts, c->node->inputs[0])) != OM_KIND_INTEGER)
        om_obstruct(c, "a floored remainder of floats needs opset %d", step->since);
}

void om_down_gemm(om_conversion *c, const om_version_step *step) {
    if (om_known_rank(c, 0) != 2)
        om_obstruct(c, "a first input that is no matrix needs opset %d", step->since);
}

// The coefficients were fixed at these; the attributes default to rounder ones.
static const float HAMMING_ALPHA = 25.0F / 46, HAMMING_BETA = 21.0F / 46;

void om_up_hamming(om_conversion *c, const om_version_step *step) {
    (void)step;
    om_node_set_attr(c->node, "alpha", OM_ATTR_FLOAT)->f = HAMMING_ALPHA;
    om_node_set_attr(c->node, "beta", OM_ATTR_FLOAT)->f = HAMMING_BETA;
}

void om_down_hamming(om_conversion *c, const om_version_step *step) {
    if (om_attr_float(c->node, "alpha", 0) != HAMMING_ALPHA ||
        om_attr_float(c->node, "beta", 0) != HAMMING_BETA)
        om_obstruct(c, "its coefficients need opset %d", step->since);
    om_node_remove_attr(c->node, "alpha");
    om_node_remove_attr(c->node, "beta");
}

// One list mapped strings to their positions or back, as the input's type decided.
void om_up_label_encoder(om_conversion *c, const om_version_step *step) {
    (void)step;
    om_node *node = c->node;
    const om_attr *listed = om_node_own_attr(node, "classes_strings");
    om_type type = om_fact_type(c->facts, node->inputs[0]);
    if (!listed || !type) {
        om_obstruct(c, "its classes or the type of its input are unknown");
        return;
    }
    om_attr classes = *listed;
    int64_t *positions = OM_ARRAY(c->ctx, int64_t, classes.count);
    for (size_t i = 0; i < classes.count; i++)
        positions[i] = (int64_t)i;
    bool encodes = type == OM_STRING;
    om_node_remove_attr(node, "classes_strings");
    om_node_set_ints(node, encodes ? "values_int64s" : "keys_int64s", positions, classes.count);
    om_attr *strings =
        om_node_set_attr(node, encodes ? "keys_strings" : "values_strings", OM_ATTR_STRINGS);
    strings->strings = classes.strings;
    strings->count = classes.count;
}
