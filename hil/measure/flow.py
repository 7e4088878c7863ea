"""The flow from a job to its verdicts. Every kind of subject takes it, and it only calls down."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from hil.config.job import Job, Purpose, check_reserve
from hil.config.project import Project
from hil.data.assets import check_fetched
from hil.devices.links.link import SAFE_BAUD
from hil.devices.protocols.channel import DamagingLinkError
from hil.errors import HilError
from hil.farm.pool import Farm
from hil.farm.recovery import Errand, Journal, Remedy
from hil.gate.baseline import Baseline
from hil.gate.judge import confirm, regressions
from hil.images import fork
from hil.images.sources import source_paths
from hil.measure import metered, results
from hil.measure.dialects import Measured, Prepared, Raw, T, prepare
from hil.measure.estimating import with_estimate
from hil.measure.profiling import with_functions
from hil.measure.subjects import Subject
from hil.measure.subjects.table import subject_of
from hil.store.baselines import Recording, baseline_to_replace, read_baseline
from hil.store.result import Result
from hil.system.progress import Progress, silent
from hil.text import as_clause, with_paths


def evaluate(
    project: Project, farm: Farm, job: Job, progress: Progress = silent, *, update: bool = False
) -> Result:
    """Gate a job, and return what a run keeps of it. What goes wrong is in that, and not raised.

    With `update`, the result says whether it is recorded, and `store_baseline` makes that true.
    """
    job = replace(job, purpose=Purpose.RECORD if update else Purpose.JUDGE)
    result, journal = results.blank_result(project, farm, job), Journal()
    try:
        check_fetched(job.benchmark)
        result = results.as_gated(result, gate(farm, job, progress, journal))
    except (HilError, OSError) as error:
        result = results.as_failed(result, error)
    return results.with_journal(result, journal)


def gate(farm: Farm, job: Job, progress: Progress, journal: Journal) -> results.Gated:
    """Measure a job and judge it against its baseline, or raise HilError."""
    if job.purpose is Purpose.RECORD:
        baseline = baseline_to_replace(job.baseline_path)
    else:
        baseline = read_baseline(job.baseline_path)
    measured = measure(farm, job, progress, journal, baseline)
    if measured.image:
        fork.check_is_rebuilt(measured.image, job.target, baseline.provenance if baseline else {})
    measured = _with_histories(job, measured, baseline)
    measured = with_functions(farm, job, measured, baseline, journal, progress)
    verdicts, recording = job.judge(measured.measurement, baseline), None
    if job.purpose is Purpose.RECORD:
        recording = Recording.of(job.baseline_path, baseline, measured.measurement, job.limits)
    return results.Gated(measured, baseline, verdicts, recording)


def measure(
    farm: Farm,
    job: Job,
    progress: Progress = silent,
    journal: Journal | None = None,
    baseline: Baseline | None = None,
) -> Measured:
    """Measure a job, or raise HilError. On silicon, a regression is measured a second time."""
    journal = journal or Journal()
    with _naming_the_users_paths(job):
        subject = subject_of(job, progress)
        subject.check(farm)
        prepared, raw = _run(farm, subject, journal, metered.preferred_device(job, baseline))
        measured = metered.with_device(farm, job, prepared.analyse(raw), journal.device)
        sizes = measured.measurement.flash_bytes, measured.measurement.ram_bytes
        check_reserve(job.target.board, job.tuning.reserve, *sizes)
        is_noisy = raw.unit.is_of_silicon or measured.measurement.energy is not None
        if is_noisy and job.purpose is not Purpose.MEASURE and prepared.raw is None:
            held_to = None if job.purpose is Purpose.RECORD else baseline
            measured = _confirmed(farm, prepared, measured, held_to, journal, progress)
        with_life = measured.measurement.with_battery(job.tuning.battery)
        measured = with_estimate(job, replace(measured, measurement=with_life), progress)
        return _with_wrong_layer(farm, measured, journal, progress)


def ask(farm: Farm, journal: Journal, progress: Progress, errand: Errand[T]) -> T:
    """Put a question to an image before it is measured."""
    progress("starting")
    answer = farm.run(errand, journal, progress)
    # The log of a measurement is that of one start.
    journal.log.clear()
    return answer


def _run(farm: Farm, subject: Subject, journal: Journal, preferred: str) -> tuple[Prepared, Raw]:
    """Prepare and run a subject, at a lower rate if the board's link fails at its own.

    If a device is preferred and in service, the job waits for that one.
    """

    def attempt(subject: Subject) -> tuple[Prepared, Raw]:
        prepared = prepare(subject, partial(ask, farm, journal, subject.progress))
        journal.elf = prepared.firmware.elf
        if raw := prepared.raw:
            return prepared, raw
        journal.device = preferred or journal.device
        return prepared, farm.run(prepared, journal, subject.progress)

    board = subject.job.target.board
    if board.name not in farm.slowed:
        try:
            return attempt(subject)
        except DamagingLinkError:
            if not board.flasher or board.baud <= SAFE_BAUD:
                raise
    slower = subject.at_baud(SAFE_BAUD)
    if slower is not subject:
        journal.steps.append(
            f"the serial link fails at {board.baud:,} baud, so this run uses {SAFE_BAUD:,}. "
            "To start there, set `baud` in the board's board.toml."
        )
    outcome = attempt(slower)
    farm.slowed.add(board.name)
    return outcome


def _confirmed(
    farm: Farm,
    prepared: Prepared,
    first: Measured,
    baseline: Baseline | None,
    journal: Journal,
    progress: Progress,
) -> Measured:
    """Measure again after a reset if anything has regressed, and return what stands."""
    regressed = regressions(prepared.job.judge(first.measurement, baseline))
    if not regressed:
        return first
    raw = farm.run(prepared, journal, progress, Remedy.RESET)
    second = metered.with_device(farm, prepared.job, prepared.analyse(raw), journal.device)
    still = regressions(prepared.job.judge(second.measurement, baseline))
    stands, note = confirm((first.measurement, regressed), (second.measurement, still))
    journal.steps.append(note)
    is_first = stands.latency is first.measurement.latency
    return replace(first if is_first else second, measurement=stands)


def _with_wrong_layer(
    farm: Farm, measured: Measured, journal: Journal, progress: Progress
) -> Measured:
    """Name the layer where outputs go wrong. They stay wrong even if that cannot be found."""
    if measured.trace is None:
        return measured
    try:
        place = farm.run(measured.trace, journal, progress)
    except HilError as error:
        place = f"no layer can be named, because {as_clause(error)}"
    notes = tuple(filter(None, (place, *measured.measurement.reference_notes)))
    return measured.adding(reference_notes=notes)


def _with_histories(job: Job, measured: Measured, baseline: Baseline | None) -> Measured:
    """Add the commits that an engine's source has had since the baseline."""
    if not (baseline and measured.image):
        return measured
    sides = baseline.provenance, measured.measurement.provenance
    histories = fork.histories(measured.image.repositories, job.target.root, *sides)
    return measured.adding(histories=dict(histories))


@contextlib.contextmanager
def _naming_the_users_paths(job: Job) -> Iterator[None]:
    try:
        yield
    except HilError as error:
        error.args = (with_paths(str(error), source_paths(job.target)),)
        raise
