"""Marks for the tests that also run on another system's program, under an emulator."""

import os

import pytest

# "windows", "arm" or None
SYSTEM = os.environ.get("ONNXMEND_SYSTEM")
unix_only = pytest.mark.skipif(SYSTEM == "windows", reason="tests/ports has Windows' own")
runs_a_model = pytest.mark.skipif(SYSTEM == "arm", reason="qemu-user starts no worker")
