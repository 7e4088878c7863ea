"""A benchmark's stored files: its baselines, and the digests of its expected outputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from hil.errors import InputError
from hil.gate.baseline import Baseline
from hil.gate.review import Change, review
from hil.measurement import Measurement
from hil.schema import Schema
from hil.store.stored import NewerFormatError, read_stored, write_stored

EXPECTED_NAME = "expected.json"


class Expected(Schema):
    """What the host reference gave, for machines that have no tflite-micro wheel."""

    format: Literal[1] = 1
    model: str
    outputs: dict[str, str]
    """The digest of the outputs, by the digest of the inputs."""


def read_baseline(path: Path) -> Baseline | None:
    return read_stored(path, Baseline) if path.exists() else None


def baseline_to_replace(path: Path) -> Baseline | None:
    """Read a baseline that is to be replaced. It may be damaged, but not from a later release."""
    try:
        return read_baseline(path)
    except NewerFormatError:
        raise
    except InputError:
        return None


def replacement(
    path: Path, previous: Baseline | None, measurement: Measurement
) -> tuple[Baseline, tuple[Change, ...]]:
    """Return the new baseline for `path`, and what it changes. `previous` is what could be read."""
    changes = review(previous, measurement)
    if previous is None and path.exists():
        if measurement.is_subset:
            raise InputError(
                f"{path}: damaged, so an update on a subset would lose its other samples. "
                "Mend the file or remove it."
            )
        remark = "NOT COMPARED, because the old file could not be read"
        lost = Change(
            name="baseline", before="damaged", after="new", remark=remark, is_worrying=True
        )
        changes = (lost, *changes)
    return Baseline.of(measurement, previous), changes


def read_expected(benchmark: Path, model_digest: str) -> dict[str, str]:
    path = benchmark / EXPECTED_NAME
    stored = read_stored(path, Expected) if path.exists() else None
    return stored.outputs if stored and stored.model == model_digest else {}


def add_expected(benchmark: Path, model_digest: str, outputs: Mapping[str, str]) -> None:
    known = read_expected(benchmark, model_digest)
    if not outputs.items() <= known.items():
        merged = Expected(model=model_digest, outputs={**known, **outputs})
        write_stored(benchmark / EXPECTED_NAME, merged)
