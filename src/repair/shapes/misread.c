// Nodes whose results ONNX's inference gets wrong. Loaders go by that, so the node is written in a
// way that they understand.
#include "repair/shapes/pass.h"

#include "check/shapes.h"
#include "ops/build.h"
#include "run/findings.h"

static int64_t entry(const om_node *node, const char *name, int index, int64_t fallback) {
    const om_attr *list = om_node_attr(node, name);
    return list && (size_t)index < list->count ? list->ints[index] : fallback;
}

// How much of the padded input lies behind the last window, if ONNX counts another there; else 0.
static int64_t unread_entries(const om_node *pool, int axis, int axes) {
    int64_t size = om_value_dim(pool->inputs[0], axis + 2);
    int64_t windows = om_value_dim(pool->outputs[0], axis + 2);
    if (size < 1 || size > INT32_MAX || windows < 1)
        return 0;
    int64_t padded = size + entry(pool, "pads", axis, 0) + entry(pool, "pads", axes + axis, 0);
    int64_t extent =
        (entry(pool, "kernel_shape", axis, 1) - 1) * entry(pool, "dilations", axis, 1) + 1;
    int64_t end = (windows - 1) * entry(pool, "strides", axis, 1) + extent;
    return padded > end ? padded - end : 0;
}

// Takes them off the padding, and then off the input.
static void cut_unread(om_node *pool, int axis, int axes) {
    int64_t unread = unread_entries(pool, axis, axes), pads[2 * OM_MAX_SHAPE_RANK] = {0};
    if (!unread)
        return;
    for (int i = 0; i < 2 * axes; i++)
        pads[i] = entry(pool, "pads", i, 0);
    int64_t of_padding = unread < pads[axes + axis] ? unread : pads[axes + axis];
    pads[axes + axis] -= of_padding;
    if (of_padding)
        om_node_set_ints(pool, "pads", pads, 2 * (size_t)axes);
    if (unread == of_padding)
        return;
    om_site site = om_before(pool);
    om_value *input = pool->inputs[0];
    om_value *start = om_emit_ints(site, (const int64_t[]){0}, 1);
    om_value *end = om_emit_ints(site, (const int64_t[]){of_padding - unread}, 1);
    om_value *along = om_emit_ints(site, (const int64_t[]){axis + 2}, 1);
    om_value *cut = om_emit(site, "Slice", input->type, OM_IN(input, start, end, along));
    cut->shape = input->shape; // true of the axes that are still to come
    om_node_set_input(pool, 0, cut);
}

// With ceil_mode, a pool drops a last window that would start in the padding. Before opset 22,
// ONNX's inference counts it.
static bool repair_pool(om_shape_pass *pass, om_findings *findings, om_node *pool) {
    int axes = om_value_rank(pool->inputs[0]) - 2;
    bool is_miscounted = false;
    for (int axis = 0; axis < axes; axis++)
        is_miscounted |= unread_entries(pool, axis, axes) > 0;
    if (!is_miscounted || !om_first_report(pass, pool))
        return false;
    const om_node *misled = pass->audit.misled;
    om_finding finding = {
        .code = OM_CODE_MISCOUNTED_POOL,
        .node = pool,
        .rejected_by = misled->op == OM_OP_Shape ? OM_BY_RUN : OM_BY_BOTH,
        .message =
            om_format(findings->ctx, "%s gives shape %s, but loaders count a window more",
                      om_node_label(pool), om_value_shape_text(findings->ctx, pool->outputs[0])),
        .repair = "cut off what no window reads",
        .note = om_format(findings->ctx, "that misleads them at %s", om_node_label(misled))};
    if (!om_finding_add(findings, finding)->fixed)
        return false;
    for (int axis = 0; axis < axes; axis++)
        cut_unread(pool, axis, axes);
    return true;
}

static bool repair_axes(om_shape_pass *pass, om_findings *findings, om_node *node) {
    int rank = om_value_rank(node->op == OM_OP_Squeeze ? node->inputs[0] : node->outputs[0]);
    if (rank < 0 || !om_first_report(pass, node))
        return false;
    const om_node *misled = pass->audit.misled;
    om_finding finding = {
        .code = OM_CODE_BAD_AXIS,
        .node = node,
        .rejected_by = misled->op == OM_OP_Shape ? OM_BY_RUN : OM_BY_CHECKER,
        .message = om_format(findings->ctx,
                             "%s has a negative axis, which loaders pass over before opset 11",
                             om_node_label(node)),
        .repair = "count the axis from the front",
        .note = om_format(findings->ctx, "that misleads them at %s", om_node_label(misled))};
    if (!om_finding_add(findings, finding)->fixed)
        return false;
    const om_attr *given = om_node_attr(node, "axes");
    int64_t *axes = OM_ARRAY(findings->ctx, int64_t, given->count);
    for (size_t i = 0; i < given->count; i++)
        axes[i] = given->ints[i] + (given->ints[i] < 0 ? rank : 0);
    om_node_set_ints(node, "axes", axes, given->count);
    return true;
}

bool om_repair_misread(om_shape_pass *pass) {
    om_findings findings = om_findings_start(pass->run);
    om_nodes nodes = om_model_nodes(pass->run->model);
    bool changed = false;
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        if (!node->op || om_node_has_refs(node))
            continue;
        if (om_has_early_negative_axis(node))
            changed |= repair_axes(pass, &findings, node);
        else if (node->schema->since < 22 && om_attr_int(node, "ceil_mode", 0) &&
                 !om_str_starts(om_attr_string(node, "auto_pad", ""), "SAME"))
            changed |= repair_pool(pass, &findings, node);
    }
    return changed;
}
