"""`infer` against the shapes that values really have."""

import json

import numpy as np
import onnx
import pytest
from helpers import assert_sound, checker_error, data_sets, fix, parse, run, session


def infer(path, *arguments):
    output = path.with_suffix(".inferred.onnx")
    result = run("infer", path, "-o", output, "--target", "onnx", *arguments)
    assert result.returncode == 0, result
    return onnx.load(output)


def sizes(info):
    """Numbers, names and None; or None for no shape."""
    tensor = info.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return [d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in tensor.shape.dim]


def declared(model):
    return {info.name: sizes(info) for info in [*model.graph.value_info, *model.graph.output]}


def contradicts(inferred, real):
    return inferred is not None and (
        len(inferred) != len(real)
        or any(isinstance(a, int) and a != b for a, b in zip(inferred, real, strict=True))
    )


def with_constant_inputs(path):
    model = onnx.load(path)
    graph, data = model.graph, path.parent / "test_data_set_0"
    inputs = list(graph.input)
    del graph.input[:]
    for i, info in enumerate(inputs):
        if info.type.HasField("tensor_type"):
            graph.initializer.append(onnx.load_tensor(str(data / f"input_{i}.pb")))
            graph.initializer[-1].name = info.name
        else:
            graph.input.append(info)
    real = {}
    for i, info in enumerate(graph.output):
        if info.type.HasField("tensor_type"):
            info.type.tensor_type.ClearField("shape")
            real[info.name] = list(onnx.load_tensor(str(data / f"output_{i}.pb")).dims)
    del graph.value_info[:]
    return model, real


def test_output_shapes_of_the_node_tests(onnx_models, save):
    paths = [path for path in onnx_models if path.parent.parent.name == "node"]
    if not paths:
        pytest.skip("this onnx package ships no node tests")
    total, missed, wrong = 0, [], []
    for path in paths:
        model, real = with_constant_inputs(path)
        inferred = declared(infer(save(model)))
        for name, shape in real.items():
            total += 1
            if inferred[name] != shape:
                found = wrong if contradicts(inferred[name], shape) else missed
                found.append((path.parent.name, inferred[name], shape))
    print(f"{total - len(missed) - len(wrong)} of {total} full output shapes")
    assert wrong == []
    assert len(missed) <= 0.025 * total, missed


def broadcast(a, b):
    return b if a == 1 else a


def assert_true_to_runs(model, runs):
    """Each declared shape, with its expressions worked out, is the one that the value gets."""
    inferred = declared(model)
    tensors = [info for info in model.graph.value_info if info.type.HasField("tensor_type")]
    outputs = {info.name for info in model.graph.output}
    model.graph.output.extend(info for info in tensors if info.name not in outputs)
    del model.graph.value_info[:]
    for info in model.graph.output:
        if info.type.HasField("tensor_type"):
            info.type.tensor_type.ClearField("shape")
    loaded = session(model, optimize=False)
    for inputs in runs:
        names = {"broadcast": broadcast, "min": min, "max": max}
        for info in model.graph.input:
            names.update(zip(sizes(info), inputs[info.name].shape, strict=True))
        for info, value in zip(model.graph.output, loaded.run(None, inputs), strict=True):
            shape = inferred[info.name]
            if shape is None or info.name in outputs:
                continue
            scope = {"__builtins__": {}, **{k: v for k, v in names.items() if isinstance(k, str)}}
            worked_out = [eval(size, scope) if isinstance(size, str) else size for size in shape]
            assert not contradicts(worked_out, value.shape), (info.name, shape, value.shape)


def test_symbolic_shapes_hold_on_the_corpus_data(corpus, case):
    checked = 0
    for folder in sorted([*corpus.glob("core-*"), *corpus.glob("net-*"), *corpus.glob("op-shape-*")]):
        if not json.loads((folder / "case.json").read_text()).get("decidable", True):
            continue
        result, fixed = fix(case(folder.name) / "model.onnx")
        if result.returncode != 0 or result.json["grade"] == "guess":
            continue
        model = onnx.load(fixed)
        del model.graph.value_info[:]
        onnx.save(model, fixed)
        model = infer(fixed)
        assert checker_error(model) is None, folder.name
        assert_true_to_runs(model, [inputs for inputs, _ in data_sets(folder)])
        checked += 1
    assert checked >= 50
