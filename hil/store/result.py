"""All that a run knows about one benchmark on one board."""

import enum
import shlex

import pydantic

from hil.gate.baseline import Baseline
from hil.gate.metrics import Metric
from hil.gate.review import Change
from hil.gate.verdict import Status, Unjudged, Verdict
from hil.measurement import Measurement, SampleResult
from hil.schema import Name, Schema
from hil.text import printable

_WORST_FIRST = tuple(Status)


class Blame(enum.StrEnum):
    SUBJECT = "subject"
    """The firmware or the model: the tests fail."""
    FARM = "farm"
    INPUT = "input"
    """A file of the user's: the tests end in an error."""


class Failure(Schema):
    blame: Blame
    message: str
    whole_board: bool = False
    """Whether it would stop any benchmark on the board."""


class Result(Schema):
    benchmark: str
    folder: str = ""
    """The benchmark's folder, relative to the project."""
    board: Name
    virtual: bool = False
    runtime: Name
    arguments: tuple[str, ...] = ()
    """What selects it on pytest's command line."""
    can_diverge: bool = False
    """Whether `hil diverge` has the host's layers to hold this board's against."""
    measurement: Measurement | None = None
    baseline: Baseline | None = None
    verdicts: dict[Metric, Verdict] = {}
    failure: Failure | None = None
    recorded: bool = False
    """Whether this run made it the baseline."""
    changes: tuple[Change, ...] = ()
    refusal: str = ""
    """Why it was not recorded, if that was asked for."""
    device: str = ""
    steps: tuple[str, ...] = ()
    """Each mishap on the way, and what the farm did about it."""
    capacity: dict[Metric, int] = {}
    """The board's flash and RAM, in bytes."""
    pictures: dict[str, str] = {}
    """The samples that flipped, as the model saw them: PNG in base64, by name."""
    expected: dict[str, str] = {}
    """What the wheel gave that expected.json lacks, for `hil accept`."""
    elf: str = pydantic.Field(default="", pattern=r"^(\w+/\w+\.elf)?$")
    """Where a red result's ELF file is, under `images/` of the record and of the cache."""
    serial_log: bytes = pydantic.Field(default=b"", exclude=True, repr=False)

    @property
    def label(self) -> str:
        return f"{self.board}-virtual" if self.virtual else self.board

    @property
    def title(self) -> str:
        return f"{self.benchmark} on {self.label} ({self.standing})"

    @property
    def standing(self) -> str:
        return self.measurement.standing if self.measurement else self.runtime

    @property
    def command(self) -> str:
        return shlex.join(["pytest", *self.arguments])

    @property
    def status(self) -> Status | None:
        statuses = {verdict.status for verdict in self.verdicts.values()}
        return next(filter(statuses.__contains__, _WORST_FIRST), None)

    @property
    def retraining(self) -> str:
        """Tell how a retrained model compares, or else how to allow for one that is red."""
        if told := "".join(verdict.retraining for verdict in self.verdicts.values()):
            return told
        baseline, measurement = self.baseline, self.measurement
        if not (baseline and measurement and self.arguments and self.can_be_accepted):
            return ""
        red = {verdict.metric for verdict in self.having(Status.REGRESSED)}
        if not red or red & {Metric.ACCURACY, Metric.FALLBACKS}:
            return ""
        if not baseline.has_model_of(measurement) or self.flipped:
            return "if it was retrained, [retrained] in benchmark.toml says once what that may cost"
        return ""

    def having(self, status: Status) -> list[Verdict]:
        return [verdict for verdict in self.verdicts.values() if verdict.status is status]

    @property
    def outcome(self) -> str:
        if self.failure:
            return "failed" if self.failure.blame is Blame.SUBJECT else "error"
        if self.refusal:
            return "not recorded"
        return "recorded" if self.recorded else str(self.status or "measured")

    @property
    def unjudged(self) -> list[Unjudged]:
        """List what was not judged. With no baseline at all, one line stands for every metric."""
        gaps = [gap for verdict in self.verdicts.values() for gap in verdict.unjudged]
        others = [gap for gap in gaps if not gap.lacks_baseline]
        if self.baseline is None and others != gaps:
            return [Unjudged.for_lack_of_baseline("every metric"), *others]
        return gaps

    def fails(self, strict: bool) -> bool:
        """Say whether it fails its run, whichever tests have looked at it."""
        if self.failure or self.refusal or self.status is Status.REGRESSED:
            return True
        return strict and any(not gap.asked for gap in self.unjudged)

    @property
    def can_be_accepted(self) -> bool:
        return not self.failure and all(v.can_be_accepted for v in self.verdicts.values())

    @property
    def has_changed(self) -> bool:
        """Whether it is anything but a pass against its baseline."""
        quiet = (Status.PASSED, Status.NOT_APPLICABLE, Status.NO_REFERENCE)
        moved = any(x.status not in quiet or x.retraining for x in self.verdicts.values())
        return moved or self.failure is not None

    @property
    def selection(self) -> tuple[str, ...]:
        return self.arguments[:-2]

    def failure_message(self) -> str:
        assert self.failure is not None
        subject = self.label if self.failure.whole_board else self.title
        return printable(f"{subject}: {self.failure.message}")

    @property
    def profiled(self) -> Measurement | None:
        """Return the measurement. A green one borrows the profile of a baseline that it equals."""
        ours, stored = self.measurement, self.baseline
        if not (ours and stored) or ours.functions:
            return ours
        made_of = ({**side.provenance, "samples": ""} for side in (ours, stored))
        if stored.profiled_latency != ours.latency.median or next(made_of) != next(made_of):
            return ours
        busiest = sorted(stored.functions, key=lambda function: -function.instructions)
        return ours.changed(functions=tuple(busiest))

    @property
    def flipped(self) -> list[SampleResult]:
        """List the samples that have flipped since the baseline, the wrong ones first."""
        if not (self.baseline and self.measurement):
            return []
        pairing = self.baseline.pair(self.measurement)
        return pairing.now_wrong + pairing.now_right

    def message(self, verdict: Verdict) -> str:
        """Describe a verdict, with its causes and what to do next."""
        lines = [f"{self.title}: {verdict.summary}", *verdict.details]
        lines += [f"not judged: {gap}" for gap in verdict.untold if not gap.asked]
        is_wrong = verdict.metric is Metric.OUTPUTS and verdict.status is Status.REGRESSED
        if is_wrong and self.can_diverge and self.measurement and self.measurement.mismatches:
            where = ["hil", "diverge", self.folder, *self.selection]
            lines.append(f"to look closer: {shlex.join(where)}")
        if verdict.status is not Status.NO_REFERENCE and self.can_be_accepted:
            lines.append(f"to accept: {self.command} --update-baselines")
        return printable("\n  ".join(lines))
