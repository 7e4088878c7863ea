"""The dialect of MLPerf Tiny's firmware."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from hil.config.job import Job, Purpose
from hil.config.mlperf import task_called
from hil.data.scores import Scorer
from hil.devices.device import Device
from hil.devices.protocols.harness import DEFAULT_TIMEOUT
from hil.devices.protocols.mlperf import Dut
from hil.energy.trace import WINDOWS, check_steady
from hil.errors import FarmError
from hil.images.image import Firmware, Image
from hil.logs.mlperf_replies import printed_step
from hil.measure.dialects import Ask, Measured, Raw, origin_of, static_memory
from hil.measure.dialects.harness.energy import least_seconds
from hil.measure.dialects.mlperf.samples import SampleRunner
from hil.measure.dialects.mlperf.task import TaskData, model_of, printed_reference
from hil.measure.dialects.mlperf.windows import Rule, Windows, by_meter, by_stamps
from hil.measure.samples import Examination
from hil.measure.subjects import Subject
from hil.measurement import Consumption, LogReading, Measurement, Printing, Timing
from hil.models.model import Model
from hil.models.seeded import LATENCY_SEED, seeded_input
from hil.store.baselines import read_expected
from hil.system.progress import Progress
from hil.units import Unit

SILICON_WINDOWS, SILICON_RULE = 5, Rule(1)
"""A window holds the printing of one stamp, which takes 2 ms at 115,200 baud."""
EMULATED_WINDOWS, EMULATED_RULE = 3, Rule(0.1)
NO_PULSES = "the firmware is in performance mode, and pulses no marker"
_ENOUGH_SAMPLES = 8


@dataclass(frozen=True, kw_only=True)
class Driven(Raw):
    outputs: Sequence[tuple[bytes, ...]] = ()
    windows: Windows = field(default_factory=Windows)
    printed_step: float = 0
    """The value of the last digit of the results."""
    notes: tuple[str, ...] = ()
    unjudged: dict[str, str] = field(default_factory=dict)


def _driven(dut: Dut) -> Driven:
    device = dut.device
    facts = {"mlperf.name": dut.name, "mlperf.model": dut.model} | device.provenance()
    return Driven(
        log=bytes(dut.log),
        unit=device.unit,
        provenance=facts,
        flashed=device.is_wired or None,
        retries=dut.retries,
        has_meter=device.meter is not None,
        notes=tuple(dut.notes),
    )


def started(job: Job, firmware: Firmware, device: Device, log: bytearray) -> Dut:
    """Write the image and start it. With no build id to ask for, it is always written."""
    dut = Dut(device, firmware, job.tuning.timeout or DEFAULT_TIMEOUT, log)
    dut.start(job.target.board.baud)
    return dut


@dataclass(frozen=True)
class _Handshake:
    """The errand that asks a firmware which of the benchmarks it is."""

    job: Job
    firmware: Firmware

    def drive(self, device: Device, log: bytearray, must_load: bool) -> str:
        return started(self.job, self.firmware, device, log).model


@dataclass(frozen=True)
class PreparedMlperf:
    job: Job
    progress: Progress
    firmware: Firmware
    name: str
    """What the firmware calls its model."""
    data: TaskData
    examination: Examination
    raw: None = None

    @classmethod
    def of(cls, job: Job, progress: Progress, firmware: Firmware, name: str, model: Model) -> Self:
        data = TaskData.of(job.benchmark, task_called(name), model, job.sample_count, progress)
        scorer = Scorer(data.benchmark, model, data.dataset)
        stored = read_expected(job.benchmark.folder, model.digest)
        references = [printed_reference(data)]
        examination = Examination(job, progress, data.dataset, scorer, references, stored)
        return cls(job, progress, firmware, name, data, examination)

    def connect(self, device: Device, log: bytearray) -> Dut:
        self.progress("starting")
        dut = started(self.job, self.firmware, device, log)
        if dut.model != self.name:
            raise FarmError(f"the firmware called its model {self.name!r}, and now {dut.model!r}.")
        dut.check_link(self.data.model.input_bytes)
        return dut

    def drive(self, device: Device, log: bytearray, must_load: bool) -> Driven:
        dut, tuning = self.connect(device, log), self.job.tuning
        dut.load(content := seeded_input(self.data.model, LATENCY_SEED))
        windows, unjudged = Windows(), {}
        if (trial := dut.try_inference()).has_stamps:
            is_real = device.unit is Unit.CYCLES
            runs = tuning.runs or (SILICON_WINDOWS if is_real else EMULATED_WINDOWS)
            rule = SILICON_RULE if is_real else EMULATED_RULE
            windows = by_stamps(dut, [content] * runs, rule, self.progress)
        elif device.meter:
            rule = Rule(least_seconds(self.job))
            windows = by_meter(dut, device.meter, [content] * WINDOWS, rule, self.progress)
        else:
            reason = "the firmware is in energy mode, which prints no time, and there is no meter"
            unjudged["latency"] = reason
        if windows.energy and self.job.purpose is not Purpose.MEASURE:
            check_steady(windows.energy)
        if windows.microseconds:
            self.job.check_steady(windows.latency, time_unit(device.unit))
        if trial.has_empty_results and windows.count and self.data.dataset.is_seeded:
            unjudged["outputs"] = "the firmware prints no results"
            return replace(_driven(dut), windows=windows, unjudged=unjudged)
        return replace(self.run_samples(dut), windows=windows, unjudged=unjudged)

    def run_samples(self, dut: Dut) -> Driven:
        """Run every sample, and then the first input again."""
        data, runner = self.data, SampleRunner(self.job, self.data, dut)
        samples, outputs, steps, first = data.dataset.samples, [], [], list[str]()
        for done, sample in enumerate(samples):
            self.progress("samples", done, len(samples))
            results = runner.run(sample)
            outputs.append((data.output(results),))
            steps.append(printed_step(results[0]))
            first = first or results[0]
        runner.check_repeats(samples[0], first)
        if len(set(outputs)) == 1 and len({x.read() for x in samples}) >= _ENOUGH_SAMPLES:
            dut.notes.append("every sample gave the same results, so the input may be ignored")
        return replace(_driven(dut), outputs=outputs, printed_step=min(steps))

    def analyse(self, raw: Driven) -> Measured:
        firmware, model = self.firmware, self.data.model
        image = firmware if isinstance(firmware, Image) else Image(**vars(firmware), model=model)
        image = replace(image, model=model)
        dataset = self.data.dataset if raw.outputs else replace(self.data.dataset, samples=())
        references = [printed_reference(self.data, raw.printed_step)]
        examination = replace(self.examination, dataset=dataset, references=references)
        examined, energy = examination.of_outputs(image, raw.outputs), raw.windows.energy
        measurement = Measurement.of(
            origin_of(self.job, firmware, raw, {"model": model.digest, **examined.provenance}),
            Timing(unit=time_unit(raw.unit), latency=raw.windows.latency),
            static_memory(firmware),
            examined.quality,
            Consumption(energy=energy, unmetered=NO_PULSES if raw.has_meter and not energy else ""),
            Printing(reading=LogReading(unjudged=raw.unjudged), log_notes=raw.notes),
        )
        return Measured(measurement, examined.expected, image, dataset)


def prepare(subject: Subject, ask: Ask) -> PreparedMlperf:
    job, firmware = subject.job, subject.firmware()
    name = ask(_Handshake(job, firmware))
    model = model_of(job.benchmark, subject.settings, task_called(name), name)
    return PreparedMlperf.of(job, subject.progress, firmware, name, model)


def time_unit(of_device: Unit) -> Unit:
    """An emulator's microseconds are not the chip's, so they are called ticks."""
    return Unit.MICROSECONDS if of_device is Unit.CYCLES else Unit.TICKS
