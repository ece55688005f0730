// What changes from one version of an operator to the next, and how a node follows.
#ifndef OM_REPAIR_VERSIONS_STEPS_H
#define OM_REPAIR_VERSIONS_STEPS_H

#include "ops/build.h"
#include "repair/versions/convert.h"

// One node on its way to `opset`, which is in force in its graph.
typedef struct om_conversion {
    om_converter *converter;
    om_facts *facts;
    om_ctx *ctx;
    om_node *node;
    const om_node *original; // differs from `node` in a trial
    int64_t opset;
    unsigned flags;
    om_grade grade;
    const char *obstacle; // the first; once it is set, the result is thrown away
} om_conversion;

typedef struct om_version_step om_version_step;
typedef void om_step_function(om_conversion *c, const om_version_step *step);

// A version without a row differs from the one before only in the types that it allows, or in
// operands and attributes that a node can do without.
struct om_version_step {
    om_op op;
    int since;
    om_step_function *up, *down; // NULL where the node stays as it is
    const char *attr;            // the attribute that the row is about, if it is about one alone
    const char *text;            // its neutral value, if that is a string
    double number;               // its neutral value, or the input that it moved to
    bool changes_meaning;        // of a node that is valid both before and after
};

// Rows of one operator are adjacent, and in the order in which they apply on the way up.
extern const om_version_step om_version_steps[];
extern const size_t om_version_step_count;

// step_tools.c
void om_obstruct(om_conversion *c, const char *format, ...) OM_PRINTF(2, 3);
void om_weaken(om_conversion *c, om_grade grade);
void om_set_int(om_node *node, const char *name, int64_t number);
void om_set_string(om_node *node, const char *name, const char *text);
bool om_string_is(const om_node *node, const char *name, const char *fallback, const char *text);
// These refuse, and give -1 or false, where the file does not tell.
int om_known_rank(om_conversion *c, size_t input);
bool om_known_numbers(om_conversion *c, size_t input, om_numbers *numbers);
// The rest emit before the node, or at `site`, in the form of the conversion's opset.
om_value *om_emit_floats(om_conversion *c, const float *floats, size_t count);
// A scalar with the element type of `like`.
om_value *om_emit_like(om_conversion *c, double number, om_value *like);
om_value *om_emit_cast_like(om_conversion *c, om_site site, om_value *value, om_value *like);
// Unsqueeze, or a reduction that keeps its dimensions.
om_value *om_emit_along(om_conversion *c, const char *op_type, om_value *value, const int64_t *axes,
                        size_t count);
// The sizes of `value` from axis `from` up to `to`.
om_value *om_emit_sizes(om_conversion *c, om_value *value, int64_t from, int64_t to);
// Gives `value` this many more dimensions of size 1, at its end.
om_value *om_emit_trailing_ones(om_conversion *c, om_value *value, int count);
om_value *om_emit_reshape(om_conversion *c, om_site site, om_value *value, om_value *sizes);

// convert.c: brings a node that was just emitted in the form of opset `written` to the
// conversion's.
void om_convert_helper(om_conversion *c, om_value *result, int64_t written);

// steps_common.c
om_step_function om_step_to_input, om_step_to_attribute, om_step_drop, om_step_drop_neutral,
    om_step_impossible, om_step_positive_axes;

// steps_legacy.c
om_step_function om_up_broadcast, om_up_cast, om_up_concat, om_up_lp_power, om_up_pad_name,
    om_up_prelu, om_up_selu, om_up_split_input, om_up_tile, om_up_dropout_test, om_up_spatial,
    om_up_upsample_scales;

// steps_resize.c
om_step_function om_up_upsample, om_up_resize_11, om_down_resize_11, om_up_resize_13,
    om_down_resize_13, om_down_resize_19, om_up_roi_align, om_down_roi_align, om_up_grid_sample,
    om_down_grid_sample;

// steps_tensor.c
om_step_function om_up_split_count, om_down_split_count, om_down_slice_steps, om_down_reduce_noop,
    om_down_pad_axes, om_down_pad_wrap, om_up_scatter, om_down_scatter_reduction, om_up_dft,
    om_down_dft, om_down_mod, om_down_gemm, om_up_hamming, om_down_hamming, om_up_label_encoder,
    om_down_constant, om_down_allow_zero;

// steps_nn.c
om_step_function om_up_softmax, om_down_softmax, om_up_batch_norm, om_down_batch_norm,
    om_up_group_norm, om_up_dropout_mask, om_down_dropout_mask, om_down_dropout_mode,
    om_down_pool_window, om_down_per_axis;

// decompose.c: the value that the node computes, from other operators; NULL if there is no recipe.
om_value *om_decompose(om_conversion *c);

#endif
