// A tensor in a few hundred bytes: enough to tell how far it lies from another of as many elements.
#ifndef OM_DATA_SKETCH_H
#define OM_DATA_SKETCH_H

#include "data/datum.h"

enum { OM_SKETCH_FOLDS = 16, OM_SKETCH_SAMPLES = 256 };

// How quantized integers stand for numbers: scale * (integer - zero).
typedef struct om_affine {
    double scale, zero;
} om_affine;
#define OM_AS_IT_IS ((om_affine){1, 0})

// Masks are filled with -inf or with the lowest float, to the same effect. So elements beyond 1e30
// are `extreme` like NaN: they count by their places, and take no part in the sums.
typedef struct om_sketch {
    size_t count, nans, infinities;
    uint64_t extreme;      // a hash of those places
    double largest, least; // finite magnitudes; `least` is the smallest above 0, if any is
    double norm;
    // Each element goes into one of these, with a random sign. Distances between tensors carry over
    // to their folds, even where a single element differs.
    double folds[OM_SKETCH_FOLDS];
    float quartile; // the lower one of the samples' magnitudes above 0
    size_t sample_count;
    const float *samples; // from places that depend on `count` alone; all of a small tensor
} om_sketch;

// Whether the datum is a tensor of bools, integers or floats.
bool om_is_numeric(const om_datum *datum);
// `samples` has room for OM_SKETCH_SAMPLES, or is NULL to take none.
om_sketch om_sketch_of(const om_datum *tensor, om_affine affine, float *samples);

// Estimates |a - b| / |b|. Infinite if the counts differ, or the extreme elements.
double om_sketch_distance(const om_sketch *a, const om_sketch *b);
// The root mean square of (a - b) / (|b| + the lower quartile of |b|), in which an outlier cannot
// hide the damage to the other elements. 0 without samples.
double om_sketch_typical_error(const om_sketch *a, const om_sketch *b);

#endif
