"""The runtime builtin-dsp, on QEMU, against the tflite-micro wheel."""

import re

import numpy as np
import pytest

from hil import InputError, run_benchmark, run_model
from hil.config.project import Project
from hil.engines.builtin.engine import DSP, HELIUM, lower
from hil.engines.table import engine_of
from hil.gate.verdict import Status
from hil.models.table import load_model
from hil.system.paths import SHIPPED
from support import dsp_layers, layers, moving_layers
from support.functions import recorded
from support.graph import Graph
from support.running import TFLM_FIGURES, assert_same_as_wheel, small_graph

FILTERS = ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"]
M4, M55 = "mps2-an386", "mps3-an547"
SETS = {M4: DSP, M55: HELIUM}
SHARED = ("conv_2d", "depthwise_conv_2d", "fully_connected", "svdf", "add")
KERNELS = {
    M4: {f"hil_dsp_{name}" for name in (*SHARED, "wide_fully_connected")},
    M55: {f"hil_helium_{name}" for name in (*SHARED, "average_pool_2d", "max_pool_2d")},
}
ALL_KINDS = (*dsp_layers.FILTERS, *dsp_layers.OTHERS, *(layers.ALONE[x] for x in [*FILTERS, "ADD"]))

on_both_cores = pytest.mark.parametrize("board", SETS)


def is_a_filter(kernel):
    return kernel.upper().endswith(tuple(FILTERS))


def kernels_of(source):
    return re.findall(r'\{"\w+", (hil_\w+),', source)


def kernels_in(path, board):
    return kernels_of(lower(load_model(path), SETS[board]).source)


def random_layers(path, seed, cases, kinds=ALL_KINDS):
    graph = Graph(seed)
    for add in kinds:
        for _ in range(cases):
            add(graph)
    return graph.save(path / "layers.tflite")


def assert_often_used(path, board, kernels):
    used = kernels_in(path, board)
    assert [name for name in kernels if used.count(name) < 15] == []


@on_both_cores
def test_filters_with_random_options_match_the_wheel(board, tmp_path):
    path = random_layers(tmp_path, seed=1, cases=130, kinds=dsp_layers.FILTERS)
    assert_often_used(path, board, filter(is_a_filter, KERNELS[board]))
    assert_same_as_wheel(path, board, "builtin-dsp", inferences=3)


@on_both_cores
def test_other_layers_with_no_state_match_the_wheel(board, tmp_path):
    path = random_layers(tmp_path, seed=1, cases=50, kinds=[dsp_layers.add, dsp_layers.pool])
    assert_often_used(path, board, [x for x in KERNELS[board] if x.endswith(("add", "pool_2d"))])
    assert_same_as_wheel(path, board, "builtin-dsp")


@on_both_cores
def test_svdfs_match_the_wheel_until_each_has_a_full_memory(board, tmp_path):
    path = random_layers(tmp_path, seed=1, cases=50, kinds=[dsp_layers.svdf])
    assert_often_used(path, board, [x for x in KERNELS[board] if x.endswith("svdf")])
    assert_same_as_wheel(path, board, "builtin-dsp", inferences=45)


@on_both_cores
def test_halves_huge_sums_and_extreme_scales_round_as_in_the_wheel(board, tmp_path):
    graph, most = Graph(), 2**31 - 200
    # Powers of two put many results on a half, of either sign.
    channels = [(2.0**-bits, bias) for bits in (2, 3, 4) for bias in (0, 1, -1)]
    channels += [(2.0**-bits, sign << bits - 1) for bits in (9, 20, 31) for sign in (1, -1)]
    scales = 0.49999997, 0.3, 3e-8, 2.0**-32, 1e-12
    channels += [(scale, bias) for scale in scales for bias in (most, -most, 0)]
    for op in FILTERS:
        for zero_point in (-128, 3, 127):
            dsp_layers.with_numbers(graph, op, *zip(*channels, strict=True), zero_point)
    path = graph.save(tmp_path / "model.tflite")
    assert set(kernels_in(path, board)) < KERNELS[board]
    assert_same_as_wheel(path, board, "builtin-dsp")


@on_both_cores
def test_other_forms_keep_the_portable_kernels_and_share_the_arena(board, tmp_path):
    graph = Graph(4)
    for op in FILTERS:
        dsp_layers.with_numbers(graph, op, [0.1, 0.5, 0.2, 3.0], [0, 1, 2, 3], 0)
    layers.tangle(graph, 60)
    for op in FILTERS * 15:
        layers.ALONE[op](graph)
    kernels = kernels_in(path := graph.save(tmp_path / "model.tflite"), board)
    assert kernels[:3] == ["hil_conv_2d", "hil_depthwise_conv_2d", "hil_fully_connected"]
    assert len(KERNELS[board].intersection(kernels)) >= 3
    assert_same_as_wheel(path, board, "builtin-dsp", inferences=3)


def test_a_convolution_in_a_loop_has_its_buffer(tmp_path):
    graph = Graph(1)
    moving_layers.loop(graph, layers.source(graph, [4, 1, 5, 5, 3]))
    body = graph.subgraphs[-1]
    weights, bias, y = layers.weigh(body, x := body.outputs[2], [3, 3, 3, 3], 0, [1, 5, 5, 3], 27)
    body.outputs[2] = body.op(
        "CONV_2D", [x, weights, bias], y, "Conv2DOptions", strideH=1, strideW=1
    )
    graph.subgraphs[1].buffers[graph.subgraphs[1].tensors[4].buffer].data = np.int32([3]).view("u1")
    path = graph.save(tmp_path / "model.tflite")
    assert "{hil_dsp_conv_2d," in lower(load_model(path), DSP).source
    assert_same_as_wheel(path, runtime="builtin-dsp", inferences=3)


@pytest.mark.parametrize(("board", "buffer_bytes"), [(M4, 7 * 36 + 12), (M55, 3 * 48)])
def test_the_buffer_of_a_convolution_is_counted_in_the_arena(board, buffer_bytes, tmp_path):
    model = load_model(small_graph().save(tmp_path / "model.tflite"))
    # Its largest window has 36 inputs.
    assert lower(model, SETS[board]).arena_bytes == lower(model).arena_bytes + buffer_bytes


CORES = {
    "m33": 'cpu = "cortex-m33"',
    "m85": 'cpu = "cortex-m85"\nfpu = "fpv5-d16"',
    "m55-single": 'fpu = "fpv5-sp-d16"',
    "m55-nomve": 'cpu = "cortex-m55+nomve"',
}
"""Other cores, all of whose instructions QEMU's Cortex-M55 runs."""
WITH_HELIUM = (M55, "m85", "m55-single")


def other_build(toolchain, flags, board, is_slow=True):
    return pytest.param(toolchain, flags, board, marks=[pytest.mark.slow] * is_slow)


@pytest.mark.parametrize(
    ("toolchain", "flags", "board"),
    [
        other_build("gcc", "-O0", M4, is_slow=False),
        other_build("gcc", "-O2", M55, is_slow=False),
        other_build("gcc", "-O2", M4),
        other_build("clang", "-O2", "m85"),
        *(
            other_build(toolchain, flags, board)
            for toolchain in ("clang", "gcc")
            for flags in ("-Os", "-O3", "-O0 -fno-omit-frame-pointer")
            for board in SETS
        ),
        *(
            other_build(toolchain, "-O2", board)
            for toolchain in ("clang", "gcc")
            for board in ("mps2-an500", "m33", "m55-single", "m55-nomve")
        ),
    ],
)
def test_other_compilers_flags_and_cores_match_the_wheel(toolchain, flags, board, project):
    if board in CORES:
        project.write(f"boards/{board}/board.toml", f'extends = "{M55}"\n{CORES[board]}')
    table = f'extends = "builtin-dsp"\ntoolchain = "{toolchain}"\nflags = {flags.split()}'
    project.append("hil.toml", f"[runtimes.mine]\n{table}")
    path = random_layers(project.root, 2, cases=15)
    image = assert_same_as_wheel(path, board, "mine", inferences=2, root=project.root)
    used = kernels_of(image.sources["generated/model.c"].decode())
    assert set(used) >= KERNELS[M55 if board in WITH_HELIUM else M4]


@pytest.mark.slow
@on_both_cores
@pytest.mark.parametrize("seed", range(100, 110))
def test_many_more_random_layers_match_the_wheel(seed, board, tmp_path):
    path = random_layers(tmp_path, seed, cases=35)
    assert_same_as_wheel(path, board, "builtin-dsp", inferences=3)


@on_both_cores
@pytest.mark.parametrize(("runtime", "is_tuned"), [("builtin-dsp", True), ("builtin", False)])
def test_estimates_take_its_filters_for_tuned(board, runtime, is_tuned, project):
    model = load_model(small_graph().save(project.root / "model.tflite"))
    target = Project.find(project.root).target(board, runtime)
    engine = engine_of(target.runtime)
    answers = [engine.is_tuned(model, layer, target, {}) for layer in model.layers if layer.macs]
    assert answers == [is_tuned] * 3


@pytest.mark.parametrize("board", ["host", "esp32s3", "esp32c3", "m0plus", "m3", "m33-plain"])
def test_a_core_without_the_instructions_is_refused(board, project):
    for name, core in {"m0plus": "m0plus", "m3": "m3", "m33-plain": "m33+nodsp"}.items():
        project.write(f"boards/{name}/board.toml", f'extends = "mps2-an386"\ncpu = "cortex-{core}"')
    with pytest.raises(InputError, match=f"{board} cannot use .* needs Arm's DSP instructions"):
        Project.find(project.root).target(board, "builtin-dsp")


@pytest.mark.slow
def test_a_pipeline_and_a_model_beside_it_share_the_kernels(project):
    project.add_model("wide", small_graph(width=11))
    project.write(
        "suites/chain/benchmark.toml",
        'beside = ["../wide"]\n[[stages]]\nmodel = "small.tflite"\n[[stages]]\n'
        'sources = ["last.c"]\nfunction = "last"\noutputs = [{ type = "int8", shape = [1] }]',
    )
    project.write("suites/chain/last.c", "void last(const char *x, char *y) { *y = x[3]; }")
    small_graph().save(project.root / "suites/chain/small.tflite")
    portable = recorded(project, "chain")
    dsp = run_benchmark(
        project.root / "suites/chain", runtime="builtin-dsp", update_baseline=True
    ).measurement
    assert (dsp.runtime, dsp.mismatches, dsp.outputs) == ("builtin-dsp", 0, portable.outputs)
    assert dsp.latency.median < portable.latency.median / 2


@on_both_cores
@pytest.mark.parametrize("name", ["keyword", "person_detection"])
def test_a_shipped_benchmark_passes(name, board):
    result = run_benchmark(SHIPPED / "suites" / name, board=board, runtime="builtin-dsp", samples=4)
    assert result.status is Status.PASSED, (result.failure, result.verdicts)
    assert result.measurement.mismatches == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", TFLM_FIGURES)
def test_it_needs_no_more_than_tflm_with_cmsis_nn(name, assets):
    measurement = run_model(assets / f"models/{name}.tflite", runtime="builtin-dsp", samples=2)
    instructions, arena = TFLM_FIGURES[name]["cmsis"]
    assert measurement.latency.median <= instructions
    assert measurement.arena_bytes <= arena
    assert measurement.mismatches == 0
