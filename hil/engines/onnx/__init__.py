"""The engine that runs an ONNX model as the C that emx-onnx-cgen generates."""
