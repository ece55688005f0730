"""Hands a dict of arrays to the library as an .npz file in memory."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def _array(value: Any) -> np.ndarray:
    if hasattr(value, "detach"):  # a torch.Tensor
        value = value.detach().cpu().contiguous()
        if str(value.dtype) == "torch.bfloat16":
            # The upper half of a float32, as opaque items: NumPy has no such type.
            return np.asarray(value.float().numpy().view("u4") >> 16).astype("u2").view("V2")
        if str(value.dtype).startswith("torch.float8"):
            import torch

            return np.asarray(value.view(torch.uint8).numpy()).view("V1")
        value = value.numpy()
    array = np.asarray(value)
    # ONNX Runtime and onnx give string tensors as arrays of objects.
    if array.dtype == object and all(isinstance(item, (str, bytes)) for item in array.flat):
        texts = [item.encode() if isinstance(item, str) else item for item in array.flat]
        return np.array(texts, dtype="S").reshape(array.shape)
    return array


def _is_sequence(value: Any) -> bool:
    return (
        isinstance(value, (list, tuple))
        and len(value) > 0
        and all(hasattr(item, "shape") and not isinstance(item, np.generic) for item in value)
    )


def _entries(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if value is None:
        yield f"{name}.none", np.empty(0)
    elif _is_sequence(value):
        yield from ((f"{name}.{index}", _array(item)) for index, item in enumerate(value))
    else:
        yield name, _array(value)


def pack(arrays: Mapping[str, Any]) -> bytes:
    # numpy.savez takes names as keywords, and so cannot save an input called "file".
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, value in arrays.items():
            for key, array in _entries(name, value):
                if array.dtype == object:
                    raise TypeError(f"the data for {name!r} is not an array of numbers or strings")
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
    return buffer.getvalue()
