// Exact replacements for an operator that cannot run in its type.
#ifndef OM_REPAIR_TYPES_REWRITE_H
#define OM_REPAIR_TYPES_REWRITE_H

#include "repair/types/engine.h"

typedef struct om_rewrite {
    om_op op;
    bool (*applies)(const om_node *node, om_elem elem);
    om_value *(*emit)(om_node *node, om_elem elem);
    const char *needs[4]; // operators that it uses in the node's type
    const char *as;       // for the report; NULL if the node changes nothing
} om_rewrite;

// NULL if there is none for this node and type.
const om_rewrite *om_rewrite_for(const om_node *node);

#endif
