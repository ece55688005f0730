// How one whole tensor differs from another.
#ifndef OM_DIFF_NUMBERS_H
#define OM_DIFF_NUMBERS_H

#include "data/sketch.h"
#include "ir/graph.h"

// The constant behind a value, through Identities, Casts and calls. NULL if there is none, or it
// cannot be read as numbers. Large data is mapped, not copied.
const om_datum *om_constant_numbers(om_ctx *ctx, const om_value *value);

// Whether they hold the same elements in the same order, but for rounding to the narrower type.
bool om_numbers_agree(const om_datum *ours, const om_datum *theirs);
// Whether they hold the same elements in any order.
bool om_numbers_are_permuted(const om_datum *ours, const om_datum *theirs);
// |ours - theirs| / |theirs|, over the elements that are finite in both.
double om_numbers_error(const om_datum *ours, const om_datum *theirs);
// A phrase that follows the name of `ours`: "is the reference's times 0.5". NULL if they agree, or
// differ all over in no way that has a name.
const char *om_numbers_relation(om_ctx *ctx, const om_datum *ours, const om_datum *theirs);

#endif
