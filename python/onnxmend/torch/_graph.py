"""What an exported file says about itself."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx

_RANDOM = ("Random", "Bernoulli", "Multinomial")


def load(path: Path) -> onnx.ModelProto:
    return onnx.load(path, format="protobuf", load_external_data=False)


def _nested(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            for graph in (attribute.g, *attribute.graphs):
                yield from _nested(graph.node)


def all_nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    for body in (model.graph, *model.functions):
        yield from _nested(body.node)


def draws_random_numbers(model: onnx.ModelProto) -> bool:
    return any(node.op_type.startswith(_RANDOM) for node in all_nodes(model))


def data_files(model: onnx.ModelProto) -> set[str]:
    attributes = [attribute for node in all_nodes(model) for attribute in node.attribute]
    graphs = [model.graph, *(graph for item in attributes for graph in (item.g, *item.graphs))]
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    tensors += [tensor for item in attributes for tensor in (item.t, *item.tensors)]
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    return {entry.value for entry in entries if entry.key == "location"}


def opset_of(model: onnx.ModelProto) -> int | None:
    versions = (entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    return next(versions, None)


def required_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    defaults = {tensor.name for tensor in model.graph.initializer}
    return [port for port in model.graph.input if port.name not in defaults]
