"""`verify`, `check` and `fix --data` on models that have 16-bit values."""

import json

import numpy as np
import onnx
import pytest
from halving import RMS_NORM, both, build, data, distance, kept, noise, on_device

from helpers import assert_matches_case, assert_sound, check, fix, outputs, run

X = noise(4, 8, seed=1)
W = noise(8, 8, scale=0.35)


def number(value):
    return np.array(value, "f")


def loud_norm(scale=400):
    return both(f"h = MatMul(a, w) {RMS_NORM} z = MatMul(normal, v)", "z", w=W * scale, v=W)


# The model, its input, the fault, the node that is blamed, and those that must be float32.
BROKEN = {
    "overflow": (loud_norm, X, "half-overflow", "squares", {"squares", "mean", "root"}),
    "underflow": (
        lambda: both("h = Sub(a, c) e = Exp(h) z = Log(e)", "z", c=number(22)),
        X,
        "half-underflow",
        "e",
        {"e", "z"},
    ),
    "drift": (
        lambda: both("h = Add(a, c) d = Sub(h, c) z = Tanh(d)", "z", c=number(1024)),
        X,
        "half-drift",
        "h",
        {"h", "d"},
    ),
    "input": (
        lambda: both("h = Sub(a, c) z = Tanh(h)", "z", c=number(1024)),
        X + 1024,
        "half-drift",
        "a",
        {"h"},
    ),
}


def verify(model, *arguments):
    return run("verify", model, "--format", "json", *arguments)


@pytest.mark.parametrize("with_outputs", [True, False])
@pytest.mark.parametrize("kind", BROKEN)
def test_blames_and_repairs(kind, with_outputs, save, tmp_path):
    make, x, code, culprit, needed = BROKEN[kind]
    wide, narrow = make()
    want = on_device(wide, x=x)
    assert distance(on_device(narrow, x=x), want) > 0.05
    path, given = save(narrow), data(tmp_path, x=x, **({"y": want} if with_outputs else {}))

    result = verify(path, *given)
    assert (result.returncode, result.codes[0]) == (1, code)
    assert result.json["faults"][0]["message"].startswith(f"{culprit} ")

    result, fixed = fix(path, *given)
    assert (result.returncode, result.json["grade"], kept(result)) == (0, "verified", needed)
    assert_sound(fixed)
    assert distance(on_device(fixed, x=x[::-1]), want[::-1]) < 0.003


def test_says_the_size_and_that_the_cpu_hides_it(save, tmp_path):
    wide, narrow = both("h = Mul(a, c) z = Div(h, c)", "z", c=number(30000))
    x = np.full((4, 8), 2.8, "f")
    assert distance(outputs(narrow, x=x)[0], x) < 0.01
    text = run("verify", save(narrow), *data(tmp_path, x=x, y=on_device(wide, x=x))).stdout
    assert "h overflows: it reaches 8.4e4, and float16 ends at 65504" in text
    assert "CPU provider hides this" in text


def test_an_overflow_that_changes_no_output_is_no_fault(save, tmp_path):
    wide, narrow = both("h = Mul(a, c) z = Tanh(h)", "z", c=number(60000))
    path, given = save(narrow), data(tmp_path, x=X, y=on_device(wide, x=X))
    assert verify(path, *given).returncode == 0
    result, fixed = fix(path, *given)
    assert (result.returncode, fixed.read_bytes()) == (0, path.read_bytes())


def test_default_tolerances_suit_float16_inside(save, tmp_path):
    wide, narrow = loud_norm(scale=1)
    path, given = save(narrow), data(tmp_path, x=X, y=on_device(wide, x=X))
    assert verify(path, *given).returncode == 0
    assert verify(path, *given, "--rtol", 1e-5, "--atol", 1e-5).returncode == 1


def test_without_data_it_says_what_it_cannot_see(save):
    result = run("verify", save(loud_norm()[1]))
    assert result.returncode == 0
    assert "only --data shows whether 16 bits are enough" in result.stdout


@pytest.mark.parametrize(("offset", "status"), [(0.5, 0), (256, 1)])
def test_bfloat16(offset, status, save, tmp_path):
    body, to = "h = Add(a, c) z = Sub(h, c)", onnx.TensorProto.BFLOAT16
    narrow = both(body, "z", to=to, c=number(offset))[1]
    assert (distance(on_device(narrow, x=X), X) > 0.05) == status
    path, given = save(narrow), (*data(tmp_path, x=X, y=X), "--target", "onnx")
    result = verify(path, *given)
    assert (result.returncode, result.codes) == (status, ["half-drift"] * status)
    result, fixed = fix(path, *given)
    assert result.returncode == 0
    assert distance(on_device(fixed, x=X), X) < 0.01


NESTED = {
    "branch": """g (float16[4, 8] x) => (float16[4, 8] y) {
        yes = Constant<value = bool {1}>()
        y = If(yes) <
            then_branch = t () => (float16[4, 8] p) { s = Mul(x, x) p = Sqrt(s) },
            else_branch = e () => (float16[4, 8] q) { q = Neg(x) }>
    }""",
    "loop": """g (float16[4, 8] x) => (float16[4, 8] y) {
        n = Constant<value = int64 {2}>()
        yes = Constant<value = bool {1}>()
        y = Loop(n, yes, x) <
            body = b (int64 i, bool c, float16[4, 8] v) => (bool d, float16[4, 8] p) {
            d = Identity(c) s = Mul(v, v) p = Sqrt(s) }>
    }""",
    "function": """<ir_version: 8, opset_import: ["": 17, "f": 1]>
        g (float16[4, 8] x) => (float16[4, 8] y) { y = f.Size(x) }
        <domain: "f", opset_import: ["": 17]> Size (v) => (p) { s = Mul(v, v) p = Sqrt(s) }""",
}


@pytest.mark.parametrize("place", NESTED)
def test_overflow_at_depth(place, save, tmp_path):
    x = (X * 400).astype("f2")
    path, given = save(NESTED[place]), data(tmp_path, x=x, y=abs(x))
    assert verify(path, *given).codes[0] == "half-overflow"
    result, fixed = fix(path, *given)
    assert (result.returncode, result.json["grade"]) == (0, "verified")
    assert_sound(fixed)
    got = on_device(fixed, x=x)
    assert got.dtype == "f2"
    assert distance(got, abs(x)) < 0.001


def test_drops_cast_pairs_between_float32_nodes(save, tmp_path):
    path = save("""g (float[4, 8] x) => (float[4, 8] y) {
        s = Mul(x, x) h = Cast<to = 10>(s) f = Cast<to = 1>(h) y = Sqrt(f) }""")
    result, fixed = fix(path, *data(tmp_path, x=X * 400, y=abs(X * 400)))
    assert (result.returncode, result.json["grade"]) == (0, "verified")
    assert [node.op_type for node in onnx.load(fixed).graph.node] == ["Mul", "Sqrt"]


@pytest.mark.parametrize("name", ["half-left-padding", "half-normalize-zero-rows"])
def test_ruined_constants_need_the_float32_file(name, case):
    folder = case(name)
    assert "half-constant" in check(folder / "model.onnx").warning_codes
    result, fixed = fix(folder / "model.onnx", "--data", folder)
    assert (result.returncode, "half-constant" in result.codes) == (1, True)
    assert "the float32 file is needed" in result.stdout
    # A Cast to an integer type would turn -inf into a number, and match by accident.
    assert fixed.read_bytes() == (folder / "model.onnx").read_bytes()


def test_inputs_alone_cannot_vouch_for_a_clamped_constant(save, tmp_path):
    narrow = both("h = Mul(a, c) s = Mul(h, h) z = Sqrt(s)", "z", c=number(1e4))[1]
    result, _ = fix(save(narrow), *data(tmp_path, x=X))
    assert (result.returncode, result.json["grade"]) == (0, "guess")


WARNED = {
    "half-variance": (f"h = Identity(a) {RMS_NORM}", "normal", {}),
    "half-position": ("h = Mul(a, c) z = Sin(h)", "z", {"c": number(100)}),
    "half-constant": ("h = Add(a, c) z = Softmax(h)", "z", {"c": number(-1e30)}),
}


@pytest.mark.parametrize("code", WARNED)
def test_check_warns_and_finds_no_fault(code, save):
    body, name, weights = WARNED[code]
    wide, narrow = both(body, name, **weights)
    result = check(save(narrow))
    assert (result.returncode, result.warning_codes) == (0, [code])
    assert check(save(wide)).warning_codes == []


def test_sound_conversions_get_no_warning(corpus):
    for name in ("bert-sound", "sound-block", "sound-cnn", "sound-fused-norm", "sound-lstm"):
        result = check(corpus / f"half-{name}" / "model.onnx")
        assert (result.returncode, result.warning_codes) == (0, []), name


def test_removes_a_scale_that_a_mask_has_ruined(case):
    folder = case("quant-mask-scale")
    result, fixed = fix(folder / "model.onnx")
    assert (result.returncode, result.codes) == (0, ["quantization-scale"])
    assert_matches_case(fixed, folder)


def test_a_coarse_scale_for_large_numbers_is_no_fault(save):
    text = """g (float[4] x) => (float[4] y) {
        q = QuantizeLinear(x, s) d = DequantizeLinear(q, s) y = Relu(d) }"""
    assert check(save(build(text, s=number(5000)))).returncode == 0


def test_no_type_search_on_a_quantized_model(case):
    folder = case("quant-outlier-channel")
    result, fixed = fix(folder / "model.onnx", "--data", folder)
    assert result.returncode == 1
    assert "repairs that were tried" not in json.dumps(result.json)
    assert fixed.read_bytes() == (folder / "model.onnx").read_bytes()


def test_unsorted_nodes_fail_verify_but_not_diff(case):
    folder = case("half-normalize-eps")
    model = folder / "model.onnx"
    assert run("verify", model, "--data", folder, "--format", "json").codes == ["unsorted-nodes"]
    assert run("diff", model, folder / "original.onnx").returncode == 0
