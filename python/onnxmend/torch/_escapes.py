"""Tensors and sizes that the model turns into Python values. Tracing keeps the example's."""

import copy
import math
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from ._call import Call, same, tensors_in
from ._eager import Eager
from ._locations import Stack, model_stack

_MORE_ROUNDS = 100
# By the name of the function: what the tensor becomes, and what to write instead.
_USES = {
    name: (use, advice)
    for use, advice, names in (
        (
            "a branch",
            "use torch.where, or script this part",
            ("__bool__", "__contains__", "equal", "allclose", "is_nonzero"),
        ),
        ("a Python number", "keep it a tensor", ("item", "__float__", "__int__", "__complex__")),
        ("a count or an index", "keep it a tensor, or script this part", ("__index__",)),
        ("a length", "write x.size(0) for len(x)", ("__len__",)),
        ("a Python list", "keep it a tensor", ("tolist",)),
        ("a NumPy array", "compute this with PyTorch", ("numpy", "__array__")),
        ("a new tensor", "use torch.stack or clone()", ("tensor", "new_tensor")),
        ("its .data", "use detach()", ("data",)),
    )
    for name in names
}


@dataclass(frozen=True)
class Escape:
    """A place in the source where a value leaves the trace."""

    use: str
    advice: str
    stack: Stack


def _use_of(function: Any, args: Any) -> tuple[str, str] | None:
    name = getattr(function, "__name__", "")
    if name == "__get__":  # of a property
        name = getattr(function.__self__, "__name__", "")
    if name in ("tensor", "new_tensor") and not tensors_in(args[name == "new_tensor" :]):
        return None
    return _USES.get(name)


def _copied(value: Any) -> Any:
    return value.detach().clone() if isinstance(value, torch.Tensor) else copy.deepcopy(value)


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, torch.Tensor):
        return same(first, second, exactly=True)
    return bool(np.array_equal(first, second) if isinstance(first, np.ndarray) else first == second)


class _Observer(TorchFunctionMode):
    """Notes what escapes. Where `frozen` has values, the model gets those instead."""

    def __init__(self, frozen: Mapping[Escape, list[Any]], most: float) -> None:
        super().__init__()
        self.values: dict[Escape, list[Any]] = defaultdict(list)
        self._most = most
        self._frozen = {escape: map(_copied, values) for escape, values in frozen.items()}

    def eagerly(self, call: Call, model: Any) -> list[torch.Tensor]:
        with self:
            result = call.apply(model)
        return tensors_in(result)

    def tracing(self, call: Call, model: Any) -> list[torch.Tensor]:
        """Under the tracer, sizes are tensors too."""
        results: list[torch.Tensor] = []

        def forward(*inputs: torch.Tensor) -> Any:
            results.extend(self.eagerly(call.with_tensors(inputs), model))
            return inputs

        # The tracer refuses weights that no module hands to it.
        holder: Any = torch.nn.Module()
        holder.model, holder.forward = model, forward
        jit: Any = torch.jit
        jit._get_trace_graph(holder, tuple(tensors_in((call.args, call.kwargs))), strict=False)
        return results

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if (use := _use_of(func, args)) is None:
            return result
        escape = Escape(*use, model_stack())
        self.values[escape].append(_copied(result))
        if len(self.values[escape]) > self._most:
            raise RuntimeError("a loop does not seem to end on these inputs")
        return next(self._frozen[escape], result) if escape in self._frozen else result


class Escapes:
    """What escapes on the example."""

    def __init__(self, eager: Eager, example: Call) -> None:
        self._eager, self._example = eager, example

    def of_tensors(self) -> bool:
        """Whether more than sizes escape. This is quick, as it needs no tracer."""
        values = self._observe(self._example, {}, math.inf, tracing=False)[1]
        return any(escape.use != _USES["__len__"][0] for escape in values)

    def first_that_matters(self, call: Call, but: Container[Escape] = ()) -> Escape | None:
        """The first whose value from the example would change the model's result on `call`."""
        if all(escape in but for escape in self._traced):
            return None
        most = _MORE_ROUNDS + 10 * max(map(len, self._traced.values()))
        result, values = self._observe(call, {}, most)
        for escape, traced in self._traced.items():
            if result is None or escape in but or (seen := values.get(escape)) is None:
                continue
            if len(seen) != len(traced) or not all(map(_equal, seen, traced)):
                frozen = self._observe(call, {escape: traced}, most)[0]
                if frozen is None or not same(frozen, result):
                    return escape
        return None

    @cached_property
    def _traced(self) -> dict[Escape, list[Any]]:
        return self._observe(self._example, {}, math.inf)[1]

    def _observe(
        self, call: Call, frozen: Mapping[Escape, list[Any]], most: float, tracing: bool = True
    ) -> tuple[list[torch.Tensor] | None, dict[Escape, list[Any]]]:
        observer = _Observer(frozen, most)
        try:
            result = self._eager.run(call, observer.tracing if tracing else observer.eagerly)
        except Exception:  # the model refuses these values, in a way of its own
            return None, {}
        return result, observer.values
