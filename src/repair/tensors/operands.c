// ONNX's shape inference reads some constant operands, and fails on one that is external data.
#include "repair/tensors/tensors.h"

// Bit i stands for input i.
static const struct {
    const char *op;
    unsigned inputs;
} READ_OPERANDS[] = {
    {"AffineGrid", 0x2},
    {"BlackmanWindow", 0x1},
    {"CenterCropPad", 0x2},
    {"Col2Im", 0x6},
    {"ConstantOfShape", 0x1},
    {"DFT", 0x6},
    {"Expand", 0x2},
    {"HammingWindow", 0x1},
    {"HannWindow", 0x1},
    {"MelWeightMatrix", 0x3},
    {"OneHot", 0x2},
    {"Pad", 0xa},
    {"Range", 0x7},
    {"Reshape", 0x2},
    {"Resize", 0xe},
    {"STFT", 0xa},
    {"Slice", 0x1e},
    {"Split", 0x2},
    {"SplitToSequence", 0x2},
    {"Squeeze", 0x2},
    {"Tile", 0x2},
    {"TopK", 0x2},
    {"Unsqueeze", 0x2},
    {"Upsample", 0x2},
};

static bool is_read_by_inference(om_use use) {
    if (!use.node || use.index >= 8 || !om_domain_is_default(use.node->domain))
        return false;
    if (om_str_starts(use.node->op_type, "Reduce"))
        return use.index == 1;
    for (size_t i = 0; i < OM_COUNT(READ_OPERANDS); i++)
        if (om_str_is(use.node->op_type, READ_OPERANDS[i].op))
            return READ_OPERANDS[i].inputs >> use.index & 1;
    return false;
}

static void check_operand(void *user, om_tensor_site site) {
    enum { MOST_ELEMENTS = 128 };
    om_tensor_check *check = user;
    om_tensor *tensor = site.tensor;
    const om_value *value = site.value;
    if (site.node && om_str_is(site.node->op_type, "Constant"))
        value = om_node_output(site.node, 0);
    if (!value || !tensor->external || !tensor->external->path ||
        om_tensor_count(tensor) > MOST_ELEMENTS)
        return;
    if (!check->uses)
        check->uses = om_uses_build(check->run->model);
    om_use_list uses = om_uses_of(check->uses, value);
    for (const om_use *use = uses.items; use && use < uses.items + uses.count; use++) {
        if (use->graph != site.graph || !is_read_by_inference(*use))
            continue;
        check->site = site;
        om_fault *fault =
            om_tensor_fault(check, OM_CODE_EXTERNAL_OPERAND, OM_BY_BOTH,
                            "is external data, but %s needs its values while the model loads",
                            om_node_label(use->node));
        om_str bytes;
        if (om_tensor_bytes(check->run->ctx, tensor, &bytes) &&
            om_fault_repair(check->run, fault, OM_EXACT, "store its %zu bytes in the model",
                            bytes.len)) {
            tensor->raw = bytes;
            tensor->external = NULL;
            om_tensor_touch(check, tensor);
        }
        return;
    }
}

void om_check_external_operands(om_tensor_check *check) {
    om_model_each_tensor(check->run->model, check_operand, check);
}
