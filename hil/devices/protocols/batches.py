"""Runs many samples cheaply: in batches, and on an emulator for each idle core."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from hil.devices.device import Device
from hil.devices.protocols.boot import boot
from hil.devices.protocols.channel import DamagingLinkError
from hil.devices.protocols.costs import COST_BYTES, Costs, joined
from hil.devices.protocols.harness import Harness
from hil.devices.protocols.harness_errors import StateLostError
from hil.errors import SubjectError
from hil.logs.records import split_evenly
from hil.system.cores import idle_cores

Outputs = tuple[bytes, ...]

FEWEST_SAMPLES = 17
"""Batches need the model to be set up again, which fewer samples do not repay."""
BATCH_BYTES = 8192
"""A damaged byte costs its whole batch, so a batch is no larger than a small picture."""
BATCH_SECONDS = 0.5
_MAILBOX_SCALE = 4
"""A mailbox damages nothing and costs much for each exchange, so its batches are larger."""
MOST_SAMPLES = 500
RECORDING_ATTEMPTS = 3
_GAP_BYTES = 16
"""Room between a batch's inputs and its outputs, for what a damaged command adds."""
_SET_UP_BYTES = 16_384
"""TFLM needs more arena while it sets up. It is left this much, beyond twice what it uses."""


class _Queue:
    """The samples that no device has taken yet, and the outputs of those that are done."""

    def __init__(self, reads: Sequence[Callable[[], bytes]]) -> None:
        self.reads = reads
        self.outputs: dict[int, Outputs] = {}
        self.costs: dict[int, Costs] = {}
        """Those of the samples that were taken together, by the first of them."""
        self._left, self._lock = range(len(reads)), threading.Lock()

    def take(self, count: int) -> range:
        with self._lock:
            taken, self._left = self._left[:count], self._left[count:]
        return taken


def infer_all(
    harness: Harness,
    reads: Sequence[Callable[[], bytes]],
    show: Callable[[int, int], None],
    keep_state: bool = False,
) -> list[Outputs]:
    """Return each sample's outputs. The harness may take no single input until its `release`.

    A sample that is a recording has many inputs, and its outputs are theirs, one after another.
    With `keep_state`, the model is reset only at the start of each.
    """
    return measure_all(harness, reads, show, keep_state)[0]


def measure_all(
    harness: Harness,
    reads: Sequence[Callable[[], bytes]],
    show: Callable[[int, int], None],
    keep_state: bool = False,
    *,
    in_order: bool = False,
    blame: Callable[[range], None] = lambda samples: None,
) -> tuple[list[Outputs], Costs]:
    """Do as `infer_all`, and also return the cost of each inference.

    With `in_order`, one device makes the same calls in the same order however quick it is. That is
    for code whose cost may depend on the calls before. If the subject fails, `blame` is told
    which samples it was given last.
    """
    queue, size = _Queue(reads), harness.image.model.input_bytes
    inferences = sum(len(read()) // size for read in reads) if size else len(reads)
    has_recordings, start = inferences > len(reads), time.perf_counter()
    with _blaming(blame, range(1)):
        first = tuple(harness.infer_bytes(reads[0]()[:size]))
    seconds = time.perf_counter() - start
    if not has_recordings:
        queue.outputs[queue.take(1)[0]] = first
        queue.costs[0] = harness.costs
    is_quick = in_order or seconds < _scale(harness) * BATCH_SECONDS / 2
    wants_batches = inferences >= FEWEST_SAMPLES and is_quick

    def work(own: Harness, show: Callable[[int, int], None] = lambda done, total: None) -> None:
        """Take samples until none is left. After a failure, leave none for the other devices."""
        try:
            sender = _Sender(own, seconds, wants_batches, keep_state)
            while taken := queue.take(1 if has_recordings else sender.size):
                show(len(queue.outputs), len(reads))
                contents = [reads[at]() for at in taken]
                send = sender.send_recording if has_recordings else sender.send_samples
                with _blaming(blame, taken):
                    queue.outputs.update(zip(taken, send(contents, taken[0]), strict=True))
                queue.costs[taken[0]] = joined(sender.costs)
        except BaseException:
            queue.take(len(reads))
            raise

    def help_with(device: Device, log: bytearray) -> None:
        other = boot(device, harness.image, harness.timeout, log)
        other.parts = harness.parts
        other.run(warmup=1, count=0)
        # Only its samples go into the measurement's log.
        other.forget()
        work(other)

    # The emulators stop first, so that no thread is left waiting for one.
    with ThreadPoolExecutor(os.cpu_count()) as threads, contextlib.ExitStack() as held:
        most = 1 if in_order else len(reads)
        others = _more_emulators(harness, seconds * inferences, most, held)
        logs = [bytearray() for _ in others]
        works = [threads.submit(help_with, *pair) for pair in zip(others, logs, strict=True)]
        work(harness, show)
        for log, error in zip(logs, (work.exception() for work in works), strict=True):
            harness.log += b"\n" + log
            if error:
                raise error
    outputs = [queue.outputs[at] for at in range(len(reads))]
    return outputs, joined([queue.costs[at] for at in sorted(queue.costs)])


@contextlib.contextmanager
def _blaming(blame: Callable[[range], None], samples: range) -> Iterator[None]:
    try:
        yield
    except SubjectError:
        blame(samples)
        raise


def _scale(harness: Harness) -> int:
    """Return how many times the usual bytes and seconds a batch may take on this device."""
    # A mailbox passes no sign of life on during a batch, which can take twice what it was meant to.
    has_time = harness.timeout > 4 * _MAILBOX_SCALE * BATCH_SECONDS
    return _MAILBOX_SCALE if harness.device.mailbox and has_time else 1


def _more_emulators(
    harness: Harness, seconds: float, most: int, held: contextlib.ExitStack
) -> list[Device]:
    """Start as many as there are idle cores, and as so many seconds of work repay."""
    first = harness.device
    ready = first.ready_siblings() if seconds > BATCH_SECONDS else 0
    worth = int(math.sqrt(seconds / first.start_seconds)) - 1
    count = ready
    if worth > ready and first.sibling():
        count = max(min(worth, idle_cores() - 1), ready)
    siblings = (first.sibling() for _ in range(min(count, most - 1)))
    return [held.enter_context(device) for device in siblings if device]


class _Sender:
    """Sends one device its inputs, in batches that suit its memory, its speed and its link."""

    def __init__(self, harness: Harness, seconds: float, is_wanted: bool, keep_state: bool) -> None:
        model, (used, capacity) = harness.image.model, harness.arena
        each = model.input_bytes + sum(tensor.nbytes for tensor in model.sent)
        kept = each + harness.parts * COST_BYTES
        free = capacity - 2 * (harness.heap_bytes + harness.temporary_bytes + used) - _SET_UP_BYTES
        most = min(free // kept, _scale(harness) * BATCH_BYTES // each, MOST_SAMPLES)
        self._seconds = _scale(harness) * BATCH_SECONDS
        self._harness, self._keep_state = harness, keep_state
        self._has_batches = is_wanted and most > 1 and harness.reserve(most * kept + _GAP_BYTES)
        self.costs: list[Costs] = []
        """Those of the samples or the recording that it sent last."""
        self._most = most if self._has_batches else 1
        self.size = min(self._most, max(round(self._seconds / seconds), 1))
        """How many inputs the next batch is to have."""

    def send_samples(self, contents: Sequence[bytes], first: int) -> list[Outputs]:
        self.costs = []
        try:
            return self._send(contents, first)
        except DamagingLinkError:
            if len(contents) == 1:
                raise
            self.size = self._most = 1
            return [self._send([content], at)[0] for at, content in enumerate(contents, first)]

    def send_recording(self, contents: Sequence[bytes], sample: int) -> list[Outputs]:
        """Start the recording again whenever the model's state is in doubt."""
        size = self._harness.image.model.input_bytes
        inputs = split_evenly(contents[0], len(contents[0]) // size)
        outputs: list[Outputs] = []
        self.costs, attempts = [], 1
        while batch := inputs[len(outputs) : len(outputs) + self.size]:
            try:
                place = {"step": len(outputs), "keep_state": int(self._keep_state)}
                outputs += self._send(batch, sample, **place)
            except (StateLostError, DamagingLinkError):
                if attempts == RECORDING_ATTEMPTS:
                    raise
                self.size = self._most = 1
                outputs, self.costs, attempts = [], [], attempts + 1
        return [tuple(map(b"".join, zip(*outputs, strict=True)))]

    def _send(self, contents: Sequence[bytes], first: int, **place: int) -> list[Outputs]:
        harness = self._harness
        if not self._has_batches:
            keep_state = self._keep_state and bool(place.get("step"))
            single = tuple(harness.infer_bytes(contents[0], first, keep_state))
            self.costs.append(harness.costs)
            return [single]
        retries, start = harness.retries, time.perf_counter()
        outputs = harness.infer_batch(contents, first, **place)
        self.costs.append(harness.costs)
        if harness.retries > retries:
            self._most = max(self.size // 2, 1)
        is_quick = time.perf_counter() - start < self._seconds
        self.size = min(self._most, 2 * self.size if is_quick else self.size)
        return outputs
