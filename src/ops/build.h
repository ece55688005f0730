// Adding operators of the default domain to a graph, with their schemas bound.
#ifndef OM_OPS_BUILD_H
#define OM_OPS_BUILD_H

#include "ir/edit.h"
#include "ops/schema.h"

// Where new nodes go: in `graph`, before `before`, or at its end if that is NULL.
typedef struct om_site {
    om_graph *graph;
    om_node *before;
    const om_node *origin; // lends its source location; may be NULL
} om_site;

om_site om_before(om_node *node);
om_site om_after(om_node *node);

// The default domain's opset, which a model of ai.onnx.ml operators alone may not import yet.
int64_t om_require_default_opset(om_graph *graph);
// Sets the node's operator, and its schema from the opset in force.
void om_node_set_op(om_node *node, const char *op_type);
// The result of a new node; reach the node by `producer`. Give the inputs with OM_IN(a, b).
om_value *om_emit(om_site site, const char *op_type, om_type type, om_value *const *inputs,
                  size_t count);
#define OM_IN(...)                                                                                 \
    (om_value *const[]){__VA_ARGS__}, sizeof((om_value *const[]){__VA_ARGS__}) / sizeof(om_value *)

// `value` itself if it has that type already. For tensors only.
om_value *om_emit_cast(om_site site, om_value *value, om_elem elem);
om_value *om_emit_tensor(om_site site, om_tensor *tensor);
om_value *om_emit_scalar(om_site site, om_elem elem, double number);
// A 1-d int64 constant.
om_value *om_emit_ints(om_site site, const int64_t *ints, size_t count);

// Makes `old`, which has no producer, the name of what `fresh` computes. `fresh` must be a result
// that was just emitted and has no user; for any other value, pass an Identity of it.
void om_adopt(om_value *old, om_value *fresh);
// Removes a node with one output, whose users get `fresh` under the old name, as in om_adopt.
void om_node_replace(om_node *node, om_value *fresh);

#endif
