#!/usr/bin/env python3
"""Try onnxmend on published models, as a new user would, and print the tables in docs/.

Exits with 1 if a model that onnx.checker accepts and ONNX Runtime runs is reported as faulty, if
a repair is reported as a success and is wrong, or if an export fails. Downloads about 1.5 GB.
Needs the onnxmend package with its torch extra, huggingface_hub, transformers and
onnxconverter-common.
"""

import argparse
import fnmatch
import re
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxmend
import onnxmend.torch
import onnxruntime as ort
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxconverter_common import float16
from safetensors.torch import load_file  # type: ignore[import-not-found, unused-ignore]

Feed = dict[str, np.ndarray]
Row = tuple[list[str], bool]  # the cells, and whether the outcome is acceptable

TOKENS = np.array([[0, 50, 83, 54, 57, 16, 65, 87, 54, 46, 0]])
TEXT: Feed = {
    "input_ids": TOKENS + 2000,
    "attention_mask": np.ones_like(TOKENS),
    "token_type_ids": np.zeros_like(TOKENS),
}
# Piper's first and last scale are its noise: without that it is deterministic.
PIPER: Feed = {
    "input": TOKENS,
    "input_lengths": np.array([TOKENS.size]),
    "scales": np.array([0, 1, 0], "f"),
}
KOKORO: Feed = {
    "input_ids": TOKENS,
    "style": np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype("f"),
    "speed": np.ones(1, "f"),
}


@dataclass
class Published:
    name: str
    repository: str
    file: str
    feed: Feed

    def path(self) -> Path:
        return Path(hf_hub_download(self.repository, self.file))


MINILM, KOKORO_82M = "Xenova/all-MiniLM-L6-v2", "onnx-community/Kokoro-82M-v1.0-ONNX"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
FLOAT_MODELS = [
    Published("all-MiniLM-L6-v2", MINILM, "onnx/model.onnx", TEXT),
    Published("Piper ljspeech", "rhasspy/piper-voices", VOICE, PIPER),
    Published("Kokoro", KOKORO_82M, "onnx/model.onnx", KOKORO),
]
QUANTIZED_MODELS = [
    Published("all-MiniLM-L6-v2, quantized", MINILM, "onnx/model_quantized.onnx", TEXT),
    Published("Kokoro, quantized", KOKORO_82M, "onnx/model_quantized.onnx", KOKORO),
]


def run(path: Path, feed: Feed) -> np.ndarray:
    session = ort.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    half = {port.name for port in session.get_inputs() if port.type == "tensor(float16)"}
    feed = {name: value.astype("f2") if name in half else value for name, value in feed.items()}
    return np.asarray(session.run(None, feed)[0], "f")


def objections(path: Path, feed: Feed) -> list[str]:
    """Which of the two judges refuse the model."""
    judges: dict[str, Callable[[], object]] = {
        "onnx.checker": lambda: onnx.checker.check_model(str(path.resolve()), full_check=True),
        "ONNX Runtime": lambda: run(path, feed),
    }
    refusing = []
    for name, judge in judges.items():
        try:
            judge()
        except Exception:
            refusing.append(name)
    return refusing


def faults_text(report: onnxmend.Report) -> str:
    counts = Counter(fault.code for fault in report.faults)
    return ", ".join(f"{count} `{code}`" for code, count in counts.most_common()) or "none"


def distance(got: np.ndarray, want: np.ndarray) -> str:
    if got.shape != want.shape:
        return f"{got.size} values for {want.size}"
    if not np.isfinite(got).all():
        return "not finite"
    return f"{np.linalg.norm(got - want) / np.linalg.norm(want):.1%}"


def check_and_fix(name: str, path: Path, model: Published, folder: Path) -> Row:
    refusing, fixed = objections(path, model.feed), folder / f"{name}.fixed.onnx"
    report = onnxmend.fix(path, fixed, verify=True)
    left = objections(fixed, model.feed) if report.faults else refusing
    outcome = f"refused by {' and '.join(left)}" if left else "runs"
    if report.faults and not left:
        outcome = f"`{report.grade}`, runs"
    compared = not left and path != model.path()
    error = distance(run(fixed, model.feed), run(model.path(), model.feed)) if compared else ""
    fixed.unlink()
    cells = [name, " and ".join(refusing) or "neither", faults_text(report), outcome, error]
    return cells, bool(report.faults) == bool(refusing) and report.ok == (not left)


def file_rows(folder: Path, wanted: Callable[[str], bool]) -> Iterator[Row]:
    for model in FLOAT_MODELS + QUANTIZED_MODELS:
        if wanted(model.name):
            yield check_and_fix(model.name, model.path(), model, folder)
    for model in FLOAT_MODELS:
        for suffix, keep_io in (("float16", False), ("float16 inside", True)):
            name = f"{model.name}, {suffix}"
            path = folder / f"{name}.onnx"
            if not wanted(name):
                continue
            if not path.exists():
                source = onnx.load(model.path())
                onnx.save(float16.convert_float_to_float16(source, keep_io_types=keep_io), path)
            yield check_and_fix(name, path, model, folder)


class Head(torch.nn.Module):
    """A transformers model with positional inputs, and only the named outputs."""

    def __init__(self, model: Any, inputs: list[str], outputs: list[str], **settings: Any) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs, self.settings = model, inputs, outputs, settings

    def forward(self, first: torch.Tensor, second: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(**dict(zip(self.inputs, (first, second), strict=True)), **self.settings)
        return tuple(result[name] for name in self.outputs)


# The module, its example arguments, and the dynamic axes of each.
Source = tuple[Head, tuple[torch.Tensor, ...], list[dict[int, str]]]


def gpt2() -> Source:
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    ids, axes = torch.randint(1000, (2, 8)), {0: "batch", 1: "tokens"}
    head = Head(model, ["input_ids", "attention_mask"], ["logits"], use_cache=False)
    return head, (ids, torch.ones_like(ids)), [axes, axes]


def whisper() -> Source:
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")
    head = Head(model, ["input_features", "decoder_input_ids"], ["logits"], use_cache=False)
    return head, (torch.randn(1, 80, 3000), torch.randint(1000, (1, 4))), [{}, {1: "tokens"}]


def resnet_key(key: str) -> str:
    """The name in transformers' own ResNet for a weight of timm's."""
    parts = {"conv": "convolution", "bn": "normalization", "0": "convolution", "1": "normalization"}
    key = re.sub(r"model\.(conv|bn)1", lambda m: f"model.embedder.embedder.{parts[m[1]]}", key)
    key = re.sub(r"\.layer(\d)\.", lambda m: f".encoder.stages.{int(m[1]) - 1}.layers.", key)
    key = re.sub(r"\.(conv|bn)(\d)", lambda m: f".layer.{int(m[2]) - 1}.{parts[m[1]]}", key)
    return re.sub(r"downsample\.(\d)", lambda m: f"shortcut.{parts[m[1]]}", key)


def detr() -> Source:
    # The published backbone is timm's, which would need torchvision too.
    name = "facebook/detr-resnet-50"
    backbone = transformers.ResNetConfig(out_features=[f"stage{n}" for n in (1, 2, 3, 4)])
    config = transformers.DetrConfig(backbone_config=backbone, num_labels=91)
    weights = load_file(hf_hub_download(name, "model.safetensors"))
    model, loading = transformers.DetrForObjectDetection.from_pretrained(
        None,
        config=config,
        state_dict={resnet_key(key): weight for key, weight in weights.items()},
        output_loading_info=True,
    )
    assert not loading["missing_keys"], loading["missing_keys"]
    head = Head(model, ["pixel_values", "pixel_mask"], ["logits", "pred_boxes"])
    args = (torch.rand(1, 3, 192, 256), torch.ones(1, 192, 256, dtype=torch.int64))
    return head, args, [{2: "height", 3: "width"}, {1: "height", 2: "width"}]


def export_row(name: str, source: Source, dynamo: bool, folder: Path) -> Row:
    head, args, axes = source
    shapes: dict[str, Any] = (
        {"dynamic_shapes": axes}
        if dynamo
        else {"dynamic_axes": dict(zip(head.inputs, axes, strict=True))}
    )
    path = folder / f"{name}.onnx"
    try:
        report = onnxmend.torch.export(
            head.eval(), args, path, dynamo=dynamo, input_names=head.inputs, **shapes
        )
    except onnxmend.torch.ExportError as error:
        print(error, file=sys.stderr)
        return [name, faults_text(error.report), error.args[0], ""], False
    except torch.onnx.OnnxExporterError as error:
        print(str(error)[:500], file=sys.stderr)
        return [name, "", "PyTorch cannot export it", ""], True
    verdict = report.json["verification"]
    largest = max(output["largest_error"] for output in verdict["outputs"])
    cells = [name, faults_text(report), f"matches {verdict['data_sets']} data sets"]
    feed = {port: arg.numpy() for port, arg in zip(head.inputs, args, strict=True)}
    return [*cells, f"{largest:.1e}"], not objections(path, feed)


def export_rows(folder: Path, wanted: Callable[[str], bool]) -> Iterator[Row]:
    for title, load in (("GPT-2", gpt2), ("Whisper tiny", whisper), ("DETR", detr)):
        for exporter in ("TorchScript", "dynamo"):
            if wanted(name := f"{title}, {exporter}"):
                torch.manual_seed(0)
                yield export_row(name, load(), exporter == "dynamo", folder)


def print_table(header: list[str], rows: Iterator[Row]) -> bool:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    acceptable = True
    for cells, fine in rows:
        print(f"| {' | '.join(cells)} |{'' if fine else ' WRONG'}", flush=True)
        acceptable &= fine
    return acceptable


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep converted and exported models here")
    parser.add_argument("--only", default="*", metavar="GLOB", help="the names of the rows")
    args = parser.parse_args()
    ort.set_default_logger_severity(4)
    warnings.simplefilter("ignore")

    def wanted(name: str) -> bool:
        return fnmatch.fnmatch(name, args.only)

    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        header = ["Model", "Refused by", "Faults", "After `fix`", "Distance from float"]
        files = print_table(header, file_rows(folder, wanted))
        header = ["Export", "Faults", "Result", "Largest error"]
        exports = print_table(header, export_rows(folder, wanted))
    return 0 if files and exports else 1


if __name__ == "__main__":
    sys.exit(main())
