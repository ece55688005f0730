#!/usr/bin/env python3
"""Convert published models with `fix --half`, and print the table of docs/real-models.md.

The error is taken on an input that the conversion did not see, with every float16 result rounded.
Downloads about 700 MB. Needs torch, transformers and huggingface_hub.
"""

import argparse
import fnmatch
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import torch
import transformers
from huggingface_hub import hf_hub_download

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tools"))
from score_half import typed, widen

Feed = dict[str, np.ndarray]
Case = tuple[Path, Feed, Feed]  # the model, the input for the search, and the one that judges
T5 = "google/flan-t5-small"


def export_t5(path: Path, example: Feed) -> None:
    class Encoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.t5 = transformers.T5EncoderModel.from_pretrained(T5)

        def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            hidden: torch.Tensor = self.t5(tokens, mask).last_hidden_state
            return hidden

    inputs = tuple(map(torch.from_numpy, example.values()))
    axes = {name: {0: "batch", 1: "tokens"} for name in example}
    torch.onnx.export(
        Encoder().eval(), inputs, path, input_names=list(example), dynamic_axes=axes, dynamo=False
    )


def t5(folder: Path) -> Case:
    tokenizer = transformers.AutoTokenizer.from_pretrained(T5)

    def feed(text: str) -> Feed:
        tokens = np.array([tokenizer.encode(text)])
        return {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}

    path, seen = (
        folder / "flan-t5-small-encoder.onnx",
        feed("translate to German: How old are you?"),
    )
    if not path.exists():
        export_t5(path, seen)
    return path, seen, feed("summarize: The tower is 324 metres tall, and the tallest in Paris.")


def piper(_: Path) -> Case:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    settings = Path(hf_hub_download("rhasspy/piper-voices", voice + ".json"))
    numbers = json.loads(settings.read_text(encoding="utf-8"))["phoneme_id_map"]

    def feed(phonemes: str) -> Feed:
        tokens = np.array([[1, 0, *(n for sound in phonemes for n in (numbers[sound][0], 0)), 2]])
        without_noise = np.array([0, 1, 0], "f")
        return {"input": tokens, "input_lengths": np.array([tokens.size]), "scales": without_noise}

    return Path(hf_hub_download("rhasspy/piper-voices", voice)), feed("wʌn"), feed("tu θɹi")


def kokoro(_: Path) -> Case:
    def feed(*tokens: int) -> Feed:
        style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype("f")
        return {"input_ids": np.array([tokens]), "style": style, "speed": np.ones(1, "f")}

    path = Path(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
    return path, feed(0, 50, 83, 0), feed(0, 65, 87, 54, 0)


MODELS: dict[str, Callable[[Path], Case]] = {"flan-t5-small": t5, "Piper": piper, "Kokoro": kokoro}


def run(model: onnx.ModelProto, feed: Feed) -> np.ndarray:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return np.asarray(ort.InferenceSession(model.SerializeToString(), options).run(None, feed)[0])


def error_of(path: Path, feed: Feed, want: np.ndarray) -> str:
    model = typed(path)
    widen(model.graph)
    got = run(model, feed)
    if got.shape != want.shape:
        return f"{got.size} values for {want.size}"
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    return f"{error:.2%}" if np.isfinite(error) else "not finite"


def print_rows(name: str, case: Case, tool: Path, folder: Path) -> None:
    path, seen, unseen = case
    data, output = folder / f"{name}.npz", folder / f"{name}.half.onnx"
    np.savez(data, allow_pickle=False, **seen)
    want = run(onnx.load(path), unseen)
    for guide, options in (("rules", []), ("data", ["--data", str(data)])):
        command = [str(tool), "fix", str(path), "--half", "-o", str(output), "--format", "json"]
        before = os.times()
        done = subprocess.run([*command, *options], stdout=subprocess.PIPE, check=False)
        after, half = os.times(), json.loads(done.stdout)["half"]
        seconds = sum(after[2:4]) - sum(before[2:4])
        print(
            f"| {name} | {guide} | `{half['grade']}` | {seconds:.1f} s "
            f"| {half['bytes_before'] / 1e6:.0f} to {half['bytes_after'] / 1e6:.0f} MB "
            f"| {half['float32_nodes'] / half['nodes']:.0%} | {error_of(output, unseen, want)} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the export and the results")
    parser.add_argument("--tool", type=Path, required=True)
    parser.add_argument("--only", default="*", metavar="GLOB")
    args = parser.parse_args()
    for library in (Path(ort.__file__).parent / "capi").glob("libonnxruntime.so*"):
        os.environ.setdefault("ONNXMEND_ORT_LIBRARY", str(library))
    args.folder.mkdir(parents=True, exist_ok=True)
    print("| Model | By | Grade | Processor | Weights | In float32 | Error |\n" + "|---" * 7 + "|")
    for name in fnmatch.filter(MODELS, args.only):
        print_rows(name, MODELS[name](args.folder), args.tool.resolve(), args.folder)


if __name__ == "__main__":
    main()
