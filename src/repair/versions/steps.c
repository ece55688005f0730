#include "repair/versions/steps.h"

// Code for each direction.
#define STEP(name, opset, up_, down_) {OM_OP_##name, opset, .up = up_, .down = down_}
// The same, where a node that stayed as it is would compute something else.
#define MEANING(name, opset, up_, down_)                                                           \
    {OM_OP_##name, opset, .up = up_, .down = down_, .changes_meaning = true}
// An attribute became this input.
#define MOVED(name, opset, attribute, input)                                                       \
    {OM_OP_##name, opset, om_step_to_input, om_step_to_attribute, attribute, .number = input}
// A new attribute, and the value at which the operator does what it did before.
#define ADDED(name, opset, attribute, neutral)                                                     \
    {OM_OP_##name, opset, NULL, om_step_drop_neutral, attribute, .number = neutral}
#define ADDED_TEXT(name, opset, attribute, neutral)                                                \
    {OM_OP_##name, opset, NULL, om_step_drop_neutral, attribute, .text = neutral}
// A new attribute that bears only on what is new too: types, modes or inputs.
#define ADDED_MOOT(name, opset, attribute)                                                         \
    {OM_OP_##name, opset, NULL, om_step_drop, .attr = attribute}
// An attribute that went, and never bore on the result.
#define REMOVED(name, opset, attribute) {OM_OP_##name, opset, om_step_drop, .attr = attribute}

#define BROADCASTS(name) STEP(name, 7, om_up_broadcast, om_step_impossible)
#define NEGATIVE_AXES(name) STEP(name, 11, NULL, om_step_positive_axes)
#define REDUCES(name, opset)                                                                       \
    MOVED(name, opset, "axes", 1), STEP(name, opset, NULL, om_down_reduce_noop)
#define RECURS(name) REMOVED(name, 7, "output_sequence"), ADDED(name, 14, "layout", 0)
#define SCATTERS(name)                                                                             \
    ADDED_TEXT(name, 16, "reduction", "none"), STEP(name, 18, NULL, om_down_scatter_reduction),    \
        STEP(name, 29, NULL, om_down_scatter_reduction)

const om_version_step om_version_steps[] = {
    BROADCASTS(Add),
    BROADCASTS(And),
    ADDED(ArgMax, 12, "select_last_index", 0),
    ADDED(ArgMin, 12, "select_last_index", 0),
    ADDED(Attention, 25, "left_window_size", -1),
    ADDED(Attention, 25, "right_window_size", -1),
    ADDED(AveragePool, 7, "count_include_pad", 0),
    ADDED(AveragePool, 10, "ceil_mode", 0),
    ADDED(AveragePool, 19, "dilations", 1),
    STEP(AveragePool, 22, NULL, om_down_pool_window),
    REMOVED(BatchNormalization, 7, "is_test"),
    STEP(BatchNormalization, 9, om_up_spatial, NULL),
    STEP(BatchNormalization, 14, om_up_batch_norm, om_down_batch_norm),
    STEP(Cast, 6, om_up_cast, om_step_impossible),
    ADDED_MOOT(Cast, 19, "saturate"),
    ADDED_MOOT(Cast, 24, "round_mode"),
    ADDED_MOOT(CastLike, 19, "saturate"),
    ADDED_MOOT(CastLike, 24, "round_mode"),
    ADDED(CausalConvWithState, 29, "dilation", 1),
    MOVED(Clip, 11, "min", 1),
    MOVED(Clip, 11, "max", 2),
    STEP(Concat, 4, om_up_concat, NULL),
    NEGATIVE_AXES(Concat),
    STEP(Constant, 12, NULL, om_down_constant),
    MEANING(DFT, 20, om_up_dft, om_down_dft),
    ADDED_TEXT(DepthToSpace, 11, "mode", "DCR"),
    STEP(DequantizeLinear, 13, NULL, om_down_per_axis),
    ADDED(DequantizeLinear, 21, "block_size", 0),
    ADDED(DequantizeLinear, 23, "output_dtype", 0),
    BROADCASTS(Div),
    STEP(Dropout, 7, om_up_dropout_test, om_step_impossible),
    STEP(Dropout, 10, om_up_dropout_mask, om_down_dropout_mask),
    MOVED(Dropout, 12, "ratio", 1),
    STEP(Dropout, 12, NULL, om_down_dropout_mode),
    BROADCASTS(Equal),
    NEGATIVE_AXES(Flatten),
    ADDED(GRU, 3, "linear_before_reset", 0),
    RECURS(GRU),
    ADDED(GatherND, 12, "batch_dims", 0),
    REMOVED(Gemm, 7, "broadcast"),
    STEP(Gemm, 29, NULL, om_down_gemm),
    STEP(GlobalLpPool, 2, om_up_lp_power, om_step_impossible),
    BROADCASTS(Greater),
    STEP(GridSample, 20, om_up_grid_sample, om_down_grid_sample),
    MEANING(GroupNormalization, 21, om_up_group_norm, om_step_impossible),
    MEANING(HammingWindow, 29, om_up_hamming, om_down_hamming),
    MEANING(Hardmax, 13, om_up_softmax, om_down_softmax),
    RECURS(LSTM),
    STEP(LabelEncoder, 2, om_up_label_encoder, om_step_impossible),
    BROADCASTS(Less),
    ADDED(LinearAttention, 29, "v_num_heads", 0),
    MEANING(LogSoftmax, 13, om_up_softmax, om_down_softmax),
    STEP(LpPool, 2, om_up_lp_power, om_step_impossible),
    ADDED(LpPool, 18, "ceil_mode", 0),
    ADDED(LpPool, 18, "dilations", 1),
    ADDED(MaxPool, 8, "storage_order", 0),
    ADDED(MaxPool, 10, "ceil_mode", 0),
    ADDED(MaxPool, 10, "dilations", 1),
    STEP(MaxPool, 22, NULL, om_down_pool_window),
    ADDED(MeanVarianceNormalization, 29, "epsilon", 1e-9),
    STEP(Mod, 28, NULL, om_down_mod),
    BROADCASTS(Mul),
    BROADCASTS(Or),
    STEP(PRelu, 7, om_up_prelu, om_step_impossible),
    STEP(Pad, 2, om_up_pad_name, om_step_impossible),
    MOVED(Pad, 11, "pads", 1),
    MOVED(Pad, 11, "value", 2),
    STEP(Pad, 18, NULL, om_down_pad_axes),
    STEP(Pad, 19, NULL, om_down_pad_wrap),
    BROADCASTS(Pow),
    STEP(QuantizeLinear, 13, NULL, om_down_per_axis),
    ADDED_MOOT(QuantizeLinear, 19, "saturate"),
    ADDED(QuantizeLinear, 21, "block_size", 0),
    ADDED(QuantizeLinear, 21, "output_dtype", 0),
    ADDED(QuantizeLinear, 23, "precision", 0),
    RECURS(RNN),
    ADDED_MOOT(Range, 27, "stash_type"),
    REDUCES(ReduceL1, 18),
    REDUCES(ReduceL2, 18),
    REDUCES(ReduceLogSum, 18),
    REDUCES(ReduceLogSumExp, 18),
    REDUCES(ReduceMax, 18),
    REDUCES(ReduceMean, 18),
    REDUCES(ReduceMin, 18),
    REDUCES(ReduceProd, 18),
    REDUCES(ReduceSum, 13),
    REDUCES(ReduceSumSquare, 18),
    MOVED(Reshape, 5, "shape", 1),
    STEP(Reshape, 14, NULL, om_down_allow_zero),
    STEP(Resize, 11, om_up_resize_11, om_down_resize_11),
    STEP(Resize, 13, om_up_resize_13, om_down_resize_13),
    ADDED(Resize, 18, "antialias", 0),
    ADDED_TEXT(Resize, 18, "keep_aspect_ratio_policy", "stretch"),
    STEP(Resize, 19, NULL, om_down_resize_19),
    MEANING(RoiAlign, 16, om_up_roi_align, om_down_roi_align),
    STEP(Scan, 9, om_step_impossible, om_step_impossible),
    STEP(Scatter, 11, om_up_scatter, NULL),
    SCATTERS(ScatterElements),
    SCATTERS(ScatterND),
    STEP(Selu, 6, om_up_selu, om_step_impossible),
    ADDED(Shape, 15, "start", 0),
    MOVED(Slice, 10, "starts", 1),
    MOVED(Slice, 10, "ends", 2),
    MOVED(Slice, 10, "axes", 3),
    STEP(Slice, 10, NULL, om_down_slice_steps),
    MEANING(Softmax, 13, om_up_softmax, om_down_softmax),
    ADDED_TEXT(SpaceToDepth, 28, "mode", "DCR"),
    STEP(Split, 2, om_up_split_input, NULL),
    NEGATIVE_AXES(Split),
    MOVED(Split, 13, "split", 1),
    STEP(Split, 18, om_up_split_count, om_down_split_count),
    NEGATIVE_AXES(Squeeze),
    MOVED(Squeeze, 13, "axes", 1),
    BROADCASTS(Sub),
    STEP(Tile, 6, om_up_tile, om_step_impossible),
    MOVED(TopK, 10, "k", 1),
    ADDED(TopK, 11, "largest", 1),
    ADDED_MOOT(TopK, 11, "sorted"),
    NEGATIVE_AXES(Unsqueeze),
    MOVED(Unsqueeze, 13, "axes", 1),
    STEP(Upsample, 7, om_up_upsample_scales, om_step_impossible),
    MOVED(Upsample, 9, "scales", 1),
    STEP(Upsample, 10, om_up_upsample, NULL),
    BROADCASTS(Xor),
};
const size_t om_version_step_count = OM_COUNT(om_version_steps);
_Static_assert(OM_COUNT(om_version_steps) < UINT8_MAX, "first_step holds a row's number in a byte");
