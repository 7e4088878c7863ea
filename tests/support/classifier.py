"""A tiny synthetic classifier, worse versions of it, and its data.

The sound model answers with the position of the largest of its four inputs.
"""

import numpy as np

from support.graph import Graph

CLASSES = "abcd"


def classifier(order=(0, 1, 2, 3), idle_layers=0, ballast=0):
    """`order` says which input each class listens to. `ballast` adds an output of so many bytes."""
    g = Graph()
    x = g.input([1, 4], scale=1 / 64)

    def dense(x, matrix):
        weights = g.constant(100 * matrix, "int8", 0.01)
        y = g.tensor([1, len(matrix)], "int8", 1 / 64)
        return g.op("FULLY_CONNECTED", [x, weights, -1], y, "FullyConnectedOptions")

    for _ in range(idle_layers):
        x = dense(x, np.eye(4))
    dense(x, np.eye(4)[list(order)])
    if ballast:
        dense(x, np.ones((ballast, 4)))
    return g


def float_classifier(factor=1.0):
    """The same in floats, with its outputs multiplied by `factor`."""
    g = Graph()
    inputs = [g.input([1, 4], "float32"), g.constant(np.full((1, 4), factor), "float32")]
    g.op("MUL", inputs, g.tensor([1, 4], "float32"), "MulOptions")
    return g


def examples(count, seed=0, wrong=0):
    """Distinct inputs with their labels. The sound model gets the first `wrong` of them wrong."""
    rng = np.random.default_rng(seed)
    for at in range(count):
        values = rng.uniform(0, 0.5, 4).round(4)
        values[at % 4] += 1
        yield values.astype(np.float32), CLASSES[(at + (at < wrong)) % 4]


def rows(found):
    """The lines of a CSV file, without a header."""
    return "".join(f"{','.join(f'{v:.4f}' for v in values)},{label}\n" for values, label in found)


def save_files(folder, found, stem="s"):
    """A folder for each class, with a .npy file for each example."""
    for at, (values, label) in enumerate(found):
        (folder / label).mkdir(parents=True, exist_ok=True)
        np.save(folder / label / f"{stem}{at:03}.npy", values)
