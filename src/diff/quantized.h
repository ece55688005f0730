// What diff needs to know of quantized models.
#ifndef OM_DIFF_QUANTIZED_H
#define OM_DIFF_QUANTIZED_H

#include "diff/trace.h"

// Whether the node rounds to a few bits, or computes with what was so rounded.
bool om_node_is_quantized(const om_node *node);
bool om_model_is_quantized(om_model *model);
// Gives the taps of quantized integers their scale and zero point, where each is one constant.
void om_order_dequantizing(om_probe *probe);

// Dynamic quantization makes several nodes of one MatMul, Gemm or Conv: it quantizes, multiplies
// integers, casts, scales and adds the bias.
// Whether the event comes before the scaling, and so stands for no value of the float model.
bool om_is_integer_step(const om_event *event);
// Whether it is the last of those nodes for `other`'s node.
bool om_ends_product(const om_event *event, const om_event *other);
// Whether it would be the last for that or another node, but for the bias.
bool om_lacks_bias(const om_event *event, const om_event *other);

#endif
