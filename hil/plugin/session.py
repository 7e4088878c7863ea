"""The hooks of a pytest run that uses hil, and its verdicts as test outcomes."""

import contextlib
import io
from collections import Counter
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import pytest

from hil.config.job import Job
from hil.devices.protocols.boot import boot
from hil.devices.protocols.harness import Harness
from hil.errors import HilError, InputError, SubjectError
from hil.farm.recovery import Journal
from hil.gate.baseline import Baseline
from hil.gate.metrics import Metric
from hil.gate.verdict import JudgedScore, Status, Verdict
from hil.measure.dialects.harness import image_of
from hil.measure.flow import ask, evaluate
from hil.measure.subjects.compiled import CompiledModel
from hil.measure.subjects.table import subject_of
from hil.measurement import NOT_RUN, Measurement
from hil.plugin import COMPILED, METERED
from hil.plugin.ledger import ATTRIBUTE, Ledger, Message
from hil.plugin.selection import Selection
from hil.plugin.spreading import SHARED, join
from hil.report.progress import ProgressLine
from hil.store.history import score_column
from hil.store.result import Blame, Result
from hil.text import printable


def _properties(verdict: Verdict) -> Iterator[tuple[str, str]]:
    """Give a verdict's figures for the JUnit file. Each score has its own."""
    judged: dict[str, Verdict | JudgedScore] = {verdict.metric: verdict}
    if verdict.scores:
        judged = {score_column(name): own for name, own in verdict.scores.items()}
    for name, own in judged.items():
        for suffix, figure in (("", own.value), ("_baseline", own.baseline)):
            if figure is not None:
                yield f"hil_{name}{suffix}", f"{figure:.15g}"
        yield f"hil_{name}_verdict", str(own.status)


class Gate:
    def __init__(self, result: Result, item: pytest.Item, *, strict: bool) -> None:
        self._result = result
        self._item = item
        self._strict = strict

    @property
    def stored(self) -> Baseline | None:
        return self._result.baseline

    def check(self, measurement: Measurement, metric: str, *more: str) -> None:
        """Fail or skip the test as the verdicts on these metrics say, or else return."""
        __tracebackhide__ = True
        if measurement is not self._result.measurement:
            raise ValueError("check() takes this test's own `measurement` fixture")
        given, metrics = self._result.verdicts, [Metric(name) for name in (metric, *more)]
        verdicts = [given[x] for x in dict.fromkeys(metrics) if x in given]
        for verdict in verdicts:
            self._item.user_properties += _properties(verdict)
        undecided = [verdict for verdict in verdicts if verdict.status.is_undecided]
        failed = [verdict for verdict in verdicts if verdict.status is Status.REGRESSED]
        if self._strict:
            failed += undecided
        if failed:
            pytest.fail("\n".join(map(self._result.message, failed)), pytrace=False)
        if undecided:
            pytest.skip(self._result.message(undecided[0]).partition("\n")[0])


_SUBJECT_FAILURE = pytest.StashKey[str]()
_PARAMETERS = ("hil_job", "hil_target")


def _parameters(item: pytest.Item) -> dict[str, object]:
    given = item.callspec.params if hasattr(item, "callspec") else {}
    return {name: given[name] for name in _PARAMETERS if name in given}


class _Terminal(io.StringIO):
    """A file that writes to pytest's terminal, past its capturing, and starts on a new line."""

    def __init__(self, config: pytest.Config) -> None:
        super().__init__()
        self._reporter = config.pluginmanager.get_plugin("terminalreporter")
        self._capture = config.pluginmanager.get_plugin("capturemanager")

    def isatty(self) -> bool:
        return bool(self._reporter and self._reporter.isatty)

    def write(self, text: str) -> int:
        if text and self._reporter:
            capture = self._capture
            with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
                self._reporter.ensure_newline()
                self._reporter.write(text, flush=True)
        return len(text)


class HilSession:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._selection = Selection(config)
        self._results: dict[object, Result] = {}
        self._unsent: dict[object, Result] = {}
        self._reached: set[object] = set()
        self._usage_error: InputError | None = None
        self._worker_input: dict[str, Any] | None = getattr(config, "workerinput", None)
        if self._worker_input is None:
            config.pluginmanager.register(Ledger(config, self._selection))
        elif SHARED not in self._worker_input:
            self._usage_error = InputError("to spread hil's tests over workers, name a --board.")

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        """Give a test its jobs. With nothing to run on, it gets None and is dropped later."""
        selection = self._selection
        cases: list[tuple[str, dict[str, object]]] = []
        try:
            if "hil_job" in metafunc.fixturenames:
                jobs = selection.jobs(metafunc.definition.path.parent)
                if metafunc.definition.get_closest_marker(METERED):
                    jobs = [job for job in jobs if selection.farm.has_meter(job.target)]
                if metafunc.definition.get_closest_marker(COMPILED):
                    jobs = list(filter(CompiledModel.is_of, jobs))
                for job in jobs:
                    name = f"{selection.target_id(job.target)}-{job.benchmark.name}"
                    cases.append((name, {"hil_job": job, "hil_target": job.target}))
            else:
                cases = [(selection.target_id(t), {"hil_target": t}) for t in selection.targets]
        except InputError as error:
            self._usage_error = error
        names = [name for name in _PARAMETERS if name in metafunc.fixturenames]
        values = [
            pytest.param(*map(case.get, names), id=name) for name, case in cases or [("none", {})]
        ]
        metafunc.parametrize(names, values)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Keep the tests that have nothing to run on out of the count that pytest prints."""
        report.result = [
            node
            for node in report.result
            if not (isinstance(node, pytest.Item) and None in _parameters(node).values())
        ]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        try:
            if self._usage_error:
                raise self._usage_error
            self._selection.check(any(map(_parameters, items)))
        except InputError as error:
            raise pytest.UsageError(printable(str(error))) from None
        # Each job's tests go together, where the first of them stood.
        first: dict[object, int] = {}
        order = {}
        for position, item in enumerate(items):
            job = _parameters(item).get("hil_job")
            key = (item.parent, job.key) if isinstance(job, Job) else item
            order[item] = first.setdefault(key, position)
        items[:] = sorted(
            (i for i in items if None not in _parameters(i).values()), key=order.__getitem__
        )

    def result(self, job: Job, item: pytest.Item) -> Result:
        if job.key not in self._results:
            self._reached.add(job.key)
            project, farm = self._selection.project, self._selection.farm
            with self._progress(job) as progress:
                result = evaluate(
                    project, farm, job, progress, update=self._config.option.hil_update
                )
            self._results[job.key] = self._unsent[job.key] = result
        result = self._results[job.key]
        facts = {"board": result.label, "runtime": result.runtime, "benchmark": result.benchmark}
        if measurement := result.measurement:
            facts |= {"build_id": measurement.build_id, "unit": measurement.unit.value}
            facts |= {"standing": NOT_RUN} if measurement.is_only_compiled else {}
        known = dict(item.user_properties)
        item.user_properties += [
            (f"hil_{k}", v) for k, v in facts.items() if f"hil_{k}" not in known
        ]
        if result.failure:
            _end(item, result.failure_message(), result.failure.blame is Blame.SUBJECT)
        return result

    @contextlib.contextmanager
    def connect(self, job: Job, item: pytest.Item) -> Iterator[Harness | None]:
        with contextlib.ExitStack() as held:
            harness, failure = None, None
            farm, tags = self._selection.farm, job.benchmark.definition.tags
            self._reached.add(job.key)
            try:
                with self._progress(job) as progress:
                    subject = subject_of(job, progress)
                    if CompiledModel.is_of(job):
                        pytest.skip(f"{job}: it is {NOT_RUN}")
                    if not subject.settings.has_harness:
                        pytest.skip(f"{job}: its firmware has no harness to talk to")
                    subject.check(farm)
                    image = image_of(subject, partial(ask, farm, Journal(), progress))
                lease = held.enter_context(farm.take(job.target, item.name, tags))
                harness = boot(lease.device, image, job.tuning.timeout)
            except HilError as error:
                failure = error
            if failure:
                _end(item, printable(f"{job}: {failure}"), isinstance(failure, SubjectError))
            yield harness

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if message := item.stash.get(_SUBJECT_FAILURE, None):
            pytest.fail(message, pytrace=False)

    def _progress(self, job: Job) -> ProgressLine:
        terminal = _Terminal(self._config)
        return ProgressLine(str(job), terminal, terminal.isatty())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(job := _parameters(item).get("hil_job"), Job):
            reached, notes = job.key in self._reached, self._selection.notes()
            message = Message(str(job), str(job.baseline_path), reached, notes)
            if result := self._unsent.pop(job.key, None):
                message = message._replace(
                    result=result.model_dump_json(), serial_log=result.serial_log
                )
            setattr(report, ATTRIBUTE, tuple(message))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        given = {item.nodeid: _parameters(item).get("hil_job") for item in session.items}
        jobs = {test: job for test, job in given.items() if isinstance(job, Job)}
        if self._worker_input is not None and SHARED in self._worker_input:
            join(self._worker_input, jobs)
        elif jobs:
            boards = Counter({job.key: job.target.board.name for job in jobs.values()}.values())
            self._selection.farm.busy = {board for board, count in boards.items() if count > 1}

    def pytest_sessionfinish(self) -> None:
        if self._reached:
            self._selection.farm.close()


def _end(item: pytest.Item, message: str, subject_at_fault: bool) -> None:
    """End the test. A fixture can only cause an ERROR, so a failure waits for the call."""
    if subject_at_fault:
        item.stash[_SUBJECT_FAILURE] = message
    else:
        pytest.fail(message, pytrace=False)
