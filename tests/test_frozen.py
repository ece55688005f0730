"""Frozen sizes and their kin. Each repair is held against NumPy at other sizes."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from helpers import assert_matches_case, assert_same, check, fix, outputs, parse, run

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def build(text, opset=17, **constants):
    """The constants become Constant nodes, as tracing leaves what it folds."""
    model = parse(text, opset, producer="pytorch")
    for name, value in constants.items():
        tensor = numpy_helper.from_array(np.asarray(value))
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [name], value=tensor))
    return model


def dynamic(*axes):
    return [word for axis in axes for word in ("--dynamic", axis)]


def repaired(path, *arguments):
    result, fixed = fix(path, *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    onnx.checker.check_model(fixed, full_check=True)
    assert check(fixed).returncode == 0
    return json.loads(result.stdout), fixed


def grid(h, w):
    return np.stack(np.meshgrid(np.arange(w), np.arange(h))).reshape(2, -1).astype(np.float32)


def waves(t):
    angles = np.arange(t)[:, None] * np.array([1, 0.1])
    return np.concatenate([np.sin(angles), np.cos(angles)], 1).astype(np.float32)


TABLES = {
    "ramp": lambda t: np.arange(t, dtype=np.float32)[:, None] * np.float32([1, 2, 3, 4]),
    "repeat": lambda t: np.tile(np.float32([1, 5, 2, 7]), (t, 1)),
    "wave": waves,
    "triangle": lambda t: np.triu(np.full((t, t), -9, np.float32), 1),
    "identity": lambda t: np.eye(t, dtype=np.float32),
    "distance": lambda t: -abs(np.arange(t)[:, None] - np.arange(t)).astype(np.float32),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_folded_table_is_built_at_the_size_of_the_run(save, name):
    table = TABLES[name]
    shape = "[t, t]" if table(7).shape == (7, 7) else "[t, 4]"
    text = f"g (float{shape} x) => (float{shape} y) {{ y = Add(x, table) }}"
    _, fixed = repaired(save(build(text, table=table(7))))
    for t in (1, 3, 12):
        x = floats(*table(t).shape)
        assert_same(outputs(fixed, x=x)[0], x + table(t), atol=1e-5)


def test_the_anchors_of_a_pyramid_are_built_level_by_level(save):
    text = """g (float[1, 2, 8, 12] x) => (float[1, 2, 120] y) {
        low = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        a = Reshape(x, flat)  b = Reshape(low, flat)
        both = Concat <axis = 2> (a, b)
        y = Add(both, anchors) }"""
    model = build(text, flat=[1, 2, -1], anchors=np.hstack([grid(8, 12), grid(4, 6)])[None])
    _, fixed = repaired(save(model), *dynamic("x:2=h", "x:3=w"))
    got = outputs(fixed, x=np.zeros((1, 2, 14, 6), np.float32))[0]
    assert_same(got, np.hstack([grid(14, 6), grid(7, 3)])[None])


HEADS = """g (float[b, t, 12] x) => (float[b, t, 3, 4] y) { y = Reshape(x, target) }"""


def test_check_names_the_axis_the_value_and_the_node(save):
    result = run("check", save(build(HEADS, target=[2, 7, 3, 4])))
    assert result.returncode == 1
    assert "'t' is declared dynamic, but" in result.stdout
    assert "needs it to be 7" in result.stdout


def test_a_reshape_is_repaired_without_new_arithmetic(save):
    _, fixed = repaired(save(build(HEADS, target=[2, 7, 3, 4])))
    x = floats(3, 5, 12)
    assert_same(outputs(fixed, x=x)[0], x.reshape(3, 5, 3, 4))
    assert {node.op_type for node in onnx.load(fixed).graph.node} <= {"Constant", "Reshape"}


@pytest.mark.parametrize(
    "text",
    [
        """g (float[b, t, 12] x, bool c) => (float[b, t, 3, 4] y) {
            y = If(c) <then_branch = a () => (float[?, ?, 3, 4] p) { p = Reshape(x, target) },
                       else_branch = e () => (float[?, ?, 3, 4] q) { q = Reshape(x, target) }> }""",
        """<ir_version: 8, opset_import: ["": 17, "local": 1]>
        g (float[b, t, 12] x, bool c) => (float[b, t, 3, 4] y) { y = local.heads(x) }
        <domain: "local", opset_import: ["": 17]>
        heads (p) => (q) { s = Constant <value_ints = [2, 7, 3, 4]> ()  q = Reshape(p, s) }""",
    ],
    ids=["subgraph", "function"],
)
def test_repairs_reach_inside(save, text):
    _, fixed = repaired(save(build(text, target=[2, 7, 3, 4])))
    x = floats(3, 5, 12)
    assert_same(outputs(fixed, x=x, c=np.array(True))[0], x.reshape(3, 5, 3, 4))


ROWS = """g (float[1, 6] x, int64[1] at) => (float[1] y) {
    flat = Reshape(x, all)  start = Mul(rows, width)  place = Add(at, start)
    y = Gather(flat, place) }"""


def test_row_numbers_that_were_folded_to_zero_count_again(save):
    path = save(build(ROWS, all=[-1], rows=[0], width=[6]))
    report, fixed = repaired(path, *dynamic("x:0=batch", "at:0=batch"), "--verify")
    x, at = floats(3, 6), np.array([4, 0, 2])
    assert_same(outputs(fixed, x=x, at=at)[0], x[np.arange(3), at])
    assert report["grade"] == "verified"


def test_verify_refuses_a_batch_whose_rows_affect_each_other(save):
    text = "g (float[1, 4] x) => (float[1, 4] y) { s = ReduceSum(x)  y = Add(x, s) }"
    result, _ = fix(save(build(text)), *dynamic("x:0=batch"), "--verify")
    assert result.returncode == 1
    assert "row by row" in result.stdout


def test_only_data_at_other_sizes_verifies(save, tmp_path):
    path = save(build(HEADS, target=[2, 7, 3, 4]))
    for shape, verified in (((2, 7), False), ((2, 5), False), ((3, 5), True)):
        x = floats(*shape, 12)
        np.savez(tmp_path / "data.npz", x=x, y=x.reshape(*shape, 3, 4))
        report, _ = repaired(path, "--data", tmp_path / "data.npz")
        assert (report["grade"] == "verified") == verified


def test_data_settles_a_guess(save, tmp_path):
    text = (
        "g (float[4, 3] x) => (float[3] y) { s = ReduceSum <keepdims = 0> (x, zero) y = Div(s, n) }"
    )
    path = save(build(text, zero=[0], n=np.float32(4)))
    assert repaired(path, *dynamic("x:0=length"))[0]["grade"] == "guess"
    x = floats(7, 3)
    for divisor in (4, 7):
        np.savez(tmp_path / "data.npz", x=x, y=x.sum(0) / divisor)
        _, fixed = repaired(path, *dynamic("x:0=length"), "--data", tmp_path / "data.npz")
        assert_same(outputs(fixed, x=x)[0], x.sum(0) / divisor)


def test_a_table_without_a_rule_states_its_limit(save):
    text = "g (float[6, 4] x) => (float[6, 4] y) { y = Add(x, table) }"
    table, x = floats(6, 4), floats(4, 4)
    report, fixed = repaired(save(build(text, table=table)), *dynamic("x:0=length"))
    assert "'length' can be at most 6" in json.dumps(report)
    assert_same(outputs(fixed, x=x)[0], x + table[:4])


@pytest.mark.parametrize("length", ["5", "length"])
def test_an_unrolled_loop_is_refused(save, length):
    steps = " ".join(f"s{i} = Gather <axis = 1> (x, i{i})" for i in range(5))
    text = (
        f"g (float[2, {length}, 3] x) => (float[2, 3] y) {{ {steps} y = Sum(s0, s1, s2, s3, s4) }}"
    )
    path = save(build(text, **{f"i{i}": i for i in range(5)}))
    result, _ = fix(path, *dynamic("x:1=length"))
    assert result.returncode == 1
    assert "unrolled into 5 steps" in result.stdout


@pytest.mark.parametrize(
    ("axis", "words"),
    [("z:0=b", "its inputs are x"), ("x:3=b", "no axis 3"), ("x:0=t", "different names")],
)
def test_a_wrong_dynamic_option_is_explained(save, axis, words):
    path = save(build("g (float[2, 7] x) => (float[2, 7] y) { y = Relu(x) }"))
    result = run("check", path, *dynamic("x:1=t", axis))
    assert result.returncode == 2
    assert words in result.stderr


def test_a_size_that_weights_fix_is_not_frozen(save):
    text = "g (float[b, features] x) => (float[b, 3] y) { y = MatMul(x, w) }"
    path = save(build(text, w=floats(5, 3)))
    assert check(path).returncode == 0
    assert run("verify", path).returncode == 0


def test_a_batch_that_may_be_joined_on_purpose_gets_a_warning(save):
    text = "g (float[batch, 4, 6] x) => (float[1, n, 6] y) { y = Reshape(x, target) }"
    result = run("check", save(build(text, target=[1, -1, 6])))
    assert result.returncode == 0
    assert "joins all rows" in result.stdout


@pytest.mark.parametrize(
    "name",
    [
        "frozen-inside-bert-batch1",
        "frozen-inside-multihead-module",
        "frozen-inside-lstm-state-len",
        "frozen-inside-fpn-size",
        "frozen-inside-pool-kernel",
        "frozen-inside-siamese-split",
        "frozen-inside-swin-pad",
        "frozen-static-hf-gpt2-dynamo",
        "frozen-static-swin-block-dynamo",
        "report-no-detections-reshape",
        "report-gru-state-not-dynamic",
    ],
)
def test_exports_match_pytorch_at_other_sizes(case, corpus, name):
    options = json.loads((corpus / name / "case.json").read_text()).get("options", [])
    assert_matches_case(repaired(case(name) / "model.onnx", *options)[1], corpus / name)


def test_sound_look_alikes_are_left_alone(corpus):
    paths = sorted(corpus.glob("frozen-sound-*/model.onnx"))
    assert len(paths) == 10
    assert [path for path in paths if check(path).returncode] == []


def test_a_rotary_cache_of_one_row_is_expanded(save):
    text = """<ir_version: 10, opset_import: ["": 23]>
        g (float[b, 1, 3, 2] x) => (float[b, 1, 3, 2] y) { y = RotaryEmbedding(x, cos, sin) }"""
    zeros = np.zeros((1, 3, 1), np.float32)
    _, fixed = repaired(save(build(text, cos=zeros, sin=zeros + 1)))
    x = floats(2, 1, 3, 2)
    assert_same(outputs(fixed, x=x)[0], x[..., ::-1] * np.float32([-1, 1]))


def test_a_shared_name_is_parted_once_data_shows_two_sizes(case, corpus):
    name = "report-one-name-two-sizes"
    path = case(name) / "model.onnx"
    result = run("check", path)
    assert (result.returncode, "shared-dim-name" in result.stdout) == (0, True)
    for how in (["--data", corpus / name / "test_data_set_1"], dynamic("x2:1=other")):
        assert_matches_case(repaired(path, *how)[1], corpus / name)


def test_made_up_sizes_obey_a_cache_and_fail_a_frozen_one(case):
    sound = run("verify", case("frozen-sound-kv-cache") / "model.onnx")
    assert (sound.returncode, "did not run" in sound.stdout) == (0, False)
    for name in ("frozen-inside-llama-decode-step", "frozen-inside-mha-seq"):
        assert run("verify", case(name) / "model.onnx").returncode == 1


def test_the_example_is_worked_out_from_a_sum_of_products(save):
    text = """g (float[b, 4, h, w] x) => (float[b, n, 2, 2] y) {
        flat = Reshape(x, tokens)  first = ReduceMean <axes = [2]> (flat)
        all = Concat <axis = 2> (first, flat)  turned = Transpose <perm = [0, 2, 1]> (all)
        y = Reshape(turned, heads) }"""
    _, fixed = repaired(save(build(text, tokens=[0, 4, -1], heads=[0, 100, 2, 2])))
    assert outputs(fixed, x=floats(2, 4, 3, 5))[0].shape == (2, 16, 2, 2)
