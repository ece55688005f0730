// The operators of ai.onnx.ml, and those for text. Their input is rows of features, or one row.
#include "check/shapes/rule.h"

#include <inttypes.h>

static om_dim row_count(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    return !x || x->rank > 2 ? NULL : x->rank == 2 ? x->dims[0] : om_number(at, 1);
}

static om_dim feature_count(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    return x && x->rank <= 2 ? om_size(x, -1) : NULL;
}

// The length of whichever of the two attributes is there.
static om_dim either_count(om_infer *at, const char *first, const char *second) {
    size_t count = om_attr_count(at, first);
    return om_number(at, (int64_t)(count ? count : om_attr_count(at, second)));
}

// A tree must not read past the last feature.
static void need_tree_features(om_infer *at) {
    const om_attr *ids = om_node_attr(at->node, "nodes_featureids");
    const om_attr *modes = om_node_attr(at->node, "nodes_modes");
    om_dim features = feature_count(at);
    if (om_since(at) >= 3)
        om_need_rank(at, OM_FAILS_LOAD, 0, 2, 2);
    if (!ids || ids->kind != OM_ATTR_INTS || !om_dim_fixed(features))
        return;
    for (size_t i = 0; i < ids->count && !at->refused; i++) {
        bool leaf = modes && modes->kind == OM_ATTR_STRINGS && i < modes->count &&
                    om_str_is(modes->strings[i], "LEAF");
        if (ids->ints[i] >= features->number && !leaf)
            om_refuse(at, OM_CODE_INDEX_OUT_OF_RANGE, OM_FAILS_RUN,
                      " reads feature %" PRId64 ", but its input has only %s", ids->ints[i],
                      om_text_of(at, features));
    }
}

static void need_coefficients(om_infer *at, om_dim outputs) {
    om_dim needed = om_dim_mul(at->dims, feature_count(at), outputs);
    om_dim given = om_number(at, (int64_t)om_attr_count(at, "coefficients"));
    if (om_dim_less(at->dims, given, needed) == OM_YES)
        om_need_equal(at, OM_FAILS_RUN, given, "coefficients", needed,
                      "are needed for its input's features");
}

void om_rule_classifier(om_infer *at) {
    om_op op = (om_op)at->node->op;
    om_dim classes = either_count(
        at, op == OM_OP_TreeEnsembleClassifier ? "classlabels_int64s" : "classlabels_ints",
        "classlabels_strings");
    om_dim scores = om_dim_is(classes, 0) ? NULL : classes;
    if (op == OM_OP_TreeEnsembleClassifier) {
        need_tree_features(at);
    } else if (op == OM_OP_LinearClassifier) {
        om_dim intercepts = om_number(at, (int64_t)om_attr_count(at, "intercepts"));
        om_need_rank(at, OM_FAILS_ALL, 0, 1, 2);
        need_coefficients(at, intercepts);
        if (intercepts != classes && !(om_dim_is(intercepts, 1) && om_dim_is(classes, 2)))
            scores = NULL;
    } else if (!om_attr_count(at, "prob_a") && !om_dim_is(classes, 2)) {
        scores = NULL; // there may be one for each pair of classes
    }
    om_give(at, 0, OM_SIZES(row_count(at)));
    om_give(at, 1, OM_SIZES(row_count(at), scores));
}

void om_rule_regressor(om_infer *at) {
    om_dim targets = om_number(at, om_attr_int(at->node, "targets", 1));
    if (at->node->op == OM_OP_LinearRegressor) {
        need_coefficients(at, targets);
    } else if (at->node->op != OM_OP_SVMRegressor) {
        targets = om_attr_size(at, "n_targets");
        need_tree_features(at);
    }
    om_give(at, 0, OM_SIZES(row_count(at), targets));
}

void om_rule_feature_extractor(om_infer *at) {
    const om_shape *x = om_in(at, 0), *indices = om_in(at, 1);
    // Of a single row, ONNX makes a list and ONNX Runtime a matrix.
    if (!x || x->rank < 2)
        return;
    for (int i = 0; indices && indices->data && i < indices->count; i++)
        if (om_dim_less(at->dims, indices->data[i], om_size(x, -1)) == OM_NO)
            om_refuse(at, OM_CODE_INDEX_OUT_OF_RANGE, OM_FAILS_RUN,
                      " reads feature %s, but its input has only %s",
                      om_text_of(at, indices->data[i]), om_text_of(at, om_size(x, -1)));
    om_sizes sizes;
    om_copy_sizes(sizes, x);
    bool counted = indices && (indices->rank > 0 || !at->observer);
    sizes[x->rank - 1] = counted ? om_dim_product(at->dims, indices->dims, indices->rank) : NULL;
    om_give(at, 0, x->rank, sizes);
}

void om_rule_vectorizer(om_infer *at) {
    om_dim rows = om_number(at, 1), width = NULL;
    if (at->node->op == OM_OP_DictVectorizer) {
        width = either_count(at, "int64_vocabulary", "string_vocabulary");
    } else if (at->node->op == OM_OP_FeatureVectorizer) {
        rows = row_count(at);
        width = om_number(at, 0);
        for (size_t i = 0; i < om_attr_count(at, "inputdimensions"); i++)
            width = om_dim_affine(at->dims, width, 1, om_attr_at(at, "inputdimensions", i, 0));
    } else if (om_str_is(om_attr_string(at->node, "map_form", "DENSE"), "SPARSE")) {
        width = om_number(at, om_attr_int(at->node, "max_map", 1));
    }
    om_give(at, 0, OM_SIZES(rows, width));
}

void om_rule_one_hot_encoder(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    if (!x)
        return;
    om_sizes sizes;
    sizes[om_copy_sizes(sizes, x)] = either_count(at, "cats_int64s", "cats_strings");
    om_give(at, 0, x->rank + 1, sizes);
}

// Scaler has one scale for all features, or one for each.
void om_rule_per_feature(om_infer *at) {
    size_t scales = om_attr_count(at, "scale");
    if (scales > 1)
        om_need_equal(at, OM_FAILS_RUN, om_number(at, (int64_t)scales), "scales", feature_count(at),
                      "features");
    om_rule_same(at);
}

void om_rule_tf_idf(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 1, 2);
    const om_attr *indexes = om_node_attr(at->node, "ngram_indexes");
    if (!x || !indexes || indexes->kind != OM_ATTR_INTS)
        return;
    int64_t last = -1;
    for (size_t i = 0; i < indexes->count; i++)
        last = indexes->ints[i] > last ? indexes->ints[i] : last;
    om_sizes sizes = {x->dims[0]};
    sizes[x->rank == 2] = om_dim_affine(at->dims, om_number(at, last), 1, 1);
    om_give(at, 0, x->rank, sizes);
}

void om_rule_string_normalizer(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 1, 2);
    if (!x)
        return;
    // Loaders must be able to see the 1.
    if (x->rank == 2 && !om_dim_is(x->dims[0], 1))
        om_refuse(at, OM_CODE_SHAPE_MISMATCH,
                  om_dim_fixed(x->dims[0]) ? OM_FAILS_ALL : OM_FAILS_LOAD,
                  " takes one row of words, but its input has %s", om_text_of(at, x->dims[0]));
    om_dim words = om_size(x, -1);
    om_sizes sizes = {om_number(at, 1)};
    // It never gives an empty list.
    sizes[x->rank == 2] = om_attr_count(at, "stopwords") || at->observer
                              ? NULL
                              : om_dim_max(at->dims, words, om_number(at, 1));
    om_give(at, 0, x->rank, sizes);
}

void om_rule_string_split(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    if (!x)
        return;
    om_sizes sizes;
    sizes[om_copy_sizes(sizes, x)] = NULL;
    om_give(at, 0, x->rank + 1, sizes);
    om_give_like(at, 1, x);
}

// It gives no tensor.
void om_rule_zip_map(om_infer *at) {
    om_need_rank(at, OM_FAILS_ALL, 0, 1, 2);
    om_need_equal(at, OM_FAILS_RUN, feature_count(at), "scores",
                  either_count(at, "classlabels_int64s", "classlabels_strings"), "labels");
}
