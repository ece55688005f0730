"""What a user of this system gets from pip."""

import os
import shutil
import sys

from test_install import SWIN, call

from helpers import ROOT, assert_sound

# Not optimizing saves most of the time that a build takes.
UNOPTIMIZED = {**os.environ, "SKBUILD_CMAKE_BUILD_TYPE": "None"}


def test_a_git_url_gives_a_wheel_that_works_in_a_bare_environment(tmp_path):
    pip = [sys.executable, "-m", "pip"]
    source = f"git+{ROOT.as_uri()}" if (ROOT / ".git").exists() else ROOT
    call(*pip, "wheel", "--no-deps", "-w", tmp_path, source, env=UNOPTIMIZED)
    (wheel,) = tmp_path.glob("onnxmend-*-py3-none-*.whl")
    assert not wheel.name.endswith("-any.whl")

    home = tmp_path / "environment"
    call(sys.executable, "-m", "venv", "--without-pip", home)
    pip += ["--python", home / "bin" / "python"]
    call(*pip, "install", wheel)
    assert call(*pip, "freeze").count("\n") == 1

    bare = {"cwd": tmp_path, "env": {"PATH": str(home / "bin")}}
    shutil.copy(SWIN, tmp_path)
    assert not (home / "bin" / "onnxmend").read_bytes().startswith(b"#!")
    call("onnxmend", "fix", "swin.onnx", "-o", "shell.onnx", **bare)
    call("python", "-m", "onnxmend", "fix", "swin.onnx", "-o", "module.onnx", **bare)
    call("python", "-c", "import onnxmend; onnxmend.fix('swin.onnx', 'python.onnx')", **bare)
    for name in ("shell", "module", "python"):
        assert_sound(tmp_path / f"{name}.onnx")
