"""`hil accept` takes only what was measured on the project's present sources."""

import shutil

import pytest

from support.functions import FOUR_TO_TWO, add_function
from support.own_image import INVOKE, NET, SLOW, add_cmake_project

pytestmark = pytest.mark.same_folder

SOURCE = """
#include "../../shared/rounds.h"
#include "gain.h"
void predict(const float *x, float *y) {
  for (volatile int i = 0; i < ROUNDS * GAIN * TIMES; i++) continue;
  y[0] = x[0], y[1] = x[1];
}
"""
EDITS = {
    "source": ("suites/net/net.c", "i = 0", "i = 3"),
    "header": ("suites/net/gain.h", "8", "7"),
    "header elsewhere": ("shared/rounds.h", "10", "1"),
    "define": ("suites/net/benchmark.toml", "TIMES=2", "TIMES=1"),
}
REFUSAL = "not accepted: the run measured other sources than the project has now"


@pytest.fixture
def function(project):
    add_function(project, SOURCE, f'defines = ["TIMES=2"]\n{FOUR_TO_TWO}', reference="")
    project.write("suites/net/gain.h", "#define GAIN 8\n")
    project.write("shared/rounds.h", "#define ROUNDS 10\n")
    return project


@pytest.mark.parametrize("has_git", [True, False])
def test_a_run_of_other_sources_is_accepted_only_on_purpose(function, has_git):
    if has_git:
        function.commit("Start")
    function.pytest()
    for name, old, new in EDITS.values():
        function.edit(name, old, new)
        outcome = function.hil("accept", "latest")
        assert (outcome.status, REFUSAL in outcome.text) == (1, True), outcome.text
        assert not (function.root / "suites/net/baselines").exists()
        function.edit(name, new, old)
    function.write("notes.txt", "No build reads this.")
    assert function.hil("accept", "latest").status == 0
    function.edit(*EDITS["source"])
    assert "suites/net/net.c" in function.hil("accept", "latest").text
    assert function.hil("accept", "latest", "--other-sources").status == 0


def test_a_run_of_edits_that_were_undone_is_refused(function):
    function.commit("Start")
    function.edit(*EDITS["define"])
    function.pytest()
    function.git("checkout", ".")
    assert REFUSAL in function.hil("accept", "latest").text


def test_an_own_image_is_built_again_only_if_the_commit_differs(project):
    folder = add_cmake_project(project)
    project.commit("Start")
    project.pytest()
    shutil.rmtree(folder / "build")
    assert project.hil("accept", "latest").status == 0
    assert not (folder / "build").exists()
    project.edit(NET, INVOKE, SLOW)
    project.commit("Slow it down")
    assert f"{REFUSAL}: the image" in project.hil("accept", "latest").text
    project.edit(NET, SLOW, "no C")
    outcome = project.hil("accept", "latest")
    assert (outcome.status, f"changed since the run ({NET})" in outcome.text) == (1, True)
