"""From pytest's options to the jobs that a test runs for."""

import dataclasses
import functools
import itertools
import os
from pathlib import Path

import pytest

from hil.config.finding import find_benchmarks
from hil.config.job import Job, select_jobs
from hil.config.project import Project
from hil.data.assets import how_to_get
from hil.errors import InputError
from hil.farm.pool import Farm, check_override, override_arguments
from hil.farm.rack import inventory
from hil.gate.metrics import Metric
from hil.measure.account import Account
from hil.measure.compilers import compiler_warnings
from hil.system.paths import asset_folder
from hil.targets.target import OWN, Target
from hil.text import suggestion

_REQUESTS = {
    "--board",
    "--runtime",
    "--virtual",
    "--hil-benchmark",
    "--hil-strict",
    "--update-baselines",
}


class Selection:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._options = config.option
        self._by_folder: dict[Path, list[Job]] = {}
        self._seen: set[str] = set()
        self._unfetched: dict[str, list[str]] = {}

    @functools.cached_property
    def project(self) -> Project:
        project = Project.find(self._config.rootpath)
        shared = getattr(self._config, "workerinput", {}).get("testrunuid")
        return dataclasses.replace(project, run=shared) if shared else project

    @functools.cached_property
    def targets(self) -> list[Target]:
        if self._options.hil_samples is not None and self._options.hil_samples < 1:
            raise InputError("--hil-samples takes a number from 1 up.")
        names = [self.project.known_name(name) or name for name in self._options.hil_boards]
        boards = dict.fromkeys(names or [None])
        runtimes = dict.fromkeys(self._options.hil_runtimes or [None])
        targets = [
            self.project.target(board, runtime, self._options.hil_virtual)
            for board, runtime in itertools.product(boards, runtimes)
        ]
        check_override(targets, self._options.hil_port, self._options.hil_probe)
        return targets

    @property
    def out(self) -> Path:
        """Return the folder of the run records and the report."""
        if named := self._options.hil_out:
            return self._config.invocation_params.dir / Path(named)
        return self.project.root / "reports"

    @functools.cached_property
    def farm(self) -> Farm:
        options = self._options
        return Farm(options.hil_port, options.hil_probe, self.project, options.hil_tags)

    @property
    def arguments(self) -> list[str]:
        options = self._options
        given = {
            "--board": options.hil_boards,
            "--runtime": options.hil_runtimes,
            "--hil-benchmark": options.hil_benchmarks,
            "--hil-tag": options.hil_tags,
        }
        words = [word for flag, names in given.items() for name in names for word in (flag, name)]
        words += ["--virtual"] if options.hil_virtual else []
        return words + override_arguments(options.hil_port, options.hil_probe)

    def target_id(self, target: Target) -> str:
        several = len(self._options.hil_runtimes) > 1
        return f"{target.label}-{target.runtime.name}" if several else target.label

    def jobs(self, folder: Path) -> list[Job]:
        """Return a folder's jobs. One that lacks its assets is left out unless insisted on."""
        if folder not in self._by_folder:
            options, benchmarks = self._options, find_benchmarks(folder)
            self._seen |= {benchmark.name for benchmark in benchmarks}
            names = options.hil_benchmarks
            may_lack = frozenset([Metric.ACCURACY] * options.hil_allow_missing_data)
            jobs = select_jobs(
                self.project, benchmarks, self.targets, names, options.hil_samples, may_lack
            )
            jobs = [dataclasses.replace(job, records=self.out / "runs") for job in jobs]
            if not (options.hil_strict or names):
                self._unfetched |= {
                    job.benchmark.name: job.benchmark.absent_models
                    for job in jobs
                    if job.benchmark.needs_fetching
                }
                jobs = [job for job in jobs if not job.benchmark.needs_fetching]
            self._by_folder[folder] = jobs
        return self._by_folder[folder]

    def notes(self) -> list[str]:
        names = ", ".join(sorted(self._unfetched))
        if not names:
            return []
        advice = how_to_get(itertools.chain(*self._unfetched.values()))
        return [f"not run, for lack of models in {asset_folder()}: {names}. {advice}"]

    def compiler_warnings(self) -> list[str]:
        """Name the baselines' compilers that are not this machine's. This needs no collection."""
        try:
            places = dict.fromkeys(x.resolve() for x in self.account(has_jobs=True).places)
            benchmarks = [benchmark for place in places for benchmark in find_benchmarks(place)]
            names = self._options.hil_benchmarks
            return compiler_warnings(select_jobs(self.project, benchmarks, self.targets, names))
        except InputError:
            # Collecting meets it too, and reports it.
            return []

    def account(self, has_jobs: bool) -> Account:
        """Return what the run was asked for. A test file stands for its folder, if hil had jobs."""
        config = self._config
        start = config.invocation_params.dir
        paths = [Path(os.path.normpath(start / word.partition("::")[0])) for word in config.args]
        places = [p if p.is_dir() else p.parent for p in paths if has_jobs or p.is_dir()]
        places += [place.resolve() for place in places]
        return Account(self.project, self.targets, self._options.hil_benchmarks, places)

    def check(self, has_tests: bool) -> None:
        """Refuse a name or an option that matched nothing, which must not make a run green."""
        targets = self.targets
        # Options from pytest's settings also reach runs of the project's other tests.
        typed = {word.partition("=")[0] for word in map(str, self._config.invocation_params.args)}
        if not has_tests and (requests := sorted(typed & _REQUESTS)):
            raise InputError(
                f"{requests[0]} was given, but no test that pytest found uses hil. "
                "Run pytest in the project's top folder, or run `hil init` to write the tests."
            )
        if not self._by_folder:
            return
        inventory(self.project, [])
        jobs = list(itertools.chain(*self._by_folder.values()))
        for name in self._options.hil_benchmarks:
            if name not in self._seen:
                raise InputError(f"no benchmark is called {name}. {suggestion(name, self._seen)}")
        for target in targets:
            listed = set(self.project.benchmarks_for(target.board.name) or ()) - self._seen
            if listed and not self._options.hil_benchmarks:
                known = {benchmark.name for benchmark in find_benchmarks(self.project.root)}
                for name in sorted(listed - known):
                    raise InputError(
                        f"hil.toml: no benchmark is called {name}. {suggestion(name, known)}"
                    )
            if not any(
                job.target.label == target.label
                and job.target.runtime in (target.runtime, OWN, *target.stand_ins.values())
                for job in jobs
            ):
                reason = " ".join(self.notes()) or "check benchmark.toml, hil.toml and the options."
                raise InputError(
                    f"nothing to run on {target.label} ({target.runtime.name}): {reason}"
                )
