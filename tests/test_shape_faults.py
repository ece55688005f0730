"""Nodes whose shapes do not fit, and declared shapes that are stale."""

import numpy as np
import onnx
import pytest

from helpers import (
    assert_matches_case,
    assert_same,
    assert_sound,
    check,
    checker_error,
    fix,
    ort_error,
    outputs,
    parse,
    run,
    session,
)


def feed(model, size=6):
    """Seeded inputs in which every open size is `size`."""
    random = np.random.default_rng(0)
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = {}
    for info in model.graph.input:
        tensor = info.type.tensor_type
        shape = [dim.dim_value if dim.dim_value > 0 else size for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        if info.name not in constants:
            inputs[info.name] = np.asarray(random.normal(size=shape)).astype(dtype)
    return inputs


def runs(model):
    try:
        session(model, optimize=False).run(None, feed(model))
    except Exception:
        return False
    return True


def small(inputs, body, constants="", **header):
    """A model whose last value is r, and whose output does not depend on r's shape."""
    constants = f"<{constants}>" if constants else ""
    text = f"g ({inputs}) => (int64[?] y) {constants} {{ {body}\n y = Shape(r) }}"
    return parse(text, **header)


IMAGE = "float[n,3,8,8] x"
BROKEN = {
    "reshape-fixed": ("reshape-count", "float[2,3] x", "r = Reshape(x, s)", "int64[2] s = {4,2}"),
    "reshape-any-batch": (
        "reshape-count",
        "float[n,6] x",
        "r = Reshape(x,s)",
        "int64[2] s = {4,5}",
    ),
    "reshape-open": ("reshape-count", "float[n,6] x", "r = Reshape(x,s)", "int64[3] s = {0,4,-1}"),
    "reshape-computed": (
        "reshape-count",
        "float[n,t,6] x",
        "h = Shape<end=2>(x) s = Concat<axis=0>(h, k) r = Reshape(x, s)",
        "int64[2] k = {2,4}",
    ),
    "reshape-two-open": ("bad-size", "float[2,3] x", "r = Reshape(x, s)", "int64[2] s = {-1,-1}"),
    "conv": ("channel-mismatch", f"{IMAGE}, float[4,5,3,3] w", "r = Conv(x, w)", ""),
    "conv-groups": (
        "channel-mismatch",
        f"{IMAGE}, float[3,3,3,3] w",
        "r = Conv<group=3>(x, w)",
        "",
    ),
    "conv-kernel": ("bad-size", f"{IMAGE}, float[4,3,9,9] w", "r = Conv(x, w)", ""),
    "deconv": ("channel-mismatch", f"{IMAGE}, float[4,3,3,3] w", "r = ConvTranspose(x, w)", ""),
    "norm": ("channel-mismatch", f"{IMAGE}, float[4] w", "r = BatchNormalization(x,w,w,w,w)", ""),
    "layer-norm": ("shape-mismatch", "float[n,4] x, float[5] w", "r = LayerNormalization(x,w)", ""),
    "matmul": ("shape-mismatch", "float[n,4] x, float[5,2] w", "r = MatMul(x, w)", ""),
    "gemm": ("shape-mismatch", "float[n,4] x, float[4,2] w", "r = Gemm<transB=1>(x, w)", ""),
    "gemm-rank": ("wrong-rank", "float[n,2,4] x, float[4,2] w", "r = Gemm(x, w)", ""),
    "einsum": (
        "shape-mismatch",
        "float[2,4] x, float[5,2] w",
        'r = Einsum<equation="ij,jk->ik">(x, w)',
        "",
    ),
    "broadcast": ("shape-mismatch", "float[n,4] x, float[3] w", "r = Add(x, w)", ""),
    "concat": ("shape-mismatch", "float[n,4] x, float[n,3] w", "r = Concat<axis=0>(x, w)", ""),
    "off-by-one": (
        "shape-mismatch",
        "float[n,4] x",
        "p = Pad(x, k) r = Concat<axis=1>(x, p)",
        "int64[4] k = {1,0,0,0}",
    ),
    "split": ("shape-mismatch", "float[6] x", "r, q = Split(x, k)", "int64[2] k = {2,3}"),
    "squeeze": ("shape-mismatch", "float[n,4] x", "r = Squeeze(x, k)", "int64[1] k = {1}"),
    "axis": ("bad-axis", "float[n,4] x", "r = Softmax<axis=2>(x)", ""),
    "perm-twice": ("bad-axis", "float[n,4] x", "r = Transpose<perm=[0,0]>(x)", ""),
    "perm-short": ("bad-axis", IMAGE, "r = Transpose<perm=[1,0]>(x)", ""),
    "index": ("index-out-of-range", "float[n,4] x", "r = Gather<axis=1>(x, k)", "int64 k = {4}"),
    "index-back": ("index-out-of-range", "float[4] x", "r = Gather(x, k)", "int64[2] k = {0,-5}"),
    "index-of-shape": (
        "index-out-of-range",
        "float[n,4] x",
        "s = Shape(x) r = Gather(s, k)",
        "int64 k = {2}",
    ),
    "index-long": (
        "index-out-of-range",
        "float[99] x",
        "r = Gather(x, k)",
        f"int64[100] k = {{{','.join(map(str, range(100)))}}}",
    ),
    "position": (
        "index-out-of-range",
        "float[4] x",
        "s = SequenceConstruct(x, x) r = SequenceAt(s, k)",
        "int64 k = {2}",
    ),
    "top-k": ("bad-size", "float[n,4] x", "r, i = TopK(x, k)", "int64[1] k = {5}"),
    "in-loop": (
        "reshape-count",
        "float[2,3] x",
        """r = Loop(m, "", x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {
               d = Identity(c) w = Reshape(v, s) }>""",
        "int64 m = {2}, int64[2] s = {4,2}",
    ),
    "in-both-branches": (
        "reshape-count",
        "float[2,3] x, bool c",
        """r = If(c) <then_branch = t () => (float[] a) { a = Reshape(x, s) },
                      else_branch = e () => (float[] b) { b = Reshape(x, s) }>""",
        "int64[2] s = {4,2}",
    ),
}


@pytest.mark.parametrize("name", BROKEN)
def test_fault_is_reported_with_who_refuses_it(name, save):
    code, inputs, body, constants = BROKEN[name]
    model = small(inputs, body, constants)
    assert not runs(model)
    result = check(save(model))
    assert (result.returncode, set(result.codes)) == (1, {code})
    named_checker = "checker" in str(result.json["faults"][0]["rejected_by"])
    assert named_checker == (checker_error(model) is not None)


def test_each_fault_once_and_no_echoes(save):
    body = """a = Reshape(x, s) b = MatMul(a, m) c = Conv(v, w) d = Relu(c) r = Conv(d, w)"""
    inputs = "float[2,3] x, float[3,5] m, float[1,3,8,8] v, float[4,5,1,1] w"
    result = check(save(small(inputs, body, "int64[2] s = {4,2}")))
    assert result.codes == ["reshape-count", "channel-mismatch", "channel-mismatch"]


FUNCTION = """<ir_version: 8, opset_import: ["": 17, "f": 1]>
g (float[n,6] x, float[n,{width}] z) => (float[n,?,3] a, float[n,?,?] b) {{
    a = f.heads<shape = [0,2,3]>(x)
    b = f.heads<shape = [0,2,4]>(z)
}}
<domain: "f", opset_import: ["": 17]>
heads <shape> (v) => (w) {{ s = Constant<value_ints: ints = @shape>() w = Reshape(v, s) }}"""


@pytest.mark.parametrize(("width", "codes"), [(8, []), (6, ["reshape-count"])])
def test_function_is_checked_for_each_call(width, codes, save):
    model = parse(FUNCTION.format(width=width))
    assert runs(model) == (not codes)
    assert check(save(model)).codes == codes


BRANCH = """r = If(c) <then_branch = t () => (float[] a) { a = Reshape(x, s) },
                       else_branch = e () => (float[] b) { b = Identity(x) }>"""
SOUND = {
    "dead-branch": ("float[2,3] x", BRANCH, "bool c = {0}, int64[2] s = {4,2}"),
    "branch-not-taken": (
        "float[2,3] x, int64 k",
        f"c = Greater(k, f) {BRANCH}",
        "int64 f = {99}, int64[2] s = {4,2}",
    ),
    "minus-one": ("float[-1,4] x", "r = Reshape(x, s)", "int64[2] s = {-1,2}"),
    "loop-never-runs": (
        "float[2,3] x",
        """r = Loop(m, "", x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {
               d = Identity(c) w = Reshape(v, s) }>""",
        "int64 m = {0}, int64[2] s = {4,2}",
    ),
    "loop-grows": (
        "float[2,3] x",
        """v2 = Loop(m, "", x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {
               d = Identity(c) w = Concat<axis=0>(v, x) }>
           r = Reshape(v2, s)""",
        "int64 m = {2}, int64[1] s = {18}",
    ),
    "traced-declaration": ("float[n,4] x", "a = Relu(x) r = Neg(a)", "float[6,4] a"),
    "scalar-axes": ("float[n,4] x", "r = Unsqueeze(x, k)", "int64 k = {0}"),
    "range-of-list": ("float[n] x", "s = Shape(x) r = Range(z, s, o)", "int64 z={0}, int64 o={1}"),
    "slope-on-last-axis": ("float[n,3,3] x, float[3] w", "r = PRelu(x, w)", ""),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_model_is_left_alone(name, save):
    model = small(*SOUND[name])
    assert checker_error(model) is None
    assert runs(model)
    path = save(model)
    result, fixed = fix(path)
    assert (result.returncode, result.codes) == (0, [])
    assert fixed.read_bytes() == path.read_bytes()


def test_default_of_an_input_proves_nothing(save):
    model = small("float[2,3] x, int64[2] s", "r = Reshape(x, s)", "int64[2] s = {4,2}")
    assert outputs(model, x=np.zeros((2, 3), "f"), s=np.array([3, 2]))[0].tolist() == [3, 2]
    assert check(save(model)).codes == []


def test_shared_name_proves_nothing(save):
    body = "p = Pad(z, k) r = Concat<axis=1>(x, p)"
    model = small("float[n,4] x, float[n,4] z", body, "int64[4] k = {1,0,0,0}")
    assert outputs(model, x=np.zeros((3, 4), "f"), z=np.zeros((2, 4), "f"))[0].tolist() == [3, 8]
    assert check(save(model)).codes == []


def test_dead_branch_that_loaders_refuse_is_removed(save):
    model = small(
        "float[2,3] x", BRANCH.replace("Reshape", "Squeeze"), "bool c={0}, int64[1] s={1}"
    )
    assert ort_error(model)
    result, fixed = fix(save(model))
    assert (result.returncode, result.codes) == (0, ["shape-mismatch"])
    assert_sound(fixed)
    assert outputs(fixed, **feed(model))[0].tolist() == [2, 3]


MIXED_UP = {
    "concat": (
        "float[n,4] x",
        "h = Shape(x) b = Gather(h, z) s = Concat<axis=0>(b, k) r = Reshape(x, s)",
        "int64 z = {0}, int64[2] k = {2,2}",
        [6, 2, 2],
    ),
    "slice": ("float[n,4] x", "r = Slice(x, a, b)", "int64 a = {1}, int64 b = {3}", [2, 4]),
    "top-k": ("float[n,4] x", "r, i = TopK(x, k)", "int64 k = {3}", [6, 3]),
    "reshape": ("float[n,4] x", "r = Reshape(x, k)", "int64 k = {-1}", [24]),
    "reduce": ("float[n,4] x", "r = ReduceSum(x, k)", "int64 k = {1}", [6, 1]),
    "range": ("", "r = Range(a, b, c)", "int64[1] a = {0}, int64[1] b = {5}, int64 c = {1}", [5]),
    "range-folded": (
        "float[3] x",
        "s = Shape(x) r = Range(z,s,o)",
        "int64 z={0}, int64 o={1}",
        [3],
    ),
}


@pytest.mark.parametrize("name", MIXED_UP)
def test_scalar_and_list_are_put_right(name, save):
    *parts, shape = MIXED_UP[name]
    model = small(*parts)
    assert not runs(model)
    result, fixed = fix(save(model))
    assert (result.returncode, result.codes) == (0, ["wrong-rank"])
    assert_sound(fixed)
    assert outputs(fixed, **feed(model))[0].tolist() == shape
    assert check(fixed).codes == []


@pytest.mark.parametrize("shape", [(2, 3, 5), (2, 3, 4, 1), (2, 3, 4, 5, 6)])
def test_prelu_slope_goes_to_the_channels(shape, save):
    sizes = ",".join(map(str, shape))
    text = f"g (float[{sizes}] x) => (float[{sizes}] y) <float[3] w = {{1,2,3}}> {{y = PRelu(x,w)}}"
    result, fixed = fix(save(text))
    assert (result.returncode, result.codes) == (0, ["prelu-slope"])
    assert_sound(fixed)
    x = -np.ones(shape, "f")
    assert_same(
        outputs(fixed, x=x)[0], np.moveaxis(np.moveaxis(x, 1, -1) * np.float32([1, 2, 3]), -1, 1)
    )


@pytest.mark.parametrize(
    "name", ["stale-rank", "stale-width", "output-no-shape", "output-untyped", "prelu-slope"]
)
def test_corpus_case(name, case):
    folder = case(f"form-{name}")
    result, fixed = fix(folder / "model.onnx")
    assert (result.returncode, len(result.codes)) == (0, 1)
    assert_matches_case(fixed, folder)


STALE = {
    "output-width": "g (float[n,4] x) => (float[n,5] y) { y = Relu(x) }",
    "output-rank": "g (float[n,4] x) => (float[n] y) { y = Relu(x) }",
    "output-minus-one": "g (float[6,4] x) => (float[-1,4] y) { y = Relu(x) }",
    "chain": """g (float[n,4] x) => (float[n,7] y) <float[n,7] a, float[n,7] b> {
        a = Relu(x) b = Neg(a) y = Abs(b) }""",
    "branch-output": """g (float[n,4] x, bool c) => (float[n,4] y) {
        y = If(c) <then_branch = t () => (float[n,9] a) { a = Relu(x) },
                   else_branch = e () => (float[n,4] b) { b = Neg(x) }> }""",
    "loop-input": """g (float[n,4] x) => (float[n,4] y) <int64 m = {2}> {
        y = Loop(m, "", x) <body = b (int64 i, bool c, float[n,9] v) => (bool d, float[n,4] w) {
            d = Identity(c) w = Add(v, x) }> }""",
    "scan-input": """g (float[n,4] x) => (float[n,4] y) {
        y = Scan(x) <num_scan_inputs=1, body=b (float[9] v) => (float[4] w) { w = Neg(v) }> }""",
    "sequence": """g (float[n,4] x) => (float[?,4] y) <seq(float[n,9]) s> {
        s = SequenceConstruct(x, x) y = ConcatFromSequence<axis=0>(s) }""",
    "misleads-a-later-node": """g (float[n,4] x, float[4,2] w) => (float[n,2] y) <float[n,7] a> {
        s = Shape(x) a = Reshape(x, s) y = MatMul(a, w) }""",
    "misleads-the-optimizer": """g (float[n,4] x) => (int64[2] y) <float[6,7] a> {
        s = Shape(x) a = Reshape(x, s) y = Shape(a) }""",
    "initializer": """g (float[n,4] x) => (float[n,4] y) <float[4] w = {1,2,3,4}, float[5] w> {
        y = Add(x, w) }""",
    "default": """g (float[n,4] x, float[5] w) => (float[n,4] y) <float[4] w = {1,2,3,4}> {
        y = Add(x, w) }""",
    "window-in-padding": """g (float[1,1,2] x) => (float[1,1,1] y) {
        y = MaxPool<kernel_shape=[1], strides=[2], ceil_mode=1>(x) }""",
}


def without_declarations(graph):
    del graph.value_info[:]
    for info in [*graph.output, *(i for i in graph.input if i.name in ("v", "w"))]:
        info.type.tensor_type.ClearField("shape")
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                without_declarations(attribute.g)


@pytest.mark.parametrize("name", STALE)
def test_stale_declaration_is_one_fault_and_repaired(name, save):
    model, twin = parse(STALE[name]), parse(STALE[name])
    without_declarations(twin.graph)
    inputs = feed(model)
    want = outputs(twin, **inputs)[0]
    assert checker_error(model) or outputs(model, **inputs)[0].tolist() != want.tolist()
    result, fixed = fix(save(model))
    assert (result.returncode, result.codes) == (0, ["stale-shape"])
    assert_sound(fixed)
    assert_same(outputs(fixed, **inputs)[0], want)
    assert check(fixed).codes == []


def test_harmless_wrong_declaration_is_a_warning(save):
    text = "g (float[n,4] x) => (float[n,5] y) { s = Shape(x) y = Reshape(x, s) }"
    assert_sound(parse(text))
    result = check(save(text))
    assert (result.codes, result.warning_codes) == ([], ["stale-shape"])


def test_declarations_after_an_unknown_operator_are_no_fault(save):
    text = """<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>
    g (float[n,4] x) => (float[n,4] y) <float[n,9] a> { a = com.microsoft.Gelu(x) y = Relu(a) }"""
    assert_sound(parse(text))
    assert check(save(text)).codes == []


def test_of_two_declarations_that_disagree_the_output_stays(save):
    model = parse("""g (float[n,4] x, int64[?] s) => (float[n,4] y) <float[n,9] a> {
        a = Reshape(x, s) y = Relu(a) }""")
    assert checker_error(model)
    result, fixed = fix(save(model))
    assert (result.returncode, result.codes) == (0, ["stale-shape"])
    assert_sound(fixed)
    assert onnx.load(fixed).graph.output[0] == model.graph.output[0]


def test_no_shape_is_invented(save):
    result, _ = fix(save("g (float[] x) => (float[] y) { y = Relu(x) }"))
    assert (result.returncode, result.codes) == (1, ["missing-shape", "missing-shape"])


def test_fixed_size_that_the_optimizer_believes_is_a_warning(save):
    path = save("g (float[n,4] x) => (int64[2] y) <float[1,4] a> { a = Relu(x) y = Shape(a) }")
    x = np.zeros((3, 4), "f")
    assert outputs(path, x=x)[0].tolist() == [1, 4]
    result = check(path)
    assert (result.codes, result.warning_codes) == ([], ["stale-shape"])
    run("infer", path, "-o", path)
    assert outputs(path, x=x)[0].tolist() == [3, 4]


def test_wrong_width_after_an_operator_that_onnx_does_not_infer_is_no_fault(save):
    model = parse("""<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 3]>
    g (float[n,1] x) => (float[n,1] y) {
        y = ai.onnx.ml.LinearRegressor<targets=2, coefficients=[1.0, 2.0]>(x) }""")
    assert_sound(model)
    assert check(save(model)).codes == []


@pytest.mark.parametrize(("sizes", "grade"), [("n,3,h,w", "guess"), ("n,c,4,5", "inferred")])
def test_prelu_slope_with_dynamic_sizes(sizes, grade, save):
    text = f"g (float[{sizes}] x) => (float[{sizes}] y) <float[3] s = {{1,2,3}}> {{y = PRelu(x,s)}}"
    result, fixed = fix(save(text))
    assert (result.codes, result.json["grade"]) == (["prelu-slope"], grade)
    assert outputs(fixed, x=-np.ones((2, 3, 4, 5), "f"))[0][0, :, 0, 0].tolist() == [-1, -2, -3]
