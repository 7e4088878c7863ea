"""The ESP32-S3 around its cores, driven by firmware that the real esptool has written."""

import re

import pytest

from hil import HilError, SubjectError
from hil.config.project import Project
from hil.devices.protocols.boot import boot
from hil.engines.table import build_image
from hil.farm.pool import Farm
from hil.models.seeded import seeded_input
from hil.models.table import load_model
from hil.system.paths import SHIPPED
from support.project import INVOKE, RUNTIME, UserProject
from support.running import running, small_graph

# Each piece of firmware checks what it is about, and fails the inference if that is wrong.
PRELUDE = """
#define REG(address) (*(volatile uint32_t *)(address))
#define CHECK(condition) if (!(condition)) return false
static volatile uint32_t seen, under_handler;
static uint32_t cycles(void) {
  uint32_t count;
  __asm__ volatile("rsr.ccount %0" : "=r"(count));
  return count;
}
static void second_core(void) { for (;;) seen++; }
__asm__(".align 4; start_second: movi a2, 15; wsr.ps a2; j second_core");
extern char start_second[];
void *keep_second_core = second_core;
// The handler of an alarm, which keeps a2 and a3, takes a while, and counts in `seen`.
__asm__(".pushsection .text.alarm; .align 1024; alarm_vectors: .org 0x300; j on_alarm;"
        "on_alarm: addi a1, a1, -16; s32i a2, a1, 0; s32i a3, a1, 4; j 2f;"
        ".literal_position; 2: movi a2, 200; 1: addi a2, a2, -1; bnez a2, 1b;"
        "movi a2, 0x6002306C; movi a3, 1; s32i a3, a2, 0;"
        "movi a2, seen; l32i a3, a2, 0; addi a3, a3, 1; s32i a3, a2, 0;"
        "l32i a2, a1, 0; l32i a3, a1, 4; addi a1, a1, 16; rfe; .popsection");
extern char alarm_vectors[];
// Returns the cycles of a loop, during which an alarm with these settings is served.
static uint32_t with_alarm(uint32_t conf) {
  __asm__ volatile("wsr.vecbase %0; wsr.intenable %1" : : "r"(alarm_vectors), "r"(1 << 2));
  REG(0x600C2000 + 57 * 4) = 2, REG(0x60023064) = 1, REG(0x60023034) = conf;
  REG(0x60023004) = 1 << 30, REG(0x60023020) = REG(0x60023044) + 1000;
  REG(0x60023050) = 1, REG(0x60023000) |= 1 << 24;
  uint32_t start, end, left = 50000;
  volatile uint32_t *stack;
  __asm__ volatile("mov %0, a1" : "=r"(stack));
  stack[-4] = 0x5AC3A53C;
  __asm__ volatile("rsr.ccount %0; rsil %1, 0; 1: addi %2, %2, -1; bnez %2, 1b; rsil %1, 15;"
                   "rsr.ccount %1" : "=&r"(start), "=&r"(end), "+r"(left) : : "memory");
  REG(0x60023000) &= ~(1 << 24);
  under_handler = stack[-4];
  return end - start;
}
// Gives the flash a command with an address, and with a word to send or to receive.
static uint32_t flash(uint32_t command, uint32_t address, uint32_t phases, uint32_t word) {
  REG(0x60002004) = address, REG(0x60002018) = 3u << 30 | phases, REG(0x60002058) = word;
  REG(0x60002020) = 7 << 28 | command, REG(0x60002024) = REG(0x60002028) = 31;
  REG(0x60002000) = 1 << 18;
  return REG(0x60002058);
}
"""
WORKING = {
    "the second core runs from its message, and stalls": """
        REG(0x600C0000) = 2, REG(0x600C0004) = (uint32_t)start_second;
        for (uint32_t start = cycles(); cycles() - start < 40000;) continue;
        REG(0x600C0000) = 3;
        uint32_t count = seen;
        CHECK(count > 40000 / 10 && count < 40000 / 3);
        for (uint32_t start = cycles(); cycles() - start < 40000;) continue;
        CHECK(seen == count);""",
    "an alarm comes on time, through the matrix": """
        REG(0x600C2000 + 57 * 4) = 2, REG(0x60023064) = 1, REG(0x60023034) = 1 << 30 | 16000;
        REG(0x60023050) = 1, REG(0x60023000) |= 1 << 24;
        uint32_t start = cycles(), raised;
        do __asm__ volatile("rsr.interrupt %0" : "=r"(raised));
        while (!(raised & 1 << 2));
        CHECK(cycles() - start - 39950 < 100);
        REG(0x60023000) &= ~(1 << 24), REG(0x6002306C) = 1;
        __asm__ volatile("rsync; rsr.interrupt %0" : "=r"(raised));
        CHECK(!(raised & 1 << 2));""",
    "an alarm that repeats is a tick, which CCOUNT leaves out": """
        CHECK(with_alarm(1 << 30 | 4000) == 100003 && seen >= 10);""",
    "a tick leaves the stack's paint, and any other interrupt does not": """
        CHECK(with_alarm(1 << 30 | 4000) && seen >= 10 && under_handler == 0x5AC3A53C);
        CHECK(with_alarm(0) && under_handler != 0x5AC3A53C);""",
    "any other interrupt counts": """
        CHECK(with_alarm(0) > 100400 && seen == 1);""",
    "the PLL gives the core 15 cycles for each count of the system timer": """
        REG(0x600C0010) = 6, REG(0x600C0060) = 1 << 10, REG(0x60023004) = 1 << 30;
        uint32_t before = REG(0x60023044);
        for (uint32_t start = cycles(); cycles() - start < 150000;) continue;
        REG(0x60023004) = 1 << 30, REG(0x600C0060) = 0;
        CHECK(REG(0x60023044) - before - 10000 < 5);""",
    "the MMU shows the flash and the PSRAM on both buses": """
        REG(0x600C5000) = 0, REG(0x600C5004) = REG(0x600C5008) = 1 << 15 | 7;
        CHECK((REG(0x3C000000) & 0xFF) == 0xE9 && REG(0x42000000) == REG(0x3C000000));
        REG(0x3C010040) = 0x12345678;
        CHECK(REG(0x3C020040) == 0x12345678);""",
    "the flash needs a write enable, and only an erase sets its bits": """
        enum { AT = 0x300000, SEND = 1 << 27, RECEIVE = 1 << 28 };
        flash(6, 0, 0, 0), flash(0x20, AT, 0, 0), flash(2, AT, SEND, 0);
        CHECK(flash(3, AT, RECEIVE, 0) == 0xFFFFFFFF);
        flash(6, 0, 0, 0), flash(2, AT, SEND, 0xFF00FF00);
        flash(6, 0, 0, 0), flash(2, AT, SEND, 0xFFFF0000);
        CHECK(flash(3, AT, RECEIVE, 0) == 0xFF000000);""",
    "code that is written over runs as it is now": """
        static volatile uint32_t code;
        for (uint32_t value = 1; value < 4; value++) {
          code = 0xF00D020C | value << 12;  // MOVI.N a2, value, and RET.N
          CHECK(((uint32_t (*)(void))((uint32_t)&code + 0x6F0000))() == value);
        }""",
}
FAULTS = {
    "REG(0x40) = 1;": "bus fault at address 0x00000040",
    "seen = REG(0x3FC87FFC);": "bus fault at address 0x3fc87ffc",
    "seen = REG(0x3C7F0000);": "bus fault at address 0x3c7f0000",
    "REG(0x600C5000) = 0, REG(0x3C000000) = 1;": "bus fault at address 0x3c000000",
    "seen = *(volatile uint8_t *)0x40380001;": "bus fault at address 0x40380001",
    "seen = 7 / seen * 0 + 7 / (seen - seen);": "division by zero",
    '__asm__ volatile("ill");': "undefined instruction",
}
RESETS = {
    "REG(0x60008000) |= 1u << 31; for (;;) continue;": "rst:0x3 (RTC_SW_SYS_RST)",
    """REG(0x6001F064) = 0x50D83AA1, REG(0x6001F050) = 1000, REG(0x6001F048) = 7u << 29;
       for (;;) continue;""": "rst:0x7 (TG0WDT_SYS_RST)",
}
CASES = [*WORKING.values(), *FAULTS, *RESETS]


@pytest.fixture(scope="module")
def run_case(tmp_path_factory):
    """One image has all the cases, and a word of its RAM chooses which an inference runs."""
    project, choice = UserProject(tmp_path_factory.mktemp("cases")), 0x3FCF_0000
    cases = "".join(f"case {at}: {{ {code} break; }}\n" for at, code in enumerate(CASES, 1))
    project.plant(RUNTIME, INVOKE, f"{PRELUDE}{INVOKE} switch (REG({choice})) {{ {cases} }}")
    target = Project.find(project.root).target("esp32s3", virtual=True)
    image = build_image(load_model(small_graph().save(project.root / "small.tflite")), target)
    with Farm() as farm, farm.lease(target) as device:
        twin, log = farm.twin(target), bytearray()

        def run(code):
            twin.reset()
            log.clear()
            harness = boot(device, image, log=log)
            twin.bridge.write_word(choice, 1 + CASES.index(code))
            return harness.run(warmup=0, count=1)

        run.log = log
        yield run


@pytest.mark.parametrize("name", WORKING)
def test_a_part_of_the_chip_works(run_case, name):
    assert run_case(WORKING[name])[0] > 0


@pytest.mark.parametrize("code", FAULTS, ids=FAULTS.values())
def test_a_fault_is_the_firmwares_and_is_located(run_case, code):
    with pytest.raises(SubjectError, match=rf"crashed: {FAULTS[code]} in \w+ \(firmware/.*:\d+\)"):
        run_case(code)


@pytest.mark.parametrize("code", RESETS, ids=RESETS.values())
def test_a_chip_that_resets_itself_boots_again_and_its_rom_says_why(run_case, code):
    with pytest.raises(HilError, match=r"the device reset itself|a watchdog reset the chip"):
        run_case(code)
    assert re.search(rf"{re.escape(RESETS[code])}.* boot \*", run_case.log.decode(), re.S)


@pytest.mark.parametrize(
    ("code", "what"),
    [
        ("*(volatile int *)0x60013004 = 1;", "the register 0x60013004 of I2C0"),
        ("return *(volatile int *)0x6001F004;", "the register 0x6001f004 of TIMG0"),
        ("*(volatile int *)0x6000880C = 1 << 17;", "a conversion of the ADC"),
        ('__asm__ volatile(".byte 0x00, 0x51, 0x00");', "the instruction 0x005100"),
        (
            '__asm__(".global tinfl_decompress; tinfl_decompress = 0x40000828");'
            "void (*volatile far)(void) = (void *)0x40000828; far();",
            "the ROM's function at 0x40000828 (tinfl_decompress)",
        ),
    ],
)
def test_what_the_twin_lacks_is_a_farm_error_that_names_it(project, code, what):
    project.add_model("small", small_graph())
    project.plant(RUNTIME, INVOKE, f"{INVOKE} {code}")
    outcome = project.pytest("--board=esp32s3", "--virtual", "--update-baselines")
    [result] = project.last_run().results
    assert (outcome.failed, result.failure.blame, result.steps) == ({}, "farm", ())
    where = f"which the firmware uses in hil_runtime_invoke ({RUNTIME}:"
    assert f"the twin does not model {what}, {where}" in outcome.text


def test_the_cable_is_in_the_chips_own_usb_port_if_the_board_lists_that_first(project, model):
    """Its firmware writes nothing to the UART."""
    project.plant("boards/esp32s3/console.c", "UART_FIFO = byte;", "")
    project.write("boards/esp32s3/board.toml", 'extends = "esp32s3"\nusb = ["303a:1001"]')
    content = seeded_input(load_model(model), 1)
    with running(model, "esp32s3", root=project.root) as device, running(model, "host") as wheel:
        assert device.infer_bytes(content) == wheel.infer_bytes(content)


def test_it_needs_no_renode_and_its_results_say_what_its_rom_is(project):
    project.add_model("small", small_graph())
    project.env["HIL_RENODE"] = str(SHIPPED / "nothing")
    project.pytest("--board=esp32s3", "--virtual", "--update-baselines").assert_all_passed(5)
    [result] = project.last_run().results
    assert result.measurement.provenance["ROM"] == "stand-in routines"
