// The runtime that a model is checked against, and what that runtime can load.
#ifndef OM_OPS_TARGET_H
#define OM_OPS_TARGET_H

#include "ir/graph.h"

typedef enum om_target_kind { OM_TARGET_ONNX, OM_TARGET_ORT, OM_TARGET_TENSORRT } om_target_kind;

typedef struct om_target {
    om_target_kind kind;
    int major, minor;  // of the table in use
    const char *name;  // "onnx", "ort:1.24", "tensorrt:10"
    const char *title; // "ONNX Runtime 1.24"
    size_t release;    // under `ort`, its row in the tables
} om_target;

// "onnx", "ort[:VERSION]" or "tensorrt[:VERSION]"; anything else fails as bad usage. A bare "ort"
// means `installed_ort`, such as "1.24.2", or the newest table if that is NULL.
om_target om_target_parse(om_ctx *ctx, const char *spelling, const char *installed_ort);

int64_t om_target_max_ir(const om_target *target);
// 0 for a domain that the target does not know.
int64_t om_target_max_opset(const om_target *target, om_str domain);

// Whether the target can run `schema` with `vars[i]` bound to its type variable i, where 0 fits
// anything: by a kernel, by the Casts that it puts around float16, or by a function body. `node`
// lends its attributes and may be NULL. Always true under `onnx` and `tensorrt`, and where
// the node's opset is too new for the release, which is a fault of its own.
bool om_target_runs(const om_target *target, const om_schema *schema, const om_node *node,
                    const om_type *vars);
// Also true for a kernel that loads and then fails on every run, such as GRU's on double.
bool om_target_loads(const om_target *target, const om_schema *schema, const om_node *node,
                     const om_type *vars);
// The title of the first later release that runs it, or NULL.
const char *om_target_first_to_run(const om_target *target, const om_schema *schema,
                                   const om_node *node, const om_type *vars);
// Where the types would do but the node's attributes do not, those: "layout=1". Else NULL.
const char *om_target_refused_setting(om_ctx *ctx, const om_target *target, const om_schema *schema,
                                      const om_node *node, const om_type *vars);

#endif
