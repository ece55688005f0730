// mxnet.onnx.export_model, which names no producer.
#include "exporters/exporter.h"

const om_exporter om_mxnet = {
    .name = "MXNet",
    .framework = "MXNet",
    .producer = "mxnet",
    .graphs = {"*mxnet_converted_model*"},
    .cast = ".astype()",
};
