"""Reads the figures of a measurement from the harness's log and the image."""

from typing import Any

import pandas as pd

from hil.config.job import Job
from hil.errors import SubjectError
from hil.images.image import Image
from hil.images.sources import source_paths
from hil.logs.frames import Frames
from hil.logs.harness import parse_harness_log
from hil.measure.stages import Raw, identity
from hil.measurement import Latency, LayerResult, Measurement
from hil.models.model import Model
from hil.text import digest
from hil.units import Unit


def _layers(model: Model, frames: Frames) -> tuple[LayerResult, ...]:
    ticks = dict(zip(frames.layers["layer"], frames.layers["ticks"], strict=True))
    return tuple(
        LayerResult(
            index=layer.index,
            op=layer.op,
            ticks=None if pd.isna(ticks.get(layer.index)) else int(ticks[layer.index]),
            shape=str(layer.outputs[0]) if layer.outputs else "",
            weights=digest(*(t.data for t in layer.constants), length=8) if layer.constants else "",
            weight_bytes=sum(len(tensor.data) for tensor in layer.constants),
            activation_bytes=sum(tensor.nbytes for tensor in set(layer.activations)),
            macs=layer.macs,
        )
        for layer in model.layers
    )


def _memory(image: Image, frames: Frames) -> dict[str, Any]:
    arena, stack = frames.value("arena", "used"), frames.value("stack", "used")
    figures = {"arena_bytes": arena, "arena_persistent_bytes": frames.value("arena", "persistent")}
    if image.sizes is None or arena is None or stack is None:
        return dict(figures)
    if stack == frames.value("stack", "capacity"):
        raise SubjectError(
            f"stack overflow: all {stack:,} bytes were used. Raise the board's stack."
        )
    harness = image.sizes.harness
    if harness:
        own_stack = frames.value("stack", "harness") or 0
        harness = harness.changed(ram_bytes=harness.ram_bytes + own_stack)
    return figures | {
        "harness": harness,
        "stack_bytes": stack,
        "flash_bytes": image.sizes.flash_bytes,
        "ram_bytes": image.sizes.static_ram_bytes + arena + stack,
        "flash_symbols": image.sizes.flash_symbols,
        "ram_symbols": image.sizes.ram_symbols,
    }


def measurement_of(job: Job, image: Image, raw: Raw, quality: dict[str, Any]) -> Measurement:
    frames, samples = parse_harness_log(raw.log), quality["samples"]
    content = digest(*(f"{s.input_digest}{s.label}".encode() for s in samples), length=8)
    scoring = job.benchmark.definition.score.model_dump(exclude_defaults=True)
    return Measurement(
        **identity(job, image.build_id),
        **_memory(image, frames),
        **quality,
        unit=raw.unit,
        clock_hz=raw.clock_hz if raw.unit is Unit.CYCLES else None,
        latency=Latency(runs=tuple(map(int, frames.runs["ticks"]))),
        setup_ticks=frames.value("init", "setup"),
        layers=_layers(image.model, frames),
        provenance={
            **raw.provenance,
            **image.provenance,
            "samples": f"{len(samples)} {content}",
            **{f"score.{key}": str(value) for key, value in scoring.items()},
        },
        source_paths=source_paths(job.target),
        retries=raw.retries,
        flashed=raw.flashed,
        serial_log=raw.log,
    )
