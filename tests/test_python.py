"""The Python package: the same answers as the command line, from Python's own values."""

import os
import pickle
import subprocess
import sys

import numpy as np
import onnx
import onnxmend
import pytest

from helpers import ROOT, assert_same, assert_sound, check, outputs, parse, run

NEG = "g (float[n] x) => (float[n] y) { y = Neg(x) }"
UNSORTED = "g (float[n] x) => (float[n] y) { y = Neg(t) t = Abs(x) }"
X = np.float32([1, -2, 3])


def python(*arguments):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    return subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)


def test_a_report_says_what_the_command_line_says(save):
    path = save(UNSORTED)
    report = onnxmend.check(path)
    assert not report
    assert f"{report}\n" == run("check", path).stdout
    assert report.json == check(path).json
    assert [fault.code for fault in report.faults] == check(path).codes
    assert report.faults[0].grade == "exact"
    assert report.faults[0].code in report._repr_html_()
    assert "<html" not in report._repr_html_()
    assert pickle.loads(pickle.dumps(report)).json == report.json


@pytest.mark.parametrize("form", [str, "proto", bytes, bytearray, memoryview])
def test_a_model_in_any_form_is_repaired_in_memory(save, tmp_path, form):
    path = save(UNSORTED)
    model = onnx.load(path) if form == "proto" else form(path if form is str else path.read_bytes())
    report = onnxmend.fix(model)
    assert (report.ok, report.grade, report.loads) == (True, "exact", None)
    assert_sound(report.to_proto())
    assert_same(outputs(report.to_proto(), x=X)[0], -abs(X))
    assert list(tmp_path.iterdir()) == [path]


def test_fix_writes_and_verifies(tmp_path):
    output = tmp_path / "größe 1.onnx"
    report = onnxmend.fix(parse(UNSORTED), output, data={"x": X, "y": -abs(X)})
    assert (report.matches, report.model) == (True, None)
    assert_sound(output)
    assert onnxmend.fix(parse(UNSORTED), verify=True).runs


@pytest.mark.parametrize("isolate", [True, False])
def test_data_as_dicts_and_paths(tmp_path, isolate):
    np.savez(tmp_path / "data.npz", x=X, y=-X)
    data = [{"x": X[::2], "y": -X[::2]}, tmp_path / "data.npz"]
    report = onnxmend.verify(parse(NEG), data, isolate=isolate)
    assert (report.matches, report.json["verification"]["data_sets"]) == (True, 2)
    off = {"x": X, "y": 0.1 - X}
    assert onnxmend.verify(parse(NEG), off, isolate=isolate).matches is False
    assert onnxmend.verify(parse(NEG), off, isolate=isolate, atol=0.2).matches


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("seq(float[n])", [X, X[:1]]),
        ("seq(float[n])", []),
        ("optional(float[n])", None),
        ("string[n]", np.array(["größe", ""], object)),
        ("int64[n]", [1, 2]),
    ],
)
def test_values_that_are_not_plain_arrays(kind, value):
    model = parse(f"g ({kind} file) => ({kind} y) {{ y = Identity(file) }}")
    assert onnxmend.verify(model, {"file": value, "y": value}).matches


def test_options_reach_the_library():
    model = parse(UNSORTED)
    code = onnxmend.check(model).faults[0].code
    assert onnxmend.check(model, ignore=[code]).ok
    assert onnxmend.check(model, target="onnx").json["target"] == "onnx"
    assert onnxmend.verify(parse(NEG), dims={"n": 4}).json["verification"]["trials"] == 1


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (onnxmend.Error, "absent.onnx", lambda: onnxmend.check("absent.onnx")),
        (onnxmend.Error, "empty", lambda: onnxmend.check(b"")),
        (onnxmend.Error, "unknown target", lambda: onnxmend.check(parse(NEG), target="tpu")),
        (onnxmend.Error, "absent", lambda: onnxmend.fix(parse(NEG), "absent/out.onnx")),
        (onnxmend.Error, r"x: float\[n\]", lambda: onnxmend.verify(parse(NEG), {"x": [[1.0]]})),
        (TypeError, "not an array", lambda: onnxmend.verify(parse(NEG), {"x": object()})),
        (TypeError, "not int", lambda: onnxmend.check(3)),
        (TypeError, "'strickt'", lambda: onnxmend.fix(parse(NEG), strickt=True)),
        (ValueError, "null byte", lambda: onnxmend.check("a\0b")),
    ],
)
def test_bad_input_raises(error, words, call):
    with pytest.raises(error, match=words):
        call()


def test_no_child_process_outlives_a_call():
    onnxmend.verify(parse(NEG))
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)


def test_as_a_module_and_without_other_packages(save):
    path = save(UNSORTED)
    done = python("-S", "-m", "onnxmend", "check", path)
    assert (done.returncode, done.stdout) == (1, run("check", path).stdout)
    done = python("-S", "-c", f"import onnxmend; print(onnxmend.fix({str(path)!r}).grade)")
    assert done.stdout == "exact\n"
