// The operators of ai.onnx.ml, and TfIdfVectorizer, whose attributes hold a whole trained model.
#include "repair/constraints/constraint.h"

#include <inttypes.h>

#define REFUSE(probe, ...)                                                                         \
    om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE}, __VA_ARGS__)

typedef struct ints {
    const int64_t *at;
    size_t count;
} ints;

static ints ints_of(const om_probe *probe, const char *name) {
    const om_attr *attr = om_node_attr(probe->node, name);
    return attr && attr->kind == OM_ATTR_INTS ? (ints){attr->ints, attr->count} : (ints){0};
}

static int64_t length_of(const om_probe *probe, const char *name, const char *otherwise) {
    int64_t length = om_list_length(probe->node, name);
    return length || !otherwise ? length : om_list_length(probe->node, otherwise);
}

static void need_below(om_probe *probe, const char *name, int64_t count, const char *counted) {
    ints list = ints_of(probe, name);
    size_t i = 0;
    while (i < list.count && list.at[i] >= 0 && list.at[i] < count)
        i++;
    if (i < list.count)
        REFUSE(probe, "has %" PRId64 " in its %s, and %" PRId64 " %s", list.at[i], name, count,
               counted);
}

typedef struct forest {
    ints trees, ids;
    om_map nodes; // by tree and id; filled only if they are not listed in order
} forest;

static uint64_t key_of(int64_t tree, int64_t id) {
    return om_hash_mix(om_hash_mix(1, (uint64_t)tree), (uint64_t)id);
}

// `likely` is where the node stands if its tree is listed in order.
static bool has_node(om_ctx *ctx, forest *all, int64_t tree, int64_t id, uint64_t likely) {
    if (likely < all->ids.count && all->trees.at[likely] == tree && all->ids.at[likely] == id)
        return true;
    for (size_t i = all->nodes.count ? all->ids.count : 0; i < all->ids.count; i++)
        *om_map_slot_id(ctx, &all->nodes, key_of(all->trees.at[i], all->ids.at[i])) = all;
    return om_map_get_id(&all->nodes, key_of(tree, id)) != NULL;
}

static void check_children(om_probe *probe, forest *all, const char *name) {
    const om_attr *modes = om_node_attr(probe->node, "nodes_modes");
    ints children = ints_of(probe, name);
    if (!modes || modes->count != all->ids.count || children.count != all->ids.count)
        return;
    for (size_t i = 0; i < children.count; i++) {
        int64_t tree = all->trees.at[i], id = all->ids.at[i], child = children.at[i];
        if (om_str_is(modes->strings[i], "LEAF") ||
            (child != id &&
             has_node(probe->ctx, all, tree, child, i + (uint64_t)child - (uint64_t)id)))
            continue;
        REFUSE(probe, "leads from node %" PRId64 " of tree %" PRId64 " to %s", id, tree,
               child == id ? "itself" : om_format(probe->ctx, "a missing node %" PRId64, child));
        return;
    }
}

static void check_weighted_nodes(om_probe *probe, forest *all, ints trees, ints ids) {
    size_t root = 0;
    for (size_t i = 0; trees.count == ids.count && i < ids.count; i++) {
        while (root < all->trees.count && all->trees.at[root] != trees.at[i])
            root++;
        if (has_node(probe->ctx, all, trees.at[i], ids.at[i], root + (uint64_t)ids.at[i]))
            continue;
        REFUSE(probe, "has a weight for a missing node %" PRId64 " of tree %" PRId64, ids.at[i],
               trees.at[i]);
        return;
    }
}

static bool check_distinct_nodes(om_probe *probe, const forest *all) {
    const int64_t *trees = all->trees.at, *ids = all->ids.at;
    bool is_sorted = true;
    for (size_t i = 1; i < all->ids.count; i++)
        is_sorted &= trees[i] == trees[i - 1] ? ids[i] > ids[i - 1] : trees[i] > trees[i - 1];
    om_map seen = {0};
    for (size_t i = 0; !is_sorted && i < all->ids.count; i++) {
        void **slot = om_map_slot_id(probe->ctx, &seen, key_of(trees[i], ids[i]));
        if (*slot) {
            REFUSE(probe, "has node %" PRId64 " of tree %" PRId64 " twice", ids[i], trees[i]);
            return false;
        }
        *slot = probe;
    }
    return true;
}

void om_check_trees(om_probe *probe) {
    bool classifies = probe->node->op == OM_OP_TreeEnsembleClassifier;
    forest all = {.trees = ints_of(probe, "nodes_treeids"), .ids = ints_of(probe, "nodes_nodeids")};
    int64_t results = classifies ? length_of(probe, "classlabels_strings", "classlabels_int64s")
                                 : om_attr_int(probe->node, "n_targets", 0);
    if (all.trees.count != all.ids.count || results < 1 || !check_distinct_nodes(probe, &all))
        return;
    check_children(probe, &all, "nodes_truenodeids");
    check_children(probe, &all, "nodes_falsenodeids");
    check_weighted_nodes(probe, &all,
                         ints_of(probe, classifies ? "class_treeids" : "target_treeids"),
                         ints_of(probe, classifies ? "class_nodeids" : "target_nodeids"));
    const char *counted = classifies ? "classes" : "targets";
    if (om_is_as_new_as(probe->target, 26))
        need_below(probe, classifies ? "class_ids" : "target_ids", results, counted);
    int64_t bases = length_of(probe, "base_values", "base_values_as_tensor");
    if (bases && bases != results && !(classifies && results <= 2 && bases <= 2) &&
        om_is_as_new_as(probe->target, 27))
        REFUSE(probe, "has %" PRId64 " base values for %" PRId64 " %s", bases, results, counted);
}

static void check_branches(om_probe *probe, const char *name, const char *leaves_name) {
    ints next = ints_of(probe, name), is_leaf = ints_of(probe, leaves_name);
    int64_t leaves = om_list_length(probe->node, "leaf_targetids");
    for (size_t i = 0; next.count == is_leaf.count && i < next.count; i++) {
        int64_t to = next.at[i];
        if (to >= 0 && (is_leaf.at[i] ? to < leaves : (size_t)to < next.count && (size_t)to != i))
            continue;
        REFUSE(probe, "leads from node %zu to %s %" PRId64 ", which cannot be", i,
               is_leaf.at[i] ? "leaf" : "node", to);
        return;
    }
}

void om_check_tree_ensemble(om_probe *probe) {
    for (uint32_t i = 0; i < probe->node->attr_count; i++) {
        const om_attr *attr = om_attr_resolve(probe->node, &probe->node->attrs[i]);
        if (attr && attr->kind == OM_ATTR_TENSOR && attr->t && attr->t->rank != 1)
            REFUSE(probe, "has %.*s that are not a plain list", OM_S(probe->node->attrs[i].name));
    }
    need_below(probe, "tree_roots", om_list_length(probe->node, "nodes_featureids"), "nodes");
    if (om_is_as_new_as(probe->target, 28))
        need_below(probe, "leaf_targetids", om_attr_int(probe->node, "n_targets", 0), "targets");
    check_branches(probe, "nodes_truenodeids", "nodes_trueleafs");
    check_branches(probe, "nodes_falsenodeids", "nodes_falseleafs");
}

void om_check_split_type(om_probe *probe) {
    static const char *const TENSORS[] = {"nodes_splits", "leaf_weights", "membership_values"};
    om_type given = probe->node->inputs[0]->type;
    for (size_t i = 0; given && i < OM_COUNT(TENSORS); i++) {
        const om_attr *attr = om_node_attr(probe->node, TENSORS[i]);
        if (!attr || !attr->t || attr->t->elem == given)
            continue;
        om_breach(probe, (om_finding){.code = OM_CODE_OPERAND_TYPE}, "gets %s, but its %s are %s",
                  om_type_name(probe->ctx, given), TENSORS[i],
                  om_type_name(probe->ctx, attr->t->elem));
        return;
    }
}

void om_check_linear_classifier(om_probe *probe) {
    int64_t scores = length_of(probe, "intercepts", NULL);
    int64_t labels = length_of(probe, "classlabels_strings", "classlabels_ints");
    int64_t coefficients = length_of(probe, "coefficients", NULL);
    if (labels < scores)
        REFUSE(probe, "has %" PRId64 " intercepts, but %" PRId64 " labels", scores, labels);
    else if (scores && coefficients % scores)
        REFUSE(probe, "cannot share %" PRId64 " coefficients among %" PRId64 " classes",
               coefficients, scores);
}

// Returns the number of support vectors, or -1.
static int64_t count_vectors(om_probe *probe, int64_t classes) {
    ints each = ints_of(probe, "vectors_per_class");
    int64_t total = 0;
    for (size_t i = 0; i < each.count && total >= 0; i++)
        total = each.at[i] < 0 || each.at[i] > INT32_MAX ? -1 : total + each.at[i];
    if (total < 0 || (total && (int64_t)each.count != classes)) {
        REFUSE(probe, "has vectors_per_class that do not fit its %" PRId64 " classes", classes);
        return -1;
    }
    return total;
}

void om_check_svm(om_probe *probe) {
    const om_node *node = probe->node;
    int64_t parameters = om_list_length(node, "kernel_params");
    if (!om_node_attr(node, "kernel_params") || (parameters && parameters < 3) ||
        (parameters > 3 && om_is_as_new_as(probe->target, 26)))
        REFUSE(probe, "has %" PRId64 " kernel_params, and needs 3", parameters);
    bool classifies = node->op == OM_OP_SVMClassifier;
    int64_t classes = classifies ? length_of(probe, "classlabels_strings", "classlabels_ints") : 2;
    int64_t vectors =
        classifies ? count_vectors(probe, classes) : om_attr_int(node, "n_supports", 0);
    if (vectors < 1 || classes < 2 || !om_list_length(node, "rho") ||
        !om_list_length(node, "coefficients"))
        return;
    int64_t numbers = om_list_length(node, "support_vectors"), pairs = classes * (classes - 1) / 2;
    int64_t sigmoids = om_list_length(node, "prob_a");
    if (!numbers || numbers % vectors ||
        om_list_length(node, "coefficients") / (classes - 1) < vectors)
        REFUSE(probe, "lacks the numbers or coefficients for %" PRId64 " support vectors", vectors);
    else if (om_list_length(node, "rho") < pairs || (sigmoids && sigmoids < pairs))
        REFUSE(probe, "lacks a rho or a prob_a for each of its %" PRId64 " pairs of classes",
               pairs);
}

void om_check_default_label(om_probe *probe) {
    static const char *const TENSORS[] = {"keys_tensor", "values_tensor", "default_tensor"};
    for (size_t i = 0; i < OM_COUNT(TENSORS); i++) {
        const om_attr *attr = om_node_attr(probe->node, TENSORS[i]);
        if (attr && attr->t && attr->t->rank != 1)
            REFUSE(probe, "has a %s that is not a list", TENSORS[i]);
    }
    const om_attr *fallback = om_node_attr(probe->node, "default_tensor");
    const om_attr *values = om_node_attr(probe->node, "values_tensor");
    if (fallback && fallback->t &&
        (om_tensor_count(fallback->t) != 1 ||
         (values && values->t && values->t->elem != fallback->t->elem)))
        REFUSE(probe, "has a default_tensor that is not one element of its values' type");
}

void om_check_ngrams(om_probe *probe) {
    ints starts = ints_of(probe, "ngram_counts");
    int64_t shortest = om_attr_int(probe->node, "min_gram_length", 1);
    int64_t longest = om_attr_int(probe->node, "max_gram_length", 1);
    int64_t pool = length_of(probe, "pool_strings", "pool_int64s"), grams = 0;
    if (longest < shortest || longest > (int64_t)starts.count) {
        REFUSE(probe, "asks for n-grams of %" PRId64 " to %" PRId64 " items, and lists up to %zu",
               shortest, longest, starts.count);
        return;
    }
    for (size_t i = 0; pool && i < starts.count; i++) {
        int64_t start = starts.at[i], end = i + 1 < starts.count ? starts.at[i + 1] : pool;
        int64_t size = (int64_t)i + 1;
        if (start < 0 || end < start || end > pool || (end - start) % size) {
            REFUSE(probe, "has ngram_counts that do not cut its pool into whole n-grams");
            return;
        }
        grams += (end - start) / size;
    }
    if (grams > om_list_length(probe->node, "ngram_indexes"))
        om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE, .rejected_by = OM_BY_RUN},
                  "has fewer ngram_indexes than its %" PRId64 " n-grams", grams);
}
