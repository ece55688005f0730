"""Fixtures for all tests. Plain functions are in helpers.py."""

import os
import shutil
import sys
import tarfile
from pathlib import Path

import onnx
import pytest

pytest.register_assert_rewrite("helpers")
from helpers import PROGRAM, ROOT, parse  # noqa: E402

sys.path.insert(0, str(ROOT / "python"))


def pytest_addoption(parser):
    parser.addoption("--write-golden", action="store_true", help="rewrite tests/golden/*.out")


def pytest_sessionstart():
    if not PROGRAM.exists():
        pytest.exit(f"{PROGRAM} is missing: run make, or set ONNXMEND_PROGRAM", 2)


@pytest.fixture
def save(tmp_path):
    """Write ONNX text (see `parse`) or a ModelProto to a file, and return its path."""

    def write(model, name="model.onnx", **header):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            (parse(model, **header) if isinstance(model, str) else model).SerializeToString()
        )
        return path

    return write


@pytest.fixture(scope="session")
def corpus():
    """The folder of unpacked cases. All runs share it: write nothing there."""
    archives = sorted((ROOT / "corpus").glob("*.tar.xz"))
    folder = ROOT / "build" / f"corpus-{sum(archive.stat().st_size for archive in archives)}"
    if not folder.exists():
        scratch = folder.with_suffix(f".{os.getpid()}")
        for archive in archives:
            with tarfile.open(archive) as cases:
                cases.extractall(scratch, filter="data")
        try:
            scratch.rename(folder)
        except OSError:  # another worker was faster
            shutil.rmtree(scratch)
    return folder


@pytest.fixture
def case(corpus, tmp_path):
    """Copy a corpus case by name, and return the copy's folder."""
    return lambda name: Path(shutil.copytree(corpus / name, tmp_path / name))


@pytest.fixture(scope="session")
def onnx_models():
    """The path of every test model in the onnx package."""
    return sorted((Path(onnx.__file__).parent / "backend" / "test" / "data").rglob("*.onnx"))
