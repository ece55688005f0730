"""What a call of the model may change: attributes, tensors, and the global random generators."""

import pickle
import random
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from ._call import same

_HOLDERS = (list, deque, dict, OrderedDict)
_ABSENT = object()


@dataclass(frozen=True)
class Cell:
    """One piece of state."""

    is_changed: Callable[[], bool]
    restore: Callable[[], Any]


def modules_of(model: Any) -> list[torch.nn.Module]:
    return list(model.modules()) if isinstance(model, torch.nn.Module) else []


def _generator(get: Callable[[], Any], put: Callable[[Any], Any]) -> Cell:
    saved = get()
    return Cell(lambda: pickle.dumps(get()) != pickle.dumps(saved), partial(put, saved))


def _entry(holder: dict[Any, Any], key: Any, saved: Any) -> Cell:
    def restore() -> None:
        if saved is _ABSENT:
            holder.pop(key, None)
        else:
            holder[key] = saved

    return Cell(lambda: holder.get(key, _ABSENT) is not saved, restore)


def _items(holder: Any, saved: Any) -> Cell:
    def restore() -> None:
        holder.clear()
        holder.extend(saved)

    return Cell(lambda: list(map(id, holder)) != list(map(id, saved)), restore)


class State:
    """As it was when this was made."""

    def __init__(self, model: Any) -> None:
        attributes = [vars(module) for module in modules_of(model)]
        inner = [item for held in attributes for item in held.values() if type(item) in _HOLDERS]
        self._holders = [(holder, holder.copy()) for holder in (*attributes, *inner)]
        self._generators = [
            _generator(random.getstate, random.setstate),
            _generator(np.random.get_state, np.random.set_state),
        ]
        self._tensors: dict[int, Cell] = {}
        for buffer in model.buffers() if attributes else ():
            self.preserve(buffer)

    def preserve(self, tensor: torch.Tensor) -> None:
        """Make this tensor's present content a part of the state."""
        if id(tensor) not in self._tensors:
            saved = tensor.detach().clone()
            self._tensors[id(tensor)] = Cell(
                lambda: not same(tensor, saved, exactly=True),
                lambda: tensor.data.resize_as_(saved).copy_(saved),
            )

    def changes(self) -> list[Cell]:
        return [cell for cell in self._cells() if cell.is_changed()]

    def restore(self) -> None:
        for cell in self._cells():
            if cell.is_changed():
                cell.restore()

    def _cells(self) -> Iterator[Cell]:
        # The oldest copy goes last, in case two tensors share their memory.
        yield from reversed(self._tensors.values())
        for holder, saved in self._holders:
            if not isinstance(holder, dict):
                yield _items(holder, saved)
                continue
            for key in saved | holder:
                if holder.get(key, _ABSENT) is not (before := saved.get(key, _ABSENT)):
                    yield _entry(holder, key, before)
        yield from self._generators
