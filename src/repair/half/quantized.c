// Quantization scales so large that every ordinary value rounds to 0. A calibrator chooses one when
// it sees the fill of an attention mask, such as -3.4e38.
#include "repair/half/half.h"

#include "ops/build.h"

// No measured quantity needs such steps.
#define ABSURD_SCALE 1e15
// Scores that differ by less give weights that differ by up to e^16, and would become equal.
#define COARSE_FOR_SOFTMAX 16.0

static bool is_quantizer(const om_node *node, const char *op_type) {
    return node && om_str_is(node->op_type, op_type) && om_node_input(node, 0) &&
           om_node_output(node, 0) &&
           (om_domain_is_default(node->domain) || om_str_is(node->domain, "com.microsoft"));
}

static bool reaches_softmax(const om_uses *uses, const om_value *value, int depth) {
    om_use_list readers = om_uses_of(uses, value);
    for (size_t i = 0; i < readers.count && i < 4; i++) {
        const om_node *node = readers.items[i].node;
        if (node && node->op == OM_OP_Softmax)
            return true;
        bool passes = node && (node->op == OM_OP_Add || node->op == OM_OP_Where ||
                               om_hands_on(node) || is_quantizer(node, "QuantizeLinear") ||
                               is_quantizer(node, "DequantizeLinear"));
        if (passes && depth && reaches_softmax(uses, om_node_output(node, 0), depth - 1))
            return true;
    }
    return false;
}

static bool is_ruinous(const om_uses *uses, const om_value *scale, const om_value *result,
                       double *step) {
    enum { DEPTH = 9 };
    return om_half_scalar(scale, step) &&
           (*step >= ABSURD_SCALE ||
            (*step >= COARSE_FOR_SOFTMAX && reaches_softmax(uses, result, DEPTH)));
}

static bool is_only_dequantized(const om_node *quantize, om_use_list readers) {
    for (size_t i = 0; i < readers.count; i++)
        if (!is_quantizer(readers.items[i].node, "DequantizeLinear") || readers.items[i].index ||
            readers.items[i].node->outputs[0]->type != quantize->inputs[0]->type)
            return false;
    return true;
}

// An Identity stands in for each DequantizeLinear, so that no name changes.
static void remove_pair(om_node *quantize, om_use_list readers) {
    for (size_t i = 0; i < readers.count; i++) {
        om_node *dequantize = readers.items[i].node;
        om_node_replace(dequantize, om_emit(om_before(dequantize), "Identity",
                                            quantize->inputs[0]->type, OM_IN(quantize->inputs[0])));
    }
    om_node_remove(quantize);
}

// One fault for all pairs, and one for all nodes that cannot be removed.
static om_fault *blame(om_run *run, om_fault **fault, const om_node *node, double step,
                       bool is_removable) {
    if (*fault) {
        om_fault_symptom(run, *fault, node, "%s has the scale %.2g", om_node_label(node), step);
        return *fault;
    }
    *fault = om_fault_add(run, OM_CODE_QUANTIZATION_SCALE, node, 0,
                          "%s has the scale %.2g, which rounds all ordinary values to 0",
                          om_node_label(node), step);
    om_fault_note(run, *fault,
                  "a calibrator gives such a scale to a value that holds a mask's fill: leave "
                  "the nodes from the mask to the Softmax out of the quantization");
    if (is_removable)
        om_fault_repair(run, *fault, OM_INFERRED,
                        "remove each such pair of QuantizeLinear and DequantizeLinear");
    return *fault;
}

void om_mend_quantization_scales(om_run *run) {
    static const uint64_t NEVER_QUANTIZED = 1 << OM_UNKNOWN | 1 << OM_FLOAT | 1 << OM_DOUBLE |
                                            1 << OM_INT32 | 1 << OM_INT64 | 1 << OM_BOOL;
    if (!(run->model->elems_seen & ~NEVER_QUANTIZED))
        return;
    om_nodes nodes = om_model_nodes(run->model);
    const om_uses *uses = NULL;
    om_fault *faults[2] = {NULL, NULL};
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        bool is_pair = is_quantizer(node, "QuantizeLinear");
        if (!is_pair && !is_quantizer(node, "QLinearSoftmax"))
            continue;
        uses = uses ? uses : om_uses_build(run->model);
        double step = 0;
        if (is_pair ? !is_ruinous(uses, om_node_input(node, 1), node->outputs[0], &step)
                    : !om_half_scalar(om_node_input(node, 1), &step) || step < COARSE_FOR_SOFTMAX)
            continue;
        om_use_list readers = om_uses_of(uses, node->outputs[0]);
        bool is_removable = is_pair && is_only_dequantized(node, readers);
        if (blame(run, &faults[is_removable], node, step, is_removable)->fixed)
            remove_pair(node, readers);
    }
    if (faults[true] && faults[true]->fixed)
        om_half_declare(run->model);
}
