// How much of a node's result ONNX's own inference works out. Our rules go further, and a wrong
// declaration that only they can see through stops no model from loading.
#include "check/shapes/claims.h"

#include "ops/schema.h"

typedef enum demand {
    NO_DEMAND,
    ALL_SHAPES, // it gives nothing unless every input has a known rank
    CONSTANTS,  // nor unless, in addition, every size that it is given is a constant
    NEVER,
} demand;

static const uint8_t DEMANDS[OM_OP_COUNT] = {
    [OM_OP_AffineGrid] = ALL_SHAPES,
    [OM_OP_Col2Im] = ALL_SHAPES,
    [OM_OP_Concat] = ALL_SHAPES,
    [OM_OP_DepthToSpace] = ALL_SHAPES,
    [OM_OP_EyeLike] = ALL_SHAPES,
    [OM_OP_Flatten] = ALL_SHAPES,
    [OM_OP_GridSample] = ALL_SHAPES,
    [OM_OP_NegativeLogLikelihoodLoss] = ALL_SHAPES,
    [OM_OP_SpaceToDepth] = ALL_SHAPES,
    [OM_OP_BlackmanWindow] = CONSTANTS,
    [OM_OP_CenterCropPad] = CONSTANTS,
    [OM_OP_HammingWindow] = CONSTANTS,
    [OM_OP_HannWindow] = CONSTANTS,
    [OM_OP_MelWeightMatrix] = CONSTANTS,
    [OM_OP_CastMap] = NEVER,
    [OM_OP_DictVectorizer] = NEVER,
    [OM_OP_FeatureVectorizer] = NEVER,
    [OM_OP_Imputer] = NEVER,
    [OM_OP_LinearRegressor] = NEVER,
    [OM_OP_Normalizer] = NEVER,
    [OM_OP_SVMClassifier] = NEVER,
    [OM_OP_SVMRegressor] = NEVER,
    [OM_OP_Scaler] = NEVER,
};

static demand demand_of(const om_node *node, bool is_new) {
    switch (node->op) {
    case OM_OP_Gemm:
        return is_new ? NO_DEMAND : ALL_SHAPES;
    case OM_OP_STFT:
        return is_new ? NO_DEMAND : CONSTANTS;
    case OM_OP_GroupNormalization:
        return is_new ? NO_DEMAND : NEVER;
    case OM_OP_LabelEncoder:
    case OM_OP_TreeEnsembleClassifier:
    case OM_OP_TreeEnsembleRegressor:
        return node->schema->since == 1 ? NEVER : NO_DEMAND;
    default:
        return (demand)DEMANDS[node->op];
    }
}

static bool gives_up(const om_node *node, bool is_new) {
    demand needs = node->schema ? demand_of(node, is_new) : NO_DEMAND;
    for (uint32_t i = 0; needs != NO_DEMAND && i < node->input_count; i++) {
        const om_value *input = node->inputs[i];
        bool is_size = input && om_type_kind(input->type) == OM_KIND_INTEGER &&
                       (i > 0 || node->op != OM_OP_CenterCropPad);
        if (input && (!input->shape || (needs == CONSTANTS && is_size && !input->shape->data)))
            return true;
    }
    const om_value *parts = node->op == OM_OP_Split ? om_node_input(node, 1) : NULL;
    return needs == NEVER || (parts && !(parts->shape && parts->shape->data));
}

static bool is_foldable(const om_node *node) {
    if (node->op == OM_OP_Shape)
        return true;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const om_shape *input = node->inputs[i] ? node->inputs[i]->shape : NULL;
        if (node->inputs[i] && !(input && input->data))
            return false;
    }
    return !node->has_graphs;
}

static bool has_all_numbers(const om_shape *shape) {
    for (int i = 0; shape->data && i < shape->count; i++)
        if (!shape->data[i])
            return false;
    return true;
}

const om_shape *om_as_onnx_knows(om_dims *dims, const om_value *value, const om_shape *shape,
                                 bool is_new, bool folds) {
    const om_node *node = value->producer;
    if (!shape || (node && gives_up(node, is_new)))
        return NULL;
    if (shape->sequence)
        shape = om_shape_sequence(dims, om_shape_element(dims, shape), NULL);
    else if (node && node->op != OM_OP_Constant &&
             !(folds && is_foldable(node) && has_all_numbers(shape)))
        shape = om_shape_element(dims, shape);
    return om_shape_forget(dims, shape, 0);
}

const om_shape *om_shape_of_decl(om_dims *dims, const om_decl *decl, bool literally) {
    om_dim sizes[OM_MAX_SHAPE_RANK];
    for (int i = 0; i < decl->rank; i++) {
        const om_decl_dim *dim = &decl->dims[i];
        sizes[i] =
            dim->has_size && (literally || dim->size > 0) ? om_dim_int(dims, dim->size) : NULL;
    }
    return om_shape_tensor(dims, decl->rank, sizes, NULL);
}
