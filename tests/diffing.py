"""Shared by the tests of `diff`: small pairs of models, written as text."""

import numpy as np
from onnx import numpy_helper

from helpers import parse, run

RANDOM = np.random.default_rng(0)
WEIGHTS = {name: RANDOM.standard_normal((8, 8), "f") / 2 for name in "uvw"}
WEIGHTS["b"] = RANDOM.standard_normal(8, "f")


def network(body, outputs="float[n, 8] y", opset=17, **changed):
    """`body` takes x, and may use the weights u, v, w and b."""
    model = parse(f"g (float[n, 8] x) => ({outputs}) {{ {body} }}", opset=opset)
    for name, weight in {**WEIGHTS, **changed}.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(weight), name))
    return model


def diff(save, model, reference, *arguments):
    paths = save(model, "model.onnx"), save(reference, "reference.onnx")
    return run("diff", *paths, "--format", "json", *arguments)


def values(result):
    return [difference["value"] for difference in result.json["differences"]]


def details(result, index=0):
    return "\n".join(detail["text"] for detail in result.json["differences"][index]["details"])
