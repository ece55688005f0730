"""Export to a scratch folder, repair and verify there, and only then deliver the result."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import onnx
import torch

from .._jobs import Options, fix
from .._report import Error, Report
from ._call import Arguments, Call
from ._exporter import Exported, run_exporter, uses_dynamo
from ._locations import without_locations
from ._reference import DataSet, Reference


class ExportError(Error):
    """The export could not be made to compute what the model does. Nothing was written."""

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message, report)
        self.report = report

    def __str__(self) -> str:
        # The report was made for a scratch file, which is gone.
        details = str(self.report).replace(f"wrote {self.report.json['output']}: ", "")
        return f"{self.args[0]}; nothing was written\n\n{details}"


def export(
    model: Any,
    args: Any = (),
    f: str | os.PathLike[str] | IO[bytes] | None = None,
    *,
    kwargs: dict[str, Any] | None = None,
    keep_locations: bool = False,
    **options: Any,
) -> Report:
    """Export as torch.onnx.export does, repair the result, and verify it against `model`.

    Keywords in `onnxmend.Options` go to the repair and the rest to PyTorch. `keep_locations`
    leaves source paths and lines in the file. Without `f`, the result is the report's `model`.
    Raises ExportError if the result does not load, run and match.
    """
    mend: Any = {name: options.pop(name) for name in Options.__annotations__ if name in options}
    call = Call.of(args, kwargs)
    target = Path(f) if isinstance(f, (str, os.PathLike)) else None
    if target is None:
        options["external_data"] = False
    elif not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: its folder does not exist")
    # Beside the target, so that delivery is a rename.
    with tempfile.TemporaryDirectory(prefix=".onnxmend-", dir=target and target.parent) as folder:
        scratch = Path(target.parent, Path(folder).name) if target else Path(folder)
        result = scratch / (target.name if target else "model.onnx")
        exported = run_exporter(model, call, result, options)
        # The exporter names its data files after the model, so this move comes second.
        raw = result.rename(scratch / f"{scratch.name}{result.name}")
        data = _candidate_data(model, call, raw, exported, options)
        report = _mend(raw if target else raw.read_bytes(), result if target else None, data, mend)
        raw.unlink()
        report = _as_seen_by_user(report, scratch.name)
        _judge(report, exported)
        if target:
            _deliver(result, target, keep_locations)
            return report
    assert report.model is not None
    encoded = report.model if keep_locations else without_locations(report.model)
    if f is not None and not isinstance(f, (str, os.PathLike)):
        f.write(encoded)
    return replace(report, model=encoded)


def _training_mode(model: Any, options: dict[str, Any]) -> bool | None:
    modes = torch.onnx.TrainingMode
    mode = options.get("training", modes.EVAL)
    return None if uses_dynamo(model, options) or mode == modes.PRESERVE else mode != modes.EVAL


def _candidate_data(
    model: Any, call: Call, path: Path, exported: Exported, options: dict[str, Any]
) -> Iterator[list[DataSet]]:
    """Reference data for each likely pairing of arguments and graph inputs."""
    graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    defaults = {tensor.name for tensor in graph.initializer}
    ports = [port for port in graph.input if port.name not in defaults]
    training, dynamo = _training_mode(model, options), uses_dynamo(model, options)
    guard = exported.program.module() if exported.program else None
    if isinstance(model, torch.export.ExportedProgram):
        call = call if call.args or call.kwargs else Call(*model.example_inputs)
        model, guard = guard, None
    arguments = Arguments(model, call, ports, dynamo)
    for binding in arguments.bindings(options.get("input_names") or ()):
        inputs = dict(zip(binding, ports, strict=True))
        yield Reference(model, training, guard, arguments, inputs, graph.output).data_sets()


def _mend(
    model: Path | bytes, output: Path | None, candidates: Iterator[list[DataSet]], options: Any
) -> Report:
    first = None
    for data in candidates:
        report = fix(model, output, data, **options)
        if report.ok:
            return report
        first = report if first is None else first
    return fix(model, output, verify=True, **options) if first is None else first


def _as_seen_by_user(report: Report, scratch: str) -> Report:
    """Without the scratch folder's name, the paths in the report are the target's."""
    texts = report.renderings.items()
    cleaned = {name: text.replace(f"{scratch}/", "").replace(scratch, "") for name, text in texts}
    return replace(report, renderings=cleaned)


def _judge(report: Report, exported: Exported) -> None:
    if exported.plain_squeeze and not (report.ok and report.matches):
        raise ExportError(
            "PyTorch only exports this model if every squeezed axis has size 1, and that export "
            "does not verify",
            report,
        )
    for claim, problem in (
        (report.loads, "does not load"),
        (report.runs, "does not run"),
        (report.matches, "does not match the PyTorch model"),
        (report.ok, "has faults that could not be repaired"),
    ):
        if claim is False:
            raise ExportError(f"the exported model {problem}", report)
    if report.matches is None:
        warnings.warn("the export was not compared with the PyTorch model", stacklevel=3)
    if report.grade == "guess":
        warnings.warn(f"the export needed a repair that is a guess:\n{report}", stacklevel=3)


def _deliver(result: Path, target: Path, keep_locations: bool) -> None:
    if not keep_locations:
        result.write_bytes(without_locations(result.read_bytes()))
    # The model goes last, so that it never appears without its data.
    for data_file in sorted(set(result.parent.iterdir()) - {result}):
        data_file.replace(target.parent / data_file.name)
    result.replace(target)
