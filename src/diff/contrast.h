// What is different about two nodes that should compute the same.
#ifndef OM_DIFF_CONTRAST_H
#define OM_DIFF_CONTRAST_H

#include "data/data.h"

// A sentence for each attribute, constant or version that differs. Both have the same operator.
om_notes om_contrast_nodes(om_ctx *ctx, const om_node *ours, const om_node *theirs);
// For nodes that were fused or spelled out: a sentence about a float constant of `ours` that none
// of `theirs` has, in any layout. NULL if there is none.
const char *om_contrast_constants(om_ctx *ctx, const om_node *ours, om_nodes theirs);

// Whether the node only moves or converts elements.
bool om_only_moves(const om_node *node);
// Whether it computes something that none of `theirs` does, alone or as a part of a fused node.
bool om_is_foreign_to(const om_node *ours, om_nodes theirs);

#endif
