// Attributes and operands that a target's version of an operator does not take.
#ifndef OM_TARGETS_RESTRICTION_H
#define OM_TARGETS_RESTRICTION_H

#include "targets/family.h"

typedef struct om_restriction om_restriction;
typedef bool om_node_test(const om_node *node, const om_restriction *row);

// A list of these ends with {0}.
struct om_restriction {
    om_op op;
    om_node_test *applies;
    const char *what;        // follows "has no Resize with"
    const char *name, *text; // an attribute and its value, for the tests that need them
    int64_t number;          // an operand's index, or a value
    int lifted_in;           // the first release that allows it; 0 if none does
};

#define OM_REFUSES(operator, test, ...) {OM_OP_##operator, test, .what = __VA_ARGS__}

// Of the attribute `name`.
om_node_test om_has_attribute, om_lacks_attribute, om_is_set, om_int_is, om_is_dilated;
om_node_test om_text_is, om_text_is_not, om_text_has;
// Of the operand at `number`. It is computed unless the file spells it out, and it is data if it
// depends on more of the model's inputs than their sizes.
om_node_test om_has_input, om_has_output, om_is_constant, om_is_computed, om_is_data;
// Of the first operand, whose rank is compared with `number`.
om_node_test om_rank_is, om_rank_is_not;
// Of Resize: whether it is known to change one of the first `number` axes.
om_node_test om_resizes_outer_axis;
// Of RotaryEmbedding: whether its caches must be broadcast along the batch.
om_node_test om_shares_angles;
// Of Dropout, whose training_mode is at `number`.
om_node_test om_is_training_dropout;

// The first row that applies to the node in that release.
om_gap om_restriction_gap(const om_target *target, const om_gap_query *query,
                          const om_restriction *rows, int release);

// For an operator that the target lacks altogether.
om_gap om_operator_gap(const om_target *target, const om_gap_query *query);
// "release 10.7 is the first to have it"
const char *om_release_note(om_ctx *ctx, int release);

#endif
