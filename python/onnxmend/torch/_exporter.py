"""Calls torch.onnx.export so that it records source locations, and works around its aborts."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.onnx import _constants, symbolic_helper

from ._call import Call

_SQUEEZE = "aten::squeeze"


@dataclass
class Exported:
    program: Any = None
    """The torch.export program, from the dynamo exporter."""
    plain_squeeze: bool = False
    """It only exported on the assumption that every squeezed axis has size 1."""


def uses_dynamo(model: Any, options: dict[str, Any]) -> bool:
    if isinstance(model, torch.export.ExportedProgram):
        return True
    default = inspect.signature(torch.onnx.export).parameters["dynamo"].default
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


def _plain_squeeze(graph: Any, value: Any, dim: Any = None) -> Any:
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
    # Without keywords after it, a dict in last place would be taken for them.
    ends_in_dict = not fresh.kwargs and fresh.args and isinstance(fresh.args[-1], dict)
    args = (*fresh.args, {}) if ends_in_dict else fresh.args
    return torch.onnx.export(model, args, str(path), kwargs=fresh.kwargs or None, **options)


def run_exporter(model: Any, call: Call, path: Path, options: dict[str, Any]) -> Exported:
    verbose = bool(options.get("verbose"))
    if uses_dynamo(model, options):
        program = _call_exporter(model, call, path, options | {"dynamo": True, "verbose": verbose})
        return Exported(program.exported_program)
    options = options | {"dynamo": False, "verbose": True}
    with nullcontext() if verbose else _without_graph_dump():
        try:
            _call_exporter(model, call, path, options)
            return Exported()
        except RuntimeError as abort:
            if "unknown rank" not in str(abort):
                raise
            try:
                opset = options.get("opset_version") or _constants.ONNX_DEFAULT_OPSET
                with _squeezing_plainly(opset):
                    _call_exporter(model, call, path, options)
            except RuntimeError:
                raise abort from None
            return Exported(plain_squeeze=True)
