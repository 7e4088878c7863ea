"""The narrowest range of commits that is known to hold the cause of a result's change."""

import shlex
from pathlib import Path
from typing import NamedTuple

from hil.gate.verdict import Status
from hil.report.timeline import Timeline
from hil.store.commits import Commits, commits_between, with_leads
from hil.store.leads import Leads
from hil.store.result import Result
from hil.store.run import Run, since_baseline
from hil.text import counted


class Suspects(NamedTuple):
    ends: str
    """The words for the range, with a place for each of its two commits."""
    commits: Commits
    is_dirty: bool

    def opening(self, start: str, end: str) -> str:
        if self.is_dirty and self.commits.start == self.commits.end:
            return f"no commit after {end}, only changes that were not committed"
        text = f"{counted(self.commits.count, 'commit')} from {self.ends.format(start, end)}"
        return f"{text}, and changes that were not committed" if self.is_dirty else text

    @property
    def log_command(self) -> str:
        return f"git log --no-merges {self.commits.start[:10]}..{self.commits.end[:10]}"


def suspects_of(result: Result, run: Run, timeline: Timeline, root: Path | None) -> Suspects | None:
    """Ask the clone at `root`. Where that cannot tell, the record has those since the baseline."""
    if root and timeline.turn:
        good, bad = timeline.turn
        if found := commits_between(root, good.commit, bad.commit):
            last = "this run" if bad.id == run.id else "the first red one"
            found = with_leads(root, found, Leads.of(result), None if run.dirty else run.commit)
            return Suspects(f"the last good run ({{}}) to {last} ({{}})", found, bad.dirty)
    found = run.commits.get(result.title)
    if root and not found:
        found = since_baseline(root, result, run.commit, run.dirty)
    ends = "the baseline's commit ({}) to this run's ({})"
    return Suspects(ends, found, run.dirty) if found else None


def bisect_commands(result: Result, timeline: Timeline, suspects: Suspects | None) -> list[str]:
    """Give the command that finds the commit, for each metric that has regressed."""
    start, end = (run.commit for run in timeline.turn) if timeline.turn else (None, None)
    if suspects and not (start and end):
        start, end = suspects.commits.start, suspects.commits.end
    if not (start and end) or start == end:
        return []
    words = ["hil", "bisect", start[:10], end[:10], *result.selection]
    return [
        shlex.join([*words, "--benchmark", result.benchmark, "--metric", verdict.metric])
        for verdict in result.having(Status.REGRESSED)
    ]
