"""Tensors that the model turns into Python values. Tracing freezes those at the example's."""

import copy
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from ._call import Call, tensors_in
from ._eager import Eager, same
from ._locations import Stack, model_stack

_MORE_ROUNDS = 100
# By the name of the function: what the model does with the tensor.
_USES = {
    name: use
    for use, names in {
        "a branch": ("__bool__", "__contains__", "equal", "allclose", "is_nonzero"),
        "a Python number": ("item", "__float__", "__int__", "__index__", "__complex__"),
        "a Python list": ("tolist",),
        "a NumPy array": ("numpy", "__array__"),
    }.items()
    for name in names
}


@dataclass(frozen=True)
class Escape:
    """A place in the source where a tensor leaves PyTorch."""

    use: str
    stack: Stack


class _Observer(TorchFunctionMode):
    """Notes what escapes. Where `frozen` has values, the model gets those instead."""

    def __init__(self, frozen: Mapping[Escape, list[Any]], most: float) -> None:
        super().__init__()
        self.values: dict[Escape, list[Any]] = defaultdict(list)
        self._most = most
        self._frozen = {escape: iter(copy.deepcopy(values)) for escape, values in frozen.items()}

    def observe(self, call: Call, model: Any) -> Any:
        with self:
            return call.apply(model)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if (use := _USES.get(getattr(func, "__name__", ""))) is None:
            return result
        escape = Escape(use, model_stack())
        self.values[escape].append(copy.deepcopy(result))
        if len(self.values[escape]) > self._most:
            raise RuntimeError("a loop does not seem to end on these inputs")
        return next(self._frozen[escape], result) if escape in self._frozen else result


def _equal(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(
        np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b
        for a, b in zip(first, second, strict=True)
    )


class Escapes:
    """What escapes on the example."""

    def __init__(self, eager: Eager, example: Call) -> None:
        self._eager = eager
        self._most = math.inf
        self._traced = self._observe(example, {})[1]
        self._most = _MORE_ROUNDS + 10 * max(map(len, self._traced.values()), default=0)

    def __bool__(self) -> bool:
        return bool(self._traced)

    def first_that_matters(self, call: Call) -> Escape | None:
        """The first whose value from the example would change the model's result on `call`."""
        result, values = self._observe(call, {})
        if result is None:
            return None
        for escape, traced in self._traced.items():
            if escape in values and not _equal(traced, values[escape]):
                frozen = self._observe(call, {escape: traced})[0]
                if frozen is None or not same(frozen, result):
                    return escape
        return None

    def _observe(
        self, call: Call, frozen: Mapping[Escape, list[Any]]
    ) -> tuple[list[torch.Tensor] | None, dict[Escape, list[Any]]]:
        observer = _Observer(frozen, self._most)
        try:
            return tensors_in(self._eager.run(call, observer.observe)), observer.values
        except Exception:  # the model refuses these values, in a way of its own
            return None, {}
