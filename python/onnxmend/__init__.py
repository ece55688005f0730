"""Find out why an ONNX model does not load, repair it, and verify the repair.

This package only passes arguments to the C library. `onnxmend.torch` adds a PyTorch exporter.
"""

import importlib
from types import ModuleType

from ._jobs import Options, check, diff, fix, verify
from ._native import version as _version
from ._report import Difference, Error, Fault, Report

__all__ = ["Difference", "Error", "Fault", "Options", "Report", "check", "diff", "fix", "verify"]
__version__ = _version()


def __getattr__(name: str) -> ModuleType:
    """Import `onnxmend.torch`, and so PyTorch, only once it is used."""
    if name == "torch":
        return importlib.import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
