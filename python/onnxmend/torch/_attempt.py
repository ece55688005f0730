"""One try: export to a scratch folder, repair and verify there, and only then deliver."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch

from .._jobs import Options, fix
from .._report import Error, Report
from . import _graph
from ._axes import Axes, joined, limits_sizes, lost_axes
from ._call import Arguments, Call
from ._differences import Difference
from ._eager import Eager, in_mode
from ._examination import Circumstances, Examination, training_differences
from ._exporter import Exported, is_scripted, run_exporter, uses_dynamo
from ._locations import remove_locations
from ._reference import Reference
from ._variants import Variants

_LOWEST_OPSET = 9  # that the library converts to


class ExportError(Error):
    """The export could not be made to compute what the model does. Nothing was written."""

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message, report)
        self.report = report

    def __str__(self) -> str:
        # The report was made for a scratch file, which is gone.
        details = str(self.report).replace(f"wrote {self.report.json['output']}: ", "")
        return f"{self.args[0]}; nothing was written\n\n{details}"


@dataclass(frozen=True)
class Request:
    """The arguments of `export`, but for PyTorch's options."""

    model: Any
    args: Any
    kwargs: dict[str, Any] | None
    other_calls: list[Call]
    target: Path | None
    keep_locations: bool
    probe: bool
    mend: Options
    explains: bool = True
    """Whether to look for the place where a failure starts."""


@dataclass
class _Plan:
    """What to hold the export against, and which of its axes to make dynamic."""

    examination: Examination | None = None
    restored: Axes = field(default_factory=Axes)
    left_fixed: Axes = field(default_factory=Axes)


def attempt(request: Request, options: dict[str, Any]) -> tuple[Report, list[str]]:
    """Export with these options for PyTorch. Gives the report, and what to warn of."""
    model, target = request.model, request.target
    # Beside the target, so that delivery is a rename.
    with TemporaryDirectory(prefix=".onnxmend-", dir=target and target.parent) as folder:
        scratch = Path(target.parent, Path(folder).name) if target else Path(folder)
        result = scratch / (target.name if target else "model.onnx")
        # The data file of weights that will be converted must leave its name to theirs.
        first = scratch / f"{result.name}.float32" if request.mend.get("half") else result
        training = _training_mode(model, options)
        with in_mode(model, training) as switched:
            exported = run_exporter(model, request.args, request.kwargs, first, options)
        # The exporter names its data files after the model, so this move comes second.
        raw = first.rename(scratch / f"{scratch.name}{result.name}")
        unasked = switched and "training" not in options
        stated = training_differences(model, exported.call) if unasked else []
        with in_mode(model, training):
            plans = _plans(request, exported, _graph.load(raw), options)
            job = _Repair(raw if target else raw.read_bytes(), target and result, request)
            report, plan = job.run(plans, stated)
        report = _as_seen_by_user(report, scratch.name)
        _judge(report, exported)
        written = _graph.load(result) if target else report.to_proto()
        _require_opset(report, written, request.mend.get("opset"))
        if not request.keep_locations:
            remove_locations(written)
        if target:
            _deliver(written, result, target)
        else:
            report = replace(report, model=written.SerializeToString())
    return report, list(_remarks(report, plan, stated))


def _training_mode(model: Any, options: dict[str, Any]) -> bool | None:
    """Left in training mode, the dynamo exporter writes a mix of both modes."""
    modes = torch.onnx.TrainingMode
    mode = options.get("training", modes.EVAL)
    return None if mode == modes.PRESERVE else mode != modes.EVAL


def _plans(
    request: Request, exported: Exported, written: onnx.ModelProto, options: dict[str, Any]
) -> Iterator[_Plan]:
    """For each likely pairing of arguments and graph inputs."""
    model, call, ports = request.model, exported.call, _graph.required_inputs(written)
    dynamo, dynamic = uses_dynamo(model, options), request.mend.get("dynamic") or {}
    given = Circumstances(
        request.probe,
        traced=not dynamo and not is_scripted(model),
        training=getattr(model, "training", False),
        random_graph=_graph.draws_random_numbers(written),
        other_calls=request.other_calls,
    )
    guard = None
    if isinstance(model, torch.export.ExportedProgram):
        call = call if call.args or call.kwargs else Call(*model.example_inputs)
        model = model.module()
    elif exported.program and limits_sizes(options):
        # Otherwise it would only hide the sizes that PyTorch ruled out, and the file takes.
        guard = Eager(exported.program.module())
    arguments = Arguments(model, call, ports, dynamo)

    def examine(inputs: dict[int, onnx.ValueInfoProto], added: Axes) -> Examination:
        outputs = written.graph.output
        reference = Reference(Eager(model), None if added else guard, arguments, inputs, outputs)
        return Examination(reference, Variants(arguments.values, inputs, added), given)

    for binding in arguments.bindings(options.get("input_names") or ()):
        inputs = dict(zip(binding, ports, strict=True))
        lost = lost_axes(arguments, inputs, options)
        if lost and (examination := examine(inputs, joined(dynamic, lost))).has_resized(lost):
            yield _Plan(examination, restored=lost)
        yield _Plan(examine(inputs, joined(dynamic, {})), left_fixed=lost)


@dataclass
class _Repair:
    model: Path | bytes
    output: Path | None
    request: Request

    def run(self, plans: Iterator[_Plan], stated: list[Difference]) -> tuple[Report, _Plan]:
        """The first success, or else the first failure with the place where it starts."""
        first = None
        for plan in plans:
            assert plan.examination
            report = self._fix(plan, plan.examination.data_sets(stated))
            if report.ok:
                return report, plan
            first = first or (None if plan.restored else (report, plan))
        if first is None:
            return self._fix(_Plan(), []), _Plan()
        report, plan = first
        failed = report.json["verification"].get("failed_data_set")
        if failed and plan.examination and self.request.explains:
            report = self._fix(plan, plan.examination.explaining(failed - 1))
        return report, plan

    def _fix(self, plan: _Plan, data: list[Any]) -> Report:
        options = self.request.mend.copy()
        if (options.get("opset") or 0) < _LOWEST_OPSET:  # tracing itself goes down to 7
            options["opset"] = None
        options["dynamic"] = joined(options.get("dynamic") or {}, plan.restored)
        return fix(self.model, self.output, data, verify=True, **options)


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


def _require_opset(report: Report, written: onnx.ModelProto, wanted: int | None) -> None:
    if wanted and (opset := _graph.opset_of(written)) != wanted:
        raise ExportError(f"the exported model has opset {opset}, and not {wanted}", report)


def _remarks(report: Report, plan: _Plan, stated: list[Difference]) -> Iterator[str]:
    examination = plan.examination
    places = {difference.message: difference.location for difference in report.differences}
    for difference in stated + (examination.remarks if examination else []):
        place = places.get(difference.reason)
        yield f"{place}: {difference.reason}" if place else difference.reason
    if report.matches is None:
        yield "the export was not compared with the PyTorch model"
    elif examination and examination.lacks_other_sizes:
        yield (
            "the export was compared only at the example's sizes: the model, or the ranges of "
            "its dynamic axes, refused every other size that was tried"
        )
    for name, axes in plan.left_fixed.items():
        listed = ", ".join(map(repr, axes.values()))
        yield f"the export fixes {listed} of input {name!r}, and could not be made to take others"
    if report.grade == "guess":
        yield f"the export needed a repair that is a guess:\n{report}"


def _deliver(written: onnx.ModelProto, result: Path, target: Path) -> None:
    result.write_bytes(written.SerializeToString())
    # The model goes last, so that it never appears without its data.
    for name in sorted(_graph.data_files(written)):
        (result.parent / name).replace(target.parent / name)
    result.replace(target)
