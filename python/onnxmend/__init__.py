"""Find out why an ONNX model does not load, repair it, and verify the repair.

This package only passes arguments to the C library. `onnxmend.torch` adds a PyTorch exporter.
"""

from ._jobs import Options, check, fix, verify
from ._native import version as _version
from ._report import Error, Fault, Report

__all__ = ["Error", "Fault", "Options", "Report", "check", "fix", "verify"]
__version__ = _version()
