// Lowering what a target or an opset lacks as a whole: functions, sequences, optionals and element
// types. Each of these needs types and shapes.
#ifndef OM_LEGALIZE_LOWER_LOWER_H
#define OM_LEGALIZE_LOWER_LOWER_H

#include "legalize/legalizer.h"

// These go by the target's traits, report faults, and return whether they edited the model.
bool om_lower_functions(om_run *run);
bool om_lower_optionals(om_run *run);
bool om_lower_sequences(om_run *run);
bool om_lower_types(om_run *run);
bool om_lower_large_integers(om_run *run);
void om_separate_fusions(om_run *run);
void om_check_int64(om_run *run);
// Ifs, Loops and ranks.
void om_check_limits(om_run *run);

// inline.c: why the calls must stay, or NULL.
const char *om_inline_obstacle(om_run *run);
// Puts each function's body in the place of its calls. There must be no obstacle.
void om_inline_calls(om_run *run);
// Puts a copy of a node's graph at the site, and returns its results. The graph must have no
// initializers, and must not lie in a function.
om_values om_inline_graph(om_run *run, om_site site, om_graph *graph, om_value *const *arguments);

// groups.c: values of one kind that nodes link, and that must therefore change together.
typedef struct om_linked {
    om_type key;
    om_values values;
    om_nodes nodes; // all that take or give those values, each before the owner of its graph
} om_linked;
typedef OM_VEC(om_linked *) om_links;

// Values with the same nonzero `key_of` can share a group.
om_links om_find_linked(om_run *run, om_type (*key_of)(const om_run *, om_type));
// Drops the value_info of values that are gone. Values in `retyped`, by id, have their new type
// declared.
void om_tidy_declarations(om_run *run, const om_map *retyped);
bool om_is_model_input(const om_value *value);
// Whether each element of the result is one of the operands', or it reads none.
bool om_only_selects(const om_node *node);
// By value id.
om_map om_model_outputs(om_run *run);

// containers.c: sequences and optionals, which differ only in these.
typedef struct om_container {
    const char *topic, *noun, *repair, *advice;
    om_type (*key_of)(const om_run *run, om_type type);
    // Returns the node that keeps the group from being rewritten, or NULL. Only then may it be
    // called again, `rewriting`.
    const om_node *(*follow)(om_builder *b, const om_linked *group, bool rewriting);
} om_container;

extern const om_container om_sequences, om_optionals;

// Unless it `reports`, it rewrites what it can in silence.
bool om_remove_containers(om_run *run, const om_container *kind, bool reports);
// Adds an output to a node that holds graphs, or to one of those graphs.
om_value *om_add_result(om_node *node, om_type type);
void om_add_output(om_graph *graph, om_value *value, const om_node *origin);
void om_drop_result(om_node *node, size_t index);
void om_drop_decl(om_graph *graph, om_decls *decls, size_t index);

// control.c: whether the number of a Loop's rounds is known when it starts.
bool om_has_fixed_trips(const om_node *loop);

// growth.c: a value that a Loop carries, by its index among those.
// Whether each round only appends a piece of one shape to it.
bool om_is_only_extended(const om_uses *uses, const om_node *loop, size_t index);
// The Loop then stacks the pieces instead.
void om_stack_extensions(om_run *run, om_node *loop, size_t index);

// pieces.c: a tensor that stands for the sequence of its pieces along an axis.
typedef struct om_pieces {
    om_value *whole;
    om_value *sizes; // as SplitToSequence takes them; NULL for pieces of size 1
    int64_t axis;
    int rank;      // of `whole`; -1 if unknown
    bool squeezed; // the pieces lack the axis
} om_pieces;

om_value *om_piece_count(om_builder *b, const om_pieces *pieces);
// `position` is an int64 scalar that is not negative.
om_value *om_piece_at(om_builder *b, const om_pieces *pieces, om_value *position);
// What ConcatFromSequence gives for squeezed pieces of a known rank. `axis` is not negative.
om_value *om_join_pieces(om_builder *b, const om_pieces *pieces, int axis, bool new_axis);

#endif
