// Makes nodes fit an opset and a target. A node's `schema` is the version that it is written in,
// whatever opset its graph has. All work is drafted on a copy, and changes the model only when it
// is committed.
#ifndef OM_LEGALIZE_LEGALIZER_H
#define OM_LEGALIZE_LEGALIZER_H

#include "ir/uses.h"
#include "legalize/rules.h"
#include "run/findings.h"

typedef struct om_legalizer {
    om_findings *findings;
    om_facts facts;
    om_map calls;  // by function: the om_nodes that call it, where they are known
    om_map exempt; // by address: nodes that a move passes over
    om_map casts;  // by value and type, so that drafts share them
    const om_uses *uses;
    om_values maybe_unused;
} om_legalizer;

// Each includes those before it.
typedef enum om_demand {
    OM_FORM,    // the operator, operands and attributes are the opset's
    OM_TYPES,   // the opset allows its types
    OM_KERNELS, // the target runs it
} om_demand;

typedef struct om_goal {
    int64_t opset; // of the node's domain
    om_demand demand;
    bool may_rewrite; // by rules and in other types; else only by the steps between versions
} om_goal;

// What is to stand in a node's place.
typedef struct om_draft om_draft;
struct om_draft {
    om_builder builder; // has the grade, or the obstacle
    om_node *original;
    om_graph *stage;         // NULL if the node only gets `schema`
    const om_schema *schema; // of the node's new version, if it has no stage
    const om_draft *parent;  // whose stage the original is on
    const om_draft *weakest; // of the drafts for its staged nodes, if one is not exact
    const om_rewrite *rule;
    om_elem from, to; // if it runs the node in other types: the first type that changes
};

om_legalizer om_legalizer_start(om_findings *findings);
// After the type pass has inferred types.
om_legalizer om_legalizer_start_typed(om_findings *findings);

// Whether a node in its opset's form meets the demand.
bool om_meets(om_legalizer *legalizer, const om_node *node, om_demand demand);
// Brings a node to another opset. It meets as much of the demand there as it does now: what was
// wrong before is the type pass's to repair.
om_draft *om_draft_conversion(om_legalizer *legalizer, om_node *node, om_goal goal);
// The best other way to write a node in its own opset, so that it meets the demand.
om_draft *om_draft_remedy(om_legalizer *legalizer, om_node *node, om_demand demand);
// One rule's way, whether or not the node needs it.
om_draft *om_draft_rule(om_legalizer *legalizer, om_node *node, const om_rewrite *rule,
                        om_goal goal);
// Whether the draft does more than give the node another version.
bool om_draft_edits(const om_draft *draft);
// "write it as Sin / Cos", "run it in int32, which holds every int16, and cast back".
const char *om_draft_text(const om_draft *draft);
// The draft must have no obstacle, and its opset must be in force.
void om_commit(om_draft *draft);
// Removes those of the constants and Casts that nothing uses any more, and empties the list.
void om_drop_unused(om_model *model, om_values *candidates);

// The conversion of all nodes of a domain, in one body or in the whole model.
typedef struct om_move {
    om_graphs bodies;
    om_import to;
    OM_VEC(om_draft *) drafts;
    OM_VEC(om_draft *) blocked;
    om_grade grade;
    size_t rewritten; // nodes that need more than a new stamp
} om_move;

// `body` is NULL for the whole model.
om_move om_draft_move(om_legalizer *legalizer, om_graph *body, om_str domain, om_goal goal);
// Also sets the imports. Nothing must be blocked.
void om_commit_move(const om_move *move);

// Whether an input or output is a sequence, an optional or the like.
bool om_node_handles(const om_node *node, unsigned wrapper);
// Whether the same node may mean one thing at one opset and another at the other.
bool om_meaning_may_change(const om_legalizer *legalizer, om_op op, int64_t one, int64_t other);
// The entry for `domain`, or NULL.
om_import *om_import_find(const om_imports *imports, om_str domain);
bool om_same_domain(om_str a, om_str b);

#endif
