"""Measures a model inside hil's harness."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from hil.config.job import Job
from hil.data.dataset import Dataset
from hil.data.scores import Scorer
from hil.devices.device import Device
from hil.devices.protocols.batches import infer_all
from hil.devices.protocols.boot import boot
from hil.engines.table import build_image
from hil.errors import FarmError
from hil.images.image import Image
from hil.measure.analysis import measurement_of
from hil.measure.outcomes import sample_fields
from hil.measure.reference import check_outputs
from hil.measure.samples import prepare_samples
from hil.measure.stages import Measured, Raw
from hil.measurement import Latency
from hil.models.table import load_model
from hil.store.baselines import read_expected
from hil.system.progress import Progress
from hil.text import digest
from hil.units import Unit

RUNS = {Unit.INSTRUCTIONS: 3, Unit.CYCLES: 11, Unit.NANOSECONDS: 11}
WARMUP = 1


@dataclass(frozen=True)
class PreparedModel:
    job: Job
    progress: Progress
    image: Image
    dataset: Dataset
    scorer: Scorer
    stored: dict[str, str]
    """The digests of the right outputs, by the digest of their input."""

    @classmethod
    def of(cls, job: Job, progress: Progress) -> Self:
        model = load_model(job.benchmark.model_path)
        dataset = prepare_samples(job.benchmark, model, job.sample_count, progress)
        scorer = Scorer(job.benchmark, model, dataset)
        stored = read_expected(job.benchmark.folder, model.digest)
        return cls(job, progress, build_image(model, job.target, progress), dataset, scorer, stored)

    def at_baud(self, baud: int) -> Self:
        """Build another image, because the rate is compiled into the port."""
        board = self.job.target.board.changed(baud=baud)
        job = replace(self.job, target=replace(self.job.target, board=board))
        image = build_image(self.image.model, job.target, self.progress)
        return replace(self, job=job, image=image)

    def drive(self, device: Device, log: bytearray, must_load: bool) -> Raw:
        tuning = self.job.tuning
        self.progress("starting")
        harness = boot(device, self.image, tuning.timeout, log, must_load=must_load)
        self.progress("timing")
        if 0 in (ticks := harness.run(WARMUP, tuning.runs or RUNS[device.unit])):
            raise FarmError("dead timer: an inference took 0 ticks. Check the port's counter.")
        self.job.check_steady(Latency(runs=tuple(ticks)), device.unit)
        harness.time_layers()
        reads, show = [s.read for s in self.dataset.samples], partial(self.progress, "samples")
        outputs = infer_all(harness, reads, show, keep_state=self.dataset.keeps_state)
        facts = harness.facts | device.provenance()
        flashed = harness.was_loaded if device.is_wired else None
        return Raw(
            bytes(log), device.unit, facts, flashed, harness.clock_hz, harness.retries, outputs
        )

    def analyse(self, raw: Raw) -> Measured:
        job, image, samples = self.job, self.image, self.dataset.samples
        # The same inputs give other outputs when the state is kept between them.
        inputs = [digest(sample.read(), b"kept" * self.dataset.keeps_state) for sample in samples]
        known = [self.stored.get(key) for key in inputs]
        check = check_outputs(job, image, self.dataset, raw.outputs, known, self.progress)
        quality = sample_fields(image.model, self.dataset, self.scorer, inputs, raw.outputs, check)
        expected = {inputs[at]: want for at, want in check.digests.items()}
        measurement = measurement_of(job, image, raw, quality)
        return Measured(measurement, expected, image, samples, check.trace)
