"""The cycles that the ESP32-S3's twin gives small programs, and the estimates made of them."""

import json
import random
import struct

import pytest

from hil.config.project import Project
from hil.devices.twins.esp_rom import FLASH_FILE, FlashChip
from hil.engines.table import build_image
from hil.models.table import load_model
from hil.tracing.esp32s3 import SPAN, Tally, estimate_from, tally_of, time_inference
from hil.tracing.estimators import lack_of
from support import layers
from support.graph import Graph
from support.project import INVOKE, RUNTIME
from support.running import running, small_graph
from support.s3_vector_words import encoded
from support.xtensa_core import CODE, DATA, constant, jump, own_core, wide, wsr
from support.xtensa_programs import PS, addi, calling_program, l32i, rri8, rrr, rsr, s32i

FLASH, PSRAM, FLASH_CODE = 0x3C00_0000, 0x3C04_0000, 0x4200_0000
MMU, SPI_0 = 0x600C_5000, 0x6000_3000
INSTRUCTION_CACHE, DATA_CACHE, FLASH_CLOCK, FLASH_MODE = 0x1A1C, 0x1A28, 0x0A98, 0x0AA4
QIO, DIO = 0, 2
CCOUNT = 234
NOP = wide(0x0020F0)


@pytest.fixture(scope="module")
def core():
    with own_core() as own:
        yield own


def poke(address, value):
    return constant(2, address) + constant(3, value) + s32i(3, 2, 0)


def rom(offset, *arguments):
    code = b"".join(constant(10 + at, value) for at, value in enumerate(arguments))
    return code + constant(8, 0x4000_0000 + offset) + rrr(0, 0, 0, 8, 14)  # CALLX8


def chip(*, mode=QIO, divider=1, octal=True, cache=(0x10000, 8, 64), core_mhz=240):
    """Return code that sets the chip up as ESP-IDF does, with 80 MHz for both memories.

    With no `divider`, the flash is left as the ROM has set it up.
    """
    code = constant(1, DATA - 0x100) + constant(2, 0x4_0020) + wsr(PS, 2)
    code += poke(0x600C_0010, 4 | core_mhz // 80 - 1) + poke(0x600C_0060, 1 << 10)
    for page in range(8):
        code += poke(MMU + 4 * page, page | (page >= 4) << 15)
    code += poke(SPI_0 + 0x50, 1 << 31) + poke(SPI_0 + 0x40, octal << 21)
    if divider:
        code += rom(FLASH_CLOCK, divider, 0) + rom(FLASH_MODE, mode)
    return code + rom(DATA_CACHE, *cache)


def with_jump_past(code):
    """Add a jump to the next word but one, so that a block starts there."""
    distance = 4 + -len(code) % 4
    return code + jump(distance).ljust(distance, b"\0")


def timed(core, body, before=b""):
    """Return what `body` adds to the tally. It starts at a whole word, after `before` has run."""

    def tally(body):
        start = with_jump_past(before)
        code = with_jump_past(start + body)
        core.bridge.ask("time")
        # The last program still runs its endless loop, which must not open the window.
        core.bridge.ask("reset", 1)
        first, last = CODE + len(start), CODE + len(code)
        return tally_of(core.bridge, first, last, lambda: core.run(code, bytes(64)))

    return Tally(*(own - empty for own, empty in zip(tally(body), tally(b""), strict=True)))


def add(r, s, t):
    return rrr(8, 0, r, s, t)


def bnez(s, distance):
    return wide((distance - 4) % (1 << 12) << 12 | s << 8 | 0x56)


def loop(s, body):
    """The NOPs put the body at a whole word, if the first of them is at one."""
    return 3 * NOP + rri8(len(body) - 1, 8, s, 7, 6) + body


def madd(r, s, t):
    return rrr(4, 10, r, s, t)


def vector(name, **operands):
    return encoded(f"ee.{name}", **operands)


LOAD_Q1 = vector("vld.128.ip", qu=1, base=0, imm=0)
SUM = vector("vmulas.s8.accx", qx=1, qy=2)
STALLS = {
    "a load that is used at once": (l32i(2, 0, 0) + add(3, 4, 2), 1),
    "a load that is stored at once": (l32i(2, 0, 0) + s32i(2, 0, 4), 1),
    "a load that is used later": (l32i(2, 0, 0) + NOP + add(3, 2, 2), 0),
    "a load whose register is written over": (l32i(2, 0, 0) + addi(2, 3, 1), 0),
    "two loads from one pointer": (l32i(2, 0, 0) + l32i(3, 0, 4), 0),
    "a chain of additions": (add(2, 2, 2) * 3, 0),
    "a product": (rrr(8, 2, 2, 3, 4) + add(5, 2, 2), 1),
    "a float with the number of a loaded integer": (l32i(2, 0, 0) + madd(2, 2, 2), 0),
    "a loaded float that is summed at once": (rri8(0, 0, 0, 1, 3) + madd(0, 1, 2), 0),  # LSI
    "a chain of float sums": (madd(0, 1, 2) * 3, 6),
    "four float sums in turn": (b"".join(madd(r, 8, 9) for r in range(4)) * 2, 0),
    "a vector that is summed at once": (LOAD_Q1 + SUM, 1),
    "another vector than was loaded": (LOAD_Q1 + vector("vmulas.s8.accx", qx=3, qy=2), 0),
    "a chain of vector sums": (SUM * 4, 0),
    "the accumulator after a sum": (SUM + vector("srs.accx", au=2, shift=3, sel=0), 1),
    "a pointer after its increment": (LOAD_Q1 + vector("vld.128.ip", qu=2, base=0, imm=0), 0),
}


@pytest.mark.parametrize("name", STALLS)
def test_an_instruction_stalls_only_for_an_operand_that_is_late(core, name):
    body, stalls = STALLS[name]
    tally = timed(core, body)
    assert (tally.stalls, tally.cycles) == (stalls, len(body) // 3 + stalls)


def test_a_branch_costs_only_when_taken_and_a_loop_only_to_set_up(core):
    hundred, step = constant(2, 100), addi(2, 2, -1)
    assert timed(core, step + bnez(2, -3), hundred) == Tally(200, 0, 0, 2 * 99, 0, 0)
    # The target's three bytes now lie in two words.
    assert timed(core, NOP + step + bnez(2, -3), hundred).jumps == 3 * 99
    assert timed(core, loop(2, NOP), hundred) == Tally(104, 0, 4, 0, 0, 0)


def test_a_stall_is_carried_round_a_loop(core):
    assert timed(core, loop(2, madd(0, 1, 2)), constant(2, 100)).stalls == 4 + 3 * 99


def test_ccount_counts_the_tallied_cycles(core):
    body = loop(2, l32i(3, 4, 0) + addi(4, 4, 64) + madd(0, 1, 2))
    before = chip() + constant(2, 50) + constant(4, FLASH)
    cycles = timed(core, body, before).cycles
    core.bridge.ask("time")
    code = with_jump_past(with_jump_past(before) + rsr(CCOUNT, 5)) + body
    code = with_jump_past(code) + rsr(CCOUNT, 6) + s32i(5, 0, 0) + s32i(6, 0, 4)
    start, end = struct.unpack("<II", core.run(code, bytes(8)))
    assert cycles > 20_000
    assert end - start == pytest.approx(cycles, abs=10)


@pytest.mark.parametrize("seed", range(3))
def test_timing_changes_nothing_that_deep_calls_compute(core, seed):
    program = calling_program(seed)
    core.bridge.ask("time")
    with own_core() as untimed:
        expected = untimed.run(program.code, program.data)
    assert core.run(program.code, program.data) == expected != program.data


def cycles_a_line(core, start, line=64, **settings):
    """Return what each of many lines takes, if one word of each is read."""
    before = chip(cache=(0x10000, 8, line), **settings) + constant(2, 500) + constant(4, start)
    return timed(core, loop(2, l32i(3, 4, 0) + addi(4, 4, line)), before).cycles / 500


@pytest.mark.parametrize(
    ("start", "line", "on_silicon"),
    [(FLASH, 64, 473), (FLASH_CODE, 32, 266), (PSRAM, 64, 170), (PSRAM, 32, 126), (PSRAM, 16, 99)],
)
def test_a_line_takes_what_others_have_measured(core, start, line, on_silicon):
    """The first three are by esp32sim, and the others from issue 2 of esp32-s3-memorycopy."""
    assert cycles_a_line(core, start, line) == pytest.approx(on_silicon, rel=0.04)


@pytest.mark.parametrize(
    ("start", "settings", "bus_clocks", "cycles_a_clock"),
    [
        (FLASH, {"mode": DIO}, 5 + 24 + 256, 3),
        (FLASH, {"divider": 2}, 5 + 20 + 128, 6),
        (FLASH, {"core_mhz": 160}, 5 + 20 + 128, 2),
        (PSRAM, {"octal": False}, 5 + 14 + 128, 3),
    ],
)
def test_the_firmwares_own_settings_decide_the_wait(
    core, start, settings, bus_clocks, cycles_a_clock
):
    expected = bus_clocks * cycles_a_clock
    assert cycles_a_line(core, start, **settings) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("mode", "speed", "expected"), [(QIO, 0xF, 3 * 153), (DIO, 0xF, 3 * 285), (QIO, 0, 6 * 153)]
)
def test_the_flash_starts_as_the_header_of_its_first_image_says(core, mode, speed, expected):
    FlashChip(core.folder / FLASH_FILE).cells[:4] = bytes([0xE9, 1, mode, 0x20 | speed])
    assert cycles_a_line(core, FLASH, divider=None) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_the_data_cache_misses_and_writes_back_as_a_list_of_recent_lines_does(core, seed):
    rng = random.Random(seed)
    size, ways, line = rng.choice([0x8000, 0x10000]), rng.choice([4, 8]), rng.choice([32, 64])
    # The lines fall into two sets. The pause lets each arrive before the next access.
    lines = [PSRAM + way * size // ways + odd * line for way in range(ways + 3) for odd in (0, 1)]
    pause = constant(2, 200) + addi(2, 2, -1) + bnez(2, -3)
    first_word, whole_line = 3 * (26 + 2), 3 * (26 + line // 2)
    body, sets, dirty, expected = b"", ([], []), set(), 0
    for address in rng.choices(lines, k=150):
        is_store, recent = rng.random() < 0.3, sets[address // line % 2]
        body += constant(4, address) + (s32i if is_store else l32i)(3, 4, 0) + pause
        if address in recent:
            recent.remove(address)
        else:
            expected += first_word
        if len(recent) == ways and (oldest := recent.pop(0)) in dirty:
            dirty.remove(oldest)
            expected += whole_line
        recent.append(address)
        dirty |= {address} if is_store else set()
    assert timed(core, body, chip(cache=(size, ways, line))).data_misses == expected


def test_code_in_external_memory_waits_once_for_each_line(core):
    """The program writes the code to the PSRAM, and calls it there."""
    function = (NOP * 84 + wide(0x000080)).ljust(256, b"\0")  # RET
    words = enumerate(struct.unpack("<64I", function))
    before = chip() + b"".join(poke(PSRAM + 4 * at, word) for at, word in words)
    before += rom(INSTRUCTION_CACHE, 0x4000, 8, 32) + constant(4, PSRAM - FLASH + FLASH_CODE)
    call = rrr(0, 0, 0, 4, 12)  # CALLX0
    once, twice = timed(core, call, before), timed(core, call * 2, before)
    assert once.code_misses == twice.code_misses
    assert once.cycles == pytest.approx(8 * 126, rel=0.15)


def test_a_stand_in_of_the_rom_waits_for_the_memory_that_it_reads(core):
    memcpy, size = 0x11F4, 64 * 100
    from_ram = timed(core, rom(memcpy, DATA + 0x100, DATA + 0x4000, size), chip())
    from_flash = timed(core, rom(memcpy, DATA + 0x100, FLASH, size), chip())
    assert (from_ram.stand_ins, from_ram.data_misses) == (11 + size // 16 * 10, 0)
    assert from_flash == from_ram._replace(data_misses=100 * 459)


def test_time_in_the_roms_stand_ins_widens_the_range():
    assert estimate_from(Tally(900, 50, 30, 20, 0, 0), 240).span == SPAN
    mostly = estimate_from(Tally(200, 800, 0, 0, 0, 0), 240)
    assert (mostly.span, mostly.instructions) == ((SPAN[0], SPAN[1] + 0.8), 1000)
    assert "80% of the time is in routines of the ROM" in mostly.basis


def test_an_image_is_timed_on_one_inference_at_the_clock_that_it_sets(project):
    project.add_model("small", small_graph())
    to_160_mhz = "*(volatile int *)0x600C0010 = 5; *(volatile int *)0x600C0060 = 1 << 10;"
    project.plant(RUNTIME, INVOKE, INVOKE + to_160_mhz)
    path = project.root / "suites/small/model.tflite"
    target = Project.find(project.root).target("esp32s3", virtual=True)
    tally, clock_mhz = time_inference(build_image(load_model(path), target), target, None)
    with running(path, "esp32s3", root=project.root) as device:
        [counted] = device.run(0, 1)
    assert clock_mhz == 160
    assert tally.instructions == pytest.approx(counted, abs=30)
    assert min(tally.stalls, tally.jumps) > 0


def test_no_deadline_is_missed_for_lack_of_an_sdk(project):
    """The larger model fits no RAM, but ESP-IDF would leave its weights in flash."""
    large = Graph()
    layers.dense(large, large.input([1, 1000]), units=400)
    large.save(project.root / "large.tflite")
    small_graph().save(project.root / "small.tflite")
    project.env |= {"IDF_PATH": "", "PATH": "/usr/bin:/bin"}
    asked = "large.tflite", "small.tflite", "--board=esp32s3", "--max-ms=0.001", "--json"
    rows = json.loads(project.hil("estimate", *asked).stdout)
    assert {row["model"]: row["fits"] for row in rows} == {"large": None, "small": True}
    assert any("ESP-IDF leaves the weights in flash" in (row["reason"] or "") for row in rows)
    for row in rows:
        assert (row["deadline"], row["ms"]) == ("unknown", None)
        assert "Install ESP-IDF" in row["unknown"]


def test_an_image_with_no_sdk_gets_no_estimate_but_what_to_install(project):
    project.add_model("small", small_graph())
    project.pytest("--board=esp32s3", "--virtual", "--update-baselines")
    measurement = project.last_run().results[0].measurement
    assert measurement.estimate is None
    assert "Install ESP-IDF" in measurement.unestimated
    for runtime in ("tflm", "builtin-idf"):
        target = Project.find(project.root).target("esp32s3", runtime, virtual=True)
        assert lack_of(target.board, target.runtime) == ""
