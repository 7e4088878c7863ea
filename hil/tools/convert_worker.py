"""A program that converts one model with TensorFlow, whose output stays out of the terminal.

Its arguments are the model, the file to write, and for int8 either "trained" or an .npy file of
calibration inputs. If it fails, its last line says why.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from hil.tools import SCALES_ITSELF


def _scales_itself(model: Any) -> bool:
    kinds = (keras.layers.Rescaling, keras.layers.Normalization)
    inner = getattr(model, "layers", ())
    return isinstance(model, kinds) or any(map(_scales_itself, inner))


def _converter(path: Path) -> Any:
    """Make a converter for a batch of one, as a free batch size needs shapes at run time."""
    if path.is_dir():
        saved = tf.saved_model.load(str(path))
        signature = saved.signatures["serving_default"]
        inputs = {
            name: tf.TensorSpec([extent or 1 for extent in spec.shape], spec.dtype, name)
            for name, spec in signature.structured_input_signature[1].items()
        }
        function = tf.function(lambda **given: signature(**given)).get_concrete_function(**inputs)
        return tf.lite.TFLiteConverter.from_concrete_functions([function], saved)
    model = keras.saving.load_model(path, compile=False)
    if _scales_itself(model):
        print(SCALES_ITSELF)
    singles = [keras.Input(x.shape[1:], batch_size=1, dtype=x.dtype) for x in model.inputs]
    single = singles if len(singles) > 1 else singles[0]
    return tf.lite.TFLiteConverter.from_keras_model(keras.Model(single, model(single)))


def _samples(plain: bytes, path: str) -> Iterator[list[Any]]:
    """Yield each row of the file as the inputs, in the plain model's order."""
    interpreter = tf.lite.Interpreter(model_content=plain)
    details = interpreter.get_input_details()
    sizes = [int(np.prod(detail["shape"])) for detail in details]
    for row in np.load(path):
        parts = np.split(row, np.cumsum(sizes)[:-1])
        yield [part.reshape(detail["shape"]) for part, detail in zip(parts, details, strict=True)]


def convert(source: Path, calibration: str | None) -> bytes:
    converter = _converter(source)
    if calibration is None:
        return bytes(converter.convert())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    if calibration != "trained":
        plain = convert(source, None)
        converter.representative_dataset = lambda: _samples(plain, calibration)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    return bytes(converter.convert())


def main() -> int:
    source, result, calibration, *_ = [*sys.argv[1:], ""]
    try:
        Path(result).write_bytes(convert(Path(source), calibration or None))
    except Exception as error:
        print(f"\n{type(error).__name__}: {' '.join(str(error).split())[:300]}", flush=True)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
