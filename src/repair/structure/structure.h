// The parts of om_pass_structure.
#ifndef OM_REPAIR_STRUCTURE_STRUCTURE_H
#define OM_REPAIR_STRUCTURE_STRUCTURE_H

#include "ir/edit.h"
#include "plan/run.h"

// A node's result whose name was taken: in its own graph, or in one around it.
typedef struct om_clash {
    om_value *earlier, *later;
} om_clash;

// A use of a name before any definition: by `node`, or, if that is NULL, by an output of `graph`.
typedef struct om_early_use {
    om_value **slot;
    om_str name;
    om_node *node;
    om_graph *graph;
} om_early_use;

typedef OM_VEC(om_early_use) om_early_uses;

// What resolving names ran into, over the whole model. All empty for a sound one.
typedef struct om_name_trouble {
    OM_VEC(om_clash) redefined, shadowed;
    om_early_uses misplaced; // the first of each graph that defines a name after its use
    om_early_uses dangling;  // nothing defines these
    om_graphs subgraphs;     // all of them, sound or not
} om_name_trouble;

// names.c
void om_resolve_body(om_run *run, om_graph *body, om_name_trouble *trouble);
// Where the user may say that a name, once defined again, still means its first value.
uint64_t om_redefinition_place(const om_value *later);

// interface.c. The first three fill `names`, which lives in `scratch`.
void om_define_inputs(om_run *run, om_graph *graph, om_ctx *scratch, om_map *names);
void om_define_initializers(om_run *run, om_graph *graph, om_ctx *scratch, om_map *names);
void om_check_node_names(om_run *run, om_graph *graph, size_t node_count);
void om_check_graph_name(om_run *run, om_graph *graph);
void om_check_returned_values(om_run *run, om_graph *graph);

// clashes.c
void om_repair_clashes(om_run *run, const om_name_trouble *trouble);
// dangling.c
void om_report_dangling(om_run *run, const om_early_uses *uses);
// order.c
void om_repair_order(om_run *run, const om_early_uses *misplaced);
// calls.c
void om_resolve_calls(om_run *run);

// "the graph", "function F" or "the then_branch of If_3".
const char *om_graph_title(const om_graph *graph);

#endif
