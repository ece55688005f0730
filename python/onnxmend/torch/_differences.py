"""Tells the library where the model and its export part, in the form of a recording."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import onnx
import torch

from ._call import as_exported, elem_type
from ._eager import same
from ._locations import STACK_TRACE, Stack, stack_text
from ._recording import Recording, Step


@dataclass(frozen=True)
class Difference:
    """A place that running the model has shown to be at fault."""

    stack: Stack
    reason: str

    def encoded(self) -> bytes:
        node = _node("eager", [], "#0", self.stack)
        node.doc_string = self.reason
        return _encode([node], {}, [], [])


def first_parting(first: Recording, second: Recording) -> Step | None:
    """The first step of one run that the other run does not have, or computes otherwise."""
    others = iter(second.needed_steps())
    for step in first.needed_steps():
        other = next(others, None)
        if other is None or other.operator != step.operator or not same(step.value, other.value):
            return step
    return None


def encode_recording(
    steps: Sequence[Step],
    inputs: Mapping[str, torch.Tensor],
    outputs: Mapping[str, tuple[torch.Tensor, Step | None]],
) -> bytes:
    """For the library to find the first step whose value the export does not have."""
    names = {step: f"#{number}" for number, step in enumerate(steps)}

    def named(sources: Iterable[Step | None]) -> list[str]:
        return [names[step] for step in sources if step in names]

    nodes = [_node(step.operator, named(step.inputs), names[step], step.stack) for step in steps]
    values = {names[step]: step.value for step in steps if step.value is not None}
    for name, (value, step) in outputs.items():
        nodes.append(_node("Identity", named([step]), name, step.stack if step else ()))
        values[name] = value
    return _encode(nodes, values | dict(inputs), inputs, outputs)


def _node(operator: str, inputs: list[str], output: str, stack: Stack) -> onnx.NodeProto:
    node = onnx.helper.make_node(operator, inputs, [output])
    node.metadata_props.add(key=STACK_TRACE, value=stack_text(stack))
    return node


def _encode(
    nodes: list[onnx.NodeProto],
    values: Mapping[str, torch.Tensor],
    inputs: Iterable[str],
    outputs: Iterable[str],
) -> bytes:
    model = onnx.ModelProto(ir_version=onnx.IR_VERSION, producer_name="onnxmend.recording")
    model.opset_import.add(version=1)
    model.graph.node.extend(nodes)
    model.graph.input.extend(onnx.ValueInfoProto(name=name) for name in inputs)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    for name, value in values.items():
        tensor = as_exported(value).cpu()
        if elem := elem_type(tensor):
            dense = tensor.clone(memory_format=torch.contiguous_format).flatten()
            content = dense.view(torch.uint8).numpy().tobytes()
            model.graph.initializer.add(
                name=name, data_type=elem, dims=tensor.shape, raw_data=content
            )
    return bytes(model.SerializeToString())
