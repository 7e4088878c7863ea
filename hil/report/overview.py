"""What a report says, whatever its form: the results by urgency, and one verdict on them all."""

import datetime
import math
import re
import textwrap
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hil.gate.verdict import Status, Unjudged, Verdict
from hil.report import figures
from hil.report.figures import Listing, listing
from hil.report.matrix import axes
from hil.report.suspects import Suspects, suspects_of
from hil.report.timeline import Timeline, Timelines
from hil.store.result import Result
from hil.store.run import Run, RunHeader, failed_otherwise, group_of, is_red, outcome_of
from hil.store.trends import trend_key
from hil.system.paths import baseline_path
from hil.text import counted, natural, printable

OLDER, DRIFTING = "older commit", "drifting"
_CHANGED = "what changed"
_LONGEST_LINE = 200

Fact = Sequence[str | None]
"""What the filter finds a thing by: a board, a benchmark, a runtime and verdicts. None fits all."""


def verdict_words(outcome: str) -> list[str]:
    """Return a result's outcome, and the heading that it gives its page if that is another word."""
    heading = {"regressed": "failed", "not recorded": "error"}.get(outcome)
    return [outcome, heading] if heading else [outcome]


def _size(verdict: Verdict) -> float:
    """Return how large a verdict's change is. Wrong outputs are worse than any slowdown."""
    reference = verdict.budget if verdict.over_budget else verdict.baseline
    if verdict.value is None or not reference:
        return math.inf if verdict.status is Status.REGRESSED else 0
    return abs(verdict.value / reference - 1)


def against_baseline(line: str) -> str:
    """Say what a verdict's list of changes is against, because it stands beside a range of runs."""
    return re.sub("^what changed: ", "what changed since the baseline: ", line, flags=re.MULTILINE)


@dataclass
class Entry:
    result: Result
    run: Run
    timeline: Timeline = field(default_factory=Timeline)
    newer_commit: str = ""
    """The newest commit of its report, if it measured another."""

    def suspects(self, root: Path | None) -> Suspects | None:
        return suspects_of(self.result, self.run, self.timeline, root)

    @cached_property
    def notable(self) -> list[Verdict]:
        """Return the verdicts that have something to say, the worst first."""
        verdicts = [verdict for verdict in self.result.verdicts.values() if verdict.summary]
        return sorted(verdicts, key=lambda v: (v.status.rank, -_size(v)))

    @cached_property
    def group(self) -> str:
        """Return "regression", "error", "ungated" or "fine"."""
        return group_of(self.result)

    @property
    def is_red(self) -> bool:
        return is_red(self.result, self.run)

    @property
    def colour(self) -> str:
        """Return the outcome by which a page colours it. What is out of date is not green."""
        return OLDER if self.newer_commit and self.group == "fine" else self.result.outcome

    @property
    def row(self) -> str:
        """Return the heading of its row of the matrix."""
        return f"{self.result.label} ({self.result.runtime})"

    @property
    def urgency(self) -> tuple[int, float]:
        rank = ["regression", "error", "ungated", "fine"].index(self.group)
        if self.result.failure:
            return rank, -math.inf
        return rank, -max(map(_size, self.notable[:1]), default=0)

    @property
    def brief(self) -> str:
        worst = self.notable[0] if self.notable else None
        if worst is None or worst.status.is_undecided:
            return ", ".join(self.timeline.drifts)
        return figures.brief(self.result, worst)

    def past(self, verdict: Verdict) -> list[str]:
        """Tell since when a verdict is red, and what has changed since the last good run."""
        key, noun = trend_key(verdict.metric, verdict.score), verdict.score or verdict.metric.noun
        since, changed = self.timeline.since.get(key), self.timeline.changed.get(key)
        lines = [since] if since else []
        if changed and f"{_CHANGED}: {changed}" not in verdict.details:
            lines.append(f"{_CHANGED} since the last good run of {noun}: {changed}")
        return lines

    @property
    def messages(self) -> list[tuple[Verdict, str]]:
        """Tell each notable verdict in full."""
        return [
            (v, "\n  ".join([v.summary, *map(against_baseline, v.details), *self.past(v)]))
            for v in self.notable
        ]

    @property
    def facts(self) -> Fact:
        result = self.result
        facts = [result.label, result.benchmark, result.runtime, *verdict_words(result.outcome)]
        if self.group == "ungated" and self.is_red:
            facts.append("failed")
        if self.timeline.drifts:
            facts.append(DRIFTING)
        return [*facts, OLDER] if self.newer_commit else facts

    @property
    def line(self) -> str:
        """Tell in one line all that has regressed or failed."""
        regressed = [verdict for verdict in self.notable if verdict.status is Status.REGRESSED]
        if self.result.failure or not regressed:
            return textwrap.shorten(self.story[0].partition("\n")[0], _LONGEST_LINE)
        return ", ".join(
            figures.brief(self.result, v) if figures.change(v) and not v.over_budget else v.summary
            for v in regressed
        )

    @property
    def places(self) -> list[str]:
        """Tell what `line` leaves out of the story, but for what other results may share."""
        own = [line for line in self.story if not line.startswith((_CHANGED, "also: "))]
        return [line for line in own if line not in self.line]

    @property
    def changes(self) -> list[str]:
        return [line for line in self.story if line.startswith(_CHANGED)]

    @property
    def story(self) -> list[str]:
        """Tell what broke, where, why and since when."""
        if self.result.failure or not self.notable:
            message = self.result.failure.message if self.result.failure else self.result.refusal
            return [printable(message)]
        worst, *others = self.notable
        layers = [line for line in worst.details if line.startswith("layer ")]
        chosen = [*worst.details[:1], *layers[:1], *worst.details[-1:]]
        lines = [worst.summary, *map(against_baseline, dict.fromkeys(chosen))]
        if worst.is_basis_news and worst.basis not in lines:
            lines.append(worst.basis)
        lines += self.past(worst)
        if also := [v.metric.noun for v in others if v.status is worst.status]:
            lines.append(f"also: {', '.join(also)}")
        return list(map(printable, lines))


class Finding(NamedTuple):
    """An item of a list at the top of a page. It counts once for each of its facts."""

    title: str
    story: list[str]
    facts: list[Fact]
    entry: Entry | None = None


class Cause(NamedTuple):
    """Regressions that have the same changes and commits behind them."""

    entries: list[Entry]
    changes: list[str]
    suspects: Suspects | None


def finding_of(entry: Entry, story: list[str]) -> Finding:
    return Finding(entry.result.title, story, [entry.facts], entry)


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)


def headline(outcome: str) -> str:
    words = {"error": "No verdict: errors", "no baseline": "Nothing was gated"}
    return words.get(outcome, outcome.capitalize())


@dataclass
class Overview:
    entries: list[Entry]
    runs: list[Run]
    missing: Sequence[str] = ()
    stale: Mapping[tuple[str, str, str], RunHeader] = field(default_factory=dict)
    """The run of an earlier night that last measured each board, runtime and benchmark."""
    notes: Sequence[str] = ()
    timelines: Timelines | None = None
    """What gave the entries their past, for other pages to share."""
    damaged: Mapping[str, str] = field(default_factory=dict)
    """The night's records that cannot be read, with the reasons. Any of them may have been red."""
    root: Path | None = None
    """The project, whose git history has the commits."""

    @property
    def regressions(self) -> list[tuple[str, list[str]]]:
        return [(e.result.title, e.story) for e in self.entries if e.group == "regression"]

    @property
    def regression_findings(self) -> list[Finding]:
        return [finding_of(e, [e.line]) for e in self.entries if e.group == "regression"]

    @property
    def causes(self) -> list[Cause]:
        found: dict[str, Cause] = {}
        for entry in (entry for entry in self.entries if entry.group == "regression"):
            cause = Cause([], entry.changes, entry.suspects(self.root))
            found.setdefault(repr(cause), cause).entries.append(entry)
        return list(found.values())

    @property
    def error_findings(self) -> list[Finding]:
        """List what kept the farm from a verdict. A whole board's cause is told once."""
        story = ["it never reported. Look at its runner."]
        found = [Finding(board, story, [[board, None, None, "error"]]) for board in self.missing]
        boards: dict[str, Finding] = {}
        for entry in (entry for entry in self.entries if entry.group == "error"):
            failure, board = entry.result.failure, entry.result.label
            if not (failure and failure.whole_board):
                found.append(finding_of(entry, entry.story))
            elif board in boards:
                boards[board].facts.append(entry.facts)
            else:
                boards[board] = Finding(board, entry.story, [entry.facts], entry)
                found.append(boards[board])
        other = "another test failed, or pytest was interrupted."
        of_runs = {run.id: other for run in filter(failed_otherwise, self.runs)} | {**self.damaged}
        anywhere: list[Fact] = [[None, None, None, "error"]]
        return found + [
            Finding(f"run {x}", [printable(why)], anywhere) for x, why in of_runs.items()
        ]

    @property
    def errors(self) -> list[tuple[str, list[str]]]:
        return [finding[:2] for finding in self.error_findings]

    @property
    def warning_findings(self) -> list[Finding]:
        return [finding_of(e, e.timeline.warnings) for e in self.entries if e.timeline.warnings]

    @property
    def warnings(self) -> list[tuple[str, list[str]]]:
        return [finding[:2] for finding in self.warning_findings]

    @property
    def _gaps_of_runs(self) -> list[Unjudged]:
        """Leave out the baselines that another run of this report has judged."""
        results = [entry.result for entry in self.entries]
        gaps = [gap for run in self.runs for gap in run.unjudged]
        if not gaps:
            return []
        judged = {str(baseline_path(Path(r.folder), r.label, r.runtime)) for r in results}
        return [gap for gap in dict.fromkeys(gaps) if not (gap.asked and gap.what in judged)]

    @property
    def unjudged(self) -> Listing:
        return listing([entry.result for entry in self.entries], self._gaps_of_runs)

    @property
    def gap_findings(self) -> list[Finding]:
        """List each thing that was not judged, and last those that the user has chosen."""
        gaps = [(x, finding_of(e, [str(x)])) for e in self.entries for x in e.result.unjudged]
        gaps += [(x, Finding(x.what, [x.reason], [[None] * 3])) for x in self._gaps_of_runs]
        return [finding for _, finding in sorted(gaps, key=lambda pair: pair[0].asked)]

    @property
    def accepted_findings(self) -> list[Finding]:
        found = [(e, [str(x) for x in e.result.changes if x.is_worrying]) for e in self.entries]
        return [finding_of(entry, lines) for entry, lines in found if lines]

    @property
    def outcome(self) -> str:
        results = [(entry.result, entry.run) for entry in self.entries]
        outcome = outcome_of(results, self.runs, bool(self.missing))
        return "error" if self.damaged and outcome != "failed" else outcome

    @property
    def headline(self) -> str:
        return headline(self.outcome)

    @property
    def tally(self) -> str:
        counts = Counter(entry.result.outcome for entry in self.entries)
        counts["never reported"], counts["not measured"] = len(self.missing), len(self.stale)
        text = tally(counts)
        older = sum(bool(entry.newer_commit) for entry in self.entries)
        return f"{text}; {counted(older, 'result')} of an {OLDER}" if older else text

    @property
    def matrix(self) -> tuple[list[str], dict[str, dict[str, Entry | str]]]:
        """Return the benchmarks, and each board's entries, with words for those it lacks."""
        rows: dict[str, dict[str, Entry | str]] = {}
        for entry in self.entries:
            rows.setdefault(entry.row, {})[entry.result.benchmark] = entry
        for (board, runtime, benchmark), run in self.stale.items():
            day = run.started.astimezone(datetime.UTC).date()
            rows.setdefault(f"{board} ({runtime})", {})[benchmark] = f"not since {day}"
        places = [(row, name) for row, cells in rows.items() for name in cells]
        red = [(entry.row, entry.result.benchmark) for entry in self.entries if entry.is_red]
        boards, benchmarks = axes(places, red)
        absent: dict[str, Entry | str] = dict.fromkeys(benchmarks, "never reported")
        return benchmarks, {x: rows[x] for x in boards} | dict.fromkeys(self.missing, absent)

    @property
    def listed(self) -> list[Entry]:
        """Return the entries in the order in which the matrix is read."""
        columns, rows = ({name: at for at, name in enumerate(names)} for names in self.matrix)
        return sorted(self.entries, key=lambda e: (rows[e.row], columns[e.result.benchmark]))


def with_past(entries: list[Entry], timelines: Timelines | None) -> list[Entry]:
    """Sort the entries by urgency, and give each its timeline."""
    entries.sort(key=lambda e: (e.urgency, natural(e.row), natural(e.result.benchmark)))
    if timelines:
        for entry in entries:
            entry.timeline = timelines.of(entry.run, entry.result)
    return entries


def of_run(
    run: Run,
    timelines: Timelines | None = None,
    notes: Sequence[str] = (),
    root: Path | None = None,
) -> Overview:
    entries = with_past([Entry(result, run) for result in run.results], timelines)
    return Overview(entries, [run], notes=[*run.notes, *notes], timelines=timelines, root=root)


def entries_of(runs: Iterable[Run], wanted: Container[tuple[str, ...]]) -> list[Entry]:
    """Return the results that are wanted, each by its run, board, runtime and benchmark."""
    return [
        Entry(result, run)
        for run in runs
        for result in run.results
        if (run.id, result.label, result.runtime, result.benchmark) in wanted
    ]
