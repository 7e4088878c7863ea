"""The models to estimate, each with its data, and the emulator and runtime for each board."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hil.config.benchmark import FILE_NAME, Benchmark, load_benchmark, model_benchmark
from hil.config.data import Data, Preprocess
from hil.config.project import Project
from hil.config.runtimes import resolve_runtime
from hil.data.assets import check_fetched
from hil.data.scores import Scorer
from hil.devices.twins.table import has_twin, twin_cpu
from hil.engines.table import engine_of
from hil.errors import HilError, InputError, SetUpError, SubjectError
from hil.images.builders.table import find_toolchain
from hil.measure.samples import prepare_samples
from hil.measure.subjects.model import model_of
from hil.models.model import Model
from hil.targets.board import PLATFORM, Board
from hil.targets.target import Target
from hil.text import one_line, suggestion
from hil.tracing.estimators import untimed
from hil.tracing.qemu import stand_in

FEW_SAMPLES = 2


@dataclass(frozen=True)
class Subject:
    name: str
    benchmark: Benchmark
    model: Model | None
    """It is None if the model cannot be made. Each of its rows then says why."""
    misfit: str = ""
    """Why the data of the command line does not suit it."""

    @property
    def is_exact(self) -> bool:
        """Say whether every core must give the same bits, as integer kernels do."""
        if not (self.model and self.model.is_one_tflite):
            return False
        layers = self.model.every_layer
        return not any(x.dtype.kind == "f" for layer in layers for x in layer.activations)

    def mentions(self, text: str) -> bool:
        benchmarks = (self.benchmark, *self.benchmark.neighbours)
        return any(text in benchmark.definition.model_dump_json() for benchmark in benchmarks)


def _benchmark(path: Path) -> Benchmark:
    path = path.parent if path.name.lower() == FILE_NAME else path
    if not path.is_dir():
        return model_benchmark(path)
    benchmark = load_benchmark(path)
    if not benchmark.is_built_by_hil:
        raise InputError(
            f"{benchmark.file} has a firmware of your own, which hil cannot build for other "
            "boards. Name its model's file instead."
        )
    check_fetched(benchmark, path)
    return benchmark


def _with_data(benchmark: Benchmark, data: Data, preprocess: Preprocess) -> Benchmark:
    """Put the command line's data in place of a benchmark's own, whose other settings stay."""
    own = benchmark.definition
    given = data.model_dump(exclude_defaults=True)
    given |= {key: str(Path.cwd() / given[key]) for key in given.keys() & {"path", "labels"}}
    replaced = {"labels", "split"}
    kept = own.data.model_dump(exclude=replaced, exclude_defaults=True) if own.data else {}
    return benchmark.changed(
        data=Data.parse(kept | given, "the options"),
        preprocess=own.preprocess.changed(**preprocess.model_dump(exclude_defaults=True)),
    )


def _try_data(benchmark: Benchmark, model: Model) -> None:
    """Raise InputError if the first samples, or the classes, do not suit the model."""
    Scorer(benchmark, model, prepare_samples(benchmark, model, FEW_SAMPLES))


def _subject(
    name: str, own: Benchmark, target: Target, data: Data | None, preprocess: Preprocess
) -> Subject:
    try:
        model = model_of(own, target)
    except SubjectError:
        return Subject(name, own, None)
    misfit = ""
    if data is not None:
        benchmark = _with_data(own, data, preprocess)
        try:
            _try_data(benchmark, model)
            return Subject(name, benchmark, model)
        except InputError as error:
            misfit = str(error)
    _try_data(own, model)
    return Subject(name, own, model, misfit)


def subjects(
    paths: Sequence[Path], target: Target, data: Data | None, preprocess: Preprocess
) -> list[Subject]:
    """Read the models before anything is built. Raises InputError if the data suits none."""
    benchmarks = {path: _benchmark(path) for path in paths}
    uses = Counter(benchmark.name for benchmark in benchmarks.values())
    found = [
        _subject(own.name if uses[own.name] == 1 else str(path), own, target, data, preprocess)
        for path, own in benchmarks.items()
    ]
    if all(subject.misfit for subject in found):
        raise InputError(found[0].misfit)
    return found


_PREFERRED = ("tflm", "builtin-dsp")
"""The runtimes that come nearest to what a team would ship, the nearest first."""


@dataclass(frozen=True)
class Seat:
    """A board, with the target that runs in its place, or the reason why there is none."""

    board: Board
    runtime: str
    target: Target | None
    remark: str = ""
    is_users_choice: bool = True
    """Whether the runtime is what the user ships, and not merely the best that hil has here."""
    core: "Seat | None" = None
    """The seat of the same board's core, if this is that of its NPU."""

    @property
    def is_on_npu(self) -> bool:
        return self.target is not None and not self.target.runtime.makes_images

    def for_subject(self, subject: Subject) -> "Seat":
        """Return the core's seat for what an NPU's compiler does not take."""
        return self.core if self.core and not subject.benchmark.fits_host else self


def boards_to_estimate(project: Project, names: Sequence[str]) -> list[Board]:
    """Load the boards by name. With no names, return all that need no twin."""
    if not names:
        boards = map(project.board, project.board_names())
        return [board for board in boards if board.npu or (board.timing and stand_in(board))]
    every = [project.board(name) for name in dict.fromkeys(names)]
    named = [board for board in every if not board.npu]
    for board in (board for board in named if not board.timing):
        timed = [name for name in project.board_names() if project.board(name).timing]
        raise InputError(
            f"{board.name} cannot be estimated, because {untimed(board)}. "
            f"{suggestion(board.name, timed)}"
        )
    for board in (board for board in named if not (stand_in(board) or has_twin(board))):
        raise InputError(
            f"{board.name} cannot be estimated, because QEMU has no {board.cpu} and its folder "
            f"has no {PLATFORM} for a twin."
        )
    for board in (board for board in named if not stand_in(board) and twin_cpu(board) != board.cpu):
        raise InputError(
            f"{board.name} cannot be estimated, because neither QEMU nor Renode has a {board.cpu}."
        )
    return every


def _makes_images(project: Project, runtime: str) -> bool:
    return resolve_runtime(runtime, project.settings.runtimes, project.root).makes_images


def _target(project: Project, board: Board, runtime: str) -> Target:
    other = stand_in(board)
    if other is None or not _makes_images(project, runtime):
        return project.target_on(board, runtime, virtual=True)
    target = project.target_on(other, runtime)
    return replace(target, runtime=replace(target.runtime, shares_support_library=True))


def told_of(board: Board, error: HilError) -> str:
    """Return an error as one line that names the board, and not its stand-in."""
    text, other = one_line(error), stand_in(board)
    return re.sub(rf"(?<!\S){re.escape(other.name)}\b", board.name, text) if other else text


def _default_seat(project: Project, board: Board) -> Seat:
    """Take the runtime that hil.toml gives the board, or else the best that works on its core."""
    own = project.default_runtime(board)
    if _makes_images(project, own):
        return _seat_on_the_core(project, board, own)
    core = Seat(board, own, None, "Vela compiles only one .tflite model.")
    if board.timing and stand_in(board):
        core = _seat_on_the_core(project, board, "builtin")
    return replace(_named_seat(project, board, own), core=core)


def _seat_on_the_core(project: Project, board: Board, own: str) -> Seat:
    remark = ""
    is_chosen = own != "builtin"
    if is_chosen and stand_in(board):
        return Seat(board, own, _target(project, board, own))
    # A twin's runtime may need an SDK, without which the model is still tried for its sizes.
    for name in [own] if is_chosen else _PREFERRED:
        try:
            target = _target(project, board, name)
        except InputError:
            continue
        try:
            find_toolchain(target)
            for check in engine_of(target.runtime).checks(target).values():
                check()
        except SetUpError:
            continue
        except HilError as error:
            remark = f"{name} is not used for {board.name}: {told_of(board, error)}"
            continue
        return Seat(board, name, target, remark, is_chosen)
    return Seat(board, "builtin", _target(project, board, "builtin"), remark, False)


def _named_seat(project: Project, board: Board, runtime: str) -> Seat:
    try:
        target = _target(project, board, runtime)
        if not _makes_images(project, runtime):
            for check in engine_of(target.runtime).checks(target).values():
                check()
    except (InputError, SetUpError) as error:
        return Seat(board, runtime, None, told_of(board, error))
    return Seat(board, runtime, target)


def seats(project: Project, boards: Sequence[Board], runtimes: Sequence[str]) -> list[Seat]:
    """Return each board with each runtime, or with its default if none is named."""
    names = list(dict.fromkeys(runtimes))
    for name in names:
        # A misspelt name ends the command, while a runtime that a core cannot use is a row.
        resolve_runtime(name, project.settings.runtimes, project.root)
    if not names:
        return [_default_seat(project, board) for board in boards]
    return [_named_seat(project, board, name) for board in boards for name in names]
