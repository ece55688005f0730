#include "diff/quantized.h"

bool om_node_is_quantized(const om_node *node) {
    // Parts of names, which cover ONNX Runtime's own operators too.
    static const char *const MARKS[] = {"Quantize", "quantize",   "QLinear", "Integer", "NBits",
                                        "QGemm",    "QAttention", "QEmbed",  "QMoE",    "Bnb4"};
    for (size_t i = 0; !node->callee && i < OM_COUNT(MARKS); i++)
        if (om_str_find(node->op_type, MARKS[i]) != SIZE_MAX)
            return true;
    return false;
}

bool om_model_is_quantized(om_model *model) {
    om_nodes nodes = om_model_nodes(model);
    for (size_t i = 0; i < nodes.count; i++)
        if (om_node_is_quantized(nodes.items[i]))
            return true;
    return false;
}
