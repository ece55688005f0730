#!/usr/bin/env python3
"""Convert the sound float32 models of export_others.py to float16, with the usual tools.

A conversion is kept, as a case for score.py, if onnx.checker or ONNX Runtime refuses it. Its
expected outputs are the original's, on inputs that were rounded to float16.
"""

import argparse
import importlib
import json
import logging
import shutil
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from export_cases import is_refused, write_data_set, write_facts
from onnx import numpy_helper

CONVERTERS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "common": ("onnxconverter_common.float16", "convert_float_to_float16", {}),
    "common_io": (
        "onnxconverter_common.float16",
        "convert_float_to_float16",
        {"keep_io_types": True},
    ),
    "runtime": ("onnxruntime.transformers.float16", "convert_float_to_float16", {}),
    "slim": ("onnxslim", "slim", {"dtype": "fp16"}),
}


def as_declared(array: Any, value: onnx.ValueInfoProto) -> Any:
    is_half = value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    return array.astype(np.float16) if is_half else array


def write_case(source: Path, folder: Path, converter: str) -> bool:
    module, function, options = CONVERTERS[converter]
    convert = getattr(importlib.import_module(module), function)
    model = convert(onnx.load(source / "model.onnx"), **options)
    onnx.save(model, folder / "model.onnx")
    if not is_refused(folder / "model.onnx"):
        return False
    original = onnxruntime.InferenceSession(source / "model.onnx")
    for index, data_set in enumerate(sorted(source.glob("test_data_set_*"))):
        inputs = {}
        for tensor in map(onnx.load_tensor, data_set.glob("input_*.pb")):
            array = numpy_helper.to_array(tensor)
            is_float = array.dtype == np.float32
            inputs[tensor.name] = np.float32(np.float16(array)) if is_float else array
        pairs = zip(original.run(None, inputs), model.graph.output, strict=True)
        outputs = [as_declared(*pair) for pair in pairs]
        if not all(np.isfinite(array).all() for array in outputs if array.dtype.kind == "f"):
            return False
        inputs = {v.name: as_declared(inputs[v.name], v) for v in model.graph.input}
        write_data_set(folder, index, inputs, outputs)
    program = json.loads((source / "case.json").read_text())["source"]
    write_facts(folder, 5e-2, source=program, tool=converter, kind="converted")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="the folder to read cases from and add them to")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    for model in sorted(args.cases.glob("loads-*/model.onnx")):
        source = model.parent
        if json.loads((source / "case.json").read_text()).get("dtype") != "float32":
            continue
        for converter in CONVERTERS:
            folder = args.cases / f"converted-{source.name.removeprefix('loads-')}-{converter}"
            folder.mkdir()
            try:
                keep = write_case(source, folder, converter)
            except Exception as error:
                print(f"{folder.name}: {type(error).__name__}: {str(error)[:80]!r}")
                keep = False
            if not keep:
                shutil.rmtree(folder)


if __name__ == "__main__":
    main()
