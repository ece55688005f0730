- id: onnxmend
  name: onnxmend check
  description: Report why an ONNX model would not load
  entry: onnxmend check
  language: python
  files: \.onnx$
  # One call checks all the files, on all cores.
  require_serial: true
