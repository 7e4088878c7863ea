"""Setting a user's project up. No file that is there is changed."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hil.config.benchmark import Benchmark, definition_file
from hil.config.finding import find_benchmarks
from hil.config.project import Project
from hil.errors import SetUpError
from hil.images.builders.table import find_toolchain
from hil.system.files import read_text, write_atomically
from hil.system.paths import SHIPPED
from hil.targets.target import Target

_PYTEST_SETTINGS = {
    "pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
"""The files that can hold pytest's settings, and what shows that one does."""

_HIL_TOML = """\
# Settings of tinyml-hil. This file also marks the root of the project.
default_board = "{board}"
"""


def pytest_settings_file(root: Path) -> Path | None:
    for name, marker in _PYTEST_SETTINGS.items():
        if (root / name).is_file() and marker in read_text(root / name):
            return root / name
    return None


def board_settings(
    project: Project, name: str, runtime: str | None
) -> tuple[str, Target, list[str]]:
    """Return hil.toml for a project on this board, the target that it means, and advice."""
    own, advice = project.settings.boards.get(name), []
    is_chosen = runtime or (own and own.runtime)
    if not is_chosen and project.board(name).espressif_chip:
        try:
            idf = find_toolchain(project.target(name, "tflm")).name
        except SetUpError as error:
            advice.append(
                f"{name} will run with no SDK and at the ROM's clock, which is not what ships, "
                f'because {error} For TFLM, then set runtime = "tflm" under [boards.{name}].'
            )
        else:
            runtime = "tflm"
            advice.append(f"{idf} is here, so the runtime for {name} is tflm, with ESP-NN.")
    if (project.root / "hil.toml").exists():
        edits = _edits_for(project, name, runtime)
        return "", project.target(name, runtime), advice + edits if edits else []
    text = _HIL_TOML.format(board=name)
    text += f'\n[boards.{name}]\nruntime = "{runtime}"\n' if runtime else ""
    return text, project.target(name, runtime), advice


def _edits_for(project: Project, name: str, runtime: str | None) -> list[str]:
    """Say what the hil.toml that is there lacks, if anything, for this board to be the default."""
    edits = []
    if project.settings.default_board != name:
        edits.append(f'default_board = "{name}" at its top')
    if runtime and runtime != project.default_runtime(project.board(name)):
        edits.append(f'runtime = "{runtime}" under [boards.{name}]')
    if not edits:
        return []
    return [f"hil.toml is left as it is. To make this the default, set {', and '.join(edits)}."]


def project_files(root: Path, settings: str = "") -> dict[str, bytes]:
    """Return what any project needs around its benchmarks. `settings` is its hil.toml."""
    files = {
        "hil.toml": (settings or _HIL_TOML.format(board="mps2-an386")).encode(),
        "reports/.gitignore": b"runs/\nhtml/\n",
        "suites/test_regressions.py": (SHIPPED / "suites" / "test_regressions.py").read_bytes(),
    }
    if pytest_settings_file(root) is None:
        files["pytest.ini"] = b"[pytest]\ntestpaths = suites\n"
    return files


def shipped_suites(root: Path) -> dict[str, bytes]:
    """Return each shipped benchmark whose model is here, unless the project has it already."""
    return _copies(root, [x for x in find_benchmarks(SHIPPED / "suites") if not x.needs_fetching])


def upstream_suites(root: Path) -> dict[str, bytes]:
    """Return the benchmarks of the downloaded models, for a project that lacks only those.

    That is one with a shipped benchmark, and with no model from the asset folder yet.
    """
    shipped, own = find_benchmarks(SHIPPED / "suites"), find_benchmarks(root / "suites")
    has_shipped = {x.name for x in shipped} & {x.name for x in own}
    if not has_shipped or any(benchmark.asset_models for benchmark in own):
        return {}
    return _copies(root, [x for x in shipped if x.asset_models and not x.needs_fetching])


def _copies(root: Path, benchmarks: Sequence[Benchmark]) -> dict[str, bytes]:
    return {
        path.relative_to(SHIPPED).as_posix(): path.read_bytes()
        for benchmark in benchmarks
        if not definition_file(root / "suites" / benchmark.name).exists()
        # The definition goes last, so that an interrupted copy is taken up again.
        for path in sorted(benchmark.folder.rglob("*"), key=benchmark.file.__eq__)
        if path.is_file()
    }


def write_missing(root: Path, files: Mapping[str, bytes]) -> list[str]:
    """Write the files that are not there, and return their names, with one for a benchmark's."""
    written = set()
    for name, content in files.items():
        if not (root / name).exists():
            write_atomically(root / name, content)
            written.add("/".join(name.split("/")[:2]) if name.startswith("suites/") else name)
    return sorted(written)
