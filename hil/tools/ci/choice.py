"""Chooses what CI measures, from the boards that a project names and the baselines that it has."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hil.config.benchmark import Benchmark
from hil.config.finding import find_benchmarks
from hil.config.job import Job, select_jobs
from hil.config.project import Project, Settings
from hil.config.runtimes import derived_names
from hil.errors import InputError
from hil.system.paths import SHIPPED, baseline_path
from hil.targets.target import Target


@dataclass(frozen=True)
class Selection:
    """A target, with the jobs that CI runs on it."""

    target: Target
    jobs: Sequence[Job]
    arguments: tuple[str, ...]
    """What selects them on pytest's command line."""

    @property
    def unrecorded(self) -> list[str]:
        """Return the benchmarks that have no baseline yet."""
        return [job.benchmark.name for job in self.jobs if not job.baseline_path.exists()]

    @property
    def has_baselines(self) -> bool:
        return len(self.unrecorded) < len(self.jobs)


class Choice:
    def __init__(self, project: Project) -> None:
        self._project, settings = project, project.settings
        self._benchmarks = find_benchmarks(project.root / "suites")
        self._recorded = {path for x in self._benchmarks for path in _own_baselines(x)}
        of_devices = [device.board for device in settings.devices.values()]
        default = project.board(settings.default_board).name
        self._named = list(dict.fromkeys([default, *settings.boards, *of_devices]))

    def without_hardware(self) -> list[Selection]:
        """Return what needs no device and has baselines, or else what stands for the default board.

        A board that the project does not name runs only the benchmarks that have baselines there.
        """
        found = []
        for name in dict.fromkeys([*self._named, *self._recorded_boards(real=False)]):
            for selection in self._selections(name, virtual=True):
                if selection.has_baselines:
                    found.append(selection if name in self._named else self._narrowed(selection))
        if found:
            return found
        default = self._selections(self._named[0], virtual=True)
        return default or self._selections(Settings().default_board, virtual=True)

    def on_devices(self) -> dict[str, list[Selection]]:
        """Return what the nightly runs on each real board.

        Those are the boards with a device or a baseline, or else any real one of the project's.
        """
        project = self._project
        listed = [x.board for x in project.settings.devices.values() if not x.virtual]
        meant = [*self._named, *self._recorded_boards(real=False)]
        measured = self._recorded_boards(real=True)
        boards = [*listed, *measured] or [name for name in meant if project.board(name).flasher]
        return {name: self._selections(name, virtual=False) for name in sorted(set(boards))}

    def _recorded_boards(self, *, real: bool) -> list[str]:
        """Return the boards with baselines from silicon, or those with baselines from elsewhere."""
        found = []
        for label in sorted({path.stem.rpartition(".")[0] for path in self._recorded}):
            # A run reports the baseline of a board that is gone.
            if name := self._project.known_name(label.removesuffix("-virtual")):
                has_flasher = self._project.board(name).flasher is not None
                if real == (has_flasher and not label.endswith("-virtual")):
                    found.append(name)
        return found

    def _selections(self, board: str, *, virtual: bool) -> list[Selection]:
        """Return the board's default runtime, and each other one that reaches more baselines."""
        project = self._project
        # These are reached through the runtime that they stand in for, if that has baselines too.
        derived = derived_names(project.settings.runtimes)
        names = {path.stem.rpartition(".")[2] for path in self._recorded}
        found, unreached = [], set(self._recorded)
        for runtime in (None, *sorted(names, key=lambda name: (name in derived, name))):
            target = None
            # The board may have no twin, or be unable to use another board's runtime.
            with contextlib.suppress(InputError):
                target = project.target(board, runtime, virtual)
            if target is None or not (jobs := select_jobs(project, self._benchmarks, [target])):
                continue
            arguments = ["--board", board, *(["--virtual"] if target.virtual else [])]
            paths = {job.baseline_path for job in jobs}
            if runtime is None:
                found.append(Selection(target, jobs, tuple(arguments)))
            elif paths & unreached:
                selection = Selection(target, jobs, (*arguments, "--runtime", runtime))
                found.append(self._narrowed(selection) if virtual else selection)
            unreached -= paths
        return found

    def _narrowed(self, selection: Selection) -> Selection:
        """Leave out the benchmarks that have no baseline."""
        if not selection.unrecorded:
            return selection
        jobs = [job for job in selection.jobs if job.baseline_path.exists()]
        names = [f"--hil-benchmark={job.benchmark.name}" for job in jobs]
        return Selection(selection.target, jobs, (*selection.arguments, *names))


def _own_baselines(benchmark: Benchmark) -> Iterator[Path]:
    """Yield its baselines, but for those that came with hil, which has some for every board."""
    folder = baseline_path(benchmark.folder, "", "").parent
    for path in folder.glob("*.json"):
        shipped = SHIPPED / "suites" / benchmark.name / folder.name / path.name
        if not (shipped.is_file() and shipped.read_text() == path.read_text(errors="replace")):
            yield path
