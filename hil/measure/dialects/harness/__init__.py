"""The dialect of hil's own harness."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hil.config.job import Job
from hil.data.dataset import seeded_dataset
from hil.devices.device import Device
from hil.devices.protocols.boot import boot
from hil.devices.protocols.harness import Harness
from hil.energy.figures import Energy
from hil.errors import InputError, SubjectError
from hil.images.image import Image
from hil.logs.harness import Figures
from hil.measure.dialects import Ask, Measured, Raw, origin_of
from hil.measure.dialects.harness import figures, sharing
from hil.measure.dialects.harness.energy import measure_energy
from hil.measure.dialects.harness.handshake import introduced
from hil.measure.dialects.harness.stopwatch import with_unit
from hil.measure.dialects.harness.survey import Calls, Findings, Survey, with_shortcut
from hil.measure.samples import Examination, prepare_samples
from hil.measure.subjects import Subject
from hil.measurement import Consumption, Latency, Measurement, Timing
from hil.models.model import Model
from hil.models.seeded import seeded_input
from hil.system.progress import Progress
from hil.units import Unit

RUNS = {Unit.INSTRUCTIONS: 3, Unit.CYCLES: 11, Unit.NANOSECONDS: 11}
SHORTCUT = 1.05
"""Code is taken to remember its last input if it takes so many times as long after another."""


def image_of(subject: Subject, ask: Ask) -> Image:
    """Return a subject's image with its model. Raises InputError if it has no harness."""
    if not subject.settings.has_harness:
        raise InputError(f'{subject.job.benchmark.file}: this needs protocol = "hil".')
    firmware = subject.firmware()
    if isinstance(firmware, Image):
        return with_unit(subject.job, firmware, ask)
    return introduced(subject, firmware, ask)


def prepare(subject: Subject, ask: Ask) -> "PreparedModel":
    """Get the samples ready first if the model is known, so the reference runs beside the build."""
    job, progress = subject.job, subject.progress
    if subject.model:
        examination = Examination.of(job, subject.model, progress)
        image = image_of(subject, ask)
    else:
        image = image_of(subject, ask)
        examination = Examination.of(job, image.model, progress)
    neighbours = list(_calls_beside(job, image.model, progress))
    return PreparedModel(subject, image, examination, subject.separate_images(), neighbours)


@dataclass(frozen=True, kw_only=True)
class _Surveyed(Raw):
    clock_hz: int
    findings: Findings
    solos: Sequence[sharing.Solo]
    energy: Energy | None


@dataclass(frozen=True)
class PreparedModel:
    subject: Subject
    firmware: Image
    examination: Examination
    separate: Sequence[Image]
    """An image for each of the models, if several share this one."""
    neighbours: Sequence[Calls]
    raw: None = None

    @property
    def job(self) -> Job:
        return self.subject.job

    def drive(self, device: Device, log: bytearray, must_load: bool) -> _Surveyed:
        tuning, progress, model = self.job.tuning, self.subject.progress, self.firmware.model
        progress("starting")
        solos = [sharing.run_alone(device, own, tuning.timeout, log) for own in self.separate]
        runs, unit = tuning.runs or RUNS[device.unit], self.firmware.unit or device.unit
        survey = Survey(
            Calls(self.examination.dataset, model.input_bytes),
            runs,
            partial(progress, "samples"),
            partial(self.job.check_steady, unit=unit),
            has_code=model.has_code or not self.subject.is_transparent,
            is_exact=unit is Unit.INSTRUCTIONS and self.subject.is_transparent,
            neighbours=self.neighbours,
        )

        def start() -> Harness:
            started = boot(device, self.firmware, tuning.timeout, log, must_load=must_load)
            progress("timing")
            return started

        # The samples come first, so that no call before the last of them goes unmeasured.
        harness, findings = survey.run(start)
        if survey.has_code or not model.is_one_tflite:
            _check_reset(harness)
        if survey.has_code:
            findings = _timed_afresh(harness, findings, runs)
        if not model.is_one_tflite:
            harness.time_stages(runs if model.stages else 1)
        harness.time_layers()
        if device.meter:
            progress("energy")
        energy = measure_energy(self.job, harness, findings.latency.median)
        if solos:
            sharing.take_turns(harness, solos)
        return _Surveyed(
            log=bytes(log),
            unit=unit,
            provenance=harness.facts | device.provenance(),
            flashed=harness.was_loaded if device.is_wired else None,
            retries=harness.retries,
            clock_hz=harness.clock_hz,
            findings=findings,
            solos=solos,
            energy=energy,
        )

    def analyse(self, raw: _Surveyed) -> Measured:
        image, model, findings = self.firmware, self.firmware.model, raw.findings
        examined = self.examination.of_outputs(image, findings.outputs, findings.sample_ticks)
        logged = Figures.of(raw.log)
        memory, worst = figures.memory_of(image, logged, findings.worst)
        timing = Timing(
            unit=raw.unit,
            clock_hz=raw.clock_hz if raw.unit is Unit.CYCLES else None,
            latency=Latency(runs=tuple(logged.values("run", "inference"))),
            worst=worst,
            lacks_costs=worst is None and raw.unit is not Unit.NANOSECONDS,
            setup_ticks=logged.value("init", "setup"),
            stages=figures.stages_of(model, logged, self.examination.reference_names),
            layers=figures.layers_of(model, logged),
        )
        unwritten = tuple(figures.unwritten(model, logged, findings.outputs))
        measurement = Measurement.of(
            origin_of(self.job, image, raw, examined.provenance),
            timing,
            memory.changed(alone=tuple(solo.sizes for solo in raw.solos)),
            examined.quality.changed(unwritten=unwritten),
            Consumption(energy=raw.energy),
        )
        dataset = self.examination.dataset
        slowest = findings.slowest_input
        return Measured(measurement, examined.expected, image, dataset, examined.trace, slowest)


def _check_reset(harness: Harness) -> None:
    """Refuse a model whose outputs depend on earlier samples, which may run in any order."""
    model = harness.model
    first, _, again = (harness.infer_bytes(seeded_input(model, x), None) for x in (0, 1, 0))
    if first != again:
        differing = {x for x, a, b in zip(model.sent, first, again, strict=True) if a != b}
        culprit = next(x.model for x in model.chain if not differing.isdisjoint(x.outputs))
        if culprit.code:
            remedy = "Name a `reset` function that clears all its state."
        elif harness.image.sources:
            remedy = "hil cannot reset the state of a delegate or a kernel. Keep it in a tensor."
        else:
            remedy = "Let its reset clear all its state."
        raise SubjectError(
            f"`{culprit.code.function if culprit.code else culprit.name}` gives other outputs when "
            f"it gets the same input again. {remedy}"
        )


def _timed_afresh(harness: Harness, findings: Findings, runs: int) -> Findings:
    """Time the seeded input after another one, if the last inference shows that this matters."""
    limit = SHORTCUT * findings.latency.median
    if findings.worst is None or harness.costs.ticks[0] <= limit:
        return findings
    harness.varies = True
    if (fresh := Latency(runs=tuple(harness.run(0, runs)))).median > limit:
        return with_shortcut(findings, fresh)
    # That was an interrupt. The log's last timed runs are the ones that count.
    harness.varies = False
    return replace(findings, latency=Latency(runs=tuple(harness.run(0, runs))))


def _calls_beside(job: Job, model: Model, progress: Progress) -> Iterator[Calls]:
    """Yield the calls of each neighbour. Only C code's memory depends on what its input is."""
    for benchmark, other in zip(job.benchmark.neighbours, model.beside, strict=True):
        if other.has_code:
            dataset = prepare_samples(benchmark, other, job.sample_count, progress)
        else:
            dataset = seeded_dataset(other, 1)
        yield Calls(dataset, other.input_bytes)
