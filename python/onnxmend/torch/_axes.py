"""The dynamic axes that the caller asked of PyTorch, which its dynamo exporter may not deliver."""

from collections.abc import Iterator, Mapping
from typing import Any

import onnx
import torch
from torch.utils import _pytree as pytree

from ._call import Arguments, content_type

Axes = dict[str, dict[int, str]]
"""By input and axis, the size's name."""

_UNBOUNDED = 1 << 62


def _leaf_specs(value: Any, spec: Any) -> Iterator[Any]:
    """The part of `dynamic_shapes` for each leaf of the value."""
    if isinstance(value, torch.Tensor):
        yield spec
    elif type(value) in (list, tuple) and isinstance(spec, (list, tuple)):
        for index, item in enumerate(value):
            yield from _leaf_specs(item, spec[index] if index < len(spec) else None)
    elif type(value) is dict and isinstance(spec, dict):
        for key, item in value.items():
            yield from _leaf_specs(item, spec.get(key))
    else:
        yield from (None for _ in pytree.tree_leaves(value))


def _named_sizes(spec: Any) -> dict[int, str]:
    """Without hints such as Dim.AUTO, and sizes that follow from others."""
    sizes = spec.items() if isinstance(spec, dict) else enumerate(spec or ())
    names = {axis: getattr(size, "__name__", size) for axis, size in sizes}
    return {
        axis: name for axis, name in names.items() if isinstance(name, str) and name.isidentifier()
    }


def _asked(
    arguments: Arguments, inputs: Mapping[int, onnx.ValueInfoProto], options: dict[str, Any]
) -> Axes:
    if not (shapes := options.get("dynamic_shapes")):
        return {
            name: axes if isinstance(axes, dict) else {axis: f"{name}_{axis}" for axis in axes}
            for name, axes in (options.get("dynamic_axes") or {}).items()
        }
    names, values = zip(*arguments.by_parameter, strict=True)
    listed = [shapes.get(name) for name in names] if isinstance(shapes, dict) else shapes
    specs = dict(enumerate(_leaf_specs(values, listed)))
    return {port.name: _named_sizes(specs.get(index)) for index, port in inputs.items()}


def lost_axes(
    arguments: Arguments, inputs: Mapping[int, onnx.ValueInfoProto], options: dict[str, Any]
) -> Axes:
    """Those that were asked for, and have a fixed size in the graph's `inputs`."""
    asked, lost = _asked(arguments, inputs, options), Axes()
    for port in inputs.values():
        dims, names = content_type(port).tensor_type.shape.dim, asked.get(port.name, {})
        for axis, dim in enumerate(dims):
            if dim.HasField("dim_value") and (name := names.get(axis, names.get(axis - len(dims)))):
                lost.setdefault(port.name, {})[axis] = name
    return lost


def joined(first: Mapping[str, Mapping[int, str]], second: Axes) -> Axes:
    return {name: {**second.get(name, {}), **first.get(name, {})} for name in {**first, **second}}


def limits_sizes(options: dict[str, Any]) -> bool:
    """Whether the caller has ruled sizes out, or left that to PyTorch."""

    def is_limited(size: Any) -> bool:
        least, most = getattr(size, "min", None), getattr(size, "max", None)
        is_free = not hasattr(size, "root") and "AUTO" not in repr(size)
        return not is_free or (least or 0) > 2 or (most is not None and most < _UNBOUNDED)

    return any(map(is_limited, pytree.tree_leaves(options.get("dynamic_shapes"))))
