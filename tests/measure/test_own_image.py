"""An image that the user's own build makes, with the exported harness in it."""

import csv
import json

import intelhex
import pytest

from hil import InputError, run_benchmark, run_model
from hil.config.benchmark import Definition, load_benchmark
from hil.config.job import Job
from hil.config.project import Project
from hil.devices.twins.twin import Twin
from hil.farm.pool import Farm
from hil.images.segments import program_segments
from hil.measure.flow import evaluate
from hil.system.paths import SHIPPED
from support.own_image import (
    BUILD,
    INVOKE,
    NET,
    REFERENCE,
    SETTINGS,
    SLOW,
    add_cmake_project,
    add_unstamped,
)
from support.running import small_graph

slow = pytest.mark.slow


def statuses(result):
    assert result.failure is None, result.failure.message
    return {metric.value: verdict.status.value for metric, verdict in result.verdicts.items()}


def regressed(result):
    return {metric for metric, status in statuses(result).items() if status == "regressed"}


def test_a_runtime_of_ten_lines_is_gated_and_a_stale_image_is_never_green(project):
    folder = add_cmake_project(project)
    first = run_benchmark(folder, update_baseline=True).measurement
    assert (first.unit, first.accuracy, first.mismatches) == ("instructions", 1, 0)
    # The 40,000 bytes that are set aside for an arena are not used, and do not count.
    assert first.stack_bytes < first.ram_bytes < 2000
    assert "GCC" in first.provenance["compiler"]

    again = run_benchmark(folder)
    assert set(statuses(again).values()) == {"passed"}
    assert (again.measurement.build_id, again.measurement.flash_bytes) == (
        first.build_id,
        first.flash_bytes,
    )

    project.edit(NET, INVOKE, SLOW)
    project.edit(NET, "in[2] + in[3]", "in[2] - in[3]")
    changed = run_benchmark(folder)
    assert {"latency", "outputs", "accuracy"} <= regressed(changed)
    assert changed.measurement.build_id != first.build_id

    linked = (folder / "build/own.elf").read_bytes()
    project.edit(SETTINGS, BUILD, 'build = ["true"]')
    assert "ended well but did not make this file" in run_benchmark(folder).failure.message
    project.edit(SETTINGS, '"true"', '"false"')
    assert "does not build" in run_benchmark(folder).failure.message
    assert (folder / "build/own.elf").read_bytes() == linked
    assert not list(folder.rglob("*.before-hil"))
    project.edit(SETTINGS, '"false"', '"sh", "-c", "rm -r build; echo error: typo; false"')
    assert "error: typo" in run_benchmark(folder).failure.message


def test_a_tflite_reference_gives_the_tensors_and_the_figures_are_those_of_hils_own_image(project):
    image = add_unstamped(project, small_graph())
    folder = project.root / "suites/own"
    own = run_benchmark(folder).measurement
    ours = run_model(folder / "model.tflite", "mps2-an386")
    for figure in ("latency", "arena_bytes", "flash_bytes", "ram_bytes", "outputs", "mismatches"):
        assert getattr(own, figure) == getattr(ours, figure), figure
    assert [(x.op, x.ticks) for x in own.layers] == [(x.op, x.ticks) for x in ours.layers]

    # Any id of the user's might be the same for every build.
    (folder / "own.elf").write_bytes(image.elf.read_bytes())
    assert "has no place for a build id" in run_benchmark(folder).failure.message


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"firmware": {"image": "a"}}, "`end` is missing"),
        ({"firmware": {"image": "a", "protocol": "hil", "end": "x"}}, "`end` is for a log"),
        ({"firmware": {"image": "a", "end": "x", "reference": "b"}}, "`reference` needs protocol"),
        ({"firmware": {"image": "a", "end": "x"}, "data": {"path": "d"}}, "only with protocol"),
        ({"firmware": {"image": "a", "protocol": "hil"}, "model": "m"}, "Leave `model` out"),
        ({"firmware": {"image": "a", "protocol": "hil", "build": "make"}}, "a list of arguments"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        Definition.parse(table, "benchmark.toml")


def test_a_board_with_no_name_in_zephyr_says_so(project):
    project.write(SETTINGS, '[firmware]\nprotocol = "hil"\nimage = "{zephyr_board}.elf"')
    project.write("boards/mine/board.toml", 'extends = "mps2-an386"\nzephyr = ""')
    project.write("hil.toml", "")
    failure = run_benchmark(project.root / "suites/own", "mine").failure
    assert "does not say what Zephyr calls this board" in failure.message


@slow
def test_it_has_the_suite_the_device_fixture_reports_compare_accept_and_bisect(project):
    add_cmake_project(project)
    project.write(
        "suites/test_device.py",
        "import numpy as np\n"
        "def test_sums(device):\n"
        "    assert device.infer(np.float32([1, 2, 3, 4]))[0].tolist() == [3, 7]\n",
    )
    project.pytest("--update-baselines").assert_all_passed(6)
    good = project.commit("Start")
    project.pytest("--hil-strict").assert_all_passed(6)

    outcome = project.hil("run", "suites/own", "--json", "--outputs", "out.csv")
    assert json.loads(outcome.stdout)["runtime"] == "own"
    with (project.root / "out.csv").open() as file:
        assert list(csv.reader(file))[1][-2:] == ["1.5", "11.0"]

    project.commit("Change nothing")
    project.edit(NET, INVOKE, SLOW)
    culprit = project.commit("Slow it down")
    bad = project.commit("Change nothing again")
    assert "test_latency" in project.pytest().red
    compared = project.hil("compare", good, bad)
    assert (compared.status, "latency" in compared.stdout) == (1, True), compared.text
    assert f"{culprit} Slow it down" in project.hil("bisect", good, bad).stdout
    assert project.hil("report").status == 0
    assert "own" in (project.root / "reports/html/latest.html").read_text()
    accepted = project.hil("accept", project.last_run().id)
    assert accepted.status == 0, accepted.text
    project.pytest("--hil-strict").assert_all_passed(6)


@slow
def test_with_no_reference_the_baselines_outputs_outlast_a_rebuild(project):
    folder = add_cmake_project(project)
    project.edit(SETTINGS, REFERENCE, "")
    run_benchmark(folder, update_baseline=True)
    project.edit(NET, INVOKE, SLOW)
    assert statuses(run_benchmark(folder))["outputs"] == "passed"
    project.edit(NET, "in[0] + in[1]", "in[0] + in[1] + 0.25f")
    assert "outputs" in regressed(run_benchmark(folder))


@slow
def test_a_crash_names_its_line_and_a_wrong_declaration_its_size(project):
    folder = add_cmake_project(project)
    project.edit(NET, INVOKE, f"{INVOKE} if (in[0]) __builtin_trap();")
    assert "in hil_runtime_invoke (" in (message := run_benchmark(folder).failure.message)
    assert "net.c:10)" in message
    project.append(SETTINGS, 'inputs = [{ type = "float32", shape = [5] }]')
    assert "input 0 has 16 bytes, but `inputs` says float32 5" in (
        run_benchmark(folder).failure.message
    )


@slow
def test_state_that_outlasts_the_reset_is_refused(project):
    folder = add_cmake_project(project)
    project.edit(NET, "out[0] = ", "out[0] += ")
    assert "other outputs when it gets the same input" in run_benchmark(folder).failure.message


@slow
def test_a_stopwatch_that_does_not_count_instructions_is_not_said_to(project):
    folder = add_cmake_project(project)
    scaled = "(counts * INSTRUCTIONS_PER_CENTISECOND + rate / 2) / rate"
    project.edit("suites/own/system/port.c", scaled, "counts")
    project.edit(NET, INVOKE, f"{INVOKE} for (volatile int i = 0; i < 9000; i++) continue;")
    measurement = run_benchmark(folder).measurement
    assert measurement.unit == "ticks"
    assert b" unit=ticks " in measurement.serial_log
    assert b" unit=instructions " not in measurement.serial_log


@slow
def test_a_hex_file_is_stamped_too_and_has_no_figure_for_ram(project):
    image = add_unstamped(project, small_graph())
    folder, records = project.root / "suites/own", intelhex.IntelHex()
    for address, data in program_segments(folder / "own.elf", None):
        records.puts(address, data)
    records.write_hex_file(str(folder / "own.hex"))
    project.edit(SETTINGS, "own.elf", "own.hex")
    measurement = run_benchmark(folder).measurement
    assert (measurement.mismatches, measurement.ram_bytes) == (0, None)
    assert measurement.flash_bytes == image.sizes.flash_bytes


@slow
@pytest.mark.parametrize("board", ["nrf52840dk", "esp32s3"])
def test_it_runs_on_twins(project, board):
    add_unstamped(project, small_graph(), board)
    result = run_benchmark(project.root / "suites/own", board, virtual=True)
    assert (result.failure, result.steps) == (None, ())
    assert (result.measurement.unit, result.measurement.mismatches) == ("instructions", 0)


@slow
def test_a_flasher_that_leaves_the_last_image_in_place_is_caught(project):
    project.write("hil.toml", "")
    flash = ["pyocd", "flash", "--uid", "{probe}", "--target", "stm32f429xi", "{elf}"]
    results = []
    with Farm() as farm:
        for width, command in ((4, flash), (5, ["echo", "{elf}"])):
            add_unstamped(project, small_graph(width), "nucleo-f429zi")
            table = f'extends = "nucleo-f429zi"\n[command]\nflash = {json.dumps(command)}'
            project.write("boards/mine/board.toml", table)
            found = Project.find(project.root)
            job = Job(
                load_benchmark(project.root / "suites/own"), found.target("mine", virtual=True)
            )
            results.append(evaluate(found, farm, job))
    assert f"runs build {results[0].measurement.build_id}" in results[1].failure.message


@slow
def test_the_path_to_silicon_gives_cycles(project):
    folder = add_cmake_project(project, "nrf52840dk")
    project.append(SETTINGS, "baud = 1_000_000")
    project.edit(SETTINGS, "data =", 'tolerance.latency = "1000000%"\ndata =')
    project.edit(NET, INVOKE, f"{INVOKE} for (volatile int i = 0; i < 90000; i++) continue;")
    with Twin(Project.find(SHIPPED).board("nrf52840dk")) as twin:
        twin.bridge.ask("wallclock", 64_000_000)
        with twin.running():
            result = run_benchmark(folder, "nrf52840dk", port=str(twin.port), probe=twin.probe)
    assert result.failure is None, result.failure.message
    assert (result.measurement.unit, result.measurement.clock_hz) == ("cycles", 64_000_000)
    assert (result.measurement.accuracy, result.measurement.mismatches) == (1, 0)
