// Finds ONNX Runtime's shared library without loading it.
#ifndef OM_RUNTIME_LOCATE_H
#define OM_RUNTIME_LOCATE_H

#include "run/options.h"

#define OM_ORT_ADVICE                                                                              \
    "get it with `pip install onnxruntime`, or set ONNXMEND_ORT_LIBRARY to the path of "           \
    "its shared library"

// An absolute path. Fails with advice if there is none.
const char *om_ort_library(om_ctx *ctx, const om_options *options);
// The version of the ONNX Runtime that is installed, found without loading it; or NULL.
const char *om_ort_installed_version(om_ctx *ctx, const om_options *options);

#endif
