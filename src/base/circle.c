#include "base/circle.h"

// Taylor's series, which this many terms exhaust up to an eighth of a turn.
static om_point near_zero(double angle) {
    double square = angle * angle, cosine = 1, sine = 1;
    for (int n = 20; n > 0; n -= 2) {
        cosine = 1 - cosine * square / (n * (n - 1));
        sine = 1 - sine * square / (n * (n + 1));
    }
    return (om_point){cosine, sine * angle};
}

om_point om_circle_point(int64_t step, int64_t steps) {
    static const double QUARTER_TURN = 1.5707963267948966;
    int64_t quarters = (8 * step + steps) / (2 * steps);
    om_point point =
        near_zero(QUARTER_TURN * (double)(4 * step - quarters * steps) / (double)steps);
    for (; quarters > 0; quarters--)
        point = (om_point){-point.sin, point.cos};
    return point;
}
