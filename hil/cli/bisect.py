import argparse
import shlex
import sys

from hil.cli import EXIT_SUBJECT
from hil.cli.arguments import add_target, target_of
from hil.cli.options import Options
from hil.config.finding import find_benchmarks
from hil.config.project import Project
from hil.errors import InputError
from hil.gate.metrics import Metric
from hil.report.figures import change
from hil.text import printable, suggestion
from hil.tools.bisect import Question, bisect


def configure(parser: argparse.ArgumentParser) -> None:
    add = Options(parser)
    add.value("GOOD", "Start from this commit, at which the metric was good.")
    add.value("BAD", "End at this later commit, at which the metric is bad.")
    add_target(parser)
    add.once(
        "--benchmark --hil-benchmark NAME",
        "Measure this benchmark. A project that has only one needs no name.",
    )
    add.once(
        "--metric",
        "Follow this metric. The default is %(default)s.",
        type=str.lower,
        choices=list(map(str, Metric)),
        default="latency",
    )
    add.count("--samples N", "Run at most N samples.")
    add.value(
        "--build COMMAND",
        "Run this command at each commit before it is measured.",
        type=shlex.split,
        default=(),
    )
    add.path(
        "--repo PATH",
        "Search the commits of this repository or submodule, such as a fork of TFLM, in place of "
        "the project's.",
    )
    parser.epilog = (
        "The search works in a clone of the repository, and skips commits that do not "
        "build. It exits with 1 if skipped commits leave several candidates."
    )


def execute(arguments: argparse.Namespace) -> int:
    root, target, metric = Project.find().root, target_of(arguments), Metric(arguments.metric)
    known = {benchmark.name: benchmark for benchmark in find_benchmarks(root)}
    name = arguments.benchmark or (next(iter(known)) if len(known) == 1 else "")
    if name not in known:
        raise InputError(f"name a benchmark with --benchmark. {suggestion(name, known)}")
    question = Question(
        benchmark=known[name].folder,
        metric=metric,
        options={
            "board": target.board.name,
            "runtime": arguments.runtime,
            "virtual": target.virtual,
            "port": arguments.hil_port,
            "probe": arguments.hil_probe,
            "tags": arguments.hil_tag,
            "samples": arguments.samples or (None if metric.row.needs_samples else 1),
        },
        build=arguments.build,
    )

    def say(line: str) -> None:
        print(printable(line), file=sys.stderr, flush=True)

    found = bisect(root, arguments.good, arguments.bad, question, say, arguments.repo)
    title = "the first bad commit is"
    if len(found.commits) > 1:
        title = "some commits cannot be measured, so the first bad one is one of"
    summary = found.step.summary or f"{metric.noun} {change(found.step)}, the last of small steps"
    lines = [f"{title}:", *found.commits, summary, *found.step.details]
    if change(found.step) != change(found.whole):
        lines.append(f"from {arguments.good} to {arguments.bad} it is {change(found.whole)} in all")
    print(printable("\n  ".join(lines)))
    return EXIT_SUBJECT if len(found.commits) > 1 else 0
