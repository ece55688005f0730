// What runs can show about dynamic sizes.
#ifndef OM_SEARCH_SIZES_H
#define OM_SEARCH_SIZES_H

#include "verify/verify.h"

// For the run that a search has ended with. Grades a repair of frozen sizes by the sizes that the
// data has, and parts axes of one name that differ there. Returns `run`, or one with other choices.
om_run *om_settle_sizes(om_verifier *verifier, const om_file *file, om_run *run);

// rows.c: without data, the frozen model is the reference for its batch. A larger batch must give
// what its rows give apart.
om_run *om_prove_rows(om_verifier *verifier, const om_file *file, om_run *run);

#endif
