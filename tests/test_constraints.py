"""Models that fit their schemas, and that onnx.checker or ONNX Runtime refuses all the same."""

import locale

import numpy as np
import onnx
import pytest
from onnx import helper

from helpers import (
    assert_same,
    assert_sound,
    check,
    checker_error,
    fix,
    ort_error,
    outputs,
    parse,
    session,
)

NEWEST = ("--target", "ort:1.32")


def graph(inputs, result, body, constants="", opset=17):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "ai.onnx.ml": 3]>'
    return f"{header} g ({inputs}) => ({result} y) {constants and f'<{constants}>'} {{ {body} }}"


def feed(model):
    """Seeded inputs, whose open sizes are 2."""
    random, inputs = np.random.default_rng(0), {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = [dim.dim_value if dim.dim_value > 0 else 2 for dim in tensor.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        inputs[value.name] = random.uniform(0.5, 2, shape).astype(dtype)
    return inputs


def is_refused(model):
    """Whether it fails to load, or else to run."""
    if checker_error(model) or ort_error(model):
        return True
    try:
        outputs(model, **feed(model))
    except Exception:
        return True
    return False


IMAGE, ANY = "float[1,2,5,5] x", "float[?,?,?,?]"
ROW, ROWS = "float[2,2] x", "float[?,?]"
SERIES = "float[3,1,2] x, float[{0},{1},2] w, float[{0},{1},1] r"
TREE = """y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1, nodes_treeids = [0,0,0],
    nodes_nodeids = [0,1,2], nodes_featureids = [0,0,0], nodes_modes = ["BRANCH_LEQ","LEAF","LEAF"],
    nodes_values = [1.0,0.0,0.0], nodes_truenodeids = [1,0,0], nodes_falsenodeids = [2,0,0],
    target_treeids = [0,0], target_nodeids = [1,2], target_ids = [0,0],
    target_weights = [1.0,2.0]>(x)"""
SVM = """y = ai.onnx.ml.SVMRegressor<coefficients = [1.0,2.0], kernel_params = [1.0,0.0,3.0],
    kernel_type = "RBF", n_supports = 2, rho = [1.0], support_vectors = [1.0,2.0,3.0,4.0]>(x)"""
NGRAMS = """y = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 2,
    max_skip_count = 0, ngram_counts = [0,2], ngram_indexes = [0,1,2],
    pool_int64s = [1,2,1,1]>(x)"""
RESIZE = """s = Shape(x) p = Slice(s, zero, two) q = Concat<axis = 0>(p, hw)
    r = Resize(x, "", "", q)"""
BOUNDS = "int64[1] zero = {0}, int64[1] two = {2}, int64[2] hw = {7,7}"
BRANCHES = """y = If(c) <then_branch = t () => (float[2,2] a) { a = Relu(x) },
    else_branch = e () => (float[4,2] b) { b = Concat<axis = 0>(x, x) }>"""

# The code, a sound model, and the edit of its text that breaks it. `fix` must undo that.
REPAIRED = {
    "fill-of-no-dimensions": (
        "attribute-value",
        graph(ROW, ROWS, "s = Shape(x) y = ConstantOfShape<value = float[1] {3}>(s)"),
        ("float[1] {3}", "float {3}"),
    ),
    "fill-said-twice": (
        "attribute-value",
        graph(ROW, ROWS, "s = Shape(x) y = ConstantOfShape<value = float[1] {3}>(s)"),
        ("float[1] {3}", "float[2] {3, 3}"),
    ),
    "clip-of-zero": (
        "attribute-value",
        graph(SERIES.format(1, 3), ANY, "y = GRU<hidden_size = 1>(x, w, r)"),
        ("size = 1", "size = 1, clip = 0.0"),
    ),
    "activation-in-lower-case": (
        "attribute-value",
        graph(
            SERIES.format(1, 1), ANY, 'y = RNN<hidden_size = 1, activations = ["Relu"]>(x, w, r)'
        ),
        ("Relu", "relu"),
    ),
    "activations-for-one-direction": (
        "attribute-value",
        graph(
            SERIES.format(2, 3),
            ANY,
            """y = GRU<hidden_size = 1, direction = "bidirectional",
                activations = ["Sigmoid", "Relu", "Sigmoid", "Relu"]>(x, w, r)""",
        ),
        ('"Relu", "Sigmoid", ', ""),
    ),
    "axes-of-int32": (
        "operand-type",
        graph(ROW, ROWS, 'y = Pad(x, p, "", a)', "int64[2] p = {1,2}, int64[1] a = {1}", 18),
        ("int64[1] a", "int32[1] a"),
    ),
    "empty-scales-behind-a-cast": (
        "operand-count",
        graph(
            IMAGE,
            ANY,
            'c = Cast<to = 1>(e) y = Resize(x, "", "", s)',
            "float16[0] e = {}, int64[4] s = {1,2,7,7}",
        ),
        ('"", s', "c, s"),
    ),
    "idle-resize-filter": (
        "attribute-value",
        graph(IMAGE, ANY, 'y = Resize<mode = "linear">(x, "", s)', "float[4] s = {1,1,2,2}"),
        ('"linear"', '"linear", exclude_outside = 1'),
    ),
    "aspect-with-scales": (
        "attribute-value",
        graph(IMAGE, ANY, 'y = Resize(x, "", s)', "float[4] s = {1,1,2,2}", 18),
        ("Resize", 'Resize<keep_aspect_ratio_policy = "not_larger">'),
    ),
    "spatial-of-zero": (
        "attribute-value",
        graph(f"{IMAGE}, float[2] s", ANY, "y = BatchNormalization(x, s, s, s, s)", opset=8),
        ("BatchNormalization", "BatchNormalization<spatial = 0>"),
    ),
    "saturating-to-an-integer": (
        "attribute-value",
        graph(f"{ROW}, int32 i", "int32[2,2]", "y = CastLike(x, i)", opset=19),
        ("CastLike", "CastLike<saturate = 0>"),
    ),
    "sampling-ratio-of-torchvision": (
        "attribute-value",
        graph(IMAGE, ANY, "y = RoiAlign(x, r, b)", "float[1,4] r = {0,0,3,3}, int64[1] b = {0}"),
        ("RoiAlign", "RoiAlign<sampling_ratio = -1>"),
    ),
    "default-axes-unstated": (
        "missing-attribute",
        graph(IMAGE, ANY, "y = MeanVarianceNormalization<axes = [0,2,3]>(x)"),
        ("<axes = [0,2,3]>", ""),
    ),
    "mode-of-a-tree": ("attribute-value", graph(ROW, ROWS, TREE), ("BRANCH_LEQ", "branch_leq")),
    "open-size-of-minus-one": (
        "stale-shape",
        graph("float[n,3] x, float[2,3] z", "float[2,3]", "y = Add(x, z)"),
        ("[n,3]", "[-1,3]"),
    ),
    "minus-one-in-a-product": (
        "stale-shape",
        graph("float[n,3] x, float[2,3] z", "float[2]", 'y = Einsum<equation = "ij,ij->i">(x, z)'),
        ("[n,3]", "[-1,3]"),
    ),
    "open-size-of-zero": (
        "stale-shape",
        graph("float[n,3] x, float[2,3] z", "float[2,3]", "y = Add(x, z)"),
        ("[n,3]", "[0,3]"),
    ),
    "uneven-branches": (
        "shape-mismatch",
        graph(f"{ROW}, bool c", ROWS, BRANCHES, opset=11),
        ('"": 11', '"": 9'),
    ),
    "condition-of-another-rank": (
        "stale-shape",
        graph(
            ROW,
            ROWS,
            """y = Loop(n, c, x) <body = b (int64 i, bool go, float[2,2] v)
                => (bool again, float[2,2] w) { again = Identity(c) w = Neg(v) }>""",
            "int64 n = {3}, bool c = {1}",
        ),
        ("bool go", "bool[1] go"),
    ),
    "reciprocal-after-identity": (
        "no-kernel",
        graph(ROW, ROWS, "c = Relu(x) e = Exp(x) k = Div(one, e) y = Mul(c, k)", "float one = {1}"),
        ("Relu", "Identity"),
    ),
    "sizes-of-unseen-length": (
        "shape-mismatch",
        graph(
            IMAGE,
            ANY,
            f"n = Abs(two) {RESIZE} y = Identity(r)",
            BOUNDS,
        ),
        ("zero, two)", "zero, n)"),
    ),
    "negative-axis-of-an-old-unsqueeze": (
        "bad-axis",
        graph(ROW, "float[2,2,1]", "y = Unsqueeze<axes = [2]>(x)", opset=9),
        ("[2]>", "[-1]>"),
    ),
    "bounds-the-wrong-way-round": (
        "attribute-value",
        graph(ROW, ROWS, "y = Clip<min = 1.0, max = 1.0>(x)", opset=9),
        ("min = 1.0", "min = 3.0"),
    ),
    "size-of-zero-once-folded": (
        "stale-shape",
        graph(
            "float[n,3] x",
            ROWS,
            "s = Shape<end = 1>(x) t = Concat<axis = 0>(s, rest) y = Reshape(x, t)",
            "int64[1] rest = {-1}",
        ),
        ("[n,3]", "[0,3]"),
    ),
    "pads-beside-auto-pad": (
        "stale-shape",
        graph(
            IMAGE, "float[1,2,5,5]", 'y = MaxPool<kernel_shape = [2,2], auto_pad = "SAME_UPPER">(x)'
        ),
        ("[2,2],", "[2,2], pads = [0,0,0,0],"),
    ),
    "batch-of-minus-one-multiplied": (
        "bad-size",
        graph(IMAGE, ROWS, "y = Reshape(x, s)", "int64[2] s = {-1,5}"),
        ("{-1,5}", "{-2,5}"),
    ),
    "zero-meant-as-a-size": (
        "reshape-count",
        graph(
            ROW,
            ROWS,
            "r = Reshape<allowzero = 1>(e, s) y = Concat<axis = 0>(x, r)",
            "float[1,0,2] e = {}, int64[2] s = {0,2}",
        ),
        ("<allowzero = 1>", ""),
    ),
    "pads-to-spare": (
        "attribute-value",
        graph(f"{IMAGE}, float[2,1,2,2] w", ANY, "y = ConvTranspose<pads = [1,0,0,0]>(x, w)"),
        ("[1,0,0,0]", "[1,0,0,0,2]"),
    ),
    # Only newer loaders refuse these.
    "flag-of-two": (
        "attribute-value",
        graph(ROW, ROWS, "y = CumSum<reverse = 1>(x, a)", "int64 a = {0}"),
        ("reverse = 1", "reverse = 2"),
    ),
    "whole-output-shape": (
        "attribute-value",
        graph(f"{IMAGE}, float[2,1,2,2] w", ANY, "y = ConvTranspose<output_shape = [6,6]>(x, w)"),
        ("[6,6]", "[1,1,6,6]"),
    ),
    "scale-that-rounds-two-ways": (
        "bad-size",
        graph("float[n,1,6,6] x", ANY, 'y = Resize(x, "", s)', "float[4] s = {1,1,0.8333333,1}"),
        (ANY, "float[n,1,5,6]"),
    ),
    "signal-without-parts": (
        "wrong-rank",
        graph("float[1,16,1] x", ANY, 'y = STFT(x, n, "", n)', "int64 n = {4}"),
        ("[1,16,1]", "[1,16]"),
    ),
}

UNREPAIRED = {
    "even-window": ("attribute-value", graph(IMAGE, ANY, "y = LRN<size = 3>(x)"), ("= 3>", "= 4>")),
    "pads-as-large-as-the-kernel": (
        "attribute-value",
        graph(IMAGE, ANY, "y = MaxPool<kernel_shape = [2,2], pads = [1,0,0,0]>(x)"),
        ("[1,0,0,0]", "[2,0,0,0]"),
    ),
    "negative-pads": (
        "attribute-value",
        graph(f"{IMAGE}, float[2,1,2,2] w", ANY, "y = ConvTranspose<pads = [1,0,0,0]>(x, w)"),
        ("[1,0,0,0]", "[-1,0,0,0]"),
    ),
    "norm-of-three": (
        "attribute-value",
        graph(ROW, ROWS, "y = LpNormalization<p = 2>(x)"),
        ("p = 2", "p = 3"),
    ),
    "scales-on-the-batch": (
        "no-kernel",
        graph(IMAGE, ANY, 'y = Resize<mode = "linear">(x, "", s)', "float[4] s = {1,1,2,2}"),
        ("{1,1,2,2}", "{2,1,2,2}"),
    ),
    "zero-divisor": (
        "zero-divisor",
        graph("int64[2] x", "int64[2]", "y = Div(x, z)", "int64 z = {1}"),
        ("{1}", "{0}"),
    ),
    "no-scale": (
        "missing-attribute",
        graph(ROW, ROWS, "y = ai.onnx.ml.Scaler<scale = [2.0], offset = [1.0]>(x)"),
        ("<scale = [2.0], offset = [1.0]>", ""),
    ),
    "two-kinds-of-filling": (
        "conflicting-attributes",
        graph(ROW, ROWS, "y = ai.onnx.ml.Imputer<imputed_value_floats = [2.0]>(x)"),
        ("[2.0]", "[2.0], imputed_value_int64s = [2]"),
    ),
    "keys-of-another-type": (
        "operand-type",
        graph(
            ROW, ROWS, "y = ai.onnx.ml.LabelEncoder<keys_floats = [1.0], values_floats = [2.0]>(x)"
        ),
        ("keys_floats = [1.0]", "keys_int64s = [1]"),
    ),
    "uneven-tree-lists": ("attribute-value", graph(ROW, ROWS, TREE), ("ids = [1,2]", "ids = [1]")),
    "node-listed-twice": (
        "attribute-value",
        graph(ROW, ROWS, TREE),
        ("nodes_nodeids = [0,1,2]", "nodes_nodeids = [1,1,2]"),
    ),
    "missing-child": ("attribute-value", graph(ROW, ROWS, TREE), ("[2,0,0]", "[5,0,0]")),
    "missing-leaf": ("attribute-value", graph(ROW, ROWS, TREE), ("ids = [1,2]", "ids = [1,7]")),
    "depth-with-two-axes": (
        "wrong-rank",
        graph("int64[2] x", ROWS, "y = OneHot(x, d, v)", "int64[1] d = {3}, float[2] v = {0,1}"),
        ("int64[1] d", "int64[1,1] d"),
    ),
    "no-rho": ("missing-attribute", graph(ROW, ROWS, SVM), ("rho = [1.0], ", "")),
    "half-an-ngram": (
        "attribute-value",
        graph("int64[2,2] x", ROWS, NGRAMS),
        ("counts = [0,2]", "counts = [0,1]"),
    ),
    "state-that-changes-its-shape": (
        "shape-mismatch",
        graph(
            f"{ROW}, float[2] s",
            "float[2]",
            """y = Scan(s, x) <num_scan_inputs = 1, body = b (float[2] v, float[2] row)
                => (float[?] w) { w = Concat<axis = 0>(v) }>""",
        ),
        ("(v)", "(row, row)"),
    ),
    "seen-only-once-folded": (
        "shape-mismatch",
        graph(
            f"{ROW}, bool c",
            ROWS,
            """y = If(c) <then_branch = t () => (float[?,?] a) { a = Relu(x) },
                else_branch = e () => (float[?,?] b) <int64[2] p = {1,1}> {
                    q = Concat<axis = 0>(p, p) r = Cast<to = 7>(q) b = Pad(x, r) }>""",
        ),
        ("(p, p)", "(p, p, p)"),
    ),
}


def broken_model(name, save):
    """Its fault is reported just where a judge sees it."""
    code, text, (old, new) = {**REPAIRED, **UNREPAIRED}[name]
    assert text.count(old) == 1
    assert not is_refused(parse(text))
    assert check(save(text, "sound.onnx"), *NEWEST).codes == []
    broken = parse(text.replace(old, new))
    path = save(broken)
    assert check(path, *NEWEST).codes == [code]
    if code != "zero-divisor":  # older runtimes die of it
        assert bool(check(path).codes) == is_refused(broken)
    return parse(text), path


@pytest.mark.parametrize("name", REPAIRED)
def test_a_breach_is_undone(name, save):
    sound, path = broken_model(name, save)
    result, fixed = fix(path, *NEWEST)
    assert result.returncode == 0
    assert_sound(fixed)
    want = outputs(sound, **feed(sound))[0]
    assert_same(outputs(fixed, **feed(onnx.load(fixed)))[0], want)


@pytest.mark.parametrize("name", UNREPAIRED)
def test_a_breach_without_a_repair_is_no_success(name, save):
    assert fix(broken_model(name, save)[1], *NEWEST)[0].returncode == 1


def test_sizes_of_minus_one_that_harm_nobody_stay(save):
    body = "c = Conv(x, w) p = GlobalAveragePool(c) y = Flatten(p)"
    model = parse(graph("float[-1,2,5,5] x, float[4,2,3,3] w", "float[-1,4]", body))
    assert_sound(model)
    assert check(save(model), *NEWEST).codes == []


def test_an_empty_bias_does_not_crash_the_runtime(save):
    model = save(graph(f"{ROW}, float[2] s", ROWS, 'y = LayerNormalization(x, s, "")'))
    result, fixed = fix(model)
    assert result.codes == ["operand-count"]
    assert_sound(fixed)


def test_each_call_of_a_function_is_held_to_the_constraints(save):
    text = """<ir_version: 8, opset_import: ["": 17, "own": 1]>
        g (float[2,2] x) => (float[2,2] y) { a = own.F<p = 1>(x) y = own.F<p = 2>(a) }
        <domain: "own", opset_import: ["": 17]>
        F <p> (u) => (v) { v = LpNormalization<p: int = @p>(u) }"""
    assert check(save(text)).codes == []
    broken = parse(text.replace("p = 2", "p = 3"))
    assert ort_error(broken)
    assert check(save(broken)).codes == ["attribute-value"]


@pytest.mark.parametrize(
    "pool",
    [
        "AveragePool<kernel_shape = [2,3], strides = [2,3], pads = [1,1,1,1], count_include_pad=1",
        "MaxPool<kernel_shape = [1,1], strides = [3,3]",
    ],
)
def test_a_window_that_only_loaders_count_is_cut_off(pool, save):
    body = f"p = {pool}, ceil_mode = 1>(x) f = Flatten(p) y = MatMul(f, w)"
    alone = parse(graph(IMAGE, ANY, f"y = {pool}, ceil_mode = 1>(x)", opset=22))
    x = feed(alone)["x"]
    pooled = outputs(alone, x=x)[0].reshape(1, -1)
    model = parse(graph(f"{IMAGE}, float[{pooled.size},3] w", "float[1,3]", body))
    assert checker_error(model)
    result, fixed = fix(save(model))
    assert (result.codes, result.json["grade"]) == (["miscounted-pool"], "exact")
    assert_sound(fixed)
    w = feed(model)["w"]
    assert_same(outputs(fixed, x=x, w=w)[0], pooled @ w)


def normalization(x, y, two):
    return f"""p{y} = Pow({x}, {two}) v{y} = ReduceMean<axes = [-1]>(p{y}) e{y} = Add(v{y}, tiny)
        s{y} = Sqrt(e{y}) q{y} = Div({x}, s{y}) {y} = Mul(q{y}, gain) """


@pytest.mark.parametrize(
    "body",
    [
        normalization("a", "y", "two"),
        normalization("a", "h", "two") + normalization("h", "y", "other"),
        normalization("a", "h", "two") + "y = Mul(h, other)",
    ],
    ids=["alone", "twice", "with-another-two"],
)
def test_a_float16_normalization_is_kept_apart_where_it_must_be(body, save):
    constants = """float16 two = {16384}, float16 other = {16384}, float16 tiny = {168},
        float16[2] gain = {15360, 16384}, float16[2,2] m = {15360, 0, 0, 15360}"""
    model = parse(graph("float16[2,2] x", "float16[2,2]", f"a = MatMul(x, m) {body}", constants))
    result, fixed = fix(save(model))
    assert result.codes == (["no-kernel"] if ort_error(model) else [])
    assert_sound(fixed)
    assert bool(check(save(model), "--target", "ort:1.26").codes) == ("other" in body)
    assert check(save(model), "--target", "ort:1.28").codes == []


@pytest.mark.parametrize(
    "body",
    [
        "e = Exp(x) k = Div(one, e) c = Identity(x) y = Mul(c, k)",
        "c = Identity(x) e = Exp(c) k = Div(one, e) y = Mul(c, k)",
        "c = Cast<to = 1>(x) u = Sin(c) e = Exp(x) k = Div(one, e) w = Mul(k, c) y = Add(w, u)",
        "c = Dropout(x) e = Exp(x) k = Div(one, e) w = Mul(c, k) u = Sin(c) y = Add(w, u)",
        "t = Sin(x) c = Mul(t, one) e = Exp(x) k = Div(one, e) y = Mul(c, k)",
        "c = Identity(gain) e = Exp(x) k = Div(one, e) y = Mul(c, k)",
        "s = Reshape(shape, flat) y = Reshape(x, s)",
    ],
)
def test_a_fusion_is_a_fault_only_where_it_fails(body, save):
    constants = "float one = {1}, float[2] gain = {2,3}, int64[1] flat = {-1}"
    model = parse(graph(f"{ROW}, int64[1,2] shape", "float[2,2]", body, constants))
    result, fixed = fix(save(model))
    assert result.codes == (["no-kernel"] if ort_error(model) else [])
    assert_sound(fixed)


@pytest.mark.parametrize(
    ("body", "inner"),
    [
        ("r = Relu(x) y = own.F(r, low)", "Clip(a, b)"),
        ("r = own.F(x, low) y = Clip(r, low)", "Relu(a)"),
    ],
)
def test_a_fusion_is_seen_through_a_call(body, inner, save):
    model = parse(f"""<ir_version: 8, opset_import: ["": 17, "own": 1]>
        g (int32[2] x) => (int32[2] y) <int32 low = {{1}}> {{ {body} }}
        <domain: "own", opset_import: ["": 17]> F (a, b) => (c) {{ c = {inner} }}""")
    assert ort_error(model)
    result, fixed = fix(save(model))
    assert result.codes == ["no-kernel"]
    assert_sound(fixed)


@pytest.mark.parametrize("operand", ["x", "u"])
def test_a_function_takes_a_new_type_only_for_an_operator(operand, save):
    model = parse(f"""<ir_version: 10, opset_import: ["": 21, "own": 1]>
        g (float[2] x, uint4[2] u) => (float[2] y) {{ y = own.F(x, u) }}
        <domain: "own", opset_import: ["": 21]>
        F (x, u) => (y) {{ y = Cast<to = 1>({operand}) }}""")
    assert check(save(model)).codes == (["no-kernel"] if ort_error(model) else [])


def test_the_checker_is_told_the_length_of_sizes_that_outer_constants_cut(save):
    body = f"""y = If(c) <then_branch = t () => ({ANY} r) {{ {RESIZE} }},
        else_branch = e () => ({ANY} b) {{ b = Relu(x) }}>"""
    model = parse(graph(f"{IMAGE}, bool c", ANY, body, BOUNDS))
    assert checker_error(model)
    result, fixed = fix(save(model))
    assert (result.codes, result.json["grade"]) == (["shape-mismatch"], "exact")
    assert_sound(fixed)
    assert outputs(fixed, **feed(model))[0].shape == (1, 2, 7, 7)


@pytest.mark.parametrize("scale", [0.5, 2])
def test_a_cubic_resize_that_shrinks_keeps_its_layout(scale, save):
    body = """t = Transpose<perm = [0,3,1,2]>(x) r = Resize<mode = "cubic">(t, "", s)
        y = Transpose<perm = [0,2,3,1]>(r)"""
    model = parse(graph("float[n,6,6,3] x", ANY, body, f"float[4] s = {{1,1,{scale},2}}"))
    result, fixed = fix(save(model))
    assert result.codes == (["no-kernel"] if ort_error(model) else [])
    want = session(model, optimize=False).run(None, feed(model))[0]
    assert_same(outputs(fixed, **feed(model))[0], want, atol=1e-4)


@pytest.mark.parametrize("kind", ["float16", "double"])
def test_a_normalization_that_loaders_write_out_in_float_is_run_in_it(kind, save):
    body = "y = MeanVarianceNormalization<axes = [2,3]>(x)"
    model = parse(graph(f"{kind}[1,2,5,5] x", f"{kind}[1,2,5,5]", body))
    assert checker_error(model)
    result, fixed = fix(save(model))
    assert result.returncode == 0
    assert_sound(fixed)
    x = feed(model)["x"]
    want = (x - x.mean((2, 3), keepdims=True)) / x.std((2, 3), keepdims=True)
    assert_same(outputs(fixed, x=x)[0], want, atol=1e-2)


def test_a_causal_attention_takes_a_mask_of_another_type(save):
    body = "y = Attention<is_causal = 1>(x, x, x, m)"
    model = parse(graph(f"{IMAGE}, float16[5,5] m", ANY, body, opset=23))
    assert_sound(fix(save(model))[1])


def test_a_clip_of_bfloat16_is_not_left_to_a_body_that_cannot_run(save):
    body = 'h = Cast<to = 16>(x) b = Cast<to = 16>(top) c = Clip(h, "", b) y = Cast<to = 1>(c)'
    model = parse(graph(f"{ROW}, float top", ROWS, body))
    assert ort_error(model)
    fixed = fix(save(model))[1]
    x = np.float32([[1, 2], [3, 4]])
    assert outputs(fixed, x=x, top=np.array(2.5, "f4"))[0].tolist() == [[1, 2], [2.5, 2.5]]


def has_locale(name):
    before = locale.setlocale(locale.LC_CTYPE)
    try:
        return bool(locale.setlocale(locale.LC_CTYPE, name))
    except locale.Error:
        return False
    finally:
        locale.setlocale(locale.LC_CTYPE, before)


@pytest.mark.skipif(not has_locale("C.UTF-8"), reason="the repair needs that locale")
@pytest.mark.parametrize("setting", ["", ', locale = "xx_XX.UTF-8"'])
def test_a_locale_that_the_machine_lacks_is_replaced(setting, save):
    body = f'y = StringNormalizer<case_change_action = "LOWER"{setting}>(x)'
    model = parse(graph("string[2] x", "string[2]", body))
    result, fixed = fix(save(model))
    assert result.codes == (["missing-locale"] if ort_error(model) else [])
    assert outputs(fixed, x=np.array(["ÉTÉ", "Up"]))[0].tolist() == ["été", "up"]
    assert check(save(model), "--target", "onnx").codes == []


def test_overloads_get_names_for_a_runtime_that_ignores_them(save):
    model = parse("""<ir_version: 10, opset_import: ["": 18, "own": 1]>
        g (float[2] x) => (float[2] p, float[2] q) { p = own.F:a(x) q = own.F:b(x) }
        <domain: "own", overload: "a", opset_import: ["": 18]> F (x) => (y) { y = Neg(x) }
        <domain: "own", overload: "b", opset_import: ["": 18]> F (x) => (y) { y = Abs(x) }""")
    result, fixed = fix(save(model), "--target", "ort:1.24")
    assert (result.returncode, result.codes) == (0, ["ignored-overload"])
    assert_sound(fixed)
    assert [y.tolist() for y in outputs(fixed, x=np.float32([1, -2]))] == [[-1, 2], [1, 2]]
    assert check(save(model), "--target", "ort:1.27").codes == []


@pytest.mark.parametrize("depth", [31, 32])
def test_subgraphs_may_nest_as_deep_as_protobuf_reads(depth, tmp_path):
    model = parse("g (float[2] x, bool c) => (float[2] y) { y = Relu(x) }")
    inner = model.graph
    for level in range(depth):
        node = inner.node[0]
        node.op_type, node.input[0] = "If", "c"
        for branch in ("else_branch", "then_branch"):
            inner = node.attribute.add(name=branch, type=onnx.AttributeProto.GRAPH).g
            inner.name = f"{branch}{level}"
            inner.node.append(helper.make_node("Relu", ["x"], [inner.name]))
            inner.output.append(helper.make_tensor_value_info(inner.name, 1, [2]))
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    assert check(path).codes == (["nested-too-deeply"] if depth > 31 else [])
    assert ("parse" in (checker_error(path) or "")) == (depth > 31)


@pytest.mark.parametrize(("depth", "codes"), [(100, []), (101, ["nested-too-deeply"])])
def test_calls_may_nest_as_deep_as_the_runtime_follows(depth, codes, save):
    header = '<domain: "own", opset_import: ["": 17, "own": 1]>'
    steps = [f"own.F{level}" for level in range(1, depth)] + ["Relu"]
    text = '<ir_version: 8, opset_import: ["": 17, "own": 1]>'
    text += "g (float[2] x) => (float[2] y) { y = own.F0(x) }"
    text += "".join(f"{header} F{i} (x) => (y) {{ y = {op}(x) }}" for i, op in enumerate(steps))
    assert check(save(text), *NEWEST).codes == codes


def test_fix_adds_no_more_imports_than_it_reads(save):
    model = parse("g (float[2] v0) => (float[2] v3000) { }")
    model.graph.node.extend(
        helper.make_node("Op", [f"v{i}"], [f"v{i + 1}"], domain=f"d{i}") for i in range(3000)
    )
    result, fixed = fix(save(model), "--target", "onnx")
    assert result.returncode == 1
    assert len(onnx.load(fixed).opset_import) == 1000
    assert check(fixed, "--target", "onnx").codes == ["missing-import"]
