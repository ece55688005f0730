"""The arguments of a model as a flat list of values, and which graph input each one became."""

import inspect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import torch
from torch.utils import _pytree as pytree

_MOST_BINDINGS, _MOST_COMBINATIONS = 8, 10_000
_ONNX_NAMES = {"FLOAT32": "FLOAT", "FLOAT64": "DOUBLE"}


@dataclass(frozen=True)
class Call:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @staticmethod
    def of(args: Any, kwargs: dict[str, Any] | None) -> "Call":
        """Read the arguments as torch.onnx.export does: a dict in last place holds keywords."""
        args = args if isinstance(args, tuple) else (args,)
        if not kwargs and args and isinstance(args[-1], dict):
            return Call(args[:-1], dict(args[-1]))
        return Call(tuple(args), dict(kwargs or {}))

    def apply(self, model: Any) -> Any:
        return model(*self.args, **self.kwargs)

    def with_tensors(self, tensors: Iterable[torch.Tensor]) -> "Call":
        others = iter(tensors)
        parts = (self.args, self.kwargs)
        return Call(*pytree.tree_map_only(torch.Tensor, lambda _: next(others), parts))

    def copy(self) -> "Call":
        """Models may write to their arguments."""
        return Call(*pytree.tree_map_only(torch.Tensor, _clone, (self.args, self.kwargs)))


def _clone(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone()


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_flatten(tree)[0] if isinstance(leaf, torch.Tensor)]


def is_plain(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested and not tensor.is_quantized


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """PyTorch has almost no operators for float8."""
    return tensor.float() if tensor.is_floating_point() and tensor.element_size() == 1 else tensor


def same(first: Any, second: Any, exactly: bool = False) -> bool:
    pair = pytree.tree_map_only(torch.Tensor, widened, (first, second))
    tolerance = 0 if exactly else None
    try:
        torch.testing.assert_close(*pair, rtol=tolerance, atol=tolerance, equal_nan=True)
    except AssertionError:
        return False
    except TypeError:  # such as strings, which are no outputs of a graph
        pass
    return True


def content_type(port: onnx.ValueInfoProto) -> onnx.TypeProto:
    return port.type.optional_type.elem_type if is_optional(port) else port.type


def is_optional(port: onnx.ValueInfoProto) -> bool:
    return bool(port.type.HasField("optional_type"))


def is_sequence(port: onnx.ValueInfoProto) -> bool:
    return bool(content_type(port).HasField("sequence_type"))


def flatten(tree: Any, ports: Sequence[onnx.ValueInfoProto]) -> tuple[list[Any], Any]:
    """Scripting keeps lists, as sequences; the other ways to export take them apart."""
    keep_lists = any(is_sequence(port) for port in ports)
    return pytree.tree_flatten(tree, lambda node: keep_lists and isinstance(node, list))


def _signature(model: Any) -> list[tuple[str, Any]]:
    """The names and defaults of the parameters that can be passed by keyword."""
    function = getattr(model, "forward", model)
    if schema := getattr(function, "schema", None):
        return [
            (item.name, item.default_value if item.has_default_value() else inspect.Parameter.empty)
            for item in schema.arguments
            if item.name != "self"
        ]
    parameters = inspect.signature(function).parameters.values()
    return [
        (p.name, p.default) for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]


def as_exported(value: Any) -> Any:
    """The dynamo exporter gives a complex tensor a last axis of two floats."""
    is_complex = isinstance(value, torch.Tensor) and value.is_complex()
    return torch.view_as_real(value.resolve_conj()) if is_complex else value


def elem_type(tensor: torch.Tensor) -> int:
    """ONNX's number for the tensor's type, or 0 if it has none."""
    name = str(tensor.dtype).removeprefix("torch.").replace("_", "").upper()
    return int(getattr(onnx.TensorProto, _ONNX_NAMES.get(name, name), 0))


def _fits(value: Any, port: onnx.ValueInfoProto) -> bool:
    if value is None:
        return is_optional(port)
    if is_sequence(port) or isinstance(value, list):
        return is_sequence(port) and isinstance(value, list)
    declared = content_type(port).tensor_type
    if not isinstance(value, torch.Tensor):
        return isinstance(value, (bool, int, float)) and not declared.shape.dim
    if declared.elem_type and declared.elem_type != elem_type(value):
        return False
    dims = declared.shape.dim
    return not declared.HasField("shape") or (
        len(dims) == value.dim()
        and all(not d.dim_value or d.dim_value == n for d, n in zip(dims, value.shape, strict=True))
    )


class Arguments:
    """The values in a call, in the order in which the exporters number them."""

    def __init__(
        self, model: Any, call: Call, ports: Sequence[onnx.ValueInfoProto], dynamo: bool
    ) -> None:
        signature = _signature(model)
        # The TorchScript exporter sorts keywords, and makes inputs of default values too.
        keywords = {
            name: call.kwargs.get(name, default)
            for name, default in ([] if dynamo else signature[len(call.args) :])
            if name in call.kwargs or isinstance(default, (bool, int, float, type(None)))
        } | call.kwargs
        self._ports, self._keywords = ports, keywords
        self.values, self._structure = flatten((call.args, keywords), ports)
        names = [name for name, _ in signature[: len(call.args)]]
        names += [""] * (len(call.args) - len(names)) + list(keywords)
        self.by_parameter = list(zip(names, (*call.args, *keywords.values()), strict=True))
        self._parameters = [
            name for name, argument in self.by_parameter for _ in flatten(argument, ports)[0]
        ]

    def call_with(self, values: list[Any]) -> Call:
        return Call(*pytree.tree_unflatten(values, self._structure))

    def values_of(self, call: Call) -> list[Any]:
        """Those of another call, whose keywords default to the example's."""
        values, structure = flatten((call.args, self._keywords | call.kwargs), self._ports)
        if structure != self._structure:
            raise ValueError("each of other_args must hold the same kinds of arguments as args")
        return values

    def bindings(self, input_names: Sequence[str]) -> list[tuple[int, ...]]:
        """The ways to give each graph input a value, by index, likeliest first.

        Exporters keep the order but drop unused inputs, so more than one way may fit.
        """
        present = [index for index, value in enumerate(self.values) if value is not None]
        given = dict(zip(present, input_names, strict=False))

        def evidence(binding: tuple[int, ...]) -> int:
            return sum(
                2 * (given.get(index) == port.name)
                + (self._parameters[index] == re.sub(r"\.\d+$", "", port.name))
                + isinstance(self.values[index], torch.Tensor)
                for index, port in zip(binding, self._ports, strict=True)
            )

        fitting = itertools.islice(self._extend(()), _MOST_COMBINATIONS)
        ranked = sorted(fitting, key=evidence, reverse=True)[:_MOST_BINDINGS]
        if not ranked and len(present) == len(self._ports):
            # The exporter has mistyped an input, and verifying will say which.
            return [tuple(present)]
        return [binding for binding in ranked if evidence(binding) == evidence(ranked[0])]

    def _extend(self, binding: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        left = len(self._ports) - len(binding)
        if not left:
            yield binding
            return
        for index in range(binding[-1] + 1 if binding else 0, len(self.values) - left + 1):
            if _fits(as_exported(self.values[index]), self._ports[len(binding)]):
                completions = self._extend((*binding, index))
                first = next(completions, None)
                if first is None:  # a later start leaves even less room
                    return
                yield first
                yield from completions
