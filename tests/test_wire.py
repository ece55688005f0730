"""The reader and the writer, against Python's protobuf."""

import random
import struct

import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from onnx import TensorProto, helper

import wire

from helpers import assert_same, assert_sound, check, fix, outputs, parse, run

# Faults in a graph, a branch, a function and a declaration, so that all of them are written anew.
EVERY_PART = """
<ir_version: 10, opset_import: ["": 18, "local": 1], producer_name: "test">
main (float[N, 2] x, bool c, int64[N, 2] k) => (float[N, 2] y, float[2, N] t, seq(float[N, 2]) s)
    <float[2] w = {1.5, -2}, int64[2] shape = {-1, 2}, int32[1] one = {1}, int64[N, 2] sum>
{
    t = Transpose <perm = [1, 0]> (sum)
    scale = Constant <value = double {0.25}> ()
    bias = Constant <value_floats = [0.5, 1.5]> ()
    scaled = Mul (x, scale)
    shaped = Reshape (scaled, shape)
    called = local.Shift <by = 2.0> (shaped, k)
    sum = Sum (called, w, bias)
    s = SequenceConstruct (sum)
    y = If (c) <then_branch = yes () => (float[N, 2] a) { a = Add (sum, one) },
                else_branch = no () => (float[N, 2] b) { b = Neg (sum) }>
}
<domain: "local", opset_import: ["": 18]>
Shift <by, slope: float = 0.5> (p, q) => (r) {
    by = Constant <value_float: float = @by> ()
    leaky = LeakyRelu <alpha: float = @slope> (p)
    moved = Add (leaky, q)
    r = Add (moved, by)
}
"""


def scalar(descriptor, value, rng):
    """The wire type and the bytes of one number."""
    if descriptor.type == descriptor.TYPE_FLOAT:
        return wire.FIXED32, struct.pack("<f", value)
    if descriptor.type == descriptor.TYPE_DOUBLE:
        return wire.FIXED64, struct.pack("<d", value)
    return wire.VARINT, wire.varint(value, padding=rng.choice([0, 0, 1, 3]))


def spell_one(descriptor, value, rng):
    if descriptor.message_type:
        return wire.field(descriptor.number, b"".join(respell(value, rng)))
    if isinstance(value, (str, bytes)):
        return wire.field(descriptor.number, value.encode() if isinstance(value, str) else value)
    wire_type, data = scalar(descriptor, value, rng)
    return wire.tag(descriptor.number, wire_type) + data


def spell_numbers(descriptor, values, rng):
    """In runs, some packed and some not."""
    fields = []
    while values:
        length = rng.randrange(3)
        part, values = values[:length], values[length:]
        if rng.random() < 0.5:
            packed = b"".join(scalar(descriptor, value, rng)[1] for value in part)
            fields.append(wire.field(descriptor.number, packed))
        else:
            fields += [spell_one(descriptor, value, rng) for value in part]
    return fields


def spell(descriptor, value, rng):
    """Fields that protobuf reads as `value`."""
    if hasattr(value, "ListFields"):  # A singular message may come in parts, which merge.
        fields = respell(value, rng)
        cut = rng.randrange(len(fields) + 1)
        parts = [fields[:cut], fields[cut:]] if rng.random() < 0.5 else [fields]
        return [wire.field(descriptor.number, b"".join(part)) for part in parts]
    if isinstance(value, (str, bytes, int, float)):  # Of singular scalars, the last one counts.
        stale = {str: "stale", bytes: b"stale", int: 1, float: 7.0}[type(value)]
        return [spell_one(descriptor, one, rng) for one in [stale, value][rng.randrange(2) :]]
    if isinstance(value[0], (int, float)):
        return spell_numbers(descriptor, list(value), rng)
    return [spell_one(descriptor, one, rng) for one in value]


def unknown_field(message, rng):
    known = rng.choice(message.DESCRIPTOR.fields)
    group = wire.tag(77, wire.GROUP) + wire.field(1, b"inside") + wire.tag(77, wire.GROUP_END)
    choices = [wire.field(1000, 5), wire.field(99, b"\xff\xff"), wire.field(2**29 - 1, 1.5), group]
    if known.type != known.TYPE_DOUBLE:  # A known number with another wire type is unknown too.
        choices.append(wire.tag(known.number, wire.FIXED64) + bytes(8))
    return rng.choice(choices)


def respell(message, rng):
    """The fields of `message` in another order and encoding, with unknown ones among them."""
    queues = [spell(descriptor, value, rng) for descriptor, value in message.ListFields()]
    queues.append([unknown_field(message, rng) for _ in range(rng.randrange(2))])
    turns = [queue for queue in queues for _ in queue]
    rng.shuffle(turns)
    return [queue.pop(0) for queue in turns]


def without_unknown_fields(path):
    model = onnx.load(path)
    model.DiscardUnknownFields()
    return model


def story(result):
    return [(fault["code"], fault["message"]) for fault in result.json["faults"]]


@pytest.mark.parametrize("seed", range(40))
def test_every_spelling_of_a_model_gets_the_same_repair(seed, save, tmp_path):
    model = parse(EVERY_PART)
    odd = tmp_path / "odd.onnx"
    odd.write_bytes(b"".join(respell(model, random.Random(seed))))
    assert without_unknown_fields(odd) == model

    plain_result, plain_output = fix(save(model))
    odd_result, odd_output = fix(odd)
    assert plain_result.returncode == odd_result.returncode == 0
    assert story(odd_result) == story(plain_result) != []
    assert without_unknown_fields(odd_output) == onnx.load(plain_output)


def test_a_sound_model_keeps_its_very_bytes_in_any_spelling(save, tmp_path):
    _, sound = fix(save(EVERY_PART))
    assert_sound(sound)
    odd = tmp_path / "odd.onnx"
    odd.write_bytes(b"".join(respell(onnx.load(sound), random.Random(0))))
    result, output = fix(odd)
    assert result.codes == []
    assert output.read_bytes() == odd.read_bytes()


def test_unknown_fields_survive_in_every_message_edited_or_not(save):
    model = parse(EVERY_PART)
    model.graph.node[0].doc_string = "kept"
    model.graph.value_info[0].type.denotation = "TENSOR"
    model.graph.value_info[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    helper.set_model_props(model, {"author": "someone"})
    # A retyped constant is a new node.
    replaced = [model.graph.node[1], model.graph.node[1].attribute[0]]
    messages = [message for message in wire.walk(model) if message not in replaced]
    for mark, message in enumerate(messages):
        message.MergeFromString(wire.field(900, mark))

    result, output = fix(save(model))
    assert result.returncode == 0
    fixed = onnx.load(output)
    kept = {field.data for message in wire.walk(fixed) for field in UnknownFieldSet(message)}
    assert [message for mark, message in enumerate(messages) if mark not in kept] == []
    assert [node.doc_string for node in fixed.graph.node if node.op_type == "Transpose"] == ["kept"]
    declared = fixed.graph.value_info[0].type
    assert declared.tensor_type.elem_type == TensorProto.FLOAT
    assert declared.denotation == "TENSOR"
    assert declared.tensor_type.shape.dim[0].denotation == "DATA_BATCH"
    assert fixed.metadata_props == model.metadata_props


def test_a_later_case_of_a_type_discards_the_earlier_one(save, tmp_path):
    model = parse("g (float[2] x) => (float[2] y) { y = Neg (x) }")
    tensor = model.graph.input.pop().type.SerializeToString()
    sequence = helper.make_sequence_type_proto(helper.make_tensor_type_proto(7, [3]))
    stale = helper.make_tensor_type_proto(7, [5, 5]).SerializeToString()
    declared = wire.field(1, b"x") + wire.field(2, stale + sequence.SerializeToString() + tensor)
    path = tmp_path / "model.onnx"
    path.write_bytes(wire.model(model.graph.SerializeToString() + wire.field(11, declared)))
    assert_sound(path)
    assert check(path).codes == []


def test_damaged_bytes_are_refused_exactly_when_protobuf_refuses_them(tmp_path):
    rng = random.Random(0)
    whole = parse(EVERY_PART).SerializeToString()
    refused = set()
    for index in range(1500):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(256)
        path = tmp_path / f"{index:04}.onnx"
        path.write_bytes(damaged)
        try:
            readable = onnx.load_from_string(bytes(damaged)).HasField("graph")
        except DecodeError:
            readable = False
        if not readable:
            refused.add(path.name)
    errors = run("check", tmp_path).stderr
    assert len(refused) > 100
    assert {path.name for path in tmp_path.iterdir() if path.name in errors} == refused


@pytest.mark.parametrize("elem", ["INT8", "UINT16", "INT32", "UINT64", "FLOAT16", "DOUBLE", "BOOL"])
@pytest.mark.parametrize("raw", [False, True])
def test_a_retyped_constant_keeps_its_values(elem, raw, save):
    elem = getattr(TensorProto, elem)
    values = np.array([0, 1, -3, 100]).astype(helper.tensor_dtype_to_np_dtype(elem))
    model = parse("g (float[4] x) => (float[4] y) { y = Add (x, w) }")
    data = values.tobytes() if raw else values
    model.graph.initializer.append(helper.make_tensor("w", elem, [4], data, raw=raw))
    result, output = fix(save(model))
    assert result.returncode == 0
    x = np.zeros(4, np.float32)
    assert_same(outputs(output, x=x)[0], values.astype(np.float32))


def test_floats_round_to_float16_as_numpy_rounds_them(save):
    """PyTorch's scalars do not widen a tensor, so each constant becomes float16."""
    values = [0.1, 2049, 2051, 65519, 6e-8, 3e-8, 2.9e-8, 6.1e-5, -1 / 3, 1.99999]
    names = [f"y{i}" for i in range(len(values))]
    results = ", ".join(f"float16[1] {name}" for name in names)
    nodes = " ".join(
        f"c{name} = Constant <value = float {{{value:.12f}}}> () {name} = Add (x, c{name})"
        for name, value in zip(names, values, strict=True)
    )
    _, output = fix(
        save(f"main_graph (float16[1] x) => ({results}) {{ {nodes} }}", producer="pytorch")
    )
    got = np.concatenate(outputs(output, x=np.zeros(1, np.float16)))
    np.testing.assert_array_equal(got, np.array(values, np.float32).astype(np.float16))
