"""Measurements for other programs: JSON and CSV."""

import csv
import io
from typing import TYPE_CHECKING, Any

from hil.measurement import Measurement
from hil.models.model import Model, Tensor
from hil.text import printable

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_TIMES = "ms", "ms_low", "ms_high"


def spreadsheet_text(text: str) -> str:
    """Quote a cell that begins like a formula, which a spreadsheet would run."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def measurement_json(measurement: Measurement) -> dict[str, Any]:
    latency = measurement.latency
    hidden = {"samples", "flash_symbols", "ram_symbols", "kept_outputs", "functions", "unprofiled"}
    hidden |= {"held_outputs", "worst_functions"}
    return measurement.model_dump(mode="json", exclude=hidden) | {
        "latency": {key: getattr(latency, key) for key in ("median", "min", "max", "runs")},
        "ms": measurement.milliseconds,
        "estimate": (estimate := measurement.estimate)
        and estimate.model_dump() | {key: getattr(estimate, key) for key in _TIMES},
        "stride_share": measurement.stride_share,
        "accuracy": measurement.accuracy,
        "recall": measurement.recall,
        "samples": len(measurement.samples),
        "mismatches": measurement.mismatches,
        "nans": sum(bool(sample.nans) for sample in measurement.samples),
    }


def outputs_csv(measurement: Measurement, model: Model) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    tensors = model.outputs
    columns = [f"output{index}_{at}" for index, t in enumerate(tensors) for at in range(t.size)]
    writer.writerow(["sample", *columns])
    for sample, outputs in zip(measurement.samples, measurement.outputs, strict=True):
        # A recording has a row for each of its inferences.
        for step in zip(*map(Tensor.steps, tensors, outputs), strict=True):
            writer.writerow([spreadsheet_text(sample.name), *(v for x in step for v in x.flat)])
    return text.getvalue()


def _whole_where_possible(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Make whole floats integers, so that a count is not written as 12.0."""
    import pandas as pd

    def whole(column: "pd.Series[float]") -> "pd.Series[Any]":
        values = [v if v % 1 else int(v) for v in column.fillna(0)]
        return pd.Series(values, frame.index, object).where(column.notna())

    return frame.assign(**{str(k): whole(frame[k]) for k in frame.select_dtypes("float")})


def frame_csv(frame: "pd.DataFrame") -> str:
    texts = frame.select_dtypes(exclude=["number", "bool", "datetimetz"])
    safe = {
        str(name): texts[name].map(lambda text: spreadsheet_text(printable(str(text))), "ignore")
        for name in texts
    }
    return _whole_where_possible(frame.assign(**safe)).to_csv(index=False)


def frame_json(frame: "pd.DataFrame") -> str:
    return _whole_where_possible(frame).to_json(orient="records", double_precision=15)
