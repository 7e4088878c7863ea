"""A model that fits the smallest chips, run on the twin of any of them."""

from hil.devices.protocols.boot import boot
from hil.devices.twins.device import TwinDevice
from hil.models.seeded import seeded_input
from support import layers
from support.graph import Graph
from support.running import running

SEEDS = range(3)


def tiny_graph():
    """CONV_2D, RESHAPE and FULLY_CONNECTED, in an arena of 216 bytes."""
    g = Graph()
    x = g.input([1, 6, 6, 2])
    weights, bias, y = layers.weigh(g, x, [4, 3, 3, 2], 0, [1, 6, 6, 4], 18)
    x = g.op("CONV_2D", [x, weights, bias], y, "Conv2DOptions", strideH=1, strideW=1)
    x = layers.reshape(g, x, [1, 144])
    weights, bias, y = layers.weigh(g, x, [4, 144], 0, [1, 4], 144)
    g.op("FULLY_CONNECTED", [x, weights, bias], y, "FullyConnectedOptions")
    return g


def _outputs(harness):
    return [harness.infer_bytes(seeded_input(harness.model, seed)) for seed in SEEDS]


def reference_outputs(path):
    with running(path, "host") as wheel:
        outputs = _outputs(wheel)
    assert len({output for (output,) in outputs}) == len(SEEDS)
    return outputs


def run_on(twin, target, image):
    """Return the outputs, the count of one inference, and what the port says of itself."""
    with TwinDevice(target, "", twin) as device:
        harness = boot(device, image, must_load=True)
        return _outputs(harness), harness.run(0, 1)[0], harness.facts
