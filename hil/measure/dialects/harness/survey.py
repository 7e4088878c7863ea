"""Runs a benchmark's calls on a device, and finds the slowest and the deepest of them."""

import bisect
import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hil.data.dataset import Dataset, Sample
from hil.devices.protocols.batches import Outputs, measure_all
from hil.devices.protocols.costs import Costs, Counts, joined
from hil.devices.protocols.harness import Harness
from hil.devices.protocols.harness_errors import StackOverflowError
from hil.errors import FarmError, HilError, SubjectError
from hil.measurement import Latency, Peak, WorstCase, sample_key
from hil.units import Unit

WARMUP = 1
FEWEST_CALLS, FEWEST_CHEAP_CALLS, CHEAP_TICKS = 16, 64, 300_000
"""A user's code is called at least so often, as a later call may cost more than the first ones."""
SPIKE = 1.25
"""A call of a user's code that took so many times the slowest, but only once, is looked into."""
REPLAYS = 2
REPEATS = 4
"""How often a slow call is run again, to tell it from one that was interrupted."""
_SLACK = {Unit.INSTRUCTIONS: 0.0005}
_NOISY_SLACK = 0.01
_LEAK_CALLS = 16


class Calls:
    """A recording makes many calls, and any other sample makes one."""

    def __init__(self, dataset: Dataset, input_bytes: int) -> None:
        self.dataset, self._size = dataset, input_bytes
        self._read: Callable[[Sample], bytes] = functools.lru_cache(1)(lambda sample: sample.read())
        counts = [
            len(sample.read()) // input_bytes if dataset.has_recordings else 1
            for sample in dataset.samples
        ]
        self.starts = [0, *itertools.accumulate(counts)]
        """The first call of each sample, and then the number of all calls."""

    def __len__(self) -> int:
        return self.starts[-1]

    def _place(self, call: int) -> tuple[Sample, int]:
        index = bisect.bisect_right(self.starts, call) - 1
        return self.dataset.samples[index], call - self.starts[index]

    def content(self, call: int) -> bytes:
        sample, step = self._place(call)
        return self._read(sample)[step * self._size : (step + 1) * self._size]

    def keeps_state(self, call: int) -> bool:
        return self.dataset.keeps_state and self._place(call)[1] > 0

    def name(self, call: int) -> str:
        sample, step = self._place(call)
        name = f"sample {sample.name}"
        return f"input {step + 1:,} of {name}" if self.dataset.has_recordings else name

    def peak(self, call: int, value: int) -> Peak:
        sample = self._place(call)[0]
        return Peak(value=value, at=self.name(call), sample=sample_key(sample.id, sample.name))


@dataclass(frozen=True)
class Findings:
    latency: Latency
    outputs: list[Outputs]
    worst: WorstCase | None = None
    """Its stack and heap are still the device's whole figures."""
    sample_ticks: Sequence[int] = ()
    slowest_input: bytes | None = None


@dataclass(frozen=True)
class _Pass:
    """All the calls from a device's start to its last sample, as they were measured."""

    latency: Latency
    outputs: list[Outputs]
    seeded: Costs
    """The first call, which warms the device up, and then the others on the seeded input."""
    samples: Costs


def _add_input(error: SubjectError, name: str) -> None:
    """Say what the firmware was given, ahead of any lines that it printed."""
    first, newline, printed = str(error).partition("\n")
    error.args = (f"{first} It failed on {name}.{newline}{printed}",)


@dataclass(frozen=True)
class Survey:
    calls: Calls
    runs: int
    show: Callable[[int, int], None]
    check: Callable[[Latency], None]
    """It raises if the latency is not worth going on with."""
    has_code: bool
    """Whether the image has code of the user's, which may remember earlier calls."""
    is_exact: bool
    """Whether the device's count has no interrupts in it."""
    neighbours: Sequence[Calls] = ()

    def run(self, start: Callable[[], Harness]) -> tuple[Harness, Findings]:
        """Measure every call. `start` boots the device, which may be needed more than once."""
        harness = start()
        suspects: list[range] = []
        try:
            first = self._pass(harness, suspects.append)
        except SubjectError as error:
            if suspects:
                _add_input(error, self._culprit(start, min(suspects, key=min)))
            elif isinstance(error, StackOverflowError):
                _add_input(error, "the seeded input, which comes before the samples")
            raise
        if harness.set_up is None:
            return harness, Findings(first.latency, first.outputs)
        self._check_for_leak(harness, first)
        seeded, ticks = first.seeded.ticks[WARMUP:], _with_total(first.samples)
        if not self.is_exact:
            harness, seeded, ticks = self._settled(start, harness, seeded, ticks)

        assert harness.set_up is not None
        set_up_ticks, reset = harness.set_up
        first_call = max([int(first.seeded.ticks[0]), *harness.first_calls])
        extra = max(first_call - round(first.latency.median), 0)
        slowest, *stages = (self._peak(column) for column in ticks.T)
        odd = self._odd_seeded_call(seeded, first.latency)
        # From here on an inference is measured whole, whichever model it is of.
        harness.parts = 1
        stack, heap = self._memory_peaks(harness, first, reset)
        names = [stage.model.name for stage in harness.model.stages]
        worst = WorstCase(
            time=max(slowest, odd, key=lambda peak: peak.value),
            mean=round(ticks[:, 0].mean()),
            stages=dict(zip(names, stages or [slowest], strict=False)),
            set_up=set_up_ticks + int(reset.ticks[0]) + extra,
            stack=stack,
            heap=heap,
            is_exact=self.is_exact,
        )
        each = np.maximum.reduceat(ticks[:, 0], self.calls.starts[:-1]).tolist()
        content = self.calls.content(int(ticks[:, 0].argmax())) if worst.time.sample else None
        return harness, Findings(first.latency, first.outputs, worst, each, content)

    def _culprit(self, start: Callable[[], Harness], suspects: range) -> str:
        """Name the sample on which the firmware failed. Those of a batch run again, one by one."""
        samples = [self.calls.dataset.samples[at] for at in suspects]
        if len(samples) == 1:
            return f"sample {samples[0].name}"
        with contextlib.suppress(HilError):
            harness = start()
            for sample in samples:
                try:
                    harness.infer_bytes(sample.read(), None)
                except SubjectError:
                    return f"sample {sample.name}"
        return f"one of the samples from {samples[0].name} to {samples[-1].name}"

    def _pass(
        self, harness: Harness, blame: Callable[[range], None] = lambda _: None, repeated: int = 0
    ) -> _Pass:
        """Make all the calls. A replay says how many its first pass made on the seeded input."""
        if 0 in (ticks := harness.run(WARMUP, self.runs)):
            raise FarmError("dead timer: an inference took 0 ticks. Check the port's counter.")
        latency, seeded = Latency(runs=tuple(ticks)), harness.costs
        self.check(latency)
        if harness.set_up:
            harness.parts = len(harness.model.chain)
            fewest = FEWEST_CHEAP_CALLS if latency.median < CHEAP_TICKS else FEWEST_CALLS
            lacking = (repeated or fewest - len(self.calls)) - len(seeded)
            if self.has_code and lacking > 0:
                seeded = joined([seeded, harness.repeat(lacking)])
        dataset = self.calls.dataset
        reads = [sample.read for sample in dataset.samples]
        outputs, samples = measure_all(
            harness, reads, self.show, dataset.keeps_state, in_order=self.has_code, blame=blame
        )
        harness.release()
        return _Pass(latency, outputs, seeded, samples)

    def _peak(self, values: Counts) -> Peak:
        return self.calls.peak(int(values.argmax()), int(values.max()))

    def _odd_seeded_call(self, seeded: Counts, latency: Latency) -> Peak:
        """Return the slowest call on the seeded input, if it is slower than that input is."""
        if seeded.max() <= latency.median * (1.001 if self.is_exact else SPIKE):
            return Peak(value=0)
        number = WARMUP + int(seeded.argmax()) + 1
        return Peak(value=int(seeded.max()), at=f"call {number}, on the seeded input")

    def _measure_again(self, harness: Harness, call: int) -> Costs:
        """A user's code gets the input before it first, as it may notice a repeated one."""
        if self.has_code:
            harness.measure(self.calls.content((call - 1) % len(self.calls)))
        return harness.measure(self.calls.content(call), self.calls.keeps_state(call))

    def _settled(
        self, start: Callable[[], Harness], harness: Harness, seeded: Counts, found: Counts
    ) -> tuple[Harness, Counts, Counts]:
        """Take the interrupts out of the ticks of the seeded calls and of the samples.

        A spike that does not come again alone may belong to the number of its call. No interrupt
        comes at the same call after each start, so the device then makes all its calls again.
        """
        slack = _SLACK.get(harness.image.unit or harness.device.unit, _NOISY_SLACK)
        ticks = without_interrupts(
            found, lambda call: _with_total(self._measure_again(harness, call))[0], slack
        )
        usual = np.median(seeded).astype(np.int64)
        if not self.has_code:
            return harness, np.minimum(seeded, usual), ticks
        limits = SPIKE * ticks.max(axis=0)
        for _ in range(REPLAYS):
            if not ((found > limits).any() or seeded.max() > SPIKE * usual):
                break
            harness = start()
            again = self._pass(harness, repeated=WARMUP + len(seeded))
            found = np.minimum(found, _with_total(again.samples))
            seeded = np.minimum(seeded, again.seeded.ticks[WARMUP:])
        return harness, seeded, np.where(found > limits, found, ticks)

    def _check_for_leak(self, harness: Harness, first: _Pass) -> None:
        """Raise SubjectError if ever more of the heap stays in use, on inputs that come again."""
        live = np.concatenate([first.seeded.live[-1:], first.samples.live])
        changes, rises = np.flatnonzero(np.diff(live)).tolist(), np.flatnonzero(np.diff(live) > 0)
        if not len(rises):
            return
        growth = self._steady_growth(harness, changes[-_LEAK_CALLS:], int(live[-1]))
        if not growth and len(changes) > _LEAK_CALLS:
            # A buffer whose size goes up and down may have hidden a rare leak among them.
            growth = self._steady_growth(harness, changes, int(live[-1]))
        if growth:
            raise SubjectError(
                f"the heap leaks: it grew on {len(rises):,} of {len(live) - 1:,} calls, the last "
                f"of them {self.calls.name(int(rises[-1]))}, and by another {growth:,} bytes when "
                "those inputs came again. Free what is allocated."
            )

    def _steady_growth(self, harness: Harness, calls: list[int], live_bytes: int) -> int:
        """Return how much more of the heap three rounds of these calls keep, if each keeps more."""
        marks = [live_bytes]
        for _ in range(3):
            for call in calls * math.ceil(_LEAK_CALLS / len(calls)):
                costs = self._measure_again(harness, call)
            if costs.live[0] <= marks[-1]:
                return 0
            marks.append(int(costs.live[0]))
        return marks[-1] - marks[0]

    def _memory_peaks(self, harness: Harness, first: _Pass, reset: Costs) -> tuple[Peak, Peak]:
        """Return the most stack and heap that any call took, and the first call that did."""
        beside = self._beside(harness)
        found = []
        for key in ("stack", "heap"):
            peaks = [
                Peak(value=getattr(first.seeded, key).max(), at="a later call on the seeded input"),
                Peak(value=getattr(reset, key)[0], at="a reset"),
                self._peak(getattr(first.samples, key)),
                *(Peak(value=getattr(costs, key)[0], at=name) for name, costs in beside),
            ]
            found.append(max(peaks, key=lambda peak: peak.value))
        return found[0], found[1]

    def _beside(self, harness: Harness) -> list[tuple[str, Costs]]:
        """Measure the calls of the other models in the image, which share its stack and heap."""
        found = []
        for index, calls in enumerate(self.neighbours, 1):
            harness.select(index)
            for call in range(len(calls)):
                costs = harness.measure(calls.content(call), calls.keeps_state(call))
                found.append((f"{calls.name(call)} of {harness.model.name}, beside it", costs))
        if self.neighbours:
            harness.select(0)
        return found


def without_interrupts(ticks: Counts, run_again: Callable[[int], Counts], slack: float) -> Counts:
    """Return the ticks, with each column held to its slowest call that was slow every time.

    `ticks` has a row for each call. An interrupt only ever adds time, so a call's least time
    stands. One that is within `slack` of a call that has stood is not run again.
    """
    ticks, repeats = ticks.copy(), np.zeros(len(ticks), int)
    slowest = np.zeros(ticks.shape[1], np.int64)
    for column in range(ticks.shape[1]):
        for call in np.argsort(-ticks[:, column], kind="stable").tolist():
            limit = slowest[column] * (1 + slack)
            if ticks[call, column] <= limit:
                continue
            while repeats[call] < REPEATS and ticks[call, column] > limit:
                ticks[call] = np.minimum(ticks[call], run_again(call))
                repeats[call] += 1
            if ticks[call, column] > limit:
                slowest[column] = ticks[call, column]
    # A call that was not run again must not be taken for the slowest.
    return np.where(ticks > slowest, slowest - 1, ticks)


def _with_total(costs: Costs) -> Counts:
    """Return a column for the whole, and then one for each stage if there are several."""
    has_stages = costs.parts.shape[1] > 1
    return np.column_stack([costs.ticks, costs.parts]) if has_stages else costs.parts


def with_shortcut(findings: Findings, latency: Latency) -> Findings:
    """Make the time after another input the latency, and keep that of a repeated input."""
    assert findings.worst is not None
    worst = findings.worst.changed(shortcut=round(findings.latency.median))
    return replace(findings, latency=latency, worst=worst)
