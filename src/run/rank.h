// The order in which a user sees the faults.
#ifndef OM_RUN_RANK_H
#define OM_RUN_RANK_H

#include "run/run.h"

// Those that keep ONNX Runtime from loading the model come first, since they are what brought the
// user here. Otherwise the order is that of the passes. There are `run->faults.count` of them.
om_fault **om_faults_ranked(const om_run *run);

#endif
