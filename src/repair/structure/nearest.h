// Finds the candidate that is closest in spelling to a name, at a bounded cost.
#ifndef OM_REPAIR_STRUCTURE_NEAREST_H
#define OM_REPAIR_STRUCTURE_NEAREST_H

#include "base/str.h"

// Steps for all the searches of one pass: some tens of milliseconds.
enum { OM_NEAREST_BUDGET = 20 * 1000 * 1000 };

typedef struct om_nearest {
    om_str wanted;
    om_str best;     // empty while nothing is close enough
    size_t distance; // that a candidate must beat
    size_t *budget;
} om_nearest;

om_nearest om_nearest_start(om_str wanted, size_t *budget);
// Both return false once the budget is spent.
bool om_nearest_consider(om_nearest *nearest, om_str candidate);
bool om_nearest_spend(om_nearest *nearest, size_t steps);

#endif
