// Losses and Dropout, which a model may keep from its training.
#include "legalize/rules.h"

static om_value *total(om_builder *b, om_value *x) {
    return om_with_int(OM_MAKE(b, "ReduceSum", x), "keepdims", 0);
}

static om_value *unless(om_builder *b, om_value *is_ignored, om_value *x) {
    return is_ignored ? OM_MAKE(b, "Where", is_ignored, om_like(b, 0, x), x) : x;
}

static om_value *negative_log_likelihood(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    om_value *labels = om_cast(b, node->inputs[1], OM_INT64), *is_ignored = NULL;
    if (om_node_attr(node, "ignore_index"))
        is_ignored = OM_MAKE(b, "Equal", labels, OM_INTS(b, om_attr_int(node, "ignore_index", 0)));
    labels = unless(b, is_ignored, labels);
    om_value *y = OM_MAKE(b, "GatherElements", x, om_unsqueeze(b, labels, 1));
    y = OM_MAKE(b, "Neg", OM_MAKE(b, "Squeeze", om_with_int(y, "axis", 1), OM_INTS(b, 1)));
    om_value *weights = om_node_input(node, 2)
                            ? om_gather(b, node->inputs[2], labels, 0)
                            : OM_MAKE(b, "Expand", om_like(b, 1, x), OM_MAKE(b, "Shape", labels));
    y = unless(b, is_ignored, om_node_input(node, 2) ? OM_MAKE(b, "Mul", y, weights) : y);
    if (om_string_is(node, "reduction", "mean", "mean"))
        return OM_MAKE(b, "Div", total(b, y), total(b, unless(b, is_ignored, weights)));
    return om_string_is(node, "reduction", "", "sum") ? total(b, y) : y;
}

static om_value *cross_entropy(om_builder *b, om_value *x) {
    om_value *logs = om_with_int(OM_MAKE(b, "LogSoftmax", x), "axis", 1);
    om_set_result(b, 1, logs);
    return negative_log_likelihood(b, logs);
}

// Outside training it keeps every element.
static om_value *dropout(om_builder *b, om_value *x) {
    om_numbers training;
    if (om_node_input(b->node, 2) && (!om_fact_numbers(b->facts, b->node->inputs[2], &training) ||
                                      training.count != 1 || training.ints[0]))
        return NULL;
    om_set_result(b, 1, OM_MAKE(b, "Expand", om_scalar(b, OM_BOOL, 1), OM_MAKE(b, "Shape", x)));
    return x;
}

const om_rewrite om_training_rules[] = {
    OM_RULE(Dropout, dropout, "Identity"),
    OM_RULE_ON(OM_FLOATS, NegativeLogLikelihoodLoss, negative_log_likelihood, "its formula"),
    OM_RULE_ON(OM_FLOATS, SoftmaxCrossEntropyLoss, cross_entropy, "its formula"),
    {0},
};
