import argparse
import functools
import json
import math
import sys

from hil.cli import EXIT_FARM, EXIT_SUBJECT
from hil.cli.arguments import data_settings, progress_line
from hil.cli.options import Options, add_data
from hil.config.benchmark import FILE_NAME, model_benchmark
from hil.config.project import Project
from hil.data.dataset import load_dataset
from hil.energy.figures import Battery
from hil.errors import InputError
from hil.estimate import Duty, survey
from hil.models.table import load_model
from hil.system.files import write_atomically
from hil.text import printable
from hil.tools.guesses import doubts_about


def _milliseconds(text: str) -> float:
    try:
        value = float(text.strip().removesuffix("ms"))
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of milliseconds, as 20 or 0.5")
    return value


def _figure(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a plain number, as 20 or 0.5")
    return value


def _duty(arguments: argparse.Namespace) -> Duty:
    if arguments.active_mw == 0:
        raise InputError("--active-mw must be more than 0.")
    given = {k: v for k in Battery.model_fields if (v := getattr(arguments, k)) is not None}
    needed = [key for key, field in Battery.model_fields.items() if field.is_required()]
    if given and (absent := [key for key in needed if key not in given]):
        flags = " and ".join(f"--{key.replace('_', '-')}" for key in absent)
        raise InputError(f"a battery's life needs {flags} as well.")
    return Duty(Battery.parse(given, "the battery") if given else None, arguments.active_mw)


def configure(parser: argparse.ArgumentParser) -> None:
    add = Options(parser)
    add.path(
        "MODEL",
        "Estimate each of these model files or benchmarks' folders.",
        dest="models",
        nargs="+",
    )
    add.repeated(
        "--board NAME",
        "Estimate for this board. The default is every board that can be estimated.",
        default=[],
    )
    add.repeated(
        "--runtime NAME", "Use this runtime. The default is one that suits each core.", default=[]
    )
    add.value(
        "--max-ms MS",
        "Mark each model and board that meets this deadline in milliseconds.",
        type=_milliseconds,
    )
    add_data(parser)
    add.count("--samples N", "Run at most N samples.")
    group = Options(parser.add_argument_group("energy and a battery's life"))
    battery = functools.partial(group.value, type=_figure)
    battery("--rate-hz N", "Assume this many inferences a second.")
    battery("--sleep-ua UA", "Assume this many microamperes between inferences.")
    battery("--capacity-mah MAH", "Assume a battery of this many milliampere-hours.")
    battery("--volts V", "Assume this voltage. The default is the supply that board.toml states.")
    battery(
        "--active-mw MW",
        "Assume this many milliwatts during an inference. The default is the power that "
        "board.toml states.",
    )
    add.flag("--json", "Print the rows as a JSON list.")
    add.path("--html FILE", "Also write a page with plots to this file.")
    parser.epilog = (
        "It exits with 1 if outputs are wrong or no model could be run, and with 3 if a program "
        "is missing or broke. A model that does not fit is an answer, and no failure."
    )


def execute(arguments: argparse.Namespace) -> int:
    data, preprocess = data_settings(arguments)
    with progress_line("estimate") as progress:
        found = survey(
            Project.find(),
            arguments.models,
            arguments.board,
            arguments.runtime,
            data=data,
            preprocess=preprocess,
            samples=arguments.samples,
            duty=_duty(arguments),
            progress=progress,
        )
    choices, max_ms = found.choices, arguments.max_ms
    scores = {choice.model: choice.quality for choice in choices if choice.quality}
    for path in arguments.models:
        is_model_file = path.is_file() and path.name.lower() != FILE_NAME
        score = scores.get(str(path)) or scores.get(path.stem)
        if data and is_model_file and score:
            accuracy = score.value if score.name == "accuracy" else None
            benchmark = model_benchmark(path, data, preprocess)
            dataset = load_dataset(benchmark, load_model(path), score.samples)
            found.notes.extend(doubts_about(benchmark, dataset, accuracy))
    if arguments.json:
        print(json.dumps(found.json_rows(max_ms), indent=2))
        for note in found.notes:
            print(f"hil: {printable(note)}", file=sys.stderr)
    else:
        print(found.text(max_ms))
    if arguments.html:
        write_atomically(arguments.html, found.page(max_ms))
    if any(choice.outputs_right is False for choice in choices):
        return EXIT_SUBJECT
    if any(choice.is_farm_error for choice in choices):
        return EXIT_FARM
    return (
        0 if any(choice.fits is not None or choice.unknown for choice in choices) else EXIT_SUBJECT
    )
