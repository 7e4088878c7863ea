"""Runs samples over a protocol in which a digit of an input can turn into another unseen."""

from collections.abc import Sequence

import numpy as np

from hil.config.job import Job, Purpose
from hil.data.dataset import Sample
from hil.devices.protocols.mlperf import ATTEMPTS, Dut
from hil.errors import SubjectError
from hil.gate.held import Held, kept_form, kept_key
from hil.gate.limits import EXACT
from hil.measure.dialects.mlperf.task import TaskData
from hil.store.baselines import baseline_to_replace
from hil.text import digest

Results = list[str]
"""What the firmware prints for one input."""


class SampleRunner:
    """Proves each input, unless its results are the baseline's, which shows that no harm was done.

    Reading an input back takes longer than sending it, so a night with no change is spared that.
    """

    def __init__(self, job: Job, data: TaskData, dut: Dut) -> None:
        self._data, self._dut = data, dut
        self._count = data.model.outputs[0].size
        self._limit = job.tuning.tolerance.outputs_of("", True) or EXACT
        is_gated = job.purpose is not Purpose.MEASURE
        baseline = baseline_to_replace(job.baseline_path) if is_gated else None
        self._kept = baseline.kept_outputs if baseline else {}
        self._held = baseline.held_outputs if baseline else {}

    def run(self, sample: Sample) -> list[Results]:
        """Return the results of each input that a sample holds."""
        content = sample.read()
        inputs, key = self._data.cut(content), kept_key(digest(content, b""), "", 0)
        if key not in self._kept and key not in self._held:
            return [self._proved(sample, x) for x in inputs]
        results = [self._dut.results_of(x, self._count, read_back=False) for x in inputs]
        if self._is_as_before(key, results):
            return results
        results = [self._proved(sample, x) for x in inputs]
        if not self._is_as_before(key, results):
            # The firmware has changed, so the other samples would only be sent twice.
            self._kept = self._held = {}
        return results

    def check_repeats(self, sample: Sample, first: Results) -> None:
        """Raise SubjectError if a sample's first input now gives other results than it did."""
        again = self._proved(sample, self._data.cut(sample.read())[0])
        if not self._agree(first, again):
            raise _unrepeatable(sample, first, again)

    def _is_as_before(self, key: str, results: Sequence[Results]) -> bool:
        tensor, output = self._data.model.outputs[0], self._data.output(results)
        if key in self._kept:
            return self._kept[key] == kept_form(tensor.steps(output))
        now = Held.of(np.frombuffer(output, tensor.dtype), "", False, None)
        return Held.parse(self._held[key]).digest == now.digest

    def _proved(self, sample: Sample, content: bytes) -> Results:
        """Run an input once if the firmware can show damage, or else until two runs agree."""
        seen = [self._dut.results_of(content, self._count)]
        if self._dut.shows_damage:
            return seen[0]
        while len(seen) < ATTEMPTS:
            again = self._dut.results_of(content, self._count)
            if any(self._agree(earlier, again) for earlier in seen):
                return again
            seen.append(again)
        raise _unrepeatable(sample, *seen[-2:])

    def _agree(self, first: Results, again: Results) -> bool:
        sides = np.array(first, float), np.array(again, float)
        return np.allclose(*sides, self._limit.relative, self._limit.absolute, equal_nan=True)


def _unrepeatable(sample: Sample, first: Results, again: Results) -> SubjectError:
    return SubjectError(
        f"the firmware gives other results for {sample.name} when it gets it again: "
        f"[{', '.join(first)}], and then [{', '.join(again)}]. Clear its state in th_load_tensor, "
        "or allow for that with `outputs` under [tolerance]."
    )
