// The parts of om_pass_structure.
#ifndef OM_REPAIR_STRUCTURE_STRUCTURE_H
#define OM_REPAIR_STRUCTURE_STRUCTURE_H

#include "run/findings.h"

// Two values with one name. `later` is in the graph of `earlier`, or in one nested in it.
typedef struct om_clash {
    om_value *earlier, *later;
    bool unsorted; // the order of their graph's nodes is no guide
    unsigned rejected_by;
} om_clash;
typedef OM_VEC(om_clash) om_clashes;

// A use of a name before any definition: by `node`, or, if that is NULL, by an output of `graph`.
typedef struct om_early_use {
    om_value **slot;
    om_str name;
    om_node *node;
    om_graph *graph;
    om_graph *home; // the graph that does define the name, if one does
} om_early_use;
typedef OM_VEC(om_early_use) om_early_uses;

// What resolving names ran into, over the whole model.
typedef struct om_name_trouble {
    om_clashes redefined, shadowed;
    om_clashes twins;        // shadows, should the outer producer come to run first
    om_early_uses misplaced; // a later node of `home` defines these
    om_early_uses dangling;  // nothing defines these
    om_graphs disturbed;     // a repair has moved nodes into or under these
    om_graphs subgraphs;     // all of them, sound or not
} om_name_trouble;

// calls.c
void om_resolve_calls(om_run *run);

// names.c
void om_resolve_body(om_findings *findings, om_graph *body, om_name_trouble *trouble);
// Where the user may say that a name, once defined again, still means its first value.
uint64_t om_redefinition_place(const om_value *later);

// inputs.c: enters the graph's inputs and initializers in `names`, which lives in `scratch`.
void om_define_inputs(om_findings *findings, om_graph *graph, om_ctx *scratch, om_map *names);

// labels.c
void om_check_graph_name(om_findings *findings, om_graph *graph);
void om_check_node_names(om_findings *findings, om_graph *graph, size_t node_count,
                         om_ctx *scratch);

// scopes.c: takes what it repairs out of `dangling`.
void om_repair_scopes(om_findings *findings, om_name_trouble *trouble);
// dangling.c
void om_report_dangling(om_findings *findings, const om_early_uses *uses);
// order.c: sorts, then moves the twins that do clash to `shadowed`.
void om_repair_order(om_findings *findings, om_name_trouble *trouble);
// clashes.c
void om_repair_clashes(om_findings *findings, const om_name_trouble *trouble);
// nesting.c
void om_check_nesting(om_findings *findings, const om_graphs *subgraphs);
// outputs.c: for a subgraph or a function's body.
void om_check_returned_values(om_findings *findings, om_graph *graph);

#endif
