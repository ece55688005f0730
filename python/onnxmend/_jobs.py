"""check, fix, verify and diff."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING

from ._native import Switch, library
from ._report import Report
from ._running import Job, Options, c_string, require

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._running import Data, Model, PathLike


__all__ = ["Options", "check", "diff", "fix", "verify"]


def check(model: Model, **options: Unpack[Options]) -> Report:
    """Find every fault in a path, bytes or ModelProto, with the repair that `fix` would make."""
    return Job(options).perform(lambda job: job.report(job.run(library.onnxmend_check, model)))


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

    def work(job: Job) -> Report:
        job.set("set_switch", Switch.VERIFY, verify)
        handle = job.run(library.onnxmend_fix, model)
        if output is not None:
            require(handle, library.onnxmend_report_write(handle, c_string(output)))
            return job.report(handle)
        start, size = ctypes.c_void_p(), ctypes.c_size_t()
        require(handle, library.onnxmend_report_bytes(handle, start, size))
        return job.report(handle, ctypes.string_at(start, size.value))

    return Job(options, data).perform(work)


def verify(model: Model, data: Data | None = None, **options: Unpack[Options]) -> Report:
    """Load and run the model, as it is, in ONNX Runtime, and compare its outputs with `data`.

    `data` is a dict of arrays by input and output name, a path as for --data, or a list of those.
    """
    return Job(options, data).perform(
        lambda job: job.report(job.run(library.onnxmend_verify, model))
    )


def diff(
    model: Model, reference: Model, data: Data | None = None, **options: Unpack[Options]
) -> Report:
    """Find where `model` starts to compute something else than `reference`.

    The report's `differences` are the causes. `data` is as for `verify`; inputs are enough, and
    without it they are made up.
    """
    return Job(options, data).perform(
        lambda job: job.report(job.run(library.onnxmend_diff, model, reference))
    )
