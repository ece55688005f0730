"""What only Windows has, under Wine. There the drive Z: is this machine's root."""

import json
import os
import pty
import shutil
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from helpers import ENDLESS, ROOT, assert_matches_case, assert_same, assert_sound, outputs, parse

PORTS = ROOT / "build-ports"
PROGRAM = PORTS / "windows" / "onnxmend.exe"
PYTHON = PORTS / "windows-python" / "python.exe"
SWIN = ROOT / "examples" / "swin.onnx"
UNSORTED = "g (float[n] x) => (float[n] y) { y = Neg(t) t = Add(x, w) }"
# Large enough to be mapped, and with every byte that text mode would change.
WEIGHTS = np.frombuffer(b"\r\n\x1a?" * 50_000, np.float32)


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def wine(*words, variables=None, **options):
    # Nothing names the runtime: it is found beside the Python on PATH.
    env = {name: value for name, value in os.environ.items() if not name.startswith("ONNXMEND_")}
    env |= {"WINEPATH": windows_path(PYTHON.parent), **(variables or {})}
    return subprocess.run(["wine", *words], capture_output=True, env=env, timeout=300, **options)


def heavy_model(path, **saving):
    model = parse(UNSORTED)
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **saving)
    return path


def test_long_paths_with_external_data(tmp_path):
    folder = tmp_path.joinpath(*["a long name " * 5 + "ü"] * 6)
    model = heavy_model(folder / "a" / "model.onnx", save_as_external_data=True, location="w.bin")
    output = folder / "out.onnx"
    assert wine(PROGRAM, "fix", windows_path(model), "-o", windows_path(output)).returncode == 0
    assert_same(outputs(output, x=WEIGHTS)[0], -2 * WEIGHTS)


def test_wide_paths_with_external_data(tmp_path):
    folder = tmp_path / "模型 größe"
    model = heavy_model(folder / "μ.onnx", save_as_external_data=True, location="ω.bin")
    np.savez(tmp_path / "δ.npz", x=WEIGHTS, y=-2 * WEIGHTS)
    (output := tmp_path / "出力" / "ö.onnx").parent.mkdir()
    words = [windows_path(model), "-o", windows_path(output), "--data", "δ.npz", "--format", "json"]
    report = json.loads(wine(PROGRAM, "fix", *words, cwd=tmp_path).stdout)
    assert (report["model"], report["verification"]["matches"]) == (windows_path(model), True)
    assert report["data_files"] == [windows_path(output.with_name("ω.bin"))]
    assert_same(outputs(output, x=WEIGHTS)[0], -2 * WEIGHTS)
    assert json.loads(wine(PROGRAM, "verify", windows_path(output), "--format=json").stdout)["ok"]


@pytest.mark.parametrize("writable", [0o200, 0])
def test_a_mapped_model_is_repaired_in_place(tmp_path, writable):
    model = heavy_model(tmp_path / "model.onnx")
    model.chmod(0o444 | writable)
    assert wine(PROGRAM, "fix", "MODEL.onnx", "-o", "model.onnx", cwd=tmp_path).returncode == 0
    assert_sound(model)
    assert list(tmp_path.iterdir()) == [model]
    assert model.stat().st_mode & 0o200 == writable


def test_the_standard_streams_are_binary(tmp_path):
    model = heavy_model(tmp_path / "model.onnx")
    done = wine(PROGRAM, "fix", "-", "-o", "/dev/stdout", input=model.read_bytes())
    assert_same(outputs(onnx.load_from_string(done.stdout), x=WEIGHTS)[0], -2 * WEIGHTS)
    assert b"unsorted-nodes" in done.stderr
    assert b"\r" not in done.stderr


def test_wildcards_are_expanded(tmp_path):
    for name in ("a/é1.onnx", "a/é2.ONNX", "b/é3.onnx", "b/other.onnx"):
        heavy_model(tmp_path / name)
    done = wine(PROGRAM, "check", "*\\??.onnx", "none*.onnx", "--format", "json", cwd=tmp_path)
    models = [json.loads(line)["model"] for line in done.stdout.splitlines()]
    assert models == ["a/é1.onnx", "a/é2.ONNX", "b/é3.onnx", "none*.onnx"]


def test_the_console_shows_names_and_takes_colour(tmp_path):
    heavy_model(tmp_path / "größe.onnx")
    leader, follower = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], follower)
    subprocess.run(["wine", PROGRAM, "check", "größe.onnx"], cwd=tmp_path, **streams)
    shown = os.read(leader, 1 << 16).decode()
    os.close(follower)
    os.close(leader)
    assert "größe.onnx" in shown
    assert "[1;31m" in shown


def test_data_picks_the_repair(case):
    twin = case("net-token-pruning-twin-b")
    done = wine(PROGRAM, "fix", "model.onnx", "--data", ".", "--format", "json", cwd=twin)
    report = json.loads(done.stdout)
    assert (report["grade"], report["target"]) == ("verified", "ort:1.24")
    assert_matches_case(twin / "model.fixed.onnx", twin)


def test_a_hang_becomes_a_report(save):
    done = wine(PROGRAM, "verify", save(ENDLESS), "--timeout", "3")
    assert (done.returncode, b"timed out" in done.stdout) == (1, True)


@pytest.mark.parametrize("has_program", [True, False])
def test_the_wheel(tmp_path, has_program):
    (wheel,) = (PORTS / "windows" / "wheel").glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    shutil.copy(SWIN, tmp_path / "größe.onnx")
    if has_program:
        assert (
            wine(
                PYTHON, "-m", "onnxmend", "check", "größe.onnx", cwd=tmp_path, input=b""
            ).returncode
            == 1
        )
    else:
        (tmp_path / "onnxmend" / "bin" / "onnxmend.exe").unlink()
    data = SWIN.with_suffix(".npz")
    code = f"import onnxmend; print(onnxmend.fix('größe.onnx', 'ö.onnx', '{data}').matches)"
    done = wine(PYTHON, "-c", code, cwd=tmp_path, input=b"")
    assert done.stdout.strip() == b"True", done.stderr
    assert_sound(tmp_path / "ö.onnx")
