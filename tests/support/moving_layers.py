"""Random layers that only move values. Each function adds some after `x`, whatever its type."""

import math

import numpy as np

from support.layers import between, pick


def ints(g, values):
    return g.constant(values, "int32")


def any_axis(g, rank):
    return between(g, -rank, rank - 1)


def resized(shape, axis, size):
    return [size if at == axis % len(shape) else own for at, own in enumerate(shape)]


def values_like(g, x, shape):
    values = g.rng.integers(-100, 100, shape) * (0.37 if g.dtype(x) == "float32" else 1)
    return g.like(x, values, g.constant)


def strided_slice(g, x):
    masks, bounds, shape = dict.fromkeys(("beginMask", "endMask", "shrinkAxisMask"), 0), [], []
    for axis, size in enumerate(g.shape(x)):
        mask, count = pick(g, None, None, *masks), 0
        while not count:
            start, stop = any_axis(g, size), between(g, -size - 2, size + 2)
            stride = 1 if mask == "shrinkAxisMask" else pick(g, 1, 1, 2, 3, -1, -2)
            ends = None if mask == "beginMask" else start, None if mask == "endMask" else stop
            count = len(range(size)[slice(*ends, stride)])
        bounds.append((start, stop, stride))
        shape += [count] * (mask != "shrinkAxisMask")
        masks |= {mask: masks[mask] | 1 << axis} if mask else {}
    inputs = [x, *(ints(g, column) for column in zip(*bounds, strict=True))]
    return g.op("STRIDED_SLICE", inputs, g.like(x, shape), "StridedSliceOptions", **masks)


def plain_slice(g, x):
    starts = [between(g, 0, size - 1) for size in g.shape(x)]
    rests = np.array(g.shape(x)) - starts
    sizes = [pick(g, -1, between(g, 1, rest)) for rest in rests]
    y = g.like(x, np.where(np.array(sizes) < 0, rests, sizes))
    return g.op("SLICE", [x, ints(g, starts), ints(g, sizes)], y)


def split(g, x):
    axis = any_axis(g, len(g.shape(x)))
    size = g.shape(x)[axis]
    count = pick(g, *(count for count in range(1, size + 1) if size % count == 0))
    parts = [g.like(x, resized(g.shape(x), axis, size // count)) for _ in range(count)]
    return g.op("SPLIT", [ints(g, axis), x], parts, "SplitOptions", numSplits=count)


def split_v(g, x):
    axis = any_axis(g, len(g.shape(x)))
    sizes = np.diff(sorted({0, g.shape(x)[axis], *g.rng.integers(0, g.shape(x)[axis], 2)}))
    parts = [g.like(x, resized(g.shape(x), axis, size)) for size in sizes]
    inputs = [x, ints(g, sizes), ints(g, axis)]
    return g.op("SPLIT_V", inputs, parts, "SplitVOptions", numSplits=len(parts))


def pack(g, x):
    axis = any_axis(g, len(g.shape(x)) + 1)
    parts = [x, values_like(g, x, g.shape(x)), g.like(x, g.shape(x), g.input)][: between(g, 1, 3)]
    y = g.like(x, np.stack([np.empty(g.shape(x))] * len(parts), axis).shape)
    return g.op("PACK", parts, y, "PackOptions", valuesCount=len(parts), axis=axis)


def unpack(g, x):
    axis = any_axis(g, len(g.shape(x)))
    parts = [g.like(x, np.delete(g.shape(x), axis)) for _ in range(g.shape(x)[axis])]
    return g.op("UNPACK", [x], parts, "UnpackOptions", num=len(parts), axis=axis)


def concatenation(g, x):
    axis, size = any_axis(g, len(g.shape(x))), between(g, 1, 3)
    parts = [values_like(g, x, resized(g.shape(x), axis, size)), x]
    y = g.like(x, resized(g.shape(x), axis, g.shape(x)[axis] + size))
    return g.op("CONCATENATION", parts, y, "ConcatenationOptions", axis=axis)


def gather(g, x):
    axis = between(g, 0, len(g.shape(x)) - 1)
    shape, size = [between(g, 1, 3) for _ in range(between(g, 0, 2))], g.shape(x)[axis]
    indices = ints(g, g.rng.integers(0, size, shape))
    if shape and pick(g, True, False):
        inputs = [g.input([*shape, size]), ints(g, -1)]
        indices = g.op("ARG_MAX", inputs, g.tensor(shape, "int32"), "ArgMaxOptions", outputType=2)
    y = g.like(x, [*g.shape(x)[:axis], *shape, *g.shape(x)[axis + 1 :]])
    return g.op("GATHER", [x, indices], y, "GatherOptions", axis=axis)


def expand_dims(g, x):
    axis = any_axis(g, len(g.shape(x)) + 1)
    y = g.like(x, np.expand_dims(np.empty(g.shape(x)), axis).shape)
    return g.op("EXPAND_DIMS", [x, ints(g, axis)], y)


def squeeze(g, x):
    y = g.like(x, [size for size in g.shape(x) if size > 1])
    return g.op("SQUEEZE", [x], y, "SqueezeOptions")


def pad_v2(g, x):
    margins = g.rng.integers(0, 3, (len(g.shape(x)), 2))
    y = g.like(x, g.shape(x) + margins.sum(axis=1))
    return g.op("PADV2", [x, ints(g, margins), values_like(g, x, [1])], y, "PadV2Options")


def mirror_pad(g, x):
    mode = pick(g, 0, 1)
    margins = np.array([g.rng.integers(0, min(size + mode, 3), 2) for size in g.shape(x)])
    y = g.like(x, g.shape(x) + margins.sum(axis=1))
    return g.op("MIRROR_PAD", [x, ints(g, margins)], y, "MirrorPadOptions", mode=mode)


def reverse(g, x):
    axis = between(g, 0, len(g.shape(x)) - 1)
    return g.op("REVERSE_V2", [x, ints(g, [axis])], g.like(x, g.shape(x)))


def broadcast(g, x):
    shape = [2, *(size if size > 1 else 3 for size in g.shape(x))]
    return g.op("BROADCAST_TO", [x, ints(g, shape)], g.like(x, shape))


def fill(g, x):
    value = pick(g, values_like(g, x, []), g.like(x, [], g.input))
    return g.op("FILL", [ints(g, g.shape(x)), value], g.like(x, g.shape(x)))


def zeros_like(g, x):
    return g.op("ZEROS_LIKE", [x], g.like(x, g.shape(x)))


def depth_and_space(name):
    def add(g, x):
        block, (batches, rows, columns, depth) = between(g, 2, 3), g.rng.integers(1, 3, 4)
        deep = [batches, rows, columns, depth * block**2]
        wide = [batches, rows * block, columns * block, depth]
        before, after = (deep, wide) if name == "DEPTH_TO_SPACE" else (wide, deep)
        options = f"{name.title().replace('_', '')}Options"
        return g.op(name, [g.like(x, before, g.input)], g.like(x, after), options, blockSize=block)

    return add


def batch_and_space(name):
    def add(g, x):
        rank, batches, depth = between(g, 1, 2), between(g, 1, 2), between(g, 1, 3)
        blocks, sizes = g.rng.integers(1, 4, rank), g.rng.integers(5, 7, rank)
        margins = g.rng.integers(0, 3, (rank, 2))
        batched = [batches * math.prod(blocks), *sizes, depth]
        wide = [batches, *(sizes * blocks - margins.sum(axis=1)), depth]
        before, after = (batched, wide) if name == "BATCH_TO_SPACE_ND" else (wide, batched)
        inputs = [g.like(x, before, g.input), ints(g, blocks), ints(g, margins)]
        return g.op(name, inputs, g.like(x, after))

    return add


def shape_arithmetic(g, x):
    """Flatten all axes but the first, with the shape worked out as a converter does it."""
    first, *rest = g.shape(x)
    shape = g.op("SHAPE", [x], g.tensor([len(rest) + 1], "int32"), "ShapeOptions", outType=2)
    bounds = [shape, ints(g, [0]), ints(g, [1]), ints(g, [1])]
    size = g.op("STRIDED_SLICE", bounds, g.like(shape, []), "StridedSliceOptions", shrinkAxisMask=1)
    twice = g.op("MUL", [size, ints(g, 2)], g.like(shape, []), "MulOptions")
    size = g.op("SUB", [twice, size], g.like(shape, []), "SubOptions")
    parts = [size, ints(g, math.prod(rest))]
    wanted = g.op("PACK", parts, g.like(shape, [2]), "PackOptions", valuesCount=2)
    return g.op("RESHAPE", [x, wanted], g.like(x, [first, math.prod(rest)]))


def variable(g, x):
    """Keep the last few inputs in a resource variable, as a streaming model does.

    A model may have only one CALL_ONCE, so every variable's initial value goes into one subgraph.
    """
    name, (rows, *rest) = f"state{len(g.tensors)}", g.shape(x)
    shape = [rows + between(g, 0, 4), *rest]

    def handle(graph):
        output = graph.tensor([], "resource")
        return graph.op("VAR_HANDLE", [], output, "VarHandleOptions", container="", sharedName=name)

    start = next((inner for inner in g.subgraphs[1:] if not inner.inputs), None)
    if start is None:
        start = g.subgraph()
        g.op("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=len(g.subgraphs) - 1)
    if len(start.operators) < 4 or pick(g, True, False):
        values = g.rng.integers(-100, 100, shape) if len(start.operators) % 4 else np.full(shape, 7)
        start.op("ASSIGN_VARIABLE", [handle(start), g.like(x, values, start.constant)], [])
    state = handle(g)
    old = g.op("READ_VARIABLE", [state], g.like(x, shape))
    both = g.like(x, [shape[0] + rows, *rest])
    g.op("CONCATENATION", [old, x], both, "ConcatenationOptions")
    bounds = ints(g, [rows] + [0] * len(rest)), ints(g, shape)
    g.op("ASSIGN_VARIABLE", [state, g.op("SLICE", [both, *bounds], g.like(x, shape))], [])
    return g.op("RESHAPE", [both, ints(g, g.shape(both))], g.like(x, g.shape(both)))


def loop(g, x):
    """Add the rows of `x` in turn to two tensors that change places, as a GRU's loop would."""
    rows, *rest = g.shape(x)

    def carried(graph, make):
        counter = make([], "int32", None)
        return [counter, *(g.like(x, shape, make) for shape in (g.shape(x), rest, rest))]

    test, body = g.subgraph(), g.subgraph()
    counter, *_ = carried(test, test.input)
    is_less = test.op("LESS", [counter, ints(test, between(g, 0, rows))], test.tensor([], "bool"))
    test.op("LOGICAL_AND", [is_less, test.constant(True, "bool")], test.tensor([], "bool"))
    counter, table, first, second = carried(body, body.input)
    row = body.op("GATHER", [table, counter], body.like(table, rest), "GatherOptions")
    total = body.op("ADD", [second, row], body.like(table, rest), "AddOptions")
    following = body.op("ADD", [counter, ints(body, 1)], body.like(counter, []), "AddOptions")
    body.outputs = [following, table, total, first]
    inputs = [ints(g, 0), x, values_like(g, x, rest), g.like(x, rest, g.input)]
    indices = {"condSubgraphIndex": len(g.subgraphs) - 2, "bodySubgraphIndex": len(g.subgraphs) - 1}
    return g.op("WHILE", inputs, carried(g, g.tensor), "WhileOptions", **indices)
