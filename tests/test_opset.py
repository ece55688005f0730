"""--opset and --ir, and the nodes that only some releases of ONNX Runtime take."""

import random

import numpy as np
import onnx
import pytest
from rule_cases import written_samples
from samples import node_test, node_test_folders, with_constants, written

from helpers import assert_same, assert_sound, check, fix, outputs, parse, run

# What PyTorch's exporter writes from opset 18 on, and what changed its meaning on the way.
OPERATORS = (
    *("Attention", "RotaryEmbedding", "RMSNormalization", "LayerNormalization"),
    *("GroupNormalization", "Shape", "Split", "Reshape", "STFT", "Gelu", "Softmax", "ReduceMean"),
    *("Trilu", "GridSample", "Col2Im", "BitwiseXor", "Clip", "Unsqueeze", "Swish"),
)
ML = '<ir_version: 8, opset_import: ["": 15, "ai.onnx.ml": 1]>'


def versions_of(path):
    model = onnx.load(path)
    return {entry.domain: entry.version for entry in model.opset_import}[""], model.ir_version


def operators_of(path):
    return [node.op_type for node in onnx.load(path).graph.node if node.op_type != "Constant"]


def fixed(save, model, *arguments):
    result, path = fix(save(model), *arguments)
    assert result.returncode == 0, result.stdout
    return result, path


@pytest.mark.parametrize("op_type", OPERATORS)
def test_a_node_keeps_its_outputs_on_the_way_down_and_up_again(save, op_type):
    folders = node_test_folders()[op_type]
    for folder in random.Random(0).sample(folders, 2 if op_type in ("Attention", "STFT") else 1):
        sample = with_constants(node_test(folder))
        model = sample.model
        for opset in (17, 13, 11, 9, 21):
            result, path = fixed(save, model, "--opset", opset)
            assert result.json["grade"] in (None, "exact")
            assert versions_of(path)[0] == opset
            sample.require_computed_by(path)
            model = onnx.load(path) if opset == 9 else model


def test_a_split_into_uneven_parts_of_any_length_is_lowered(save):
    model = parse(
        "g (float[n] x) => (float[?] y, float[?] z) { y, z = Split<num_outputs = 2>(x) }", 18
    )
    for opset in (13, 11):
        _, path = fixed(save, model, "--opset", opset)
        assert [list(part) for part in outputs(path, x=np.arange(5, dtype="f4"))] == [
            [0, 1, 2],
            [3, 4],
        ]


def test_a_node_that_cannot_be_lowered_is_named_with_its_lowest_opset(save):
    text = "g (string[2] x) => (string[2] y) { [join] y = StringConcat(x, x) }"
    result, _ = fix(save(parse(text, 22)), "--opset", 13)
    assert (result.returncode, result.codes) == (1, ["operator-too-new"])
    assert "join cannot be written in opset 13" in result.stdout
    assert "the lowest opset that can have it is 20" in result.stdout


def test_the_report_says_what_was_written_out(save):
    model = parse("g (float[2] x) => (float[2] y) { t = Gelu(x) y = Gelu(t) }", 20)
    report = run("check", save(model), "--opset", 17).stdout
    assert report.count("--opset writes Gelu as its formula") == 1


def test_an_operator_is_written_out_in_an_opset_where_the_runtime_has_no_body_for_it(save):
    model = parse("g (float[2] x) => (float[2] y) { y = Swish(x) }", 24)
    _, path = fixed(save, model, "--opset", 26, "--target", "ort:1.32")
    assert operators_of(path) == ["Sigmoid", "Mul"]


def test_a_quantizer_stays_one_when_its_type_moves_to_a_zero_point(save):
    sample = written(
        """g (float[2,3] x) => (int8[2,3] y) <float[3] s = {0.1, 0.2, 0.3}> {
        y = QuantizeLinear<output_dtype = 3>(x, s) }""",
        21,
    )
    _, path = fixed(save, sample.model, "--opset", 19)
    assert operators_of(path) == ["QuantizeLinear"]
    sample.require_computed_by(path)


def test_four_bit_weights_get_a_byte_each_below_opset_21(save):
    for sample in written_samples("DequantizeLinear"):
        _, path = fixed(save, sample.model, "--opset", 19)
        assert (operators_of(path), versions_of(path)) == (["DequantizeLinear"], (19, 9))
        sample.require_computed_by(path)


@pytest.mark.parametrize("version", [3, 4, 7, 10])
def test_the_ir_version_is_set(save, version):
    model = parse("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }", 13)
    _, path = fixed(save, model, "--ir", version)
    assert versions_of(path) == (13, version)
    assert_sound(path)
    assert_same(outputs(path, x=np.ones(2, "f4"))[0], np.array([2, 3], "f4"))


def test_an_ir_version_that_lacks_a_type_of_the_model_is_refused(save):
    result, _ = fix(save(written_samples("DequantizeLinear")[0].model), "--ir", 8)
    assert (result.returncode, result.codes) == (1, ["ir-too-new"])
    assert "int4" in result.stdout


def attend(q, m):
    scores = q @ q.swapaxes(2, 3) / 2
    m = np.pad(m, [(0, 0)] * (m.ndim - 1) + [(0, 3 - m.shape[-1])])
    weights = np.exp(scores - scores.max(-1, keepdims=True)) * m
    return (weights / weights.sum(-1, keepdims=True) @ q).astype("f4")


@pytest.mark.parametrize("mask", [[[[[1, 1, 0]]]], [[1, 0], [1, 1], [0, 1]]], ids=["row", "short"])
def test_a_mask_that_the_runtime_cannot_run_is_written_out(save, mask):
    sample = written(
        f"""g (float[1,2,3,4] q, bool{list(np.shape(mask))} m) => (float[1,2,3,4] y) {{
        y = Attention(q, q, q, m) }}""",
        24,
        attend,
        m=mask,
    )
    with pytest.raises(Exception, match="inconsistent"):
        outputs(sample.model, **sample.inputs)
    result, path = fixed(save, sample.model)
    assert result.codes == ["no-kernel"]
    assert "Softmax" in operators_of(path)
    sample.require_computed_by(path)


def test_causal_attention_on_bfloat16_with_a_mask_loads(save):
    text = """g (bfloat16[1,2,3,4] q, bfloat16[3,3] m) => (bfloat16[1,2,3,4] y) {
        y = Attention<is_causal = 1>(q, q, q, m) }"""
    assert_sound(fixed(save, parse(text, 23))[1])


def test_eight_bit_weights_are_dequantized_for_a_release_that_lacks_them(save):
    sample = written_samples("MatMulNBits")[0]
    assert check(save(sample.model), "--target", "ort:1.23").codes == []
    result, path = fixed(save, sample.model, "--target", "ort:1.20")
    assert result.codes == ["no-kernel"]
    assert "MatMulNBits" not in operators_of(path)
    sample.require_computed_by(path)


def test_the_tanh_gelu_on_double_is_sound(save):
    model = parse('g (double[2] x) => (double[2] y) { y = Gelu<approximate = "tanh">(x) }', 20)
    assert_sound(model)
    assert check(save(model)).codes == []


def test_a_tree_keeps_its_double_thresholds(save):
    model = parse(f"""{ML} g (double[2,1] x) => (float[2,1] y) {{
        y = ai.onnx.ml.TreeEnsembleRegressor<
        n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
        nodes_featureids = [0, 0, 0], nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"],
        nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0],
        nodes_values = double[3] {{1700000001.5, 0, 0}}, target_treeids = [0, 0],
        target_nodeids = [1, 2], target_ids = [0, 0], target_weights = double[2] {{3, 4}}>(x) }}""")
    result, path = fixed(save, model)
    assert result.json["grade"] == "exact"
    assert_sound(path)
    assert outputs(path, x=np.array([[1700000001.0], [1700000002.0]]))[0].tolist() == [[3], [4]]
