"""One call into the library: its options, the objects that it owns, and its thread."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, TypedDict

from ._native import Format, Number, Progress, Switch, library, ort_library
from ._progress import ProgressLine
from ._report import Error, Report

if TYPE_CHECKING:
    import onnx

    PathLike = str | os.PathLike[str]
    Model = PathLike | bytes | bytearray | memoryview | onnx.ModelProto
    DataSource = PathLike | bytes | Mapping[str, Any]
    Data = DataSource | Iterable[DataSource]

REDRAW_SECONDS = 0.1
# How long an interrupted call waits for the library, before it leaves that to end by itself.
GRACE_SECONDS = 0.6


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
    progress: bool | None


def c_string(text: PathLike) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"embedded null byte in {text!r}")
    return encoded


def require(report: int | None, status: int) -> None:
    if status:
        raise Error(library.onnxmend_report_error(report).decode(errors="replace"))


def _listed(value: Any, single: type | tuple[type, ...]) -> list[Any]:
    return [] if value is None else [value] if isinstance(value, single) else list(value)


class Job:
    """Owns the library's objects, and the bytes that they borrow, for one call."""

    def __init__(self, options: Options, data: Data | None = None) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self._owned = ExitStack()
        self._borrowed: list[bytes] = []
        self._line = ProgressLine("working")
        self._shows_progress = options.get("progress") is not False
        self._hear = Progress(self._heard)
        self._freeing = threading.Lock()
        self._options: int | None = self._own(
            library.onnxmend_options_new(), library.onnxmend_options_free
        )
        try:
            self._configure(options)
            self._add_data(data)
        except BaseException:
            self._close()
            raise

    def perform(self, work: Callable[[Job], Report]) -> Report:
        """Call `work` on a thread, since Python handles Ctrl-C only between its own statements."""
        outcome: Future[Report] = Future()
        ended = threading.Event()

        def run() -> None:
            try:
                outcome.set_result(work(self))
            except BaseException as error:
                outcome.set_exception(error)
            finally:
                self._close()
                ended.set()

        try:
            threading.Thread(target=run, name="onnxmend", daemon=True).start()
            while not ended.wait(REDRAW_SECONDS):
                if self._shows_progress:
                    self._line.draw()
        except BaseException:
            with self._freeing:
                library.onnxmend_options_interrupt(self._options)
            ended.wait(GRACE_SECONDS)
            raise
        finally:
            self._line.clear()
        return outcome.result()

    def _heard(self, _user: int | None, message: bytes | None) -> None:
        self._line.message = message.decode(errors="replace") if message else None

    def _close(self) -> None:
        with self._freeing:
            self._options = None
        self._owned.close()
        self._borrowed.clear()

    def _own(self, handle: int | None, free: Any) -> int:
        if not handle:
            raise MemoryError
        self._owned.callback(free, handle)
        return handle

    def set(self, setter: str, *arguments: object) -> None:
        if getattr(library, f"onnxmend_options_{setter}")(self._options, *arguments):
            raise Error(library.onnxmend_options_error(self._options).decode(errors="replace"))

    def _add_data(self, data: Data | None) -> None:
        for index, source in enumerate(_listed(data, (str, os.PathLike, bytes, Mapping))):
            if isinstance(source, Mapping):
                from ._arrays import pack  # only arrays need numpy

                source = pack(source)
            if isinstance(source, bytes):  # the content of a file
                self._borrowed.append(source)
                self.set("add_data_bytes", source, len(source), f"data set {index + 1}".encode())
            else:
                self.set("add_data", c_string(source))

    def _configure(self, wanted: Mapping[str, Any]) -> None:
        library.onnxmend_options_set_progress(self._options, self._hear, None)
        if target := wanted.get("target"):
            self.set("set_target", c_string(target))
        if runtime := ort_library():
            self.set("set_ort_library", c_string(runtime))
        self.set("set_switch", Switch.STRICT, bool(wanted.get("strict")))
        self.set("set_switch", Switch.FOLD_IF, bool(wanted.get("fold_if")))
        self.set("set_switch", Switch.HALF, bool(wanted.get("half")))
        self.set("set_switch", Switch.ISOLATE, wanted.get("isolate") is not False)
        for number in Number:
            if (value := wanted.get(number.name.lower())) is not None:
                self.set("set_number", number, value)
        for name, size in (wanted.get("dims") or {}).items():
            self.set("pin_dim", c_string(name), size)
        for name, axes in (wanted.get("dynamic") or {}).items():
            for axis, label in axes.items():
                self.set("make_dynamic", c_string(name), axis, c_string(label))
        for version in ("opset", "ir"):
            if (value := wanted.get(version)) is not None:
                self.set(f"set_{version}", value)
        for code in _listed(wanted.get("ignore"), str):
            self.set("ignore", c_string(code))
        for choice in _listed(wanted.get("choose"), int):
            self.set("choose", choice)

    def _describe(self, model: Model) -> int:
        if isinstance(model, (str, os.PathLike)):
            handle = library.onnxmend_model_from_path(c_string(model))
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

    def run(self, job: Any, *models: Model) -> int:
        described = [self._describe(model) for model in models]
        handle = self._own(job(*described, self._options), library.onnxmend_report_free)
        require(handle, library.onnxmend_report_status(handle))
        return handle

    def report(self, handle: int, model: bytes | None = None) -> Report:
        texts = {form.name.lower(): library.onnxmend_report_render(handle, form) for form in Format}
        if None in texts.values():
            raise MemoryError
        return Report({name: text.decode() for name, text in texts.items()}, model)
