// Pairs of nodes that ONNX Runtime's optimizer fuses into one that it cannot run. The model
// is valid, and loads only with optimizations off.
#ifndef OM_CHECK_FUSIONS_H
#define OM_CHECK_FUSIONS_H

#include "ops/target.h"

typedef struct om_fusion {
    const char *pair; // "Relu and Clip"; NULL if the node is in no such pair
    uint32_t operand; // by which the node gets the other's result
    int mended_in;    // the first minor release that loads it; 0 if none does
    int broken_in;    // the first that does not
    bool needs_sole_use;
    bool is_unsure; // whether it fails depends on more than the pair
} om_fusion;

om_fusion om_failing_fusion(const om_target *target, const om_node *node);

#endif
