"""Scores `onnxmend diff` on seeded pairs whose culprit is known.

Each pair is a small exported network with one or two nodes edited at random. Then one side is
renamed, optimized, exported another way, cut into functions, converted to float16 or quantized.
diff is right if its first differences are the edited nodes, or those that they were fused into.
"""

import argparse
import copy
import json
import logging
import random
import subprocess
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnxruntime import quantization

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
    "Mul": "Add",
    "Sqrt": "Identity",
    "Neg": "Identity",
    "Gelu": "Relu",
    "Softmax": "LogSoftmax",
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
    ("Gemm", "transB"): 0,
    ("Conv", "pads"): [0, 0, 2, 2],
    ("MaxPool", "pads"): [0, 0, 2, 2],
    ("GridSample", "align_corners"): 1,
    ("RMSNormalization", "epsilon"): 0.02,
    ("Attention", "is_causal"): 0,
}


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def nodes(model: Model) -> list[Node]:
    in_functions = [node for function in model.functions for node in function.node]
    return [node for graph in graphs(model.graph) for node in graph.node] + in_functions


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
    elif node.op_type in ("Concat", "Sub", "Div") and chance.random() < 0.5:
        node.input.reverse()
    elif node.op_type == "Transpose" and node.attribute:
        node.attribute[0].ints[-2:] = node.attribute[0].ints[:-3:-1]
    elif node.op_type in ("Relu", "Tanh", "Sigmoid") and chance.random() < 0.4:
        node.op_type = "Identity"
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
    options.log_severity_level = 4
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
    quantization.quantize_dynamic(copy.deepcopy(model), scratch, op_types_to_quantize=["MatMul"])
    return onnx.load(scratch)


def quantize_in(form: str, model: Model, network: "Network", scratch: Path) -> Model:
    left, types = [network.inputs], ["MatMul", "Conv"]
    if form == "dynamic":
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_dynamic(copy.deepcopy(model), scratch, types, weight_type=unsigned)
    else:
        reader = SimpleNamespace(get_next=lambda: left.pop() if left else None)
        layout = quantization.QuantFormat[form]
        quantization.quantize_static(copy.deepcopy(model), scratch, reader, layout, types)
    return onnx.load(scratch)


def plant_outlier(model: Model, chance: random.Random) -> Node | None:
    """Scales one channel of a product's input, and its weights the other way."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    layers = [
        n for n in model.graph.node if n.op_type in ("MatMul", "Conv") and n.input[1] in weights
    ]
    if not layers:
        return None
    node = chance.choice(layers)
    weight = numpy_helper.to_array(weights[node.input[1]])
    axis = int(node.op_type == "Conv")
    factors = np.ones(weight.shape[axis], np.float32)
    factors[chance.randrange(factors.size)] = chance.choice([400, 1 / 400])
    factors = factors.reshape(-1, *[1] * (weight.ndim - 2))
    arrays = {"factors": factors, "evened": weight / (factors if axis else factors[:, None])}
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in arrays.items())
    scaling = helper.make_node("Mul", [node.input[0], "factors"], ["loud"], "scaling")
    node.input[:2] = ["loud", "evened"]
    position = list(model.graph.node).index(node)
    model.graph.node.insert(position, scaling)
    planted: Node = model.graph.node[position + 1]
    return planted


def outline(model: Model, _: Path) -> Model:
    """Each run of seven nodes becomes a function."""
    model = copy.deepcopy(model)
    all_nodes, calls = list(model.graph.node), []
    if len(all_nodes) < len(nodes(model)):
        return model
    for start in range(0, len(all_nodes), 7):
        part = all_nodes[start : start + 7]
        made = [name for node in part for name in node.output]
        later = {name for node in all_nodes[start + 7 :] for name in node.input}
        later |= {output.name for output in model.graph.output}
        inputs = sorted({name for node in part for name in node.input} - {"", *made})
        outputs, name = [name for name in made if name and name in later], f"Part{start}"
        imports = model.opset_import
        model.functions.append(helper.make_function("parts", name, inputs, outputs, part, imports))
        calls.append(helper.make_node(name, inputs, outputs, domain="parts"))
    del model.graph.node[:], model.graph.value_info[:]
    model.graph.node.extend(calls)
    model.opset_import.add(domain="parts", version=1)
    model.ir_version = max(model.ir_version, 8)
    return model


@dataclass
class Kind:
    change: Callable[[Model, Path], Model] | None = None  # of the edited model
    change_reference: Callable[[Model, Path], Model] | None = None
    tolerance: float = 0
    edits: int = 1
    form: str = ""  # of quantizing; then an outlier takes the place of the edit


KINDS = {
    "edited": Kind(),
    "two edits": Kind(edits=2),
    "optimized": Kind(optimize),
    "slimmed": Kind(slim),
    "reference optimized": Kind(None, optimize),
    "other export": Kind(),
    "functions": Kind(outline),
    "float16": Kind(halve, tolerance=0.02),
    "quantized": Kind(quantize, tolerance=0.1),
    "outlier, dynamic": Kind(tolerance=0.05, form="dynamic"),
    "outlier, QDQ": Kind(tolerance=0.05, form="QDQ"),
    "outlier, QOperator": Kind(tolerance=0.05, form="QOperator"),
}


@dataclass
class Network:
    name: str
    exports: list[Model]
    inputs: dict[str, np.ndarray]


def exported(folder: Path) -> Iterator[Network]:
    from diff_networks import NETWORKS, export

    for name, (_, shape, _) in NETWORKS.items():
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        yield Network(name, export(name, folder), {"x": x})


def read(path: Path) -> Network:
    model = onnx.load(path)
    files = sorted(path.parent.glob("test_data_set_0/input_*.pb"))
    arrays = [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
    names = [port.name for port in model.graph.input]
    return Network(path.parent.name, [model], dict(zip(names, arrays, strict=False)))


def survivors(edited: Model, final: Model, culprit: Node) -> set[str]:
    """The culprit's results or the nearest after them, and the new values that lead to those."""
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


def differ(model: Model, other: Model, network: Network, tolerance: float) -> bool:
    got, expected = (session(m).run(None, network.inputs) for m in (model, other))
    bound = 3 * max(tolerance, 1e-3)
    pairs = zip(got, expected, strict=True)
    return any(a.shape != b.shape or not np.allclose(a, b, bound, bound) for a, b in pairs)


@dataclass
class Pair:
    model: Model
    reference: Model
    right: list[set[str]]  # for each cause, the values that count


def edited_pair(network: Network, name: str, chance: random.Random, scratch: Path) -> Pair | None:
    kind, first = KINDS[name], chance.randrange(len(network.exports))
    reference = network.exports[first - 1 if name == "other export" else first]
    models, culprits = [network.exports[first]], []
    for _ in range(kind.edits):
        models.append(copy.deepcopy(models[-1]))
        culprit = edit(models[-1], chance)
        if not culprit or not differ(models[-1], models[-2], network, kind.tolerance):
            return None
        culprits.append(culprit)
    final = kind.change(models[-1], scratch) if kind.change else models[-1]
    session(final).run(None, network.inputs)
    right = [survivors(models[-1], final, culprit) for culprit in culprits]
    reference = kind.change_reference(reference, scratch) if kind.change_reference else reference
    return Pair(final, reference, right) if len(set().union(*right)) >= len(right) else None


def outlier_pair(network: Network, name: str, chance: random.Random, scratch: Path) -> Pair | None:
    kind, reference = KINDS[name], copy.deepcopy(chance.choice(network.exports))
    if not (layer := plant_outlier(reference, chance)):
        return None
    model = quantize_in(kind.form, reference, network, scratch)
    # The quantizer names its values after those that they stand for.
    stems = ("loud_", "evened_", layer.output[0] + "_")
    names = (name for node in nodes(model) for name in node.output)
    right = {name for name in names if name.startswith(stems) or name == layer.output[0]}
    is_ruined = differ(model, reference, network, kind.tolerance)
    return Pair(model, reference, [right]) if is_ruined else None


def make_pair(folder: Path, network: Network, name: str, chance: random.Random) -> list[list[str]]:
    """Writes the pair and its inputs. Returns the values that count as right for each cause."""
    try:
        make = outlier_pair if KINDS[name].form else edited_pair
        pair = make(network, name, chance, folder / "model.onnx")
    except Exception:  # the edit or the tool broke the model
        return []
    if not pair:
        return []
    names = rename(pair.model) if chance.random() < 0.5 and not pair.model.functions else {}
    onnx.save(pair.model, folder / "model.onnx")
    onnx.save(pair.reference, folder / "original.onnx")
    np.savez(folder / "inputs.npz", allow_pickle=False, **network.inputs)
    return [sorted(names.get(value, value) for value in values) for values in pair.right]


def make_pairs(folder: Path, network: Network, seed: int, each: int) -> None:
    for kind, number in ((kind, number) for kind in KINDS for number in range(each)):
        pair = folder / f"{seed}-{network.name}-{kind.replace(',', '').replace(' ', '-')}-{number}"
        if pair.exists() or (kind == "other export" and len(network.exports) < 2):
            continue
        pair.mkdir(parents=True)
        chance = random.Random(pair.name)
        most = 3 if KINDS[kind].form else 20 * KINDS[kind].edits ** 2
        tries = (make_pair(pair, network, kind, chance) for _ in range(most))
        if culprits := next(filter(None, tries), None):
            (pair / "case.json").write_text(json.dumps({"kind": kind, "culprits": culprits}))


def named(tool: str, folder: Path, tolerance: float) -> list[str]:
    command = [tool, "diff", f"{folder}/model.onnx", f"{folder}/original.onnx", "--format", "json"]
    command += ["--data", f"{folder}/inputs.npz"]
    command += [f"--rtol={tolerance}", f"--atol={tolerance}"] if tolerance else []
    report = json.loads(subprocess.run(command, capture_output=True).stdout)
    return [difference["value"] for difference in report.get("differences", [])]


def score(tool: str, cases: list[Path]) -> None:
    tried: Counter[str] = Counter()
    right: Counter[str] = Counter()
    alone = 0
    for path in cases:
        case = json.loads(path.read_text())
        kind, culprits = case["kind"], case["culprits"]
        values = named(tool, path.parent, KINDS[kind].tolerance)
        is_right = all(set(values[: len(culprits)]) & set(place) for place in culprits)
        tried[kind] += 1
        right[kind] += is_right
        alone += is_right and len(values) == len(culprits)
        if not is_right or len(values) > len(culprits):
            print(f"{path.parent.name}: named {values}; right are {culprits}")
    for kind in filter(tried.get, KINDS):
        print(f"{kind}: {right[kind]} of {tried[kind]}")
    print(f"all: {right.total()} of {tried.total()}; {alone} with no other place named")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the exports and pairs, which are reused")
    parser.add_argument("--tool", default="build/onnxmend")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=2, help="pairs for each network and kind")
    parser.add_argument("--only", default="*", help="a pattern for the names of the pairs to score")
    parser.add_argument(
        "--models", type=Path, nargs="+", help="edit these, each beside a test_data_set_0 folder"
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    ort.set_default_logger_severity(4)
    if args.each:
        for network in map(read, args.models) if args.models else exported(args.folder):
            make_pairs(args.folder, network, args.seed, args.each)
    score(args.tool, sorted(args.folder.glob(f"{args.seed}-{args.only}/case.json")))


if __name__ == "__main__":
    main()
