"""The TensorRT targets. No TensorRT runs here: rewrites must give equal output in ONNX Runtime."""

import numpy as np
import onnx
import pytest

from helpers import (
    assert_matches_case,
    assert_same,
    assert_sound,
    check,
    fix,
    outputs,
    session,
)

OLD, NEW = "tensorrt:8.6", "tensorrt:10"
X = np.arange(30, dtype=np.float32).reshape(2, 5, 3) / 7 - 2


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def operators(path):
    model = onnx.load(path)
    return {node.op_type for body in [model.graph, *model.functions] for node in all_nodes(body)}


def repaired(path, target, code, grade="exact"):
    """Fix it, and see that the result is valid, passes, and needs no second fix."""
    assert code in check(path, "--target", target).codes
    result, fixed = fix(path, "--target", target)
    assert (result.returncode, result.json["grade"]) == (0, grade), result.stdout
    assert_sound(fixed)
    again, twice = fix(fixed, "--target", target)
    assert again.codes == []
    assert twice.read_bytes() == fixed.read_bytes()
    return fixed


def assert_equal_outputs(original, fixed, **inputs):
    for got, want in zip(outputs(fixed, **inputs), outputs(original, **inputs), strict=True):
        assert_same(got, want)


def assert_no_containers(path):
    assert not [name for name in operators(path) if "Sequence" in name or "Optional" in name]


@pytest.mark.parametrize("target", [OLD, NEW])
def test_an_ordinary_export_is_left_alone(save, target):
    path = save("""g (float[n,5,3] x, int64[n] ids, uint8[n,5,3] image)
        => (float[n,?,3] y, bool[n] m)
    <int64[1] one = {1}, int64[1] end = {9223372036854775807}, int64 zero = {0}> {
        pixels = Cast<to=1>(image)
        sum = Add(x, pixels)
        last = Identity(end)
        tail = Slice(sum, one, last, one)
        y = Softmax(tail)
        positions = CumSum(ids, zero)
        m = Greater(positions, zero)
    }""")
    result, fixed = fix(path, "--target", target)
    assert (result.returncode, result.codes) == (0, [])
    assert fixed.read_bytes() == path.read_bytes()


SPLITS = {
    "by a size": ("s = SplitToSequence<axis=1>(x, two)", 3),
    "by a size known late": ("s = SplitToSequence<axis=-2>(x, k)", 3),
    "by constant sizes": ("s = SplitToSequence<axis=1>(x, sizes)", 3),
    "by sizes known late": ("s = SplitToSequence<axis=1>(x, given)", 3),
    "into slices": ("s = SplitToSequence<axis=1>(x)", 3),
    "into rows": ("s = SplitToSequence<axis=-2, keepdims=0>(x)", 2),
}


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize(("split", "rank"), SPLITS.values(), ids=SPLITS)
def test_pieces_of_a_split_are_read_from_the_tensor(save, split, rank, opset):
    piece = f"float[{','.join('?' * rank)}]"
    rows = 5 if "sizes)" in split else "n"
    text = f"""g (float[2,{rows},3] x, int64 k, int64[3] given, int32 i)
        => ({piece} a, {piece} b, {piece} c, int64 length, {piece} joined)
    <int64 two = {{2}}, int64 back = {{-1}}, int64[3] sizes = {{1, 3, 1}}> {{
        {split}
        a = SequenceAt(s, two)
        b = SequenceAt(s, back)
        c = SequenceAt(s, i)
        length = SequenceLength(s)
        joined = ConcatFromSequence<axis=1>(s)
    }}"""
    path = save(text, opset=opset)
    fixed = repaired(path, NEW, "tensorrt-sequence")
    assert_no_containers(fixed)
    for i in (0, 1, -2):
        index = np.array(i, np.int32)
        assert_equal_outputs(path, fixed, x=X, k=np.array(2), given=np.array([2, 1, 2]), i=index)


@pytest.mark.parametrize(("axis", "new_axis"), [(0, 0), (-1, 0), (0, 1), (1, 1), (-1, 1)])
@pytest.mark.parametrize(
    "source",
    [
        "s = SplitToSequence<axis=1, keepdims=0>(x)",
        """a = Gather<axis=1>(x, zero) b = Neg(a) c = Abs(a)
        e = SequenceConstruct(a, b, a) f = SequenceInsert(e, c, back) h = SequenceInsert(f, b)
        s = SequenceErase(h, zero)""",
        """e = SequenceEmpty() count = Constant<value_int=5>() go = Constant<value=bool {1}>()
        s = Loop(count, go, e) <body = b (int64 i, bool c, seq(float[2,3]) l)
            => (bool d, seq(float[2,3]) m) {
            row = Gather<axis=1>(x, i) other = Neg(row) d = Identity(c)
            longer = SequenceInsert(l, row) m = SequenceInsert(longer, other) }>""",
        """total = ReduceSum<keepdims=0>(x) flag = Cast<to=9>(total) a = Gather<axis=1>(x, zero)
        s = If(flag) <then_branch = t () => (seq(float[2,3]) p)
                { b = Neg(a) p = SequenceConstruct(a, b) },
            else_branch = e () => (seq(float[2,3]) q) { q = SequenceConstruct(a, a) }>""",
    ],
    ids=["unbind", "edited list", "loop", "if"],
)
def test_a_list_is_joined_without_a_sequence(save, source, axis, new_axis):
    path = save(f"""g (float[2,n,3] x) => (float[{",".join("?" * (2 + new_axis))}] y)
    <int64 zero = {{0}}, int64 back = {{-1}}> {{
        {source}
        y = ConcatFromSequence<axis={axis}, new_axis={new_axis}>(s)
    }}""")
    fixed = repaired(path, NEW, "tensorrt-sequence")
    assert_no_containers(fixed)
    assert_equal_outputs(path, fixed, x=X)
    assert_equal_outputs(path, fixed, x=0 * X)


@pytest.mark.parametrize(
    "name",
    [
        "core-gated-mlp",
        "core-split-odd",
        "core-keypoints-list",
        "core-keypoints-optional-index",
        "core-sequence-element",
        "core-optional-valid",
        "core-optional-branches",
    ],
)
def test_exports_with_lists_and_optionals_still_match_pytorch(case, name):
    folder = case(name)
    result, fixed = fix(folder / "model.onnx", "--target", NEW)
    assert result.returncode == 0, result.stdout
    assert_no_containers(fixed)
    assert_matches_case(fixed, folder)
    assert check(fixed, "--target", NEW).codes == []


def test_wrapping_and_unwrapping_an_optional_cancel(save):
    text = """g (float[2,5,3] x) => (float[2,5,3] y, bool has, bool none, bool plain) {
        o = Optional(x)
        y = OptionalGetElement(o)
        has = OptionalHasElement(o)
        e = Optional<type=float[2]>()
        none = OptionalHasElement(e)
        plain = OptionalHasElement(x)
    }"""
    path = save(text, opset=18)
    fixed = repaired(path, NEW, "tensorrt-optional")
    assert_no_containers(fixed)
    assert_equal_outputs(path, fixed, x=X)


def test_squeeze_on_a_dynamic_batch_names_the_dim_that_settles_it(case):
    path = case("core-squeeze-if-batch") / "model.onnx"
    result = check(path, "--target", NEW)
    assert result.codes == ["tensorrt-if"]
    assert "--dim x_d0=1" in result.stdout
    result, fixed = fix(path, "--target", NEW, "--dim", "x_d0=1")
    assert result.returncode == 0
    assert "If" not in operators(fixed)


def test_branches_get_different_names_and_on_8_6_need_one_shape(save):
    path = save("""g (bool c, float[2] a, float[3] b) => (float[?] y) {
        y = If(c) <then_branch = t () => (float[2] r) { r = Neg(a) },
                   else_branch = e () => (float[3] r) { r = Neg(b) }> }""")
    fixed = repaired(path, NEW, "tensorrt-if")
    assert_equal_outputs(path, fixed, c=np.array(False), a=X[:, 0, 0], b=X[0, 0])
    assert check(fixed, "--target", OLD).codes == ["tensorrt-if"]


def test_double_becomes_float_inside_and_is_lossy(save):
    path = save("""g (double[2,5,3] x) => (double[2,5,3] y, float[2,5,3] z)
    <double scale = {0.1}, int64 n = {3}, bool go = {1}> {
        start = Mul(x, scale)
        y = Loop(n, go, start) <body = b (int64 i, bool c, double[2,5,3] v)
            => (bool d, double[2,5,3] w) {
            step = Cast<to=11>(i) w = Add(v, step) d = Identity(c) }>
        half = Constant<value=double {0.5}>()
        scaled = Mul(y, half)
        z = Cast<to=1>(scaled)
    }""")
    fixed = repaired(path, NEW, "tensorrt-type", "lossy")
    assert_equal_outputs(path, fixed, x=X.astype(np.float64))
    inferred = onnx.shape_inference.infer_shapes(onnx.load(fixed)).graph.value_info
    doubles = {i.name for i in inferred if i.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE}
    assert doubles <= {"x", "y"}
    strict, held = fix(path, "--target", NEW, "--strict")
    assert strict.returncode == 1
    assert held.read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", ["uint8", "int8"])
@pytest.mark.parametrize(
    "body",
    [
        "y = Add(x, k)",
        "s = Sub(k, x) y = Div(s, k)",
        "s = Mul(x, x) y = Max(s, k)",
        "y = Abs(x)",
        "s = Transpose(x) y = Max(s, k)",
        "s = Cast<to=7>(x) t = Mul(s, s) u = CastLike(t, k) y = Min(u, k)",
        "y = BitwiseNot(x)",
    ],
)
def test_small_integers_still_wrap_around(save, name, body):
    path = save(f"g ({name}[256] x) => ({name}[256] y) <{name} k = {{100}}> {{ {body} }}", opset=18)
    fixed = repaired(path, OLD, check(path, "--target", OLD).codes[0])
    assert_equal_outputs(path, fixed, x=np.arange(256).astype(name))


@pytest.mark.parametrize(
    ("target", "signature", "body"),
    [
        (NEW, "(bool[6] x) => (bool[6] y)", "r = Not(x) y = Equal(x, r)"),
        (NEW, "(bool[6] x) => (bool[1] y)", "y = ReduceMin(x)"),
        (OLD, "(bool[6] x) => (bool[1] y)", "y = ReduceMax(x)"),
    ],
)
def test_operands_that_an_operator_lacks(save, target, signature, body):
    path = save(f"g {signature} {{ {body} }}", opset=20)
    fixed = repaired(path, target, "tensorrt-type")
    kind = session(path).get_inputs()[0].type[len("tensor(") : -1]
    assert_equal_outputs(path, fixed, x=np.arange(-2, 4).astype(kind))


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("Gelu", "y = Gelu(x)"),
        ("Gelu", 'y = Gelu<approximate="tanh">(x)'),
        ("Mish", "y = Mish(x)"),
        ("Swish", "y = Swish<alpha=1.5>(x)"),
        ("Compress", "y = Compress<axis=1>(x, mask)"),
        ("Compress", "f = Compress(x, mask) y = Add(x, f)"),
    ],
)
def test_missing_operators_are_written_with_others(save, name, body):
    text = f"g (float[2,5,3] x) => (float[2,?,3] y) <bool[4] mask = {{1, 0, 1, 1}}> {{ {body} }}"
    path = save(text, opset=24)
    fixed = repaired(path, OLD, "tensorrt-operator")
    assert name not in operators(fixed)
    assert_equal_outputs(path, fixed, x=X)


def test_functions_are_expanded_for_8_6_only(save):
    path = save("""<ir_version: 8, opset_import: ["": 17, "my": 1]>
    g (float[2,5,3] x) => (float[2,5,3] y) { t = my.Twice<slope=0.5>(x) y = my.Twice(t) }
    <domain: "my", opset_import: ["": 17, "my": 1]>
    Twice<slope>(x) => (y) { t = my.Once<rate: float = @slope>(x) y = my.Once<rate=0.25>(t) }
    <domain: "my", opset_import: ["": 17]>
    Once<rate>(x) => (y) { t = LeakyRelu<alpha: float = @rate>(x) y = Add(t, x) }""")
    assert check(path, "--target", NEW).codes == []
    fixed = repaired(path, OLD, "tensorrt-function")
    assert not onnx.load(fixed).functions
    assert_equal_outputs(path, fixed, x=X)


NAMED = {
    "operator": "(float[3,3] x) => (float y) { d = Det(x) e = Det(x) y = Add(d, e) }",
    "int64": "(int64[2] x) => (int64[2] y) <int64 k = {5000000000}> { y = Mod(x, k) }",
    "sequence": "(float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x, x) }",
    "optional": "(optional(float[2]) x) => (bool y) { y = OptionalHasElement(x) }",
    "type": "(uint64[2] x) => (float[2] y) { y = Cast<to=1>(x) }",
    "restriction": """(float[1,1,4,4] x) => (float[1,1,3,3] y, int64[1,1,3,3] i)
        { y, i = MaxPool<kernel_shape=[2, 2]>(x) }""",
    "loop": """(float[1] x, int64 n) => (float[?] y) {
        y = Loop(n, , x) <body = b (int64 i, bool c, float[?] v) => (bool d, float[?] w) {
            w = Concat<axis=0>(v, v) d = Identity(c) }> }""",
}


@pytest.mark.parametrize("kind", NAMED)
def test_what_cannot_be_rewritten_is_named_once(save, kind):
    path = save(f"g {NAMED[kind]}")
    assert check(path, "--target", "onnx").codes == []
    result, fixed = fix(path, "--target", OLD)
    assert (result.returncode, result.codes) == (1, [f"tensorrt-{kind}"])
    assert fixed.read_bytes() == path.read_bytes()


def test_tensorrt_10_has_true_int64(save):
    assert check(save(f"g {NAMED['int64']}"), "--target", NEW).codes == []


@pytest.mark.parametrize(
    ("zero_point", "count"),
    [("int8 z = {0}", 0), ("int8 z = {3}", 2), ("uint8 z = {0}", 2)],
)
def test_quantization_must_be_symmetric_int8(save, zero_point, count):
    path = save(f"""g (float[2] x) => (float[2] y) <float s = {{0.1}}, {zero_point}> {{
        q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) }}""")
    assert check(path, "--target", NEW).codes == ["tensorrt-restriction"] * count


@pytest.mark.parametrize(
    "text",
    [
        "(bool[6] x) => (int64[1,?] y) { y = NonZero(x) }",
        "(int32[6] x) => (int32[6] y) <int32 a = {1}, int32 b = {2}> { y = Clip(x, a, b) }",
        '(float[2,3,3] x) => (float[2,3] y) { y = Einsum<equation="...ij->...i">(x) }',
        "(float[1,2,3,3] x) => (float[1,2,3,3] y) { y = ImageScaler<bias=[1.0, 2.0]>(x) }",
    ],
)
def test_what_the_parser_takes_beyond_its_table_is_no_fault(save, text):
    path = save(f"g {text}", opset=9 if "ImageScaler" in text else 17)
    assert check(path, "--target", NEW).codes == []


@pytest.mark.parametrize(
    ("body", "last_without", "first_with"),
    [
        ("y = Squeeze(x, axes)", "10.6", "10.7"),
        ("y = RMSNormalization(x, x)", "10.14", "10.15"),
        ("y = Swish(x)", "10", "11"),
    ],
)
def test_the_minor_version_decides(save, body, last_without, first_with):
    shape = "?" if "Squeeze" in body else "1,n"
    path = save(f"g (float[1,n] x, int64[1] axes) => (float[{shape}] y) {{ {body} }}", opset=24)
    refused = check(path, "--target", f"tensorrt:{last_without}")
    assert "is the first to have it" in refused.stdout
    taken = check(path, "--target", f"tensorrt:{first_with}")
    assert "is the first to have it" not in taken.stdout
    assert set(taken.codes) <= {"opset-too-new"}


def test_an_opset_above_the_parsers_is_lowered(save):
    path = save(
        "g (float[2,5,3] x) => (float[2,1,3] y) <int64[1] a = {1}> { y = ReduceMax(x, a) }",
        opset=21,
    )
    fixed = repaired(path, OLD, "opset-too-new")
    assert onnx.load(fixed).opset_import[0].version == 17
    assert_equal_outputs(path, fixed, x=X)
