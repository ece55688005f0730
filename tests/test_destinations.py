"""Where a result may go, and what it must leave alone there."""

import json
import os
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from helpers import PROGRAM, assert_same, assert_sound, outputs, parse, run
from systems import runs_a_model, unix_only

BROKEN = "g (float[300] x) => (float[300] y) <int64 one = {1}> { s = Add (x, w) y = Add (s, one) }"
W = np.arange(300, dtype="f")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def save_with_weights(folder, location="m.onnx.data"):
    model = parse(BROKEN)
    model.graph.initializer.append(numpy_helper.from_array(W, "w"))
    (folder / location).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location=location)
    return folder / "m.onnx"


@pytest.mark.parametrize("by", [None, os.link, os.symlink, "folder"])
@pytest.mark.parametrize(
    ("command", "victim"),
    [
        (["fix"], "m.onnx.data"),
        (["infer"], "m.onnx.data"),
        (["repro"], "m.onnx.data"),
        pytest.param(["fix", "--data", "d.npz"], "d.npz", marks=runs_a_model),
        pytest.param(["fix", "--data", "set"], "set/y.npy", marks=runs_a_model),
    ],
)
def test_no_file_that_is_read_is_written_over(tmp_path, command, victim, by):
    save_with_weights(tmp_path)
    (tmp_path / "set").mkdir()
    np.savez(tmp_path / "d.npz", x=W, y=2 * W + 1)
    np.save(tmp_path / "set" / "x.npy", W)
    np.save(tmp_path / "set" / "y.npy", 2 * W + 1)
    if by == "folder":
        victim = f"set/../{victim}"
    elif by:
        by(tmp_path / victim, tmp_path / (victim := "alias.onnx"))
    before = contents(tmp_path)
    result = run(*command, "m.onnx", "-o", victim, cwd=tmp_path)
    assert (result.returncode, contents(tmp_path)) == (2, before)
    assert f"cannot write {victim}: that file holds" in result.stderr


@pytest.mark.parametrize("name", ["x.json", "x.onnxtxt", "x.ORT", "x.textproto", "x.html"])
def test_a_name_that_promises_another_format_is_refused(tmp_path, name):
    result = run("fix", save_with_weights(tmp_path), "-o", tmp_path / name)
    assert (result.returncode, (tmp_path / name).exists()) == (2, False)
    assert "name it *.onnx" in result.stderr


@unix_only
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_model_on_standard_output_is_only_the_model(save, tmp_path, name):
    model = save("g (float[n] x) => (float[n] y) { y = Neg(t) t = Abs(x) }")
    command = [PROGRAM, "fix", model, "-o", name, "--format", "json"]
    done = subprocess.run(command, capture_output=True)
    run("fix", model, "-o", tmp_path / "file.onnx")
    assert done.stdout == (tmp_path / "file.onnx").read_bytes()
    assert json.loads(done.stderr)["ok"]
    assert subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).returncode == 2
    before = model.read_bytes()
    with model.open("ab") as itself:
        assert subprocess.run(command, stdout=itself, stderr=subprocess.PIPE).returncode == 2
    assert model.read_bytes() == before


@pytest.mark.parametrize(
    ("location", "written"), [("w.bin", "w.bin"), ("deep/w.bin", "o.onnx.data")]
)
def test_a_data_file_is_named_and_written_once(tmp_path, location, written):
    model = save_with_weights(tmp_path / "in", location)
    (tmp_path / "out").mkdir()
    command = ["fix", model, "-o", "out/o.onnx"]
    assert f"wrote out/{written}" in run(*command, cwd=tmp_path).stdout
    first = contents(tmp_path)
    assert run(*command, "--format", "json", cwd=tmp_path).json["data_files"] == []
    assert contents(tmp_path) == first
    # The same size with other weights is no copy.
    (model.parent / location).write_bytes((-W).tobytes())
    assert len(run(*command, "--format", "json", cwd=tmp_path).json["data_files"]) == 1
    assert_same(outputs(tmp_path / "out" / "o.onnx", x=W)[0], np.ones_like(W))


@unix_only
@pytest.mark.parametrize("mode", [0o444, 0o600, 0o775])
def test_a_repair_in_place_keeps_mode_and_owner(tmp_path, mode):
    model = save_with_weights(tmp_path)
    if os.geteuid() == 0:
        os.chown(model, 1234, 5678)
    model.chmod(mode)
    before = model.stat()
    assert run("fix", model, "-o", model).returncode == 0
    assert_sound(model)
    after = model.stat()
    for field in ("st_mode", "st_uid", "st_gid"):
        assert getattr(after, field) == getattr(before, field)
