"""16 equal benchmarks on one device and on eight, which mostly wait as real ones do.

The devices are emulators in the inventory, and each sample is held up for a while.

python figures/parallel_devices.py [seconds for a benchmark]
"""

import os
import sys

import goals
import scratch
from models import small_model
from timing import cost

BENCHMARKS, SAMPLES = 16, 8
WAITING = """
import os, time
from hil.devices.emulators.qemu import QemuDevice

write = QemuDevice.write_memory
QemuDevice.write_memory = lambda *a: time.sleep(float(os.environ["PAUSE"])) or write(*a)
"""


def main() -> None:
    seconds = float(sys.argv[1]) if sys.argv[1:] else 60
    with scratch.project() as root:
        for at in range(BENCHMARKS):
            scratch.add_model(root, f"b{at}", small_model(8), f"samples = {SAMPLES}")
        (root / "conftest.py").write_text(WAITING)
        pytest = [*scratch.PYTEST, "--hil-strict", "-n", "auto"]
        os.environ |= {"HIL_LOCKS": str(root / "locks"), "PAUSE": "0"}
        cost([*pytest, "--update-baselines"], root)
        os.environ["PAUSE"] = str(seconds / SAMPLES)
        times = []
        for count in (8, 1):
            devices = (f'devices.d{at}.board = "mps2-an386"\n' for at in range(count))
            (root / "hil.toml").write_text("".join(devices))
            times.append(cost(pytest, root).seconds)
            print(f"{count} at a time: {times[-1]:.0f} s", flush=True)
    goals.at_least("times as fast", times[1] / times[0], 7)


if __name__ == "__main__":
    goals.run(main)
