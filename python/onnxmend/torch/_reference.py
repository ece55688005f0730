"""Reference data from the eager model: on the example, on other values, and at other sizes."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import torch

from ._call import Arguments, Call, as_exported, content_type, flatten, is_optional, same
from ._eager import Eager
from ._variants import Values, Variants

_MOST_RESIZED = 3

DataSet = dict[str, Any]


def _as_value(value: Any, port: onnx.ValueInfoProto) -> Any:
    """A Python number has no width of its own, so it takes the port's if that is of its kind."""
    if not isinstance(value, (bool, int, float)):
        return as_exported(value)
    elem = content_type(port).tensor_type.elem_type
    declared = onnx.helper.tensor_dtype_to_np_dtype(elem) if elem else None
    natural = np.asarray(value)
    fitting = declared is not None and np.can_cast(natural.dtype, declared, "same_kind")
    return natural.astype(declared) if fitting and natural.dtype.kind == "f" else natural


@dataclass
class Sample:
    """A call of the model, and its inputs and outputs under the graph's names."""

    call: Call
    data: DataSet
    earlier: Sequence[Call] = ()
    seed: int = 0


@dataclass
class Reference:
    eager: Eager
    guard: Eager | None
    """Raises on sizes that the export does not promise to take."""
    arguments: Arguments
    inputs: Mapping[int, onnx.ValueInfoProto]
    """The graph's inputs, by the index of their value."""
    outputs: Sequence[onnx.ValueInfoProto]

    def __post_init__(self) -> None:
        try:
            if self.guard:
                self.guard.run(self.arguments.call_with(self.arguments.values))
        except Exception:  # then it tells nothing about other sizes
            self.guard = None

    def sample(self, values: Values, earlier: Sequence[Call] = (), seed: int = 0) -> Sample:
        call = self.arguments.call_with(values)
        results = self.paired(self.eager.run(call, earlier=earlier, seed=seed))
        data = {port.name: _as_value(result, port) for port, result in results}
        data |= {port.name: _as_value(values[index], port) for index, port in self.inputs.items()}
        return Sample(call, data, earlier, seed)

    def paired(self, result: Any) -> list[tuple[onnx.ValueInfoProto, Any]]:
        """Each output of the graph with its part of the model's result, or nothing."""
        results = flatten(result, self.outputs)[0]
        kinds = (torch.Tensor, list, bool, int, float)
        optional = any(is_optional(port) for port in self.outputs)
        for kept in (
            [r for r in results if isinstance(r, kinds) or (r is None and optional)],
            [r for r in results if isinstance(r, (torch.Tensor, list))],
        ):
            if len(kept) == len(self.outputs):
                return list(zip(self.outputs, kept, strict=True))
        return []

    def accepted(self, candidates: Iterable[Values], most: int) -> list[Sample]:
        """Samples of the first candidates that the model takes."""
        return list(itertools.islice(self._each_accepted(candidates), most))

    def resized(self, variants: Variants) -> list[Sample]:
        together = self.accepted(variants.resized(), _MOST_RESIZED)
        even, apart = variants.resized_to_even(), variants.resized_apart()
        return together + self.accepted(even, 1) + self.accepted(apart, 1)

    def differing_outputs(self, first: Sample, second: Sample) -> list[str]:
        names = [port.name for port in self.outputs if port.name in first.data]
        return [name for name in names if not same(first.data[name], second.data.get(name))]

    def _each_accepted(self, candidates: Iterable[Values]) -> Iterator[Sample]:
        for values in candidates:
            try:
                if self.guard:
                    self.guard.run(self.arguments.call_with(values))
                sample = self.sample(values)
            except Exception:  # the model refuses these inputs, in a way of its own
                continue
            yield sample
