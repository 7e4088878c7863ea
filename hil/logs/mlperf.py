"""MLPerf Tiny's firmware, and its runner's log.txt and results.txt."""

import re

from hil.logs.diagnosis import cut_short
from hil.logs.frames import Frames, Row

_MESSAGE = re.compile(
    r"\nm-(infer-start|lap-us|infer-done|results|warmup-start)(?:-(\d+)|-\[([-\d.,e+ ]*)\])?"
)
_THROUGHPUT = re.compile(r"Median throughput is (\d+\.?\d*) inf")
_SCORE = re.compile(r"(Top-1|AUC): (\d+\.?\d*)(%?)")
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
_WRAP = 1 << 32


def parse_mlperf(text: str) -> Frames:
    """Parse the firmware's log. Only laps between infer-start and infer-done are timings."""
    rows: list[Row] = []
    laps: list[int] = []
    count, runs, is_open = 0, 0, False
    for kind, number, results in _MESSAGE.findall(text):
        if kind in ("warmup-start", "infer-start"):
            count, laps, is_open = int(number or 0) * (kind == "infer-start"), [], True
        elif kind == "lap-us" and number:
            laps.append(int(number))
        elif kind == "infer-done":
            if count and len(laps) == 2:
                rows.append(Row("run", "inference", (laps[1] - laps[0]) % _WRAP, "us", count, runs))
                runs += 1
            count, is_open = 0, False
        elif kind == "results":
            scores = enumerate(_NUMBER.findall(results))
            rows += [Row("score", str(at), float(score), "", position=at) for at, score in scores]
    return Frames.of(rows, failure=cut_short("in an inference window") if is_open else None)


def parse_mlperf_results(text: str) -> Frames:
    rates = map(float, _THROUGHPUT.findall(text))
    rows = [Row("run", "median", 1e6 / rate, "us", position=0) for rate in rates if rate]
    rows += [Row("score", name, float(value), unit) for name, value, unit in _SCORE.findall(text)]
    return Frames.of(rows)
