"""hil's own engine: a static plan with small kernels, which is held bit for bit to TFLM."""
