// What can be told about a value by looking back at how it is computed. The search is short, so
// that it can be made for every node.
#ifndef OM_OPS_ORIGIN_H
#define OM_OPS_ORIGIN_H

#include "ir/graph.h"

// Whether its elements depend on those of a model's input, and not only on sizes. These take NULL.
bool om_depends_on_data(const om_value *value);
// Whether they depend on an input at all.
bool om_depends_on_inputs(const om_value *value);
// Whether they depend on the counter of a Loop, on a value that the Loop carries, or, inside a
// branch or a body, on the result of an If.
bool om_depends_on_control(const om_value *value);
// What broadcasting is known to do to an operand of an elementwise node. A lone element is
// repeated.
typedef enum om_stretch { OM_KEEPS_SHAPE, OM_REPEATS_WHOLE, OM_STRETCHES_AXIS } om_stretch;
om_stretch om_stretch_of(const om_node *node, size_t index);
// Whether the node is a Cast to an integer of 8 or 16 bits, from one that may not fit there.
bool om_cast_may_wrap(const om_node *node);

#endif
