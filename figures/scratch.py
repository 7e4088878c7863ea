"""A project in a temporary folder."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hil import read_run
from hil.store.result import Result
from hil.system.paths import SHIPPED
from hil.tools import scaffold

PYTEST = (sys.executable, "-m", "pytest", "-pno:labgrid", "-pno:hypothesispytest")
"""Without the plugins that only hil's own tests need."""
TEST_OF_ANY_RELEASE = "def test_it(measurement, baseline): baseline.check(measurement, 'latency')"
"""The tests that `hil init` writes name metrics that an earlier hil may lack."""


@contextlib.contextmanager
def project(*suites: str) -> Iterator[Path]:
    """With these shipped benchmarks and their baselines."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        list(scaffold.write_missing(root, scaffold.project_files(root)))
        for suite in suites:
            shutil.copytree(SHIPPED / "suites" / suite, root / "suites" / suite)
        yield root


@contextlib.contextmanager
def earlier_hil(commit: str) -> Iterator[list[str]]:
    """Give the words that make a command use the hil of this commit."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", SHIPPED, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "--quiet", commit], check=True)
        yield ["env", f"PYTHONPATH={folder}"]


def add_model(root: Path, name: str, model: bytes, settings: str = "") -> None:
    (folder := root / "suites" / name).mkdir(exist_ok=True)
    (folder / "model.tflite").write_bytes(model)
    (folder / "benchmark.toml").write_text(f'model = "model.tflite"\n{settings}')


def write_rows(folder: Path, count: int) -> None:
    """Write synthetic rows of three values and a label."""
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(count, 3)), rng.integers(2, size=count)])
    np.savetxt(folder / "rows.csv", rows, "%.4g", ",", header="a,b,c,label", comments="")


def take_results(root: Path) -> tuple[Result, ...]:
    """Those of the one run, whose record is removed. A result with no verdicts ends the script."""
    [record] = root.glob("reports/runs/*")
    results = read_run(record).results
    shutil.rmtree(record)
    for result in results:
        if result.failure:
            sys.exit(result.failure_message())
    return results
