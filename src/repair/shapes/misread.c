// Nodes whose results ONNX's inference gets wrong. Loaders go by that, so the node is written in a
// way that they understand.
#include "repair/shapes/pass.h"

#include "check/shapes.h"
#include "ops/build.h"
#include "run/findings.h"

static bool will_rewrite(om_shape_pass *pass, om_findings *findings, om_finding finding) {
    const om_node *misled = pass->audit.misled;
    if (!om_first_report(pass, finding.node))
        return false;
    finding.message =
        om_format(findings->ctx, "%s %s", om_node_label(finding.node), finding.message);
    finding.rejected_by = misled->op == OM_OP_Shape ? OM_BY_RUN : OM_BY_BOTH;
    finding.note = om_format(findings->ctx, "that misleads them at %s", om_node_label(misled));
    return om_finding_add(findings, finding)->fixed;
}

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
    if (!is_miscounted)
        return false;
    om_finding finding = {
        .code = OM_CODE_MISCOUNTED_POOL,
        .node = pool,
        .message = om_format(findings->ctx, "gives shape %s, but loaders count a window more",
                             om_value_shape_text(findings->ctx, pool->outputs[0])),
        .repair = "cut off what no window reads"};
    if (!will_rewrite(pass, findings, finding))
        return false;
    for (int axis = 0; axis < axes; axis++)
        cut_unread(pool, axis, axes);
    return true;
}

static bool repair_axes(om_shape_pass *pass, om_findings *findings, om_node *node) {
    int rank = om_value_rank(node->op == OM_OP_Squeeze ? node->inputs[0] : node->outputs[0]);
    om_finding finding = {.code = OM_CODE_BAD_AXIS,
                          .node = node,
                          .message = "has a negative axis, which loaders pass over before opset 11",
                          .repair = "count the axis from the front"};
    if (rank < 0 || !will_rewrite(pass, findings, finding))
        return false;
    const om_attr *given = om_node_attr(node, "axes");
    int64_t *axes = OM_ARRAY(findings->ctx, int64_t, given->count);
    for (size_t i = 0; i < given->count; i++)
        axes[i] = given->ints[i] + (given->ints[i] < 0 ? rank : 0);
    om_node_set_ints(node, "axes", axes, given->count);
    return true;
}

// Exporters write a scale of 5/6 to get from 6 to 5. ONNX Runtime's kernel does, but loaders make
// it
// 4. Given the sizes, the kernel works out the very same scales.
static bool repair_scales(om_shape_pass *pass, om_findings *findings, om_node *node) {
    const om_tensor *tensor = om_value_tensor(om_node_input(node, 2));
    om_value *x = node->inputs[0];
    om_numbers scales;
    if (!tensor || om_node_attr(node, "axes") || om_node_input(node, 3) ||
        !om_tensor_read(findings->ctx, tensor, OM_MAX_SHAPE_RANK, &scales))
        return false;
    int64_t growth[OM_MAX_SHAPE_RANK] = {0};
    bool is_misread = false;
    for (size_t i = 0; i < scales.count; i++) {
        int64_t from = om_value_dim(x, (int)i), to = om_value_dim(node->outputs[0], (int)i);
        if (scales.reals[i] == 1)
            continue;
        if (from < 1 || to < 1 || (float)((double)to / (double)from) != (float)scales.reals[i])
            return false;
        growth[i] = to - from;
        is_misread |= (double)from * scales.reals[i] < (double)to;
    }
    om_finding finding = {.code = OM_CODE_BAD_SIZE,
                          .node = node,
                          .message =
                              "has a scale from which loaders work out a size that is 1 too small",
                          .repair = "give it the sizes instead"};
    if (!is_misread || !will_rewrite(pass, findings, finding))
        return false;
    om_site site = om_before(node);
    om_value *sizes = om_emit(site, "Shape", OM_INT64, OM_IN(x));
    om_value *more = om_emit_ints(site, growth, scales.count);
    om_node_set_input(node, 3, om_emit(site, "Add", OM_INT64, OM_IN(sizes, more)));
    om_tensor none = {
        .elem = OM_FLOAT, .rank = 1, .dims = OM_NEW(findings->ctx, int64_t), .edited = true};
    om_node_set_input(node, 2,
                      node->schema->since >= 13
                          ? NULL
                          : om_emit_tensor(site, om_copy(findings->ctx, &none, 1, sizeof none)));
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
        else if (node->op == OM_OP_Resize)
            changed |= repair_scales(pass, &findings, node);
        else if (node->schema->since < 22 && om_attr_int(node, "ceil_mode", 0) &&
                 !om_str_starts(om_attr_string(node, "auto_pad", ""), "SAME"))
            changed |= repair_pool(pass, &findings, node);
    }
    return changed;
}
