"""`fix --half`."""

import numpy as np
import onnx
import onnxmend
import pytest
from halving import RMS_NORM, both, build, data, distance, kept, noise, on_device
from onnx import numpy_helper

from helpers import assert_sound, check, fix, outputs, session

X = noise(4, 8, seed=1)
W = noise(8, 8, scale=0.35)


def number(value):
    return np.array(value, "f")


def convert(path, *arguments):
    result, fixed = fix(path, "--half", *arguments)
    assert result.returncode == 0, result.stdout
    assert_sound(fixed)
    before, after = (onnx.load(p, load_external_data=False).graph for p in (path, fixed))
    assert (after.input, after.output) == (before.input, before.output)
    return result, fixed


def weights_of(path):
    return {t.name: numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}


# Each is wrong in plain float16. The body, its weights, and the input.
IDIOMS = {
    "variance": (f"h = Identity(a) {RMS_NORM} z = Neg(normal)", {}, X * 400),
    "angle": ("h = Mul(a, c) z = Sin(h)", {"c": number(900)}, X),
    "sine of a layer": ("m = MatMul(a, w) h = Mul(m, c) z = Sin(h)", {"c": number(300)}, X),
    "position": ("f = Floor(a) z = Mod<fmod = 1>(f, c)", {"c": number(7)}, abs(X) * 9000),
    "epsilon": ("r = Relu(a) h = Add(r, c) z = Log(h)", {"c": number(1e-12)}, X),
    "mask": ("h = Add(a, c) z = Softmax(h)", {"c": number([[0], [0], [0], [-3e38]])}, X),
    "softplus": ("e = Exp(a) h = Add(e, c) z = Log(h)", {"c": number(1)}, X * 12),
    "log of softmax": ("m = MatMul(a, w) p = Softmax(m) z = Log(p)", {}, X * 12),
    "scaled down": ("m = MatMul(a, w) z = Div(m, c)", {"c": number(30000)}, X * 60000),
    "loud weights": (
        "m = MatMul(a, u) h = MatMul(m, u) z = LayerNormalization(h, c)",
        {"u": W * 400, "c": np.ones(8, "f")},
        X,
    ),
    "moments": (
        "s = Mul(a, a) p = ReduceMean<axes = [-1]>(s) m = ReduceMean<axes = [-1]>(a) "
        "q = Mul(m, m) d = Sub(p, q) z = Mul(d, c)",
        {"c": np.ones(8, "f")},
        X + 100,
    ),
    "raw input": ("h = Sub(a, c) z = MatMul(h, w)", {"c": np.full(8, 1000, "f")}, X + 1000),
}


@pytest.mark.parametrize("idiom", IDIOMS)
def test_rules_keep_what_float16_would_ruin(idiom, save):
    body, weights, x = IDIOMS[idiom]
    weights = weights | ({"w": W} if ", w)" in body else {})
    wide, narrow = both(f"{body} last = MatMul(z, v)", "last", v=W, **weights)
    want = on_device(wide, x=x)
    assert distance(on_device(narrow, x=x), want) > 0.02
    result, fixed = convert(save(wide))
    assert (result.json["grade"], result.json["half"]["relative_error"]) == ("lossy", None)
    assert weights_of(fixed)["v"].dtype == "f2"
    assert distance(on_device(fixed, x=x), want) < 0.01


def test_data_finds_what_no_rule_shows_and_leaves_headroom(save, tmp_path):
    body = "m = MatMul(a, w) z = LayerNormalization(m, c) last = MatMul(z, v)"
    wide = both(body, "last", w=W, v=W, c=np.ones(8, "f"))[0]
    result, fixed = convert(save(wide), *data(tmp_path, x=X * 10000))
    half = result.json["half"]
    assert (result.json["grade"], kept(result)) == ("verified", {"a", "m", "z"})
    assert (half["float32_nodes"], half["nodes"]) == (3, 5)
    assert half["bytes_before"] - half["bytes_after"] == W.nbytes / 2
    assert 0 < half["relative_error"] < 0.002
    louder = X * 70000
    assert distance(on_device(fixed, x=louder), on_device(wide, x=louder)) < 0.002


def test_large_weights_whose_digits_matter(save, tmp_path):
    w = noise(300, 300, scale=0.06)
    text = """g (float[4, 300] x) => (float[4, 300] y) {
        d = Sub(p, q) h = MatMul(x, d) y = Tanh(h) }"""
    wide, x = build(text, p=w + 100, q=np.full_like(w, 100)), noise(4, 300)
    result, fixed = convert(save(wide), *data(tmp_path, x=x))
    assert (result.json["grade"], kept(result)) == ("verified", {"d"})
    assert distance(on_device(fixed, x=x), on_device(wide, x=x)) < 0.002


def test_random_models_are_compared_on_the_same_numbers(save, tmp_path):
    body = "n = RandomNormalLike(a) s = Add(n, c) d = Sub(s, c) z = MatMul(d, w)"
    wide = both(body, "z", w=W, c=np.full(8, 900, "f"))[0]
    result, _ = convert(save(wide), *data(tmp_path, x=X))
    assert (result.json["grade"], kept(result)) == ("verified", {"s", "d"})


def test_outputs_that_the_original_does_not_give(save, tmp_path):
    wide = both("z = MatMul(a, w)", "z", w=W)[0]
    result, _ = fix(save(wide), "--half", *data(tmp_path, x=X, y=X))
    assert (result.returncode, result.json["half"]["grade"]) == (1, "lossy")


def test_no_search_where_float32_does_not_agree_with_itself(save, tmp_path):
    # The runtime folds the factor into the weights, which moves the last bits.
    text = """g (float[1, 8, 8] x) => (float[1, 8, 8] y) {
        m = Conv(x, w) h = Mul(m, c) y = Sin(h) }"""
    wide, x = build(text, w=W[..., None], c=number(3e7)), noise(1, 8, 8)
    assert distance(outputs(wide, x=x)[0], session(wide, False).run(None, {"x": x})[0]) > 0.1
    result, _ = convert(save(wide), *data(tmp_path, x=x))
    assert result.json["grade"] == "lossy"
    assert "optimizations take its outputs past the tolerance" in result.stdout


def test_strict_wants_data(save, tmp_path):
    path = save(both("z = MatMul(a, w)", "z", w=W)[0])
    assert fix(path, "--half", "--strict")[0].returncode == 1
    assert convert(path, "--strict", *data(tmp_path, x=X))[0].json["grade"] == "verified"


HEAD = "g (float[4, 8] x) => (float[4, 8] y)"
FORMS = {
    "branch": f"""{HEAD} {{
        yes = Constant<value = bool {{1}}>()
        m = MatMul(x, w)
        y = If(yes) <
            then_branch = t () => (float[4, 8] p) {{ p = MatMul(m, w) }},
            else_branch = e () => (float[4, 8] q) {{ q = Identity(x) }}> }}""",
    "loop": f"""{HEAD} {{
        n = Constant<value = int64 {{3}}>()
        yes = Constant<value = bool {{1}}>()
        y = Loop(n, yes, x) <body = b (int64 i, bool c, float[4, 8] v) => (bool d, float[4, 8] p) {{
            d = Identity(c) m = MatMul(v, w) p = Tanh(m) }}> }}""",
    "scan": f"""{HEAD} {{
        y = Scan(x) <num_scan_inputs = 1, body = b (float[8] v) => (float[8] p) {{
            p = MatMul(v, w) }}> }}""",
    "function": f"""<ir_version: 8, opset_import: ["": 17, "f": 1]>
        {HEAD} {{ h = f.Layer(x, w) y = f.Layer(h, w) }}
        <domain: "f", opset_import: ["": 17]> Layer (v, u) => (p) {{ p = MatMul(v, u) }}""",
    "sequence": f"""{HEAD} {{
        m = MatMul(x, w) s = SequenceConstruct(m, x) i = Constant<value = int64 {{0}}>()
        t = SequenceAt(s, i) y = MatMul(t, w) }}""",
}


@pytest.mark.parametrize("with_data", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_forms(form, with_data, save, tmp_path):
    wide = build(FORMS[form], w=W)
    _, fixed = convert(save(wide), *(data(tmp_path, x=X) if with_data else ()))
    assert weights_of(fixed)["w"].dtype == "f2"
    # The reference's Scan cannot read the values around it.
    got = outputs(fixed, x=X)[0] if form == "scan" else on_device(fixed, x=X)
    assert 0 < distance(got, outputs(wide, x=X)[0]) < 0.003


@pytest.mark.parametrize("size", [8, 100])
def test_a_shared_constant_stays_exact_for_its_float32_reader(size, save):
    text = f"""g (float[{size}, {size}] x) => (float[{size}, {size}] y) {{
        d = Sub(x, w) m = MatMul(d, w) y = Relu(m) }}"""
    w = noise(size, size) + 100
    wide, x = build(text, w=w), w + noise(size, size, scale=0.01, seed=2)
    result, fixed = convert(save(wide))
    assert kept(result) == {"d"}
    assert distance(on_device(fixed, x=x), on_device(wide, x=x)) < 0.003


def test_quantized_operators_stay_between_their_pairs(save):
    body = """q = QuantizeLinear(a, s) d = DequantizeLinear(q, s) m = Sigmoid(d)
        r = QuantizeLinear(m, s) z = DequantizeLinear(r, s)"""
    assert kept(convert(save(both(body, "z", s=number(0.1))[0]))[0]) == {"m"}


@pytest.mark.parametrize("external", [False, True])
def test_weights_round_as_numpy_does(external, tmp_path):
    # Every float16, the ties between neighbours, and the floats beside those. The odd length
    # leaves a tail for the portable loop, and the whole is longer than one part of the stream.
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f")
    ties = (halves[1:] + halves[:-1]) / 2
    w = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9)])
    w = np.concatenate([w, -w, number([np.inf, 2.0**-25, 1 + 2.0**-11])])
    model = build(f"g (float[1] x) => (float[{w.size}] y) {{ y = Max(x, w) }}", w=w)
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=external, location="weights")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    _, fixed = convert(path)
    assert weights_of(fixed)["w"].tobytes() == w.astype("f2").tobytes()
    assert (fixed.stat().st_size < 1000) == external
    assert all(file.read_bytes() == content for file, content in before.items())


def test_external_data_with_a_search(tmp_path):
    wide = build(
        "g (float[4, 64] x) => (float[4, 64] y) { h = MatMul(x, u) y = MatMul(h, v) }",
        u=noise(64, 64, scale=0.1),
        v=noise(64, 64, scale=1e-9),
    )
    x, path = noise(4, 64), tmp_path / "model.onnx"
    want = on_device(wide, x=x)
    onnx.save(wide, path, save_as_external_data=True, location="weights")
    _, fixed = convert(path, *data(tmp_path, x=x))
    (tmp_path / "weights").unlink()
    assert [w.dtype for w in weights_of(fixed).values()] == ["f2", "f4"]
    assert distance(outputs(fixed, x=x)[0], want) < 0.002


def test_nothing_to_convert(save):
    path = save("g (double[2] x) => (double[2] y) { y = Neg(x) }")
    result, fixed = convert(path)
    assert "nothing was converted" in result.stdout
    assert fixed.read_bytes() == path.read_bytes()


def test_an_operator_whose_body_is_float32(save):
    body = "m = MatMul(a, w) z = MeanVarianceNormalization<axes = [1]>(m)"
    _, fixed = convert(save(both(body, "z", w=W)[0]))
    assert weights_of(fixed)["w"].dtype == "f2"


def test_check_shows_the_conversion(save):
    path = save(both("z = MatMul(a, w)", "z", w=W)[0])
    assert check(path, "--half").json["half"] == convert(path)[0].json["half"]


def test_python(save, tmp_path):
    path = save(both("z = MatMul(a, w)", "z", w=W)[0])
    report = onnxmend.fix(path, tmp_path / "out.onnx", half=True, data=data(tmp_path, x=X)[1])
    assert report.grade == "verified"
    assert weights_of(tmp_path / "out.onnx")["w"].dtype == "f2"
