// The steps of the TensorRT pass, and what they share.
#ifndef OM_REPAIR_TENSORRT_H
#define OM_REPAIR_TENSORRT_H

#include "ops/build.h"
#include "run/run.h"

// Releases as 100 * major + minor.
enum { OM_TRT_8_6 = 806, OM_TRT_9 = 900, OM_TRT_10 = 1000 };

static inline bool om_trt_is_8(const om_run *run) {
    return run->options->target.major < OM_TRT_9 / 100;
}

// table.c: NVIDIA's operator tables.
typedef struct om_trt_support {
    int since;         // the first release that has the operator; 0 if none does
    bool integers;     // under the target, it takes int32 and int64
    bool booleans;     // likewise
    bool selects_only; // each element of its result is one of its operands'
} om_trt_support;

om_trt_support om_trt_support_of(const om_run *run, om_op op);
bool om_trt_has_operator(const om_run *run, om_op op);

// groups.c: values of one kind that nodes link, and that must therefore change together.
typedef struct om_trt_group {
    om_type key;
    om_values values;
    om_nodes nodes; // all that take or give those values, each before the owner of its graph
} om_trt_group;
typedef OM_VEC(om_trt_group *) om_trt_groups;

// Values with the same nonzero `key_of` can share a group.
om_trt_groups om_trt_find_groups(om_run *run, om_type (*key_of)(const om_run *, om_type));
// Drops the value_info of values that are gone. Values in `retyped`, by id, have their new type
// declared.
void om_trt_tidy_declarations(om_run *run, const om_map *retyped);
bool om_trt_is_model_input(const om_value *value);
// By value id.
om_map om_trt_model_outputs(om_run *run);

// containers.c: sequences and optionals, which differ only in these.
typedef struct om_trt_container {
    om_code code;
    const char *noun, *repair, *advice;
    om_type (*key_of)(const om_run *run, om_type type);
    // The node that keeps the group from being rewritten, or NULL.
    const om_node *(*first_obstacle)(om_run *run, const om_trt_group *group);
    void (*rewrite)(om_run *run, const om_trt_group *group);
} om_trt_container;

bool om_trt_remove_containers(om_run *run, const om_trt_container *kind);

// control.c: whether the number of a Loop's rounds is known when it starts.
bool om_trt_has_fixed_trips(const om_node *loop);

// emit.c: small pieces of graph, in the form that the opset asks for.
// The one element of a value, if it is a known whole number.
bool om_trt_known_int(const om_value *value, int64_t *number);
om_value *om_trt_ints1(om_site site, int64_t number);
om_value *om_trt_unsqueeze(om_site site, om_value *value, int64_t axis);
om_value *om_trt_with_axis(om_value *result, int64_t axis);
om_value *om_trt_gather(om_site site, om_value *data, om_value *indices, int64_t axis);
// Along one axis; the bounds are 1-d.
om_value *om_trt_slice(om_site site, om_value *data, om_value *start, om_value *end, int64_t axis);
// Adds an output to a node that holds graphs, or to one of those graphs.
om_value *om_trt_add_result(om_node *node, om_type type);
void om_trt_add_output(om_graph *graph, om_value *value, const om_node *origin);
void om_trt_drop_result(om_node *node, size_t index);
void om_trt_drop_decl(om_graph *graph, om_decls *decls, size_t index);

// pieces.c: a tensor that stands for the sequence of its pieces along an axis.
typedef struct om_trt_pieces {
    om_value *whole;
    om_value *sizes; // as SplitToSequence takes them; NULL for pieces of size 1
    int64_t axis;
    int rank;      // of `whole`; -1 if unknown
    bool squeezed; // the pieces lack the axis
} om_trt_pieces;

om_value *om_trt_piece_count(om_site site, const om_trt_pieces *pieces);
// `position` is an int64 scalar that is not negative.
om_value *om_trt_piece_at(om_site site, const om_trt_pieces *pieces, om_value *position);
// What ConcatFromSequence gives for squeezed pieces of a known rank. `axis` is not negative.
om_value *om_trt_join_pieces(om_site site, const om_trt_pieces *pieces, int axis, bool new_axis);

// The steps, in their order. Those that rewrite return whether they did.
bool om_trt_inline_calls(om_run *run);
bool om_trt_remove_optionals(om_run *run);
bool om_trt_remove_sequences(om_run *run);
bool om_trt_replace_operators(om_run *run);
bool om_trt_replace_types(om_run *run);
void om_trt_check_operands(om_run *run, om_node *node);
void om_trt_check_restrictions(om_run *run, om_node *node);
void om_trt_check_control_flow(om_run *run, om_node *node);
void om_trt_check_int64(om_run *run);

#endif
