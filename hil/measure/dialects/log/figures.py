"""Chooses which of a log's figures are gated, and makes the parts of a measurement of them."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from hil.energy.figures import KEY
from hil.errors import FarmError, InputError
from hil.logs.frames import OF_A_MODEL, Frames
from hil.logs.patterns import COUNTS, MICROSECONDS, SCORE_NAME, spelled
from hil.logs.tflm import SUMMED
from hil.measurement import (
    Answers,
    Consumption,
    Latency,
    LayerResult,
    LogReading,
    Memory,
    Peak,
    Printing,
    Quality,
    Score,
    StageResult,
    Timing,
    WorstCase,
)
from hil.text import counted, some_of, suggestion
from hil.units import Unit

_SCORES = {"top-1": "accuracy", "auc": "AUC"}
_MILLISECOND = 1000
_LEAST_ANSWERS = 3
"""How many inferences it takes to call their scores constant."""
_OTHER_MODEL = 1.5
"""Runs that are so many times faster than all the others are hardly of the same model."""
_WHY_NOT = {
    "run": "one run is gated, and `latency` or --latency chooses it",
    "stage": "a stage is gated only as a time in the latency's unit",
    "init": "set-up is gated only as a time in the latency's unit",
    "op": "layers only explain a change of the latency",
    "score": "of a log's scores, only accuracy and AUC are gated",
    "energy": "only the energy of one inference is gated",
    "arena": "of the arena, only the bytes that are used are gated",
}


class LogFigures(NamedTuple):
    timing: Timing
    arena: Memory
    quality: Quality
    consumption: Consumption
    printing: Printing


def _unit(printed: str, is_hils: bool) -> Unit:
    if is_hils and printed in list(Unit):
        return Unit(printed)
    spelling = spelled(printed)
    return Unit.MICROSECONDS if spelling in MICROSECONDS else Unit(COUNTS.get(spelling, "ticks"))


def _with_ticks(frames: Frames) -> pd.DataFrame:
    """Add what each time counts, the `step` of its last whole digit, and one inference's ticks."""
    table, is_hils = frames.table.reset_index(drop=True), "hil" in frames.formats
    units = {printed: _unit(printed, is_hils) for printed in table["unit"].unique()}
    factors = {x: MICROSECONDS[spelled(x)] for x in units if units[x] is Unit.MICROSECONDS}
    factor = table["unit"].map(factors).fillna(1).astype(float)
    # The harness numbers its stages, and other formats name them.
    is_numbered = (table["kind"] == "stage") & (table["name"] == "time") & is_hils
    return table.assign(
        name=table["name"].mask(is_numbered, table["position"].astype(str)),
        counts=table["unit"].map(units),
        is_time=table["unit"].isin([x for x in units if spelled(x) in {*MICROSECONDS, *COUNTS}]),
        step=factor / table["iterations"],
        ticks=table["value"] * factor / table["iterations"],
    )


def _gated_runs(table: pd.DataFrame, name: str | None) -> pd.DataFrame:
    """Return the named ones, or else "inference", or else those with the most inferences.

    A stage can be named too. Those that count in another unit than the first are left out.
    """
    runs = table[table["kind"] == "run"]
    if name is None and runs.empty:
        return runs
    counts = runs.groupby("name", sort=False)["iterations"].sum()
    if name is not None and name not in counts:
        runs = table[(table["kind"] == "stage") & table["is_time"]]
        if name not in (known := {*counts.index, *runs["name"]}):
            advice = suggestion(name, known) if known else "It times no inference."
            raise InputError(f"the log has no run called {name}. {advice}")
    chosen = name or ("inference" if "inference" in counts else counts.idxmax())
    runs = runs[runs["name"] == chosen]
    return runs[runs["counts"].isin(runs["counts"][:1])]


def _latency(frames: Frames, rows: pd.DataFrame) -> Latency:
    # Twelve digits take off the error of the division, and nothing that a log has printed.
    runs = [float(f"{ticks:.12g}") if ticks % 1 else ticks for ticks in rows["ticks"]]
    if runs and not any(ticks % 1 for ticks in (*runs, statistics.median(runs))):
        runs = list(map(int, runs))
    has_decimals = runs and (rows["kind"].iloc[0], rows["name"].iloc[0]) in frames.with_decimals
    is_whole = (rows["value"] % 1 == 0).all() and not has_decimals
    is_coarse = runs and is_whole and "hil" not in frames.formats
    return Latency(runs=tuple(runs), resolution=float(rows["step"].max()) if is_coarse else 0)


def _peak(values: Sequence[float]) -> Peak:
    at = max(range(len(values)), key=values.__getitem__)
    return Peak(value=values[at], at=f"run {at + 1:,} of {len(values):,}")


def _worst(
    latency: Latency, stages: Sequence[StageResult], set_up: pd.DataFrame, energies: Sequence[float]
) -> WorstCase:
    """Return the most that any run took, as if each had been a sample."""
    total = set_up[set_up["name"] == "setup"]
    parts = (total if len(total) else set_up).groupby("name")["ticks"].last()
    return WorstCase(
        time=_peak(latency.runs),
        mean=round(statistics.mean(latency.runs)),
        stages={stage.name: _peak(stage.latency.runs) for stage in stages},
        figures={KEY: _peak(energies)} if energies else {},
        set_up=round(parts.sum()) if len(parts) else None,
        is_exact=False,
    )


def _layers(table: pd.DataFrame) -> tuple[LayerResult, ...]:
    """Return those of the last inference that has any."""
    ops = table[(table["kind"] == "op") & table["value"].notna()].reset_index(drop=True)
    starts = ops.index[ops["position"] == 0]
    ops = ops.iloc[starts[-1] if len(starts) else 0 :]
    return tuple(
        LayerResult(index=index, op=op, ticks=round(ticks))
        for index, (op, ticks) in enumerate(zip(ops["name"], ops["ticks"], strict=True))
    )


def _gated_scores(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the outputs of single inferences, even for a class that is called accuracy."""
    rows = table[(table["kind"] == "score") & (table["position"].isna() | (table["unit"] != ""))]
    return rows[rows["name"].isin([x for x in rows["name"].unique() if SCORE_NAME.fullmatch(x)])]


def _scores(rows: pd.DataFrame) -> tuple[dict[str, Score], tuple[str, ...]]:
    """Return the last of each score, and the names of those that could be percentages too."""
    scores, is_unsure = {}, {}
    for printed, value, unit in zip(rows["name"], rows["value"], rows["unit"], strict=True):
        name = _SCORES.get(printed.lower(), printed.lower())
        share = value / 100 if unit == "%" or (unit != "share" and value > 1) else value
        if not 0 <= share <= 1:
            raise InputError(
                f"the log gives {name} as {value:g}{unit and ' '}{unit}, which is not between "
                "none and all. Check the pattern that reads it, and its unit."
            )
        scores[name] = Score(value=share)
        is_unsure[name] = name != "AUC" and unit not in ("%", "share") and 0 < value <= 1
    return scores, tuple(name for name in scores if is_unsure[name])


def _answers(table: pd.DataFrame) -> Answers | None:
    """Say whether each model's scores ever change. Scores of zero alone are no answer either."""
    rows = table[(table["kind"] == "score") & table["position"].notna() & (table["unit"] == "")]
    if rows.empty:
        return None
    by_class = rows.groupby("name", sort=False)["value"].agg(["size", "nunique", "first"])
    by_class = by_class[[not name.lower().startswith("anomaly ") for name in by_class.index]]
    stages = table["name"][table["kind"] == "stage"].unique()
    endings = {name.removeprefix("inference") for name in stages if OF_A_MODEL in name}
    models = [next(filter(name.endswith, endings), "") for name in by_class.index]
    constant, is_known = [], False
    for _, own in by_class.groupby(pd.Index(models)):
        is_constant = (own["nunique"] == 1).all()
        if is_constant and len(own) > 1 and not own["first"].any():
            constant.append("no class")
        elif own["size"].max() < _LEAST_ANSWERS:
            continue
        elif is_constant and own["size"].min() > 1:
            constant.append(str(own["first"].idxmax()))
        is_known = True
    return Answers(constant=tuple(constant)) if is_known else None


def _faster_runs(latency: Latency) -> dict[str, str]:
    """Name a few runs that are far faster than the rest, which no gated figure depends on."""
    limit = (latency.median - latency.resolution) / _OTHER_MODEL
    if not (count := sum(ticks < limit for ticks in latency.runs)):
        return {}
    reason = "if they are another model's, give a pattern that tells the models apart"
    return {f"{counted(count, 'run')} far faster than the rest": reason}


def _check_timer(runs: pd.DataFrame, stages: pd.DataFrame) -> None:
    """Allow a time of zero only in whole milliseconds, beside one that shows the timer to run."""
    zeros = runs[runs["ticks"] <= 0]
    is_coarse = (zeros["step"] * zeros["iterations"] >= _MILLISECOND) & (zeros["ticks"] == 0)
    if len(zeros) and not (is_coarse.all() and (runs["ticks"].any() or stages["ticks"].any())):
        first = zeros.iloc[0]
        raise FarmError(
            f"dead timer: {first['name']} took {first['value']:g} {first['unit']}. "
            "Check that the firmware starts the timer that it reads."
        )


def _unused(rows: pd.DataFrame) -> dict[str, str]:
    """Name the figures of each kind that the gate does not use, with the reason."""
    return {
        f"the log's {kind} figures ({some_of(list(own['name'].unique()))})": _WHY_NOT.get(
            str(kind), f"{kind} is shown, and not gated"
        )
        for kind, own in rows.groupby("kind", sort=False)
    }


def _limits(latency: Latency, runs: pd.DataFrame) -> dict[str, str]:
    """Say what the gated run itself leaves open."""
    if runs.empty:
        return {"latency": "the log times no inference"}
    if not latency.median:
        reason = f"it is under one {runs['unit'].iloc[0]}, which is the log's step"
        return {"a small change of the latency": f"{reason}. Print microseconds to gate it closely"}
    if not runs["is_time"].all():
        return {f"the unit {runs['unit'].iloc[0]!r}": "hil does not know it, and counts ticks"}
    return {}


def log_figures(frames: Frames, run: str | None = None, emulated: bool = False) -> LogFigures:
    """Return the parts of a measurement. An emulator's time is not the chip's, so it is ticks."""
    table = _with_ticks(frames)
    kind, name = table["kind"], table["name"]
    runs, score_rows = _gated_runs(table, run), _gated_scores(table)
    arena = table[(kind == "arena") & (name == "used")]
    energy = table[(kind == "energy") & (name == "inference")]
    pools = table[kind == "pool"]
    if all(rows.empty for rows in (runs, score_rows, arena, pools, energy)):
        raise FarmError(
            "the log gives no latency, accuracy, arena or energy, so there is nothing to gate. "
            "Give a pattern that reads one of them."
        )
    if ((each := energy["value"] / energy["iterations"]) <= 0).any():
        raise FarmError("dead meter: the log gives an inference no energy at all.")
    unit = Unit(runs["counts"].iloc[0]) if len(runs) else Unit.TICKS
    others = table.drop(runs.index)
    alike = others[others["is_time"] & (others["counts"] == unit)] if len(runs) else others[:0]
    stages, set_up = (alike[alike["kind"] == kind] for kind in ("stage", "init"))
    _check_timer(runs, stages)
    latency, (scores, unsure) = _latency(frames, runs), _scores(score_rows)
    explaining = table[((kind == "op") & bool(len(runs))) | ((kind == "init") & (name == "clock"))]
    power = table[kind == "power"]
    used = pd.concat([runs, stages, set_up, score_rows, arena, pools, explaining, energy, power])
    unjudged = _limits(latency, runs) | _faster_runs(latency) | _unused(table.drop(used.index))
    answers = _answers(table)
    if answers and answers.constant:
        unjudged["a constant answer"] = (
            f"every inference gives the same scores, with {some_of(answers.constant)} the best. "
            "Unless the input is fixed, check the sensor"
        )
    results = tuple(
        StageResult(name=str(title), latency=_latency(frames, rows))
        for title, rows in stages.groupby("name", sort=False)
    )
    energies = [float(f"{value:.7g}") for value in each]
    worst = _worst(latency, results, set_up, energies) if len(runs) else None
    if worst and not emulated:
        worst = worst.changed(mean=None, is_single=True)
    return LogFigures(
        Timing(
            unit=Unit.TICKS if emulated else unit,
            clock_hz=frames.value("init", "clock"),
            latency=latency,
            worst=worst,
            stages=results,
            layers=_layers(table),
        ),
        Memory(
            arena_bytes=frames.value("arena", "used"),
            arena_persistent_bytes=frames.value("arena", "persistent"),
            pools={str(x): int(size) for x, size in pools.groupby("name")["value"].max().items()},
        ),
        Quality(scores=scores),
        Consumption(
            figures={KEY: float(f"{each.median():.7g}")} if energies else {}, energy=frames.energy
        ),
        Printing(
            reading=LogReading(unjudged=unjudged, unitless=unsure),
            answers=answers,
            log_notes=frames.notes,
            is_summed=bool((runs["name"] == SUMMED).any()),
            may_be_cut=frames.may_be_cut,
        ),
    )
