"""Runs the user's model, and leaves it as it was."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch

from ._call import Call, same, tensors_in
from ._locations import Frame, Stack, line_that_makes
from ._state import Cell, State, modules_of

_MOST_SUSPECTS = 16


@contextmanager
def in_mode(model: Any, training: bool | None) -> Iterator[bool]:
    """Switch to training or eval mode, or with None to neither. Gives whether that changed any."""
    modes = {module: module.training for module in modules_of(model) if hasattr(module, "training")}
    if training is None or all(mode == training for mode in modes.values()):
        yield False
        return
    try:
        model.train(training)
        yield True
    finally:
        model.train(modes.get(model, training))  # an overridden train() may do more than set flags
        for module, mode in modes.items():
            module.training = mode


class Eager:
    """Every run starts from the state that the model had when this was made."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.state = State(model)

    def run(
        self,
        call: Call,
        through: Callable[[Call, Any], Any] = Call.apply,
        earlier: Sequence[Call] = (),
        seed: int = 0,
    ) -> Any:
        """The result of `call`, made `through` an observer, after the calls in `earlier`."""
        with torch.random.fork_rng(devices=[]), torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.default_generator.manual_seed(seed)
            try:
                for before in earlier:
                    before.copy().apply(self.model)
                result = through(call.copy(), self.model)
                # An output may be a view of a buffer that is about to be restored.
                return Call((result,), {}).copy().args[0]
            finally:
                self.state.restore()

    def writer_of_state(self, call: Call, earlier: Call) -> Stack:
        """The line at which `earlier` first changes something that the result of `call` shows."""
        changes: list[Cell] = []

        def undoing(cells: Sequence[Cell]) -> list[torch.Tensor]:
            def through(call: Call, model: Any) -> Any:
                changes[:] = self.state.changes()
                for cell in cells:
                    cell.restore()
                return call.apply(model)

            return tensors_in(self.run(call, through, [earlier]))

        def watching(call: Call, model: Any) -> None:
            found.extend(line_that_makes(is_written, lambda: call.apply(model)))

        def is_written() -> bool:
            return any(cell.is_changed() for cell in telling)

        found: list[Frame] = []
        with suppress(Exception):  # the model may not run on a state that is half undone
            result = undoing([])
            telling = [c for c in changes[:_MOST_SUSPECTS] if not same(undoing([c]), result)]
            self.run(earlier, watching)
        return tuple(found)
