// Converting nodes between versions of their operators. A node's `schema` is the version that it is
// written in, whatever opset its graph has. Every conversion is tried on a copy first.
#ifndef OM_REPAIR_VERSIONS_CONVERT_H
#define OM_REPAIR_VERSIONS_CONVERT_H

#include "ops/schema.h"
#include "repair/versions/facts.h"
#include "run/findings.h"

typedef struct om_converter {
    om_findings *findings;
    om_facts facts;
    om_map calls;                    // by function: the om_nodes that call it, where they are known
    om_map exempt;                   // by address: nodes that a change of opset passes over
    uint8_t first_step[OM_OP_COUNT]; // 1 + the operator's first row in the table; 0 if it has none
} om_converter;

enum {
    OM_MAY_DECOMPOSE = 1, // an operator that the opset lacks may become several older ones
    OM_KEEP_KERNELS = 2,  // what the target runs now, it must run afterwards
};

typedef struct om_prospect {
    const om_node *blocker; // NULL if it can be done
    const char *obstacle;   // what stands in the way there
    om_grade grade;
    size_t rewritten; // nodes that need more than a new stamp
} om_prospect;

om_converter om_converter_start(om_findings *findings);

om_prospect om_try_convert(om_converter *converter, const om_node *node, int64_t opset,
                           unsigned flags);
// `opset` must be in force in the node's graph, and the trial must have passed.
void om_convert_node(om_converter *converter, om_node *node, int64_t opset, unsigned flags);

// The same for all nodes of `domain` in `body`, or in the whole model if that is NULL. The second
// also sets the imports.
om_prospect om_try_restamp(om_converter *converter, om_graph *body, om_str domain, int64_t opset,
                           unsigned flags);
void om_restamp(om_converter *converter, om_graph *body, om_str domain, int64_t opset,
                unsigned flags);

// Whether the same node may mean one thing at one opset and another at the other.
bool om_meaning_may_change(const om_converter *converter, om_op op, int64_t one, int64_t other);

// The entry for `domain`, or NULL.
om_import *om_import_find(const om_imports *imports, om_str domain);
bool om_same_domain(om_str a, om_str b);

#endif
