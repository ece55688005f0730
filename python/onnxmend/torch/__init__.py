"""A drop-in for torch.onnx.export that repairs the file, and verifies it against the model."""

from ._attempt import ExportError
from ._export import export

__all__ = ["ExportError", "export"]
