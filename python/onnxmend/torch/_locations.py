"""Takes source locations, and with them local paths and source text, out of an exported model."""

from collections.abc import Iterable

import onnx

_STACK_TRACE = "pkg.torch.onnx.stack_trace"


def _strip(nodes: Iterable[onnx.NodeProto]) -> None:
    for node in nodes:
        node.ClearField("doc_string")
        for entry in [entry for entry in node.metadata_props if entry.key == _STACK_TRACE]:
            node.metadata_props.remove(entry)
        for attribute in node.attribute:
            for graph in (attribute.g, *attribute.graphs):
                _strip(graph.node)


def without_locations(encoded: bytes) -> bytes:
    model = onnx.load_model_from_string(encoded)
    for body in (model.graph, *model.functions):
        _strip(body.node)
    return bytes(model.SerializeToString())
