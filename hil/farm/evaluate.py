"""Measuring a job, judging it, and on request making it the baseline."""

import base64
import os
from typing import Any

from hil.build import fork
from hil.device.host import has_wheel
from hil.errors import FarmError, HilError, InputError, SetUpError, SubjectError
from hil.farm.devices import Farm, override_arguments
from hil.farm.job import Job
from hil.farm.measure import Measured, measure
from hil.farm.recovery import Journal
from hil.gate.verdict import Metric, Status
from hil.measurement import Measurement
from hil.paths import asset_folder
from hil.progress import Progress, silent
from hil.project import Project
from hil.runtimes import OWN
from hil.store.baselines import (
    add_expected,
    baseline_path,
    baseline_to_replace,
    read_baseline,
    replacement,
)
from hil.store.result import Blame, Failure, Result
from hil.store.stored import write_stored
from hil.text import ends_of
from hil.workload.drawing import draw_input, png

MAX_PICTURES = 12
_PICTURE_SIZE = (96, 96)
_FAILED_LOG_BYTES = 2 << 20
"""What is kept of a failed job's log, so that floods cannot fill the disk."""


def evaluate(
    project: Project, farm: Farm, job: Job, progress: Progress = silent, *, update: bool = False
) -> Result:
    """What goes wrong is not raised but kept in the result, with the serial log so far.

    With `update`, the result says whether it is recorded, and `store_baseline` makes that true.
    """
    journal = Journal()
    found: dict[str, Any] = {}
    measured = None
    try:
        measured = _evaluate(farm, job, progress, update, journal, found)
    except (HilError, OSError) as error:
        found |= {"failure": _failure(error), "verdicts": {}}
    log = bytes(journal.log)
    memory = job.target.board.memory
    regions = {Metric.FLASH: memory.flash, Metric.RAM: memory.ram} if memory else {}
    result = Result(
        benchmark=job.benchmark.name,
        folder=os.path.relpath(job.benchmark.folder, project.root),
        board=job.target.board.name,
        virtual=job.target.virtual,
        runtime=job.target.runtime.name,
        arguments=_arguments(project, farm, job),
        capacity={metric: region.size for metric, region in regions.items() if region},
        serial_log=log if measured else ends_of(log, _FAILED_LOG_BYTES),
        device=journal.device,
        steps=tuple(journal.steps),
        **found,
    )
    return result.model_copy(update={"pictures": _pictures(result, measured)})


def store_baseline(project: Project, result: Result) -> Result:
    """Write the files of a result that is to be recorded. One that cannot be becomes an error."""
    if not (result.recorded and result.baseline and result.measurement):
        return result
    folder = project.root / result.folder
    try:
        if result.expected:
            add_expected(folder, result.measurement.provenance["model"], result.expected)
        write_stored(baseline_path(folder, result.label, result.runtime), result.baseline)
    except HilError as error:
        return result.model_copy(update={"recorded": False, "refusal": str(error)})
    return result.model_copy(update={"expected": {}})


def _evaluate(
    farm: Farm, job: Job, progress: Progress, update: bool, journal: Journal, found: dict[str, Any]
) -> Measured:
    """Fills `found` with the result's fields as they become known."""
    if job.benchmark.needs_fetching:
        raise InputError(f"its model is not in {asset_folder()}. Run `hil fetch`.")
    path = job.baseline_path
    baseline = found["baseline"] = baseline_to_replace(path) if update else read_baseline(path)

    def regressions(measurement: Measurement) -> set[Metric]:
        verdicts = job.judge(measurement, None if update else baseline)
        return {metric for metric in verdicts if verdicts[metric].status is Status.REGRESSED}

    trust_stored = not (update and has_wheel())
    measured = measure(
        farm, job, progress, journal, trust_stored=trust_stored, regressions=regressions
    )
    measurement = measured.measurement
    if baseline and measured.image:
        sides = baseline.provenance, measurement.provenance
        histories = dict(fork.histories(measured.image.repositories, job.target.root, *sides))
        measurement = measurement.model_copy(update={"histories": histories})
    found |= {"measurement": measurement, "expected": measured.expected}
    found["verdicts"] = job.judge(measurement, baseline)
    if update:
        accepted, changes = replacement(path, baseline, measurement)
        verdicts = job.judge(measurement, accepted)
        if reasons := [v.summary for v in verdicts.values() if not v.can_be_accepted]:
            found["refusal"] = "; ".join(reasons)
        else:
            found |= {
                "recorded": True,
                "baseline": accepted,
                "verdicts": verdicts,
                "changes": changes,
            }
    return measured


def _failure(error: HilError | OSError) -> Failure:
    """An OSError that comes this far is this machine's, such as a full disk."""
    blames = {SubjectError: Blame.SUBJECT, FarmError: Blame.FARM, OSError: Blame.FARM}
    blame = next((blames[kind] for kind in blames if isinstance(error, kind)), Blame.INPUT)
    return Failure(blame=blame, message=str(error), whole_board=isinstance(error, SetUpError))


def _pictures(result: Result, measured: Measured | None) -> dict[str, str]:
    names = {sample.name for sample in result.flipped[:MAX_PICTURES]}
    if not (names and measured and measured.model and measured.dataset):
        return {}
    pictures = {}
    for sample in (sample for sample in measured.dataset.samples if sample.name in names):
        picture = draw_input(measured.model, sample.read())
        picture.thumbnail(_PICTURE_SIZE)
        pictures[sample.name] = base64.b64encode(png(picture)).decode()
    return pictures


def _arguments(project: Project, farm: Farm, job: Job) -> tuple[str, ...]:
    target = job.target
    arguments = ["--board", target.board.name, *(["--virtual"] if target.virtual else [])]
    if target.runtime.name not in (project.default_runtime(target.board), OWN.name):
        arguments += ["--runtime", target.runtime.name]
    if target.board.flasher and not target.virtual:
        arguments += override_arguments(farm.port, farm.probe)
    arguments += [f"--hil-tag={tag}" for tag in farm.tags]
    return (*arguments, "--hil-benchmark", job.benchmark.name)
