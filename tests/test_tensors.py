"""Stored tensors whose type, shape and data disagree."""

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper

from helpers import (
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

FLOATS = np.array([1.5, -2], np.float32)
RAW = FLOATS.tobytes()
PLACES = {
    "initializer": "g () => (float[N] y) <float w = {0}> { y = Cast <to = 1> (w) }",
    "constant": """g () => (float[N] y) {
        w = Constant <value = float {0}> () y = Cast <to = 1> (w) }""",
    "branch": """g () => (float[N] y) <bool c = {1}> {
        y = If (c) <then_branch = a () => (float[N] p) <float w = {0}> { p = Cast <to = 1> (w) },
                    else_branch = b () => (float[N] q) { q = Constant <value_floats = [0.0]> () }>
    }""",
    "function": """<ir_version: 10, opset_import: ["": 17, "f": 1]>
        g () => (float[N] y) { y = f.F () }
        <domain: "f", opset_import: ["": 17]>
        F () => (r) { w = Constant <value = float {0}> () r = Cast <to = 1> (w) }""",
}


def holding(place, **fields):
    """A model that returns, as float, a tensor with these fields: float[2] unless they say."""
    model = parse(PLACES[place])
    slot = {
        "initializer": lambda: model.graph.initializer[0],
        "constant": lambda: model.graph.node[0].attribute[0].t,
        "branch": lambda: model.graph.node[0].attribute[0].g.initializer[0],
        "function": lambda: model.functions[0].node[0].attribute[0].t,
    }[place]()
    slot.CopyFrom(TensorProto(**{"name": "w", "data_type": 1, "dims": [2], **fields}))
    return model


REPAIRABLE = {
    "no-type": ({"data_type": 0, "float_data": FLOATS}, "tensor-type", "exact", FLOATS),
    "open-dim": ({"dims": [-1], "raw_data": RAW}, "tensor-dims", "exact", FLOATS),
    "ints-for-float": ({"int64_data": [3, -4]}, "tensor-field", "exact", [3, -4]),
    "doubles-for-float": ({"double_data": FLOATS}, "tensor-field", "exact", FLOATS),
    "floats-for-half": ({"data_type": 10, "float_data": FLOATS}, "tensor-field", "exact", FLOATS),
    "int32-for-int64": ({"data_type": 7, "int32_data": [-1, 2]}, "tensor-field", "exact", [-1, 2]),
    "empty-raw": ({"raw_data": b"", "float_data": FLOATS}, "tensor-field", "exact", FLOATS),
    "twice": ({"raw_data": RAW, "float_data": FLOATS}, "tensor-field", "exact", FLOATS),
    "stale-list": ({"raw_data": RAW, "float_data": [7, 7]}, "tensor-field", "inferred", FLOATS),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", REPAIRABLE)
def test_repairable(kind, place, save):
    fields, code, grade, values = REPAIRABLE[kind]
    model = holding(place, **fields)
    assert checker_error(model) or ort_error(model)
    result, output = fix(save(model))
    assert (result.returncode, result.codes, result.json["grade"]) == (0, [code], grade)
    assert_sound(output)
    assert_same(outputs(output)[0], np.array(values, np.float32))
    assert check(output).codes == []


UNREPAIRABLE = {
    "short": ({"raw_data": RAW[:5]}, "tensor-length", "takes 8 bytes, but it holds 5"),
    "doubles": ({"raw_data": bytes(16)}, "tensor-length", "would suit double"),
    "long-list": ({"float_data": [1, 2, 3]}, "tensor-length", "takes 2 values, but it holds 3"),
    "varints": ({"data_type": 7, "int64_data": [-1]}, "tensor-length", "but it holds 1"),
    "no-data": ({}, "tensor-length", "but it holds 0"),
    "not-empty": ({"dims": [0], "raw_data": RAW}, "tensor-length", "takes 0 bytes"),
    "no-type": ({"data_type": 0, "raw_data": RAW}, "tensor-type", "no element type"),
    "new-type": ({"data_type": 99, "raw_data": RAW}, "tensor-type", "no known release"),
    "negative": ({"dims": [-2], "raw_data": RAW}, "tensor-dims", "negative"),
    "huge": ({"dims": [2**62], "raw_data": RAW}, "tensor-dims", "more than any file"),
    "inexact": ({"double_data": [0.1, 1]}, "tensor-field", "cannot hold"),
    "bits-or-values": ({"data_type": 10, "int64_data": [1, 2]}, "tensor-field", "int32_data"),
    "raw-strings": ({"data_type": 8, "raw_data": b"12"}, "tensor-field", "strings"),
}


@pytest.mark.parametrize("place", ["initializer", "function"])
@pytest.mark.parametrize("kind", UNREPAIRABLE)
def test_reported_and_left(kind, place, save):
    fields, code, words = UNREPAIRABLE[kind]
    path = save(holding(place, **fields))
    if kind != "huge":  # The runtime would try to allocate it.
        assert checker_error(path) or ort_error(path)
    result, output = fix(path)
    assert (result.returncode, result.codes) == (1, [code])
    assert words in run("check", path).stdout
    assert output.read_bytes() == path.read_bytes()


def test_raw_data_takes_its_type_from_a_declaration(save):
    model = holding("initializer", data_type=0, raw_data=RAW)
    model.graph.value_info.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [2]))
    result, output = fix(save(model))
    assert (result.codes, result.json["grade"]) == (["tensor-type"], "inferred")
    assert_same(outputs(output)[0], FLOATS)


def test_a_wrong_length_that_nothing_uses_is_a_warning(save):
    model = holding("initializer", raw_data=RAW)
    model.graph.initializer.add(name="spare", data_type=1, dims=[9], raw_data=RAW)
    assert_sound(model)
    result = check(save(model))
    assert result.codes == []
    assert "tensor-length" in result.warning_codes


@pytest.mark.parametrize("elem", sorted(helper.get_all_tensor_dtypes()))
def test_no_false_alarm_on_any_type_as_onnx_stores_it(elem, save):
    model = parse(
        '<ir_version: 13, opset_import: ["": 25]> g (float[1] x) => (float[1] y) { y = Neg (x) }'
    )
    for count in (0, 1, 5):
        values = np.ones(count, helper.tensor_dtype_to_np_dtype(elem))
        strings = elem == TensorProto.STRING
        for raw in (False,) if strings else (False, True):
            data = [b"a"] * count if strings else values
            tensor = helper.make_tensor(f"w{count}{raw}", elem, [count], data, raw=raw)
            model.graph.initializer.append(tensor)
    result = check(save(model), "--target", "onnx")
    assert [code for code in result.codes + result.warning_codes if "tensor" in code] == []


@pytest.mark.parametrize(("indices", "codes"), [([0, 3], []), ([0], ["sparse-tensor"])])
def test_sparse(indices, codes, save):
    model = parse("g () => (float[4] y) { y = Constant <value = float {0}> () }")
    sparse = helper.make_sparse_tensor(
        helper.make_tensor("v", TensorProto.FLOAT, [2], FLOATS),
        helper.make_tensor("i", TensorProto.INT64, [len(indices)], indices),
        [4],
    )
    model.graph.node[0].attribute[0].CopyFrom(
        AttributeProto(name="sparse_value", type=AttributeProto.SPARSE_TENSOR, sparse_tensor=sparse)
    )
    assert bool(checker_error(model)) == bool(codes)
    assert check(save(model), "--target", "onnx").codes == codes


def test_a_repeated_metadata_key_keeps_its_last_value(save):
    model = holding("initializer", raw_data=RAW)
    for key, value in [("a", "old"), ("b", "only"), ("a", "new")]:
        model.metadata_props.add(key=key, value=value)
    assert checker_error(model)
    result, output = fix(save(model))
    assert (result.returncode, result.codes) == (0, ["duplicate-metadata"])
    assert_sound(output)
    assert session(output).get_modelmeta().custom_metadata_map == {"a": "new", "b": "only"}
    assert session(model).get_modelmeta().custom_metadata_map == {"a": "new", "b": "only"}
