"""The probed targets, without their runtimes. judged_targets.py puts the same cases to those."""

import onnx
import pytest
from target_cases import CASES, feeds_for

from helpers import assert_same, assert_sound, check, fix, session


@pytest.mark.parametrize("sample", CASES.values(), ids=CASES)
def test_a_rewrite_gives_the_same_values_and_leaves_no_fault(save, sample):
    model = sample.model()
    result, fixed = fix(save(model), "--target", sample.target)
    assert (result.returncode, result.json["grade"]) == (0, "exact"), result.stdout
    assert sample.code in result.codes
    assert_sound(fixed)
    assert check(fixed, "--target", sample.target).codes == []
    before, after = session(model), session(fixed)
    for feed in feeds_for(model):
        for got, want in zip(after.run(None, feed), before.run(None, feed), strict=True):
            assert_same(got, want, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "body", "codes"),
    [
        ("int32", "s = Add(x, x) y = Max(s, x)", []),
        ("int32", "y = Div(x, x)", ["target-int64"]),
        ("int32", "y = ReduceSum(x)", ["target-int64"]),
        ("int64", "y = Neg(x)", ["target-int64"]),
        ("int64", "table = Constant<value_ints=[5, 6]>() y = Gather(table, x)", []),
        ("double", "y = Add(x, x)", ["target-type"]),
    ],
)
def test_numbers_that_openvino_does_not_hold_are_lossy(save, kind, body, codes):
    path = save(f"g ({kind}[1] x) => ({kind}[1] y) {{ {body} }}")
    result, fixed = fix(path, "--target", "openvino")
    assert (result.returncode, result.codes) == (0, codes)
    assert result.json["grade"] == ("lossy" if codes else "exact")
    assert check(fixed, "--target", "openvino").codes == []


@pytest.mark.parametrize("target", ["opencv", "openvino", "tensorrt-rtx", "tensorrt"])
def test_a_plain_transformer_is_left_alone(case, target):
    path = case("arch-bert-trace17") / "model.onnx"
    assert "LayerNormalization" in {node.op_type for node in onnx.load(path).graph.node}
    assert check(path, "--target", target).codes == []


def test_tensorrt_rtx_has_gaps_of_its_own(save, case):
    path = save("g (bool[4] x) => (int64[1,?] y) { y = NonZero(x) }")
    assert check(path, "--target", "tensorrt").codes == []
    assert check(path, "--target", "tensorrt-rtx").codes == ["tensorrt-operator"]
    result, _ = fix(case("core-optional-branches") / "model.onnx", "--target", "tensorrt-rtx")
    assert result.returncode == 1
    assert "nested Ifs" in result.stdout
