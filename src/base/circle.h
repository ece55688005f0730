// Sines and cosines with the same bits on every system, for tables that go into a model. The C
// libraries differ in the last place.
#ifndef OM_BASE_CIRCLE_H
#define OM_BASE_CIRCLE_H

#include <stdint.h>

typedef struct om_point {
    double cos, sin;
} om_point;

// At `step / steps` of a turn, where 0 <= step < steps < 2^50. Quarter turns are exact.
om_point om_circle_point(int64_t step, int64_t steps);

#endif
