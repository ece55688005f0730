"""Weights in other files, and weights too large to read."""

import os

import numpy as np
import onnx
import pytest
from limited import status_and_peak
from onnx import TensorProto, numpy_helper

import wire

from helpers import (
    SANITIZED,
    assert_same,
    assert_sound,
    check,
    checker_error,
    fix,
    ort_error,
    outputs,
    parse,
    run,
)

# The second weight is an attribute inside a branch.
TEXT = """g (float[300] x, bool c) => (float[300] y) <%s one = {1}> {
    shifted = Add (x, one)
    sum = Add (shifted, first)
    y = If (c) <then_branch = yes () => (float[300] a) {
                    second = Constant <value = float {0}> ()
                    a = Mul (sum, second)
                }, else_branch = no () => (float[300] b) { b = Neg (sum) }>
}"""
FIRST, SECOND = np.arange(300, dtype="f"), np.linspace(1, 2, 300, dtype="f")


def external(name, dims, elem=TensorProto.FLOAT, **entries):
    tensor = TensorProto(name=name, dims=dims, data_type=elem, data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


@pytest.fixture
def make(save, tmp_path):
    """Write in/model.onnx, and its data to in/weights.bin, whatever `location` says."""

    def write(location="weights.bin", broken=True, **entries):
        model = parse(TEXT % ("int64" if broken else "float"))
        model.graph.initializer.append(
            external("first", [300], location=location, **{"length": 1200, **entries})
        )
        constant = model.graph.node[2].attribute[0].g.node[0].attribute[0].t
        constant.CopyFrom(external("second", [300], location=location, offset=1200))
        path = save(model, "in/model.onnx")
        (tmp_path / "in" / "weights.bin").write_bytes(FIRST.tobytes() + SECOND.tobytes())
        (tmp_path / "out").mkdir(exist_ok=True)
        return path

    return write


def assert_right(path):
    assert_sound(path)
    assert check(path).codes == []
    (y,) = outputs(path, x=np.zeros(300, "f"), c=np.array(True))
    assert_same(y, (1 + FIRST) * SECOND)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_beside_the_input_the_data_is_shared(make):
    model = make()
    before = (model.parent / "weights.bin").stat()
    _, output = fix(model)
    assert_right(output)
    assert names(model.parent) == ["model.fixed.onnx", "model.onnx", "weights.bin"]
    after = (model.parent / "weights.bin").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize("broken", [False, True])
def test_in_another_folder_the_output_stands_alone(broken, make, tmp_path):
    model, output = make(broken=broken), tmp_path / "out" / "fixed.onnx"
    for _ in range(2):  # The second run finds the first one's copy.
        assert run("fix", model, "-o", output).returncode == 0
    assert broken or output.read_bytes() == model.read_bytes()
    assert names(output.parent) == ["fixed.onnx", "weights.bin"]
    (model.parent / "weights.bin").unlink()
    assert_right(output)


def test_no_data_file_is_overwritten(make, tmp_path):
    model, output = make(), tmp_path / "out" / "fixed.onnx"
    others = [output.with_name("weights.bin"), output.with_name("fixed.onnx.data")]
    for other in others:
        other.write_bytes(bytes(2400))
    assert run("fix", model, "-o", output).returncode == 0
    assert [other.read_bytes() for other in others] == [bytes(2400)] * 2
    assert_right(output)


def test_the_output_may_not_be_the_data_file(make):
    model = make()
    data = model.with_name("weights.bin")
    before = data.read_bytes()
    result = run("fix", model, "-o", data)
    assert result.returncode == 2
    assert "holds the model's external data" in result.stderr
    assert data.read_bytes() == before


def test_data_in_a_subfolder(make, tmp_path):
    model, output = make("parts/weights.bin"), tmp_path / "out" / "fixed.onnx"
    (model.parent / "parts").mkdir()
    model.with_name("weights.bin").rename(model.parent / "parts" / "weights.bin")
    assert_right(fix(model)[1])
    assert run("fix", model, "-o", output).returncode == 0
    assert_right(output)


def test_a_file_for_each_of_many_tensors(tmp_path):
    weights = [numpy_helper.from_array(np.full(300, i, "f"), f"w{i}") for i in range(1100)]
    model = parse(f"g () => (float[300] y) {{ y = Sum ({', '.join(w.name for w in weights)}) }}")
    model.graph.initializer.extend(weights)
    path, output = tmp_path / "model.onnx", tmp_path / "out" / "fixed.onnx"
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=False)
    output.parent.mkdir()
    assert run("fix", path, "-o", output).returncode == 0
    assert_same(outputs(output)[0], np.full(300, sum(range(1100)), "f"))


def only_fault(model, code):
    result = check(model)
    assert (result.returncode, result.codes) == (1, [code])
    return run("check", model).stdout


def test_a_missing_file_is_one_fault_that_names_it_and_its_tensors(make):
    report = only_fault(make("gone.bin", broken=False), "external-data-missing")
    assert "tensor 'first' has its data in 'gone.bin', which is missing" in report
    assert "attribute 'value' of" in report


def test_a_short_file(make):
    model = make(broken=False)
    os.truncate(model.with_name("weights.bin"), 1000)
    assert ort_error(model)
    report = only_fault(model, "external-data-short")
    assert "tensor 'first' has its data in 'weights.bin'" in report
    assert "1400 bytes are missing" in report


def test_a_data_file_that_is_an_lfs_pointer(make):
    model = make(broken=False)
    model.with_name("weights.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in only_fault(model, "external-data-short")


def test_a_pipe_as_data_file_is_not_opened(make):
    model = make("pipe", broken=False)
    os.mkfifo(model.with_name("pipe"))
    assert "not a regular file" in only_fault(model, "external-data-missing")


@pytest.mark.parametrize(
    ("entries", "code"),
    [
        ({"offset": -4}, "external-data-entry"),
        ({"offset": 10**30}, "external-data-entry"),
        ({"offset": 2**62}, "external-data-short"),
        ({"length": 8}, "tensor-length"),
        ({"location": ""}, "external-data-entry"),
    ],
)
def test_wrong_entries(entries, code, make):
    model = make(broken=False, **entries)
    assert ort_error(model)
    only_fault(model, code)


def test_a_key_that_the_runtime_refuses_is_dropped(make):
    model = make(broken=False, basepath="old", checksum="abc")
    assert ort_error(model)
    assert check(model, "--target", "onnx").codes == []
    result, output = fix(model)
    assert result.codes == ["external-data-entry"]
    assert_right(output)
    kept = onnx.load(output, load_external_data=False).graph.initializer[-1].external_data
    assert {entry.key for entry in kept} == {"location", "offset", "length", "checksum"}


@pytest.mark.parametrize("way", ["up", "deep", "absolute", "link", "folder-link", "sibling"])
def test_a_location_outside_the_folder_is_refused(way, make, tmp_path):
    private = tmp_path / "in-private" / "private.bin"
    private.parent.mkdir()
    private.write_bytes(b"private!" * 300)
    location = {
        "up": "../in-private/private.bin",
        "deep": "a/../../in-private/private.bin",
        "absolute": private,
        "link": "link.bin",
        "folder-link": "elsewhere/private.bin",
        "sibling": "./../in/weights.bin",
    }[way]
    model = make(location, broken=False)
    model.with_name("link.bin").symlink_to(private)
    model.with_name("elsewhere").symlink_to(private.parent)
    assert "outside the model's folder" in only_fault(model, "external-data-outside")
    assert run("fix", model, "-o", tmp_path / "out" / "fixed.onnx").returncode == 1
    assert names(tmp_path / "out") == ["fixed.onnx"]
    assert b"private!" not in (tmp_path / "out" / "fixed.onnx").read_bytes()


@pytest.fixture
def cached(make, tmp_path):
    """The model as the Hugging Face cache holds it."""
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    make().parent.rename(blobs)
    snapshot.mkdir(parents=True)
    for name, blob in [("model.onnx", "0a1b"), ("weights.bin", "2c3d")]:
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    return snapshot / "model.onnx"


@pytest.mark.parametrize(
    "output", ["out/x.onnx", "snapshots/main/x.onnx", "snapshots/main/model.onnx"]
)
def test_the_hugging_face_cache(output, cached, tmp_path):
    blobs = {path: path.read_bytes() for path in (tmp_path / "blobs").iterdir()}
    assert run("fix", cached, "-o", tmp_path / output).returncode == 0
    assert_right(tmp_path / output)
    assert {path: path.read_bytes() for path in (tmp_path / "blobs").iterdir()} == blobs


def test_a_linked_model_opens_no_other_folder(cached, tmp_path):
    (tmp_path / "blobs" / "2c3d").rename(tmp_path / "out" / "2c3d")
    (tmp_path / "blobs" / "2c3d").symlink_to(tmp_path / "out" / "2c3d")
    assert "external-data-outside" in check(cached).codes


def test_a_piped_model_says_that_its_data_was_not_checked(make):
    result = run("check", "-", "--format", "json", input=make(broken=False).read_bytes())
    assert (result.codes, result.warning_codes) == ([], ["external-data-unchecked"])


@pytest.mark.parametrize(
    ("node", "operand"),
    [
        ("Reshape (x, w)", [3, 2]),
        ("Expand (x, w)", [2, 3]),
        ("Tile (x, w)", [1, 2]),
        ("Slice (x, w, w)", [1]),
        ("Pad (x, w)", [0, 1, 0, 1]),
        ("ReduceSum (x, w)", [1]),
        ("ConstantOfShape (w)", [2, 2]),
        ('Resize (x, "", "", w)', [4, 6]),
        ("Gather (x, w)", [1]),
    ],
)
def test_an_external_operand_is_a_fault_exactly_where_loading_fails(node, operand, tmp_path):
    model = parse(f"g (float[2, 3] x) => (float[A, B] y) {{ y = {node} }}")
    model.graph.initializer.append(numpy_helper.from_array(np.array(operand), "w"))
    x = np.arange(6, dtype="f").reshape(2, 3)
    (want,) = outputs(model, x=x)
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    result, output = fix(path)
    assert result.codes == ([] if "Gather" in node else ["external-operand"])
    assert bool(checker_error(path)) == bool(result.codes)
    assert_sound(output)
    assert_same(outputs(output, x=x)[0], want)


def write_hollow(path, sizes, total=None):
    """A broken model with uint8 weights of these sizes, as holes in the file that end in a 7.

    With `total`, the last weight grows until the file has that size.
    """
    lookups = " ".join(f"v{i} = Gather (w{i}, at)" for i in range(len(sizes)))
    every = ", ".join(f"v{i}" for i in range(len(sizes)))
    model = parse(f"""g (int64[1] at, float[1] x, int64[1] k) => (uint8[N] v, float[1] y) {{
        {lookups} v = Concat <axis = 0> ({every}) y = Add (x, k) }}""")

    def heads():
        for i, size in enumerate(sizes):
            tensor = TensorProto(name=f"w{i}", dims=[size], data_type=TensorProto.UINT8)
            head = tensor.SerializeToString() + wire.header(9, size)
            yield wire.header(5, len(head) + size) + head

    def start():
        length = sum(map(len, heads())) + sum(sizes)
        return model.SerializeToString() + wire.header(7, length), length

    if total:
        sizes[-1] += total - len(start()[0]) - start()[1]
    with path.open("wb") as file:
        file.write(start()[0])
        for head, size in zip(heads(), sizes, strict=True):
            file.write(head)
            file.seek(size - 1, os.SEEK_CUR)
            file.write(b"\7")
    return path


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's own memory hides ours")
@pytest.mark.parametrize("sizes", [[100_000_000] * 4, [100_000] * 2000], ids=["few", "many"])
def test_embedded_weights_stay_out_of_memory(sizes, tmp_path):
    model = write_hollow(tmp_path / "model.onnx", sizes)
    for command, expected in [("check", 1), ("fix", 0)]:
        status, megabytes = status_and_peak(command, model)
        assert status == expected
        assert megabytes < 60
    for path in tmp_path.iterdir():
        path.unlink()


@pytest.mark.parametrize(("total", "code"), [(2**31 - 9, None), (2**31 + 9, "model-too-large")])
def test_past_two_gibibytes_weights_move_out(total, code, tmp_path):
    model = write_hollow(tmp_path / "model.onnx", [2**30, 2**30], total)
    assert model.stat().st_size == total
    result, output = fix(model)
    assert result.returncode == 0
    assert ("model-too-large" in result.codes) == bool(code)
    assert output.stat().st_size < 1000
    assert names(tmp_path) == ["model.fixed.onnx", "model.fixed.onnx.data", "model.onnx"]
    onnx.checker.check_model(output, full_check=True)
    with output.with_suffix(".onnx.data").open("rb") as data:
        for weight in onnx.load(output, load_external_data=False).graph.initializer:
            place = onnx.external_data_helper.ExternalDataInfo(weight)
            assert place.length == weight.dims[0]
            data.seek(place.offset + place.length - 2)
            assert data.read(2) == b"\0\7"


def test_a_shape_is_inferred_from_a_small_external_constant(save, tmp_path):
    model = parse("g (float[6] x) => (float[A, B] y) { s = Identity (w) y = Reshape (x, s) }")
    model.graph.initializer.append(external("w", [2], TensorProto.INT64, location="shape.bin"))
    (tmp_path / "shape.bin").write_bytes(np.array([4, 2]).tobytes())
    assert len(check(save(model)).codes) == 1
    (tmp_path / "shape.bin").write_bytes(np.array([3, 2]).tobytes())
    assert check(save(model)).codes == []
