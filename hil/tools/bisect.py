"""Finding the commit that brought a regression, with `git bisect run` in a clone.

git runs this module as a program, which measures and judges one commit.

`git worktree` would leave an entry in the user's repository when the search is killed.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hil.config.benchmark import ASSET_PREFIX, load_benchmark
from hil.config.project import Project
from hil.engines.table import engine_of
from hil.errors import FarmError, HilError, InputError, SubjectError
from hil.gate.judge import judge_against, regressions
from hil.gate.metrics import Metric
from hil.gate.verdict import Status, Verdict
from hil.measure.dialects.harness.energy import UNWANTED
from hil.measure.profiling import ALWAYS
from hil.report.figures import show
from hil.schema import Schema
from hil.store.result import Blame, Result
from hil.system import process
from hil.system.paths import SHIPPED, asset_folder, cache_folder
from hil.text import one_line, printable

MARK = "hil: "
TIMEOUT = 6 * 3600
_GOOD, _BAD, _SKIP, _STOP = 0, 1, 125, 255

# It uses only the stable interface, because in hil's own repository each commit brings its hil.
_MEASURE = """
import json, pathlib, sys, hil
try:
    result = hil.run_benchmark(**json.loads(sys.argv[1]))
except hil.HilError as error:
    sys.exit(str(error))
pathlib.Path(sys.argv[2]).write_text(result.model_dump_json())
"""


def git(folder: Path, *arguments: str) -> str:
    result = process.run(["git", *arguments], cwd=folder, timeout=600)
    if result.returncode:
        raise FarmError(f"git {arguments[0]} failed:{process.last_lines(result.stdout, 3)}")
    return result.stdout.strip()


def submodules(checkout: Path) -> dict[str, Path]:
    """Return the folder of each submodule that is checked out, by its name."""
    listing = git(checkout, "submodule", "--quiet", "foreach", 'echo "$name\t$PWD"')
    return {line.partition("\t")[0]: Path(line.partition("\t")[2]) for line in listing.splitlines()}


class Question(Schema):
    benchmark: Path
    """Its folder in the user's checkout, whose tolerances hold for every commit."""
    metric: Metric
    options: dict[str, str | int | bool | list[str] | None]
    build: tuple[str, ...] = ()
    """A command to run at each commit, before it is measured."""


class Search(Schema):
    question: Question
    checkout: Path
    """The repository that is walked."""
    root: Path
    folder: Path
    good: str
    variables: dict[str, str] = {}
    """What each commit's build and measurement get in their environment."""

    @property
    def tree(self) -> Path:
        return self.mirrored(self.checkout)

    def mirrored(self, path: Path) -> Path:
        """Return a path's place in the copy. It is kept whole, so that `..` stays in the folder."""
        return self.folder / "root" / path.relative_to(path.anchor)

    def _file(self, commit: str) -> Path:
        return self.folder / f"{commit}.json"

    def _lend_data(self) -> list[Path]:
        """Link to the data that git does not hold, and to models and code from elsewhere."""
        definition = load_benchmark(self.mirrored(self.question.benchmark)).definition
        references = [data.path, data.labels] if (data := definition.data) else []
        named = [*definition.model_files, *definition.beside]
        for stage in definition.chain:
            named += [*stage.include, *stage.sources, *stage.libraries]
        for name in named:
            place = Path(os.path.normpath(self.question.benchmark / name))
            references += [] if place.is_relative_to(self.checkout) else [name]
        links = []
        for reference in filter(None, references):
            own = Path(os.path.normpath(self.question.benchmark / reference))
            link = self.mirrored(own)
            if not reference.startswith(ASSET_PREFIX) and own.exists() and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(own)
                links.append(link)
        return links

    def measure(self, commit: str) -> None:
        """Measure the tree as it is. Raises FarmError, or another HilError if the commit is bad."""
        question, root = self.question, self.mirrored(self.root)
        only_local = ["-c", "protocol.allow=never", "-c", "protocol.file.allow=always"]
        process.git(self.tree, *only_local, "submodule", "update", "--init", "--force")
        if question.build:
            built = process.run(question.build, cwd=root, env=self.variables, timeout=TIMEOUT)
            if built.returncode:
                said = process.last_lines(built.stdout)
                raise SubjectError(f"{commit[:10]} does not build:{said}")
        environment = {"HIL_ASSETS": str(asset_folder()), "HIL_CACHE": str(cache_folder())}
        # A commit may be green by its own baseline, and still be one side of the verdict.
        environment |= {ALWAYS: "1"} if question.metric is Metric.LATENCY else {}
        environment |= {} if question.metric is Metric.ENERGY else {UNWANTED: "1"}
        environment |= self.variables
        if (self.root / "hil.toml").exists() and "HIL_INVENTORY" not in os.environ:
            environment["HIL_INVENTORY"] = str(self.root / "hil.toml")
        if SHIPPED.is_relative_to(self.checkout) and self.mirrored(SHIPPED).exists():
            environment["PYTHONPATH"] = str(self.mirrored(SHIPPED))
        options = question.options | {"folder": str(self.mirrored(question.benchmark))}
        command = [sys.executable, "-Pc", _MEASURE, json.dumps(options), str(self._file(commit))]
        links = self._lend_data()
        ended = process.run(command, cwd=root, env=environment, timeout=TIMEOUT)
        for link in links:
            link.unlink()
        git(self.tree, "checkout", "--force", "--detach", commit)
        if ended.returncode:
            said = process.last_lines(ended.stdout, 1)
            raise InputError(f"{commit[:10]} cannot be measured:{said}")
        if failure := self._result(commit).failure:
            kind = FarmError if failure.blame is Blame.FARM else InputError
            raise kind(f"{commit[:10]} cannot be measured: {failure.message}")

    def _result(self, commit: str) -> Result:
        return Result.parse(json.loads(self._file(commit).read_bytes()), commit[:10])

    def build_id(self, commit: str) -> str | None:
        measurement = self._result(commit).measurement
        return measurement.build_id if measurement else None

    def has_measured(self, commit: str) -> bool:
        return self._file(commit).exists() and not self._result(commit).failure

    def _verdicts(self, commit: str, against: str) -> dict[Metric, Verdict]:
        now, before = (self._result(key).measurement for key in (commit, against))
        assert now is not None
        assert before is not None
        tuning = load_benchmark(self.question.benchmark).tuning(now.board, now.virtual)
        return judge_against(now, before, tuning.tolerance)

    def other_metrics(self, commit: str) -> str:
        """Advise the metrics on which a commit has regressed, if there are any."""
        regressed = sorted(regressions(self._verdicts(commit, self.good)) - {self.question.metric})
        options = " or ".join(f"--metric {metric}" for metric in regressed)
        return f"To follow what has regressed, give {options}." if regressed else ""

    def verdict(self, commit: str, against: str) -> Verdict:
        metric = self.question.metric
        if (verdict := self._verdicts(commit, against).get(metric)) is None:
            raise InputError(
                f"{self._result(commit).label} has no {metric.row.needs}, so its {metric.noun} "
                "cannot be measured. Name a board or a device that has one."
            )
        if verdict.status is Status.NOT_COMPARABLE and verdict.baseline is not None:
            # Data grows over the commits. The samples that both have still say which is bad.
            return verdict.changed(status=Status.PASSED)
        return verdict

    def describe(self, commit: str) -> str:
        verdict = self.verdict(commit, self.good)
        word = "bad" if verdict.status is Status.REGRESSED else "good"
        word = verdict.status if verdict.status.is_undecided else word
        figure = show(verdict.metric, verdict.value, verdict.is_share)
        return f"{word}: {verdict.metric.noun} {figure}"


@dataclass(frozen=True)
class Finding:
    commits: Sequence[str]
    """The suspects, in git's one-line form. There are several if some could not be measured."""
    step: Verdict
    whole: Verdict


def _commit(checkout: Path, name: str) -> str:
    if commit := process.git(checkout, "rev-parse", "--verify", "--end-of-options", f"{name}^0"):
        return commit
    raise InputError(f"git knows no commit {name}. Check its spelling, or fetch it.")


def _lay_out(search: Search, is_fork: bool) -> Search:
    """Clone the repository. Unlike a worktree, a clone leaves nothing in the user's own."""
    if is_fork:
        search = search.changed(variables=copy_surroundings(search))
    else:
        git(search.checkout, "clone", "--shared", "--no-checkout", ".", str(search.tree))
    for name, folder in submodules(search.checkout).items():
        git(search.tree, "config", f"submodule.{name}.url", str(folder))
    return search


def _run(search: Search, say: Callable[[str], None]) -> None:
    path = search.folder / "search.json"
    path.write_text(search.model_dump_json())
    command = ["git", "bisect", "run", sys.executable, "-Pm", "hil.tools.bisect", str(path)]
    lines = []
    with process.spawn(command, stdout=subprocess.PIPE, cwd=search.tree) as running:
        assert running.stdout is not None
        for line in (raw.decode(errors="replace").rstrip() for raw in running.stdout):
            lines.append(line)
            if line.startswith(MARK):
                say(line.removeprefix(MARK))
        # Status 2 is for "only skipped commits are left".
        if running.wait() not in (0, 2):
            said = "\n".join(line for line in lines if line.startswith(MARK))
            raise FarmError(f"the search was stopped:{process.last_lines(said or lines[-1], 1)}")


def bisect(
    root: Path,
    good: str,
    bad: str,
    question: Question,
    say: Callable[[str], None],
    repository: Path | None = None,
) -> Finding:
    """Find the first commit that the gate would fail with `good` as its baseline.

    With `repository`, the commits are that one's, and the project stays as it is now.
    """
    walked = repository or root
    if not (top := walked.is_dir() and process.git(walked, "rev-parse", "--show-toplevel")):
        raise InputError(f"{walked} is in no git repository.")
    if repository and Path(top) != repository.resolve():
        raise InputError(f"{repository} is no repository of its own, but a folder of {top}.")
    is_fork = not root.is_relative_to(top)
    first, last = _commit(walked, good), _commit(walked, bad)
    if process.git(walked, "merge-base", "--is-ancestor", last, first) is not None:
        raise InputError(f"{bad} does not come after {good}. Name the good commit first.")
    with tempfile.TemporaryDirectory(prefix="hil-bisect-") as name:
        folder = Path(name).resolve()
        search = Search(question=question, checkout=Path(top), root=root, folder=folder, good=first)
        search = _lay_out(search, is_fork)
        for commit in (first, last):
            git(search.tree, "checkout", "--force", "--detach", commit)
            search.measure(commit)
            say(f"{commit[:10]} {search.describe(commit)}")
        if is_fork:
            check_that_it_moves(search, first, last)
        if search.verdict(first, first).status is not Status.PASSED:
            advice = search.other_metrics(last) or (
                "Choose an earlier commit, at which the benchmark runs and is within its budgets."
            )
            raise InputError(
                f"{question.metric.noun} has no verdict at {good}, or is bad there. {advice}"
            )
        if (whole := search.verdict(last, first)).status is not Status.REGRESSED:
            state = whole.summary or f"{question.metric.noun} is within its tolerance"
            advice = search.other_metrics(last) or "There is nothing to find."
            raise InputError(f"from {good} to {bad}, {state}. {advice}")
        git(search.tree, "bisect", "start", last, first)
        if len(_suspects(search)) > 1:
            _run(search, say)
        suspects = _suspects(search)
        around = git(search.tree, "rev-list", "--topo-order", f"{suspects[0]}^@").split()
        before = next((c for c in around if c not in suspects and search.has_measured(c)), first)
        shown = git(search.tree, "show", "--no-patch", "--format=%H %s (%an)", *suspects)
        return Finding(shown.splitlines(), search.verdict(suspects[0], before), whole)


def _suspects(search: Search) -> list[str]:
    """List the earliest bad commit, and those before it that are not known to be good."""
    limits = ["refs/bisect/bad", "--not", "--glob=refs/bisect/good-*"]
    return git(search.tree, "rev-list", "--topo-order", *limits).split()


def copy_surroundings(search: Search) -> dict[str, str]:
    """Copy the project and the engine's trees as they are, and return the variables to set.

    What git ignores is copied too, so a build finds its downloads and its objects. Nothing that
    is built during the search then lands in the user's own folders.
    """
    top = process.git(search.root, "rev-parse", "--show-toplevel")
    wanted = {Path(top or search.root), search.checkout}
    board, name = (str(search.question.options[key] or "") for key in ("board", "runtime"))
    benchmark = load_benchmark(search.question.benchmark)
    chosen = Project.find(search.root).target(board, name)
    runtime = (benchmark.on(chosen) if benchmark.is_built_by_hil else chosen).runtime
    engine = engine_of(runtime)
    wanted |= {path.resolve() for path in engine.folders(runtime) if path.is_dir()}
    trees = [
        tree for tree in wanted if not any(tree != w and tree.is_relative_to(w) for w in wanted)
    ]
    data = benchmark.definition.data
    left_out = {search.folder, search.root / "reports", *submodules(search.checkout).values()}
    left_out |= {Path(os.path.normpath(benchmark.resolve(data.path)))} if data else set()

    links: list[Path] = []

    def ignored(folder: str, names: list[str]) -> list[str]:
        paths = (Path(folder, name) for name in names)
        links.extend(path for path in paths if path.is_symlink() and path.readlink().is_absolute())
        # CMake refuses a build folder that has moved, unless it may configure it again.
        return [
            name
            for name in names
            if name in (".git", "CMakeCache.txt")
            or Path(folder, name) in left_out
            or os.path.exists(Path(folder, name, "pyvenv.cfg"))  # noqa: PTH110
        ]

    try:
        for tree in trees:
            shutil.copytree(tree, search.mirrored(tree), symlinks=True, ignore=ignored)
    except OSError as error:
        raise FarmError(f"cannot copy the project for the search: {error!s:.300}") from None
    for environment in search.root.glob("*/pyvenv.cfg"):
        search.mirrored(environment.parent).symlink_to(environment.parent)

    git(search.checkout, "clone", "--shared", "--no-checkout", ".", str(search.folder / "clone"))
    (search.folder / "clone/.git").rename(search.tree / ".git")
    # With its index filled, git leaves the files that two commits share as old as they are.
    git(search.tree, "reset", "--quiet", "--refresh")

    starts = re.compile(f"({'|'.join(re.escape(str(tree)) for tree in trees)})(?=[/\"'\\s]|$)")

    def moved(text: str) -> str:
        text = text.replace("~/", f"{Path.home()}/")
        return starts.sub(lambda match: str(search.mirrored(Path(match[0]))), text)

    for link in links:
        # A link that leads into the user's own trees must lead into their copies.
        target = moved(str(link.resolve()))
        if target != str(link.resolve()) and search.mirrored(link).is_symlink():
            search.mirrored(link).unlink()
            search.mirrored(link).symlink_to(target)

    if (settings := search.mirrored(search.root) / "hil.toml").is_file():
        text = settings.read_text(encoding="utf-8-sig")
        settings.unlink()
        settings.write_text(moved(text), encoding="utf-8")
    given = {name: Path(os.environ[name]) for name in engine.variables if os.environ.get(name)}
    return {name: moved(str(path.expanduser().resolve())) for name, path in given.items()}


def check_that_it_moves(search: Search, first: str, last: str) -> None:
    if search.build_id(first) == search.build_id(last):
        raise InputError(
            f"both commits of {search.checkout.name} give the same image. If it is built into a "
            "library, give the runtime a `build` that makes that, with paths relative to the "
            "project."
        )


def main() -> int:
    search = Search.model_validate_json(Path(sys.argv[1]).read_bytes())
    commit = git(search.tree, "rev-parse", "HEAD")
    try:
        search.measure(commit)
        status = search.verdict(commit, search.good).status
        print(f"{MARK}{commit[:10]} {search.describe(commit)}")
    except HilError as error:
        word, code = ("stopped", _STOP) if isinstance(error, FarmError) else ("skipped", _SKIP)
        print(printable(f"{MARK}{word}: {one_line(error)}"))
        return code
    return _BAD if status is Status.REGRESSED else _SKIP if status.is_undecided else _GOOD


if __name__ == "__main__":
    # Python's own status for an exception is 1, which git would take for "bad".
    sys.excepthook = lambda kind, error, _: (print(f"{MARK}{error!r}", flush=True), os._exit(_STOP))
    sys.exit(main())
