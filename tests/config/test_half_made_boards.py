"""A board that cannot run says why and what to do, and shows no linker's errors."""

import pytest

from hil import InputError
from hil.config.project import Project
from hil.engines.table import build_image
from hil.errors import SetUpError
from hil.farm.pool import Farm
from hil.models.table import load_model
from hil.system.paths import SHIPPED

slow = pytest.mark.slow
CHIP = """
arch = "cortex-m"
cpu = "cortex-m4"
fpu = "fpv4-sp-d16"
memory.ram = { origin = 0x2000_0000, size = 0x4_0000 }
"""
DEVICE = "--hil-port=loop://", "--hil-probe=1"
COMMANDS = [
    ("build",),
    *(pytest.param((name, *DEVICE), marks=slow) for name in ("run", "arena")),
    pytest.param(("inspect",), marks=slow),
    pytest.param(("mlperf", "--build"), marks=slow),
]
HALVES = {
    "timing.clock_mhz = 80": "`hil estimate MODEL --board half`",
    'pyocd.target = "stm32f412xg"': 'set link = "probe"',
}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("rest", HALVES)
def test_each_command_names_the_way_out(project, model, rest, command):
    project.write("boards/half/board.toml", CHIP + rest)
    outcome = project.hil(*command, model, "--board=half")
    assert (outcome.status, HALVES[rest] in outcome.text) == (2, True), outcome.text


@slow
@pytest.mark.parametrize("rest", HALVES)
def test_pytest_and_the_doctor_name_it_too(project, rest):
    project.write("boards/half/board.toml", CHIP + rest)
    project.add_suite("keyword")
    for outcome in (project.pytest("--board=half", *DEVICE), project.hil("doctor", "--board=half")):
        assert outcome.status
        assert HALVES[rest] in " ".join(outcome.text.split())


@slow
@pytest.mark.parametrize("runtime", ["builtin", "builtin-gcc"])
@pytest.mark.parametrize(
    ("settings", "code", "cause"),
    [
        (
            'extends = "nucleo-u575zi"\nlink = "serial"',
            "void hil_port_init(void) {}",
            "the port of half lacks .*hil_port_read",
        ),
        ('extends = "nrf52840dk"\nlink = "probe"', "", 'hil_port_init. Set link = "serial"'),
        ('extends = "mps2-an386"', "void hil_port_init(void) {}", "defines hil_port_init twice"),
        ('extends = "nrf52840dk"', "void hil_port_timer_start(void) {}", "set OWN_STOPWATCH = 1"),
    ],
    ids=["a part", "two kinds", "two files"],
)
def test_a_port_that_does_not_link_is_named(project, model, runtime, settings, code, cause):
    project.write("boards/half/board.toml", settings)
    project.write("boards/half/mine.c", code)
    with pytest.raises(InputError, match=cause):
        build_image(load_model(model), Project.find(project.root).target("half", runtime))


def test_an_emulated_board_with_no_port_is_not_told_to_use_a_probe(project, model):
    project.write("boards/half/board.toml", f'{CHIP}qemu.machine = "mps2-an386"')
    with pytest.raises(InputError, match=r"no port for hil's images\. Write a C file"):
        build_image(load_model(model), Project.find(project.root).target("half"))


def test_only_a_cortex_m_can_talk_through_a_probe(project):
    settings = 'extends = "esp32c3"\nesptool = false\npyocd.target = "x"\nlink = "probe"'
    project.write("boards/half/board.toml", settings)
    with pytest.raises(InputError, match="only for a Cortex-M"):
        Project.find(project.root).board("half")


def test_mlperfs_protocol_is_refused_where_there_is_no_uart(project, model):
    outcome = project.hil("mlperf", model, "--board=pico2", "--build")
    assert (outcome.status, "needs a UART" in outcome.text) == (2, True)


@pytest.mark.parametrize(
    ("board", "target"), [("nucleo-g0b1re", "stm32g0b1retx"), ("nucleo-u575zi", "stm32u575zitxq")]
)
def test_a_missing_pack_is_named_before_anything_is_built(monkeypatch, tmp_path, board, target):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with Farm(probe="remote:unused") as farm:
        with pytest.raises(SetUpError, match=f"`pyocd pack install {target}`"):
            farm.check(Project.find(SHIPPED).target(board))
        for other in ("disco-f746ng", "nucleo-h7a3zi", "pico2", "nrf54l15dk"):
            farm.check(Project.find(SHIPPED).target(other))
