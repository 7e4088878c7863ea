"""The jobs of `hil init --ci` are the project's own, and pass in a fresh clone."""

import importlib.metadata
import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from hil.config.project import Project
from hil.engines.table import ENGINES
from hil.images.origins import Compiler
from hil.system.paths import SHIPPED
from hil.tools.ci.workflows import Wishes, workflow_files
from support.forge import Forge, actionlint
from support.functions import add_function
from support.onnx_graph import copy_exported
from support.running import small_graph

EMULATORS, NIGHTLY = (f".github/workflows/hil-{name}.yml" for name in ("emulators", "nightly"))
REQUIREMENTS = ".github/hil-requirements.txt"
RECORDED = SHIPPED / "suites/keyword/baselines/mps2-an386.builtin.json"


def with_model(project):
    project.add_model("net", small_graph())


def with_both(project):
    project.add_model("other", small_graph())
    add_function(project)


def with_onnx(project):
    path = copy_exported("digits_dynamo", project.root)
    project.write("suites/net/benchmark.toml", f'model = "../../{path.name}"')


def with_emlearn(project):
    unmade = shutil.ignore_patterns("generated", "baselines")
    shutil.copytree(SHIPPED / "examples/emlearn", project.root / "suites/net", ignore=unmade)
    project.write("requirements.txt", "emlearn\nscikit-learn\n")
    project.write(".gitignore", "generated/")


METERED = (
    'devices.twin = { board = "nrf52840dk", virtual = true, meter = { kind = "ppk2", volts = 3 } }'
)
SMALL = 'runtimes.small = { toolchain = "gcc", flags = ["-Os"] }'
KINDS = {
    "twin": ('default_board = "esp32s3"', with_model, ["--virtual"]),
    "runtimes": (SMALL, with_both, ["", "--runtime small"]),
    "stm32": ('default_board = "nucleo-f429zi"', with_model, ["--virtual"]),
    "target of pyOCD": ('default_board = "stm32f051"', with_model, ["--board mps2-an386"]),
    "meter": (METERED, with_model, ["--board nrf52840dk --virtual"]),
    "npu": ('default_board = "ethos-u55-128"', with_model, [""]),
    "host": ('default_board = "host"', with_model, [""]),
    "onnx": ("", with_onnx, [""]),
    "generated C": ("", with_emlearn, [""]),
}


@pytest.mark.parametrize(
    "kind", [x if x == "twin" else pytest.param(x, marks=pytest.mark.slow) for x in KINDS]
)
def test_baselines_from_a_desk_hold_in_the_job_with_only_what_it_installs(
    project, tmp_path, monkeypatch, kind
):
    # The desk's python3 is the one that has the packages of a `build` command.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    settings, write, runs = KINDS[kind]
    project.write("hil.toml", settings)
    write(project)
    for options in runs:
        assert project.pytest(*options.split(), "--update-baselines").status == 0
    assert "It fails until" not in project.hil("init", "--ci").text
    actionlint(project.root)
    forge = Forge(project, tmp_path)
    forge.push("Measure pull requests")
    assert forge.github(project.root / EMULATORS, "measure", 1) == [], forge.log
    assert ("tinyml-hil: Passed" in forge.summary, "differs" in forge.log) == (True, False)
    records = [json.loads(x.read_text()) for x in forge.artifacts(1).glob("runs-1/*/run.json")]
    measured = sum(len(record["results"]) for record in records)
    assert measured == len(list(project.root.glob("suites/*/baselines/*.json")))


def plant_baseline(project, name, benchmark="net", **provenance):
    """Store a synthetic baseline, which says only what it was made with."""
    baseline = json.loads(RECORDED.read_text()) | {"provenance": provenance}
    project.write(f"suites/{benchmark}/baselines/{name}.json", json.dumps(baseline))


def generated(project, **wishes):
    files, advice = workflow_files(Project.find(project.root), Wishes(**wishes))
    return {name: content.decode() for name, content in files.items()}, "\n".join(advice)


def linted(project, files):
    for name, text in files.items():
        project.write(name, text)
    actionlint(project.root, ["nucleo-h743zi"])
    return (yaml.safe_load(files[name])["jobs"] for name in (EMULATORS, NIGHTLY))


def test_the_nightly_has_the_boards_runtimes_and_meters_of_the_baselines(project):
    with_model(project)
    plant_baseline(project, "nucleo-h743zi.builtin", meter="Joulescope JS220")
    plant_baseline(project, "nucleo-h743zi.builtin-dsp")
    plant_baseline(project, "nrf52840dk.builtin")
    files, advice = generated(project)
    _, nightly = linted(project, files)
    assert json.loads(nightly["plan"]["outputs"]["boards"]) == ["nrf52840dk", "nucleo-h743zi"]
    assert nightly["measure"]["strategy"]["matrix"]["include"] == [
        {"board": "nucleo-h743zi", "runtimes": "--runtime builtin --runtime builtin-dsp"}
    ]
    assert files[REQUIREMENTS].startswith("tinyml-hil[joulescope]")
    assert "pytest suites --board mps2-an386 --update-baselines" in advice
    gitlab = yaml.safe_load(generated(project, gitlab=True)[0][".gitlab/hil.yml"])
    assert gitlab["hil-measure"]["parallel"]["matrix"] == [
        {"BOARD": "nrf52840dk"},
        {"BOARD": "nucleo-h743zi", "RUNTIMES": "--runtime builtin --runtime builtin-dsp"},
    ]


def test_the_baselines_that_come_with_hil_add_no_board(project):
    project.add_suite("keyword")
    files, _ = generated(project)
    emulators, nightly = linted(project, files)
    assert files[EMULATORS].count("--board ") == 1
    assert nightly["measure"]["container"] == emulators["measure"]["container"]
    assert ("self-hosted" in files[NIGHTLY], "gcc" in files[EMULATORS]) == (False, False)


def test_a_board_that_was_tried_with_one_benchmark_runs_that_one(project):
    with_both(project)
    plant_baseline(project, "mps2-an500.c")
    assert "pytest --board mps2-an500 --hil-benchmark=net\n" in generated(project)[1]


@pytest.mark.parametrize(
    ("settings", "write", "extra", "package"),
    [
        (METERED, with_model, "ppk2", "ppk2lab"),
        ('default_board = "ethos-u55-128"', with_model, "ethos-u", "ethos-u-vela"),
        ("", with_onnx, "onnx", "onnxruntime"),
    ],
)
def test_extras_are_installed_at_this_machines_versions(project, settings, write, extra, package):
    project.write("hil.toml", settings)
    write(project)
    first, *pinned = generated(project)[0][REQUIREMENTS].splitlines()
    assert first.startswith(f"tinyml-hil[{extra}]")
    assert f"{package}=={importlib.metadata.version(package)}" in pinned


@pytest.mark.parametrize(
    ("compiler", "container", "is_the_same"),
    [
        (Compiler("arm-none-eabi-gcc 13.2.1", "15:13.2.rel1-2"), "ubuntu:24.04", True),
        (Compiler("arm-none-eabi-gcc 14.2.1"), "debian:13", True),
        (Compiler("arm-none-eabi-gcc 14.2.1", "Arm GNU Toolchain 14.2.Rel1"), "debian:12", False),
    ],
)
def test_the_container_has_the_baselines_compiler(project, compiler, container, is_the_same):
    add_function(project)
    facts = {"compiler": compiler.name, "compiler revision": compiler.revision}
    plant_baseline(project, "mps2-an386.c", **facts)
    files, advice = generated(project)
    assert yaml.safe_load(files[EMULATORS])["jobs"]["measure"]["container"] == container
    assert (f"lacks {compiler}" in advice) != is_the_same


def test_tflm_gets_its_sdk_or_is_told_what_a_hosted_runner_lacks(project, monkeypatch):
    monkeypatch.delenv("HIL_TFLM_ROOT", raising=False)
    with_model(project)
    project.write("hil.toml", 'default_board = "esp32s3"\nboards.esp32s3.runtime = "tflm"')
    plant_baseline(project, "esp32s3-virtual.tflm", compiler="ESP-IDF v5.3.2")
    files, advice = generated(project)
    emulators, _ = linted(project, files)
    assert emulators["measure"]["container"] == "espressif/idf:v5.3.2"
    assert ("export.sh" in files[EMULATORS], "library of yours" in advice) == (True, False)

    shutil.rmtree(project.root / "suites/net/baselines")
    project.write("hil.toml", 'boards.mps2-an386.runtime = "tflm"\n[runtimes.tflm]')
    assert "tflm needs a library of yours" in generated(project)[1]
    project.append("hil.toml", 'tflm_root = "tflm"\ntflm_lib = "lib.a"\nbuild = ["make"]')
    project.write(".gitmodules", "")
    files, advice = generated(project)
    assert "library of yours" not in advice
    assert "submodules: recursive" in files[EMULATORS]


@pytest.mark.parametrize("workers", [[], pytest.param(["-n2"], marks=pytest.mark.slow)])
def test_another_compiler_is_named_before_anything_is_measured(project, workers):
    add_function(project)
    project.pytest("--update-baselines")
    path = project.root / "suites/net/baselines/mps2-an386.c.json"
    baseline = json.loads(path.read_text())
    own = Compiler.of(baseline["provenance"])
    assert own.revision

    baseline["provenance"]["compiler revision"] = "Arm GNU Toolchain"
    path.write_text(json.dumps(baseline))
    said = project.pytest("-v", *workers).text
    before = said.partition("::test_")[0]
    assert f"from {own.name} (Arm GNU Toolchain), and this machine has {own}" in before
    assert "arm-gnu-toolchain-downloads" in before
    assert "the compiler differs" in project.hil("report", "--markdown", "-").stdout


def test_an_update_of_a_systems_package_is_the_same_compiler():
    before, after = (Compiler("xtensa-lx106-elf-gcc 12.2.0", x) for x in ("12.2.0-9", "12.2.0-14"))
    assert not after.differs_from(before)
    assert after.differs_from(before._replace(name="xtensa-lx106-elf-gcc 13.3.0"))


def test_executorch_gets_gcc_and_is_told_of_its_library(project, monkeypatch):
    for variable in ENGINES["executorch"].variables:
        monkeypatch.delenv(variable, raising=False)
    project.write("suites/net/benchmark.toml", 'model = "net.pte"')
    files, advice = generated(project)
    assert "libstdc++-arm-none-eabi-newlib" in files[EMULATORS]
    assert "executorch needs a library of yours" in advice
