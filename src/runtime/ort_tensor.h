// Tensors on their way into and out of ONNX Runtime.
#ifndef OM_RUNTIME_ORT_TENSOR_H
#define OM_RUNTIME_ORT_TENSOR_H

#include "data/datum.h"
#include "runtime/ort_api.h"

// The runtime's number for an element type.
int om_ort_elem(om_elem elem);
// It points into `value`.
const om_datum *om_ort_tensor(const om_ort_api *api, om_ctx *ctx, void *value);
// `value` has the tensor's type and shape.
void om_ort_fill(const om_ort_api *api, om_ctx *ctx, void *value, const om_datum *tensor);

#endif
