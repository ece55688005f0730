// Every change to a model goes through these, so that the writer knows what to encode again.
#ifndef OM_IR_EDIT_H
#define OM_IR_EDIT_H

#include "ir/graph.h"

// Starts the name of every node and value that we add, so that they stand out in a viewer.
#define OM_ADDED_PREFIX "onnxmend"

// Blank parts with an id. They mark nothing as edited, so the reader uses them too.
om_value *om_value_new(om_graph *graph, om_str name, om_value_kind kind);
om_node *om_node_new(om_graph *graph);
void om_node_link(om_node *node, om_graph *graph, om_node *before);

// After changing a field by hand. Each also marks the function and the model.
void om_touch_graph(om_graph *graph);
void om_touch_node(om_node *node);
void om_touch_decl(om_graph *graph, om_decl *decl);

// "onnxmend/STEM", with a number if that is taken.
om_str om_fresh_name(om_model *model, om_str stem);
// Whoever reads names calls this for each, so that om_fresh_name avoids it.
void om_reserve_name(om_model *model, om_str name);
void om_value_rename(om_value *value, om_str name);
// A result that has a fresh name and no producer yet.
om_value *om_value_fresh(om_graph *graph, om_str stem, om_type type);

// `before` NULL means at the end of `graph`.
void om_node_move(om_node *node, om_graph *graph, om_node *before);
// Its outputs are left without a producer: give them another, or make sure that nothing uses them.
void om_node_remove(om_node *node);
// These lengthen the list as needed. Setting NULL leaves the operand out.
void om_node_set_input(om_node *node, size_t index, om_value *value);
void om_node_set_output(om_node *node, size_t index, om_value *value);
// Gives the output a fresh value, and returns the old one, which needs a new producer. Its users
// need no change.
om_value *om_node_divert_output(om_node *node, size_t index);

// Adds or replaces the attribute. Fill in the member of `kind`.
om_attr *om_node_set_attr(om_node *node, const char *name, om_attr_kind kind);
void om_node_set_ints(om_node *node, const char *name, const int64_t *ints, size_t count);
void om_node_remove_attr(om_node *node, const char *name);

// A declaration without a shape, not yet in any list.
om_decl *om_decl_new(om_value *value);

// A deep copy with values of its own, whose `definition` is the original's, or the original.
om_function *om_function_clone(om_function *function);

#endif
