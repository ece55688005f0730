// What the parts of diff share.
#ifndef OM_DIFF_INQUIRY_H
#define OM_DIFF_INQUIRY_H

#include "diff/diff.h"
#include "diff/suspects.h"

typedef struct om_inquiry {
    om_ctx *ctx; // of the results
    om_verifier *verifier;
    om_verdict *verdict;
    om_explanation *explanation;
    om_tracer *ours, *theirs; // loaded; `theirs` only with a reference
} om_inquiry;

// inquiry.c
void om_inquiry_progress(const om_inquiry *inquiry, const char *format, ...) OM_PRINTF(2, 3);
void om_inquiry_note(om_inquiry *inquiry, const char *format, ...) OM_PRINTF(2, 3);
// Valid until the next one is added. Its errors start as NaN.
om_difference *om_difference_add(om_inquiry *inquiry, om_code code, const om_node *node,
                                 const om_value *value, const char *format, ...) OM_PRINTF(5, 6);
// "first differs at NODE (relative error 0.31); its input agrees to 8e-08".
om_difference *om_difference_of(om_inquiry *inquiry, const om_suspect *suspect, double error);
void om_difference_remark(om_inquiry *inquiry, om_difference *difference, const char *label,
                          const char *format, ...) OM_PRINTF(4, 5);
// Whether the output at that port is beyond the tolerances. It is not if nothing is expected.
bool om_output_differs(const om_inquiry *inquiry, om_ctx *ctx, size_t port, const om_datum *got,
                       const om_datum *expected);
// Whether any output is not what the set expects.
bool om_outputs_differ(const om_inquiry *inquiry, om_ctx *ctx, const om_datum **got,
                       const om_data_set *set);
// Records the errors of a paired trace as the gauges, unless there are some.
void om_take_gauges(om_inquiry *inquiry, const om_trace *trace);

// swap.c: runs in which some of the model's values are replaced by the reference's.
// In each round of our tap, the reference's value from `shift` rounds later.
typedef struct om_swap {
    size_t ours, theirs, shift;
} om_swap;
typedef OM_VEC(om_swap) om_swaps;

typedef struct om_experiment {
    om_inquiry *inquiry;
    const om_data_set *set;
    om_trace *theirs; // a whole one on that set; NULL to see the outputs alone
    om_swaps swaps;
    om_swaps refuted;   // pairs that are no counterparts
    bool takes_guesses; // as in om_trace
    bool is_sure;       // a swapped value is its counterpart, and is kept
} om_experiment;

// A whole trace of the reference. NULL if it does not run.
om_trace *om_trace_reference(om_inquiry *inquiry, om_ctx *ctx, const om_data_set *set);
// False if either has no tap.
bool om_swap_of(const om_event *event, om_swap *swap);
// `ours` is NULL if a run fails. `kept` gets a trace of the reference's swapped values alone.
om_scene om_experiment_run(const om_experiment *experiment, om_ctx *ctx, om_trace **kept);

// Pairs the scene's traces anew.
void om_experiment_pair(const om_experiment *experiment, om_scene *scene);

// The questions, a file each.
// causes.c: against a reference. False if the model is right as it runs with taps.
bool om_find_causes(om_inquiry *inquiry);
// damage.c: for a quantized model, against its float reference.
void om_rank_damage(om_inquiry *inquiry, const om_data_set *set);
// recorded.c: against the values in a data set.
void om_check_inner_values(om_inquiry *inquiry, const om_data_set *set);
void om_report_stated(om_inquiry *inquiry, const om_model *recording);
void om_check_recording(om_inquiry *inquiry, const om_data_set *set);
// failures.c: in the model alone.
void om_report_failure_node(om_inquiry *inquiry, const om_watch *watch);
// `set` may be NULL. Values that it expects to be NaN or infinite are no fault.
void om_trace_not_finite(om_inquiry *inquiry, om_trace *trace, const om_data_set *set);
void om_find_fusion(om_inquiry *inquiry, om_named_data inputs, const om_data_set *set);

#endif
