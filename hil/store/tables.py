"""The history as the DataFrames that users get."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd

from hil.errors import InputError
from hil.gate.metrics import Metric
from hil.measurement import Measurement
from hil.store.history import SERIES, History, score_column, score_columns, scores_in
from hil.store.result import Result
from hil.text import suggestion

_WHOSE = ["run", "started", "commit", *SERIES]

Rows = Iterator[tuple[object, ...]]


def results_table(history: History) -> pd.DataFrame:
    frame, cells = history.frame, history.frame["scores"].tolist()
    names = dict.fromkeys(name for cell in dict.fromkeys(cells) for name in scores_in(cell))
    columns = {
        score_column(name) + part: column
        for name in names
        for part, column in score_columns(cells, name).items()
    }
    return pd.concat([frame.drop(columns="scores"), pd.DataFrame(columns, frame.index)], axis=1)


def _scores(result: Result, measurement: Measurement) -> Rows:
    verdict = result.verdicts.get(Metric.ACCURACY)
    for name, own in verdict.scores.items() if verdict else ():
        unit = "share" if own.is_share else "per hour" if name.endswith("_an_hour") else ""
        better = "higher" if own.more_is_better else "lower"
        yield name, own.value, unit, better, own.baseline, own.allowance, own.status


def _layers(result: Result, measurement: Measurement) -> Rows:
    for x in measurement.layers:
        sizes = x.macs, x.weight_bytes, x.activation_bytes
        yield x.index, x.op, x.shape, x.ticks, measurement.unit, *sizes


def _stages(result: Result, measurement: Measurement) -> Rows:
    peaks = measurement.worst.stages if measurement.worst else {}
    for stage in measurement.stages:
        worst = peaks[stage.name].value if stage.name in peaks else None
        yield stage.name, stage.latency.median, worst, measurement.unit


def _samples(result: Result, measurement: Measurement) -> Rows:
    for x in measurement.samples:
        is_right = None if x.label is None else x.is_right
        yield x.name, x.label, x.answer, is_right, x.matches, x.ticks, measurement.unit


class _Table(NamedTuple):
    rows: Callable[[Result, Measurement], Rows]
    columns: str


_TABLES = {
    "scores": _Table(_scores, "score value unit better baseline tolerance verdict"),
    "layers": _Table(_layers, "layer op shape ticks unit macs weight_bytes activation_bytes"),
    "stages": _Table(_stages, "stage ticks worst_ticks unit"),
    "samples": _Table(_samples, "sample label answer is_right matches ticks unit"),
}
_TYPES = dict.fromkeys(("value", "baseline", "tolerance", "ticks", "worst_ticks"), "float64")
_TYPES |= dict.fromkeys(("is_right", "matches"), "boolean")


def table_of(history: History, kind: str) -> pd.DataFrame:
    """Return a row for each of the results, or for each of some part of them."""
    if kind == "results":
        return results_table(history)
    if kind not in _TABLES:
        raise InputError(f"the history has no {kind}. {suggestion(kind, ['results', *_TABLES])}")
    table, rows = _TABLES[kind], []
    for run in filter(None, map(history.load, list(history.headers))):
        for result in run.results:
            whose = run.id, run.started, run.commit, result.label, result.runtime, result.benchmark
            if result.measurement:
                rows += [(*whose, *row) for row in table.rows(result, result.measurement)]
    frame = pd.DataFrame(rows, columns=[*_WHOSE, *table.columns.split()])
    frame["started"] = pd.to_datetime(frame["started"], utc=True)
    return frame.astype({name: _TYPES[name] for name in frame.columns if name in _TYPES})
