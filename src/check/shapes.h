// Symbolic shape inference, as the other passes use it.
#ifndef OM_CHECK_SHAPES_H
#define OM_CHECK_SHAPES_H

#include "run/run.h"

// Sets `shape` on every value that it can, afresh. It reports and edits nothing, and bears with
// element types that are wrong or unknown.
void om_shapes_infer(om_run *run);

// -1 if unknown. For a sequence or an optional, these are about its elements.
int om_value_rank(const om_value *value);
// -1 unless that dimension is a known number.
int64_t om_value_dim(const om_value *value, int axis);
// "[batch, 3, 2*h]", or NULL if the rank is unknown.
const char *om_value_shape_text(om_ctx *ctx, const om_value *value);

// For an If whose condition depends on the inputs' sizes alone: the options that would settle it,
// such as "--dim batch=1". Else NULL.
const char *om_if_settling_dims(om_ctx *ctx, const om_node *node);
// The first output of an If whose branches provably give it different shapes, or SIZE_MAX.
size_t om_if_uneven_output(const om_node *node);

// Writes the inferred types and shapes into value_info and the outputs.
void om_declare_inferred(om_run *run);

#endif
