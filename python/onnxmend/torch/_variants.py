"""Other inputs than the example, made from it so that the model is likely to take them."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import onnx
import torch

from ._call import content_type, widened

_FEW_ELEMENTS = 4

Values = list[Any]
Axis = tuple[int, int]
"""The index of a value, and one of its axes."""
Change = Callable[[torch.Tensor], torch.Tensor]


def _rolled(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.roll(1, -1) if tensor.dim() else tensor


def _padded(tensor: torch.Tensor) -> torch.Tensor:
    """With the last element zero or, if it is zero, one: as a mask would change."""
    flat = tensor.flatten().clone()
    flat[-1:] = flat[-1:] == 0
    return flat.reshape(tensor.shape)


# What code tends to branch on: signs, ranges such as 0..1 and 0..255, and masks. Mild ones first.
_FLOAT_CHANGES: Sequence[Change] = (
    torch.neg,
    _rolled,
    torch.abs,
    *(partial(torch.mul, other=factor) for factor in (4, 1 / 4, 255, 1 / 255, 0)),
)
_INTEGER_CHANGES: Sequence[Change] = (
    lambda tensor: tensor + 1,
    lambda tensor: tensor.long() - 1,
    _rolled,
    _padded,
    torch.ones_like,
    torch.zeros_like,
)


def _next_odd(size: int) -> int:
    return size + 1 + size % 2


def _resizings(sizes: Mapping[Hashable, int]) -> Iterator[dict[Hashable, int]]:
    """Odd sizes first; then multiples, for models that split an axis evenly."""
    yield {group: _next_odd(size) for group, size in sizes.items()}
    yield {group: 3 * size for group, size in sizes.items()}
    yield from ({group: _next_odd(size) + 2} for group, size in sizes.items())
    yield {group: 2 * size for group, size in sizes.items()}
    yield from ({group: 2 * size} for group, size in sizes.items() if len(sizes) > 1)
    yield from ({group: size // 2} for group, size in sizes.items() if size > 3)


class Variants:
    def __init__(
        self,
        example: Values,
        inputs: Mapping[int, onnx.ValueInfoProto],
        dynamic: Mapping[str, Mapping[int, str]],
    ) -> None:
        """`inputs` are the graph's, by the index of their value. `dynamic` adds to their axes."""
        self._example = example
        # Also those that the graph lacks: tracing drops an input that only Python reads.
        self._tensors = [i for i, value in enumerate(example) if isinstance(value, torch.Tensor)]
        self._masks = {index for index, port in inputs.items() if "mask" in port.name}
        self.axes: dict[Axis, str] = {}
        """The dynamic ones, with their names."""
        for index in sorted(inputs.keys() & self._tensors):
            port = inputs[index]
            dims = content_type(port).tensor_type.shape.dim
            names = {
                n: dim.dim_param for n, dim in enumerate(dims) if not dim.HasField("dim_value")
            }
            names |= dynamic.get(port.name, {})
            for axis, size in enumerate(example[index].shape):
                if axis in names and size:
                    self.axes[index, axis] = names[axis]

    def with_other_values(self) -> Values:
        return self._varied({}, 0)

    def resized(self) -> Iterator[Values]:
        """Axes of one size may have to agree, so they change together."""
        old = self._sizes()
        groups: dict[Hashable, int] = {size: size for size in sorted(old.values())}
        for seed, new in enumerate(_resizings(groups) if groups else (), 1):
            yield self._varied({axis: new[size] for axis, size in old.items() if size in new}, seed)

    def resized_to_even(self) -> Iterator[Values]:
        """From an odd size, all that `resized` starts with are odd and larger."""
        odd = {axis: size for axis, size in self._sizes().items() if size % 2}
        if odd:
            yield self._varied({axis: size - 1 or 2 for axis, size in odd.items()}, 0)

    def resized_apart(self) -> Iterator[Values]:
        """Where axes with different names have one size, each name gets a size of its own."""
        old = self._sizes()
        new: dict[str, int] = {}
        for axis, name in self.axes.items():
            if name not in new:
                new[name] = _next_odd(old[axis])
                while list(new.values()).count(new[name]) > 1:
                    new[name] += 2
        if len(new) > len(set(old.values())):
            yield self._varied({axis: new[name] for axis, name in self.axes.items()}, 0)

    def probes(self, floats: bool) -> Iterator[Values]:
        """Inputs far from the example, in one of its float or else its integer tensors."""
        values = self.with_other_values()  # the example may be all zeros
        for change in _FLOAT_CHANGES if floats else _INTEGER_CHANGES:
            for index in self._tensors:
                old = values[index]
                if floats == (old.is_floating_point() or old.is_complex()):
                    new = change(widened(old)).to(old.dtype)
                    if not torch.equal(widened(new), widened(old)):
                        yield [*values[:index], new, *values[index + 1 :]]

    def with_nan(self) -> Values:
        values = list(self._example)
        for index in self._tensors:
            if (old := values[index]).is_floating_point() and old.numel() > _FEW_ELEMENTS:
                flat = widened(old).detach().flatten().clone()
                flat[-1] = torch.nan
                values[index] = flat.reshape(old.shape).to(old.dtype)
        return values

    def _sizes(self) -> dict[Axis, int]:
        return {(index, axis): self._example[index].shape[axis] for index, axis in self.axes}

    def _varied(self, sizes: Mapping[Axis, int], seed: int) -> Values:
        generator = torch.Generator().manual_seed(seed)
        values = list(self._example)
        for index in self._tensors:
            value = widened(values[index])
            for axis, old in enumerate(value.shape):
                if (index, axis) in sizes:
                    # Repeating the example keeps indices and masks valid.
                    repeats = torch.arange(sizes[index, axis], device=value.device) % old
                    value = value.index_select(axis, repeats)
            # A few floats may be sizes or settings, and zeros and ones a mask.
            is_mask = index in self._masks
            if value.is_floating_point() and value.numel() > _FEW_ELEMENTS and not is_mask:
                noise = torch.rand(value.shape, generator=generator).to(value)
                value = value * (0.5 + noise / 2) if value.any() else noise
            values[index] = value.to(values[index].dtype)
        return values
