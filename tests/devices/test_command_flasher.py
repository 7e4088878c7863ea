"""[command] in board.toml, with pyOCD's and esptool's own command lines on twins."""

import json
import sys

import pytest

from hil import InputError
from hil.config.benchmark import load_benchmark
from hil.config.job import Job
from hil.config.project import Project
from hil.devices.flashers.table import flasher_for
from hil.farm.pool import Farm
from hil.measure.flow import evaluate
from support.running import small_graph

PYOCD = ["--uid", "{probe}", "--target", "stm32f429xi"]
RESET = ["pyocd", "reset", *PYOCD]


def write_board(project, base, settings="", **commands):
    lines = "".join(f"{key} = {json.dumps(words)}\n" for key, words in commands.items())
    project.write("boards/mine/board.toml", f'extends = "{base}"\n{settings}\n[command]\n{lines}')


@pytest.fixture
def run(project):
    """Measure a model of some width on one twin, with the commands that board.toml has now."""
    with Farm() as farm:

        def measure(width):
            folder = project.add_model("small", small_graph(width)).parent
            found = Project.find(project.root)
            target = found.target("mine", virtual=True)
            return evaluate(found, farm, Job(load_benchmark(folder), target))

        yield measure


def test_pyocds_command_line_flashes_each_format_and_is_not_taken_at_its_word(project, run):
    images = [["{elf}"], ["{HEX}"], ["--base-address={address}", "{bin}"]]
    for width, image in enumerate(images, 2):
        write_board(project, "nucleo-f429zi", flash=["pyocd", "flash", *PYOCD, *image], reset=RESET)
        result = run(width)
        assert (result.failure, result.steps) == (None, ())
        assert (result.measurement.flashed, result.measurement.mismatches) == (True, 0)

    write_board(project, "nucleo-f429zi", flash=["echo", "; touch shell", "{elf}"])
    assert "wrong firmware: the device runs build" in run(5).failure.message
    assert not (project.root / "shell").exists()

    hang = [sys.executable, "-c", "import time; time.sleep(99)", "{elf}"]
    write_board(project, "nucleo-f429zi", "flash_timeout = 0.5", flash=hang)
    assert "did not finish in 0.5 s, and was stopped" in run(5).failure.message

    write_board(project, "nucleo-f429zi", flash=["sh", "-c", "echo No probe; exit 4", "{elf}"])
    failure = run(5).failure
    assert failure.message == "the flash command (sh) ended with status 4.\n  No probe"
    assert failure.blame == "farm"


@pytest.mark.slow
def test_a_flasher_that_needs_the_port_gets_it_and_needs_no_reset(project):
    flash = ["esptool", "--port={port}", "--after=watchdog-reset", "write-flash", "{address}"]
    write_board(project, "esp32c3", flash=[*flash, "{bin}"])
    project.add_model("small", small_graph())
    project.pytest("--board=mine", "--virtual", "--update-baselines").assert_all_passed(5)


def test_the_doctor_names_a_program_that_is_missing(project):
    write_board(project, "nucleo-f429zi", flash=["no-such-flasher", "{elf}"])
    outcome = project.hil("doctor", "--board=mine", "--virtual")
    assert (outcome.status, "there is no program no-such-flasher" in outcome.text) == (3, True)


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ({"flash": "openocd {elf}"}, "write a list of arguments"),
        ({"flash": ["openocd", "{elff}"]}, "no placeholder {elff}. Did you mean elf"),
        ({"flash": ["openocd", "-c", "program {a b}"]}, "give the command its image"),
        ({"flash": []}, "give the command its image"),
        ({"flash": ["x", "{bin}"], "reset": ["x", "{elf}"]}, "a reset has no image"),
        ({"reset": ["x"]}, "command.flash is missing"),
    ],
)
def test_a_mistake_in_the_commands_is_named(project, commands, message):
    write_board(project, "nucleo-f429zi", **commands)
    with pytest.raises(InputError, match=message):
        Project.find(project.root).board("mine")


def test_a_file_in_the_folder_of_an_extended_board_is_found(project):
    write_board(project, "nucleo-f429zi", flash=["{folder}/flash.sh", "{elf}"])
    project.write("boards/mine/flash.sh", "#!/bin/sh")
    (project.root / "boards/mine/flash.sh").chmod(0o755)
    project.write("boards/child/board.toml", 'extends = "mine"')
    [check] = flasher_for(Project.find(project.root).target("child")).checks().values()
    assert check() == str(project.root / "boards/mine/flash.sh")
