"""The baseline files of a project that a run did not use, each with the reason."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hil.config.benchmark import FILE_NAME, Benchmark, load_benchmark
from hil.config.finding import walk
from hil.config.project import Project
from hil.errors import InputError
from hil.gate.verdict import Unjudged
from hil.targets.target import OWN, Target


@dataclass(frozen=True)
class Account:
    """What a run was asked for. Baselines of other boards and runtimes are no part of it."""

    project: Project
    targets: Sequence[Target]
    names: Collection[str]
    """The benchmarks that the command line names."""
    places: Sequence[Path]
    """The folders in which tests were looked for."""

    def unused(self, used: Collection[Path]) -> list[Unjudged]:
        root, real = self.project.root, {path.resolve() for path in used}
        gaps: list[Unjudged] = []
        for folder, children, files in walk(root):
            is_other_project = folder != root and "hil.toml" in files
            if is_other_project and not any(x.is_relative_to(folder) for x in self.places):
                children.clear()
            elif "baselines" in children:
                unused = [f for f in sorted(folder.glob("baselines/*")) if f.resolve() not in real]
                gaps += self._of_folder(folder, [f for f in unused if f.suffix.lower() == ".json"])
            elif folder.name == "suites":
                gaps += [
                    Unjudged(what=os.path.relpath(link, root), reason="it is a link to nothing")
                    for link in (folder / name for name in sorted(files))
                    if not link.exists() and self._is_in_a_place(link) and link.name[0] != "."
                ]
        return gaps

    def _is_in_a_place(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.places))

    def _of_folder(self, folder: Path, files: Sequence[Path]) -> Iterator[Unjudged]:
        if not files:
            return
        try:
            benchmark = load_benchmark(folder)
        except InputError:
            benchmark = None
        by_name = {
            f"{target.label}.{runtime}.json": target
            for target in self.targets
            for runtime in (x.name for x in (target.runtime, OWN, *target.stand_ins.values()))
        }
        for file in files:
            if target := by_name.get(file.name):
                reason, asked = self._why_not_run(folder, benchmark, target)
            elif benchmark and benchmark.is_built_by_hil and not self._is_known(file):
                # Beside [firmware], such a file may be the baseline of a saved log.
                reason = "its name is not that of a board and a runtime. Rename or remove it"
                asked = any(self._why_not_run(folder, benchmark, t)[1] for t in self.targets)
            else:
                continue
            name = os.path.relpath(file, self.project.root)
            yield Unjudged(what=name, reason=reason, asked=asked)

    def _is_known(self, file: Path) -> bool:
        label, _, runtime = file.name.removesuffix(".json").partition(".")
        board, runtimes = label.removesuffix("-virtual"), self.project.runtime_names()
        # A run reads only the file that has its board's name as hil spells it.
        return runtime in (*runtimes, OWN.name) and self.project.known_name(board) == board

    def _why_not_run(
        self, folder: Path, benchmark: Benchmark | None, target: Target
    ) -> tuple[str, bool]:
        """Return the reason, and whether the user asked for it."""
        listed = self.project.benchmarks_for(target.board.name)
        if self.names and folder.name not in self.names:
            return "--hil-benchmark leaves it out", True
        if not self.names and listed is not None and folder.name not in listed:
            return "`benchmarks` in hil.toml leaves it out", True
        if not self._is_in_a_place(folder):
            return "it is outside the folders in which pytest looked for tests", True
        if benchmark is None:
            return f"its benchmark has no {FILE_NAME} that can be read", False
        definition = benchmark.definition
        target = benchmark.on(target) if benchmark.is_built_by_hil else target
        boards = definition.boards and [self.project.known_name(x) for x in definition.boards]
        for key, chosen, name in (
            ("boards", boards, target.board.name),
            ("runtimes", definition.runtimes, target.runtime.name),
        ):
            if chosen is not None and name not in chosen:
                verb = "leaves it out" if chosen else "is empty, so it runs nowhere"
                return f"`{key}` in its {FILE_NAME} {verb}", bool(chosen)
        if benchmark.needs_fetching:
            return "its model has not been fetched", False
        return "no test measured its benchmark. To choose benchmarks, use --hil-benchmark", False
