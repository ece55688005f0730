"""Tells the library where the model and its export part, in the form of a recording."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import torch

from ._call import as_exported, elem_type, same
from ._locations import STACK_TRACE, Stack, stack_text
from ._recording import Recording, Step
from ._reference import DataSet


@dataclass(frozen=True)
class Difference:
    """A place that running the model has shown to be at fault."""

    stack: Stack
    reason: str


def first_parting(first: Recording, second: Recording) -> Step | None:
    """The first step that only one of the runs has, or that they compute otherwise."""
    others = second.needed_steps()
    for number, step in enumerate(first.needed_steps()):
        if number == len(others):
            return step
        other = others[number]
        if other.stack != step.stack and any(
            later.stack == step.stack for later in others[number:]
        ):
            return other
        if other.operator != step.operator or not same(step.value, other.value):
            return step
    return None


def with_statements(
    data: DataSet, differences: Sequence[Difference], fails: bool
) -> DataSet | bytes:
    """The data set in a form that makes the library report the differences."""
    nodes = []
    for number, difference in enumerate(differences):
        nodes.append(_node("eager", [], f"#{number}", difference.stack))
        nodes[-1].doc_string = difference.reason
    return _encoded(data, nodes, {}, fails)


def with_steps(
    data: DataSet, steps: Sequence[Step], outputs: Mapping[str, Step | None]
) -> DataSet | bytes:
    """The data set with the steps that led to its outputs, to find the first that a file lacks."""
    names = {step: f"#{number}" for number, step in enumerate(steps)}

    def named(sources: Iterable[Step | None]) -> list[str]:
        return [names[step] for step in sources if step in names]

    nodes = [_node(step.operator, named(step.inputs), names[step], step.stack) for step in steps]
    for name, step in outputs.items():
        nodes.append(_node("Identity", named([step]), name, step.stack if step else ()))
    values = {names[step]: step.value for step in steps if step.value is not None}
    return _encoded(data, nodes, values, fails=True)


def _node(operator: str, inputs: list[str], output: str, stack: Stack) -> onnx.NodeProto:
    node = onnx.helper.make_node(operator, inputs, [output])
    node.metadata_props.add(key=STACK_TRACE, value=stack_text(stack))
    return node


def _encoded(
    data: DataSet, nodes: list[onnx.NodeProto], inner: dict[str, Any], fails: bool
) -> DataSet | bytes:
    if any(value is None or isinstance(value, list) for value in data.values()):
        return data  # a recording holds only tensors
    model = onnx.ModelProto(ir_version=onnx.IR_VERSION, producer_name="onnxmend.recording")
    model.opset_import.add(version=1)
    model.graph.name = "failure" if fails else "remarks"  # the first spares a second search
    model.graph.node.extend(nodes)
    for name, value in (inner | data).items():
        tensor = as_exported(torch.as_tensor(value)).cpu()
        if elem := elem_type(tensor):
            dense = tensor.clone(memory_format=torch.contiguous_format).flatten()
            content = dense.view(torch.uint8).numpy().tobytes()
            model.graph.initializer.add(
                name=name, data_type=elem, dims=tensor.shape, raw_data=content
            )
    return bytes(model.SerializeToString())
