// Steps of the operators that make, cut, reduce and rearrange tensors.
#include "legalize/steps/steps.h"

#include <float.h>

void om_down_constant(om_builder *b, const om_version_step *step) {
    om_node *node = b->node;
    if (om_node_own_attr(node, "value") || om_node_own_attr(node, "sparse_value"))
        return;
    const om_tensor *tensor = om_value_tensor(node->outputs[0]);
    if (!tensor) {
        om_obstruct(b, "its way of giving the value needs opset %d", step->since);
        return;
    }
    node->attr_count = 0;
    om_node_set_attr(node, "value", OM_ATTR_TENSOR)->t = om_copy(b->ctx, tensor, 1, sizeof *tensor);
}

// allowzero bears only on a size of 0.
void om_down_allow_zero(om_builder *b, const om_version_step *step) {
    om_numbers sizes;
    if (om_attr_int(b->node, "allowzero", 0) && om_known_numbers(b, 1, &sizes))
        for (size_t i = 0; i < sizes.count; i++)
            if (sizes.ints[i] == 0)
                om_obstruct(b, "a size of 0 needs opset %d", step->since);
    om_node_remove_attr(b->node, "allowzero");
}

// Runtimes refuse the attributes then.
void om_down_clip(om_builder *b, const om_version_step *step) {
    if (om_attr_float(b->node, "min", -FLT_MAX) > om_attr_float(b->node, "max", FLT_MAX))
        om_obstruct(b, "a lower bound above the upper one needs opset %d", step->since);
}

void om_up_split_count(om_builder *b, const om_version_step *step) {
    (void)step;
    if (om_node_input(b->node, 1)) {
        om_node_remove_attr(b->node, "num_outputs");
        return;
    }
    om_drop_inputs_from(b->node, 1);
    om_set_int(b->node, "num_outputs", b->node->output_count);
}

// With num_outputs the last part may be shorter: all others have ceil(length / count) elements.
void om_down_split_count(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    om_node_remove_attr(node, "num_outputs");
    int64_t axis = om_attr_int(node, "axis", 0), count = node->output_count;
    if (om_node_input(node, 1) || om_node_own_attr(node, "split"))
        return;
    int64_t length = om_fact_dim(b->facts, node->inputs[0], axis);
    if (length >= 0 && length % count == 0)
        return;
    int64_t *times = OM_ARRAY(b->ctx, int64_t, (size_t)count);
    int64_t *last = OM_ARRAY(b->ctx, int64_t, (size_t)count);
    int64_t part = length < 0 ? 1 : length / count + 1;
    for (int64_t i = 0; i < count; i++)
        times[i] = i < count - 1 ? part : (length < 0 ? 0 : length) - i * part;
    om_value *sizes = om_ints(b, times, (size_t)count);
    if (length < 0) {
        last[count - 1] = 1;
        om_value *total = om_size_of(b, node->inputs[0], axis);
        om_value *each = om_by(b, "Div", om_by(b, "Add", total, (double)count - 1), (double)count);
        sizes = OM_MAKE(b, "Add", OM_MAKE(b, "Mul", each, sizes),
                        OM_MAKE(b, "Mul", total, om_ints(b, last, (size_t)count)));
    }
    om_node_set_input(node, 1, sizes);
}

void om_down_slice_steps(om_builder *b, const om_version_step *step) {
    om_numbers steps;
    if (om_node_input(b->node, 4) && om_known_numbers(b, 4, &steps))
        for (size_t i = 0; i < steps.count; i++)
            if (steps.ints[i] != 1)
                om_obstruct(b, "its steps need opset %d", step->since);
    om_drop_inputs_from(b->node, 4);
}

void om_down_reduce_noop(om_builder *b, const om_version_step *step) {
    om_node *node = b->node;
    const om_attr *listed = om_node_own_attr(node, "axes");
    om_numbers axes = {.count = listed ? listed->count : 0};
    if (om_attr_int(node, "noop_with_empty_axes", 0) &&
        (!om_node_input(node, 1) || om_known_numbers(b, 1, &axes)) && !axes.count)
        om_obstruct(b, "reducing along no axis needs opset %d", step->since);
    om_node_remove_attr(node, "noop_with_empty_axes");
}

// Each axis takes its own pads, or a 0 that is put before them.
static om_value *pads_of_all_axes(om_builder *b, om_numbers axes, size_t rank) {
    om_numbers pads;
    bool is_fixed = om_fact_numbers(b->facts, b->node->inputs[1], &pads);
    if (is_fixed && pads.count != 2 * axes.count)
        return om_obstruct(b, "its pads do not fit its axes");
    int64_t *all = OM_ARRAY(b->ctx, int64_t, 2 * rank);
    for (size_t i = 0; i < 2 * axes.count; i++) {
        int axis = om_known_axis(b, axes.ints[i % axes.count], (int)rank);
        if (axis >= 0)
            all[i / axes.count * rank + (size_t)axis] = is_fixed ? pads.ints[i] : (int64_t)i + 1;
    }
    om_value *list = om_ints(b, all, 2 * rank);
    return is_fixed
               ? list
               : om_gather(b, om_concat(b, 0, OM_IN(OM_INTS(b, 0), b->node->inputs[1])), list, 0);
}

void om_down_pad_axes(om_builder *b, const om_version_step *step) {
    (void)step;
    om_numbers axes;
    if (om_node_input(b->node, 3) && om_known_rank(b, 0) >= 0 && om_known_numbers(b, 3, &axes))
        om_node_set_input(b->node, 1, pads_of_all_axes(b, axes, (size_t)om_known_rank(b, 0)));
    om_drop_inputs_from(b->node, 3);
}

void om_down_pad_wrap(om_builder *b, const om_version_step *step) {
    if (om_string_is(b->node, "mode", "", "wrap"))
        om_obstruct(b, "mode wrap needs opset %d", step->since);
}

void om_up_scatter(om_builder *b, const om_version_step *step) {
    om_node_set_op(b->node, "ScatterElements");
    b->node->schema = om_schema_find(NULL, b->node->domain, b->node->op_type, step->since);
}

void om_down_scatter_reduction(om_builder *b, const om_version_step *step) {
    static const struct {
        const char *name;
        int since;
    } REDUCTIONS[] = {{"none", 16}, {"add", 16}, {"mul", 16}, {"max", 18}, {"min", 18}};
    om_str reduction = om_attr_string(b->node, "reduction", "none");
    for (size_t i = 0; i < OM_COUNT(REDUCTIONS); i++)
        if (REDUCTIONS[i].since < step->since && om_str_is(reduction, REDUCTIONS[i].name))
            return;
    om_obstruct(b, "reduction %.*s needs opset %d", OM_S(reduction), step->since);
}

// The axis became an input, and its default went from 1 to the last but one.
void om_up_dft(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    int64_t axis = om_attr_int(node, "axis", 1);
    om_node_remove_attr(node, "axis");
    if (axis != 1 || om_fact_rank(b->facts, node->inputs[0]) != 3)
        om_node_set_input(
            node, 2,
            om_emit_tensor(om_before(node), om_tensor_of_ints(b->ctx, OM_INT64, 0, NULL, &axis)));
}

void om_down_dft(om_builder *b, const om_version_step *step) {
    (void)step;
    om_numbers axis = {.count = 1, .ints = (const int64_t[]){-2}};
    if (om_node_input(b->node, 2) && om_known_numbers(b, 2, &axis) && axis.count != 1)
        om_obstruct(b, "its axis is not a single number");
    if (!b->obstacle)
        om_set_int(b->node, "axis", axis.ints[0]);
    om_drop_inputs_from(b->node, 2);
}

void om_down_mod(om_builder *b, const om_version_step *step) {
    if (!om_attr_int(b->node, "fmod", 0) &&
        om_type_kind(om_fact_type(b->facts, b->node->inputs[0])) != OM_KIND_INTEGER)
        om_obstruct(b, "a floored remainder of floats needs opset %d", step->since);
}

// The exponent had the type of the base.
void om_down_pow(om_builder *b, const om_version_step *step) {
    om_value *power = b->node->inputs[1];
    om_type base = om_fact_type(b->facts, b->node->inputs[0]), own = om_fact_type(b->facts, power);
    if (!om_type_is_tensor(base) || !om_type_is_tensor(own))
        return;
    om_value *cast = om_cast(b, power, om_type_elem(base));
    om_numbers before, after;
    bool is_kept = om_elem_holds(om_type_elem(base), om_type_elem(own)) ||
                   (om_fact_numbers(b->facts, power, &before) &&
                    om_fact_numbers(b->facts, cast, &after) && before.count == after.count &&
                    memcmp(before.reals, after.reals, before.count * sizeof(double)) == 0);
    if (!is_kept && om_type_kind(base) != OM_KIND_FLOATING)
        om_obstruct(b, "an exponent of another type needs opset %d", step->since);
    om_weaken(b, is_kept ? OM_EXACT : OM_LOSSY);
    if (cast != power)
        om_node_set_input(b->node, 1, cast);
}

void om_down_gemm(om_builder *b, const om_version_step *step) {
    if (om_known_rank(b, 0) != 2)
        om_obstruct(b, "a first input that is no matrix needs opset %d", step->since);
}

// The coefficients were fixed at these; the attributes default to rounder ones.
static const float HAMMING_ALPHA = 25.0F / 46, HAMMING_BETA = 21.0F / 46;

void om_up_hamming(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node_set_attr(b->node, "alpha", OM_ATTR_FLOAT)->f = HAMMING_ALPHA;
    om_node_set_attr(b->node, "beta", OM_ATTR_FLOAT)->f = HAMMING_BETA;
}

void om_down_hamming(om_builder *b, const om_version_step *step) {
    if (om_attr_float(b->node, "alpha", 0) != HAMMING_ALPHA ||
        om_attr_float(b->node, "beta", 0) != HAMMING_BETA)
        om_obstruct(b, "its coefficients need opset %d", step->since);
    om_node_remove_attr(b->node, "alpha");
    om_node_remove_attr(b->node, "beta");
}

// One list mapped strings to their positions or back, as the input's type decided.
void om_up_label_encoder(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    const om_attr *listed = om_node_own_attr(node, "classes_strings");
    om_type type = om_fact_type(b->facts, node->inputs[0]);
    if (!listed || !type) {
        om_obstruct(b, "its classes or the type of its input are unknown");
        return;
    }
    om_attr classes = *listed;
    int64_t *positions = OM_ARRAY(b->ctx, int64_t, classes.count);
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
