"""Small networks of the usual kinds for diff_pairs.py, each exported in two ways."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Mobile(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU())
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(8, 16, 1),
                nn.ReLU6(),
                nn.Conv2d(16, 16, 3, padding=1, groups=16),
                nn.SiLU(),
                nn.Conv2d(16, 8, 1),
            )
            for _ in range(3)
        )
        self.gates = nn.ModuleList(nn.Conv2d(8, 8, 1) for _ in range(3))
        self.head = nn.Linear(8, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        for block, gate in zip(self.blocks, self.gates, strict=True):
            y = block(x)
            x = x + y * F.hardsigmoid(gate(F.adaptive_avg_pool2d(y, 1)))
        return 4 * torch.as_tensor(self.head(x.mean((2, 3))))


class Unet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(3, 8, 3), nn.LeakyReLU(0.1))
        self.down = nn.Sequential(
            nn.AvgPool2d(3, 2, 1), nn.Conv2d(8, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.GELU()
        )
        self.last = nn.Sequential(nn.Conv2d(16, 8, 3, padding=1), nn.PixelShuffle(2), nn.Tanh())

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        up = F.interpolate(self.down(x), scale_factor=2, mode="bilinear")
        return torch.as_tensor(self.last(torch.cat([x, up], 1)))


class Decoder(nn.Module):
    """RMS normalization, rotary angles, a causal mask and a gated feed-forward layer."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.ModuleList(nn.Linear(32, 32, bias=False) for _ in range(7))
        self.gain = nn.Parameter(torch.rand(32) + 0.5)

    def norm(self, x: Tensor) -> Tensor:
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * self.gain

    def forward(self, x: Tensor) -> Tensor:
        batch, length, _ = x.shape
        angle = torch.arange(length)[:, None] * 0.5 ** torch.arange(4).repeat(2)
        y = self.norm(x)
        q, k, v = (self.linear[i](y).view(batch, length, 4, 8).transpose(1, 2) for i in range(3))
        q, k = (
            t * angle.cos() + torch.cat([-t[..., 4:], t[..., :4]], -1) * angle.sin() for t in (q, k)
        )
        y = F.scaled_dot_product_attention(3 * q, k, v, is_causal=True)
        x = x + self.linear[3](y.transpose(1, 2).reshape(batch, length, 32))
        y = self.norm(x)
        return torch.add(x, self.linear[6](F.silu(self.linear[4](y)) * self.linear[5](y)))


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(8, 8, 3, padding=1)
        self.gru, self.lstm = nn.GRU(8, 8, bidirectional=True), nn.LSTM(16, 16)
        self.head = nn.Linear(16, 16)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(x).relu().permute(2, 0, 1)
        return torch.log_softmax(8 * self.head(self.lstm(self.gru(x)[0])[0]), -1)


class Stepper(nn.Module):
    """Scripted, it is a Loop with an If in it."""

    def __init__(self) -> None:
        super().__init__()
        self.into, self.step, self.odd = nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(8, 8)

    def forward(self, x: Tensor) -> Tensor:
        state = x[0]
        for t in range(x.size(0)):
            state = torch.tanh(self.into(x[t]) + self.step(state))
            if t % 3 == 2:
                state = F.leaky_relu(self.odd(state), 0.1) + state
            else:
                state = state * torch.sigmoid(state) * 2.0
        return state


def encoder() -> nn.Module:
    layers = [
        nn.TransformerEncoderLayer(32, 4, 48, 0, "gelu", batch_first=True, norm_first=first)
        for first in (False, True, False)
    ]
    return nn.Sequential(*layers)


# The shape of the input, and the opset of the second export; None for dynamo's.
NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...], int | None]] = {
    "mobile": (Mobile, (2, 3, 12, 12), None),
    "unet": (Unet, (1, 3, 12, 12), None),
    "encoder": (encoder, (2, 9, 32), None),
    "old-encoder": (encoder, (2, 9, 32), 14),
    "decoder": (lambda: nn.Sequential(Decoder(), Decoder()), (2, 9, 32), None),
    "recurrent": (Recurrent, (2, 8, 7), 12),
    "stepper": (Stepper, (7, 3, 8), 17),
}


def export(name: str, folder: Path) -> list[onnx.ModelProto]:
    make, shape, opset = NETWORKS[name]
    paths = [folder / f"{name}-{number}.onnx" for number in range(2)]
    if not paths[1].exists():
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        network, x = make().eval(), (torch.randn(shape),)
        for parameter in network.parameters():
            parameter.data += 0.05 * torch.randn_like(parameter)
        first = torch.jit.script(network) if name == "stepper" else network
        names: dict[str, Any] = {
            "input_names": ["x"],
            "output_names": ["y"],
            "external_data": False,
        }
        torch.onnx.export(first, x, paths[0], dynamo=False, opset_version=17, **names)
        torch.onnx.export(network, x, paths[1], dynamo=not opset, opset_version=opset, **names)
    return [onnx.load(path) for path in paths]
