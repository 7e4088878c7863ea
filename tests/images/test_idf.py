"""The ESP-IDF path, against a stand-in idf.py, and the real one where it is installed."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from hil import FarmError, InputError, SubjectError
from hil.config.benchmark import load_benchmark
from hil.config.project import Project
from hil.devices.links.discovery import Address
from hil.devices.twins.twin import Twin
from hil.devices.wired import WiredDevice
from hil.engines.table import build_image
from hil.engines.tflm import component
from hil.engines.tflm.settings import TflmSettings
from hil.images import toolchain
from hil.images.segments import ESPTOOL
from hil.measure.subjects.model import model_of
from hil.models.table import load_model
from hil.system.cache import COMPILERS
from hil.system.paths import SHIPPED, cache_folder
from hil.targets.target import Target
from support import layers
from support.graph import Graph
from support.project import INVOKE, RUNTIME
from support.results import measured, verdicts
from support.running import running

STAND_IN = Path(__file__).parents[1] / "support" / "stand_in_idf"
OWN_BUILD = '[firmware]\nprotocol = "hil"\nbuild = ["idf.py", "build"]\nimage = "build"'
needs_idf = pytest.mark.skipif(not os.environ.get("IDF_PATH"), reason="needs ESP-IDF: set IDF_PATH")


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """The file in which it notes what it was given."""
    monkeypatch.setenv("IDF_PATH", str(STAND_IN))
    monkeypatch.setenv("IDF_PYTHON_ENV_PATH", sys.prefix)
    monkeypatch.setenv("STAND_IN_RECORD", str(tmp_path / "seen.json"))
    # The stand-in must run for each image, but the twin and the compiler's library are shared.
    (tmp_path / "cache").mkdir()
    for name in ("twins", COMPILERS):
        (cache_folder() / name).mkdir(parents=True, exist_ok=True)
        (tmp_path / "cache" / name).symlink_to(cache_folder() / name)
    monkeypatch.setenv("HIL_CACHE", str(tmp_path / "cache"))
    toolchain.output_of.cache_clear()
    return tmp_path / "seen.json"


def build(project, model, runtime="builtin-idf", board="esp32s3"):
    return build_image(load_model(model), Project.find(project.root).target(board, runtime))


def test_idfs_files_are_flashed_at_their_offsets(project, model, stand_in):
    settings = 'extends = "builtin-idf"\narena = "psram"\nsdkconfig = ["CONFIG_SPIRAM_MODE_OCT=y"]'
    project.write("hil.toml", f"[runtimes.octal]\n{settings}")
    image = build(project, model, "octal")
    seen = json.loads(stand_in.read_text())
    assert "-DIDF_TARGET=esp32s3" in seen["arguments"]
    assert {"CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ_240=y", "CONFIG_SPIRAM=y"} < set(seen["sdkconfig"])
    assert seen["sdkconfig"][-1] == "CONFIG_SPIRAM_MODE_OCT=y"
    assert image.provenance["compiler"] == "ESP-IDF v5.1.7"

    real = Project.find(project.root).target("esp32s3", "octal")
    with Twin(real.board) as twin, twin.running():
        target = Target(real.board, real.runtime, virtual=True)
        with WiredDevice(target, "", lambda: Address(str(twin.port))) as device:
            device.load(image)
        assert twin.chip.flash.cells[0x80000:0x80009] == b"table.bin"


@pytest.mark.parametrize("runtime", ["builtin-idf", "tflm"])
def test_both_runtimes_link_with_espressifs_flash_and_cache(project, model, stand_in, runtime):
    image = build(project, model, runtime)
    assert b" flash_mode=qio " in image.elf.read_bytes()
    assert b" data_cache_line=64" in image.elf.read_bytes()
    assert "hil_serve" in image.sizes.harness.symbols
    wanted = {"ESPTOOLPY_FLASHMODE_QIO", "ESP32S3_DATA_CACHE_64KB", "ESP32S3_DATA_CACHE_LINE_64B"}
    assert {f"CONFIG_{name}=y" for name in wanted} < set(
        json.loads(stand_in.read_text())["sdkconfig"]
    )


@pytest.mark.parametrize("runtime", ["builtin-idf", "tflm"])
def test_the_esp32c3_is_a_target_with_none_of_the_s3s_settings(project, model, stand_in, runtime):
    image = build(project, model, runtime, "esp32c3")
    seen = json.loads(stand_in.read_text())
    assert "-DIDF_TARGET=esp32c3" in seen["arguments"]
    assert [line for line in seen["sdkconfig"] if "S3" in line or "240" in line] == []
    assert b" flash_mode=qio\0" in image.elf.read_bytes()


@pytest.mark.parametrize(
    ("runtime", "old", "new", "message"),
    [
        ("builtin", " WHOLE_ARCHIVE", "", "undefined reference to `hil_runtime_"),
        ("tflm", "SRCS adapter.cc", "SRCS adapter.cc log.cc", "multiple definition of `DebugLog'"),
        ("tflm", "", "", "micro_mutable_op_resolver.h: No such file"),
    ],
)
def test_the_stand_in_fails_to_link_where_idf_does(
    project, model, stand_in, monkeypatch, runtime, old, new, message
):
    project.plant(f"firmware/runtime/{runtime}/CMakeLists.txt", old, new)
    project.append(
        "hil.toml",
        f'[runtimes.own]\nextends = "{runtime}"\ntoolchain = "idf"\nfirmware = "firmware"',
    )
    if not old:
        private = component.manifest(TflmSettings()).replace(b"public", b"private")
        monkeypatch.setattr(component, "manifest", lambda runtime: private)
    with pytest.raises(SubjectError, match=message):
        build(project, model, "own")


def test_a_local_checkout_takes_the_registrys_place_and_its_changes_are_built(
    project, model, stand_in
):
    shutil.copytree(STAND_IN / "component", project.root / "esp-tflite-micro")
    project.write("hil.toml", '[runtimes.fork]\ncomponent_root = "esp-tflite-micro"')
    project.commit("Start")
    before = build(project, model, "fork")
    project.append("esp-tflite-micro/log.cc", "extern const char ballast[5000] = {1};")
    after = build(project, model, "fork")
    assert (after.sizes.flash_symbols["ballast"], after.build_id != before.build_id) == (5000, True)
    assert after.provenance.keys() - before.provenance.keys() == {"source esp-tflite-micro/log.cc"}


def test_the_task_gets_the_stack_that_esp_nn_needs_for_a_wide_layer(project, model, stand_in):
    g = Graph()
    layers.dense(g, g.input([1, 4]), units=4000)
    assert build(project, g.save(model), "tflm").sizes.ram_symbols["stack"] >= 4 * 4000 + 8192


CODE = """
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
extern "C" float vendor(float value);
static float *table = new float[100];
void front(const void *in, void *out) {
  float *copy = (float *)malloc(400);
  printf("%p %d", copy, sizeof *copy);  // The compiler warns of this.
  *(float *)out = tanhf(table[0] = vendor(*(const float *)in));
  free(copy);
}
"""
LIBRARY = """
#include <math.h>
void *xEventGroupCreate(void);
float vendor(float value) { return xEventGroupCreate() ? erff(value) : 0; }
"""
FRONT = """
sources = ["front.cc"]
libraries = ["libvendor.a"]
function = "front"
inputs = [{ type = "float32", shape = [4] }]
"""
WITH_CODE = {
    "c-idf": f'[model]{FRONT}outputs = [{{ type = "float32", shape = [1] }}]',
    "builtin-idf": f'[[stages]]{FRONT}[[stages]]\nmodel = "model.tflite"',
    "tflm": f'[[stages]]{FRONT}[[stages]]\nmodel = "model.tflite"',
}


def assert_code_links(project, model, runtime, board, compiler):
    """Link C++ that uses the heap and libm, and a library that uses ESP-IDF."""
    project.write("net/front.cc", CODE)
    project.write("net/vendor.c", LIBRARY)
    project.write("net/benchmark.toml", WITH_CODE[runtime])
    folder = project.root / "net"
    shutil.copy(model, folder / "model.tflite")
    flags = "-mlongcalls" if "xtensa" in compiler else ""
    command = f"{compiler} {flags} -c vendor.c && {compiler}-ar rcs libvendor.a vendor.o"
    subprocess.run(command, shell=True, cwd=folder, check=True)
    benchmark = load_benchmark(folder)
    target = Project.find(project.root).target(board, runtime.replace("c-", "builtin-"))
    target = target.for_format(benchmark.format)
    image = build_image(model_of(benchmark, target), target)
    assert target.runtime.name == runtime
    with image.elf.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        defined = {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}
    assert {"front", "vendor", "xEventGroupCreate", "hil_heap_watch"} <= defined
    assert ("hil_engine_invoke" in defined) == (runtime != "c-idf")


@pytest.mark.parametrize(
    "runtime", ["c-idf", "builtin-idf", pytest.param("tflm", marks=pytest.mark.slow)]
)
def test_a_function_links_alone_and_ahead_of_a_model(
    project, model, stand_in, runtime, monkeypatch
):
    # The stand-in links for this computer, so the library is for no chip either.
    monkeypatch.setattr("hil.engines.pipeline.assembly.check_library", lambda *arguments: None)
    assert_code_links(project, model, runtime, "esp32c3", "gcc")


class StoppedError(Exception):
    pass


def stop_at_the_part(model, target, part, progress):
    raise StoppedError(part)


@pytest.mark.parametrize(
    ("version", "board", "attribute", "is_listed"),
    [
        ("5.2.3", "esp32s3", "constructor", True),
        ("5.2.3", "esp32s3", "used", False),
        pytest.param("5.2.3", "esp32c3", "constructor", False, marks=pytest.mark.slow),
        ("5.3.0", "esp32s3", "constructor", False),
    ],
)
def test_constructors_that_run_before_the_harness_are_listed_as_not_judged(
    project, stand_in, monkeypatch, version, board, attribute, is_listed
):
    monkeypatch.setenv("STAND_IN_VERSION", f"ESP-IDF v{version}")
    monkeypatch.setattr("hil.engines.pipeline.assembly.check_library", lambda *arguments: None)
    # What the image would be built from has all that is needed here.
    monkeypatch.setattr("hil.images.building.build", stop_at_the_part)
    project.write("net/front.cc", CODE)
    project.write("net/vendor.c", f"int x; __attribute__(({attribute})) void early() {{ x = 1; }}")
    project.write("net/benchmark.toml", WITH_CODE["c-idf"])
    command = "cc -c vendor.c && ar rcs libvendor.a vendor.o"
    subprocess.run(command, shell=True, cwd=project.root / "net", check=True)
    benchmark = load_benchmark(project.root / "net")
    target = Project.find(project.root).target(board, "builtin-idf").for_format(benchmark.format)
    with pytest.raises(StoppedError) as stop:
        build_image(model_of(benchmark, target), target)
    measurement = measured(provenance=stop.value.args[0].provenance)
    gaps = [gap.what for gap in verdicts(measurement, measurement)["latency"].unjudged]
    assert gaps == ["the constructors of libvendor.a"] * is_listed


def run_port(
    folder, inference="", constructor="", minor=5, pipeline=".has_functions = 1", models=0
):
    """Run the port on the stand-in's heap, and return what heap_user.c prints."""
    (folder / "board_config.h").write_text("#define STACK_BYTES 1024")
    (folder / "console.h").write_text("#define esp32s3_start_console()")
    firmware = SHIPPED / "firmware"
    runtime = firmware / "runtime/pipeline"
    defines = {"INFERENCE": inference, "CONSTRUCTOR": constructor, "PIPELINE": pipeline}
    defines |= {"STAND_IN_MINOR": minor, "HIL_SHARED_ARENA": models}
    includes = [folder, STAND_IN / "include", firmware / "harness/include", runtime]
    command = ["cc", "-o", folder / "port", *(f"-I{place}" for place in includes)]
    command += [f"-D{name}={value}" for name, value in defines.items()]
    command += [firmware / "idf/main/main.c", runtime / "heap_idf.c", STAND_IN / "system.c"]
    command += [runtime / "constructors_idf.c", STAND_IN / "heap_user.c"]
    subprocess.run(command, check=True)
    return subprocess.check_output([folder / "port"], text=True, timeout=30).split()


@pytest.mark.parametrize(
    ("constructor", "inference", "minor", "figure"),
    [
        ("", "BORROW(300)", 5, "300"),
        ("KEEP(2000)", "BORROW(300); BORROW(200)", 5, "2300"),
        ("BORROW(9000)", "KEEP(300)", 5, "9000"),
        ("KEEP(2000)", "BORROW(300)", 1, "2300"),
        ("", "BORROW(300)", 1, "300"),
        ("", "BORROW(90000); BORROW(140000)", 5, "140000"),
        ("", "hil_runtime_watch_heap(0); BORROW(700); hil_runtime_watch_heap(1)", 5, "700"),
        ("", "heap_caps_malloc(9, MALLOC_CAP_SPIRAM); BORROW(140000)", 5, "140000"),
        ("", "KEEP(250000)", 5, "out_of_heap"),
        ("KEEP(250000)", "", 5, "out_of_heap"),
    ],
)
def test_the_heaps_figure_is_the_most_that_was_in_use_at_once(
    tmp_path, constructor, inference, minor, figure
):
    assert run_port(tmp_path, inference, constructor, minor)[-1] == figure


@pytest.mark.parametrize(
    ("pipeline", "arena"),
    [
        (".has_functions = 0", 200_000),
        (".has_functions = 1", 150_000),
        (".has_functions = 1, .buffer_bytes = 10000, .engine_bytes = 170000", 185_024),
    ],
)
def test_the_arena_leaves_memory_only_to_functions_and_only_if_it_can(tmp_path, pipeline, arena):
    assert run_port(tmp_path, pipeline=pipeline, models=1) == [str(arena), "0"]


def test_init_names_tflm_to_a_project_whose_hil_toml_has_no_runtime(project, stand_in):
    project.write("hil.toml", 'default_board = "esp32s3"')
    told = project.hil("init", "--board=esp32s3").text
    assert 'set runtime = "tflm" under [boards.esp32s3]' in told
    assert "Next: pytest --runtime tflm" in told


@pytest.mark.parametrize("has_idf", [True, False])
def test_init_sets_an_esp32_up_for_tflm_when_idf_is_there(project, stand_in, has_idf):
    project.env |= {} if has_idf else {"PATH": "/usr/bin:/bin", "IDF_PATH": ""}
    outcome = project.hil("init", "--board", "esp32s3")
    found = Project.find(project.root)
    assert (found.target().label, found.target().runtime.name) == (
        "esp32s3",
        "tflm" if has_idf else "builtin",
    )
    assert ("not what ships" in outcome.text) != has_idf
    assert found.target(virtual=True).runtime == found.target().runtime


@pytest.mark.parametrize(
    ("variable", "value", "error", "message"),
    [
        ("VERSION", "ESP-IDF v5.0.4", FarmError, "v5.0.4 is too old"),
        ("VERSION", "No module named click", FarmError, "idf.py does not work"),
        (
            "FAILURE",
            "Part 'factory' 0/0 @ 0x10000 size 0x3f0000 (overflow 0x1200)",
            SubjectError,
            "needs 4,608 bytes more flash",
        ),
        (
            "FAILURE",
            "ld: region `dram0_0_seg' overflowed by 72 bytes",
            SubjectError,
            "needs 72 bytes more RAM",
        ),
        (
            "FAILURE",
            "  ERROR: Cannot establish a connection to the component registry.  Are you",
            FarmError,
            "Go online, or name checkouts .* as `component_root`",
        ),
        ("FAILURE", "main.c:3:1: error: oops", SubjectError, "does not build:\n  main.c:3:1"),
        (
            "FAILURE",
            "a.c:(.text+0x7): dangerous relocation: call8: call target out of range: f\nld error",
            SubjectError,
            "call target out of range: f",
        ),
    ],
)
def test_idfs_troubles_are_named(
    project, model, stand_in, monkeypatch, variable, value, error, message
):
    monkeypatch.setenv(f"STAND_IN_{variable}", value)
    with pytest.raises(error, match=message):
        build(project, model)


def test_without_idf_the_error_says_how_to_get_it(project, model):
    project.env |= {"PATH": "/usr/bin:/bin", "IDF_PATH": ""}
    outcome = project.hil("run", model, "--board", "esp32s3", "--runtime", "builtin-idf")
    assert outcome.status == 3
    assert "Install 5.1 or later (https://docs.espressif.com/" in outcome.text


def test_a_twin_that_cannot_boot_idf_refuses_it_and_runs_nothing_in_its_place(project):
    project.write("hil.toml", '[boards.esp32c3]\nruntime = "tflm"')
    with pytest.raises(InputError, match=r"cannot boot ESP-IDF, which tflm uses\. Add --runtime"):
        Project.find(project.root).target("esp32c3", virtual=True)


def test_idf_py_is_found_on_path_alone_and_starts_a_users_build(project, stand_in, monkeypatch):
    """The other tests have only IDF_PATH, as Espressif's installer leaves it."""
    project.write("suites/own/benchmark.toml", OWN_BUILD)
    monkeypatch.setenv("STAND_IN_FAILURE", "main.c:3:1: error: it has started")
    outcome = project.hil("run", "suites/own", "--board=esp32s3", "--virtual")
    assert "error: it has started" in outcome.text

    project.write("bin/idf.py", "#!/bin/sh\necho ESP-IDF v5.4.9")
    (project.root / "bin/idf.py").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root / 'bin'}:{os.environ['PATH']}")
    monkeypatch.delenv("IDF_PATH")
    monkeypatch.delenv("IDF_PYTHON_ENV_PATH")
    assert "ESP-IDF v5.4.9 is here" in project.hil("init", "--board=esp32s3").text


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("E (5310) task_wdt: Task watchdog got triggered.", FarmError, "the times are void"),
        ("Brownout detector was triggered", FarmError, "the supply sagged"),
        (
            "Guru Meditation Error: Core  1 panic'ed (LoadProhibited).",
            SubjectError,
            r"crashed: ESP panic \(LoadProhibited\)",
        ),
    ],
)
def test_what_idf_prints_during_a_run_voids_it(project, model, text, error, message):
    loop = f'for (const char *c = "{text}\\n"; *c; c++) hil_port_write(*c);'
    say = f"extern void hil_port_write(uint8_t); {loop}"
    project.plant(RUNTIME, INVOKE, f"{INVOKE} {say}")
    with running(model, root=project.root) as device, pytest.raises(error, match=message):
        device.run(warmup=0, count=1)


def linked_harness_bytes(image):
    """Add up the code and constants that the linker's map lists for the harness and its port."""
    placed = image.elf.with_suffix(".map").read_text().partition("Linker script and memory map")[2]
    section = r"^ \.(?:text|literal|rodata)\S*\s+0x\w+\s+(0x\w+) "
    section += r"\S*lib(?:harness|main)\.a\((\S+)\)"
    found = re.findall(section, placed, re.MULTILINE)
    return sum(int(size, 16) for size, name in found if not name.startswith("model"))


@needs_idf
@pytest.mark.parametrize("runtime", ["builtin-idf", "tflm"])
@pytest.mark.parametrize(
    ("board", "compiler", "facts", "convolution"),
    [
        ("esp32s3", "xtensa-esp32s3-elf-gcc", b" data_cache=0x10000 data_cache_line=64", "esp32s3"),
        ("esp32c3", "riscv32-esp-elf-gcc", b" flash=80m flash_mode=qio\0", "opt"),
    ],
    ids=["esp32s3", "esp32c3"],
)
def test_the_real_idf_links_an_image_that_esptool_accepts(
    project, model, runtime, board, compiler, facts, convolution
):
    """The checkouts that COMPONENT_ROOT and ESP_NN_ROOT name take the registry's place."""
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    project.write("hil.toml", "[runtimes.tflm]")
    for key in ("component_root", "esp_nn_root"):
        if folder := os.environ.get(key.upper()):
            project.append("hil.toml", f'{key} = "{folder}"')
    image = build(project, model, runtime, board)
    assert [segment.address for segment in image.segments] == [0, 0x8000, 0x10000]
    application = image.elf.with_name("00010000.bin")
    info = subprocess.check_output([*ESPTOOL, "image-info", application], text=True)
    assert (f"ESP32-{board[-2:].upper()}" in info, info.count("(valid)")) == (True, 2)
    assert b" flash_mode=qio" in application.read_bytes()
    assert facts in application.read_bytes()
    has_esp_nn = any(
        name.startswith(f"esp_nn_conv_s8_{convolution}") for name in image.sizes.flash_symbols
    )
    assert has_esp_nn == (runtime == "tflm")
    # The share is that of the object files, whose calls the linker then shortens.
    linked = linked_harness_bytes(image)
    assert linked <= image.sizes.harness.flash_bytes < 1.4 * linked


@needs_idf
@pytest.mark.parametrize("runtime", ["c-idf", "builtin-idf"])
@pytest.mark.parametrize(
    ("board", "compiler"),
    [("esp32s3", "xtensa-esp32s3-elf-gcc"), ("esp32c3", "riscv32-esp-elf-gcc")],
    ids=["esp32s3", "esp32c3"],
)
def test_the_real_idf_links_a_function_alone_and_ahead_of_a_model(
    project, model, runtime, board, compiler
):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    assert_code_links(project, model, runtime, board, compiler)
