"""More programs for half_cases.py. No rule was made on these, so they show what to expect."""

import math

import torch
from half_programs import Program, attend, conv, linear, normal, of_module, program, uniform
from torch import Tensor, nn
from torch.nn import functional as F


def rms_norm(x: Tensor) -> Tensor:
    return x * torch.rsqrt(x.pow(2).mean(-1, True) + 1e-6)


@program
def unseen_scaled_embedding() -> Program:
    table, up, gate = torch.randn(40, 16) * 9, linear(16, 32), linear(16, 32)
    down = linear(32, 16, 40000)

    def forward(tokens: Tensor) -> Tensor:
        x = F.embedding(tokens, table) * 48
        return rms_norm(x + down(F.gelu(gate(rms_norm(x))) * up(rms_norm(x))))

    return Program(forward, lambda: (torch.randint(0, 40, (12,)),))


@program
def unseen_biased_keys() -> Program:
    q, k, v, bias = linear(16, 16), linear(16, 16), linear(16, 16), torch.randn(16) * 120
    return Program(lambda x: attend(q(x) + bias / 30, k(x) + bias, v(x)), normal(12, 16))


@program
def unseen_capped_logits() -> Program:
    up, head = linear(16, 32, 6), linear(32, 20, 8)
    return Program(lambda x: 30 * torch.tanh(head(F.gelu(up(x))) / 30), normal(12, 16))


@program
def unseen_response_norm() -> Program:
    first, last = conv(3, 8, 30), conv(8, 3, 0.03)

    def forward(x: Tensor) -> Tensor:
        y = F.gelu(first(x))
        size = torch.norm(y, p=2, dim=(2, 3), keepdim=True)
        return last(y * (size / (size.mean(1, True) + 1e-6)) + y)

    return Program(forward, normal(1, 3, 24, 24))


@program
def unseen_statistics_pooling() -> Program:
    frames, head = linear(8, 16, 200), linear(32, 4, 0.01)
    return Program(
        lambda x: head(torch.cat([frames(x).mean(1), frames(x).std(1)], -1)), normal(3, 60, 8)
    )


@program
def unseen_structural_similarity() -> Program:
    def forward(x: Tensor) -> Tensor:
        y = F.avg_pool2d(x, 3, 1, 1) * 0.2 + x * 0.8
        a, b = F.avg_pool2d(x, 5), F.avg_pool2d(y, 5)
        across = F.avg_pool2d(x * y, 5) - a * b
        within = F.avg_pool2d(x * x + y * y, 5) - a * a - b * b
        return (2 * a * b + 6.5) * (2 * across + 58) / ((a * a + b * b + 6.5) * (within + 58))

    return Program(forward, uniform(1, 1, 20, 20, top=255))


@program
def unseen_haversine() -> Program:
    def forward(x: Tensor) -> Tensor:
        a, b = x[1:] * math.pi / 180, x[:-1] * math.pi / 180
        half = torch.sin((a - b) / 2) ** 2
        return 12742 * torch.asin((half[:, 0] + a[:, 0].cos() * b[:, 0].cos() * half[:, 1]).sqrt())

    return Program(forward, normal(20, 2, scale=0.02, mean=48))


@program
def unseen_depth_from_disparity() -> Program:
    disparity = conv(3, 1, 5)
    return Program(
        lambda x: torch.log1p(380000 / (F.softplus(disparity(x)) + 0.5)), normal(1, 3, 8, 8)
    )


@program
def unseen_gaussian_likelihood() -> Program:
    mean, spread = linear(8, 8), linear(8, 8, 3)

    def forward(x: Tensor) -> Tensor:
        log_scale = spread(x) - 3
        return torch.log1p(((x - mean(x)) * torch.exp(-log_scale)).square().sum(-1))

    return Program(forward, normal(24, 8))


@program
def unseen_factorization_machine() -> Program:
    factors = torch.randn(12, 4)

    def forward(x: Tensor) -> Tensor:
        pairs = (x @ factors) ** 2 - (x * x) @ (factors * factors)
        return torch.tanh(pairs.sum(-1) * 2e-6)

    return Program(forward, uniform(24, 12, top=200))


@program
def unseen_identifier_in_a_float() -> Program:
    table, head = torch.randn(5000, 2), linear(2, 4)
    return Program(
        lambda x: head(table[x[:, 0].long()]) + x[:, 1:] * 1e-4,
        lambda: (torch.randint(0, 5000, (16, 2)).float(),),
    )


@program
def unseen_transmittance() -> Program:
    density, colour = linear(8, 1, 2), linear(8, 3)

    def forward(x: Tensor) -> Tensor:
        steps = torch.cat([torch.full([23, 1], 0.02), torch.full([1, 1], 1e10)])
        depth = F.relu(density(x)) * steps
        reached = torch.exp(-torch.cumsum(F.pad(depth[:, :-1], (0, 0, 1, 0)), 1))
        return ((1 - torch.exp(-depth)) * reached * colour(x).sigmoid()).sum(1)

    return Program(forward, normal(6, 24, 8))


@program
def unseen_cold_softmax() -> Program:
    image, text = linear(16, 16), F.normalize(torch.randn(10, 16) * 0.1 + 1, dim=-1)
    return Program(
        lambda x: torch.softmax(400 * F.normalize(image(x) + 5, dim=-1) @ text.T, -1),
        normal(12, 16),
    )


@program
def unseen_inverse_distance() -> Program:
    known, values = torch.rand(30, 3) * 0.02, torch.randn(30, 4)

    def forward(x: Tensor) -> Tensor:
        weights = 1 / (((x[:, None] - known) ** 2).sum(-1) + 1e-8)
        return weights / weights.sum(-1, True) @ values

    return Program(forward, uniform(16, 3, top=0.02))


@program
def unseen_log_spectrum_in_decibels() -> Program:
    basis, bank = torch.randn(32, 1, 64), torch.rand(16, 6)

    def forward(x: Tensor) -> Tensor:
        parts = F.conv1d(x, basis, stride=32).transpose(1, 2)
        power = (parts[..., :16].square() + parts[..., 16:].square()) @ bank
        return 10 * torch.log10(power + 2**-24)

    return Program(forward, normal(1, 1, 512, scale=20))


@program
def unseen_deep_residual_sum() -> Program:
    layers, head = [conv(6, 6, 4) for _ in range(12)], linear(6, 4)

    def forward(x: Tensor) -> Tensor:
        for layer in layers:
            x = x + layer(F.relu(x))
        return head(F.layer_norm(x.mean((2, 3)), [6]))

    return Program(forward, normal(2, 6, 6, 6))


@program
def unseen_sound_detector_head() -> Program:
    boxes, grid = conv(4, 4), torch.arange(8.0)
    return Program(lambda x: (boxes(F.silu(x)).sigmoid() * 2 - 0.5 + grid) * 32, normal(1, 4, 8, 8))


@program
def unseen_sound_mobile_block() -> Program:
    layers = [nn.Conv2d(3, 8, 1), nn.BatchNorm2d(8), nn.ReLU6(), nn.Conv2d(8, 8, 3, groups=8)]
    layers += [nn.Mish(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5), nn.LogSoftmax(1)]
    return of_module(nn.Sequential(*layers), normal(2, 3, 8, 8))


@program
def unseen_sound_experts() -> Program:
    router, experts = linear(16, 3), [linear(16, 16) for _ in range(3)]

    def forward(x: Tensor) -> Tensor:
        results = torch.stack([F.gelu(expert(rms_norm(x))) for expert in experts], -1)
        return x + (results * torch.softmax(router(x), -1)[:, None]).sum(-1)

    return Program(forward, normal(12, 16))


@program
def unseen_sound_recurrence() -> Program:
    cell, head = nn.GRU(8, 8, 2, bidirectional=True).requires_grad_(False), linear(16, 4)
    return Program(lambda x: head(cell(x)[0]), normal(30, 1, 8))
