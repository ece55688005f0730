"""Export to a scratch folder, repair and verify there, and only then deliver the result."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import onnx
import torch

from .._jobs import Options, fix
from .._report import Error, Report
from . import _graph
from ._call import Arguments, Call
from ._differences import Difference
from ._eager import Eager, in_mode
from ._examination import Circumstances, Examination, training_difference
from ._exporter import Exported, is_scripted, run_exporter, uses_dynamo
from ._locations import without_locations
from ._reference import Reference
from ._variants import Variants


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
    probe: bool = True,
    **options: Any,
) -> Report:
    """Export as torch.onnx.export does, repair the result, and verify it against `model`.

    Keywords in `onnxmend.Options` go to the repair and the rest to PyTorch. `keep_locations`
    leaves source paths and lines in the file. `probe=False` accepts what a file cannot hold:
    state, dropout, and a traced branch on data. Without `f`, the result is the report's `model`.
    Raises ExportError if the result does not load, run and match.
    """
    mend: Any = {name: options.pop(name) for name in Options.__annotations__ if name in options}
    target = Path(f) if isinstance(f, (str, os.PathLike)) else None
    if target is None:
        options["external_data"] = False
    elif not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: its folder does not exist")
    # Beside the target, so that delivery is a rename.
    with tempfile.TemporaryDirectory(prefix=".onnxmend-", dir=target and target.parent) as folder:
        scratch = Path(target.parent, Path(folder).name) if target else Path(folder)
        result = scratch / (target.name if target else "model.onnx")
        training = _training_mode(model, options)
        with in_mode(model, training) as switched:
            exported = run_exporter(model, args, kwargs, result, options)
        # The exporter names its data files after the model, so this move comes second.
        raw = result.rename(scratch / f"{scratch.name}{result.name}")
        unasked = switched and "training" not in options
        difference = training_difference(model, exported.call) if unasked else None
        stated: list[bytes] = []
        with in_mode(model, training):
            examinations = _examinations(model, exported, _graph.load(raw), options, mend, probe)
            job = _Repair(raw if target else raw.read_bytes(), target and result, stated, mend)
            report, examination = job.run(examinations)
        raw.unlink()
        report = _as_seen_by_user(report, scratch.name)
        _judge(report, exported)
        _require_opset(report, result, mend.get("opset") or options.get("opset_version"))
        for remark in _remarks(report, examination, difference):
            warnings.warn(remark, stacklevel=2)
        if target:
            _deliver(result, target, keep_locations)
            return report
    assert report.model is not None
    encoded = report.model if keep_locations else without_locations(report.model)
    if f is not None and not isinstance(f, (str, os.PathLike)):
        f.write(encoded)
    return replace(report, model=encoded)


def _training_mode(model: Any, options: dict[str, Any]) -> bool | None:
    """Left in training mode, the dynamo exporter writes a mix of both modes."""
    modes = torch.onnx.TrainingMode
    mode = options.get("training", modes.EVAL)
    return None if mode == modes.PRESERVE else mode != modes.EVAL


def _examinations(
    model: Any,
    exported: Exported,
    written: onnx.ModelProto,
    options: dict[str, Any],
    mend: Options,
    probe: bool,
) -> Iterator[Examination]:
    """One for each likely pairing of arguments and graph inputs."""
    ports, call, dynamo = (
        _graph.required_inputs(written),
        exported.call,
        uses_dynamo(model, options),
    )
    given = Circumstances(
        probe,
        traced=not dynamo and not is_scripted(model),
        training=_training_mode(model, options) is not False,
        random_graph=_graph.draws_random_numbers(written),
    )
    guard = exported.program.module() if exported.program else None
    if isinstance(model, torch.export.ExportedProgram):
        call = call if call.args or call.kwargs else Call(*model.example_inputs)
        model, guard = guard, None
    arguments = Arguments(model, call, ports, dynamo)
    for binding in arguments.bindings(options.get("input_names") or ()):
        inputs = dict(zip(binding, ports, strict=True))
        eager, outputs = Eager(model), written.graph.output
        reference = Reference(eager, guard and Eager(guard), arguments, inputs, outputs)
        variants = Variants(arguments.values, inputs, mend.get("dynamic") or {})
        yield Examination(reference, variants, given)


@dataclass
class _Repair:
    model: Path | bytes
    output: Path | None
    recordings: list[bytes]
    options: Options

    def run(self, examinations: Iterable[Examination]) -> tuple[Report, Examination | None]:
        """The first success, or else the first failure with the place where it starts."""
        first = None
        for examination in examinations:
            report = self._fix(examination.data_sets())
            if report.ok:
                return report, examination
            first = first or (report, examination)
        if first is None:
            return self._fix([]), None
        report, examination = first
        failed = report.json["verification"].get("failed_data_set")
        if failed and (recording := examination.recording(failed - 1)):
            report = self._fix([*examination.data_sets(), recording])
        return report, examination

    def _fix(self, data: list[Any]) -> Report:
        return fix(self.model, self.output, data + self.recordings, verify=True, **self.options)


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


def _require_opset(report: Report, result: Path, wanted: int | None) -> None:
    written = report.to_proto() if report.model else _graph.load(result)
    if wanted and (opset := _graph.opset_of(written)) != wanted:
        raise ExportError(f"the exported model has opset {opset}, and not {wanted}", report)


def _remarks(
    report: Report, examination: Examination | None, difference: Difference | None
) -> Iterator[str]:
    if difference:
        yield difference.reason
    if examination and examination.random_outputs:
        names = ", ".join(examination.random_outputs)
        yield f"not compared, since they differ from call to call: {names}"
    if report.matches is None:
        yield "the export was not compared with the PyTorch model"
    elif examination and examination.lacks_other_sizes:
        yield (
            "the export was compared only at the example's sizes: the model, or the ranges of "
            "its dynamic axes, refused every other size that was tried"
        )
    if report.grade == "guess":
        yield f"the export needed a repair that is a guess:\n{report}"


def _deliver(result: Path, target: Path, keep_locations: bool) -> None:
    if not keep_locations:
        result.write_bytes(without_locations(result.read_bytes()))
    # The model goes last, so that it never appears without its data.
    for data_file in sorted(set(result.parent.iterdir()) - {result}):
        data_file.replace(target.parent / data_file.name)
    result.replace(target)
