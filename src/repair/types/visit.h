// The operands of one node that must share a type, while the walk is at that node.
#ifndef OM_REPAIR_TYPES_VISIT_H
#define OM_REPAIR_TYPES_VISIT_H

#include "repair/types/engine.h"

typedef struct om_visit {
    om_engine *engine;
    om_node *node;
    om_group group;
    om_elem written; // the first operand's type in the file
    om_reading reading;
    om_elem likeliest, elem;
    bool was_mixed, is_mixed;
    om_cause *cause; // inherited, or the node's own
    const om_value *from;
} om_visit;

// compute_type.c
// Sets `reading` too. 0 if the operands have no common type.
om_elem om_likeliest_type(om_visit *v);
void om_offer_types(const om_visit *v);
// What the operator is on two masks, "Or" or "And"; or NULL.
const char *om_logical_twin(const om_node *node);
// Whether the node is to become that twin.
bool om_is_logical(const om_visit *v);

// blame.c
// The code of the node's own fault, or OM_CODE_COUNT if all that it needs follows from another.
om_code om_own_code(const om_visit *v);
void om_describe_own(const om_visit *v, om_code code);
void om_add_symptom(const om_visit *v);
// "convert the constant 0 to float".
const char *om_conversions_text(const om_visit *v, om_elem elem);

#endif
