"""The formats of log that hil reads. A new one is a row here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hil.logs import cubeai, eiq, esp_tflm, espdl, executorch, mlek, mlperf, silabs, tflm
from hil.logs.edge_impulse import DEBUG_HEADING, parse_debug_output, parse_edge_impulse
from hil.logs.frames import Ends, Frames
from hil.logs.harness import parse_records
from hil.logs.patterns import parse_patterns


@dataclass(frozen=True)
class Log:
    """A log as the parsers see it. Its two commonest kinds of line are split off, for speed."""

    text: str
    """The lines without their prefixes, each after a newline, less `records` and `timings`."""
    whole: str
    """The text that a user's patterns are matched against."""
    records: list[bytes]
    timings: list[str]
    patterns: Sequence[str]
    known_ends: Ends
    """Those at which it is known not to be cut."""
    opening_number: str
    """The digits with which it begins, if others may have come before them."""

    def has(self, *marks: str) -> bool:
        return any(mark in self.text for mark in marks)


@dataclass(frozen=True)
class Format:
    name: str
    marks: tuple[str, ...] | Callable[[Log], object]
    """Texts of which each such log has at least one, or else a test of the log."""
    parse: Callable[[Log], Frames]
    openings: tuple[str, ...] = ()
    """Texts that it prints at the start of a line, by which an unknown prefix is found."""
    gives_way: bool = False
    """Whether it is left out of a log whose inferences a row above it has timed already."""

    def is_in(self, log: Log) -> bool:
        return bool(self.marks(log)) if callable(self.marks) else log.has(*self.marks)


def _of_text(parse: Callable[[str], Frames]) -> Callable[[Log], Frames]:
    return lambda log: parse(log.text)


def _has_layers(log: Log) -> bool:
    return any(ending.endswith(".") for ending in log.timings[3::4])


_EVENTS, _TAGS = tflm.EVENTS_MARKS, tflm.TAGS_HEADER
_TIMINGS = "Predictions (DSP", "Timing: DSP"

TABLE = (
    Format(
        "patterns",
        lambda log: log.patterns,
        lambda log: parse_patterns(log.whole, log.patterns, log.opening_number),
    ),
    Format("hil", lambda log: log.records, lambda log: parse_records(log.records)),
    Format(
        "tflm",
        lambda log: len(log.timings) > 1,
        lambda log: tflm.parse_timings(log.timings, log.has(_TAGS, *_EVENTS)),
    ),
    Format("tflm", _EVENTS, _of_text(tflm.parse_events), (tflm.EVENTS_HEADER,)),
    Format(
        "tflm",
        (_TAGS,),
        lambda log: tflm.parse_tags(log.text, log.has(*_EVENTS) or _has_layers(log)),
        (_TAGS,),
    ),
    Format(
        "tflm",
        ("MicroAllocator]", "arena size =", " ]]: A"),
        _of_text(tflm.parse_memory),
        ("[RecordingMicroAllocator]", "Configured arena size"),
    ),
    Format("mlperf", ("\nm-", "[dut]: m-"), _of_text(mlperf.parse_mlperf), ("m-infer-start-",)),
    Format("mlperf", mlperf.MARKS, _of_text(mlperf.parse_mlperf_results)),
    Format("mlperf", ('"infer": {',), _of_text(mlperf.parse_mlperf_json), gives_way=True),
    Format("edge-impulse", ("DSP",), _of_text(parse_edge_impulse), _TIMINGS),
    Format(
        "edge-impulse",
        (DEBUG_HEADING,),
        _of_text(parse_debug_output),
        (DEBUG_HEADING,),
        gives_way=True,
    ),
    Format("cube-ai", cubeai.MARKS, _of_text(cubeai.parse_cubeai), cubeai.OPENINGS, gives_way=True),
    Format("executorch", executorch.MARKS, _of_text(executorch.parse_executorch), gives_way=True),
    Format("mlek", mlek.MARKS, _of_text(mlek.parse_mlek), gives_way=True),
    Format("esp-dl", espdl.MARKS, _of_text(espdl.parse_espdl), gives_way=True),
    Format("esp-tflm", esp_tflm.MARKS, _of_text(esp_tflm.parse_esp_tflm), gives_way=True),
    Format("eiq", eiq.MARKS, _of_text(eiq.parse_eiq), gives_way=True),
    Format("silabs", silabs.FIRMWARE_MARKS, _of_text(silabs.parse_profiler), gives_way=True),
    Format("silabs", silabs.MLTK_MARKS, _of_text(silabs.parse_mltk), gives_way=True),
)

FORMATS = (*dict.fromkeys(row.name for row in TABLE if row.name != "patterns"), "patterns")
OPENINGS = tuple(opening for row in TABLE for opening in row.openings)
