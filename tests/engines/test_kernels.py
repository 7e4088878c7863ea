"""The builtin runtime, on QEMU, against the tflite-micro wheel."""

import numpy as np
import pytest

from hil import InputError, SubjectError
from hil.engines.builtin.c_source import plan_arena
from hil.engines.builtin.engine import lower
from hil.models.table import load_model
from support import layers
from support.graph import Graph
from support.running import assert_same_as_wheel, running

CASES = 40


def every_operator(path, seed, cases):
    graph = Graph(seed)
    for add in layers.ALONE.values():
        for _ in range(cases):
            add(graph)
    return graph.save(path / "all.tflite")


@pytest.mark.parametrize("operator", sorted(layers.ALONE))
def test_an_operator_with_random_options_matches_the_wheel(operator, tmp_path):
    graph = Graph(seed=1)
    for _ in range(CASES):
        layers.ALONE[operator](graph)
    assert_same_as_wheel(graph.save(tmp_path / "model.tflite"))


@pytest.mark.parametrize(
    ("board", "runtime"),
    [
        ("mps2-an386", "builtin-gcc"),
        ("mps2-an500", "builtin"),
        ("mps3-an547", "builtin"),
        ("esp32s3", "builtin"),
    ],
)
def test_other_compilers_and_cores_match_the_wheel(board, runtime, tmp_path):
    assert_same_as_wheel(every_operator(tmp_path, 2, cases=8), board, runtime)


@pytest.mark.parametrize("seed", range(3))
def test_layers_that_share_the_arena_match_the_wheel(seed, tmp_path):
    graph = Graph(seed)
    layers.tangle(graph, 60)
    assert_same_as_wheel(graph.save(tmp_path / "model.tflite"))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 130))
def test_many_more_random_layers_match_the_wheel(seed, tmp_path):
    runtime = ["builtin", "builtin-gcc"][seed % 2]
    assert_same_as_wheel(every_operator(tmp_path, seed, cases=20), runtime=runtime)


def test_software_floats_keep_infinities_nan_and_the_smallest_numbers(tmp_path):
    edges = np.float32([0, 1, -3, np.inf, -np.inf, np.nan, 1e-40, 2e-38])
    left, right = (side.ravel() for side in np.meshgrid(edges, edges))
    graph = Graph()
    ends = [graph.input([len(left)], "float32") for _ in range(2)]
    graph.op("MUL", ends, graph.tensor([len(left)], "float32"), "MulOptions")
    path = graph.save(tmp_path / "model.tflite")
    with running(path, "esp32s3") as device, running(path, "host") as wheel:
        np.testing.assert_array_equal(device.infer(left, right), wheel.infer(left, right))


def test_floats_on_a_half_and_out_of_range_are_quantised_as_the_wheel_does(tmp_path):
    graph = Graph()
    x = graph.input([12], "float32")
    graph.op("QUANTIZE", [x], graph.tensor([12], "int8", 0.25, 3))
    path = graph.save(tmp_path / "model.tflite")
    halves = [0.125, -0.125, 0.375, -0.375, 0.625, -0.625, np.nextafter(np.float32(0.125), 0)]
    values = np.array([*halves, 0, 31.2, -33, 1e6, -1e6], np.float32)
    with running(path) as device, running(path, "host") as wheel:
        assert device.infer(values)[0].tolist() == wheel.infer(values)[0].tolist()


@pytest.mark.parametrize("seed", range(30))
def test_tensors_that_are_alive_together_never_overlap(seed, tmp_path):
    graph = Graph(seed)
    layers.tangle(graph, 25)
    model = load_model(graph.save(tmp_path / "model.tflite"))
    arena = plan_arena(model)
    owner = np.full(arena.scratch_bytes, None)

    def memory(tensor):
        root = arena.aliases.get(tensor, tensor)
        return root, slice(arena.offsets[root], arena.offsets[root] + root.nbytes)

    def write(tensors):
        for root, place in map(memory, tensors):
            owner[place] = root

    def intact(tensors):
        return all((owner[place] == root).all() for root, place in map(memory, tensors))

    write(model.inputs)
    for layer in model.layers:
        write(layer.outputs)
        assert intact(layer.activations), layer
    assert intact(model.outputs)


def test_other_operators_and_types_are_refused_by_name(tmp_path):
    graph = Graph()
    x = graph.input([1, 4])
    graph.op("TILE", [x], graph.like(x, [1, 4]))
    graph.op("LOGISTIC", [graph.input([4], "uint8")], graph.tensor([4], "uint8"))
    with pytest.raises(SubjectError, match=r"no TILE \(layer 0\), LOGISTIC on uint8 \(layer 1\)"):
        lower(load_model(graph.save(tmp_path / "model.tflite")))


def test_a_damaged_model_is_named_and_never_raises_anything_else(tmp_path):
    graph = Graph(3)
    layers.tangle(graph, 6)
    path = graph.save(tmp_path / "model.tflite")
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for attempt in range(400):
        content = bytearray(whole[: rng.integers(len(whole))] if attempt % 4 == 0 else whole)
        for at in rng.integers(len(content) or 1, size=3 if content else 0):
            content[at] = rng.integers(256)
        path.write_bytes(content)
        try:
            lower(load_model(path))
        except (InputError, SubjectError):
            refused += 1
    assert refused > 100


def test_the_last_bits_of_a_multiplier_are_the_wheels(tmp_path):
    """Biases on both sides of each rounding edge, where scales combined in float32 would slip."""
    graph, (a, b, c) = Graph(), np.float32([0.0123, 0.00456, 321.7])
    edges = np.round((np.arange(-120, 120) + 0.5) * float(c) / (float(a) * float(b)))
    weights = graph.constant(np.zeros((480, 1)), "int8", b)
    bias = graph.constant(np.r_[edges - 3, edges + 3], "int32", a * b)
    inputs = [graph.input([1, 1], "int8", a), weights, bias]
    graph.op("FULLY_CONNECTED", inputs, graph.tensor([1, 480], "int8", c), "FullyConnectedOptions")
    assert_same_as_wheel(graph.save(tmp_path / "model.tflite"), inferences=2)
