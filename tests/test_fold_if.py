"""--fold-if and --dim."""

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
    parse,
    run,
)


def count_ifs(path):
    def count(nodes):
        inner = [a.g for node in nodes for a in node.attribute if a.HasField("g")]
        return sum(node.op_type == "If" for node in nodes) + sum(count(g.node) for g in inner)

    model = onnx.load(path)
    return count(model.graph.node) + sum(count(function.node) for function in model.functions)


def squeeze(result, x, axis):
    """As TorchScript exports x.squeeze(axis)."""
    r = result
    return f"""{r}_k = Constant<value = int64[1] {{{axis}}}>()
        {r}_1 = Constant<value = int64[1] {{1}}>()
        {r}_s = Shape({x}) {r}_d = Gather({r}_s, {r}_k) {r}_c = Equal({r}_d, {r}_1)
        {r} = If({r}_c) <then_branch = t () => (float[] {r}_t) {{ {r}_t = Squeeze({x}, {r}_k) }},
                         else_branch = e () => (float[] {r}_e) {{ {r}_e = Identity({x}) }}>
        """


def assert_folds(path, ifs_left, runs, *arguments):
    result, fixed = fix(path, "--fold-if", *arguments)
    assert (result.returncode, result.codes) == (0, [])
    assert count_ifs(fixed) == ifs_left
    assert_sound(fixed)
    for inputs in runs:
        for got, want in zip(outputs(fixed, **inputs), outputs(path, **inputs), strict=True):
            assert_same(got, want)
    return result, fixed


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("f")


@pytest.mark.parametrize(
    "name",
    ["keypoints-list", "keypoints-optional-index", "squeeze-if-frame", "squeeze-if-last-step"],
)
def test_corpus_case_loses_its_if(name, case):
    folder = case(f"core-{name}")
    path = folder / "model.onnx"
    assert fix(path)[1].read_bytes() == path.read_bytes()
    result, fixed = fix(path, "--fold-if")
    assert (result.returncode, count_ifs(fixed)) == (0, 0)
    assert_matches_case(fixed, folder)
    assert fix(fixed, "--fold-if")[1].read_bytes() == fixed.read_bytes()


def test_if_on_the_batch_stays_until_it_is_pinned(case):
    path = case("core-squeeze-if-batch") / "model.onnx"
    result, _ = assert_folds(path, 1, [])
    assert result.warning_codes == ["kept-if"]
    assert "--dim x_d0=1" in result.stdout
    refused = check(path, "--target", "tensorrt:10")
    assert refused.returncode == 1
    assert "--dim x_d0=1" in refused.stdout
    for batch in (1, 3):
        _, fixed = assert_folds(path, 0, [{"x": noise(batch, 5, 4)}], "--dim", f"x_d0={batch}")
        assert onnx.load(fixed).graph.input[0].type.tensor_type.shape.dim[0].dim_value == batch


def test_pin_alone_gives_a_model_that_loads(case):
    path = case("core-squeeze-if-batch") / "model.onnx"
    result, fixed = fix(path, "--dim", "x_d0=3")
    assert (result.returncode, result.codes) == (0, [])
    assert_sound(fixed)
    assert_same(outputs(fixed, x=noise(3, 5, 4))[0], outputs(path, x=noise(3, 5, 4))[0])


def test_tensorrt_makes_the_if_a_fault(case):
    folder = case("core-squeeze-if-frame")
    result, fixed = fix(folder / "model.onnx", "--target", "tensorrt:10")
    assert (result.returncode, result.codes, count_ifs(fixed)) == (0, ["squeeze-if"], 0)
    assert_matches_case(fixed, folder)


def test_unknown_dimension_lists_the_names(save):
    path = save("g (float[batch,time] x) => (float[batch,time] y) { y = Relu(x) }")
    result = run("check", path, "--dim", "length=3")
    assert result.returncode == 2
    assert "batch, time" in result.stderr + result.stdout


def test_pin_brings_a_fault_to_light(save):
    path = save("g (float[n] x) => (float[?,4] y) <int64[2] s = {-1,4}> { y = Reshape(x, s) }")
    assert check(path, "--dim", "n=8").codes == []
    assert check(path, "--dim", "n=6").codes == ["reshape-count"]


def test_two_squeezes_before_a_matrix_product(save):
    body = squeeze("a", "x", -1) + squeeze("b", "a", -1) + "y = Gemm(b, w)"
    path = save(f"g (float[n,4,h,v] x, float[4,2] w) => (float[n,2] y) {{ {body} }}")
    assert_folds(path, 0, [{"x": noise(3, 4, 1, 1), "w": noise(4, 2)}])


def test_possibly_empty_input_keeps_the_if(save):
    body = "a = Slice(x, b, e) " + squeeze("r", "a", 0) + "y = Shape(r)"
    path = save(f"g (float[n,4] x) => (int64[?] y) <int64[1] b={{0}}, int64[1] e={{1}}> {{{body}}}")
    assert_folds(path, 1, [{"x": noise(0, 4)}, {"x": noise(2, 4)}])


def test_shared_name_keeps_the_if(save):
    path = save("""g (float[n] x, float[n] z) => (float[n] y) {
        a = Size(x) b = Size(z) c = Equal(a, b)
        y = If(c) <then_branch = t () => (float[n] p) { p = Add(x, z) },
                   else_branch = e () => (float[n] q) { q = Neg(x) }> }""")
    assert_folds(path, 1, [{"x": noise(2), "z": noise(3)}])


def test_branch_with_weights_nested_if_and_names_in_use_elsewhere(save):
    path = save("""g (float[2] x, bool d) => (float[2] y, float[2] z, float[2] u) <bool c = {1}> {
        y, z = If(c) <
            then_branch = t () => (float[2] p, float[2] q) <float[2] w = {1,2}> {
                [same] k = Add(x, w)
                p = Neg(k)
                q = If(c) <then_branch = t () => (float[2] v) { v = Mul(p, k) },
                           else_branch = e () => (float[2] v) { v = Abs(p) }> },
            else_branch = e () => (float[2] p, float[2] q) { p = Abs(x) q = Neg(x) }>
        [same] u = If(d) <
            then_branch = t () => (float[2] k) <float[2] w = {5,6}> { k = Mul(y, w) },
            else_branch = e () => (float[2] k) { k = Neg(z) }> }""")
    assert_folds(path, 1, [{"x": noise(2), "d": np.array(d)} for d in (True, False)])


@pytest.mark.parametrize(("size", "ifs_left"), [("1", 0), ("n", 1)])
def test_if_in_a_function_folds_when_all_calls_agree(size, ifs_left, save):
    model = parse(f"""<ir_version: 8, opset_import: ["": 17, "f": 1]>
        g (float[1,4] x, float[{size},5] z) => (int64[?] a, int64[?] b) {{
            a = f.squeezed(x) b = f.squeezed(z) }}
        <domain: "f", opset_import: ["": 17]>
        squeezed (v) => (w) {{ {squeeze("r", "v", 0)} w = Shape(r) }}""")
    runs = [{"x": noise(1, 4), "z": noise(n, 5)} for n in ([1, 3] if ifs_left else [1])]
    assert_folds(save(model), ifs_left, runs)


def test_folding_leaves_nothing_that_the_optimizer_refuses(save):
    path = save("""g (float[4] x) => (int64[?] y) <int64 z = {0}, int64 o = {1}, int64 f = {4}> {
        n = Size(x) c = Equal(n, f)
        m = If(c) <then_branch = t () => (int64[1] p) { p = Constant<value_ints = [3]>() },
                   else_branch = e () => (int64[1] q) { q = Constant<value_ints = [5]>() }>
        y = Range(z, m, o) }""")
    assert_folds(path, 0, [{"x": noise(4)}])
