"""`hil run`, and how it and `hil parse` take a job through the flow and tell its verdicts."""

import argparse
import itertools
import json
import sys

from hil.cli import EXIT_SUBJECT
from hil.cli.arguments import add_target, benchmark_of, farm_of, progress_line
from hil.cli.options import Options, add_data, add_reference, add_subject
from hil.config.job import Job, Purpose
from hil.config.project import Project
from hil.errors import InputError
from hil.farm.pool import Farm
from hil.farm.recovery import Journal
from hil.gate.metrics import Metric
from hil.gate.outputs import judge_outputs
from hil.gate.verdict import Status
from hil.measure.flow import gate, measure
from hil.measure.results import Gated
from hil.report.export import measurement_json, outputs_csv
from hil.report.terminal import changes_text, measurement_text
from hil.store.baselines import write_baseline
from hil.system.files import write_atomically
from hil.system.progress import Progress, silent
from hil.text import printable
from hil.tools.guesses import doubts_about


def gated(farm: Farm, job: Job, progress: Progress = silent) -> Gated:
    """Measure and judge. With no baseline's file, only budgets and outputs can fail a job."""
    if job.baseline_file:
        return gate(farm, job, progress, Journal())
    measured = measure(farm, job, progress)
    if job.limits.has_budgets:
        return Gated(measured, None, job.judge(measured.measurement, None))
    outputs = judge_outputs(measured.measurement, None, job.limits.tolerances)
    return Gated(measured, None, {Metric.OUTPUTS: outputs})


def conclude(job: Job, outcome: Gated) -> int:
    """Write the baseline if that is due, print the verdicts, and return the exit status."""
    verdicts, lines, recording = list(outcome.verdicts.values()), [], outcome.recording
    if recording and not recording.refusal:
        write_baseline(job.baseline_path, recording.baseline, job.benchmark.folder, {})
        print(changes_text(str(job.baseline_path), recording.changes), file=sys.stderr)
        verdicts = list(recording.verdicts.values())
    is_compared = job.purpose is not Purpose.MEASURE
    for verdict in verdicts:
        is_applicable = verdict.status is not Status.NOT_APPLICABLE
        is_told = is_applicable if is_compared else verdict.over_budget
        if is_told:
            summary = verdict.summary or f"{verdict.metric.noun} {verdict.status}"
            lines.append("\n  ".join([summary, *verdict.details]))
        if is_compared or job.limits.has_budgets:
            gaps = verdict.untold if is_told else verdict.unjudged
            lines += [f"not judged: {gap}." for gap in gaps if not gap.lacks_baseline]
    lines += [f"{verdict.retraining}." for verdict in verdicts if verdict.retraining]
    for line in lines:
        print(printable(line), file=sys.stderr)
    has_regressed = any(verdict.status is Status.REGRESSED for verdict in verdicts)
    is_undecided = is_compared and any(verdict.status.is_undecided for verdict in verdicts)
    return EXIT_SUBJECT if has_regressed or is_undecided else 0


def configure(parser: argparse.ArgumentParser) -> None:
    add_subject(parser)
    add_target(parser, several=["--board", "--runtime"])
    add_data(parser)
    add_reference(parser)
    add = Options(parser)
    add.count("--samples N", "Run at most N samples.")
    add.path("--outputs CSV", "Write the raw outputs of each sample to this file.")
    add.flag("--json", "Print one line of JSON for each measurement, and nothing else.")
    add.path(
        "--baseline JSON",
        "Gate the measurement against this baseline file, as pytest --hil-strict would.",
    )


def execute(arguments: argparse.Namespace) -> int:
    benchmark, project = benchmark_of(arguments, may_be_firmware=True), Project.find()
    names = itertools.product(arguments.board or [None], arguments.runtime or [None])
    targets = [project.target(*pair, arguments.virtual) for pair in dict.fromkeys(names)]
    for option in ("outputs", "baseline"):
        if getattr(arguments, option) and len(targets) > 1:
            raise InputError(f"--{option} is one file, so it takes one board and one runtime.")
    baseline, status = arguments.baseline, 0
    purpose = Purpose.JUDGE if baseline else Purpose.MEASURE
    with farm_of(arguments, *targets) as farm:
        for at, target in enumerate(targets):
            job = Job(benchmark, target, arguments.samples, purpose=purpose, baseline_file=baseline)
            with progress_line(benchmark.name) as progress:
                outcome = gated(farm, job, progress)
            measurement, image = outcome.measured.measurement, outcome.measured.image
            if arguments.json:
                print(json.dumps(measurement_json(measurement)), flush=True)
            else:
                gap = "\n" if at else ""
                print(gap + measurement_text(measurement), flush=True)
            if arguments.outputs:
                if image is None:
                    raise InputError("--outputs needs a `protocol`, as a log has no outputs.")
                text = outputs_csv(measurement, image.model)
                write_atomically(arguments.outputs, text.encode(errors="replace"))
            status = conclude(job, outcome) or status
    if arguments.path and (dataset := outcome.measured.dataset):
        for doubt in doubts_about(benchmark, dataset, measurement.accuracy):
            print(printable(doubt), file=sys.stderr)
    return status
