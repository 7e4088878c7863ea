"""What Keras' converter really produces, on the builtin runtime."""

import numpy as np
import pytest

from hil import run_model
from hil.models.table import load_model
from support.running import assert_same_as_wheel

pytestmark = pytest.mark.slow


def network():
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    pixels = keras.Input((20, 18, 3), batch_size=1)
    x = layers.Conv2D(8, 3, strides=2, activation="relu")(layers.ZeroPadding2D((2, 1))(pixels))
    x = layers.Conv2D(8, 3, padding="same", dilation_rate=2, groups=2)(layers.MaxPooling2D(2, 1)(x))
    wide = layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2, activation="relu6")(x)
    gate = layers.Dense(16, activation="sigmoid")(
        layers.GlobalAveragePooling2D(keepdims=True)(wide)
    )
    x = layers.Concatenate()([x, layers.Subtract()([wide, layers.Multiply()([wide, gate])])])
    x = layers.Permute((2, 1, 3))(layers.Add()([x, layers.Conv2D(24, 1)(x)]))
    x = layers.Conv1D(6, 3)(layers.Reshape((-1, 24))(layers.AveragePooling2D(3, 2, "same")(x)))
    return keras.Model(pixels, layers.Dense(5, activation="softmax")(layers.Flatten()(x)))


@pytest.mark.parametrize("edges", ["int8", "uint8", "float32"])
def test_a_converted_network_matches_the_wheel(edges, tmp_path):
    import tensorflow as tf

    rng = np.random.default_rng(0)
    converter = tf.lite.TFLiteConverter.from_keras_model(network())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (
        [rng.uniform(-2, 2, (1, 20, 18, 3)).astype(np.float32)] for _ in range(20)
    )
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = getattr(tf, edges)
    path = tmp_path / "model.tflite"
    path.write_bytes(converter.convert())
    assert len({layer.op for layer in load_model(path).layers}) >= 13
    assert_same_as_wheel(path)


@pytest.mark.parametrize(("kind", "unroll"), [("GRU", True), ("GRU", False), ("LSTM", False)])
def test_a_converted_recurrent_network_gives_the_wheels_outputs(kind, unroll, tmp_path):
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    steps = keras.Input((6, 4), batch_size=1)
    last = getattr(keras.layers, kind)(5, unroll=unroll)(keras.layers.Conv1D(4, 2)(steps))
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(steps, last))
    (tmp_path / "model.tflite").write_bytes(converter.convert())
    assert run_model(tmp_path / "model.tflite").mismatches == 0
