// Builds an anonymous model from some parts of another. What they use from the parts that were
// dropped becomes an input, and what nothing uses becomes an output.
#ifndef OM_REPRO_CUT_H
#define OM_REPRO_CUT_H

#include "repro/parts.h"

typedef struct om_cut_plan {
    const om_inventory *inventory;
    const om_options *options;
    om_exporter exporter;
    const om_graph *root; // becomes the main graph; it may be a branch, or a function's body
    om_facts inputs, outputs;
    bool name_nodes, keep_numbers;
} om_cut_plan;

// The serialized model.
om_str om_cut(om_ctx *ctx, const om_cut_plan *plan, om_parts kept);

#endif
