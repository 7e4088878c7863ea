"""The ESP32-C3's port, flashed by the real esptool into its twin."""

import pytest

from hil import FarmError, SubjectError
from hil.config.project import Project
from hil.devices.protocols.boot import boot
from hil.engines.table import build_image
from hil.farm.pool import Farm
from hil.models.table import load_model
from hil.system.paths import SHIPPED
from support.project import INVOKE, RUNTIME
from support.running import assert_same_as_wheel


@pytest.fixture(scope="module")
def farm():
    with Farm() as farm:
        yield farm


@pytest.fixture
def planted(project, model, farm):
    """Run the twin with some code in place of each inference."""
    twin = Project.find(SHIPPED).target("esp32c3", virtual=True)
    with farm.lease(twin) as device:

        def start(code):
            project.plant(RUNTIME, INVOKE, f"{INVOKE} {code} return true;")
            target = Project.find(project.root).target("esp32c3", virtual=True)
            return boot(device, build_image(load_model(model), target))

        yield start


@pytest.mark.slow
def test_both_shipped_benchmarks_pass_with_no_system_compiler(project):
    project.add_suite("keyword")
    project.add_suite("person_detection")
    project.pytest("--board=esp32c3", "--virtual", "--hil-strict").assert_all_passed(10)
    for result in project.last_run().results:
        measurement = result.measurement
        assert (measurement.flashed, measurement.mismatches, result.steps) == (True, 0, ())
        assert measurement.latency.min == measurement.latency.max
        assert measurement.provenance["compiler"].startswith("clang (ziglang")


def test_the_port_stops_the_watchdogs_and_counts_exactly(planted, farm):
    harness = planted('__asm__ volatile("li t0, 1000; 1: addi t0, t0, -1; bnez t0, 1b" ::: "t0");')
    assert (harness.run(warmup=0, count=200), harness.clock_hz) == ([2001] * 200, 20_000_000)
    read = farm.twin(Project.find(SHIPPED).target("esp32c3", virtual=True)).bridge.read_word
    assert read(0x6000_8090) == 0, "the RTC watchdog"
    assert read(0x6000_80AC) >> 31 == 1, "the super watchdog feeds itself"
    assert read(0x6001_F048) == 1 << 22, "the main watchdog is off, and has been told so"


@pytest.mark.slow
def test_the_counter_is_widened_past_32_bits(planted):
    loop = '__asm__ volatile("li t0, 0x20000000; 1: addi t0, t0, -1; bnez t0, 1b" ::: "t0");'
    assert planted(loop).run(warmup=0, count=1) == [0x4000_0001]


# Renode faults at no unmapped address, so a locked PMP entry stands for one.
FORBID = '__asm__ volatile("csrw pmpaddr0, %0; csrw pmpcfg0, %1" :: "r"(0x1000 >> 2), "r"(0x88));'


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ('__asm__ volatile("unimp");', "undefined instruction"),
        (f"{FORBID} *(volatile int *)0x40 = 1;", "bus fault at address 0x00000040"),
    ],
)
def test_a_fault_is_turned_into_its_function_and_line(planted, project, code, fault):
    harness = planted(code)
    line = (project.root / RUNTIME).read_text().partition(INVOKE)[0].count("\n") + 1
    with pytest.raises(SubjectError) as error:
        harness.run(warmup=0, count=1)
    assert str(error.value) == f"crashed: {fault} in hil_runtime_invoke ({RUNTIME}:{line})."


def test_a_runtime_that_is_named_for_gcc_is_not_quietly_built_by_clang(model, monkeypatch):
    monkeypatch.setenv("PATH", "")
    target = Project.find(SHIPPED).target("esp32c3", "builtin-gcc")
    with pytest.raises(FarmError, match="riscv64-unknown-elf-gcc is not on PATH"):
        build_image(load_model(model), target)


@pytest.mark.slow
def test_gcc_gives_the_wheels_outputs(model):
    assert_same_as_wheel(model, "esp32c3", "builtin-gcc", inferences=2)


def test_a_projects_own_esp32s3_does_not_reach_into_the_esp32c3(project):
    project.write("boards/esp32s3/board.toml", 'extends = "esp32s3"\nbaud = 9600')
    found = Project.find(project.root)
    assert (found.board("esp32s3").baud, found.board("esp32c3").baud) == (9600, 921_600)
