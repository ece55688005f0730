"""Tensors and sizes that the model turns into Python values. Tracing keeps the example's."""

import copy
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from ._call import Call, is_plain, same, tensors_in
from ._eager import Eager
from ._locations import Stack, model_stack

_MORE_ROUNDS, _FEW_BYTES, _MOST_GROWTH = 100, 1 << 14, 16
_BRANCH, _LENGTH, _ROWS = "a branch", "a length", "a fixed number of rows"
# By the name of the function: what the tensor becomes, and what to write instead.
_USES = {
    name: (use, advice)
    for use, advice, names in (
        (
            _BRANCH,
            "use torch.where, or script this part",
            ("__bool__", "__contains__", "equal", "allclose", "is_nonzero"),
        ),
        ("a Python number", "keep it a tensor", ("item", "__float__", "__int__", "__complex__")),
        ("a count or an index", "keep it a tensor, or script this part", ("__index__",)),
        (_LENGTH, "write x.size(0) for len(x)", ("__len__",)),
        (_ROWS, "work on the whole tensor, or script this part", ("unbind",)),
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

    @property
    def is_branch(self) -> bool:
        return self.use == _BRANCH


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


def _edit_watch(tensor: torch.Tensor, array: np.ndarray) -> Callable[[], bool]:
    saved, version = array.tobytes(), tensor._version  # which counts only PyTorch's own edits
    return lambda: tensor._version == version and array.tobytes() != saved


class _Observer(TorchFunctionMode):
    """Notes what escapes. Where `frozen` has values, the model gets those instead."""

    def __init__(
        self, usual: "_Observer | None" = None, frozen: Mapping[Escape, list[Any]] | None = None
    ) -> None:
        """Made-up inputs may blow up a loop or a size, so the call ends far beyond the `usual`."""
        super().__init__()
        self.values: dict[Escape, list[Any]] = defaultdict(list)
        self.result: list[torch.Tensor] | None = None
        self.arrays: list[tuple[Escape, Callable[[], bool]]] = []
        """For each NumPy view of a tensor, whether it has been written to."""
        self.rounds = 0
        self.bytes: dict[str, int] = defaultdict(int)
        """Of each function's largest result."""
        self._usual = usual
        self._frozen = {escape: map(_copied, values) for escape, values in (frozen or {}).items()}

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
        if isinstance(result, torch.Tensor) and is_plain(result):
            self._check_growth(getattr(func, "__name__", ""), result.nbytes)
        if (use := _use_of(func, args)) is None:
            return result
        escape = Escape(*use, model_stack())
        value = len(result) if escape.use == _ROWS else result
        self.values[escape].append(_copied(value))
        self.rounds = max(self.rounds, len(self.values[escape]))
        if self._usual and self.rounds > _MORE_ROUNDS + _MOST_GROWTH * self._usual.rounds:
            raise RuntimeError("a loop does not seem to end on these inputs")
        if isinstance(result, np.ndarray):
            self.arrays.append((escape, _edit_watch(args[0], result)))
        traced = next(self._frozen[escape], value) if escape in self._frozen else value
        if escape.use == _ROWS and traced != value:
            raise RuntimeError("the file would split another number of rows")
        return result if escape.use == _ROWS else traced

    def _check_growth(self, function: str, size: int) -> None:
        self.bytes[function] = max(self.bytes[function], size)
        if self._usual:
            usual = self._usual.bytes.get(function) or max(self._usual.bytes.values(), default=0)
            if size > _FEW_BYTES + _MOST_GROWTH * usual:
                raise RuntimeError("these inputs blow up a size")


class Escapes:
    """What escapes on the example."""

    def __init__(self, eager: Eager, example: Call) -> None:
        self._eager, self._example = eager, example

    def of_tensors(self) -> bool:
        """Whether more than sizes escape. This is quick, as it needs no tracer."""
        seen = self._observe(self._example, _Observer(), tracing=False)
        return any(escape.use not in (_LENGTH, _ROWS) for escape in seen.values)

    def first_edited_array(self) -> Escape | None:
        """Where the model takes a NumPy view through which it then changes a tensor."""
        return next((escape for escape, is_edited in self._traced.arrays if is_edited()), None)

    def first_that_matters(self, call: Call, but: Container[Escape] = ()) -> Escape | None:
        """The first whose value from the example would change the model's result on `call`."""
        candidates = {escape: v for escape, v in self._traced.values.items() if escape not in but}
        if not candidates:
            return None
        seen = self._observe(call, _Observer(self._traced))
        for escape, traced in candidates.items():
            if seen.result is None or (values := seen.values.get(escape)) is None:
                continue
            if len(values) != len(traced) or not all(map(_equal, values, traced)):
                frozen = self._observe(call, _Observer(self._traced, {escape: traced})).result
                if frozen is None or not same(frozen, seen.result):
                    return escape
        return None

    @cached_property
    def _traced(self) -> _Observer:
        return self._observe(self._example, _Observer())

    def _observe(self, call: Call, observer: _Observer, tracing: bool = True) -> _Observer:
        with suppress(Exception):  # the model refuses these values, in a way of its own
            through = observer.tracing if tracing else observer.eagerly
            observer.result = self._eager.run(call, through)
        return observer
