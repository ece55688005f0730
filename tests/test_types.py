"""Each repair rule on a small model, judged by what PyTorch or NumPy computes."""

import numpy as np
import onnx
import pytest

from helpers import assert_same, assert_sound, check, checker_error, fix, ort_error, outputs, parse

F32 = np.array([0.5, -1.25, 2.75, 300.5], np.float32)
F64 = F32.astype(np.float64) + 1e-9
F16 = F32.astype(np.float16)
I64 = np.array([3, -2, 2**40 + 1, 9], np.int64)
I32 = np.array([4, 1, 9, 30], np.int32)
I8 = np.array([100, -100, 7, -3], np.int8)
U8 = np.array([200, 100, 7, 3], np.uint8)
MASK = np.array([True, False, True, False])
OTHER = np.array([True, True, False, False])
ROWS = np.arange(14, dtype=np.float32).reshape(7, 2)

SIZE = """zero = Constant<value = int64 {0}>() first = Constant<value = int64[1] {0}>()
    two = Constant<value = float {2}>() dims = Shape(x) rows = Gather(dims, zero)
    n = Cast<to = 1>(rows)"""
TRUE = "yes = Constant<value = bool {1}>()"

# name: (code, grade, opset, graph, inputs, result); all as written by TorchScript's exporter.
RULES = {
    "promotion is followed downstream": (
        "mixed-types", "inferred", 17,
        """g (int32[4] a, float[4] b) => (int32[4] y) {
            m = Max(a, b) k = Constant<value = int32 {3}>() y = Mul(m, k) }""",
        {"a": I32, "b": F32}, np.maximum(I32, F32).astype(np.float32) * 3),
    "a Python float does not widen a float16 tensor": (
        "mixed-types", "inferred", 17,
        """g (bool[4] m, float16[4] a) => (double[4] y) {
            k = Constant<value = double {2.5}>() y = Where(m, k, a) }""",
        {"m": MASK, "a": F16}, np.where(MASK, np.float16(2.5), F16)),
    "a Python float with an integer tensor gives float": (
        "mixed-types", "inferred", 17,
        """g (bool[4] m, int32[4] a) => (double[4] y) {
            k = Constant<value = double {2.5}>() y = Where(m, k, a) }""",
        {"m": MASK, "a": I32}, np.where(MASK, 2.5, I32).astype(np.float32)),
    "a 0-d tensor does not widen its own kind": (
        "mixed-types", "inferred", 17,
        "g (int32[4] a, int64 s) => (int32[4] y) { y = Max(a, s) }",
        {"a": I32, "s": np.array(5)}, np.maximum(I32, np.int32(5))),
    "int8 and uint8 meet in int16": (
        "mixed-types", "inferred", 17,
        "g (int8[4] a, uint8[4] b) => (int8[8] y) { y = Concat<axis = 0>(a, b) }",
        {"a": I8, "b": U8}, np.concatenate([I8, U8])),
    "a promoted Max keeps large integers": (
        "mixed-types", "inferred", 17,
        "g (int32[4] a, int64[4] b) => (int32[4] y) { y = Max(a, b) }",
        {"a": I32, "b": I64 + 3321320533}, I64 + 3321320533),
    "an assignment keeps the destination's type": (
        "mixed-types", "inferred", 17,
        """g (int32[4] a, float[4] b) => (int32[4] y) {
            i = Constant<value = int64[4] {3, 2, 1, 0}>() y = ScatterElements(a, i, b) }""",
        {"a": I32, "b": F32}, F32[::-1].astype(np.int32)),
    "the exporter's Cast before a sum is stale": (
        "mixed-types", "guess", 12,
        """g (int32[4] a, float[4] b) => (int64 y) {
            c = Concat<axis = 0>(a, b) d = Cast<to = 7>(c) y = ReduceSum<keepdims = 0>(d) }""",
        {"a": I32, "b": F32}, np.float32(I32.sum() + F32.sum())),
    "the user's .long() stays": (
        "mixed-types", "guess", 17,
        """g (int32[4] a, float[4] b) => (int64[8] y) {
            c = Concat<axis = 0>(a, b) d = Cast<to = 7>(c)
            k = Constant<value = int64 {1}>() y = Add(d, k) }""",
        {"a": I32, "b": F32}, np.concatenate([I32, F32]).astype(np.int64) + 1),
    "clamp's bound is not narrowed": (
        "narrowing-cast", "guess", 17,
        """g (int16[4] a, float[4] b) => (int16[4] y) {
            c = Cast<to = 5>(b) d = Cast<to = 5>(c) y = Max(a, d) }""",
        {"a": I8.astype(np.int16), "b": F32}, np.maximum(I8, F32)),
    "rsqrt of integers is a float": (
        "integer-math", "inferred", 17,
        """g (int32[4] a) => (int32[4] y) {
            r = Sqrt(a) k = Constant<value = int32 {1}>() y = Div(k, r) }""",
        {"a": I32}, (1 / np.sqrt(I32)).astype(np.float32)),
    "a count times a mask is a product": (
        "narrow-sum", "guess", 17,
        """g (bool[4] m) => (bool[4] y) {
            k = Constant<value = int32 {0}>() c = CumSum(m, k) y = And(c, m) }""",
        {"m": MASK}, np.cumsum(MASK) * MASK),
    "a sum of bytes does not wrap": (
        "narrow-sum", "inferred", 17,
        "g (uint8[4] a) => (uint8[4] y) { k = Constant<value = int32 {0}>() y = CumSum(a, k) }",
        {"a": U8}, np.cumsum(U8, dtype=np.int64)),
    "Max of three masks is their union": (
        "bool-arithmetic", "exact", 17,
        "g (bool[4] a, bool[4] b, bool[4] c) => (bool[4] y) { y = Max(a, b, c) }",
        {"a": MASK, "b": OTHER, "c": MASK & OTHER}, MASK | OTHER),
    "bool indices are a mask": (
        "mask-index", "inferred", 17,
        "g (float[4] a, bool[4] m) => (float[N] y) { y = Gather(a, m) }",
        {"a": F32, "m": MASK}, F32[MASK]),
    "int(n / 2) * 2": (
        "lost-int", "guess", 17,
        f"""g (float[N, 2] x) => (float[M, 2] y) {{ {SIZE}
            h = Div(n, two) e = Mul(h, two) ends = Unsqueeze(e, first)
            y = Slice(x, first, ends) }}""",
        {"x": ROWS}, ROWS[:6]),
    "a ratio stays fractional": (
        "lost-int", "guess", 17,
        f"""g (float[N, 2] x) => (float[M, 2] y) {{ {SIZE}
            more = Add(n, two) r = Div(n, more) e = Mul(r, n) ends = Unsqueeze(e, first)
            y = Slice(x, first, ends) }}""",
        {"x": ROWS}, ROWS[: int(7 / 9 * 7)]),
    "Slice's INT64_MAX does not pass through float": (
        "lost-int", "inferred", 17,
        f"""g (float[N, 2] x) => (float[M, 2] y) {{ {SIZE}
            h = Div(n, two) e = Unsqueeze(h, first)
            rest = Constant<value = int64[1] {{9223372036854775807}}>()
            starts = Constant<value = int64[2] {{0, 0}}>() ends = Concat<axis = 0>(e, rest)
            y = Slice(x, starts, ends) }}""",
        {"x": ROWS}, ROWS[:3]),
    "a loop variable is promoted, not truncated each round": (
        "loop-types", "inferred", 17,
        f"""g (int32[4] a) => (float[4] y) {{ {TRUE} n = Constant<value = int64 {{3}}>()
            y = Loop<body = b (int64 i, bool c, int32[4] v) => (bool d, float[4] w) {{
                d = Identity(c) f = Cast<to = 1>(v) k = Constant<value = float {{2}}>()
                w = Div(f, k) }}>(n, yes, a) }}""",
        {"a": I32}, (I32 / 8).astype(np.float32)),
    "the loop counter is a Python int": (
        "loop-types", "guess", 17,
        f"""g (int32[4] a) => (int64[4] y) {{ {TRUE} n = Constant<value = int64 {{3}}>()
            y = Loop<body = b (int64 i, bool c, int32[4] v) => (bool d, int64[4] w) {{
                d = Identity(c) f = Cast<to = 7>(v) w = Add(f, i) }}>(n, yes, a) }}""",
        {"a": I32}, I32 + 3),
    "both branches are promoted": (
        "branch-types", "inferred", 17,
        """g (bool c, int32[4] a, float[4] b) => (int32[4] y) {
            y = If<then_branch = t () => (int32[4] p) { p = Identity(a) },
                   else_branch = e () => (float[4] q) { q = Identity(b) }>(c) }""",
        {"c": np.array(False), "a": I32, "b": F32}, F32),
    "every element of a list is promoted": (
        "sequence-types", "inferred", 17,
        """g (int32[4] a, float[4] b) => (int32[8] y) {
            e = SequenceEmpty<dtype = 6>() s = SequenceInsert(e, a) t = SequenceInsert(s, b)
            y = ConcatFromSequence<axis = 0>(t) }""",
        {"a": I32, "b": F32}, np.concatenate([I32, F32]).astype(np.float32)),
    "int8 still wraps when it runs wider": (
        "unsupported-type", "exact", 13,
        "g (int8[4] a) => (int8[4] y) { y = Add(a, a) }", {"a": I8}, I8 + I8),
    "int64 does not pass through float": (
        "unsupported-type", "exact", 13,
        "g (int64[4] a) => (int64[4] y) { y = Relu(a) }",
        {"a": I64 * 2**20 + 1}, np.maximum(I64 * 2**20 + 1, 0)),
    "float Equal does not pass through int": (
        "unsupported-type", "exact", 9,
        "g (float[4] a, float[4] b) => (bool[4] y) { y = Equal(a, b) }",
        {"a": np.float32([0.5, np.nan, np.inf, 1]), "b": np.float32([0.25, np.nan, np.inf, 1])},
        np.array([False, False, True, True])),
    "a later opset is the only exact way": (
        "unsupported-type", "exact", 9,
        "g (int64[4] a) => (int64[4] y, int64[4] i) { y, i = TopK<k = 4>(a) }",
        {"a": I64 * 2**20 + 1}, np.sort(I64 * 2**20 + 1)[::-1]),
    "a remainder of floats has the divisor's sign": (
        "mixed-types", "inferred", 17,
        """g (int32[4] a, float[4] b) => (int32[4] y) {
            m = Min(a, b) k = Constant<value = int32 {3}>() y = Mod(m, k) }""",
        {"a": I32, "b": F32}, np.minimum(I32, F32).astype(np.float32) % 3),
}  # fmt: skip


def repaired(save, model, *arguments):
    path = save(model)
    assert checker_error(path) or ort_error(path)
    result, fixed = fix(path, *arguments)
    assert result.returncode == 0, result.stdout
    assert_sound(fixed)
    assert check(fixed).codes == []
    return result, fixed


@pytest.mark.parametrize("name", RULES)
def test_rule(save, name):
    code, grade, opset, graph, inputs, expected = RULES[name]
    result, fixed = repaired(save, parse(graph, opset, producer="pytorch"))
    assert (result.codes, result.json["grade"]) == ([code], grade)
    assert_same(outputs(fixed, **inputs)[0], expected)


@pytest.mark.parametrize(
    ("operator", "formula"),
    [
        ("LeakyRelu<alpha = 0.25>", lambda x: np.where(x < 0, x / 4, x)),
        ("Elu", lambda x: np.where(x < 0, np.expm1(x), x)),
        ("Softplus", lambda x: np.logaddexp(x, 0)),
        ("Softsign", lambda x: x / (1 + abs(x))),
        ("HardSwish", lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ],
)
def test_double_keeps_its_precision_where_a_formula_exists(save, operator, formula):
    model = save(parse(f"g (double[4] a) => (double[4] y) {{ y = {operator}(a) }}", 14))
    result, fixed = fix(model, "--target", "ort:1.17")
    assert (result.codes, result.json["grade"]) == (["no-kernel"], "exact")
    assert_same(outputs(fixed, a=F64)[0], formula(F64), rtol=1e-13, atol=0)


def test_lossy_repair_is_said_and_strict_holds_it_back(save):
    model = save("g (double[1, 1, 4] a) => (double[1, 1, 1] y) { y = Conv(a, a) }")
    result, fixed = fix(model, "--target", "ort:1.24")
    assert (result.codes, result.json["grade"]) == (["no-kernel"], "lossy")
    assert_same(outputs(fixed, a=F64[None, None])[0], (F64 @ F64).reshape(1, 1, 1))
    result, fixed = fix(model, "--target", "ort:1.24", "--strict")
    assert (result.returncode, fixed.read_bytes()) == (1, model.read_bytes())
    assert check(model, "--target", "onnx").returncode == 0


def test_signed_conv_integer_is_shifted_to_unsigned(save):
    model = save("g (int8[1, 1, 4] a, int8[1, 1, 4] w) => (int32[1, 1, 3] y)"
                 "{ y = ConvInteger<pads = [1, 1]>(a, w) }")  # fmt: skip
    result, fixed = fix(model, "--target", "ort:1.17")
    assert (result.codes, result.json["grade"]) == (["no-kernel"], "exact")
    expected = np.correlate(np.pad(I8.astype(np.int32), 1), I8[::-1].astype(np.int32))
    got = outputs(fixed, a=I8[None, None], w=I8[::-1].copy()[None, None])[0]
    assert_same(got, expected[None, None])


def test_other_producers_keep_their_declared_interface(save):
    graph = "g (float[4] a, double[4] b) => (float[4] y) { y = Add(a, b) }"
    _, fixed = repaired(save, parse(graph, producer="tf2onnx"))
    assert_same(outputs(fixed, a=F32, b=F64)[0], (F32 + F64).astype(np.float32))


def test_half_done_conversion_keeps_scales_and_upcasts_in_float(save):
    graph = """g (float16[1, 1, N] x) => (float16[1, 1, M] y) {
        wide = Cast<to = 1>(x) square = Mul(wide, wide) k = Constant<value = float16 {7168}>()
        small = Mul(square, k) half = Cast<to = 10>(small)
        size = Shape<start = 2>(x) n = Cast<to = 10>(size) m = Constant<value = int64[1] {2051}>()
        target = Cast<to = 10>(m) ratio = Div(target, n)
        ones = Constant<value = float16[2] {15360, 15360}>() scales = Concat<axis = 0>(ones, ratio)
        y = Resize(half, , scales) }"""
    _, fixed = repaired(save, parse(graph, producer="pytorch"))
    got = outputs(fixed, x=np.full((1, 1, 1), 1024, np.float16))[0]
    assert_same(got, np.full((1, 1, 2051), 4096, np.float16))


FUNCTION = """<ir_version: 8, opset_import: ["": 17, "local": 1]>
    g (bool[4] a, bool[4] b, {kind}[4] c) => (bool[4] y, {kind}[4] z) {{
        y = local.Outer(a, b) z = local.Outer(c, c) }}
    <domain: "local", opset_import: ["local": 1]> Outer (p, q) => (r) {{ r = local.Union(p, q) }}
    <domain: "local", opset_import: ["": 17]> Union (p, q) => (r) {{ r = Max(p, q) }}"""


@pytest.mark.parametrize(("kind", "values", "functions"), [("bool", MASK, 2), ("float", F32, 4)])
def test_a_function_is_cloned_only_if_its_callers_disagree(save, kind, values, functions):
    result, fixed = repaired(save, FUNCTION.format(kind=kind))
    assert result.codes == ["bool-arithmetic"]
    assert len(onnx.load(fixed).functions) == functions
    y, z = outputs(fixed, a=MASK, b=OTHER, c=values)
    assert_same(y, MASK | OTHER)
    assert_same(z, values)


def test_a_shared_constant_is_retyped_for_one_use_only(save):
    graph = """g (float[4] a, int64[4] b) => (float[4] y, int64[4] z) <int64 k = {3}> {
        y = Add(a, k) z = Add(b, k) }"""
    _, fixed = repaired(save, graph)
    y, z = outputs(fixed, a=F32, b=I64)
    assert_same(y, F32 + 3)
    assert_same(z, I64 + 3)
    added = [node for node in onnx.load(fixed).graph.node if node.op_type != "Add"]
    assert [(node.op_type, node.name[:8]) for node in added] == [("Constant", "onnxmend")]


def test_choose_takes_the_other_reading(save):
    model = save(parse(RULES["int(n / 2) * 2"][3], producer="pytorch"))
    alternatives = check(model).json["faults"][0]["alternatives"]
    assert [a["source"] for a in alternatives] == [
        "int(x.shape[0] / 2) * 2",
        "int(x.shape[0] / 2 * 2)",
    ]
    result, fixed = fix(model, "--choose", alternatives[1]["number"], "--strict")
    assert (result.returncode, result.json["grade"]) == (0, "inferred")
    assert_same(outputs(fixed, x=ROWS)[0], ROWS)
    assert fix(model, "--choose", "9")[0].returncode == 2


def test_a_string_operand_is_reported_and_not_repaired(save):
    result, _ = fix(save("g (string[4] a, float[4] b) => (float[4] y) { y = Add(b, a) }"))
    assert (result.returncode, result.codes) == (1, ["mixed-types"])


@pytest.mark.parametrize(
    ("body", "formula"),
    [
        ("t = Transpose(a) y = MatMul(t, a)", lambda a: a.T @ a),
        ("t = Transpose(a) y = MatMul(t, t)", lambda a: a.T @ a.T),
        ("t = Sigmoid(a) y = Mul(a, t)", lambda a: a / (1 + np.exp(-a))),
        ("t = Relu(a) y = Clip(t, k)", lambda a: np.maximum(a, 1)),
    ],
)
def test_a_fusion_without_a_kernel_is_prevented(save, body, formula):
    model = save(f"g (double[2, 2] a) => (double[2, 2] y) <double k = {{1}}> {{ {body} }}")
    result, fixed = fix(model)
    assert result.codes == (["no-kernel"] if ort_error(model) else [])
    assert_same(outputs(fixed, a=F64.reshape(2, 2))[0], formula(F64.reshape(2, 2)), rtol=1e-12)


def test_another_opset_is_not_offered_for_a_setting_that_none_runs(save):
    graph = """g (float[1, 2, 3] x, float[1, 3, 3] w, float[1, 3, 1] r) => (float[1, 2, 1, 1] y) {
        y = GRU<hidden_size = 1, layout = 1>(x, w, r) }"""
    model = save(parse(graph, 22))
    result, fixed = fix(model, "--target", "ort:1.24")
    assert (result.returncode, result.codes) == (0, ["no-kernel"])
    assert onnx.load(fixed).opset_import[0].version == 22
    assert_sound(fixed)


@pytest.mark.parametrize("other", ["f", "y"], ids=["apart", "downstream"])
def test_a_sign_of_float16_conversion_counts_only_for_its_own_region(save, other):
    graph = f"""g (int32[4] a, float[4] b, float16[4] h, float[4] f) => (int32[4] y, float[4] z) {{
        m = Max(a, b) k = Constant<value = int32 {{3}}>() y = Mul(m, k)
        g = Cast<to = 1>({other}) z = Add(g, h) }}"""
    _, fixed = repaired(save, parse(graph, producer="pytorch"))
    got = outputs(fixed, a=I32, b=F32, h=F16, f=F32)[0]
    assert_same(got, np.maximum(I32, F32).astype(np.float32) * 3)


ADD_LISTS = """g (float[4] a, int64[4] b) => (float[4] y, float[4] z) {{
    s = SequenceConstruct(a) y = Add(s, a) z = {other} }}"""


@pytest.mark.parametrize(
    ("other", "ignored"),
    [("Neg(a)", "squeeze-if"), ("Gather(a, a)", "lost-int"), ("mine.Op(a)", "custom-operator")],
)
def test_ignoring_one_code_leaves_the_last_type_check_on(save, other, ignored):
    header = '<ir_version: 8, opset_import: ["": 17, "mine": 1]>'
    result = check(save(header + ADD_LISTS.format(other=other)), "--ignore", ignored)
    assert (result.returncode, result.codes) == (1, ["mixed-types"])


@pytest.mark.parametrize("name", RULES)
def test_an_ignored_fault_does_not_come_back_under_another_code(save, name):
    code, _, opset, graph, *_ = RULES[name]
    result = check(save(parse(graph, opset, producer="pytorch")), "--ignore", code)
    assert (result.returncode, result.codes) == (0, [])
