#!/usr/bin/env python3
"""Score onnxmend.torch.export on a file of PyTorch programs, such as corpus/wrong_programs.py.

A program whose export differs is handled rightly if the first of the "differences" is on its
"# culprit" line, or if the delivered file matches it on new inputs. A sound one must be delivered.
"""

import argparse
import fnmatch
import importlib
import inspect
import logging
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnxmend.torch
import onnxruntime as ort
import torch
from torch.utils import _pytree as pytree

RIGHT = {
    ("wrong", "names the line"),
    ("wrong", "delivers a right model"),
    ("sound", "delivers a right model"),
    ("other", "PyTorch cannot export it"),
}


def built(program: Any) -> Any:
    torch.manual_seed(0)
    return program().train(getattr(program, "training_mode", False))


def computes(encoded: bytes, program: Any) -> bool:
    session = ort.InferenceSession(encoded, providers=["CPUExecutionProvider"])
    model = built(program)
    for inputs in (model.inputs, model.inputs, getattr(model, "other_inputs", model.inputs)):
        args = inputs()
        feed = {port.name: args[int(port.name[2:])].numpy().copy() for port in session.get_inputs()}
        with torch.no_grad():
            expected = pytree.tree_leaves(model(*args))
        try:
            for got, wanted in zip(session.run(None, feed), expected, strict=True):
                np.testing.assert_allclose(got, wanted.numpy(), rtol=1e-3, atol=1e-4, strict=True)
        except Exception:  # the runtime's errors have no common class
            return False
    return True


def outcome(program: Any, exporter: str) -> tuple[str, onnxmend.Report | None]:
    model = built(program)
    args = model.inputs()
    options: dict[str, Any] = {"input_names": [f"in{index}" for index in range(len(args))]}
    options |= getattr(program, "options", {})
    try:
        report = onnxmend.torch.export(model, args, dynamo=exporter == "dynamo", **options)
    except onnxmend.torch.ExportError as error:
        report = error.report
    except Exception as error:
        is_torchs = isinstance(error, torch.onnx.OnnxExporterError)
        return "PyTorch cannot export it" if is_torchs else f"raises {error!r:.200}", None
    if report.model and report.ok and computes(report.model, program):
        return "delivers a right model", report
    lines, first = inspect.getsourcelines(program)
    culprits = [f".py:{first + n}" for n, line in enumerate(lines) if line.endswith("# culprit\n")]
    if report.differences and (report.differences[0].location or "").endswith(tuple(culprits)):
        return "names the line", report
    return "delivers a wrong model" if report.ok else "refuses without the line", report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="a Python file with a list PROGRAMS")
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns for the programs' names")
    parser.add_argument("--exporters", nargs="+", default=["trace", "dynamo"])
    parser.add_argument("--reports", action="store_true", help="print every report")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    ort.set_default_logger_severity(4)
    sys.path.insert(0, str(arguments.programs.parent))
    tally: Counter[tuple[str, str]] = Counter()
    for program in importlib.import_module(arguments.programs.stem).PROGRAMS:
        if not any(fnmatch.fnmatch(program.__name__, pattern) for pattern in arguments.only):
            continue
        for exporter in arguments.exporters:
            result, report = outcome(program, exporter)
            kind = (
                "wrong" if exporter in program.differs else "other" if report is None else "sound"
            )
            tally[kind, result] += 1
            if arguments.reports or (kind, result) not in RIGHT:
                print(f"{program.__name__} ({exporter}, {kind}): {result}", flush=True)
            if arguments.reports and report is not None:
                print(report, end="\n\n")
    for (kind, result), count in sorted(tally.items()):
        print(f"{kind} exports: {count:3} {result}")


if __name__ == "__main__":
    main()
