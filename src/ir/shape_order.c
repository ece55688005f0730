// What can be proven about the order of two expressions.
#include "ir/shape_dim.h"

// How many times a proof may replace a part by its bound.
enum { PROOF_STEPS = 3 };

typedef struct range {
    int64_t least, most;
} range;

static const range any_number = {INT64_MIN, INT64_MAX};

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static bool endless(int64_t bound) {
    return bound == INT64_MIN || bound == INT64_MAX;
}

static int64_t times(int64_t a, int64_t b) {
    int64_t product;
    if (a == 0 || b == 0)
        return 0;
    if (endless(a) || endless(b) || om_mul_overflows(a, b, &product))
        return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
    return product;
}

// `open` is the bound that says nothing.
static int64_t plus(int64_t a, int64_t b, int64_t open) {
    int64_t sum;
    return endless(a) || endless(b) || om_add_overflows(a, b, &sum) ? open : sum;
}

static range range_of_term(const om_term *term) {
    range all = {term->scale, term->scale};
    for (int i = 0; i < OM_MAX_FACTORS && term->factors[i]; i++) {
        om_dim by = term->factors[i];
        int64_t a = times(all.least, by->least), b = times(all.least, by->most);
        int64_t c = times(all.most, by->least), d = times(all.most, by->most);
        all = (range){smaller(smaller(a, b), smaller(c, d)), larger(larger(a, b), larger(c, d))};
    }
    return all;
}

static range range_of_sum(om_dim sum) {
    range all = {sum->number, sum->number};
    for (int i = 0; i < sum->term_count; i++) {
        range term = range_of_term(&sum->terms[i]);
        all = (range){plus(all.least, term.least, INT64_MIN), plus(all.most, term.most, INT64_MAX)};
    }
    return all;
}

static int64_t divided(int64_t bound, int64_t divisor) {
    return endless(bound) ? bound : bound / divisor - (bound % divisor < 0);
}

static range range_of(om_dim dim) {
    om_dim a = dim->left, b = dim->right;
    switch (dim->kind) {
    case OM_DIM_INT:
    case OM_DIM_SUM:
        return range_of_sum(dim);
    case OM_DIM_SYMBOL:
        return (range){0, a && a->most > 0 ? plus(a->most, -1, INT64_MAX) : INT64_MAX};
    case OM_DIM_QUOTIENT:
        if (om_dim_fixed(b))
            return (range){divided(a->least, b->number), divided(a->most, b->number)};
        return a->least >= 0 ? (range){0, a->most} : any_number;
    case OM_DIM_MIN:
        return (range){smaller(a->least, b->least), smaller(a->most, b->most)};
    case OM_DIM_MAX:
        return (range){larger(a->least, b->least), larger(a->most, b->most)};
    case OM_DIM_BROADCAST:
        return (range){larger(smaller(a->least, b->least), 0), larger(a->most, b->most)};
    case OM_DIM_EQUAL:
    case OM_DIM_LESS:
        return (range){0, 1};
    default:
        return any_number;
    }
}

void om_expr_bound(om_expr *expr) {
    range bounds = range_of(expr);
    expr->least = bounds.least;
    expr->most = bounds.most;
}

void om_dim_assume_size(om_dim dim) {
    if (om_dim_whole(dim) && dim->least < 0 && dim->most > 0)
        ((om_expr *)dim)->least = 0;
}

void om_dim_assume_filled(om_dim symbol) {
    ((om_expr *)symbol)->least = 1;
}

static bool never_negative(om_dims *dims, om_dim dim, int steps);

// Tries the proof with `part`, which stands in `dim` times `scale`, replaced by `bound`.
static bool holds_with(om_dims *dims, om_dim dim, om_dim part, int64_t scale, om_dim bound,
                       int steps) {
    om_dim change = om_dim_affine(dims, om_dim_sub(dims, bound, part), scale, 0);
    return never_negative(dims, om_dim_add(dims, dim, change), steps - 1);
}

static bool holds_by_part(om_dims *dims, om_dim dim, om_dim part, int64_t scale, int steps) {
    om_dim a = part->left, b = part->right;
    switch (part->kind) {
    case OM_DIM_SYMBOL:
        return scale < 0 && a &&
               holds_with(dims, dim, part, scale, om_dim_affine(dims, a, 1, -1), steps);
    case OM_DIM_QUOTIENT:
        if (scale > 0 || a->least < 0)
            return false;
        if (om_dim_fixed(b) && scale % b->number == 0) // b * floor(a / b) is at most a
            return holds_with(dims, dim, om_dim_mul(dims, part, b), scale / b->number, a, steps);
        return holds_with(dims, dim, part, scale, a, steps);
    case OM_DIM_MIN:
    case OM_DIM_MAX: {
        bool either_will_do = (part->kind == OM_DIM_MIN) == (scale < 0);
        bool first = holds_with(dims, dim, part, scale, a, steps);
        return first == either_will_do ? first : holds_with(dims, dim, part, scale, b, steps);
    }
    default:
        return false;
    }
}

static bool never_negative(om_dims *dims, om_dim dim, int steps) {
    if (!dim || dim->least >= 0)
        return dim != NULL;
    for (int i = 0; steps > 0 && i < dim->term_count; i++) {
        const om_term *term = &dim->terms[i];
        if (!term->factors[1] && holds_by_part(dims, dim, term->factors[0], term->scale, steps))
            return true;
    }
    return false;
}

om_truth om_dim_less(om_dims *dims, om_dim a, om_dim b) {
    double x, y;
    if (om_dim_fixed(a) && om_dim_fixed(b))
        return a->number < b->number ? OM_YES : OM_NO;
    if (om_dim_as_real(a, &x) && om_dim_as_real(b, &y))
        return x < y ? OM_YES : OM_NO;
    if (!om_dim_whole(a) || !om_dim_whole(b))
        return OM_MAYBE;
    if (a->most < b->least)
        return OM_YES;
    if (a == b || a->least >= b->most)
        return OM_NO;
    om_dim excess = om_dim_sub(dims, a, b);
    if (never_negative(dims, excess, PROOF_STEPS))
        return OM_NO;
    return never_negative(dims, om_dim_affine(dims, excess, -1, -1), PROOF_STEPS) ? OM_YES
                                                                                  : OM_MAYBE;
}

om_truth om_dim_equal(om_dims *dims, om_dim a, om_dim b) {
    if (!a || !b)
        return OM_MAYBE;
    if (a == b)
        return OM_YES;
    om_truth below = om_dim_less(dims, a, b), above = om_dim_less(dims, b, a);
    if (below == OM_YES || above == OM_YES)
        return OM_NO;
    if (below == OM_NO && above == OM_NO)
        return OM_YES;
    // 2*n is never 7.
    om_dim gap = om_dim_sub(dims, a, b);
    if (!gap || gap->kind != OM_DIM_SUM || gap->number == INT64_MIN)
        return OM_MAYBE;
    int64_t step = om_dim_divisor(om_dim_affine(dims, gap, 1, -gap->number));
    return step > 1 && gap->number % step != 0 ? OM_NO : OM_MAYBE;
}

static om_dim either_order(om_dims *dims, om_dim_kind kind, om_dim a, om_dim b) {
    if (!a || !b)
        return NULL;
    return a->id < b->id ? om_dim_pair(dims, kind, a, b) : om_dim_pair(dims, kind, b, a);
}

om_dim om_dim_min(om_dims *dims, om_dim a, om_dim b) {
    if (om_dim_less(dims, b, a) == OM_NO)
        return a;
    return om_dim_less(dims, a, b) == OM_NO ? b : either_order(dims, OM_DIM_MIN, a, b);
}

om_dim om_dim_max(om_dims *dims, om_dim a, om_dim b) {
    if (om_dim_less(dims, a, b) == OM_NO)
        return a;
    return om_dim_less(dims, b, a) == OM_NO ? b : either_order(dims, OM_DIM_MAX, a, b);
}

static bool takes_in(om_dim wide, om_dim part) {
    if (wide == part)
        return true;
    if (wide->kind != OM_DIM_BROADCAST)
        return false;
    if (part->kind == OM_DIM_BROADCAST)
        return takes_in(wide, part->left) && takes_in(wide, part->right);
    return takes_in(wide->left, part) || takes_in(wide->right, part);
}

om_dim om_dim_broadcast(om_dims *dims, om_dim a, om_dim b) {
    if (a == b || om_dim_is(b, 1))
        return a;
    if (om_dim_is(a, 1) || om_dim_fixed(b))
        return b;
    if (om_dim_fixed(a) || (a && a->least > 1))
        return a;
    if (b && b->least > 1)
        return b;
    if (!a || !b)
        return NULL;
    if (takes_in(a, b))
        return a;
    return takes_in(b, a) ? b : either_order(dims, OM_DIM_BROADCAST, a, b);
}
