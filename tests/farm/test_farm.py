"""The inventory, leases and parallel runs. Emulators listed in it stand in for a rack."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hil.config.project import Project
from hil.devices.links.discovery import UsbPort
from hil.devices.twins.twin import Twin
from hil.errors import InputError
from hil.farm import upkeep
from hil.farm.locks import Slot
from hil.farm.rack import inventory, members_for
from support.project import wait_until
from support.running import small_graph

HOLD = """
import time

def test_hold(device):
    open("holding", "w").close()
    time.sleep(120)
"""
TRACE = """
import os, time
from hil.devices.emulators.qemu import QemuDevice

load = QemuDevice.load

def slow_load(self, image):
    if not self.name:  # A profile is traced on an emulator of its own, which is in no inventory.
        return load(self, image)
    start = time.time()
    time.sleep(1.5)
    load(self, image)
    with open("trace", "a") as trace:
        print(self.name, start, time.time(), file=trace)

QemuDevice.load = slow_load
"""


def rack(project, **boards):
    tables = [f'[devices.{name}]\nboard = "{board}"' for name, board in boards.items()]
    project.write("hil.toml", "\n".join(["farm.wait = 60", *tables]))


def status(project):
    return {
        row["device"]: row for row in json.loads(project.hil("farm", "status", "--json").stdout)
    }


def test_discover_adds_what_is_new_and_keeps_the_file(project, tmp_path):
    project.write("hil.toml", "# ours\ndefault_board = 'host'")
    ports = [
        UsbPort(f"{tmp_path}/ttyUSB0", "10c4:ea60", "0001", "1-1:1.0"),
        UsbPort(f"{tmp_path}/ttyUSB1", "10c4:ea60", "0001", "1-2:1.0"),
        UsbPort("/dev/ttyACM0", "0483:374b", "066AFF", "1-3:1.2"),
        UsbPort("/dev/ttyACM1", "dead:beef", "modem", "1-4:1.0"),
    ]
    upkeep.discover(Project.find(project.root), ports, "esp32s3")
    said = upkeep.discover(Project.find(project.root), ports)
    text = (project.root / "hil.toml").read_text()
    assert text.startswith("# ours\n")
    assert "Add --board" in said[-1]
    upkeep.discover(Project.find(project.root), ports)
    assert (project.root / "hil.toml").read_text() == text

    upkeep.discover(Project.find(project.root), ports, "nucleo-f429zi")
    found = Project.find(project.root)
    assert {name: (d.serial, d.location) for name, d in found.settings.devices.items()} == {
        "esp32s3-1": ("0001", "1-1"),
        "esp32s3-2": ("0001", "1-2"),
        "nucleo-f429zi-1": ("066AFF", None),
    }
    assert [state.is_healthy for state in upkeep.states(found, ports[1:])] == [False, True, True]

    # A colleague with no inventory names the port, and must meet the same lock.
    first, second, _ = inventory(found, ports)
    [same] = members_for(found.target("esp32s3"), [], ports, override=(ports[0].path, None))
    with same.slot.locked("a colleague"):
        assert ("a colleague" in first.slot.holder(), second.slot.holder()) == (True, None)


def discovered(project, ports):
    said = upkeep.discover(Project.find(project.root), ports)
    return [device.board for device in Project.find(project.root).settings.devices.values()], said


@pytest.mark.parametrize(
    "board",
    ["esp32s3", *(pytest.param(x, marks=pytest.mark.slow) for x in ("esp32c3", "nrf52840dk"))],
)
def test_discover_asks_the_chip_what_it_is(project, board):
    project.write("hil.toml", "")
    target = Project.find(project.root).target(board)
    with Twin(target.board) as twin, twin.running():
        [member] = members_for(target, [], ports := twin.usb_ports())
        with member.locked("a colleague"):
            boards, [said] = discovered(project, ports)
        assert (boards, "a colleague" in said) == ([], True)
        assert discovered(project, ports)[0] == [board]


@pytest.mark.slow
def test_discover_takes_no_other_chip_for_the_only_board_with_that_probe(project):
    project.write("hil.toml", "")
    with Twin(Project.find(project.root).board("nucleo-f429zi")) as twin, twin.running():
        twin.usb_id = "0d28:0204"
        boards, [said] = discovered(project, twin.usb_ports())
    assert (boards, "could be nrf52840dk, but its chip does not confirm" in said) == ([], True)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('board = "esp32s3"\nserial = "1"\npower = "off; on"', "write a list of arguments"),
        ('board = "esp32s3"', "give its `serial`"),
        ('board = "esp32-s3"\nserial = "1"', "Did you mean esp32s3"),
        ('board = "esp32s3"\nseriel = "1"', "Did you mean serial"),
    ],
)
def test_a_mistake_in_the_inventory_is_named(project, table, message):
    project.write("hil.toml", f"[devices.one]\n{table}")
    with pytest.raises(InputError, match=message):
        inventory(Project.find(project.root), [])


def test_a_lock_holds_against_another_user(tmp_path, monkeypatch):
    monkeypatch.setenv("HIL_LOCKS", str(tmp_path / "locks"))
    former = os.umask(0o077)
    with Slot("serial").locked("ours") as is_ours:
        os.umask(former)
        modes = {path.suffix: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")}
        assert (is_ours, modes) == (True, {"": 0o777, ".lock": 0o644, ".holder": 0o644})
        [lock] = tmp_path.rglob("*.lock")
        user = {"user": 65534} if os.getuid() == 0 else {}
        other = subprocess.run(["flock", "-n", "-E9", lock.name, "true"], cwd=lock.parent, **user)
        assert other.returncode == 9


@pytest.mark.parametrize(
    ("options", "ending"), [([], "SIGKILL"), (["-n2"], "SIGKILL"), ([], "SIGTERM")]
)
def test_a_job_says_for_whom_it_waits_and_a_lease_dies_with_its_process(project, options, ending):
    project.add_model("small", small_graph())
    project.write("suites/test_hold.py", HOLD)
    rack(project, only="mps2-an386")
    with project.start("pytest", "suites/test_hold.py", *options) as holder:
        assert wait_until((project.root / "holding").exists, 60)
        with project.start("hil", "run", "suites/small") as waiter:
            assert "waiting for only, held by" in next(x for x in waiter.stderr if "waiting" in x)
            project.edit("hil.toml", "wait = 60", "wait = 0.2")
            with project.start("hil", "run", "suites/small") as impatient:
                assert "test_hold[mps2-an386-small]) since 20" in impatient.communicate()[1]
            assert impatient.returncode == 3
            holder.send_signal(getattr(signal, ending))
            assert "equal" in waiter.communicate()[0]
    project.assert_nothing_runs()
    assert status(project)["only"]["holder"] == "free"


def test_workers_keep_every_device_busy_and_give_one_record(project):
    for name in "abcd":
        project.add_model(name, small_graph())
    project.write("conftest.py", TRACE)
    rack(project, a1="mps2-an386", a2="mps2-an386", b1="mps2-an500", sick="mps2-an500")
    project.hil("farm", "quarantine", "sick", "loose cable")
    boards = ["--board=mps2-an386", "--board=mps2-an500"]
    outcome = project.pytest(*boards, "-n", "auto", "--update-baselines")
    outcome.assert_all_passed(40)
    assert "3 workers" in outcome.text
    assert len(list(project.root.glob("reports/runs/*"))) == 1
    assert len(list(project.root.glob("suites/*/baselines/*"))) == 8
    results = project.last_run().results
    assert all(b"verb=run" in result.serial_log for result in results)
    assert {result.device for result in results} == {"a1", "a2", "b1"}

    trace = [line.split() for line in (project.root / "trace").read_text().splitlines()]
    assert len(trace) == 8
    overlaps = {(a, b) for a, s, _ in trace for b, t, u in trace if t < s < u}
    assert overlaps
    assert all(a != b for a, b in overlaps)


def test_a_board_with_no_healthy_device_is_an_error(project):
    project.add_model("small", small_graph())
    rack(project, only="mps2-an386")
    project.append("hil.toml", 'tags = ["psram"]')
    project.hil("farm", "quarantine", "only", "smells \x1b[2J")
    assert project.hil("farm", "status", "--check").status == 3
    [message] = set(project.pytest("-n1").errors.values())
    assert "no healthy device" in message
    assert "smells \\x1b[2J" in message
    assert "Did you mean only?" in project.hil("farm", "release", "onyl").text
    project.hil("farm", "release", "only")
    assert "has the tags octal" in project.hil("run", "suites/small", "--tag=octal").text
    assert project.hil("run", "suites/small", "--tag=psram").status == 0
    assert status(project)["only"]["health"].endswith(": ok")


def test_a_test_can_have_both_the_device_and_the_measurement(project):
    project.add_model("small", small_graph())
    rack(project, only="mps2-an386")
    project.write("suites/test_regressions.py", "def test_it(device, measurement):\n    pass")
    project.pytest().assert_all_passed(1)


def test_a_mistake_is_one_line_under_xdist_too(project):
    project.add_model("small", small_graph())
    outcome = project.pytest("--board=esp32-s3", "-n1")
    assert (outcome.status, "Did you mean esp32s3?" in outcome.text) == (4, True)


@pytest.mark.parametrize(("labgrid", "embedded"), [(True, False), (False, True), (True, True)])
def test_other_plugins_load_beside_it_and_cannot_skip_it_to_green(project, labgrid, embedded):
    """Together, those two make every test skip."""
    project.add_model("small", small_graph())
    project.env["PYTEST_ADDOPTS"] = "" if labgrid else "-pno:labgrid"
    paths = [os.environ.get("PYTHONPATH", ""), *[str(Path(sys.prefix, "embedded"))] * embedded]
    project.env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    outcome = project.pytest("--hil-strict", "--update-baselines")
    if labgrid and embedded:
        assert (outcome.status, "none of its tests ran" in outcome.text) == (1, True)
    else:
        outcome.assert_all_passed(5)
