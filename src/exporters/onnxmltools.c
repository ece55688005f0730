// The converter for LightGBM, XGBoost, CatBoost and Spark ML.
#include "exporters/exporter.h"

const om_exporter om_onnxmltools = {
    .name = "onnxmltools",
    .framework = "onnxmltools",
    .producer = "OnnxMLTools",
    .cast = "the types in initial_types",
};
