"""Programs in the manner of well-known networks: the third sample."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from net import Net, program
from torch import Tensor, nn


@program(x="b t 12", mask="b t")
def conformer(m: Net, x: Tensor, mask: Tensor) -> Any:
    attention = m.layer(lambda: nn.MultiheadAttention(12, 2, batch_first=True))
    y = x + attention(x, x, x, key_padding_mask=mask == 0, need_weights=False)[0]
    return y + m.conv(F.glu(m.conv(y.transpose(1, 2), 24, 1), 1), 12, groups=12).transpose(1, 2)


@program(ids="b t")
def multi_query(m: Net, ids: Tensor) -> Any:
    b, t = m.sizes(ids)
    fused = m.linear(m.embed(ids, 8), 20).view(b, t, 5, 4)
    q = fused[:, :, :3].transpose(1, 2).reshape(b, 3 * t, 4)
    scores = (q @ fused[:, :, 3].transpose(1, 2)).view(b, 3, t, t)
    scores = scores.masked_fill(torch.ones(t, t, dtype=torch.bool).triu(1), -math.inf)
    return (scores.softmax(-1) @ fused[:, None, :, 4]).transpose(1, 2).reshape(b, t, 12)


@program(x="b t 6", mask="b t")
def bloom(m: Net, x: Tensor, mask: Tensor) -> Any:
    b, t, _ = m.sizes(x)
    slopes = (torch.tensor([[0.5], [0.25]]) * (mask.cumsum(1) - 1)[:, None]).reshape(b * 2, 1, t)
    q = m.linear(x, 6).view(b, t, 2, 3).transpose(1, 2).reshape(b * 2, t, 3)
    y = torch.baddbmm(slopes, q, q.transpose(1, 2)).softmax(-1) @ q
    return y.view(b, 2, t, 3).permute(0, 2, 1, 3).reshape(b, t, 6)


@program(step=2, x="b 3 h w")
def dense_prediction(m: Net, x: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    y = m.conv(x, 6, 2, 2).flatten(2).transpose(1, 2)
    y = torch.cat([m.weight(1, 2, 6).repeat(b, 1, 1), y], 1)
    y = ((y @ y.transpose(1, 2)).softmax(-1) @ y)[:, 2:]
    return F.pixel_shuffle(m.conv(y.transpose(1, 2).reshape(b, 6, h // 2, w // 2), 4), 2)


@program(x="b 4 h w")
def detection_transformer(m: Net, x: Tensor) -> Any:
    memory = m.conv(x, 8, 1).flatten(2).permute(2, 0, 1)
    queries = m.weight(3, 8).unsqueeze(1).repeat(1, m.sizes(x)[0], 1)
    y = m.layer(lambda: nn.TransformerDecoderLayer(8, 2, 8))(queries, memory)
    return m.linear(y.transpose(0, 1), 4).sigmoid()


@program(x="b 4 h w")
def mask_head(m: Net, x: Tensor) -> Any:
    b, c, h, w = m.sizes(x)
    kernels = m.linear(x.mean((2, 3)), 12).view(b, 3, c)
    return (kernels @ x.view(b, c, h * w)).view(b, -1, h, w)


@program(x="b 4 h w")
def global_context(m: Net, x: Tensor) -> Any:
    b, c, h, w = m.sizes(x)
    weights = m.conv(x, 1, 1).view(b, 1, h * w).softmax(2).unsqueeze(-1)
    return x + m.conv((x.view(b, c, h * w).unsqueeze(1) @ weights).view(b, c, 1, 1), 4, 1)


@program(step=2, x="b 3 h w")
def retina_head(m: Net, x: Tensor) -> Any:
    outputs = []
    for y in (m.conv(x, 8), m.conv(x, 8, 3, 2)):
        b, _, h, w = m.sizes(y)
        outputs.append(y.view(b, -1, 4, h, w).permute(0, 3, 4, 1, 2).reshape(b, -1, 4))
    return torch.cat(outputs, 1)


@program(step=2, x="b 2 h w")
def attention_gate(m: Net, x: Tensor) -> Any:
    low = m.layer(lambda: nn.ConvTranspose2d(2, 2, 2, 2))(F.avg_pool2d(x, 2))
    gate = m.conv(torch.cat([x.amax(1, True), low.mean(1, True)], 1), 1).sigmoid()
    return x * gate.expand(m.sizes(x))


@program(x="b 3 h w")
def zero_shortcut(m: Net, x: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    return (m.conv(x, 5) + torch.cat([x, torch.zeros(b, 2, h, w)], 1)).mean((2, 3))


@program(x="b 2 h w", depth="b 1 h w")
def back_projection(m: Net, x: Tensor, depth: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    ys, xs = torch.meshgrid(torch.arange(h).float(), torch.arange(w).float(), indexing="ij")
    pixels = torch.stack([xs.flatten(), ys.flatten(), torch.ones(h * w)]).unsqueeze(0)
    return (pixels * depth.view(b, 1, -1)).view(b, 3, h, w) + m.conv(x, 3)


@program(x="b 2 t 4 4")
def divided_attention(m: Net, x: Tensor) -> Any:
    b, c, t, _, _ = m.sizes(x)
    y = x.permute(0, 3, 4, 2, 1).reshape(b * 16, t, c)
    y = (m.linear(y, 2) @ y.transpose(1, 2)).softmax(-1) @ y
    y = y.view(b, 16, t, c).transpose(1, 2).reshape(b * t, 16, c)
    return m.linear(y.flatten(1), 3).view(b, t, 3)


@program(x="t b 4", state="1 b 5")
def stateful(m: Net, x: Tensor, state: Tensor) -> Any:
    t, b, _ = m.sizes(x)
    y, last = m.layer(lambda: nn.GRU(4, 5))(x, state)
    return m.linear(y.view(t * b, 5), 7).view(t, b, 7), last


@program(a="b t 4", c="b s 4")
def bidaf(m: Net, a: Tensor, c: Tensor) -> Any:
    (b, t, d), s = m.sizes(a), m.sizes(c)[1]
    pairs = a.unsqueeze(2).expand(b, t, s, d) * c.unsqueeze(1).expand(b, t, s, d)
    scores = m.linear(pairs, 1).view(b, t, s)
    summary = scores.amax(2).softmax(1).unsqueeze(1) @ a
    return torch.cat([scores.softmax(2) @ c, summary.repeat(1, t, 1)], 2)


@program(ids="b t", lengths="b")
def interest(m: Net, ids: Tensor, lengths: Tensor) -> Any:
    b, t = m.sizes(ids)
    x = m.embed(ids, 4)
    kept = torch.arange(t).repeat(b, 1) < lengths.view(b, 1)
    scores = torch.where(kept, m.linear(x, 1).view(b, t), torch.full((b, t), -1e9))
    return (scores.softmax(1).view(b, 1, t) @ x).view(b, 4)


@program(step=2, x="b t 4")
def pyramid_listener(m: Net, x: Tensor) -> Any:
    b, t, c = m.sizes(x)
    return m.layer(lambda: nn.LSTM(8, 3, batch_first=True))(x.reshape(b, t // 2, c * 2))[0]


@program(step=4, x="b t 4")
def blocked_attention(m: Net, x: Tensor) -> Any:
    b, t, c = m.sizes(x)
    y = m.linear(x, 4).view(b, t // 4, 4, c)
    scores = y @ y.transpose(2, 3) + torch.ones(4, 4).triu(1) * -1e9
    return (scores.softmax(-1) @ y).view(b, t, c)


@program(step=2, x="b 2 t")
def flow_squeeze(m: Net, x: Tensor) -> Any:
    b, c, t = m.sizes(x)
    y = x.view(b, c, t // 2, 2).permute(0, 3, 1, 2).reshape(b, c * 2, t // 2)
    first, second = y.chunk(2, 1)
    y = torch.cat([first, second * m.conv(first, 2).exp()], 1)
    return y.view(b, 2, c, t // 2).permute(0, 2, 3, 1).reshape(b, c, t)


@program(x="b 5")
def tabular_tokens(m: Net, x: Tensor) -> Any:
    b = m.sizes(x)[0]
    y = torch.cat([torch.ones(b, 1), x], 1)[:, :, None] * m.weight(6, 8)
    y = m.layer(lambda: nn.TransformerEncoderLayer(8, 4, 8, batch_first=True))(y)
    return m.linear(y.reshape(b, -1), 2)


@program(x="b n 4")
def slots(m: Net, x: Tensor) -> Any:
    b = m.sizes(x)[0]
    start = m.weight(1, 3, 4).expand(b, -1, -1)
    updates = (start @ x.transpose(1, 2)).softmax(1) @ x
    cell = m.layer(lambda: nn.Linear(8, 4))
    return cell(torch.cat([updates.reshape(b * 3, 4), start.reshape(b * 3, 4)], 1)).view(b, 3, 4)


@program(x="b n 3")
def pair_distances(m: Net, x: Tensor) -> Any:
    n = m.sizes(x)[1]
    distances = (x.unsqueeze(1).repeat(1, n, 1, 1) - x.unsqueeze(2)).abs().sum(-1)
    return distances.masked_fill(torch.eye(n) > 0, 1e4).amin(2)


@program(x="b 3 h w")
def fixed_grid(m: Net, x: Tensor) -> Any:
    y = F.interpolate(m.conv(x, 2), (6, 6)).flatten(2)
    return y.reshape(-1, 2, 6, 6).repeat(1, 1, 2, 1) + torch.arange(6.0)


@program(x="b t 4")
def fixed_horizon(m: Net, x: Tensor) -> Any:
    return (
        m.linear(x[:, -3:].flatten(1), 4).unsqueeze(1).repeat(1, 8, 1) + x[:, :2].sum(1, True) / 8
    )
