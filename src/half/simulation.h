// One float32 session in which each node's rounding can be switched, so that a trial is a run and
// no load.
#ifndef OM_HALF_SIMULATION_H
#define OM_HALF_SIMULATION_H

#include "data/data.h"
#include "repair/half/half.h"
#include "runtime/ort_tap.h"
#include "verify/verify.h"

// A typed copy without functions, in a child of the model's context; NULL if its nodes cannot be
// put in order. Every copy has the same sites as the model has once it is flattened.
om_run *om_half_copy(const om_verifier *verifier, om_model *model);

typedef struct om_switches om_switches;

// What the random operators drew: by data set and operator, the order that repeats it.
typedef struct om_noise {
    const om_order *orders; // NULL if each run draws its own
} om_noise;

typedef struct om_simulation {
    om_ctx *ctx; // freeing it ends the simulation
    om_verifier *verifier;
    om_half_sites sites;
    om_data_sets sets; // what trials are compared with
    om_noise noise;
    const bool *widened; // by output: it is to become float, as the data has it
    const char *failure; // why it did not load; else NULL
    om_switches *switches;
} om_simulation;

// Takes over `copy` and its context, and the place of any earlier simulation. `to` is as in
// om_half_sites. Large float weights are rounded only with `rounds_weights`, which slows each
// trial.
om_simulation *om_simulation_open(om_verifier *verifier, om_run *copy, om_elem to,
                                  bool rounds_weights);

// The sizes of a site's values before they are rounded.
typedef struct om_extent {
    double largest_result, least_result; // finite and not 0; 0 if there was none
    double largest_operand;
} om_extent;

static inline double om_extent_largest(om_extent extent) {
    return extent.largest_result > extent.largest_operand ? extent.largest_result
                                                          : extent.largest_operand;
}

typedef struct om_half_trial {
    const bool *kept;              // by site; NULL keeps all in float32
    float headroom;                // as in om_floats_round_half; 0 is none
    double limit;                  // unless it is 0, the first set that exceeds it ends the trial
    const om_half_site *unlimited; // if any, it rounds to bfloat16, whose range has no end
    om_extent *extents;            // by site; measured unless NULL
    om_ctx *details;               // unless it is NULL, the score has `outputs` and `failure`
} om_half_trial;

typedef struct om_score {
    double excess; // the largest error, in units of the tolerance; infinite if a run failed
    double error;  // relative L2, of the worst output
    om_comparison *outputs; // by output; one without a name was not compared
    const char *failure;
    size_t failed_set; // the first, from 1; or 0
} om_score;

om_score om_simulate(om_simulation *simulation, om_half_trial trial);
bool om_passes_unrounded(om_simulation *simulation);
// The sets, with the outputs that the model gives unrounded: all, or only where they have none.
// They live as long as the verifier. Empty if a run fails.
om_data_sets om_simulation_reference(om_simulation *simulation, bool all);
// Gives the sets the outputs that they lack. If the data has none and the model draws random
// numbers, all later runs get the same. Returns why the model then fails unrounded, or NULL.
const char *om_simulation_complete(om_simulation *simulation);

// choose.c. What the file shows of each site.
typedef struct om_half_traits {
    size_t count;
    const uint8_t *risks;
    const uint64_t *roles; // equal for the same node in different layers
} om_half_traits;
om_half_traits om_half_traits_of(om_ctx *ctx, om_run *run, om_elem to);

// thin.c. Clears as many of `kept` as the limit allows, but for those in `firm`.
// All of `kept` must pass to begin with. False if time ran out first.
bool om_half_thin(om_simulation *simulation, bool *kept, const bool *firm, om_half_trial trial);

// blame.c
typedef struct om_culprit {
    size_t site;
    om_code code;
    om_extent extent;
} om_culprit;
// The first site whose rounding takes the outputs past the tolerance. The model must pass unrounded
// and fail rounded.
om_culprit om_half_culprit(om_simulation *simulation);
// Adds the fault. `node` is the culprit's, in a model that lasts as long as the run.
om_fault *om_half_blame(om_run *run, const om_half_site *site, om_culprit culprit);
// Gives a reason to each kept site. `culprit` may be NULL.
void om_half_explain(om_simulation *simulation, const bool *kept, const om_extent *extents,
                     const om_culprit *culprit, const char **reasons);

// choose.c. Gives a reason to each site that must be float32, if rounding is to use up no more than
// `share` of the tolerance. `culprit` may be NULL. False if time ran out, and fewer may do.
bool om_half_choose(om_simulation *simulation, om_half_traits traits, const om_culprit *culprit,
                    double share, const char **reasons);

// Values may be this many times larger or smaller than the data's.
#define OM_HALF_HEADROOM 8.0F

#endif
