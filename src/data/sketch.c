#include "data/sketch.h"

#include "base/map.h"

#include <math.h>
#include <stdlib.h>

static const double EXTREME = 1e30;

bool om_is_numeric(const om_datum *datum) {
    return datum->kind == OM_DATUM_TENSOR && om_type_kind(datum->elem) != OM_KIND_OTHER;
}

// Floats are most of what large models hold, so they have a short way.
static inline double element(const om_datum *tensor, om_affine affine, size_t index) {
    if (tensor->elem != OM_FLOAT)
        return affine.scale * (om_datum_real(tensor, index) - affine.zero);
    float real;
    memcpy(&real, tensor->bytes + index * sizeof real, sizeof real);
    return real;
}

static int ascending(const void *first, const void *second) {
    float a = *(const float *)first, b = *(const float *)second;
    return (a > b) - (a < b);
}

// One element from each of so many equal stretches.
static void take_samples(om_sketch *sketch, const om_datum *tensor, om_affine affine,
                         float *samples) {
    size_t count = tensor->count < OM_SKETCH_SAMPLES ? tensor->count : OM_SKETCH_SAMPLES;
    float sizes[OM_SKETCH_SAMPLES];
    size_t nonzero = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t from = (uint64_t)i * tensor->count / count;
        uint64_t to = ((uint64_t)i + 1) * tensor->count / count;
        uint64_t chance = om_hash_mix(i + 1, tensor->count) >> 16;
        double real = element(tensor, affine, (size_t)(from + chance % (to - from)));
        samples[i] = fabs(real) < EXTREME ? (float)real : 0;
        if (samples[i] != 0)
            sizes[nonzero++] = fabsf(samples[i]);
    }
    qsort(sizes, nonzero, sizeof *sizes, ascending);
    sketch->quartile = nonzero ? sizes[nonzero / 4] : 0;
    sketch->samples = samples;
    sketch->sample_count = count;
}

static void count_extreme(om_sketch *sketch, double real, size_t index) {
    sketch->nans += isnan(real) != 0;
    sketch->infinities += isinf(real) != 0;
    sketch->extreme += om_hash_mix(index + 1, isnan(real) ? 1 : real < 0 ? 2 : 3);
    if (isfinite(real))
        sketch->largest = fmax(sketch->largest, fabs(real));
}

om_sketch om_sketch_of(const om_datum *tensor, om_affine affine, float *samples) {
    om_sketch sketch = {.count = tensor->count};
    // The upper half collects what is to be subtracted.
    double sums[2 * OM_SKETCH_FOLDS] = {0}, squares = 0, largest = 0, least = INFINITY;
    uint64_t chance = 1;
    for (size_t i = 0; i < tensor->count; i++) {
        chance = chance * 6364136223846793005U + 1442695040888963407U;
        double real = element(tensor, affine, i), size = fabs(real);
        if (!(size < EXTREME)) {
            count_extreme(&sketch, real, i);
            continue;
        }
        sums[(tensor->count <= OM_SKETCH_FOLDS ? i : (size_t)(chance >> 59))] += real;
        squares += real * real;
        largest = size > largest ? size : largest;
        least = size < least && size > 0 ? size : least;
    }
    for (size_t i = 0; i < OM_SKETCH_FOLDS; i++)
        sketch.folds[i] = sums[i] - sums[OM_SKETCH_FOLDS + i];
    sketch.norm = sqrt(squares);
    sketch.largest = fmax(sketch.largest, largest);
    sketch.least = isfinite(least) ? least : 0;
    if (samples)
        take_samples(&sketch, tensor, affine, samples);
    return sketch;
}

double om_sketch_distance(const om_sketch *a, const om_sketch *b) {
    if (a->count != b->count || a->extreme != b->extreme)
        return INFINITY;
    double squares = 0;
    for (size_t i = 0; i < OM_SKETCH_FOLDS; i++)
        squares += (a->folds[i] - b->folds[i]) * (a->folds[i] - b->folds[i]);
    return squares > 0 ? sqrt(squares) / (b->norm > 0 ? b->norm : a->norm) : 0;
}

double om_sketch_typical_error(const om_sketch *a, const om_sketch *b) {
    if (a->count != b->count || !a->sample_count || !b->sample_count || b->quartile == 0)
        return 0;
    double squares = 0;
    for (size_t i = 0; i < b->sample_count; i++) {
        double error =
            ((double)a->samples[i] - b->samples[i]) / (fabsf(b->samples[i]) + b->quartile);
        squares += error * error;
    }
    return sqrt(squares / (double)b->sample_count);
}
