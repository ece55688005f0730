"""Every form that --data takes, and the messages for data that does not fit."""

import io
import json
import pickle
import random
import zipfile

import ml_dtypes
import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import numpy_helper
from verifying import verify

from helpers import run

SUB = "g (float[n, 3] a, float[n, 3] b) => (float[n, 3] y) { y = Sub(a, b) }"
A = np.arange(6, dtype="f").reshape(2, 3)
B = np.ones((2, 3), "f")


def assert_matches(model, *paths, sets=1):
    status, verdict = verify(model, *(word for path in paths for word in ("--data", path)))
    assert (status, verdict["matches"], verdict["data_sets"]) == (0, True, sets), verdict


def refusal(model, path):
    result = run("verify", model, "--data", path)
    assert result.returncode == 2
    return result.stderr


def write_protos(folder, inputs, outputs):
    folder.mkdir(parents=True)
    for role, protos in (("input", inputs), ("output", outputs)):
        for index, proto in enumerate(protos):
            (folder / f"{role}_{index}.pb").write_bytes(proto.SerializeToString())
    return folder


@pytest.fixture
def npz(tmp_path):
    def write(*arrays, **named):
        np.savez(tmp_path / "data.npz", *arrays, **named)
        return tmp_path / "data.npz"

    return write


ARRAYS = {
    "fortran": np.asfortranarray(np.arange(24, dtype="f4").reshape(2, 3, 4)),
    "big-endian": np.arange(6, dtype=">i8").reshape(2, 3) - 3,
    "big-endian-fortran": np.asfortranarray(np.arange(6, dtype=">f2").reshape(2, 3)),
    "scalar": np.array(2.5),
    "bool": np.array([True, False]),
    "empty": np.zeros((0, 3), "u1"),
    "text": np.array([["a", "größe"], ["", "𝜋 → 3"]]),
    "big-endian-text": np.array(["größe"], ">U7"),
    "bfloat16": np.array([1.5, -3], ml_dtypes.bfloat16),
    "noise": np.random.default_rng(0).integers(0, 256, 70_000, "u1"),
    "skewed": np.random.default_rng(0).geometric(0.3, 200_000).astype("i2"),
    "repetitive": np.arange(100_000, dtype="i4") % 5000,
    "zeros": np.zeros(300_000, "f4"),
}


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_as_numpy_writes_them(save, tmp_path, name, write):
    """The expected output is a constant in the model, so a misread cannot cancel out."""
    array = ARRAYS[name]
    native = array.astype(array.dtype.newbyteorder("=")) if array.dtype.byteorder == ">" else array
    tensor = numpy_helper.from_array(native.astype(object) if array.dtype.kind == "U" else native)
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g () => (float[] y) { y = Constant() }'
    )
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("value", tensor))
    model.graph.output[0].type.tensor_type.elem_type = tensor.data_type
    write(tmp_path / "data.npz", y=array)
    status, verdict = verify(save(model), "--data", tmp_path / "data.npz", "--rtol=0", "--atol=0")
    assert (status, verdict["matches"]) == (0, True), verdict


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_a_folder_of_npy_files(save, tmp_path, version):
    for name, array in {"a": A, "b": B, "y": A - B}.items():
        with open(tmp_path / f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version)
    assert_matches(save(SUB), tmp_path)


def test_zip64_directory(save, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    np.savez_compressed(tmp_path / "data.npz", a=A, b=B, y=A - B)
    assert b"PK\6\6" in (tmp_path / "data.npz").read_bytes()
    assert_matches(save(SUB), tmp_path / "data.npz")


def test_positional_arrays_are_inputs_then_outputs(save, npz):
    model = save(SUB)
    assert_matches(model, npz(A, B, A - B))
    assert_matches(model, npz(B, A - B, a=A))
    assert_matches(model, npz(input_1=B, input_0=A, output_0=A - B))


def test_an_underscore_stands_for_punctuation(save, npz):
    model = save('g (float[n, 3] "in:0") => (float[n, 3] "/neg/out") { "/neg/out" = Neg("in:0") }')
    assert_matches(model, npz(in_0=A, _neg_out=-A))


def test_test_data_sets_alone_repeated_or_as_a_folder(corpus):
    folder = corpus / "core-keypoints-list"
    model = folder / "model.onnx"
    assert_matches(model, folder, sets=3)
    assert_matches(model, f"{folder}/test_data_set_1/")
    assert_matches(model, folder / "test_data_set_0", folder / "test_data_set_2", sets=2)


def test_tensors_go_by_name_or_else_by_position(save, tmp_path):
    typed = onnx.helper.make_tensor("", onnx.TensorProto.FLOAT, [2, 3], (A - B).ravel())
    named = [numpy_helper.from_array(B, "b"), numpy_helper.from_array(A, "a")]
    unnamed = [numpy_helper.from_array(A), numpy_helper.from_array(B, "stale")]
    assert_matches(save(SUB), write_protos(tmp_path / "named", named, [typed]))
    assert_matches(save(SUB), write_protos(tmp_path / "unnamed", unnamed, [typed]))


def test_an_input_with_a_default_may_be_left_out(save, npz):
    model = save("g (float b, float[n, 3] a) => (float[n, 3] y) <float b = {1}> { y = Sub(a, b) }")
    assert_matches(model, npz(A, A - 1))
    assert_matches(model, npz(a=A, b=np.float32(2), y=A - 2))


def test_data_without_some_or_all_outputs(save, npz):
    model = save("g (float[n, 3] a) => (float[n, 3] y, float[n, 3] z) { y = Neg(a) z = Abs(a) }")
    status, verdict = verify(model, "--data", npz(a=A))
    assert (status, verdict["runs"], verdict["matches"]) == (0, True, None)
    status, verdict = verify(model, "--data", npz(a=A, y=-A))
    assert (status, verdict["matches"]) == (0, True)
    assert "'z'" in verdict["notes"][0]


def test_sequences_and_optionals_in_an_npz(save, npz):
    model = save("g (seq(float[n]) x) => (seq(float[n]) y) { y = Identity(x) }")
    assert_matches(model, npz(x=[A[0], A[1]], **{"y.0": A[0], "y.1": A[1]}))
    assert_matches(model, npz(x=[], y=[]))
    _, verdict = verify(model, "--data", npz(x=[A[0], A[1]], y=[A[0], A[0]]))
    assert verdict["outputs"][0]["where"] == "[0] of item 1 in data.npz"
    _, verdict = verify(model, "--data", npz(x=[A[0], A[1]], y=[A[0]]))
    assert verdict["outputs"][0]["mismatch"] == "shape"
    model = save("g (optional(float[n]) x) => (optional(float[n]) y) { y = Identity(x) }")
    assert_matches(model, npz(x=A[0], y=A[0]))
    assert_matches(model, npz(**{"y.none": []}))
    assert verify(model, "--data", npz(y=A[0]))[0] == 1


def test_a_classifier_that_gives_maps(save, tmp_path):
    model = save("""<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1]>
        g (float[n, 2] x) => (seq(map(int64, float[])) y) {
            y = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 3]> (x) }""")
    scores = onnx.SequenceProto(elem_type=onnx.SequenceProto.MAP)
    entry = scores.map_values.add(key_type=onnx.TensorProto.INT64, keys=[7, 3])
    entry.values.tensor_values.extend(numpy_helper.from_array(np.float32(v)) for v in (0.25, 0.75))
    for name, x, status in (("same", [0.25, 0.75], 0), ("swapped", [0.75, 0.25], 1)):
        folder = write_protos(tmp_path / name, [numpy_helper.from_array(np.float32([x]))], [scores])
        assert verify(model, "--data", folder)[0] == status


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"a": A, "bee": B}, "'bee' is neither an input nor an output"),
        ({"a": A}, "input 'b' is missing"),
        ({"a": A, "b": B.astype("f8") * 1e300}, "which cannot hold 1e+300"),
        ({"a": A, "b": B.astype("i8") * (2**24 + 1)}, "which cannot hold 16777217"),
        ({"a": A, "b": B.astype("U3")}, "input 'b' is string[2, 3]"),
        ({"a": A, "b": B.T}, "input 'b' is float[3, 2]"),
        ({"a": A, "b": B[0]}, "input 'b' is float[3]"),
        ({f"arr_{i}": A for i in range(4)}, "'arr_3' is one array too many"),
    ],
)
def test_data_that_does_not_fit_shows_what_is_expected(save, npz, arrays, words):
    message = refusal(save(SUB), npz(**arrays))
    assert words in message
    assert "data.npz" in message
    assert "b: float[n, 3]" in message


def test_files_that_are_not_data(save, npz, tmp_path):
    model = save(SUB)
    assert "pickled" in refusal(model, npz(a=np.array([{}, 1], object)))
    assert "structured" in refusal(model, npz(a=np.zeros(2, "f4,i4")))
    assert "no type" in refusal(model, npz(a=np.zeros(2, "M8[s]")))
    (tmp_path / "data.pkl").write_bytes(pickle.dumps({"a": A}))
    assert "pickled" in refusal(model, tmp_path / "data.pkl")
    (tmp_path / "data.csv").write_text("1,2,3")
    assert "not a NumPy file" in refusal(model, tmp_path / "data.csv")
    assert "absent.npz" in refusal(model, tmp_path / "absent.npz")
    (tmp_path / "empty").mkdir()
    assert "holds no data" in refusal(model, tmp_path / "empty")
    folder = write_protos(tmp_path / "set", [numpy_helper.from_array(A)], [])
    (folder / "input_0.pb").write_bytes((folder / "input_0.pb").read_bytes()[:-3])
    assert "input_0.pb: it is damaged" in refusal(model, folder)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_damage_is_refused_or_harmless(save, tmp_path, write):
    model, path, buffer, chance = save(SUB), tmp_path / "data.npz", io.BytesIO(), random.Random(0)
    write(buffer, a=A, b=B, y=A - B)
    whole = buffer.getvalue()
    for _ in range(30):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        path.write_bytes(damaged)
        assert run("verify", model, "--data", path).returncode in (0, 2)
        path.write_bytes(whole[: chance.randrange(len(whole))])
        assert run("verify", model, "--data", path).returncode == 2


def test_inputs_of_another_type_are_converted_with_a_note(save, npz):
    model = save("g (float[n, 3] a, int64[1] i) => (float[1, 3] y) { y = Gather(a, i) }")
    status, verdict = verify(
        model, "--data", npz(a=A / np.float64(3), i=np.int32([1]), y=A[1:] / 3)
    )
    assert (status, verdict["matches"]) == (0, True)
    assert verdict["notes"] == [
        "input 'a' was converted from double to float",
        "input 'i' was converted from int32 to int64",
    ]
    assert "cannot hold 0.5" in refusal(model, npz(a=A, i=[0.5]))
    assert "cannot hold 9223372036854775808" in refusal(model, npz(a=A, i=np.uint64([2**63])))


def safetensors(**arrays):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def test_safetensors(save, tmp_path):
    model = save('g (float[n, 3] "größe𝜋") => (float[n, 3] y) { y = Neg("größe𝜋") }')
    path, whole = tmp_path / "sets" / "data.safetensors", safetensors(**{"größe𝜋": A, "y": -A})
    path.parent.mkdir()
    path.write_bytes(whole)
    assert_matches(model, path, path.parent, sets=2)
    for length in range(9, len(whole), 23):
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(model, path)


@pytest.mark.parametrize(("name", "numbers"), [("int4", [-8, 7, -1]), ("uint4", [15, 0, 9])])
def test_four_bit_integers(save, npz, name, numbers):
    text = f"g ({name}[3] q) => (float[3] y) <float s = {{2}}> {{ y = DequantizeLinear(q, s) }}"
    model = save(f'<ir_version: 10, opset_import: ["": 21]> {text}')
    assert_matches(model, npz(q=np.array(numbers, name), y=np.float32(numbers) * 2))


def test_a_string_goes_on_after_a_zero(save, npz):
    model = save("g (string[1] x) => (string[1] y) { y = Identity(x) }")
    assert_matches(model, npz(x=["a\0b"], y=["a\0b"]))
    assert verify(model, "--data", npz(x=["a\0b"], y=["a"]))[0] == 1


def test_skipped_files_are_named(save, tmp_path):
    model, folder = save(SUB), tmp_path / "data"
    folder.mkdir()
    np.savez(folder / "one.npz", a=A, b=B)
    for name in ("y.NPY", "output.pb", "._one.npz", ".DS_Store"):
        (folder / name).write_bytes(b"\0\5\26\7")
    status, verdict = verify(model, "--data", folder)
    assert status == 0
    assert f"skipped in {folder}: output.pb, y.NPY" in verdict["notes"]
    np.save(folder / "a.npy", A)
    assert "one.npz, output.pb, y.NPY" in refusal(model, folder)


def test_a_runtime_that_is_not_the_target_is_named(save, npz):
    model, data = save(SUB), npz(a=A, b=B, y=A - B)
    result = run("fix", model, "-o", model, "--data", data, "--target", "ort:1.16")
    assert f"ONNX Runtime {ort.__version__} ran this, not the target" in result.stdout
    assert verify(model, "--data", data)[1]["notes"] == []
