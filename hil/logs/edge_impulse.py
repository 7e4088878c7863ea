"""Edge Impulse's SDK and its example sketches."""

import re

from hil.logs.diagnosis import cut_short
from hil.logs.frames import Frames, Row

_TIMING = re.compile(r"(?:Predictions \(|Timing: )(DSP[^\n]*)")
_STAGE = re.compile(
    r"(DSP|classification|inference|anomaly|postprocessing):? (\d+\.?\d*) ?(ms|us)", re.IGNORECASE
)
_RESULT = re.compile(r"([^:\n(]{1,60})(?:: (-?\d+\.\d+) *$| \((\d\.\d+)\) \[ x:)")
_HEADING = re.compile(r"#.*|.*(?:[Pp]redictions|boxes): *|")


def parse_edge_impulse(text: str) -> Frames:
    """Parse Edge Impulse's log. Each stage is a kind of run, and the scores follow them."""
    rows: list[Row] = []
    _, *parts = _TIMING.split(text)
    for position, (timing, rest) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
        stages = {
            name.lower().replace("classification", "inference"): (float(value), unit)
            for name, value, unit in _STAGE.findall(timing)
        }
        if "inference" not in stages:
            return Frames.of(rows, failure=cut_short("in a line of timings"))
        rows += [Row("run", name, *figure, position=position) for name, figure in stages.items()]
        for line in rest.split("\n"):
            if result := _RESULT.match(line):
                rows.append(Row("score", result[1], float(result[2] or result[3]), "", 1, position))
            elif not _HEADING.fullmatch(line):
                break
    return Frames.of(rows)
