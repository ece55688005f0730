// scikit-learn's converter.
#include "exporters/exporter.h"

const om_exporter om_skl2onnx = {
    .name = "skl2onnx",
    .framework = "scikit-learn",
    .producer = "skl2onnx",
    .graphs = {"ONNX(*"},
    .outputs = {"variable", "output_probability"},
    .cast = ".astype() and the same type in initial_types",
};
