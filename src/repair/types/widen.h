// Running a node in other types than its operands have, with Casts on both sides.
#ifndef OM_REPAIR_TYPES_WIDEN_H
#define OM_REPAIR_TYPES_WIDEN_H

#include "repair/types/engine.h"

typedef struct om_widening {
    om_binding binding;
    om_elem from, to; // of the first variable that changes; `to` is 0 if no types will do
    bool is_lossy;
} om_widening;

// The nearest types in which the target runs the node, whose own are `binding`.
om_widening om_find_widening(const om_engine *engine, const om_node *node,
                             const om_binding *binding);
void om_widen(om_engine *engine, om_node *node, const om_widening *widening);

#endif
