"""The default target where the installed wheel of ONNX Runtime holds no shared library."""

import os
import subprocess
import sys

import pytest

from helpers import ROOT, SANITIZED, run

NEG = "g (float[n] x) => (float[n] y) { y = Neg(x) }"


@pytest.fixture(params=["onnxruntime-1.17.3", "onnxruntime_gpu-1.18.1"])
def old_wheel(request, tmp_path):
    """A site-packages folder as such a wheel leaves it, and the target that it stands for."""
    packages = tmp_path / "lib" / "python3.11" / "site-packages"
    for folder in (
        "onnxruntime/capi",
        f"{request.param}.dist-info",
        "onnxruntime_extensions-0.13.0.dist-info",
    ):
        (packages / folder).mkdir(parents=True)
    (packages / "onnxruntime" / "__init__.py").touch()
    (packages / "onnxruntime" / "capi" / "libonnxruntime_providers_shared.so").touch()
    return packages, f"ort:{request.param[-6:-2]}"


def test_the_program_reads_the_metadata(save, tmp_path, old_wheel):
    env = {"ONNXMEND_ORT_LIBRARY": None, "VIRTUAL_ENV": tmp_path}
    assert run("check", save(NEG), "--format", "json", env=env).json["target"] == old_wheel[1]


@pytest.mark.skipif(SANITIZED, reason="Python cannot load a sanitized library")
def test_the_package_reads_the_metadata(save, old_wheel):
    packages, target = old_wheel
    code = "import sys; sys.path[:0] = sys.argv[1:3]; import onnxmend; "
    code += "print(onnxmend.check(sys.argv[3]).json['target'])"
    env = {name: value for name, value in os.environ.items() if name != "ONNXMEND_ORT_LIBRARY"}
    command = [sys.executable, "-c", code, packages, ROOT / "python", save(NEG)]
    assert subprocess.check_output(command, env=env, text=True).strip() == target
