"""Getting a benchmark's samples ready, with its front end running on the host if it has one."""

from dataclasses import replace

from hil.config.benchmark import Benchmark
from hil.data.audio import RunningFrontEnd
from hil.data.dataset import Dataset, load_dataset, seeded_dataset
from hil.devices.emulators.host import HostDevice, has_wheel
from hil.devices.protocols.boot import boot
from hil.images.image import host_image
from hil.models.model import Model
from hil.models.table import load_model
from hil.system.progress import Progress, silent


def prepare_samples(
    benchmark: Benchmark, model: Model, count: int | None, progress: Progress = silent
) -> Dataset:
    settings, data = benchmark.definition.preprocess.front_end, benchmark.definition.data
    if settings is None or data is None or benchmark.is_absent_asset(data.path):
        return load_dataset(benchmark, model, count).spooled(progress)
    if not has_wheel():
        lacks = "its front end needs the tflite-micro wheel"
        return replace(seeded_dataset(model, None), is_subset=True, lacks=lacks)
    with HostDevice() as device:
        host = boot(device, host_image(load_model(benchmark.resolve(settings.model))))

        def infer(frame: bytes, keep_state: bool) -> bytes:
            host.forget()
            return host.infer_bytes(frame, keep_state=keep_state)[0]

        front_end = RunningFrontEnd(host.image.model, infer)
        return load_dataset(benchmark, model, count, front_end).spooled(progress)
