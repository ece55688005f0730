// Float16 as far as the file alone decides: warnings, and the conversion that --half asks for.
#ifndef OM_REPAIR_HALF_HALF_H
#define OM_REPAIR_HALF_HALF_H

#include "repair/half/risks.h"

// The narrowest 16-bit floating type that the model stores, declares or casts to; 0 if it has none.
// Names need not be resolved.
om_elem om_half_type_in(const om_model *model);

// warnings.c
void om_half_warn(om_run *run);
// Constants that a converter seems to have made infinite or 0, and with `clamped` also those that
// it seems to have moved into range.
typedef struct om_ruined_constant {
    const om_node *reader;
    const om_value *value;
    const char *message;
} om_ruined_constant;
typedef OM_VEC(om_ruined_constant) om_ruined_constants;
om_ruined_constants om_half_ruined_constants(om_run *run, bool clamped);

// convert.c. Inlines functions, so that each call can have a precision of its own.
void om_half_flatten(om_run *run);

// Which sites are to be float32 after a conversion or a repair, and why.
typedef struct om_half_plan {
    om_half_sites sites;
    const char **reasons; // by site; NULL for one that is to have 16 bits
    const bool *widened;  // by output: it becomes float; may be NULL
} om_half_plan;

// Whether --half can act on the run's model; if not, the run says why.
bool om_half_can_convert(om_run *run);
// The float nodes of a flattened model, with those that bear a risk kept.
om_half_plan om_half_plan_by_rules(om_run *run);
// Edits the model, but for its weights in external data, which a runtime can then still read.
om_half_outcome *om_half_apply(om_run *run, om_half_plan plan);
// Converts those too, and reports the outcome, which has its grade and its error by now.
void om_half_conclude(om_run *run, om_half_outcome *outcome, bool is_conversion);
void om_half_convert_by_rules(om_run *run);
// "float32 for angles: a, b, c, d and 7 more".
const char *om_half_kept_text(om_ctx *ctx, const om_kept_nodes *kept);
// In bytes.
uint64_t om_size_of_weights(const om_model *model);
// Adds to `nodes` and `float_nodes`.
void om_half_count_nodes(om_model *model, om_half_outcome *outcome);

// quantized.c
void om_mend_quantization_scales(om_run *run);

#endif
