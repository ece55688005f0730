// The shape rules of ONNX Runtime's own operators, which its optimizers and quantizers write.
#ifndef OM_CHECK_SHAPES_RUNTIME_H
#define OM_CHECK_SHAPES_RUNTIME_H

#include "check/shapes/rule.h"

// runtime.c: NULL for an operator that has none.
om_rule *om_runtime_rule_of(const om_schema *schema);

// transformer.c
om_rule om_rule_packed_attention, om_rule_multi_head_attention, om_rule_group_query_attention,
    om_rule_embed_layer_norm, om_rule_skip_layer_norm, om_rule_biased, om_rule_split_gelu,
    om_rule_fused_group_norm;

#endif
