// Whether a node is written as one version of its operator asks.
#ifndef OM_OPS_FORM_H
#define OM_OPS_FORM_H

#include "ops/schema.h"

bool om_form_fits(const om_node *node, const om_schema *schema);
bool om_inputs_fit(const om_node *node, const om_schema *schema);
bool om_outputs_fit(const om_node *node, const om_schema *schema);
// Whether checkers pass over the attribute, which `schema` does not list.
bool om_attr_is_tolerated(const om_schema *schema, om_str name);
// Whether the attribute holds the tensor, graph or type that its kind announces.
bool om_attr_is_filled(const om_attr *attr);

// Whether a GroupNormalization may have a scale for each group, as before opset 21.
bool om_scales_by_group(const om_node *node);

// The version nearest to `opset` in whose form the node is written, or NULL. The node may also have
// attributes of the version in force, since tools tend to convert a node halfway.
const om_schema *om_form_nearest(const om_node *node, int64_t opset);

#endif
