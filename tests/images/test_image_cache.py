"""What is built again, and what is kept."""

import os
import shutil
import time
import uuid
from pathlib import Path

import pytest

from hil.config.project import Project
from hil.engines.table import build_image
from hil.models.table import load_model
from hil.system.paths import cache_folder
from support import layers
from support.graph import Graph
from support.project import INVOKE, RUNTIME
from support.running import small_graph


class Builder:
    """Builds from sources that no other test has, so that its first build is a whole one."""

    def __init__(self, project, runtime):
        self._mark, self._project = f"// {uuid.uuid4()}", project
        project.plant(RUNTIME, INVOKE, f"{INVOKE} {self._mark}")
        project.append("firmware/CMakeLists.txt", f"# {self._mark}")
        self._runtime = runtime

    def build(self, width, progress=lambda stage: None):
        path = small_graph(width).save(self._project.root / "model.tflite")
        target = Project.find(self._project.root).target(runtime=self._runtime)
        return build_image(load_model(path), target, progress)

    @property
    def tree(self):
        copies = cache_folder().glob(f"trees/*/{RUNTIME}")
        [copy] = [path for path in copies if self._mark in path.read_text()]
        return copy.parents[3]


def log_of(image):
    return image.elf.with_name("build.log").read_text()


def compiled(image):
    lines = [line for line in log_of(image).splitlines() if "Building" in line]
    return {line.rpartition("/")[2].removesuffix(".obj") for line in lines}


def step_the_clock_back(monkeypatch):
    write = Path.write_bytes

    def after_the_clock_stepped_back(path, content):
        write(path, content)
        os.utime(path, (time.time() - 3600,) * 2)

    monkeypatch.setattr(Path, "write_bytes", after_the_clock_stepped_back)


@pytest.fixture
def builder(project):
    return Builder(project, "builtin")


@pytest.fixture(params=["builtin", "builtin-gcc"])
def each_builder(project, request):
    project.append("hil.toml", '[runtimes.builtin-gcc]\nfirmware = "firmware"')
    return Builder(project, request.param)


def test_an_image_is_built_once_and_again_when_a_source_changes(project, builder):
    stages = []
    first = builder.build(8, stages.append).build_id
    assert (builder.build(8, stages.append).build_id, stages) == (first, ["building"])
    project.plant("boards/mps2-an386/port.c", "#include", "// two\n#include")
    second = builder.build(8, stages.append)
    assert (second.build_id != first, stages) == (True, ["building"] * 2)
    assert "port.c" in compiled(second)


def test_a_build_has_no_warning_and_another_model_is_compiled_alone_into_the_same_image(
    each_builder, monkeypatch
):
    first = each_builder.build(8)
    assert {"harness.c", "conv.c", "port.c", "model.c"} < compiled(first)
    assert "Linking" in log_of(first)
    assert "warning" not in log_of(first).lower()

    step_the_clock_back(monkeypatch)
    quick = each_builder.build(12)
    assert compiled(quick) == {"model.c", "identity.c"}
    shutil.rmtree(quick.elf.parent)
    shutil.rmtree(each_builder.tree)
    whole = each_builder.build(12)
    assert "conv.c" in compiled(whole)
    assert (quick.segments, quick.sizes) == (whole.segments, whole.sizes)


def test_an_edit_compiles_what_it_touches_and_gives_the_image_of_a_whole_build(
    project, builder, monkeypatch
):
    first = builder.build(8)
    project.edit("firmware/runtime/builtin/arithmetic.h", "return ", "return 1 + ")
    step_the_clock_back(monkeypatch)
    second = builder.build(8)
    assert "conv.c" in compiled(second)
    assert "harness.c" not in compiled(second)
    for folder in (builder.tree, second.elf.parent):
        shutil.rmtree(folder)
    whole = builder.build(8)
    assert "harness.c" in compiled(whole)
    assert first.sizes != second.sizes
    assert (second.build_id, second.segments) == (whole.build_id, whole.segments)


def test_a_damaged_object_and_a_lost_source_are_compiled_again(builder):
    builder.build(8)
    damaged = next(builder.tree.rglob("conv.c.obj"))
    when = damaged.stat().st_mtime_ns
    damaged.write_bytes(b"damaged")
    os.utime(damaged, ns=(when, when))
    assert "conv.c" in compiled(builder.build(12))

    next(builder.tree.rglob("conv.c")).unlink()
    assert "conv.c" in compiled(builder.build(16))


@pytest.mark.parametrize("pattern", ["built.json", "firmware.elf", "*.bin"])
def test_a_truncated_image_is_built_again(project, model, pattern):
    target = Project.find(project.root).target()
    whole = build_image(load_model(small_graph(13 + len(pattern)).save(model)), target)
    content, [path] = whole.elf.read_bytes(), whole.elf.parent.glob(pattern)
    path.write_bytes(path.read_bytes()[:100])
    again = build_image(load_model(model), target)
    assert (again.segments, again.elf.read_bytes()) == (whole.segments, content)


@pytest.mark.parametrize(
    ("runtime", "flags"),
    [
        ("builtin", ["-include", "own/first.h"]),
        ("builtin-gcc", ["-Iown", "-include", "first.h"]),
    ],
)
def test_any_header_that_the_compiler_read_is_part_of_the_image(project, model, runtime, flags):
    project.write("hil.toml", f"[runtimes.{runtime}]\nflags = {['-O2', *flags]}")
    project.write("own/first.h", '#include "deep/second.h"')

    def build(name):
        project.write("own/deep/second.h", f"#define hil_conv_2d {name}")
        os.utime(project.root / "own/deep/second.h", (0, 0))
        return build_image(load_model(model), Project.find(project.root).target(runtime=runtime))

    first, second, first_again = map(build, ["one", "two", "one"])
    assert ("one" in first.sizes.flash_symbols, "two" in second.sizes.flash_symbols) == (True, True)
    assert first.build_id == first_again.build_id != second.build_id
    assert second.build_id.encode() in second.segments[0].data
    changed = {key for key, _ in first.provenance.items() ^ second.provenance.items()}
    assert changed == {"source own/deep/second.h"}


def test_only_called_kernels_are_compiled_and_a_resting_object_never_goes_stale(
    project, monkeypatch
):
    project.write("hil.toml", '[runtimes.builtin]\nflags = ["-O2", "-include", "tuning.h"]')
    project.write("tuning.h", "// one")
    dense = Graph()
    layers.dense(dense, dense.input([1, 7]), units=3)

    def kernels_compiled_for(graph):
        model = load_model(graph.save(project.root / "model.tflite"))
        image = build_image(model, Project.find(project.root).target())
        return compiled(image) & {"conv.c", "fully_connected.c", "lstm.c"}

    assert kernels_compiled_for(dense) == {"fully_connected.c"}
    assert kernels_compiled_for(small_graph(8)) == {"conv.c"}
    step_the_clock_back(monkeypatch)
    layers.dense(dense, dense.input([1, 5]), units=2)
    assert kernels_compiled_for(dense) == set()
    (project.root / "tuning.h").write_bytes(b"// two")
    assert kernels_compiled_for(dense) == {"fully_connected.c"}
    assert kernels_compiled_for(small_graph(9)) == {"conv.c"}
