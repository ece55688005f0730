"""Small PyTorch programs that float16 may ruin, each with a maker of inputs. See half_cases.py."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Forward = Callable[..., Tensor | tuple[Tensor, ...]]


@dataclass
class Program:
    forward: Forward
    inputs: Callable[[], tuple[Tensor, ...]]
    opset: int = 17


PROGRAMS: dict[str, Callable[[], Program]] = {}


def program(make: Callable[[], Program]) -> Callable[[], Program]:
    PROGRAMS[make.__name__.replace("_", "-")] = make
    return make


def linear(inputs: int, outputs: int, gain: float = 1) -> Callable[[Tensor], Tensor]:
    weight, bias = torch.randn(outputs, inputs) * gain / inputs**0.5, torch.randn(outputs) * 0.1
    return lambda x: F.linear(x, weight, bias)


def conv(inputs: int, outputs: int, gain: float = 1) -> Callable[[Tensor], Tensor]:
    weight = torch.randn(outputs, inputs, 3, 3) * gain / (9 * inputs) ** 0.5
    return lambda x: F.conv2d(x, weight, padding=1)


def normal(*shape: int, scale: float = 1, mean: float = 0) -> Callable[[], tuple[Tensor, ...]]:
    return lambda: (torch.randn(*shape) * scale + mean,)


def uniform(*shape: int, top: float = 1) -> Callable[[], tuple[Tensor, ...]]:
    return lambda: (torch.rand(*shape) * top,)


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | float = 0.0) -> Tensor:
    return torch.softmax(q @ k.transpose(-1, -2) / 4 + bias, -1) @ v


# Values that grow too large


@program
def late_scaled_attention() -> Program:
    q, k, v = linear(16, 16, 130), linear(16, 16, 130), linear(16, 16)
    return Program(
        lambda x: torch.softmax(q(x) @ k(x).transpose(1, 2) / 30000, -1) @ v(x), normal(2, 12, 16)
    )


@program
def cosine_by_hand() -> Program:
    a, b = linear(16, 64, 60), linear(16, 64, 60)

    def forward(x: Tensor) -> Tensor:
        p, q = a(x), b(x)
        return (p * q).sum(-1) / ((p * p).sum(-1).sqrt() * (q * q).sum(-1).sqrt())

    return Program(forward, normal(24, 16))


@program
def group_norm_by_hand() -> Program:
    first, last = conv(3, 8, 300), conv(8, 3)

    def forward(x: Tensor) -> Tensor:
        y = first(x).reshape(1, 2, -1)
        y = (y - y.mean(-1, True)) / torch.sqrt(y.var(-1, keepdim=True, unbiased=False) + 1e-6)
        return last(F.silu(y.reshape(1, 8, 8, 8)))

    return Program(forward, normal(1, 3, 8, 8))


@program
def variance_by_moments() -> Program:
    first, last = linear(16, 32), linear(32, 8)

    def forward(x: Tensor) -> Tensor:
        y = first(x) + 60
        mean = y.mean(-1, True)
        return last((y - mean) * torch.rsqrt((y * y).mean(-1, True) - mean * mean + 1e-5))

    return Program(forward, normal(12, 16))


@program
def decoder_with_growing_stream() -> Program:
    grow, step, last = conv(4, 8, 400), conv(8, 8, 200), conv(8, 3)
    return Program(
        lambda x: last(F.silu(F.group_norm(step(F.silu(grow(x))), 2))), normal(1, 4, 8, 8)
    )


@program
def linear_attention() -> Program:
    q, k, v = linear(16, 16, 4), linear(16, 16, 4), linear(16, 16)

    def forward(x: Tensor) -> Tensor:
        a, b = F.elu(q(x)) + 1, F.elu(k(x)) + 1
        return a @ (b.transpose(1, 2) @ v(x)) / (a @ b.sum(1)[..., None])

    return Program(forward, normal(1, 1500, 16))


@program
def squared_relu() -> Program:
    up, down = linear(16, 32, 150), linear(32, 16, 1e-2)
    return Program(lambda x: F.layer_norm(x + down(F.relu(up(x)) ** 2), [16]), normal(12, 16))


@program
def gem_pooling() -> Program:
    features, head = conv(3, 8, 25), linear(8, 4, 0.1)
    return Program(
        lambda x: head(F.relu(features(x)).clamp(min=1e-6).pow(3).mean((2, 3)).pow(1 / 3)),
        normal(2, 3, 8, 8),
    )


@program
def psnr() -> Program:
    restore = conv(3, 3, 3)
    return Program(
        lambda x: 10 * torch.log10(255**2 / ((restore(x) - x) ** 2).mean((1, 2, 3))),
        uniform(3, 3, 12, 12, top=255),
    )


@program
def integral_image() -> Program:
    def forward(x: Tensor) -> Tensor:
        sums = x.cumsum(1).cumsum(2)
        return (sums[:, 4:, 4:] - sums[:, :-4, 4:] - sums[:, 4:, :-4] + sums[:, :-4, :-4]) / 16

    return Program(forward, uniform(1, 32, 32, top=255))


@program
def spectrum_of_pcm() -> Program:
    basis, head = torch.randn(32, 1, 64), linear(16, 4)

    def forward(x: Tensor) -> Tensor:
        parts = F.conv1d(x, basis, stride=32)
        return head(torch.log(parts[:, :16] ** 2 + parts[:, 16:] ** 2 + 1e6).transpose(1, 2))

    return Program(forward, normal(1, 1, 512, scale=3000))


@program
def distances_in_millimetres() -> Program:
    head = linear(20, 4)
    return Program(
        lambda x: head((x[:, None] - x[None]).norm(dim=-1) / 1000), uniform(20, 3, top=4000)
    )


@program
def price_from_logarithm() -> Program:
    first, last = linear(8, 16), linear(16, 1, 0.7)
    return Program(lambda x: torch.exp(last(F.relu(first(x))) + 12), normal(24, 8))


@program
def modulated_convolution() -> Program:
    weight, style = torch.randn(8, 8, 3, 3), linear(8, 8, 60)

    def forward(x: Tensor, z: Tensor) -> Tensor:
        w = weight * style(z).reshape(1, 8, 1, 1)
        return F.conv2d(x, w * torch.rsqrt(w.square().sum((1, 2, 3), True) + 1e-8))

    return Program(forward, lambda: (torch.randn(1, 8, 8, 8), torch.randn(1, 8)))


@program
def dice_score() -> Program:
    logits = conv(1, 1)

    def forward(x: Tensor) -> Tensor:
        p = torch.sigmoid(logits(F.interpolate(x, scale_factor=32)) + 2)
        return 2 * (p * p).sum((2, 3)) / (p.sum((2, 3)) * 2 + 1)

    return Program(forward, normal(1, 1, 12, 12))


@program
def projected_points() -> Program:
    camera = torch.tensor([[1400.0, 0, 960], [0, 1400, 540], [0, 0, 1]])

    def forward(x: Tensor) -> Tensor:
        seen = x @ camera.T
        return seen[:, :2] / seen[:, 2:]

    return Program(forward, lambda: (torch.rand(30, 3) * 40 + torch.tensor([-20, -20, 60]),))


# Values that get too small


@program
def entropy_of_softmax() -> Program:
    logits = linear(16, 20, 8)

    def forward(x: Tensor) -> Tensor:
        p = torch.softmax(logits(x), -1)
        return -(p * torch.log(p + 1e-12)).sum(-1)

    return Program(forward, normal(16, 16))


@program
def log_of_softmax() -> Program:
    logits = linear(16, 20, 6)
    return Program(lambda x: torch.log(torch.softmax(logits(x), -1) * 0.9), normal(16, 16))


@program
def geometric_mean() -> Program:
    scores = linear(16, 24)
    return Program(lambda x: torch.sigmoid(scores(x) - 1).prod(-1) ** (1 / 24), normal(16, 16))


@program
def sinkhorn() -> Program:
    cost = linear(8, 8, 1.5)

    def forward(x: Tensor) -> Tensor:
        plan = torch.exp(-(cost(x).abs() + 2) / 0.1)
        for _ in range(3):
            plan = plan / plan.sum(1, True)
            plan = plan / plan.sum(0, True)
        return plan

    return Program(forward, normal(8, 8, scale=0.2))


@program
def microvolts() -> Program:
    first = linear(16, 8)
    return Program(lambda x: first(x / x.abs().amax(-1, True)).tanh(), normal(12, 16, scale=2e-7))


@program
def normalized_faint_features() -> Program:
    weight = torch.randn(16, 16) * 1e-5
    return Program(lambda x: F.normalize(x @ weight, dim=-1), normal(12, 16), opset=13)


@program
def decay_by_division() -> Program:
    gate, value = linear(8, 8), linear(8, 8)

    def forward(x: Tensor) -> Tensor:
        decay = torch.exp(torch.cumsum(F.logsigmoid(gate(x)), 0))
        return decay * torch.cumsum(value(x) / decay, 0)

    return Program(forward, normal(40, 8))


# Too few digits


@program
def rotary_at_an_offset() -> Program:
    q, k, v = linear(16, 16), linear(16, 16), linear(16, 16)
    speeds = 10000 ** -(torch.arange(8) / 8)

    def forward(x: Tensor, positions: Tensor) -> Tensor:
        angles = positions[:, None].float() @ speeds[None]
        angles = torch.cat([angles, angles], -1)

        def turn(y: Tensor) -> Tensor:
            return y * angles.cos() + torch.cat([-y[:, 8:], y[:, :8]], -1) * angles.sin()

        return attend(turn(q(x)), turn(k(x)), v(x))

    return Program(
        forward, lambda: (torch.randn(12, 16), torch.arange(12) + torch.randint(3000, 9000, ()))
    )


@program
def alibi() -> Program:
    q, k, v = linear(16, 16), linear(16, 16), linear(16, 16)
    return Program(
        lambda x, positions: attend(q(x), k(x), v(x), positions.float() * 0.3),
        lambda: (torch.randn(12, 16), torch.arange(12) + torch.randint(3000, 9000, ())),
    )


@program
def fourier_features() -> Program:
    head, octaves = linear(30, 4), 2.0 ** torch.arange(10) * math.pi
    return Program(lambda x: head(torch.sin((x[..., None] * octaves).flatten(1))), uniform(16, 3))


@program
def siren() -> Program:
    first, second, last = linear(2, 16, 3), linear(16, 16, 0.2), linear(16, 3)
    return Program(lambda x: last(torch.sin(30 * second(torch.sin(30 * first(x))))), uniform(32, 2))


@program
def hour_of_timestamp() -> Program:
    head = linear(2, 4)

    def forward(seconds: Tensor) -> Tensor:
        day = (seconds.float() % 86400) / 86400
        return head(torch.stack([day, day * day], -1))

    return Program(forward, lambda: (torch.randint(0, 4000000, (16,)),))


@program
def returns_of_prices() -> Program:
    head = linear(15, 4)
    return Program(
        lambda x: head((x[:, 1:] / x[:, :-1] - 1) * 1000).tanh(),
        lambda: (150 * (1 + torch.randn(8, 16) * 1e-3).cumprod(1),),
    )


@program
def pressure_into_batch_norm() -> Program:
    head, mean, variance = linear(6, 4), torch.full([6], 1013.2), torch.full([6], 1.5)
    return Program(
        lambda x: head(F.batch_norm(x, mean, variance)), normal(16, 6, scale=1.2, mean=1013.2)
    )


@program
def warp_of_a_wide_image() -> Program:
    columns = torch.arange(1500.0)

    def forward(image: Tensor, flow: Tensor) -> Tensor:
        x = 2 * (columns + flow) / 1499 - 1
        return F.grid_sample(image, torch.stack([x, x * 0], -1), align_corners=True)

    return Program(forward, lambda: (torch.randn(1, 1, 1, 1500), torch.randn(1, 1, 1500)))


@program
def soft_argmax_offset() -> Program:
    heat, places = linear(8, 40, 3), torch.arange(40.0) + 3000
    return Program(lambda x: (torch.softmax(heat(x), -1) * places).sum(-1) - 3020, normal(12, 8))


@program
def lengths_to_mask() -> Program:
    steps = torch.arange(5000.0)
    return Program(
        lambda x, lengths: x * (steps < torch.ceil(lengths.float() / 2)[:, None]),
        lambda: (torch.rand(3, 5000) + 1, torch.randint(4200, 9900, (3,))),
    )


@program
def noise_schedule() -> Program:
    noise, kept = linear(8, 8), torch.cumprod(1 - torch.linspace(1e-4, 2e-2, 1000), 0)
    return Program(
        lambda x, t: (x - kept[t].sqrt()[:, None] * noise(x)) / (1 - kept[t]).sqrt()[:, None],
        lambda: (torch.randn(12, 8), torch.randint(0, 4, (12,))),
    )


@program
def logit_of_probability() -> Program:
    first, last = linear(8, 4, 4), linear(4, 4)

    def forward(x: Tensor) -> Tensor:
        p = torch.sigmoid(first(x))
        return last(torch.log(p.clamp(min=1e-5) / (1 - p).clamp(min=1e-5)))

    return Program(forward, normal(24, 8))


# Masks


@program
def mask_by_product() -> Program:
    q, k, v = linear(16, 16), linear(16, 16), linear(16, 16)
    return Program(
        lambda x, mask: attend(q(x), k(x), v(x), (1 - mask.float()) * -1e9),
        lambda: (torch.randn(12, 16), (torch.arange(12) < torch.randint(4, 11, ())).long()),
    )


@program
def masked_maximum() -> Program:
    first = linear(8, 8)
    return Program(
        lambda x, mask: (first(x) - 1e6 * (1 - mask)).amax(0),
        lambda: (torch.randn(12, 8), (torch.arange(12) < torch.randint(4, 11, ()))[:, None] * 1.0),
    )


@program
def masked_log_probabilities() -> Program:
    logits = linear(8, 12)
    return Program(
        lambda x, legal: torch.log_softmax(logits(x).masked_fill(legal < 1, -1e30), -1) * legal,
        lambda: (torch.randn(6, 8), (torch.rand(6, 12) > 0.3).float()),
    )


# Subgraphs


def running_mean(x: Tensor, weight: Tensor) -> Tensor:
    total = torch.zeros(8)
    for i in range(x.size(0)):
        total = total + torch.relu(x[i] @ weight)
    return total / x.size(0)


def rescaled_if_loud(x: Tensor, weight: Tensor) -> Tensor:
    y = x @ weight
    if bool(y.abs().max() > 1):
        y = y / torch.sqrt((y * y).mean())
    return y @ weight / 300


def scripted(function: Forward, scale: float, rows: int) -> Program:
    weight, compiled = torch.randn(8, 8) * scale, torch.jit.script(function)
    return Program(lambda x: compiled(x, weight), normal(rows, 8))


@program
def sum_in_a_loop() -> Program:
    return scripted(running_mean, 300, 400)


@program
def variance_in_a_branch() -> Program:
    return scripted(rescaled_if_loud, 100, 12)


# Sound in float16


def of_module(module: nn.Module, inputs: Callable[[], tuple[Tensor, ...]]) -> Program:
    return Program(module.eval().requires_grad_(False), inputs)


@program
def sound_encoder() -> Program:
    layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu")
    return of_module(nn.Sequential(layer, nn.Linear(16, 4)), normal(10, 2, 16))


@program
def sound_upsampler() -> Program:
    layers = [nn.Conv2d(3, 8, 3), nn.InstanceNorm2d(8), nn.Hardswish(), nn.PixelShuffle(2)]
    layers += [nn.Upsample(scale_factor=1.5, mode="bilinear"), nn.ConvTranspose2d(2, 3, 2, 2)]
    return of_module(nn.Sequential(*layers), normal(1, 3, 8, 8))


@program
def sound_gates() -> Program:
    a, b, c = linear(16, 32), linear(16, 32), linear(32, 16)
    return Program(lambda x: x + c(F.silu(a(x)) * b(x)), normal(12, 16))


@program
def sound_saturation() -> Program:
    first = linear(8, 8, 9)
    return Program(lambda x: 1 / (1 + torch.exp(-first(x))), normal(24, 8))


@program
def sound_top_scores() -> Program:
    scores = linear(16, 30)
    return Program(lambda x: torch.topk(scores(x).sigmoid(), 5).values, normal(6, 16))
