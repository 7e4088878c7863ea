"""hil as a user installs it: in a new environment, with no checkout."""

import os
import subprocess
import sys

import pytest

from hil.system.paths import SHIPPED

SHIPPED_ONLY = ["--hil-benchmark=keyword", "--hil-benchmark=person_detection"]


def files_of(package):
    found = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: path.stat().st_mtime_ns for path in found}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_from_an_empty_folder(tmp_path, source):
    venv, folder = tmp_path / "an env é", tmp_path / "mein Gerät"
    folder.mkdir()
    outer = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST", "PYTHON"))}
    outer["HIL_CACHE"] = str(tmp_path / "ein Cache ü")

    def run(*command, status=0):
        ended = subprocess.run(command, cwd=folder, env=outer, capture_output=True, text=True)
        assert ended.returncode == status, ended.stdout + ended.stderr
        return ended.stdout + ended.stderr

    run(sys.executable, "-m", "venv", venv)
    pip, hil, pytest_ = (venv / "bin" / name for name in ("pip", "hil", "pytest"))
    if source == "wheel":
        run(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, SHIPPED)
    run(pip, "install", *(list(tmp_path.glob("*.whl")) or [f"git+{SHIPPED.as_uri()}"]))
    [package] = venv.glob("lib/*/site-packages/hil")
    before = files_of(package)

    run(hil, "init")
    run(hil, "init", "--ci")
    assert "10 passed" in run(pytest_)
    assert "equal" in run(hil, "run", "suites/keyword/model.tflite")
    assert "Passed" in run(hil, "report")

    run(pip, "uninstall", "--yes", "tflite-micro")
    assert "10 passed" in run(pytest_, "--hil-strict", *SHIPPED_ONLY)
    assert "wheel is not installed" in run(hil, "run", "suites/keyword/model.tflite")
    assert "wheel is not installed" in run(pytest_, "--board=host", status=1)
    assert files_of(package) == before
