"""Writes the records for year_report.py, in the format of whichever commit's hil is imported.

From the year's last night on, the results are copies of a real one, with its samples and its log.
To spare the disk, earlier ones keep only the figures and four layers.

python figures/year_of_runs.py FOLDER LATER_NIGHTS
"""

import random
import runpy
import sys
from pathlib import Path

import hil
from hil.system.paths import SHIPPED


def main(folder: Path, later: int) -> None:
    # Only that commit's own script knows how its hil judges a result.
    script = runpy.run_path(str(SHIPPED / "figures/year_report.py"))
    write_night, nights = script["write_night"], script["NIGHTS"]
    random.seed(0)
    real = hil.run_benchmark(SHIPPED / "suites/person_detection")
    full = real.measurement
    assert full is not None
    large = {"provenance", "flash_symbols", "ram_symbols", "held_outputs"} & vars(full).keys()
    less: dict[str, object] = {"samples": full.samples[:2], "layers": full.layers[:4]}
    light = full.model_copy(update=less | {key: {} for key in large})
    early = real.model_copy(update={"measurement": light, "serial_log": b""})
    for night in range(nights):
        write_night(night, real if night == nights - 1 else early, folder / "reports/runs")
    for at in range(later):
        write_night(nights + at, real, folder / f"later{at}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
