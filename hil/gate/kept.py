"""Outputs that have no reference, which the baseline keeps in the place of one."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from hil.gate.limits import EXACT, FLOAT_OUTPUTS, Tolerance, Tolerances
from hil.measurement import Measurement
from hil.text import digest

MAX_VALUES = 256
"""A larger output is kept as a digest, and must then be the same to the bit."""


class Difference(NamedTuple):
    sample: str
    what: str | None
    """How an output differs, or None if the baseline does not have it."""


def kept_key(input_digest: str, stage: str, index: int) -> str:
    return f"{input_digest} {stage}/{index}"


def kept_form(values: npt.NDArray[Any]) -> str:
    if values.size > MAX_VALUES:
        return f"#{digest(values.tobytes())}"
    return " ".join(map(str, (values if values.dtype.kind == "f" else values * 1).ravel()))


def _difference(now: str, before: str, given: Tolerance | None) -> str:
    if now == before:
        return ""
    try:
        got, want = (np.array(side.split(), float) for side in (now, before))
    except ValueError:
        return " has changed"
    if got.size != want.size:
        return f" has {got.size:,} values, not {want.size:,}"
    is_float = not all(word.lstrip("-").isdecimal() for word in now.split())
    limit = given or (FLOAT_OUTPUTS if is_float else EXACT)
    close = np.isclose(got, want, limit.relative, limit.absolute, equal_nan=True)
    at = int(close.argmin())
    return "" if close.all() else f"[{at}] is {now.split()[at]}, not {before.split()[at]}"


def differences(
    measurement: Measurement, stored: Mapping[str, str], tolerances: Tolerances
) -> Iterator[Difference]:
    """Yield each output that is not as the baseline has it."""
    names = {sample.input_digest: sample.name for sample in reversed(measurement.samples)}
    last = measurement.stages[-1].name if measurement.stages else ""
    for key, now in measurement.kept_outputs.items():
        input_digest, _, place = key.partition(" ")
        stage, _, index = place.rpartition("/")
        name = names.get(input_digest, input_digest)
        given = tolerances.outputs_of(stage, stage == last)
        if key not in stored:
            yield Difference(name, None)
        elif what := _difference(now, stored[key], given):
            yield Difference(
                name, f"{f'stage {stage}: ' * bool(stage)}{name}: output {index}{what}"
            )
