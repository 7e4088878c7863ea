"""A firmware of the user's with no port, and with three calls in place of a runtime."""

import json
import re
import shlex
import shutil
import subprocess

import pytest

from hil.cli import main
from hil.config.project import Project
from hil.devices.emulators.qemu import QemuDevice
from hil.devices.protocols.harness import Harness
from hil.devices.protocols.harness_errors import check_for_wraps
from hil.errors import SubjectError
from hil.system.paths import SHIPPED
from hil.units import Unit
from support.three_calls import EXAMPLE, M4, PATH, START_TICK, TICK, Firmware, copy_example

slow = pytest.mark.slow
SETTINGS = "suites/app/benchmark.toml"
MASK, UNMASK = '__asm__ volatile("cpsid i");', '__asm__ volatile("cpsie i");'
OVERFLOW = "volatile char big[9000]; for (int at = 0; at < 9000; at++) big[at] = 7;"
UART = """
#include "hil/port.h"
#define UART ((volatile uint32_t *)0x40004000)
void hil_port_init(void) { UART[4] = 16, UART[2] = 3, (void)UART[0]; }
uint8_t hil_port_read(void) { while (!(UART[1] & 2)) continue; return UART[0]; }
void hil_port_write(uint8_t byte) { while (UART[1] & 1) continue; UART[0] = byte; }
"""
TIMER = """
static uint32_t start;
void hil_port_timer_start(void) { start = REG(0x40028018); }
uint64_t hil_port_timer_stop(void) { return REG(0x40028018) - start; }
"""
MICROSECONDS = 'const char *hil_port_facts(void) { return "counts=microseconds"; }'


@pytest.fixture(autouse=True)
def _cmake(monkeypatch):
    monkeypatch.setenv("PATH", PATH)


@pytest.fixture(scope="module")
def built_once(tmp_path_factory):
    return Firmware(tmp_path_factory.mktemp("three calls"))


@pytest.fixture
def shared(built_once):
    """One build for the tests that change only main.c and benchmark.toml."""
    (built_once.root / SETTINGS).write_text((EXAMPLE / SETTINGS).read_text())
    return built_once


@pytest.fixture
def firmware(tmp_path):
    return Firmware(tmp_path)


def test_the_manuals_example_runs_and_other_flags_are_named_as_the_cause(project):
    page = (SHIPPED / "docs/own-model.md").read_text().partition("## Your firmware")[2]
    blocks = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    source, cmake, settings, commands, complaint = blocks[:5]
    assert source == (EXAMPLE / "main.c").read_text()
    assert settings == (EXAMPLE / SETTINGS).read_text()
    assert (EXAMPLE / "CMakeLists.txt").read_text().endswith(cmake)
    copy_example(project.root)
    for program, *words in (shlex.split(x, comments=True) for x in commands.splitlines()):
        outcome = getattr(project, program)(*words)
        assert outcome.status == 0, outcome.text
    [path] = project.root.glob("suites/app/baselines/*.json")
    baseline = json.loads(path.read_text())
    assert baseline["unit"] == "instructions"
    assert "/" not in "".join(baseline["provenance"].values())

    # Without -g, too.
    project.edit("CMakeLists.txt", "-O2 -g", "-O0")
    failed = project.pytest("--hil-benchmark", "app").failed
    [said] = (text for name, text in failed.items() if name.startswith("test_latency"))
    for line in complaint.splitlines()[1:]:
        assert re.sub(r"[+-]?\d[\d,]+", "N", line.strip()) in re.sub(r"[+-]?\d[\d,]+", "N", said)
    assert "function infer" not in said


def test_a_count_is_exact_across_systicks_wraps_and_beside_the_firmwares_own_tick(shared):
    shared.plant(above=TICK, infer="spin(1000);", main=START_TICK)
    short = shared.measure()
    assert (short.unit, len(set(short.latency.runs))) == ("instructions", 1)
    assert short.stack_bytes < short.ram_bytes < 2000
    shared.plant(above=TICK, infer="spin(3001000);", main=START_TICK)
    # One period of SysTick ends meanwhile, and its exception takes a few instructions.
    assert 0 <= shared.measure().latency.median - short.latency.median - 6_000_000 < 150


@pytest.mark.parametrize(
    ("infer", "message"),
    [
        ("__builtin_trap();", r"crashed: undefined instruction in infer \(.*main\.c:\d+\)"),
        (OVERFLOW, "crashed: stack overflow. Raise HIL_STACK_BYTES"),
        (f"{MASK} spin(6000000); {UNMASK}", "interrupts were masked"),
        pytest.param(f"{MASK} spin(6000000);", "interrupts were masked", marks=slow),
        pytest.param("REG(0xE000E014) = 0xFFFFFF;", "sets SysTick up anew", marks=slow),
        pytest.param("REG(0x70000000);", "bus fault at address 0x70000000 in infer", marks=slow),
        pytest.param("for (;;) spin(0);", "hang: .* the core is in (infer|spin)", marks=slow),
    ],
)
def test_what_goes_wrong_in_an_inference_is_named(shared, infer, message):
    shared.plant(infer=infer)
    shared.edit(SETTINGS, "boards", "timeout = 5\nboards")
    assert re.search(message, shared.failure())


def test_the_host_sees_a_wrap_that_masked_interrupts_hide_from_the_core():
    check_for_wraps([600_000_000] * 12, 12 + 20, 600_000_000)
    with pytest.raises(SubjectError, match=r"took 8\.16 s, but the timer says 1 s"):
        check_for_wraps([600_000_000] * 12, 12 * (1 + 2**32 / 600e6), 600_000_000)


@slow
def test_several_tensors_of_integers_need_no_declaration(shared):
    shared.plant(
        above="static int8_t gains[2][3]; static uint16_t sum;",
        infer="sum = gains[0][0] + gains[1][2] + 300;",
        main="hil_input(gains); hil_output(sum);",
    )
    (shared.root / "suites/app/several.py").write_text(
        "import numpy as np, reference\n"
        "def predict(gains, x):\n"
        "    assert (gains.dtype, gains.size) == (np.int8, 6)\n"
        "    return [np.uint16([int(gains[0]) + int(gains[5]) + 300]), reference.predict(x)]\n"
    )
    shared.edit(SETTINGS, "reference.py", "several.py")
    shared.measure()


def test_a_uart_and_a_timer_each_take_the_place_of_the_default_alone(shared):
    shared.plant(above=UART)
    assert shared.measure().unit == "instructions"
    shared.plant(above=TIMER)
    assert shared.measure().unit == "ticks"


def test_a_regression_in_microseconds_stands_only_if_it_repeats(shared, monkeypatch):
    """QEMU stands in for a chip. A word of its memory says how much a boot is disturbed."""
    delays, init = [], Harness.init

    def disturbed(harness, *arguments):
        harness.device.write_memory(0x2100_0000, delays.pop(0).to_bytes(4, "little"))
        return init(harness, *arguments)

    def latency(*of_each_boot, **options):
        delays[:] = of_each_boot
        result = shared.run(samples=1, **options)
        assert (result.measurement.unit, delays) == ("microseconds", [])
        return result.verdicts["latency"].status, "".join(result.steps)

    monkeypatch.setattr(QemuDevice, "unit", Unit.CYCLES)
    monkeypatch.setattr("hil.devices.protocols.boot.measure_rate", lambda harness: 1_000_000)
    monkeypatch.setattr(Harness, "init", disturbed)
    shared.plant(above=UART + TIMER + MICROSECONDS, infer="spin(1 + REG(0x21000000));")
    try:
        latency(0, update_baseline=True)
        status, note = latency(90_000, 0)
        assert status == "passed"
        assert note.endswith("microseconds): the regression did not repeat.")
        status, note = latency(90_000, 90_000)
        assert status == "regressed"
        assert note.endswith("microseconds): the regression is confirmed.")
    finally:
        shutil.rmtree(shared.root / "suites/app/baselines", ignore_errors=True)


@slow
def test_a_firmware_that_lacks_the_defaults_is_told_where_they_are(firmware):
    firmware.edit("CMakeLists.txt", " hil_defaults", "")
    assert "link with hil_defaults" in firmware.failure()


@slow
@pytest.mark.parametrize("flags", ["-O2", "-Os -flto -ffunction-sections -Wl,--gc-sections"])
def test_a_build_of_all_the_c_files_takes_each_part_that_the_firmware_has(firmware, flags):
    sources = "*.c third_party/hil/*.c third_party/hil/defaults/*.c -Ithird_party/hil/include"
    command = f"arm-none-eabi-gcc {M4} {flags} {sources} -nostartfiles -Tlink.ld -o app.elf"
    (firmware.root / SETTINGS).write_text(
        f'[firmware]\nprotocol = "hil"\nimage = "../../app.elf"\n'
        f'build = ["sh", "-c", "cd ../..; {command}"]\nreference = "reference.py:predict"'
    )
    stack = "hil_stack hil_port_stack(void) { return (hil_stack){(void *)0x2000B000, stack_end}; }"
    for above in ("", UART, f"extern uint32_t stack_end[]; {stack}"):
        firmware.plant(above=above)
        assert firmware.measure().unit == "instructions"


@slow
def test_mistakes_in_the_calls_are_named(shared):
    shared.plant(main="hil_serve(0, 0);")
    assert "Call hil_serve_runtime" in shared.failure()
    shared.plant(main="hil_input_at((float *)0, 4);")
    assert "null pointer" in shared.failure()
    shared.plant(main="for (int at = 0; at < 8; at++) hil_output(scores);")
    assert "8 tensors each" in shared.failure()
    shared.plant(above="void hil_port_write(uint8_t byte) {}")
    assert "Define both" in shared.failure()


@slow
def test_the_stack_can_be_raised_and_the_flags_of_one_file_are_named(firmware):
    firmware.plant(infer=OVERFLOW)
    firmware.edit("CMakeLists.txt", "add_subdir", "set(HIL_STACK_BYTES 32768)\nadd_subdir")
    assert 9000 < firmware.measure(update_baseline=True).stack_bytes < 9400
    with (firmware.root / "CMakeLists.txt").open("a") as file:
        file.write("set_source_files_properties(main.c PROPERTIES COMPILE_OPTIONS -O0)\n")
    cause = "it is compiled differently: compiler flags of main.c: the project's -> -O0"
    assert cause in firmware.run().verdicts["latency"].details


_TENSORS = """
#include <stdio.h>
#include "hil/serve.h"
static int8_t picture[2][3][4]; static uint16_t counts[5]; static double one; static bool flags[3];
static float *pointer = (float *)&one;
void hil_add_tensor(bool is_output, void *data, size_t bytes, char kind, size_t each) {
  printf("%d%c%dx%d%s ", is_output, kind, (int)each, (int)(bytes / each), data ? "" : "null");
}
int main(void) {
  hil_input(picture); hil_input(counts); hil_output(one); hil_output(flags);
  hil_output_at(pointer, 2); hil_input_at(picture[1], 3);
  MORE;
}
"""


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c11", "g++ -xc++ -std=c++11 -include array"])
def test_types_and_sizes_come_from_the_arrays_and_a_pointer_is_no_array(tmp_path, compiler):
    def build(more):
        flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-DMORE={more}", "-"]
        command = [*compiler.split(), f"-I{SHIPPED}/firmware/export/include", *flags]
        return subprocess.run(command, input=_TENSORS, text=True, cwd=tmp_path, capture_output=True)

    is_cxx = "++" in compiler
    built = build("static std::array<int32_t, 6> x; hil_input(x)" if is_cxx else "")
    assert built.returncode == 0, built.stderr
    said = subprocess.check_output([tmp_path / "a.out"], text=True).split()
    assert said == ["0i1x24", "0u2x5", "1f8x1", "1b1x3", "1f4x2", "0i1x12", *["0i4x6"] * is_cxx]
    assert "use hil_input_at" in build("hil_input(pointer)").stderr
    assert build("hil_serve_function(main)").returncode


@slow
def test_a_cortex_m33_stops_an_overflow_that_writes_nothing_near_the_stack(firmware):
    firmware.edit("CMakeLists.txt", M4, "-mcpu=cortex-m33")
    memory = Project.find(SHIPPED).board("mps2-an505").memory
    firmware.edit("link.ld", "0x00000000", hex(memory.flash.origin))
    firmware.edit("link.ld", "0x20000000", hex(memory.ram.origin))
    assert firmware.measure("mps2-an505").unit == "instructions"
    firmware.plant(infer="volatile char big[9000]; big[8999] = 1;")
    assert "stack overflow. Raise HIL_STACK_BYTES" in firmware.failure("mps2-an505")


@slow
def test_cxx_serves_a_lambda(firmware):
    (firmware.root / "main.c").rename(firmware.root / "main.cc")
    firmware.edit("main.cc", "function(infer)", "function([] { infer(); })")
    firmware.edit("CMakeLists.txt", "main.c", "main.cc")
    cxx = 'set(CMAKE_CXX_FLAGS "${CMAKE_C_FLAGS} -fno-exceptions")\nproject(app C CXX)'
    firmware.edit("CMakeLists.txt", "project(app C)", cxx)
    assert firmware.measure().unit == "instructions"


@slow
def test_where_vtor_ignores_writes_a_count_is_right_or_refused(firmware):
    """No emulator here lacks the register, so the harness loses its write to it."""
    firmware.edit("third_party/hil/defaults/vectors.c", "VTOR = table;", "(void)table;")
    firmware.plant(above=TICK, infer="spin(1000000);", main=START_TICK)
    assert 2_000_000 < firmware.measure().latency.median < 2_001_000
    firmware.plant(above=TICK, infer="spin(3000000);", main=START_TICK)
    assert "nor a VTOR" in firmware.failure()


def _board(firmware, settings):
    (firmware.root / "boards/mine").mkdir(parents=True)
    (firmware.root / "boards/mine/board.toml").write_text(
        'arch = "cortex-m"\n'
        "memory.flash = { origin = 0, size = 0x40000 }\n"
        f"memory.ram = {{ origin = 0x20000000, size = 0xC000 }}\n{settings}"
    )


_PROBE = 'link = "probe"\npyocd.target = "nrf52832"\n'
_WITH_FPU = 'cpu = "cortex-m4"\nfpu = "fpv4-sp-d16"\n'


@slow
@pytest.mark.parametrize("board", ["mine", "nucleo-f429zi"])
def test_beside_a_dwt_the_firmwares_tick_goes_on(firmware, board):
    _board(firmware, _PROBE + _WITH_FPU)
    if board != "mine":
        firmware.edit("link.ld", "0x00000000", "0x08000000")
    wait = "for (uint32_t start = tick; tick - start < 3;) continue;"
    firmware.plant(above=TICK, infer=f"{wait} {MASK} spin(50000); {UNMASK}", main=START_TICK)
    measured = firmware.measure(board, virtual=True)
    assert measured.unit == "instructions"
    assert measured.latency.median == pytest.approx(3 * 16000 + 100_000, rel=0.03)
    firmware.plant(infer="REG(0xE0001004) = 0;")
    assert "resets or stops the DWT" in firmware.failure(board, virtual=True)


@slow
def test_a_core_with_no_dwt_counts_across_wraps_and_names_an_overflow(firmware):
    _board(firmware, _PROBE + 'cpu = "cortex-m0plus"')
    firmware.edit("CMakeLists.txt", M4, "-mcpu=cortex-m0plus")
    (firmware.root / SETTINGS).write_text("samples = 1\n" + (EXAMPLE / SETTINGS).read_text())
    firmware.plant(above=TICK, infer="spin(9000000);", main=START_TICK)
    assert 18_000_000 < firmware.measure("mine", virtual=True).latency.median < 18_030_000
    firmware.plant(infer=OVERFLOW)
    assert "stack overflow" in firmware.failure("mine", virtual=True)


def test_a_board_that_cannot_carry_the_link_or_run_the_code_says_what_to_do(
    shared, monkeypatch, capsys
):
    shared.plant()
    _board(shared, 'cpu = "cortex-m4"\n[command]\nflash = ["false", "{hex}"]')
    command = ["run", str(shared.root / "suites/app"), "--board", "mine", "--port", "loop://"]
    monkeypatch.chdir(shared.root)
    assert main(command) == 2
    assert "needs a larger FPU (fpv4-sp-d16) than the board's (none)" in capsys.readouterr().err
    shared.edit("boards/mine/board.toml", 'cpu = "cortex-m4"\n', _WITH_FPU)
    assert main(command) == 2
    assert "Give the firmware hil_port_read" in capsys.readouterr().err
