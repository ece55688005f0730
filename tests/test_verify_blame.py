"""verify names the node behind a NaN, a failed run, a wrong optimization or a wrong inner value."""

import numpy as np
import onnx
import onnxmend
import pytest
from diffing import WEIGHTS, details, network, values

from helpers import parse, run

X = np.random.default_rng(0).standard_normal((5, 8), "f")


@pytest.fixture
def verify(save, tmp_path):
    def run_it(model, **arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        data = ["--data", tmp_path / "data.npz"] if arrays else []
        return run("verify", save(model), "--format", "json", *data)

    return run_it


def test_the_first_nan_that_reaches_an_output(verify):
    """The earlier Log gives NaN too, which Where drops."""
    body = "l = Log(x) n = IsNaN(l) k = Where(n, x, l) s = Sqrt(k) y = MatMul(s, u)"
    result = verify(network(body))
    assert (result.returncode, values(result)) == (0, ["s"])
    assert verify(network(body), x=X, y=X).returncode == 1


def test_a_nan_is_traced_to_its_infinity(verify):
    result = verify(network("e = Exp(x) a = Add(e, b) y = Div(e, a)"), x=X * 200, y=X)
    assert values(result) == ["e"]
    assert "Div(y) turns it into NaN" in details(result)


def test_the_node_that_fails_and_its_line(verify):
    model = parse("""g (float[n] x, int64 i, bool c) => (float y) { y = If(c) <
        then_branch = one () => (float p) { q = Neg(x) p = Gather(q, i) },
        else_branch = two () => (float r) { r = Gather(x, i) }> }""")
    gather = model.graph.node[0].attribute[0].g.node[1]
    trace = 'File "net.py", line 7, in forward\n    return q[i]'
    gather.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    result = verify(model, x=X[0], i=99, c=True)
    (difference,) = result.json["differences"]
    assert (result.returncode, difference["code"], difference["value"]) == (1, "run-failure", "p")
    assert difference["location"]["text"] == "net.py:7"


def test_the_place_that_the_optimizer_gets_wrong(verify):
    """The runtime fuses this into a LayerNormalization, which has no epsilon in its mean."""
    body = """a = Tanh(x) m = ReduceMean<axes = [-1]>(a) d = Sub(a, m) p = Pow(d, two)
        s = ReduceMean<axes = [-1]>(p) e = Add(s, tiny) r = Sqrt(e) q = Div(d, r) k = Mul(q, b)
        z = Add(k, b) y = Tanh(z)"""
    model = network(body, two=np.float32(4), tiny=np.float32(1e-5))
    d = np.tanh(X) - np.tanh(X).mean(1, keepdims=True)
    y = np.tanh(d / np.sqrt((d**4).mean(1, keepdims=True) + 1e-5) * WEIGHTS["b"] + WEIGHTS["b"])
    result = verify(model, x=X, y=y)
    if result.returncode == 0:
        pytest.skip("this release of ONNX Runtime looks at the exponent")
    (difference,) = result.json["differences"]
    assert (difference["code"], difference["value"] in "mdpserqk") == ("wrong-optimization", True)


def test_a_mismatch_shows_its_relative_error_and_cosine(verify):
    (output,) = verify(network("y = Neg(x)"), x=X, y=X * -2).json["verification"]["outputs"]
    assert (output["relative_error"], output["cosine"]) == pytest.approx((0.5, 1))
    assert "relative error 0.5, cosine 1" in output["message"]


def test_inner_values_by_name(verify):
    model = network('"/a" = MatMul(x, u) t = Tanh("/a") s = Sigmoid(t) y = Neg(s)')
    a = X @ WEIGHTS["u"]
    assert verify(model, x=X, _a=a, t=np.tanh(a)).returncode == 0
    result = verify(model, x=X, _a=a, t=a, s=1 / (1 + np.exp(-a)))
    assert (result.returncode, values(result)) == (1, ["t"])


def test_a_recording_names_the_operation_that_the_export_lost():
    steps = {"x": X, "twice": 2 * X, "clamped": np.maximum(2 * X, 0), "y": np.maximum(2 * X, 0) + 1}
    recording = parse("g (x) => (y) { twice = mul(x) clamped = clamp(twice) y = add(clamped) }")
    recording.producer_name = "onnxmend.recording"
    recording.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in steps.items())
    for line, node in enumerate(recording.graph.node, 1):
        trace = f'File "net.py", line {line}, in forward\n    step()'
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    model = network("t = Add(x, x) y = Add(t, one)", one=np.float32(1))
    report = onnxmend.verify(model, recording.SerializeToString())
    assert [difference.location for difference in report.differences] == ["net.py:2"]
