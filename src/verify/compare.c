#include "verify/compare.h"

#include <math.h>

typedef struct tolerance {
    double relative, absolute;
} tolerance;

// Two tensors of one shape.
typedef struct pair {
    const om_comparer *comparer;
    const om_datum *got, *expected;
    const char *item; // " of item 2", inside a sequence
    bool exact;
    tolerance allowed;
} pair;

// By the binary digits of the type; the last row takes the rest.
static const struct {
    unsigned digits;
    tolerance allowed;
} DEFAULTS[] = {
    {53, {1e-7, 1e-7}}, {24, {1e-3, 1e-4}}, {11, {1e-2, 1e-2}}, {8, {5e-2, 5e-2}}, {0, {0, 0}},
};

static bool is_floating(const om_datum *tensor) {
    return om_type_kind(tensor->elem) == OM_KIND_FLOATING;
}

// Scales the default absolute tolerance. Without it any two small outputs would match, and large
// ones would fail where they cancel to zero. The cap is for masks such as -1e9.
static double magnitude(const om_datum *tensor) {
    double largest = 0.01;
    for (size_t i = 0; i < tensor->count && largest < 1000; i++) {
        double size = fabs(om_datum_real(tensor, i));
        largest = isfinite(size) ? fmax(largest, size) : largest;
    }
    return largest < 1 ? largest : fmin(fmax(largest / 100, 1), 10);
}

static bool is_saved_otherwise(const pair *both) {
    return both->got->elem != both->expected->elem && both->got->elem == both->comparer->declared &&
           is_floating(both->got) && is_floating(both->expected);
}

static om_elem coarser(om_elem a, om_elem b) {
    return b && om_elem_about(b)->digits < om_elem_about(a)->digits ? b : a;
}

static tolerance tolerance_of(const pair *both) {
    const om_options *options = both->comparer->options;
    om_elem judge = (is_floating(both->expected) ? both->expected : both->got)->elem;
    judge = coarser(judge, is_saved_otherwise(both) ? both->got->elem : OM_UNKNOWN);
    judge = coarser(judge, both->comparer->precision);
    size_t row = 0;
    while (om_elem_about(judge)->digits < DEFAULTS[row].digits)
        row++;
    tolerance usual = DEFAULTS[row].allowed;
    return (tolerance){options->rtol >= 0 ? options->rtol : usual.relative,
                       options->atol >= 0 ? options->atol
                                          : usual.absolute * magnitude(both->expected)};
}

static double integer_error(const pair *both, size_t index) {
    double got = om_datum_real(both->got, index), expected = om_datum_real(both->expected, index);
    if (fabs(got - expected) > 0x1p53)
        return fabs(got - expected);
    // Doubles cannot tell large neighbours apart.
    uint64_t gap =
        (uint64_t)om_datum_int(both->got, index) - (uint64_t)om_datum_int(both->expected, index);
    return (double)(gap >> 63 ? 0 - gap : gap);
}

// What one element adds to a comparison.
typedef struct gap {
    double error, excess;
    double got, expected; // 0 unless both are finite numbers
} gap;

static gap gap_at(const pair *both, size_t index) {
    if (both->expected->elem == OM_STRING)
        return om_str_eq(both->got->strings[index], both->expected->strings[index])
                   ? (gap){0}
                   : (gap){1, .excess = INFINITY};
    double got = om_datum_real(both->got, index), expected = om_datum_real(both->expected, index);
    if (both->exact) {
        double error = integer_error(both, index);
        return (gap){error, error > 0 ? INFINITY : 0, got, expected};
    }
    if (!isfinite(got) || !isfinite(expected))
        return both->comparer->finite_only || got == expected || (isnan(got) && isnan(expected))
                   ? (gap){0}
                   : (gap){INFINITY, .excess = INFINITY};
    double error = fabs(got - expected);
    double allowed = both->allowed.absolute + both->allowed.relative * fabs(expected);
    return (gap){error, error == 0 ? 0 : allowed > 0 ? error / allowed : INFINITY, got, expected};
}

typedef struct moments {
    double errors, got, expected, products; // sums of squares, and of products
} moments;

static void add_moments(moments *sums, gap one) {
    sums->errors += (one.got - one.expected) * (one.got - one.expected);
    sums->got += one.got * one.got;
    sums->expected += one.expected * one.expected;
    sums->products += one.got * one.expected;
}

static double relative_error(moments sums) {
    return sums.errors > 0 ? sqrt(sums.errors / (sums.expected > 0 ? sums.expected : sums.got)) : 0;
}

static double cosine(moments sums) {
    double lengths = sqrt(sums.got) * sqrt(sums.expected);
    return lengths > 0 ? sums.products / lengths : sums.errors == 0;
}

static const char *position(const pair *both, size_t index) {
    om_ctx *ctx = both->comparer->ctx;
    return om_format(ctx, "%s%s in %s", om_datum_place_text(ctx, both->expected, index), both->item,
                     both->comparer->data_set);
}

static void record(om_comparison *result, om_mismatch mismatch, const char *message) {
    if (mismatch <= result->mismatch)
        return;
    result->mismatch = mismatch;
    result->message = message;
}

static const char *describe_values(const pair *both, size_t differing, size_t worst, moments sums) {
    om_ctx *ctx = both->comparer->ctx;
    const char *allowed = both->exact ? ""
                                      : om_format(ctx, " beyond rtol %g and atol %.3g",
                                                  both->allowed.relative, both->allowed.absolute);
    // Rounding leaves the direction alone, and ruin does not.
    const char *overall = both->exact || sums.errors == 0
                              ? ""
                              : om_format(ctx, "; relative error %.2g, cosine %.6g",
                                          relative_error(sums), cosine(sums));
    return om_format(ctx, "%zu of %zu values differ%s%s: got %s, expected %s at %s%s", differing,
                     both->expected->count, differing == 1 ? "s" : "", allowed,
                     om_datum_element_text(ctx, both->got, worst),
                     om_datum_element_text(ctx, both->expected, worst), position(both, worst),
                     overall);
}

static void compare_values(pair *both, om_comparison *result) {
    both->exact = !is_floating(both->got) && !is_floating(both->expected);
    if (!both->exact)
        both->allowed = tolerance_of(both);
    moments sums = {0};
    size_t differing = 0, largest_at = 0, worst_at = 0;
    double largest = 0, worst = 0; // among all elements, and among those that differ
    for (size_t i = 0; i < both->expected->count; i++) {
        gap one = gap_at(both, i);
        double error = one.error;
        bool differs = one.excess > 1;
        add_moments(&sums, one);
        result->excess = one.excess > result->excess ? one.excess : result->excess;
        differing += differs;
        if (error > largest) {
            largest = error;
            largest_at = i;
        }
        if (differs && error > worst) {
            worst = error;
            worst_at = i;
        }
    }
    if (relative_error(sums) >= result->relative_error) {
        result->relative_error = relative_error(sums);
        result->cosine = cosine(sums);
    }
    bool is_largest = largest > result->largest_error;
    if (is_largest) {
        result->largest_error = largest;
        result->where = position(both, largest_at);
    }
    if (differing && is_largest && result->mismatch == OM_DIFFERENT_VALUES)
        result->message = describe_values(both, differing, worst_at, sums);
    else if (differing)
        record(result, OM_DIFFERENT_VALUES, describe_values(both, differing, worst_at, sums));
}

static bool same_shape(const om_datum *a, const om_datum *b) {
    return a->kind == b->kind && a->count == b->count && a->rank == b->rank &&
           (!a->rank || memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0);
}

static bool comparable(om_elem a, om_elem b) {
    return (a == OM_STRING && b == OM_STRING) ||
           (om_type_kind(a) != OM_KIND_OTHER && om_type_kind(b) != OM_KIND_OTHER);
}

static const char *describe_forms(const pair *both) {
    om_ctx *ctx = both->comparer->ctx;
    return om_format(ctx, "got %s, expected %s%s%s in %s", om_datum_describe(ctx, both->got),
                     om_datum_describe(ctx, both->expected), *both->item ? " as the value" : "",
                     both->item, both->comparer->data_set);
}

static void compare(pair both, om_comparison *result) {
    const om_datum *got = both.got, *expected = both.expected;
    if (!same_shape(got, expected)) {
        result->excess = INFINITY;
        record(result, OM_DIFFERENT_SHAPE, describe_forms(&both));
    } else if (expected->kind != OM_DATUM_TENSOR) {
        for (size_t i = 0; i < expected->count; i++) {
            const char *item = om_format(both.comparer->ctx, " of item %zu%s", i, both.item);
            compare((pair){both.comparer, got->items[i], expected->items[i], .item = item}, result);
        }
    } else if (!comparable(got->elem, expected->elem)) {
        result->excess = INFINITY;
        record(result, OM_DIFFERENT_VALUES, describe_forms(&both));
    } else {
        compare_values(&both, result);
        if (is_saved_otherwise(&both))
            result->saved_as = expected->elem;
        else if (got->elem != expected->elem)
            record(result, OM_DIFFERENT_TYPE, describe_forms(&both));
    }
}

void om_compare(const om_comparer *comparer, const om_datum *got, const om_datum *expected,
                om_comparison *result) {
    om_mismatch before = result->mismatch;
    compare((pair){comparer, got, expected, .item = ""}, result);
    // An empty sequence or optional does not show its type.
    if (result->mismatch > before || !om_type_elem(result->expected)) {
        result->got = om_datum_type(got);
        result->expected = om_datum_type(expected);
    }
}
