"""`python -m onnxmend` hands over to the native command line."""

import os
import subprocess
import sys

from ._native import ort_library, program


def main() -> None:
    if library := ort_library():
        os.environ["ONNXMEND_ORT_LIBRARY"] = library
    if sys.platform == "win32":  # where execv returns to the shell at once, and quotes nothing
        sys.exit(subprocess.call([program(), *sys.argv[1:]]))
    os.execv(program(), ["onnxmend", *sys.argv[1:]])


if __name__ == "__main__":
    main()
