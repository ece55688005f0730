// What diff needs to know of quantized models.
#ifndef OM_DIFF_QUANTIZED_H
#define OM_DIFF_QUANTIZED_H

#include "verify/probe.h"

// Whether the node rounds to a few bits, or computes with what was so rounded.
bool om_node_is_quantized(const om_node *node);
bool om_model_is_quantized(om_model *model);
// Gives the taps of quantized integers their scale and zero point, where each is one constant.
void om_order_dequantizing(om_probe *probe);

#endif
