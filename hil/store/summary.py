"""A run's figures alone, so that years of records can be read in seconds."""

from typing import Self

from hil.gate.metrics import Metric
from hil.gate.verdict import Status
from hil.schema import Schema
from hil.store.result import Result
from hil.store.run import Run, RunHeader

Figure = tuple[float | None, float | None, float | None, Status]
"""The value, the baseline, the tolerance and the verdict."""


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
    samples: int = 0
    score: str = ""
    """The name of the score, unless accuracy is the share of samples that are right."""
    figures: dict[Metric, Figure] = {}

    @classmethod
    def of(cls, result: Result) -> Self:
        fields: dict[str, object] = {
            "board": result.label,
            **{key: getattr(result, key) for key in ("runtime", "benchmark", "device", "outcome")},
        }
        if (measurement := result.measurement) and (verdicts := result.verdicts):
            fields |= {
                "compiler": measurement.provenance.get("compiler", ""),
                "unit": measurement.unit,
                "clock_hz": measurement.clock_hz,
                "samples": len(measurement.samples),
                "score": verdicts[Metric.ACCURACY].score if Metric.ACCURACY in verdicts else "",
                "figures": {
                    metric: (v.value, v.baseline, v.allowance, v.status)
                    for metric, v in verdicts.items()
                },
            }
        return cls.model_validate(fields)


class Summary(RunHeader):
    record_bytes: int
    """The size of the run.json that it was made from."""
    rows: tuple[Row, ...]

    @classmethod
    def of(cls, run: Run, record_bytes: int) -> Self:
        header = {key: getattr(run, key) for key in RunHeader.model_fields}
        return cls(**header, record_bytes=record_bytes, rows=tuple(map(Row.of, run.results)))
