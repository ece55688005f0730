"""Whatever goes wrong while writing, the folder ends as it began, or with the whole result."""

import itertools
import os
import platform
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from helpers import PROGRAM, SANITIZED, assert_sound, parse, run

BROKEN = "g (float[N] x) => (float[N] y) <int64 one = {1}> { s = Sum (x, w, v) y = Add (s, one) }"
EARLIER = {"out.onnx": b"an earlier output"}


@pytest.fixture(scope="session")
def mishaps(tmp_path_factory):
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("needs glibc")
    library = tmp_path_factory.mktemp("mishaps") / "mishaps.so"
    source = Path(__file__).with_name("mishaps.c")
    flags = [] if SANITIZED else ["-DMISHAP_MEMORY"]
    subprocess.run(["cc", "-shared", "-fPIC", *flags, source, "-o", library, "-ldl"], check=True)
    return library


@pytest.fixture
def model(tmp_path):
    """It has one weight of its own and one in a data file, which must be copied to `out`."""
    proto = parse(BROKEN)
    weights = np.ones(100_000, np.float32)
    proto.graph.initializer.extend(numpy_helper.from_array(weights, name) for name in "wv")
    onnx.external_data_helper.set_external_data(proto.graph.initializer[-1], "weights.bin")
    path = tmp_path / "in" / "model.onnx"
    path.parent.mkdir()
    onnx.save(proto, path)
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def reset(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "out.onnx").write_bytes(EARLIER["out.onnx"])
    return folder / "out.onnx"


def heed_signals():
    """A background job or nohup hands these down as ignored, and the program rightly keeps that."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def each_mishap(mishaps, model, **settings):
    """Spoil the first call, then the second, and so on. Yields (process, what became of `out`)."""
    folder, inputs = model.parent.with_name("out"), contents(model.parent)
    assert run("fix", model, "-o", reset(folder)).returncode == 0
    assert_sound(folder / "out.onnx")
    whole = contents(folder)
    env = {**os.environ, "LD_PRELOAD": str(mishaps), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    env |= {f"MISHAP_{name.upper()}": str(value) for name, value in settings.items() if value}
    for at in itertools.count(1):
        command = [PROGRAM, "fix", model, "-o", reset(folder)]
        env["MISHAP_AT"] = str(at)
        done = subprocess.run(command, env=env, capture_output=True, preexec_fn=heed_signals)
        assert contents(model.parent) == inputs
        left = contents(folder)
        if b"mishap\n" not in done.stderr:
            assert at > 4
            assert left == whole
            return
        yield done, "whole" if left == whole else "untouched" if left == EARLIER else sorted(left)


@pytest.mark.parametrize("named", [False, True])
def test_a_full_disk(named, mishaps, model):
    for done, outcome in each_mishap(mishaps, model, calls="disk", named=named):
        assert (done.returncode, outcome) in [(2, "untouched"), (0, "whole")]
        assert done.returncode == 0 or b"no space left" in done.stderr


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt(number, named, mishaps, model):
    outcomes = []
    for done, outcome in each_mishap(mishaps, model, calls="disk", signal=int(number), named=named):
        assert done.returncode == -number
        outcomes.append(outcome)
    assert outcomes[0] == "untouched"
    assert all(outcome in ("untouched", "whole") for outcome in outcomes)


def test_a_kill(mishaps, model):
    try:
        os.close(os.open(model.parent, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    outcomes = [outcome for _, outcome in each_mishap(mishaps, model, calls="disk", signal=9)]
    # Only the last two calls, which give whole files their names, can be caught halfway.
    assert outcomes[:-2] == ["untouched"] * (len(outcomes) - 2)


@pytest.mark.skipif(SANITIZED, reason="the sanitizer owns the allocator")
@pytest.mark.parametrize("named", [False, True])
def test_a_failed_allocation(named, mishaps, model):
    for done, outcome in each_mishap(mishaps, model, calls="memory", named=named):
        assert (done.returncode, outcome) in [(2, "untouched"), (2, "whole"), (0, "whole")]
        assert done.returncode == 0 or b"memory" in done.stderr


def test_a_limit_on_file_size(model, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = run("fix", model, "-o", reset(tmp_path / "out"), preexec_fn=limit)
    assert result.returncode == 2
    assert "file too large" in result.stderr
    assert contents(tmp_path / "out") == EARLIER


def test_an_unwritable_folder(model, tmp_path):
    reset(tmp_path / "out")
    (tmp_path / "out").chmod(0o555)
    tmp_path.chmod(0o755)
    shutil.copy(PROGRAM, tmp_path / "onnxmend")
    done = subprocess.run(
        ["./onnxmend", "fix", "in/model.onnx", "-o", "out/out.onnx"],
        cwd=tmp_path,
        user=65534 if os.geteuid() == 0 else None,  # root may write anywhere
        capture_output=True,
    )
    (tmp_path / "out").chmod(0o755)
    assert done.returncode == 2
    assert b"cannot write out/out.onnx: permission denied" in done.stderr
    assert contents(tmp_path / "out") == EARLIER


@pytest.mark.parametrize(
    ("name", "words"), [("gone/out.onnx", "folder does not"), ("in", "direct")]
)
def test_an_impossible_output(name, words, model, tmp_path):
    before = contents(model.parent)
    result = run("fix", model, "-o", tmp_path / name)
    assert result.returncode == 2
    assert words in result.stderr
    assert contents(model.parent) == before


def test_repair_in_place_keeps_the_permissions(model):
    model.chmod(0o640)
    assert run("fix", model, "-o", model).returncode == 0
    assert_sound(model)
    assert model.stat().st_mode & 0o777 == 0o640
    assert sorted(contents(model.parent)) == ["model.onnx", "weights.bin"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_at_the_output_does_not_lead_to_the_input(link, model):
    before, output = model.read_bytes(), model.with_suffix(".fixed.onnx")
    link(model, output)
    assert run("fix", model).returncode == 0
    assert model.read_bytes() == before
    assert_sound(output)
