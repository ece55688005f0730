#!/usr/bin/env python3
"""Score `onnxmend fix --target` and `fix --opset` with the real runtime as the judge.

    pip install --no-deps openvino opencv-python-headless
    pip install --no-deps tensorrt-rtx-cu13-libs tensorrt-rtx-cu13-bindings

--no-deps leaves out OpenVINO's telemetry. TensorRT-RTX parses a model and builds its engine without
a GPU but cannot run it, so there ONNX Runtime supplies the numbers.

Outcomes:
  right    fix exits with 0, and the runtime gives the expected values
  refused  fix exits with 1, and the runtime does not take the model as it was
  alarm    fix exits with 1, though the runtime gives the expected values on the model as it was
  flagged  fix exits with 0 and the result is wrong, but was graded "guess" or "lossy"
  silent   fix exits with 0, and the runtime refuses the result or gives other values
  crashed  any other exit status
"""

import importlib
import json
import os
import sys
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper
from score import Case, call, common_arguments, fault_in, opened, select, tensors

Feed = dict[str, np.ndarray]
Runner = Callable[[Feed], list[Any]]


def load_ort(path: str, feeds: list[Feed], outputs: list[str]) -> Runner:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    return partial(ort.InferenceSession(path, options).run, outputs)


def load_at_opset(opset: int, path: str, feeds: list[Feed], outputs: list[str]) -> Runner:
    onnx.checker.check_model(path, full_check=True)
    if (found := {i.domain: i.version for i in onnx.load(path).opset_import}[""]) != opset:
        raise ValueError(f"the opset is {found}")
    return load_ort(path, feeds, outputs)


@cache
def openvino_core() -> Any:
    return importlib.import_module("openvino").Core()


def load_openvino(path: str, feeds: list[Feed], outputs: list[str]) -> Runner:
    model = openvino_core().compile_model(
        path, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    )
    used = {name for port in model.inputs for name in port.get_names()}
    return lambda feed: list(
        model({name: value for name, value in feed.items() if name in used}).values()
    )


def load_opencv(path: str, feeds: list[Feed], outputs: list[str]) -> Runner:
    net = importlib.import_module("cv2").dnn.readNetFromONNX(path)

    def run(feed: Feed) -> list[Any]:
        for name, value in feed.items():
            net.setInput(value, name)
        return [np.array(value) for value in net.forward(outputs)]

    return run


@cache
def tensorrt_rtx() -> tuple[Any, Any, Any, list[str]]:
    """The module, a logger, a builder, and the errors that the logger has heard."""
    importlib.import_module("tensorrt_rtx_libs")  # loads the shared libraries
    trt = importlib.import_module("tensorrt_rtx_bindings")
    errors: list[str] = []

    def log(self: Any, severity: Any, message: str) -> None:
        if severity == trt.ILogger.Severity.ERROR:
            errors.append(message)

    logger = type("Logger", (trt.ILogger,), {"log": log})()
    return trt, logger, trt.Builder(logger), errors


def build_engine(path: str, feeds: list[Feed]) -> None:
    trt, logger, builder, errors = tensorrt_rtx()
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(path):
        raise ValueError(str(parser.get_error(0)).replace("\n", " "))
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    for tensor in map(network.get_input, range(network.num_inputs)):
        if tensor.is_shape_tensor:
            seen = np.array([feed[tensor.name].ravel() for feed in feeds])
            profile.set_shape_input(
                tensor.name, seen.min(0).tolist(), seen[0].tolist(), seen.max(0).tolist()
            )
        elif -1 in tuple(tensor.shape):
            seen = np.array([feed[tensor.name].shape for feed in feeds])
            profile.set_shape(
                tensor.name, seen.min(0).tolist(), seen[0].tolist(), seen.max(0).tolist()
            )
    config.add_optimization_profile(profile)
    errors.clear()
    if builder.build_serialized_network(network, config) is None:
        raise ValueError(" ".join(["it parses, but no engine is built:", *errors[:2]]))


def load_tensorrt_rtx(path: str, feeds: list[Feed], outputs: list[str]) -> Runner:
    build_engine(path, feeds)
    return load_ort(path, feeds, outputs)


LOADERS = {"openvino": load_openvino, "opencv": load_opencv, "tensorrt-rtx": load_tensorrt_rtx}


def run_on(load: Callable[..., Runner], model: Path, folder: Path, case: Case) -> None:
    """Runtimes differ in element types and in axes of size 1, so only the values are compared."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    sets = sorted(folder.glob("test_data_set_*"))
    feeds = [
        {t.name: numpy_helper.to_array(t).copy() for t in tensors(data, "input")} for data in sets
    ]
    run = load(str(model), feeds, [output.name for output in onnx.load(model).graph.output])
    for data, feed in zip(sets, feeds, strict=True):
        for result, tensor in zip(run(feed), tensors(data, "output"), strict=True):
            got, want = (
                np.squeeze(result).astype(float),
                numpy_helper.to_array(tensor).squeeze().astype(float),
            )
            if got.shape != want.shape or not np.allclose(
                got, want, case["rtol"], case["atol"], equal_nan=True
            ):
                raise ValueError("output values differ")


def score(folder: Path, target: str, tool: str, fixed: Path) -> tuple[bool, str, str]:
    """Whether the model was right as it was, the outcome, and its detail."""
    case, model = json.loads((folder / "case.json").read_text()), folder / "model.onnx"
    judge = partial(
        run_on, partial(load_at_opset, int(target)) if target.isdigit() else LOADERS[target]
    )
    before = fault_in(model, folder, case, judge)
    fixed.unlink(missing_ok=True)
    option = "--opset" if target.isdigit() else "--target"
    status, report = call(tool, "fix", model, "-o", fixed, "--format", "json", option, target)
    if status != 0:
        return not before, "crashed" if status != 1 else "refused" if before else "alarm", before
    if fault := fault_in(fixed, folder, case, judge):
        return (
            not before,
            "flagged" if json.loads(report)["grade"] in ("guess", "lossy") else "silent",
            fault,
        )
    return not before, "right", ""


def main() -> int:
    parser = common_arguments(__doc__)
    parser.add_argument(
        "--target", required=True, help=f"{', '.join(LOADERS)}, or an opset's number"
    )
    parser.add_argument("--max-silent", type=float, default=100, metavar="PERCENT")
    args = parser.parse_args()
    with opened(args.corpus) as (corpus, scratch):
        folders = select(corpus, args.only or ["*"], False)
        results = {
            f.name: score(f, args.target, args.tool, scratch / "fixed.onnx") for f in folders
        }
    for name, (_, outcome, detail) in results.items():
        if outcome != "right":
            print(f"{outcome:8} {name} {detail}")
    count = Counter(outcome for _, outcome, _ in results.values())
    right, silent = (100 * count[outcome] / len(results) for outcome in ("right", "silent"))
    print(
        f"{args.target}, {len(results)} cases: "
        f"{sum(r[0] for r in results.values())} right as they were, "
        f"{count['right']} after fix ({right:.1f}%), {silent:.1f}% silently wrong, "
        f"{count['alarm']} false alarms, {count['crashed']} crashed"
    )
    return int(
        right < args.min_right or silent > args.max_silent or count["alarm"] + count["crashed"] > 0
    )


if __name__ == "__main__":
    sys.exit(main())
