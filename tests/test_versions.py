"""IR versions, imports, and the choice of opset. test_conversions.py has the operators."""

import numpy as np
import onnx
import pytest

from helpers import assert_same, assert_sound, check, fix, outputs, parse

X = np.linspace(-2, 2, 12, dtype="f4").reshape(2, 2, 3)
HEAD = "g (float[2,2,3] x) => (float[2,2,3] y) "


def model(text, imports='"": 17', ir=8):
    return f"<ir_version: {ir}, opset_import: [{imports}]>\n{text}"


def mended(save, text, codes, *arguments):
    result, path = fix(save(text), *arguments)
    assert (result.returncode, result.codes) == (0, codes)
    assert_sound(path)
    assert check(path, *(a for a in arguments if a not in ("--choose", "2"))).codes == []
    return result, path


def imports_of(path):
    return {entry.domain: entry.version for entry in onnx.load(path).opset_import}


def softmax(values, axes):
    return np.exp(values) / np.exp(values).sum(axes, keepdims=True)


@pytest.mark.parametrize(
    ("ir", "code", "final"),
    [(0, "missing-ir-version", 8), (3, "initializer-not-input", 4), (99, "ir-too-new", 8)],
)
def test_the_ir_version_is_set_to_one_that_fits(save, ir, code, final):
    result, path = mended(save, model(HEAD + "<float w = {2}> { y = Mul(x, w) }", ir=ir), [code])
    assert result.json["grade"] == "exact"
    assert onnx.load(path).ir_version == final
    assert [item.name for item in onnx.load(path).graph.input] == ["x"]


def test_the_ir_version_stays_where_a_feature_needs_it(save):
    broken = parse(model(HEAD + "{ y = Abs(x) }", ir=10))
    broken.graph.initializer.append(
        onnx.helper.make_tensor("w", onnx.TensorProto.INT4, [2], [1, 2])
    )
    result, _ = fix(save(broken), "--target", "ort:1.17")
    assert (result.returncode, result.codes) == (1, ["ir-too-new"])
    assert "int4, which came with IR version 10" in result.stdout


def test_lowering_a_future_ir_version_with_unknown_fields_is_a_guess(save):
    future = parse(model(HEAD + "{ y = Abs(x) }", ir=99))
    future.graph.node[0].MergeFromString(b"\xf8\x07\x01")
    assert mended(save, future, ["ir-too-new"])[0].json["grade"] == "guess"


SQUEEZE = HEAD + "{ a = Unsqueeze<axes = [0]>(x) y = Squeeze<axes = [0]>(a) }"


@pytest.mark.parametrize(
    ("imports", "code", "final"),
    [
        ('"ai.onnx.ml": 1', "missing-import", {"ai.onnx.ml": 1, "": 12}),
        ('"ai.onnx": 11', "domain-spelling", {"": 11}),
        ('"": 11, "": 17', "duplicate-import", {"": 11}),
        ('"": 11, "com.microsoft": 7', "unused-import", {"": 11}),
    ],
)
def test_imports(save, imports, code, final):
    assert imports_of(mended(save, model(SQUEEZE, imports), [code])[1]) == final


def test_a_missing_opset_is_a_guess_where_it_decides_the_meaning(save):
    text = model(HEAD + "{ y = Softmax<axis = 1>(x) }", '"ai.onnx.ml": 1')
    assert mended(save, text, ["missing-import"])[0].json["grade"] == "guess"


def function(body, opset, call="own.F(x)", attributes=""):
    header = f'<domain: "own", opset_import: ["": {opset}]>'
    return f"{HEAD}{{ y = {call} }}\n{header}\nF {attributes} (a) => (b) {{ {body} }}"


def test_a_function_keeps_the_meaning_of_its_own_opset(save):
    text = model(function("b = Softmax<axis = 1>(a)", 11), '"": 17, "own": 1')
    _, path = mended(save, text, ["function-opset"])
    assert_same(outputs(path, x=X)[0], softmax(X, (1, 2)))
    assert imports_of(path)[""] == 17


def test_a_function_that_needs_its_newer_opset_raises_the_models(save):
    text = model(function("b = Trilu(a)", 14), '"": 11, "own": 1')
    _, path = mended(save, text, ["function-opset"])
    assert_same(outputs(path, x=X)[0], np.triu(X))
    assert imports_of(path)[""] == 14


def test_an_attribute_from_the_caller_becomes_an_input(save):
    body = function("b = Clip<min: float = @low>(a)", 17, "own.F<low = 0.5>(x)", "<low>")
    _, path = mended(save, model(body, '"": 17, "own": 1'), ["older-form"])
    assert_same(outputs(path, x=X)[0], np.maximum(X, 0.5))
    # Without the attribute the Constant would have no value.
    left_out = body.replace("<low = 0.5>", "")
    assert fix(save(model(left_out, '"": 17, "own": 1')))[0].returncode == 1


def test_a_function_is_converted_for_all_the_ranks_it_is_called_with(save):
    text = """g (float[2,2,3] x, float[2,3] w) => (float[2,2,3] y, float[2,3] z, float[2,3] v) {
        z = own.F(w) y = own.F(x) v = own.F(w) }
    <domain: "own", opset_import: ["": 11]> F (a) => (b) { b = Softmax<axis = 1>(a) }"""
    _, path = mended(save, model(text, '"": 17, "own": 1'), ["function-opset"])
    y, z, _ = outputs(path, x=X, w=X[0])
    assert_same(y, softmax(X, (1, 2)))
    assert_same(z, softmax(X[0], 1))


def test_old_forms_in_subgraphs_are_one_fault(save):
    text = """g (float[2,2,3] x, bool c) => (float[2,2,3] y) { y = If(c) <
        then_branch = t () => (float[2,2,3] p) { p = Clip<min = 0.0>(x) },
        else_branch = e () => (float[2,2,3] q) { u = ReduceSum<axes = [2]>(x) q = Add(x, u) }> }"""
    _, path = mended(save, model(text), ["older-form"])
    assert_same(outputs(path, x=X, c=np.array(True))[0], np.maximum(X, 0))
    assert_same(outputs(path, x=X, c=np.array(False))[0], X + X.sum(2, keepdims=True))


def test_a_stamp_that_may_have_been_raised_by_hand_makes_softmax_a_guess(save):
    text = model(HEAD + "{ a = Clip<min = -1.0>(x) y = Softmax<axis = 1>(a) }", '"": 13')
    result, path = mended(save, text, ["older-form"])
    assert result.json["grade"] == "guess"
    assert_same(outputs(path, x=X)[0], softmax(np.maximum(X, -1), 1))
    _, path = mended(save, text, ["older-form"], "--choose", "2")
    assert_same(outputs(path, x=X)[0], softmax(np.maximum(X, -1), (1, 2)))
    # Along the last axis both readings agree.
    result, _ = mended(save, text.replace("axis = 1", "axis = 2"), ["older-form"])
    assert result.json["grade"] == "exact"


def test_an_opset_stays_whole_where_one_node_cannot_follow(save):
    text = """g (float[2,2,3] x) => (float[2,2,3] y, int32[2,2,3] z) {
        y = Swish(x) z = BitCast<to = 6>(x) }"""
    path = save(model(text, '"": 26'))
    result, written = fix(path, "--target", "ort:1.21")
    assert (result.returncode, result.codes) == (1, ["opset-too-new"])
    assert "BitCast(z) stands in the way" in result.stdout
    assert written.read_bytes() == path.read_bytes()


def test_an_opset_is_not_lowered_below_a_type_in_use(save):
    text = "g (float[2] x) => (float[2] y) { n = Cast<to = 22>(x) y = Cast<to = 1>(n) }"
    result = check(save(model(text, '"": 21')), "--target", "ort:1.16")
    assert result.codes == ["opset-too-new"]
    assert "does not take int4" in result.stdout


def test_a_withdrawn_tree_ensemble_takes_its_domain_back(save):
    text = """g (float[1,1] x) => (float[1,1] y) { y = ai.onnx.ml.TreeEnsembleRegressor<
        n_targets = 1, nodes_treeids = [0], nodes_nodeids = [0], nodes_featureids = [0],
        nodes_modes = ["LEAF"], nodes_values = [0.0], nodes_truenodeids = [0],
        nodes_falsenodeids = [0], target_treeids = [0], target_nodeids = [0], target_ids = [0],
        target_weights = [7.0]>(x) }"""
    _, path = mended(save, model(text, '"": 17, "ai.onnx.ml": 5'), ["removed-operator"])
    assert imports_of(path) == {"": 17, "ai.onnx.ml": 4}
    assert outputs(path, x=X[0, :1, :1])[0] == 7


def test_an_old_label_encoder_is_converted(save):
    text = """g (string[3] x) => (int64[3] y) {
        y = ai.onnx.ml.LabelEncoder<classes_strings = ["a", "b"], default_int64 = -1>(x) }"""
    _, path = mended(save, model(text, '"": 17, "ai.onnx.ml": 2'), ["older-form"])
    assert outputs(path, x=np.array(["b", "?", "a"]))[0].tolist() == [1, -1, 0]


def test_the_first_opsets_broadcast_along_an_axis(save):
    text = """g (float[2,2,3] x, float[2] w = {1, 2}) => (float[2,2,3] y) {
        a = Add<broadcast = 1, axis = 0, consumed_inputs = [0]>(x, w)
        b = Cast<to = "FLOAT">(a)
        d = Reshape<shape = [2, 2, 3]>(b)
        y = PRelu(d, w) }"""
    _, path = mended(save, model(text, '"": 1', ir=3), ["opset-too-old"])
    w = np.array([1, 2], "f4")
    a = X + w[:, None, None]
    assert_same(outputs(path, x=X)[0], np.where(a < 0, a * w[:, None], a))
