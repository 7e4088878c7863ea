"""Setting a user's project up. No file that is already there is changed."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from hil.config.benchmark import definition_file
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
    text, advice = _HIL_TOML.format(board=name), []
    if not runtime and project.board(name).espressif_chip:
        try:
            idf = find_toolchain(project.target(name, "tflm")).name
        except SetUpError as error:
            advice.append(
                f"{name} will run with no SDK and at the ROM's clock, which is not what ships, "
                f'because {error} For TFLM, then set runtime = "tflm" under [boards.{name}].'
            )
        else:
            runtime = "tflm"
            advice.append(f"{idf} is here, so {name} is set up for TFLM with ESP-NN.")
    text += f'\n[boards.{name}]\nruntime = "{runtime}"\n' if runtime else ""
    if (project.root / "hil.toml").exists():
        advice = ["hil.toml is there already, and is left as it is. For this board it needs:", text]
    return text, project.target(name, runtime), advice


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
    """Return each shipped benchmark, unless the project has a folder of that name already."""
    return {
        path.relative_to(SHIPPED).as_posix(): path.read_bytes()
        for definition in sorted((SHIPPED / "suites").glob("*/benchmark.toml"))
        if not definition_file(root / "suites" / definition.parent.name).exists()
        # The definition goes last, so that an interrupted copy is taken up again.
        for path in sorted(definition.parent.rglob("*"), key=lambda path: path == definition)
        if path.is_file()
    }


def write_missing(root: Path, files: Mapping[str, bytes]) -> Iterator[str]:
    for name, content in files.items():
        if not (root / name).exists():
            write_atomically(root / name, content)
            yield name
