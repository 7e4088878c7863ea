"""ONNX Runtime, as hil's child processes use it. Nothing else may import this module."""

import re
import sys
from typing import Any, NoReturn

import onnxruntime

_FATAL_ONLY = 4
_NOISE = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S*/\S+\.(?:cc|h):\d+ .*?\)(?: const)? ")


def open_session(content: bytes) -> Any:
    """Load a model to run node by node, as the standard defines each.

    The optimiser would fuse QDQ nodes into integer kernels whose results depend on the processor.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    return onnxruntime.InferenceSession(
        content, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


def give_up(error: Exception, advice: str = "") -> NoReturn:
    """End the process with ONNX Runtime's complaint as its last line."""
    complaint = _NOISE.sub("", " ".join(str(error).split()))[:400].rstrip(". ")
    sys.exit(f"ONNX Runtime cannot run it: {complaint}. {advice}".strip())
