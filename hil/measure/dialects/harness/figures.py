"""Reads the time and the memory of a measurement from the harness's log and the image."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hil.devices.protocols.harness_errors import overflow_advice
from hil.errors import SubjectError
from hil.images.image import Image
from hil.logs.frames import Row
from hil.logs.harness import Figures
from hil.measurement import Latency, LayerResult, Memory, Peak, StageResult, WorstCase
from hil.models.model import Layer, Model, Stage
from hil.text import digest

_LEAST_REST = 0.01
"""The share of a stage's time, outside all its layers, from which that is listed as a layer."""
_POOLS = ("planned", "method", "temporary")


def described(layer: Layer, ticks: int | None, repeats: int = 1) -> LayerResult:
    return LayerResult(
        index=layer.index,
        op=layer.op,
        ticks=ticks,
        shape=str(layer.outputs[0]) if layer.outputs else "",
        weights=digest(*(t.data for t in layer.constants), length=8) if layer.constants else "",
        weight_bytes=sum(len(tensor.data) for tensor in layer.constants),
        activation_bytes=sum(tensor.nbytes for tensor in set(layer.activations)),
        macs=layer.macs * repeats,
    )


def _named(names: Sequence[str], ticks: Sequence[int]) -> list[LayerResult]:
    """Add up the layers of each name, because a mark may stand in a loop."""
    totals: Counter[str] = Counter()
    for name, own in zip(names, ticks, strict=True):
        totals[name] += own
    return [LayerResult(index=at, op=op, ticks=totals[op]) for at, op in enumerate(totals)]


def _of_stage(stage: Stage, rows: Sequence[Row], total: int) -> list[LayerResult]:
    model, ticks = stage.model, [int(row.value or 0) for row in rows]
    if model.layers and len(ticks) == stage.repeats * len(model.layers):
        count = len(model.layers)
        return [described(x, sum(ticks[x.index :: count]), stage.repeats) for x in model.layers]
    layers = _named([row.name for row in rows], ticks)
    name = model.code.function if model.code else "model"
    if (rest := total - sum(ticks)) > _LEAST_REST * total:
        layers.append(LayerResult(index=0, op=f"rest of {name}" if layers else name, ticks=rest))
    return layers


def _stage_latencies(model: Model, logged: Figures) -> list[Latency]:
    """Return the time of each stage, or none if the runtime has no stages."""
    runs = (logged.values("stage", "time", index) for index in range(len(model.chain)))
    return [Latency(runs=tuple(own)) for own in runs if own]


def _of_stages(model: Model, logged: Figures, times: Sequence[Latency]) -> Iterator[LayerResult]:
    for index, (stage, time) in enumerate(zip(model.chain, times, strict=True)):
        [start], [end] = (logged.values("stage", "first_layer", at) for at in (index, index + 1))
        for layer in _of_stage(stage, logged.layers[start:end], round(time.median)):
            is_named = not model.stages or layer.op == stage.model.name
            yield layer if is_named else layer.changed(op=f"{stage.model.name}/{layer.op}")


def layers_of(model: Model, logged: Figures) -> tuple[LayerResult, ...]:
    """Return the layers. Those of a pipeline are numbered through, and bear their stage's name."""
    if times := _stage_latencies(model, logged):
        return tuple(x.changed(index=at) for at, x in enumerate(_of_stages(model, logged, times)))
    ticks = {row.position: int(row.value) for row in logged.layers if row.value is not None}
    if model.layers:
        return tuple(described(layer, ticks.get(layer.index)) for layer in model.layers)
    return tuple(
        LayerResult(index=row.position, op=row.name, ticks=ticks.get(row.position))
        for row in logged.layers
        if row.position is not None
    )


def stages_of(model: Model, logged: Figures, references: Sequence[str]) -> tuple[StageResult, ...]:
    """Return a pipeline's stages. `references` has the name of each one's reference."""
    rows = zip(model.stages, _stage_latencies(model, logged), references, strict=False)
    return tuple(StageResult(name=x.model.name, latency=t, reference=name) for x, t, name in rows)


def unwritten(model: Model, logged: Figures, sent: Sequence[Sequence[bytes]]) -> Iterator[str]:
    """Name the ends of outputs that kept the device's paint, and stayed zero on every sample."""
    places = {tensor: at for at, tensor in reversed(list(enumerate(model.sent)))}
    for index, stage in enumerate(model.chain):
        for number, tensor in enumerate(stage.outputs):
            for size in logged.values("stage", f"unwritten {number}", index):
                count = size // tensor.dtype.itemsize
                rows = (tensor.steps(x[places[tensor]]).reshape(-1, tensor.size) for x in sent)
                if count and stage.model.code and not any(x[:, -count:].any() for x in rows):
                    yield (
                        f"`{stage.model.code.function}` never wrote the last {count:,} of the "
                        f"{tensor.size:,} values of its output {number}. Check the declared "
                        f"{tensor}"
                    )


def _beyond(peak: Peak, seeded: int) -> Peak:
    return peak.changed(value=peak.value - seeded) if peak.value > seeded else Peak(value=0)


def memory_of(
    image: Image, logged: Figures, worst: WorstCase | None = None
) -> tuple[Memory, WorstCase | None]:
    """Return the memory, and `worst` with only the stack and heap that the samples add.

    The log has the figures of set-up and of the seeded input.
    """
    arena, stack = logged.value("arena", "used"), logged.value("stack", "used")
    pools = {x: size for x in _POOLS if (size := logged.value("arena", x)) is not None}
    if arena is not None:
        arena += pools.get("temporary", 0)
    persistent = logged.value("arena", "persistent")
    memory = Memory(arena_bytes=arena, arena_persistent_bytes=persistent, arena_pools=pools)
    if image.sizes is None or arena is None or stack is None:
        return memory, worst
    set_up, heap = logged.value("stack", "set_up"), logged.value("heap", "used") or 0
    own_stack = logged.value("stack", "harness") or 0
    seeded = most = max(stack, set_up or 0)
    when = " during set-up" if most > stack else ""
    if worst:
        worst = worst.changed(
            stack=_beyond(worst.stack, seeded - own_stack), heap=_beyond(worst.heap, heap)
        )
        most += int(worst.stack.value)
        heap += int(worst.heap.value)
        when = f" on {worst.stack.at}" if worst.stack.value else when
    capacity = logged.value("stack", "capacity")
    if capacity and most >= capacity:
        raise SubjectError(
            f"stack overflow: all {capacity:,} bytes were used{when}{overflow_advice(image)}"
        )
    harness = image.sizes.harness
    # An image of the user's need not report its heap, and may come with no ELF file.
    knows_heap = heap or (image.keeps_memory and image.sources)
    memory = memory.changed(
        harness=harness and harness.changed(ram_bytes=harness.ram_bytes + own_stack),
        stack_bytes=most,
        set_up_stack_bytes=None if set_up is None else seeded - stack,
        heap_bytes=heap if knows_heap else None,
        flash_bytes=image.sizes.flash_bytes,
        ram_bytes=image.sizes.static_ram_bytes + arena + most + heap if image.elf else None,
        flash_symbols=image.sizes.flash_symbols,
        ram_symbols=image.sizes.ram_symbols,
    )
    return memory, worst
