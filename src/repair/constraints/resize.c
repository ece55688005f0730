// Resize and Upsample: settings and operands that do not go together.
#include "check/shapes.h"
#include "repair/constraints/constraint.h"

static bool has_mode(const om_node *node, const char *mode) {
    return om_str_is(om_attr_string(node, "mode", "nearest"), mode);
}

// ONNX Runtime refuses a setting where it would change nothing.
void om_check_resize_filter(om_probe *probe) {
    const om_node *node = probe->node;
    if (om_attr_int(node, "antialias", 0) && has_mode(node, "nearest"))
        om_drop_attribute(probe, "antialias", OM_EXACT,
                          "has antialias, which has no effect in mode 'nearest'");
    if (om_attr_int(node, "exclude_outside", 0) &&
        (has_mode(node, "nearest") ||
         (has_mode(node, "linear") && !om_attr_int(node, "antialias", 0))))
        om_drop_attribute(probe, "exclude_outside", OM_EXACT,
                          "has exclude_outside, which has no effect in its mode");
}

static bool is_empty(const om_value *value) {
    return om_value_rank(value) == 1 && om_value_dim(value, 0) == 0;
}

// Loaders know that an operand is empty only from a constant in the node's own graph.
static void omit_if_hidden(om_probe *probe, size_t index) {
    om_node *node = probe->node;
    const om_value *operand = node->inputs[index];
    const char *name = om_schema_input(node->schema, index)->name;
    bool is_constant = operand->initializer || om_value_tensor(operand);
    if (!is_empty(operand) || (is_constant && operand->graph == node->graph))
        return;
    om_finding finding = {.code = OM_CODE_OPERAND_COUNT,
                          .rejected_by = is_constant ? OM_BY_CHECKER : 0,
                          .repair = om_format(probe->ctx, "leave the empty %s out", name)};
    if (om_breach(probe, finding,
                  "has both scales and sizes: loaders cannot see that its %s are empty", name))
        om_node_set_input(node, index, NULL);
}

void om_check_resize_operands(om_probe *probe) {
    om_node *node = probe->node;
    if (node->schema->since < 13 || om_value_rank(node->inputs[0]) < 0)
        return;
    const om_value *scales = om_node_input(node, 2), *sizes = om_node_input(node, 3);
    bool has_scales = scales && !is_empty(scales), has_sizes = sizes && !is_empty(sizes);
    if (!has_scales && !has_sizes)
        om_breach(probe, (om_finding){.code = OM_CODE_OPERAND_COUNT},
                  "has neither scales nor sizes");
    else if (scales && sizes)
        omit_if_hidden(probe, has_sizes ? 2 : 3);
    if (has_scales && !has_sizes &&
        !om_str_is(om_attr_string(node, "keep_aspect_ratio_policy", "stretch"), "stretch"))
        om_drop_attribute(probe, "keep_aspect_ratio_policy", OM_EXACT,
                          "has a keep_aspect_ratio_policy, which is for sizes and not for scales");
}

// ONNX Runtime interpolates along the axes of an image or a volume, and no others.
void om_check_resize_scales(om_probe *probe) {
    const om_node *node = probe->node;
    const om_tensor *tensor =
        om_value_tensor(om_node_input(node, node->schema->since < 11 ? 1 : 2));
    om_numbers scales;
    if (!tensor || om_node_attr(node, "axes") || !om_tensor_read(probe->ctx, tensor, 16, &scales))
        return;
    const double *by = scales.reals;
    size_t rank = scales.count;
    om_finding finding = {.code = OM_CODE_NO_KERNEL};
    for (size_t i = 0; node->op == OM_OP_Upsample && i < rank; i++)
        if (by[i] > 0 && by[i] < 1)
            om_breach(probe, finding, "has a scale of %g, and cannot shrink", by[i]);
    bool is_linear = has_mode(node, "linear");
    bool is_image = rank == 4 && by[0] == 1 && (by[1] == 1 || by[3] == 1);
    bool is_volume = rank == 3 || (rank == 5 && by[0] == 1 && by[1] == 1);
    if (is_image && by[1] != 1 && has_mode(node, "cubic") && (by[1] < 1 || by[2] < 1) &&
        !om_attr_int(node, "antialias", 0))
        is_image = false; // with its channels last, it can only grow
    if (rank && rank != 2 && !is_image && (is_linear ? !is_volume : has_mode(node, "cubic")))
        om_breach(probe, finding, "interpolates along axes that ONNX Runtime cannot in mode '%s'",
                  is_linear ? "linear" : "cubic");
}
