"""A run's figures alone, so that years of records can be read in seconds."""

from typing import Self

from hil.gate.conditions import Conditions
from hil.gate.metrics import Metric
from hil.gate.verdict import JudgedScore, Status, Verdict
from hil.schema import Schema
from hil.store.result import Result
from hil.store.run import Run, RunHeader, outcome_of
from hil.text import printable

Figure = tuple[float | None, float | None, float | None, Status | None]
"""The value, the baseline, the tolerance and the verdict."""
_MOST_TOLD = 600


def _told(result: Result) -> str:
    """Return the start of what failed or regressed."""
    lines = [result.failure.message if result.failure else result.refusal]
    for verdict in result.verdicts.values():
        if verdict.status is Status.REGRESSED:
            lines += [verdict.summary, *verdict.details]
    text = printable("\n".join(filter(None, lines)))
    return text if len(text) <= _MOST_TOLD else f"{text[:_MOST_TOLD]}... (cut short)"


class Row(Schema):
    board: str
    """The board's name, with "-virtual" for a twin."""
    runtime: str
    benchmark: str
    device: str
    outcome: str
    compiler: str = ""
    unit: str = ""
    clock_hz: int | None = None
    split: str = ""
    volts: float | None = None
    is_synthetic: bool | None = None
    is_clock_measured: bool = False
    code_in: str = ""
    drawn_by: str = ""
    samples: int = 0
    score: str = ""
    """Only older summaries have it: the name of the score that they call accuracy."""
    figures: dict[Metric, Figure] = {}
    scores: dict[str, JudgedScore] = {}
    """Every score but the accuracy."""

    @classmethod
    def of(cls, result: Result) -> Self:
        fields: dict[str, object] = {
            "board": result.label,
            **{key: getattr(result, key) for key in ("runtime", "benchmark", "device", "outcome")},
        }
        if (measurement := result.measurement) and (verdicts := result.verdicts):
            judged: dict[Metric, Verdict | JudgedScore] = {**verdicts}
            scores = dict(verdicts[Metric.ACCURACY].scores) if Metric.ACCURACY in verdicts else {}
            if Metric.ACCURACY in scores:
                judged[Metric.ACCURACY] = scores.pop(Metric.ACCURACY)
            elif scores:
                del judged[Metric.ACCURACY]
            fields |= {
                "compiler": measurement.provenance.get("compiler", ""),
                **Conditions.of(measurement)._asdict(),
                "samples": len(measurement.samples),
                "figures": {
                    metric: (v.value, v.baseline, v.allowance, v.status)
                    for metric, v in judged.items()
                },
                "scores": scores,
            }
        return cls.model_validate(fields)


class Summary(RunHeader):
    record_bytes: int
    """The size of the run.json that it was made from."""
    rows: tuple[Row, ...]
    outcome: str = ""
    """The verdict of the run's page."""
    told: dict[int, str] = {}
    """What went wrong, by the position of the row."""
    record_checksum: str = ""
    """That of the run.json that it was made from."""
    checksum: str = ""
    """That of the summary's own file, up to this last field."""

    @classmethod
    def of(cls, run: Run, record_bytes: int) -> Self:
        told = {at: _told(result) for at, result in enumerate(run.results)}
        return cls(
            **{key: getattr(run, key) for key in RunHeader.model_fields},
            record_bytes=record_bytes,
            rows=tuple(map(Row.of, run.results)),
            outcome=outcome_of([(result, run) for result in run.results], [run]),
            told={at: text for at, text in told.items() if text},
        )
