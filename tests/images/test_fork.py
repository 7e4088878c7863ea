"""An engine that the user builds: its command, its commits, and bisecting them.

The fork here is a small library of the test's own, with the stand-in's declarations of TFLM.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from hil import run_benchmark
from hil.config.project import Project
from hil.errors import InputError
from hil.images.fork import check_is_rebuilt
from hil.system.paths import SHIPPED
from support.project import INVOKE, UserProject
from support.running import small_graph

HEADERS = [
    "arena_allocator/single_arena_buffer_allocator",
    "memory_helpers",
    "memory_planner/greedy_memory_planner",
    "micro_interpreter",
    "micro_log",
    "micro_mutable_op_resolver",
    "micro_profiler_interface",
    "micro_resource_variable",
]
DECLARATIONS = Path(__file__).parents[1] / "support" / "stand_in_idf/component/tflm.h"
# Its model takes 192 bytes and gives 4, as the tests' small one does.
ENGINE = """
#include "tflm.h"
#include "detail/rounds.h"
void kernel();
namespace tflite {
struct MicroInterpreter : Anything {
  using Anything::Anything;
  static Anything *sized(size_t bytes) {
    static uint8_t memory[192];
    static Anything tensor;
    return tensor.data.uint8 = memory, tensor.bytes = bytes, &tensor;
  }
  Anything *input(size_t) { return sized(192); }
  Anything *output(size_t) { return sized(4); }
  size_t inputs_size() { return 1; }
  size_t outputs_size() { return 1; }
  int Invoke() { for (int round = 0; round < ROUNDS; round++) kernel(); return 0; }
};
}
"""
KERNEL = """
int MicroInterpreter_marker;
void MicroPrintf(const char *, ...) {}
void kernel() { for (volatile int i = 0; i < 100; i = i + 1) continue; }
"""
BUILD = """
import subprocess
open("builds", "a").write("x")
flags = "-O2 -mthumb -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16 -fno-exceptions".split()
source = "third_party/tflm/third_party/cmsis_nn/kernel.cc"
subprocess.run(["arm-none-eabi-g++", *flags, "-c", source, "-o", "kernel.o"], check=True)
subprocess.run(["arm-none-eabi-ar", "rc", "lib.a", "kernel.o"], check=True)
"""
LATENCY = ("-k", "latency")


def repository(folder):
    found = UserProject(folder)
    shutil.rmtree(folder / "suites")
    (folder / "pytest.ini").unlink()
    return found


@pytest.fixture
def fork(project):
    """The project, its fork of the engine, and the repository of kernels inside that."""
    engine = repository(project.root / "third_party/tflm")
    kernels = repository(engine.root / "third_party/cmsis_nn")
    lines = DECLARATIONS.read_text().splitlines(keepends=True)
    engine.write("tflm.h", "".join(x for x in lines if "struct MicroInterpreter " not in x))
    engine.write("engine.h", f"#pragma once{ENGINE}")
    engine.write("detail/rounds.h", "#define ROUNDS 10")
    engine.write("third_party/flatbuffers/flatbuffers.h", "")
    engine.write(".gitignore", "cmsis_nn/")
    for name in HEADERS:
        engine.write(f"tensorflow/lite/micro/{name}.h", '#include "engine.h"')
    kernels.write("kernel.cc", KERNEL)
    project.write("build.py", BUILD)
    paths = f'tflm_lib = "lib.a"\ntflm_root = "{engine.root}"'
    project.write("hil.toml", f'[runtimes.tflm]\n{paths}\nbuild = ["{sys.executable}", "build.py"]')
    project.append("hil.toml", '[boards.mps2-an386]\nruntime = "tflm"')
    # The engine computes nothing, so any outputs must do.
    for name in ("small", "other"):
        project.add_model(name, small_graph(), "samples = 1\ntolerance.outputs = 1000")
    for part in (kernels, engine):
        part.commit("Start")
    return project, engine, kernels


def test_without_a_build_command_a_stale_library_is_never_green(fork):
    project, _, kernels = fork
    project.edit("hil.toml", "build =", "# build =")
    shutil.rmtree(project.root / "suites/other")

    def build():
        subprocess.run([sys.executable, "build.py"], cwd=project.root, check=True)

    build()
    project.pytest("--update-baselines").assert_all_passed(5)
    kernels.write("other_platform.cc", "")
    kernels.commit("Add a file that the library does not have")
    [message] = project.pytest(*LATENCY).errors.values()
    assert "have changed since it was built: other_platform.cc. Build it again" in message
    build()
    project.pytest(*LATENCY).assert_all_passed(1)
    kernels.edit("kernel.cc", "100", "120")
    [message] = project.pytest(*LATENCY).errors.values()
    assert "since it was built: kernel.cc." in message
    [baseline] = project.root.glob("suites/small/baselines/*")
    recorded = baseline.read_bytes()
    result = run_benchmark(project.root / "suites/small", "mps2-an386", update_baseline=True)
    assert "since it was built: kernel.cc." in result.failure.message
    assert baseline.read_bytes() == recorded


def test_a_library_is_held_to_the_commit_that_was_checked_out_when_it_came(tmp_path, monkeypatch):
    """No baseline vouches for this library. Git's clock is set, so that nothing need wait."""
    engine, library = repository(tmp_path / "engine"), tmp_path / "lib.a"
    library.touch()
    now = int(library.stat().st_mtime)

    def commit(text, seconds):
        engine.write("kernel.cc", text)
        os.utime(engine.root / "kernel.cc", (now + seconds, now + seconds))
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{now + seconds} +0000")
        engine.commit(text)

    def check(folder):
        found = {"engine revision": folder}
        image = SimpleNamespace(
            provenance={"library": "1"}, libraries=[library], repositories=found
        )
        check_is_rebuilt(image, Project.find(SHIPPED).target("mps2-an386", "builtin"), {})

    commit("// The library's", -100)
    check(engine.root)
    commit("// A later one", 100)
    with pytest.raises(InputError, match=r"since it was built: kernel\.cc"):
        check(engine.root)
    # A fresh clone has only new files, and cannot tell what a cached library was built from.
    engine.git("clone", ".", "../clone")
    os.utime(tmp_path / "clone/kernel.cc", (now + 100, now + 100))
    check(tmp_path / "clone")


def test_the_build_runs_once_a_run_and_a_regression_names_the_commits_and_files(fork):
    project, engine, kernels = fork
    project.pytest("--update-baselines", "-n", "2").assert_all_passed(10)
    assert (project.root / "builds").read_text() == "x"

    kernels.edit("kernel.cc", "100", "120")
    commit = kernels.commit("Unroll less")
    message = project.pytest(*LATENCY).failed["test_latency[mps2-an386-small]"]
    assert (project.root / "builds").read_text() == "xx"
    assert (
        f"-> {commit[:7]} (1 commit: {commit[:7]} Unroll less; "
        "1 file: third_party/tflm/third_party/cmsis_nn/kernel.cc)" in message
    )

    kernels.git("reset", "--hard", "HEAD~")
    engine.edit("detail/rounds.h", "10", "11")
    message = project.pytest(*LATENCY).failed["test_latency[mps2-an386-small]"]
    assert "what changed: source third_party/tflm/detail/rounds.h" in message


def test_a_build_that_fails_is_the_subjects_fault_and_no_old_library_is_measured(fork):
    project, _, kernels = fork
    subprocess.run([sys.executable, "build.py"], cwd=project.root, check=True)
    kernels.append("kernel.cc", "not C++")
    with project.start("hil", "run", "suites/small") as running:
        _, said = running.communicate()
    assert (running.returncode, "build.py` ended with status 1" in said) == (1, True)
    assert "kernel.cc:6:1: error" in said


@pytest.mark.slow
def test_bisect_walks_a_repository_inside_the_fork_and_leaves_all_as_it_was(fork):
    project, engine, kernels = fork
    commits = []
    for at in range(5):
        kernels.append("kernel.cc", f"// {at}")
        if at == 2:
            kernels.edit("kernel.cc", "100", "150")
        commits.append(kernels.commit(f"Change {at}"))
    # The fork lies beside the project, under a name that begins with the project's.
    beside = engine.root.rename(project.root.with_name(f"{project.root.name}-tflm"))
    engine.root.symlink_to(beside)
    options = ["--benchmark=small", "--repo", "third_party/tflm/third_party/cmsis_nn"]
    outcome = project.hil("bisect", "HEAD~5", "HEAD", *options)
    assert outcome.status == 0, outcome.text
    assert f"the first bad commit is:\n  {commits[2]} Change 2" in outcome.stdout
    assert (kernels.git("rev-parse", "HEAD"), kernels.git("status", "--short")) == (commits[4], "")
    assert not (project.root / "builds").exists()

    subprocess.run([sys.executable, "build.py"], cwd=project.root, check=True)
    project.edit("hil.toml", "build =", "# build =")
    stale = project.hil("bisect", "HEAD~5", "HEAD", *options).text
    assert "have changed since it was built: kernel.cc" in stale
    kernels.write("notes.txt", "No source")
    kernels.commit("Add a note")
    subprocess.run([sys.executable, "build.py"], cwd=project.root, check=True)
    assert "give the same image" in project.hil("bisect", "HEAD~", "HEAD", *options).text


def test_paths_are_those_of_the_users_repository(project):
    project.add_model("small", small_graph())
    project.plant("boards/mps2-an386/port.c", "", "")
    (project.root / "firmware").rename(project.root / "fw")
    project.edit("hil.toml", '"firmware"', '"fw"')
    project.pytest("--update-baselines")
    project.append("boards/mps2-an386/port.c", "// A remark.")
    idle = "for (volatile int i = 0; i < 900; i++) continue;"
    project.edit("fw/runtime/builtin/runtime.c", INVOKE, INVOKE + idle)
    assert "source boards/mps2-an386/port.c, fw/runtime/builtin/runtime.c" in project.pytest().text
    project.edit("fw/runtime/builtin/runtime.c", idle, "__builtin_trap();")
    assert "(fw/runtime/builtin/runtime.c:" in project.hil("run", "suites/small").text
