"""Runs the models. Boards with the same core share one build and one run."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.pool import ThreadPool

from hil.config.job import Job
from hil.engines.table import TFLM, engine_of
from hil.errors import DoesNotFitError, FarmError, HilError, SubjectError
from hil.estimate.candidates import FEW_SAMPLES, Seat, Subject, told_of
from hil.estimate.choice import Choice, Quality, UnderTflm, measured_shortfall, under_tflm
from hil.estimate.espressif import lack_of_sdk, psram_advice, with_arena_in_psram
from hil.estimate.kernels import untuned_share
from hil.farm.pool import Farm
from hil.gate.outputs import judge_outputs
from hil.gate.verdict import Status
from hil.measure.dialects import Measured
from hil.measure.estimating import corrected
from hil.measure.flow import measure
from hil.measurement import Estimate, Measurement
from hil.system.progress import Progress
from hil.targets.target import Target
from hil.tracing.estimators import estimates, lack_of

_BOARD_PLACEHOLDER = "{board}"


@dataclass
class Run:
    """One model on one emulator, for all the boards that it stands in for."""

    subject: Subject
    target: Target
    seats: list[Seat] = field(default_factory=list)
    samples: int | None = None
    lender: "Run | None" = None
    """The run whose scores it takes if their outputs agree. It then runs only a few samples."""
    measurement: Measurement | None = None
    estimates: dict[str, Estimate] = field(default_factory=dict)
    untuned_share: float = 0
    needs_psram: bool = False
    error: HilError | None = None

    @property
    def job(self) -> Job:
        samples = FEW_SAMPLES if self.lender else self.samples
        return Job(self.subject.benchmark, self.target, samples)

    def _measure(self, progress: Progress) -> Measured:
        # A farm with no inventory has only emulators, so no device on a cable is touched.
        with Farm() as farm:
            return measure(farm, self.job, progress)

    def _measure_where_it_fits(self, progress: Progress) -> Measured:
        """Try the arena in PSRAM if the model fails without. If that fails too, it was no cure."""
        try:
            return self._measure(progress)
        except SubjectError as error:
            if (roomier := with_arena_in_psram(self.target)) is None:
                raise
            try:
                measured = replace(self, target=roomier)._measure(progress)
            except SubjectError:
                raise error from None
        self.target, self.needs_psram = roomier, True
        return measured

    def start(self, progress: Progress) -> None:
        boards = [x.board for x in self.seats if not lack_of(x.board, self.job.target.runtime)]
        try:
            measured = self._measure_where_it_fits(progress)
            job = self.job
            self.measurement, image = measured.measurement, measured.image
            if self.measurement.is_only_compiled:
                return
            assert image is not None
            self.untuned_share = untuned_share(image, job.target, measured.measurement)
            if not boards:
                return
            progress("tracing")
            found = estimates(image, job.target, boards, job.benchmark.definition.timeout)
            for board, estimate in zip(boards, found, strict=True):
                self.estimates[board.name] = corrected(estimate, image, board, job)
        except HilError as error:
            self.error = error

    def finish(self, progress: Progress) -> None:
        """Run all the samples after all, unless the lender's outputs are the same bit for bit."""
        if not (self.lender and self.measurement):
            return
        theirs = _outputs(self.lender.measurement) if self.lender.measurement else {}
        if not _outputs(self.measurement).items() <= theirs.items():
            self.lender = None
            try:
                self.measurement = self._measure(progress).measurement
            except HilError as error:
                self.measurement, self.error = None, error

    @property
    def scored(self) -> Measurement | None:
        """Return the measurement that has all the samples."""
        return self.lender.measurement if self.lender and self.measurement else self.measurement


def _outputs(measurement: Measurement) -> dict[str, tuple[bytes, ...]]:
    inputs = (sample.input_digest for sample in measurement.samples)
    return dict(zip(inputs, measurement.outputs, strict=True))


def plan_runs(subject: Subject, places: Sequence[Seat], samples: int | None) -> list[Run]:
    runs: dict[object, Run] = {}
    for seat in places:
        if (target := seat.target) is None:
            continue
        if subject.mentions(_BOARD_PLACEHOLDER):
            target = replace(target, board=target.board.changed(name=seat.board.name))
        key = target.board.model_dump_json(), seat.runtime
        runs.setdefault(key, Run(subject, target, samples=samples)).seats.append(seat)
    if runs and subject.is_exact:
        # QEMU is quicker than a twin, and a core with an FPU has the quicker instructions too.
        lender, *others = sorted(
            runs.values(),
            key=lambda run: (run.seats[0].is_on_npu, run.target.virtual, not run.target.board.fpu),
        )
        for run in others:
            run.lender = lender
    return list(runs.values())


def _in_parallel(
    step: Callable[[Run, Progress], None], runs: Sequence[Run], progress: Progress
) -> None:
    lock = threading.Lock()

    def tell(run: Run, stage: str, done: int = 0, total: int = 0) -> None:
        with lock:
            progress(f"{stage} ({run.subject.name}, {run.target.board.cpu})", done, total)

    def take(batch: Sequence[Run]) -> None:
        for run in batch:
            step(run, partial(tell, run))

    # A user's Python shares the process's table of modules, and a command that is run for each
    # board may write the same files.
    marks = ".py:", _BOARD_PLACEHOLDER
    alone = [run for run in runs if any(map(run.subject.mentions, marks))]
    together = [[run] for run in runs if not any(run is other for other in alone)]
    together.sort(key=lambda batch: batch[0].lender is not None)
    with ThreadPool((os.cpu_count() or 1) + 1) as pool:
        pool.map(take, together, chunksize=1)
    take(alone)


def carry_out(runs: Sequence[Run], progress: Progress) -> None:
    """Measure and trace. Each run keeps its own results, or its error."""
    _in_parallel(Run.start, runs, progress)
    _in_parallel(Run.finish, runs, progress)


def choice_of(subject: Subject, seat: Seat, runs: Sequence[Run]) -> Choice:
    """Make a model's row for one seat, from whichever of its runs stood in for that seat."""
    run = next((run for run in runs if any(seat is other for other in run.seats)), None)
    board = seat.board
    reserve = subject.benchmark.tuning(board.name).reserve
    tflm = under_tflm(subject.model, board, reserve) if subject.model else None
    row = Choice(
        subject.name,
        board.name,
        seat.runtime,
        core=board.cpu,
        clock_mhz=board.timing.clock_mhz if board.timing else None,
        is_users_runtime=seat.is_users_choice,
        tflm=tflm,
    )
    if board.npu and seat.is_on_npu:
        row = replace(row, npu=board.npu.accelerator, tflm=None)
    if run is None:
        return replace(row, reason=seat.remark)
    runtime = run.job.target.runtime
    is_too_big = isinstance(run.error, DoesNotFitError)
    has_tried = is_too_big or run.measurement is not None
    row = replace(
        row,
        runtime=runtime.name,
        unknown=lack_of(board, runtime) if has_tried and not seat.is_on_npu else "",
        fits=False if is_too_big else None,
        reason=told_of(board, run.error) if run.error else "",
        is_farm_error=isinstance(run.error, FarmError),
    )
    if is_too_big and not seat.is_users_choice and (remark := lack_of_sdk(run.job.target)):
        return replace(row, fits=None, reason=f"{row.reason} {remark}")
    own, scored = run.measurement, run.scored
    if own is None or scored is None:
        return row
    sizes = {key: getattr(own, key) for key in ("arena_bytes", "flash_bytes", "ram_bytes")}
    row = replace(row, quality=Quality.of(scored), **sizes)
    if own.is_only_compiled:
        return replace(
            row,
            clock_mhz=own.estimate.clock_mhz if own.estimate else row.clock_mhz,
            estimate=own.estimate,
            unknown=own.unestimated,
            fits=True,
            fallbacks=own.fallbacks,
        )
    # A twin has the board's own memory, so what has run there fits.
    lacking = "" if run.target.virtual else measured_shortfall(board, reserve, own)
    outputs = judge_outputs(scored, None, subject.benchmark.tuning(board.name).tolerance)
    reasons = [lacking, psram_advice(runtime.name) if run.needs_psram else "", row.reason]
    if outputs.status is Status.REGRESSED:
        reasons.insert(0, f"{outputs.summary}.")
    if tflm and engine_of(runtime) is TFLM and own.arena_bytes is not None:
        tflm = UnderTflm(own.arena_bytes, not lacking, is_measured=True)
    estimate = run.estimates.get(board.name)
    return replace(
        row,
        estimate=estimate,
        clock_mhz=estimate.clock_mhz if estimate else row.clock_mhz,
        instructions=round(own.longest),
        untuned_share=0 if seat.is_users_choice else run.untuned_share,
        fits=not lacking,
        needs_psram=run.needs_psram,
        reason=" ".join(filter(None, reasons)),
        tflm=tflm,
        outputs_right={Status.PASSED: True, Status.REGRESSED: False}.get(outputs.status),
    )


def notes_on(subject: Subject, runs: Sequence[Run]) -> Iterator[str]:
    if subject.misfit:
        has_data = subject.benchmark.definition.data
        instead = "is scored on its own data" if has_data else "has no score"
        yield f"{subject.name} {instead}, because --data does not suit it: {subject.misfit}"
    for run in runs:
        if run.scored and run.scored.unscored:
            yield f"{subject.name} has no score: {run.scored.unscored}."
