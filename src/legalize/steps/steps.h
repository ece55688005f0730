// What changes from one version of an operator to the next, and how a node follows.
#ifndef OM_LEGALIZE_STEPS_STEPS_H
#define OM_LEGALIZE_STEPS_STEPS_H

#include "legalize/legalizer.h"

typedef struct om_version_step om_version_step;
typedef void om_step_function(om_builder *b, const om_version_step *step);

// A version without a row differs from the one before only in the types that it allows, or in
// operands and attributes that a node can do without.
struct om_version_step {
    int since;
    om_step_function *up, *down; // NULL where the node stays as it is
    const char *attr;            // the attribute that the row is about, if it is about one alone
    const char *text;            // its neutral value, if that is a string
    double number;               // its neutral value, or the input that it moved to
    bool changes_meaning;        // of a node that is valid both before and after
};

// Each operator's rows, in the order in which they apply on the way up; `since` is 0 after them.
extern const om_version_step *const om_version_steps[OM_OP_COUNT];

// walk.c: builds behind the node from here on. Its output gets a fresh value; give the old one,
// which this returns, to om_adopt.
om_value *om_step_behind(om_builder *b, size_t index);

// common.c
om_step_function om_step_to_input, om_step_to_attribute, om_step_drop, om_step_drop_neutral,
    om_step_impossible, om_step_positive_axes, om_step_rather_positive_axes;

// legacy.c
om_step_function om_up_broadcast, om_up_cast, om_up_concat, om_up_lp_power, om_up_pad_name,
    om_up_prelu, om_up_selu, om_up_split_input, om_up_tile, om_up_dropout_test, om_up_spatial,
    om_up_upsample_scales;

// resize.c
om_step_function om_up_upsample, om_up_resize_11, om_down_resize_11, om_up_resize_13,
    om_down_resize_13, om_down_resize_19, om_up_roi_align, om_down_roi_align, om_up_grid_sample,
    om_down_grid_sample;

// tensor.c
om_step_function om_up_split_count, om_down_split_count, om_down_slice_steps, om_down_reduce_noop,
    om_down_pad_axes, om_down_pad_wrap, om_up_scatter, om_down_scatter_reduction, om_up_dft,
    om_down_dft, om_down_mod, om_down_pow, om_down_gemm, om_up_hamming, om_down_hamming,
    om_up_label_encoder, om_down_constant, om_down_allow_zero, om_down_clip;

// nn.c
om_step_function om_up_softmax, om_down_softmax, om_up_batch_norm, om_down_batch_norm,
    om_up_group_norm, om_up_dropout_mask, om_down_dropout_mask, om_down_dropout_mode,
    om_down_pool_window, om_down_per_axis, om_down_quantized_type, om_down_dequantized_type;

#endif
