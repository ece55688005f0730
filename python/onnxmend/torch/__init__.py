"""A drop-in for torch.onnx.export that repairs the file, and verifies it against the model."""

from ._export import ExportError, export

__all__ = ["ExportError", "export"]
