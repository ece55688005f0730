// What rounding does to a model that has 16-bit values.
#ifndef OM_HALF_JUDGE_H
#define OM_HALF_JUDGE_H

#include "half/simulation.h"

#define OM_HALF_HIDDEN "ONNX Runtime's CPU provider hides this by computing in float32"

typedef struct om_judgement {
    om_simulation *simulation; // NULL if there was nothing to round, or no way to
    const char *failure;       // why there was no way
    om_ruined_constants ruined;
    om_score rounded;
    bool has_outputs; // the data has; else the model's own, unrounded, stand in
    bool is_curable;  // it fails rounded, and matches unrounded
    bool has_culprit;
    om_culprit culprit;
} om_judgement;

// Lives in the model's context.
om_judgement om_half_judge(om_verifier *verifier, om_model *model);
// Adds the outcome to `verdict`, which is the CPU provider's, and its faults to `run`.
void om_half_pronounce(om_run *run, om_verdict *verdict, const om_judgement *judgement);
// Keeps the worse of the two for each output.
void om_verdict_add_score(om_ctx *ctx, om_verdict *verdict, const om_verifier *verifier,
                          om_score score);
// With every result rounded. The details live in `ctx`.
om_score om_simulate_as_it_is(om_simulation *simulation, om_ctx *ctx);

#endif
