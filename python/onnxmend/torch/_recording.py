"""Records the operations of an eager call, with their values and source lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ._call import Call, is_plain, tensors_in
from ._eager import Eager
from ._locations import Stack, model_stack

_MOST_BYTES = 1 << 30
_DROPOUT = ("aten::bernoulli_.float", "aten::native_dropout")
_GATHERING_VIEWS = ("aten::as_strided", "aten::unfold", "aten::diagonal", "aten::view.dtype")


@dataclass(eq=False)
class Step:
    """One result of an operation. An edit in place gives the whole tensor that it changed."""

    operator: str
    stack: Stack
    inputs: Sequence["Step"] = ()
    value: torch.Tensor | None = None
    follows_inputs: bool = True
    """False for an edit of something that is the same for all inputs."""
    edits_model: bool = False

    @property
    def is_dropout(self) -> bool:
        return self.operator in _DROPOUT


def _memory(tensor: torch.Tensor) -> int:
    """The same for all views of a tensor."""
    return int(tensor.untyped_storage()._cdata) if is_plain(tensor) else id(tensor)


def _edited(operator: Any, args: Any, kwargs: dict[str, Any]) -> list[torch.Tensor]:
    if torch.Tag.inplace_view in operator.tags:
        return []
    parameters = operator._schema.arguments
    given = dict(zip((item.name for item in parameters), args, strict=False)) | kwargs
    return tensors_in(
        [given.get(p.name) for p in parameters if p.alias_info and p.alias_info.is_write]
    )


def _varies(operator: Any, inputs: Sequence[Step]) -> bool:
    is_random = torch.Tag.nondeterministic_seeded in operator.tags
    return is_random or any(step.follows_inputs for step in inputs)


def _selects(operator: Any, given: Sequence[torch.Tensor]) -> bool:
    if operator.name() == "aten::index.Tensor":
        return any(index.dtype == torch.bool for index in given[1:])
    return torch.Tag.dynamic_output_shape in operator.tags


class Recording(TorchDispatchMode):
    """Copies, plain views, and what weights alone give make no steps: exporters fold those away."""

    def __init__(self, eager: Eager, keep_values: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.steps: list[Step] = []
        self.result: Any = None
        self.selects = False
        """Whether a shape may depend on the data."""
        self._eager = eager
        self._room = _MOST_BYTES if keep_values else 0
        self._latest: dict[int, Step | None] = {}
        """The step that last wrote to each piece of memory."""
        self._made: dict[int, torch.Tensor | None] = {}
        """The memory that this call allocated, with its tensor if values are kept."""
        self._views: dict[int, tuple[torch.Tensor, Step | None, Step | None]] = {}
        """By id, the views that have a step: the latest of their memory then, and their own."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or PyTorch takes seconds to import its compiler

    def observe(self, call: Call, model: Any) -> Any:
        for tensor in tensors_in((call.args, call.kwargs)):
            self._allocate(tensor, Step("input", ()))
        with self:
            self.result = call.apply(model)
        self._made.clear()
        return self.result

    def step_of(self, value: Any) -> Step | None:
        """The step that made a tensor what it is now."""
        if not isinstance(value, torch.Tensor):
            return None
        latest = self._latest.get(_memory(value))
        _, then, own = self._views.get(id(value), (value, latest, latest))
        return own if then is latest else latest

    def needed_steps(self) -> list[Step]:
        """Those that the result depends on, in the order of their execution."""
        needed = set(map(self.step_of, tensors_in(self.result)))
        for step in reversed(self.steps):
            if step in needed:
                needed.update(step.inputs)
        return [step for step in self.steps if step in needed]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = tensors_in((args, kwargs))
        read = set(map(_memory, given))
        inputs = [step for step in dict.fromkeys(map(self.step_of, given)) if step]
        edited = _edited(func, args, kwargs or {})
        for tensor in edited:
            if _memory(tensor) not in self._made:
                self._eager.state.preserve(tensor)
        result = func(*args, **(kwargs or {}))
        for tensor in edited:
            whole = self._made.get(memory := _memory(tensor))
            step = self._latest[memory] = self._add(
                func, inputs, tensor if whole is None else whole
            )
            step.edits_model = memory not in self._made
        # empty_like and its kin take only a shape.
        counts = _varies(func, inputs) and "empty" not in func.name()
        for tensor in tensors_in(result):
            if func.name() == "aten::clone":
                self._allocate(tensor, self.step_of(given[0]))
            elif _memory(tensor) not in read:
                self._allocate(tensor, self._add(func, inputs, tensor) if counts else None)
            elif self._room and counts and func.name() in _GATHERING_VIEWS:
                self._note_view(tensor, self._add(func, inputs, tensor))
            elif not edited and id(given[0]) in self._views:
                self._note_view(tensor, self.step_of(given[0]))
        self.selects |= _selects(func, given)
        return result

    def _note_view(self, view: torch.Tensor, step: Step | None) -> None:
        self._views[id(view)] = view, self._latest.get(_memory(view)), step

    def _allocate(self, tensor: torch.Tensor, step: Step | None) -> None:
        self._latest[_memory(tensor)] = step
        self._made[_memory(tensor)] = tensor if self._room else None

    def _add(self, operator: Any, inputs: Sequence[Step], tensor: torch.Tensor) -> Step:
        step = Step(operator.name(), model_stack(), inputs)
        step.follows_inputs = _varies(operator, inputs)
        if is_plain(tensor) and 0 < tensor.nbytes <= self._room:
            self._room -= tensor.nbytes
            step.value = tensor.clone()
        self.steps.append(step)
        return step


def record(
    eager: Eager, call: Call, earlier: Sequence[Call] = (), seed: int = 0, keep_values: bool = True
) -> Recording:
    """A recording of the call, or an empty one if the model cannot be watched."""
    recording = Recording(eager, keep_values)
    try:
        eager.run(call, recording.observe, earlier, seed)
    except Exception:  # torch.cond, for one, refuses to run under an observer
        return Recording(eager, keep_values)
    return recording
