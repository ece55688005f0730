// Element types as the file has them: where operands disagree, the first one counts.
#ifndef OM_CHECK_TYPES_H
#define OM_CHECK_TYPES_H

#include "ops/typing.h"
#include "run/run.h"

typedef struct om_type_check {
    bool sound;       // all types agree, are allowed, are as declared, and the target runs them
    om_nodes unsound; // where they do not; an entry is NULL for a declaration
} om_type_check;

// Sets `type` on every value afresh, and points each call at an instance of its function. Reports
// and edits nothing.
om_type_check om_types_infer(om_run *run);
// Points calls at the definitions again and drops the instances, with any edits to them.
void om_types_forget(om_run *run);

// Sets the result types of a node that has a schema and no subgraphs, and says whether it is sound.
bool om_types_infer_node(const om_target *target, om_node *node, om_binding *binding);
// Whether `decl` states a type that its value does not have, or a tensor of no element type.
bool om_decl_is_wrong(const om_decl *decl);
// Python's % on floats, which Mod's integer mode does not take.
bool om_is_float_modulo(const om_node *node);

// How a Loop's or Scan's operands line up with its body's. State `k` is the node's input
// `first_input + k` and output `k`, and the body's input `first_body_input + k` and output
// `first_body_output + k`. Scanned inputs and collected outputs follow in the same way.
typedef struct om_loop_layout {
    om_graph *body;
    size_t states, first_input, first_body_input, first_body_output;
} om_loop_layout;

// `body` is NULL for any other node.
om_loop_layout om_loop_layout_of(const om_node *node);

// The value of a graph's input or output `index`, or NULL.
static inline om_value *om_decls_value(const om_decls *decls, size_t index) {
    return index < decls->count ? decls->items[index]->value : NULL;
}

#endif
