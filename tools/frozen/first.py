"""Programs in the manner of well-known networks: the first sample."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from net import Net, program
from torch import Tensor, nn


def attend(m: Net, x: Tensor, memory: Tensor, heads: int, bias: Any = 0) -> Any:
    (b, t, c), s = m.sizes(x), m.sizes(memory)[1]
    width = int(c)
    q = m.linear(x, width).view(b, t, heads, width // heads).transpose(1, 2)
    k = m.linear(memory, width).view(b, s, heads, width // heads).transpose(1, 2)
    v = m.linear(memory, width).view(b, s, heads, width // heads).transpose(1, 2)
    weights = (q @ k.transpose(2, 3) / math.sqrt(width // heads) + bias).softmax(-1)
    return (weights @ v).transpose(1, 2).reshape(b, t, width)


@program(x="b t 8", memory="b s 8")
def decoder_layer(m: Net, x: Tensor, memory: Tensor) -> Any:
    t = m.sizes(x)[1]
    layer = m.layer(lambda: nn.TransformerDecoderLayer(8, 2, 16, batch_first=True))
    return layer(x, memory, tgt_mask=torch.triu(torch.full((t, t), -math.inf), 1))


@program(x="t b 12", mask="b t")
def padded_attention(m: Net, x: Tensor, mask: Tensor) -> Any:
    return m.layer(lambda: nn.MultiheadAttention(12, 3))(x, x, x, key_padding_mask=mask == 0)


@program(x="b t 8", memory="b s 8")
def cross_attention(m: Net, x: Tensor, memory: Tensor) -> Any:
    return attend(m, x, memory, 4)


@program(step=4, x="b 3 h w")
def patch_tokens(m: Net, x: Tensor) -> Any:
    y = m.conv(x, 8, 4, 4).flatten(2).transpose(1, 2)
    y = torch.cat([m.weight(1, 1, 8).expand(m.sizes(x)[0], -1, -1), y], 1)
    y = y + attend(m, y, y, 2)
    return m.linear(y[:, 0], 5), y[:, 1:].mean(1)


@program(step=4, x="b 3 h w")
def segformer(m: Net, x: Tensor) -> Any:
    y = m.conv(x, 8, 3, 2)
    b, c, h, w = m.sizes(y)
    tokens = m.norm(y.flatten(2).transpose(1, 2))
    few = m.conv(tokens.permute(0, 2, 1).reshape(b, c, h, w), 8, 2, 2)
    y = attend(m, tokens, few.reshape(b, c, -1).permute(0, 2, 1), 2)
    y = y.reshape(b, h, w, -1).permute(0, 3, 1, 2)
    return F.interpolate(y, size=m.sizes(x)[2:], mode="bilinear")


@program(step=4, x="b 2 h w")
def unet(m: Net, x: Tensor) -> Any:
    top = m.conv(x, 4).relu()
    middle = m.conv(F.max_pool2d(top, 2), 6).relu()
    low = m.conv(F.max_pool2d(middle, 2), 6)
    y = m.conv(torch.cat([F.interpolate(low, size=m.sizes(middle)[2:]), middle], 1), 4)
    return m.conv(torch.cat([F.interpolate(y, scale_factor=2.0), top], 1), 2, 1)


@program(x="b 4 h w")
def squeeze_excite(m: Net, x: Tensor) -> Any:
    y = m.conv(x, 8)
    b, c = m.sizes(y)[:2]
    gate = m.linear(F.adaptive_avg_pool2d(y, 1).view(b, c), 8).sigmoid().view(b, c, 1, 1)
    return y * gate.expand_as(y)


@program(x="b 4 h w")
def coordinate_attention(m: Net, x: Tensor) -> Any:
    h, w = m.sizes(x)[2:]
    y = torch.cat([x.mean(3, True), x.mean(2, True).permute(0, 1, 3, 2)], 2)
    rows, columns = m.conv(y, 4, 1).split([h, w], 2)
    return x * rows.sigmoid() * columns.permute(0, 1, 3, 2).sigmoid()


@program(x="b 3 h w")
def coord_conv(m: Net, x: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    rows = torch.linspace(-1, 1, h).view(1, 1, h, 1).expand(b, 1, h, w)
    columns = torch.linspace(-1, 1, w).view(1, 1, 1, w).expand(b, 1, h, w)
    return m.conv(torch.cat([x, rows, columns], 1), 4)


@program(x="b 4 h w")
def non_local(m: Net, x: Tensor) -> Any:
    b, c, h, w = m.sizes(x)
    q = m.conv(x, 2, 1).view(b, -1, h * w).permute(0, 2, 1)
    k = m.conv(x, 2, 1).view(b, -1, h * w)
    v = m.conv(x, 4, 1).view(b, -1, h * w)
    return x + torch.bmm(v, torch.bmm(q, k).softmax(-1).permute(0, 2, 1)).view(b, c, h, w)


@program(x="b 8 h w")
def group_norm(m: Net, x: Tensor) -> Any:
    return m.conv(F.silu(m.layer(lambda: nn.GroupNorm(2, 8))(x)), 4)


@program(step=2, x="b 3 h w")
def focus(m: Net, x: Tensor) -> Any:
    parts = [x[..., ::2, ::2], x[..., 1::2, ::2], x[..., ::2, 1::2], x[..., 1::2, 1::2]]
    return m.conv(torch.cat(parts, 1), 4)


@program(step=2, x="b 3 h w")
def reorg(m: Net, x: Tensor) -> Any:
    b, c, h, w = m.sizes(x)
    y = x.view(b, c, h // 2, 2, w // 2, 2).permute(0, 3, 5, 1, 2, 4)
    return m.conv(y.reshape(b, c * 4, h // 2, w // 2), 4)


@program(step=4, x="b 3 h w")
def anchor_free_head(m: Net, x: Tensor) -> Any:
    fine = m.conv(x, 6, 3, 2)
    maps, points = [fine, m.conv(fine, 6, 3, 2)], []
    for one in maps:
        h, w = m.sizes(one)[2:]
        ys, xs = torch.meshgrid(torch.arange(h) + 0.5, torch.arange(w) + 0.5, indexing="ij")
        points.append(torch.stack((xs, ys), -1).view(-1, 2))
    joined = torch.cat([one.view(m.sizes(x)[0], 6, -1) for one in maps], 2)
    boxes, scores = torch.split(joined, [2, 4], 1)
    return torch.cat([boxes + torch.cat(points).t().unsqueeze(0), scores.sigmoid()], 1)


@program(step=4, x="b 3 h w")
def ssd_head(m: Net, x: Tensor) -> Any:
    b = m.sizes(x)[0]
    fine = m.conv(x, 8, 3, 2)
    maps = [fine, m.conv(fine, 8, 3, 2)]
    return torch.cat([y.permute(0, 2, 3, 1).reshape(b, -1) for y in maps], 1).view(b, -1, 4)


@program(x="b 2 h w", flow="b 2 h w")
def warp(m: Net, x: Tensor, flow: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    xs = torch.arange(w).view(1, -1).repeat(h, 1).view(1, 1, h, w).repeat(b, 1, 1, 1)
    ys = torch.arange(h).view(-1, 1).repeat(1, w).view(1, 1, h, w).repeat(b, 1, 1, 1)
    return m.conv(torch.cat((xs, ys), 1).float() + flow, 2) * x


@program(step=2, x="b 3 h w")
def aspp(m: Net, x: Tensor) -> Any:
    y = m.conv(x, 4, 3, 2)
    whole = m.conv(F.adaptive_avg_pool2d(y, 1), 4, 1)
    y = torch.cat([y, F.interpolate(whole, size=m.sizes(y)[2:], mode="bilinear")], 1)
    return F.interpolate(m.conv(y, 2), size=m.sizes(x)[2:], mode="bilinear", align_corners=True)


@program(x="b t 3 4 4")
def frames(m: Net, x: Tensor) -> Any:
    b, t, c, h, w = m.sizes(x)
    y = m.conv(x.view(b * t, c, h, w), 5).mean((2, 3)).view(b, t, -1)
    return m.layer(lambda: nn.GRU(5, 4, batch_first=True))(y)[0][:, -1]


@program(x="b t 6")
def last_hidden(m: Net, x: Tensor) -> Any:
    lstm = m.layer(lambda: nn.LSTM(6, 4, 2, batch_first=True, bidirectional=True))
    b = m.sizes(x)[0]
    hidden = lstm(x, (torch.zeros(4, b, 4), torch.zeros(4, b, 4)))[1][0]
    return m.linear(hidden.view(2, 2, b, 4)[-1].transpose(0, 1).reshape(b, 8), 3)


@program(x="b t 5")
def learned_state(m: Net, x: Tensor) -> Any:
    state = m.weight(1, 1, 4).repeat(1, m.sizes(x)[0], 1)
    return m.layer(lambda: nn.GRU(5, 4, batch_first=True))(x, state)[0]


@program(query="b 6", memory="b t 6")
def additive_attention(m: Net, query: Tensor, memory: Tensor) -> Any:
    both = torch.cat([query.unsqueeze(1).repeat(1, m.sizes(memory)[1], 1), memory], 2)
    weights = m.linear(m.linear(both, 6).tanh(), 1).squeeze(2).softmax(1)
    return torch.bmm(weights.unsqueeze(1), memory).squeeze(1)


@program(ids="b t")
def text_cnn(m: Net, ids: Tensor) -> Any:
    x = m.embed(ids, 6).transpose(1, 2)
    maps = [m.conv(x, 4, kernel, padding=0).relu() for kernel in (2, 3)]
    return m.linear(torch.cat([F.max_pool1d(y, int(y.size(2))).squeeze(2) for y in maps], 1), 2)


@program(ids="b t", mask="b t")
def mean_pooling(m: Net, ids: Tensor, mask: Tensor) -> Any:
    x = m.embed(ids, 8)
    x = attend(m, x, x, 2, (1.0 - mask[:, None, None, :].float()) * -1e4)
    weights = mask.unsqueeze(-1).expand(m.sizes(x)).float()
    return F.normalize((x * weights).sum(1) / weights.sum(1).clamp(min=1e-9))


@program(ids="b t")
def end_token(m: Net, ids: Tensor) -> Any:
    x = m.linear(m.embed(ids, 6), 6)
    return x[torch.arange(m.sizes(x)[0]), ids.argmax(-1)]


@program(x="b t 6", lengths="b")
def last_valid(m: Net, x: Tensor, lengths: Tensor) -> Any:
    b, t, c = m.sizes(x)
    y = m.linear(x, 6) * (torch.arange(t)[None] < lengths[:, None]).unsqueeze(2)
    return y.gather(1, (lengths - 1).view(b, 1, 1).expand(b, 1, c)).squeeze(1), y.sum(1)


@program(ids="b t")
def sinusoid_buffer(m: Net, ids: Tensor) -> Any:
    def table() -> Tensor:
        angles = torch.arange(32)[:, None] * torch.exp(torch.arange(0, 8, 2) * -math.log(1e4) / 8)
        return torch.stack([angles.sin(), angles.cos()], 2).view(1, 32, 8)

    x = m.embed(ids, 8) * math.sqrt(8) + m.buffer(table)[:, : m.sizes(ids)[1]]
    return attend(m, x, x, 2)


@program(x="b t 8")
def rotary(m: Net, x: Tensor) -> Any:
    b, t, _ = m.sizes(x)
    angles = torch.outer(torch.arange(t).float(), m.buffer(lambda: torch.tensor([1.0, 0.01])))
    angles = torch.cat([angles, angles], -1)
    q, k, v = m.linear(x, 24).view(b, t, 3, 2, 4).permute(2, 0, 3, 1, 4)
    q, k = (
        y * angles.cos() + torch.cat([-y[..., 2:], y[..., :2]], -1) * angles.sin() for y in (q, k)
    )
    return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape(b, t, 8)


@program(x="b t 8")
def relative_bias(m: Net, x: Tensor) -> Any:
    positions = torch.arange(m.sizes(x)[1])
    distances = (positions[None] - positions[:, None]).clamp(-2, 2) + 2
    return attend(m, x, x, 2, m.embed(distances, 2, 5).permute(2, 0, 1))


@program(x="b t 8")
def relative_shift(m: Net, x: Tensor) -> Any:
    b, t, _ = m.sizes(x)
    scores = (m.linear(x, 8) @ x.transpose(1, 2)).unsqueeze(1)
    padded = torch.cat([torch.zeros(b, 1, t, 1), scores], -1).view(b, 1, t + 1, t)
    return padded[:, :, 1:].view(b, t, t).softmax(-1) @ x


@program(x="b t 8")
def band(m: Net, x: Tensor) -> Any:
    t = m.sizes(x)[1]
    near = torch.ones(t, t).tril(1).triu(-1)
    return attend(m, x, x, 1, (1 - near) * -1e9)


@program(x="b t 8", past_key="b 2 s 4")
def cached_keys(m: Net, x: Tensor, past_key: Tensor) -> Any:
    b, t, _ = m.sizes(x)
    q = m.linear(x, 8).view(b, t, 2, 4).transpose(1, 2)
    k = torch.cat([past_key, m.linear(x, 8).view(b, t, 2, 4).transpose(1, 2)], 2)
    total = m.sizes(k)[2]
    hidden = torch.ones(t, total).tril(total - t) == 0
    y = (q @ k.transpose(2, 3)).masked_fill(hidden, -1e9).softmax(-1) @ k
    return y.transpose(1, 2).reshape(b, t, 8), k


@program(step=4, x="b t 6")
def subsampling(m: Net, x: Tensor) -> Any:
    y = m.conv(m.conv(x.unsqueeze(1), 4, 3, 2).relu(), 4, 3, 2)
    b, c, t, f = m.sizes(y)
    return m.linear(y.transpose(1, 2).contiguous().view(b, t, c * f), 5).log_softmax(-1)


@program(step=3, x="b 1 t")
def period_fold(m: Net, x: Tensor) -> Any:
    b, c, t = m.sizes(x)
    return torch.flatten(m.conv(x.view(b, c, t // 3, 3), 2), 1)


@program(step=4, x="b 4 t")
def dual_path(m: Net, x: Tensor) -> Any:
    b, c, t = m.sizes(x)
    chunks = x.view(b, c, t // 4, 4).permute(0, 2, 3, 1).reshape(b * (t // 4), 4, c)
    y = m.layer(lambda: nn.LSTM(4, 4, batch_first=True))(chunks)[0]
    return x + y.reshape(b, t, c).transpose(1, 2)


@program(x="b 3 t")
def chomp(m: Net, x: Tensor) -> Any:
    y = m.conv(x, 3, 3, padding=4, dilation=2)[:, :, :-4].relu() + x
    return m.linear(y[:, :, -1], 2)


@program(x="b t 3")
def moving_average(m: Net, x: Tensor) -> Any:
    padded = torch.cat([x[:, :1].repeat(1, 2, 1), x, x[:, -1:].repeat(1, 2, 1)], 1)
    trend = F.avg_pool1d(padded.permute(0, 2, 1), 5, 1).permute(0, 2, 1)
    return m.linear(x - trend, 3)


@program(x="b t 4")
def token_shift(m: Net, x: Tensor) -> Any:
    b, t, c = m.sizes(x)
    earlier = torch.cat([torch.zeros(b, 1, c), x[:, : t - 1]], 1)
    return m.linear(x - earlier, 4).cumsum(1) / torch.arange(1, t + 1).view(1, t, 1)


@program(x="b n 3")
def edge_conv(m: Net, x: Tensor) -> Any:
    b, n, c = m.sizes(x)
    nearest = (-((x[:, :, None] - x[:, None]) ** 2).sum(-1)).topk(3, -1)[1]
    rows = (nearest + torch.arange(b).view(-1, 1, 1) * n).view(-1)
    neighbours = x.reshape(b * n, c)[rows].view(b, n, 3, c)
    return m.linear(neighbours - x.view(b, n, 1, c), 4).amax(2)


@program(x="n 5")
def graph_attention(m: Net, x: Tensor) -> Any:
    n = m.sizes(x)[0]
    y = m.linear(x, 4)
    pairs = torch.cat([y.repeat(1, n).view(n * n, -1), y.repeat(n, 1)], 1).view(n, -1, 8)
    return m.linear(pairs, 1).squeeze(2).softmax(1) @ y


@program(a="b 6", c="b 6")
def contrastive(m: Net, a: Tensor, c: Tensor) -> Any:
    both = F.normalize(m.linear(torch.cat([a, c]), 4))
    return both @ both.t() - 9 * torch.eye(m.sizes(both)[0])


@program(ids="b 4", x="b 6")
def dot_interaction(m: Net, ids: Tensor, x: Tensor) -> Any:
    b = m.sizes(x)[0]
    fields = torch.cat([m.linear(x, 4), m.embed(ids, 4).view(b, -1)], 1).view(b, -1, 4)
    rows, columns = np.tril_indices(5, -1)
    return m.linear(
        torch.bmm(fields, fields.transpose(1, 2))[:, rows.tolist(), columns.tolist()], 1
    )


@program(x="b t 6")
def mixture(m: Net, x: Tensor) -> Any:
    b, t, c = m.sizes(x)
    flat = x.view(-1, c)
    top, chosen = m.linear(flat, 3).softmax(-1).topk(2)
    gates = torch.zeros(b * t, 3).scatter(1, chosen, top)
    experts = torch.stack([m.linear(flat, 6) for _ in range(3)], 1)
    return (gates.unsqueeze(-1) * experts).sum(1).view(b, t, c)


@program(x="b 4 h w", style="b 5")
def adain(m: Net, x: Tensor, style: Tensor) -> Any:
    b, c = m.sizes(x)[:2]
    flat = x.view(b, c, -1)
    scale, shift = m.linear(style, 8).view(b, 8, 1, 1).chunk(2, 1)
    return (x - flat.mean(2).view(b, c, 1, 1)) / flat.amax(2).abs().add(1).view(
        b, c, 1, 1
    ) * scale + shift


@program(z="b 6")
def generator(m: Net, z: Tensor) -> Any:
    y = m.linear(z, 16).view(m.sizes(z)[0], 4, 2, 2)
    return m.layer(lambda: nn.ConvTranspose2d(4, 2, 4, 2, 1))(y).tanh()


@program(x="b 1 8 8")
def lenet(m: Net, x: Tensor) -> Any:
    y = F.max_pool2d(m.conv(x, 4), 2)
    return m.linear(y.view(m.sizes(y)[0], -1), 3).log_softmax(1)


@program(x="b 4 h w")
def axial(m: Net, x: Tensor) -> Any:
    b, c, h, w = m.sizes(x)
    rows = x.permute(0, 2, 3, 1).reshape(b * h, w, c)
    y = attend(m, rows, rows, 2).view(b, h, w, c).transpose(1, 2).reshape(b * w, h, c)
    return attend(m, y, y, 2).view(b, w, h, c).permute(0, 3, 2, 1)


@program(x="b t 8")
def latents(m: Net, x: Tensor) -> Any:
    queries = m.weight(4, 8).unsqueeze(0).repeat(m.sizes(x)[0], 1, 1)
    return m.layer(lambda: nn.MultiheadAttention(8, 2, batch_first=True))(queries, x, x)[0]


@program(x="b t 4")
def write_into(m: Net, x: Tensor) -> Any:
    b, t, _ = m.sizes(x)
    y = torch.zeros(b, t, 6)
    y[:, :, :4] = x
    y[:, :, 4:] = m.linear(x, 2)
    return y


@program(x="b n 6")
def box_corners(m: Net, x: Tensor) -> Any:
    y = m.linear(x, 6)
    y[..., 0] = y[..., 0] - y[..., 2] / 2
    y[..., 2:4] = y[..., 2:4].exp()
    return y


@program(x="b 3 h w")
def centre_crop(m: Net, x: Tensor) -> Any:
    h, w = m.sizes(x)[2:]
    return m.conv(x, 3, padding=0) + x[:, :, 1 : h - 1, 1 : w - 1]


@program(x="b 2 h w")
def local_patches(m: Net, x: Tensor) -> Any:
    b, c, h, w = m.sizes(x)
    patches = F.unfold(x, 3, padding=1).view(b, c, 9, h, w)
    return (patches * m.conv(x, 9, 1).softmax(1).unsqueeze(1)).sum(2)


@program(x="b 3 h w")
def soft_argmax(m: Net, x: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    heat = m.conv(x, 2).reshape(b, 2, -1).softmax(2).reshape(b, 2, h, w)
    xs = (heat.sum(2) * torch.arange(w).float()).sum(2)
    return torch.stack([xs, (heat.sum(3) * torch.arange(h).float()).sum(2)], 2)


@program(x="b t 4")
def stepwise(m: Net, x: Tensor) -> Any:
    cell, state, steps = m.layer(lambda: nn.Linear(4, 4)), x[:, 0] * 0, []
    for i in range(m.sizes(x)[1]):
        state = (cell(state) + x[:, i]).tanh()
        steps.append(state)
    return torch.stack(steps, 1)


@program(ids="b 3 t")
def multiple_choice(m: Net, ids: Tensor) -> Any:
    x = m.embed(ids.view(-1, m.sizes(ids)[2]), 8)
    return m.linear(attend(m, x, x, 2)[:, 0], 1).view(-1, 3)
