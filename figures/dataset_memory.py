"""The peak memory of `hil run` on 1,000 and on 10,000 synthetic pictures.

python figures/dataset_memory.py
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import goals
from hil.system.paths import SHIPPED
from timing import cost


def main() -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        peaks, made = [], 0
        for count in (1000, 10_000):
            for at in range(made, count):
                path = Path(folder, "ab"[at % 2], f"{at}.png")
                path.parent.mkdir(exist_ok=True)
                Image.fromarray(rng.integers(256, size=(96, 96), dtype=np.uint8)).save(path)
            made = count
            model = SHIPPED / "suites/person_detection/model.tflite"
            run = [
                sys.executable,
                "-m",
                "hil",
                "run",
                str(model),
                "--board=host",
                f"--data={folder}",
            ]
            peaks.append(cost(run).megabytes)
            print(f"{count:,} pictures: {peaks[-1]:.0f} MB")
    goals.at_most("times the memory", peaks[1] / peaks[0], 2)


if __name__ == "__main__":
    goals.run(main)
