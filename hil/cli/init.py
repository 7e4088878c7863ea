import argparse
import shlex
import sys
from collections import Counter
from collections.abc import Sequence

from hil.cli import EXIT_SUBJECT
from hil.cli.arguments import data_settings
from hil.cli.options import Options, add_data, add_reference
from hil.config.benchmark import Benchmark, model_benchmark
from hil.config.finding import benchmark_folders, find_benchmarks
from hil.config.job import select_jobs
from hil.config.project import Project
from hil.errors import InputError, SubjectError
from hil.targets.target import Target
from hil.text import printable
from hil.tools import scaffold
from hil.tools.ci.workflows import Wishes, workflow_files
from hil.tools.new_suite import model_suite


def configure(parser: argparse.ArgumentParser) -> None:
    add = Options(parser)
    add.path(
        "MODEL",
        "Write a benchmark for each of these .tflite, .onnx, .pte, .bpte or C files, or manifests "
        "of microWakeWord. With no model, copy the shipped benchmarks whose models are here.",
        dest="models",
        nargs="*",
    )
    add.value("--name", "Give the benchmark this name. The default is the model's.")
    add.once(
        "--board NAME", "Make this the project's default board. `hil boards` lists the boards."
    )
    add.once("--runtime NAME", "Make this the runtime of that board.")
    add.flag("--ci", "Also write workflows for GitHub Actions, for the boards and baselines here.")
    add.flag("--comment", "Also write those workflows, and one that comments on pull requests.")
    add.flag(
        "--pages", "Also write those workflows, and one that publishes the nightly's site on Pages."
    )
    add.flag("--gitlab", "Write the nightly for GitLab, in place of GitHub's workflows.")
    add_data(parser)
    add_reference(parser)
    parser.epilog = "It changes no file that is already there."


def _suites(
    project: Project, target: Target, name: str | None, benchmarks: Sequence[Benchmark]
) -> list[dict[str, bytes]]:
    """Return a benchmark's files for each model that the target can run, and name the others."""
    if name and len(benchmarks) > 1:
        raise InputError("--name is for one model. Run `hil init` once for each.")
    for shared, count in Counter(benchmark.name for benchmark in benchmarks).items():
        if count > 1:
            raise InputError(f"{count} of the models are called {shared}. Give each a --name.")
    suites = []
    for benchmark in benchmarks:
        try:
            suite, advice = model_suite(project, target, name, benchmark)
        except (SubjectError, InputError) as error:
            if isinstance(error, InputError) and len(benchmarks) == 1:
                raise
            said = f"hil: no suite is written for {benchmark.name}: {error}"
            print(printable(said), file=sys.stderr)
            continue
        suites.append(suite)
        prefix = f"{benchmark.name}: " if len(benchmarks) > 1 else ""
        print(printable("\n".join(prefix + line for line in advice)))
    return suites


def execute(arguments: argparse.Namespace) -> int:
    project, (data, preprocess) = Project.find(), data_settings(arguments)
    wishes = Wishes(arguments.comment, arguments.pages, arguments.gitlab)
    wants_ci = arguments.ci or wishes != Wishes()
    root, hil_toml, target, status = project.root, "", None, 0
    if arguments.board or arguments.runtime:
        board = project.board(arguments.board or project.settings.default_board).name
        hil_toml, target, advice = scaffold.board_settings(project, board, arguments.runtime)
        for line in advice:
            print(printable(line))
    files = scaffold.project_files(root, hil_toml)
    if arguments.models:
        reference = arguments.reference or ""
        benchmarks = [model_benchmark(x, data, preprocess, reference) for x in arguments.models]
        suites = _suites(project, target or project.target(), arguments.name, benchmarks)
        status = EXIT_SUBJECT if len(suites) < len(benchmarks) else 0
        if not suites:
            return status
        files |= {name: content for suite in suites for name, content in suite.items()}
    elif data or arguments.reference:
        raise InputError(f"{'--data' if data else '--reference'} needs a model.")
    elif not (wants_ci and any(benchmark_folders(root / "suites"))):
        files |= scaffold.shipped_suites(root)
    written = scaffold.write_missing(root, files)
    if wants_ci:
        workflows, advice = workflow_files(Project.find(), wishes)
        written += scaffold.write_missing(root, workflows)
        print(printable("\n".join(advice)))
    for name in sorted(written):
        print(printable(f"wrote {name}"))
    if not written:
        print("Nothing to write: the project is set up already.")
    print(printable(_next_step(Project.find(), target, has_new_models=bool(arguments.models))))
    return status


def _next_step(project: Project, target: Target | None, *, has_new_models: bool) -> str:
    """Return the command that runs the project. It records only if a baseline is lacking."""
    options, lacks_baselines = [], has_new_models
    if target:
        if target.board.name != project.settings.default_board:
            options += ["--board", target.board.name]
        if target.runtime.name != project.default_runtime(target.board):
            options += ["--runtime", target.runtime.name]
        jobs = select_jobs(project, find_benchmarks(project.root / "suites"), [target])
        lacks_baselines |= not all(job.baseline_path.exists() for job in jobs)
    if lacks_baselines:
        options.append("--update-baselines")
    settings = scaffold.pytest_settings_file(project.root)
    if settings and "suites" not in settings.read_text(errors="replace"):
        command = shlex.join(["pytest", "suites", *options])
        return f"Next: {command}  (or add suites to testpaths in {settings.name})"
    return f"Next: {shlex.join(['pytest', *options])}"
