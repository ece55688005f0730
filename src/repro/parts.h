// The parts of a model that a cut keeps or drops, one by one. They come from a fresh reading, where
// operands are still names, so that faults in the names themselves survive.
#ifndef OM_REPRO_PARTS_H
#define OM_REPRO_PARTS_H

#include "run/run.h"

typedef enum om_part_kind {
    OM_PART_NODE,
    OM_PART_INITIALIZER,
    OM_PART_VALUE_INFO,
    OM_PART_INPUT, // these three only of the main graph
    OM_PART_OUTPUT,
    OM_PART_IMPORT,
} om_part_kind;

typedef struct om_part {
    om_part_kind kind;
    om_graph *graph;
    union {
        om_node *node;
        om_value *initializer;
        om_decl *decl;
        const om_import *import;
    };
    size_t position; // in the file, among the parts of its graph and kind
} om_part;
typedef OM_VEC(om_part *) om_parts;

typedef struct om_inventory {
    om_model *model;
    om_parts parts;
    om_map by_node;   // by the address of the node's bytes, which all readings and instances share
    om_map by_name;   // the om_parts that mention a name, in any scope
    om_map defined;   // by om_scoped_name
    om_map functions; // by om_operator_key
} om_inventory;

om_inventory *om_inventory_take(om_ctx *ctx, const om_file *file);
// The part for a node of any run over the same file, or NULL.
om_part *om_inventory_find(const om_inventory *inventory, const om_node *node);
// The graph that defines `name`, from `graph` of any run outwards; or NULL.
const om_graph *om_inventory_definer(const om_inventory *inventory, const om_graph *graph,
                                     om_str name);
om_function *om_inventory_callee(const om_inventory *inventory, const om_node *node);

// Keys that are the same in all readings and instances.
uint64_t om_scoped_name(const om_graph *graph, om_str name);
uint64_t om_operator_key(om_str domain, om_str name, om_str overload);

// Up to `most` parts under `root` and in functions, those nearest to the fault first. Large
// constants are left out, unless `with_large`.
om_parts om_parts_around(om_ctx *ctx, const om_inventory *inventory, const om_graph *root,
                         const om_fault *fault, bool with_large, size_t most);

// What a run inferred, to be looked up from the fresh reading.
typedef struct om_inferred {
    om_map values; // by om_scoped_name
    om_map nodes;  // by the address of their bytes
} om_inferred;

// Among the instances of one function, `preferred` counts; it may be NULL.
om_inferred om_inferred_by(om_run *run, const om_function *preferred);

#endif
