"""Scores `onnxmend diff` on seeded pairs whose culprit is known.

Each pair is a small PyTorch network, exported, with one node edited at random. Then one side is
renamed, optimized, exported another way, converted to float16 or quantized. diff is right if its
first difference is the edited node, or the node that it was fused into.
"""

import argparse
import copy
import json
import random
import subprocess
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from diff_networks import NETWORKS, export
from onnx import numpy_helper

Model = onnx.ModelProto
Node = onnx.NodeProto

OTHER_OPERATOR = {
    "Relu": "Elu",
    "Tanh": "Softsign",
    "Sigmoid": "HardSigmoid",
    "Add": "Sub",
    "Sub": "Add",
    "Sin": "Cos",
    "Erf": "Tanh",
    "ReduceMean": "ReduceMax",
    "GlobalAveragePool": "GlobalMaxPool",
}
OTHER_SETTING = {
    ("Softmax", "axis"): -2,
    ("LayerNormalization", "epsilon"): 0.02,
    ("InstanceNormalization", "epsilon"): 0.02,
    ("BatchNormalization", "epsilon"): 0.05,
    ("LeakyRelu", "alpha"): 0.3,
    ("HardSigmoid", "alpha"): 0.25,
    ("Resize", "coordinate_transformation_mode"): "align_corners",
    ("AveragePool", "count_include_pad"): 0,
    ("Pad", "mode"): "edge",
    ("GRU", "linear_before_reset"): 0,
    ("Gemm", "beta"): 0.5,
    ("DepthToSpace", "mode"): "DCR",
}


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def nodes(model: Model) -> list[Node]:
    return [node for graph in graphs(model.graph) for node in graph.node]


def edit_weight(weight: np.ndarray, chance: random.Random) -> np.ndarray:
    one = weight.copy()
    one.flat[chance.randrange(weight.size)] += 1.5
    edits = [weight * 1.25, one]
    if weight.ndim and weight.size > 1:
        edits.append(np.flip(weight, chance.randrange(weight.ndim)))
    if weight.ndim == 2 and weight.shape[0] == weight.shape[1]:
        edits.append(weight.T)
    return np.asarray(chance.choice(edits), weight.dtype)


def edit(model: Model, chance: random.Random) -> Node | None:
    """Edits a random node, if it can."""
    node = chance.choice(nodes(model))
    constants = {t.name: t for graph in graphs(model.graph) for t in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in nodes(model) if n.op_type == "Constant"}
    weights = [i for i, name in enumerate(node.input) if name in constants]
    weights = [i for i in weights if constants[node.input[i]].data_type == onnx.TensorProto.FLOAT]
    settings = [a for a in node.attribute if (node.op_type, a.name) in OTHER_SETTING]
    if settings and (not weights or chance.random() < 0.6):
        name = settings[0].name
        settings[0].CopyFrom(onnx.helper.make_attribute(name, OTHER_SETTING[node.op_type, name]))
    elif weights:
        index = chance.choice(weights)
        weight = edit_weight(numpy_helper.to_array(constants[node.input[index]]), chance)
        node.input[index] += "_"
        model.graph.initializer.append(numpy_helper.from_array(weight, node.input[index]))
    elif node.op_type in OTHER_OPERATOR:
        node.op_type = OTHER_OPERATOR[node.op_type]
    else:
        return None
    return node


def rename(model: Model) -> dict[str, str]:
    ports = {"", *(port.name for port in [*model.graph.input, *model.graph.output])}
    names: dict[str, str] = {}

    def new(name: str) -> str:
        return name if name in ports else names.setdefault(name, f"t{len(names)}")

    for graph in graphs(model.graph):
        for part in [*graph.input, *graph.output, *graph.value_info, *graph.initializer]:
            part.name = new(part.name)
        for node in graph.node:
            node.name = ""
            node.input[:], node.output[:] = map(new, list(node.input)), map(new, list(node.output))
    return names


def session(model: Model, optimized: Path | None = None) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(optimized or "")
    return ort.InferenceSession(model.SerializeToString(), options)


def optimize(model: Model, scratch: Path) -> Model:
    session(model, scratch)
    return onnx.load(scratch)


def slim(model: Model, _: Path) -> Model:
    import onnxslim

    slimmed: Model = onnxslim.slim(copy.deepcopy(model))
    return slimmed


def halve(model: Model, _: Path) -> Model:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    halved: Model = convert_float_to_float16(copy.deepcopy(model), keep_io_types=True)
    return halved


def quantize(model: Model, scratch: Path) -> Model:
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(copy.deepcopy(model), scratch, op_types_to_quantize=["MatMul"])
    return onnx.load(scratch)


Change = Callable[[Model, Path], Model]
# What is done to the edited model and to the reference, and the tolerance that this needs.
KINDS: dict[str, tuple[Change | None, Change | None, float]] = {
    "edited": (None, None, 0),
    "optimized": (optimize, None, 0),
    "slimmed": (slim, None, 0),
    "reference optimized": (None, optimize, 0),
    "other export": (None, None, 0),
    "float16": (halve, None, 0.02),
    "quantized": (quantize, None, 0.1),
}


def survivors(edited: Model, final: Model, culprit: Node) -> set[str]:
    """The culprit's results, or else the nearest after them, and the new values that lead to those."""
    makers = {name: node for node in nodes(final) for name in node.output}
    old = {name for node in nodes(edited) for name in node.output}
    pending, found = list(culprit.output), set()
    for name in pending:
        if name in makers:
            found.add(name)
        else:
            pending += [out for node in nodes(edited) if name in node.input for out in node.output]
    for name in (pending := list(found)):
        fresh = [new for new in makers[name].input if new in makers and new not in old | found]
        found.update(fresh)
        pending += fresh
    return found


def make_pair(folder: Path, exports: list[Model], kind: str, chance: random.Random) -> set[str]:
    """Writes the pair and its inputs, and returns the values that count as right; or none."""
    first = chance.randrange(len(exports))
    model = copy.deepcopy(exports[first])
    reference = exports[first - 1 if kind == "other export" else first]
    change, change_reference, tolerance = KINDS[kind]
    culprit = edit(model, chance)
    if not culprit:
        return set()
    dims = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
    inputs = {"x": np.random.default_rng(0).standard_normal(dims, np.float32)}
    try:
        got, expected = (session(m).run(None, inputs)[0] for m in (model, reference))
        if np.allclose(got, expected, *[3 * max(tolerance, 1e-3)] * 2):
            return set()
        final = change(model, folder / "model.onnx") if change else model
        session(final).run(None, inputs)
    except Exception:  # the edit or the tool broke the model
        return set()
    right = survivors(model, final, culprit)
    if chance.random() < 0.5:
        names = rename(final)
        right = {names.get(name, name) for name in right}
    onnx.save(final, folder / "model.onnx")
    path = folder / "original.onnx"
    onnx.save(change_reference(reference, path) if change_reference else reference, path)
    np.savez(folder / "inputs.npz", x=inputs["x"])
    return right


def named(tool: str, folder: Path, tolerance: float) -> list[str]:
    command = [tool, "diff", folder / "model.onnx", folder / "original.onnx", "--format", "json"]
    command += ["--data", folder / "inputs.npz"]
    command += [f"--rtol={tolerance}", f"--atol={tolerance}"] if tolerance else []
    report = json.loads(subprocess.run(command, capture_output=True).stdout)
    return [difference["value"] for difference in report.get("differences", [])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the exports and pairs, which are reused")
    parser.add_argument("--tool", default="build/onnxmend")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=3, help="pairs for each network and kind")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    ort.set_default_logger_severity(4)
    tried: Counter[str] = Counter()
    right: Counter[str] = Counter()
    alone = 0
    for network in NETWORKS:
        exports = export(network, args.folder)
        for kind, number in ((k, n) for k in KINDS for n in range(args.each)):
            folder = args.folder / f"{args.seed}-{network}-{kind.replace(' ', '-')}-{number}"
            chance, answer = random.Random(folder.name), folder / "culprits.json"
            if not answer.exists():
                folder.mkdir(exist_ok=True)
                pairs = (make_pair(folder, exports, kind, chance) for _ in range(40))
                answer.write_text(json.dumps(sorted(next(filter(None, pairs), []))))
            if not (culprits := json.loads(answer.read_text())):
                continue
            values = named(args.tool, folder, KINDS[kind][2])
            tried[kind] += 1
            if values and values[0] in culprits:
                right[kind] += 1
                alone += len(values) == 1
            if len(values) != 1 or values[0] not in culprits:
                print(f"{folder.name}: named {values}; right are {culprits}")
    for kind in KINDS:
        print(f"{kind}: {right[kind]} of {tried[kind]}")
    print(f"all: {right.total()} of {tried.total()}; {alone} with no other place named")


if __name__ == "__main__":
    main()
