"""Finding ONNX Runtime, surviving it, and showing it external data."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from verifying import verify

import wire

from helpers import ORT_LIBRARY, PROGRAM, fix, parse, run

NEG = "g (float[n] x) => (float[n] y) { y = Neg(x) }"
ENDLESS = """g (float[1] x) => (float[1] y) <bool go = {1}> {
    y = Loop("", go, x) <body = body (int64 i, bool c, float[1] v) => (bool more, float[1] w) {
        more = Identity(c) w = Neg(v) }> }"""
BARE = dict.fromkeys(
    ["ONNXMEND_ORT_LIBRARY", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PATH", "LD_LIBRARY_PATH"]
)


def install(folder, name=ORT_LIBRARY.name):
    folder.mkdir(parents=True)
    (folder / name).symlink_to(ORT_LIBRARY)


@pytest.mark.parametrize(
    ("variable", "value", "place"),
    [
        ("VIRTUAL_ENV", ".", "lib/python3.12/site-packages/onnxruntime/capi"),
        ("CONDA_PREFIX", ".", "lib"),
        ("PYTHONPATH", "packages", "packages/onnxruntime/capi"),
        ("LD_LIBRARY_PATH", "libraries", "libraries"),
        ("PATH", "bin", "lib/python3.12/site-packages/onnxruntime/capi"),
        ("HOME", ".", ".local/lib/python3.12/site-packages/onnxruntime/capi"),
        ("ONNXMEND_ORT_LIBRARY", "libraries", "libraries"),
    ],
)
def test_the_runtime_is_found(save, tmp_path, variable, value, place):
    root = tmp_path / "env [1]"
    install(root / place, "libonnxruntime.so")
    (root / "bin").mkdir()
    (root / "bin" / "python3").touch()
    result = run("verify", save(NEG), "--format", "json", env=BARE | {variable: root / value})
    assert result.json["verification"]["runtime"] == ort.__version__


def test_the_runtime_beside_the_program_is_found(save, tmp_path):
    install(tmp_path / "lib/python3.12/site-packages/onnxruntime/capi")
    (tmp_path / "bin").mkdir()
    program = shutil.copy(PROGRAM, tmp_path / "bin")
    done = subprocess.run([program, "verify", save(NEG)], env={}, capture_output=True, text=True)
    assert (done.returncode, ort.__version__ in done.stdout) == (0, True)


def test_check_takes_the_release_from_the_name_and_loads_nothing(save, tmp_path):
    library = tmp_path / "libonnxruntime.so.1.20.1"
    library.write_text("not a library")
    env = {"ONNXMEND_ORT_LIBRARY": library}
    assert run("check", save(NEG), "--format", "json", env=env).json["target"] == "ort:1.20"
    result = run("verify", save(NEG), env=env)
    assert (result.returncode, f"cannot use {library}" in result.stderr) == (2, True)


def test_a_missing_runtime_gets_advice_and_stops_only_verifying(save, tmp_path):
    model, env = save(NEG), {"ONNXMEND_ORT_LIBRARY": tmp_path / "absent.so"}
    for command in (["verify"], ["fix", "--verify"]):
        result = run(*command, model, env=env)
        assert (result.returncode, "pip install onnxruntime" in result.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == [model]
    assert run("fix", model, env=env).returncode == 0


def test_a_hang_becomes_a_report(save):
    status, verdict = verify(save(ENDLESS), "--timeout", 1)
    assert (status, verdict["loads"], verdict["runs"]) == (1, True, False)
    assert "timed out" in verdict["failure"]


def is_alive(pid):
    """Whether the process still runs."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return False
    return fields[0] != "Z"


def eventually(look):
    for _ in range(3000):
        if found := look():
            return found
        time.sleep(0.01)
    raise TimeoutError


def busy_child(parent):
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[1]) == parent.pid and int(fields[11]) > 30:
            return int(stat.parent.name)
    return None


@pytest.fixture
def endless(save, tmp_path):
    """A `verify` of a model that never ends."""
    if not Path("/proc/self/stat").exists():
        pytest.skip("needs /proc")
    np.savez(tmp_path / "data.npz", x=np.ones(1, "f"))
    command = [PROGRAM, "verify", save(ENDLESS), "--data", "data.npz", "--timeout", "3"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as parent:
        yield parent
        parent.kill()


def test_a_crash_becomes_a_report_and_leaves_no_file(endless, tmp_path):
    os.kill(eventually(lambda: busy_child(endless)), signal.SIGSEGV)
    report = endless.communicate()[0]
    assert (endless.returncode, "crashed while running the model (signal 11" in report) == (1, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.npz", "model.onnx"]


def test_the_runtime_dies_with_the_program(endless):
    child = eventually(lambda: busy_child(endless))
    endless.kill()
    assert eventually(lambda: not is_alive(child))


def save_with_external_data(folder):
    """A model whose nodes are out of order, so that `fix` edits it."""
    model = parse("g (float[n, 64] x) => (float[n, 64] y) { y = Neg(t) t = MatMul(x, w) }")
    weight = np.random.default_rng(0).random((64, 64), "f")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx_data")
    return {"x": np.ones((2, 64), "f"), "y": -np.ones((2, 64), "f") @ weight}


def as_hub_cache(folder):
    """Move the files to a blobs folder two levels up, and leave links."""
    blobs = folder.parent.parent / "blobs"
    blobs.mkdir()
    for number, file in enumerate(sorted(folder.iterdir())):
        file.rename(blobs / f"{number:040x}")
        file.symlink_to(f"../../blobs/{number:040x}")


@pytest.mark.parametrize("cached", [False, True])
def test_external_data_is_read_in_place(tmp_path, cached):
    folder = tmp_path / "models--a--b" / "snapshots" / "main"
    np.savez(tmp_path / "data.npz", **save_with_external_data(folder))
    if cached:
        as_hub_cache(folder)
    before = sorted(tmp_path.rglob("*"))
    assert verify(folder / "model.onnx", "--data", tmp_path / "data.npz")[1]["matches"]
    result, _ = fix(folder / "model.onnx", "--data", tmp_path / "data.npz", "--dry-run")
    assert result.json["changed"]
    assert result.json["verification"]["matches"], result.json["verification"]
    assert sorted(tmp_path.rglob("*")) == before


def test_a_model_from_a_pipe(save):
    assert run("verify", "/dev/stdin", input=save(NEG).read_bytes()).returncode == 0


def test_a_model_over_two_gibibytes_is_verified(tmp_path):
    """The file is sparse, and the runtime maps it, so only two bytes of the weight are read."""
    size, path = 2**31 + 64, tmp_path / "model.onnx"
    model = parse("g (int64[2] at) => (uint8[2] y) { y = Gather(w, at) }")
    head = onnx.TensorProto(name="w", dims=[size], data_type=2).SerializeToString()
    head = wire.header(5, len(head + wire.header(9, size)) + size) + head + wire.header(9, size)
    with path.open("wb") as file:
        file.write(model.SerializeToString() + wire.header(7, len(head) + size) + head + b"\3")
        file.seek(size - 2, os.SEEK_CUR)
        file.write(b"\7")
    np.savez(tmp_path / "data.npz", at=[0, size - 1], y=np.uint8([3, 7]))
    result, _ = fix(path, "--data", tmp_path / "data.npz", "--dry-run")
    assert (result.returncode, result.codes) == (0, ["model-too-large"])
    assert result.json["verification"]["matches"]
