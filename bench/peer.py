"""Run one of the Python tools on a model, and print the seconds that it took after start-up."""

import sys
import time

import onnx


def main() -> None:
    work, model, *output = sys.argv[1:]
    start = time.perf_counter()
    if work == "check":
        onnx.checker.check_model(model, full_check=True)
    else:
        onnx.save(onnx.load(model), output[0])
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
