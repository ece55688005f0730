"""Shared by the tests of float16. The judge is onnx.reference, which really rounds."""

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from helpers import parse

RMS_NORM = """
    squares = Mul(h, h)
    mean = ReduceMean<axes = [-1]>(squares)
    root = Sqrt(mean)
    normal = Div(h, root)
"""


def noise(*shape, scale=1.0, seed=0):
    return (np.random.default_rng(seed).normal(size=shape) * scale).astype("f")


def build(text, opset=17, **weights):
    """Parse a model, name each node after its result, and add the weights."""
    model = parse(text, opset)
    for node in model.graph.node:
        node.name = node.output[0]
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def both(body, result, shape="[4, 8]", to=onnx.TensorProto.FLOAT16, **weights):
    """`body` leads from `a` to `result`. Returns it in float32, and in 16 bits inside."""
    head = f"g (float{shape} x) => (float{shape} y)"
    wide = build(f"{head} {{ a = Identity(x) {body} y = Identity({result}) }}", **weights)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(to)
    with np.errstate(over="ignore"):
        weights = {k: v.astype(dtype) if v.dtype == "f" else v for k, v in weights.items()}
    text = f"{head} {{ a = Cast<to = {to}>(x) {body} y = Cast<to = 1>({result}) }}"
    return wide, build(text, **weights)


def on_device(model, **inputs):
    """The first output, with every float16 result stored as float16."""
    model = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, inputs)[0]


def distance(got, want):
    """Relative L2; infinite for NaN."""
    with np.errstate(all="ignore"):
        error = np.linalg.norm(got.astype("d") - want) / np.linalg.norm(want.astype("d"))
    return error if np.isfinite(error) else np.inf


def data(folder, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return "--data", folder / "data.npz"


def kept(result):
    return {node for group in result.json["half"]["kept"] for node in group["nodes"]}
