"""Write the fuzzers' first inputs: python seeds.py FOLDER."""

import io
import sys
import tarfile
from pathlib import Path

import numpy as np
import onnx

HERE = Path(__file__).resolve().parent
LARGEST = 8192  # Larger inputs slow the search more than they widen it.


def protobuf_files():
    """(name, bytes) from the corpus, ONNX's own tests, and earlier findings."""
    with tarfile.open(HERE.parent.parent / "corpus" / "corpus.tar.xz") as corpus:
        for member in corpus:
            if member.isfile():
                yield member.name, corpus.extractfile(member).read()
    for folder in (Path(onnx.__file__).parent / "backend" / "test" / "data", HERE / "findings"):
        for path in sorted(folder.rglob("*")):
            if path.is_file() and path.stat().st_size <= LARGEST:
                yield str(path), path.read_bytes()


def arrays():
    for dtype in ("<f4", ">f8", "<f2", "<i8", ">u2", "i1", "?", "<c8", "<U3", "S2", "V2"):
        yield np.zeros((), dtype)
        yield np.zeros((0, 2), dtype)
        yield np.zeros((2, 3, 4), dtype, order="F")
    yield np.arange(300) % 7


def saved(save, *arguments, **named):
    buffer = io.BytesIO()
    save(buffer, *arguments, **named)
    return buffer.getvalue()


def main():
    files = [(name, data) for name, data in protobuf_files() if len(data) <= LARGEST]
    models = [data for name, data in files if name.endswith(".onnx")]
    values = [data for name, data in files if name.endswith(".pb") and len(data) < 300]
    seeds = {
        "mend": models,
        "protobuf": models[::5] + values[::20],
        "npy": [saved(np.save, array) for array in arrays()],
        "npz": [
            saved(save, array, y=array)
            for save in (np.savez, np.savez_compressed)
            for array in arrays()
        ],
    }
    for target, inputs in seeds.items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        for index, data in enumerate(inputs):
            (folder / str(index)).write_bytes(data)


if __name__ == "__main__":
    main()
