// Copies of a model's pieces that give nothing away. A copy never has `source` bytes from the file,
// so what is not copied here on purpose, such as doc strings and metadata, cannot reach the output.
#ifndef OM_REPRO_ANONYMOUS_H
#define OM_REPRO_ANONYMOUS_H

#include "ops/schema.h"
#include "run/options.h"

// Equal names get equal aliases, so clashes and dangling names stay what they are.
typedef struct om_disguise {
    om_ctx *ctx;
    const om_options *options;
    bool keep_numbers; // of small floating-point constants
    om_map dims, attrs, domains, operators;
} om_disguise;

// `prefix` and a number, the same for the same `key`.
om_str om_alias(om_ctx *ctx, om_map *aliases, uint64_t key, const char *prefix);

// More elements than a shape or a list of axes has.
bool om_is_large_tensor(const om_tensor *tensor);
bool om_is_large_constant(const om_node *node);

om_str om_disguise_domain(om_disguise *disguise, om_str domain);
om_str om_disguise_attr_name(om_disguise *disguise, om_str name);
// Whether the operator is part of ONNX or of a well-known runtime.
bool om_is_public_operator(const om_disguise *disguise, const om_node *node);
// Without a name.
om_decl *om_disguise_decl(om_disguise *disguise, const om_decl *decl);
// Ones, with the type and the few elements of `shape`.
om_tensor *om_blank_tensor(om_ctx *ctx, om_tensor shape);
// Small integer tensors are shapes and axes, and keep their numbers. Others become ones.
om_tensor *om_disguise_tensor(om_disguise *disguise, const om_tensor *tensor);
// `node` is NULL unless the attribute belongs to a public operator. Graphs are left to the caller.
om_attr om_disguise_attr(om_disguise *disguise, const om_node *node, om_str name,
                         const om_attr *attr);

#endif
