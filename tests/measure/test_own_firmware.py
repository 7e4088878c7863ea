"""A firmware with no harness, which prints TFLM's benchmark lines with real times in them."""

import json
import shutil
import sys

import intelhex
import pytest

from hil.config.project import Project
from hil.engines.table import build_image
from hil.models.table import load_model
from support.running import small_graph

PROGRAM = r"""
static void put(const char *text) { while (*text) hil_port_write(*text++); }
static void put_number(uint32_t n) {
  if (n > 9) put_number(n / 10);
  hil_port_write('0' + n % 10);
}
static void program(void) {
  hil_port_timer_start();
  for (volatile int i = 0; i < ROUNDS; i++) continue;
  uint32_t ticks = hil_port_timer_stop();
  put("KeywordRunNIerations(1) took "), put_number(ticks), put(" ticks (0 ms)\r\n");
  put("SVDF took "), put_number(ticks), put(" ticks (0 ms).\r\n");
  put(ENDING);
  for (;;) hil_port_read();
}
"""
ARENA = "[RecordingMicroAllocator] Arena allocation total 900 bytes\r\n"
BUILD = json.dumps(
    [sys.executable, "-c", "import shutil; shutil.copy('source.elf', '{board}.elf')"]
)


def built(project, board, rounds=100_000, ending=f"{ARENA}done\r\n"):
    shutil.rmtree(project.root / "firmware", ignore_errors=True)
    (project.root / "hil.toml").unlink(missing_ok=True)
    program = PROGRAM.replace("ROUNDS", str(rounds)).replace("ENDING", json.dumps(ending))
    start = "void hil_start(void) {"
    project.plant("firmware/arch/bare_metal.c", start, program + start)
    project.edit("firmware/arch/bare_metal.c", "  hil_serve(", "  program();\n  hil_serve(")
    model = load_model(small_graph().save(project.root / "unused.tflite"))
    return build_image(model, Project.find(project.root).target(board))


def add(project, name, settings):
    project.write(f"suites/{name}/benchmark.toml", f'[firmware]\nend = "done"\n{settings}')
    return project.root / "suites" / name


def add_hex(project, image):
    records = intelhex.IntelHex()
    for address, data in image.segments:
        records.puts(address, data)
    records.write_hex_file(str(add(project, "hex", 'image = "a.hex"') / "a.hex"))


def test_an_elf_that_a_command_builds_is_gated_like_any_other(project):
    folder = add(project, "theirs", f'image = "{{board}}.elf"\nbuild = {BUILD}')
    shutil.copy(built(project, "mps2-an386").elf, folder / "source.elf")
    project.pytest("--update-baselines").assert_all_passed(5)
    project.pytest("--hil-strict").assert_all_passed(5)
    measurement = project.last_run().results[0].measurement
    assert (measurement.unit, measurement.arena_bytes) == ("ticks", 900)

    shutil.copy(built(project, "mps2-an386", rounds=110_000).elf, folder / "source.elf")
    [message] = project.pytest().failed.values()
    assert "latency regressed 10.0%" in message
    assert "layer 0 SVDF" in message


@pytest.mark.parametrize(
    "board", ["mps2-an386", pytest.param("nrf52840dk", marks=pytest.mark.slow)]
)
def test_a_hex_file_and_bin_files_give_the_same_figures(project, board):
    image = built(project, board)
    add_hex(project, image)
    [(address, data)] = image.segments
    parts = f'[{{offset = {address}, file = "a"}}, {{offset = {address + 256}, file = "b"}}]'
    folder = add(project, "bin", f"image = {parts}")
    (folder / "a").write_bytes(data[:256])
    (folder / "b").write_bytes(data[256:])
    project.pytest("--board", board, "--virtual", "--update-baselines").assert_all_passed(10)
    first, second = (result.measurement for result in project.last_run().results)
    assert first.latency == second.latency
    assert first.flash_bytes == second.flash_bytes == len(data)


@pytest.mark.slow
def test_an_idf_build_folder_is_flashed_at_its_offsets(project):
    folder = add(project, "idf", 'image = "build"')
    project.write("suites/idf/build/flasher_args.json", '{"flash_files": {"0x0": "app.bin"}}')
    (folder / "build/app.bin").write_bytes(built(project, "esp32s3").segments[0].data)
    project.pytest("--board", "esp32s3", "--virtual", "--update-baselines").assert_all_passed(5)


@pytest.mark.parametrize(
    ("ending", "kind", "message"),
    [
        ("", "errors", "no line with 'done' came in 3 s"),
        ("Didn't find op for builtin opcode 'PAD'\r\n", "failed", "the resolver has no PAD"),
    ],
)
def test_a_run_that_does_not_end_is_never_green(project, ending, kind, message):
    add_hex(project, built(project, "mps2-an386", ending=ending))
    project.edit("suites/hex/benchmark.toml", "[firmware]", "timeout = 3\n[firmware]")
    messages = getattr(project.pytest("--update-baselines"), kind)
    assert [message in text for text in messages.values()] == [True] * 5
    assert not (project.root / "suites/hex/baselines").exists()


def test_a_bin_file_with_no_place_is_refused(project):
    (add(project, "bin", 'image = "a.bin"') / "a.bin").write_bytes(b"code")
    assert "Give a BIN file its place" in project.pytest().text
