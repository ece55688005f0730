#!/usr/bin/env python3
"""Export PyTorch programs whose sizes tracing can freeze, as cases for tools/score.py.

Each program gives up to five cases, at example sizes that its name and the seed choose:
  inside   traced with dynamic axes, taking its sizes as Python numbers
  plain    the same with sizes kept as tensors; mostly sound
  trace    traced with static shapes, for --dynamic
  dynamo   exported by dynamo with static shapes, for --dynamic
  shaped   exported by dynamo with dynamic shapes; mostly sound
"""

import argparse
import contextlib
import fnmatch
import importlib
import io
import json
import logging
import random
import shutil
import warnings
from pathlib import Path
from typing import Any

import torch
from net import PROGRAMS, Net, Program
from onnx import numpy_helper

VARIANTS = ("inside", "plain", "trace", "dynamo", "shaped")
NAMES = {"b": "batch", "t": "length", "s": "source", "h": "height", "w": "width", "n": "count"}
Sizes = dict[str, int]


def choose_sizes(program: Program, variant: str, chance: random.Random) -> list[Sizes]:
    """The example's sizes, then three others."""
    letters = sorted({axis for axes in program.inputs.values() for axis in axes if axis in NAMES})
    counts = {1: range(4, 13), 2: range(3, 8)}.get(program.step, range(2, 6))
    columns = {letter: [program.step * n for n in chance.sample(counts, 4)] for letter in letters}
    if "b" in letters:
        first = chance.choice((2, 3) if variant == "shaped" else (1, 1, 1, 2, 2, 3, 4))
        columns["b"] = [first, *[size for size in (1, 2, 3, 5) if size != first][-3:]]
        if variant in ("trace", "dynamo") and chance.random() < 0.3:
            columns = {k: v if k == "b" else v[:1] * 4 for k, v in columns.items()}
    return [{letter: column[i] for letter, column in columns.items()} for i in range(4)]


def make_input(name: str, axes: list[str], sizes: Sizes) -> torch.Tensor:
    shape = [sizes[axis] if axis in sizes else int(axis) for axis in axes]
    if name.endswith("ids"):
        return torch.randint(1, 30, shape)
    if name.endswith("mask"):
        return (torch.arange(shape[1]) < shape[1] - torch.arange(shape[0])[:, None] % 3).long()
    if name == "lengths":
        return sizes["t"] - torch.arange(shape[0]) % 3
    return torch.randn(shape)


def followed_axes(names: list[str], shapes: list[Any], sizes: list[Sizes]) -> dict[str, Any]:
    """The axes of each output that have the size of an input's in every data set."""
    labels = {tuple(one[letter] for one in sizes): NAMES[letter] for letter in sizes[0]}
    columns = [zip(*own, strict=True) for own in zip(*shapes, strict=True)]
    return {
        name: {i: labels[column] for i, column in enumerate(own) if column in labels}
        for name, own in zip(names, columns, strict=True)
    }


def export(program: Program, variant: str, seed: str, folder: Path) -> None:
    chance = random.Random(seed)
    torch.manual_seed(chance.randrange(1 << 30))
    sizes = choose_sizes(program, variant, chance)
    sets = [[make_input(*item, one) for item in program.inputs.items()] for one in sizes]
    net = Net(program.function).eval()
    net.freezes = variant == "inside"
    shapes = []
    for number, inputs in enumerate(sets):
        with torch.no_grad():
            result = net(*inputs)
        outputs = result if isinstance(result, tuple) else (result,)
        (data := folder / f"test_data_set_{number}").mkdir(parents=True)
        shapes.append([output.shape for output in outputs])
        names = [f"y{i}" for i in range(len(outputs))]
        for role, values, labels in (("input", inputs, program.inputs), ("output", outputs, names)):
            for i, (value, label) in enumerate(zip(values, labels, strict=True)):
                tensor = numpy_helper.from_array(value.detach().numpy(), label)
                (data / f"{role}_{i}.pb").write_bytes(tensor.SerializeToString())
    varying = {letter for letter in sizes[0] if sizes[0][letter] != sizes[1][letter]}
    axes = {
        name: {i: NAMES[axis] for i, axis in enumerate(own) if axis in varying}
        for name, own in program.inputs.items()
    }
    how: dict[str, Any] = {"dynamo": variant in ("dynamo", "shaped")}
    if not how["dynamo"]:
        how["opset_version"] = chance.choice((14, 17, 17, 18))
    if variant in ("inside", "plain"):
        declared = followed_axes(names, shapes, sizes) if chance.random() < 0.5 else {}
        how["dynamic_axes"] = axes | declared
    if variant == "shaped":
        how["dynamic_shapes"] = (tuple(axes.values()),)
    with contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(
            net,
            tuple(sets[0]),
            folder / "model.onnx",
            input_names=list(axes),
            output_names=names,
            external_data=False,
            **how,
        )
    wanted = [f"{name}:{i}={label}" for name, own in axes.items() for i, label in own.items()]
    options = [word for one in wanted for word in ("--dynamic", one)]
    case = {"kind": variant, "rtol": 1e-3, "atol": 1e-4, "sizes": sizes}
    case["options"] = options if variant in ("trace", "dynamo") else []
    (folder / "case.json").write_text(json.dumps(case))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where the cases go; existing ones are kept")
    parser.add_argument("modules", nargs="+", help="files of programs here, without .py")
    parser.add_argument("--only", action="append", metavar="GLOB", help="case names; may repeat")
    parser.add_argument("--seed", default="0")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.backends.mha.set_fastpath_enabled(False)
    for module in args.modules:
        importlib.import_module(module)
    for name, program in PROGRAMS.items():
        for variant in VARIANTS:
            folder = args.folder / f"{name}-{variant}"
            if folder.exists() or not any(
                fnmatch.fnmatch(folder.name, g) for g in args.only or "*"
            ):
                continue
            try:
                export(program, variant, folder.name + args.seed, folder)
            except Exception as error:
                print(f"{folder.name} does not export: {str(error).splitlines()[0][:150]}")
                shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
