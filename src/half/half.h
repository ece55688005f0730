// Float16 and bfloat16 as a device runs them: with every result rounded. ONNX Runtime's CPU
// provider computes most of them in float32, and so hides what goes wrong.
#ifndef OM_HALF_HALF_H
#define OM_HALF_HALF_H

#include "verify/verify.h"

// As om_verify, and also with rounding. The run holds the verdict, and the faults behind it.
om_run *om_half_verify(om_verifier *verifier, om_model *model);

// Gives the verifier default tolerances that suit the run's model, if that is mostly 16 bits.
void om_half_set_tolerances(om_verifier *verifier, om_run *run);
// Verifies a repaired model with rounding, and keeps in float32 what must be. If it returns true,
// the run has a verdict that no other repair can better. With `last` it always gets one; without,
// a run for which it returns false is unchanged.
bool om_half_mend(om_verifier *verifier, om_run *run, bool last);
// Does what --half asks, by the data if there is any. The run then needs a verdict unless it has
// one.
void om_half_convert(om_verifier *verifier, om_run *run);

#endif
