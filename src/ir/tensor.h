// Tensors as views of the file. Their data is decoded only on request.
#ifndef OM_IR_TENSOR_H
#define OM_IR_TENSOR_H

#include "ir/type.h"

// Data in another file.
typedef struct om_external {
    om_str location;        // relative to the model's folder
    int64_t offset, length; // 0 and OM_EXTERNAL_UNSTATED by default
    const char *path;       // set once the file is known to be safe to read, and long enough
    bool foreign_keys;      // it has entries that ONNX does not define; clear this to drop them
} om_external;
enum { OM_EXTERNAL_UNSTATED = -1, OM_EXTERNAL_UNREADABLE = -2 };

typedef struct om_tensor {
    om_str name;   // an initializer is written under its value's name
    om_str source; // the TensorProto in the file; empty for a tensor that we made
    om_str raw;    // raw_data; `ptr` is NULL when the data is elsewhere
    const int64_t *dims;
    om_external *external;
    struct om_tensor *parts;        // of a sparse tensor: its values, then its indices
    const struct om_tensor *floats; // of a float16 tensor whose data is made from these on demand
    uint64_t entries;               // in the typed fields, such as float_data
    int32_t rank;
    om_elem elem;
    uint16_t lists; // 1 << number for each typed field that has entries
    bool uncounted; // `entries` is their size in bytes: counting would mean reading weights
    bool segmented; // it holds only a part of its data
    bool sparse;    // `source` is a SparseTensorProto, and `dims` the dense shape
    bool edited;    // `elem`, `dims` or `raw` differ from `source`; any `raw` replaces other data
} om_tensor;

// A tensor's elements. Both arrays are filled: `ints` truncates and saturates floats.
typedef struct om_numbers {
    size_t count;
    const int64_t *ints;
    const double *reals;
} om_numbers;

static inline bool om_tensor_is_external(const om_tensor *tensor) {
    return tensor->external && !(tensor->edited && tensor->raw.ptr);
}

// Whether ONNX or ONNX Runtime gives this key of external_data a meaning.
bool om_external_key_is_known(om_str key);

// An element type as the file has it. Numbers that an om_type has no room for all become one.
enum { OM_ELEM_OUT_OF_RANGE = 0xff };
static inline om_elem om_elem_of_wire(uint64_t number) {
    return (om_elem)((uint32_t)number < OM_ELEM_OUT_OF_RANGE ? number & 0xff
                                                             : OM_ELEM_OUT_OF_RANGE);
}

// These give NULL for a malformed TensorProto or SparseTensorProto.
om_tensor *om_tensor_parse(om_ctx *ctx, om_str source);
om_tensor *om_tensor_parse_sparse(om_ctx *ctx, om_str source);

// -1 for a negative dimension or an overflow.
int64_t om_tensor_count(const om_tensor *tensor);
// The size of its raw_data. -1 where the count is, and for strings and unknown types.
int64_t om_tensor_size(const om_tensor *tensor);
// The number of the typed field for `elem`, or 0; and how many entries the tensor needs there.
uint32_t om_elem_list(om_elem elem);
int64_t om_tensor_entries(const om_tensor *tensor);

// The data as raw_data would hold it, whichever field has it. False for strings, for sparse or
// ill-sized data, and for external data unless it is small.
bool om_tensor_bytes(om_ctx *ctx, const om_tensor *tensor, om_str *bytes);
// As many as om_tensor_count says.
bool om_tensor_strings(om_ctx *ctx, const om_tensor *tensor, const om_str **strings);
// False where om_tensor_bytes is, for complex numbers and floats under 16 bits, and for more than
// `most` elements.
bool om_tensor_read(om_ctx *ctx, const om_tensor *tensor, size_t most, om_numbers *numbers);
// These convert as Cast does. `dims` is copied. NULL for a type that om_tensor_read refuses.
om_tensor *om_tensor_of_ints(om_ctx *ctx, om_elem elem, int32_t rank, const int64_t *dims,
                             const int64_t *ints);
om_tensor *om_tensor_of_reals(om_ctx *ctx, om_elem elem, int32_t rank, const int64_t *dims,
                              const double *reals);
// What Cast would give, or NULL where om_tensor_read would refuse either type.
om_tensor *om_tensor_cast(om_ctx *ctx, const om_tensor *tensor, om_elem elem, size_t most);

#endif
