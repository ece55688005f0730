// Who uses each value: a snapshot, which later edits do not update.
#ifndef OM_IR_USES_H
#define OM_IR_USES_H

#include "ir/graph.h"

// Input `index` of `node`, or, where `node` is NULL, output `index` of `graph`.
typedef struct om_use {
    om_node *node;
    om_graph *graph;
    uint32_t index;
} om_use;

typedef struct om_use_list {
    const om_use *items;
    size_t count;
} om_use_list;

typedef struct om_uses om_uses;

// Covers om_model_bodies.
om_uses *om_uses_build(om_model *model);
// Empty for a value that is newer than the snapshot.
om_use_list om_uses_of(const om_uses *uses, const om_value *value);

#endif
