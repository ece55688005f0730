// PaddlePaddle's converter.
#include "exporters/exporter.h"

const om_exporter om_paddle2onnx = {
    .name = "paddle2onnx",
    .framework = "PaddlePaddle",
    .producer = "PaddlePaddle",
    .graphs = {"*PaddlePaddle*", "*paddle-onnx*"},
    .cast = "paddle.cast",
};
