// Expressions at particular sizes.
#include "ir/shape_dim.h"

#include <math.h>

static double value_of_sum(om_dim sum, om_symbol_size *size_of, const void *user) {
    double total = (double)sum->number;
    for (int i = 0; i < sum->term_count; i++) {
        double term = (double)sum->terms[i].scale;
        for (int j = 0; j < OM_MAX_FACTORS && sum->terms[i].factors[j]; j++)
            term *= om_dim_value(sum->terms[i].factors[j], size_of, user);
        total += term;
    }
    return total;
}

double om_dim_value(om_dim dim, om_symbol_size *size_of, const void *user) {
    if (!dim)
        return NAN;
    if (dim->kind == OM_DIM_REAL)
        return dim->real;
    if (dim->kind == OM_DIM_INT || dim->kind == OM_DIM_SUM)
        return value_of_sum(dim, size_of, user);
    if (dim->kind == OM_DIM_SYMBOL)
        return size_of(user, dim);
    double a = om_dim_value(dim->left, size_of, user), b = om_dim_value(dim->right, size_of, user);
    if (isnan(a) || isnan(b))
        return NAN;
    switch (dim->kind) {
    case OM_DIM_RATIO:
        return b == 0 ? NAN : a / b;
    case OM_DIM_QUOTIENT:
        return b == 0 ? NAN : floor(a / b);
    case OM_DIM_MIN:
        return fmin(a, b);
    case OM_DIM_MAX:
        return fmax(a, b);
    case OM_DIM_BROADCAST:
        return a == 1 ? b : a;
    case OM_DIM_EQUAL:
        return a == b;
    default:
        return a < b;
    }
}

bool om_same_size(double a, double b) {
    return fabs(a - b) <= 1e-13 * fabs(a);
}

static int64_t common_period(int64_t a, int64_t b, int64_t most) {
    int64_t factor = b / om_common_divisor(a, b);
    return factor > most / a ? a : a * factor;
}

int64_t om_dim_period(om_dim dim, int64_t most) {
    if (!dim || dim->kind == OM_DIM_SYMBOL)
        return 1;
    int64_t period = 1;
    if (dim->left)
        period =
            common_period(om_dim_period(dim->left, most), om_dim_period(dim->right, most), most);
    for (int i = 0; i < dim->term_count; i++)
        for (int j = 0; j < OM_MAX_FACTORS && dim->terms[i].factors[j]; j++)
            period = common_period(period, om_dim_period(dim->terms[i].factors[j], most), most);
    bool divides = dim->kind == OM_DIM_QUOTIENT && om_dim_fixed(dim->right);
    if (divides && dim->right->number > 0 && dim->right->number <= most / period)
        period *= dim->right->number;
    return period;
}
