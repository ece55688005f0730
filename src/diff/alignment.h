// Pairs values by where they lead, for those that are too wrong to be paired by their content.
#ifndef OM_DIFF_ALIGNMENT_H
#define OM_DIFF_ALIGNMENT_H

#include "diff/trace.h"

// Sets `hint` on both sides. Needs `gap` in `ours`.
void om_align_traces(om_trace *ours, om_trace *theirs, double noise);

#endif
