"""Files that are no model, models past a limit, and models that arrive in unusual ways."""

import gzip
import io
import json
import os
import pickle
import re
import struct
import tarfile
import threading
import zipfile

import numpy as np
import onnx
import pytest
from google.protobuf import json_format, text_format
from limited import memory_cap
from onnx import helper, numpy_helper

import wire

from helpers import assert_sound, check, fix, parse, run

SOUND = "g (float[2] x) => (float[2] y) { y = Neg (x) }"
BROKEN = "g (float[2] x) => (float[2] y) <int64 one = {1}> { y = Add (x, one) }"


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, b"\x80\x02}.")
    return buffer.getvalue()


def tarred():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))
    return buffer.getvalue()


def safetensors():
    header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(4)


def npy():
    buffer = io.BytesIO()
    np.save(buffer, np.ones(3))
    return buffer.getvalue()


MODEL = parse(SOUND)
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
# The bytes, what the message calls them, and a part of its advice.
WRONG_FILES = {
    "nothing": (b"", "is empty", "again"),
    "lfs": (LFS, "Git LFS pointer", "git lfs pull"),
    "html": (b"\n<!DOCTYPE html>\n<html><body>404</body></html>", "HTML page", "raw file"),
    "checkpoint": (zipped("archive/data.pkl"), "PyTorch checkpoint", "torch.onnx.export"),
    "old-checkpoint": (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch checkpoint", "export"),
    "pickle": (pickle.dumps({"w": 1}), "pickle", "export"),
    "npz": (zipped("x.npy"), ".npz", "--data"),
    "npy": (npy(), ".npy", "--data"),
    "safetensors": (safetensors(), "safetensors", "torch.onnx.export"),
    "gzip": (gzip.compress(MODEL.SerializeToString()), "gzip", "gunzip"),
    "tar": (tarred(), "tar archive", "tar -xf"),
    "ort": (b"\x14\0\0\0ORTM" + bytes(40), ".ort format", "converted from"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(40), "TFLite", "tf2onnx"),
    "gguf": (b"GGUF\3\0\0\0" + bytes(40), "GGUF", "export"),
    "hdf5": (b"\x89HDF\r\n\x1a\n" + bytes(40), "Keras", "tf2onnx"),
    "text": (onnx.printer.to_text(MODEL).encode(), "ONNX's text form", "parse_model"),
    "bare-text": (SOUND.encode(), "ONNX's text form", "parse_model"),
    "textproto": (text_format.MessageToString(MODEL).encode(), "text form", "textproto"),
    "json": (json_format.MessageToJson(MODEL).encode(), "JSON form", "onnx.load"),
    "config": (b'{"hidden_size": 768}', "JSON", ".onnx file"),
    "refusal": (b"Entry not found", "plain text", "download"),
    "tensor": (numpy_helper.from_array(np.ones(3), "x"), "bare tensor", "--data"),
    "scalar": (numpy_helper.from_array(np.float32(1)), "bare tensor", "--data"),
    "int-tensor": (helper.make_tensor("x", 7, [2], [10, 0]), "bare tensor", "--data"),
    "tensor-with-data-first": (b"\x3a\x00\x10\x07", "bare tensor", "--data"),
    "graph": (MODEL.graph, "bare graph", "make_model"),
    "no-graph": (onnx.ModelProto(ir_version=8, producer_name="x"), "has no graph", "again"),
    "tensorflow": (wire.field(1, wire.field(2, b"Placeholder") + b"\x28\0"), "TensorFlow", "tf2"),
    "weights": (np.linspace(0, 1, 999, dtype="f").tobytes(), "no format", "external weights"),
}


def refusal(path, content, **options):
    path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
    result = run("fix", path, **options)
    assert result.returncode == 2
    assert list(path.parent.iterdir()) == [path]
    path.unlink()
    return result.stderr.replace(str(path), "MODEL")


@pytest.mark.parametrize("kind", WRONG_FILES)
def test_the_wrong_file_is_named_with_advice(kind, tmp_path):
    content, what, advice = WRONG_FILES[kind]
    message = refusal(tmp_path / "model.onnx", content)
    assert "MODEL" in message
    assert what in message
    assert advice in message


def test_a_truncated_file_says_where_and_how_much(tmp_path):
    model = parse(SOUND)
    model.graph.initializer.append(numpy_helper.from_array(np.ones(100_000, "f"), "embedding"))
    model.ClearField("opset_import")
    whole = model.SerializeToString()
    message = refusal(tmp_path / "model.onnx", whole[:200_000])
    assert "truncated: it ends at byte 200000, inside the graph's tensor 'embedding'" in message
    assert f"at least {len(whole) - 200_000} bytes are missing" in message


def test_a_cut_at_any_byte_is_noticed(tmp_path):
    whole = parse(BROKEN, producer="pytorch").SerializeToString()
    for length in range(2, len(whole)):
        (tmp_path / f"{length}.onnx").write_bytes(whole[:length])
    errors = run("check", tmp_path).stderr
    # A cut just before the imports leaves a readable model, which has a fault.
    assert len(re.findall("truncated", errors)) == len(whole) - 3


def test_damage_inside_is_located(tmp_path):
    content = wire.model(wire.field(1, wire.field(4, b"Neg") + b"\x0f"))
    at = content.index(b"\x0f")
    assert f"damaged: a node at byte {at} " in refusal(tmp_path / "model.onnx", content)


def test_a_folder_without_a_model_and_a_missing_file(tmp_path):
    (tmp_path / "notes.txt").write_text("no model here")
    result = run("check", tmp_path)
    assert result.returncode == 2
    assert ".onnx" in result.stderr
    result = run("check", tmp_path / "gone.onnx")
    assert result.returncode == 2
    assert "gone.onnx: no such file" in result.stderr


def test_paths_with_spaces_and_other_letters(save):
    result, output = fix(save(BROKEN, "mes modèles/模型 1.onnx"))
    assert result.returncode == 0
    assert_sound(output)


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_standard_input(name, tmp_path):
    model = parse(BROKEN)
    model.doc_string = "longer than a pipe's buffer " * 20_000
    output = tmp_path / "out.onnx"
    assert run("fix", name, "-o", output, input=model.SerializeToString()).returncode == 0
    assert_sound(output)
    assert onnx.load(output).doc_string == model.doc_string


def test_named_pipes_in_and_out(tmp_path):
    source, sink = tmp_path / "in.onnx", tmp_path / "out.onnx"
    os.mkfifo(source)
    os.mkfifo(sink)
    received = []
    ends = [
        threading.Thread(target=source.write_bytes, args=[parse(BROKEN).SerializeToString()]),
        threading.Thread(target=lambda: received.append(sink.read_bytes())),
    ]
    for end in ends:
        end.daemon = True
        end.start()
    assert run("fix", source, "-o", sink).returncode == 0
    ends[1].join(10)
    assert sink.is_fifo()
    assert_sound(onnx.load_from_string(received[0]))


def nested(depth, core, *numbers):
    """`core` inside `depth` rounds of messages, innermost number first, in linear time."""
    headers, length = [], len(core)
    for number in numbers * depth:
        headers.append(wire.header(number, length))
        length += len(headers[-1])
    return b"".join(reversed(headers)) + core


def declared(type_proto):
    return wire.model(wire.field(11, wire.field(1, b"x") + wire.field(2, type_proto)))


def calls(depth, fan):
    """Functions that each call the next `fan` times, with attributes that tell the calls apart."""
    header = '<ir_version: 10, opset_import: ["": 18, "f": 1]>'
    text = [f"{header} g (float[2] x) => (float[2] y) {{ y = f.F0 (x) }}"]
    for level in range(depth):
        body = " ".join(f"v{i + 1} = f.F{level + 1} (v{i})" for i in range(fan))
        text.append(f'<domain: "f", opset_import: ["f": 1]> F{level} (v0) => (v{fan}) {{ {body} }}')
    text.append(f'<domain: "f", opset_import: ["": 18]> F{depth} (a) => (b) {{ b = Neg (a) }}')
    return parse("\n".join(text))


PAST_LIMITS = {
    "graphs": (lambda: wire.model(nested(40_000, b"", 6, 5, 1)), "nested too deeply"),
    "types": (lambda: declared(nested(40_000, b"", 1, 4)), "nested too deeply"),
    "groups": (lambda: wire.model(wire.tag(99, wire.GROUP) * 100_000), "nested too deeply"),
    "calls": (lambda: calls(5_000, 1), "nested too deeply"),
    "tensor-rank": (lambda: wire.model(wire.field(5, wire.field(1, b"\1" * 10**6))), "rank"),
    "shape-rank": (lambda: declared(nested(1, b"\n\0" * 10**6, 2, 1)), "rank"),
    "operands": (lambda: wire.model(wire.field(1, b"\n\0" * 10**7)), "too many inputs"),
    "attributes": (lambda: wire.model(wire.field(1, b"\x2a\0" * 10**6)), "too many attributes"),
    "imports": (lambda: wire.model(b"") + b"\x42\0" * 10**6, "too many operator sets"),
    "nodes": (lambda: wire.model(b"\n\6\x12\1y\x22\1A" * 20_000_001), "too many nodes"),
    "empty-nodes": (lambda: wire.model(b"\n\0" * 5_000_000), "too many empty"),
}


@pytest.mark.parametrize("kind", PAST_LIMITS)
def test_past_a_limit_the_refusal_names_it(kind, tmp_path):
    make, words = PAST_LIMITS[kind]
    assert words in refusal(tmp_path / "model.onnx", make(), preexec_fn=memory_cap(512 << 20))


def test_functions_that_call_twice_over_are_not_expanded(save):
    result = run("check", save(calls(60, 2)), preexec_fn=memory_cap(512 << 20))
    assert result.returncode == 0 or "too many nodes" in result.stderr


def test_nesting_as_deep_as_protobuf_allows_is_read(save):
    body = "{ r0 = Neg (x) }"
    for level in range(30):
        inner = f"t{level} () => (float[2] r{level}) {body}"
        other = f"e{level} () => (float[2] s{level}) {{ s{level} = Abs (x) }}"
        body = f"{{ r{level + 1} = If (c) <then_branch = {inner}, else_branch = {other}> }}"
    assert check(save(f"g (float[2] x, bool c) => (float[2] r30) {body}")).codes == []
