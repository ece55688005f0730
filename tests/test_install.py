"""What a user gets from cmake --install."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from helpers import ENDLESS, PROGRAM, ROOT, assert_sound

SWIN = ROOT / "examples" / "swin.onnx"


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"needs {tool}")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed tree, moved after the install."""
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", PROGRAM.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def library_in(prefix):
    return next(prefix.rglob("libonnxmend.*"))


def compile_with_pkg_config(source, prefix, program):
    libraries = library_in(prefix).parent
    environment = {**os.environ, "PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    flags = call("pkg-config", "--cflags", "--libs", "onnxmend", env=environment).split()
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    call("cc", *strict, source, *flags, f"-Wl,-rpath,{libraries}", "-o", program)
    return program


@needs("pkg-config")
def test_the_example_builds_with_pkg_config(prefix, tmp_path):
    program = compile_with_pkg_config(ROOT / "examples" / "mend.c", prefix, tmp_path / "mend")
    assert call(program, SWIN, tmp_path / "out.onnx").startswith("fixed lost-int: ")
    assert_sound(tmp_path / "out.onnx")


def test_the_example_builds_with_cmake(prefix, tmp_path):
    call("cmake", "-S", ROOT / "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", tmp_path)
    call(tmp_path / "mend", SWIN, tmp_path / "out.onnx")
    assert_sound(tmp_path / "out.onnx")


def test_a_parent_project_keeps_its_build_type(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(parent C)\n"
        f'add_subdirectory("{ROOT}" mend)\n'
    )
    call("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (tmp_path / "build" / "CMakeCache.txt").read_text()


@needs("pkg-config")
def test_the_library_keeps_its_promises(prefix, corpus, tmp_path):
    program = compile_with_pkg_config(ROOT / "tests" / "api.c", prefix, tmp_path / "api")
    guessed = corpus / "net-token-pruning-twin-a" / "model.onnx"
    assert call(program, SWIN, tmp_path / "out.onnx", guessed) == ""
    assert_sound(tmp_path / "out.onnx")


@needs("pkg-config")
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the worker is the program")
def test_a_host_with_only_the_library_gets_a_worker(prefix, save, tmp_path):
    alone = shutil.copytree(prefix, tmp_path / "alone", symlinks=True)
    shutil.rmtree(alone / "bin")
    host = compile_with_pkg_config(ROOT / "tests" / "isolate.c", alone, tmp_path / "host")
    assert "loads, runs" in call(host, save("g (float[2] x) => (float[2] y) { y = Neg(x) }"))
    hung = subprocess.run([host, save(ENDLESS)], capture_output=True, text=True, timeout=60)
    assert (hung.returncode, "timed out" in hung.stdout) == (1, True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF symbols")
def test_the_library_exports_its_header_and_nothing_else(prefix):
    symbols = call("nm", "-D", "--defined-only", library_in(prefix)).splitlines()
    header = (prefix / "include" / "onnxmend.h").read_text()
    declared = set(re.findall(r"ONNXMEND_API [^;(]*?(onnxmend_\w+)\(", header))
    assert {line.split()[-1] for line in symbols} - {"_init", "_fini"} == declared


@needs("groff")
def test_the_man_page_is_installed_and_well_formed(prefix):
    page = prefix / "share" / "man" / "man1" / "onnxmend.1"
    done = subprocess.run(["groff", "-man", "-ww", "-Tascii", page], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "onnxmend" in done.stdout
