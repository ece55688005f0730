"""For the tests of onnxmend.torch. The judges are the eager model and ONNX Runtime."""

import onnx
import onnxmend
import pytest

from helpers import assert_same, assert_sound, outputs

torch = pytest.importorskip("torch")
export, ExportError = onnxmend.torch.export, onnxmend.torch.ExportError

FILTERS = [
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),
    pytest.mark.filterwarnings("error:the export was"),
]
ROWS = {"input_names": ["x"], "dynamic_axes": {"x": {0: "rows"}}}
EXPORTERS = pytest.mark.parametrize("dynamo", [False, True], ids=["traced", "dynamo"])


def module(forward):
    # The dynamo exporter records only the frames of functions with this name.
    forward.__code__ = forward.__code__.replace(co_name="forward")
    return type("Model", (torch.nn.Module,), {"forward": forward})().eval()


def assert_computes(path, model, *args):
    assert_sound(path)
    names = [port.name for port in onnx.load(path).graph.input]
    got = outputs(path, **{name: arg.numpy() for name, arg in zip(names, args, strict=True)})
    assert_same(got[0], model(*args).detach().numpy(), rtol=1e-4, atol=1e-5)
