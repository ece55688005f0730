#!/usr/bin/env python3
"""Export the programs of tools/programs/ with tf2onnx, jax2onnx or skl2onnx, for score.py.

Each program is tried with random element types and opsets. Every export is kept if the framework
runs the program and the exporter writes a file. Those that onnx.checker and ONNX Runtime take are
named loads-*.
"""

import argparse
import importlib
import logging
import random
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from export_cases import Arrays, is_refused, write_data_set, write_facts

PROGRAMS = Path(__file__).resolve().parent / "programs"
ROWS = (7, 5, 10)
SKLEARN_MODULES = """calibration cluster compose cross_decomposition decomposition
    discriminant_analysis ensemble feature_selection gaussian_process impute linear_model multiclass
    multioutput naive_bayes neighbors neural_network pipeline preprocessing random_projection svm
    tree"""
# The model, and the function that gives its outputs in the framework.
Export = tuple[onnx.ModelProto, Callable[[Arrays], list[Any]]]


def make_input(name: str, dtype: str, rows: int, rng: np.random.Generator) -> Any:
    if name in "st":
        return rng.choice(["cat", "dog", "eel"], (rows, 6)).astype(object)
    if name == "i":
        return rng.integers(0, 5, (rows, 6), np.int32)
    if name == "X":
        return rng.uniform(0, 12, (rows, 4)).astype(dtype)
    shape = (rows, 6, 6, 3) if name == "im" else (rows, 6)
    return rng.uniform(0 if dtype == "uint8" else -9, 9, shape).astype(dtype)


def export_tensorflow(program: str, sample: Arrays, opset: int) -> Export:
    tf, tf2onnx, keras = map(importlib.import_module, ("tensorflow", "tf2onnx", "keras"))
    # Layers are made once, outside the traced function.
    scope = {"tf": tf, "L": keras.layers, **{k: tf.constant(v) for k, v in sample.items()}}
    if layer := re.match(r"L\..*?\)(?=\()", program):
        scope["layer"] = eval(layer[0], scope)
        program = program.replace(layer[0], "layer")
    eager = eval(f"lambda {', '.join(sample)}: {program}", scope)
    eager(*(scope[name] for name in sample))
    specs = [tf.TensorSpec((None, *v.shape[1:]), scope[k].dtype, k) for k, v in sample.items()]
    model, _ = tf2onnx.convert.from_function(tf.function(eager), specs, opset=opset)
    return model, lambda inputs: [np.asarray(eager(*map(tf.constant, inputs.values())))]


def export_jax(program: str, sample: Arrays, opset: int) -> Export:
    jax, jax2onnx = map(importlib.import_module, ("jax", "jax2onnx"))
    eager = eval(f"lambda {', '.join(sample)}: {program}", {"jax": jax, "jnp": jax.numpy})
    specs = [jax.ShapeDtypeStruct(("rows", *v.shape[1:]), v.dtype) for v in sample.values()]
    model = jax2onnx.to_onnx(eager, specs, opset=opset, input_names=list(sample))
    return model, lambda inputs: [np.asarray(eager(*map(jax.numpy.asarray, inputs.values())))]


def export_sklearn(program: str, sample: Arrays, opset: int) -> Export:
    scope: dict[str, Any] = {}
    for module in SKLEARN_MODULES.split():
        scope.update(vars(importlib.import_module(f"sklearn.{module}")))
    np.random.seed(0)  # Estimators draw from the global generator.
    steps = [eval(step, scope) for step in program.split(" | ")]
    estimator = scope["make_pipeline"](*steps) if len(steps) > 1 else steps[0]
    features = make_input("X", sample["X"].dtype, 60, np.random.default_rng(0))
    targets = 1 + features @ [0.3, 0.1, 0.2, 0.05]
    classifies = hasattr(estimator, "predict_proba")
    if classifies:
        targets = targets.argsort().argsort() // 20
    elif program.startswith("MultiOutput"):
        targets = np.stack([targets, -targets], 1)
    estimator.fit(features, targets)
    model = importlib.import_module("skl2onnx").to_onnx(
        estimator,
        features[:1],
        target_opset=opset,
        options={"zipmap": False} if classifies else None,
    )
    selects = hasattr(estimator, "get_support")
    methods = ["transform"] if selects else ["predict", "predict_proba", "transform"]
    methods = [method for method in methods if hasattr(estimator, method)][
        : len(model.graph.output)
    ]

    def run(inputs: Arrays) -> list[Any]:
        results = []
        for method, output in zip(methods, model.graph.output, strict=True):
            result, declared = getattr(estimator, method)(inputs["X"]), output.type.tensor_type
            # scikit-learn computes in double; the export's width and rank are its own choice.
            dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
            if result.dtype.kind == "f" and dtype.kind != "f" and (result % 1).any():
                dtype = np.dtype("float32")
            shape = (len(result), -1) if len(declared.shape.dim) == 2 else result.shape
            results.append(result.astype(dtype).reshape(shape))
        return results

    return model, run


FRAMEWORKS = {
    "tensorflow": (export_tensorflow, "float32 float32 float64 float16 int32 int64 uint8", 11, 18),
    "jax": (export_jax, "float32 float16 int32 int32 int8 uint8 uint8", 21, 23),
    "sklearn": (export_sklearn, "float32 float64 float64 int64 int64", 13, 21),
}


def write_case(folder: Path, framework: str, program: str) -> None:
    export, dtypes, oldest, newest = FRAMEWORKS[framework]
    chooser = random.Random(folder.name)
    dtype, opset = chooser.choice(dtypes.split()), chooser.randint(oldest, newest)
    names = sorted(set(re.findall(r"\b(?:im|[xyist])\b(?!=)", re.sub('".*?"', "", program))))
    rng = np.random.default_rng(chooser.getrandbits(32))
    data = [{name: make_input(name, dtype, rows, rng) for name in names or "X"} for rows in ROWS]
    model, run = export(program, data[0], opset)
    results = [run(inputs) for inputs in data]
    if not all(np.isfinite(r).all() for rs in results for r in rs if r.dtype.kind == "f"):
        raise ValueError("the scorer compares finite numbers")
    for index, (inputs, outputs) in enumerate(zip(data, results, strict=True)):
        write_data_set(folder, index, {v.name: inputs[v.name] for v in model.graph.input}, outputs)
    onnx.save(model, folder / "model.onnx")
    tolerance = 2e-2 if dtype == "float16" else 1e-3
    write_facts(folder, tolerance, source=program, dtype=dtype, kind=framework)
    if not is_refused(folder / "model.onnx"):
        folder.rename(folder.with_name(f"loads-{folder.name}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=FRAMEWORKS)
    parser.add_argument("out", type=Path, help="the folder to add cases to")
    parser.add_argument("--tries", type=int, default=3, help="for each program")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--programs", type=Path, metavar="FILE", help="other programs")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    text = (args.programs or PROGRAMS / f"{args.framework}.txt").read_text()
    programs = [line for line in text.splitlines() if not line.startswith("#")]
    for number, program in enumerate(programs):
        for attempt in range(args.tries):
            folder = args.out / f"{args.framework}-s{args.seed}-p{number:03}-{attempt}"
            try:
                write_case(folder, args.framework, program)
            except Exception as error:
                print(f"{folder.name}: {type(error).__name__}: {str(error)[:80]!r}")


if __name__ == "__main__":
    main()
