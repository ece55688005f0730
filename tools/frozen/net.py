"""What the programs of the frozen-size sweep are written with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn


class Net(nn.Module):
    """Runs a function, and makes each layer that it asks for on the first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function
        self.layers = nn.ModuleList()
        self.used = 0
        self.freezes = False

    def forward(self, *inputs: Tensor) -> Any:
        self.used = 0
        return self.function(self, *inputs)

    def sizes(self, x: Tensor) -> Any:
        """The shape, as Python numbers in the variant that freezes it."""
        return [int(size) for size in x.shape] if self.freezes else x.shape

    def layer(self, make: Callable[[], nn.Module]) -> Any:
        if self.used == len(self.layers):
            self.layers.append(make().eval())
        self.used += 1
        return self.layers[self.used - 1]

    def weight(self, *shape: int) -> Any:
        return self.layer(lambda: nn.ParameterList([torch.randn(*shape)]))[0]

    def buffer(self, make: Callable[[], Tensor]) -> Any:
        def holder() -> nn.Module:
            module = nn.Module()
            module.register_buffer("table", make())
            return module

        return self.layer(holder).table

    def linear(self, x: Tensor, width: int) -> Any:
        return self.layer(lambda: nn.Linear(x.shape[-1], width))(x)

    def norm(self, x: Tensor) -> Any:
        return self.layer(lambda: nn.LayerNorm(x.shape[-1]))(x)

    def embed(self, ids: Tensor, width: int, rows: int = 40) -> Any:
        return self.layer(lambda: nn.Embedding(rows, width))(ids)

    def conv(self, x: Tensor, width: int, kernel: int = 3, stride: int = 1, **more: Any) -> Any:
        kind = (nn.Conv1d, nn.Conv2d, nn.Conv3d)[x.dim() - 3]
        more.setdefault("padding", (kernel - 1) // 2 if kernel != stride else 0)
        return self.layer(lambda: kind(x.shape[1], width, kernel, stride, **more))(x)


@dataclass
class Program:
    function: Callable[..., Any]
    inputs: dict[str, list[str]]  # by name: its axes, as numbers or letters
    step: int  # all sizes but the batch are multiples of this


PROGRAMS: dict[str, Program] = {}


def program(step: int = 1, **inputs: str) -> Callable[[Callable[..., Any]], None]:
    """Inputs named ids hold tokens, mask pads rows, lengths counts t, and the rest hold floats."""

    def register(function: Callable[..., Any]) -> None:
        axes = {name: text.split() for name, text in inputs.items()}
        PROGRAMS[function.__name__.replace("_", "-")] = Program(function, axes, step)

    return register
