"""A user's project in a temporary folder, driven through real pytest and hil processes."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from hil import read_run
from hil.system.paths import SHIPPED
from support.forking import can_fork, run_forked

TIMEOUT = 900
# Where a test plants what each inference is to do first.
RUNTIME = "firmware/runtime/builtin/runtime.c"
INVOKE = "bool hil_runtime_invoke(void) {"


@dataclass
class Outcome:
    status: int
    text: str
    stdout: str
    cases: dict[str, ElementTree.Element]

    def _having(self, tag):
        found = {name: case.find(tag) for name, case in self.cases.items()}
        return {name: node.text for name, node in found.items() if node is not None}

    @property
    def failed(self):
        """Messages by test id."""
        return self._having("failure")

    @property
    def errors(self):
        return self._having("error")

    @property
    def skipped(self):
        return self._having("skipped")

    @property
    def red(self):
        """The names of the test functions that failed."""
        return {name.partition("[")[0] for name in self.failed}

    def assert_said_once(self, cause):
        """In one section, with one line in pytest's summary, where CI gets the whole text again."""
        sections, _, summary = self.text.partition(" short test summary info ")
        listed = [line for line in summary.splitlines() if line.startswith(("ERROR ", "FAILED "))]
        assert (sections.count(cause), len(listed)) == (1, 1), self.text
        assert cause not in summary.replace(listed[0], ""), self.text

    def assert_all_passed(self, count):
        assert (self.status, len(self.cases), self.skipped) == (0, count, {}), self.text


class UserProject:
    forks = True
    """A test of what gets imported turns this off, and has each command start afresh."""

    def __init__(self, root):
        self.root = root
        self.env = {"HIL_TEST_MARK": uuid.uuid4().hex, "COLUMNS": "100"}
        self.env["HIL_LOCKS"] = str(root.parent / "locks")
        # Plugins that only slow each start.
        self.env["PYTEST_ADDOPTS"] = "-pno:hypothesispytest -pno:labgrid"
        self.write("pytest.ini", "[pytest]\ntestpaths = suites\n")
        self.write(
            "suites/test_regressions.py", (SHIPPED / "suites/test_regressions.py").read_text()
        )

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def append(self, name, text):
        with (self.root / name).open("a") as file:
            file.write(f"\n{text}\n")

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text, f"{name} no longer holds {old!r}"
        self.write(name, text.replace(old, new, 1))

    def add_suite(self, name):
        return shutil.copytree(SHIPPED / "suites" / name, self.root / "suites" / name)

    def add_model(self, name, graph, settings=""):
        self.write(f"suites/{name}/benchmark.toml", f'model = "model.tflite"\n{settings}')
        return graph.save(self.root / "suites" / name / "model.tflite")

    def plant(self, name, old, new):
        """Change the project's own copy of a file under firmware/ or boards/."""
        if not (self.root / "firmware").exists():
            shutil.copytree(SHIPPED / "firmware", self.root / "firmware")
            shutil.copytree(SHIPPED / "boards", self.root / "boards", dirs_exist_ok=True)
            self.append("hil.toml", '[runtimes.builtin]\nfirmware = "firmware"')
        self.edit(name, old, new)

    @property
    def environment(self):
        return {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")} | self.env

    def start(self, module, *arguments):
        return subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            cwd=self.root,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def _finish(self, module, *arguments):
        if self.forks and can_fork(self.environment):
            words = list(map(str, arguments))
            return run_forked(module, words, self.root, self.environment, TIMEOUT)
        with self.start(module, *arguments) as process:
            try:
                stdout, stderr = process.communicate(timeout=TIMEOUT)
            finally:
                process.kill()
        return process.returncode, stdout, stderr

    def _run(self, module, *arguments):
        status, stdout, stderr = self._finish(module, *arguments)
        assert "Traceback" not in stdout + stderr, stdout + stderr
        assert "INTERNALERROR" not in stdout + stderr, stdout + stderr
        self.assert_nothing_runs()
        return Outcome(status, stdout + stderr, stdout, {})

    def hil(self, *arguments):
        return self._run("hil", *arguments)

    def pytest(self, *arguments):
        junit = self.root / "junit.xml"
        junit.unlink(missing_ok=True)
        outcome = self._run("pytest", f"--junitxml={junit}", *arguments)
        if junit.exists():
            cases = ElementTree.parse(junit).iter("testcase")
            outcome.cases = {case.get("name"): case for case in cases}
        return outcome

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *map(str, arguments)]
        return subprocess.check_output(command, cwd=self.root, text=True).strip()

    def commit(self, subject):
        if not (self.root / ".git").exists():
            self.git("init", "--quiet")
            self.append(".gitignore", "reports/\njunit.xml\n__pycache__/")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def last_run(self):
        return read_run(max((self.root / "reports/runs").iterdir(), key=os.path.getmtime))

    def processes(self):
        """The command lines of all that this project's commands started."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self.env["HIL_TEST_MARK"].encode() in (folder / "environ").read_bytes():
                    found.append((folder / "cmdline").read_text())
        return found

    def assert_nothing_runs(self):
        assert wait_until(lambda: not self.processes(), 5), self.processes()


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if found := condition():
            return found
        time.sleep(0.05)
    return condition()
