"""The network behind encoder.onnx. Run this file to write that example and its companions again."""

import re
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

HERE = Path(__file__).resolve().parent
WIDTH, HEADS = 16, 2


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.widen = nn.Linear(WIDTH, WIDTH)
        nn.init.normal_(self.widen.weight, std=400)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.project(x).reshape(len(x), -1, 3 * HEADS, WIDTH // HEADS)
        query, key, value = heads.transpose(1, 2).split(HEADS, dim=1)
        weights = torch.softmax(query @ key.transpose(2, 3), dim=3)
        x = x + self.widen((weights @ value).transpose(1, 2).flatten(2))
        x = x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6)
        return nn.functional.gelu(x)


def main() -> None:
    torch.manual_seed(0)
    net, path = Encoder().eval(), HERE / "encoder.onnx"
    torch.onnx.export(
        net,
        (torch.randn(5, 7, WIDTH),),
        path,
        input_names=["x"],
        output_names=["y"],
        dynamic_axes={"x": {0: "batch"}, "y": {0: "batch"}},
        opset_version=20,
        dynamo=False,
        verbose=True,
    )
    model = onnx.load(path)
    # Of each node's call stack, only this file's line stays, and without its folder.
    for node in model.graph.node:
        line = re.search(r"encoder\.py\(\d+\): forward", node.doc_string)
        node.doc_string = f"examples/{line[0]}\n" if line else ""
    onnx.save(model, path)

    # What a converter does that stamps a new opset on an old Softmax.
    (softmax,) = (node for node in model.graph.node if node.op_type == "Softmax")
    softmax.attribute[0].i = 2
    onnx.save(model, HERE / "encoder.converted.onnx")

    x = torch.randn(3, 7, WIDTH)
    np.savez(HERE / "encoder.npz", x=x.numpy(), y=net(x).detach().numpy())


if __name__ == "__main__":
    main()
