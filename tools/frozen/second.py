"""Programs in the manner of well-known networks: the second sample."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from net import Net, program
from torch import Tensor, nn


def folded_heads(m: Net, x: Tensor, memory: Tensor, heads: int, bias: Any = 0) -> Any:
    """Attention with the heads in the batch, as in BART and Stable Diffusion."""
    b, t, _ = m.sizes(x)
    q, k, v = (
        m.linear(y, 12)
        .view(b, -1, heads, 12 // heads)
        .transpose(1, 2)
        .reshape(b * heads, -1, 12 // heads)
        for y in (x, memory, memory)
    )
    scores = torch.bmm(q, k.transpose(1, 2)).view(b, heads, t, m.sizes(memory)[1]) + bias
    y = torch.bmm(scores.view(b * heads, t, -1).softmax(-1), v)
    return y.view(b, heads, t, 12 // heads).transpose(1, 2).reshape(b, t, 12)


@program(ids="b t", mask="b t")
def bart_encoder(m: Net, ids: Tensor, mask: Tensor) -> Any:
    b, t = m.sizes(ids)
    x = m.embed(ids, 12) + m.embed(torch.arange(t).expand(b, -1) + 2, 12)
    bias = (1 - mask[:, None, None, :].expand(b, 1, t, t).float()) * -1e9
    return m.norm(x + folded_heads(m, x, x, 3, bias))


@program(x="b 4 h w", text="b t 12")
def spatial_transformer(m: Net, x: Tensor, text: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    y = m.conv(x, 12, 1).permute(0, 2, 3, 1).reshape(b, h * w, 12)
    y = y + folded_heads(m, y, text, 2)
    return x + m.conv(y.reshape(b, h, w, 12).permute(0, 3, 1, 2), 4, 1)


@program(x="s b 8", y="t b 8")
def transformer(m: Net, x: Tensor, y: Tensor) -> Any:
    return m.layer(lambda: nn.Transformer(8, 4, 1, 1, 8))(x, y)


@program(x="b t 8", mask="b t")
def masked_encoder(m: Net, x: Tensor, mask: Tensor) -> Any:
    layer = m.layer(lambda: nn.TransformerEncoderLayer(8, 2, 8, batch_first=True, norm_first=True))
    return layer(x, src_key_padding_mask=mask == 0).mean(1)


@program(x="b 8 h w")
def attention_pool(m: Net, x: Tensor) -> Any:
    y = x.flatten(2).permute(2, 0, 1)
    y = torch.cat([y.mean(0, True), y])
    return m.layer(lambda: nn.MultiheadAttention(8, 2))(y[:1], y, y, need_weights=False)[0][0]


@program(x="b 4 h w")
def channel_attention(m: Net, x: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    q, k, v = (y.reshape(b, 2, 4, h * w) for y in m.conv(x, 24, 1).chunk(3, 1))
    weights = (F.normalize(q, dim=-1) @ F.normalize(k, dim=-1).transpose(2, 3)).softmax(-1)
    return (weights @ v).reshape(b, 8, h, w)


@program(step=2, x="b 4 h w")
def mobile_vit(m: Net, x: Tensor) -> Any:
    b, c, h, w = m.sizes(x)
    y = x.reshape(b * c * (h // 2), 2, w // 2, 2).transpose(1, 2).reshape(b, c, h * w // 4, 4)
    y = y.transpose(1, 3).reshape(b * 4, h * w // 4, c)
    y = (y @ y.transpose(1, 2)).softmax(-1) @ m.linear(y, 4)
    y = y.view(b, 4, h * w // 4, c).transpose(1, 3).reshape(b * c * (h // 2), w // 2, 2, 2)
    return y.transpose(1, 2).reshape(b, c, h, w)


@program(step=2, x="b h w 4")
def patch_merging(m: Net, x: Tensor) -> Any:
    b, h, w, c = m.sizes(x)
    y = x.reshape(b, h // 2, 2, w // 2, 2, c).permute(0, 1, 3, 4, 2, 5).flatten(3)
    return m.linear(m.norm(y), 6).view(b, -1, 6)


@program(step=3, x="b h w 4")
def windows(m: Net, x: Tensor) -> Any:
    b, h, w, c = m.sizes(x)
    y = x.view(b, h // 3, 3, w // 3, 3, c).transpose(2, 3).reshape(-1, 9, c)
    y = (y @ y.transpose(1, 2) + m.weight(9, 9)).softmax(-1) @ y
    return y.view(b, h // 3, w // 3, 3, 3, -1).transpose(2, 3).reshape(b, h, w, -1)


@program(x="b 4 h w")
def split_attention(m: Net, x: Tensor) -> Any:
    y = m.conv(x, 8)
    b, _, h, w = m.sizes(y)
    y = y.reshape(b, 2, 4, h, w)
    weights = m.conv(y.sum(1).mean((2, 3), True), 8, 1).view(b, 1, 2, -1).transpose(1, 2).softmax(1)
    return (y * weights.reshape(b, 2, 4, 1, 1)).sum(1)


@program(x="b 8 h w")
def group_enhance(m: Net, x: Tensor) -> Any:
    b, c, h, w = m.sizes(x)
    y = x.view(b * 4, -1, h, w)
    gate = (y * y.mean((2, 3), True)).sum(1, True).view(b * 4, -1)
    gate = (gate - gate.mean(1, True)).view(b, 4, h, w) * m.weight(1, 4, 1, 1)
    return (y * gate.view(b * 4, 1, h, w).sigmoid()).view(b, c, h, w)


@program(x="b 3 h w")
def strip_pooling(m: Net, x: Tensor) -> Any:
    size = m.sizes(x)[2:]
    strips = [F.interpolate(m.conv(x.mean(axis, True), 3, 1), size) for axis in (2, 3)]
    return x * (strips[0] + strips[1]).sigmoid()


@program(step=4, x="b 3 h w")
def hrnet_fusion(m: Net, x: Tensor) -> Any:
    half = m.conv(x, 4, 3, 2)
    quarter = m.conv(half, 4, 3, 2)
    up = F.interpolate(quarter, m.sizes(half)[2:], mode="bilinear")
    return m.conv(half + up, 2), quarter + m.conv(half, 4, 3, 2)


@program(step=2, x="b 3 h w")
def yolox_decode(m: Net, x: Tensor) -> Any:
    y = m.conv(x, 7, 3, 2)
    b, _, h, w = m.sizes(y)
    ys, xs = torch.meshgrid(torch.arange(h), torch.arange(w), indexing="ij")
    y = y.view(b, 7, -1).permute(0, 2, 1)
    centres = (y[..., :2] + torch.stack((xs, ys), 2).view(1, -1, 2)) * 2
    return torch.cat([centres, y[..., 2:4].exp(), y[..., 4:].sigmoid()], -1)


@program(x="b 3 h w")
def centre_net(m: Net, x: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    scores, places = m.conv(x, 1).view(b, -1).topk(3)
    sizes = m.conv(x, 2).view(b, 2, h * w).gather(2, places.unsqueeze(1).expand(b, 2, 3))
    return scores, places % w, sizes


@program(x="b 4 h w")
def sine_positions(m: Net, x: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    ones = torch.ones(b, h, w)
    rows, columns = ones.cumsum(1), ones.cumsum(2)
    angles = torch.stack([rows / rows[:, -1:], columns / columns[:, :, -1:]], 1) * math.pi
    return x + torch.cat([angles.sin(), angles.cos()], 1)


@program(step=2, x="b 3 h w")
def resized_positions(m: Net, x: Tensor) -> Any:
    y = m.conv(x, 4, 2, 2)
    positions = F.interpolate(m.weight(1, 4, 3, 3), m.sizes(y)[2:], mode="bilinear")
    return (y + positions).flatten(2).transpose(1, 2)


@program(a="b 4 h w", c="b 4 h w")
def correlation(m: Net, a: Tensor, c: Tensor) -> Any:
    b, d, h, w = m.sizes(a)
    volume = m.conv(a, 4).view(b, d, h * w).transpose(1, 2) @ c.view(b, d, h * w)
    return volume.reshape(b * h * w, 1, h, w).mean((2, 3)).view(b, h, w)


@program(a="b 2 h w", c="b 2 h w")
def cost_volume(m: Net, a: Tensor, c: Tensor) -> Any:
    w = m.sizes(a)[3]
    shifts = [(a * F.pad(c, (d, 0))[..., :w]).mean(1) for d in range(3)]
    return (torch.stack(shifts, 1).softmax(1) * torch.arange(3.0).view(1, 3, 1, 1)).sum(1)


@program(x="b 2 h w")
def convex_upsampling(m: Net, x: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    weights = m.conv(x, 4, 1).view(b, 1, 2, 2, h, w).sigmoid()
    y = weights * x.view(b, 2, 1, 1, h, w)
    return y.permute(0, 1, 4, 2, 5, 3).reshape(b, 2, 2 * h, 2 * w)


@program(x="b 3 h w", time="b 4")
def conditioned(m: Net, x: Tensor, time: Tensor) -> Any:
    b, _, h, w = m.sizes(x)
    return m.conv(torch.cat([x, m.linear(time, 2).view(b, 2, 1, 1).repeat(1, 1, h, w)], 1), 3)


@program(x="b 4 h w")
def codebook(m: Net, x: Tensor) -> Any:
    y, codes = x.permute(0, 2, 3, 1), m.weight(6, 4)
    nearest = (y.reshape(-1, 4) @ codes.t()).argmax(1)
    return F.embedding(nearest, codes).view(m.sizes(y)).permute(0, 3, 1, 2)


@program(x="b 4 h w")
def vlad(m: Net, x: Tensor) -> Any:
    b, c = m.sizes(x)[:2]
    shares = m.conv(x, 3, 1).view(b, 3, -1).softmax(1)
    residuals = x.view(b, 1, c, -1) - m.weight(3, 4).view(1, 3, 4, 1)
    return F.normalize((residuals * shares.unsqueeze(2)).sum(-1).view(b, -1))


@program(x="b 4 8 w")
def text_line(m: Net, x: Tensor) -> Any:
    y = F.max_pool2d(m.conv(x, 4), (4, 1)).permute(3, 0, 1, 2).flatten(2)
    y = m.layer(lambda: nn.LSTM(8, 3, bidirectional=True))(y)[0]
    t, b, c = m.sizes(y)
    return m.linear(y.view(t * b, c), 5).view(t, b, -1)


@program(x="b 4 3 3 t")
def temporal_shift(m: Net, x: Tensor) -> Any:
    b, c, h, w, t = m.sizes(x)
    y = x.permute(0, 4, 1, 2, 3)
    y = torch.cat([F.pad(y[:, 1:, :2], (0, 0, 0, 0, 0, 0, 0, 1)), y[:, :, 2:]], 2)
    return m.conv(y.reshape(b * t, c, h, w), 2).view(b, t, 2, -1).mean((1, 3))


@program(x="b 3 t 5")
def skeleton(m: Net, x: Tensor) -> Any:
    y = m.conv(x, 8, 1)
    b, _, t, v = m.sizes(y)
    return torch.einsum("nkctv,kvw->nctw", y.view(b, 2, 4, t, v), m.weight(2, 5, 5))


@program(step=2, x="b t 3")
def patch_series(m: Net, x: Tensor) -> Any:
    b, t, c = m.sizes(x)
    y = m.linear(x.transpose(1, 2).reshape(b * c, t // 2, 2), 12)
    return folded_heads(m, y, y, 2).mean(1).view(b, c, 12)


@program(x="b t 4")
def linear_attention(m: Net, x: Tensor) -> Any:
    b, t, _ = m.sizes(x)
    q, k, v = (m.linear(x, 6).view(b, t, 2, 3).sigmoid() for _ in range(3))
    return torch.einsum("blhd,bhdm->blhm", q, torch.einsum("bshd,bshm->bhdm", k, v)).reshape(
        b, t, 6
    )


@program(x="b t 4")
def retention(m: Net, x: Tensor) -> Any:
    steps = torch.arange(m.sizes(x)[1])
    distances = (steps[:, None] - steps).float()
    decay = torch.where(distances >= 0, 0.8**distances, 0.0)
    return (m.linear(x, 4) @ x.transpose(1, 2) * decay) @ x


@program(x="b t 12")
def prefix_tuning(m: Net, x: Tensor) -> Any:
    b, t, _ = m.sizes(x)
    memory = torch.cat([m.weight(3, 12).expand(b, 3, 12), x], 1)
    hidden = torch.cat([torch.zeros(t, 3), torch.ones(t, t).triu(1)], 1)
    return folded_heads(m, x, memory, 4, hidden * -1e9)


@program(ids="b t")
def token_types(m: Net, ids: Tensor) -> Any:
    positions = m.buffer(lambda: torch.arange(20)[None])[:, : m.sizes(ids)[1]]
    types = torch.zeros(m.sizes(ids), dtype=torch.long)
    logits = m.linear(m.embed(ids, 6) + m.embed(positions, 6) + m.embed(types, 6), 2)
    return logits[..., 0], logits[..., 1]


@program(ids="b t", mask="b t")
def last_token(m: Net, ids: Tensor, mask: Tensor) -> Any:
    x = m.embed(ids, 5) + m.embed((mask.cumsum(1) - 1).clamp(min=0), 5)
    return m.linear(x, 3)[torch.arange(m.sizes(ids)[0]), mask.sum(1) - 1]


@program(x="b t 5")
def biaffine(m: Net, x: Tensor) -> Any:
    b, t, _ = m.sizes(x)
    head = torch.cat([m.linear(x, 4), torch.ones(b, t, 1)], 2)
    scores = m.linear(head, 15).view(b, t * 3, 5) @ x.transpose(1, 2)
    return scores.view(b, t, 3, t).transpose(2, 3)


@program(a="b t 4", c="b s 4")
def joint_network(m: Net, a: Tensor, c: Tensor) -> Any:
    t, s = m.sizes(a)[1], m.sizes(c)[1]
    both = torch.cat([a.unsqueeze(2).repeat(1, 1, s, 1), c.unsqueeze(1).repeat(1, t, 1, 1)], -1)
    return m.linear(both.tanh(), 3)


@program(ids="b t 4")
def characters(m: Net, ids: Tensor) -> Any:
    b, t, k = m.sizes(ids)
    words = m.conv(m.embed(ids.view(b * t, k), 3).transpose(1, 2), 6).amax(2).view(b, t, 6)
    return m.layer(lambda: nn.RNN(6, 4, batch_first=True))(words)[0]


@program(x="b t 4")
def autoencoder(m: Net, x: Tensor) -> Any:
    code = m.layer(lambda: nn.LSTM(4, 3, batch_first=True))(x)[1][0][-1]
    repeated = code.unsqueeze(1).repeat(1, m.sizes(x)[1], 1)
    return m.layer(lambda: nn.LSTM(3, 4, batch_first=True))(repeated)[0]


@program(x="b 4 t", speaker="b 3")
def vocoder(m: Net, x: Tensor, speaker: Tensor) -> Any:
    b, c, t = m.sizes(x)
    y = x.unsqueeze(-1).expand(b, c, t, 3).reshape(b, c, t * 3)
    y = torch.cat([y, speaker.unsqueeze(-1).expand(-1, -1, t * 3)], 1)
    gate, signal = m.conv(y, 2).chunk(2, 1)
    return (gate.sigmoid() * signal.tanh()).view(b, -1)


@program(step=2, x="b 1 t")
def separation(m: Net, x: Tensor) -> Any:
    b, _, t = m.sizes(x)
    code = m.conv(x, 4, 4, 2, padding=2)
    masked = m.conv(code, 8, 1).view(b, 2, 4, -1).sigmoid() * code.unsqueeze(1)
    y = m.layer(lambda: nn.ConvTranspose1d(4, 1, 4, 2))(masked.view(b * 2, 4, -1))
    return y[..., 2 : t + 2].reshape(b, 2, t)


@program(x="b 4 t")
def attentive_statistics(m: Net, x: Tensor) -> Any:
    t = m.sizes(x)[2]
    context = torch.cat([x, x.mean(2, True).repeat(1, 1, t), x.amax(2, True).expand(-1, -1, t)], 1)
    return (x * m.conv(context, 4, 1).softmax(2)).sum(2)


@program(x="b t 4")
def numpy_positions(m: Net, x: Tensor) -> Any:
    t = int(x.shape[1])
    angles = np.arange(t)[:, None] / np.array([1, 1, 30, 30])
    table = np.where(np.arange(4) % 2, np.cos(angles), np.sin(angles))
    return m.linear(x + torch.from_numpy(table).float(), 3)


@program(x="b t 4")
def reversed_sum(m: Net, x: Tensor) -> Any:
    y = m.linear(x, 4)
    return y + y[:, torch.arange(m.sizes(x)[1] - 1, -1, -1)].cumsum(1)


@program(x="b t 4")
def differences(m: Net, x: Tensor) -> Any:
    t = m.sizes(x)[1]
    y = m.linear(x, 4)
    return (y.narrow(1, 1, t - 1) - y.narrow(1, 0, t - 1)).abs().sum(1) / (t - 1)


@program(x="b n 3")
def point_transform(m: Net, x: Tensor) -> Any:
    b = m.sizes(x)[0]
    identity = torch.eye(3).view(1, 9).repeat(b, 1)
    return torch.bmm(x, (m.linear(m.linear(x, 6).amax(1), 9) + identity).view(-1, 3, 3))


@program(x="b n 4", links="b n n")
def dense_graph(m: Net, x: Tensor, links: Tensor) -> Any:
    links = links.sigmoid() + torch.eye(m.sizes(x)[1])
    return (links / links.sum(2, True)) @ m.linear(x, 4)


@program(x="n 3", view="n 3")
def radiance(m: Net, x: Tensor, view: Tensor) -> Any:
    n = m.sizes(x)[0]
    points = x[:, None] + view[:, None] * torch.linspace(0, 1, 5).expand(n, 5)[..., None]
    density = m.linear(points.reshape(-1, 3).sin(), 1).reshape(n, 5).sigmoid()
    return torch.cat([torch.ones(n, 1), 1 - density], 1)[:, :-1] * density


@program(x="b 6")
def capsules(m: Net, x: Tensor) -> Any:
    b = m.sizes(x)[0]
    votes = m.linear(x, 24).view(b, 3, 2, 4)
    logits = torch.zeros(b, 3, 2, 1)
    for _ in range(2):
        y = (logits.softmax(2) * votes).sum(1, True)
        logits = logits + (votes * y).sum(-1, True)
    return y.view(b, 2, 4)


@program(x="b 5")
def twin_critics(m: Net, x: Tensor) -> Any:
    b = m.sizes(x)[0]
    fractions = torch.linspace(0.1, 0.9, 4).repeat(b).view(b * 4, 1)
    y = m.linear(x, 6).repeat_interleave(4, 0) * m.linear(fractions, 6)
    return m.linear(y, 2).view(b, 4, 2).mean(1)


@program(x="b 3 h w")
def flipped_average(m: Net, x: Tensor) -> Any:
    b = m.sizes(x)[0]
    y = m.conv(torch.cat([x, x.flip(3)]), 2)
    return (y[:b] + y[b:].flip(3)) / 2


@program(x="b 3 h w")
def letterbox(m: Net, x: Tensor) -> Any:
    y = F.interpolate(x, (8, 8), mode="bilinear")
    return m.linear(m.conv(y, 2, 2, 2).view(m.sizes(x)[0], 32), 3)
