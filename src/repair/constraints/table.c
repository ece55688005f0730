// Each operator's constraints. The judges and releases were found by loading nodes that break them.
#include "repair/constraints/rows.h"

// clang-format off
#define WINDOW \
    {AUTO_PAD}, \
    {OWN(om_check_window_lists), LOADERS}, {AT_LEAST("pads", 0), LOADERS, FROM(28)}
#define POOL WINDOW, {LAX_FLAG("ceil_mode")}, {ON("pads", om_check_pool_pads), QUIRK}
#define RECURRENT \
    {DIRECTION}, {FLAG("layout")}, \
    {OWN(om_check_hidden_size), QUIRK}, {ON("activations", om_check_activations)}
#define SATURATION \
    {ON("saturate", om_check_saturation), .is_late = true, QUIRK}
#define POST_TRANSFORM {CHOICE("post_transform", "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT ")}
#define TREES \
    POST_TRANSFORM, {AT_LEAST("nodes_featureids", 0), FROM(27)}, \
    {CHOICE("nodes_modes", "BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ " \
                           "BRANCH_MEMBER LEAF ")}, \
    {ALIKE("nodes_nodeids nodes_treeids nodes_featureids nodes_modes nodes_truenodeids " \
           "nodes_falsenodeids nodes_values|nodes_values_as_tensor ")}, \
    {OWN(om_check_trees)}
#define SVM \
    POST_TRANSFORM, {CHOICE("kernel_type", "LINEAR POLY RBF SIGMOID ")}, \
    {PRESENT("coefficients rho ")}, {OWN(om_check_svm)}
// clang-format on

static const om_constraint CONVOLUTION[] = {WINDOW, {ON("pads", om_check_auto_pad)}, {0}};
static const om_constraint REDUCTION[] = {
    {LAX_FLAG("keepdims")}, {LAX_FLAG("noop_with_empty_axes")}, {0}};
static const om_constraint RUNNING_TOTAL[] = {
    {FLAG("exclusive"), FROM(27)}, {FLAG("reverse"), FROM(27)}, {0}};
static const om_constraint GATED[] = {
    RECURRENT, {AT_LEAST("hidden_size", 1)}, {ON("clip", om_check_clip)}, {0}};
static const om_constraint RANDOM[] = {{TYPE("dtype")}, {AT_LEAST("shape", 0), LOADERS}, {0}};
static const om_constraint OF_A_TYPE[] = {{TYPE("dtype")}, {0}};
static const om_constraint SIGNAL_WINDOW[] = {{TYPE("output_datatype")}, {0}};
static const om_constraint BLOCKS[] = {
    {AT_LEAST("blocksize", 1), LOADERS}, {CHOICE("mode", "DCR CRD ")}, {0}};
static const om_constraint SCATTER[] = {{CHOICE("reduction", "none add mul max min mean "), RUN},
                                        {0}};
static const om_constraint LOSS[] = {{CHOICE("reduction", "none sum mean "), RUN}, {0}};
static const om_constraint GELU[] = {{CHOICE("approximate", "none tanh "), RUN}, {0}};

static const om_constraint *const CONSTRAINTS[OM_OP_COUNT] = {
    [OM_OP_ArgMax] = REDUCTION,
    [OM_OP_ArgMin] = REDUCTION,
    [OM_OP_Attention] =
        ROWS({RANGE("qk_matmul_output_mode", 0, 3)}, {POSITIVE("scale"), QUIRK},
             {ON("softmax_precision", om_check_float_type)}, {OWN(om_check_attention_cache), RUN},
             {LATE(om_check_head_counts), LOADERS},
             {ON("is_causal", om_check_causal_mask), .is_late = true, QUIRK}),
    [OM_OP_AveragePool] = ROWS(POOL),
    [OM_OP_BatchNormalization] = ROWS({ON("spatial", om_check_spatial), .is_late = true, RUN}),
    [OM_OP_Bernoulli] = OF_A_TYPE,
    [OM_OP_BitCast] = ROWS({TYPE("to")}, {LATE(om_check_bit_width), LOADERS}),
    [OM_OP_BitShift] = ROWS({CHOICE("direction", "LEFT RIGHT ")}),
    [OM_OP_BlackmanWindow] = SIGNAL_WINDOW,
    [OM_OP_Cast] = ROWS({RANGE("to", OM_FLOAT, OM_ELEM_COUNT - 1), CHECKER}, SATURATION,
                        {CHOICE("round_mode", "up down nearest "), FROM(27)}),
    [OM_OP_CastLike] = ROWS(SATURATION),
    [OM_OP_CastMap] = ROWS({CHOICE("cast_to", "TO_FLOAT TO_STRING TO_INT64 "), LOADERS},
                           {CHOICE("map_form", "DENSE SPARSE ")}),
    [OM_OP_CategoryMapper] =
        ROWS({PRESENT("cats_strings "), LOADERS}, {ALIKE("cats_strings cats_int64s "), LOADERS}),
    [OM_OP_CausalConvWithState] = ROWS({AT_LEAST("dilation", 1), LOADERS},
                                       {CHOICE("activation", "none silu swish "), LOADERS}),
    [OM_OP_Clip] = ROWS({ON("min", om_check_clip_bounds), QUIRK}),
    [OM_OP_Col2Im] = ROWS({AT_LEAST("strides", 1)}, {AT_LEAST("dilations", 1)}),
    [OM_OP_ConcatFromSequence] = ROWS({FLAG("new_axis"), LOADERS}),
    [OM_OP_Constant] = ROWS({OWN(om_check_constant), CHECKER}),
    [OM_OP_ConstantOfShape] = ROWS({ON("value", om_check_fill), LOADERS}),
    [OM_OP_Conv] = CONVOLUTION,
    [OM_OP_ConvInteger] = CONVOLUTION,
    [OM_OP_ConvTranspose] = ROWS(
        WINDOW, {ON("pads", om_check_auto_pad), LOADERS}, {AT_LEAST("group", 1), LOADERS},
        {LATE(om_check_spare_entries), LOADERS}, {AT_LEAST("output_padding", 0), LOADERS, FROM(28)},
        {AT_LEAST("output_shape", 0), LOADERS, FROM(28)}),
    [OM_OP_CumProd] = RUNNING_TOTAL,
    [OM_OP_CumSum] = RUNNING_TOTAL,
    [OM_OP_DFT] = ROWS({FLAG("onesided"), RUN}, {FLAG("inverse"), RUN}),
    [OM_OP_DeformConv] = ROWS({OWN(om_check_window_lists), LOADERS}, {AT_LEAST("pads", 0), LOADERS},
                              {AT_LEAST("group", 1)}, {AT_LEAST("offset_group", 1)}),
    [OM_OP_DepthToSpace] = BLOCKS,
    [OM_OP_DequantizeLinear] = ROWS({TYPE_OR_0("output_dtype")}, {AT_LEAST("block_size", 0)}),
    [OM_OP_DictVectorizer] = ROWS({ONE_OF("string_vocabulary int64_vocabulary ")}),
    [OM_OP_Div] = ROWS({LATE(om_check_divisor), FROM(25)}),
    [OM_OP_EyeLike] = OF_A_TYPE,
    [OM_OP_FeatureVectorizer] = ROWS({PRESENT("inputdimensions ")}),
    [OM_OP_GRU] = GATED,
    [OM_OP_GatherND] = ROWS({AT_LEAST("batch_dims", 0), CHECKER}),
    [OM_OP_GeGLU] = GELU,
    [OM_OP_Gelu] = GELU,
    [OM_OP_Gemm] = ROWS({ON("transA", om_check_truth)}, {ON("transB", om_check_truth)}),
    [OM_OP_GridSample] = ROWS({CHOICE("mode", "linear nearest cubic bilinear bicubic ")},
                              {CHOICE("padding_mode", "zeros border reflection ")}),
    [OM_OP_GroupNormalization] =
        ROWS({AT_LEAST("num_groups", 1), CHECKER}, {ON("stash_type", om_check_float_type)}),
    [OM_OP_HammingWindow] = SIGNAL_WINDOW,
    [OM_OP_HannWindow] = SIGNAL_WINDOW,
    [OM_OP_If] = ROWS({LATE(om_check_returned_types), CHECKER}),
    [OM_OP_Imputer] = ROWS({ONE_OF("imputed_value_floats imputed_value_int64s ")}),
    [OM_OP_LRN] = ROWS({AT_LEAST("size", 1)}, {ON("size", om_check_odd), QUIRK},
                       {POSITIVE("alpha"), QUIRK}, {POSITIVE("beta"), QUIRK}),
    [OM_OP_LSTM] = GATED,
    [OM_OP_LabelEncoder] =
        ROWS({ONE_OF("keys_tensor keys_strings keys_int64s keys_floats classes_strings "), LOADERS},
             {ONE_OF("values_tensor values_strings values_int64s values_floats classes_strings "),
              LOADERS},
             {ALIKE("keys_tensor|keys_strings|keys_int64s|keys_floats "
                    "values_tensor|values_strings|values_int64s|values_floats ")},
             {OWN(om_check_default_label), LOADERS}, {LATE(om_check_key_type), LOADERS}),
    [OM_OP_LayerNormalization] =
        ROWS({ON("stash_type", om_check_float_type), LOADERS}, {OWN(om_check_last_input), QUIRK}),
    [OM_OP_LinearClassifier] = ROWS(POST_TRANSFORM, {PRESENT("coefficients intercepts "), FROM(26)},
                                    {AT_MOST_ONE("classlabels_strings classlabels_ints "), RUN},
                                    {OWN(om_check_linear_classifier), FROM(28)}),
    [OM_OP_LinearRegressor] =
        ROWS(POST_TRANSFORM, {PRESENT("coefficients ")}, {AT_LEAST("targets", 1)}),
    [OM_OP_Loop] = ROWS({LATE(om_check_returned_types), CHECKER}),
    [OM_OP_LpNormalization] = ROWS({RANGE("p", 1, 2)}),
    [OM_OP_LpPool] = ROWS(POOL),
    [OM_OP_MaxPool] = ROWS(POOL, {FLAG("storage_order"), FROM(29)}),
    [OM_OP_MaxRoiPool] = ROWS({AT_LEAST("pooled_shape", 1), LOADERS}, {POSITIVE("spatial_scale")}),
    [OM_OP_MaxUnpool] =
        ROWS({OWN(om_check_window_lists), LOADERS}, {ON("pads", om_check_pool_pads), QUIRK}),
    [OM_OP_MeanVarianceNormalization] =
        ROWS({LATE(om_check_stated_axes), CHECKER}, {LATE(om_check_float_only), LOADERS}),
    [OM_OP_MelWeightMatrix] = SIGNAL_WINDOW,
    [OM_OP_Mod] = ROWS({RANGE("fmod", 0, 1)}, {LATE(om_check_divisor), FROM(25)}),
    [OM_OP_Multinomial] = ROWS({TYPE("dtype")}),
    [OM_OP_NegativeLogLikelihoodLoss] = LOSS,
    [OM_OP_NonMaxSuppression] = ROWS({RANGE("center_point_box", 0, 1)}),
    [OM_OP_Normalizer] = ROWS({CHOICE("norm", "MAX L1 L2 ")}),
    [OM_OP_OneHotEncoder] = ROWS({ONE_OF("cats_int64s cats_strings "), LOADERS}),
    [OM_OP_Optional] = ROWS({OWN(om_check_optional), LOADERS}),
    [OM_OP_Pad] =
        ROWS({CHOICE("mode", "constant reflect edge wrap ")}, {LATE(om_check_pad_axes), LOADERS}),
    [OM_OP_QLinearConv] = CONVOLUTION,
    [OM_OP_QuantizeLinear] =
        ROWS({TYPE_OR_0("output_dtype")}, {AT_LEAST("block_size", 0)},
             {ON("precision", om_check_float_type), FROM(32)},
             {ON("output_dtype", om_check_zero_point), .is_late = true, LOADERS}),
    [OM_OP_RNN] = ROWS(RECURRENT),
    [OM_OP_RandomNormal] = RANDOM,
    [OM_OP_RandomNormalLike] = OF_A_TYPE,
    [OM_OP_RandomUniform] = RANDOM,
    [OM_OP_RandomUniformLike] = OF_A_TYPE,
    [OM_OP_ReduceL1] = REDUCTION,
    [OM_OP_ReduceL2] = REDUCTION,
    [OM_OP_ReduceLogSum] = REDUCTION,
    [OM_OP_ReduceLogSumExp] = REDUCTION,
    [OM_OP_ReduceMax] = REDUCTION,
    [OM_OP_ReduceMean] = REDUCTION,
    [OM_OP_ReduceMin] = REDUCTION,
    [OM_OP_ReduceProd] = REDUCTION,
    [OM_OP_ReduceSum] = REDUCTION,
    [OM_OP_ReduceSumSquare] = REDUCTION,
    [OM_OP_RegexFullMatch] = ROWS({PRESENT("pattern ")}),
    [OM_OP_Resize] =
        ROWS({CHOICE("mode", "nearest linear cubic ")},
             {CHOICE("coordinate_transformation_mode",
                     "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
                     "tf_crop_and_resize tf_half_pixel_for_nn ")},
             {CHOICE("nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil ")},
             {CHOICE("keep_aspect_ratio_policy", "stretch not_larger not_smaller ")},
             {OWN(om_check_resize_filter), QUIRK}, {LATE(om_check_resize_operands), LOADERS},
             {LATE(om_check_resize_scales), QUIRK}),
    [OM_OP_ReverseSequence] =
        ROWS({RANGE("batch_axis", 0, 1)}, {RANGE("time_axis", 0, 1)}, {OWN(om_check_time_axis)}),
    [OM_OP_RoiAlign] =
        ROWS({CHOICE("mode", "avg max ")}, {ON("sampling_ratio", om_check_sampling_ratio)}),
    [OM_OP_RotaryEmbedding] =
        ROWS({AT_LEAST("num_heads", 0), FROM(26)}, {AT_LEAST("rotary_embedding_dim", 0), FROM(26)}),
    [OM_OP_STFT] = ROWS({FLAG("onesided"), CHECKER}, {LATE(om_check_signal), CHECKER, FROM(32)}),
    [OM_OP_SVMClassifier] =
        ROWS(SVM, {ONE_OF("classlabels_strings classlabels_ints ")}, {ALIKE("prob_a prob_b ")}),
    [OM_OP_SVMRegressor] = ROWS(SVM),
    [OM_OP_Scaler] = ROWS({PRESENT("scale ")}, {ALIKE("scale offset ")}),
    [OM_OP_Scan] = ROWS({RANGE("directions", 0, 1)}, {RANGE("scan_input_directions", 0, 1)},
                        {RANGE("scan_output_directions", 0, 1)}, {OWN(om_check_scan_lists)},
                        {LATE(om_check_returned_types), CHECKER}),
    [OM_OP_ScatterElements] = SCATTER,
    [OM_OP_ScatterND] = SCATTER,
    [OM_OP_SequenceEmpty] = OF_A_TYPE,
    [OM_OP_SequenceMap] = ROWS({LATE(om_check_returned_types), CHECKER}),
    [OM_OP_SoftmaxCrossEntropyLoss] = LOSS,
    [OM_OP_SpaceToDepth] = BLOCKS,
    [OM_OP_Split] = ROWS({ON("num_outputs", om_check_split_count), LOADERS},
                         {ON("num_outputs", om_check_last_input), QUIRK}),
    [OM_OP_StringNormalizer] =
        ROWS({CHOICE("case_change_action", "LOWER UPPER NONE ")}, {LATE(om_check_locale), QUIRK}),
    [OM_OP_TensorScatter] = ROWS({CHOICE("mode", "linear circular ")}),
    [OM_OP_TfIdfVectorizer] =
        ROWS({CHOICE("mode", "TF IDF TFIDF ")}, {AT_LEAST("min_gram_length", 1)},
             {AT_LEAST("max_skip_count", 0)}, {AT_LEAST("ngram_indexes", 0), LOADERS},
             {PRESENT("ngram_counts ngram_indexes ")}, {ONE_OF("pool_strings pool_int64s ")},
             {ALIKE("ngram_indexes weights? ")}, {OWN(om_check_ngrams)}),
    [OM_OP_TreeEnsemble] =
        ROWS({RANGE("aggregate_function", 0, 3)}, {RANGE("post_transform", 0, 4)},
             {AT_LEAST("nodes_featureids", 0), FROM(27)},
             {ALIKE("nodes_splits nodes_featureids nodes_modes nodes_truenodeids nodes_trueleafs "
                    "nodes_falsenodeids nodes_falseleafs nodes_hitrates? "
                    "nodes_missing_value_tracks_true? "),
              LOADERS},
             {ALIKE("leaf_targetids leaf_weights "), LOADERS}, {OWN(om_check_tree_ensemble)},
             {LATE(om_check_split_type), LOADERS}),
    [OM_OP_TreeEnsembleClassifier] = ROWS(
        {ONE_OF("classlabels_strings classlabels_int64s ")},
        {ALIKE("class_ids class_nodeids class_treeids class_weights|class_weights_as_tensor ")},
        TREES),
    [OM_OP_TreeEnsembleRegressor] = ROWS(
        {PRESENT("n_targets ")}, {AT_LEAST("n_targets", 1)},
        {CHOICE("aggregate_function", "AVERAGE SUM MIN MAX ")},
        {ALIKE(
            "target_ids target_nodeids target_treeids target_weights|target_weights_as_tensor ")},
        TREES),
    [OM_OP_Upsample] =
        ROWS({CHOICE("mode", "nearest linear ")}, {LATE(om_check_resize_scales), QUIRK}),
    [OM_OP_ZipMap] = ROWS({ONE_OF("classlabels_strings classlabels_int64s ")}),
};

const om_constraint *om_constraints_of(const om_schema *schema) {
    return schema->runtime_only ? om_runtime_constraints_of(schema) : CONSTRAINTS[schema->op];
}
