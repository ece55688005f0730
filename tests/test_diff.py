"""diff names the node that was edited, and says what the edit was."""

import numpy as np
import onnx
import onnxmend
import pytest
from diffing import WEIGHTS, details, diff, network, values
from onnxruntime import quantization

from helpers import outputs, parse, run

MLP = "a = MatMul(x, u) r = Tanh(a) m = MatMul(r, v) s = {} y = MatMul(s, w)"
SOFTMAX = MLP.format("Softmax<axis = -1>(m)")
V = WEIGHTS["v"]


def test_equal_models_match_under_other_names(save):
    other = "p = MatMul(x, u) q = Tanh(p) k = Gemm(q, v) j = Softmax(k) y = MatMul(j, w)"
    result = diff(save, network(SOFTMAX), network(other))
    assert (result.returncode, values(result)) == (0, [])


def test_an_attribute(save):
    model, reference = network(MLP.format("Softmax<axis = 0>(m)")), network(SOFTMAX)
    x = np.random.default_rng(1).standard_normal((40, 8), "f")
    report = onnxmend.diff(model, reference, {"x": x})
    (difference,) = report.differences
    assert (report.ok, difference.value, difference.op_type) == (False, "s", "Softmax")
    assert "axis is 0 here, and -1 in the reference" in repr(report)
    m = np.exp(np.tanh(x @ WEIGHTS["u"]) @ V)
    got, expected = m / m.sum(0), m / m.sum(1, keepdims=True)
    error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    assert difference.error == pytest.approx(error, 1e-3)
    assert difference.details["input_error"] < 1e-6


@pytest.mark.parametrize(
    ("weight", "words"),
    [
        (V.T, "'v' is the reference's, transposed"),
        (V * 2, "'v' is the reference's times 2"),
        (V[::-1], "'v' is the reference's, reversed along axis 0"),
        (np.roll(V, 3, 1), "'v' has the reference's elements, permuted"),
        (np.where(np.arange(64).reshape(8, 8) == 21, 5, V), "1 of 64 elements: [2, 5] is 5 here"),
    ],
)
def test_a_weight(save, weight, words):
    result = diff(save, network(SOFTMAX, v=weight), network(SOFTMAX))
    assert (result.returncode, values(result)) == (1, ["m"])
    assert words in details(result)


@pytest.mark.parametrize(
    ("ours", "theirs", "culprit", "words"),
    [
        ("s = Sub(m, r)", "s = Sub(r, m)", "s", "in the other order"),
        ("s = Add(m, a)", "s = Add(m, r)", "s", "reads another value"),
        ("s = Elu(m)", "s = Relu(m)", "s", "this is Elu, and the reference has Relu"),
        ("s = Identity(m)", "s = Relu(m)", "s", "this is Identity, and the reference has Relu"),
        ("t = Tanh(m) s = Mul(m, t)", "t = Sigmoid(m) s = Mul(m, t)", "t", "this is Tanh"),
        ("t = MatMul(m, v) s = Add(t, u0)", "s = Gemm(m, v, b)", "s", "'u0'"),
        ("t = MatMul(m, w) s = Add(t, b)", "s = Gemm(m, v, b)", "t", "'w'"),
    ],
)
def test_another_computation(save, ours, theirs, culprit, words):
    body = "a = MatMul(x, u) r = Tanh(a) m = MatMul(r, v) {} y = MatMul(s, w)"
    model = network(body.format(ours), u0=WEIGHTS["b"] + 1)
    result = diff(save, model, network(body.format(theirs)))
    assert values(result) == [culprit]
    assert words in details(result)


def test_a_transposed_result(save):
    body = (
        "k = Constant<value = int64[3] {-1, 2, 4}>() c = Reshape(x, k) t = Transpose<perm = %s>(c)"
    )
    body += " f = Flatten(t) y = MatMul(f, w)"
    result = diff(save, network(body % "[0, 2, 1]"), network(body % "[0, 1, 2]"))
    assert values(result) == ["t"]
    assert "perm is [0, 2, 1] here, and [0, 1, 2] in the reference" in details(result)


def test_a_harmless_difference_before_the_cause_is_not_blamed(save):
    body = "a = MatMul(x, u) r = Relu(a) m = MatMul(r, v) y = LeakyRelu<alpha = {}>(m)"
    equalized = network(body.format(0.3), u=WEIGHTS["u"] * 4, v=V / 4)
    assert values(diff(save, equalized, network(body.format(0.1)))) == ["y"]


def test_a_cause_behind_another_is_found_too(save):
    model = network(MLP.format("Softmax<axis = 0>(m)"), u=WEIGHTS["u"] * np.float32(1.1))
    result = diff(save, model, network(SOFTMAX))
    assert values(result) == ["s", "a"]
    assert "the outputs match" in result.json["verification"]["notes"][-1]


LOOP = """n = Constant<value = int64 {40}>() late = Constant<value = int64 {30}>()
    y = Loop(n, , x) <body = step (int64 i, bool go, float[n, 8] h) => (bool on, float[n, 8] o) {
        on = Identity(go) m = MatMul(h, u) t = Tanh(m) c = Greater(i, late)
        o = If(c) <then_branch = one () => (float[n, 8] e) { e = Elu<alpha = %s>(t) },
                   else_branch = two () => (float[n, 8] k) { k = Add(t, b) }> }>"""


def test_a_late_round_of_a_branch_in_a_loop(save):
    assert values(diff(save, network(LOOP % 2.0), network(LOOP % 1.0))) == ["e"]


def test_one_call_of_a_function(save):
    def calls(second):
        model = network(f"p = f.Leak<k = 0.1>(x, u) y = f.Leak<k = {second}>(p, v)")
        model.opset_import.add(domain="f", version=1)
        function = """<domain: "f", opset_import: ["": 17]>
            Leak<k>(x, w) => (y) {
                m = MatMul(x, w) l = LeakyRelu<alpha: float = @k>(m) y = Tanh(l) }"""
        model.functions.append(onnx.parser.parse_function(function))
        return model

    result = diff(save, calls(0.4), calls(0.2))
    assert (values(result), result.json["differences"][0]["function"]) == (["l"], "Leak")
    assert "alpha is 0.4 here, and 0.2" in details(result)


def test_a_sequence_on_the_way_and_as_the_output(save):
    body = "e = Elu<alpha = {}>(x) q = SequenceConstruct(e, x) y = SequenceInsert(q, x)"
    pair = (network(body.format(alpha), "seq(float[n, 8]) y") for alpha in (2.0, 1.0))
    assert values(diff(save, *pair)) == ["e"]


def test_another_shape(save):
    body = "r = Relu(x) t = ReduceSum<keepdims = 1>(r, axes) y = Tanh(t)"
    pair = (network(body, "float[p, q] y", axes=np.int64([axis])) for axis in (0, 1))
    result = diff(save, *pair)
    assert values(result) == ["t"]
    assert "is [0] here, and [1] in the reference" in details(result)


def test_an_overflow_in_a_float16_copy(save):
    body = "m = MatMul({0}, u) q = Mul(m, big) p = Mul(q, q) s = Sqrt(p) {1} = Div(s, big)"
    halves = {"u": WEIGHTS["u"].astype("f2"), "big": np.float16(1000)}
    model = network(f"h = Cast<to = 10>(x) {body.format('h', 'o')} y = Cast<to = 1>(o)", **halves)
    result = diff(save, model, network(body.format("x", "y"), big=np.float32(1000)), "--rtol=1e-5")
    assert values(result)[0] == "p"


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.left = [{"x": x}]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_excluding_what_it_lists_mends_a_quantized_model(save, tmp_path, form):
    """One feature of the second layer is huge, and the third layer ignores it."""
    body = "[one] a = MatMul(x, u) [two] m = MatMul(a, v) [three] k = MatMul(m, w)"
    body += " [four] y = MatMul(k, u2)"
    outlier = np.arange(8) == 3
    weights = {"v": V * np.where(outlier, 300, 1).astype("f"), "u2": WEIGHTS["u"].T}
    reference = save(network(body, w=WEIGHTS["w"] * ~outlier[:, None], **weights), "float.onnx")
    x, model = np.random.default_rng(1).standard_normal((64, 8), "f"), tmp_path / "int8.onnx"

    def error_without(nodes):
        if form == "dynamic":
            quantization.quantize_dynamic(reference, model, nodes_to_exclude=nodes)
        else:
            kind = quantization.QuantFormat[form]
            quantization.quantize_static(
                reference, model, Calibration(x), kind, nodes_to_exclude=nodes
            )
        got, expected = (outputs(path, x=x)[0] for path in (model, reference))
        return np.linalg.norm(got - expected) / np.linalg.norm(expected)

    assert error_without([]) > 0.3
    report = onnxmend.diff(model, reference, {"x": x}, rtol=0.1, atol=0.1)
    assert report.differences[0].code == "quantization-damage"
    assert report.json["quantization"]["damage"][0]["node"] in ("two", "three")
    # A dynamic quantizer leaves results in float, so only the weights of "two" may be at fault.
    assert {"two"} <= set(report.nodes_to_exclude) <= {"two", "three"}
    assert error_without(report.nodes_to_exclude) < 0.05


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_a_quantized_layer_that_is_too_ruined_to_resemble_anything(save, tmp_path, form):
    """One row of the weights is huge, and its input is tiny."""
    body = "[one] a = Gemm(x, u, b) s = Mul(a, k) [two] m = MatMul(s, v) t = Tanh(m)"
    body += " [three] y = MatMul(t, w)"
    k = np.where(np.arange(8) == 3, 1e-3, 1).astype("f")
    reference, model = save(network(body, k=k, v=V / k[:, None])), tmp_path / "int8.onnx"
    x, types = np.random.default_rng(1).standard_normal((64, 8), "f"), ["MatMul", "Gemm"]
    if form == "dynamic":
        quantization.quantize_dynamic(reference, model, types)
    else:
        kind = quantization.QuantFormat[form]
        quantization.quantize_static(reference, model, Calibration(x), kind, types)
    report = onnxmend.diff(model, reference, {"x": x}, rtol=0.1, atol=0.1)
    assert {difference.code for difference in report.differences} == {"quantization-damage"}
    assert report.json["quantization"]["damage"][0]["node"] == "two"


def test_a_quantized_table_is_no_edit(save, tmp_path):
    model = parse("g (int64[n] i) => (float[n, 8] y) { e = Gather(t, i) y = Tanh(e) }", opset=17)
    model.graph.initializer.append(onnx.numpy_helper.from_array(V, "t"))
    quantization.quantize_dynamic(model, tmp_path / "int8.onnx")
    report = onnxmend.diff(tmp_path / "int8.onnx", model, {"i": np.arange(8)})
    assert [difference.code for difference in report.differences] == ["quantization-damage"]


def test_a_limit_that_small_inputs_do_not_reach(save):
    body = "c = Clip(x, , top) y = MatMul(c, u)"
    result = diff(save, *(network(body, top=np.float32(top)) for top in (1e4, 6)))
    assert (result.returncode, values(result)) == (1, ["c"])


def test_a_wrong_reshape_is_blamed_though_its_elements_are_right(save):
    body = "r = Reshape(x, k) t = Softmax(r) f = Flatten(t) y = MatMul(f, w)"
    result = diff(save, *(network(body, k=np.int64([-1, n, 8 // n])) for n in (2, 4)))
    assert values(result) == ["r"]
    assert "2, 4] here" in details(result)


def test_outputs_that_are_all_nan_earn_a_note(save):
    model = network("e = Exp(x) n = Neg(e) y = Sqrt(n)")
    assert "'y' is all NaN on both sides" in diff(save, model, model).stdout


def test_the_page_plots_the_error_and_marks_the_culprit(save):
    model, reference = save(network(SOFTMAX, v=V.T), "a.onnx"), save(network(SOFTMAX), "b.onnx")
    page = run("diff", model, reference, "--format", "html").stdout
    plot = page[page.index('<div class="plot">') :].split("</svg>")[0]
    assert plot.count("<circle") == 5
    assert "<title>MatMul(m)" in plot.split('<g class="bad">')[1]
    assert '<div class="plot">' in onnxmend.diff(model, reference)._repr_html_()


def test_other_interfaces_are_paired_by_position_or_refused(save):
    model = "g (float[n] a, float[n] b) => (float[n] c) { c = Sub(a, b) }"
    result = diff(save, model, "g (double[3] p, double[3] q) => (double[3] r) { r = Sub(p, q) }")
    assert result.returncode == 0
    assert "inputs were paired by position: 'a' with 'p', 'b' with 'q'" in result.stdout
    assert diff(save, model, "g (float[n] b, float[n] a) => (float[n] c) { c = Sub(a, b) }").json[
        "ok"
    ]
    result = diff(save, model, "g (float[n] a) => (float[n] c) { c = Neg(a) }")
    assert (result.returncode, "cannot pair the inputs" in result.json["error"]) == (2, True)


def test_inputs_are_made_for_the_static_one(save):
    text = "g (float[{0}] x) => (float[{0}] y) {{ y = Neg(x) }}"
    assert diff(save, text.format(5), text.format("n")).returncode == 0


def test_a_broken_side(save):
    broken = parse("g (float[n, 8] x) => (float[n, 8] y) { y = Nothing(x) }")
    result = diff(save, network(SOFTMAX), broken)
    assert (result.returncode, "reference.onnx does not load" in result.json["error"]) == (2, True)
    result = diff(save, broken, network(SOFTMAX))
    assert (result.returncode, result.json["verification"]["loads"]) == (1, False)


def test_a_model_as_data_and_external_weights(save, tmp_path):
    for name, model in {"a": network(SOFTMAX, v=V * 2), "b": network(SOFTMAX)}.items():
        (tmp_path / name).mkdir()
        onnx.save(model, tmp_path / name / "m.onnx", save_as_external_data=True, size_threshold=0)
    result = run("verify", "a/m.onnx", "--data", "b/m.onnx", "--format", "json", cwd=tmp_path)
    assert values(result) == ["m"]
    assert "times 2" in details(result)
