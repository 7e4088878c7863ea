"""Chooses a device, and turns the arguments that subcommands share into what they name."""

import argparse
import sys
from collections.abc import Collection
from pathlib import Path

from hil.cli.options import Options, add_choice_of_target
from hil.config.benchmark import FILE_NAME, Benchmark, load_benchmark, model_benchmark
from hil.config.data import Data, Preprocess
from hil.config.project import Project
from hil.data.assets import check_fetched
from hil.errors import InputError
from hil.farm.pool import Farm, check_override
from hil.report.progress import ProgressLine
from hil.targets.target import Target


def add_target(parser: argparse.ArgumentParser, *, several: Collection[str] = ()) -> None:
    """Add the options that choose a target, and those that choose one of its devices."""
    add_choice_of_target(parser, several=several)
    add_choice_of_device(parser)


def add_choice_of_device(parser: argparse.ArgumentParser) -> None:
    add = Options(parser)
    add.value(
        "--hil-port --port URL",
        "Use the device on this serial port, which is a path or a pyserial URL.",
    )
    add.value(
        "--hil-probe --probe ID",
        "Use the device whose probe or serial port has this USB serial number.",
    )
    add.repeated("--hil-tag --tag NAME", "Use only a device that has this tag or name.", default=[])


def target_of(arguments: argparse.Namespace, default: str | None = None) -> Target:
    return Project.find().target(arguments.board or default, arguments.runtime, arguments.virtual)


def farm_of(arguments: argparse.Namespace, *targets: Target) -> Farm:
    check_override(targets, arguments.hil_port, arguments.hil_probe)
    return Farm(arguments.hil_port, arguments.hil_probe, Project.find(), arguments.hil_tag)


def data_settings(arguments: argparse.Namespace) -> tuple[Data | None, Preprocess]:
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    data, preprocess = (
        {key: given[key] for key in schema.model_fields if key in given}
        for schema in (Data, Preprocess)
    )
    if (data or preprocess) and "path" not in data:
        raise InputError(f"--{next(iter(data | preprocess)).replace('_', '-')} needs --data.")
    source = "the options"
    return Data.parse(data, source) if data else None, Preprocess.parse(preprocess, source)


def data_options(arguments: argparse.Namespace) -> list[str]:
    """Return the words that would give the same settings again."""
    words = []
    for table in filter(None, data_settings(arguments)):
        for key, value in table.model_dump(exclude_defaults=True).items():
            text = ",".join(map(str, value)) if isinstance(value, tuple) else value
            words.append(f"--{'data' if key == 'path' else key.replace('_', '-')}={text}")
    return words


def benchmark_of(arguments: argparse.Namespace, *, may_be_firmware: bool = False) -> Benchmark:
    path = arguments.model.parent if arguments.model.name.lower() == FILE_NAME else arguments.model
    data, preprocess = data_settings(arguments)
    if not path.exists() and (meant := Path("suites", path)).is_dir():
        raise InputError(f"there is no file or folder {path}. Did you mean {meant}?")
    reference = getattr(arguments, "reference", None) or ""
    if not path.is_dir():
        return model_benchmark(path, data, preprocess, reference)
    if reference:
        raise InputError(f"--reference is for a model's file. Write it into {path / FILE_NAME}.")
    benchmark = load_benchmark(path)
    if data or not (benchmark.is_built_by_hil or may_be_firmware):
        reason = "says what its data is" if data else "has no model, but a firmware of your own"
        raise InputError(f"{path / FILE_NAME} {reason}. Name a .tflite file instead.")
    check_fetched(benchmark, path)
    return benchmark


def progress_line(title: str) -> ProgressLine:
    return ProgressLine(title, sys.stderr, sys.stderr.isatty())
