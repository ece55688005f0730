"""Writes the pairs that diff.py measures. Each is model.onnx, original.onnx and inputs.npz."""

import copy
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SENTENCES = [
    "The quick brown fox jumps over the lazy dog, and then it runs back into the forest.",
    "A model that loads and gives wrong numbers is harder to mend than one that does not load.",
]


def save_tokens(name: str, folder: Path) -> dict[str, np.ndarray]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    tokens = dict(tokenizer(SENTENCES, padding=True, return_tensors="np"))
    np.savez(folder / "inputs.npz", **tokens)
    return tokens


def t5(folder: Path) -> None:
    """flan-t5-small's encoder, with one number of one weight changed, and then slimmed."""
    import onnxslim
    import torch
    from transformers import T5EncoderModel

    class Encoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.t5 = T5EncoderModel.from_pretrained("google/flan-t5-small").eval()

        def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> object:
            return self.t5(input_ids, attention_mask).last_hidden_state

    tokens = save_tokens("google/flan-t5-small", folder)
    names = ["input_ids", "attention_mask"]
    torch.onnx.export(
        Encoder().eval(),
        tuple(torch.from_numpy(tokens[name]) for name in names),
        folder / "original.onnx",
        input_names=names,
        output_names=["hidden"],
        dynamic_axes={name: {0: "batch", 1: "tokens"} for name in names},
        dynamo=False,
    )
    model = onnx.load(folder / "original.onnx")
    (node,) = (
        n for n in model.graph.node if n.name.endswith("block.5/layer.0/SelfAttention/o/MatMul")
    )
    (tensor,) = (t for t in model.graph.initializer if t.name == node.input[1])
    weight = numpy_helper.to_array(tensor).copy()
    weight[100, 200] += 10
    tensor.CopyFrom(numpy_helper.from_array(weight, tensor.name))
    onnx.save(onnxslim.slim(model), folder / "model.onnx")


def minilm(folder: Path) -> None:
    """all-MiniLM-L6-v2, quantized dynamically."""
    from huggingface_hub import hf_hub_download
    from onnxruntime.quantization import quantize_dynamic

    name = "Xenova/all-MiniLM-L6-v2"
    shutil.copy(hf_hub_download(name, "onnx/model.onnx"), folder / "original.onnx")
    save_tokens(name, folder)
    quantize_dynamic(folder / "original.onnx", folder / "model.onnx")


def chain(folder: Path, layers: int, rows: int) -> None:
    """Residual layers of four nodes on [rows, 64], with a wrong alpha in the middle one."""
    random, nodes, weights = np.random.default_rng(0), [], []
    for i in range(layers):
        weights.append(numpy_helper.from_array(random.standard_normal(64, np.float32), f"w{i}"))
        nodes += [
            helper.make_node("Mul", [f"x{i}", f"w{i}"], [f"m{i}"]),
            helper.make_node("Softsign", [f"m{i}"], [f"s{i}"]),
            helper.make_node("LeakyRelu", [f"s{i}"], [f"r{i}"], alpha=0.1),
            helper.make_node("Add", [f"x{i}", f"r{i}"], [f"x{i + 1}"]),
        ]
    first, last = (
        [helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [rows, 64])] for i in (0, layers)
    )
    graph = helper.make_graph(nodes, "chain", first, last, weights)
    original = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    model = copy.deepcopy(original)
    model.graph.node[layers // 2 * 4 + 2].attribute[0].f = 50
    onnx.save(original, folder / "original.onnx")
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", x0=random.standard_normal((rows, 64), np.float32))


if __name__ == "__main__":
    where, kind, *sizes = sys.argv[1:]
    Path(where).mkdir(parents=True, exist_ok=True)
    makers: dict[str, Callable[..., None]] = {"t5": t5, "minilm": minilm, "chain": chain}
    makers[kind](Path(where), *map(int, sizes))
