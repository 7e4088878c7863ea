"""Ordinary slips, each made in a project whose sound model has been recorded."""

import json
import shutil
from collections.abc import Callable
from typing import NamedTuple

from models import classifiers
from trial import SAMPLES, Trial

Make = Callable[[Trial], object]


class Slip(NamedTuple):
    name: str
    make: Make
    is_harmless: bool
    """Whether the sound model must stay green. If not, it must fail with no regression."""
    note: str
    """What a green run must say was not judged. Without it, no worse model may be green."""


SLIPS: list[Slip] = []


def _adder(is_harmless: bool, note: str = "") -> Callable[[Make], None]:
    return lambda make: SLIPS.append(Slip(make.__name__, make, is_harmless, note))


gap, harmless = _adder(False), _adder(True)


def asked(note: str) -> Callable[[Make], None]:
    return _adder(True, note)


_SCORES = """
def score(inferences):
    count = sum(1 for _ in inferences)
    hits = sum("abcd"[int(i.outputs[0].argmax())] == i.label for i in inferences)
    return {"hits": hits / count, "count": count}
"""


def _with_function(t: Trial, code: str = _SCORES, **settings: object) -> None:
    t.write("suites/net/score.py", code)
    t.set({"score.function": "score.py:score", **settings})
    t.record()


def _in_assets(t: Trial) -> None:
    t.write("assets/rows.csv", "".join(t.rows))
    t.set({"data.path": "assets:rows.csv"})


# The samples.


@harmless
def none(t: Trial) -> None:
    """The control."""


@gap
def hard_samples_added(t: Trial) -> None:
    t.rows = [*t.rows, classifiers.rows(classifiers.examples(18, seed=1, wrong=18))]


@gap
def recorded_on_two_samples(t: Trial) -> None:
    t.baseline.unlink()
    t.record("--hil-samples=2")


@gap
def rows_cut_to_one(t: Trial) -> None:
    t.rows = t.rows[:1]


@gap
def wrong_rows_deleted(t: Trial) -> None:
    t.rows = t.rows[5:]


@gap
def rows_replaced(t: Trial) -> None:
    t.rows = [classifiers.rows(classifiers.examples(SAMPLES, seed=2, wrong=30))]


@gap
def rows_pasted_twice(t: Trial) -> None:
    t.rows = t.rows + t.rows[:5]


@harmless
def rows_sorted(t: Trial) -> None:
    t.rows = sorted(t.rows)


@harmless
def rows_saved_by_a_spreadsheet(t: Trial) -> None:
    body = [row.replace(",", ";").replace(".", ",").replace("\n", "\r\n") for row in t.rows]
    t.rows = ["\ufeffw;x;y;z;Label\r\n", *body]


@gap
def label_column_lost(t: Trial) -> None:
    t.rows = [row.rpartition(",")[0] + "\n" for row in t.rows]


@harmless
def files_renamed(t: Trial) -> None:
    for path in t.use_files()[1:]:
        path.rename(path.with_name(f"new-{path.name}"))


@gap
def files_relabelled(t: Trial) -> None:
    for path in t.use_files()[1:]:
        path.rename(path.parent.with_name("bcda"["abcd".index(path.parent.name)]) / path.name)


@gap
def a_class_folder_emptied(t: Trial) -> None:
    t.use_files()
    shutil.rmtree(t.net / "data/d")


@gap
def data_table_removed(t: Trial) -> None:
    t.set({"data.path": None, "data.classes": None})


@gap
def asset_data_missing(t: Trial) -> None:
    t.set({"data.path": "assets:rows.csv"})


@asked("its data is missing")
def asset_data_allowed_to_be_missing(t: Trial) -> None:
    t.set({"data.path": "assets:rows.csv"})
    t.options += ["--hil-allow-missing-data"]


@harmless
def updated_without_the_data(t: Trial) -> None:
    t.set({"data.path": "assets:rows.csv"})
    t.record()
    _in_assets(t)


@harmless
def updated_on_a_subset(t: Trial) -> None:
    _with_function(t)
    t.record("--hil-samples=2")


@asked("this subset leaves out")
def subset_on_the_command_line(t: Trial) -> None:
    t.options += ["--hil-samples=1"]


@asked("accuracy budget")
def budget_on_a_small_subset(t: Trial) -> None:
    t.set({"budget.accuracy": "91%", "samples": 6})


@gap
def subset_of_data_that_was_cut(t: Trial) -> None:
    t.rows = t.rows[:12]
    t.options += ["--hil-samples=4"]


# Scores, limits and the user's code.


@gap
def score_budget_misspelt_on_a_subset(t: Trial) -> None:
    t.set({"samples": 20, "score.recall": True})
    t.record()
    t.set({"budget.scores.recal_a": "50%"})


@gap
def score_vanished_on_a_subset(t: Trial) -> None:
    _with_function(t, samples=20)
    t.write("suites/net/score.py", _SCORES.replace('"hits": hits / count, ', ""))


@gap
def score_setting_removed(t: Trial) -> None:
    t.set({"score.top_k": 2})
    t.record()
    t.set({"score.top_k": None})


@gap
def score_direction_turned(t: Trial) -> None:
    _with_function(t)
    t.set({"score.lower_is_better": ["hits"]})


@gap
def score_tolerance_without_a_score(t: Trial) -> None:
    t.set({"tolerance.scores.mean_error": "5%"})


@harmless
def score_budget_for_one_board(t: Trial) -> None:
    t.set({"score.recall": True, "budget.scores.recall_a": "50%"})
    t.set({f"board.{t.board}.budget.scores.recall_b": "50%"})
    t.record()


@harmless
def score_function_that_ignores_the_outputs(t: Trial) -> None:
    _with_function(t, "def score(inferences):\n    return 1\n")


@gap
def score_function_that_exits(t: Trial) -> None:
    _with_function(t)
    t.write("suites/net/score.py", "import sys\nsys.exit(0)\n")


@harmless
def two_benchmarks_import_config(t: Trial) -> None:
    shutil.copytree(t.net, t.root / "suites/another")
    for name, factor in (("another", 0), ("net", 1)):
        t.write(f"suites/{name}/config.py", f"FACTOR = {factor}\n")
        t.write(f"suites/{name}/prep.py", "import config\nprep = lambda x: x * config.FACTOR\n")
    t.set({"preprocess.function": "prep.py:prep", "data.label_column": 5})
    shutil.copy(t.net / "benchmark.toml", t.root / "suites/another")
    t.record()


@gap
def ram_budget_where_ram_is_not_measured(t: Trial) -> None:
    t.set({"budget.ram_bytes": 100_000})
    t.board = "host"
    t.record()


@asked("budget.latency_cycles")
def budget_in_cycles(t: Trial) -> None:
    t.set({"budget.latency_cycles": 1})


@harmless
def gated_on_significance(t: Trial) -> None:
    t.set({"tolerance.accuracy": "significant"})


# What runs.


@harmless
def tests_deselected(t: Trial) -> None:
    t.options += ["-k", "not accuracy and not outputs and not latency and not footprint"]


@gap
def benchmark_deselected(t: Trial) -> None:
    t.options += ["-k", "not net"]


@harmless
def own_test_that_looks_at_nothing(t: Trial) -> None:
    t.write("suites/test_regressions.py", "def test_it(measurement):\n    pass\n")


@gap
def own_test_that_only_uses_the_device(t: Trial) -> None:
    t.write("suites/test_regressions.py", "def test_it(device):\n    pass\n")


@harmless
def tests_expected_to_fail(t: Trial) -> None:
    tests = (t.root / "suites/test_regressions.py").read_text()
    t.write("suites/test_regressions.py", f"{tests}\nimport pytest\npytestmark = pytest.mark.xfail")


@gap
def tests_skipped(t: Trial) -> None:
    tests = (t.root / "suites/test_regressions.py").read_text()
    t.write("suites/test_regressions.py", f"{tests}\nimport pytest\npytestmark = pytest.mark.skip")


@gap
def no_test_uses_hil(t: Trial) -> None:
    t.write("suites/test_regressions.py", "def test_it():\n    pass\n")


@gap
def tests_moved_into_another_benchmark(t: Trial) -> None:
    shutil.move(t.root / "suites/test_regressions.py", t.root / "suites/other")


@harmless
def run_on_two_workers(t: Trial) -> None:
    t.options += ["-n", "2", "-k", "arena"]


@harmless
def folder_is_a_link(t: Trial) -> None:
    t.net.symlink_to(t.net.rename(t.root / ".elsewhere"))


@harmless
def file_name_in_capitals(t: Trial) -> None:
    (t.net / "benchmark.toml").rename(t.net / "Benchmark.toml")


@gap
def file_saved_as_text(t: Trial) -> None:
    (t.net / "benchmark.toml").rename(t.net / "benchmark.toml.txt")


@gap
def no_boards(t: Trial) -> None:
    t.set({"boards": []})


@gap
def no_runtimes(t: Trial) -> None:
    t.set({"runtimes": []})


@asked("`boards` in its benchmark.toml")
def another_board(t: Trial) -> None:
    t.set({"boards": ["mps3-an547"]})


@asked("`benchmarks` in hil.toml")
def left_out_by_the_project(t: Trial) -> None:
    t.write("hil.toml", 'benchmarks = ["other"]')


@asked("--hil-benchmark")
def left_out_on_the_command_line(t: Trial) -> None:
    t.options += ["--hil-benchmark=other"]


@gap
def model_not_fetched(t: Trial) -> None:
    t.set({"model": "assets:model.tflite"})


@harmless
def cache_truncated(t: Trial) -> None:
    t.write("conftest.py", f"import os\nos.environ['HIL_CACHE'] = {str(t.root / '.cache')!r}")
    t.write("hil.toml", '[runtimes.builtin]\ntoolchain = "gcc"')
    t.record()
    for path in t.root.glob(".cache/**/*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


# The baseline's file.


@gap
def baseline_deleted(t: Trial) -> None:
    t.baseline.unlink()


@gap
def baseline_left_under_another_name(t: Trial) -> None:
    shutil.copy(t.baseline, t.baseline.with_stem(f"{t.baseline.stem} (1)"))


@gap
def key_twice_after_a_merge(t: Trial) -> None:
    text = t.baseline.read_text()
    t.baseline.write_text(text.replace('  "unit"', '  "latency": 999999999,\n  "unit"'))


@gap
def samples_lost_in_a_merge(t: Trial) -> None:
    t.edit_baseline(samples=dict(list(json.loads(t.baseline.read_text())["samples"].items())[:3]))


@gap
def sizes_lost_in_a_merge(t: Trial) -> None:
    t.edit_baseline(arena_bytes=None, flash_bytes=None, ram_bytes=None)


@gap
def baseline_copied_from_silicon(t: Trial) -> None:
    t.edit_baseline(unit="cycles", clock_hz=64_000_000)
