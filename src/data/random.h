// Seeded tensors: the same on every run and machine.
#ifndef OM_DATA_RANDOM_H
#define OM_DATA_RANDOM_H

#include "data/datum.h"

// Any number is a seed.
typedef uint64_t om_random;

// Both ends belong to it. Integer types take the whole numbers in it that they can hold.
typedef struct om_range {
    double low, high;
} om_range;

// In [0, 1).
double om_random_unit(om_random *random);
// Gives a tensor its elements. Strings are the numbers as text.
void om_random_fill(om_ctx *ctx, om_random *random, om_datum *tensor, om_range range);
// 0, 1, 2 and so on along the last axis.
void om_fill_positions(om_ctx *ctx, om_datum *tensor);

#endif
