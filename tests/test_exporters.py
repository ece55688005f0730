"""Recognizing exporters, and each habit on a small model, judged by what NumPy computes."""

import numpy as np
import onnx
import pytest
from leftover_cases import CASES

from helpers import assert_same, assert_sound, check, fix, outputs, parse

F32 = np.float32([0.5, -1.25, 2.75, 300.5])
I32 = np.int32([4, 1, 2**24 + 1, 30])
U8 = np.uint8([200, 100, 7, 4])
MASK = np.array([True, False, True, False])
MIXED = "g (float[4] a, int32[4] b) => (float[4] y) { y = Add(a, b) }"


def exported(text, producer, opset=17):
    """`producer` is a name, which a version may follow."""
    model = parse(text, opset)
    model.producer_name, _, model.producer_version = producer.partition(" ")
    return model


@pytest.mark.parametrize(
    ("producer", "graph", "output", "name", "advice"),
    [
        ("tf2onnx", "main_graph", "y", "tf2onnx", "tf.cast"),
        ("onnx.quantize", "tf2onnx", "y", "tf2onnx", "tf.cast"),
        ("onnx.compose.merge_models", "step_jax_model", "y", "jax2onnx", ".astype()"),
        ("onnx.quantize", "model", "variable", "skl2onnx", "initial_types"),
        ("OnnxMLTools", "4382a48b", "variable", "onnxmltools", "initial_types"),
        ("", "PaddlePaddle Graph 0", "y", "paddle2onnx", "paddle.cast"),
        ("", "mxnet_converted_model", "y", "MXNet", ".astype()"),
        ("onnx.quantize", "main_graph", "y", "PyTorch (TorchScript)", ".to()"),
        ("mine", "my_main_graph", "y", None, None),
    ],
)
def test_exporter_is_named_and_advice_is_in_its_terms(save, producer, graph, output, name, advice):
    model = exported(MIXED, producer)
    model.graph.name = graph
    model.graph.node[0].output[0] = model.graph.output[0].name = output
    report = check(save(model)).json
    assert report["exporter"] == name
    given = report["faults"][0]["advice"]
    assert given.endswith(advice) if advice else given is None


def quoted_power(base):
    model = exported(f"""g (int64[4] a, float[4] b) => (float[4] y) <int64[4] p, int64[4] n> {{
        k = Constant<value = int64 {{{int(float(base))}}}>() p = Pow(k, a) n = Neg(p)
        y = Mul(n, b) }}""", "pytorch")  # fmt: skip
    call = (
        f"%p = call_function[target=torch.ops.aten.pow.Scalar](args = ({base}, %a), kwargs = {{}})"
    )
    model.graph.node[1].name = "node_pow"
    model.graph.node[1].metadata_props.add(key="pkg.torch.onnx.fx_node", value=call)
    return model


POWERS = {"a": np.int64([0, 1, 2, -1]), "b": F32}
BRANCHES = """y = If<then_branch = t () => (float[4] p) { p = Identity(a) },
    else_branch = e () => (int32[4] q) { q = Identity(b) }>(c)"""

# name: (code, grade, model, inputs, result)
HABITS = {
    "a mean that is declared float": (
        "integer-math", "inferred",
        exported("g (uint8[4] a) => (float y) { y = ReduceMean<keepdims = 0>(a) }", "jax2onnx"),
        {"a": U8}, np.float32(77.75)),
    "a mean that a float function reads": (
        "integer-math", "inferred",
        exported("g (int32[4] a) => (float[1] y) { m = ReduceMean(a) y = Sqrt(m) }", "jax2onnx"),
        {"a": np.int32(U8)}, np.sqrt(np.float32([77.75]))),
    "a resize that meets floats": (
        "integer-math", "inferred",
        exported("""g (uint8[1, 4] a) => (bool[1, 2] y) <float[2] s = {1, 0.5}, float k = {5.25}> {
            r = Resize<mode = "linear">(a, , s) y = Greater(r, k) }""", "tf2onnx"),
        {"a": U8[None]}, [[True, True]]),
    "a quotient that is declared float": (
        "integer-math", "guess",
        exported("g (int32[4] a, int32 b) => (float[4] y) { y = Div(a, b) }", ""),
        {"a": np.int32(U8), "b": np.array(8, np.int32)}, np.float32(U8 / 8)),
    "a float literal that took an integer's type": (
        "integer-math", "inferred",
        exported("""g (uint8[4] a) => (float[4] y) <float k = {0.5}> {
            c = CastLike(k, a) y = Mul(a, c) }""", ""),
        {"a": U8}, np.float32(U8 / 2)),
    "a sum that is declared wider": (
        "narrow-sum", "guess",
        exported("g (uint8[4] a) => (int32[1] y) { y = ReduceSum(a) }", "jax2onnx"),
        {"a": U8}, np.int32([311])),
    "And of integers that gives integers": (
        "operand-type", "guess",
        exported("g (uint8[4] a, uint8 b) => (uint8[4] y) { y = And(a, b) }", "", 18),
        {"a": U8, "b": np.array(12, np.uint8)}, U8 & 12),
    "scores that are cast to the input's type, in a valid model": (
        "narrowing-cast", "inferred",
        exported("""g (float[4] p) => (float[4] y) {
            p_castio = Cast<to = 7>(p) y = Cast<to = 1>(p_castio) }""", "skl2onnx"),
        {"p": F32}, F32),
    "strings that are cast to compare them": (
        "narrowing-cast", "inferred",
        exported("""g (string[2] s, string t) => (bool[2] y) {
            e__1 = Cast<to = 6>(s) e__2 = Cast<to = 6>(t) y = Equal(e__1, e__2) }""",
            "tf2onnx", 19),
        {"s": np.array(["cat", "dog"], object), "t": np.array("dog", object)}, [False, True]),
    "an index that float16 makes infinite, in a valid model": (
        "half-conversion", "inferred",
        exported("""g (int32[4] a) => (int32[4] y) <float k = {1e9}> { h = Cast<to = 10>(a)
            f = Cast<to = 1>(h) m = Max(f, k) g = Cast<to = 10>(m) y = Cast<to = 6>(g) }""", ""),
        {"a": I32}, np.full(4, 10**9, np.int32)),
    "1.5 ** x": (
        "narrowing-cast", "inferred", quoted_power("1.5"),
        POWERS, np.float32(-(1.5 ** POWERS["a"]) * F32)),
    "2.5e-02 ** x": (
        "narrowing-cast", "inferred", quoted_power("2.5e-02"),
        POWERS, np.float32(-(0.025 ** POWERS["a"]) * F32)),
    "zeros_like was float": (
        "mixed-types", "guess",
        exported("""g (bool[4] m, int32[4] a) => (float[4] y) {
            s = Shape(a) z = ConstantOfShape<value = float[1] {0}>(s) y = Where(m, z, a) }""",
            "pytorch 1.8"),
        {"m": MASK, "a": I32}, np.where(MASK, 0, I32)),
    "a Cast that the declared output contradicts": (
        "narrowing-cast", "guess",
        exported("""g (uint8[4] a) => (float[4] y) <double k = {255}> {
            d = Cast<to = 11>(a) y = Div(d, k) }""", "pytorch 1.7"),
        {"a": U8}, np.float32(U8 / 255)),
    "branches meet in the double that they are cast to": (
        "branch-types", "inferred",
        exported(f"""g (bool c, float[4] a, int32[4] b) => (double[4] z) {{
            {BRANCHES} z = Cast<to = 11>(y) }}""", "pytorch"),
        {"c": np.array(False), "a": F32, "b": I32}, np.float64(I32)),
    "int() on a loop variable": (
        "lost-int", "guess",
        exported("""g (float[N] a) => (int64 y) <int64 rounds = {2}, bool yes = {1}> { n = Size(a)
            y = Loop<body = b (int64 i, bool c, int64 v) => (bool d, float w) { d = Identity(c)
                f = Cast<to = 1>(v) k = Constant<value = float {0.7}>() w = Mul(f, k)
            }>(rounds, yes, n) }""", "pytorch"),
        {"a": np.zeros(7, np.float32)}, np.int64(int(int(7 * 0.7) * 0.7))),
    "int() on a counter that starts as a constant": (
        "lost-int", "guess",
        exported("""g (int64 rounds) => (int64 y) <int64 zero = {0}, bool yes = {1}> {
            y = Loop<body = b (int64 i, bool c, int64 v) => (bool d, float w) { d = Identity(c)
                k = Constant<value = float {2}>() f = Cast<to = 1>(i) q = Div(f, k)
                g = Cast<to = 1>(v) w = Add(g, q) }>(rounds, yes, zero) }""", "pytorch"),
        {"rounds": np.array(4)}, np.int64(sum(int(k / 2) for k in range(4)))),
    "a negated int() has one reading": (
        "lost-int", "inferred",
        exported("""g (float[N] a) => (float y) <float k = {2}> { n = Size(a) f = Cast<to = 1>(n)
            q = Div(f, k) i = Neg(q) y = Gather(a, i) }""", "pytorch"),
        {"a": F32[:3]}, F32[:3][-int(3 / 2)]),
    "a Max is cast back to the type that its first operand only seemed to have": (
        "narrow-sum", "guess",
        exported("""g (bool[4] m, float[4] b) => (bool[4] y) <int32 axis = {0}> {
            s = CumSum(m, axis) f = Cast<to = 1>(s) x = Max(f, b) y = Cast<to = 9>(x) }""",
            "pytorch", 11),
        {"m": MASK, "b": F32}, np.float32(np.maximum(MASK.cumsum(), F32))),
    "TensorFlow resizes float16 in float": (
        "integer-math", "inferred",
        exported("""g (float16[1, 2] a) => (float[1, 1] y) <float[2] s = {1, 0.5}> {
            y = Resize<mode = "linear">(a, , s) }""", "tf2onnx"),
        {"a": np.float16([[2048, 1]])}, np.float32([[1024.5]])),
    "tensors as the bounds of a Clip": (
        "shape-mismatch", "inferred",
        exported("g (float[4] a, float[4] b) => (float[4] y) { y = Clip(a, b) }", "tf2onnx"),
        {"a": F32, "b": F32[::-1].copy()}, np.maximum(F32, F32[::-1])),
}  # fmt: skip


def repaired(save, model, *arguments):
    result, fixed = fix(save(model), *arguments)
    assert result.returncode == 0, result.stdout
    assert_sound(fixed)
    assert check(fixed).codes == []
    return result, fixed


@pytest.mark.parametrize("name", HABITS)
def test_habit(save, name):
    code, grade, model, inputs, expected = HABITS[name]
    result, fixed = repaired(save, model)
    assert (result.codes, result.json["grade"]) == ([code], grade)
    assert_same(outputs(fixed, **inputs)[0], expected)


@pytest.mark.parametrize("name", [name for name in HABITS if HABITS[name][1] == "guess"])
def test_the_rival_reading_of_a_habit_gives_a_sound_model(save, name):
    result, fixed = fix(save(HABITS[name][2]), "--choose", "2")
    assert result.returncode == 0, result.stdout
    assert_sound(fixed)


@pytest.mark.parametrize(
    ("producer", "graph"),
    [
        ("tf2onnx", """g (string[2] s, int32 k) => (bool[2] y) {
            StringToNumber = Cast<to = 6>(s) y = Equal(StringToNumber, k) }"""),
        ("tf2onnx", """g (uint8[1, 4] a) => (float[1, 2] y) <float[2] s = {1, 0.5}, float k = {2}> {
            r = Resize<mode = "linear">(a, , s) y = DequantizeLinear(r, k) }"""),
        ("skl2onnx", "g (float[4] a) => (int64[4] y) { y = Cast<to = 7>(a) }"),
        ("jax2onnx", """g (int32[4] a, int32 b) => (float[4] y) {
            q = Div(a, b) y = Cast<to = 1>(q) }"""),
    ],
)  # fmt: skip
def test_a_sound_model_that_looks_like_a_habit_is_left_alone(save, producer, graph):
    assert check(save(exported(graph, producer))).codes == []


@pytest.mark.parametrize(("base", "status", "grade"), [("1.5", 1, None), ("2.5", 0, "guess")])
def test_a_lost_base_is_not_passed_off_as_right(save, base, status, grade):
    model = quoted_power(base)
    del model.graph.node[1].metadata_props[:]
    result, _ = fix(save(model))
    assert result.returncode == status
    assert not grade or result.json["grade"] == grade


def test_a_traced_size_on_a_branch_goes_when_the_model_is_repaired(save):
    graph = f"g (bool c, float[N] a, int32[N] b) => (float[N] y) {{ {BRANCHES} }}"
    _, fixed = repaired(save, exported(graph, "pytorch"))
    assert_same(outputs(fixed, c=np.array(True), a=F32[:3], b=I32[:3])[0], F32[:3])


@pytest.mark.parametrize(
    ("graph", "inputs", "expected"),
    [
        ("""g (float[4] a, int64[4] i) => (float[4] y) { y = ScatterElements(a, i, a) }""",
         {"a": F32, "i": np.int64([0, 0, 1, 1])}, F32 + np.float32([-0.75, 303.25, 0, 0])),
        ("""g (float[1, 4] a) => (float[1, 1] y) <int64[2] s = {1, 1}, float[0] none = {}> {
            y = Resize<mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel">
                (a, none, none, s) }""",
         {"a": F32[None]}, np.float32([[0.75]])),
    ],
)  # fmt: skip
def test_data_finds_a_known_wrong_setting(save, tmp_path, graph, inputs, expected):
    model = exported(graph, "pytorch", 11)
    assert check(save(model)).codes == []
    np.savez(tmp_path / "data.npz", y=expected, **inputs)
    result, fixed = repaired(save, model, "--data", tmp_path / "data.npz")
    assert (result.codes, result.json["grade"]) == (["wrong-result"], "verified")
    assert_same(outputs(fixed, **inputs)[0], expected)


@pytest.mark.parametrize("operator", CASES)
def test_a_tensorflow_operator_is_rewritten_from_an_old_opset(save, operator):
    for text, inputs, results in CASES[operator]:
        result, fixed = fix(save(exported(text, "tf2onnx", 10)))
        assert result.returncode == 0, result.stdout
        assert (result.codes[0], result.json["grade"]) == ("unknown-operator", "exact")
        assert_sound(fixed)
        # Near 0 only a relative error tells Log1p from Log(1 + x).
        floor = 0 if operator in ("Log1p", "Expm1") else 1e-6
        for got, expected in zip(outputs(fixed, **inputs), results, strict=True):
            assert_same(got, expected, rtol=1e-3, atol=floor)


def test_tensorflow_operators_in_a_row_and_in_their_own_domain(save):
    model = parse("""<ir_version: 7, opset_import: ["": 13, "ai.onnx.converters.tensorflow": 1]>
        g (float[4] a, int32[2, 1] i, float[2] u) => (float[4] y) {
            e = ai.onnx.converters.tensorflow.Expm1(a) l = Log1p(e)
            y = ai.onnx.converters.tensorflow.TensorScatterAdd(l, i, u) }""")
    _, fixed = repaired(save, model)
    assert onnx.load(fixed).opset_import[0].version == 13
    got = outputs(fixed, a=F32 / 100, i=np.int32([[0], [0]]), u=F32[:2])[0]
    assert_same(got, F32 / 100 + np.float32([-0.75, 0, 0, 0]))


def test_an_operator_without_a_rule_is_named_as_unconverted(save):
    model = exported("g (float[4] a) => (float[4] y) { y = Erfinv(a) }", "tf2onnx")
    [fault] = check(save(model)).json["faults"]
    assert "Erfinv, a TensorFlow operator that was not converted" in fault["message"]
    assert (fault["notes"], fault["repair"]) == ([], None)
