// What the parts of the legalizer share.
#ifndef OM_LEGALIZE_DRAFT_H
#define OM_LEGALIZE_DRAFT_H

#include "legalize/legalizer.h"
#include "ops/typing.h"

// draft.c
om_draft *om_draft_new(om_legalizer *legalizer, om_node *node, const om_draft *parent);
// Puts a copy of the node alone in a model of its own, which is stamped with `opset`. The copy
// reads the real inputs, which nothing changes.
void om_draft_stage(om_draft *draft, int64_t opset);
// Keeps the staged nodes that the results need, in an order that follows from the results alone: C
// leaves open in which order a rule's nested calls make them.
void om_draft_prune(om_draft *draft);

// driver.c
om_gap om_gap_at(om_legalizer *legalizer, const om_node *node, const om_binding *binding);

// steps/walk.c
// The node's schema in `opset`; NULL if that lacks the operator.
const om_schema *om_schema_at(const om_legalizer *legalizer, const om_node *node, int64_t opset);
// The same, if that is all that changes.
const om_schema *om_restamped(const om_legalizer *legalizer, const om_node *node, int64_t opset);
// Takes the builder's node to the builder's opset, version by version.
void om_take_steps(om_builder *b);

// widen.c
// Runs the node in the nearest types that meet the demand, with Casts on both sides.
void om_widen(om_draft *draft, om_demand demand);
// Casts back what is taken out of a sequence that has changed its element type.
void om_widen_sequence(om_legalizer *legalizer, om_value *sequence, om_type type);

#endif
