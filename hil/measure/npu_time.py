"""The time of a compiled model: Vela's cycles for the NPU, and hil's own for the CPU's layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hil.config.job import Job
from hil.config.runtimes import SHIPPED_RUNTIMES
from hil.devices.emulators.table import emulator_of
from hil.devices.protocols.boot import boot
from hil.engines.table import Compilation, build_image, refusals
from hil.errors import HilError, InputError
from hil.logs.harness import Figures
from hil.measurement import CPU_ESTIMATOR, Estimate
from hil.models.model import Layer, Model
from hil.text import as_clause, counted, digest, some_of
from hil.tracing.estimators import estimates, lack_of, method_for, traced_target

SPANS = {True: (0.95, 1.65), False: (0.3, 1.65)}
"""The real time as a multiple of Vela's, by whether the weights are in SRAM.

They hold the published times of figures/ethos_u.py. Elsewhere than in SRAM, the weights come as
quickly as the configuration says that its flash is, and a chip's own may be much quicker.
"""
_CPU_RUNTIME = SHIPPED_RUNTIMES["builtin-dsp"]
_UNDER_TFLM = 2
"""TFLM with CMSIS-NN takes up to about so many times the instructions of that runtime."""
_BRANCHING = ("WHILE", "IF")


@dataclass(frozen=True)
class Time:
    """Its cycles are all of the NPU's clock."""

    estimate: Estimate | None
    by_layer: Mapping[int, int] = field(default_factory=dict)
    unknown: str = ""
    provenance: Mapping[str, str] = field(default_factory=dict)


def time_of(compilation: Compilation, job: Job) -> Time:
    """Add the two parts up. If either is unknown the time is, because no layer is free."""
    if (npu := compilation.cycles) is None:
        return Time(None, unknown="a compiled file does not keep Vela's cycles")
    source, on_cpu = compilation.source, [fallback.index for fallback in compilation.fallbacks]
    by_layer = {}
    if npu.by_layer:
        on_npu = (at for at in range(len(source.layers)) if at not in on_cpu)
        by_layer = {at: npu.by_layer.get(at, 0) for at in on_npu}
    low, high = SPANS[compilation.configuration.is_in_sram("const")]
    basis = (
        "The NPU's cycles are Vela's estimate. Four published times of one Ethos-U55 chip are "
        f"within {low:g} to {high:g} times such estimates, and a user's firmware gives real ones."
    )
    own = Estimate(
        cycles=npu.total, instructions=0, clock_mhz=npu.clock_mhz, span=(low, high), basis=basis
    )
    if not on_cpu:
        return Time(own, by_layer)
    # The layers of a subgraph that runs once, to set the state up, are no part of an inference.
    layers = [source.layers[at] for at in on_cpu if at < len(source.layers)]
    try:
        cpu = _on_the_core(source, layers, job, npu.clock_mhz)
    except HilError as error:
        reason = f"the time of its layers on the CPU is unknown: {as_clause(error)}"
        return Time(None, by_layer, reason)
    assert cpu.estimate is not None
    return replace(cpu, estimate=_sum(own, cpu.estimate), by_layer={**by_layer, **cpu.by_layer})


def _sum(npu: Estimate, cpu: Estimate) -> Estimate:
    cycles = npu.cycles + cpu.cycles
    low, high = (npu.cycles * a + cpu.cycles * b for a, b in zip(npu.span, cpu.span, strict=True))
    return cpu.changed(
        cycles=cycles,
        span=(low / cycles, high / cycles),
        basis=f"{npu.basis} {cpu.basis}" if npu.cycles else cpu.basis,
    )


def _on_the_core(source: Model, layers: Sequence[Layer], job: Job, clock_mhz: float) -> Time:
    """Run those layers alone on an emulator of the board's core, and estimate that run."""
    board, rest = job.target.board, _only(source, layers)
    if lack := lack_of(board, _CPU_RUNTIME):
        raise InputError(lack)
    lacking = [layers[x.index] for x in refusals(rest, _CPU_RUNTIME.engine)]
    if untimed := lacking + [layer for layer in layers if layer.op in _BRANCHING]:
        raise InputError(f"hil cannot time {some_of(list(map(str, untimed)), 3)}")
    traced = traced_target(replace(job.target, runtime=_CPU_RUNTIME, virtual=False, stand_ins={}))
    if traced.virtual:
        raise InputError(f"QEMU has no {board.cpu}")
    image = build_image(rest, traced)
    [found] = estimates(image, traced, [board], job.tuning.timeout)
    with emulator_of(traced.board)(traced.board) as device:
        harness = boot(device, image, job.tuning.timeout)
        harness.time_layers()
    ticks = [row.value or 0 for row in Figures.of(bytes(harness.log)).layers]
    cycles = found.ms * clock_mhz * 1000
    estimate = found.changed(
        cycles=round(cycles),
        clock_mhz=clock_mhz,
        span=(found.span[0], found.span[1] * _UNDER_TFLM),
        basis=f"The time of {counted(len(layers), 'layer')} on the CPU is hil's estimate, for "
        f"{_CPU_RUNTIME.name} on the {board.cpu} at {found.clock_mhz:g} MHz.",
    )
    shares = zip(layers, (own / sum(ticks) for own in ticks), strict=True)
    tools = [x for x in image.provenance.items() if x[0] not in ("model", "plan")]
    method = digest(method_for(board).encode(), repr(sorted(tools)).encode(), length=8)
    by_layer = {layer.index: round(share * cycles) for layer, share in shares}
    return Time(estimate, by_layer, provenance={CPU_ESTIMATOR: method})


def _only(model: Model, layers: Sequence[Layer]) -> Model:
    """Make a model of some of the layers. What the others would give them becomes its inputs."""
    made = [tensor for layer in layers for tensor in layer.outputs]
    taken = dict.fromkeys(tensor for layer in layers for tensor in layer.activations)
    inputs = tuple(x for x in taken if x not in made and not x.is_variable)
    outputs = [tensor for tensor in made if tensor.type != "resource"]
    return replace(
        model,
        layers=tuple(replace(layer, index=at) for at, layer in enumerate(layers)),
        inputs=inputs,
        outputs=tuple(outputs[-1:]),
    )
