"""Finds the types and settings with which a runtime computes an operator's right values.

These runtimes publish no list of kernels, and load much that they then compute wrongly. So each
probe is run, and compared with ONNX Runtime, or with onnx.reference where that has no kernel.
"""

import re
import warnings
from collections.abc import Iterator, Set
from typing import Any, NamedTuple

import numpy as np
import onnx
from gen_common import Schema
from gen_judge import ONLY_BUILDS, Judge
from gen_probes import (
    OPTIONAL,
    TYPE_ATTRIBUTES,
    Example,
    Prober,
    build,
    element_of,
    formal_at,
    is_valid,
)
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from score_target import Feed

# NumPy has no other numbers that the runtimes' bindings would take.
PROBED = "float float16 double int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
TYPES = [f"tensor({name})" for name in PROBED.split()]
FLOAT = TYPES[0]
FLOATS = TYPES[:3]
RANDOM = ("Bernoulli", "Multinomial", "Random")
# Their first operand holds sizes or indices, and cannot take any number.
COUNTING = ("ConstantOfShape", "OneHot", "Range")
TOLERANCES: dict[int, float] = {TensorProto.FLOAT16: 2e-2, TensorProto.DOUBLE: 1e-10}
USUAL_TOLERANCE = 1e-3
BEYOND_FLOAT = 1 + 2.0**-28
QUANTIZING = re.compile("(Dynamic)?QuantizeLinear|QLinear")
MOST_EXAMPLES = 60
FEW = 2
# Whole-number attributes that measure something; the others choose a behaviour.
MEASURES = re.compile(
    r"axis|_dims?$|heads|size|^(start|end|seed|k|group|num_outputs|ignore_index)$"
)

Types = dict[int, str]  # by type variable
Case = tuple[Example, Types]


class Trait(NamedTuple):
    """Something that an example has. `test` names the C function that finds it in a node."""

    test: str
    name: str = ""
    value: int | str = 0


class Limits(NamedTuple):
    lacking: list[set[int]]  # element types, at input 0, input 1 and output 0
    refused: list[Trait]


def defaults(schema: Schema) -> dict[str, Any]:
    attributes = onnx.defs.get_schema(schema.name, schema.since, schema.domain).attributes
    values = {name: attr.default_value for name, attr in sorted(attributes.items())}
    return {name: helper.get_attribute_value(v) for name, v in values.items() if v.type == v.STRING}


def traits(example: Example, schema: Schema) -> list[Trait]:
    """The more general first."""
    found = [Trait("has_output", "", i) for i in example.outputs if i]
    found += [
        Trait("has_input", "", i)
        for i in example.inputs
        if formal_at(schema.inputs, i).arity == OPTIONAL
    ]
    for name, value in example.attributes.items():
        if name in TYPE_ATTRIBUTES:
            continue
        if isinstance(value, bytes):
            found.append(Trait("text_is", name, value.decode()))
        elif isinstance(value, int) and not MEASURES.search(name):
            found.append(Trait("int_is", name, value))
        elif name != "dilations":
            found.append(Trait("has_attribute", name))
        elif set(value) != {1}:
            found.append(Trait("is_dilated", name))
    found += [Trait("lacks_attribute", n) for n in defaults(schema) if n not in example.attributes]
    if (first := example.inputs.get(0)) is not None:
        found.append(Trait("rank_is", "", first.ndim))
    return found


def describe(example: Example, schema: Schema) -> str:
    return " ".join(f"{t.test}({t.name},{t.value})" for t in traits(example, schema))


def without(example: Example, trait: Trait, schema: Schema) -> Example:
    if trait.test == "lacks_attribute":
        default = {trait.name: defaults(schema)[trait.name]}
        return example._replace(attributes=example.attributes | default)
    if trait.test == "has_output":
        return example._replace(outputs=tuple(i for i in example.outputs if i != trait.value))
    if trait.test == "has_input":
        return example._replace(
            inputs={i: v for i, v in example.inputs.items() if i != trait.value}
        )
    kept = {name: value for name, value in example.attributes.items() if name != trait.name}
    return example._replace(attributes=kept)


def telling_numbers(data: Any, dtype: Any, *, first: bool) -> Any:
    """Numbers of `dtype` in place of an example's. The first's overflow, or defy a float."""
    random = np.random.default_rng(data.size + first)
    if dtype == np.float64 and first:
        return data.astype(dtype) * BEYOND_FLOAT
    if dtype.kind == "b":
        return random.random(data.shape) < 0.5
    if dtype.kind in "iu" and dtype.itemsize <= 2 and first:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.resize([high, low + 1, high // 2 + 2, 3, high - 1], data.shape).astype(dtype)
    if dtype.kind in "iu" and data.dtype.kind == "f":
        signs = random.choice([1, -1], data.shape) if first and dtype.kind == "i" else 1
        return (random.integers(1, 8 if first else 4, data.shape) * signs).astype(dtype)
    return data


def with_feed(model: onnx.ModelProto, fed: set[int]) -> tuple[bytes, Feed]:
    """Makes the operands at `fed` true inputs, and the others constants."""
    graph = model.graph
    # A float16 that a runtime can return may yet be one that its other operators refuse.
    if graph.output[0].type.tensor_type.elem_type == TensorProto.FLOAT16:
        graph.node[0].output[0] = "made"
        graph.node.append(helper.make_node("Max", ["made", "made"], [graph.output[0].name]))
    names = {f"x{index}" for index in fed}
    feed = {t.name: numpy_helper.to_array(t).copy() for t in graph.initializer if t.name in names}
    for entries, keep in ((graph.input, True), (graph.initializer, False)):
        for index in reversed(range(len(entries))):
            if (entries[index].name in names) != keep:
                del entries[index]
    return onnx.shape_inference.infer_shapes(model).SerializeToString(), feed


class Trials:
    """Of one schema on one runtime."""

    def __init__(self, judge: Judge, standard: Judge, prober: Prober, opset: int) -> None:
        self.judge = judge
        self.standard = standard
        self.prober = prober
        self.schema = prober.schema
        self.opset = opset
        self.feeds_all = False  # else only the first operand
        self.log: list[str] = []

    def expected(self, model: bytes, feed: Feed) -> Any:
        """None where the standard gives no numbers."""
        runs = self.standard.attempt(model, [feed]).values
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                values: Any = runs[0] if runs else ReferenceEvaluator(model).run(None, feed)
        except Exception:  # It raises whatever NumPy does.
            return None
        return None if any(v.dtype.kind == "f" and np.isnan(v).any() for v in values) else values

    def works(self, example: Example, types: Types, flips: Set[int] = frozenset()) -> bool | None:
        """None where the probe is at fault. `flips` swap being constants and inputs."""
        fed = ({*example.inputs} if self.feeds_all else {0}) ^ {*flips}
        probe = build(self.schema, example, types, self.opset)
        if len(probe.graph.initializer) != len(probe.graph.input) or not is_valid(probe):
            return None
        if self.takes_no_float(example) and types[0] in FLOATS:
            return None
        # Without a GPU it cannot evaluate a float that decides a size.
        if self.judge.name == ONLY_BUILDS and self.schema.name == "Range" and types[0] in FLOATS:
            return None
        model, feed = with_feed(probe, fed)
        if self.judge.name == ONLY_BUILDS or self.schema.name.startswith(RANDOM):
            outcome = self.judge.attempt(model, [feed])
            fault = outcome.stage and f"{outcome.stage}: {outcome.error}"
        elif (expected := self.expected(model, feed)) is None:
            return None
        else:
            tolerance = max(
                TOLERANCES.get(element_of(text), USUAL_TOLERANCE)
                for text in types.values()
                if "int" not in text or types[0] == text
            )
            if QUANTIZING.match(self.schema.name):  # A tie may be rounded either way.
                expected, tolerance = [value.astype(float) for value in expected], 1
            fault = self.judge.fault_in(model, [(feed, expected)], min(tolerance, 0.02), tolerance)
        if fault:
            shown = f"{describe(example, self.schema)} {' '.join(types.values())} fed {fed}"
            self.log.append(f"{self.schema.name} {shown} {' '.join(fault.split())[-300:]}")
        return not fault

    def retyped(self, example: Example, types: Types, var: int, text: str) -> Case:
        dtype = helper.tensor_dtype_to_np_dtype(element_of(text))
        inputs = dict(example.inputs)
        for index, data in inputs.items():
            if formal_at(self.schema.inputs, index).var == var and self.schema.name not in COUNTING:
                inputs[index] = telling_numbers(data, dtype, first=not index)
            elif self.schema.name == "Pow" and data is not None:  # Exponents must be whole.
                inputs[index] = np.abs(data).round() + 1
        # Models rarely mix floating types in one node.
        alike = [v for v, own in types.items() if own == types[var] == FLOAT and text in FLOATS]
        changed = [var, *(v for v in alike if text in self.variants(v))]
        return example._replace(inputs=inputs), types | dict.fromkeys(changed, text)

    def variants(self, var: int) -> list[str]:
        return [text for text in TYPES if text in self.schema.vars[var][1]]

    def takes_no_float(self, example: Example) -> bool:
        """The specification says so only in words."""
        return self.schema.name == "Mod" and "fmod" not in example.attributes

    def slots(self, example: Example) -> list[int | None]:
        """The type variables of input 0, input 1 and output 0."""
        inputs = self.schema.inputs
        found = [formal_at(inputs, i).var if i in example.inputs else None for i in (0, 1)]
        return [*found, self.schema.outputs[0].var]

    def usual_examples(self) -> Iterator[Case]:
        """One for each set of traits, on float where the operator allows it."""
        seen: set[frozenset[Trait]] = set()
        plain = [e._replace(outputs=e.outputs[:1]) for e in self.prober.examples]
        spelled = [e._replace(attributes=defaults(self.schema) | e.attributes) for e in plain[:1]]
        for example in [*self.prober.examples, *spelled, *plain]:
            types = self.prober.own_types(example)
            for var, own in types.items():
                is_free = own in FLOATS or var == self.slots(example)[0]
                if is_free and FLOAT in self.variants(var):
                    types[var] = "tensor(int32)" if self.takes_no_float(example) else FLOAT
            key = frozenset(traits(example, self.schema))
            usual = all(text in TYPES for text in types.values())
            if usual and key not in seen and len(seen) < MOST_EXAMPLES:
                seen.add(key)
                yield example, types

    def plainest(self, cases: list[Case]) -> tuple[Case, Types] | None:
        """The first case that works, and the types that had to change for it. Sets the feeding."""
        changes: list[Types] = [{}]
        for example, _ in cases[:1]:
            for var in sorted({var for var in self.slots(example) if var is not None}):
                changes += [{var: text} for text in self.variants(var)]
        for change in changes:
            for self.feeds_all in (False, True):
                for example, types in cases[: FEW if change else None]:
                    if self.works(example, types | change):
                        return (example, types | change), change
        return None

    def lacking_types(self, example: Example, types: Types, flips: set[int]) -> list[set[int]]:
        """Constants often take another path than inputs, so both are tried."""
        slots = self.slots(example)
        lacking: list[set[int]] = [set() for _ in slots]
        flips = flips & example.inputs.keys()
        ways = [set(), flips] if flips and self.works(example, types, flips) else [set()]
        for slot, var in enumerate(slots):
            if var is None or var in slots[:slot]:
                continue
            for text in self.variants(var):
                case = self.retyped(example, types, var, text)
                if any(self.works(*case, way) is False for way in ways):
                    lacking[slot].add(element_of(text))
        return lacking

    def refused_traits(self, working: list[Case], failing: list[Case]) -> list[Trait]:
        """Those that no working example has, and that a failing one works without."""
        fine = {trait for example, _ in working for trait in traits(example, self.schema)}
        refused: list[Trait] = []
        for example, types in failing:
            suspects = [trait for trait in traits(example, self.schema) if trait not in fine]
            if set(suspects) & set(refused):
                continue
            cures = [t for t in suspects if self.works(without(example, t, self.schema), types)]
            refused += cures[:1] or (suspects if len(suspects) == 1 else [])
            if not set(suspects) & set(refused):
                self.log.append(f"{self.schema.name} unexplained: {describe(example, self.schema)}")
        return refused

    def limits(self) -> Limits | None:
        """None if the runtime has no such operator."""
        cases = list(self.usual_examples())
        if not (found := self.plainest(cases)):
            return None
        plainest, change = found
        cases = [plainest, *((example, types | change) for example, types in cases)]
        verdicts = [(case, self.works(*case)) for case in cases]
        working = [case for case, works in verdicts if works]
        refused = self.refused_traits(working, [case for case, works in verdicts if works is False])
        can_flip: dict[int, bool | None] = {}
        for example, types in working:
            for index in sorted(example.inputs.keys() - can_flip.keys() - {0}):
                can_flip[index] = self.works(example, types, {index})
        if self.feeds_all and all(can_flip.values()):  # It takes any one constant, but not all.
            can_flip[1] = False
        test = "is_constant" if self.feeds_all else "is_data"
        refused += [Trait(test, "", i) for i, works in sorted(can_flip.items()) if works is False]
        flips = {index for index, works in can_flip.items() if works}
        return Limits(self.lacking_types(*plainest, flips), refused)
