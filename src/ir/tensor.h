// Tensors as views of the file. Their data is decoded only on request.
#ifndef OM_IR_TENSOR_H
#define OM_IR_TENSOR_H

#include "ir/type.h"

typedef struct om_external om_external;

typedef struct om_tensor {
    om_str name;   // an initializer is written under its value's name
    om_str source; // the TensorProto in the file; empty for a tensor that we made
    om_str raw;    // raw_data; `ptr` is NULL when the data is elsewhere
    const int64_t *dims;
    om_external *external;
    int32_t rank;
    om_elem elem;
    bool sparse; // `source` is a SparseTensorProto, and `dims` the dense shape
    bool edited; // `elem`, `dims` or `raw` differ from `source`
} om_tensor;

// A tensor's elements. Both arrays are filled: `ints` truncates and saturates floats.
typedef struct om_numbers {
    size_t count;
    const int64_t *ints;
    const double *reals;
} om_numbers;

// -1 for a negative dimension or an overflow.
int64_t om_tensor_count(const om_tensor *tensor);
// False for strings, complex, sub-16-bit floats, sparse, external or ill-sized data, and for more
// than `most` elements.
bool om_tensor_read(om_ctx *ctx, const om_tensor *tensor, size_t most, om_numbers *numbers);
// These convert as Cast does. `dims` is copied.
om_tensor *om_tensor_of_ints(om_ctx *ctx, om_elem elem, int32_t rank, const int64_t *dims,
                             const int64_t *ints);
om_tensor *om_tensor_of_reals(om_ctx *ctx, om_elem elem, int32_t rank, const int64_t *dims,
                              const double *reals);
// What Cast would give, or NULL where om_tensor_read would refuse either type.
om_tensor *om_tensor_cast(om_ctx *ctx, const om_tensor *tensor, om_elem elem, size_t most);

#endif
