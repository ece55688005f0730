"""The entry point, and the ways to export that it tries."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from .._jobs import Options
from .._report import Report
from ._attempt import ExportError, Request, attempt
from ._call import Call
from ._exporter import native_opset, uses_dynamo


def export(
    model: Any,
    args: Any = (),
    f: str | os.PathLike[str] | IO[bytes] | None = None,
    *,
    kwargs: dict[str, Any] | None = None,
    other_args: Iterable[Any] = (),
    keep_locations: bool = False,
    probe: bool = True,
    **options: Any,
) -> Report:
    """Export as torch.onnx.export does, repair the result, and verify it against `model`.

    Keywords in `onnxmend.Options` go to the repair and the rest to PyTorch. `other_args` are more
    examples like `args`, on which the result must match too. `keep_locations` leaves source paths
    and lines in the file. `probe=False` accepts what a file cannot hold: state, dropout, and a
    traced branch on data. Without `f`, the result is the report's `model`.
    Raises ExportError if the result does not load, run and match.
    """
    mend: Any = {name: options.pop(name) for name in Options.__annotations__ if name in options}
    mend["opset"] = mend.get("opset") or options.get("opset_version")
    target = Path(f) if isinstance(f, (str, os.PathLike)) else None
    if target is None:
        options["external_data"] = False
    elif not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: its folder does not exist")
    other_calls = [Call.of(other, None) for other in other_args]
    request = Request(model, args, kwargs, other_calls, target, keep_locations, probe, mend)
    report, remarks = _best_attempt(request, options)
    for remark in remarks:
        warnings.warn(remark, stacklevel=2)
    if f is not None and not isinstance(f, (str, os.PathLike)):
        assert report.model is not None
        f.write(report.model)
    return report


def _best_attempt(request: Request, asked: dict[str, Any]) -> tuple[Report, list[str]]:
    # PyTorch's own conversion to another opset often fails, and loudly.
    options = asked | native_opset(request.model, asked)
    try:
        return attempt(request, options)
    except ExportError as error:
        for other in _other_ways(request.model, asked, options, error.report):
            with suppress(Exception):
                return attempt(replace(request, explains=False), other)
        raise


def _other_ways(
    model: Any, asked: dict[str, Any], tried: dict[str, Any], failure: Report
) -> Iterator[dict[str, Any]]:
    """Options for PyTorch that may avoid the failure."""
    if tried != asked:
        yield asked
    if uses_dynamo(model, asked):
        # The optimizer takes x + 1e-9 for x. A difference without a node is the model's own.
        if "optimize" not in asked and any(place.node for place in failure.differences):
            yield tried | {"optimize": False}
    elif "do_constant_folding" not in asked and any(
        f.code == "frozen-size" for f in failure.faults
    ):
        # Folding keeps only those rows of a table that the example has read.
        yield tried | {"do_constant_folding": False}
