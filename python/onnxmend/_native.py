"""Where the native parts are, and the part of include/onnxmend.h that this package calls."""

import ctypes
import enum
import importlib.util
import os
import sys
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent


class Switch(enum.IntEnum):
    STRICT = 0
    FOLD_IF = 1
    VERIFY = 2
    ISOLATE = 3
    HALF = 4


class Number(enum.IntEnum):
    RTOL = 0
    ATOL = 1
    TIMEOUT = 2


class Format(enum.IntEnum):
    TEXT = 0
    JSON = 1
    SARIF = 2
    GITHUB = 3
    HTML = 4
    HTML_FRAGMENT = 6


Progress = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)

# By name without "onnxmend_": the result, then the parameters.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "model_from_path": (c_void_p, c_char_p),
    "model_from_bytes": (c_void_p, c_char_p, c_size_t, c_char_p),
    "model_free": (None, c_void_p),
    "options_new": (c_void_p,),
    "options_free": (None, c_void_p),
    "options_error": (c_char_p, c_void_p),
    "options_set_target": (c_int, c_void_p, c_char_p),
    "options_set_ort_library": (c_int, c_void_p, c_char_p),
    "options_set_switch": (c_int, c_void_p, c_int, c_bool),
    "options_set_number": (c_int, c_void_p, c_int, c_double),
    "options_set_progress": (None, c_void_p, Progress, c_void_p),
    "options_interrupt": (None, c_void_p),
    "options_pin_dim": (c_int, c_void_p, c_char_p, c_int64),
    "options_make_dynamic": (c_int, c_void_p, c_char_p, c_int64, c_char_p),
    "options_set_opset": (c_int, c_void_p, c_int64),
    "options_set_ir": (c_int, c_void_p, c_int64),
    "options_ignore": (c_int, c_void_p, c_char_p),
    "options_choose": (c_int, c_void_p, c_size_t),
    "options_add_data": (c_int, c_void_p, c_char_p),
    "options_add_data_bytes": (c_int, c_void_p, c_char_p, c_size_t, c_char_p),
    "check": (c_void_p, c_void_p, c_void_p),
    "fix": (c_void_p, c_void_p, c_void_p),
    "verify": (c_void_p, c_void_p, c_void_p),
    "diff": (c_void_p, c_void_p, c_void_p, c_void_p),
    "report_free": (None, c_void_p),
    "report_status": (c_int, c_void_p),
    "report_error": (c_char_p, c_void_p),
    "report_write": (c_int, c_void_p, c_char_p),
    "report_bytes": (c_int, c_void_p, POINTER(c_void_p), POINTER(c_size_t)),
    "report_render": (c_char_p, c_void_p, c_int),
}


def _library_path() -> Path:
    if named := os.environ.get("ONNXMEND_LIBRARY"):
        return Path(named)
    return next(_PACKAGE.glob("libonnxmend.*"), _PACKAGE / "libonnxmend.so")


def _load() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(_library_path()))
    except OSError as error:
        raise ImportError(
            f"cannot load onnxmend's library ({error}); install the package with pip, or set "
            "ONNXMEND_LIBRARY to the shared library of a build"
        ) from None
    for name, (result, *parameters) in _FUNCTIONS.items():
        function = getattr(loaded, f"onnxmend_{name}")
        function.restype, function.argtypes = result, parameters
    return loaded


library = _load()


def version() -> str:
    return str(library.onnxmend_version().decode())


def program() -> Path:
    """The command line: inside an installed package, or beside the library of a build."""
    name = "onnxmend.exe" if sys.platform == "win32" else "onnxmend"
    installed = _PACKAGE / "bin" / name
    return installed if installed.exists() else _library_path().with_name(name)


def ort_library() -> str | None:
    """The runtime that `import onnxruntime` would find, unless the user has named one."""
    if os.environ.get("ONNXMEND_ORT_LIBRARY"):
        return None
    spec = importlib.util.find_spec("onnxruntime")
    if not spec or not spec.origin:
        return None
    package = Path(spec.origin).parent
    # Without a library in the wheel, the metadata beside it still gives the default target.
    if found := next((package / "capi").glob("libonnxruntime.*"), None):
        return str(found)
    return str(package.parent) if any(package.parent.glob("onnxruntime*.dist-info")) else None
