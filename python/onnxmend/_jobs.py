"""check, fix and verify."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, TypedDict

from ._native import Format, Number, Switch, library, ort_library
from ._report import Error, Report

if TYPE_CHECKING:
    import onnx
    from typing_extensions import Unpack

    PathLike = str | os.PathLike[str]
    Model = PathLike | bytes | bytearray | memoryview | onnx.ModelProto
    DataSource = PathLike | Mapping[str, Any]
    Data = DataSource | Iterable[DataSource]


class Options(TypedDict, total=False):
    """The keywords that every job takes: the command line's options. None is the default."""

    target: str | None
    dims: Mapping[str, int] | None
    dynamic: Mapping[str, Mapping[int, str]] | None  # as {"x": {0: "batch"}}
    opset: int | None
    ir: int | None
    half: bool | None
    ignore: Iterable[str] | None
    choose: Iterable[int] | None
    strict: bool | None
    fold_if: bool | None
    rtol: float | None
    atol: float | None
    timeout: float | None
    isolate: bool | None


def check(model: Model, **options: Unpack[Options]) -> Report:
    """Find every fault in a path, bytes or ModelProto, with the repair that `fix` would make."""
    with _Job(options) as job:
        return job.report(job.run(library.onnxmend_check, model))


def fix(
    model: Model,
    output: PathLike | None = None,
    data: Data | None = None,
    *,
    verify: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Repair what can be repaired. The result goes to `output`, or else to the report's `model`.

    `data` is as for `verify`; with it, the repair that reproduces its outputs is chosen.
    """
    with _Job(options) as job:
        job.set("set_switch", Switch.VERIFY, verify)
        job.add_data(data)
        handle = job.run(library.onnxmend_fix, model)
        if output is not None:
            _require(handle, library.onnxmend_report_write(handle, _c_string(output)))
            return job.report(handle)
        start, size = ctypes.c_void_p(), ctypes.c_size_t()
        _require(handle, library.onnxmend_report_bytes(handle, start, size))
        return job.report(handle, ctypes.string_at(start, size.value))


def verify(model: Model, data: Data | None = None, **options: Unpack[Options]) -> Report:
    """Load and run the model, as it is, in ONNX Runtime, and compare its outputs with `data`.

    `data` is a dict of arrays by input and output name, a path as for --data, or a list of those.
    """
    with _Job(options) as job:
        job.add_data(data)
        return job.report(job.run(library.onnxmend_verify, model))


def _c_string(text: PathLike) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"embedded null byte in {text!r}")
    return encoded


def _require(report: int | None, status: int) -> None:
    if status:
        raise Error(library.onnxmend_report_error(report).decode(errors="replace"))


def _listed(value: Any, single: type | tuple[type, ...]) -> list[Any]:
    return [] if value is None else [value] if isinstance(value, single) else list(value)


class _Job(ExitStack):
    """Owns the library's objects, and the bytes that they borrow, for one call."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self._wanted = options
        self._borrowed: list[bytes] = []
        self._options = self._own(library.onnxmend_options_new(), library.onnxmend_options_free)

    def _own(self, handle: int | None, free: Any) -> int:
        if not handle:
            raise MemoryError
        self.callback(free, handle)
        return handle

    def set(self, setter: str, *arguments: object) -> None:
        if getattr(library, f"onnxmend_options_{setter}")(self._options, *arguments):
            raise Error(library.onnxmend_options_error(self._options).decode(errors="replace"))

    def add_data(self, data: Data | None) -> None:
        for index, source in enumerate(_listed(data, (str, os.PathLike, Mapping))):
            if isinstance(source, Mapping):
                from ._arrays import pack  # only arrays need numpy

                self._borrowed.append(packed := pack(source))
                self.set("add_data_bytes", packed, len(packed), f"data set {index + 1}".encode())
            else:
                self.set("add_data", _c_string(source))

    def _configure(self, wanted: Mapping[str, Any]) -> None:
        if target := wanted.get("target"):
            self.set("set_target", _c_string(target))
        if runtime := ort_library():
            self.set("set_ort_library", _c_string(runtime))
        self.set("set_switch", Switch.STRICT, bool(wanted.get("strict")))
        self.set("set_switch", Switch.FOLD_IF, bool(wanted.get("fold_if")))
        self.set("set_switch", Switch.HALF, bool(wanted.get("half")))
        self.set("set_switch", Switch.ISOLATE, wanted.get("isolate") is not False)
        for number in Number:
            if (value := wanted.get(number.name.lower())) is not None:
                self.set("set_number", number, value)
        for name, size in (wanted.get("dims") or {}).items():
            self.set("pin_dim", _c_string(name), size)
        for name, axes in (wanted.get("dynamic") or {}).items():
            for axis, label in axes.items():
                self.set("make_dynamic", _c_string(name), axis, _c_string(label))
        for version in ("opset", "ir"):
            if (value := wanted.get(version)) is not None:
                self.set(f"set_{version}", value)
        for code in _listed(wanted.get("ignore"), str):
            self.set("ignore", _c_string(code))
        for choice in _listed(wanted.get("choose"), int):
            self.set("choose", choice)

    def _describe(self, model: Model) -> int:
        if isinstance(model, (str, os.PathLike)):
            handle = library.onnxmend_model_from_path(_c_string(model))
            return self._own(handle, library.onnxmend_model_free)
        if isinstance(model, (bytes, bytearray, memoryview)):
            encoded = bytes(model)
        elif hasattr(model, "SerializeToString"):
            encoded = model.SerializeToString()
        else:
            raise TypeError(f"a model is a path, bytes or a ModelProto, not {type(model).__name__}")
        self._borrowed.append(encoded)
        handle = library.onnxmend_model_from_bytes(encoded, len(encoded), None)
        return self._own(handle, library.onnxmend_model_free)

    def run(self, job: Any, model: Model) -> int:
        self._configure(self._wanted)
        handle = self._own(job(self._describe(model), self._options), library.onnxmend_report_free)
        _require(handle, library.onnxmend_report_status(handle))
        return handle

    def report(self, handle: int, model: bytes | None = None) -> Report:
        texts = {form.name.lower(): library.onnxmend_report_render(handle, form) for form in Format}
        if None in texts.values():
            raise MemoryError
        return Report({name: text.decode() for name, text in texts.items()}, model)
