"""`pytest --board esp32s3 --virtual` on the shipped benchmarks, in turns with an earlier commit.

The images are cached. The speed of the interpreter itself is that of `person_detection`'s
inferences on one command, and its build is timed in an empty cache.

python figures/s3_twin.py [COMMIT]
"""

import os
import shutil
import statistics
import sys
import tempfile
import time

import goals
import scratch
from hil.config.project import Project
from hil.devices.protocols.boot import boot
from hil.engines.table import build_image
from hil.farm.pool import Farm
from hil.models.table import load_model
from hil.system.paths import SHIPPED
from timing import cost

ON_RENODE = "de66f14"
"""The last release whose ESP32-S3 ran on Renode."""
REPEATS = 3
INFERENCES = 10


def instructions_a_second() -> float:
    target = Project.find(SHIPPED).target("esp32s3", virtual=True)
    image = build_image(load_model(SHIPPED / "suites/person_detection/model.tflite"), target)
    with Farm() as farm, farm.lease(target) as device:
        harness = boot(device, image)
        start = time.perf_counter()
        return sum(harness.run(0, INFERENCES)) / (time.perf_counter() - start)


def main() -> None:
    commit = sys.argv[1] if sys.argv[1:] else ON_RENODE
    pytest = [*scratch.PYTEST, "--board=esp32s3", "--virtual"]
    with (
        scratch.project("keyword", "person_detection") as root,
        scratch.earlier_hil(commit) as earlier,
        tempfile.TemporaryDirectory() as folder,
    ):
        (root / "suites/test_regressions.py").write_text(scratch.TEST_OF_ANY_RELEASE)
        # Both can read the baselines that the earlier one records.
        for baselines in root.glob("suites/*/baselines"):
            shutil.rmtree(baselines)
        cost([*earlier, *pytest, "--update-baselines"], root)
        commands = [pytest, [*earlier, *pytest]]
        rounds = [[cost(x, root).seconds for x in commands] for _ in range(1 + REPEATS)]
        build = "from hil.devices.twins.interpreter import program; program()"
        first_use = cost(["env", f"HIL_CACHE={folder}", sys.executable, "-c", build]).seconds
    # The first round fills the cache.
    now, before = map(statistics.median, zip(*rounds[1:], strict=True))
    print(f"{now:.1f} s against {before:.1f} s at {commit}, on {os.cpu_count()} cores")
    print(f"building the twin takes {first_use:.1f} s, once")
    goals.at_most("share of the earlier time", now / before, 0.5)
    goals.at_least("millions of instructions a second", instructions_a_second() / 1e6, 350)


if __name__ == "__main__":
    goals.run(main)
