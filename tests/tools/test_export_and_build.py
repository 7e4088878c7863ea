"""`hil export-harness` and `hil build`."""

import json
import subprocess
from pathlib import Path

import cmake
import intelhex
import pytest
from elftools.elf.elffile import ELFFile

from hil import run_model
from hil.cli import main
from hil.images.elf import locate
from hil.images.segments import program_segments
from hil.system.paths import SHIPPED
from support.running import small_graph


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_export_replaces_nothing_of_the_users_unless_it_is_forced(tmp_path, capsys):
    folder = tmp_path / "hil harness"
    assert main(["export-harness", str(folder)]) == 0
    fresh = contents(folder)
    (folder / "crc.c").write_bytes(fresh[folder / "crc.c"].replace(b"\n", b"\r\n"))
    assert main(["export-harness", str(folder)]) == 0
    assert "has this harness already" in capsys.readouterr().out

    (folder / "CMakeLists.txt").write_text("project(mine)")
    (folder / "crc.c").unlink()
    before = contents(folder)
    assert main(["export-harness", str(folder)]) == 2
    assert "other content in CMakeLists.txt, so nothing was written" in capsys.readouterr().err
    assert contents(folder) == before
    assert main(["export-harness", str(folder), "--force"]) == 0
    assert contents(folder) == fresh
    assert main(["export-harness", str(folder / "crc.c")]) == 2


@pytest.mark.slow
def test_an_export_is_a_component_to_the_stand_in_for_esp_idf(tmp_path):
    main(["export-harness", str(tmp_path / "hil")])
    stand_in = SHIPPED / "tests/support/stand_in_idf"
    (tmp_path / "main").mkdir()
    (tmp_path / "main/main.c").write_text('#include "hil/port.h"\n')
    (tmp_path / "main/CMakeLists.txt").write_text(
        "idf_component_register(SRCS main.c REQUIRES hil)"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.25)\nset(ENV{{IDF_PATH}} {stand_in})\n"
        f"include({stand_in}/tools/cmake/project.cmake)\nset(EXTRA_COMPONENT_DIRS hil)\n"
        "project(mine)\n"
    )
    program = Path(cmake.CMAKE_BIN_DIR, "cmake")
    for words in (["-B", "out", "-DIDF_TARGET=esp32s3"], ["--build", "out", "--target", "main"]):
        subprocess.run([program, *words], cwd=tmp_path, check=True)
    assert b"unstamped-hil-build-id" in (tmp_path / "out/hil/libhil.a").read_bytes()


def assert_ready_for_a_debugger(folder, function="hil_serve"):
    """The map has the function where the ELF file has it, and its source is where that says."""
    with (folder / "firmware.elf").open("rb") as file:
        [symbol] = ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name(function)
    address = symbol["st_value"]
    lines = [line.split() for line in (folder / "firmware.map").read_text().splitlines()]
    assert {int(x[0], 16) | 1 for x in lines if x[-1:] == [function]} == {address | 1}
    source = locate(folder / "firmware.elf", address).partition("(")[2].partition(":")[0]
    assert function in (folder / "sources" / source).read_text()


def test_a_build_leaves_the_image_that_is_measured(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "build/small.mps2-an386.builtin"
    for width in (4, 8):
        small_graph(width).save(model)
        assert main(["build", str(model), "--board", "mps2-an386"]) == 0
        assert_ready_for_a_debugger(folder)
    build_id = json.loads((folder / "hil-build.json").read_text())["build_id"]
    assert build_id == run_model(model, "mps2-an386").build_id
    [(address, data)] = program_segments(folder / "firmware.elf", None)
    assert build_id.encode() in data
    assert intelhex.IntelHex(str(folder / "firmware.hex")).gets(address, len(data)) == data

    before = contents(tmp_path)
    assert main(["build", str(model), "--board", "mps2-an386", "-o", "."]) == 2
    assert main(["build", str(model), "--board", "host"]) == 2
    assert "Name a new or empty folder" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_gcc_leaves_a_map_too_and_no_file_of_the_last_image_stays(project):
    project.write("suites/f/f.c", "void twice(const float *x, float *y) { *y = 2 * *x; }")
    tensors = '[{ type = "float32", shape = [1] }]'
    table = f'sources = ["f.c"]\nfunction = "twice"\ninputs = {tensors}\noutputs = {tensors}'
    project.write("suites/f/benchmark.toml", f"[model]\n{table}")
    project.add_model("small", small_graph())
    folder = project.root / "out"
    for benchmark, board, image in (
        ("f", "nrf52840dk", "firmware.hex"),
        ("small", "esp32s3", "firmware-0x0.bin"),
    ):
        outcome = project.hil("build", f"suites/{benchmark}", "--board", board, "-o", "out")
        assert outcome.status == 0, outcome.text
        assert_ready_for_a_debugger(folder)
        assert {x.name for x in folder.glob("firmware*")} == {"firmware.elf", "firmware.map", image}
