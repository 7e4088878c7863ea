"""Setting a user's project up. No file that is already there is changed."""

import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from hil.config.benchmark import FILE_NAME, definition_file, model_benchmark
from hil.config.data import Data, Preprocess
from hil.config.project import Project
from hil.config.runtimes import SHIPPED_RUNTIMES
from hil.data.dataset import load_dataset
from hil.engines.table import engine_of
from hil.errors import InputError, SetUpError
from hil.images.builders.table import find_toolchain
from hil.models.table import load_model
from hil.system.files import read_text, toml_lines, write_atomically
from hil.system.paths import SHIPPED
from hil.text import counted, some_of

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

_LIMITS = """
# [tolerance]
# latency = "0.5%"

# [budget]
# arena_bytes = 100_000
# accuracy = "90%"
"""
_USUAL_SAMPLES = 500
_CHECKED_SAMPLES = 20


def pytest_settings_file(root: Path) -> Path | None:
    for name, marker in _PYTEST_SETTINGS.items():
        if (root / name).is_file() and marker in read_text(root / name):
            return root / name
    return None


def board_settings(project: Project, name: str) -> tuple[str, list[str]]:
    """Return hil.toml for a project on this board, and lines of advice."""
    board, text, advice = project.board(name), _HIL_TOML.format(board=name), []
    if board.espressif_chip:
        try:
            idf = find_toolchain(project.target(name, "tflm")).name
        except SetUpError as error:
            advice.append(
                f"{name} will run with no SDK and at the ROM's clock, which is not what ships, "
                f'because {error} For TFLM, then set runtime = "tflm" under [boards.{name}].'
            )
        else:
            text += f'\n[boards.{name}]\nruntime = "tflm"\n'
            advice.append(f"{idf} is here, so {name} is set up for TFLM with ESP-NN.")
    if (project.root / "hil.toml").exists():
        return text, [
            "hil.toml is there already, and is left as it is. For this board it needs:",
            text,
        ]
    return text, advice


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


def model_suite(
    project: Project, name: str, path: Path, data: Data | None, preprocess: Preprocess
) -> tuple[dict[str, bytes], list[str]]:
    """Return a benchmark that refers to the model and data where they are, and lines of advice."""
    folder = project.root / "suites" / name
    if Path(name).name != name or name.startswith(".") or definition_file(folder).exists():
        raise InputError(f"{folder}: it is there already, or is no name. Choose another --name.")
    model = load_model(path)
    dataset = load_dataset(model_benchmark(path, data, preprocess), model)
    dataset.subset(_CHECKED_SAMPLES).spooled()

    def relative(place: Path | str) -> str:
        return os.path.relpath(Path(place).expanduser().resolve(), folder)

    text = toml_lines({"model": relative(path)})
    advice = ["No --data: outputs are checked on seeded inputs, and there is no accuracy."]
    if data:
        count = len(dataset.samples)
        advice = [f"{counted(count, 'sample')}, scored as {dataset.kind or 'nothing: no labels'}"]
        if count > _USUAL_SAMPLES:
            text += f"samples = {_USUAL_SAMPLES}  # of {count:,}\n"
        table = data.model_dump(exclude_defaults=True)
        table |= {key: relative(table[key]) for key in table.keys() & {"path", "labels"}}
        if dataset.classes:
            table["classes"] = dataset.classes
            advice.append(f"classes, in the model's order: {some_of(dataset.classes, 20)}")
        text += f"\n[data]\n{toml_lines(table)}"
        advice.append(
            f"To see what the model sees: hil preview {shlex.quote(os.path.relpath(folder))}"
        )
    if settings := preprocess.model_dump(exclude_defaults=True):
        text += f"\n[preprocess]\n{toml_lines(settings)}"
    refusal = engine_of(SHIPPED_RUNTIMES["builtin"]).refusal
    if lacking := sorted({x.op for x in model.layers if refusal(model, x) is not None}):
        advice.append(
            f"The builtin runtime cannot run its {some_of(lacking)}: "
            "use --runtime tflm, or --board host."
        )
    return {f"suites/{name}/{FILE_NAME}": (text + _LIMITS).encode()}, advice


def write_missing(root: Path, files: Mapping[str, bytes]) -> Iterator[str]:
    for name, content in files.items():
        if not (root / name).exists():
            write_atomically(root / name, content)
            yield name
