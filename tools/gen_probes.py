"""Single-node models that try an operator on chosen types, adapted from ONNX's node tests."""

import functools
import pickle
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from gen_common import ELEMENTS, Formal, Schema
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

IR_VERSION = 8  # Every release reads it, and none ties element types to it.
OPTIONAL = 1
LARGEST_EXAMPLE = 20_000
# The attributes that choose an output's type where no input does.
TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
PLACEHOLDERS: dict[int, Any] = {
    AttributeProto.INT: 1,
    AttributeProto.INTS: [1],
    AttributeProto.FLOAT: 1.0,
    AttributeProto.FLOATS: [1.0],
    AttributeProto.STRING: "",
    AttributeProto.STRINGS: [""],
}

# Attributes and their values, or the position of an optional input and True.
Setting = tuple[tuple[str | int, int | str], ...]
REDUCTIONS: list[Setting] = [(("reduction", name),) for name in ("add", "mul", "min", "max")]
# What kernels or function bodies are known to refuse, for all types or for some.
SETTINGS: dict[str, list[Setting]] = {
    "BatchNormalization": [(("training_mode", 1),)],
    "Clip": [((1, True),), ((2, True),)],
    "DFT": [(("inverse", 1), ("onesided", 1))],
    "GRU": [(("layout", 1),)],
    "LSTM": [(("layout", 1),)],
    "RNN": [(("layout", 1),)],
    "Resize": [
        (("coordinate_transformation_mode", "tf_crop_and_resize"),),
        (("mode", "cubic"), ("antialias", 0)),
    ],
    "ScatterElements": REDUCTIONS,
    "ScatterND": REDUCTIONS,
}


class Example(NamedTuple):
    """A use of an operator. Inputs are by position; one without data is only declared."""

    inputs: dict[int, NDArray[Any] | None]
    outputs: tuple[int, ...]
    attributes: dict[str, Any]
    input_names: tuple[str, ...] = ()


def formal_at(formals: Sequence[Formal], index: int) -> Formal:
    return formals[min(index, len(formals) - 1)]


def bound_vars(schema: Schema, example: Example) -> set[int]:
    inputs = {formal_at(schema.inputs, i).var for i in example.inputs}
    return inputs | {formal_at(schema.outputs, i).var for i in example.outputs}


def read_example(case: Any) -> Example | None:
    graph = case.model.graph
    node = graph.node[0]
    data = dict(zip((i.name for i in graph.input), case.data_sets[0][0], strict=False))
    inputs: dict[int, NDArray[Any] | None] = {}
    for index, name in enumerate(node.input):
        if not name:
            continue
        value = data.get(name)
        value = numpy_helper.to_array(value) if isinstance(value, TensorProto) else value
        if not isinstance(value, np.ndarray | np.generic) or not 0 < value.size < LARGEST_EXAMPLE:
            return None
        inputs[index] = np.asarray(value)
    schema = onnx.defs.get_schema(node.op_type, case.model.opset_import[0].version, node.domain)
    attributes = {attr.name: helper.get_attribute_value(attr) for attr in node.attribute}
    for name, attr in schema.attributes.items():
        default = attr.default_value
        if default.type and attributes.get(name) == helper.get_attribute_value(default):
            del attributes[name]
    return Example(
        inputs,
        tuple(index for index, name in enumerate(node.output) if name),
        attributes,
        tuple(formal.name for formal in schema.inputs),
    )


@functools.cache
def node_test_examples(cache: Path) -> dict[str, list[Example]]:
    """By operator, the plainest first."""
    path = cache / f"examples-{onnx.__version__}.pickle"
    if not path.exists():
        every_operator: Any = None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cases = collect_testcases(every_operator)
        found = defaultdict(list)
        for case in sorted(cases, key=lambda case: (len(case.name), case.name)):
            nodes = case.model.graph.node if case.model else []
            single = len(nodes) == 1 and "expanded" not in case.name
            if single and (example := read_example(case)):
                found[nodes[0].op_type].append(example)
        path.write_bytes(pickle.dumps(dict(found)))
    examples: dict[str, list[Example]] = pickle.loads(path.read_bytes())
    return examples


def adapt(example: Example, schema: Schema) -> Example:
    """To another version of its operator, where an input may have been an attribute."""
    kinds = {name: kind for name, kind, _ in schema.attrs}
    attributes = {name: value for name, value in example.attributes.items() if name in kinds}
    positions = {formal.name.lower(): index for index, formal in enumerate(schema.inputs)}
    inputs = {}
    for index, data in example.inputs.items():
        name = example.input_names[index].lower() if index < len(example.input_names) else ""
        if name in positions:
            # Not every type may have another zero point.
            inputs[positions[name]] = np.zeros_like(data) if name.endswith("zero_point") else data
        elif name in kinds and data is not None:
            values = data.ravel().tolist()
            many = kinds[name] in (AttributeProto.INTS, AttributeProto.FLOATS)
            attributes[name] = values if many else values[0]
        elif index < schema.counts[1]:
            inputs[index] = data
    outputs = tuple(index for index in example.outputs if index < schema.counts[3])
    return Example(inputs, outputs, attributes)


def blank_example(schema: Schema) -> Example:
    """One that can be loaded but not run."""
    return Example(
        {i: None for i, formal in enumerate(schema.inputs) if formal.arity != OPTIONAL},
        tuple(i for i, formal in enumerate(schema.outputs) if formal.arity != OPTIONAL or i == 0),
        {n: PLACEHOLDERS[k] for n, k, required in schema.attrs if required and k in PLACEHOLDERS},
    )


def type_proto(text: str) -> onnx.TypeProto:
    head, _, rest = text.replace(" ", "").partition("(")
    inner = rest[:-1]
    if head == "seq":
        return helper.make_sequence_type_proto(type_proto(inner))
    if head == "optional":
        return helper.make_optional_type_proto(type_proto(inner))
    if head == "map":
        key, _, value = inner.partition(",")
        return helper.make_map_type_proto(ELEMENTS[key], type_proto(value))
    if head == "sparse_tensor":
        return helper.make_sparse_tensor_type_proto(ELEMENTS[inner], None)
    return helper.make_tensor_type_proto(ELEMENTS[inner or head], None)


def element_of(text: str) -> int:
    return ELEMENTS[text.rstrip(")").replace(",", "(").rpartition("(")[2].strip()]


def convert(data: NDArray[Any], element: int, name: str) -> TensorProto:
    """Keeps the numbers where it can, as they may be indices; else gives ones."""
    dtype = helper.tensor_dtype_to_np_dtype(element)
    if data.dtype != dtype:
        fits = data.dtype.kind in "iu" or data.dtype.kind == dtype.kind == "f"
        data = data.astype(np.float64) if fits else np.ones(data.shape)
        if dtype.kind == "u":
            data = np.abs(data)
        if dtype.kind == "O":
            data = data.astype(int).astype(str)
        with np.errstate(all="ignore"):
            data = np.asarray(data).astype(dtype)
    return numpy_helper.from_array(data, name)


def operand_names(prefix: str, present: Sequence[int]) -> list[str]:
    return [f"{prefix}{i}" if i in present else "" for i in range(max(present, default=-1) + 1)]


def typed_attributes(schema: Schema, example: Example, types: Mapping[int, str]) -> dict[str, Any]:
    attributes = dict(example.attributes)
    var = schema.outputs[0].var
    element = element_of(types[var])
    if any(formal_at(schema.inputs, i).var == var for i in example.inputs):
        attributes.pop("output_dtype", None)
        return attributes
    for name, kind, _ in schema.attrs:
        if name in TYPE_ATTRIBUTES and kind == AttributeProto.INT:
            attributes[name] = element
        elif name == "value" and kind == AttributeProto.TENSOR:
            attributes[name] = convert(np.ones(1), element, name)
    return attributes


def build(
    schema: Schema, example: Example, types: Mapping[int, str], opset: int
) -> onnx.ModelProto:
    """Data goes in as defaults of inputs: those take any type, and are not folded away."""
    node = helper.make_node(
        schema.name,
        operand_names("x", list(example.inputs)),
        operand_names("y", example.outputs),
        domain=schema.domain,
        **typed_attributes(schema, example, types),
    )
    graph = helper.make_graph([node], "probe", [], [])
    for index, data in example.inputs.items():
        text = types[formal_at(schema.inputs, index).var]
        graph.input.append(helper.make_value_info(f"x{index}", type_proto(text)))
        if data is not None and text.startswith("tensor"):
            graph.initializer.append(convert(data, element_of(text), f"x{index}"))
            graph.input[-1].type.CopyFrom(
                helper.make_tensor_type_proto(element_of(text), data.shape)
            )
    for index in example.outputs:
        text = types[formal_at(schema.outputs, index).var]
        graph.output.append(helper.make_value_info(f"y{index}", type_proto(text)))
    imports = [helper.make_opsetid(*entry) for entry in ({"": 17} | {schema.domain: opset}).items()]
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=imports)


def is_valid(model: onnx.ModelProto) -> bool:
    context = onnx.checker.C.CheckerContext()
    context.ir_version = model.ir_version
    context.opset_imports = {entry.domain: entry.version for entry in model.opset_import}
    try:
        onnx.checker.check_node(model.graph.node[0], context)
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError):
        return False
    return True


class Probe(NamedTuple):
    model: bytes
    runnable: bool


class Prober:
    """Makes the probes of one schema, each once for all releases."""

    def __init__(self, schema: Schema, examples: Sequence[Example], *, standard: bool) -> None:
        self.schema = schema
        self.standard = standard
        self.made: dict[object, Probe | None] = {}
        adapted = [adapt(example, schema) for example in examples]
        adapted.sort(key=lambda e: (-len(bound_vars(schema, e)), len(e.attributes), len(e.inputs)))
        self.examples = adapted
        self.example = next(filter(self.fits, map(self.plain, adapted)), blank_example(schema))
        self.bound = sorted(bound_vars(schema, self.example))

    def plain(self, example: Example) -> Example:
        """Without the attributes that are probed one by one."""
        probed = {name for setting in SETTINGS.get(self.schema.name, []) for name, _ in setting}
        kept = {name: value for name, value in example.attributes.items() if name not in probed}
        return example._replace(attributes=kept)

    def example_with(self, setting: Setting) -> Example:
        """A setting may need other data, as an inverse DFT needs complex numbers."""
        attributes = {name: value for name, value in setting if isinstance(name, str)}
        inputs = {name for name, _ in setting if isinstance(name, int)}
        example = self.example._replace(attributes=self.example.attributes | attributes)
        if not setting or (not inputs and self.fits(example)):
            return example
        for other in self.examples:
            if inputs <= other.inputs.keys() and attributes.items() <= other.attributes.items():
                return other
        return example

    def own_types(self, example: Example) -> dict[int, str]:
        """Those of the example's data, else float."""
        types = {
            var: "tensor(float)" if "tensor(float)" in allowed else allowed[0]
            for var, (_, allowed) in enumerate(self.schema.vars)
        }
        for index, data in example.inputs.items():
            var = formal_at(self.schema.inputs, index).var
            if data is not None and (own := f"tensor({data.dtype})") in self.schema.vars[var][1]:
                types[var] = own
        return types

    def fits(self, example: Example) -> bool:
        return is_valid(build(self.schema, example, self.own_types(example), self.schema.since))

    def probe(self, types: Sequence[str], opset: int, setting: Setting) -> Probe | None:
        """None where ONNX itself refuses the model, so that it would prove nothing."""
        key = (tuple(types[var] for var in self.bound), opset, setting)
        if key not in self.made:
            model = build(self.schema, self.example_with(setting), dict(enumerate(types)), opset)
            runnable = len(model.graph.initializer) == len(model.graph.input)
            valid = not self.standard or is_valid(model)
            self.made[key] = Probe(model.SerializeToString(), runnable) if valid else None
        return self.made[key]
