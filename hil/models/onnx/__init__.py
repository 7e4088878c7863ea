"""ONNX models. Only `reader` and `workers` can be imported without the extra `onnx`."""
