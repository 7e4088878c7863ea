"""`pytest` on the two shipped benchmarks with their images cached, against the bare emulator.

The bare emulator does as many inferences on one command. Start-up is `pytest --collect-only`.

python figures/cached_run.py
"""

import statistics
import time

import goals
import scratch
from hil.config.project import Project
from hil.devices.emulators.qemu import QemuDevice
from hil.devices.protocols.harness import Harness
from hil.engines.table import build_image
from hil.images.image import Image
from hil.models.table import load_model
from timing import cost

SUITES = ["keyword", "person_detection"]
INFERENCES = 125
"""120 samples, one to warm up, three that are timed, and one for the layers."""
REPEATS = 5
TARGET = Project.find().target("mps2-an386")


def bare(image: Image) -> float:
    start = time.perf_counter()
    with QemuDevice(TARGET.board) as device:
        device.load(image)
        harness = Harness(device, image)
        harness.hello()
        harness.init()
        harness.run(0, INFERENCES)
    return time.perf_counter() - start


def main() -> None:
    with scratch.project(*SUITES) as root:
        images = [
            build_image(load_model(root / f"suites/{s}/model.tflite"), TARGET) for s in SUITES
        ]
        rounds = [
            (
                cost([*scratch.PYTEST, "--hil-strict"], root).seconds,
                cost([*scratch.PYTEST, "--collect-only"], root).seconds,
                sum(map(bare, images)),
            )
            for _ in range(REPEATS)
        ]
    whole, start, emulator = map(statistics.median, zip(*rounds, strict=True))
    print(f"pytest {whole:.1f} s, of which start-up {start:.1f} s; bare {emulator:.1f} s")
    goals.at_most("seconds", whole, 45)
    goals.at_most("times the bare emulator", (whole - start) / emulator, 1.5)


if __name__ == "__main__":
    goals.run(main)
