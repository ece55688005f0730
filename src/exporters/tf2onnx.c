// tf2onnx, which also stands behind Keras's model.export(format="onnx").
#include "exporters/exporter.h"

const om_exporter om_tf2onnx = {
    .name = "tf2onnx",
    .framework = "TensorFlow",
    .producer = "tf2onnx",
    .graphs = {"*tf2onnx*"},
    .outputs = {"*:0"},
    .cast = "tf.cast",
};
