"""Keywords in a long recording: what was said when, and what a model makes of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hil.config.data import Data, Scoring
from hil.data.labels import class_number
from hil.data.tables import number, read_rows
from hil.errors import InputError
from hil.measurement import Score
from hil.models.model import Array

THRESHOLD = 0.7


class Event(NamedTuple):
    seconds: float
    word: int


def read_events(path: Path, classes: Sequence[str], data: Data, duration: float) -> list[Event]:
    """Read rows of a word and its starting second, in either order, or Audacity's labels."""
    events: list[Event] = []
    for row in read_rows(path):
        cells = [cell for cell in row.cells if cell]
        times = [value for value in map(number, cells) if value is not None]
        words = [cell for cell in cells if number(cell) is None]
        if not (times or events):
            continue
        place = f"{path}, line {row.line}"
        if len(words) != 1 or len(times) not in (1, 2):
            raise InputError(f"{place}: expected seconds and a word, as in `12.5,yes`.")
        if not 0 <= times[0] <= duration:
            raise InputError(
                f"{place}: {times[0]:g} s is outside the recording's {duration:.1f} s."
            )
        try:
            events.append(Event(times[0], class_number(words[0], classes, data)))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    return sorted(events)


def detections(
    scores: Array, ends: Sequence[float], keywords: Sequence[int], settings: Scoring
) -> list[Event]:
    """Find where the mean of the last windows' scores rises over the threshold."""
    count = max(round(settings.average / settings.stride), 1)
    threshold = THRESHOLD if settings.threshold is None else settings.threshold
    found, last = [], dict.fromkeys(keywords, -np.inf)
    for at, now in enumerate(ends):
        mean = scores[max(at + 1 - count, 0) : at + 1].sum(axis=0) / count
        word = int(mean.argmax())
        if word in last and mean[word] >= threshold and now - last[word] >= settings.suppress:
            found.append(Event(now, word))
            last[word] = now
    return found


def stream_scores(
    scores: Array,
    ends: Sequence[float],
    events: Sequence[Event],
    classes: Sequence[str],
    settings: Scoring,
) -> dict[str, Score]:
    background = {name.strip("_").casefold() for name in settings.background}
    keywords = [
        at for at, name in enumerate(classes) if name.strip("_").casefold() not in background
    ]
    said = [event for event in events if event.word in keywords and event.seconds < ends[-1]]
    missed, false_alarms = list(said), 0
    for heard in detections(scores, ends, keywords, settings):
        fits = [
            e
            for e in missed
            if e.word == heard.word and 0 <= heard.seconds - e.seconds <= settings.within
        ]
        if fits:
            missed.remove(fits[0])
        else:
            false_alarms += 1
    rate = Score(value=3600 * false_alarms / ends[-1], better="lower", is_share=False)
    found = {"false_alarms_an_hour": rate}
    if said:
        found["misses"] = Score(value=len(missed) / len(said), better="lower", count=len(said))
    return found
