// What rules and steps write nodes with. They write every node in its form of OM_RULE_OPSET and in
// the types that the formula has; the driver then fits each to the model's opset and to the target.
#ifndef OM_LEGALIZE_BUILDER_H
#define OM_LEGALIZE_BUILDER_H

#include "legalize/facts.h"
#include "ops/build.h"

enum { OM_RULE_OPSET = 24 };

typedef struct om_builder {
    struct om_legalizer *legalizer;
    om_facts *facts;
    om_ctx *ctx;
    om_site site;
    om_node *node;        // a copy of the node at hand, free to edit
    om_value **results;   // what stands for each of its outputs
    const om_graph *home; // the model's own graph that the node is from
    int64_t opset;        // of the node's domain: where steps are taking it
    om_grade grade;
    const char *obstacle; // the first; once it is set, all that was built is thrown away
} om_builder;

// Returns NULL, for a rule to return.
om_value *om_obstruct(om_builder *b, const char *format, ...) OM_PRINTF(2, 3);
void om_weaken(om_builder *b, om_grade grade);
// Whether anything reads that output of the node.
bool om_is_output_used(om_builder *b, size_t index);
// For outputs after the first, which a rule returns.
void om_set_result(om_builder *b, size_t index, om_value *value);

// These obstruct, and give -1 or false, where the file does not tell.
int om_known_rank(om_builder *b, size_t input);
bool om_known_numbers(om_builder *b, size_t input, om_numbers *numbers);
// The axis counted from the front; -1 if it is out of range, or the rank unknown.
int om_known_axis(om_builder *b, int64_t axis, int rank);
// Whether two axes provably have one size.
bool om_sizes_agree(om_builder *b, om_value *x, int axis, om_value *y, int other);

// The first result of a new node, with its type inferred: OM_MAKE(b, "Add", x, y).
om_value *om_make(om_builder *b, const char *op_type, om_value *const *inputs, size_t count);
#define OM_MAKE(b, op_type, ...) om_make(b, op_type, OM_IN(__VA_ARGS__))
// The same for a copy of a node of the default domain that holds no graph, with other inputs.
om_value *om_make_like(om_builder *b, const om_node *node, om_value *const *inputs);
// Gives the node that made `first` one more result, and returns that.
om_value *om_also(om_value *first);
// These set an attribute of the node that made `result`, and return `result`.
om_value *om_with_int(om_value *result, const char *name, int64_t number);
om_value *om_with_ints(om_value *result, const char *name, const int64_t *ints, size_t count);
om_value *om_with_float(om_value *result, const char *name, double number);
om_value *om_with_text(om_value *result, const char *name, const char *text);
// Gives it all the attributes that the node at hand has now.
om_value *om_with_own_attributes(om_builder *b, om_value *result);
#define OM_LIST(...)                                                                               \
    (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

// Constants. The lists are 1-d.
om_value *om_scalar(om_builder *b, om_elem elem, double number);
om_value *om_ints(om_builder *b, const int64_t *ints, size_t count);
#define OM_INTS(b, ...) om_ints(b, OM_LIST(__VA_ARGS__))
om_value *om_floats(om_builder *b, const float *floats, size_t count);
// A scalar with the element type of `like`.
om_value *om_like(om_builder *b, double number, om_value *like);
// op_type(x, number)
om_value *om_by(om_builder *b, const char *op_type, om_value *x, double number);
// `x` itself for a factor of 1.
om_value *om_scaled(om_builder *b, om_value *x, double factor);

// op_type(one, other), or `other` if `one` is NULL: for sums and the like that start empty.
om_value *om_joined(om_builder *b, const char *op_type, om_value *one, om_value *other);
// Without keepdims.
om_value *om_reduced(om_builder *b, const char *op_type, om_value *x, int64_t axis);

// `x` itself if it has that type already.
om_value *om_cast(om_builder *b, om_value *x, om_elem elem);
om_value *om_cast_like(om_builder *b, om_value *x, om_value *like);
om_value *om_unsqueeze(om_builder *b, om_value *x, int64_t axis);
// Gives `x` this many more axes of size 1, at its end.
om_value *om_trailing_ones(om_builder *b, om_value *x, int count);
om_value *om_transpose(om_builder *b, om_value *x, const int64_t *order, size_t count);
// Moves one axis, and keeps the order of the others. None of the numbers is negative.
om_value *om_move_axis(om_builder *b, om_value *x, int rank, int from, int to);
om_value *om_concat(om_builder *b, int64_t axis, om_value *const *parts, size_t count);
om_value *om_gather(om_builder *b, om_value *x, om_value *indices, int64_t axis);
om_value *om_slice(om_builder *b, om_value *x, int64_t axis, int64_t from, int64_t to);
// The sizes of `x` from axis `from` up to `to`, as in a Slice; a constant where they are fixed.
om_value *om_sizes_of(om_builder *b, om_value *x, int64_t from, int64_t to);
// The size of one axis, as a scalar.
om_value *om_size_of(om_builder *b, om_value *x, int64_t axis);
// 0, 1, 2 and so on, below an int64 scalar.
om_value *om_iota(om_builder *b, om_value *count);
// An index along an axis of `size`, as an int64 that is not negative.
om_value *om_from_front(om_builder *b, om_value *index, om_value *size);
om_value *om_flattened(om_builder *b, om_value *x);
// Reshape, where a size of 0 means 0.
om_value *om_reshape(om_builder *b, om_value *x, om_value *sizes);

// On any node.
void om_set_int(om_node *node, const char *name, int64_t number);
void om_set_string(om_node *node, const char *name, const char *text);
bool om_string_is(const om_node *node, const char *name, const char *fallback, const char *text);
// An entry of a list such as `strides`; INT32_MAX if it is negative or larger.
int64_t om_listed_or(const om_node *node, const char *name, size_t index, int64_t fallback);
void om_drop_inputs_from(om_node *node, uint32_t first);

#endif
