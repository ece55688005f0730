// A second model, whose outputs are the expected ones.
#ifndef OM_VERIFY_REFERENCE_H
#define OM_VERIFY_REFERENCE_H

#include "verify/verify.h"

struct om_reference {
    om_model *model;
    om_runtime *runtime; // its own, since its external data lies elsewhere
    om_interface interface;
    size_t *inputs, *outputs; // for each port of the verified model, the index here or SIZE_MAX
};

// Pairs the two interfaces, and runs `reference` for the expected outputs of every data set, which
// are made up if there are none. Fails if the interfaces do not pair, or the reference does not
// run.
void om_adopt_reference(om_verifier *verifier, om_model *model, om_model *reference);
// The set's inputs, under the reference's names and in its types.
om_named_data om_reference_feed(om_ctx *ctx, const om_reference *reference,
                                const om_interface *interface, const om_data_set *set);

#endif
