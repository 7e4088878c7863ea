"""Random layers in every type. Each function adds one to a graph, on inputs of its own."""

import math

import numpy as np

from support import layers, moving_layers
from support.layers import SAME, VALID, activation, any_shape, around, between, pick
from support.moving_layers import any_axis, ints

FLOAT, INT8, INT16, INT32 = "float32", "int8", "int16", "int32"
NUMERIC = (FLOAT, INT8, INT16)
TANH = 4


def scaling(g, kind, reach):
    """Return a scale and a zero point with which a type holds values of about `reach`."""
    if kind == INT8:
        return around(g, reach / 128, 2), between(g, -100, 100)
    return (around(g, reach / 32768, 2) if kind == INT16 else None), 0


def source(g, kind, shape, reach=2):
    x = g.input(shape, kind, *scaling(g, kind, reach))
    if kind != FLOAT or reach == 2:
        return x
    # Seeded floats lie between 1/8 and 2 in size.
    factors = g.constant(g.rng.uniform(0, reach / 2, shape), FLOAT)
    return g.op("MUL", [x, factors], g.like(x, shape), "MulOptions")


def result(g, kind, shape, reach=2):
    return g.tensor(shape, kind, *scaling(g, kind, reach))


def fixed(g, kind, shape, reach=2):
    if kind == FLOAT:
        return g.constant(g.rng.uniform(-reach, reach, shape), kind)
    limit = min(np.iinfo(kind).max, 2**15)
    return g.constant(g.rng.integers(-limit, limit, shape), kind, *scaling(g, kind, reach))


def options_of(name):
    return f"{name.title().replace('_', '')}Options"


def weigh(g, x, shape, axis, biases=("int64",), per_channel=True):
    """Return weights of about 1 / sqrt(taps), and biases of one of the types given for int16."""
    kind, channels = g.dtype(x), shape[axis]
    reach = math.sqrt(channels / math.prod(shape))
    if kind == FLOAT:
        return fixed(g, kind, shape, reach), fixed(g, kind, [channels])
    scales = [around(g, reach / 127, 2) for _ in range(pick(g, 1, channels) if per_channel else 1)]
    weights = g.constant(g.rng.integers(-127, 128, shape), INT8, scales, axis=axis)
    products = np.float32(scales) * np.float32(g.scale(x))
    values = g.rng.uniform(-1, 1, channels) / products
    return weights, g.constant(values, INT32 if kind == INT8 else pick(g, *biases), products)


def image(g, kind):
    return source(g, kind, [pick(g, 1, 1, 2), between(g, 1, 6), between(g, 1, 6), between(g, 1, 4)])


def conv(g, kind):
    x = image(g, kind)
    shape, taps, options = layers.window(g, x)
    groups = pick(g, 1, 2) if g.shape(x)[3] % 2 == 0 else 1
    channels = groups * between(g, 1, 3)
    weighed = weigh(g, x, [channels, *taps, g.shape(x)[3] // groups], 0, ("int64", INT32))
    y = result(g, kind, [*shape, channels])
    g.op("CONV_2D", [x, *weighed], y, "Conv2DOptions", **options)


def depthwise(g, kind):
    x = image(g, kind)
    shape, taps, options = layers.window(g, x)
    options["depthMultiplier"] = between(g, 1, 2)
    channels = g.shape(x)[3] * options["depthMultiplier"]
    inputs, y = [x, *weigh(g, x, [1, *taps, channels], 3)], result(g, kind, [*shape, channels])
    g.op("DEPTHWISE_CONV_2D", inputs, y, "DepthwiseConv2DOptions", **options)


def transpose_conv(g, kind):
    x, padding = image(g, kind), pick(g, SAME, VALID)
    taps, strides = g.rng.integers(1, 5, 2), g.rng.integers(1, 4, 2)
    rest = taps if padding == VALID else g.rng.integers(1, strides + 1)
    shape = [g.shape(x)[0], *((np.array(g.shape(x)[1:3]) - 1) * strides + rest), between(g, 1, 2)]
    weights, bias = weigh(g, x, [shape[3], *taps, g.shape(x)[3]], 0)
    options = {"padding": padding, "strideH": strides[0], "strideW": strides[1]}
    options["fusedActivationFunction"] = activation(g)
    inputs = [ints(g, shape), weights, x, bias][: pick(g, 3, 4, 4)]
    g.op("TRANSPOSE_CONV", inputs, result(g, kind, shape), "TransposeConvOptions", **options)


def dense(g, kind):
    batches, depth, units = between(g, 1, 3), between(g, 1, 30), between(g, 1, 9)
    x = source(g, kind, [batches, depth])
    weights, bias = weigh(g, x, [units, depth], 0, ("int64", INT32))
    if kind == INT8:
        weights, bias = pick(g, fixed, source)(g, kind, [units, depth], 0.3), -1
    options = {"fusedActivationFunction": activation(g), "quantizedBiasType": pick(g, 0, 2)}
    inputs, y = [x, weights, pick(g, bias, bias, -1)], result(g, kind, [batches, units])
    g.op("FULLY_CONNECTED", inputs, y, "FullyConnectedOptions", **options)


def batch_matmul(g, kind):
    rows, depth, columns = g.rng.integers(1, 6, 3)
    batches = [[pick(g, 1, size) for size in (2, 3)][between(g, 0, 2) :] for _ in range(2)]
    turns = pick(g, 1, -1), pick(g, 1, -1)
    left = source(g, kind, [*batches[0], *[rows, depth][:: turns[0]]])
    right = pick(g, source, fixed)(g, kind, [*batches[1], *[depth, columns][:: turns[1]]])
    y = result(g, kind, [*np.broadcast_shapes(*batches), rows, columns], 8)
    options = {"adjX": turns[0] < 0, "adjY": turns[1] < 0}
    g.op("BATCH_MATMUL", [left, right], y, "BatchMatMulOptions", **options)


def pool(g, kind, name):
    layers.pool(name)(g, image(g, kind))


def resize(g, kind, name):
    x, size = image(g, kind), g.rng.integers(1, 10, 2)
    options = pick(g, {}, {"alignCorners": True}, {"halfPixelCenters": True})
    y = g.like(x, [g.shape(x)[0], *size, g.shape(x)[3]])
    g.op(name, [x, ints(g, size)], y, options_of(name), **options)


def reduce(g, kind, name):
    x, keep = source(g, kind, any_shape(g)), pick(g, True, False)
    axes = g.rng.permutation(len(g.shape(x)))[: between(g, 1, 3)].tolist()
    shape = np.empty(g.shape(x), bool).any(tuple(axes), keepdims=keep).shape
    y = g.like(x, shape) if "REDUCE" in name else result(g, kind, shape, 8 if name == "SUM" else 1)
    g.op(name, [x, ints(g, axes)], y, "ReducerOptions", keepDims=keep)


def position(g, kind, name):
    # A coarse QUANTIZE makes ties, which go to the first.
    x = source(g, FLOAT, any_shape(g))
    if kind == INT8:
        x = g.op("QUANTIZE", [x], g.tensor(g.shape(x), INT8, 0.7))
    axis = any_axis(g, len(g.shape(x)))
    y = g.tensor(np.delete(g.shape(x), axis), INT32)
    g.op(name, [x, ints(g, [axis])], y, options_of(name), outputType=2)


def pair(g, kind, name):
    shape = any_shape(g)
    other = [pick(g, size, size, 1) for size in shape][pick(g, 0, 0, len(shape) - 1) :]
    inputs, options = (
        [source(g, kind, shape), fixed(g, kind if kind != "bool" else INT8, other)],
        {},
    )
    if name == "PRELU":
        inputs[1] = fixed(g, FLOAT if kind == FLOAT else INT8, other, 0.5)
    elif name == "DIV" and kind != FLOAT:
        values = g.rng.integers(3, 100, other) * g.rng.choice([-1, 1], other)
        inputs[1] = g.constant(values + 2, kind, *((0.03, 2) if kind == INT8 else ()))
    elif kind == "bool" or pick(g, True, False):
        inputs = [source(g, kind, other), inputs[0]]
    if name in ("ADD", "SUB", "MUL", "DIV") and kind != INT32:
        options = {"fusedActivationFunction": activation(g)}
    y = result(g, kind, shape, 12 if name == "SQUARED_DIFFERENCE" else 3)
    g.op(name, inputs, y, options_of(name) if options or kind == INT32 else None, **options)


def extreme(g, kind, name):
    x = source(g, kind, any_shape(g))
    other = moving_layers.values_like(g, x, g.shape(x)[-1:])
    g.op(name, [x, other], g.like(x, g.shape(x)))


def comparison(g, kind, name):
    # Small whole numbers, so that some are equal.
    x = g.op("QUANTIZE", [g.input([3, 8], FLOAT)], g.tensor([3, 8], INT8, 0.5, 1))
    if kind != INT8:
        x = g.op("CAST", [x], g.tensor([3, 8], kind))
    other = g.constant(g.rng.integers(-3, 4, 8), kind, *((0.25, -1) if kind == INT8 else ()))
    g.op(name, [x, other], g.tensor([3, 8], "bool"))


def cast(g, kind):
    x = source(g, kind, [20], 100)
    for after in (*NUMERIC, INT32):
        g.op("CAST", [x], g.tensor([20], after))


def curve(g, kind, name):
    reach = around(g, 5, 4)
    x = source(g, kind, [64 if kind == FLOAT else 300], reach)
    if name in ("LOG", "SQRT", "RSQRT") and kind == FLOAT:
        x = g.op("ABS", [x], g.like(x, g.shape(x)))
    y = result(g, kind, g.shape(x), reach)
    if name == "RSQRT" and kind == INT8:
        g.tensors[x].quantization.zeroPoint = [-128]
    if name in ("TANH", "LOGISTIC") and kind != FLOAT:
        g.tensors[x].quantization.scale[0] = pick(
            g, g.scale(x), 2.0 ** round(math.log2(g.scale(x)))
        )
        y = g.tensor(g.shape(x), kind, 1 / 128 if kind == INT8 else 1 / 32768)
    if name == "LEAKY_RELU":
        g.op(name, [x], y, "LeakyReluOptions", alpha=around(g, 0.2))
    else:
        g.op(name, [x], y)


def row(g, kind, name):
    x = source(g, kind, [between(g, 1, 3), between(g, 1, 20)], around(g, 4))
    y = g.tensor(g.shape(x), kind, 1 / 32768 if kind == INT16 else None)
    if name == "SOFTMAX":
        g.op(name, [x], y, "SoftmaxOptions", beta=pick(g, 1.0, around(g, 1)))
    else:
        g.op(name, [x], y, "L2NormOptions" if name == "L2_NORMALIZATION" else None)


def lstm(g, kind):
    batches, steps, depth, units = between(g, 1, 2), *g.rng.integers(1, 6, 3)
    is_time_major = pick(g, True, False)
    outer = [steps, batches] if is_time_major else [batches, steps]
    x, y = source(g, kind, [*outer, depth], 6), result(g, kind, [*outer, units], 1)
    hidden = g.like(y, [batches, units])
    cell_type = (FLOAT,) if kind == FLOAT else (INT16, 2.0 ** between(g, -15, -10))
    cell = g.tensor([batches, units], *cell_type)
    g.tensors[hidden].isVariable = g.tensors[cell].isVariable = True
    gates = [weigh(g, x, [units, depth], 0, per_channel=False) for _ in range(4)]
    weights, biases = zip(*gates, strict=True)
    recurrent = [weigh(g, hidden, [units, units], 0, per_channel=False)[0] for _ in range(4)]
    inputs = [x, *weights, *recurrent, *[-1] * 3, *biases, -1, -1, hidden, cell, *[-1] * 4]
    options = {"fusedActivationFunction": TANH, "cellClip": pick(g, 0.0, 10.0, 0.6)}
    name, options_name = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTMOptions"
    g.op(name, inputs, y, options_name, timeMajor=is_time_major, **options)


def svdf(g, kind):
    batches, depth, units, rank, memory = g.rng.integers(1, 4, 5)
    weights = [fixed(g, kind, [units * rank, size]) for size in (depth, memory)]
    state = g.tensor([batches, units * rank * memory], kind, variable=True)
    inputs = [source(g, kind, [batches, depth]), *weights, fixed(g, kind, [units]), state]
    options = {"rank": rank, "fusedActivationFunction": activation(g)}
    g.op("SVDF", inputs, result(g, kind, [batches, units]), "SVDFOptions", **options)


def named(add, kinds, *names):
    return {
        (name, kind): lambda g, kind=kind, name=name: add(g, kind, name)
        for name in names
        for kind in kinds
    }


def alone(add, kinds, name):
    return named(lambda g, kind, _: add(g, kind), kinds, name)


def moving(add, kinds, name):
    return alone(lambda g, kind: add(g, source(g, kind, any_shape(g))), kinds, name)


FAMILIES = {
    "products": {
        **alone(conv, (FLOAT, INT16), "CONV_2D"),
        **alone(depthwise, (FLOAT, INT16), "DEPTHWISE_CONV_2D"),
        **alone(transpose_conv, NUMERIC, "TRANSPOSE_CONV"),
        **alone(dense, NUMERIC, "FULLY_CONNECTED"),
        **alone(batch_matmul, NUMERIC, "BATCH_MATMUL"),
    },
    "windows and axes": {
        **named(pool, (FLOAT, INT16), "AVERAGE_POOL_2D", "MAX_POOL_2D"),
        **named(resize, NUMERIC, "RESIZE_NEAREST_NEIGHBOR"),
        **named(resize, (FLOAT, INT8), "RESIZE_BILINEAR"),
        **named(reduce, NUMERIC, "MEAN", "SUM"),
        **named(reduce, (FLOAT, INT8), "REDUCE_MAX", "REDUCE_MIN"),
        **named(position, (FLOAT, INT8), "ARG_MAX", "ARG_MIN"),
        **named(row, (INT16,), "SOFTMAX"),
        **named(row, (FLOAT,), "L2_NORMALIZATION"),
    },
    "pairs": {
        **named(pair, (FLOAT, INT16, INT32), "ADD", "SUB", "MUL"),
        **named(pair, (FLOAT, INT8, INT32), "DIV"),
        **named(pair, NUMERIC, "PRELU", "SQUARED_DIFFERENCE"),
        **named(pair, ("bool",), "LOGICAL_AND", "LOGICAL_OR"),
        **named(extreme, (*NUMERIC, INT32), "MAXIMUM", "MINIMUM"),
        **named(comparison, (FLOAT, INT8, INT32), "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL"),
        **named(comparison, (FLOAT, INT8, INT32), "GREATER", "GREATER_EQUAL"),
    },
    "curves": {
        **named(curve, NUMERIC, "ABS", "LEAKY_RELU", "RELU", "RELU6"),
        **named(curve, (FLOAT, INT8), "HARD_SWISH", "RSQRT"),
        **named(curve, (FLOAT,), "CEIL", "FLOOR", "NEG", "ROUND", "SQRT", "SQUARE"),
        **named(curve, (INT8,), "ELU", "TANH"),
        **named(curve, (INT16,), "LOGISTIC", "TANH"),
        **alone(cast, (*NUMERIC, INT32, "bool"), "CAST"),
    },
    "slices": {
        **moving(moving_layers.strided_slice, (*NUMERIC, INT32), "STRIDED_SLICE"),
        **moving(moving_layers.plain_slice, NUMERIC, "SLICE"),
        **moving(moving_layers.split, NUMERIC, "SPLIT"),
        **moving(moving_layers.split_v, NUMERIC, "SPLIT_V"),
        **moving(moving_layers.pack, NUMERIC, "PACK"),
        **moving(moving_layers.unpack, NUMERIC, "UNPACK"),
        **moving(moving_layers.gather, (FLOAT, INT8), "GATHER"),
        **moving(moving_layers.expand_dims, NUMERIC, "EXPAND_DIMS"),
        **moving(moving_layers.squeeze, NUMERIC, "SQUEEZE"),
        **moving(moving_layers.shape_arithmetic, (FLOAT, INT8), "SHAPE"),
    },
    "layouts": {
        **moving(moving_layers.concatenation, (FLOAT, INT16), "CONCATENATION"),
        **moving(layers.transpose, (FLOAT, INT16), "TRANSPOSE"),
        **moving(layers.pad, (FLOAT, INT16), "PAD"),
        **moving(moving_layers.pad_v2, NUMERIC, "PADV2"),
        **moving(moving_layers.mirror_pad, (FLOAT, INT8), "MIRROR_PAD"),
        **moving(moving_layers.reverse, NUMERIC, "REVERSE_V2"),
        **moving(moving_layers.broadcast, (FLOAT, INT8), "BROADCAST_TO"),
        **moving(moving_layers.fill, (FLOAT, INT8), "FILL"),
        **moving(moving_layers.zeros_like, (FLOAT, INT8), "ZEROS_LIKE"),
        **{
            key: add
            for make, names in (
                (moving_layers.depth_and_space, ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")),
                (moving_layers.batch_and_space, ("BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND")),
            )
            for name in names
            for key, add in moving(make(name), (FLOAT, INT8), name).items()
        },
    },
    "state": {
        **moving(moving_layers.variable, NUMERIC, "READ_VARIABLE"),
        **moving(moving_layers.loop, (FLOAT, INT8), "WHILE"),
        **alone(lstm, (INT8, INT16), "UNIDIRECTIONAL_SEQUENCE_LSTM"),
        **alone(svdf, (FLOAT,), "SVDF"),
    },
}
"""For each operator and type, a function that adds it. Even their floats equal the wheel's."""

EXACT = {key: add for family in FAMILIES.values() for key, add in family.items()}

CLOSE = {
    **named(curve, (FLOAT,), "ELU", "EXP", "LOG", "LOGISTIC", "TANH"),
    **named(row, (FLOAT,), "LOG_SOFTMAX", "SOFTMAX"),
    **alone(lstm, (FLOAT,), "UNIDIRECTIONAL_SEQUENCE_LSTM"),
}
"""Those that need an exponential or a logarithm, whose last bit is up to the maths library."""
