"""Runs the user's model, and leaves it as it was."""

import warnings
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._call import Call

_HOLDERS = (list, deque, dict, OrderedDict)


def modules_of(model: Any) -> list[torch.nn.Module]:
    return list(model.modules()) if isinstance(model, torch.nn.Module) else []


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


class Eager:
    """Every run starts from the state that the model had when this was made."""

    def __init__(self, model: Any) -> None:
        self.model = model
        attributes = [vars(module) for module in modules_of(model)]
        inner = [item for held in attributes for item in held.values() if type(item) in _HOLDERS]
        self._holders = [(holder, holder.copy()) for holder in (*attributes, *inner)]
        self._tensors: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        for buffer in model.buffers() if attributes else ():
            self.preserve(buffer)

    def preserve(self, tensor: torch.Tensor) -> None:
        """Restore this tensor's present content after each run."""
        if id(tensor) not in self._tensors:
            self._tensors[id(tensor)] = tensor, tensor.detach().clone()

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
                self._restore()

    def _restore(self) -> None:
        for holder, saved in self._holders:
            holder.clear()
            (holder.update if isinstance(holder, dict) else holder.extend)(saved)
        # The oldest copy goes last, in case two tensors share their memory.
        for tensor, saved in reversed(self._tensors.values()):
            if not same(tensor, saved, exactly=True):
                tensor.data.resize_as_(saved).copy_(saved)
