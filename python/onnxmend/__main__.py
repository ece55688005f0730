"""`python -m onnxmend` hands over to the native command line."""

import os
import sys

from ._native import ort_library, program


def main() -> None:
    if library := ort_library():
        os.environ["ONNXMEND_ORT_LIBRARY"] = library
    os.execv(program(), ["onnxmend", *sys.argv[1:]])


if __name__ == "__main__":
    main()
