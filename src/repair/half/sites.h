// The nodes whose precision can change, and the edit that changes it.
#ifndef OM_REPAIR_HALF_SITES_H
#define OM_REPAIR_HALF_SITES_H

#include "ir/uses.h"
#include "run/run.h"

// A node that can run in float as well as in a 16-bit type.
typedef struct om_half_site {
    om_node *node;
    om_elem half;            // the 16-bit type that it has, or would get
    OM_VEC(om_use) operands; // that change type with it; its subgraphs' outputs are among them
    om_values results;       // likewise, with its subgraphs' inputs
} om_half_site;

typedef struct om_half_sites {
    om_half_site *items; // in the order in which they run
    size_t count, capacity;
    om_elem to; // OM_FLOAT16 for the float nodes of a model, OM_FLOAT for its 16-bit nodes
} om_half_sites;

static inline bool om_is_half(om_type type) {
    return type == OM_FLOAT16 || type == OM_BFLOAT16;
}

static inline om_value *om_used_value(om_use use) {
    return use.node ? use.node->inputs[use.index] : use.graph->outputs.items[use.index]->value;
}

// sites.c. Those in the main graph and its subgraphs that the target runs in `to`.
om_half_sites om_half_sites_of(om_run *run, om_elem to);
// A Cast among float, float16 and bfloat16.
bool om_is_precision_cast(const om_node *node);
// Cast, Shape and Size, which take a value of any precision as it comes.
bool om_takes_any_precision(const om_node *node);

// retype.c. Gives each site for which `moves` is set the type `sites.to`, with a Cast wherever two
// precisions meet. The interface stays, but for the outputs in `widened`, which become float.
typedef struct om_retyping {
    om_half_sites sites;
    const bool *moves;
    const bool *widened; // by output; may be NULL
    bool drops_rounding; // a float that is cast to 16 bits and back is read as it was
} om_retyping;
void om_half_retype(om_run *run, om_retyping retyping);
// Makes the declarations follow their values' types, and drops those of values that are gone.
void om_half_declare(om_model *model);

// constants.c. The dense tensor of a value that never changes, or NULL.
const om_tensor *om_half_constant(const om_value *value);
// That, or the one element of a ConstantOfShape.
const om_tensor *om_half_fixed(const om_value *value);
// Replaces each Cast of a constant to or from 16 bits by a constant. Weights in external data are
// left for a later call unless `external` is set.
void om_half_fold_constants(om_run *run, bool external);
// What a small constant becomes in float16: a fill for masks is clamped, and not made infinite.
const om_tensor *om_half_clamped(om_ctx *ctx, const om_tensor *tensor);

// A constant with at most so many elements is small.
enum { OM_HALF_SMALL = 1 << 16 };
#define OM_HALF_LARGEST 65504.0
#define OM_HALF_LEAST_NORMAL 0x1p-14
// A constant of this size stands for infinity, as in a mask.
#define OM_HALF_LEAST_FILL 1e9

#endif
