#!/usr/bin/env python3
"""Score onnxmend on float16 models, as a device with real float16 would run them.

ONNX Runtime's CPU provider computes most float16 operators in float32, which hides overflow. The
judge here computes each node in float32, as a GPU kernel accumulates, and rounds its float16
results.

Jobs:
  verify   `verify model.onnx --data` fails exactly where the judge does
  repair   `fix model.onnx --data`, on the broken cases whose constants survived
  convert  `fix original.onnx --half --data`
  blind    `fix original.onnx --half`, with no data

The last data set is never shown to `fix`. "In float32" counts the results of nodes other than
Casts and constants, over the right models: undoing the conversion is no repair.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper
from score import (
    Case,
    call,
    common_arguments,
    compare,
    data_options,
    fault_in,
    open_session,
    opened,
    select,
    tensors,
)

HALF, FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT


def typed(path: Path) -> onnx.ModelProto:
    model = onnx.inliner.inline_local_functions(onnx.load(path))
    # Converters leave stale declarations; only those of operators without a schema are needed.
    custom = {name for node in model.graph.node if node.domain for name in node.output}
    needed = [value for value in model.graph.value_info if value.name in custom]
    del model.graph.value_info[:]
    model.graph.value_info.extend(needed)
    return onnx.shape_inference.infer_shapes(model)


def types_in(graph: onnx.GraphProto) -> dict[str, int]:
    return {
        v.name: v.type.tensor_type.elem_type
        for v in [*graph.input, *graph.output, *graph.value_info]
    }


def widen_tensor(tensor: TensorProto) -> None:
    if tensor.data_type == HALF:
        tensor.CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name)
        )


def widen(graph: onnx.GraphProto) -> None:
    """Make the graph float32, with a Cast to float16 and back after each node that gave float16."""
    types = types_in(graph)
    for value in [*graph.input, *graph.output, *graph.value_info]:
        if types[value.name] == HALF:
            value.type.tensor_type.elem_type = FLOAT
    for tensor in graph.initializer:
        widen_tensor(tensor)
    nodes = []
    for node in graph.node:
        nodes.append(node)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                widen(attribute.g)
            elif attribute.HasField("t"):
                widen_tensor(attribute.t)
            elif attribute.name in ("to", "dtype") and attribute.i == HALF:
                attribute.i = FLOAT
        for i, name in enumerate(node.output):
            if name and types[name] == HALF:
                node.output[i] = name + "/exact"
                nodes.append(helper.make_node("Cast", [name + "/exact"], [name + "/half"], to=HALF))
                nodes.append(helper.make_node("Cast", [name + "/half"], [name], to=FLOAT))
    del graph.node[:]
    graph.node.extend(nodes)


def run_in_half(path: Path, folder: Path, case: Case) -> None:
    model = typed(path)
    declared = [
        helper.tensor_dtype_to_np_dtype(v.type.tensor_type.elem_type) for v in model.graph.output
    ]
    widen(model.graph)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options)
    for data in sorted(folder.glob("test_data_set_*")):
        inputs = tensors(data, "input")
        for tensor in inputs:
            widen_tensor(tensor)
        results = session.run(None, {t.name: numpy_helper.to_array(t) for t in inputs})
        for got, dtype, want in zip(results, declared, tensors(data, "output"), strict=True):
            compare(got.astype(dtype), numpy_helper.to_array(want), case)


def load_and_run_in_half(path: Path, folder: Path, case: Case) -> None:
    onnx.checker.check_model(str(path), full_check=True)
    open_session(path, ort.GraphOptimizationLevel.ORT_ENABLE_ALL)
    run_in_half(path, folder, case)


def result_types(path: Path) -> Counter[int]:
    graph = typed(path).graph
    types = types_in(graph)
    computing = [node for node in graph.node if node.op_type not in ("Cast", "Constant")]
    return Counter(types.get(node.output[0], 0) for node in computing)


def score(folder: Path, job: str, tool: str, fixed: Path) -> tuple[str, str] | None:
    """The outcome and its detail, or None if the job does not apply to this case."""
    case = json.loads((folder / "case.json").read_text())
    model, original, sets = (
        folder / "model.onnx",
        folder / "original.onnx",
        sorted(folder.glob("test_data_set_*")),
    )
    broken = fault_in(model, folder, case, run_in_half)
    if job == "verify":
        status = call(tool, "verify", model, *data_options(sets, case))[0]
        if status == int(bool(broken)):
            return "right", ""
        return ("silent", broken) if status == 0 else ("refused", f"exit {status}")
    if not (broken and case["decidable"] if job == "repair" else original.exists()):
        return None
    source = [model] if job == "repair" else [original, "--half"]
    fixed.unlink(missing_ok=True)
    data = data_options([] if job == "blind" else sets[:-1], case)
    status, report = call(tool, "fix", *source, "-o", fixed, "--format", "json", *data)
    if status != 0:
        return "refused", f"exit {status}"
    if fault := fault_in(fixed, folder, case, load_and_run_in_half):
        return "flagged" if json.loads(report)["grade"] in ("guess", "lossy") else "silent", fault
    return "right", ""


def main() -> int:
    parser = common_arguments(__doc__)
    parser.add_argument("--job", choices=["verify", "repair", "convert", "blind"], required=True)
    parser.add_argument("--max-silent", type=float, default=100, metavar="PERCENT")
    parser.add_argument("--max-float32", type=float, default=100, metavar="PERCENT")
    args = parser.parse_args()
    outcomes: Counter[str] = Counter()
    results: Counter[int] = Counter()
    with opened(args.corpus) as (corpus, scratch):
        for folder in select(corpus, args.only or ["half-*"], False):
            if not (scored := score(folder, args.job, args.tool, scratch / "fixed.onnx")):
                continue
            outcomes[scored[0]] += 1
            if scored[0] != "right":
                print(f"{scored[0]:8} {folder.name} {scored[1]}")
            elif args.job != "verify":
                results += result_types(scratch / "fixed.onnx")
    right, silent = (100 * outcomes[outcome] / outcomes.total() for outcome in ("right", "silent"))
    wide = 100 * results[FLOAT] / max(1, results[FLOAT] + results[HALF])
    share = f", {wide:.0f}% in float32" if results else ""
    print(
        f"{args.job}, {outcomes.total()} cases: {right:.1f}% right, "
        f"{silent:.1f}% silently wrong{share}"
    )
    return int(right < args.min_right or silent > args.max_silent or wide > args.max_float32)


if __name__ == "__main__":
    sys.exit(main())
