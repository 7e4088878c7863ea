"""What a port's stopwatch counts is tried, and decides the unit of its figures."""

import pytest

from hil import run_model
from hil.logs.parse import parse_log
from hil.system.paths import SHIPPED

SHIPPED_PORT = (SHIPPED / "boards/mps2-an386/port.c").read_text()
CONVERSION = "(counts * INSTRUCTIONS_PER_CENTISECOND + rate / 2) / rate"


@pytest.mark.parametrize(
    ("returned", "unit", "ticks_an_instruction"),
    [
        pytest.param(f"({CONVERSION})", "instructions", 1, marks=pytest.mark.slow),
        ("counts", "ticks", 3.2),
        # A timer of 8 MHz comes nearest to QEMU's rate of instructions.
        pytest.param("counts * 8 / 25", "ticks", 1.024, marks=pytest.mark.slow),
    ],
)
def test_a_users_port_for_qemu_has_instructions_only_if_it_counts_them(
    project, model, monkeypatch, returned, unit, ticks_an_instruction
):
    project.write("boards/mine/board.toml", 'extends = "mps2-an386"')
    project.write("boards/mine/port.c", SHIPPED_PORT.replace(CONVERSION, returned))
    project.write("hil.toml", "")
    monkeypatch.chdir(project.root)
    shipped, own = (run_model(model, board, samples=1) for board in ("mps2-an386", "mine"))
    assert own.unit == unit
    assert set(parse_log(own.serial_log).table.query("kind == 'run'")["unit"]) == {unit}
    expected = ticks_an_instruction * shipped.latency.median
    assert own.latency.median == pytest.approx(expected, rel=0.002)
