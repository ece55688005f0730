// Which field of an AttributeProto holds each kind of value.
#ifndef OM_IO_ATTR_FIELDS_H
#define OM_IO_ATTR_FIELDS_H

#include "ir/graph.h"
#include "wire/onnx.h"

#define OM_ATTR_FIELDS(ROW)                                                                        \
    ROW(OM_ATTR_FLOAT, OM_PB_ATTR_FLOAT, OM_WIRE_FIXED32)                                          \
    ROW(OM_ATTR_INT, OM_PB_ATTR_INT, OM_WIRE_VARINT)                                               \
    ROW(OM_ATTR_STRING, OM_PB_ATTR_STRING, OM_WIRE_BYTES)                                          \
    ROW(OM_ATTR_TENSOR, OM_PB_ATTR_TENSOR, OM_WIRE_BYTES)                                          \
    ROW(OM_ATTR_GRAPH, OM_PB_ATTR_GRAPH, OM_WIRE_BYTES)                                            \
    ROW(OM_ATTR_FLOATS, OM_PB_ATTR_FLOATS, OM_WIRE_BYTES)                                          \
    ROW(OM_ATTR_INTS, OM_PB_ATTR_INTS, OM_WIRE_BYTES)                                              \
    ROW(OM_ATTR_STRINGS, OM_PB_ATTR_STRINGS, OM_WIRE_BYTES)                                        \
    ROW(OM_ATTR_TENSORS, OM_PB_ATTR_TENSORS, OM_WIRE_BYTES)                                        \
    ROW(OM_ATTR_GRAPHS, OM_PB_ATTR_GRAPHS, OM_WIRE_BYTES)                                          \
    ROW(OM_ATTR_SPARSE_TENSOR, OM_PB_ATTR_SPARSE_TENSOR, OM_WIRE_BYTES)                            \
    ROW(OM_ATTR_SPARSE_TENSORS, OM_PB_ATTR_SPARSE_TENSORS, OM_WIRE_BYTES)                          \
    ROW(OM_ATTR_TYPE, OM_PB_ATTR_TYPE, OM_WIRE_BYTES)                                              \
    ROW(OM_ATTR_TYPES, OM_PB_ATTR_TYPES, OM_WIRE_BYTES)

// OM_ATTR_UNSET for a field that holds no value.
static inline om_attr_kind om_attr_kind_of_tag(uint32_t tag) {
    switch (tag) {
#define OM_ROW(kind, number, wire_type)                                                            \
    case OM_TAG(number, wire_type):                                                                \
        return kind;
        OM_ATTR_FIELDS(OM_ROW)
        OM_ROW(OM_ATTR_FLOATS, OM_PB_ATTR_FLOATS, OM_WIRE_FIXED32)
        OM_ROW(OM_ATTR_INTS, OM_PB_ATTR_INTS, OM_WIRE_VARINT)
#undef OM_ROW
    default:
        return OM_ATTR_UNSET;
    }
}

static inline uint32_t om_attr_field(om_attr_kind kind) {
#define OM_ROW(kind, number, wire_type) [kind] = (number),
    static const uint8_t numbers[] = {OM_ATTR_FIELDS(OM_ROW)};
#undef OM_ROW
    return (unsigned)kind < OM_COUNT(numbers) ? numbers[kind] : 0;
}

static inline bool om_attr_holds_messages(om_attr_kind kind) {
    return kind == OM_ATTR_TENSOR || kind == OM_ATTR_GRAPH || kind >= OM_ATTR_TENSORS;
}

#endif
