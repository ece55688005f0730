// The passes, in the order in which repair/pipeline.c runs them. Each finds its faults, repairs the
// overlay where om_fault_repair allows, and leaves it fit for the next pass either way.
#ifndef OM_REPAIR_PASSES_H
#define OM_REPAIR_PASSES_H

#include "run/run.h"

// Resolves names in the main graph and every function definition. Afterwards each operand is a
// value or NULL, each declaration has its `value`, each call has its `callee`, and nodes are in
// dependency order, unless `run->unordered` is set.
void om_pass_structure(om_run *run);
// Tensor data: lengths, and external files.
void om_pass_tensors(om_run *run);
// Versions, imports, attributes and each node's form. Afterwards a node that has a `schema` (and
// its `op`) has the operand counts, the required operands and the attribute kinds that it asks for.
void om_pass_versions(om_run *run);
// Element types, and the kernels of ONNX Runtime. Afterwards each value has its `type`, if that can
// be known, and each call has an instance as its `callee`.
void om_pass_types(om_run *run);
// Shapes, declared shapes, --dim and --fold-if. Afterwards each value has its `shape`.
void om_pass_shapes(om_run *run);
// For a later pass whose edits may have settled more Ifs: infers afresh, and folds those.
void om_fold_ifs(om_run *run);
// The limits of a target that converts the model.
void om_pass_tensorrt(om_run *run);
// Quantization scales, the warnings about float16, and --half as far as rules go.
void om_pass_half(om_run *run);
// --opset and --ir. The nodes that it adds have types, but may have no shapes.
void om_pass_asked_versions(om_run *run);

// Reads `file` and runs all passes with the given choices.
om_run *om_run_passes(om_ctx *ctx, const om_file *file, const om_options *options,
                      om_choices choices, bool exploring);
// The same with the user's --choose, and with the alternatives numbered.
om_run *om_mend(om_ctx *ctx, const om_file *file, const om_options *options);
// The same with choices that a search found, on top of the user's.
om_run *om_mend_further(om_ctx *ctx, const om_file *file, const om_options *options,
                        om_choices found);
// Reads `file` and infers types and shapes as it is written. Only its structure and its nodes'
// forms are repaired, as inference needs.
om_run *om_inspect(om_ctx *ctx, const om_file *file, const om_options *options);

#endif
