#include "legalize/steps/steps.h"

// Code for each direction.
#define STEP(opset, up_, down_) {opset, .up = up_, .down = down_}
// The same, where a node that stayed as it is would compute something else.
#define MEANING(opset, up_, down_) {opset, .up = up_, .down = down_, .changes_meaning = true}
// An attribute became this input.
#define MOVED(opset, attribute, input)                                                             \
    {opset, om_step_to_input, om_step_to_attribute, attribute, .number = input}
// A new attribute, and the value at which the operator does what it did before.
#define ADDED(opset, attribute, neutral)                                                           \
    {opset, NULL, om_step_drop_neutral, attribute, .number = neutral}
#define ADDED_TEXT(opset, attribute, neutral)                                                      \
    {opset, NULL, om_step_drop_neutral, attribute, .text = neutral}
// A new attribute that bears only on what is new too: types, modes or inputs.
#define ADDED_MOOT(opset, attribute) {opset, NULL, om_step_drop, .attr = attribute}
// An attribute that went, and never bore on the result.
#define REMOVED(opset, attribute) {opset, om_step_drop, .attr = attribute}

#define BROADCASTS STEP(7, om_up_broadcast, om_step_impossible)
#define FROM_FRONT(opset) {opset, NULL, om_step_rather_positive_axes, .attr = "axis"}
#define NEGATIVE_AXES STEP(11, NULL, om_step_positive_axes)
#define REDUCES(opset) MOVED(opset, "axes", 1), STEP(opset, NULL, om_down_reduce_noop)
#define RECURS REMOVED(7, "output_sequence"), ADDED(14, "layout", 0)
#define SCATTERS                                                                                   \
    ADDED_TEXT(16, "reduction", "none"), STEP(18, NULL, om_down_scatter_reduction),                \
        STEP(29, NULL, om_down_scatter_reduction)

#define STEPS(name, ...)                                                                           \
    [OM_OP_##name] = (const om_version_step[]) {                                                   \
        __VA_ARGS__, {0}                                                                           \
    }

const om_version_step *const om_version_steps[OM_OP_COUNT] = {
    STEPS(Add, BROADCASTS),
    STEPS(And, BROADCASTS),
    STEPS(ArgMax, FROM_FRONT(11), ADDED(12, "select_last_index", 0)),
    STEPS(ArgMin, FROM_FRONT(11), ADDED(12, "select_last_index", 0)),
    STEPS(Attention, ADDED(25, "left_window_size", -1), ADDED(25, "right_window_size", -1)),
    STEPS(AveragePool, ADDED(7, "count_include_pad", 0), ADDED(10, "ceil_mode", 0),
          ADDED(19, "dilations", 1), STEP(22, NULL, om_down_pool_window)),
    STEPS(BatchNormalization, REMOVED(7, "is_test"), STEP(9, om_up_spatial, NULL),
          STEP(14, om_up_batch_norm, om_down_batch_norm)),
    STEPS(Cast, STEP(6, om_up_cast, om_step_impossible), ADDED_MOOT(19, "saturate"),
          ADDED_MOOT(24, "round_mode")),
    STEPS(CastLike, ADDED_MOOT(19, "saturate"), ADDED_MOOT(24, "round_mode")),
    STEPS(CausalConvWithState, ADDED(29, "dilation", 1)),
    STEPS(Clip, STEP(11, NULL, om_down_clip), MOVED(11, "min", 1), MOVED(11, "max", 2)),
    STEPS(Concat, STEP(4, om_up_concat, NULL), NEGATIVE_AXES),
    STEPS(Constant, STEP(12, NULL, om_down_constant)),
    STEPS(DFT, MEANING(20, om_up_dft, om_down_dft)),
    STEPS(DepthToSpace, ADDED_TEXT(11, "mode", "DCR")),
    STEPS(DequantizeLinear, STEP(13, NULL, om_down_per_axis), ADDED(21, "block_size", 0),
          STEP(23, NULL, om_down_dequantized_type)),
    STEPS(Div, BROADCASTS),
    STEPS(Dropout, STEP(7, om_up_dropout_test, om_step_impossible),
          STEP(10, om_up_dropout_mask, om_down_dropout_mask), MOVED(12, "ratio", 1),
          STEP(12, NULL, om_down_dropout_mode)),
    STEPS(Equal, BROADCASTS),
    STEPS(Flatten, NEGATIVE_AXES),
    STEPS(GRU, ADDED(3, "linear_before_reset", 0), RECURS),
    STEPS(GatherND, ADDED(12, "batch_dims", 0)),
    STEPS(Gemm, REMOVED(7, "broadcast"), STEP(29, NULL, om_down_gemm)),
    STEPS(GlobalLpPool, STEP(2, om_up_lp_power, om_step_impossible)),
    STEPS(Greater, BROADCASTS),
    STEPS(GridSample, STEP(20, om_up_grid_sample, om_down_grid_sample)),
    STEPS(GroupNormalization, MEANING(21, om_up_group_norm, om_step_impossible)),
    STEPS(HammingWindow, MEANING(29, om_up_hamming, om_down_hamming)),
    STEPS(Hardmax, FROM_FRONT(11), MEANING(13, om_up_softmax, om_down_softmax)),
    STEPS(LSTM, RECURS),
    STEPS(LabelEncoder, STEP(2, om_up_label_encoder, om_step_impossible)),
    STEPS(Less, BROADCASTS),
    STEPS(LinearAttention, ADDED(29, "v_num_heads", 0)),
    STEPS(LogSoftmax, FROM_FRONT(11), MEANING(13, om_up_softmax, om_down_softmax)),
    STEPS(LpPool, STEP(2, om_up_lp_power, om_step_impossible), ADDED(18, "ceil_mode", 0),
          ADDED(18, "dilations", 1)),
    STEPS(MaxPool, ADDED(8, "storage_order", 0), ADDED(10, "ceil_mode", 0),
          ADDED(10, "dilations", 1), STEP(22, NULL, om_down_pool_window)),
    // ONNX Runtime adds no epsilon to the older versions.
    STEPS(MeanVarianceNormalization, STEP(29, NULL, om_step_impossible)),
    STEPS(Mod, STEP(28, NULL, om_down_mod)),
    STEPS(Mul, BROADCASTS),
    STEPS(Or, BROADCASTS),
    STEPS(PRelu, STEP(7, om_up_prelu, om_step_impossible)),
    STEPS(Pad, STEP(2, om_up_pad_name, om_step_impossible), MOVED(11, "pads", 1),
          MOVED(11, "value", 2), STEP(18, NULL, om_down_pad_axes),
          STEP(19, NULL, om_down_pad_wrap)),
    STEPS(Pow, BROADCASTS, STEP(12, NULL, om_down_pow)),
    STEPS(QuantizeLinear, STEP(13, NULL, om_down_per_axis), ADDED_MOOT(19, "saturate"),
          ADDED(21, "block_size", 0), STEP(21, NULL, om_down_quantized_type),
          ADDED(23, "precision", 0)),
    STEPS(RNN, RECURS),
    STEPS(Range, ADDED_MOOT(27, "stash_type")),
    STEPS(ReduceL1, FROM_FRONT(11), REDUCES(18)),
    STEPS(ReduceL2, FROM_FRONT(11), REDUCES(18)),
    STEPS(ReduceLogSum, FROM_FRONT(11), REDUCES(18)),
    STEPS(ReduceLogSumExp, FROM_FRONT(11), REDUCES(18)),
    STEPS(ReduceMax, FROM_FRONT(11), REDUCES(18)),
    STEPS(ReduceMean, FROM_FRONT(11), REDUCES(18)),
    STEPS(ReduceMin, FROM_FRONT(11), REDUCES(18)),
    STEPS(ReduceProd, FROM_FRONT(11), REDUCES(18)),
    STEPS(ReduceSum, FROM_FRONT(11), REDUCES(13)),
    STEPS(ReduceSumSquare, FROM_FRONT(11), REDUCES(18)),
    STEPS(Reshape, MOVED(5, "shape", 1), STEP(14, NULL, om_down_allow_zero)),
    STEPS(Resize, STEP(11, om_up_resize_11, om_down_resize_11),
          STEP(13, om_up_resize_13, om_down_resize_13), ADDED(18, "antialias", 0),
          ADDED_TEXT(18, "keep_aspect_ratio_policy", "stretch"), STEP(19, NULL, om_down_resize_19)),
    STEPS(RoiAlign, MEANING(16, om_up_roi_align, om_down_roi_align)),
    STEPS(Scan, STEP(9, om_step_impossible, om_step_impossible)),
    STEPS(Scatter, STEP(11, om_up_scatter, NULL)),
    STEPS(ScatterElements, SCATTERS),
    STEPS(ScatterND, SCATTERS),
    STEPS(Selu, STEP(6, om_up_selu, om_step_impossible)),
    STEPS(Shape, ADDED(15, "start", 0)),
    STEPS(Slice, FROM_FRONT(10), MOVED(10, "starts", 1), MOVED(10, "ends", 2), MOVED(10, "axes", 3),
          STEP(10, NULL, om_down_slice_steps)),
    STEPS(Softmax, FROM_FRONT(11), MEANING(13, om_up_softmax, om_down_softmax)),
    STEPS(SpaceToDepth, ADDED_TEXT(28, "mode", "DCR")),
    STEPS(Split, STEP(2, om_up_split_input, NULL), NEGATIVE_AXES, MOVED(13, "split", 1),
          STEP(18, om_up_split_count, om_down_split_count)),
    STEPS(Squeeze, NEGATIVE_AXES, MOVED(13, "axes", 1)),
    STEPS(Sub, BROADCASTS),
    STEPS(Tile, STEP(6, om_up_tile, om_step_impossible)),
    STEPS(TopK, MOVED(10, "k", 1), ADDED(11, "largest", 1), ADDED_MOOT(11, "sorted")),
    STEPS(Unsqueeze, NEGATIVE_AXES, MOVED(13, "axes", 1)),
    STEPS(Upsample, STEP(7, om_up_upsample_scales, om_step_impossible), MOVED(9, "scales", 1),
          STEP(10, om_up_upsample, NULL)),
    STEPS(Xor, BROADCASTS),
};
