// Builds an anonymous model from some parts of another. What they use from the parts that were
// dropped becomes an input, and what nothing uses becomes an output.
#ifndef OM_REPRO_CUT_H
#define OM_REPRO_CUT_H

#include "repro/parts.h"

typedef struct om_cut_plan {
    const om_inventory *inventory;
    const om_options *options;
    const om_exporter *exporter;
    const om_graph *root; // becomes the main graph; it may be a branch, or a function's body
    om_inferred inferred;
    const om_node *cause; // may be NULL
    bool name_nodes, keep_numbers;
} om_cut_plan;

typedef struct om_cut {
    om_str bytes;
    om_str cause; // the new name of its last result; empty if it was dropped
} om_cut;

// Only the passes can tell the types of the new outputs. So the first cut leaves those out, and the
// second takes them from `draft`: the first one, once repaired.
om_cut om_cut_make(om_ctx *ctx, const om_cut_plan *plan, om_parts kept, const om_model *draft);

#endif
