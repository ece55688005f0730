// The types of one node: its schema's type variables, and the results that follow from them.
#ifndef OM_OPS_TYPING_H
#define OM_OPS_TYPING_H

#include "ops/schema.h"

// The type bound to each of a schema's variables; 0 where none is known.
typedef struct om_binding {
    om_type vars[OM_MAX_VARS];
} om_binding;

// All of these need a node with a schema.

// Binds each variable to its first operand's type, and says whether the others agree.
bool om_bind_inputs(const om_node *node, om_binding *binding);
// Binds the variables that only results have, to the types that the results have now.
void om_bind_outputs(const om_node *node, om_binding *binding);
// 0 if it cannot be known. Not for operators with subgraphs.
om_type om_result_type(const om_node *node, size_t index, const om_binding *binding);
// The first type among the node's inputs and outputs that `schema` does not allow there, or 0.
om_type om_refused_operand(const om_schema *schema, const om_node *node);
// Allowed, and the target can run it.
bool om_binding_runs(const om_target *target, const om_node *node, const om_binding *binding);

// The variable of input `index`; -1 if the operand is absent or has a type of its own.
int om_input_var(const om_node *node, size_t index);
int om_output_var(const om_node *node, size_t index);
// The attribute that sets the first result's element type, such as Cast's "to"; or NULL.
const char *om_type_attr(const om_node *node);

#endif
