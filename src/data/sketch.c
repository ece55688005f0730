#include "data/sketch.h"

#include "base/map.h"

#include <math.h>

static const float EXTREME = 1e30F;

// Elements are summed a block at a time, which compilers turn into vector instructions. Each block
// is added to a row that is drawn at random, and the upper half of the rows is to be subtracted.
enum { BLOCK = OM_SKETCH_FOLDS, ROWS = 2 * OM_SKETCH_FOLDS };

typedef struct sums {
    double rows[ROWS][BLOCK], squares[BLOCK];
    float largest[BLOCK], least[BLOCK];
} sums;

bool om_is_numeric(const om_datum *datum) {
    return datum->kind == OM_DATUM_TENSOR && om_type_kind(datum->elem) != OM_KIND_OTHER;
}

static double element(const om_datum *tensor, om_affine affine, size_t index) {
    float real;
    int32_t integer;
    switch (tensor->elem) { // what large models are full of has a short way
    case OM_FLOAT:
        memcpy(&real, tensor->bytes + index * sizeof real, sizeof real);
        return real;
    case OM_INT32:
        memcpy(&integer, tensor->bytes + index * sizeof integer, sizeof integer);
        return affine.scale * (integer - affine.zero);
    case OM_UINT8:
        return affine.scale * ((unsigned char)tensor->bytes[index] - affine.zero);
    default:
        return affine.scale * (om_datum_real(tensor, index) - affine.zero);
    }
}

// The number that would stand at `rank` if they were sorted. They are left in another order.
static float select_rank(float *numbers, size_t count, size_t rank) {
    for (;;) {
        float pivot = numbers[count / 2];
        size_t below = 0, above = count;
        for (size_t i = 0; i < above;) {
            float number = numbers[i];
            size_t to = number < pivot ? below++ : number > pivot ? --above : i;
            numbers[i] = numbers[to];
            numbers[to] = number;
            i += number <= pivot;
        }
        if (rank >= below && rank < above)
            return pivot;
        size_t skipped = rank < below ? 0 : above;
        count = rank < below ? below : count - above;
        numbers += skipped;
        rank -= skipped;
    }
}

// One element from each of so many equal stretches.
static void take_samples(om_sketch *sketch, const om_datum *tensor, om_affine affine,
                         float *samples) {
    size_t count = tensor->count < OM_SKETCH_SAMPLES ? tensor->count : OM_SKETCH_SAMPLES;
    float sizes[OM_SKETCH_SAMPLES] = {0};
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
    sketch->quartile = nonzero ? select_rank(sizes, nonzero, nonzero / 4) : 0;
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

// What is extreme, or past the end, becomes 0.
static void read_block(om_sketch *sketch, const om_datum *tensor, om_affine affine, size_t from,
                       float *block) {
    int is_plain = tensor->elem == OM_FLOAT && from + BLOCK <= tensor->count;
    if (is_plain) {
        memcpy(block, tensor->bytes + from * sizeof *block, BLOCK * sizeof *block);
        for (size_t i = 0; i < BLOCK; i++)
            is_plain &= fabsf(block[i]) < EXTREME;
    }
    for (size_t i = 0; !is_plain && i < BLOCK; i++) {
        double real = from + i < tensor->count ? element(tensor, affine, from + i) : 0;
        block[i] = fabs(real) < EXTREME ? (float)real : 0;
        if (!(fabs(real) < EXTREME))
            count_extreme(sketch, real, from + i);
    }
}

static void add_block(sums *all, size_t row, const float *block) {
    for (size_t i = 0; i < BLOCK; i++) {
        float size = fabsf(block[i]), above_zero = size > 0 ? size : EXTREME;
        all->rows[row][i] += block[i];
        all->squares[i] += (double)block[i] * block[i];
        all->largest[i] = size > all->largest[i] ? size : all->largest[i];
        all->least[i] = above_zero < all->least[i] ? above_zero : all->least[i];
    }
}

// Each row is turned by its number and gets signs of its own, so that an error in one column, or
// the same error in all, still reaches every fold by another way.
static void fold(om_sketch *sketch, const sums *all) {
    double squares = 0;
    float least = EXTREME;
    for (size_t row = 0; row < ROWS / 2; row++) {
        uint64_t signs = om_hash_mix(row + 1, ROWS) >> 32;
        for (size_t i = 0; i < BLOCK; i++)
            sketch->folds[(row + i) % BLOCK] += (all->rows[row][i] - all->rows[ROWS / 2 + row][i]) *
                                                (1 - 2 * (double)(signs >> i & 1));
    }
    for (size_t i = 0; i < BLOCK; i++) {
        squares += all->squares[i];
        sketch->largest = fmax(sketch->largest, all->largest[i]);
        least = fminf(least, all->least[i]);
    }
    sketch->norm = sqrt(squares);
    sketch->least = least < EXTREME ? least : 0;
}

om_sketch om_sketch_of(const om_datum *tensor, om_affine affine, float *samples) {
    om_sketch sketch = {.count = tensor->count};
    sums all = {0};
    for (size_t i = 0; i < BLOCK; i++)
        all.least[i] = EXTREME;
    uint64_t chance = 1;
    for (size_t from = 0; from < tensor->count; from += BLOCK) {
        float block[BLOCK];
        chance = chance * 6364136223846793005U + 1442695040888963407U;
        read_block(&sketch, tensor, affine, from, block);
        add_block(&all, (size_t)(chance >> 32) % ROWS, block);
    }
    fold(&sketch, &all);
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
