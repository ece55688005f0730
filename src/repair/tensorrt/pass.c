#include "repair/passes.h"
#include "repair/tensorrt/tensorrt.h"

enum { OLDEST_OPSET = 9, NEWEST_OPSET_IN_8 = 17, NEWEST_OPSET_IN_10 = 24 };

static void check_opset(om_run *run) {
    int64_t opset = om_graph_opset(run->model->graph, om_str_of(""));
    int newest = om_trt_is_8(run) ? NEWEST_OPSET_IN_8 : NEWEST_OPSET_IN_10;
    if (opset > newest || (opset && opset < OLDEST_OPSET))
        om_warning_add(run, OM_CODE_TENSORRT_UNLISTED, NULL,
                       "%s is listed for opsets %d to %d, and the model uses %lld",
                       run->options->target.title, OLDEST_OPSET, newest, (long long)opset);
}

void om_pass_tensorrt(om_run *run) {
    // Each step may leave work for a later one, but none for an earlier one.
    static bool (*const rewrites[])(om_run *) = {
        om_trt_inline_calls,      om_trt_remove_optionals, om_trt_remove_sequences,
        om_trt_replace_operators, om_trt_replace_types,
    };
    check_opset(run);
    for (size_t i = 0; i < OM_COUNT(rewrites); i++)
        if (rewrites[i](run))
            om_fold_ifs(run);
    om_trt_check_int64(run);
    om_nodes nodes = om_model_nodes(run->model);
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        if (!om_trt_has_operator(run, node->op))
            continue;
        om_trt_check_control_flow(run, node);
        om_trt_check_restrictions(run, node);
        om_trt_check_operands(run, node);
    }
}
