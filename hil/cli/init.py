import argparse
from pathlib import Path

from hil.cli.arguments import Once, add_data, data_settings
from hil.config.project import Project
from hil.errors import InputError
from hil.text import printable
from hil.tools import scaffold
from hil.tools.workflows import workflow_files


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, nargs="?", help="a .tflite file; without it, the shipped suites")
    add("--name", help="of the benchmark; the default is the model's")
    add("--board", action=Once, help="the project's default board; see `hil boards`")
    add("--ci", action="store_true", help="write GitHub Actions workflows")
    add_data(parser)
    parser.epilog = "It changes no file that is already there."


def execute(arguments: argparse.Namespace) -> int:
    project, (data, preprocess) = Project.find(), data_settings(arguments)
    root, options = project.root, ""
    hil_toml = ""
    if arguments.board:
        hil_toml, advice = scaffold.board_settings(project, arguments.board)
        options = " --update-baselines"
        for line in advice:
            print(printable(line))
    files = scaffold.project_files(root, hil_toml)
    if arguments.model:
        name = arguments.name or arguments.model.stem
        suite, advice = scaffold.model_suite(project, name, arguments.model, data, preprocess)
        files |= suite
        options = " --update-baselines"
        print(printable("\n".join(advice)))
    elif data:
        raise InputError("--data needs a model.")
    elif not (arguments.ci and (root / "suites").exists()):
        files |= scaffold.shipped_suites(root)
    written = {"/".join(name.split("/")[:2]) for name in scaffold.write_missing(root, files)}
    if arguments.ci:
        workflows, advice = workflow_files(Project.find())
        written |= set(scaffold.write_missing(root, workflows))
        print(printable("\n".join(advice)))
    for name in sorted(written):
        print(printable(f"wrote {name}"))
    if not written:
        print("Nothing to write: the project is set up already.")
    settings = scaffold.pytest_settings_file(root)
    if settings and "suites" not in settings.read_text(errors="replace"):
        print(f"Next: pytest suites{options}  (or add suites to testpaths in {settings.name})")
    else:
        print(f"Next: pytest{options}")
    return 0
