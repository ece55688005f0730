#!/usr/bin/env python3
"""Export the programs of corpus/programs.txt with the installed PyTorch, as cases for score.py.

Each program is tried with random element types, exporters and opsets. A case is kept if eager
PyTorch runs it, the exporter writes a file, and onnx.checker or ONNX Runtime refuses that file.
"""

import argparse
import contextlib
import importlib.util
import inspect
import io
import random
import re
import shutil
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from export_cases import is_refused, write_data_set, write_facts

PROGRAMS = Path(__file__).resolve().parent.parent / "corpus" / "programs.txt"
DTYPES = ["float32"] * 3 + ["int64", "int32"] * 2
DTYPES += ["float64", "float16", "int16", "int8", "uint8", "bool"]
ROWS = (7, 5, 10)
HAS_DYNAMO = "dynamic_shapes" in inspect.signature(torch.onnx.export).parameters
NEWEST_OPSET = 20 if HAS_DYNAMO else 17 if torch.__version__ >= "2" else 15


def module_source(program: str, names: list[str]) -> str:
    lines, depth = [], 2
    for part in re.split(r"(; | \{ | \} ?)", program):
        depth += {"{": 1, "}": -1}.get(part.strip(), 0)
        if part.strip(" ;{}"):
            lines.append("    " * depth + part.strip(" ;"))
    lines[-1] = "        return " + lines[-1].strip()
    header = "import math\nimport torch\nimport torch.nn.functional as F\n"
    header += f"class Program(torch.nn.Module):\n    def forward(self, {', '.join(names)}):\n"
    return header + "\n".join(lines) + "\n"


def load_module(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(path.parent.name, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module.Program().eval()


def make_input(name: str, dtype: str, rows: int, rng: np.random.Generator) -> torch.Tensor:
    shape = () if name == "s" else (rows, 4)
    if name == "i":
        values = rng.permutation(rows)
    elif name == "m" or dtype == "bool":
        values = np.asarray(rng.random(shape) < 0.5)
    else:
        values = np.asarray(rng.uniform(0 if dtype == "uint8" else -9, 9, shape)).astype(dtype)
    return torch.from_numpy(values)


def export(module: Any, inputs: dict[str, torch.Tensor], how: str, opset: int, path: Path) -> None:
    dynamic = [name for name, tensor in inputs.items() if tensor.dim()]
    options: dict[str, Any] = {"input_names": list(inputs), "opset_version": opset}
    if how == "dynamo":
        rows = torch.export.Dim.AUTO
        options["dynamic_shapes"] = [{0: rows} if name in dynamic else None for name in inputs]
        options["external_data"] = False
    else:
        options["dynamic_axes"] = {name: {0: "rows"} for name in dynamic}
    if HAS_DYNAMO:
        options["dynamo"] = how == "dynamo"
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        module = torch.jit.script(module) if how == "script" else module
        torch.onnx.export(module, tuple(inputs.values()), str(path), **options)


def write_case(folder: Path, program: str, chooser: random.Random, dynamo_share: float) -> None:
    names = sorted(set(re.findall(r"\b[abcsmi]\b", program)))
    dtypes = {name: chooser.choice(DTYPES) for name in names}
    # Tracing freezes Python's own control flow and numbers, which no repair could undo.
    needs_script = bool(re.search(r"\{|int\(", program))
    how = "script" if needs_script else chooser.choice(["script", "trace"])
    if HAS_DYNAMO and not needs_script and chooser.random() < dynamo_share:
        how = "dynamo"
    opset = chooser.randint(18 if how == "dynamo" else 11, NEWEST_OPSET)
    rng = np.random.default_rng(chooser.getrandbits(32))
    (folder / "program.py").write_text(module_source(program, names))
    module = load_module(folder / "program.py")
    data = [{name: make_input(name, dtypes[name], rows, rng) for name in names} for rows in ROWS]
    results = [module(*inputs.values()).numpy() for inputs in data]
    if not all(np.isfinite(result).all() for result in results):
        raise ValueError("the scorer compares finite numbers")
    export(module, data[0], how, opset, folder / "model.onnx")
    kept = [value.name for value in onnx.load(str(folder / "model.onnx")).graph.input]
    for index, result in enumerate(results):
        write_data_set(folder, index, {name: data[index][name].numpy() for name in kept}, [result])
    tolerance = 2e-2 if "float16" in dtypes.values() else 1e-4
    tool = f"torch {torch.__version__} {how}, opset {opset}"
    write_facts(folder, tolerance, tool=tool, source=program, dtypes=dtypes, kind=how)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to add cases to")
    parser.add_argument("--tries", type=int, default=6, help="for each program")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dynamo", type=float, default=0.15, help="the share of dynamo exports")
    parser.add_argument("--programs", type=Path, default=PROGRAMS, metavar="FILE")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    programs = [line for line in args.programs.read_text().splitlines() if not line.startswith("#")]
    release = "".join(torch.__version__.split(".")[:2])
    for number, program in enumerate(programs):
        for attempt in range(args.tries):
            folder = args.out / f"t{release}-s{args.seed}-p{number:03}-{attempt}"
            folder.mkdir(parents=True)
            try:
                write_case(folder, program, random.Random(folder.name), args.dynamo)
                keep = is_refused(folder / "model.onnx")
            except Exception:
                keep = False
            if not keep:
                shutil.rmtree(folder)


if __name__ == "__main__":
    main()
