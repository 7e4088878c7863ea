"""The dialect of a model that is only compiled. Its scores are those of the host reference."""

from dataclasses import dataclass

from hil.config.job import Job
from hil.devices.device import Device
from hil.engines.table import Compilation
from hil.errors import SetUpError, SubjectError
from hil.images.image import Image
from hil.measure.dialects import Ask, Measured, Raw, origin_of
from hil.measure.dialects.harness.figures import described
from hil.measure.npu_time import time_of
from hil.measure.samples import Examination, Examined
from hil.measure.subjects.compiled import CompiledModel, check_compilation
from hil.measurement import Latency, Measurement, Placement, Quality, Timing
from hil.models.ethos_u import npu_layers
from hil.text import as_clause
from hil.units import Unit


def prepare(subject: CompiledModel, ask: Ask) -> "Compiled":
    """Get the samples ready first, so that the host reference runs beside the compiler."""
    job, model, examination = subject.job, subject.model, None
    if not npu_layers(model):
        examination = Examination.of(job, model, subject.progress)
    compilation = subject.compilation
    check_compilation(compilation, job.target.board)
    image = Image(
        build_id=compilation.compiled.digest, model=model, provenance=compilation.provenance
    )
    raw = Raw(log=compilation.log.encode(), unit=Unit.ESTIMATED_CYCLES)
    return Compiled(job, image, raw, compilation, examination)


@dataclass(frozen=True)
class Compiled:
    job: Job
    firmware: Image
    raw: Raw
    compilation: Compilation
    examination: Examination | None
    """It is None for a file that Vela has written, which only an NPU can run."""

    def drive(self, device: Device, log: bytearray, must_load: bool) -> Raw:
        return self.raw

    def analyse(self, raw: Raw) -> Measured:
        compilation, examined = self.compilation, self._examined()
        time, fallbacks = time_of(compilation, self.job), compilation.fallbacks
        layers = enumerate(compilation.source.every_layer)
        timing = Timing(
            unit=raw.unit,
            latency=Latency(runs=(time.estimate.cycles,) if time.estimate else ()),
            estimate=time.estimate,
            unestimated=time.unknown,
            layers=tuple(described(x, time.by_layer.get(at)).changed(index=at) for at, x in layers),
        )
        measurement = Measurement.of(
            origin_of(self.job, self.firmware, raw, {**examined.provenance, **time.provenance}),
            timing,
            compilation.memory,
            examined.quality,
            Placement(is_only_compiled=True, cpu_layers=len(fallbacks), fallbacks=fallbacks),
        )
        dataset = self.examination.dataset if self.examination else None
        return Measured(measurement, image=self.firmware, dataset=dataset)

    def _examined(self) -> Examined:
        reason = "the host reference cannot run a compiled file. Give hil the model before Vela"
        if self.examination:
            try:
                return self.examination.on_the_host(self.firmware.model)
            except (SetUpError, SubjectError) as error:
                reason = f"the host reference cannot run it: {as_clause(error)}"
        has_data = self.job.benchmark.definition.data is not None
        quality = Quality(unscored=reason if has_data else "", reference_notes=(reason,))
        return Examined(quality, {}, {}, None)
