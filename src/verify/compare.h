// Compares what a model gave with what was expected.
#ifndef OM_VERIFY_COMPARE_H
#define OM_VERIFY_COMPARE_H

#include "data/datum.h"
#include "verify/verify.h"

typedef struct om_comparer {
    om_ctx *ctx;
    const om_options *options; // for the tolerances
    const char *data_set;
    bool finite_only; // pass over elements where either side is NaN or infinite
    om_elem
        precision; // a narrower float type that the model computes in, whose tolerances hold; or 0
    // The output's type in the file. Where the model gives this float type, the data may have
    // another.
    om_elem declared;
} om_comparer;

// Adds one pair to `result`, which starts as zeros and keeps the worst.
void om_compare(const om_comparer *comparer, const om_datum *got, const om_datum *expected,
                om_comparison *result);

#endif
