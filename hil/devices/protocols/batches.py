"""Runs many samples cheaply: in batches, and on an emulator for each idle core."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from hil.devices.protocols.boot import boot
from hil.devices.protocols.channel import DamagingLinkError
from hil.devices.protocols.harness import Harness
from hil.system.cores import idle_cores

Outputs = tuple[bytes, ...]

FEWEST_SAMPLES = 17
"""Batches need the model to be set up again, which fewer samples do not repay."""
BATCH_BYTES = 8192
"""A damaged byte costs its whole batch, so a batch is no larger than a small picture."""
BATCH_SECONDS = 0.5
MOST_SAMPLES = 500
_SET_UP_BYTES = 16_384
"""TFLM needs more arena while it sets up. It is left this much, beyond twice what it uses."""
_START_SECONDS = 0.5
"""About what it costs to start one more emulator."""


class _Queue:
    """The samples that no device has taken yet, and the outputs of those that are done."""

    def __init__(self, reads: Sequence[Callable[[], bytes]]) -> None:
        self.reads = reads
        self.outputs: dict[int, Outputs] = {}
        self._left, self._lock = range(len(reads)), threading.Lock()

    def take(self, count: int) -> range:
        with self._lock:
            taken, self._left = self._left[:count], self._left[count:]
        return taken

    def infer(self, harness: Harness, at: int) -> None:
        self.outputs[at] = tuple(harness.infer_bytes(self.reads[at](), at))

    def infer_batch(self, harness: Harness, taken: range) -> None:
        outputs = harness.infer_batch([self.reads[at]() for at in taken], taken[0])
        self.outputs.update(zip(taken, outputs, strict=True))


def infer_all(
    harness: Harness, reads: Sequence[Callable[[], bytes]], show: Callable[[int, int], None]
) -> list[Outputs]:
    """Return the outputs for each input. The harness takes no other input until its next `init`."""
    queue, start = _Queue(reads), time.perf_counter()
    queue.infer(harness, *queue.take(1))
    seconds = time.perf_counter() - start
    # The emulators stop first, so that no thread is left waiting for one.
    with ThreadPoolExecutor(os.cpu_count()) as threads, contextlib.ExitStack() as held:
        others = _more_emulators(harness, seconds * len(reads), held)
        works = [threads.submit(_work, other, queue, seconds, None) for other in others]
        _work(harness, queue, seconds, show)
        for other, work in zip(others, works, strict=True):
            error = work.exception()
            harness.log += b"\n" + other.log
            if error:
                raise error
    return [queue.outputs[at] for at in range(len(reads))]


def _more_emulators(harness: Harness, seconds: float, held: contextlib.ExitStack) -> list[Harness]:
    """Start as many as there are idle cores, and as so many seconds of work repay."""
    worth = int(math.sqrt(seconds / _START_SECONDS))
    if worth < 2 or harness.device.sibling() is None:
        return []
    others = []
    for _ in range(min(worth, idle_cores()) - 1):
        device = harness.device.sibling()
        assert device is not None
        others.append(other := boot(held.enter_context(device), harness.image, harness.timeout))
        other.run(warmup=1, count=0)
        # Only its samples go into the measurement's log.
        other.forget()
    return others


def _work(
    harness: Harness, queue: _Queue, seconds: float, show: Callable[[int, int], None] | None
) -> None:
    """Take samples until none is left. After a failure, leave none for the other devices."""
    try:
        most = _reserve(harness, len(queue.reads), seconds)
        size = min(most, max(round(BATCH_SECONDS / seconds), 1))
        while taken := queue.take(size or 1):
            if show:
                show(len(queue.outputs), len(queue.reads))
            if not most:
                queue.infer(harness, *taken)
                continue
            retries, start = harness.retries, time.perf_counter()
            try:
                queue.infer_batch(harness, taken)
            except DamagingLinkError:
                if len(taken) == 1:
                    raise
                for at in taken:
                    queue.infer_batch(harness, range(at, at + 1))
            if harness.retries > retries:
                most = max(len(taken) // 2, 1)
            is_quick = time.perf_counter() - start < BATCH_SECONDS
            size = min(most, 2 * size if is_quick else size)
    except BaseException:
        queue.take(len(queue.reads))
        raise


def _reserve(harness: Harness, count: int, seconds: float) -> int:
    """Make room for batches, and return how many samples one can hold. 0 means no batches."""
    model, (used, capacity) = harness.image.model, harness.arena
    each = model.input_bytes + sum(tensor.nbytes for tensor in model.outputs)
    size = min(min(capacity - 2 * used - _SET_UP_BYTES, BATCH_BYTES) // each, MOST_SAMPLES)
    is_worth_it = size > 1 and count >= FEWEST_SAMPLES and seconds < BATCH_SECONDS / 2
    return size if is_worth_it and harness.reserve(size * each) else 0
