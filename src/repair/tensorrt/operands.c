// Operators that TensorRT has, but not for integers or booleans.
#include "repair/tensorrt/tensorrt.h"

// Moves every operand of type `from` to `via`, and the results back.
static void compute_through(om_node *node, om_elem from, om_elem via) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        om_value *input = node->inputs[i];
        if (input && input->type == from)
            om_node_set_input(node, i, om_emit_cast(om_before(node), input, via));
    }
    om_site site = om_after(node);
    for (uint32_t i = 0; i < node->output_count; i++) {
        const om_formal *formal = om_schema_output(node->schema, i);
        if (!node->outputs[i] || !formal || formal->var != node->schema->inputs[0].var)
            continue;
        om_value *old = om_node_divert_output(node, i);
        om_value *result = node->outputs[i];
        result->type = via;
        // The maximum of no elements is negative, and must come out false.
        om_adopt(old, from == OM_BOOL ? om_emit(site, "Greater", OM_BOOL,
                                                OM_IN(result, om_emit_scalar(site, via, 0)))
                                      : om_emit_cast(site, result, from));
    }
}

// Relu and Clip. The upper bound comes last, so that it wins over a larger lower one.
static void clip_with_min_and_max(om_node *node, om_elem elem) {
    om_site site = om_before(node);
    om_value *low = node->op == OM_OP_Relu ? om_emit_scalar(site, elem, 0) : om_node_input(node, 1);
    om_value *high = om_node_input(node, 2);
    om_value *x = node->inputs[0];
    x = low ? om_emit(site, "Max", elem, OM_IN(x, low)) : om_emit(site, "Identity", elem, OM_IN(x));
    om_node_replace(node, high ? om_emit(site, "Min", elem, OM_IN(x, high)) : x);
}

static om_fault *report(om_run *run, const om_node *node, om_elem elem) {
    return om_fault_add(run, OM_CODE_TENSORRT_TYPE, node, OM_BY_TENSORRT, "%s has no %.*s on %s",
                        run->options->target.title, OM_S(node->op_type),
                        om_type_name(run->ctx, elem));
}

static void check_integers(om_run *run, om_node *node, om_elem elem) {
    switch (node->op) {
    case OM_OP_Clip:
    case OM_OP_Relu:
        if (om_fault_repair(run, report(run, node, elem), OM_EXACT, "write it with Max and Min"))
            clip_with_min_and_max(node, elem);
        break;
    case OM_OP_MatMul:
    case OM_OP_Gemm:
    case OM_OP_Einsum:
        if (om_fault_repair(run, report(run, node, elem), OM_LOSSY,
                            "compute it in float, which is exact only up to 16,777,216"))
            compute_through(node, elem, OM_FLOAT);
        break;
    default:
        // Ordinary exports are full of these, and float would not hold every value.
        om_warning_add(run, OM_CODE_TENSORRT_UNLISTED, node,
                       "%s lists %.*s only for floating types, and here it gets %s",
                       run->options->target.title, OM_S(node->op_type),
                       om_type_name(run->ctx, elem));
    }
}

void om_trt_check_operands(om_run *run, om_node *node) {
    const om_value *first = om_node_input(node, 0);
    if (!first || !om_node_output(node, 0) || node->op == OM_OP_QuantizeLinear ||
        node->op == OM_OP_DequantizeLinear)
        return;
    // A type that ONNX itself does not allow here has its own fault.
    const om_formal *formal = om_schema_input(node->schema, 0);
    if (!formal || !om_type_set_has(node->schema->vars[formal->var].allowed, first->type))
        return;
    om_trt_support support = om_trt_support_of(run, node->op);
    if ((first->type == OM_INT32 || first->type == OM_INT64) && !support.integers)
        check_integers(run, node, om_type_elem(first->type));
    if (first->type != OM_BOOL || support.booleans)
        return;
    om_elem via = support.integers ? OM_INT32 : OM_FLOAT;
    if (om_fault_repair(run, report(run, node, OM_BOOL), OM_EXACT, "compute it in %s",
                        om_type_name(run->ctx, via)))
        compute_through(node, OM_BOOL, via);
}
