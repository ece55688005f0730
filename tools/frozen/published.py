#!/usr/bin/env python3
"""Export a published BERT, ViT and GPT-2 at batch 1 with static shapes, by both exporters, as cases
for tools/score.py. The second data set has a batch of 3, with padded rows. Needs transformers."""

import argparse
import importlib
import json
from pathlib import Path
from typing import Any

import torch
from onnx import numpy_helper

MODELS = {
    "bert": "sentence-transformers/all-MiniLM-L6-v2",
    "vit": "google/vit-base-patch16-224",
    "gpt2": "openai-community/gpt2",
}


class LastState(torch.nn.Module):
    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True))).last_hidden_state


def make_inputs(kind: str, rows: int) -> dict[str, torch.Tensor]:
    if kind == "vit":
        return {"pixel_values": torch.randn(rows, 3, 224, 224)}
    mask = torch.arange(12) < 12 - 4 * torch.arange(rows)[:, None]
    return {"input_ids": torch.randint(1000, 9000, (rows, 12)), "attention_mask": mask.long()}


def export(kind: str, folder: Path) -> None:
    model = importlib.import_module("transformers").AutoModel.from_pretrained(MODELS[kind])
    model.config.use_cache = False
    sets = [make_inputs(kind, rows) for rows in (1, 3)]
    net = LastState(model, list(sets[0])).eval()
    with torch.no_grad():
        results = [net(*inputs.values()) for inputs in sets]
    for exporter in ("trace", "dynamo"):
        case = folder / f"{kind}-{exporter}"
        for number, (inputs, result) in enumerate(zip(sets, results, strict=True)):
            (data := case / f"test_data_set_{number}").mkdir(parents=True, exist_ok=True)
            files = {f"input_{i}": item for i, item in enumerate(inputs.items())}
            for file, (name, value) in {**files, "output_0": ("y", result)}.items():
                tensor = numpy_helper.from_array(value.numpy(), name)
                (data / f"{file}.pb").write_bytes(tensor.SerializeToString())
        torch.onnx.export(
            net,
            tuple(sets[0].values()),
            case / "model.onnx",
            input_names=net.names,
            output_names=["y"],
            dynamo=exporter == "dynamo",
            external_data=False,
        )
        options = [word for name in net.names for word in ("--dynamic", f"{name}:0=batch")]
        facts = {"kind": kind, "rtol": 1e-3, "atol": 1e-3, "options": options}
        (case / "case.json").write_text(json.dumps(facts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the cases go")
    args = parser.parse_args()
    torch.manual_seed(0)
    for kind in MODELS:
        export(kind, args.folder)


if __name__ == "__main__":
    main()
