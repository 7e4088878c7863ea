"""What a run did not judge, in the same words for the terminal, the page and the Markdown."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from hil.gate.verdict import Unjudged
from hil.store.result import Result


class Listing(NamedTuple):
    gaps: list[str]
    notes: list[str]


def listing(results: Iterable[Result], of_runs: Iterable[Unjudged]) -> Listing:
    """Give one line for each reason, with all the benchmarks or files that it holds for."""
    subjects: dict[tuple[bool, str], dict[str, None]] = defaultdict(dict)
    for result in results:
        for gap in result.unjudged:
            ending = f" on {result.label} ({result.runtime}): {gap}"
            subjects[gap.asked, ending][result.benchmark] = None
    for gap in of_runs:
        subjects[gap.asked, f": {gap.reason}"][gap.what] = None
    found = Listing([], [])
    for (asked, ending), names in subjects.items():
        (found.notes if asked else found.gaps).append(f"{', '.join(names)}{ending}.")
    return found
