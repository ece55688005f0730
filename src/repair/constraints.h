// What onnx.checker and ONNX Runtime ask of an operator beyond its schema and its shapes.
#ifndef OM_REPAIR_CONSTRAINTS_H
#define OM_REPAIR_CONSTRAINTS_H

#include "run/findings.h"

// The constraints on the node's own attributes. It must fit its schema.
void om_check_attribute_values(om_findings *findings, om_node *node);
// The rest: on operands, on attributes that a caller passes, and on nodes that ONNX Runtime fuses.
// It needs types and shapes, and comes last so that it sees what the other passes have made.
void om_pass_constraints(om_run *run);

#endif
