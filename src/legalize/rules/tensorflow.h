// What the rules for TensorFlow's operators share.
#ifndef OM_LEGALIZE_RULES_TENSORFLOW_H
#define OM_LEGALIZE_RULES_TENSORFLOW_H

#include "legalize/rules.h"

// An index or a size, which TensorFlow also takes as int32.
static inline om_value *om_tf_integers(om_builder *b, size_t input) {
    return om_cast(b, b->node->inputs[input], OM_INT64);
}

// A formula of several steps needs more digits than its result. TensorFlow gives these operators
// no integers, so such an operand was a float that the exporter lost, as after a resize.
static inline om_value *om_tf_wide(om_builder *b, om_value *x) {
    om_type type = om_fact_type(b->facts, x);
    return !type || type == OM_DOUBLE ? x : om_cast(b, x, OM_FLOAT);
}

static inline om_value *om_tf_rounded(om_builder *b, om_value *y, om_value *x) {
    return om_type_kind(om_fact_type(b->facts, x)) == OM_KIND_FLOATING ? om_cast_like(b, y, x) : y;
}

#endif
