import argparse
import shlex
from pathlib import Path

from hil.cli.arguments import add_data, data_options, data_settings, positive, progress_line
from hil.config.benchmark import load_benchmark, model_benchmark
from hil.gate.metrics import Metric
from hil.models.c_array import c_array
from hil.report.figures import DASH, show
from hil.report.terminal import table
from hil.system.files import write_atomically
from hil.text import printable
from hil.tools.convert import Converted, convert


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a .keras or .h5 file, or a SavedModel's folder")
    add_data(parser)
    add("--benchmark", type=Path, metavar="FOLDER", help="take the data and its settings from it")
    add("--samples", type=positive, metavar="N", help="score on at most N samples")
    add("--out", "-o", type=Path, metavar="FOLDER", help="the default is beside the model")
    add("--c-array", action="store_true", help="also write the int8 model as C source")
    parser.epilog = "With no data, the ranges are taken from quantisation-aware training."


def _row(converted: Converted) -> list[str]:
    m, size = converted.measurement, f"{converted.path.stat().st_size:,}"
    if m is None:
        return [str(converted.path), size, DASH, converted.note]
    scores = [
        f"{name} {show(Metric.ACCURACY, s.value, s.is_share)}" for name, s in m.scores.items()
    ]
    return [str(converted.path), size, show(Metric.ACCURACY, m.accuracy), ", ".join(scores)]


def execute(arguments: argparse.Namespace) -> int:
    source, own = arguments.model, arguments.benchmark
    benchmark = load_benchmark(own) if own else model_benchmark(source, *data_settings(arguments))
    with progress_line(source.stem) as progress:
        folder = arguments.out or source.parent
        results = convert(source, folder, benchmark, arguments.samples, progress)
    print(table(["model", "bytes", "accuracy", ""], map(_row, results), "lrr"))
    int8 = results[-1].path
    if arguments.c_array:
        write_atomically(int8.with_suffix(".c"), c_array(int8.stem, int8.read_bytes()).encode())
        print(printable(f"wrote {int8.with_suffix('.c')}"))
    if not own:
        words = ["hil", "init", str(int8), *data_options(arguments)]
        print(printable(f"Next: {shlex.join(words)}"))
    return 0
