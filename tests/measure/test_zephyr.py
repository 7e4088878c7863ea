"""examples/zephyr, built by west against the Zephyr at ZEPHYR_BASE."""

import os
import shutil

import pytest

from hil import run_benchmark
from hil.config.project import Project
from hil.devices.twins.twin import Twin
from hil.system.paths import SHIPPED
from hil.tools.export_harness import export_harness

pytestmark = pytest.mark.skipif(
    not os.environ.get("ZEPHYR_BASE"),
    reason="needs Zephyr, west and a toolchain: set ZEPHYR_BASE, as docs/own-model.md says",
)

NETWORK = "suites/trend/src/network.c"
INVOKE = "bool hil_runtime_invoke(void) {"
# Only the twin's DWT can follow the host's clock, so a board's timer of 16 MHz is made from that.
SLOWER_TIMER = """
#include <zephyr/timing/timing.h>
void board_timing_init(void) { arch_timing_init(); }
void board_timing_start(void) { arch_timing_start(); }
timing_t board_timing_counter_get(void) { return arch_timing_counter_get(); }
uint64_t board_timing_freq_get(void) { return 16000000; }
uint64_t board_timing_cycles_get(volatile timing_t *const start, volatile timing_t *const end) {
  return (uint32_t)(*end - *start) / 4;
}
"""


@pytest.fixture
def project(project, tmp_path):
    """A project with the example, at a path that Zephyr's build is sure to take."""
    project.root = project.root.rename(tmp_path / "project")
    made = shutil.ignore_patterns("build", "harness", "baselines")
    shutil.copytree(SHIPPED / "examples/zephyr", project.root / "suites/trend", ignore=made)
    export_harness(project.root / "suites/trend/harness")
    return project


@pytest.mark.parametrize("board", ["mps2-an386", "nrf52840dk"])
def test_the_example_is_gated(project, board):
    def measure():
        return run_benchmark(project.root / "suites/trend", board, virtual=True)

    project.pytest("--board", board, "--virtual", "--update-baselines").assert_all_passed(5)
    project.pytest("--board", board, "--virtual", "--hil-strict").assert_all_passed(5)
    first = project.last_run().results[0].measurement
    assert (first.unit, first.accuracy, first.mismatches) == ("instructions", 1, 0)
    assert [layer.op for layer in first.layers] == ["slopes", "votes"]
    assert first.provenance["zephyr_board"].startswith(board[:4])
    # Neither the arena of 32 KB nor the stack of 8 KB counts whole.
    assert (first.arena_bytes, first.ram_bytes < 8192) == (18, True)

    # Two instructions a round, for longer than the kernel's timer goes without an interrupt.
    loop = 'int n = 10000000; __asm__ volatile("1: subs %0, #1\\n bne 1b" : "+r"(n) : : "cc");'
    project.edit(NETWORK, INVOKE, f"{INVOKE} {loop}")
    slower = measure()
    assert slower.verdicts["latency"].status == "regressed"
    added = slower.measurement.latency.median - first.latency.median
    assert added == pytest.approx(20_000_000, rel=1e-4)

    # No run of many short ones meets that interrupt.
    project.edit(NETWORK, "10000000", "30000")
    project.edit("suites/trend/benchmark.toml", "[firmware]", "runs = 300\n[firmware]")
    latency = measure().measurement.latency
    assert latency.max - latency.min <= 1

    loop = loop.replace("10000000", "30000")
    project.edit(NETWORK, loop, "if (tensors->readings[0]) __builtin_trap();")
    message = measure().failure.message
    assert message.startswith("crashed: cpu exception in hil_runtime_invoke ("), message
    assert "src/network.c:" in message


@pytest.mark.parametrize(("has_counter", "unit"), [(True, "cycles"), (False, "microseconds")])
def test_on_the_path_to_silicon_only_the_cores_cycles_are_called_so(project, has_counter, unit):
    if not has_counter:
        kconfig = 'config BOARD_HAS_TIMING_FUNCTIONS\n\tdefault y\nsource "Kconfig.zephyr"\n'
        project.write("suites/trend/Kconfig", kconfig)
        project.append(NETWORK, SLOWER_TIMER)
    project.edit(NETWORK, INVOKE, f"{INVOKE} for (volatile int i = 0; i < 90000; i++) continue;")
    settings = 'tolerance.latency = "1000000%"\n[firmware]'
    project.edit("suites/trend/benchmark.toml", "[firmware]", settings)
    with Twin(Project.find(SHIPPED).board("nrf52840dk")) as twin:
        twin.bridge.ask("wallclock", 64_000_000)
        with twin.running():
            place = {"port": str(twin.port), "probe": twin.probe}
            result = run_benchmark(project.root / "suites/trend", "nrf52840dk", **place)
    assert result.failure is None, result.failure.message
    assert result.measurement.unit == unit
    assert result.measurement.tick_rate == (64e6 if has_counter else 1e6)
