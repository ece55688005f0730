"""Reference data from the eager model: on the example, on other values, and at other sizes."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import torch

from ._call import Arguments, Call, as_exported, content_type, flatten, is_optional, is_sequence

_MOST_RESIZED = 3
_FEW_ELEMENTS = 4

DataSet = dict[str, Any]


@contextmanager
def _undisturbed(model: Any, training: bool | None) -> Iterator[None]:
    """Run in the exported mode, and leave modes, buffers and random state as they were."""
    modules = list(model.modules()) if isinstance(model, torch.nn.Module) else []
    modes = [(module, module.training) for module in modules if hasattr(module, "training")]
    buffers = [(buffer, buffer.clone()) for buffer in model.buffers()] if modules else []
    try:
        for module, mode in modes:
            module.training = mode if training is None else training
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for module, mode in modes:
            module.training = mode
        with torch.no_grad():
            for buffer, saved in buffers:
                if not _same(buffer, saved):
                    buffer.copy_(saved)


def _same(first: Any, second: Any) -> bool:
    try:
        torch.testing.assert_close(first, second, equal_nan=True)
    except AssertionError:
        return False
    return True


def _as_value(value: Any, port: onnx.ValueInfoProto) -> Any:
    """A Python number has no width of its own, so it takes the port's if that is of its kind."""
    if not isinstance(value, (bool, int, float)):
        return as_exported(value)
    elem = content_type(port).tensor_type.elem_type
    declared = onnx.helper.tensor_dtype_to_np_dtype(elem) if elem else None
    natural = np.asarray(value)
    fitting = declared is not None and np.can_cast(natural.dtype, declared, "same_kind")
    return natural.astype(declared) if fitting and natural.dtype.kind == "f" else natural


def _resizings(sizes: Sequence[int]) -> Iterator[dict[int, int]]:
    """Odd sizes first; then multiples, for models that split an axis evenly."""
    odd = {size: size + 1 + size % 2 for size in sizes}
    yield odd
    yield {size: 3 * size for size in sizes}
    yield from ({size: odd[size] + 2} for size in sizes)
    yield {size: 2 * size for size in sizes}
    yield from ({size: 2 * size} for size in sizes if len(sizes) > 1)
    yield from ({size: size // 2} for size in sizes if size > 3)


@dataclass
class Reference:
    model: Any
    training: bool | None
    """The mode to run in; None for the model's own."""
    guard: Any
    """Raises on sizes that the export does not promise to take. May be None."""
    arguments: Arguments
    inputs: Mapping[int, onnx.ValueInfoProto]
    """The graph's inputs, by the index of their value."""
    outputs: Sequence[onnx.ValueInfoProto]

    def data_sets(self) -> list[DataSet]:
        with torch.random.fork_rng(devices=[]):
            example = self._record(self.arguments.values)
            again = self._record(self.arguments.values)
            sets = [example, *self._further_sets()]
        random = [port.name for port in self.outputs if port.name in example]
        random = [name for name in random if not _same(example[name], again[name])]
        if random:
            warnings.warn(
                f"not compared, since they differ from call to call: {', '.join(random)}",
                stacklevel=5,
            )
        return [{name: v for name, v in data.items() if name not in random} for data in sets]

    def _run(self, function: Any, call: Call) -> Any:
        with _undisturbed(function, self.training):
            fresh = call.copy()
            result = function(*fresh.args, **fresh.kwargs)
            # An output may be a view of a buffer that is about to be restored.
            return Call((result,), {}).copy().args[0]

    def _record(self, values: list[Any]) -> DataSet:
        data = {port.name: _as_value(values[index], port) for index, port in self.inputs.items()}
        results = flatten(self._run(self.model, self.arguments.call_with(values)), self.outputs)[0]
        kinds = (torch.Tensor, list, bool, int, float)
        optional = any(is_optional(port) for port in self.outputs)
        for kept in (
            [r for r in results if isinstance(r, kinds) or (r is None and optional)],
            [r for r in results if isinstance(r, (torch.Tensor, list))],
        ):
            if len(kept) == len(self.outputs):
                pairs = zip(self.outputs, kept, strict=True)
                return {port.name: _as_value(result, port) for port, result in pairs} | data
        return data

    def _dynamic_axes(self, index: int) -> list[int]:
        port = self.inputs[index]
        if is_sequence(port) or not isinstance(self.arguments.values[index], torch.Tensor):
            return []
        dims = content_type(port).tensor_type.shape.dim
        return [axis for axis, dim in enumerate(dims) if not dim.HasField("dim_value")]

    def _varied(self, sizes: Mapping[int, int], seed: int) -> list[Any]:
        """Axes of one size may have to agree, so `sizes` maps each old size to a new one."""
        generator = torch.Generator().manual_seed(seed)
        values = list(self.arguments.values)
        for index in self.inputs:
            value = values[index]
            if not isinstance(value, torch.Tensor):
                continue
            for axis in self._dynamic_axes(index):
                if (old := value.shape[axis]) in sizes:
                    # Repeating the example keeps indices and masks valid.
                    repeats = torch.arange(sizes[old], device=value.device) % old
                    value = value.index_select(axis, repeats)
            # A few floats may be sizes or settings, and zeros and ones a mask.
            is_mask = "mask" in self.inputs[index].name
            if value.is_floating_point() and value.numel() > _FEW_ELEMENTS and not is_mask:
                noise = torch.rand(value.shape, generator=generator).to(value)
                value = value * (0.5 + noise / 2) if value.any() else noise
            values[index] = value
        return values

    def _accepted(self, values: list[Any]) -> DataSet | None:
        try:
            if self.guard:
                self._run(self.guard, self.arguments.call_with(values))
            return self._record(values)
        except Exception:  # the model refuses these inputs, in a way of its own
            return None

    def _further_sets(self) -> Iterator[DataSet]:
        example = self.arguments.values
        if self.guard and self._accepted(example) is None:
            self.guard = None
        if (data := self._accepted(self._varied({}, 0))) is not None:
            yield data
        sizes = {example[i].shape[axis] for i in self.inputs for axis in self._dynamic_axes(i)}
        sizes.discard(0)
        found = 0
        for seed, resizing in enumerate(_resizings(sorted(sizes)) if sizes else (), 1):
            if (data := self._accepted(self._varied(resizing, seed))) is not None:
                yield data
                found += 1
            if found == _MOST_RESIZED:
                return
