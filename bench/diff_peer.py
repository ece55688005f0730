"""Compares every value of a pair with Polygraphy, as its `--onnx-outputs mark all` does."""

import sys

import numpy as np
from polygraphy import constants
from polygraphy.backend.onnx import BytesFromOnnx, ModifyOutputs, OnnxFromPath
from polygraphy.backend.onnxrt import OnnxrtRunner, SessionFromOnnx
from polygraphy.comparator import Comparator, CompareFunc


def runner(path: str) -> OnnxrtRunner:
    marked = ModifyOutputs(OnnxFromPath(path), outputs=constants.MARK_ALL)
    return OnnxrtRunner(SessionFromOnnx(BytesFromOnnx(marked)), name=path)


if __name__ == "__main__":
    model, reference, inputs = sys.argv[1:]
    results = Comparator.run([runner(model), runner(reference)], [dict(np.load(inputs))])
    Comparator.compare_accuracy(results, compare_func=CompareFunc.simple(rtol=1e-3, atol=1e-4))
