"""Puts together the result that is stored and reported, and writes its baseline."""

import base64
import os
from dataclasses import dataclass

from hil.config.job import Job
from hil.config.project import Project
from hil.data.pictures import draw_input, png
from hil.devices.emulators.host import has_wheel
from hil.errors import FarmError, HilError, SetUpError, SubjectError
from hil.farm.pool import Farm, override_arguments
from hil.farm.recovery import Journal
from hil.gate.baseline import Baseline
from hil.gate.metrics import OF_THE_IMAGE, Metric
from hil.gate.verdict import Verdict
from hil.measure.dialects import Measured
from hil.store.baselines import Recording, write_baseline
from hil.store.result import Blame, Failure, Result
from hil.system.files import remove_leftovers
from hil.system.paths import baseline_path
from hil.targets.target import OWN
from hil.text import ends_of

_LARGE_PICTURES = 12
_LARGE, _SMALL = (96, 96), (49, 49)
PICTURE_BYTES = 1 << 20
"""What the pictures of one result may take in its record: about 120 photographs."""
_FAILED_LOG_BYTES = 2 << 20
"""What is kept of a failed job's log, so that floods cannot fill the disk."""


@dataclass(frozen=True)
class Gated:
    measured: Measured
    baseline: Baseline | None
    verdicts: dict[Metric, Verdict]
    recording: Recording | None = None
    """The new baseline, if one was asked for."""


def blank_result(project: Project, farm: Farm, job: Job) -> Result:
    """Return what is known of a job's result before it has run."""
    target = job.target
    regions = {x: getattr(target.board.memory, x, None) for x in sorted(OF_THE_IMAGE)}
    return Result(
        benchmark=job.benchmark.name,
        folder=os.path.relpath(job.benchmark.folder, project.root),
        board=target.board.name,
        virtual=target.virtual,
        runtime=target.runtime.name,
        arguments=_arguments(project, farm, job),
        can_diverge=job.benchmark.fits_host and has_wheel() and not target.board.is_host,
        capacity={metric: region.size for metric, region in regions.items() if region},
    )


def as_gated(result: Result, gated: Gated) -> Result:
    """Return the result with its verdicts. One that is recorded has those on its new baseline."""
    measured, recording = gated.measured, gated.recording
    is_recorded = recording is not None and not recording.refusal
    standing = recording if recording and is_recorded else gated
    result = result.changed(
        measurement=measured.measurement,
        expected=dict(measured.expected),
        baseline=standing.baseline,
        verdicts=standing.verdicts,
        recorded=is_recorded,
        changes=recording.changes if recording and is_recorded else (),
        refusal=recording.refusal if recording else "",
    )
    return _with_pictures(result, measured)


def as_failed(result: Result, error: HilError | OSError) -> Result:
    """Return the result with its failure. An OSError is this machine's, such as a full disk."""
    blames = {SubjectError: Blame.SUBJECT, FarmError: Blame.FARM, OSError: Blame.FARM}
    blame = next((blames[kind] for kind in blames if isinstance(error, kind)), Blame.INPUT)
    failure = Failure(blame=blame, message=str(error), whole_board=isinstance(error, SetUpError))
    return result.changed(failure=failure, verdicts={})


def with_journal(result: Result, journal: Journal) -> Result:
    log = bytes(journal.log)
    log = ends_of(log, _FAILED_LOG_BYTES) if result.failure else log
    if journal.elf and result.fails(strict=False):
        result = result.changed(elf=f"{journal.elf.parent.name}/{journal.elf.name}")
    return result.changed(serial_log=log, device=journal.device, steps=tuple(journal.steps))


def _with_pictures(result: Result, measured: Measured) -> Result:
    """Add what the model saw of the samples that flipped, for as many as there is room."""
    samples = {x.name: x for x in measured.dataset.samples} if measured.dataset else {}
    pictures, room = {}, PICTURE_BYTES
    for at, name in enumerate(x.name for x in result.flipped if x.name in samples):
        assert measured.image is not None
        picture = draw_input(measured.image.model, samples[name].read())
        picture.thumbnail(_LARGE if at < _LARGE_PICTURES else _SMALL)
        text = base64.b64encode(png(picture)).decode()
        if (room := room - len(text)) < 0:
            break
        pictures[name] = text
    return result.changed(pictures=pictures)


def store_baseline(project: Project, result: Result) -> Result:
    """Write the files of a result that is to be recorded. One that cannot be becomes an error."""
    folder = project.root / result.folder
    path = baseline_path(folder, result.label, result.runtime)
    # These folders are committed, so they are tidied even by a run that writes nothing there.
    remove_leftovers(folder)
    remove_leftovers(path.parent)
    if not (result.recorded and result.baseline):
        return result
    try:
        write_baseline(path, result.baseline, folder, result.expected)
    except HilError as error:
        return result.changed(recorded=False, refusal=str(error))
    return result.changed(expected={})


def _arguments(project: Project, farm: Farm, job: Job) -> tuple[str, ...]:
    target = job.target
    arguments = ["--board", target.board.name, *(["--virtual"] if target.virtual else [])]
    if target.runtime.name not in (project.default_runtime(target.board), OWN.name):
        arguments += ["--runtime", target.runtime.name]
    if target.board.flasher and not target.virtual:
        arguments += override_arguments(farm.port, farm.probe)
    arguments += [f"--hil-tag={tag}" for tag in farm.tags]
    return (*arguments, "--hil-benchmark", job.benchmark.name)
