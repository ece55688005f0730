"""Calls torch.onnx.export so that it records source locations, and works around its aborts."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.onnx import _constants, symbolic_helper

from ._call import Call

_SQUEEZE = "aten::squeeze"
_PARAMETERS = inspect.signature(torch.onnx.export).parameters
if "dynamo" not in _PARAMETERS:
    raise ImportError(f"onnxmend.torch needs PyTorch 2.4 or later, not {torch.__version__}")
_OLDEST_DYNAMO, _NEWEST_TRACED = 18, 20  # opsets


@dataclass
class Exported:
    call: Call
    """How the arguments were read."""
    program: Any = None
    """The torch.export program, from the dynamo exporter."""
    plain_squeeze: bool = False
    """It only exported on the assumption that every squeezed axis has size 1."""


def uses_dynamo(model: Any, options: dict[str, Any]) -> bool:
    if isinstance(model, torch.export.ExportedProgram):
        return True
    default = _PARAMETERS["dynamo"].default
    return bool(options.get("dynamo", default and not is_scripted(model)))


def is_scripted(model: Any) -> bool:
    return isinstance(model, (torch.jit.ScriptModule, torch.jit.ScriptFunction))


@contextmanager
def _without_graph_dump() -> Iterator[None]:
    """Only verbose=True records locations, and it also prints the whole graph, from C++."""
    native: Any = torch._C
    was_enabled, enable = native._jit_is_onnx_log_enabled(), native._jit_set_onnx_log_enabled
    enable(False)
    try:
        with mock.patch.object(native, "_jit_set_onnx_log_enabled"):
            yield
    finally:
        enable(was_enabled)


def _plain_squeeze(context: object, value: Any, dim: Any = None) -> Any:
    graph: Any = context  # PyTorch 2.4 needs a class as the first annotation
    helper: Any = symbolic_helper
    if dim is None:
        return graph.op("Squeeze", value)
    axis = helper._get_const(dim, "i", "dim")
    if helper._get_tensor_dim_size(value, axis) not in (None, 1):
        return value
    return helper._squeeze_helper(graph, value, [axis])


def _custom_squeeze(opset: int) -> Any:
    """The user's own translation of squeeze for this opset, which no public function tells."""
    try:
        from torch.onnx._internal.torchscript_exporter.registration import registry
    except ImportError:  # before torch 2.9
        from torch.onnx._internal.registration import registry  # type: ignore
    group = registry.get_function_group(_SQUEEZE)
    return group.get(opset) if group and group._functions.overridden(opset) else None


@contextmanager
def _squeezing_plainly(opset: int) -> Iterator[None]:
    """The exporter makes an If of a dynamic squeeze, and then knows no rank after it."""
    custom = _custom_squeeze(opset)
    exporter: Any = torch.onnx
    exporter.register_custom_op_symbolic(_SQUEEZE, _plain_squeeze, opset)
    try:
        yield
    finally:
        exporter.unregister_custom_op_symbolic(_SQUEEZE, opset)
        if custom:
            exporter.register_custom_op_symbolic(_SQUEEZE, custom, opset)


def _call_exporter(model: Any, call: Call, path: Path, options: dict[str, Any]) -> Any:
    fresh = call.copy()
    if "kwargs" not in _PARAMETERS:  # PyTorch 2.4, which also decides by size where weights go
        options = {name: value for name, value in options.items() if name != "external_data"}
    elif fresh.kwargs:
        return torch.onnx.export(model, fresh.args, str(path), kwargs=fresh.kwargs, **options)
    # Without keywords after it, a dict in last place would be taken for them.
    needs_keywords = fresh.kwargs or (fresh.args and isinstance(fresh.args[-1], dict))
    args = (*fresh.args, fresh.kwargs) if needs_keywords else fresh.args
    return torch.onnx.export(model, args, str(path), **options)


def _run_dynamo(model: Any, call: Call, path: Path, options: dict[str, Any]) -> Exported:
    verbose = bool(options.get("verbose"))
    program = _call_exporter(model, call, path, options | {"dynamo": True, "verbose": verbose})
    return Exported(call, getattr(program, "exported_program", None))


def _run_torchscript(model: Any, call: Call, path: Path, options: dict[str, Any]) -> Exported:
    with nullcontext() if options.get("verbose") else _without_graph_dump():
        options = options | {"dynamo": False, "verbose": True}
        try:
            _call_exporter(model, call, path, options)
            return Exported(call)
        except RuntimeError as abort:
            if "unknown rank" not in str(abort):
                raise
            try:
                opset = options.get("opset_version") or _constants.ONNX_DEFAULT_OPSET
                with _squeezing_plainly(opset):
                    _call_exporter(model, call, path, options)
            except RuntimeError:
                raise abort from None
            return Exported(call, plain_squeeze=True)


def _run_torchscript_at_any_opset(
    model: Any, call: Call, path: Path, options: dict[str, Any]
) -> Exported:
    """Where the exporter lacks an operator at the wanted opset, the library lowers a later one."""
    try:
        return _run_torchscript(model, call, path, options)
    except RuntimeError as refusal:
        wanted = options.get("opset_version") or _NEWEST_TRACED
        if wanted >= _NEWEST_TRACED or "opset" not in str(refusal).lower():
            raise
        named = re.search(r"was added in version (\d+)", str(refusal))
        later = options | {
            "opset_version": max(int(named[1]), wanted + 1) if named else _NEWEST_TRACED
        }
    return _run_torchscript_at_any_opset(model, call, path, later)


def native_opset(model: Any, options: dict[str, Any]) -> dict[str, int]:
    """The option for the nearest opset that the exporter writes without converting."""
    if not (wanted := options.get("opset_version")):
        return {}
    dynamo = uses_dynamo(model, options)
    return {"opset_version": max(wanted, _OLDEST_DYNAMO) if dynamo else min(wanted, _NEWEST_TRACED)}


def run_exporter(
    model: Any, args: Any, kwargs: dict[str, Any] | None, path: Path, options: dict[str, Any]
) -> Exported:
    dynamo = uses_dynamo(model, options)
    run = _run_dynamo if dynamo else _run_torchscript_at_any_opset
    if not isinstance(args, list):
        return run(model, Call.of(args, kwargs), path, options)
    # Tracing takes a list as one argument. It is also an easy slip for a tuple of them.
    calls = [Call.of(args, kwargs), Call.of(tuple(args), kwargs)]
    likely, other = reversed(calls) if dynamo else calls
    try:
        return run(model, likely, path, options)
    except Exception:
        with suppress(Exception):
            return run(model, other, path, options)
        raise
