"""Models of one node with their inputs and right outputs, from ONNX's node tests, and variants."""

import functools
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from helpers import assert_same, checker_error, data_sets, parse, session

NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
PLAIN_TYPES = set(range(1, 14)) - {onnx.TensorProto.STRING}
TOLERANCES = {"float16": 2e-2, "float32": 1e-4, "float64": 1e-4}


@dataclass
class Sample:
    name: str
    model: onnx.ModelProto
    inputs: dict
    expected: list

    @property
    def opset(self):
        """Of the node's own domain."""
        domain = self.model.graph.node[-1].domain
        return next(entry.version for entry in self.model.opset_import if entry.domain == domain)

    def copy(self, suffix):
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        return replace(self, name=f"{self.name}, {suffix}", model=model, inputs=dict(self.inputs))

    def require_computed_by(self, path, optimize=True):
        """The model at `path` is valid, and ONNX Runtime gives this sample's outputs."""
        assert checker_error(path) is None, self.name
        coarsest = max(
            TOLERANCES.get(a.dtype.name, 0) for a in [*self.inputs.values(), *self.expected]
        )
        for got, want in zip(
            session(path, optimize).run(None, self.inputs), self.expected, strict=True
        ):
            finite = np.abs(want[np.isfinite(want)].astype(float))
            try:
                assert_same(got, want, coarsest, coarsest * finite.max(initial=1))
            except AssertionError as error:
                raise AssertionError(f"{self.name}: {error}") from None


def judged(model, inputs):
    """The outputs by ONNX Runtime, or else by onnx.reference."""
    try:
        return session(model).run(None, inputs)
    except Exception:
        return ReferenceEvaluator(model).run(None, inputs)


def written(text, opset, expected=None, **given):
    """From ONNX text. Inputs that are not given are random. `expected` computes the outputs."""
    model, rng, inputs = parse(text, opset), np.random.default_rng(0), {}
    for item in model.graph.input:
        tensor = item.type.tensor_type
        data = given.get(item.name, rng.normal(size=[d.dim_value for d in tensor.shape.dim]) * 3)
        inputs[item.name] = np.asarray(data).astype(
            helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        )
    return Sample(text, model, inputs, [expected(**inputs)] if expected else judged(model, inputs))


def is_outdated(node):
    """Until onnx 1.21, Attention added its mask before the softcap, and numbered its stages so."""
    given = {attribute.name: attribute for attribute in node.attribute}
    stage = given["qk_matmul_output_mode"].i if "qk_matmul_output_mode" in given else 0
    return stage in (1, 2) or ("softcap" in given and len(node.input) > 3)


@functools.cache
def node_test_folders():
    """By operator."""
    folders = defaultdict(list)
    for folder in sorted(NODE_TESTS.iterdir()):
        if "expanded" in folder.name:
            continue
        graph = onnx.load(folder / "model.onnx").graph
        types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
        if len(graph.node) == 1 and types <= PLAIN_TYPES and not is_outdated(graph.node[0]):
            folders[graph.node[0].op_type].append(folder)
    return folders


def node_test(folder):
    return Sample(folder.name, onnx.load(folder / "model.onnx"), *data_sets(folder)[0])


def with_constants(sample):
    """All inputs but the first are stored in the model."""
    sample = sample.copy("constants")
    graph = sample.model.graph
    for item in graph.input[1:]:
        graph.initializer.append(numpy_helper.from_array(sample.inputs.pop(item.name), item.name))
    del graph.input[1:]
    sample.model.ir_version = max(sample.model.ir_version, 4)
    return sample


def with_computed_constants(sample):
    """Each stored input comes through an Identity, so that only inference knows its numbers."""
    sample = sample.copy("computed")
    graph = sample.model.graph
    for tensor in (each for each in graph.initializer if each.data_type in PLAIN_TYPES):
        graph.node.insert(0, helper.make_node("Identity", [f"{tensor.name}_"], [tensor.name]))
        tensor.name += "_"
    return sample


def with_free_sizes(sample, axes=None):
    """The sizes of the first input, or some of them, are not declared."""
    sample = sample.copy(f"free sizes {axes}")
    for item in sample.model.graph.input[:1]:
        for axis, dim in enumerate(item.type.tensor_type.shape.dim):
            if axes is None or axis in axes:
                dim.dim_param = f"d{axis}"
    return sample


@np.errstate(all="ignore")
def in_type(sample, dtype):
    """With its floats as `dtype`, judged by the original on the same numbers; or None."""
    if not any(value.dtype == np.float32 for value in sample.inputs.values()):
        return None
    other, dtype = sample.copy(dtype), np.dtype(dtype)
    same_numbers = {}
    for name, value in sample.inputs.items():
        if value.dtype == np.float32 and dtype.kind != "f":
            whole = np.clip(np.nan_to_num(value, posinf=9, neginf=-9) * 3, -9, 9).round()
            value = np.abs(whole) if dtype.kind == "u" else whole
        other.inputs[name] = np.array(value, dtype if value.dtype == np.float32 else None)
        same_numbers[name] = other.inputs[name].astype(value.dtype)
    try:
        results = session(sample.model).run(None, same_numbers)
    except Exception:
        return None
    other.expected = [r.astype(dtype) if r.dtype == np.float32 else r for r in results]
    if dtype.kind != "f" and not all(map(np.array_equal, results, other.expected)):
        return None
    graph, elem = other.model.graph, helper.np_dtype_to_tensor_dtype(dtype)
    for value in [*graph.input, *graph.output]:
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            value.type.tensor_type.elem_type = elem
    return other if is_typed_rightly(other.model) else None


def is_typed_rightly(model):
    """An operator may lack the type, as Floor lacks integers, but nothing else is off."""
    error = checker_error(model)
    if error is None:
        return True
    schema = onnx.defs.get_schema(model.graph.node[0].op_type, model.graph.node[0].domain)
    return (
        "unsupported type" in error
        and len(schema.type_constraints) == 1
        and len(schema.inputs) == 1
    )
