#include "run/rank.h"

om_fault **om_faults_ranked(const om_run *run) {
    om_fault **ranked = OM_ARRAY(run->ctx, om_fault *, run->faults.count), **next = ranked;
    for (size_t i = 0; i < run->faults.count; i++)
        if (run->faults.items[i]->rejected_by & OM_BY_ORT)
            *next++ = run->faults.items[i];
    for (size_t i = 0; i < run->faults.count; i++)
        if (!(run->faults.items[i]->rejected_by & OM_BY_ORT))
            *next++ = run->faults.items[i];
    return ranked;
}
