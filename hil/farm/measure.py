"""Measuring one job: image, device, serial log, DataFrames, measurement."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from hil.build.image import Image, build_image
from hil.build.own_firmware import own_firmware
from hil.build.sources import source_paths
from hil.build.toolchain import find_toolchain
from hil.device.base import Device
from hil.device.channel import DamagingLinkError
from hil.device.harness import Harness
from hil.device.link import SAFE_BAUD
from hil.errors import FarmError, HilError, SubjectError
from hil.farm.boot import boot
from hil.farm.capture import capture
from hil.farm.devices import Farm
from hil.farm.job import Job
from hil.farm.outcomes import sample_fields
from hil.farm.recovery import Attempts, Journal, Remedy, Work
from hil.farm.reference import check_outputs
from hil.farm.samples import prepare_samples
from hil.gate.confirm import confirm
from hil.gate.verdict import Metric
from hil.logs.frames import Frames
from hil.logs.harness import parse_harness_log
from hil.measurement import Latency, LayerResult, Measurement
from hil.progress import Progress, silent
from hil.store.baselines import read_expected
from hil.text import digest, with_paths
from hil.units import Unit
from hil.workload.dataset import Dataset
from hil.workload.model import Model, load_model
from hil.workload.scores import Scorer

RUNS = {Unit.INSTRUCTIONS: 3, Unit.CYCLES: 11, Unit.NANOSECONDS: 11}
WARMUP = 1


@dataclass(frozen=True)
class Measured:
    measurement: Measurement
    expected: dict[str, str]
    """The digests that the wheel gave, by input, to store with the benchmark."""
    model: Model | None = None
    dataset: Dataset | None = None
    image: Image | None = None


def measure(
    farm: Farm,
    job: Job,
    progress: Progress = silent,
    journal: Journal | None = None,
    *,
    trust_stored: bool = True,
    regressions: Callable[[Measurement], set[Metric]] = lambda measurement: set(),
) -> Measured:
    """Raises HilError. On silicon, what shows `regressions` is measured again after a reset."""
    journal = journal or Journal()
    if job.target.runtime.toolchain == "idf":
        find_toolchain(job.target)
    farm.check(job.target, job.benchmark.definition.tags)
    board = job.target.board
    if job.benchmark.definition.firmware:
        work = _capturing(job, progress, journal.log)
        return measure_and_confirm(Attempts(farm, job, journal, progress), work, regressions)

    def at(baud: int) -> Measured:
        """The rate is compiled into the port, so another rate is another image."""
        target = replace(job.target, board=board.model_copy(update={"baud": baud}))
        own = replace(job, target=target)
        work = _measuring(own, progress, journal.log, trust_stored)
        return measure_and_confirm(Attempts(farm, own, journal, progress), work, regressions)

    try:
        if board.name not in farm.slowed:
            try:
                return at(board.baud)
            except DamagingLinkError:
                if not board.flasher or board.baud <= SAFE_BAUD:
                    raise
        journal.steps.append(
            f"the serial link fails at {board.baud:,} baud, so this run uses {SAFE_BAUD:,}. "
            "To start there, set `baud` in the board's board.toml."
        )
        measured = at(SAFE_BAUD)
        farm.slowed.add(board.name)
        return measured
    except HilError as error:
        error.args = (with_paths(str(error), source_paths(job.target)),)
        raise


def measure_and_confirm(
    attempts: Attempts, work: Work[Measured], regressions: Callable[[Measurement], set[Metric]]
) -> Measured:
    def judged(device: Device, must_load: bool) -> Measured:
        """Runs that are too scattered to judge are a mishap like any other."""
        measured = work(device, must_load)
        regressions(measured.measurement)
        return measured

    with attempts:
        first = attempts.run(judged)
        if attempts.device.unit is not Unit.CYCLES or not regressions(first.measurement):
            return first
        second = attempts.run(judged, Remedy.RESET)
    measurement, note = confirm(first.measurement, second.measurement, regressions)
    attempts.device.note(note)
    return replace(first, measurement=measurement)


def _capturing(job: Job, progress: Progress, log: bytearray) -> Work[Measured]:
    firmware = own_firmware(job.benchmark, job.target.board, progress)

    def work(device: Device, must_load: bool) -> Measured:
        progress("running")
        return Measured(capture(job, firmware, device, log), {})

    return work


def _measuring(job: Job, progress: Progress, log: bytearray, trust_stored: bool) -> Work[Measured]:
    """Does all that needs no device."""
    model = load_model(job.benchmark.model_path)
    dataset = prepare_samples(job.benchmark, model, job.sample_count, progress)
    scorer = Scorer(job.benchmark, model, dataset)
    inputs = [digest(sample.read()) for sample in dataset.samples]
    stored = read_expected(job.benchmark.folder, model.digest) if trust_stored else {}
    image = build_image(model, job.target, progress)
    tuning = job.tuning

    def work(device: Device, must_load: bool) -> Measured:
        progress("starting")
        harness = boot(device, image, tuning.timeout, log, must_load=must_load)
        progress("timing")
        if 0 in harness.run(WARMUP, tuning.runs or RUNS[device.unit]):
            raise FarmError("dead timer: an inference took 0 ticks. Check the port's counter.")
        harness.time_layers()
        outputs = []
        for index, sample in enumerate(dataset.samples):
            progress("samples", index, len(inputs))
            outputs.append(tuple(harness.infer_bytes(sample.read(), index)))
        known = [stored.get(key) for key in inputs]
        tolerance = tuning.tolerance.outputs
        check = check_outputs(harness, dataset.samples, outputs, known, tolerance, progress)
        expected = {inputs[at]: want for at, want in (check.digests or {}).items()}
        quality = sample_fields(model, dataset, scorer, inputs, outputs, check)
        return Measured(_measurement(job, harness, quality), expected, model, dataset, image)

    return work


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


def _memory(image: Image, frames: Frames) -> dict[str, object]:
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
        harness = harness.model_copy(update={"ram_bytes": harness.ram_bytes + own_stack})
    return figures | {
        "harness": harness,
        "stack_bytes": stack,
        "flash_bytes": image.sizes.flash_bytes,
        "ram_bytes": image.sizes.static_ram_bytes + arena + stack,
        "flash_symbols": image.sizes.flash_symbols,
        "ram_symbols": image.sizes.ram_symbols,
    }


def _measurement(job: Job, harness: Harness, quality: dict[str, Any]) -> Measurement:
    image, unit, log = harness.image, harness.device.unit, bytes(harness.log)
    frames, samples = parse_harness_log(log), quality["samples"]
    content = digest(*(f"{s.input_digest}{s.label}".encode() for s in samples), length=8)
    scoring = job.benchmark.definition.score.model_dump(exclude_defaults=True)
    return Measurement.model_validate(
        {
            "benchmark": job.benchmark.name,
            "board": job.target.board.name,
            "virtual": job.target.virtual,
            "runtime": job.target.runtime.name,
            "build_id": image.build_id,
            "unit": unit,
            "clock_hz": harness.clock_hz if unit is Unit.CYCLES else None,
            "latency": Latency(runs=tuple(map(int, frames.runs["ticks"]))),
            "setup_ticks": frames.value("init", "setup"),
            "layers": _layers(image.model, frames),
            **_memory(image, frames),
            **quality,
            "provenance": {
                **harness.facts,
                **image.provenance,
                **harness.device.provenance(),
                "samples": f"{len(samples)} {content}",
                **{f"score.{key}": str(value) for key, value in scoring.items()},
            },
            "source_paths": source_paths(job.target),
            "retries": harness.retries,
            "flashed": harness.was_loaded if harness.device.is_wired else None,
            "serial_log": log,
        }
    )
