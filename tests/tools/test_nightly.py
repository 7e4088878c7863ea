"""The workflows: linted, and their own commands run for three nights."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from hil.system.paths import SHIPPED
from support.running import small_graph

BOARDS = ["mps2-an386", "mps2-an500"]


def actionlint(folder):
    program = shutil.which("actionlint") or Path(sys.prefix, "actionlint/bin/actionlint")
    files = sorted(folder.glob(".github/workflows/*.yml"))
    ended = subprocess.run([program, *files], capture_output=True, text=True)
    assert (len(files) > 1, ended.returncode, ended.stdout) == (True, 0, "")


def test_this_repositorys_workflows_are_valid_and_keep_forks_off_the_runners():
    actionlint(SHIPPED)
    for path in SHIPPED.glob(".github/workflows/*.yml"):
        workflow = yaml.safe_load(path.read_text())
        assert workflow["permissions"] == {"contents": "read"}
        assert all("timeout-minutes" in job for job in workflow["jobs"].values())
        if any("self-hosted" in job["runs-on"] for job in workflow["jobs"].values()):
            # YAML reads the key `on` as true.
            assert set(workflow[True]) == {"schedule", "workflow_dispatch"}


class Forge:
    """Runs a job's steps in a fresh clone. Copies stand in for the artifact actions."""

    def __init__(self, project, folder, workflow):
        self.project, self.folder, self.night = project, folder, 0
        self.jobs = yaml.safe_load((project.root / workflow).read_text())["jobs"]
        project.git("init", "--quiet", "--bare", folder / "origin")

    def run(self, job, name, **variables):
        """The names of the steps that failed."""
        clone, artifacts = self.folder / f"{self.night}-{name}", self.folder / f"{self.night}"
        self.project.git("clone", "--quiet", "--branch=main", self.folder / "origin", clone)
        (clone / ".venv").symlink_to(sys.prefix)
        outer = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
        variables |= outer | self.project.env | {"HIL_BATCH": f"night-{self.night}"}
        failed = []
        for step in self.jobs[job]["steps"]:
            action, path = step.get("uses", ""), step.get("with", {}).get("path", "")
            if step.get("name") == "Install" or (failed and "always()" not in step.get("if", "")):
                continue
            if "upload" in action and job == "measure":
                shutil.copytree(clone / path, artifacts, dirs_exist_ok=True)
            elif "download" in action and artifacts.exists():
                shutil.copytree(artifacts, clone / path, dirs_exist_ok=True)
            elif not action:
                place = clone / step.get("working-directory", "")
                ended = subprocess.run(["bash", "-ec", step["run"]], cwd=place, env=variables)
                failed += [step["name"]] * bool(ended.returncode)
        return failed

    def nightly(self, reporting):
        self.night += 1
        self.project.commit(f"Day {self.night}")
        self.project.git("push", "--quiet", self.folder / "origin", "HEAD:refs/heads/main")
        failed = [step for board in reporting for step in self.run("measure", board, BOARD=board)]
        summary = self.folder / f"{self.night}.md"
        failed += self.run("report", "report", BOARDS=",".join(BOARDS), GITHUB_STEP_SUMMARY=summary)
        return failed, summary.read_text()


@pytest.mark.slow
def test_three_nights_of_a_users_workflow(project, tmp_path):
    project.add_model("small", small_graph())
    project.write("hil.toml", "".join(f'devices.{name}.board = "{name}"\n' for name in BOARDS))
    assert "labelled mps2-an386, mps2-an500" in project.hil("init", "--ci").text
    actionlint(project.root)
    forge = Forge(project, tmp_path, ".github/workflows/hil-nightly.yml")

    failed, summary = forge.nightly(BOARDS)
    assert (failed, "2 no baseline" in summary) == (["Measure", "Measure", "Report"], True)
    assert project.hil("accept", "night-1", "--runs", tmp_path / "1-report/history").status == 0

    failed, summary = forge.nightly(BOARDS)
    assert (failed, "tinyml-hil: Passed" in summary) == ([], True)

    project.add_model("small", small_graph(extra_layer=True))
    failed, summary = forge.nightly(BOARDS[:1])
    assert failed == ["Measure", "Report"]
    assert "1 regressed, 1 never reported" in summary
    assert f"since {project.git('rev-parse', 'HEAD')[:10]}" in summary
    kept = project.git("-C", tmp_path / "origin", "ls-tree", "hil-history:runs")
    assert len(kept.splitlines()) == 5


@pytest.mark.slow
def test_a_night_of_this_repositorys_workflow(project, tmp_path, assets):
    shutil.rmtree(project.root)
    subprocess.run(["git", "clone", "--quiet", SHIPPED, project.root], check=True)
    # The clone borrows this environment, which make must leave alone.
    project.env["MAKEFLAGS"] = "--just-print"
    project.env["PYTEST_ADDOPTS"] += " --hil-samples=4 --hil-benchmark=keyword"
    forge = Forge(project, tmp_path, ".github/workflows/nightly.yml")
    failed, summary = forge.nightly(BOARDS)
    assert (failed, "2 passed" in summary) == ([], True)
