// Every tensor that a model stores.
#ifndef OM_IR_TENSOR_WALK_H
#define OM_IR_TENSOR_WALK_H

#include "ir/graph.h"

typedef struct om_tensor_site {
    om_tensor *tensor;
    om_graph *graph;
    om_value *value; // for an initializer
    om_attr *attr;   // otherwise
    om_node *node;   // that has `attr`; NULL for a function's default
} om_tensor_site;

// Initializers and attributes at any depth, in the main graph and in `model->functions`.
void om_model_each_tensor(const om_model *model, void (*visit)(void *user, om_tensor_site site),
                          void *user);

#endif
