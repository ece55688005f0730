// The converter for JAX, Flax and Equinox.
#include "exporters/exporter.h"

const om_exporter om_jax2onnx = {
    .name = "jax2onnx",
    .framework = "JAX",
    .producer = "jax2onnx",
    .graphs = {"*jax_model*"},
    .cast = ".astype()",
    .name_axes = "name these axes in the inputs of to_onnx, as in (\"B\", 8)",
};
