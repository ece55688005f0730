#!/usr/bin/env python3
"""Write the programs of half_programs.py as cases for tools/score_half.py.

Each is exported in float32, and converted by one of three converters in turn. PyTorch gives the
expected outputs. Needs torch, onnxruntime and onnxconverter-common.
"""

import argparse
import fnmatch
import json
import sys
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import half_programs_unseen  # noqa: F401 (it adds to PROGRAMS)
import onnx
import torch
from half_programs import PROGRAMS, Forward, Program
from onnx import numpy_helper
from onnxconverter_common import float16 as common
from onnxruntime.transformers import float16 as runtime
from onnxruntime.transformers.onnx_model import OnnxModel

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tools"))
from score import Case, fault_in
from score_half import FLOAT, HALF, widen_tensor

DATA_SETS = 4
# The absolute tolerance, as a share of the outputs' root mean square.
TOLERANCE = 0.02


def by_runtime(model: onnx.ModelProto) -> onnx.ModelProto:
    converted: onnx.ModelProto = runtime.convert_float_to_float16(model, keep_io_types=True)
    OnnxModel.graph_topological_sort(converted.graph)
    return converted


def unclamped(model: onnx.ModelProto) -> onnx.ModelProto:
    """Constants are only rounded, as by PyTorch's .half()."""
    with mock.patch.object(runtime, "convert_np_to_float16", lambda array, *_: array.astype("f2")):
        return by_runtime(model)


CONVERTERS: dict[str, Callable[[onnx.ModelProto], onnx.ModelProto]] = {
    "ONNX Runtime": by_runtime,
    "onnxconverter-common": lambda m: common.convert_float_to_float16(m, keep_io_types=True),
    "ONNX Runtime, unclamped": unclamped,
}


class Wrapped(torch.nn.Module):
    def __init__(self, inner: Forward) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor | tuple[torch.Tensor, ...]:
        return self.inner(*inputs)


def write_tensors(folder: Path, role: str, names: list[str], tensors: list[torch.Tensor]) -> None:
    for i, (name, tensor) in enumerate(zip(names, tensors, strict=True)):
        onnx.save_tensor(numpy_helper.from_array(tensor.numpy(), name), folder / f"{role}_{i}.pb")


def widen(graph: onnx.GraphProto) -> None:
    del graph.value_info[:]
    for value in [*graph.input, *graph.output]:
        if value.type.tensor_type.elem_type == HALF:
            value.type.tensor_type.elem_type = FLOAT
    for tensor in graph.initializer:
        widen_tensor(tensor)
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField("g"):
            widen(attribute.g)
        elif attribute.HasField("t"):
            widen_tensor(attribute.t)
        elif attribute.name == "to" and attribute.i == HALF:
            attribute.i = FLOAT


def constants_survived(folder: Path, facts: Case) -> bool:
    """Whether the converted model is right when it computes in float32."""
    model, wide = onnx.load(folder / "model.onnx"), folder / "wide.onnx"
    widen(model.graph)
    onnx.save(model, wide)
    fault = fault_in(wide, folder, facts)
    wide.unlink()
    return not fault


def write_case(folder: Path, program: Program, converter: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    original, example = folder / "original.onnx", program.inputs()
    names = [f"x{i}" for i in range(len(example))]
    module = Wrapped(program.forward).eval()
    torch.onnx.export(
        module, example, original, input_names=names, opset_version=program.opset, dynamo=False
    )
    model = onnx.load(original)
    output_names, size = [output.name for output in model.graph.output], 0.0
    for number in range(DATA_SETS):
        data, inputs = folder / f"test_data_set_{number}", program.inputs()
        result = module(*inputs)
        outputs = list(result) if isinstance(result, tuple) else [result]
        data.mkdir(exist_ok=True)
        write_tensors(data, "input", names, list(inputs))
        write_tensors(data, "output", output_names, outputs)
        size = max(size, float(outputs[0].double().square().mean().sqrt()))
    onnx.save(CONVERTERS[converter](model), folder / "model.onnx")
    facts = {"tool": converter, "rtol": 0.02, "atol": TOLERANCE * size}
    facts["decidable"] = constants_survived(folder, facts)
    (folder / "case.json").write_text(json.dumps(facts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="*", metavar="GLOB")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in fnmatch.filter(PROGRAMS, args.only):
        seed = zlib.crc32(name.encode())
        torch.manual_seed(seed)
        converter = list(CONVERTERS)[seed % len(CONVERTERS)]
        write_case(args.folder / f"half-{name}", PROGRAMS[name](), converter)


if __name__ == "__main__":
    main()
