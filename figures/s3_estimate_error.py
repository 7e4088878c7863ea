"""Holds the timing of the ESP32-S3's twin to the times that Espressif publishes.

Each option takes what you have built, and the checkout whose figures it is compared with. Check out
the commit that last changed those figures. A BUILD is the folder with ESP-IDF's flasher_args.json.

  --esp-nn BUILD CHECKOUT    ESP-NN's test_app, with the clock, the memories and the cache that its
                             README names for the S3
  --esp-dsp BUILD CHECKOUT   esp-dsp's test "DSP Benchmarks data", optimised for speed, in IRAM
  --model RUNTIME MS         person_detect with a runtime of the current project, and its published
                             time. It may be repeated

A published count that is below the number of instructions here is of other machine code, as when
another compiler has made it. It is listed, and left out of the figures.
"""

import argparse
import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import goals
from hil.config.project import Project
from hil.devices.twins.device import TwinDevice
from hil.devices.twins.twin import Twin
from hil.engines.table import build_image
from hil.images.image import Firmware
from hil.images.segments import idf_segments
from hil.models.table import load_model
from hil.report.terminal import table
from hil.system.paths import SHIPPED, asset_folder
from hil.tracing.esp32s3 import SPAN, time_inference

BOARD = "esp32s3"
BAUD = 115_200
TIMEOUT = 600
VERSIONS = "plain C", "optimised"

ESP_NN_CASES = {
    "add": ("add_s8", None),
    "mul": ("mul_s8", None),
    "convolution 64x1x1x64": ("conv_s8", 0),
    "convolution 16x1x1x16": ("conv_s8", 12),
    "convolution 64x3x3x3": ("conv_s8", 2),
    "depthwise 1x3x3x16": ("depthwise_conv_s8", 0),
    "depthwise 8x5x5x4": ("depthwise_conv_s8", 5),
    "max pool": ("max_pool_s8", None),
    "average pool": ("avg_pool_s8", None),
    "fully connected": ("fc_s8", 1),
    "softmax": ("softmax_s8", None),
    "relu6": ("relu6_s8", None),
}
"""The test and its case for each row of the README. Some tests print only their last case."""

Counts = dict[str, int]


class Row(NamedTuple):
    name: str
    published: int
    instructions: int
    cycles: int

    @property
    def error(self) -> float:
        return self.cycles / self.published - 1

    @property
    def is_comparable(self) -> bool:
        return self.published >= self.instructions


def printed_by(build: Path, *, is_timed: bool) -> str:
    """Run an application to its end. Unless it is timed, its cycle counter counts instructions."""
    target = Project.find(SHIPPED).target(BOARD, virtual=True)
    image = Firmware(build_id="", provenance={}, segments=idf_segments(build))
    with Twin(target.board) as twin, TwinDevice(target, "", twin) as device:
        if is_timed:
            twin.bridge.ask("time")
        device.load_and_listen(image, BAUD)
        text, deadline = b"", time.monotonic() + TIMEOUT
        while b"Returned from app_main" not in text:
            if time.monotonic() > deadline:
                raise SystemExit(f"{build}: the application did not end.")
            text += device.read()
    return text.decode(errors="replace")


def _by_version(name: str, plain: str, optimised: str) -> Counts:
    names = (f"{name}, {version}" for version in VERSIONS)
    return dict(zip(names, (int(plain), int(optimised)), strict=True))


def esp_nn_published(checkout: Path) -> Counts:
    text = (checkout / "README.md").read_text().partition("performance on ESP32-S3")[2]
    pairs = re.findall(r"\| (\d+) +\| (\d+) +\|", text)
    counts: Counts = {}
    for name, pair in zip(ESP_NN_CASES, pairs, strict=True):
        counts |= _by_version(name, *pair)
    return counts


def esp_nn_printed(text: str) -> Counts:
    tests = re.findall(r"(?s)(.*?)PROFILE: (\w+), ansi=(\d+), opt=(\d+)", text)
    cases = {test: re.findall(r"cycles: c +(\d+), opt +(\d+)", log) for log, test, *_ in tests}
    last_cases = {test: pair for _, test, *pair in tests}
    counts: Counts = {}
    for name, (test, case) in ESP_NN_CASES.items():
        counts |= _by_version(name, *(last_cases[test] if case is None else cases[test][case]))
    return counts


def esp_dsp_counts(text: str) -> Counts:
    """Read the S3's rows that are optimised for speed, from a log or from the published file.

    That file also has rows that are optimised for size. The assembly is the same in both, so the
    lesser of its two counts is the one that nothing has disturbed.
    """
    rows = re.findall(r"(?m)^(dsp.*), (\d+), (\d+), ([12]), 3\s*$", text)
    counts: Counts = {}
    for name, _, plain, goal in rows:
        if goal == "1":
            least = min((row[1] for row in rows if row[0] == name), key=int)
            counts |= _by_version(name, plain, least)
    return counts


def compared(build: Path, published: Counts, read: Callable[[str], Counts]) -> Iterator[Row]:
    instructions = read(printed_by(build, is_timed=False))
    cycles = read(printed_by(build, is_timed=True))
    for name, count in published.items():
        yield Row(name, count, instructions[name], cycles[name])


def model_row(runtime: str, milliseconds: float) -> Row:
    target = Project.find(Path.cwd()).target(BOARD, runtime, virtual=True)
    image = build_image(load_model(asset_folder() / "models/person_detect.tflite"), target)
    tally, clock_mhz = time_inference(image, target, TIMEOUT)
    published = round(milliseconds * clock_mhz * 1000)
    return Row(f"person_detect, {runtime}", published, tally.counted, tally.cycles)


def show(title: str, rows: list[Row]) -> None:
    cells = (
        [
            row.name,
            *(f"{count:,}" for count in (row.published, row.instructions, row.cycles)),
            f"{row.error:+.1%}",
            "" if row.is_comparable else "other code",
        ]
        for row in rows
    )
    print(table([title, "published", "instructions", "estimated", "error", ""], cells, "lrrrr"))
    errors = [row.error for row in rows if row.is_comparable]
    median = statistics.median(map(abs, errors))
    print(f"{len(errors)} times: median {median:.1%}, {min(errors):+.1%} to {max(errors):+.1%}\n")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--esp-nn", nargs=2, type=Path, required=True)
    parser.add_argument("--esp-dsp", nargs=2, type=Path, required=True)
    parser.add_argument("--model", nargs=2, action="append", required=True)
    options = parser.parse_args()

    build, checkout = options.esp_nn
    groups = {"ESP-NN": list(compared(build, esp_nn_published(checkout), esp_nn_printed))}
    build, checkout = options.esp_dsp
    published = esp_dsp_counts((checkout / "docs/esp_bm_results.csv").read_text())
    rows = list(compared(build, published, esp_dsp_counts))
    groups["esp-dsp, floats"] = [row for row in rows if re.search(r"_fc?32", row.name)]
    groups["esp-dsp, integers"] = [row for row in rows if row not in groups["esp-dsp, floats"]]
    groups["models"] = [model_row(runtime, float(ms)) for runtime, ms in options.model]
    for title, rows in groups.items():
        show(title, rows)

    rows = [row for group in groups.values() for row in group if row.is_comparable]
    errors = [abs(row.error) for row in rows]
    outside = [row for row in rows if not SPAN[0] <= row.published / row.cycles <= SPAN[1]]
    goals.at_least("published times", len(rows), 50)
    goals.at_most("median error", statistics.median(errors), 0.03)
    goals.at_least("share within 10%", statistics.mean(error <= 0.1 for error in errors), 0.9)
    goals.at_most("outside the range", len(outside), 0)


if __name__ == "__main__":
    goals.run(main)
