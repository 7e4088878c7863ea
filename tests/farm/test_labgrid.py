"""Remote devices, through a real coordinator, exporter, ser2net and pyOCD server."""

import re
import signal

import pytest

from hil.config.project import Project
from hil.devices.twins.twin import Twin
from hil.system.paths import SHIPPED
from support.lab import free_port, lab_in
from support.project import wait_until
from support.running import small_graph


def use(project, lab, board):
    project.add_model("small", small_graph())
    entry = f'board = "{board}"\nvirtual = true\nlabgrid.board = "{board}"'
    project.write("hil.toml", f'farm.coordinator = "{lab.address}"\n[devices.lab]\n{entry}')
    return f"--board={board}", "--virtual", "--update-baselines"


@pytest.mark.parametrize("board", ["nrf52840dk", pytest.param("esp32s3", marks=pytest.mark.slow)])
def test_a_place_is_flashed_followed_to_its_new_port_and_released(project, tmp_path, board):
    with Twin(Project.find(SHIPPED).board(board)) as twin, lab_in(tmp_path) as lab:
        probe = lab.probe_server(twin) if twin.board.pyocd else {}
        lab.export({"bench": (board, lab.serial_port(twin) | probe)})
        twin.after(b"sample=3", lambda: twin.unplug(1))
        with twin.running():
            project.pytest(*use(project, lab, board)).assert_all_passed(5)
        [result] = project.last_run().results
        assert (result.device, result.measurement.flashed) == ("bench", True)
        ports = re.findall(
            r"started ser2net .* port (\d+)", (tmp_path / "exporter.log").read_text()
        )
        [step] = result.steps
        assert (len(set(ports)), f"came back as rfc2217://127.0.0.1:{ports[1]}" in step) == (
            2,
            True,
        )
        assert lab.is_idle()


@pytest.mark.slow
def test_a_place_is_released_on_a_signal_and_a_dead_one_is_cycled_and_quarantined(
    project, tmp_path
):
    with lab_in(tmp_path) as lab:
        nothing = {"NetworkSerialPort": {"host": "127.0.0.1", "port": free_port()}}
        lab.export({"bench": ("esp32s3", nothing | lab.power_switch())})
        options = use(project, lab, "esp32s3")
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with project.start("pytest", *options) as job:
                assert wait_until(lambda: "bench" in lab.client("who"), 60)
                job.send_signal(ending)
            assert wait_until(lab.is_idle, 10)

        project.write("conftest.py", "from hil.devices import wired\nwired.PORT_WAIT = 0.1")
        assert len(project.pytest(*options).errors) == 5
        assert (lab.switched, lab.is_idle()) == ([b"0", b"1"], True)
        assert "quarantined: cannot open the serial port" in project.hil("farm", "status").text
        assert "no healthy labgrid place" in project.pytest(*options).text
        project.hil("farm", "release", "bench")

        lab.client("-p", "bench", "acquire")
        project.edit("hil.toml", "farm.", "farm.wait = 1\nfarm.")
        assert "no device was free in 1 s: bench, held by" in project.pytest(*options).text
        assert not lab.client("reservations")
    assert "Could not connect to coordinator" in project.pytest(*options).text
