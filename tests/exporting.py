"""For the tests of onnxmend.torch. The judges are the eager model and ONNX Runtime."""

import functools

import onnx
import onnxmend
import pytest

from helpers import assert_same, assert_sound, outputs

torch = pytest.importorskip("torch")
export, ExportError = onnxmend.torch.export, onnxmend.torch.ExportError

try:
    from torch.onnx._internal.exporter._registration import ONNXRegistry
except ImportError:  # PyTorch 2.4
    pass
else:
    # The dynamo exporter would spend most of each test on building this table again.
    ONNXRegistry.from_torchlib = staticmethod(functools.cache(ONNXRegistry.from_torchlib))

FILTERS = [
    pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:# 'dynamic_axes'"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),
    pytest.mark.filterwarnings("error:the export was"),
]
ROWS = {"input_names": ["x"], "dynamic_axes": {"x": {0: "rows"}}}
EXPORTERS = pytest.mark.parametrize("dynamo", [False, True], ids=["traced", "dynamo"])


def module(forward):
    # The dynamo exporter records only the frames of functions with this name.
    forward.__code__ = forward.__code__.replace(co_name="forward")
    return type("Model", (torch.nn.Module,), {"forward": forward})().eval()


def assert_computes(written, model, *args):
    assert_sound(written)
    graph = (written if isinstance(written, onnx.ModelProto) else onnx.load(written)).graph
    feed = {port.name: arg.numpy() for port, arg in zip(graph.input, args, strict=True)}
    assert_same(outputs(written, **feed)[0], model(*args).detach().numpy(), rtol=1e-4, atol=1e-5)
