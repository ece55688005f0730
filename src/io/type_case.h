// The oneof of a TypeProto.
#ifndef OM_IO_TYPE_CASE_H
#define OM_IO_TYPE_CASE_H

#include "wire/onnx.h"

enum {
    OM_TYPE_CASES = 1 << OM_PB_TYPE_TENSOR | 1 << OM_PB_TYPE_SEQUENCE | 1 << OM_PB_TYPE_MAP |
    1 << OM_PB_TYPE_OPAQUE | 1 << OM_PB_TYPE_SPARSE | 1 << OM_PB_TYPE_OPTIONAL
};

// The number of the case that holds, or 0, and its message. A later case discards earlier ones.
uint32_t om_type_case(om_ctx *ctx, om_str type, om_str *message);

#endif
