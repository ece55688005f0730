// Finds out whether a model runs, when there is no data to run it on.
#ifndef OM_VERIFY_TRIALS_H
#define OM_VERIFY_TRIALS_H

#include "runtime/session.h"
#include "verify/verify.h"

// Settles `runs`, with its failure, trials and notes. Returns how the failure ended.
om_ending om_run_trials(om_session *session, const om_model *model, const om_options *options,
                        om_verdict *verdict);

#endif
