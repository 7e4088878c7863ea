"""The log of hil's own harness."""

import re
from binascii import a2b_base64
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from hil.logs.diagnosis import Finding, cut_short
from hil.logs.frames import Frames, Row
from hil.logs.records import Record, Reply, decode_record, sift, split_evenly

_REPLY = re.compile(
    rb"(@hil\d+ \d+\.)0 begin verb=(\w+)(?: sample=(\d+(?: count=\d{1,4}(?: step=\d+)?)?))?"
    rb".*\n((?:\1.*\n)*?)\1(\d+) done"
)
_OUTPUT = re.compile(rb" output index=(\d+) data=((?:[\w+/=]{4})*)\n")


Replies = Mapping[tuple[bytes, bytes], bytes]
"""The body of each reply, by its verb and its sample."""


@dataclass(frozen=True)
class Figures:
    """The few figures that a measurement is made of, which need no DataFrame."""

    rows: Sequence[Row]

    @classmethod
    def of(cls, log: bytes) -> Self:
        return cls(_rows_of(_replies(sift(log)[0])))

    def values(self, kind: str, name: str, position: int | None = None) -> list[int]:
        """Return the figures of this kind and name, at any position unless one is given."""
        alike = (row for row in self.rows if (row.kind, row.name) == (kind, name))
        return [int(row.value or 0) for row in alike if position in (None, row.position)]

    def value(self, kind: str, name: str) -> int | None:
        """Return the last figure of this kind and name."""
        return next(reversed(self.values(kind, name)), None)

    @property
    def layers(self) -> list[Row]:
        return [row for row in self.rows if row.kind == "op"]


def parse_harness_log(log: bytes) -> Frames:
    return parse_records(sift(log)[0])


def _replies(lines: list[bytes]) -> Replies:
    """Find the whole replies. Of a command that was repeated, only the last one counts."""
    return {
        (verb, sample): body
        for _, verb, sample, body, last in _REPLY.findall(b"\n".join(lines))
        if body.count(b"\n") + 1 == int(last)
    }


def _rows_of(replies: Replies) -> list[Row]:
    def reply(verb: bytes) -> Reply:
        return list(map(decode_record, replies.get((verb, b""), b"").splitlines()))

    hello = reply(b"hello")
    unit = hello[0].fields.get("unit", "ticks") if hello else "ticks"
    verbs = b"init", b"run", b"stages", b"layers"
    rows = [row for verb in verbs for row in _rows(reply(verb), unit)]
    if hello and unit == "cycles":
        rows.append(Row("init", "clock", hello[0].number("clock_hz"), "Hz"))
    return rows


def parse_records(lines: list[bytes]) -> Frames:
    latest = _replies(lines)
    outputs = [
        (int(sample), int(index), a2b_base64(data))
        for (verb, sample), body in latest.items()
        if verb == b"infer" and sample.isdigit()
        for index, data in _OUTPUT.findall(body)
    ]
    if batched := _batched(latest):
        merged = {(sample, index): data for sample, index, data in outputs} | batched
        outputs = [(*key, merged[key]) for key in sorted(merged)]
    failure = _failure(decode_record(lines[-1])) if lines else None
    return Frames.of(_rows_of(latest), outputs, failure)


def _batched(replies: Replies) -> dict[tuple[int, int], bytes]:
    """Return the outputs by sample and index. Those of a recording's inputs are joined."""
    steps: dict[tuple[int, int], dict[int, bytes]] = defaultdict(dict)
    for (verb, place), body in replies.items():
        if verb == b"batch" and b"count" in place:
            first, count, *step = map(int, re.findall(rb"\d+", place))
            for index, data in _OUTPUT.findall(body):
                for at, part in enumerate(split_evenly(a2b_base64(data), count)):
                    sample, position = (first, step[0] + at) if step else (first + at, 0)
                    steps[sample, int(index)][position] = part
    return {key: b"".join(parts[at] for at in sorted(parts)) for key, parts in steps.items()}


def _failure(last: Record) -> Finding | None:
    """Say how the run ended. The host repeats what it can, so only the last record tells."""
    if last.kind in ("done", "boot"):
        return None
    if last.kind == "fault":
        kind = last.fields["kind"].replace("_", " ")
        return Finding(kind, f"crashed: {kind}", pc=last.number("pc"))
    if last.kind == "error":
        cause = last.fields.get("cause", "").replace("_", " ")
        return Finding(cause, f"the firmware says: {cause}")
    return cut_short("in the middle of a reply")


def _rows(reply: Reply, unit: str) -> Iterator[Row]:
    runs = 0
    for record in reply:
        if record.kind == "init":
            yield Row("init", "setup", record.number("ticks"), unit)
            yield Row("init", "timer_cost", record.number("timer_cost"), unit)
        elif record.kind in ("arena", "stack", "heap"):
            yield from (Row(record.kind, key, record.number(key), "bytes") for key in record.fields)
        elif record.kind == "run":
            yield Row("run", "inference", record.number("ticks"), unit, position=runs)
            runs += 1
        elif record.kind == "stage":
            yield _stage_row(record, unit)
        elif record.kind == "layer":
            ticks = record.number("ticks") if "ticks" in record.fields else None
            yield Row("op", record.fields["op"], ticks, unit, position=record.number("index"))


def _stage_row(record: Record, unit: str) -> Row:
    figure, index = record.fields["figure"], record.number("index")
    if figure == "ticks":
        return Row("stage", "time", record.number("value"), unit, position=index)
    if figure == "begins":
        return Row("stage", "first_layer", record.number("layers"), "layers", position=index)
    name = f"{figure} {record.number('tensor')}"
    return Row("stage", name, record.number("value"), "bytes", position=index)
