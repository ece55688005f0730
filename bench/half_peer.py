#!/usr/bin/env python3
"""onnxconverter-common behind the command line of `onnxmend fix --half`, so that one scorer judges
both. With --data it searches, on the first data set, since it takes only one."""

import argparse
import contextlib
import json
import sys
import warnings
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper
from onnxconverter_common import auto_mixed_precision, float16


def convert(model: onnx.ModelProto, args: argparse.Namespace) -> Any:
    if not args.data:
        return float16.convert_float_to_float16(model, keep_io_types=True)
    inputs = [onnx.load_tensor(file) for file in args.data[0].glob("input_*.pb")]
    feed = {tensor.name: numpy_helper.to_array(tensor) for tensor in inputs}
    return auto_mixed_precision.auto_convert_mixed_precision(
        model, feed, rtol=args.rtol, atol=args.atol, keep_io_types=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["fix"])
    parser.add_argument("model")
    parser.add_argument("-o", dest="output")
    parser.add_argument("--data", type=Path, action="append")
    parser.add_argument("--rtol", type=float)
    parser.add_argument("--atol", type=float)
    args, _ = parser.parse_known_args()
    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(sys.stderr):
        onnx.save(convert(onnx.load(args.model), args), args.output)
    print(json.dumps({"grade": "verified" if args.data else "lossy"}))


if __name__ == "__main__":
    main()
